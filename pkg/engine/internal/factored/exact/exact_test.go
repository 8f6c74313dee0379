package exact

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/inferplan/inferplan/internal/dynamics"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/rddl"
)

func settings(kind infer.Kind, lambda float64, horizon int) *infer.Settings {
	s := graphtest.Settings(kind, lambda, horizon)
	s.Task, s.Method, s.Criterion, s.MemoryLimit = infer.Solve, infer.Exact, infer.Total, 1<<30
	return s
}

func solve(t testing.TB, m *mdp.Factored, s *infer.Settings) *Solution {
	t.Helper()
	sol, err := Solve(context.Background(), m, s, m.Initial())
	if err != nil {
		t.Fatal(err)
	}
	return sol
}

func near(a, b float64) bool { return a == b || math.Abs(a-b) <= 1e-9*max(1, math.Abs(b)) }

// models has each way in which a step is compiled: gates, laws, bonuses, draws and constraints.
func models() []*mdp.Factored {
	list := []*mdp.Factored{graphtest.Road(70)} // its states take two words
	for seed := range uint64(6) {
		list = append(list, graphtest.Random(seed, graphtest.Shape{Variables: 4 - int(seed%3), Values: 2 + int(seed%3), Parents: 2, Actions: 3, Rough: seed >= 3}))
	}
	return list
}

var kinds = []struct {
	kind   infer.Kind
	lambda float64
}{
	{infer.Planning, 0}, {infer.Planning, 0.7}, {infer.Planning, -0.7}, {infer.Planning, 1e4}, {infer.Planning, -300}, {infer.Planning, 1e-3},
	{infer.MaxEnt, 0}, {infer.Marginal, 0.5}, {infer.Marginal, 300}, {infer.MarginalUniform, 2}, {infer.MAP, 1.5},
}

func TestValuesAndActionsMatchBruteForce(t *testing.T) {
	for i, m := range models() {
		for _, k := range kinds {
			s := settings(k.kind, k.lambda, 3)
			s.Discount = []float64{1, 0.9}[i%2]
			brute := &graphtest.Brute{Model: m, Settings: s}
			solved := solve(t, m, s)
			if r := solved.Result(); !near(*r.Value, brute.Value()) || *r.Lower > *r.Value || *r.Upper < *r.Value || !r.Exact {
				t.Fatalf("model %d, %v: value %v in [%v, %v], want %v", i, k, *r.Value, *r.Lower, *r.Upper, brute.Value())
			}
			restored := restore(t, m, s, solved.Snapshot())
			brute.Walk(func(step int, state mdp.State) {
				action, err := restored.Act(context.Background(), state, step, nil, 0)
				if err != nil || !restored.Covers(state, step) {
					t.Fatalf("model %d, %v: state %v at %d: %v", i, k, state, step, err)
				}
				for a := range m.Controls[0].Values.Count {
					if own, other := brute.Q(step, state, int(action[0])), brute.Q(step, state, a); own < other && !near(own, other) {
						t.Fatalf("model %d, %v: state %v at %d takes %v worth %v, and %d is worth %v", i, k, state, step, action, own, a, other)
					}
				}
			})
		}
	}
}

func TestOpenLoopIsTheBestSequence(t *testing.T) {
	for i, m := range models()[1:] {
		for _, lambda := range []float64{0, 0.8} {
			s, best := settings(infer.MMAP, lambda, 3), math.Inf(-1)
			for plan := range 27 {
				best = max(best, (&graphtest.Brute{Model: m, Settings: s, Plan: []int{plan / 9, plan / 3 % 3, plan % 3}}).Value())
			}
			solved := solve(t, m, s)
			if value := *solved.Result().Value; !near(value, best) {
				t.Errorf("model %d, λ %v: value %v, want %v", i, lambda, value, best)
			}
			// At the last step, planning again is planning.
			restored, brute := restore(t, m, s, solved.Snapshot()), &graphtest.Brute{Model: m, Settings: s}
			brute.Walk(func(step int, state mdp.State) {
				action, err := restored.Act(context.Background(), state, step, nil, time.Minute)
				if err != nil || step == 2 && !near(brute.Q(step, state, int(action[0])), brute.V(step, state)) {
					t.Errorf("model %d, λ %v: state %v at %d takes %v (%v)", i, lambda, state, step, action, err)
				}
			})
		}
	}
}

