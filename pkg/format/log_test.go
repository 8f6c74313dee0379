package format_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format"
)

// countsOf lists each pair of a log with its count, mean reward and features, and how often each state followed.
func countsOf(m *mdp.Tabular) string {
	var pairs []string
	g, l := m.Base, m.Log
	for s := range m.States.Count {
		for pair := int(g.First[s]); pair < int(g.First[s+1]); pair++ {
			next := map[string]float64{}
			for c := l.Start[pair]; c < l.Start[pair+1]; c++ {
				switch int(l.Next[c]) {
				case mdp.Unrecorded:
					next["?"] += l.Count[c]
				case m.States.Count:
					next["done"] += l.Count[c]
				default:
					next[m.States.Text(int(l.Next[c]))] += l.Count[c]
				}
			}
			line := fmt.Sprintf("%s %s: %g × %.6g", m.States.Text(s), m.Actions.Text(int(g.Action[pair])), l.Tried(pair), g.Mean[pair])
			for _, values := range g.Features {
				line += fmt.Sprintf(" %.6g", values[pair])
			}
			pairs = append(pairs, line+" "+strings.TrimPrefix(fmt.Sprint(next), "map"))
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, "; ")
}

func TestALogIsTheSameInEveryForm(t *testing.T) {
	const want = "0 0: 2 × 2 1.5 [0:1 1:1]; 1 0: 1 × 7 0 [?:1]; 1 1: 1 × -4 6 [done:1]"
	const columns = `"episode":[8,8,8,9],"state":[0,0,1,1],"action":[0,0,1,0],"reward":[1,3,-4,7],"done":[false,false,true,false],"spend":[1,2,6,0]`
	const rows = `[{"state":0,"action":0,"next_state":0,"reward":1,"spend":1},{"state":0,"action":0,"next_state":1,"reward":3,"spend":2,"note":{"a":[1]}},` +
		`{"state":1,"action":1,"reward":-4,"done":true,"spend":6},{"state":1,"action":0,"next_state":null,"reward":7,"spend":0}]`
	const query = "kind=log&features=spend"
	archive := arrays{"state": array([]int64{0, 0, 1, 1}), "action": array([]int32{0, 0, 1, 0}), "next_state": array([]float64{0, 1, math.NaN(), math.NaN()}),
		"reward": array([]float64{1, 3, -4, 7}), "done": array([]int64{0, 0, 1, 0}), "spend": array([]float64{1, 2, 6, 0}), "age": array([]int64{1})}
	for name, c := range map[string][2]string{
		"next_state":          {"state,action,next_state,reward,done,spend\n0,0,0,1,,1\n0,0,1,3,no,2\n1,1,,-4,yes,6\n1,0,,7,,0\n", query},
		"gaps in next_state":  {"state,action,next_state,reward,done,spend\n0,0,0,1,,1\n0,0,1,3,no,2\n1,1,NA,-4,yes,6\n1,0,NULL,7,,0\n", query},
		"gaps in a final row": {"episode,state,action,reward,done,spend\n8,0,0,1,0,1\n8,0,0,3,0,2\n8,1,1,-4,0,6\n8,0,NA,NA,1,NA\n-9,1,0,7,0,0\n", query},
		"next row":            {"episode,state,action,reward,done,spend\n8,0,0,1,0,1\n8,0,0,3,0,2\n8,1,1,-4,1,6\n9,1,0,7,0,0\n", query},
		"interleaved":         {"episode,t,state,action,cost,done,spend\nann,0,0,0,-1,0,1\nbo,0,1,0,-7,0,0\nann,7,0,0,-3,0,2\nann,14,1,1,4,1,6\n", query},
		"dates":               {"episode,t,state,action,reward,done,spend\n8,1999-12,0,0,1,0,1\n8,2026-01-05 09:30:00.25,0,0,3,0,2\n8,2026-01-05T08:00:00-05:00,1,1,-4,1,6\n9,2026-01-05,1,0,7,0,0\n", query},
		"shuffled":            {"episode,t,state,action,reward,done,spend\n8,1767225600002,1,1,-4,1,6\n9,-3.5,1,0,7,0,0\n8,1767225600000,0,0,1,0,1\n8,1767225600001,0,0,3,0,2\n", query},
		"newest first": {"episode,t,state,action,reward,done,spend\n9,2126/01/05,1,0,7,0,0\n8,2026-01-05T09:30:00.002+0100,1,1,-4,1,6\n" +
			"8,2026-01-05 08:30:00.001 UTC,0,0,3,0,2\n8,2026-01-05 10:30 +02,0,0,1,0,1\n", query},
		"spelled dates": {"episode;t;state;action;reward;done;spend\n8;1.2.2026 09:30;1;1;-4;1;6\n9;05-Jan-26;1;0;7;0;0\n8;Jan 5, 2026;0;0;3;0;2\n8;31.12.2025;0;0;1;0;1\n", query},
		"equal times":   {"episode,t,state,action,reward,done,spend\n8,1,0,0,1,0,1\n8,1,0,0,3,0,2\n8,1,1,1,-4,1,6\n9,0,1,0,7,0,0\n", query},
		"dated lists": {`{"kind":"log","features":["spend"],"t":["2026-01-02","2026-01-01","2026-01-03","2026-01-01"],` +
			strings.NewReplacer("[1,3,", "[3,1,", "[1,2,", "[2,1,").Replace(columns) + `}`},
		"timed lists, kind last": {`{"t":[1.7e12,1.8e12,1.9e12,0],` + columns + `,"features":["spend"],"kind":"log"}`},
		"final row":              {"episode,state,action,reward,done,spend\n8,0,0,1,0,1\n8,0,0,3,0,2\n8,1,1,-4,0,6\n8,0,,,1,\n-9,1,0,7,0,0\n", query},
		"own headers": {"\ufeffState action log\r\nWeek;Kunde;Segment;Offer;Marge;Left;Spend\r\n5.1.;a;0;0;1,0;0;1\r\n12.1.;a;0;0;3;0;2\r\n19.1.;a;1;1;-4,00 €;1;6\r\n5.1.;b;1;0;7;0;0\r\n",
			query + "&columns=episode:Kunde,state:Segment,action:Offer,reward:Marge,done:Left"},
		"lists":            {`{"kind":"log","features":["spend"],` + columns + `}`},
		"lists, kind last": {`{` + columns + `,"features":["spend"],"kind":"log"}`},
		"columns":          {`{"transitions":{` + columns + `},"features":["spend"],"kind":"log"}`},
		"rows":             {`{"kind":"log","features":["spend"],"transitions":` + rows + `}`},
		"rows, kind last":  {`{"transitions":` + rows + `,"features":["spend"],"kind":"log"}`},
		"archive":          {string(zipped(zip.Store, archive)), query},
	} {
		t.Run(name, func(t *testing.T) {
			if m := tabular(t, c[0], c[1]); countsOf(m) != want || m.Kind != "log" {
				t.Errorf("got a %s with %s", m.Kind, countsOf(m))
			}
		})
	}
}

func TestAnEmptyCellOfALogInJSONIsMissing(t *testing.T) {
	const want = "a go: 1 × 2 [b:1]"
	for _, body := range []string{
		`{"transitions": [{"episode": 1, "state": "a", "action": "go", "reward": 2, "x": NaN}, {"episode": 1, "state": "b", "action": NaN, "reward": NaN, "x": NaN}], "kind": "log"}`,
		`{"kind": "log", "transitions": [{"episode": 1, "state": "a", "action": "go", "reward": 2}, {"episode": 1, "state": "b", "action": "", "x": NaN}]}`,
		`{"episode": [1, 1], "state": ["a", "b"], "action": ["go", ""], "reward": [2, NaN], "x": [NaN, NaN], "kind": "log"}`,
	} {
		if got := countsOf(tabular(t, body, "")); got != want {
			t.Errorf("%s gives %s", body, got)
		}
	}
	m := tabular(t, "episode,state,action,reward\n1,a,go,2\n1,b,,5\n", "kind=log")
	if notices := strings.Join(m.Notices, "; "); !strings.Contains(notices, "1 of the rows have a reward and no action") {
		t.Errorf("the notices are %s", notices)
	}
}

func TestALogsStateMayTakeSeveralColumns(t *testing.T) {
	const want = "x=1; y=on go: 2 × 0 [x=2.5; y=off:2]; x=2.5; y=off stop: 1 × 0 [?:1]"
	for csv, columns := range map[string]string{
		"y,action,x,x2,y2\non,go,1,2.5,off\non,go,1E+00,2.5,off\noff,stop,2.5,,\n": "state:x%2By,next_state:x2%2By2",
		"episode;X;Y;action\n1;1;on;go\n1;2,5;off;stop\n2;1;on;go\n2;2,5;off;\n":   "state:x%2By",
		"episode,x,y,action\n1,1,on,go\n1,2.5,off,stop\n2,1,on,go\n2,2.5,off,\n":   "state:x+y", // in a URL, that is a space
	} {
		if got := countsOf(tabular(t, csv, "kind=log&columns="+columns)); got != want {
			t.Errorf("%q gives %s", csv, got)
		}
	}
}

func TestTheOrderOfALogsRowsChangesNothing(t *testing.T) {
	const rows = 600_000
	read := func(order func(i int) int) *mdp.Tabular {
		out := []byte("episode,t,state,action,reward\n")
		for i := range rows {
			row := order(i)
			out = fmt.Appendf(out, "c%d,%d,%d,%d,%v\n", row/40, row%40, row*row%7, row%3, float64(row%11)/16)
		}
		return tabular(t, string(out), "kind=log")
	}
	clean := read(func(i int) int { return i })
	for name, order := range map[string]func(int) int{
		"shuffled":     func(i int) int { return i * 7919 % rows },
		"one late row": func(i int) int { return (i + 1) % rows },
		"by time":      func(i int) int { return i%(rows/40)*40 + i/(rows/40) },
	} {
		m := read(order)
		if !slices.Equal(clean.Log.Count, m.Log.Count) || !slices.Equal(clean.Log.Moments, m.Log.Moments) || !slices.Equal(clean.Initial, m.Initial) {
			t.Errorf("%s, it has %s", name, countsOf(m))
		}
	}
}

func TestALogsStartEndsAndNotices(t *testing.T) {
	const csv = "episode,state,action,reward,region\n1,new,call,1,x\n1,old,call,2,x\n1,gone,none,-9,x\n2,new,call,1,y\n2,gone,none,-7,y\n3,old,call,2,y\n"
	m := tabular(t, csv, "kind=log")
	if notices := strings.Join(m.Notices, "\n"); !strings.Contains(notices, "not read: region") || !strings.Contains(notices, `such as "gone"`) {
		t.Errorf("the notices are %s", notices)
	}
	m = tabular(t, csv, "kind=log&end_states=gone")
	if got := fmt.Sprintf("%v %.2f %v %d", m.States.Names, m.Initial, m.Terminal, len(m.Notices)); got != "[new old gone] [0.67 0.33 0.00] [0 0 -8] 1" {
		t.Errorf("got %s", got)
	}
}

func TestALogKeepsWhatElseItsRewardMayBe(t *testing.T) {
	const csv = "state,action,profit,cost\n0,0,9,2\n"
	for _, c := range [][3]string{
		{csv, "", "false [profit]"},
		{csv, "&columns=cost:cost", "false []"},
		{csv, "&features=cost", "true [profit]"},
		{"state,action,reward,age\n0,0,9,2\n", "", "false []"},
		{`{"state":[0],"action":[0],"cost":[2],"profit":[9],"notes":["x"]}`, "", "false [profit]"},
		{`{"transitions":[{"state":0,"action":0,"profit":9}]}`, "", "true [profit]"},
		{string(zipped(zip.Store, arrays{"state": array([]int64{0}), "action": array([]int64{0}), "profit": array([]float64{9})})), "", "true [profit]"},
	} {
		if l := tabular(t, c[0], "kind=log"+c[1]).Log; fmt.Sprint(l.Unpaid, l.Rivals) != c[2] {
			t.Errorf("%.50q%s: got %v and %v, want %s", c[0], c[1], l.Unpaid, l.Rivals, c[2])
		}
	}
}

func TestAStateOrAnActionMayBeCalledNA(t *testing.T) {
	const csv = "state,action,next_state,reward\nEU,NA,NA,1\n"
	for _, c := range [][3]string{{csv + "NA,go,EU,2\n", "", "EU NA: 1 × 1 [NA:1]; NA go: 1 × 2 [EU:1]"}, {csv, "&end_states=NA", "EU NA: 1 × 1 [NA:1]"}} {
		if got := countsOf(tabular(t, c[0], "kind=log"+c[1])); got != c[2] {
			t.Errorf("%q%s gives %s", c[0], c[1], got)
		}
	}
}

func TestALogsCountsFallIntoTheFoldsAtRandom(t *testing.T) {
	m := tabular(t, "state,action,next_state,count\n0,0,0,8000\n0,1,0,0\n0,2,0,2.5\n", "kind=log")
	parts := m.Log.Count[:mdp.Folds]
	if got := countsOf(m); got != "0 0: 8000 × 0 [0:8000]; 0 2: 2.5 × 0 [0:2.5]" || floats.Min(parts) < 850 || floats.Max(parts)-floats.Min(parts) < 10 {
		t.Errorf("got %s, in the parts %v", got, parts)
	}
}

// longLog has named episodes, of which a hundred run at once, and returns how often each state follows each pair.
func longLog(rows, states int) (csv []byte, counts map[[3]int]float64) {
	rng, out, counts := rand.New(rand.NewPCG(1, 1)), bytes.NewBufferString("episode,state,action,reward\n"), map[[3]int]float64{}
	last := map[int][2]int{}
	for i := range rows {
		episode, s, a := i/5000*100+i%100, rng.IntN(states), rng.IntN(3)
		fmt.Fprintf(out, "c%d,%d,%d,%.2f\n", episode, s, a, rng.Float64())
		if before, ok := last[episode]; ok {
			counts[[3]int{before[0], before[1], s}]++
		}
		last[episode] = [2]int{s, a}
	}
	return out.Bytes(), counts
}

func TestALongLogTakesMemoryForItsEpisodesAndNotItsRows(t *testing.T) {
	const rows = 400_000
	csv, counts := longLog(rows, 5)
	read, err := format.ReadModel(bytes.NewReader(csv), format.ReadOptions{Query: url.Values{"kind": {"log"}}, MemoryLimit: 12 * rows})
	if err != nil {
		t.Fatal(err)
	}
	m := read.(*mdp.Tabular)
	for pair := range m.Base.Action {
		for c := m.Log.Start[pair]; c < m.Log.Start[pair+1]; c++ {
			if next := m.Log.Next[c]; next != mdp.Unrecorded {
				counts[[3]int{pair / 3, pair % 3, int(next)}] -= m.Log.Count[c]
			}
		}
	}
	for step, left := range counts {
		if left != 0 || m.Log.Episodes != rows/50 {
			t.Fatalf("of %d episodes, the count of %v is out by %v", m.Log.Episodes, step, left)
		}
	}
	refused(t, append(csv, "c1,0,0,\n"...), "kind=log", fmt.Sprintf("line %d: reward", rows+2))
}

func TestFaultsInLogs(t *testing.T) {
	for _, c := range [][3]string{
		{"state,action,next_state\n0,0,0\n", "", "give kind=log"},
		{"episode,state,action,reward\n0,0,0,1\n", "", "give kind=log"},
		{"customer,state,action\n0,0,0\n", "", "give kind=log"},
		{"customer,segment,offer\n0,0,0\n", "", "give kind=log"},
		{"customer,state,action\n0,0,0\n", "columns=episode:customer", "give kind=log"},
		{`{"transitions":{"episode":[0],"state":[0],"action":[0]}}`, "", "give kind=log"},
		{"state,action,next_state,prob,count\n0,0,0,1,1\n", "", `unknown column "count"`},
		{"a1,b1\n0,0\n", "kind=log", "no header with the columns state and action"},
		{"state,action,next_state\n", "kind=log", "no rows"},
		{"state,action,next_state,rewrd\n0,0,0,1\n", "kind=log", "columns=reward:rewrd"},
		{"state,action,next_state\n0,0,0\n", "kind=log&features=spend", `no column "spend"`},
		{"state,action,next_state,count\n0,0,0,1\n\n0,0,0,-1\n", "kind=log", "line 4: count"},
		{"state,action,next_state,reward\n0,0,0,-inf\n", "kind=log", "line 2: reward"},
		{"state,action,next_state\n,0,0\n", "kind=log", "line 2: state"},
		{"episode,t,state,action\n1,5,0,0\n1,4,0,0\n1,5,1,0\n", "kind=log", "the episode of data row 2 is not sorted by t, and two of its rows have the same t"},
		{"episode,t,state,action\n1,2026-02-30,0,0\n", "kind=log", "a date with its year first"},
		{`{"kind":"log","episode":[1],"t":[null],"state":[0],"action":[0]}`, "", "t: it is missing"},
		{"x,y,action\n1,,0\n", "kind=log&columns=state:x%2By", `line 2: state: the cell of "y" is empty`},
		{"x,z,action\n1,1,0\n", "kind=log&columns=state:x%2By", "columns=state:segment"},
		{"episode,t,state,action\n1,01/02/2026,0,0\n", "kind=log", "a date with its year first"},
		{"episode,state,action\n1,a,0\n1,b,0\n", "kind=log&end_states=a", `goes on after state "a"`},
		{"state,action,terminal\n0,0,1\n", "kind=log", "give columns=done:terminal, and if not, columns=ignore:terminal"},
		{"state,action,x,y\n0,0,1,1\n", "kind=log&columns=ignore:x+y", `no column "x y" to ignore`},
		{"state,action,next_state,prob\n0,0,0,1\n", "columns=ignore:x", "only a log may ignore"},
		{"state,action,next_state,reward\n0,0,0,NA\n", "kind=log", "line 2: reward: it is missing"},
		{"state,action,next_state\n0,0,5\n", "kind=log&states=2", "5 is not among the 2 states"},
		{"state,action,next_state\n0,,0\n", "kind=log", "no row has one"},
		{`{"kind":"log","state":[0,0],"action":[0],"next_state":[0,0]}`, "", "has 1 entries"},
		{`{"kind":"log","state":[0],"action":[0],"next_state":[0],"features":["x"]}`, "", `no column or array "x"`},
		{`{"kind":"log","state":[0],"action":[0],"next_state":[0],"discont":0.9}`, "", "unknown field"},
		{`{"kind":"log"}`, "", "needs the columns"},
	} {
		refused(t, c[0], c[1], c[2])
	}
}

func BenchmarkLogCSV(b *testing.B) {
	csv, _ := longLog(2_000_000, 30)
	b.SetBytes(int64(len(csv)))
	for b.Loop() {
		tabular(b, csv, "kind=log")
	}
}
