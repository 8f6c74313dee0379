package grid

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// induct is backward induction (Puterman, Markov Decision Processes, §4.5). It ends early once V changes by the same
// amount everywhere, since the earlier steps then follow. The solution is right after every sweep.
func (sol *Solution) induct(o *operator, given *rule) error {
	s, r := sol.settings, sol.result
	r.Method, sol.values = "backward", [][]float64{o.terminal}
	sol.conclude(o.atStart(o.terminal), bellman.Tail{}, 0)
	v, choice, rounding := o.terminal, o.first, 0.0
	for left := s.Horizon - 1; left >= 0; left-- {
		if o.bytes+12*o.states*float64(len(sol.values)) > float64(s.MemoryLimit) {
			return mdp.TooLargef("horizon: the values and actions of %d steps, in %.0f states, outgrow the %d MB that this job may take", len(sol.values), o.states, s.MemoryLimit>>20)
		}
		out := make([]float64, len(v))
		if given == nil {
			choice = slices.Clone(choice)
			o.improve(out, v, s.Discount, choice, true)
		} else {
			choice = given.at(left)
			o.adopt(choice)
			o.follow(out, v, s.Discount)
		}
		size := max(bellman.RangeOf(out).Magnitude(), bellman.RangeOf(v).Magnitude())
		if !(size < math.MaxFloat64/8) {
			return infer.ErrOverflow
		}
		tail, own := bellman.Tail{Change: o.change(out, v), Weight: bellman.Compound(s.Discount, left)}, o.rounding(size)
		drift, _ := tail.Drift()
		v, rounding, sol.drift = out, s.Discount*rounding+own, drift
		sol.values, sol.choices, r.Iterations = append(sol.values, out), append(sol.choices, choice), r.Iterations+1
		if given != nil && left > given.steady { // the policy has yet to change, so the tail says nothing
			r.Value, r.Lower, r.Upper = nil, nil, nil
			continue
		}
		sol.conclude(o.atStart(v), tail, rounding+tail.Sum(own))
		s.Report(infer.Progress{Phase: r.Method, Iteration: r.Iterations, Fraction: new(1 - float64(left)/float64(s.Horizon)), Lower: r.Lower, Upper: r.Upper})
		if tail.Width() <= bellman.LastDigits*max(math.Abs(tail.Sum(drift)), min(1, size)) {
			break
		}
	}
	r.Stop, r.Exact, r.ExpectedReturn = infer.Converged, true, r.Value
	return nil
}

// conclude sets the value and its bounds, from the last sweep's value at the start.
func (sol *Solution) conclude(value float64, tail bellman.Tail, rounding float64) {
	r := sol.result
	r.Lower, r.Upper = tail.Bounds(value, rounding+4*unit*(math.Abs(value)+tail.Sum(tail.Change.Magnitude())))
	r.Value = new(value + tail.Sum(sol.drift))
}

// cutShort records that the sweeps were interrupted.
func (sol *Solution) cutShort(stop infer.Stop) {
	r := sol.result
	if r.Stop = stop; r.Iterations == 0 {
		r.Value, r.Lower, r.Upper = nil, nil, nil
	} else if bellman.CheckSwept(sol.settings, r, 0) != nil {
		r.Detail = fmt.Sprintf("only the last %d steps were solved, so there is no policy for the earlier ones", r.Iterations)
	} else if sol.settings.Horizon != infer.Infinite {
		r.Detail = fmt.Sprintf("only the last %d steps were solved, and the first of those stands for the earlier ones", r.Iterations)
	}
}
