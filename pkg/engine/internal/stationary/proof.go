package stationary

import (
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/linear"
)

// proof bounds the values of a problem in which never ending is worth -Inf, or that has a discount.
//
// If T U < U then the recursion ends up below U from any start. If a policy has T L > L then it ends, and earns at
// least L (Bertsekas and Tsitsiklis, 1991). The work is in finding such vectors near the fixed point.
type proof struct {
	*iteration
	aim          aim
	lower, upper []float64 // by state
	witness      []int32   // the policy that earns lower; nil until there is one
	reported     int64     // the work that had been done at the last report
}

// solveProper solves such a problem.
func (s solver) solveProper(p *problem, a aim) solution {
	if sol, ok := s.solveLevel(p, a); ok {
		return sol
	}
	f := s.newProof(p, a)
	defer f.release()
	f.complete(nil)
	return f.solution()
}

func (s solver) newProof(p *problem, a aim) *proof {
	return &proof{iteration: s.newIteration(p, false), aim: a, reported: s.meter.Work,
		lower: filled(int(p.states), -infinity), upper: filled(int(p.states), infinity)}
}

// complete iterates and proves in turn, until the bounds are close enough or as close as they can be. It reports
// whether they are close enough. It gives up once abort, which may be nil, returns true.
func (f *proof) complete(abort func() bool) bool {
	if f.isChain() && f.rule.Neutral() && f.states <= smallComponent && f.byElimination() {
		return true
	}
	aborted := false
	watch := func() bool {
		f.report()
		aborted = abort != nil && abort()
		return aborted
	}
	for margin, retried := f.firstMargin(), false; ; {
		settled := f.settle(target{margin: margin}, watch)
		switch closer := f.firstMargin(); {
		case aborted:
			return false
		case settled && closer < margin/4 && !f.exhausted(): // the values are smaller than was thought
			margin = closer
		case f.tryProofs(settled):
			f.coarse.CompareAndSwap(false, margin > 0)
			return true
		case settled && margin > 0 && !f.exhausted():
			margin, retried = f.finerMargin(margin, retried), true
		case f.byLastResort():
			return true
		default:
			f.unsettled.CompareAndSwap(false, !settled || margin > 0)
			return false
		}
	}
}

// report publishes the bounds so far, unless that would take more than a small part of the time.
func (f *proof) report() {
	const passesBetween = 64
	if f.aim.publish != nil && (f.meter.Work >= f.reported+int64(passesBetween*f.size()) || f.states <= 4*smallComponent) {
		f.reported = f.meter.Work
		f.byScaling()
		f.aim.publish(f.solution().values)
	}
}

// tryProofs tries the cheapest first, and reports whether the bounds are then close enough.
func (f *proof) tryProofs(settled bool) bool {
	if settled && !f.rule.Soft() {
		f.preferFirstActions()
	}
	f.byScaling()
	return f.isClose() || settled && (f.byPerturbing() || f.seemsLevel() && f.byMerging(mergeLevels[1:]))
}

// finerMargin follows one that left the bounds too wide. It is 0 once rounding is as cheap to reach.
func (f *proof) finerMargin(margin float64, retried bool) float64 {
	widest := f.widest(-1)
	if finite(f.widest(1)) {
		widest = max(widest, f.widest(1))
	}
	margin *= min(f.allowance()/widest/8, 0.01)
	if retried && f.improver.linear.Method != linear.Krylov || margin < unit*unit*f.values.Magnitude() {
		return 0
	}
	return margin
}

// allowance is the error that this problem may add on either side.
func (f *proof) allowance() float64 {
	size := f.v[f.entry].Hi
	if f.measures == 0 && f.witness == nil {
		size = 1
	}
	return f.aim.share * f.aim.tolerance.at(size) / 2
}

// longEpisode is a guess at the steps in one. Too short, it costs a second round of proofs; too long, a sweep or two.
const longEpisode = 1e4

// firstMargin guesses the residual that will do, which is the allowance over the length of an episode.
func (f *proof) firstMargin() float64 {
	switch {
	case f.states <= smallComponent:
		return 0
	case f.rule.Discount < 1:
		return f.allowance() * (1 - f.rule.Discount) / 4
	}
	return f.allowance() / longEpisode
}

// widest returns the greatest distance from a value to its bound on one side.
func (f *proof) widest(side float64) float64 {
	if side < 0 {
		return f.distance(f.lower)
	}
	return f.distance(f.upper)
}

// distance counts for less at a value whose own size earns it a wider tolerance than the entry's.
func (f *proof) distance(bounds []float64) (widest float64) {
	least := f.aim.tolerance.at(f.v[f.entry].Hi)
	for s, bound := range bounds {
		off := math.Abs(bound - f.v[s].Hi)
		if own := f.aim.tolerance.own(f.v[s].Hi); own > least && least > 0 {
			off *= least / own
		}
		widest = greater(widest, off)
	}
	return widest
}

// wanted is how far a bound may be from its value. What is inherited counts only while it is within the tolerance,
// since some states may avoid the exit that it comes from.
func (f *proof) wanted() float64 {
	return min(f.inherited+f.allowance(), f.allowance()/f.aim.share)
}

func (f *proof) isClose() bool { return max(f.widest(-1), f.widest(1)) <= f.wanted() }

// prove takes bounds for one side. Lower ones come with the present policy, so they are taken all or none.
func (f *proof) prove(side float64, bounds []float64) {
	if slices.ContainsFunc(bounds, math.IsNaN) {
		return
	}
	if side > 0 {
		for s, bound := range bounds {
			f.upper[s] = -greater(-f.upper[s], -bound)
		}
	} else if f.distance(bounds) <= 2*f.widest(-1) {
		f.lower, f.witness = append(f.lower[:0], bounds...), append(f.witness[:0], f.choice...)
	}
}

func (f *proof) solution() solution {
	sol := solution{make([]value, f.states+1), slices.Clone(f.choice)}
	copy(sol.choice, f.witness)
	for s, lower := range f.lower {
		sol.values[s] = between(lower, f.v[s].Hi, f.upper[s])
	}
	return sol
}

// byLastResort tries the proofs for episodes so long that even 32 digits do not tell what one step gains.
func (f *proof) byLastResort() bool {
	const asGoodAsRounding = 1e-11 // of the greatest value
	stuck := func() bool {
		return !f.exhausted() && max(f.widest(-1), f.widest(1)) > f.inherited+max(f.wanted(), asGoodAsRounding*f.values.Magnitude())
	}
	if f.rule.Neutral() && stuck() {
		f.byElimination()
	}
	return f.isClose() || stuck() && f.byMerging(mergeLevels[min(f.aim.merged, len(mergeLevels)-1):])
}
