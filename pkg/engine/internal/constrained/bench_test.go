package constrained_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// garnet is a random model with some features, in which each of 8 actions has 8 outcomes.
func garnet(states, features int) *mdp.Tabular {
	const actions, width = 8, 8
	rng := rand.New(rand.NewPCG(16, uint64(states)))
	runs := mdp.Runs{Start: []int32{0}}
	for pair := range int32(states * actions) {
		runs.State, runs.Action, runs.Reward = append(runs.State, pair/actions), append(runs.Action, pair%actions), append(runs.Reward, rng.Float64())
		for left, k := 1.0, width; k > 0; k-- {
			p := left
			if k > 1 {
				p *= 2 * rng.Float64() / float64(k)
			}
			runs.Next, runs.Prob, left = append(runs.Next, rng.Int32N(int32(states))), append(runs.Prob, p), left-p
		}
		runs.Start = append(runs.Start, int32(len(runs.Next)))
	}
	for k := range features {
		f := mdp.Feature{Name: fmt.Sprint(k)}
		for _, reward := range runs.Reward {
			f.ByRun = append(f.ByRun, (reward+2*rng.Float64())/3)
		}
		runs.Features = append(runs.Features, f)
	}
	return must(mdp.FromRuns(mdp.Tabular{States: mdp.Labels{Count: states}, Actions: mdp.Labels{Count: actions}}, runs))
}

// cutBudgets returns r with a bound on each feature, somewhat below what the best policy would spend.
func cutBudgets(tb testing.TB, m *mdp.Tabular, r infer.Request) infer.Request {
	totals := must(engine.Solve(tb.Context(), m, r)).Result().Totals
	r.Constraints = map[string]infer.Constraint{}
	for k, name := range m.Features {
		r.Constraints[name] = infer.Constraint{Max: new(totals[name] * (1 - (0.15-0.05*float64(k%2))*min(1, 16/float64(len(m.Features)))))}
	}
	return r
}

func BenchmarkTradeoff(b *testing.B) {
	m := garnet(100, 1)
	for b.Loop() {
		must(engine.Solve(b.Context(), m, infer.Request{Discount: new(0.99), Options: infer.Options{Tradeoff: "0"}}))
	}
}

func BenchmarkConstraints(b *testing.B) {
	for _, c := range []struct {
		name             string
		states, features int
		request          infer.Request
	}{
		{"small", 2000, 2, infer.Request{Discount: new(0.99)}},
		{"one", 2000, 1, infer.Request{Discount: new(0.99)}},
		{"eight", 2000, 8, infer.Request{Discount: new(0.99)}},
		{"fifty", 500, 50, infer.Request{Discount: new(0.99)}},
		{"maxent", 2000, 2, infer.Request{Discount: new(0.99), Inference: infer.MaxEnt, Temperature: new(0.1)}},
		{"horizon", 2000, 2, infer.Request{Horizon: new(50)}},
		{"average", 2000, 2, infer.Request{Criterion: infer.Average}},
		{"large", 100_000, 2, infer.Request{Discount: new(0.99)}},
		{"large-plain", 100_000, 0, infer.Request{Discount: new(0.99)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := garnet(c.states, c.features)
			r := cutBudgets(b, m, c.request)
			for b.Loop() {
				got := must(engine.Solve(b.Context(), m, r)).Result()
				if b.ReportMetric(float64(got.Iterations), "iterations"); got.Stop != infer.Converged || *got.Upper-*got.Lower > 1e-6 {
					b.Fatal(got.Stop, got.Detail)
				}
			}
		})
	}
}
