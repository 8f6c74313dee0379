package engine_test

import (
	"context"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func request(kind infer.Kind, lambda float64, horizon int, discount float64) infer.Request {
	r := infer.Request{Inference: kind, Lambda: &lambda, Horizon: &horizon, Discount: &discount}
	if kind == infer.MaxEnt {
		r.Lambda, r.Temperature = nil, new(1/lambda)
	}
	return r
}

// checkOptimum allows the bounds some slack, since the truth is itself a rounded logarithm over λ.
func checkOptimum(t *testing.T, what string, result *infer.Result, want float64) {
	t.Helper()
	near(t, what, *result.Value, want)
	if slack := 3e-13 * max(1, math.Abs(want)); *result.Lower > want+slack || *result.Upper < want-slack || result.Stop != infer.Converged {
		t.Fatalf("%s: %s with [%v, %v], and the optimum is %v", what, result.Stop, *result.Lower, *result.Upper, want)
	}
}

func TestEachKindAgreesWithTheSumOverTrajectories(t *testing.T) {
	eachSeed(t, 300, func(rng *rand.Rand) {
		sh := randomShape(rng)
		sh.scale = []float64{1, 1, 0.01, 2000}[rng.IntN(4)]
		p, horizon, lambda := randomProblem(rng, sh), rng.IntN(4), []float64{0.005, 0.3, 2}[rng.IntN(3)]
		m, best := p.build(t), math.Inf(-1)
		all := func(int, int, int) float64 { return 1 }
		p.paths(horizon, 1, all, func(prob, total float64) { best = max(best, total+math.Log(prob)/lambda) })
		for kind, want := range map[infer.Kind]float64{
			infer.Planning:        reduce(lambda, p.initial, p.recurse(horizon, 1, lambda, 0)[0]),
			infer.MaxEnt:          reduce(0, p.initial, p.recurse(horizon, 1, 0, 1/lambda)[0]),
			infer.Marginal:        p.utility(horizon, 1, lambda, all),
			infer.MarginalUniform: p.utility(horizon, 1, lambda, func(int, int, int) float64 { return 1 / float64(p.actions) }),
			infer.MAP:             best,
			infer.MMAP:            p.bestSequence(horizon, 1, lambda),
		} {
			solution := run(t, m, request(kind, lambda, horizon, 1))
			checkOptimum(t, string(kind), solution.Result(), want)
			policy := table(t, solution, "policy")
			earned := p.utility(horizon, 1, 0, func(t, s, a int) float64 {
				if kind == infer.MMAP {
					return indicator(int(solution.Result().Plan[t][0]) == a)
				}
				return policy[(t*p.states+s)*p.actions+a]
			})
			near(t, string(kind)+"'s expected return", *solution.Result().ExpectedReturn, earned)
		}
		checkOptimum(t, "averse mmap", run(t, m, request(infer.MMAP, -lambda, horizon, 1)).Result(), p.bestSequence(horizon, 1, -lambda))
		checkOptimum(t, "neutral mmap", run(t, m, request(infer.MMAP, 0, horizon, 0.8)).Result(), p.bestSequence(horizon, 0.8, 0))
	})
}

// The models are large and the horizons long enough for blocks, tiles, shortlists and an early end to come in.
func TestFusedSweepsAgreeWithTheTextbookRecursion(t *testing.T) {
	eachSeed(t, 64, func(rng *rand.Rand) {
		sh := randomShape(rng)
		sh.states, sh.actions, sh.outcomes = 100+rng.IntN(150), 4+rng.IntN(4), 1+rng.IntN(9)
		sh.scale, sh.local = []float64{1, 1, 300}[rng.IntN(3)], rng.IntN(3) == 0
		if sh.sharedRows {
			sh.actions *= 4
		}
		p, horizon, discount := randomProblem(rng, sh), 70, []float64{1, 0.9}[rng.IntN(2)]
		lambda, temperature, kind := 0.0, 0.0, infer.Planning
		switch rng.IntN(6) {
		case 0:
			lambda = rng.NormFloat64()
		case 1:
			temperature, kind = 0.5, infer.MaxEnt
		case 2:
			lambda, temperature, kind = 2, 0.5, infer.Marginal
		}
		r := request(kind, lambda, horizon, discount)
		if kind == infer.MaxEnt {
			r.Temperature = &temperature
		}
		m := p.build(t)
		solution, want := run(t, m, r), p.recurse(horizon, discount, lambda, temperature)
		checkOptimum(t, "value", solution.Result(), reduce(lambda, p.initial, want[0]))
		got := table(t, solution, "v")
		for i, v := range slices.Concat(want...) {
			near(t, "V", got[i]/sh.scale, v/sh.scale)
		}
		evaluation := run(t, m, infer.Request{Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Solution: solution}}})
		near(t, "expected return", *solution.Result().ExpectedReturn, *evaluation.Result().ExpectedReturn)
	})
}

