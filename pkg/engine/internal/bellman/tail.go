package bellman

// Tail bounds what the sweeps that are left add to V. If the last one changed every V by between a and b, they add
// between a and b times γ + γ² + ..., and so does repeating its policy (Puterman, Markov Decision Processes, §6.6).
type Tail struct {
	Change Range   // by the last sweep
	Weight float64 // the [Compound] of the sweeps that are left
}

// Sum returns what a change at each sweep adds up to.
func (t Tail) Sum(change float64) float64 {
	if t.Weight == 0 { // even if the change is infinite
		return 0
	}
	return t.Weight * change
}

// Bounds returns where a value that the last sweep gave will end, allowing for rounding.
func (t Tail) Bounds(value, rounding float64) (lower, upper *float64) {
	return new(value + t.Sum(t.Change.Min) - rounding), new(value + t.Sum(t.Change.Max) + rounding)
}

// Width returns the distance between those bounds, rounding aside.
func (t Tail) Width() float64 { return t.Sum(t.Change.Span()) }

// Drift returns the one change that stands for all, and the most that it is off by. States that have ended never
// change, so it is 0 wherever that is in range.
func (t Tail) Drift() (centre, radius float64) {
	if t.Change.Min <= 0 && t.Change.Max >= 0 {
		return 0, t.Change.Magnitude()
	}
	return (t.Change.Min + t.Change.Max) / 2, t.Change.Span() / 2
}

// Negligible reports whether the one change of Drift stands for the rest to within tolerance, and to the last digits of the least
// size that any of some values can end with.
func (t Tail) Negligible(values Range, tolerance func(size float64) float64) bool {
	centre, radius := t.Drift()
	size := max(values.Min+t.Sum(centre), -(values.Max + t.Sum(centre)), 0)
	return t.Sum(radius) <= min(tolerance(size)/16, LastDigits*size)
}

// LastDigits is the relative error at which further sweeps add no digits that matter. It leaves five digits between
// it and the default tolerance, and about as many between it and rounding, which it must not wait for.
const LastDigits = 1e-11
