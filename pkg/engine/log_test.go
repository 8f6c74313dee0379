package engine_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// seen is so many steps that are alike.
func seen(count float64, s, a, next int32, reward float64) mdp.Step {
	return mdp.Step{State: s, Action: a, Next: next, Count: count, Values: []float64{reward}}
}

func logOf(t testing.TB, states, actions int, form mdp.LogForm, steps ...mdp.Step) *mdp.Tabular {
	t.Helper()
	m, err := mdp.FromSteps(mdp.Tabular{States: mdp.Labels{Count: states}, Actions: mdp.Labels{Count: actions}}, form, steps)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// replay plays a model at random, and returns what simulate recorded as a log.
func replay(t *testing.T, m *mdp.Tabular, r infer.Request) *mdp.Tabular {
	t.Helper()
	r.Task, r.Record = infer.Simulate, true
	cells, width := table(t, run(t, m, r), "episodes"), 7+len(m.Features)
	var steps []mdp.Step
	for row := range slices.Chunk(cells, width) {
		steps = append(steps, mdp.Step{Episode: int64(row[0]), T: row[1], State: int32(row[2]), Action: int32(row[3]), Next: int32(row[4]),
			Done: row[6] == 1, Values: append([]float64{row[5]}, row[7:]...)})
	}
	return logOf(t, m.States.Count, m.Actions.Count, mdp.LogForm{Episode: true, T: true, Next: true, Features: m.Features}, steps...)
}

// Where all is sure and alike, the pairs differ only by rounding.
func TestALogWithOneRewardedEpisodeIsSolvedUnderABudget(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var steps []mdp.Step
		for episode := range int64(30) {
			for s, done := int32(0), false; !done; s++ {
				a := rng.Int32N(3) * rng.Int32N(2)
				done = s == 9 || episode > 0 && rng.IntN(3) == 0
				steps = append(steps, mdp.Step{Episode: episode, State: s, Action: a, Done: done, Values: []float64{100 * indicator(s == 9), indicator(a > 0)}})
			}
		}
		m := logOf(t, 10, 3, mdp.LogForm{Episode: true, Features: []string{"spend"}}, steps...)
		r := run(t, m, infer.Request{Discount: new(0.99), Options: infer.Options{Constraints: map[string]infer.Constraint{"spend": {Max: new(2.0)}}}}).Result()
		if r.ExpectedReturn == nil || !(*r.ExpectedReturn >= 0) {
			t.Errorf("seed %d: %+v", seed, r)
		}
	}
}

// The second action is ruinous once in 200 steps, in either state, but the log shows that in only one.
func TestALogsIntervalAllowsForAMishapSeenElsewhere(t *testing.T) {
	ruin := seen(10, 2, 0, 0, -1000)
	ruin.Done = true
	m := logOf(t, 3, 2, mdp.LogForm{Next: true, Count: true}, seen(4000, 0, 0, 1, 1), seen(200, 0, 1, 1, 2),
		seen(4000, 1, 0, 0, 1), seen(1990, 1, 1, 0, 2), seen(10, 1, 1, 2, 2), ruin)
	m.Initial, m.Log.Starts = []float64{1, 0, 0}, 0
	sol := run(t, m, infer.Request{Discount: new(0.9)})
	truth := (2 + 0.9*0.995 - 0.9*0.005*1000) / (1 - 0.81*0.995)
	if r := sol.Result(); table(t, sol, "action")[0] != 1 || r.ExpectedReturnInterval[0] > truth {
		t.Errorf("the interval is %v, and the policy %v earns %v", r.ExpectedReturnInterval, table(t, sol, "action"), truth)
	}
}