func TestBoundsMeetTheOptimumAtEachPosterior(t *testing.T) {
	eachSeed(t, 150, func(rng *rand.Rand) {
		p, lambda := randomProblem(rng, randomShape(rng)), 0.1+2*rng.Float64()
		m, twin := p.build(t), p.build(t) // a service may have read the model back in between
		solutions := map[infer.Kind]infer.Solution{}
		for _, kind := range infer.Kinds {
			solutions[kind] = run(t, m, request(kind, lambda, 4, 1))
		}
		value := func(kind infer.Kind) float64 { return *solutions[kind].Result().Value }
		ordered(t, value(infer.MarginalUniform), value(infer.MMAP), value(infer.Planning), value(infer.Marginal))
		ordered(t, value(infer.MAP), value(infer.MMAP))
		for kind, solution := range solutions {
			bounds := run(t, twin, infer.Request{Task: infer.Evaluate, Lambda: &lambda,
				Options: infer.Options{Policy: &infer.Policy{Solution: solution, Posterior: true}}}).Result().Bounds
			own := kind
			if kind == infer.MaxEnt {
				own = infer.Marginal // the best bound on the evidence that keeps the true dynamics
			}
			near(t, "the bound of "+string(kind), bounds[own], value(kind))
			ordered(t, bounds[infer.MMAP], bounds[infer.Planning], bounds[infer.Marginal])
			ordered(t, bounds[infer.MarginalUniform], bounds[infer.MMAP])
			ordered(t, bounds[infer.MAP], bounds[infer.Planning])
			for _, other := range []infer.Kind{infer.Planning, infer.Marginal, infer.MarginalUniform, infer.MAP} {
				ordered(t, bounds[other], value(other))
			}
		}
	})
}

func ordered(t *testing.T, values ...float64) {
	t.Helper()
	for i := 1; i < len(values); i++ {
		if !(values[i-1] <= values[i]+1e-9) {
			t.Fatalf("%v should ascend", values)
		}
	}
}

func TestDeterministicModelsLeaveNoLuckToChoose(t *testing.T) {
	eachSeed(t, 40, func(rng *rand.Rand) {
		sh := randomShape(rng)
		sh.outcomes = 1
		p := randomProblem(rng, sh)
		clear(p.initial)
		p.initial[0] = 1
		result := run(t, p.build(t), infer.Request{Task: infer.Compare, Lambda: new(0.7), Horizon: new(5)}).Result()
		near(t, "KL", *result.LogEvidence-*result.ELBO, 0)
		for _, name := range []string{"map", "mmap", "planning"} {
			near(t, name, *result.Types[name].Value, *result.Types["optimum"].Value)
		}
	})
}

func TestLambdaIsContinuousAtZero(t *testing.T) {
	eachSeed(t, 40, func(rng *rand.Rand) {
		sh := randomShape(rng)
		sh.barred, sh.steps = false, false // a plan that may be barred is worth -Inf up to λ = 0, and not above
		m := randomProblem(rng, sh).build(t)
		for _, kind := range []infer.Kind{infer.Planning, infer.MMAP} {
			want := *run(t, m, request(kind, 0, 6, 1)).Result().Value
			near(t, string(kind), *run(t, m, request(kind, 1e-12, 6, 1)).Result().Value, want)
			near(t, string(kind), *run(t, m, request(kind, -1e-12, 6, 1)).Result().Value, want)
		}
	})
}

func TestThreadsAndRestoringChangeNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	m := randomProblem(rng, shape{states: 2500, actions: 5, outcomes: 4, scale: 1}).build(t)
	for _, r := range []infer.Request{request(infer.Planning, 0, 60, 1), request(infer.Marginal, 1, 8, 1), request(infer.MAP, 1, 8, 0.9)} {
		previous := runtime.GOMAXPROCS(1)
		alone := run(t, m, r)
		occupancy := table(t, alone, "occupancy")
		runtime.GOMAXPROCS(previous)
		restored, err := engine.Restore(m, r, run(t, m, r).Snapshot())
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(table(t, alone, "v"), table(t, restored, "v")) || !slices.Equal(occupancy, table(t, restored, "occupancy")) ||
			*alone.Result().ExpectedReturn != *restored.Result().ExpectedReturn {
			t.Errorf("%s differs", r.Inference)
		}
	}
}

// endsAfter is a context that is cancelled once it has been asked often enough.
type endsAfter struct {
	context.Context
	asks *int
}

func (c endsAfter) Err() error {
	if *c.asks--; *c.asks < 0 {
		return context.Canceled
	}
	return nil
}

func TestInterruptedSolvesStillBoundTheOptimum(t *testing.T) {
	bounded := 0
	eachSeed(t, 200, func(rng *rand.Rand) {
		m := randomProblem(rng, randomShape(rng)).build(t)
		r := request(infer.Kinds[rng.IntN(len(infer.Kinds))], 0.5, 9, 1)
		if r.Inference == infer.MMAP {
			r.MaxIterations = 1 + rng.IntN(5)
		}
		whole := r
		whole.MaxIterations = 0
		want := *run(t, m, whole).Result().Value
		solution, err := engine.Run(endsAfter{context.Background(), new(rng.IntN(30))}, m, r)
		if err != nil {
			t.Fatal(err)
		}
		switch result := solution.Result(); {
		case result.Stop == infer.Converged:
			near(t, "a converged value", *result.Value, want)
		case result.Exact:
			t.Fatalf("exact after %s", result.Stop)
		case result.Lower != nil:
			ordered(t, *result.Lower, want, *result.Upper)
			bounded++
		}
	})
	if bounded < 30 {
		t.Errorf("only %d solves were interrupted with bounds", bounded)
	}
}

