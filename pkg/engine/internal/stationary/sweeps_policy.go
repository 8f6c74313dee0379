package stationary

import (
	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// stepPolicy gives v the values of the greedy policy, and reports whether it could.
func (w *sweeps) stepPolicy(goal float64) bool {
	const (
		patience = 400  // passes over its chain. One that takes more has parts that are best solved apart
		reach    = 1e4  // times their size is the most that a step may move the values; see dampingLeak
		rough    = 1e-3 // of the residual may be left, since the policy will change again
	)
	if w.steps++; w.steps == 1 {
		w.linear.Meter, w.linear.Room = w.meter, w.room
		if !w.whole {
			w.linear.Patience = patience * w.model.Base.Survey().LongestRows
		}
		w.linear.Begin(digraph.Graph{}, false)
	}
	n, leak := len(w.choice), 1-w.rule.Discount
	if leak == 0 {
		leak = w.residual() / w.size / reach
	}
	if w.ownRule.Outcomes == bellman.Best {
		w.fillLikeliest(leak)
	} else {
		fillMatrix(w.meter, &w.matrix, w.model.Base, w.choice, w.rule.Discount, leak)
	}
	w.matrix.Closed = w.closed
	w.linear.Load(&w.matrix)
	residual, step := w.tv[:n], make([]float64, n)
	floats.Sub(residual, w.v[:n])
	_, ok := w.linear.Solve(residual, step, max(goal/4, unit*w.size, rough*w.residual()))
	w.use(policyIteration | firstLinearMethod<<w.linear.Method)
	if ok = ok || w.linear.Patience == 0; ok && finite(floats.Sum(step)) {
		floats.Add(w.v[:n], step)
	}
	w.centre()
	return ok
}

// fillLikeliest is fillMatrix for MAP inference, which chooses each pair's outcome too.
func (w *sweeps) fillLikeliest(leak float64) {
	n := len(w.choice)
	w.matrix.Reset(n, n)
	next := make([]int32, n)
	w.meter.For(n, int(w.model.Base.Survey().LongestRows), func(_, lo, hi int) { w.operator.BestOutcomes(next[lo:hi], w.choice[lo:hi], w.v) })
	for s, best := range next {
		if int(best) == n {
			w.matrix.EndRow(1)
			continue
		} else if int(best) != s {
			w.matrix.Add(best, w.rule.Discount)
		}
		w.matrix.EndRow(leak)
	}
}