func TestALogOfASimulationTellsWhatItsModelDoes(t *testing.T) {
	for name, problem := range map[string]infer.Request{
		"discounted": {Discount: new(0.9)}, "episodic": {}, "finite": {Horizon: new(5)}, "average": {Criterion: infer.Average},
		"weighted":    {Discount: new(0.9), Options: infer.Options{Weights: map[string]float64{"a": 2}}},
		"own rewards": {Discount: new(0.9), Options: infer.Options{Rewards: slices.Repeat([]float64{0, 1, math.Inf(-1), 2, 0, 1}, 3)}},
		"maxent":      {Discount: new(0.9), Inference: infer.MaxEnt, Temperature: new(0.1)},
	} {
		t.Run(name, func(t *testing.T) {
			end := 0.1 * indicator(name != "average")
			m := chooserModel(t, rand.New(rand.NewPCG(1, 2)), 6, 3, end, nil, "a")
			log := replay(t, m, infer.Request{Horizon: new(20), Options: infer.Options{Policy: &infer.Policy{Random: true}, Episodes: 2000}})
			sol := run(t, log, problem)
			again, err := engine.Restore(log, problem, sol.Snapshot())
			if err != nil {
				t.Fatal(err)
			}
			for _, name := range sol.Tables() {
				if !slices.Equal(table(t, sol, name), table(t, again, name)) {
					t.Errorf("restored, it has another table %s", name)
				}
			}
			judge := func(m *mdp.Tabular, p infer.Policy) *infer.Result {
				r := problem
				r.Task, r.Policy, r.Inference, r.Temperature, r.Confidence = infer.Evaluate, &p, "", nil, 0.999
				return run(t, m, r).Result()
			}
			r, truth, best := sol.Result(), *judge(m, infer.Policy{Solution: again}).Value, *run(t, m, problem).Result().ExpectedReturn
			if r.Lower != nil || r.Upper != nil || r.Exact || r.Stop != infer.Converged || math.Abs(*r.ExpectedReturn-truth) > 3**r.ExpectedReturnStderr || truth < best-0.05*math.Abs(best) {
				t.Errorf("it promises %v ± %v and earns %v, of %v: %+v", *r.ExpectedReturn, *r.ExpectedReturnStderr, truth, best, r)
			}
			near(t, "its own evaluation, held out", *judge(log, infer.Policy{Solution: again}).ExpectedReturn, *r.ExpectedReturn)
			random, truth := judge(log, infer.Policy{Random: true}), *judge(m, infer.Policy{Random: true}).Value
			if ends := random.ExpectedReturnInterval; !(ends[0] < truth && truth < ends[1] && ends[0] < *r.LoggedReturn && *r.LoggedReturn < ends[1]) && name != "weighted" {
				t.Errorf("at random it earns %v, but the log says %v and %v", truth, ends, *r.LoggedReturn)
			}
		})
	}
}

func TestAFitToASimulationFindsItsWeights(t *testing.T) {
	m := chooserModel(t, rand.New(rand.NewPCG(1, 2)), 6, 3, 0.1, nil, "a", "b")
	for _, problem := range []infer.Request{{Discount: new(0.9)}, {Horizon: new(4)}} {
		expert, playing := problem, problem
		expert.Inference, expert.Weights = infer.MaxEnt, map[string]float64{"a": 0.5, "b": -0.3}
		playing.Policy, playing.Episodes, playing.Weights = &infer.Policy{Solution: run(t, m, expert)}, 3000, map[string]float64{}
		log := replay(t, m, playing)
		_, own := fitted(t, log, problem)
		problem.Observations = &infer.Observations{Log: log}
		_, given := fitted(t, m, problem)
		for name, w := range expert.Weights {
			if math.Abs(given.Weights[name]-w) > 3*given.WeightsStderr[name] || math.Abs(own.Weights[name]-w) > 0.05 {
				t.Errorf("%s is %v, but was fitted as %v ± %v, and on the log alone as %v", name, w, given.Weights[name], given.WeightsStderr[name], own.Weights[name])
			}
		}
	}
}

