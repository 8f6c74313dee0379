package exact

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The graph knows no features. A job that uses them is done on the listed outcomes, and keeps that solution.

// features returns each feature's value by pair.
func (g *graph) features(ctx context.Context, actions *catalogue) ([][]float64, error) {
	m := actions.model
	values, evaluator, state := make([][]float64, len(m.Features)), expr.NewEvaluator(m.Exprs, m.Features...), m.Initial()
	for s := 0; s < len(g.first)-1 && len(values) > 0 && ctx.Err() == nil; s++ {
		g.layout.unpack(g.states.key(s), state)
		for _, a := range g.action[g.first[s]:g.first[s+1]] {
			for k, x := range evaluator.Eval(&expr.Env{state, actions.action(int(a))}) {
				if values[k] = append(values[k], x); math.IsNaN(x) || math.IsInf(x, 0) {
					return nil, mdp.Invalidf("features: %.80q is %v at %s", m.FeatureNames[k], x, m.Describe(state))
				}
			}
		}
	}
	return values, ctx.Err()
}

// HasPolicy is false where a job's constraints gave none.
func (sol *Solution) HasPolicy() bool { return sol.stored != nil || len(sol.settings.Constraints) == 0 }

func (sol *Solution) drawListed(ctx context.Context, s int32, t int, rng *rand.Rand) (mdp.Action, error) {
	listed, err := sol.Listed(ctx)
	if err != nil {
		return nil, err
	}
	actions, err := listed.Act(ctx, infer.Query{States: []mdp.State{{s}}, T: &t, Sample: true, Seed: new(rng.Uint64())})
	if err != nil {
		return nil, err
	}
	return sol.actions.action(int(actions[0][0])), nil
}

func (sol *Solution) firstListed(ctx context.Context) (q, policy []float64, err error) {
	listed, err := sol.Listed(ctx)
	if err != nil {
		return nil, nil, err
	}
	table, err := listed.Table(ctx, "policy", infer.Selection{T: new(0), States: []int32{0}})
	if err != nil {
		return nil, nil, err
	}
	return sol.q, slices.Clone(table.Data), nil
}
