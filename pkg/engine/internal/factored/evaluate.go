package factored

import (
	"context"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/exact"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// evaluate computes what a policy earns exactly where it can, and otherwise by simulation.
func evaluate(ctx context.Context, m *mdp.Factored, s *infer.Settings) (infer.Solution, error) {
	ctx, cancel := withTimeLimit(ctx, s)
	defer cancel()
	source, on := listablePolicy(m, s)
	if on != nil {
		share := 1.0
		if mayEstimate(s) {
			share = evaluateShare
		}
		attempt, cancel := meter.Portion(ctx, share)
		defer cancel()
		switch result, err := exact.Evaluate(attempt, on, withOwnLimit(s), source); {
		case err == nil && (result.ExpectedReturn != nil || !mayEstimate(s)):
			return infer.Summary(result), nil
		case mayEstimate(s) && (err == nil || outgrown(err)): // simulate instead
		case interrupted(err):
			return infer.Summary(&infer.Result{Method: string(infer.Exact), Stop: stopOf(ctx)}), nil
		default:
			return nil, err
		}
	}
	simulated, err := simulate(ctx, m, s)
	if err == nil {
		r := simulated.Result()
		r.Value = r.ExpectedReturn
		if own := ownSolution(s.Policy.Solution); on == nil && own != nil && own.result.Exact && !spread(m) {
			r.Note("the return is simulated, since the policy was solved on another model, or without some of these features")
		}
	}
	return simulated, err
}

// mayEstimate reports whether a simulation may stand in for an exact evaluation.
func mayEstimate(s *infer.Settings) bool { return s.Method == infer.Auto && !s.Policy.Posterior }

// listablePolicy returns the model to evaluate a policy on, or nil unless the policy is known in every reachable state.
// It also returns the exact solution that the policy comes from, if any.
func listablePolicy(m *mdp.Factored, s *infer.Settings) (*exact.Solution, *mdp.Factored) {
	switch source := ownSolution(s.Policy.Solution); {
	case spread(m):
	case source == nil && (s.Policy.Random || s.Policy.Noop):
		return nil, m
	case source == nil || !source.result.Exact || source.exact == nil || !sameProcess(source.model, m):
	case !source.settings.UsesFeatures():
		return source.exact, m
	case hasFeatures(source.model, m): // such a policy is by the states that its own model lists
		return source.exact, source.model
	}
	return nil, nil
}
