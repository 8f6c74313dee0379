package stationary

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/linear"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Occupancy returns the expected discounted number of visits that policy pays to each state, from the
// initial distribution: d = initial + γ Pᵀ d. Arriving at a state that has ended is one visit. With
// discount 1, a state that can be returned to for ever has +Inf.
func Occupancy(ctx context.Context, m *mdp.Tabular, discount float64, policy []float64) (visits []float64, err error) {
	work := meter.New(ctx)
	finished := work.Run(func() {
		chain := mix(work, m, policy)
		choice := onlyPairs(chain.Base)
		var recurrent []int32
		if discount == 1 {
			recurrent = newTopology(work, chain).endComponents(filled(len(chain.Base.Action), true)).To
		}
		for _, s := range recurrent {
			choice[s] = -1
		}
		var forward linear.Matrix
		fillMatrix(work, &forward, chain.Base, choice, 1-discount)
		visits = refine(work, forward.Transpose(work), m.Initial, discount)
		reached := reachable(work, chain, m.Initial)
		for s, count := range visits {
			if !reached[s] || count < 0 {
				visits[s] = 0
			}
		}
		for _, s := range recurrent {
			if reached[s] {
				visits[s] = math.Inf(1)
			}
		}
	})
	if !finished {
		return nil, ctx.Err()
	}
	return visits, nil
}

// refine solves a x = initial until rounding stops the residual from falling.
func refine(work *meter.Meter, a *linear.Matrix, initial []float64, discount float64) []float64 {
	n := len(initial)
	x, residual, step := slices.Clone(initial), make([]float64, n), make([]float64, n)
	if discount < 1 {
		floats.Scale(1/(1-discount), x) // the right total if no episode ends, which relaxation then keeps
	}
	solver := linear.Solver{Meter: work}
	for last := math.Inf(1); ; {
		a.Apply(work, residual, x)
		floats.SubTo(residual, initial, residual)
		size, floor := magnitude(residual), 16*unit*magnitude(x)
		if !(floor < size && size < last/2) {
			return x
		}
		solver.Solve(a, residual, step, max(floor, 1e-8*size))
		floats.Add(x, step)
		last = size
	}
}

func reachable(work *meter.Meter, chain *mdp.Tabular, initial []float64) []bool {
	g, reached := chain.Base, make([]bool, len(initial)+1)
	reached[len(initial)] = true
	var queue []int32
	for s, p := range initial {
		if p > 0 {
			reached[s], queue = true, append(queue, int32(s))
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		lo, hi := pairsOf(g, queue[0])
		for _, next := range g.Next[g.Start[lo]:g.Start[hi]] {
			work.Spend(1)
			if !reached[next] {
				reached[next], queue = true, append(queue, next)
			}
		}
	}
	return reached
}
