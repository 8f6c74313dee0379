package stationary

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/digraph"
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
		var recurrent []int32
		if discount == 1 {
			recurrent = recurrentClasses(work, chain).To
		}
		var reached []bool
		visits, reached = visitsUntil(work, chain, m.Initial, discount, recurrent)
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

// LongRun returns the share of all steps that policy spends in each state in the long run, from the initial
// distribution. The shares fall short of 1 by the chance that the episode ends.
func LongRun(ctx context.Context, m *mdp.Tabular, policy []float64) (shares []float64, err error) {
	work, n := meter.New(ctx), m.States.Count
	finished := work.Run(func() {
		chain := mix(work, m, policy)
		classes := recurrentClasses(work, chain)
		arrivals, _ := visitsUntil(work, chain, m.Initial, 1, classes.To)
		shares = make([]float64, n)
		all, index := filled(len(chain.Base.Action), true), make([]int32, n+1)
		for c := range int32(classes.Len()) {
			states, chance := classes.From(c), 0.0
			for _, s := range states {
				chance += arrivals[s]
			}
			if chance == 0 {
				continue
			}
			class, _ := part(work, chain, states, all, func(_, _ int32) float64 { return 0 }, index)
			within := balance(work, class.Base)
			if within == nil {
				shares, err = nil, mdp.Invalidf("occupancy: state %s is in too large a class, whose parts are left too rarely, for its long-run share to be found", m.States.Quote(int(states[0])))
				return
			}
			for i, s := range states {
				shares[s] = chance * within[i]
			}
		}
	})
	if !finished {
		return nil, ctx.Err()
	}
	return shares, err
}

func recurrentClasses(work *meter.Meter, chain *mdp.Tabular) digraph.Graph {
	return newTopology(work, chain).endComponents(filled(len(chain.Base.Action), true))
}

// visitsUntil counts a chain's discounted visits up to and including the first to one of stops. It also
// returns the states that can be reached at all.
func visitsUntil(work *meter.Meter, chain *mdp.Tabular, initial []float64, discount float64, stops []int32) (visits []float64, reached []bool) {
	choice := onlyPairs(chain.Base)
	for _, s := range stops {
		choice[s] = -1
	}
	var forward linear.Matrix
	fillMatrix(work, &forward, chain.Base, choice, 1-discount)
	visits, reached = refine(work, &forward, initial, discount), reachable(work, chain, initial)
	for s, count := range visits {
		if !reached[s] || count < 0 {
			visits[s] = 0
		}
	}
	return visits, reached
}

// balance returns the stationary distribution of an irreducible chain, or nil if it does not settle. Where
// elimination costs too much it repeats x ← x + (I - (1 - leak) Pᵀ)⁻¹ (Pᵀ x - x), which looks 1/leak steps ahead.
func balance(work *meter.Meter, g *mdp.Stage) []float64 {
	const leak, rounds, settled = 1e-14, 30, 1e-12
	var moves, leaky linear.Matrix
	fillMatrix(work, &moves, g, onlyPairs(g), 0)
	if shares := moves.Balance(work); shares != nil {
		return shares
	}
	fillMatrix(work, &leaky, g, onlyPairs(g), leak)
	n, back, solver := moves.Len(), leaky.Transpose(work), linear.Solver{Meter: work}
	x, step := filled(n, 1/float64(n)), make([]float64, n)
	for range rounds {
		surplus := netInflow(work, &moves, x)
		solver.Solve(back, surplus, step, 1e-6*magnitude(surplus))
		for s, change := range step {
			step[s] = max(0, x[s]+change)
		}
		floats.Scale(1/floats.Sum(step), step)
		// A step can be small only because the solve failed, so the flows must balance too.
		if x, step = step, x; floats.Distance(x, step, 1) <= settled && floats.Norm(surplus, 1) <= 64*unit {
			return x
		}
	}
	return nil
}

// netInflow returns -(I - W)ᵀ x. Each flow is taken from one state and given to another exactly, so that
// rounding makes and loses no mass, which a slow leak would multiply.
func netInflow(work *meter.Meter, a *linear.Matrix, x []float64) []float64 {
	sums, net := make([]wide, len(x)), make([]float64, len(x))
	for s, mass := range x {
		work.Spend(1 + len(a.From(int32(s))))
		sums[s] = sums[s].plus(-a.Leak[s] * mass)
		for k := a.Start[s]; k < a.Start[s+1]; k++ {
			flow := mass * a.Weight[k]
			sums[s] = sums[s].plus(-flow)
			sums[a.To[k]] = sums[a.To[k]].plus(flow)
		}
	}
	for s, sum := range sums {
		net[s] = sum.hi
	}
	return net
}

// refine solves aᵀ x = initial, and again for what is left, until its steps are lost in rounding.
func refine(work *meter.Meter, a *linear.Matrix, initial []float64, discount float64) []float64 {
	x, step := slices.Clone(initial), make([]float64, len(initial))
	if discount < 1 {
		floats.Scale(1/(1-discount), x) // the right total if no episode ends, which relaxation then keeps
	}
	back, solver := a.Transpose(work), linear.Solver{Meter: work}
	for last := math.Inf(1); ; {
		residual := netInflow(work, a, x)
		floats.Add(residual, initial)
		// With a discount, an error is at most the residual times the length of an episode.
		if floats.Norm(residual, 1) <= 1e-13*(1-discount)*floats.Sum(x) {
			return x
		}
		solver.Solve(back, residual, step, 1e-8*magnitude(residual))
		size := magnitude(step)
		if !(size < last/2) {
			return x
		}
		if floats.Add(x, step); size <= 1e-13*magnitude(x) {
			return x
		}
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