func TestAStateSeenOnlyAtTheEndIsNoFreeExit(t *testing.T) {
	for _, arrivals := range []float64{1, 3, 50} {
		// Staying costs 1 a step. Leaving for state 1 costs 2, which would be a bargain if nothing followed.
		m := logOf(t, 2, 3, mdp.LogForm{Next: true, Count: true}, seen(100, 0, 0, 0, -1), seen(arrivals, 0, 1, 1, -2))
		sol := run(t, m, infer.Request{Discount: new(0.9)})
		if got := table(t, sol, "action"); !slices.Equal(got, []float64{0, -1}) || math.Abs(*sol.Result().ExpectedReturn+10) > 0.3 {
			t.Errorf("after %v: the actions are %v, for %v", arrivals, got, *sol.Result().ExpectedReturn)
		}
		if got := table(t, sol, "count"); !slices.Equal(got, []float64{100, arrivals, 0, 0, 0, 0}) {
			t.Errorf("the counts are %v", got)
		}
	}
	// Where steps pay, a state that many records end in is no place to go on from either.
	m := logOf(t, 2, 2, mdp.LogForm{Next: true, Count: true}, seen(100, 0, 0, 0, 1), seen(50, 0, 1, 1, 2))
	if got := table(t, run(t, m, infer.Request{Discount: new(0.9)}), "action"); got[0] != 0 {
		t.Errorf("the actions are %v", got)
	}
}

// Every record has two rows, so half of those that go on have no next state.
func TestTheLastRowOfARecordCountsAsGoingOn(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var steps []mdp.Step
	for episode := range int64(20_000) {
		for row, done := 0, false; row < 2 && !done; row++ {
			done = rng.Float64() < 0.2
			steps = append(steps, mdp.Step{Episode: episode, Done: done, Values: []float64{1}})
		}
	}
	if r := run(t, logOf(t, 1, 1, mdp.LogForm{Episode: true}, steps...), infer.Request{}).Result(); math.Abs(*r.ExpectedReturn-5) > 0.15 {
		t.Errorf("an episode lasts 5 steps, not %v", *r.ExpectedReturn)
	}
}

func TestTheLoggedReturnOfWholeEpisodesIsTheirMean(t *testing.T) {
	steps := []mdp.Step{seen(100, 0, 0, 0, 0), seen(150, 0, 1, 0, 1), seen(150, 0, 1, 0, 3)}
	for i := range steps {
		steps[i].Done = true
	}
	near(t, "the logged return", *run(t, logOf(t, 1, 2, mdp.LogForm{Next: true, Count: true}, steps...), infer.Request{}).Result().LoggedReturn, 1.5)
}

// Every pair ends an episode once in 20 steps, but for one that always does. The first action pays more, and was unlucky in state 0.
func TestALogTellsAnUnluckyPairFromADeadlyOne(t *testing.T) {
	var steps []mdp.Step
	for s := range int32(30) {
		for a := range int32(2) {
			endings := 1.0
			if a == 0 && s < 2 {
				endings = []float64{3, 20}[s]
			}
			ended := seen(endings, s, a, s, 1.3-0.3*float64(a))
			ended.Done = true
			steps = append(steps, ended, seen(20-endings, s, a, (s+1)%30, ended.Values[0]))
		}
	}
	sol := run(t, logOf(t, 30, 2, mdp.LogForm{Next: true, Count: true}, steps...), infer.Request{Discount: new(0.95)})
	if got := table(t, sol, "action"); got[0] != 0 || got[1] != 1 || slices.Contains(got[2:], 1) {
		t.Errorf("the actions are %v", got)
	}
}

func TestTheSmallestLogsAreSolvedAndEvaluated(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		steps := make([]mdp.Step, 1+rng.IntN(8))
		for i := range steps {
			steps[i] = seen(1, rng.Int32N(3), rng.Int32N(2), rng.Int32N(4), float64(rng.IntN(3)-1))
			steps[i].Done = rng.IntN(4) == 0
		}
		r := []infer.Request{{Discount: new(0.9)}, {}, {Horizon: new(3)}, {Horizon: new(0)}, {Criterion: infer.Average}}[rng.IntN(5)]
		given := r
		given.Task, given.Policy = infer.Evaluate, &infer.Policy{Actions: []int32{rng.Int32N(2), rng.Int32N(2), rng.Int32N(2), 0}}
		for _, r := range []infer.Request{r, given} {
			sol, err := engine.Run(t.Context(), logOf(t, 4, 2, mdp.LogForm{Next: true}, steps...), r)
			if err != nil {
				t.Fatalf("%v under %+v: %v", steps, r, err)
			}
			got := sol.Result()
			if ends := got.ExpectedReturnInterval; got.ExpectedReturn == nil && got.Detail == "" || got.ExpectedReturn != nil && !(ends[0] <= *got.ExpectedReturn && *got.ExpectedReturn <= ends[1]) {
				t.Errorf("%v under %+v: %+v", steps, r, got)
			}
		}
	}
}