func TestNoHorizonMatchesALongOne(t *testing.T) {
	m := graphtest.Random(1, graphtest.Shape{Variables: 5, Values: 2, Parents: 2, Actions: 3})
	for _, k := range kinds {
		s := settings(k.kind, k.lambda, 60)
		s.Discount, s.Tolerance = 0.6, 1e-10
		want := solve(t, m, s).Result()
		s.Horizon = infer.Infinite
		flat := solve(t, m, s)
		swept := solve(t, m, s)
		g, err := swept.rebuild(context.Background())
		if err != nil || swept.solveBySweeps(context.Background(), g, newLimits(context.Background(), s, swept.actions)) != nil {
			t.Fatal(err)
		}
		for _, r := range []*infer.Result{flat.Result(), swept.Result()} {
			if !near(*r.Value, *want.Value) || math.Abs(*r.ExpectedReturn-*want.ExpectedReturn) > 1e-7 || *r.Lower > *want.Upper+1e-12 || *r.Upper < *want.Lower-1e-12 {
				t.Errorf("%v: value %v and return %v, want %v and %v", k, *r.Value, *r.ExpectedReturn, *want.Value, *want.ExpectedReturn)
			}
		}
	}
}

// A horizon that is cut short must agree with brute force, which takes every step.
func TestLongHorizonsEndEarly(t *testing.T) {
	const horizon = 150
	m := graphtest.Random(1, graphtest.Shape{Variables: 2, Values: 2, Parents: 2, Actions: 2})
	for _, discount := range []float64{1, 0.9, 0} {
		for _, k := range []int{0, 1, 6, 7} {
			s := settings(kinds[k].kind, kinds[k].lambda, horizon)
			s.Discount = discount
			solved, brute := solve(t, m, s), &graphtest.Brute{Model: m, Settings: s}
			if r := solved.Result(); r.Iterations >= horizon || !r.Exact || !near(*r.Value, brute.Value()) || *r.Upper-*r.Lower > 1e-8 {
				t.Errorf("%v, γ %v: %+v, value %v, want %v", kinds[k], discount, r, *r.Value, brute.Value())
			}
			restored := restore(t, m, s, solved.Snapshot())
			brute.Walk(func(step int, state mdp.State) {
				action, _ := restored.Act(t.Context(), state, step, nil, 0)
				if a := int(action[0]); brute.Q(step, state, a) < brute.Q(step, state, 1-a)-1e-9 {
					t.Fatalf("%v, γ %v: state %v at %d takes %d", kinds[k], discount, state, step, a)
				}
			})
		}
	}
}

// The prior allows one action, which some states bar. V is -Inf there.
func TestStatesWithNoWeightMatchBruteForce(t *testing.T) {
	for seed := range uint64(8) {
		m := graphtest.Random(seed, graphtest.Shape{Variables: 2, Values: 2, Parents: 2, Actions: 2, Rough: true})
		for _, kind := range []infer.Kind{infer.Marginal, infer.MaxEnt} {
			s := settings(kind, 0.5, 60)
			s.ActionPrior = []float64{0, 1}
			r, want := solve(t, m, s).Result(), graphtest.Optimum(m, s)
			if !(*r.Value == want || math.Abs(*r.Value-want) < 1e-9) || !(*r.Lower <= want && want <= *r.Upper) {
				t.Errorf("seed %d, %s: value %v in [%v, %v], want %v", seed, kind, *r.Value, *r.Lower, *r.Upper, want)
			}
		}
	}
}

