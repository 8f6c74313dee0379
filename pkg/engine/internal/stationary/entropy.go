package stationary

import "slices"

// reduceSoftLoops is reduceLoops for maxent, where a loop's gain includes its entropy. A loop that only breaks even
// is unbounded too if it has a safe way out: taking that with probability ε earns an entropy of ε log(1/ε) at each
// of 1/ε steps.
func (s solver) reduceSoftLoops(p *problem) (r *reduction, decided bool) {
	r = s.newReduction(p)
	rich, inside := make([]bool, p.states+1), filled(len(p.reward), true)
	loops := r.endComponents(inside)
	var level []int32
	decided = s.eachLoop(r, loops, inside, func(_ int32, states []int32, loop *problem) bool {
		worths, decided := s.stayingSoftly(loop)
		for i := 0; decided && i < len(states); i++ {
			if rich[states[i]] = rich[states[i]] || worths[i].estimate == infinity; finite(worths[i].estimate) {
				level = append(level, states[i])
				r.fix(states[i], worths[i])
			}
		}
		return decided
	})
	if len(level) > 0 {
		goals, allowed := slices.Clone(r.known), filled(len(p.reward), true)
		for state := range goals {
			goals[state] = goals[state] || rich[state]
		}
		r.surelyReaching(goals, allowed)
		for _, state := range level {
			for pair, hi := p.pairs(state); pair < hi; pair++ {
				rich[state] = rich[state] || allowed[pair] && !inside[pair]
			}
		}
	}
	r.fixInfinite(rich, level)
	return r, decided
}

// stayingSoftly returns the worth of staying for ever in an end component, from each of its states. That is finite
// only if it breaks even, and is then the bias, which is the limit of the discounted values.
func (s solver) stayingSoftly(loop *problem) (worths []value, decided bool) {
	n := int(loop.states)
	// A soft policy visits every state, so steps that all go one way decide, however rare they are.
	gains, loses := s.softSteps(loop, loop.reward)
	if gains && loses {
		// What the prior loses to the ways out is no rounding, though it may be slighter than that of shaped rewards.
		if entropy, leak := s.softSteps(loop, make([]float64, len(loop.reward))); leak && !entropy {
			s.shaping = rewardNoise{}
		}
		best := s.bestGain(loop.paying(loop.reward, s.leeway(loop)), func(gain value) bool { return gain.lower() > 0 || gain.upper() < 0 })
		if gains, loses = best.gain.lower() > 0, best.gain.upper() < 0; !gains && !loses {
			return best.centred, best.centred != nil
		}
	}
	switch {
	case gains:
		return filled(n, exactly(infinity)), true
	case loses:
		return filled(n, exactly(-infinity)), true
	}
	return make([]value, n), true
}

// softSteps reports whether some state of a loop gains by one step with these rewards, and whether some state loses.
func (s solver) softSteps(loop *problem, rewards []float64) (gains, loses bool) {
	for state := range loop.states {
		lo, hi := loop.pairs(state)
		step := loop.softStep(s.rule.Temperature, lo, slices.Clone(rewards[lo:hi]))
		gains, loses = gains || step > 0, loses || step < 0
	}
	return gains, loses
}
