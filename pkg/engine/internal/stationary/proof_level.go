package stationary

import (
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/disjoint"
)

// solveLevel solves a problem in which moving is free, and every way out is worth about the same.
func (s solver) solveLevel(p *problem, a aim) (sol solution, ok bool) {
	if s.rule.Discount < 1 && s.rule.Neutral() && magnitude(p.reward)+magnitude(p.doubt) == 0 {
		return solution{make([]value, p.states+1), slices.Clone(p.first[:p.states])}, true
	}
	if s.rule.Discount < 1 || !s.rule.Neutral() || p.states == 1 {
		return sol, false
	}
	least, greatest, best := infinity, -infinity, -infinity
	for pair := range int32(len(p.reward)) {
		reward, doubt, ending := p.reward[pair], p.doubtOf(pair), p.ending(pair)
		if ending > 0 {
			doubt += s.rounding * math.Abs(reward)
			least, greatest, best = min(least, (reward-doubt)/ending), max(greatest, (reward+doubt)/ending), max(best, reward/ending)
		}
		if ending == 0 && (reward != 0 || doubt != 0) || greatest-least > 2*p.inherited+8*s.rounding*math.Abs(best) {
			return sol, false
		}
	}
	sol = p.unsolved()
	for state := range sol.choice {
		sol.values[state] = between(least, best, greatest)
	}
	// Any policy ends, but one that heads for a way out does so soon.
	reached := make([]bool, p.states+1)
	reached[p.states] = true
	(&topology{problem: p, meter: s.meter}).attract(reached, filled(len(p.reward), true), sol.choice)
	return sol, greatest-least <= a.tolerance.at(best)
}

// mergeLevels are the shares of their size within which neighbours' values count as level. A finer one gives a closer
// bound, but may leave ground to linger on, and needs finer values.
var mergeLevels = []float64{1e-12, 1e-10, 1e-8}

// deepestMerge is how many times over a problem may be relaxed by merging.
const deepestMerge = 2

// seemsLevel reports whether free moves, and not a coarse margin, are likely to be what keeps U far off.
func (f *proof) seemsLevel() bool {
	const farOff = 100
	return f.margin > 0 && f.widest(-1) <= f.wanted() && f.widest(1) > farOff*f.wanted() && slices.Contains(f.freePairs(), true)
}

// byMerging finds U where a policy can linger on level ground for longer than rounding can weigh. Letting it move at
// will among neighbours of nearly equal value can only add to the optimum, and makes all that lingering one step.
// It tries each of levels in turn, and reports whether the bounds became close enough.
func (f *proof) byMerging(levels []float64) bool {
	if f.rule.Discount < 1 || f.rule.Soft() || f.aim.merged == deepestMerge {
		return false
	}
	a, free := f.aim, f.freePairs()
	a.merged, a.publish = a.merged+1, nil
	for pair := 0; pair < len(free) && f.bonus == nil; pair++ { // a cost too slight to show is as good as none
		free[pair] = f.reward[pair] <= 0 && f.ending(int32(pair)) == 0
	}
	for _, level := range levels {
		if groups := f.levels(free, level); groups.Len() < int(f.states) {
			if f.prove(1, f.boundMerged(groups, a)); f.isClose() {
				return true
			}
		}
	}
	return false
}

func (f *proof) boundMerged(groups digraph.Graph, a aim) (upper []float64) {
	relaxed := *f.problem
	relaxed.mustEnd, relaxed.guess, relaxed.potential = true, f.rounded(), nil
	s := f.solver
	s.record = &record{} // how the relaxation fares says nothing of the problem
	r := s.newReduction(&relaxed)
	r.loops = groups
	p := s.derive(&problem{}, r.classify())
	p.inherited = f.inherited
	for _, v := range r.lift(s.solveComponent(p, a).values)[:f.states] {
		upper = append(upper, v.upper())
	}
	return upper
}

// levels groups the states that free pairs join, and whose values differ by at most a share of their size.
func (f *proof) levels(free []bool, share float64) digraph.Graph {
	sets := disjoint.New(int(f.states))
	for s := range f.states {
		for pair, hi := f.pairs(s); pair < hi; pair++ {
			f.meter.Spend(len(f.successors(pair)))
			for _, next := range f.successors(pair) {
				if free[pair] && math.Abs(f.v[next].Minus(f.v[s])) <= share*math.Abs(f.v[s].Hi) {
					sets.Join(int(s), int(next))
				}
			}
		}
	}
	group, count := make([]int32, f.states), 0
	for s := range group {
		if sets.Leader(s) == s {
			group[s], count = int32(count), count+1
		}
	}
	for s := range group {
		group[s] = group[sets.Leader(s)]
	}
	return digraph.Groups(f.meter, group, count)
}
