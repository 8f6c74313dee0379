package format_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// visit is a step of a generated log.
type visit struct {
	id, step, left, state, action, next int // left counts the episode's later steps
	churns                              bool
}

func (v visit) done() bool { return v.churns && v.left == 0 }

func (v visit) when(gap time.Duration) time.Time {
	return time.Date(2026, 3, 20+v.id%7, 8, 0, 0, 0, time.UTC).Add(time.Duration(v.step) * gap)
}

const week = 7 * 24 * time.Hour

// visits returns episodes of 1 to longest steps among 4 states. Most of them end, and the others are cut off.
func visits(rng *rand.Rand, episodes, longest int) (rows []visit) {
	for id := range episodes {
		v := visit{id: id, left: rng.IntN(longest), next: rng.IntN(4), churns: id%4 != 3}
		for ; v.left >= 0; v.step, v.left = v.step+1, v.left-1 {
			v.state, v.action, v.next = v.next, rng.IntN(2), rng.IntN(4)
			rows = append(rows, v)
		}
	}
	return rows
}

// cells gives further columns by header, or replaces those that every log has.
type cells map[string]func(v visit) any

func csvOf(rows []visit, more cells) string {
	all := cells{"episode": func(v visit) any { return v.id }, "state": func(v visit) any { return v.state }, "action": func(v visit) any { return v.action }}
	for header, cell := range more {
		all[header] = cell
	}
	lines := make([]string, 1+len(rows))
	for _, header := range slices.Sorted(maps.Keys(all)) {
		lines[0] += header + ";"
		for i, v := range rows {
			lines[1+i] += fmt.Sprint(all[header](v), ";")
		}
	}
	return strings.Join(lines, "\n")
}

func shuffled(rows []visit) []visit {
	rows = slices.Clone(rows)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows
}

func reversed(rows []visit) []visit {
	rows = slices.Clone(rows)
	slices.Reverse(rows)
	return rows
}

func sortedBy(rows []visit, key func(visit) int) []visit {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b visit) int { return key(a) - key(b) })
}

func stepOf(v visit) any { return v.step }
func doneOf(v visit) any { return v.done() }
func nextOf(v visit) any { return v.next }

func doubted(t *testing.T, csv, want string) {
	t.Helper()
	if got := tabular(t, csv, "kind=log").Log.Doubt; !strings.Contains(got, want) || (got == "") != (want == "") {
		t.Errorf("the doubt is %q, want %q, for %.120q", got, want, csv)
	}
}

// settled checks that columns, as a doubt suggests it, gives what the clean log does.
func settled(t *testing.T, csv, columns, clean string) {
	t.Helper()
	got, want := tabular(t, csv, "kind=log&columns="+columns), tabular(t, clean, "kind=log")
	if got.Log.Doubt != "" || countsOf(got) != countsOf(want) || !slices.Equal(got.Initial, want.Initial) {
		t.Errorf("with %s, the doubt is %q and the counts are %s, want %s", columns, got.Log.Doubt, countsOf(got), countsOf(want))
	}
}

func TestAColumnCalledTargetNeedNotBeTheNextState(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	rows := visits(rng, 400, 8)
	flag := func(visit) any { return rng.IntN(2) }
	for _, header := range []string{"target", "Destination"} {
		for _, other := range []func(visit) any{flag, func(visit) any { return rng.IntN(4) }} {
			csv := csvOf(rows, cells{header: other})
			doubted(t, csv, "give columns=next_state:"+header+", and if not, columns=ignore:"+header)
			settled(t, csv, "ignore:"+header, csvOf(rows, nil))
		}
		doubted(t, csvOf(rows, cells{header: flag, "state": func(v visit) any { return v.state % 2 }}), "is often not the state")
		doubted(t, csvOf(visits(rng, 50, 1), cells{header: flag}), "looks like a flag")
		settled(t, csvOf(shuffled(rows), cells{header: nextOf, "t": stepOf}), "state:state", csvOf(rows, cells{"next_state": nextOf}))
		settled(t, csvOf(shuffled(rows), cells{header: nextOf, "t": stepOf}), "next_state:"+header, csvOf(rows, cells{"next_state": nextOf}))
	}
	doubted(t, "state,action,target\nnew,0,1\nold,0,0\n", "looks like a flag")
	doubted(t, "state,action,target\n0,0,1\n1,0,0\n", "")
	doubted(t, "state,action,target\n0,0,2\n1,0,0\n", "")
	doubted(t, "episode,source,action,target\n1,a,0,b\n1,c,0,a\n", "")
	refused(t, "state,action,next_state,target\n0,0,0,1\n", "kind=log", "as in columns=ignore:target")
}

