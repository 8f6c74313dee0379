package engine_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func TestTablesAgreeWithOneAnother(t *testing.T) {
	eachSeed(t, 200, func(rng *rand.Rand) {
		sh := randomShape(rng)
		sh.steps, sh.ended = false, false
		p := randomProblem(rng, sh)
		clear(p.terminal)
		kind, horizon := infer.Kinds[rng.IntN(5)], []int{3, infer.Infinite}[rng.IntN(2)]
		r := request(kind, 2, horizon, 0.8)
		r.Tolerance = 1e-11
		solution := run(t, p.build(t), r)
		v, q, policy := table(t, solution, "v"), table(t, solution, "q"), table(t, solution, "policy")
		action, visits, flows := table(t, solution, "action"), table(t, solution, "occupancy"), table(t, solution, "pair_occupancy")
		earned := 0.0
		for cell := range action {
			step, s, lo, hi := cell/p.states, cell%p.states, cell*p.actions, (cell+1)*p.actions
			near(t, "V from Q", valueOf(kind, q[lo:hi]), v[cell])
			if policy[lo+int(action[cell])] != slices.Max(policy[lo:hi]) {
				t.Fatalf("%s: action %v is not the likeliest of %v", kind, action[cell], policy[lo:hi])
			}
			for a, flow := range flows[lo:hi] {
				near(t, "a pair's occupancy", flow, visits[cell]*policy[lo+a])
				for _, o := range p.row(step, s, a) {
					earned += math.Pow(0.8, float64(step)) * flow * o.Prob * o.Reward
				}
			}
		}
		near(t, "the return from the occupancy", earned, *solution.Result().ExpectedReturn)
	})
}

// valueOf reduces one state's Q as a kind does at λ = 2.
func valueOf(kind infer.Kind, q []float64) float64 {
	switch kind {
	case infer.MaxEnt, infer.Marginal:
		return reduce(2, slices.Repeat([]float64{1}, len(q)), q)
	case infer.MarginalUniform:
		return reduce(2, slices.Repeat([]float64{1 / float64(len(q))}, len(q)), q)
	}
	return slices.Max(q)
}

func TestAJackpotTooRareToExponentiateStillCounts(t *testing.T) {
	const rare, prize = 1e-310, 714
	m := build(t, mdp.Tabular{Initial: []float64{1, 0}},
		mdp.Outcome{State: 0, Next: 0, Prob: 1}, mdp.Outcome{State: 0, Next: 1, Prob: rare, Reward: prize}, mdp.Outcome{State: 1, Next: 1, Prob: 1})
	solution := run(t, m, request(infer.Planning, 1, 1, 1))
	want := math.Log1p(math.Exp(prize - 310*math.Ln10))
	near(t, "value", *solution.Result().Value, want)
	near(t, "Q", table(t, solution, "q")[0], want)
}

// After a fair coin, only the action that names its side pays. A fixed plan earns 1/2; planning again earns 1.
func TestMarginalMAPActsByPlanningAgain(t *testing.T) {
	var outcomes []mdp.Outcome
	for a := range 2 {
		for side := range 2 {
			outcomes = append(outcomes, mdp.Outcome{State: 2, Action: a, Next: side, Prob: 0.5},
				mdp.Outcome{State: side, Action: a, Next: 3, Prob: 1, Reward: indicator(a == side)})
		}
		outcomes = append(outcomes, mdp.Outcome{State: 3, Action: a, Next: 3, Prob: 1})
	}
	m := build(t, mdp.Tabular{Initial: []float64{0, 0, 1, 0}}, outcomes...)
	plan := run(t, m, request(infer.MMAP, 0, 2, 1))
	near(t, "the plan's return", *plan.Result().ExpectedReturn, 0.5)
	simulate := func(solution infer.Solution) *infer.Result {
		return run(t, m, infer.Request{Task: infer.Simulate, Options: infer.Options{Policy: &infer.Policy{Solution: solution}}}).Result()
	}
	near(t, "the simulated return", *simulate(plan).Mean, 1)
	if endless := simulate(run(t, m, infer.Request{})); endless.Stop != infer.Converged || *endless.Mean != 1 {
		t.Errorf("with no horizon, episodes should end where nothing more can happen: %s, mean %v", endless.Stop, *endless.Mean)
	}
}
