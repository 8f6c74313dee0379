package format_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// startsAt checks how many of a log's episodes start in each state.
func startsAt(t *testing.T, name, body string, want ...float64) {
	t.Helper()
	m := tabular(t, body, fmt.Sprint("kind=log&states=", len(want)))
	got := floats.ScaleTo(make([]float64, len(want)), m.Log.Starts, m.Initial)
	if !floats.EqualApprox(got, want, 1e-9) || m.Log.Episodes != int(floats.Sum(want)) {
		t.Errorf("%s: %d episodes start at %v, want %v", name, m.Log.Episodes, got, want)
	}
}

func TestEveryEpisodeOfAnIDHasAStart(t *testing.T) {
	rows, want := visits(rand.New(rand.NewPCG(1, 2)), 400, 8), make([]float64, 4)
	for _, v := range rows {
		if v.step == 0 {
			want[v.state]++
		}
	}
	reused, ends := func(v visit) any { return v.id % 3 }, func(v visit) any { return v.left == 0 }
	clock := func(v visit) any { return 10*v.id + v.step }
	for name, csv := range map[string]string{
		"after done":        csvOf(rows, cells{"episode": reused, "done": ends}),
		"t rises":           csvOf(rows, cells{"episode": reused, "done": ends, "t": clock, "next_state": nextOf}),
		"t sorts":           csvOf(shuffled(rows), cells{"episode": reused, "done": ends, "t": clock}),
		"t returns":         csvOf(rows, cells{"episode": reused, "done": ends, "t": stepOf, "next_state": nextOf}),
		"t returns, upward": csvOf(reversed(rows), cells{"episode": reused, "done": ends, "t": stepOf, "next_state": nextOf}),
		"own ids, shuffled": csvOf(shuffled(rows), cells{"done": doneOf, "t": stepOf, "next_state": nextOf}),
		"own ids, reversed": csvOf(reversed(rows), cells{"done": doneOf, "t": stepOf, "next_state": nextOf}),
	} {
		startsAt(t, name, csv, want...)
	}
	for _, order := range [][]visit{rows, shuffled(rows), reversed(rows)} {
		csv := csvOf(order, cells{"done": doneOf, "t": func(v visit) any { return v.step / 3 }, "next_state": nextOf})
		if n := tabular(t, csv, "kind=log").Log.Episodes; n != 400 {
			t.Errorf("where rows share a t, there are %d episodes", n)
		}
	}
	startsAt(t, "one step each", "episode,t,state,action,done\n7,0,0,0,1\n7,1,1,0,1\n7,2,1,0,1\n", 1, 2)
	startsAt(t, "no done", "episode,t,state,action,next_state\n7,0,0,0,2\n7,1,2,0,2\n7,0,1,0,2\n7,1,2,0,2\n", 1, 1, 0)
	startsAt(t, "final rows", "episode,state,action,done\n7,0,0,1\n7,2,,0\n7,1,0,0\n7,2,,1\n7,1,0,0\n7,2,,0\n7,2,0,0\n", 1, 2, 0)
}

func TestCountWeightsTheStarts(t *testing.T) {
	startsAt(t, "own ids", "episode,state,action,done,count\n0,0,0,1,9900\n1,1,0,1,100\n", 9900, 100)
	startsAt(t, "one id", "episode,t,state,action,done,count\n0,2,1,0,1,3\n0,1,1,0,1,5\n0,0,0,0,0,7\n", 7, 3)
	if m := tabular(t, "episode,state,action,count\n0,0,0,0\n0,1,0,2\n", "kind=log"); m.Initial[1] != 1 {
		t.Errorf("where no start was seen, they are %v", m.Initial)
	}
}

func TestATruncatedStepIsCutOff(t *testing.T) {
	const cut, linked = "0 0: 2 × 0 [1:2]; 1 0: 2 × 0 [?:1 done:1]", "0 0: 2 × 0 [1:2]; 1 0: 2 × 0 [0:1 done:1]"
	const ended, flags, both = "0 0: 2 × 0 [1:2]; 1 0: 2 × 0 [done:2]", "0,1,0,0", "0,1,0,1"
	type more = map[string]string
	for name, c := range map[string]struct {
		more          more
		query, counts string
		episodes      int
	}{
		"beside done":     {more{"truncated": flags, "done": "0,0,0,1"}, "", cut, 2},
		"within done":     {more{"TimeLimit.truncated": ",True,false,", "done": both}, "", cut, 2},
		"sorted by t":     {more{"timeouts": "0,0,0,1", "done": both, "t": "2,3,0,1"}, "", cut, 2},
		"named":           {more{"x": flags, "done": both}, "columns=truncated:x", cut, 2},
		"terminated too":  {more{"truncations": both, "terminated": "0,0,0,1"}, "", cut, 2},
		"terminal too":    {more{"truncated": both, "terminals": "0,0,0,1"}, "columns=done:terminals", cut, 2},
		"beside seconds":  {more{"truncated": flags, "timeout": "1,0,30,1", "done": both}, "", cut, 2},
		"seconds":         {more{"timeout": "1,1,30,1", "done": "0,0,0,1"}, "", linked, 1},
		"ignored":         {more{"truncated": flags, "done": both}, "columns=ignore:truncated", ended, 2},
		"no done":         {more{"truncated": both}, "", "0 0: 2 × 0 [1:2]; 1 0: 2 × 0 [?:2]", 2},
		"with next_state": {more{"truncated": flags, "done": both, "next_state": "1,1,1,1"}, "", "0 0: 2 × 0 [1:2]; 1 0: 2 × 0 [1:1 done:1]", 2},
		"a final row":     {more{"truncated": "1,0,0,1", "done": "1,1,0,1", "action": "0,,0,"}, "", "0 0: 2 × 0 [1:2]", 2},
	} {
		columns := more{"episode": "7,7,7,7", "state": "0,1,0,1", "action": "0,0,0,0"}
		for header, column := range c.more {
			columns[header] = column
		}
		for form, body := range everyForm(columns) {
			m := tabular(t, body, "kind=log&"+c.query)
			unread := strings.Contains(strings.Join(m.Notices, ""), "not read")
			if got := countsOf(m); got != c.counts || m.Log.Episodes != c.episodes || m.Log.Doubt != "" || unread != (c.more["timeout"] != "") {
				t.Errorf("%s, as %s: %d episodes give %s, with the doubt %q and the notices %q", name, form, m.Log.Episodes, got, m.Log.Doubt, m.Notices)
			}
		}
	}
	for _, body := range everyForm(more{"state": "0,1", "action": "0,0", "x": "0,30"}) {
		refused(t, body, "kind=log&columns=truncated:x", "must be true or false")
		refused(t, body, "kind=log&columns=truncated:y", "names for truncated, is missing")
	}

	const header = "episode,state,action,timeout\n"
	late := strings.Repeat("7,0,0,0\n", 9000) + "7,0,0,30\n7,0,0,1\n7,0,0,0\n"
	startsAt(t, "late seconds", header+late, 1)
	refused(t, header+"7,0,0,1\n"+late, "kind=log", "columns=ignore:timeout")
	if notices := tabular(t, header+"7,0,0,0\n7,0,0,1\n", "kind=log").Notices; !strings.Contains(fmt.Sprint(notices), "was read as truncated") {
		t.Errorf("the notices are %q", notices)
	}
	row := `{"state":0,"action":0,"done":false`
	refused(t, `{"transitions":[`+strings.Repeat(row+"},", 200)+row+`,"truncated":true}]}`, "kind=log", "in the first row too")
}
