package estimate_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/constrained"
	"github.com/inferplan/inferplan/pkg/engine/internal/estimate"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func TestACancelKeepsThePolicyThatMeetsTheBudget(t *testing.T) {
	const states, budget = 200, 4.0
	rng, steps := rand.New(rand.NewPCG(1, 1)), make([]mdp.Step, 20_000)
	for i := range steps {
		s, a := rng.Int32N(states), rng.Int32N(3)
		steps[i] = mdp.Step{State: s, Action: a, Next: (7*s + a + rng.Int32N(3)) % states, Values: []float64{float64(a * s), float64(a)}}
	}
	log, err := mdp.FromSteps(mdp.Tabular{States: mdp.Labels{Count: states}, Actions: mdp.Labels{Count: 3}}, mdp.LogForm{Next: true, Features: []string{"spend"}}, steps)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []infer.Request{{Discount: new(0.9)}, {Horizon: new(10)}} {
		r.Constraints = map[string]infer.Constraint{"spend": {Max: new(budget)}}
		s, err := r.Resolve(log)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		inner := constrained.Solve
		inner.Run = func(ctx context.Context, m *mdp.Tabular, s *infer.Settings) (infer.Solution, error) {
			own := *s
			own.Progress = func(p infer.Progress) {
				if p.Phase == "constraints" && p.Iteration >= 4 {
					cancel()
				}
			}
			return constrained.Solve.Run(ctx, m, &own)
		}
		sol, err := estimate.Solve(inner).Run(ctx, log, s)
		if cancel(); err != nil {
			t.Fatal(err)
		}
		got := sol.Result()
		if spent, known := got.Totals["spend"]; got.Stop != infer.Cancelled || !known || spent > budget+1e-6 || got.Upper != nil || got.ExpectedReturn != nil {
			t.Errorf("it gave %+v", got)
		}
		if _, err := sol.Act(t.Context(), infer.Query{States: []mdp.State{{0}}, T: new(0)}); err != nil {
			t.Error(err)
		}
	}
}