// A lamp that blinks never settles, so every step must be swept.
func TestInterruptedSweepsBoundTheValue(t *testing.T) {
	m, s := lamps(t, 1, 1, "~on(?l)", lit, ""), settings(infer.Planning, 0, 1000)
	if r := solve(t, m, s).Result(); *r.Value != 500 || r.Iterations != 1000 {
		t.Errorf("value %v after %d sweeps, want 500 after 1000", *r.Value, r.Iterations)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Progress = func(p infer.Progress) {
		if p.Phase == "sweep" && p.Iteration == 10 {
			cancel()
		}
	}
	sol, err := Solve(ctx, m, s, m.Initial())
	if err != nil {
		t.Fatal(err)
	}
	if r := sol.Result(); r.Stop != infer.Cancelled || r.Exact || *r.Value != 500 || !near(*r.Lower, 5) || !near(*r.Upper, 995) {
		t.Errorf("%+v, value %v in [%v, %v]", r, *r.Value, *r.Lower, *r.Upper)
	}
	if _, err := sol.Act(t.Context(), m.Initial(), 0, nil, 0); err != nil {
		t.Error(err)
	}
}

// With rewards on single variables, the marginals settle the expected return.
func TestMarginalsEarnTheExpectedReturn(t *testing.T) {
	m := graphtest.Random(4, graphtest.Shape{Variables: 3, Values: 3, Parents: 2, Actions: 2})
	m.TerminalRewards = nil
	stepper := dynamics.NewStepper(m)
	reward := func(j, value int) float64 {
		state := make(mdp.State, 3)
		base, _, _ := stepper.Expect(state, m.Noop())
		state[j] = int32(value)
		own, _, _ := stepper.Expect(state, m.Noop())
		return own - base*2/3
	}
	for _, k := range kinds {
		sol, total := solve(t, m, settings(k.kind, k.lambda, 4)), 0.0
		err := sol.Marginals(context.Background(), 4, func(variables [][]float64, _ []float64) {
			for j, row := range variables {
				for value, p := range row {
					total += p * reward(j, value)
				}
			}
		})
		if want := *sol.Result().ExpectedReturn; err != nil || !near(total, want) {
			t.Errorf("%v: the marginals earn %v, want %v (%v)", k, total, want, err)
		}
	}
}

func TestDrawsFollowTheSoftPolicy(t *testing.T) {
	const draws = 4000
	m, s := models()[4], settings(infer.MaxEnt, 0, 3)
	s.ActionPrior = []float64{1, 2, 3}
	sol, brute := restore(t, m, s, solve(t, m, s).Snapshot()), &graphtest.Brute{Model: m, Settings: s}
	_, policy, _ := sol.First(context.Background())
	counts, rng := make([]float64, 3), rand.New(rand.NewPCG(1, 1))
	for range draws {
		action, err := sol.Act(context.Background(), m.Initial(), 0, rng, 0)
		if err != nil {
			t.Fatal(err)
		}
		counts[action[0]]++
	}
	for a, count := range counts {
		want := s.ActionPrior[a] * math.Exp(brute.Q(0, m.Initial(), a)-brute.Value())
		if !near(policy[a], want) || math.Abs(count/draws-want) > 0.03 {
			t.Errorf("action %d has probability %v and share %v, want %v", a, policy[a], count/draws, want)
		}
	}
}

// lamps returns a model of n lamps, with the given dynamics, reward and further blocks.
func lamps(t testing.TB, n, concurrent int, next, reward, rest string) *mdp.Factored {
	t.Helper()
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("l", i)
	}
	m, err := rddl.Compile(fmt.Appendf(nil, `domain lamps { types { lamp : object; };
		pvariables { on(lamp) : {state-fluent, bool, default = false}; flip(lamp) : {action-fluent, bool, default = false}; };
		cpfs { on'(?l) = %s; }; reward = %s; %s }`, next, reward, rest),
		fmt.Appendf(nil, `non-fluents few { domain = lamps; objects { lamp : {%s}; }; }
		instance one { domain = lamps; non-fluents = few; init-state { on(l0); }; max-nondef-actions = %d; horizon = 3; discount = 1.0; }`,
			strings.Join(names, ","), concurrent))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

const (
	lit       = "sum_{?l : lamp} on(?l)"
	stayLit   = "if (flip(?l)) then Bernoulli(0.5) else on(?l)"
	coinFlips = "if (flip(?l)) then Bernoulli(0.9) else Bernoulli(0.5)"
)

func TestClosedForms(t *testing.T) {
	for name, c := range map[string]struct {
		model *mdp.Factored
		want  float64
	}{
		"two actions at once":          {lamps(t, 6, 2, stayLit, lit, ""), 1 + 2 + 3},
		"4^12 outcomes":                {lamps(t, 12, 1, coinFlips, lit, ""), 1 + 2*(6+0.4)},
		"a reward on two next values":  {lamps(t, 2, 1, coinFlips, "forall_{?l : lamp} on'(?l)", ""), 3 * 0.45},
		"a sum of more than 64 inputs": {lamps(t, 70, 1, "on(?l) | (flip(?l) ^ ~on(?l) ^ ["+strings.ReplaceAll(lit, "?l", "?k")+"] < 2)", lit, ""), 1 + 2 + 2},
		"2^20 actions, few of them allowed": {lamps(t, 20, 20, "on(?l) ^ ~flip(?l)", "sum_{?l : lamp} 7 * flip(?l)",
			"action-preconditions { forall_{?l : lamp} [flip(?l) => on(?l)]; };"), 7},
	} {
		if got := *solve(t, c.model, settings(infer.Planning, 0, 3)).Result().Value; !near(got, c.want) {
			t.Errorf("%s: value %v, want %v", name, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, m := range map[string]*mdp.Factored{
		"1.1e+12 reachable states": lamps(t, 40, 1, coinFlips, lit, ""),
		"reachable states":         lamps(t, 30, 2, stayLit, lit, ""),
		"joint actions":            lamps(t, 20, 20, stayLit, lit, ""),
		"no action is allowed":     lamps(t, 2, 1, coinFlips, lit, "action-preconditions { exists_{?l : lamp} on(?l); };"),
	} {
		s := settings(infer.Planning, 0, 5)
		s.Method, s.MemoryLimit = infer.Auto, 4<<20
		_, err := Solve(context.Background(), m, s, m.Initial())
		if _, ok := errors.AsType[*mdp.InputError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestTheCensusRefusesOnlyWhatIsSurelyTooLarge(t *testing.T) {
	s := settings(infer.Planning, 0, 5)
	s.MemoryLimit = leastStateBytes<<16 - 1 // a byte short for 16 lamps, so that it draws for them too
	for count, refused := range map[int]bool{16: false, 30: true} {
		m := lamps(t, count, 1, coinFlips, lit, "")
		if err := census(t.Context(), m, s, layoutFor(m, s), m.Initial()); (err != nil) != refused {
			t.Errorf("%d lamps: %v", count, err)
		}
	}
}

func TestForecastRefusesWithoutExploring(t *testing.T) {
	m, s := lamps(t, 24, 1, coinFlips, lit, ""), settings(infer.Planning, 0, 200)
	s.Method, s.MemoryLimit = infer.Auto, mostMemory
	s.Progress = func(p infer.Progress) { t.Fatal("it began to", p.Phase) }
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if _, err := Solve(ctx, m, s, m.Initial()); err == nil || !strings.Contains(err.Error(), "would take about") {
		t.Errorf("got %v", err)
	}
}

func TestProjectionFollowsBinomialLayers(t *testing.T) {
	sizes := []float64{1, 20, 190, 1140, 4845, 15504, 38760} // of the 2^20 subsets of 20 things
	if got, want := projectLayers(sizes, 1, 100), float64(1<<20-21700); got < want/2 || got > 2*want {
		t.Errorf("expects %v more states, want about %v", got, want)
	}
}

func BenchmarkDense(b *testing.B) {
	m := graphtest.Random(1, graphtest.Shape{Variables: 14, Values: 2, Parents: 3, Actions: 4})
	for b.Loop() {
		solve(b, m, settings(infer.Planning, 0, 40))
	}
}

func BenchmarkKinds(b *testing.B) {
	m := graphtest.Random(1, graphtest.Shape{Variables: 10, Values: 2, Parents: 2, Actions: 4})
	for kind, lambda := range map[infer.Kind]float64{infer.Planning: 0, infer.MaxEnt: 0, infer.Marginal: 1, infer.MAP: 1} {
		b.Run(string(kind), func(b *testing.B) {
			for b.Loop() {
				solve(b, m, settings(kind, lambda, 20))
			}
		})
	}
}

func BenchmarkSparse(b *testing.B) {
	m := lamps(b, 18, 1, stayLit, lit, "")
	for b.Loop() {
		solve(b, m, settings(infer.Planning, 0, 40))
	}
}
