package stationary

import (
	"math"

	"github.com/inferplan/inferplan/internal/linear"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// shouldLookAhead reports whether the policy is still changing. On a gain that is far too low, looking ahead can run
// away and do worse than a plain greedy step. Some plain steps then follow, to raise the gain.
func (it *iteration) shouldLookAhead() bool {
	const runaway, afterRunaway, longStall = 16, 8, 16
	w := &it.improver
	switch w.least = min(w.least, it.worst); {
	case w.plainSteps > 0 && it.stalled <= longStall:
		w.plainSteps--
	case w.plainSteps > 0 || !it.closed:
		w.plainSteps = 0
	case it.stalled > longStall:
		w.plainSteps = 1
	case it.worst > runaway*w.least:
		w.plainSteps = afterRunaway
	}
	return it.rule.Neutral() && w.stale && w.plainSteps == 0 && !it.frozen && !it.isChain()
}

// lookAhead follows a step of policy iteration with sweeps that cost as much. A greedy policy sees one move ahead,
// so a better route would otherwise spread by one state at each step.
func (it *iteration) lookAhead(gain float64, sweeps int) {
	for sweep, idle := 0, 0; sweep < sweeps && idle < 2; sweep++ {
		// No pair that trails by more than the corrections differ can catch up.
		hopeless := gain - bellman.RangeOf(it.improver.correction).Span()
		if it.sweep(gain, hopeless, sweep%2 == 1) {
			idle, it.improver.stale = 0, true
		} else if idle++; sweep == 0 && it.improver.linear.Method != linear.Krylov {
			return // the step was exact, so no other order will find more
		}
	}
}

// sweep is a pass of Gauss-Seidel over the correction, in which an action that can stay put is repeated. It lowers
// no value, which keeps a policy that ends from turning into one that does not.
func (it *iteration) sweep(gain, hopeless float64, backwards bool) (switched bool) {
	w, discount, start, next, prob := it.improver.correction, it.rule.Discount, it.start, it.next, it.prob[:len(it.next)]
	first, choice, advantages := it.first, it.choice, it.advantage
	s, step := 0, 1
	if backwards {
		s, step = len(choice)-1, -1
	}
	for ; s >= 0 && s < len(choice); s += step {
		own, incumbent := w[s], choice[s]
		best, rise, lead := incumbent, 0.0, 0.0
		for pair, hi := first[s], first[s+1]; pair < hi; pair++ {
			if advantages[pair] < hopeless && pair != incumbent {
				continue
			}
			var sum, moving float64
			for k, end := start[pair], start[pair+1]; k < end; k++ {
				sum, moving = sum+prob[k]*w[next[k]], moving+prob[k]
			}
			leak := 1 - discount + discount*moving
			advantage := advantages[pair] - gain + discount*sum - leak*own
			if advantage <= lead*leak || leak == 0 {
				continue
			}
			sure := advantage
			if pair != incumbent {
				sure -= it.noise[pair] + it.margin/2 + it.rounding*leak*math.Abs(own)
			}
			if sure > lead*leak {
				best, rise, lead = pair, advantage/leak, sure/leak
			}
		}
		w[s], choice[s], switched = own+rise, best, switched || best != incumbent
	}
	it.meter.Spend(it.size())
	return switched
}

// improveLocally solves for the correction near the states whose choice has just changed, if they are few. Along a
// queue the edge between two choices moves by a few states at each step, and those steps then read only its surroundings.
func (it *iteration) improveLocally() {
	// The surroundings are a part of the states, so that a few dozen steps there cost what one or two here do.
	const part, few, mostSteps = 24, 8, 48
	w, n := &it.improver, int(it.states)
	if !w.stale || w.compact || it.closed || it.side != 0 || n/part <= smallComponent/2 {
		return
	}
	var near []int32
	for s := range n {
		if it.choice[s] != w.evaluated[s] {
			near = append(near, int32(s))
		}
	}
	if len(near) == 0 || len(near) > n/part/few {
		return
	}
	q := quotient{from: it.paying(it.advantage, nil), class: filled(n+1, int32(outside)), values: make([]value, n+1)}
	for i, s := range near {
		q.class[s] = int32(i)
	}
	for i := 0; i < len(near); i++ {
		for _, to := range it.reach(near[i]) {
			if q.values[to] = exactly(w.correction[to]); q.class[to] == outside && to != it.states && len(near) < n/part {
				q.class[to], near = int32(len(near)), append(near, to)
			}
		}
	}
	s, margin := it.solver, it.margin
	s.record, s.maxIterations, q.members, q.from.guess = &record{}, mostSteps, near, w.correction
	p := s.derive(&problem{}, &q)
	local := s.newIteration(p, false)
	defer local.release()
	for i, state := range near {
		local.choice[i], margin = p.first[i]+it.choice[state]-it.first[state], max(margin, it.noise[it.choice[state]])
	}
	local.improver.chosen = true
	if local.settle(target{margin: margin}, nil); finite(local.worst) {
		for i, state := range near {
			w.correction[state], it.choice[state] = local.v[i].Hi, p.origin[local.choice[i]]
		}
	}
}

// followUp takes the place of lookAhead where the operator is curved.
func (it *iteration) followUp(sweeps int) {
	// Risk aversion is a game, in which nature tilts the outcomes against the player. Newton's method can cycle if
	// both move at once, so nature then answers a frozen policy (Hoffman and Karp, 1966).
	// On level ground too a policy must be evaluated before it changes, or it changes into one that lingers.
	if (it.rule.Lambda < 0 && it.stalled > 2 || it.improver.level) && !it.frozen {
		it.frozen = true
		for range 12 + min(it.stalled/2, 12) {
			if it.measure(); it.worst == 0 {
				break
			}
			it.newtonStep()
			it.correct()
		}
		it.frozen = false
	}
	var scratch []float64
	// The longer it creeps, the more. But sweeps leave residuals uneven, which would hide a drift, so some steps go without.
	if sweeps = max(sweeps, min(it.stalled, 64)/2); it.stalled%4 == 3 {
		return
	}
	for sweep := 0; sweep < sweeps && it.states > smallComponent && !it.closed; sweep++ {
		for i := range it.states {
			s := []int32{i, it.states - 1 - i}[sweep%2]
			residual, _ := it.measureState(s, &scratch)
			it.v[s] = it.v[s].Plus(residual)
			it.meter.Spend(it.measureCost() / int(it.states))
		}
	}
}
