package stationary

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/engine/tabular/backup"
)

// average finds the best reward per step in the long run, the gain, and the bias: the total by which the
// rewards exceed the gain. An episode that has ended gains 0.
func (j *job) average(m *mdp.Tabular, warm []float64) {
	gains, relative := j.gains(m, warm, identity)
	j.show(gains, identity)
	j.answer.V, j.answer.Choice = relative, gains.choice
	switch {
	case gains.stop != infer.Converged || j.gainOnly:
		j.answer.Result.Stop = gains.stop
	case gains.uniform:
		j.answer.Result.Stop = j.centreBias(mix(j.meter, m, deterministic(m, gains.choice)), relative)
	default:
		j.answer.Result.Stop = j.optimiseBias(m, gains)
	}
	if result := &j.answer.Result; result.Stop == infer.IterationLimit && result.Iterations != j.settings.MaxIterations {
		result.Detail = "the gain lies within its bounds, but some states are left so rarely that rounding keeps the bias from settling"
	}
}

// rate is the gain of a model in which it is the same from every state.
type rate struct {
	lower, upper float64
	bias         []float64 // up to a constant
	choice       []int32   // gains at least lower
	stop         infer.Stop
}

func (r *rate) middle() float64 { return r.lower/2 + r.upper/2 }

// measure sweeps, and applies Odoni's bounds, which hold in any model: min(T v - v) ≤ gain ≤ max(T v - v).
func (r *rate) measure(it *iteration, seen view) {
	it.sweep()
	r.lower, r.upper, r.bias, r.stop = it.change.Min-it.noise, it.change.Max+it.noise, it.v, it.halt()
	if seen != nil {
		it.show(r.bracket(it.states()), seen)
	}
}

func (r *rate) bracket(states int) *bracket {
	spread := func(x float64) []float64 { return append(filled(states, x), 0) }
	return &bracket{v: spread(r.middle()), lower: spread(r.lower), upper: spread(r.upper), choice: r.choice, stop: r.stop, uniform: true}
}

// communicating solves a model in which every state can reach every other, as closely as rounding allows
// or until enough, which may be nil, returns true.
func (j *job) communicating(m *mdp.Tabular, rule backup.Rule, warm []float64, seen view, enough func(*rate) bool) *rate {
	if m.States.Count == 1 && !rule.Soft() {
		best := floats.MaxIdx(m.Base.Mean)
		gain := m.Base.Mean[best]
		slack := j.rewardError + j.relativeError*math.Abs(gain)
		return &rate{gain - slack, gain + slack, make([]float64, 2), []int32{int32(best)}, infer.Converged}
	}
	it, r := j.iterate(m, rule, warm), &rate{}
	for r.measure(it, seen); r.stop == "" && (enough == nil || !enough(r)); r.measure(it, seen) {
		it.advance(0)
	}
	r.choice = it.greedy()
	if r.upper-r.lower > j.settings.Tolerance/4 && (enough == nil || !enough(r)) && it.maySharpen() {
		r.sharpen(it)
	}
	return r
}

// mixing tries to do without the graph, which pays while the model mixes fast. It returns nil if it fails.
func (j *job) mixing(m *mdp.Tabular, warm []float64, seen view) *rate {
	it, r := j.iterate(m, expectation, warm), &rate{}
	// The bias is off by the residual times the mixing time, which is short while value iteration is used.
	goal := j.settings.Tolerance / (4 * affordableSweeps)
	for r.measure(it, seen); it.closed; r.measure(it, seen) {
		if r.upper-r.lower <= goal && (it.newton == nil || r.stop == infer.Converged) {
			r.stop, r.choice = infer.Converged, it.greedy()
			return r
		}
		// Only where pairs share rows does the graph cost more than some steps of Newton's method.
		shared := m.Base.Row != nil && it.states() > exactStates
		if r.stop != "" || it.stalled > 2*trialSweeps || !shared && it.slow(goal) {
			break
		}
		it.advance(goal)
	}
	return nil
}

