package format_test

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// everyForm writes a table of texts, given by column with commas between the cells, as CSV, as JSON by column and by row and,
// if it holds only numbers, as an archive.
func everyForm(columns map[string]string) map[string]string {
	var csv []string
	var rows []map[string]any
	lists, archive := map[string][]any{}, arrays{}
	for header, column := range columns {
		cells := strings.Split(column, ",")
		if csv == nil {
			csv, rows = make([]string, 1+len(cells)), make([]map[string]any, len(cells))
		}
		csv[0] += header + ";"
		var numbers []float64
		for i, cell := range cells {
			var value any = cell
			if x, err := strconv.ParseFloat(cell, 64); err == nil {
				value, numbers = x, append(numbers, x)
			} else if cell == "" {
				value = nil
			}
			if csv[1+i] += cell + ";"; rows[i] == nil {
				rows[i] = map[string]any{}
			}
			rows[i][header], lists[header] = value, append(lists[header], value)
		}
		if len(numbers) == len(cells) {
			archive[header] = array(numbers)
		}
	}
	byColumn, _ := json.Marshal(lists)
	byRow, _ := json.Marshal(map[string]any{"transitions": rows})
	forms := map[string]string{"CSV": strings.Join(csv, "\n"), "lists": string(byColumn), "rows": string(byRow)}
	if len(archive) == len(columns) {
		forms["archive"] = string(zipped(zip.Store, archive))
	}
	return forms
}

func TestALogThatMayBeMisreadIsDoubted(t *testing.T) {
	const order, ends = "give columns=t:x, and if not, columns=ignore:x", "give columns=done:x, and if their records just stop, give columns=ignore:x"
	const falling = "2026-03-01,2026-03-01,2026-02-01,2026-02-01,2026-01-01,2026-01-01"
	type more = map[string]string
	for name, c := range map[string]struct {
		more         more
		query, doubt string
	}{
		"steps fall":                {more{"x": "2,2,1,1,0,0"}, "", order},
		"steps fall, and are t":     {more{"x": "2,2,1,1,0,0"}, "columns=t:x", ""},
		"steps fall, ignored":       {more{"x": "2,2,1,1,0,0"}, "columns=ignore:x", ""},
		"two fall":                  {more{"x": "2,2,1,1,0,0", "y": "2,2,1,1,0,0"}, "columns=ignore:x", "columns=ignore:x+y"},
		"steps rise":                {more{"x": "0,0,1,1,2,2"}, "", ""},
		"a number wanders":          {more{"x": "5,9,4,8,3,9"}, "", ""},
		"a constant":                {more{"x": "1,0,1,0,1,0", "y": "1,1,1,1,1,1"}, "", ""},
		"dates fall":                {more{"x": falling}, "", order},
		"one date is late":          {more{"x": "2026-01,2026-01,2026-03,2026-02,2026-02,2026-03"}, "", order},
		"local dates fall":          {more{"x": "02/02/2026,1/19/26,26/01/2026,1/12/26,19/01/2026,1/5/26"}, "", "as in 2026-01-31 or 2026-01-31 09:30:00, and " + order},
		"local dates rise":          {more{"x": "05.01.26,1/5/26,02.02.26,2/2/26,01.03.26,3/1/26"}, "", ""},
		"stock falls as dates rise": {more{"x": "2,2,1,1,0,0", "day": "2026-01,2026-01,2026-02,2026-02,2026-03,2026-03"}, "", ""},
		"stock falls until done":    {more{"x": "2,2,1,1,0,0", "done": "0,0,0,0,1,0"}, "", ""},
		"done comes first":          {more{"done": "1,0,0,0,0,0"}, "", "newest to oldest"},
		"no action comes first":     {more{"action": ",,0,0,0,0"}, "", "newest to oldest"},
		"actions come a row late":   {more{"action": ",,0,0,0,0", "done": "0,0,0,0,1,1"}, "", "up a row"},
		"next states lead back":     {more{"next_state": "3,3,0,0,1,1"}, "", "newest to oldest"},
		"next states lead on":       {more{"next_state": "1,1,2,2,3,3", "x": falling}, "", ""},

		"a flag on last rows":     {more{"x": "0,0,0,0,1,1"}, "", ends},
		"in words":                {more{"x": ",no,FALSE,0,Yes,true"}, "", ends},
		"last by t":               {more{"x": "1,0,0,1,0,0", "t": "2,0,1,2,0,1"}, "", ends},
		"as done":                 {more{"x": "0,0,0,0,1,1"}, "columns=done:x", ""},
		"a flag that is ignored":  {more{"x": "0,0,0,0,1,1"}, "columns=ignore:x", ""},
		"beside done":             {more{"x": "0,0,0,0,1,1", "done": "0,0,0,0,1,0"}, "", ""},
		"a flag on any row":       {more{"x": "0,1,0,0,1,1"}, "", ""},
		"named like done":         {more{"terminal": "0,1,0,0,1,1"}, "", "give columns=done:terminal"},
		"named so, but no flag":   {more{"terminal": "2,1,3,1,1,2"}, "", ""},
		"a status":                {more{"x": "on,on,on,on,lost,won"}, "", "add a column done"},
		"the opposite of done":    {more{"x": "1,1,1,1,0,0"}, "", "add a column done"},
		"episodes of one row":     {more{"x": "0,0,0,0,1,1", "episode": "1,2,3,4,5,6"}, "", ""},
		"where no state follows":  {more{"x": "0,0,0,0,1,1", "next_state": "1,1,2,2,,"}, "columns=ignore:episode", "give columns=done:x"},
		"two spellings":           {more{"action": "Mail,mail ,go,go,go,go"}, "", `actions: the log has both "Mail" and "mail`},
		"two spellings of states": {more{"state": "a,b,A,b,b,b"}, "", `states: the log has both "a" and "A"`},
		"a full stop, and width":  {more{"state": "a,ａ.,b,b,b,b"}, "", `states: the log has both "a" and "ａ."`},
		"signs tell names apart":  {more{"state": "A+,A-,A,1 23,12 3,b"}, "", ""},
		"both are listed":         {more{"state": "a,b,A,b,b,b"}, "states=a,A,b", ""},
		"a gap for a state":       {more{"state": "a,b,NA,b,b,b"}, "", `states: the log has "NA"`},
		"NA is listed":            {more{"state": "a,b,NA,b,b,b"}, "states=a,NA,b", ""},
	} {
		columns := more{"episode": "7,8,7,8,7,8", "state": "0,0,1,1,2,2", "action": "0,0,0,0,0,0"}
		for header, column := range c.more {
			columns[header] = column
		}
		for form, body := range everyForm(columns) {
			t.Run(name+", "+form, func(t *testing.T) {
				if got := tabular(t, body, "kind=log&"+c.query).Log.Doubt; !strings.Contains(got, c.doubt) || (got == "") != (c.doubt == "") {
					t.Errorf("the doubt is %q, want %q", got, c.doubt)
				}
			})
		}
	}
}

