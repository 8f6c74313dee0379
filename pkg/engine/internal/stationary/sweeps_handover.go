package stationary

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// advance moves v towards the fixed point, and reports whether that is still the cheapest way to reach goal.
func (w *sweeps) advance(goal float64) bool {
	const (
		mostSteps      = 30 // policy iteration that takes more is creeping
		missesPerState = 64 // the work that a step's wait for memory is worth, as it follows a chain on one core
	)
	left := sweepsLeft(w.residuals[:len(w.residuals)-1], w.residual(), max(goal, w.noise))
	switch {
	case w.exhausted() || w.atFloor() || w.steps >= mostSteps && (!w.whole || left == infinity):
		return false
	case w.choice != nil && w.isStepDue():
		before := w.meter.Work - w.linear.Planning
		stepped := w.stepPolicy(goal)
		if w.nextStep = 2*w.meter.Work - w.linear.Planning - before; len(w.choice) > cached {
			w.nextStep += missesPerState * int64(len(w.choice))
		}
		return stepped
	case w.choice == nil && len(w.residuals) >= 2*trialSweeps && !w.keepsSweeping(left):
		return false
	}
	w.v, w.tv = w.tv, w.v
	return true
}

// keepsSweeping weighs the sweeps that seem to be left against the alternatives, and may begin policy iteration.
func (w *sweeps) keepsSweeping(left float64) bool {
	// Costs are in sweeps, as measured by BenchmarkSolve.
	const (
		componentsCost    = 500
		smallCost         = 60   // of a small component
		stepsCostByAction = 1000 // policy iteration reads one action of each state, so this is shared among them
		manyActions       = 12   // a state, with which its steps are cheap even where it needs many
		shallow           = 128  // is the depth to which sweeps carry news for what components cost
	)
	states := len(w.v) - 1
	actions := float64(len(w.model.Base.Action)) / float64(states)
	stepsCost := min(max(30, stepsCostByAction/actions), componentsCost)
	if states <= smallComponent && actions < manyActions {
		return left <= smallCost
	} else if left <= stepsCost {
		return true
	}
	isLinear := w.ownRule.Neutral() || w.ownRule.Outcomes == bellman.Best
	stepping := isLinear && (w.whole || actions >= manyActions)
	if !stepping && w.depth == 0 {
		w.depth = w.measureDepth(shallow)
	}
	switch done := len(w.residuals); {
	case stepping:
	case w.depth < shallow && done < max(4*w.depth, int(stepsCost)/6): // the rate means little until news has spread
		return true
	case w.depth >= compactDepth(states) || !isLinear:
		return left <= componentsCost || w.whole
	}
	w.choice = make([]int32, states)
	return true
}

func (w *sweeps) measureDepth(limit int) int {
	g, row := w.model.Base, []int32(nil)
	return digraph.Depth(w.meter, len(w.v)-1, int32(floats.MaxIdx(w.model.Initial)), limit, func(s int32) []int32 {
		row = row[:0]
		for pair := g.First[s]; pair < g.First[s+1]; pair++ {
			lo, hi := g.Outcomes(int(pair))
			row = append(row, g.Next[lo:hi]...)
		}
		return row
	})
}

// isStepDue lets sweeps go between the steps, for as long as one takes and while they change the policy. They carry a
// better route further than one move.
func (w *sweeps) isStepDue() bool {
	same := slices.Equal(w.choice, w.previous)
	w.previous = append(w.previous[:0], w.choice...)
	return same || w.meter.Work >= w.nextStep
}
