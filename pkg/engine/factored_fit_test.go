package engine_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// recordedLog returns a recording as a log, with its labels.
func recordedLog(t *testing.T, played infer.Solution, features ...string) *mdp.Tabular {
	t.Helper()
	episodes := built(played.Table(t.Context(), "episodes", infer.Selection{}))
	var steps []mdp.Step
	for row := range slices.Chunk(episodes.Data, 7+len(features)) {
		steps = append(steps, mdp.Step{Episode: int64(row[0]), T: row[1], State: int32(row[2]), Action: int32(row[3]), Next: int32(row[4]),
			Values: append([]float64{row[5]}, row[7:]...)})
	}
	return built(mdp.FromSteps(mdp.Tabular{States: *episodes.Fields[2], Actions: *episodes.Fields[3]}, mdp.LogForm{Episode: true, T: true, Next: true, Features: features}, steps))
}

func TestAFactoredModelIsFittedAsItsListedTwinIs(t *testing.T) {
	factored, listed := lampModels()
	states, actions := []mdp.State{{0, 0}, {0, 1}, {1, 0}, {1, 1}}, []mdp.Action{{0}, {1}}
	// At step 0 only the first of these states can be reached from the start.
	choices := &mdp.Choices{State: []int32{0, 0, 1, 1, 2, 2, 3, 3}, Action: []int32{0, 1, 0, 1, 0, 1, 0, 1}, T: []int32{0, 0, 0, 0, 1, 1, 2, 2},
		Count: []float64{30, 11, 9, 25, 40, 7, 13, 12}}
	for _, r := range []infer.Request{{Discount: new(0.8)}, {Horizon: new(3)}, {Horizon: new(3), Options: infer.Options{Weights: map[string]float64{"wear": 1}}}} {
		r.Task, r.Observations = infer.Fit, &infer.Observations{Choices: choices}
		want := run(t, listed, r)
		r.Observations = &infer.Observations{Choices: choices, States: states, Actions: actions}
		first := run(t, factored, r)
		r.Observations = nil
		for _, got := range []infer.Solution{first, built(engine.Restore(factored, r, first.Snapshot()))} {
			near(t, "the weight", got.Result().Weights["spend"], want.Result().Weights["spend"])
			near(t, "the log likelihood", *got.Result().LogLikelihood, *want.Result().LogLikelihood)
			near(t, "the variance", table(t, got, "covariance")[0], table(t, want, "covariance")[0])
			near(t, "the first chance", table(t, got, "policy")[0], table(t, want, "policy")[0])
			judged := run(t, factored, infer.Request{Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Solution: got}}}).Result()
			if !judged.Exact || math.Abs(*judged.ExpectedReturn-*want.Result().ExpectedReturn) > 1e-5 {
				t.Errorf("evaluated, it gives %+v", judged)
			}
			query := infer.Query{States: states, T: new(0)}
			acted := built(got.Act(t.Context(), query))
			if query.States = []mdp.State{{0}, {1}, {2}, {3}}; !reflect.DeepEqual(acted, built(want.Act(t.Context(), query))) {
				t.Errorf("it takes %v", acted)
			}
		}
	}
}