// Every action is worth 0, so all that a policy seems to earn is luck.
func TestAJobIsHeldOutOnItsOwnRowsInAnyOrder(t *testing.T) {
	rng, steps := rand.New(rand.NewPCG(1, 2)), make([]mdp.Step, 3000)
	for i := range steps {
		steps[i] = seen(1, rng.Int32N(60), rng.Int32N(4), rng.Int32N(60), rng.NormFloat64())
		steps[i].Values = append(steps[i].Values, float64(steps[i].Action))
	}
	form := mdp.LogForm{Next: true, Features: []string{"spend"}}
	first := logOf(t, 60, 4, form, steps...)
	slices.Reverse(steps)
	again := logOf(t, 60, 4, form, steps[1:]...)
	for name, r := range map[string]infer.Request{
		"budget": {Discount: new(0.9), Options: infer.Options{Constraints: map[string]infer.Constraint{"spend": {Max: new(8.0)}}}},
		"maxent": {Discount: new(0.9), Inference: infer.MaxEnt, Temperature: new(0.01)},
		"finite": {Horizon: new(6)}, "average": {Criterion: infer.Average},
	} {
		got := run(t, again, infer.Request{Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Solution: run(t, first, r)}, Confidence: 0.99}}).Result()
		if ends := got.ExpectedReturnInterval; ends[0] > 0 || ends[1] < 0 || !strings.Contains(got.Detail, "held-out") {
			t.Errorf("%s: %v, since %s", name, ends, got.Detail)
		}
	}
}

func TestAnUntriedActionWidensAnEvaluationAsFarAsItIsTaken(t *testing.T) {
	m := logOf(t, 2, 3, mdp.LogForm{Next: true, Count: true}, seen(9000, 0, 0, 0, 1), seen(500, 0, 2, 1, 0), seen(500, 1, 1, 0, 4))
	m.Initial = []float64{1, 0}
	judge := func(actions ...int32) *infer.Result {
		return run(t, m, infer.Request{Task: infer.Evaluate, Discount: new(0.5), Options: infer.Options{Policy: &infer.Policy{Actions: actions}}}).Result()
	}
	if r := judge(0, 0); math.Abs(*r.ExpectedReturn-2) > 0.01 || r.ExpectedReturnInterval[1]-r.ExpectedReturnInterval[0] > 0.2 || r.Detail != "" {
		t.Errorf("where it is never reached: %+v", r)
	}
	// The untried action might pay 0 or 4 for ever.
	if r := judge(1, 1); r.ExpectedReturnInterval[0] > 0 || r.ExpectedReturnInterval[1] < 8 || !strings.Contains(r.Detail, "never tried") {
		t.Errorf("where it is usual: %+v", r)
	}
}

