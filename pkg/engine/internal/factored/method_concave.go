package factored

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/concave/fleet"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// concaveMethod solves the concave relaxation: through prices if the model is a fleet, and otherwise on its graph. As a
// candidate it is the former alone.
type concaveMethod struct{ *graphMethod }

// errNoFleet withdraws the candidate without a word, since most models are not fleets.
var errNoFleet = errors.New("the model is not a fleet")

// findFleet returns m's parts if the job can be planned through prices. A cluster that holds every state is exact, so a job that
// asks for one keeps it.
func findFleet(ctx context.Context, m *mdp.Factored, s *infer.Settings) *structure.Fleet {
	if !seeksReturn(s) || s.Horizon == 0 || s.ActionPrior != nil || jointValues(m) <= float64(s.ClusterSize) {
		return nil
	}
	return structure.FindFleet(ctx, m)
}

func compileFleet(ctx context.Context, m *mdp.Factored, s *infer.Settings, start mdp.State) (*graph.Graph, error) {
	parts := findFleet(ctx, m, s)
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if parts == nil {
		return nil, errNoFleet
	}
	options := graph.For(s)
	options.Start = start
	g, err := graph.CompileFleet(ctx, parts, options)
	if tooLarge(err) { // its parts are too large to plan alone
		return nil, errNoFleet
	}
	return g, err
}

func (method concaveMethod) check(m *mdp.Factored, s *infer.Settings) error {
	if spread(m) && findFleet(context.Background(), m, s) == nil {
		return errConcaveSpread
	}
	return method.graphMethod.check(m, s)
}

var errConcaveSpread = mdp.Invalidf("method: concave bounds the value of one state, so give every variable one initial value")

func (method concaveMethod) solve(ctx context.Context, sol *solution) error {
	sol.result = &infer.Result{Method: string(infer.Concave)}
	pricing, cancel := meter.Portion(ctx, fleetShare)
	defer cancel()
	switch err := method.trainer(sol.model, sol.settings)(pricing, sol, slot{length: remaining(ctx)}); {
	case errors.Is(err, errNoFleet) && spread(sol.model):
		return errConcaveSpread
	case errors.Is(err, errNoFleet):
		return method.graphMethod.solve(ctx, sol)
	case err != nil:
		return sol.giveUp(ctx, err)
	}
	sol.valueAtBound()
	seen := newTally(sol.model)
	if err := sol.measure(ctx, seen.add); err != nil {
		return err
	}
	sol.tables.Set(seen.tables(sol.planner.Peek()))
	return nil
}

// valueAtBound gives the result the relaxation's own value.
func (sol *solution) valueAtBound() {
	if r := sol.result; r.Upper != nil {
		sol.estimate(*r.Upper)
		r.Note("the value is the upper bound, which the policy may be well short of")
	}
}

// trainer keeps the graph. What it learns is the bound, and then the prices.
func (concaveMethod) trainer(m *mdp.Factored, s *infer.Settings) trainer {
	var g *graph.Graph
	return func(ctx context.Context, draft *solution, at slot) (err error) {
		if g == nil {
			if g, err = compileFleet(ctx, m, s, nil); err != nil {
				return err
			}
		}
		if at.length > 0 {
			var cancel context.CancelFunc
			ctx, cancel = meter.Within(ctx, min(at.length, time.Duration(solveShare*float64(remaining(ctx)))))
			defer cancel()
		}
		// A bound may not hold where the start is drawn from among the states that allow an action, unless they all do.
		proves := !spread(m) || structure.NoDeadEnds(g.Model())
		settings, r := *draft.settings, draft.result
		if !proves {
			settings.Progress = nil
		}
		var policy *fleet.Policy
		if policy, r.Iterations, r.Stop = fleet.Solve(ctx, g, &settings, startChances(g, nil)); policy == nil {
			return context.DeadlineExceeded
		}
		if tighten(r, newProver(m, s, nil).upper); proves {
			tighten(r, policy.Upper)
		}
		settings.Progress = nil
		draft.learnt, draft.values = slices.Concat([]float64{policy.Upper}, policy.Prices), policy.Tail
		draft.planner.Set(newIndexPlanner(g, &settings, policy))
		return nil
	}
}

// isPriced reports whether the solution is an index policy.
func (sol *solution) isPriced() bool {
	return sol.exact == nil && sol.result.Method == string(infer.Concave) && len(sol.learnt) > 0
}

func (method concaveMethod) planner(ctx context.Context, sol *solution) (planner, error) {
	if !sol.isPriced() {
		return method.graphMethod.planner(ctx, sol)
	}
	p, err := planAtPrices(ctx, sol.model, sol.settings, nil, sol.learnt[1:], sol.values)
	if err != nil {
		return nil, err
	}
	p.policy.Upper = sol.learnt[0]
	return p, nil
}
