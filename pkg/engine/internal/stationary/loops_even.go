package stationary

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/linear"
)

// leeway returns how much of each pair's reward may be rounding, when it comes to whether a loop breaks even. A
// shaped reward is a difference of potentials, which can be far larger than itself.
func (s solver) leeway(loop *problem) []float64 {
	// Unless its grain shows more, a potential is taken to be at most 512 times its greatest step.
	const steps = 512
	step, leeway := 0.0, make([]float64, len(loop.reward))
	for pair, reward := range loop.reward {
		_, prob := loop.outcomes(int32(pair))
		step = max(step, reward/max(floats.Sum(prob), rarestStep))
	}
	for pair, reward := range loop.reward {
		_, prob := loop.outcomes(int32(pair))
		if leeway[pair] = loop.doubt[pair] + 2*s.shaping.narrowing*math.Abs(reward); s.shaping.wasRounded(reward) {
			leeway[pair] += max(min(steps*unit*step, nineDigits*math.Abs(reward)), s.shaping.of(reward, step*min(1, floats.Sum(prob)/rarestStep)))
		}
	}
	return leeway
}

// markLevel takes as the potential of an end component that breaks even the most that can be won in it before
// stopping. No pair gains by that, and those of a loop that breaks even lose nothing.
//
// Paying each pair its leeway less makes every loop lose, so the best policy does stop, and soon. What that costs a
// state is how far its potential could be off, which tells rounding from a real loss.
func (s solver) markLevel(r *reduction, level []bool, states []int32, loop, lenient *problem) (decided bool) {
	all := s.newReduction(lenient).classify()
	clear(all.staying)
	stopping := s.derive(&problem{}, all)
	it := s.newIteration(stopping, false)
	defer it.release()
	if !it.settle(target{side: -1}, nil) {
		return false
	}
	least := slices.Clone(it.v)
	for pair, origin := range stopping.origin {
		if origin != stay {
			stopping.doubt[pair] = loop.doubt[origin]
		}
	}
	if !it.settle(target{side: 1, frozen: true}, nil) {
		return false
	}
	most := slices.Clone(it.v)
	if !it.settle(target{frozen: true}, nil) {
		return false
	}
	r.shifted = true
	for _, pair := range loop.origin {
		level[pair] = false
	}
	for i, state := range states {
		radius := math.Abs(most[i].Minus(it.v[i])) + unit*math.Abs(it.v[i].Hi)
		r.values[state] = value{it.v[i].Hi, radius, radius}
		for pair, hi := stopping.pairs(int32(i)); pair < hi-1; pair++ {
			tie := lenient.doubt[stopping.origin[pair]] + 2*it.noise[pair]
			next, prob := stopping.outcomes(pair)
			for k, to := range next {
				tie += prob[k] * (most[to].Minus(least[to]) + most[i].Minus(least[i]))
			}
			if it.advantage[pair] < -2*tie {
				continue
			}
			if level[loop.origin[stopping.origin[pair]]] = true; it.hidesOutcome(int32(i), pair, 2*tie) {
				return false
			}
		}
	}
	return true
}

// hidesOutcome reports whether a pair has an outcome that plainly gains or loses, but too rarely to break a tie.
func (it *iteration) hidesOutcome(s, pair int32, tie float64) bool {
	const plainly = 64
	next, prob := it.outcomes(pair)
	for k, to := range next {
		if worth := math.Abs(it.reward[pair] + it.v[to].Minus(it.v[s])); worth > plainly*tie && prob[k]*worth <= tie {
			return true
		}
	}
	return false
}

// weighStaying values staying in each level loop. The total so far is the potential at the start less that of the
// present state, so it swings for ever. Its long-run mean is the limit of the discounted values.
func (s solver) weighStaying(r *reduction) (decided bool) {
	if !r.shifted && r.potential == nil || r.mustEnd {
		return true
	}
	// A potential is of use only in a loop. Elsewhere it would only add its error.
	offsets := slices.Clone(r.values)
	clear(r.values)
	return s.eachLoop(r, r.loops, r.inside, func(l int32, states []int32, loop *problem) bool {
		if r.shifted && s.hasRareStates(loop, states, offsets) {
			return false
		}
		for i, state := range states {
			r.values[state] = offsets[state]
			for pair, hi := loop.pairs(int32(i)); pair < hi; pair++ {
				loop.reward[pair], loop.doubt[pair] = -offsets[state].estimate, offsets[state].radius()
				if r.potential != nil {
					loop.reward[pair] -= r.potential[state]
				}
			}
		}
		best := s.bestGain(loop, nil)
		for i, state := range states {
			r.choice[state] = loop.origin[best.choice[i]]
		}
		r.worths[l] = best.gain
		return best.settled
	})
}

// hasRareStates reports whether a loop that seems to break even visits some states so seldom that a real reward
// there would be lost in the rounding of the others. Its potential could then be off by that reward.
func (s solver) hasRareStates(loop *problem, states []int32, offsets []value) bool {
	const seldom, slightLeak = 1e-6, 1e-30
	if !slices.ContainsFunc(states, func(state int32) bool { return offsets[state].estimate != offsets[states[0]].estimate }) {
		return false
	}
	var a linear.Matrix
	a.Reset(len(states), len(loop.next))
	for state := range loop.states { // it takes every action alike
		lo, hi := loop.pairs(state)
		for k := loop.start[lo]; k < loop.start[hi]; k++ {
			a.Add(loop.next[k], loop.prob[k]/float64(hi-lo))
		}
		a.EndRow(slightLeak)
	}
	solver, visits := linear.Solver{Meter: s.meter, Room: s.room}, make([]float64, len(states))
	solver.Begin(digraph.Graph{}, true)
	solver.Load(&a)
	return !solver.Visits(filled(len(states), 1.0), visits) || slices.Min(visits) < seldom*slices.Max(visits)
}
