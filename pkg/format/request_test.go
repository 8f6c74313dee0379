package format_test

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format"
)

const machine = `{"kind": "dense", "axes": "sas", "states": ["new", "worn"], "actions": ["run", "=fix"],
	"P": [[[0.75, 0.25], [0, 0]], [[0, 1], [1, 0]]], "R": [[10, 0], [4, -6]]}`

const fullJob = `{"task": "evaluate", "horizon": "infinite", "discount": 0, "time_limit_ms": 0.5, "seed": 18446744073709551615,
	"rewards": {"worn": [1, -Infinity]}, "action_prior": {"=fix": 3}, "policy": {"actions": [null, "=fix"]}, "warm_start": "j1", "model": ` + machine + `}`

func TestAJobSurvivesBeingStored(t *testing.T) {
	job, err := format.ReadJob(strings.NewReader(fullJob), format.ReadOptions{})
	if err != nil || !json.Valid(job.JSON()) {
		t.Fatal(err)
	}
	stored, err := format.ParseJob(job.JSON())
	if err != nil || stored.Model != nil || stored.WarmStart != "j1" {
		t.Fatalf("got %+v, %v", stored, err)
	}
	want := infer.Request{Task: infer.Evaluate, Horizon: new(infer.Infinite), Discount: new(0.0), Options: infer.Options{
		TimeLimit: 500 * time.Microsecond, Seed: math.MaxUint64, Rewards: []float64{0, 0, 1, math.Inf(-1)},
		ActionPrior: []float64{1, 3}, Policy: &infer.Policy{Actions: []int32{-1, 1}},
	}}
	for _, j := range []*format.Job{job, stored} {
		if got, err := j.Request(job.Model); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
}

func TestJobRefusals(t *testing.T) {
	m := tabular(t, machine, "")
	for fields, want := range map[string]string{
		`"discout": 1`:                     "discout: unknown field",
		`"inference": "bayes"`:             `"marginal"`,
		`"horizon": -1`:                    "horizon: -1",
		`"tolerance": 0`:                   "tolerance: 0 must be above 0",
		`"warm_start": {"id": "x"}`:        "warm_start.id: unknown field; the fields here are job_id",
		`"lambda": [1]`:                    "lambda: expected a number, found a list",
		`"lambda": null`:                   "lambda: expected a number, found null",
		`"model": ` + machine:              "either model_id or model",
		`"policy": {}`:                     "policy: give exactly one",
		`"policy": {"actions": [0, "go"]}`: `policy.actions[1]: "go" is not among the 2 actions`,
		`"rewards": [[1, 2], [3]]`:         "rewards[1]: 1 entries for 2 actions",
	} {
		job, err := format.ReadJob(strings.NewReader(`{"model_id": "m", `+fields+`}`), format.ReadOptions{})
		if err == nil {
			_, err = job.Request(m)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", fields, err, want)
		}
	}
}

func TestActAndStepOnATabularModel(t *testing.T) {
	m := tabular(t, machine, "")
	q, err := format.ParseAct([]byte(`{"states": ["worn", 0.0], "t": 2, "sample": true}`), m)
	if want := (infer.Query{States: []mdp.State{{1}, {0}}, T: new(2), Sample: true}); err != nil || !reflect.DeepEqual(q, want) {
		t.Errorf("got %+v, %v", q, err)
	}
	if _, err := format.ParseAct([]byte(`{"states": [0, 2]}`), m); err == nil || !strings.HasPrefix(err.Error(), "states[1]: 2 is not among") {
		t.Errorf("got %v", err)
	}
	if got := format.AppendActions(nil, m, []mdp.Action{{1}, nil}); string(got) != `["=fix",null]` {
		t.Errorf("got %s", got)
	}
	got, err := format.Step([]byte(`{"state": "worn", "action": 1}`), m)
	if want := `{"reward":-6,"next":[{"state":"new","prob":1,"reward":-6,"done":false}]}`; string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if got, err := format.ParseStates("worn, 0", &m.States); !slices.Equal(got, []int32{1, 0}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTables(t *testing.T) {
	m := tabular(t, machine, "")
	axes := []infer.Axis{{Name: "t", Labels: mdp.Labels{Count: 1}}, {Name: "state", Labels: m.States}}
	odd, _ := mdp.Named([]string{"007", "1-2", "-12", `a,"b`})
	values := &infer.Table{Axes: axes, Data: []float64{0.1, math.Inf(-1)}}
	actions := &infer.Table{Axes: axes[1:], Data: []float64{1, -1}, Of: &m.Actions}
	for _, c := range []struct {
		table      *infer.Table
		form, want string
	}{
		{values, "json", `{"axes":["t","state"],"shape":[1,2],"labels":{"state":["new","worn"]},"data":[[0.1,"-Infinity"]]}` + "\n"},
		{actions, "json", `{"axes":["state"],"shape":[2],"labels":{"state":["new","worn"]},"of":["run","=fix"],"data":[1,-1]}` + "\n"},
		{values, "csv", "t,state,value\n0,new,0.1\n0,worn,-Infinity\n"},
		{actions, "csv", "state,value\nnew,'=fix\nworn,\n"},
		{&infer.Table{Axes: []infer.Axis{{Name: "state", Labels: odd}}, Data: make([]float64, 4)}, "csv", "state,value\n'007,0\n'1-2,0\n-12,0\n\"a,\"\"b\",0\n"},
		{actions, "npy", string(array([]int32{1, -1}))},
	} {
		var got bytes.Buffer
		if err := format.WriteTable(&got, c.table, c.form); err != nil || got.String() != c.want {
			t.Errorf("got %q, %v, want %q", &got, err, c.want)
		}
	}
}
