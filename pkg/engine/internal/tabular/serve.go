package tabular

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Serve returns the solution whose policy is p, given its Visits or its LongRun and their objective. Its v and q are what the policy
// earns. Its result has that as ExpectedReturn, and the objective as Value, with a proven Lower. The rest is for the caller to fill in.
func (p *PolicyTable) Serve(ctx context.Context, visits []float64, objective Sum) (infer.Solution, error) {
	sol, err := p.valued(ctx, p.model, bellman.Rule{Discount: p.settings.Discount})
	if err != nil {
		return nil, err
	}
	whole, rule := sol, bellman.RuleFor(p.model, p.settings)
	if rule.Soft() {
		if whole, err = p.valued(ctx, p.model, rule); err != nil {
			return nil, err
		}
	}
	sol.origin, sol.result = p.model, &infer.Result{ExpectedReturn: sol.result.ExpectedReturn, Value: whole.result.Value, Lower: whole.result.Lower}
	sol.occupancy.Set(visits)
	if sol.horizon != infer.Infinite {
		sol.result.Lower = new(*sol.result.Value - whole.rounding(rule, objective.Size))
	}
	return sol, nil
}

// rounding bounds the error of a value that was backed up under rule, and whose terms have the given size.
func (sol *solution) rounding(rule bellman.Rule, size float64) float64 {
	for _, v := range sol.values.rows {
		size = max(size, bellman.RangeOf(v).Magnitude())
	}
	terms := 0
	for _, g := range sol.model.Stages() {
		terms = max(terms, g.Survey().MostOutcomes+2*g.Survey().MostActions+4)
	}
	return float64(terms)*0x1p-52*size*bellman.Annuity(rule.Discount, sol.horizon+1) + rule.ReduceError(size)
}

func (sol *solution) follow(p *PolicyTable) {
	sol.table, sol.rule = p, bellman.Rule{Discount: p.settings.Discount}
}

// valued returns the solution that follows p on m, which is p's model with any rewards. Its values take in the policy's
// entropy if rule is soft.
func (p *PolicyTable) valued(ctx context.Context, m *mdp.Tabular, rule bellman.Rule) (*solution, error) {
	sol := newSolution(m, p.settings, &infer.Result{})
	sol.follow(p)
	if sol.horizon != infer.Infinite {
		values, err := policyValues(ctx, m, rule, sol.horizon, p.policy())
		if err != nil {
			return nil, err
		}
		value := expectation(m.Initial, values.row(0))
		sol.values, sol.result.Value, sol.result.ExpectedReturn = *values, &value, &value
		return sol, nil
	}
	given, err := pairPolicy(ctx, m, p.policy())
	if err != nil {
		return nil, err
	}
	if rule.Soft() {
		g, soft := m.Base, *m
		reward := slices.Clone(g.Mean)
		for state, lo := range g.First[:m.States.Count] {
			hi := g.First[state+1]
			floats.AddConst(entropyWorth(m, &rule, state, g.Action[lo:hi], given[lo:hi]), reward[lo:hi])
		}
		if slices.Contains(reward, math.Inf(-1)) { // it takes an action that the prior rules out, so nothing is proven
			return sol, nil
		}
		soft.Base, m = g.WithRewards(reward), &soft
	}
	quiet := *p.settings
	quiet.Progress, quiet.MaxIterations = nil, 0
	answer, err := stationary.Evaluate(ctx, m, &quiet, given)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	sol.values.rows, sol.gain, sol.result = [][]float64{answer.V}, answer.Gain, &answer.Result
	return sol, nil
}

// atPrices returns the solution whose Q is what sol's policy maximises: sol itself or, under constraints, the one that
// pays for each feature at its price.
func (sol *solution) atPrices(ctx context.Context) (*solution, error) {
	if sol.table == nil {
		return sol, nil
	}
	return sol.priced.Get(func() (*solution, error) {
		weights := make([]float64, len(sol.model.Features))
		for k, name := range sol.model.Features {
			weights[k] = -sol.result.Prices[name]
		}
		m, err := sol.model.Weigh(1, weights)
		if err != nil {
			return nil, err
		}
		return sol.table.valued(ctx, m, bellman.RuleFor(m, sol.table.settings))
	})
}
