package stationary

import (
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// unshape takes out of a problem with discount 1 what shaping (Ng, Harada and Russell, 1999) put into its rewards.
// Left in, their rounding would add up over a long episode, and could decide between loops.
func (s solver) unshape(p *problem, g *mdp.Stage) {
	if !s.shaping.possible {
		return
	}
	if g.Bonus == nil && s.rule.Neutral() {
		s.dropResidues(p)
		g = g.WithRewards(p.reward)
	}
	r := reweighting{solver: s, Stage: g, problem: p,
		potential: make([]float64, p.states+1), parent: make([]int32, p.states+1), drift: make([]float64, p.states+1), queued: make([]bool, p.states+1)}
	if !r.findPotential() {
		return
	}
	if p.potential = r.potential; s.rule.Neutral() {
		s.expectRewards(p, g, r.isIdle)
	} else {
		r.payByOutcome(p)
	}
}

// reshaped adds p's potential back to its values.
func (p *problem) reshaped(values []value) []value {
	if p.potential != nil {
		values = slices.Clone(values)
	}
	for state, potential := range p.potential {
		values[state] = values[state].plus(exactly(potential))
	}
	return values
}

// reweighting finds a potential that leaves no outcome within a component a reward above 0, so that the graph alone says
// which loops break even (Johnson, 1977).
type reweighting struct {
	solver
	*mdp.Stage
	problem   *problem
	search    digraph.Search // of the whole graph
	even      digraph.Search // of the outcomes that the potential leaves no reward
	potential []float64
	parent    []int32   // by state: the one that its potential came from
	drift     []float64 // by state: bounds the rounding and noise that its potential has gathered on the way
	queued    []bool
	step      float64 // the greatest reward within a component
}

// findPotential reports whether some component has a cycle whose rewards cancel. The potential is 0 on the others.
func (r *reweighting) findPotential() bool {
	components := r.search.Components(r.meter, r.problem.graph())
	steps := make([]float64, components.Len())
	for c := range steps {
		if states := components.From(int32(c)); len(states) > 1 {
			steps[c] = r.greatestWithin(states)
			r.step = max(r.step, steps[c])
		}
	}
	for c, step := range steps {
		if states := components.From(int32(c)); step > 0 && !r.flatten(states, step) {
			steps[c] = 0
			r.forget(states)
		}
	}
	if slices.Max(steps) == 0 {
		return false
	}
	r.findEvenCycles()
	for c := range steps {
		states := components.From(int32(c))
		if steps[c] > 0 && !slices.ContainsFunc(states, func(s int32) bool {
			return !r.inner(s, func(to int32, reward netSum) bool {
				return reward.sum == 0 || to == s || !r.isIdle(s, to, reward)
			})
		}) {
			r.forget(states)
		}
	}
	return magnitude(r.potential) > 0
}

func (r *reweighting) forget(states []int32) {
	for _, state := range states {
		r.potential[state] = 0
	}
}

// rest returns what the potential leaves of an outcome's reward.
func (r *reweighting) rest(from, to int32, reward netSum) netSum {
	reward.addDifference(r.potential[to], r.potential[from])
	return reward
}

// isNoise reports whether that is no more than the noise in the reward, and in the ways to both states since they parted.
func (r *reweighting) isNoise(from, to int32, reward netSum) bool {
	rest := r.rest(from, to, reward)
	beyond := math.Abs(rest.sum) - rest.rounding() - r.shaping.of(reward.sum, r.step) - r.shaping.narrowing*math.Abs(reward.sum)
	if !(beyond <= r.drift[from]+r.drift[to]) {
		return false
	}
	for beyond > 0 && from != to {
		if r.drift[from] < r.drift[to] {
			from, to = to, from
		}
		last := r.drift[from] - r.drift[r.parent[from]]
		if last <= 0 {
			break
		}
		beyond, from = beyond-last, r.parent[from]
	}
	return beyond <= 0
}

func (r *reweighting) findEvenCycles() {
	even := digraph.Graph{Start: make([]int32, r.problem.states+2)}
	for s := range r.problem.states {
		r.inner(s, func(to int32, reward netSum) bool {
			if r.isNoise(s, to, reward) {
				even.To = append(even.To, to)
			}
			return true
		})
		even.Start[s+1], even.Start[s+2] = int32(len(even.To)), int32(len(even.To))
	}
	r.even.Components(r.meter, even)
}

// isIdle reports whether an outcome lies on a cycle whose rewards cancel, so that what is left of its own is noise.
func (r *reweighting) isIdle(from, to int32, reward netSum) bool {
	return r.even.Component(from) == r.even.Component(to) && r.isNoise(from, to, reward)
}

// payByOutcome gives p the rewards that the potential leaves, as bonuses.
func (r *reweighting) payByOutcome(p *problem) {
	p.reward, p.doubt, p.bonus = make([]float64, len(p.reward)), make([]float64, len(p.reward)), make([]float64, 0, len(p.next))
	for s := range p.states {
		for pair := int(r.First[s]); pair < int(r.First[s+1]); pair++ {
			for k, hi := r.Outcomes(pair); k < hi; k++ {
				r.meter.Spend(2)
				reward := outcomeReward(r.Stage, pair, k)
				rest := r.rest(s, r.Next[k], reward)
				if r.isIdle(s, r.Next[k], reward) && (rest.cancels() || r.potential[s] != r.potential[r.Next[k]]) {
					rest = netSum{}
				}
				p.bonus, p.doubt[pair] = append(p.bonus, rest.sum), greater(p.doubt[pair], rest.rounding())
			}
		}
	}
}

// inner visits the outcomes of a state that stay in its component, until visit returns false.
func (r *reweighting) inner(from int32, visit func(to int32, reward netSum) bool) bool {
	for pair := int(r.First[from]); pair < int(r.First[from+1]); pair++ {
		for k, hi := r.Outcomes(pair); k < hi; k++ {
			r.meter.Spend(2)
			if to := r.Next[k]; r.search.Component(to) == r.search.Component(from) && !visit(to, outcomeReward(r.Stage, pair, k)) {
				return false
			}
		}
	}
	return true
}

func (r *reweighting) greatestWithin(states []int32) (greatest float64) {
	for _, s := range states {
		r.inner(s, func(_ int32, reward netSum) bool {
			paid, _ := reward.net()
			greatest = greater(greatest, paid)
			return true
		})
	}
	return greatest
}

// flatten finds the potential of a component as shortest distances (Bellman, Ford and Moore), unless a cycle pays.
func (r *reweighting) flatten(states []int32, step float64) bool {
	const mostPasses = 40 // distances that are still falling by then are almost surely going round such a cycle
	// No cycle can make up for a greater cost than this, and one counted in full would take up the potential's digits.
	root, dearest := states[len(states)-1], 2*float64(len(states))*step
	for _, s := range states {
		r.potential[s] = infinity
	}
	r.potential[root], r.parent[root] = 0, root
	queue := []int32{root}
	for left := mostPasses * len(states); len(queue) > 0; queue, left = queue[1:], left-1 {
		from := queue[0]
		r.queued[from] = false
		if left == 0 || !r.inner(from, func(to int32, reward netSum) bool {
			if reward.gross > 1e6*dearest || reward.sum < -dearest { // as beside a huge penalty, which leaves it no digits
				reward = netSum{sum: -dearest}
			}
			if finite(r.potential[to]) && (r.rest(from, to, reward).sum < 0 || r.isNoise(from, to, reward)) {
				return true
			}
			r.potential[to], r.parent[to] = r.potential[from]-reward.sum, from
			own := reward.rounding() + 2*unit*math.Abs(r.potential[to]) + r.shaping.of(reward.sum, r.step)/4 + r.shaping.narrowing*math.Abs(reward.sum)
			if r.drift[to] = math.Nextafter(r.drift[from]+own, infinity); !r.queued[to] {
				r.queued[to], queue = true, append(queue, to)
			}
			return to != root && to != from
		}) {
			return false
		}
	}
	return true
}