func TestAPolicyIsMatchedToALogByLabel(t *testing.T) {
	named := func(states, actions []string, steps ...mdp.Step) *mdp.Tabular {
		return built(mdp.FromSteps(mdp.Tabular{States: built(mdp.Named(states)), Actions: built(mdp.Named(actions))}, mdp.LogForm{Next: true, Count: true}, steps))
	}
	whole := named([]string{"x=0; y=0", "x=0; y=1"}, []string{"rest", "work"}, seen(99, 0, 0, 0, 0), seen(99, 0, 1, 0, 1), seen(99, 1, 0, 1, 3), seen(99, 1, 1, 1, 0))
	part := named([]string{"y=0; x=0"}, []string{"work"}, seen(99, 0, 0, 0, 2))
	idle := named([]string{"x=0; y=0"}, []string{"rest"}, seen(99, 0, 0, 0, 2))
	policyOf := func(m *mdp.Tabular) infer.Request {
		return infer.Request{Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Solution: run(t, m, infer.Request{Discount: new(0.5)})}}}
	}
	near(t, "the return in one of its states", *run(t, part, policyOf(whole)).Result().ExpectedReturn, 4)
	for want, err := range map[string]error{`no state "x=0; y=1"`: engine.Check(whole, policyOf(part)), `the action "work"`: engine.Check(idle, policyOf(whole))} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestALogRefusesAndStops(t *testing.T) {
	m := logOf(t, 1, 3, mdp.LogForm{Next: true, Count: true}, seen(100, 0, 0, 0, 1), seen(50, 0, 1, 0, 2))
	for want, r := range map[string]infer.Request{
		"has only frequencies": {Task: infer.Compare},
		"keeps mean rewards":   {Lambda: new(-1.0)},
		"confidence":           {Options: infer.Options{Confidence: 95}},
	} {
		if err := engine.Check(m, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	last := seen(1, 0, 0, 0, 1)
	last.Done = true
	if err := engine.Check(logOf(t, 1, 1, mdp.LogForm{}, seen(1, 0, 0, 0, 1), last), infer.Request{}); err == nil || !strings.Contains(err.Error(), "where any step leads") {
		t.Errorf("with neither next_state nor episode: %v", err)
	}
	if err := engine.Check(logOf(t, 1, 1, mdp.LogForm{Episode: true}, last, seen(1, 0, 0, 0, 1)), infer.Request{}); err == nil || !strings.Contains(err.Error(), "newest to oldest") {
		t.Errorf("with done on a first row: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sol, err := engine.Solve(ctx, m, infer.Request{Discount: new(0.9), Options: infer.Options{Progress: func(infer.Progress) { cancel() }}})
	if err != nil || sol.Result().Stop != infer.Cancelled || sol.Result().ExpectedReturn != nil || table(t, sol, "action")[0] != 1 || strings.Contains(sol.Result().Detail, "bound") {
		t.Errorf("cancelled: %+v, %v", sol.Result(), err)
	}
}

func TestABudgetOnALogHoldsInItsWorld(t *testing.T) {
	m := chooserModel(t, rand.New(rand.NewPCG(1, 2)), 6, 3, 0.1, map[string]func(s, a int) float64{"spend": func(_, a int) float64 { return float64(a) }}, "spend")
	log := replay(t, m, infer.Request{Horizon: new(20), Options: infer.Options{Policy: &infer.Policy{Random: true}, Episodes: 2000}})
	for _, problem := range []infer.Request{{Discount: new(0.9)}, {Horizon: new(6)}} {
		problem.Constraints = map[string]infer.Constraint{"spend": {Max: new(1.0)}}
		sol := run(t, log, problem)
		again, err := engine.Restore(log, problem, sol.Snapshot())
		if err != nil {
			t.Fatal(err)
		}
		r, truth := sol.Result(), run(t, m, infer.Request{Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Solution: again}}}).Result()
		near(t, "the planned spend", r.Totals["spend"], 1)
		if best := *run(t, m, problem).Result().Value; math.Abs(truth.Totals["spend"]-1) > 0.05 || math.Abs(r.HeldOutTotals["spend"]-1) > 0.05 || *truth.Value < 0.95*best ||
			*truth.Value < r.ExpectedReturnInterval[0] || *truth.Value > r.ExpectedReturnInterval[1] || !r.Draws || r.Prices["spend"] <= 0 || r.Upper != nil {
			t.Errorf("it earns %v of %v, and spends %v: %+v", *truth.Value, best, truth.Totals, r)
		}
		problem.Constraints["spend"] = infer.Constraint{Max: new(-1.0)}
		if r := run(t, log, problem).Result(); r.Stop != infer.Infeasible {
			t.Errorf("%+v", r)
		}
	}
}

func BenchmarkLog(b *testing.B) {
	const states = 50_000
	rng, steps := rand.New(rand.NewPCG(1, 1)), make([]mdp.Step, 1_000_000)
	for i := range steps {
		s, a := rng.Int32N(states), rng.Int32N(4)
		steps[i] = seen(1, s, a, (s*(a+2)+rng.Int32N(4))%states, rng.NormFloat64()+float64((s+a)%3))
	}
	m := logOf(b, states, 4, mdp.LogForm{Next: true}, steps...)
	for b.Loop() {
		run(b, m, infer.Request{Discount: new(0.95)})
	}
}
