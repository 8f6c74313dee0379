// Package factored runs tasks on factored models. It chooses between solving exactly and
// approximating, and gives every method the same results, tables and way to act.
package factored

import (
	"context"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/vbp"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The tasks.
var (
	Solve    = advising(onGrids(task.On[*mdp.Factored]{Check: checkSolve, Estimate: estimateSolve, Run: solve, Restore: restore}))
	Evaluate = advising(onGrids(task.On[*mdp.Factored]{Check: checkEvaluation, Estimate: estimateSolve, Run: evaluate, Restore: task.RestoreSummary[*mdp.Factored]}))
	Simulate = onGrids(task.On[*mdp.Factored]{Check: checkSimulation, Estimate: estimateRecording, Run: simulate, Restore: restoreSimulation})
)

// method is a way to solve a factored model.
type method interface {
	// check refuses the settings that the method cannot solve.
	check(*mdp.Factored, *infer.Settings) error
	// solve fills in the solution's result, its tables and its way to act.
	solve(context.Context, *solution) error
	// planner makes the online planner of a solution that lacks one: it was restored, or is exact elsewhere.
	planner(context.Context, *solution) (planner, error)
}

// methods holds each of [infer.Methods].
var methods = map[infer.Method]method{
	infer.Auto:    exactMethod{orApproximate: true},
	infer.Exact:   exactMethod{},
	infer.VBP:     &graphMethod{name: infer.VBP, accept: vbp.Check, newSolver: newVBP, worthwhileSweeps: 2},
	infer.Concave: concaveMethod{&graphMethod{name: infer.Concave, accept: acceptConcave, newSolver: newConcave, worthwhileSweeps: 20}},
	infer.Forward: &graphMethod{name: infer.Forward, accept: acceptForward, newSolver: newForward},
	infer.Search:  searchMethod{},
}

// approximation returns the method that suits a model too large to solve exactly, or nil if there is none.
func approximation(m *mdp.Factored, s *infer.Settings) method {
	for _, name := range []infer.Method{infer.Search, infer.VBP, infer.Forward} {
		if methods[name].check(m, s) == nil {
			return methods[name]
		}
	}
	return nil
}

func solve(ctx context.Context, m *mdp.Factored, s *infer.Settings) (infer.Solution, error) {
	ctx, cancel := withTimeLimit(ctx, s)
	defer cancel()
	sol := &solution{model: m, settings: withOwnLimit(s)}
	if err := methods[s.Method].solve(ctx, sol); err != nil {
		return nil, err
	}
	if s.UsesFeatures() && (sol.exact == nil || !sol.exact.HasPolicy()) {
		return infer.Summary(sol.result), nil
	} else if spread(m) {
		sol.result.Note("the episodes start anywhere, but q and the beliefs are from the likeliest value of each variable")
	}
	if sol.result.Method != string(infer.Exact) {
		sol.explain()
	}
	sol.settings.Progress = nil // the job is over, but acting goes on
	return sol, nil
}

// withTimeLimit gives the default limit to a job that has none, unless it is exact and so ends by itself.
func withTimeLimit(ctx context.Context, s *infer.Settings) (context.Context, context.CancelFunc) {
	if s.Method == infer.Exact && !s.Inference.Traits().OpenLoop {
		return context.WithCancel(ctx)
	}
	return meter.WithDefault(ctx, infer.DefaultTimeLimit)
}