func TestAnUnreadEndIsDoubtedDespiteExceptions(t *testing.T) {
	const want = "give columns=done:churned"
	doubted(t, "episode,state,action,churned\n1,0,0,0\n1,1,0,0\n1,1,0,0\n1,2,0,1\n1,2,0,1\n2,0,0,0\n2,1,0,0\n2,0,0,0\n2,2,0,1\n3,0,0,0\n3,1,0,0\n3,1,0,0\n3,1,0,1\n", want)
	rows := visits(rand.New(rand.NewPCG(1, 2)), 1000, 12)
	last := slices.IndexFunc(rows, visit.done)
	doubted(t, csvOf(slices.Insert(slices.Clone(rows), last, rows[last]), cells{"churned": doneOf}), want)
	for _, ids := range []int{999, 501, 101} {
		reused := func(v visit) any { return v.id % ids }
		csv := csvOf(rows, cells{"churned": doneOf, "episode": reused})
		doubted(t, csv, want)
		settled(t, csv, "done:churned", csvOf(rows, cells{"done": doneOf, "episode": reused}))
	}
}

func TestStepsAfterDoneAreDoubted(t *testing.T) {
	rows := visits(rand.New(rand.NewPCG(1, 2)), 60, 12)
	copied, day := func(v visit) any { return v.churns }, func(v visit) any { return v.step / 3 }
	tiesReversed := sortedBy(reversed(rows), func(v visit) int { return v.step / 3 })
	for _, c := range []struct {
		rows []visit
		cells
		want string
	}{
		{rows, cells{"done": copied}, "make it true only where the episode ended"},
		{rows, cells{"done": copied, "t": stepOf}, "make it true only"},
		{shuffled(rows), cells{"done": copied, "t": stepOf, "next_state": nextOf}, "make it true only"},
		{rows, cells{"done": func(visit) any { return 1 }, "t": stepOf}, ""},
		{reversed(rows), cells{"done": doneOf, "t": func(v visit) any { return v.id }}, "rows that share a t seem to run from newest to oldest"},
		{tiesReversed, cells{"done": doneOf, "t": day}, "rows that share a t"},
		{tiesReversed, cells{"next_state": nextOf, "t": day}, "rows that share a t"},
		{reversed(rows), cells{"next_state": nextOf, "t": day}, "rows that share a t"},
		{rows, cells{"done": doneOf, "t": func(v visit) any { return v.left }}, "t must rise with time"},
	} {
		doubted(t, csvOf(c.rows, c.cells), c.want)
	}
}

func TestAnUnreadClockThatIsOutOfOrderIsDoubted(t *testing.T) {
	rows := visits(rand.New(rand.NewPCG(1, 2)), 30, 12)
	written := func(layout string, gap time.Duration) func(visit) any {
		return func(v visit) any { return v.when(gap).Format(layout) }
	}
	for _, c := range []struct {
		header string
		cell   func(visit) any
		isT    bool
	}{
		{"week", stepOf, true}, {"visit", stepOf, true}, {"seq", stepOf, true}, {"turn", stepOf, true},
		{"Round No", stepOf, true}, {"cycle", stepOf, true}, {"step_count", stepOf, true},
		{"timestamp", func(v visit) any { return v.when(week).Unix() }, true},
		{"createdAt", func(v visit) any { return v.when(time.Minute).UnixMilli() }, true},
		{"OrderDate", written("20060102", week), true},
		{"x", written("2006/1/2", week), true},
		{"x", written("02Jan2006", week), true},
		{"x", written("2006-01-02 03:04 PM", time.Hour), true},
		{"x", written("Jan 2, 2006 3:04:05 PM", time.Hour), true},
		{"x", func(v visit) any { return fmt.Sprintf("2026-W%02d", 5+v.step) }, true},
		{"x", written("2006-01-02 15:04:05 CET", time.Hour), false},
		{"x", written("1/2/2006 3:04 PM", time.Hour), false},
		{"Week", func(v visit) any { return fmt.Sprint("week ", v.step) }, false},
		{"period", func(v visit) any { return fmt.Sprint(2026+v.step/4, "Q", 1+v.step%4) }, false},
		{"time", written("15:04", time.Hour), false},
	} {
		doubted(t, csvOf(rows, cells{c.header: c.cell}), "")
		for _, order := range [][]visit{reversed(rows), shuffled(rows)} {
			csv := csvOf(order, cells{c.header: c.cell})
			if doubted(t, csv, "give columns=t:"+c.header); c.isT {
				settled(t, csv, "t:"+c.header, csvOf(rows, nil))
			}
		}
	}
	for _, cell := range []string{"2026- UTC", "2026-W1x", "2026-W54", "2026-01-05 09:30 CET", "1/2/2026 9:30 AM"} {
		refused(t, "episode,t,state,action\n1,"+cell+",0,0\n", "kind=log", "a date with its year first")
	}
}

