package bellman

import "github.com/inferplan/inferplan/pkg/engine/infer"

// Forfeits returns a test of whether an action in state s, whose next states have the mean gain next, gives up some
// gain for ever. No bias makes up for that, whatever its Q says. The gains are those of a solve for the average reward.
func Forfeits(gains []float64) func(s int, next float64) bool {
	slack := 4 * infer.DefaultTolerance * RangeOf(gains).Magnitude() // both may be off by the tolerance
	return func(s int, next float64) bool { return next < gains[s]-slack }
}
