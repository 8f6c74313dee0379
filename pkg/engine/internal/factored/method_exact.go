package factored

import (
	"context"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/exact"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// exactMethod solves exactly. With orApproximate it gives way to an approximation where that does not fit.
type exactMethod struct{ orApproximate bool }

// errSpread refuses a grid that was too large to solve whole, since package exact follows one start.
var errSpread = mdp.TooLargef("its states are too many, and it has no single initial one to explore from")

// fallback returns the method to give way to, or nil.
func (x exactMethod) fallback(m *mdp.Factored, s *infer.Settings) method {
	if !x.orApproximate || s.UsesFeatures() {
		return nil
	}
	return approximation(m, s)
}

func (x exactMethod) check(m *mdp.Factored, s *infer.Settings) error {
	if x.fallback(m, s) != nil {
		return nil
	} else if spread(m) {
		return errSpread
	}
	return exact.Check(m, withOwnLimit(s))
}

func (x exactMethod) solve(ctx context.Context, sol *solution) (err error) {
	m, s := sol.model, sol.settings
	fallback, share := x.fallback(m, s), 1.0
	approximate := func() error { return fallback.solve(ctx, sol) }
	if fallback == methods[infer.Search] {
		c := newContest(sol)
		approximate, s = func() error { return c.finish(ctx, sol) }, c.alongside(ctx, s)
		defer func() { s.Progress = nil }() // an exact solution keeps its settings
	}
	switch {
	case spread(m) && fallback != nil:
		return approximate()
	case spread(m):
		return errSpread
	case fallback != nil:
		share = exactShare
	}
	attempt, cancel := meter.Portion(ctx, share)
	defer cancel()
	switch sol.exact, err = exact.Solve(attempt, m, s, m.Initial()); {
	case err == nil:
		sol.result = sol.exact.Result()
		return nil
	case fallback != nil && outgrown(err):
		return approximate()
	case interrupted(err):
		sol.result = &infer.Result{Method: string(infer.Exact)}
		return sol.giveUp(ctx, err)
	}
	return err
}

func (exactMethod) planner(ctx context.Context, sol *solution) (planner, error) {
	if sol.settings.UsesFeatures() {
		return nil, mdp.TooLargef("states: what can follow this state could not be solved exactly within step_time_limit_ms, and no approximate method takes features")
	} else if other := approximation(sol.model, sol.settings); other != nil {
		return other.planner(ctx, sol)
	}
	return nil, mdp.TooLargef("states: what can follow this state could not be solved exactly within step_time_limit_ms, and no approximate method takes this lambda and discount")
}
