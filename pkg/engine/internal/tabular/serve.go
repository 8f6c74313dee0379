package tabular

import (
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
)

// Serve returns the solution whose policy is p, given its Visits or its LongRun and their objective. Its v and q are what the policy
// earns. Its result has that as ExpectedReturn, and the objective as Value, with a proven Lower. The rest is for the caller to fill in.
func (p *PolicyTable) Serve(ctx context.Context, visits []float64, objective Sum) (infer.Solution, error) {
	sol := newSolution(p.model, p.settings, &infer.Result{})
	sol.origin = p.model
	sol.follow(p)
	sol.occupancy.Set(visits)
	if sol.horizon == infer.Infinite {
		return sol, sol.valueStationary(ctx)
	}
	return sol, sol.valueFinite(ctx, objective)
}

func (sol *solution) follow(p *PolicyTable) {
	sol.table, sol.rule = p, bellman.Rule{Discount: p.settings.Discount}
}

func (sol *solution) valueFinite(ctx context.Context, objective Sum) error {
	m, r := sol.model, sol.result
	values, err := policyValues(ctx, m, sol.rule, sol.horizon, sol.policy())
	if err != nil {
		return err
	}
	sol.values, r.ExpectedReturn = *values, new(expectation(m.Initial, values.row(0)))
	rule := bellman.RuleFor(m, sol.table.settings)
	if rule.Soft() {
		if values, err = policyValues(ctx, m, rule, sol.horizon, sol.policy()); err != nil {
			return err
		}
	}
	size, terms := objective.Size, 0
	for _, v := range values.rows {
		size = max(size, bellman.RangeOf(v).Magnitude())
	}
	for _, g := range append(slices.Collect(maps.Values(m.Steps)), m.Base) {
		terms = max(terms, g.Survey().MostOutcomes+2*g.Survey().MostActions+4)
	}
	r.Value = new(expectation(m.Initial, values.row(0)))
	r.Lower = new(*r.Value - float64(terms)*0x1p-52*size*bellman.Annuity(rule.Discount, sol.horizon+1) - rule.ReduceError(size))
	return nil
}

func (sol *solution) valueStationary(ctx context.Context) error {
	m, s, r := sol.model, sol.table.settings, sol.result
	given, err := pairPolicy(ctx, m, sol.policy())
	if err != nil {
		return err
	}
	answer, err := stationary.Evaluate(ctx, m, s, given)
	if err != nil {
		return err
	}
	sol.values.rows, sol.gain, r.ExpectedReturn = [][]float64{answer.V}, answer.Gain, answer.Result.ExpectedReturn
	if rule := bellman.RuleFor(m, s); rule.Soft() {
		g, soft := m.Base, *m
		reward := slices.Clone(g.Mean)
		for state, lo := range g.First[:m.States.Count] {
			hi := g.First[state+1]
			floats.AddConst(entropyWorth(m, &rule, state, g.Action[lo:hi], given[lo:hi]), reward[lo:hi])
		}
		if slices.Contains(reward, math.Inf(-1)) {
			return ctx.Err()
		}
		soft.Base = g.WithRewards(reward)
		if answer, err = stationary.Evaluate(ctx, &soft, s, given); err != nil {
			return err
		}
	}
	r.Value, r.Lower = answer.Result.Value, answer.Result.Lower
	return ctx.Err()
}
