package factored

import (
	"cmp"
	"context"
	"maps"
	"strconv"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/exact"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/grid"
	"github.com/inferplan/inferplan/pkg/engine/internal/fit"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Fit is the tabular fit, on listed outcomes: those of a whole grid, or else of all that can follow the start or an
// observed state.
var Fit = advising(task.On[*mdp.Factored]{Check: checkFit, Estimate: estimateFit, Run: runFit, Restore: restoreFit})

func checkFit(m *mdp.Factored, s *infer.Settings) error {
	if s.Method != infer.Auto && s.Method != infer.Exact {
		return mdp.Invalidf("method: fit needs an exact solve, not %s", s.Method)
	} else if err := cmp.Or(fit.CheckSettings(featureNames(m), s), checkFields(m, s), checkFeatures(m, s)); err != nil {
		return err
	}
	o, err := observed(m, s)
	switch {
	case err != nil:
	case m.Grid != nil:
		_, err = grid.Check(m, withOwnLimit(s))
	default:
		err = cmp.Or(checkTotals(m), checkAllowed(m, o), exact.Check(m, fit.Solving(withOwnLimit(s), s.Weights)))
	}
	return err
}

func estimateFit(m *mdp.Factored, s *infer.Settings) int64 {
	if m.Grid != nil {
		return grid.Estimate(m, withOwnLimit(s))
	}
	const copies = 4 // each trial's rewards and solution, and V's derivatives, beside the listing
	return min(copies*estimateSolve(m, s), memoryLimit(s))
}

func runFit(ctx context.Context, m *mdp.Factored, s *infer.Settings) (_ infer.Solution, err error) {
	s = withOwnLimit(s)
	if s.Observations, err = observed(m, s); err != nil {
		return nil, err
	} else if m.Grid != nil {
		s.Observations = positioned(m.Grid, s.Observations)
		return grid.Run(ctx, m, s)
	}
	s.Method = infer.Exact // so that no forecast of its time gives up
	naming := m.Naming()
	listed, err := exact.Fit(ctx, m, s, func(action mdp.Action) string { return strconv.Quote(naming.Action(action)) })
	if stop := infer.Interrupted(ctx); err != nil && stop != "" {
		return infer.Summary(&infer.Result{Stop: stop, Method: string(infer.Exact)}), nil
	} else if err != nil {
		return nil, err
	}
	r := listed.Result()
	stored, weights := fit.Stored(m.FeatureNames, listed.Snapshot())
	if stored == nil {
		return infer.Summary(r), nil
	}
	policy := &solution{model: m, settings: fit.Solving(s, weights)}
	policy.exact, err = exact.Solve(ctx, m, policy.settings, m.Initial())
	if stop := infer.Interrupted(ctx); stop != "" {
		r.Stop, r.Exact = stop, false
		r.Note("the weights were found, but there was no time left for their policy")
		return infer.Summary(r), nil
	} else if err != nil {
		return nil, err
	}
	policy.result = policy.exact.Result()
	policy.result.Criterion, policy.result.Horizon, policy.result.Discount, policy.result.Inference = s.Criterion, s.Horizon, s.Discount, s.Inference
	return &fitted{policy, r, stored}, nil
}

func restoreFit(m *mdp.Factored, s *infer.Settings, from *infer.Snapshot) (infer.Solution, error) {
	if m.Grid != nil {
		return Solve.Restore(m, s, from)
	}
	stored, weights := fit.Stored(m.FeatureNames, from)
	if stored == nil {
		return infer.Summary(from.Result), nil
	}
	inner := *from
	inner.Result = new(*from.Result) // the policy's own solve ran to its end, however the fit stopped
	inner.Result.Stop, inner.Result.Exact, inner.Result.Method = infer.Converged, true, string(infer.Exact)
	restored, err := restore(m, fit.Solving(s, weights), &inner)
	if policy, ok := restored.(*solution); ok {
		return &fitted{policy, from.Result, stored}, nil
	}
	return restored, err
}

// fitted is the exact policy at the fitted weights, under the fit's result.
type fitted struct {
	*solution
	summary *infer.Result
	stored  map[string][]float64 // see [fit.Stored]
}

func (f *fitted) Result() *infer.Result { return f.summary }

func (f *fitted) covariance() *infer.Table {
	return fit.Covariance(f.model.FeatureNames, f.summary, f.stored)
}

func (f *fitted) Tables() []string {
	if f.covariance() == nil {
		return f.solution.Tables()
	}
	return append(f.solution.Tables(), fit.CovarianceTable)
}

func (f *fitted) Table(ctx context.Context, name string, part infer.Selection) (*infer.Table, error) {
	if table := f.covariance(); name == fit.CovarianceTable && table != nil {
		return table, nil
	}
	return f.solution.Table(ctx, name, part)
}

func (f *fitted) Snapshot() *infer.Snapshot {
	own := f.solution.Snapshot()
	own.Result = f.summary
	maps.Copy(own.Floats, f.stored)
	return own
}

// ownSolution returns this package's solution that is a policy's source, or nil.
func ownSolution(source infer.Solution) *solution {
	if f, ok := source.(*fitted); ok {
		return f.solution
	}
	sol, _ := source.(*solution)
	return sol
}
