package request_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format"
	"github.com/inferplan/inferplan/pkg/format/internal/npy"
	"github.com/inferplan/inferplan/pkg/format/reply"
	"github.com/inferplan/inferplan/pkg/format/request"
)

const machine = `{"kind": "dense", "axes": "sas", "states": ["new", "worn"], "actions": ["run", "=fix"],
	"P": [[[0.75, 0.25], [0, 0]], [[0, 1], [1, 0]]], "R": [[10, 0], [4, -6]]}`

const fullJob = `{"task": "evaluate", "horizon": "infinite", "discount": 0, "time_limit_ms": 0.5, "seed": 18446744073709551615,
	"rewards": {"worn": [1, -Infinity]}, "action_prior": {"=fix": 3}, "policy": {"actions": [null, "=fix"]}, "warm_start": "j1", "model": ` + machine + `}`

func TestAJobSurvivesBeingStored(t *testing.T) {
	job, err := request.ReadJob(strings.NewReader(fullJob), format.ReadOptions{})
	if err != nil || !json.Valid(job.JSON()) {
		t.Fatal(err)
	}
	stored, err := request.ParseJob(job.JSON())
	if err != nil || stored.Model != nil || stored.WarmStart != "j1" {
		t.Fatalf("got %+v, %v", stored, err)
	}
	want := infer.Request{Task: infer.Evaluate, Horizon: new(infer.Infinite), Discount: new(0.0), Options: infer.Options{
		TimeLimit: 500 * time.Microsecond, Seed: math.MaxUint64, Rewards: []float64{0, 0, 1, math.Inf(-1)},
		ActionPrior: []float64{1, 3}, Policy: &infer.Policy{Actions: []int32{-1, 1}},
	}}
	for _, j := range []*request.Job{job, stored} {
		if got, err := j.Request(job.Model); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
}

func TestJobRefusals(t *testing.T) {
	m := readMachine(t)
	for fields, want := range map[string]string{
		`"discout": 1`:                     "discout: unknown field",
		`"inference": "bayes"`:             `"marginal"`,
		`"horizon": -1`:                    "horizon: -1",
		`"tolerance": 0`:                   "tolerance: 0 must be above 0",
		`"warm_start": {"id": "x"}`:        "warm_start.id: unknown field; the fields here are job_id",
		`"lambda": [1]`:                    "lambda: expected a number, found a list",
		`"lambda": null`:                   "lambda: expected a number, found null",
		`"model": ` + machine:              "either model_id or model",
		`"discount": "0,9"`:                `found "0,9"`,
		`"policy": {}`:                     "policy: give exactly one",
		`"policy": {"actions": [0, "go"]}`: `policy.actions[1]: "go" is not among the 2 actions`,
		`"rewards": [[1, 2], [3]]`:         "rewards[1]: 1 entries for 2 actions",
	} {
		job, err := request.ReadJob(strings.NewReader(`{"model_id": "m", `+fields+`}`), format.ReadOptions{})
		if err == nil {
			_, err = job.Request(m)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", fields, err, want)
		}
	}
}

func TestPackedRewardsAreReadWholeOrRefused(t *testing.T) {
	m, rewards := readMachine(t), []float64{1, 2, 3, 4}
	var file bytes.Buffer
	if err := npy.Write(&file, []int{2, 2}, rewards); err != nil {
		t.Fatal(err)
	}
	read := func(pieces ...string) ([]float64, error) {
		list, _ := json.Marshal(pieces)
		job, err := request.ParseJob(fmt.Appendf(nil, `{"model_id":"m","rewards":%s}`, list))
		if err != nil {
			return nil, err
		}
		r, err := job.Request(m)
		return r.Rewards, err
	}
	whole, encode := file.Bytes(), base64.StdEncoding.EncodeToString
	head, tail := encode(whole[:len(whole)-8]), encode(whole[len(whole)-8:])
	if got, err := read(head, tail); err != nil || !slices.Equal(got, rewards) {
		t.Errorf("got %v, %v", got, err)
	}
	faulty := [][]string{{head, "?" + tail}, {head, tail, tail}, {encode(bytes.Replace(whole, []byte("<f8"), []byte("<U2"), 1))}}
	for length := len(npy.Magic); length < len(whole); length++ {
		faulty = append(faulty, []string{encode(whole[:length])})
	}
	for _, pieces := range faulty {
		got, err := read(pieces...)
		if _, refused := errors.AsType[*mdp.InputError](err); !refused {
			t.Errorf("%q: got %v, %v", pieces, got, err)
		}
	}
}

func TestActAndStepOnATabularModel(t *testing.T) {
	m := readMachine(t)
	q, _, err := request.ParseAct([]byte(`{"states": ["worn", 0.0], "t": 2, "sample": true}`), m)
	if want := (infer.Query{States: []mdp.State{{1}, {0}}, T: new(2), Sample: true}); err != nil || !reflect.DeepEqual(q, want) {
		t.Errorf("got %+v, %v", q, err)
	}
	if _, _, err := request.ParseAct([]byte(`{"states": [0, 2]}`), m); err == nil || !strings.HasPrefix(err.Error(), "states[1]: 2 is not among") {
		t.Errorf("got %v", err)
	}
	if got := reply.AppendActions(nil, m, []mdp.Action{{1}, nil}); string(got) != `["=fix",null]` {
		t.Errorf("got %s", got)
	}
	step, state, action, _ := request.ParseStep([]byte(`{"state": "worn", "action": 1}`), m)
	got, err := reply.Step(m, step, state, action)
	if want := `{"reward":-6,"next":[{"state":"new","prob":1,"reward":-6,"done":false}]}`; string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if got, err := request.ParseStates("worn, 0", &m.States); !slices.Equal(got, []int32{1, 0}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestActTakesTheColumnsOfALogsStateInAnyOrder(t *testing.T) {
	query := url.Values{"kind": {"log"}, "columns": {"state:x+y"}}
	m, err := format.ReadModel(strings.NewReader("episode,x,y,action\n1,1,on,go\n1,2.5,off,go\n"), format.ReadOptions{Query: query})
	if err != nil {
		t.Fatal(err)
	}
	q, _, err := request.ParseAct([]byte(`{"states": ["y=off; x=2.5", {"y": "on", "x": 1.0}, {"x": 2.5, "y": "off"}]}`), m)
	if err != nil || !reflect.DeepEqual(q.States, []mdp.State{{1}, {0}, {1}}) {
		t.Errorf("got %v, %v", q.States, err)
	}
	if _, _, err := request.ParseAct([]byte(`{"states": [{"y": "on", "x": 2.5}]}`), m); err == nil {
		t.Error("it took a state that the log lacks")
	}
}

func BenchmarkAct(b *testing.B) {
	m, body := readMachine(b), []byte(`{"states": ["worn"], "t": 3}`)
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		q, _, err := request.ParseAct(body, m)
		if err != nil {
			b.Fatal(err)
		}
		out = reply.AppendActions(out[:0], m, []mdp.Action{mdp.Action(q.States[0])})
	}
}

func FuzzRequests(f *testing.F) {
	m := readMachine(f)
	for _, seed := range []string{fullJob, `{"states": ["worn", 0], "t": 1, "seed": 2}`, `{"state": 0, "action": "run"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _, err := request.ParseAct(body, m)
		requireInputError(t, err)
		_, _, _, err = request.ParseStep(body, m)
		requireInputError(t, err)
		job, err := request.ReadJob(bytes.NewReader(body), format.ReadOptions{MaxBytes: 1 << 20, MemoryLimit: 4 << 20})
		if requireInputError(t, err); err != nil {
			return
		}
		if _, err := request.ParseJob(job.JSON()); err != nil || !json.Valid(job.JSON()) {
			t.Fatalf("%s does not read back: %v", job.JSON(), err)
		}
		_, err = job.Request(m)
		requireInputError(t, err)
	})
}

func requireInputError(t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[*mdp.InputError](err); err != nil && !ok {
		t.Fatalf("%v is not an InputError", err)
	}
}

func readMachine(t testing.TB) *mdp.Tabular {
	t.Helper()
	m, err := format.ReadModel(strings.NewReader(machine), format.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return m.(*mdp.Tabular)
}

func TestRewardsForABarredPair(t *testing.T) {
	// The second action is barred, and the third has no outcomes.
	const model = `{"kind": "dense", "P": [[[1], [1], [0]]], "R": [[1, -Infinity, -Infinity]]}`
	for rewards, want := range map[string]string{
		`[[3, -Infinity, 100]]`: "6.0000",
		`{"0": {"0": 3}}`:       "6.0000",
		`[[3, 100, 0]]`:         "rewards: state 0, action 1: the model bars it",
	} {
		job, err := request.ReadJob(strings.NewReader(`{"discount": 0.5, "rewards": `+rewards+`, "model": `+model+`}`), format.ReadOptions{})
		if err != nil {
			t.Fatal(err)
		}
		r, err := job.Request(job.Model)
		if err != nil {
			t.Fatal(err)
		}
		solution, err := engine.Run(t.Context(), job.Model, r)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%.4f", *solution.Result().Value)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", rewards, got, want)
		}
	}
}

func FuzzFactoredObservations(f *testing.F) {
	m, err := format.ReadModel(strings.NewReader(`{"kind": "factored", "controls": [{"name": "a", "values": 2}, {"name": "b", "values": [0.5, 1]}],
		"variables": [{"name": "s", "values": ["x; y", "u=1"], "parents": ["a"], "next": ["x; y", "u=1"]}, {"name": "u", "values": 2, "parents": ["a"], "next": [0, 1]}],
		"rewards": [{"parents": ["s"], "table": [0, 3]}]}`), format.ReadOptions{})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(`["s=x; y; u=1", {"s": "u=1", "u": true}, "u=0; s=u=1"]`, `["a=1; b=0.5", {"a": 0}, "default"]`)
	naming := m.(*mdp.Factored).Naming()
	f.Fuzz(func(t *testing.T, states, actions string) {
		job, err := request.ParseJob([]byte(`{"model_id": "m", "task": "fit", "observations": {"state": ` + states + `, "action": ` + actions + `}}`))
		if requireInputError(t, err); err != nil {
			return
		}
		r, err := job.Request(m)
		if requireInputError(t, err); err != nil || r.Observations == nil {
			return
		}
		for _, state := range r.Observations.States {
			if again, err := naming.ParseState(naming.State(state)); err != nil || !slices.Equal(again, state) {
				t.Errorf("%v is read back as %v: %v", state, again, err)
			}
		}
	})
}
