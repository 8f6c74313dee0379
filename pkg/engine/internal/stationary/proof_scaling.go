package stationary

import (
	"iter"
	"math"
	"slices"
)

// byScaling costs no solve. It tries v ± (K - θv), whose advantages differ from those of v by ∓(K leak + θ cost), where
// cost is a pair's advantage less its reward. With a discount that gives MacQueen's bounds. With none, it succeeds
// if every step that cannot end has a cost, or every one a reward.
func (f *proof) byScaling() {
	for _, side := range []float64{-1, 1} {
		if offset, slope, ok := f.scaling(side); ok {
			bounds := f.improver.residual // which is free between steps
			for s := range bounds {
				v := f.v[s].Hi
				move := offset - slope*v
				bounds[s] = outwards(v+side*(move+4*unit*(math.Abs(offset)+math.Abs(slope*v))), side, 1)
			}
			f.prove(side, bounds)
		}
	}
}

// excesses yields the pairs that a side must hold for, each with the advantage that is to be made up for.
func (f *proof) excesses(side float64) iter.Seq2[int32, float64] {
	return func(yield func(int32, float64) bool) {
		f.meter.Spend(len(f.reward))
		for s, chosen := range f.choice {
			pair, hi := f.pairs(int32(s))
			if side < 0 && !f.rule.Soft() {
				pair, hi = chosen, chosen+1
			}
			for ; pair < hi; pair++ {
				if !yield(pair, side*f.advantage[pair]+2*f.noise[pair]+f.doubtOf(pair)) {
					return
				}
			}
		}
	}
}

func (f *proof) scaling(side float64) (offset, slope float64, ok bool) {
	if f.rule.Discount == 1 { // otherwise every pair leaks, and no slope is needed
		if slope, ok = f.slope(side); !ok {
			return 0, 0, false
		}
	}
	for pair, excess := range f.excesses(side) {
		switch excess -= slope * f.cost(pair); {
		case math.IsNaN(excess):
			return 0, 0, false
		case excess > offset*(1-f.rule.Discount):
			if leak := f.leak(pair); leak > 0 {
				offset = greater(offset, excess/leak*(1+f.rounding))
			}
		}
	}
	return offset, slope, true
}

// slope returns the θ nearest to 0 that makes up for every pair that does not leak.
func (f *proof) slope(side float64) (slope float64, ok bool) {
	least, greatest := -0.5, 0.5
	if !f.rule.Neutral() {
		least, greatest = 0, 0
	}
	for pair, excess := range f.excesses(side) {
		switch cost := f.cost(pair); {
		case f.leak(pair) > 0:
		case cost > 0:
			least = greater(least, excess/cost)
		case cost < 0:
			greatest = -greater(-greatest, -excess/cost)
		case !(excess < 0):
			return 0, false
		}
		if least > greatest {
			return 0, false
		}
	}
	return min(max(0, least), greatest), true
}

func (f *proof) cost(pair int32) float64 { return f.advantage[pair] - f.reward[pair] }

// leak returns the least share of a constant added to all values that a pair does not pass on.
func (f *proof) leak(pair int32) float64 {
	if f.bonus == nil {
		return 1 - f.rule.Discount + f.rule.Discount*f.ending(pair)
	}
	if slices.Min(f.successors(pair)) == f.states {
		return 1
	}
	return 1 - f.rule.Discount
}