// gains finds each state's gain, and values that are the bias up to a constant within each end component.
// In the long run a policy stays in some end component, so the gain is that of a problem with no rewards
// but a last one, for choosing where.
func (j *job) gains(m *mdp.Tabular, warm []float64, seen view) (gains *bracket, relative []float64) {
	g, n := m.Base, m.States.Count
	if r := j.mixing(m, warm, seen); r != nil {
		return r.bracket(n), r.bias
	}
	unpaid := withRewards(m, make([]float64, len(g.Action)))
	unpaid.Terminal = make([]float64, n)
	q := j.newQuotient(unpaid, expectation)
	q.collapse(filled(len(g.Action), true))
	if q.loops.Len() == 1 && len(q.loops.To) == n && !slices.Contains(q.inside, false) {
		r := j.communicating(m, expectation, warm, seen, nil)
		return r.bracket(n), r.bias
	}

	relative, q.stay = make([]float64, n+1), make([]float64, q.loops.Len())
	index, doubt, stop := make([]int32, n+1), 0.0, infer.Converged
	for l := range q.stay {
		states := q.loops.From(int32(l))
		loop, origin := part(j.meter, m, states, q.inside, func(_, pair int32) float64 { return g.Mean[pair] }, index)
		r := j.communicating(loop, expectation, nil, nil, nil)
		q.stay[l], doubt = r.middle(), max(doubt, r.upper-r.lower)
		if r.stop != infer.Converged {
			stop = r.stop
		}
		for i, s := range states {
			relative[s], q.given[s] = r.bias[i], origin[r.choice[i]]
		}
	}
	q.build()
	// The bias depends on which gains tie, so they are wanted far more closely than the tolerance.
	gains = q.expand(q.smaller(nil, min(j.settings.Tolerance/2, 1e-11*magnitude(q.stay)+tiny)).solve(nil, nil))
	floats.AddConst(-doubt, gains.lower[:n])
	floats.AddConst(doubt, gains.upper[:n])
	if stop != infer.Converged || gains.gap() <= j.settings.Tolerance {
		gains.stop = stop
	}
	return gains, relative
}

// centreBias subtracts from relative values their own long-run mean in the chain that a policy makes.
func (j *job) centreBias(chain *mdp.Tabular, relative []float64) infer.Stop {
	mean, _ := j.gains(withRewards(chain, relative[:chain.States.Count]), nil, nil)
	floats.Sub(relative, mean.v)
	return mean.stop
}

// optimiseBias finds, among the pairs that lose no gain, the policy with the best total of reward less gain.
func (j *job) optimiseBias(m *mdp.Tabular, gains *bracket) infer.Stop {
	g, n := m.Base, m.States.Count
	slack := 2*gains.gap() + 16*unit*magnitude(gains.v)
	unpaid := withRewards(m, make([]float64, len(g.Action))).Base
	states, keeps := make([]int32, n), make([]bool, len(g.Action))
	for s := range int32(n) {
		states[s] = s
		for pair := g.First[s]; pair < g.First[s+1]; pair++ {
			j.meter.Spend(len(successors(g, pair)))
			keeps[pair] = pair == gains.choice[s] || backup.Expect(unpaid, int(pair), 1, gains.v) >= gains.v[s]-slack
		}
	}
	excess, origin := part(j.meter, m, states, keeps, func(s, pair int32) float64 {
		if reward := g.Mean[pair] - gains.v[s]; math.Abs(reward) > slack {
			return reward
		}
		return 0
	}, make([]int32, n+1))
	bias := j.total(excess, expectation, nil, nil, 2*slack)
	if bias.choice == nil || !finite(magnitude(bias.v)) {
		return infer.IterationLimit
	}
	if m == j.model && bias.stop == infer.Converged {
		excess.Initial = m.Initial
		side := newJob(j.meter, excess, &infer.Settings{Criterion: infer.Total, Discount: 1, Options: infer.Options{Tolerance: j.settings.Tolerance}}, expectation)
		side.answer.Choice = bias.choice
		side.preferFirstActions(bias)
		bias.choice = side.answer.Choice
	}
	for s, pair := range bias.choice {
		if pair >= 0 {
			bias.choice[s] = origin[pair]
		}
	}
	j.answer.V = bias.v
	if m == j.model && !slices.Equal(bias.choice, gains.choice) {
		if earned := j.earnings(deterministic(m, bias.choice)); !j.asGood(earned, earned.Gain, gains.v) {
			return infer.IterationLimit
		}
	}
	j.answer.Choice = bias.choice
	return bias.stop
}