func TestSimulationFindsTheExpectedReturn(t *testing.T) {
	eachSeed(t, 30, func(rng *rand.Rand) {
		m := randomProblem(rng, randomShape(rng)).build(t)
		solution := run(t, m, request(infer.MaxEnt, 1, 6, 0.9))
		r := infer.Request{Task: infer.Simulate, Options: infer.Options{Policy: &infer.Policy{Solution: solution}, Episodes: 3000, Seed: 5}}
		result := run(t, m, r).Result()
		if want := *solution.Result().ExpectedReturn; math.Abs(*result.Mean-want) > 4.5**result.Stderr+1e-12 {
			t.Fatalf("mean %v ± %v, want %v", *result.Mean, *result.Stderr, want)
		}
		near(t, "a second run", *run(t, m, r).Result().Mean, *result.Mean)
	})
}

func TestRewardsAndPriorsActLikeTheirOwnModel(t *testing.T) {
	eachSeed(t, 100, func(rng *rand.Rand) {
		sh := randomShape(rng)
		sh.barred, sh.actions = false, 3
		p := randomProblem(rng, sh)
		m, r := p.build(t), request(infer.Marginal, 0.6, 3, 1)
		r.ActionPrior = simplex(rng, 3*(1+rng.IntN(2)*(p.states-1)))
		for range 3 * p.states {
			r.Rewards = append(r.Rewards, rng.NormFloat64())
		}
		if rng.IntN(2) == 0 {
			r.Rewards[0] = math.Inf(-1)
		}
		for _, row := range p.rows {
			for i, o := range row {
				row[i].Reward = r.Rewards[3*o.State+o.Action]
			}
		}
		want := p.utility(3, 1, 0.6, func(_, s, a int) float64 { return r.ActionPrior[(3*s+a)%len(r.ActionPrior)] })
		checkOptimum(t, "value", run(t, m, r).Result(), want)
	})
}

func TestAnInterruptedSolveActsOptimallyOrNotAtAll(t *testing.T) {
	const horizon = 9
	refused, partial := 0, 0
	eachSeed(t, 100, func(rng *rand.Rand) {
		m, r := randomProblem(rng, randomShape(rng)).build(t), request(infer.Planning, 0, horizon, 1)
		whole := run(t, m, r)
		cut, err := engine.Run(endsAfter{context.Background(), new(rng.IntN(30))}, m, r)
		if err != nil {
			t.Fatal(err)
		}
		for step := range horizon {
			query := infer.Query{States: []mdp.State{{0}}, T: &step}
			want, _ := whole.Act(t.Context(), query)
			switch got, err := cut.Act(t.Context(), query); {
			case err != nil && !cut.Result().Exact && strings.Contains(err.Error(), "no policy"):
				refused++
			case err != nil || !reflect.DeepEqual(got, want):
				t.Fatalf("step %d: %v (%v), want %v", step, got, err, want)
			case !cut.Result().Exact:
				partial++
			}
		}
	})
	if refused == 0 || partial == 0 {
		t.Errorf("%d steps were refused, and %d of unfinished solves were served", refused, partial)
	}
}

func TestASolveWithNoHorizonThatNeverBeganHasNoPolicy(t *testing.T) {
	sol, err := engine.Run(endsAfter{context.Background(), new(0)}, coin(t), infer.Request{Discount: new(0.9)})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := sol.Act(t.Context(), infer.Query{}); err == nil {
		t.Errorf("it acts after %+v", sol.Result())
	}
}

// The horizon is long enough for both passes to end early.
func TestALongEvaluationAgreesWithTheTextbookRecursion(t *testing.T) {
	const horizon = 400
	eachSeed(t, 60, func(rng *rand.Rand) {
		sh := randomShape(rng)
		sh.actions, sh.states, sh.outcomes = 1, 6, 4
		p, discount := randomProblem(rng, sh), []float64{1, 0.97}[rng.IntN(2)]
		m, want := p.build(t), p.recurse(horizon, discount, 0, 0)
		got := run(t, m, infer.Request{Task: infer.Evaluate, Horizon: new(horizon), Discount: &discount, Options: infer.Options{Policy: &infer.Policy{Random: true}}})
		near(t, "expected return", *got.Result().ExpectedReturn, reduce(0, p.initial, want[0]))
		v := table(t, got, "v")
		for i, x := range slices.Concat(want...) {
			near(t, "V", v[i], x)
		}
		if discount == 1 { // with one action, the bound of planning at the true dynamics is the return
			near(t, "bound", got.Result().Bounds[infer.Planning], *got.Result().ExpectedReturn)
		}
		visits := table(t, got, "occupancy")
		for i, x := range table(t, run(t, m, request(infer.Planning, 0, horizon, discount)), "occupancy") {
			near(t, "occupancy", visits[i], x)
		}
	})
}