func TestValidLogsAreNotDoubted(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	noise := func(base, n int) func(visit) any { return func(visit) any { return base + rng.IntN(n) } }
	for _, size := range [][2]int{{1, 400}, {20, 1}, {20, 30}, {200, 3}, {20, 3}, {300, 20}} {
		rows := visits(rng, size[0], size[1])
		others := cells{
			"age": func(v visit) any { return 20 + v.id%50 + v.step/9 }, "price": func(visit) any { return 100 * rng.Float64() },
			"product_id": noise(1_700_000_000, 1000), "candidate": noise(0, 99), "lead_time": noise(0, 30), "day_of_week": noise(0, 7), "coin": noise(0, 2),
			"sku": func(visit) any { return fmt.Sprint("SKU-", rng.IntN(9999)) }, "vip": func(v visit) any { return v.id%9 == 4 },
			"upgraded": func(v visit) any { return v.step > 2 && v.id%2 == 0 && size[1] > 3 }, "terminal": noise(1, 4),
			"complaint": func(v visit) any { return size[0] > 100 && (rng.IntN(10) == 0 || v.done() && rng.IntN(4) == 0) },
			"month":     func(v visit) any { return 1 + (v.id+v.step)%12 }, "quarter": func(v visit) any { return 1 + (v.id+v.step)%4 },
			"turn": func(v visit) any { return 1 + v.step%2 }, "visit": noise(0, 2), "cycle": func(v visit) any { return v.step % 5 },
			"wait_time": func(visit) any { return fmt.Sprintf("00:%02d", rng.IntN(60)) },
		}
		var clock int
		for _, more := range []cells{
			others, {"done": doneOf}, {"done": doneOf, "t": stepOf}, {"destination": nextOf}, {"target": nextOf, "done": doneOf, "t": stepOf},
			{"done": doneOf, "t": func(v visit) any { return v.step / 3 }},
			{"done": doneOf, "t": func(v visit) any { return v.step / 3 }, "next_state": nextOf},
			{"done": doneOf, "t": func(visit) any { return "2026-01-31" }},
			{"t": func(v visit) any { return v.step / 2 }, "state": func(v visit) any { return v.step % 2 }, "to": func(v visit) any { return 1 - v.step%2 }},
			{"step": stepOf, "time": noise(0, 60), "stock": func(v visit) any { return 500 - v.step }},
		} {
			doubted(t, csvOf(rows, more), "")
			doubted(t, csvOf(sortedBy(rows, func(v visit) int { return v.step }), more), "")
		}
		doubted(t, csvOf(shuffled(rows), cells{"done": doneOf, "t": stepOf}), "")
		doubted(t, csvOf(reversed(rows), cells{"done": doneOf, "t": stepOf, "next_state": nextOf}), "")

		// An id serves several episodes, each of which starts at the time when the last one ended.
		reused, ends := func(v visit) any { return v.id / 5 }, func(v visit) any { return v.left == 0 }
		doubted(t, csvOf(rows, cells{"episode": reused, "done": ends}), "")
		doubted(t, csvOf(rows, cells{"episode": reused, "done": ends, "t": stepOf, "next_state": nextOf}), "")
		doubted(t, csvOf(rows, cells{"episode": reused, "done": ends, "t": func(v visit) any { clock += min(v.step, 1); return clock }}), "")
	}
	doubted(t, csvOf(visits(rng, 50, 2), cells{"step": stepOf}), "")
	doubted(t, csvOf(visits(rng, 50, 3), cells{"is_new": func(v visit) any { return v.step == 0 }}), "")
	doubted(t, "episode,t,state,action,done\n1,0,a,,0\n1,0,a,go,0\n1,1,b,go,0\n2,0,a,,0\n2,1,a,go,0\n", "")
	doubted(t, "episode,t,state,action,done\n1,0,a,go,0\n1,1,b,go,1\n1,1,c,,1\n2,0,a,go,0\n2,1,b,go,1\n2,1,c,,1\n", "")
}

func TestTheNextStatesPartsPairOffByName(t *testing.T) {
	for _, c := range [][2]string{
		{"x+y", "next_y+next_x"}, {"x+y", "y2+x2"}, {"x+y", "y'+x'"}, {"x+y", "NextY+x_after"}, {"old_x+old_y", "new_y+new_x"},
		{"s1+s2", "ns2+ns1"}, {"stock+stock_lag", "stock_lag_new+stock_new"},
	} {
		state, next := strings.Split(c[0], "+"), strings.Split(c[1], "+")
		csv := strings.Join(slices.Concat(state, next), ",") + ",action\n" + strings.Repeat("1,2,4,3,go\n", 5)
		want := fmt.Sprintf("%s=1; %s=2 go: 5 × 0 [%[1]s=3; %[2]s=4:5]", state[0], state[1])
		if got := countsOf(tabular(t, csv, "kind=log&columns=state:"+c[0]+",next_state:"+c[1])); got != want {
			t.Errorf("%v gives %s", c, got)
		}
	}
	csv := "s0,s1,t1,t2,action\n1,2,1,2,go\n"
	if got := countsOf(tabular(t, csv, "kind=log&columns=state:s0+s1,next_state:t1+t2")); got != "s0=1; s1=2 go: 1 × 0 [s0=1; s1=2:1]" {
		t.Errorf("by position, it gives %s", got)
	}
}
