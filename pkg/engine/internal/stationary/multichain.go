package stationary

import (
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// gainful is the solution of any problem under the average criterion.
type gainful struct {
	solution            // of the gains
	loops    *reduction // its end components
	relative []float64  // by state: the bias within its end component, up to a constant
	centred  []bool     // by end component: that constant is 0
}

// gains finds each state's best gain. In the long run a policy stays in one end component or ends, which gains 0. So
// the gain is the value of a problem that has no rewards, but a last one for choosing where. If all of it is one end
// component, publish, unless nil, takes the bounds so far.
func (s solver) gains(p *problem, publish func(gain value)) gainful {
	// Entropy on the way adds nothing to a gain, but a pair that a prior bars stays barred.
	plain, way, allowed := s, p.paying(make([]float64, len(p.reward)), nil), filled(len(p.reward), true)
	plain.rule, way.prior = bellman.Rule{Discount: 1}, nil
	for pair, worth := range p.prior {
		if !finite(worth) {
			way.reward[pair], allowed[pair] = worth, false
		}
	}
	r := s.newReduction(way)
	for state := range p.states {
		if lo, hi := p.pairs(state); lo == hi {
			r.fix(state, exactly(0))
		}
	}
	r.collapse(allowed)
	g, class, t := gainful{loops: r, relative: make([]float64, p.states+1), centred: make([]bool, r.loops.Len())}, filled(int(p.states)+1, int32(outside)), team{solver: s}
	// weigh solves some loops, or stops once it is clear that staying in one is worse than its floor.
	weigh := func(loops []int32, floor func(state int32) float64) {
		t.each(len(loops), func(s solver, i int) {
			q, restore := subproblem(p, r.loops.From(loops[i]), class, nil)
			q.keep = r.inside
			loop, least := s.derive(&s.component, &q), floor(q.members[0])
			if restore(); !s.rule.Soft() && slices.Max(loop.reward)+slices.Max(loop.doubt) < least {
				return
			}
			run := s.bestGain(loop, func(gain value) bool {
				if publish != nil && loop.states == p.states && len(loop.reward) == len(p.reward) {
					publish(gain)
				}
				return gain.upper() < least
			})
			if run.gain.upper() < least {
				return
			}
			s.unsettled.CompareAndSwap(false, !run.settled)
			if r.worths[loops[i]] = run.gain; run.centred != nil {
				run.bias, g.centred[loops[i]] = estimates(run.centred), true
			}
			for i, state := range q.members {
				g.relative[state], r.choice[state] = run.bias[i], loop.origin[run.choice[i]]
			}
		})
		// The bias depends on which gains tie, so they are wanted far more closely than the tolerance.
		g.solution = plain.solveReduced(r, aim{tolerance: precision{share: 1e-11, digits: 1e-11}, share: 1}, plain.solveAll)
	}
	// A large loop that can be left need not be solved if leaving is better.
	var first, later []int32
	for l := range int32(r.loops.Len()) {
		if r.worths[l] = exactly(-infinity); len(r.loops.From(l)) > smallComponent && r.canLeave(l, nil) {
			later = append(later, l)
		} else {
			first = append(first, l)
		}
	}
	if weigh(first, func(int32) float64 { return -infinity }); later != nil {
		leaving := g.values
		weigh(later, func(state int32) float64 { return leaving[state].lower() })
	}
	return g
}

// canLeave reports whether a pair that is allowed, as all are if that is nil, leads out of loop l.
func (r *reduction) canLeave(l int32, allowed []bool) bool {
	for _, s := range r.loops.From(l) {
		for pair, hi := r.pairs(s); pair < hi; pair++ {
			if !r.inside[pair] && (allowed == nil || allowed[pair]) {
				return true
			}
		}
	}
	return false
}
