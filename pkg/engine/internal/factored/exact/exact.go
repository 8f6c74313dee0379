// Package exact solves factored models exactly, for every kind of inference.
//
// It lists the states that can be reached, and joins them by a graph that draws the next state one
// variable at a time. Sweeping that graph applies the factors to the value table, and is never dearer
// than listing outcomes. Problems that need more than sweeps are flattened for package tabular.
package exact

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Check returns an error, with the size, if a few random walks show that m cannot fit in memory. What it cannot see
// at once is left for Solve to find.
func Check(m *mdp.Factored, s *infer.Settings) error {
	const longest = 500 * time.Millisecond
	ctx, cancel := context.WithCancel(context.Background()) // a deadline would be taken for the solve's
	defer cancel()
	defer time.AfterFunc(min(longest, cmp.Or(s.TimeLimit/20, longest)), cancel).Stop()
	l := layoutFor(m, s)
	e, err := newExplorer(ctx, m, s, l)
	if err == nil {
		e.survey(m.Initial())
		err = e.err
	}
	if err == nil {
		err = census(ctx, m, s, l, m.Initial())
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// Solve finds the optimum from start. A model that does not fit is an [mdp.InputError] with TooLarge
// set. So, unless s.Method is Exact, is one that is forecast not to finish by ctx's deadline. If ctx
// ends before there is anything to return, the error is ctx's.
func Solve(ctx context.Context, m *mdp.Factored, s *infer.Settings, start mdp.State) (*Solution, error) {
	l := layoutFor(m, s)
	if s.Method == infer.Exact { // any other gives up by its forecast
		if err := census(ctx, m, s, l, start); err != nil {
			return nil, err
		}
	}
	e, err := newExplorer(ctx, m, s, l)
	if err != nil {
		return nil, err
	}
	g, err := e.explore(start)
	if err != nil {
		return nil, err
	}
	sol := newSolution(m, s, start, e.actions, g.states, g.layout)
	if !g.closed {
		for _, l := range g.layers {
			sol.covered = append(sol.covered, int32(l.states))
		}
	}
	if sol.rule.Soft() {
		sol.graph = g
	}
	if flattens(s, g, len(e.draws) > 0, e.limits) {
		err = sol.solveFlat(ctx, g, e.limits)
	} else if err = sol.solveBySweeps(ctx, g, e.limits); err == nil && sol.rule.Blurred(sol.result, s) {
		sol.rule.Careful = true
		err = sol.solveBySweeps(ctx, g, e.limits)
	}
	if err != nil {
		return nil, err
	}
	sol.result.Method = string(infer.Exact)
	return sol, nil
}

// flattens reports whether to hand over to the tabular solvers. They converge in fewer steps than plain
// sweeps do, so with a discount they are preferred until listing the outcomes costs much more.
func flattens(s *infer.Settings, g *graph, hasDraws bool, l *limits) bool {
	const worthListing = 16 // outcomes for each edge of the graph: more trades memory and dearer sweeps for fewer of them
	switch {
	case s.UsesFeatures() || len(l.actions.model.Features) > 0 && l.admitFlat(g, g.outcomes()) == nil: // for their totals
		return true
	case s.Inference == infer.MMAP || s.Inference.Traits().BestOutcome && hasDraws: // draws that end alike are one outcome to MAP
		return true
	case s.Horizon != infer.Infinite:
		return false
	case s.Discount == 1:
		return true
	}
	outcomes := g.outcomes()
	return outcomes < 1<<20+worthListing*float64(len(g.target)+len(g.forks)) && l.admitFlat(g, outcomes) == nil
}
