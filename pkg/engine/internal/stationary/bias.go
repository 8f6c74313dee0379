package stationary

import (
	"cmp"
	"math"
	"slices"
)

// bias returns the total by which a policy's rewards exceed its gain, and that policy. Of those with the best gain, it
// seeks the best way to the end components that it stays in. ok is false if the bias did not settle.
func (s solver) bias(p *problem, g gainful, tolerance precision) (sol solution, ok bool) {
	// The best way may linger for longer than rounding can weigh. Any will do then, so the search for it is kept short.
	const mostIterations = 100
	widest, size := 0.0, 0.0
	for _, gain := range g.values {
		widest, size = max(widest, gain.gap()), max(size, math.Abs(gain.estimate))
	}
	slack := 2*widest + 16*unit*size
	try := func(allowed []bool, limit int) bool {
		attempt := s
		attempt.record, attempt.maxIterations = &record{}, limit
		sol, ok = attempt.biasWithin(p, g, allowed, slack, aim{tolerance: tolerance, share: 0.9, merged: deepestMerge})
		s.adopt(attempt.record)
		ok = ok && (!attempt.unsettled.Load() || keepSixDigits(sol.values, tolerance.at(1)))
		// It may have crept towards a lower gain by steps too small to show.
		return ok && (slices.Equal(sol.choice, g.choice) || attempt.earnsGain(p, sol.choice, g.values, tolerance.at(size)/2))
	}
	found := try(p.keepingGain(g.solution, slack), min(cmp.Or(s.maxIterations, mostIterations), mostIterations)) ||
		!ok && !slices.Equal(sol.choice, g.choice) && try(p.chosen(sol.choice), s.maxIterations) ||
		try(p.chosen(g.choice), s.maxIterations)
	return sol, found
}

// chosen marks the pairs of a policy.
func (p *problem) chosen(choice []int32) []bool {
	marked := make([]bool, len(p.reward))
	for s, pair := range choice {
		if pair < p.first[s+1] {
			marked[pair] = true
		}
	}
	return marked
}

// keepingGain marks the pairs that lose no gain beyond slack.
func (p *problem) keepingGain(gains solution, slack float64) []bool {
	keeps := p.chosen(gains.choice)
	for s := range p.states {
		for pair, hi := p.pairs(s); pair < hi; pair++ {
			change, moving := 0.0, 0.0
			next, prob := p.outcomes(pair)
			for k, to := range next {
				if step := gains.values[to].estimate - gains.values[s].estimate; math.Abs(step) > slack {
					change, moving = change+prob[k]*step, moving+prob[k]
				}
			}
			keeps[pair] = keeps[pair] || change >= -slack*moving
		}
	}
	return keeps
}

// biasWithin is bias for the policies that take only allowed pairs.
func (s solver) biasWithin(p *problem, g gainful, allowed []bool, slack float64, a aim) (sol solution, ok bool) {
	// Where a loop has no way out that keeps the gain, its own bias is the answer, once that is centred.
	final, uncentred := make([]bool, p.states), make([]bool, p.states)
	for l := range int32(g.loops.loops.Len()) {
		if finite(g.loops.worths[l].estimate) && !g.loops.canLeave(l, allowed) {
			for _, state := range g.loops.loops.From(l) {
				final[state], uncentred[state] = true, !g.centred[l]
			}
		}
	}
	means := s.longRunMean(p, g.choice, uncentred, g.relative)
	ok = true
	reward, doubt := make([]float64, len(p.reward)), make([]float64, len(p.reward))
	r := s.newReduction(p.paying(reward, doubt))
	r.keep, r.choice = allowed, slices.Clone(g.choice)
	// A bias is huge where states are rarely left, and its mean is then known only to so many digits.
	closeEnough := max(a.tolerance.at(magnitude(g.relative)), 1e-9*magnitude(g.relative), slack, tiny/unit)
	for state := range p.states {
		switch lo, hi := p.pairs(state); {
		case final[state]:
			r.fix(state, exactly(g.relative[state]-means[state].estimate))
			ok = ok && means[state].gap() <= closeEnough
		case lo == hi:
			r.fix(state, exactly(p.terminal[state]))
		default:
			for pair := lo; pair < hi; pair++ {
				if excess := p.reward[pair] - g.values[state].estimate; math.Abs(excess) > slack {
					reward[pair], doubt[pair] = excess, p.doubtOf(pair)+g.values[state].gap()+unit*math.Abs(p.reward[pair])
				}
			}
		}
	}
	sol = s.solveReduced(r, a, s.solveAll)
	for state, v := range sol.values {
		if !finite(v.estimate) || v == unknown {
			sol.values[state], ok = unknown, false
		}
	}
	return sol, ok
}

// longRunMean returns the long-run mean of x under a policy, from each of the marked states, which it never leaves.
func (s solver) longRunMean(p *problem, choice []int32, marked []bool, x []float64) []value {
	if !slices.Contains(marked, true) {
		return make([]value, p.states+1)
	}
	reward := make([]float64, len(p.reward))
	r := s.newReduction(p.paying(reward, nil))
	for state, pair := range choice {
		if marked[state] {
			reward[pair] = x[state]
		} else {
			r.fix(int32(state), exactly(0))
		}
	}
	return s.gainsOfPolicy(r, choice)
}

func (s solver) gainsOfPolicy(r *reduction, choice []int32) []value {
	r.keep, s.wantsBias = r.chosen(choice), false
	return s.solveReduced(r, aim{}, func(chain *problem, _ aim) solution { return s.gains(chain, nil).solution }).values
}

// earnsGain reports whether a policy gains what is wanted from every state.
func (s solver) earnsGain(p *problem, choice []int32, wanted []value, tolerance float64) bool {
	if !slices.ContainsFunc(wanted[:p.states], func(gain value) bool { return math.Abs(gain.estimate-wanted[0].estimate) > tolerance }) &&
		!slices.Contains(p.next, p.states) {
		return true // there is no lower gain to creep towards
	}
	for state, earned := range s.gainsOfPolicy(s.newReduction(p), choice) {
		if earned.upper() < wanted[state].lower()-tolerance {
			return false
		}
	}
	return true
}
