package engine_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// lampModels returns one problem as tables and as listed outcomes. The meter affects no reward, only the feature wear.
func lampModels() (factored, listed mdp.Model) {
	lamp := [2][2][2]float64{{{1, 0}, {0.25, 0.75}}, {{0.5, 0.5}, {0.125, 0.875}}}
	meter := [2][2][2]float64{{{1, 0}, {0.5, 0.5}}, {{0.25, 0.75}, {0, 1}}}
	variable := func(name string, law [2][2][2]float64) mdp.TableVariable {
		v := mdp.TableVariable{Name: name, Values: mdp.Labels{Count: 2}, Parents: []string{name}, Transition: mdp.Array{Shape: []int{2, 2, 2}}}
		for i := range 4 {
			v.Transition.Data = append(v.Transition.Data, law[i/2][i%2][:]...)
		}
		return v
	}
	var outcomes []mdp.Outcome
	spend, wear := mdp.Feature{Name: "spend"}, mdp.Feature{Name: "wear"}
	for i := range 32 {
		s, a, next := i/8, i/4%2, i%4
		if p := lamp[s/2][a][next/2] * meter[s%2][a][next%2]; p > 0 {
			outcomes = append(outcomes, mdp.Outcome{State: s, Action: a, Next: next, Prob: p, Reward: 4 * float64(s/2)})
			spend.ByOutcome, wear.ByOutcome = append(spend.ByOutcome, float64(a)), append(wear.ByOutcome, float64(next%2))
		}
	}
	return built(mdp.FromTables(mdp.Tables{
		Actions: mdp.Labels{Count: 2}, Variables: []mdp.TableVariable{variable("lamp", lamp), variable("meter", meter)},
		Rewards:      []mdp.TableTerm{{Parents: []string{"lamp"}, Table: mdp.Array{Shape: []int{2}, Data: []float64{0, 4}}}},
		FeatureNames: []string{"spend", "wear"},
		Features: []mdp.TableTerm{
			{Table: mdp.Array{Shape: []int{2}, Data: []float64{0, 1}}},
			{Next: "meter", Table: mdp.Array{Shape: []int{2, 2}, Data: []float64{0, 1, 0, 1}}},
		},
	})), built(mdp.FromOutcomes(mdp.Tabular{Initial: []float64{1, 0, 0, 0}}, outcomes, spend, wear))
}

func built[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bestWorth(t *testing.T, sol infer.Solution, state ...int32) float64 {
	best := math.Inf(-1)
	built(sol.Act(t.Context(), infer.Query{States: []mdp.State{state}, T: new(0), Weighed: func(worths []infer.Worth) {
		for _, w := range worths {
			best = max(best, w.Value)
		}
	}}))
	return best
}

func TestAFactoredModelsFeaturesActAsTheListedOnesDo(t *testing.T) {
	factored, listed := lampModels()
	budget := map[string]infer.Constraint{"spend": {Max: new(1.3)}, "wear": {Max: new(1.7)}}
	for i, o := range []infer.Options{{}, {Weights: map[string]float64{"wear": -2}}, {Constraints: budget}, {Tradeoff: "spend"}} {
		for j, r := range []infer.Request{{Discount: new(0.75)}, {Horizon: new(4)}, {Horizon: new(4), Inference: infer.MaxEnt}} {
			if r.Options = o; o.Tradeoff != "" && r.Inference != "" {
				continue
			}
			want := built(engine.Solve(t.Context(), listed, r))
			solved := built(engine.Restore(factored, r, built(engine.Solve(t.Context(), factored, r)).Snapshot()))
			if x, y := bestWorth(t, solved, 0, 0), bestWorth(t, want, 0); math.Abs(x-y) > 1e-2 {
				t.Errorf("%d, %d: the best worth is %v, not %v", i, j, x, y)
			}
			follow := infer.Request{Options: infer.Options{Policy: &infer.Policy{Solution: solved}}}
			judged, earns := built(engine.Evaluate(t.Context(), factored, follow)).Result(), *want.Result().ExpectedReturn
			for _, got := range []*infer.Result{solved.Result(), judged} {
				if math.Abs(*got.ExpectedReturn-earns) > 1e-4 || math.Abs(got.Totals["wear"]-want.Result().Totals["wear"]) > 1e-3 {
					t.Errorf("%d, %d: it earns %v with %v, not %v with %v", i, j, *got.ExpectedReturn, got.Totals, earns, want.Result().Totals)
				}
			}
			follow.Episodes, follow.Weights = 1000, map[string]float64{"spend": 100}
			played, exact := built(engine.Simulate(t.Context(), factored, follow)).Result(), built(engine.Evaluate(t.Context(), factored, follow)).Result()
			if math.Abs(*played.ExpectedReturn-*exact.ExpectedReturn) > 4**played.ExpectedReturnStderr {
				t.Errorf("%d, %d: played, it earns %v, not %v", i, j, *played.ExpectedReturn, *exact.ExpectedReturn)
			}
			for _, name := range solved.Tables() {
				if table := built(solved.Table(t.Context(), name, infer.Selection{})); name == "tradeoff" &&
					len(table.Data) != len(built(want.Table(t.Context(), name, infer.Selection{})).Data) {
					t.Errorf("%d, %d: the corners are %v", i, j, table.Data)
				}
			}
		}
	}
}

func TestAFactoredModelThatCannotMeetItsConstraintsHasNoPolicy(t *testing.T) {
	m, _ := lampModels()
	r := infer.Request{Horizon: new(4), Options: infer.Options{Constraints: map[string]infer.Constraint{"spend": {Min: new(5.0)}}}}
	solved := built(engine.Restore(m, r, built(engine.Solve(t.Context(), m, r)).Snapshot()))
	if _, err := solved.Act(t.Context(), infer.Query{States: []mdp.State{{0, 0}}, T: new(0)}); err == nil ||
		solved.Result().Stop != infer.Infeasible || solved.Result().Totals["spend"] != 4 {
		t.Errorf("it gave %+v, and acted with the error %v", solved.Result(), err)
	}
}

func TestAModelOfFunctionsRefusesAtOnceWhatAListedOneWould(t *testing.T) {
	e := randomEquations(1)
	e.FeatureNames, e.Features = []string{"spend"}, []mdp.Function{e.function(nil, 0, func() float64 { return 1 })}
	m := built(mdp.FromEquations(e.Equations))
	budget := infer.Options{Constraints: map[string]infer.Constraint{"spend": {Max: new(9.0)}}}
	both := budget
	both.Tradeoff = "spend"
	for want, r := range map[string]infer.Request{
		`no feature "spnd"`:       {Options: infer.Options{Weights: map[string]float64{"spnd": 1}}},
		`no feature "sp"`:         {Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Random: true}, Weights: map[string]float64{"sp": 1}}},
		"with lambda 0":           {Lambda: new(-1.0), Options: budget},
		"with inference maxent":   {Inference: infer.MAP, Options: budget},
		"without constraints":     {Options: both},
		"an exact solve, not vbp": {Method: infer.VBP, Options: budget},
	} {
		if r.Horizon = new(3); !strings.Contains(fmt.Sprint(engine.Check(m, r)), want) {
			t.Errorf("got %v, want %s", engine.Check(m, r), want)
		}
	}
	budget.TimeLimit = time.Nanosecond
	if got := run(t, m, infer.Request{Horizon: new(3), Options: budget}).Result(); got.Stop != infer.TimeLimit {
		t.Errorf("with no time it gave %+v", got)
	}
}
