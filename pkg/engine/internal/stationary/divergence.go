package stationary

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// solveExponential solves a component with λ ≠ 0 and discount 1. The graph alone does not say which values are
// infinite, so it iterates until some are proven to be, takes those out, and starts again.
func (s solver) solveExponential(p *problem, a aim) solution {
	d := &divergence{solver: s, reduction: s.newReduction(p)}
	if p.unsure {
		d.spread()
	}
	if s.rule.Soft() && d.isStill() {
		return solution{make([]value, p.states+1), d.choice}
	}
	if !s.rule.Soft() && d.isTrivial() {
		d.collapse(p.freePairs())
		for l := 0; l < len(d.reduction.worths) && p.potential != nil; l++ {
			d.reduction.worths[l] = exactly(-d.swing(int32(l)).Min)
		}
	}
	if d.isTrivial() {
		flags := &record{} // an attempt that ends in divergence is no failure
		attempt := s
		attempt.record = flags
		f := attempt.newProof(p, a)
		defer f.release()
		solved := f.complete(func() bool { return d.findDrift(f.iteration) })
		if solved || d.isTrivial() && !d.findSlowGrowth(f) {
			s.adopt(flags)
			return f.solution()
		}
		d.spread()
	}
	if p.potential != nil {
		a.publish = nil
	}
	sol := s.solveReduced(d.reduction, a, func(p *problem, a aim) solution {
		sol := s.solveAll(p, a)
		for state, v := range sol.values[:p.states] {
			sol.values[state] = v.plus(value{0, p.inherited, p.inherited})
		}
		return sol
	})
	// Staying in a shaped loop was given the most that it could be worth. If that decides, the least is not known.
	for l := int32(0); int(l) < d.loops.Len() && p.potential != nil && !p.mustEnd; l++ {
		leaves := func(state int32) bool { return !d.inside[sol.choice[state]] }
		if span := d.swing(l).Span(); span > 0 && !slices.ContainsFunc(d.loops.From(l), leaves) {
			for state := range sol.choice {
				sol.values[state].below += span
			}
		}
	}
	return sol
}

// swing returns the range of the potential in loop l.
func (d *divergence) swing(l int32) bellman.Range {
	var potentials []float64
	for _, state := range d.loops.From(l) {
		potentials = append(potentials, d.potential[state])
	}
	return bellman.RangeOf(potentials)
}

// divergence finds sets of states whose values provably grow, fall or stay at 0 for ever.
type divergence struct {
	solver
	*reduction
	plain     []float64 // values that only half steps have moved
	q, worths []float64
}

// backUp applies the Bellman operator to one state. It also returns the best pair.
func (d *divergence) backUp(s int32, v []float64) (float64, int32) {
	lo, hi := d.pairs(s)
	d.q = d.q[:0]
	for pair := lo; pair < hi; pair++ {
		next, prob := d.outcomes(pair)
		d.worths = append(d.worths[:0], d.bonus[d.start[pair]:d.start[pair+1]]...)
		for k, to := range next {
			if finite(d.worths[k]) {
				d.worths[k] += v[to]
			}
		}
		q := d.reward[pair] + d.rule.Reduce(prob, d.worths)
		if math.IsNaN(q) { // it risks an endless loss for an endless gain
			q = -infinity
		}
		d.q = append(d.q, q)
	}
	d.solver.meter.Spend(8 * int(d.start[hi]-d.start[lo]))
	if lo == hi {
		return -infinity, lo
	}
	best := floats.MaxIdx(d.q)
	if d.rule.Soft() {
		return d.softStep(d.rule.Temperature, lo, d.q), lo + int32(best)
	}
	return d.q[best], lo + int32(best)
}

// isStill reports whether the recursion stays at 0 for ever, as at a goal that keeps its visitor under a prior
// that sums to 1.
func (d *divergence) isStill() bool {
	zero := make([]float64, d.states+1)
	for s := range d.states {
		if step, _ := d.backUp(s, zero); step != 0 {
			return false
		}
	}
	return !slices.Contains(d.next, d.states)
}

// spread finds the states that the known infinite values make infinite in turn.
func (d *divergence) spread() {
	open, v := make([]bool, d.states+1), make([]float64, d.states+1)
	for s, known := range d.known {
		open[s], v[s] = !known, d.values[s].estimate
	}
	d.shrink(open, func(s int32) bool {
		value, best := d.backUp(s, v)
		if !finite(value) {
			v[s], d.choice[s] = value, best
			d.fix(s, exactly(value))
		}
		return finite(value)
	})
}

// findDrift looks for divergence in an iteration that has stopped making progress, and fixes what it finds.
func (d *divergence) findDrift(it *iteration) bool {
	const patience, halfSteps = 8, 64
	drifts := func(v []float64) bool {
		margin := d.noiseAt(v)
		return d.learn(d.drifting(v, -1, margin), -infinity) || d.learn(d.drifting(v, 1, margin), infinity)
	}
	if it.stalled == 0 || it.side != 0 {
		return false
	}
	if found := drifts(it.rounded()); found || it.stalled <= patience {
		return found
	}
	// Newton's method can thrash where values diverge, while half steps, which no cycle upsets, settle into a drift.
	if d.plain == nil {
		d.plain = make([]float64, d.states+1)
	}
	for range halfSteps {
		before := slices.Clone(d.plain)
		for s := range d.states {
			value, _ := d.backUp(s, before)
			d.plain[s] = before[s]/2 + value/2
		}
	}
	return drifts(d.plain)
}

// findSlowGrowth is for a soft iteration that has come to rest with no upper bound. A loop that breaks even and has
// a way out diverges, though only as the logarithm of the horizon.
func (d *divergence) findSlowGrowth(f *proof) bool {
	const lax = 1024 // times the noise, within which a loop counts as breaking even
	v := f.rounded()
	margin := lax * d.noiseAt(v)
	if !d.rule.Soft() || f.exhausted() || f.worst > margin || finite(f.widest(1)) || !finite(f.inherited) {
		return false
	}
	level := d.drifting(v, 1, -margin)
	for s := range d.states {
		if level[s] && slices.ContainsFunc(d.reach(s), func(to int32) bool { return !level[to] }) {
			return d.learn(level, infinity)
		}
	}
	return false
}

// noiseAt bounds the rounding of a backup at v.
func (d *divergence) noiseAt(v []float64) float64 {
	size := magnitude(v)
	return 16*d.rounding*(size+min(1/math.Abs(d.rule.Lambda), 4*size)+d.rule.Temperature) + tiny
}

// drifting returns the greatest set on which T v moves from v, in the direction of sign, by more than margin,
// however bad for that direction the values outside it are. Each further sweep then moves as far.
func (d *divergence) drifting(from []float64, sign, margin float64) []bool {
	against := math.Inf(-int(sign))
	in, v := filled(int(d.states)+1, true), slices.Clone(from)
	in[d.states], v[d.states] = false, against
	d.shrink(in, func(s int32) bool {
		value, best := d.backUp(s, v)
		if sign*(value-v[s]) > margin {
			d.choice[s] = best
			return true
		}
		v[s] = against
		return false
	})
	return in
}

// learn fixes the value of the marked states, and reports whether there are any.
func (d *divergence) learn(marked []bool, x float64) bool {
	for s := range d.states {
		if marked[s] {
			d.fix(s, exactly(x))
		}
	}
	return slices.Contains(marked, true)
}