func TestAListedNameTakesItsOtherSpellings(t *testing.T) {
	for form, body := range everyForm(map[string]string{"episode": "c,c ,c", "state": "New,new ,NEW", "action": "a,A,a"}) {
		if got := countsOf(tabular(t, body, "kind=log&states=new&actions=a,A")); got != "new A: 1 × 0 [new:1]; new a: 2 × 0 [?:1 new:1]" {
			t.Errorf("as %s it gives %s", form, got)
		}
	}
	refused(t, "state,action\nAB,0\n", "kind=log&states=ab,Ab", `"AB" is not among the 2 states`)
}

func TestALongLogsUnreadColumnsAreWatchedToTheEnd(t *testing.T) {
	const rows = 50_000
	csv := []byte("episode,noise,state,action,churned\n")
	for i := range rows {
		csv = fmt.Appendf(csv, "%d,%d,0,0,%t\n", i/10, i*i%13, i%20 == 9)
	}
	if doubt := tabular(t, string(csv), "kind=log").Log.Doubt; !strings.Contains(doubt, `"churned" was not read, and marks episodes' last rows, 2500 of them`) {
		t.Errorf("the doubt is %q", doubt)
	}
	if doubt := tabular(t, string(csv)+"0,0,0,0,false\n", "kind=log").Log.Doubt; !strings.Contains(doubt, "2499 of them") {
		t.Errorf("with a row after a flag, the doubt is %q", doubt)
	}
}

func TestBoardsAreNotTakenForPadding(t *testing.T) {
	for _, rows := range []string{"x  ,L\n  x,L\n", "\"x  \",L\nstate,action\n\"  x\",L\n", "x  ,L\n   ,L\n ○x,L\n  x,L\n"} {
		refused(t, "state,action\n"+rows, "kind=log", `state: the column has both "x  " and "  x"`)
	}
	for _, rows := range []string{"x, L\nx, L\nyy, L\n", "x  , L\nx  , L\nyy , L\n", "  x,L\n  x,L\n yy,L\n", "x ,L\n x, L\n yy,L \n", "\"x \",L\n\"x \",L\nyy,L\n"} {
		if got := countsOf(tabular(t, "state,action\n"+rows, "kind=log")); got != "x L: 2 × 0 [?:2]; yy L: 1 × 0 [?:1]" {
			t.Errorf("%q gives %s", rows, got)
		}
	}
}

func TestARewardBesideACostCanBeSettled(t *testing.T) {
	for form, body := range everyForm(map[string]string{"state": "0", "action": "0", "reward": "9", "cost": "2"}) {
		refused(t, body, "kind=log", "with columns=ignore:cost, or count the cost beside it with features=cost")
		for query, want := range map[string]string{"columns=reward:reward": "9", "columns=ignore:cost": "9", "features=cost": "9 2"} {
			if got := countsOf(tabular(t, body, "kind=log&"+query)); got != "0 0: 1 × "+want+" [?:1]" {
				t.Errorf("as %s, %s gives %s", form, query, got)
			}
		}
	}
}