func TestAFactoredRecordingIsALogThatGivesItsWeightsBack(t *testing.T) {
	m, _ := lampModels()
	truth := map[string]float64{"spend": -1.5, "wear": 0.7}
	expert := run(t, m, infer.Request{Horizon: new(5), Inference: infer.MaxEnt, Options: infer.Options{Weights: truth}})
	playing := infer.Request{Task: infer.Simulate, Options: infer.Options{Policy: &infer.Policy{Solution: expert}, Episodes: 1500, Record: true}}
	played := run(t, m, playing)
	log := recordedLog(t, built(engine.Restore(m, playing, played.Snapshot())), "spend", "wear")
	if rows := table(t, played, "episodes"); len(rows) != 1500*5*9 || log.States.Names[0] != "lamp=0; meter=0" {
		t.Fatalf("%d numbers, of the states %q", len(rows), log.States.Names)
	}
	var earned float64
	for row := range slices.Chunk(table(t, played, "episodes"), 9) {
		if earned += row[5] / 1500; log.Actions.Names[int(row[3])] != fmt.Sprint(row[7]) {
			t.Fatalf("the spend is not that of the action: %v", row)
		}
	}
	near(t, "the recorded reward", earned, *played.Result().ExpectedReturn)
	_, got := fitted(t, log, infer.Request{Horizon: new(5), Options: infer.Options{Weights: map[string]float64{"wear": 0}}})
	if got.Stop != infer.Converged {
		t.Errorf("on the log alone: %+v", got)
	}
	got = run(t, m, infer.Request{Task: infer.Fit, Horizon: new(5), Options: infer.Options{Observations: &infer.Observations{Log: log}}}).Result()
	for name, w := range truth {
		if !(math.Abs(got.Weights[name]-w) < 3*got.WeightsStderr[name]) {
			t.Errorf("%s is %v, but was fitted as %v ± %v", name, w, got.Weights[name], got.WeightsStderr[name])
		}
	}
}

func TestAFactoredFitNamesALabelThatItsModelLacks(t *testing.T) {
	m, _ := lampModels()
	for label, want := range map[string]string{
		"lamp=0":          `"meter" has no value`,
		"lamp=2; meter=0": `"2" is no value of the state variable "lamp"`,
		"bulb=0; meter=0": `no state variable "bulb"`,
		"on":              "expected a value for each state variable",
	} {
		log := built(mdp.FromSteps(mdp.Tabular{States: mdp.Labels{Names: []string{label}}, Actions: mdp.Labels{Count: 1}}, mdp.LogForm{Next: true}, []mdp.Step{seen(1, 0, 0, 0, 0)}))
		err := engine.Check(m, infer.Request{Task: infer.Fit, Discount: new(0.9), Options: infer.Options{Observations: &infer.Observations{Log: log}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", label, err, want)
		}
	}
}

func featuresOf(m *mdp.Factored) []string {
	if m.Grid != nil {
		return m.Grid.FeatureNames
	}
	return m.FeatureNames
}

func TestAPolicyCrossesBetweenAFactoredModelAndItsLog(t *testing.T) {
	model, _ := lampModels()
	lamps := model.(*mdp.Factored)
	grid, _ := bothForms(t, 3)
	for name, c := range map[string]struct {
		m *mdp.Factored
		r infer.Request
	}{
		"tables":             {lamps, infer.Request{Discount: new(0.8)}},
		"tables, by step":    {lamps, infer.Request{Horizon: new(4)}},
		"functions":          {grid, infer.Request{Discount: new(0.8)}},
		"functions, by step": {grid, infer.Request{Horizon: new(20), Discount: new(0.6), Inference: infer.MaxEnt}}, // long, since a log lacks terminal rewards
	} {
		judge := func(m mdp.Model, sol infer.Solution) *infer.Result {
			return run(t, m, infer.Request{Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Solution: sol}, Confidence: 0.999, Episodes: 3000}}).Result()
		}
		log := recordedLog(t, run(t, c.m, infer.Request{Task: infer.Simulate, Horizon: new(12),
			Options: infer.Options{Policy: &infer.Policy{Random: true}, Episodes: 3000, Record: true}}), featuresOf(c.m)...)
		solved := run(t, c.m, c.r)
		if truth, ends := *solved.Result().ExpectedReturn, judge(log, solved).ExpectedReturnInterval; truth < ends[0] || truth > ends[1] || ends[1]-ends[0] > 0.3*math.Abs(truth) {
			t.Errorf("%s: the model's policy earns %v, but its log says %v", name, truth, ends)
		}
		learnt := run(t, log, c.r)
		if truth, r := judge(c.m, learnt), learnt.Result(); math.Abs(*truth.ExpectedReturn-*r.ExpectedReturn) > 4*math.Hypot(*truth.ExpectedReturnStderr, *r.ExpectedReturnStderr) {
			t.Errorf("%s: the log's policy promises %v, and earns %v", name, *r.ExpectedReturn, *truth.ExpectedReturn)
		}
	}
}
