package graph

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// Window returns how many decisions a method looks ahead from step t: all that remain, or with no horizon
// all that the discount leaves any weight to, within the look-ahead and within a budget of memory.
func (g *Graph) Window(s *infer.Settings, t int) int {
	const (
		budget     = 1 << 24
		stateBytes = 16 // what a solver keeps of a leaf for each step, roughly
		longest    = 2000
		endless    = 100 // the look-ahead when nothing ever stops mattering
		negligible = 1e-4
	)
	steps := longest
	if s.Lookahead > 0 {
		steps = s.Lookahead
	}
	switch {
	case s.Horizon != infer.Infinite:
		steps = min(steps, s.Horizon-t)
	case s.Lookahead == 0 && s.Discount == 1:
		steps = endless
	case s.Lookahead == 0:
		steps = min(longest, bellman.EffectiveHorizon(s.Discount, negligible))
	}
	room := int64(budget)
	if s.MemoryLimit > 0 {
		room = min(room, s.MemoryLimit/(2*stateBytes))
	}
	return max(min(steps, max(int(room)/(g.Step.Total.Leaves+g.Step.Total.Slots+g.Actions), 1)), 0)
}

// Discount returns the discount with which to choose actions. Where a window ends before the horizon it moves on with each
// decision, so with no discount a reward that could wait would wait for ever. A little impatience breaks that tie: next to
// none on a chain, whose values are exact, and otherwise enough for an iteration to notice.
func (g *Graph) Discount(s *infer.Settings) float64 {
	const faint, slight, mostLost = 1e-9, 1e-3, 0.1 // the last is over a whole window
	switch traits, steps := s.Inference.Traits(), g.Window(s, 0); {
	case s.Discount < 1 || steps == s.Horizon || traits.Soft || traits.BestOutcome:
		return s.Discount
	case g.IsChain():
		return 1 - faint
	default:
		return 1 - min(slight, mostLost/float64(steps))
	}
}

// StepSize counts the numbers that a solver reads in a pass over one step.
func (g *Graph) StepSize() int { return g.Entries() + g.Step.Total.Slots + g.Actions }

// Total adds up the worth of each step of a window from step t, and last that of its end, with the discount. Steps
// of a finite horizon that the window leaves out are each taken to be worth the mean of its middle half.
func Total(s *infer.Settings, t int, worths []float64) float64 {
	steps, total, weight := len(worths)-1, 0.0, 1.0
	for k, worth := range worths {
		if unseen := s.Horizon - t - steps; k == steps/2 && unseen > 0 {
			total += weight * bellman.Annuity(s.Discount, unseen) * stat.Mean(worths[steps/4:steps-steps/4], nil)
			weight *= math.Pow(s.Discount, float64(unseen))
		}
		total, weight = total+weight*worth, weight*s.Discount
	}
	return total
}

// Slide moves a window of steps forward by shift and gives it a new length, reusing its memory. Steps that
// come into view start as copies of the last one. It reports false, with the contents unspecified, where
// nothing could be kept.
func Slide[T any](window []T, shift, steps int, fresh func() T, copyTo func(dst, src T)) ([]T, bool) {
	kept := shift >= 0 && shift < len(window) && steps <= len(window)
	if kept {
		last := window[len(window)-1]
		for range shift {
			first := window[0]
			copy(window, window[1:])
			window[len(window)-1] = first
			copyTo(first, last)
		}
	}
	for len(window) < steps {
		window = append(window, fresh())
	}
	return window[:steps], kept
}
