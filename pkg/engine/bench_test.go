package engine_test

import (
	"math/rand/v2"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// regular returns a model in which every pair has the same number of outcomes, to the states that next gives.
func regular(b testing.TB, states, actions, outcomes int, next func(s, a, k int) int) *mdp.Tabular {
	rng := rand.New(rand.NewPCG(1, 1))
	g := &mdp.Stage{First: []int32{0}, Start: []int32{0}}
	for s := range states {
		for a := range actions {
			for k, p := range simplex(rng, outcomes) {
				g.Next, g.Prob = append(g.Next, int32(next(s, a, k))), append(g.Prob, p)
			}
			g.Action, g.Reward, g.Start = append(g.Action, int32(a)), append(g.Reward, rng.Float64()), append(g.Start, int32(len(g.Next)))
		}
		g.First = append(g.First, int32(len(g.Action)))
	}
	m, err := mdp.NewTabular(mdp.Tabular{States: mdp.Labels{Count: states}, Actions: mdp.Labels{Count: actions}, Base: g})
	if err != nil {
		b.Fatal(err)
	}
	return m
}

func BenchmarkTabular(b *testing.B) {
	rng := rand.New(rand.NewPCG(2, 2))
	random := func(states int) *mdp.Tabular {
		return regular(b, states, 8, 8, func(int, int, int) int { return rng.IntN(states) })
	}
	const side = 500
	small, large := random(2_000), random(100_000)
	torus := regular(b, side*side, 4, 3, func(s, a, k int) int {
		return (s + side*side + []int{-side, 1, side, -1}[(a+k)%4]) % (side * side)
	})
	judge := func(task infer.Task, horizon int, discount float64) infer.Request {
		return infer.Request{Task: task, Horizon: &horizon, Discount: &discount, Options: infer.Options{Policy: &infer.Policy{Random: true}, Episodes: 10_000}}
	}
	for _, c := range []struct {
		name    string
		model   *mdp.Tabular
		request infer.Request
	}{
		{"small", small, request(infer.Planning, 0, 200, 1)},
		{"torus", torus, request(infer.Planning, 0, 100, 1)},
		{"planning", large, request(infer.Planning, 0, 50, 1)},
		{"discounted", large, request(infer.Planning, 0, infer.Infinite, 0.99)},
		{"averse", large, request(infer.Planning, -1, 50, 1)},
		{"maxent", large, request(infer.MaxEnt, 1, 50, 1)},
		{"marginal", large, request(infer.Marginal, 1, 50, 1)},
		{"map", large, request(infer.MAP, 1, 50, 1)},
		{"map-discounted", large, request(infer.MAP, 1, infer.Infinite, 0.99)},
		{"evaluate", large, judge(infer.Evaluate, 30, 1)},
		{"evaluate-discounted", large, judge(infer.Evaluate, infer.Infinite, 0.99)},
		{"simulate", large, judge(infer.Simulate, 30, 1)},
		{"simulate-small", random(100), judge(infer.Simulate, 30, 1)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			sweeps := 0
			for b.Loop() {
				sweeps = run(b, c.model, c.request).Result().Iterations
			}
			b.ReportMetric(float64(sweeps), "sweeps")
		})
	}
}
