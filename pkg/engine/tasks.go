package engine

import (
	"context"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/constrained"
	"github.com/inferplan/inferplan/pkg/engine/internal/estimate"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored"
	"github.com/inferplan/inferplan/pkg/engine/internal/fit"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// anyModel is a task that takes the model as it comes.
type anyModel = task.On[mdp.Model]

// taskFor is the table of [infer.Tasks]. It is a function since a task that loops around others, as a comparison
// does, comes back to it through [Run].
func taskFor(m mdp.Model, name infer.Task) anyModel {
	if isLog(m) {
		return logTask(name)
	}
	return map[infer.Task]anyModel{
		infer.Solve:    byModel(m, constrained.Solve, factored.Solve),
		infer.Compare:  {Check: checkComparison, Estimate: estimateComparison, Run: compare, Restore: task.RestoreSummary[mdp.Model]},
		infer.Evaluate: byModel(m, tabular.Evaluate, factored.Evaluate),
		infer.Simulate: byModel(m, tabular.Simulate, factored.Simulate),
		infer.Fit:      byModel(m, fit.Fit, factored.Fit),
	}[name]
}

func isLog(m mdp.Model) bool {
	listed, ok := m.(*mdp.Tabular)
	return ok && listed.Log != nil
}

// logTask is the table for a log. A task that would take its frequencies for the world is refused.
func logTask(name infer.Task) anyModel {
	switch name {
	case infer.Solve:
		return widen(estimate.Solve(constrained.Solve))
	case infer.Fit:
		return widen(fit.Fit)
	case infer.Evaluate:
		return widen(estimate.Evaluate(constrained.Solve))
	}
	refusal := mdp.Invalidf("task: %s needs a model's own probabilities, and a log has only frequencies; solve, evaluate and fit take one", name)
	return anyModel{
		Check:    func(mdp.Model, *infer.Settings) error { return refusal },
		Estimate: func(mdp.Model, *infer.Settings) int64 { return 0 },
	}
}

// byModel returns the form of a task that suits m.
func byModel(m mdp.Model, listed task.On[*mdp.Tabular], structured task.On[*mdp.Factored]) anyModel {
	if _, ok := m.(*mdp.Tabular); ok {
		return widen(listed)
	}
	return widen(structured)
}

func widen[M mdp.Model](t task.On[M]) anyModel {
	return anyModel{
		Check:    func(m mdp.Model, s *infer.Settings) error { return t.Check(m.(M), s) },
		Estimate: func(m mdp.Model, s *infer.Settings) int64 { return t.Estimate(m.(M), s) },
		Run: func(ctx context.Context, m mdp.Model, s *infer.Settings) (infer.Solution, error) {
			return t.Run(ctx, m.(M), s)
		},
		Restore: func(m mdp.Model, s *infer.Settings, from *infer.Snapshot) (infer.Solution, error) {
			return t.Restore(m.(M), s, from)
		},
	}
}
