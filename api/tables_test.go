package api_test

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/api"
	"github.com/inferplan/inferplan/pkg/client"
	"github.com/inferplan/inferplan/pkg/wire"
)

// ladder has three states before its end. In state s only action s pays, and it pays 1.
func ladder(actions [3]string) string {
	var rows []string
	for s := range 3 {
		for a, action := range actions {
			rows = append(rows, fmt.Sprintf(`{"state": %d, "action": %s, "next_state": %d, "prob": 1, "reward": %d}`,
				s, action, s+1, map[bool]int{true: 1}[a == s]))
		}
	}
	return fmt.Sprintf(`{"kind": "tabular", "initial": 0, "end_states": [3], "actions": [%s], "transitions": [%s]}`,
		strings.Join(actions[:], ","), strings.Join(rows, ","))
}

func TestActionsMeanTheSameWhenSentBack(t *testing.T) {
	s := start(t, api.Config{})
	for _, c := range []struct {
		actions [3]string
		table   string
	}{
		{[3]string{"0", "1", "2"}, `"of":[0,1,2],"data":[0,1,2,-1]`},
		{[3]string{`"a,b"`, `"=c"`, `"007"`}, `"of":["a,b","=c","007"],"data":[0,1,2,-1]`},
		{[3]string{"1", "2", "3"}, `{},"data":[1,2,3,null]`},
		{[3]string{"-1", "0", "1"}, `{},"data":[-1,0,1,null]`},
		{[3]string{"5", "9007199254740992", "9007199254740993"}, `{},"data":[5,9007199254740992,9007199254740993,null]`},
		{[3]string{"1", "0", "-1"}, `{},"data":["1","0","-1",null]`},
		{[3]string{`"2"`, `"arrêt"`, `"0"`}, `{},"data":["2","arrêt","0",null]`},
	} {
		model := s.model(ladder(c.actions))
		id := s.solve(fmt.Sprintf(`{"model_id": %q}`, model)).ID
		table := "GET /v1/jobs/" + id + "/tables/action"
		fromClient, err := (&client.Client{URL: s.url}).ActionTable(t.Context(), id, wire.GetTableParams{})
		if err != nil {
			t.Fatal(err)
		}
		plan := s.solve(fmt.Sprintf(`{"model_id": %q, "inference": "mmap", "horizon": 3}`, model)).Result.Plan
		for source, actions := range map[string]any{
			"json":   as[struct{ Data json.RawMessage }](s.call(table, "").want(200, c.table)).Data,
			"csv":    lastColumn(t, s.call(table+"?format=csv", "").want(200).body),
			"npy":    npyEntries(s.call(table+"?format=npy", "").want(200).body, 4),
			"client": fromClient,
			"act":    as[struct{ Actions json.RawMessage }](s.call("POST /v1/jobs/"+id+"/act", `{"states": [0, 1, 2, 3]}`).want(200, ",null]")).Actions,
			"plan":   json.RawMessage(bytes.Replace(plan, []byte("]"), []byte(",null]"), 1)), // step s finds the model in state s
		} {
			policy, _ := json.Marshal(actions)
			job := s.solve(fmt.Sprintf(`{"model_id": %q, "task": "evaluate", "policy": {"actions": %s}}`, model, policy))
			if !near(job.Result.ExpectedReturn, 3) {
				t.Errorf("%v by %s: %s earns %v, want 3", c.actions, source, policy, *job.Result.ExpectedReturn)
			}
		}
	}
}

func lastColumn(t *testing.T, file []byte) (cells []string) {
	lines, err := csv.NewReader(bytes.NewReader(file)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines[1:] {
		cells = append(cells, line[len(line)-1])
	}
	return cells
}

// npyEntries reads an array of n integers or strings.
func npyEntries(file []byte, n int) (entries []any) {
	header, data, _ := bytes.Cut(file, []byte("\n"))
	for width := len(data) / n; len(data) > 0; data = data[width:] {
		words := make([]int32, width/4)
		_, _ = binary.Decode(data, binary.NativeEndian, words)
		switch {
		case bytes.Contains(header, []byte("i4'")):
			entries = append(entries, words[0])
		case bytes.Contains(header, []byte("i8'")):
			entries = append(entries, int64(binary.NativeEndian.Uint64(data)))
		default:
			entries = append(entries, strings.TrimRight(string(words), "\x00"))
		}
	}
	return entries
}
