package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// nextIsVague reports whether next_state was found under a header that records often use for something else,
// and not beside its opposite.
func (r *rows) nextIsVague() bool {
	next, state := squeeze(r.found[nextColumn]), squeeze(r.found[stateColumn])
	return r.own.headers[nextColumn] == "" && slices.Contains([]string{"target", "targetstate", "destination", "dest", "dst", "to", "sp", "endstate"}, next) &&
		!slices.Contains([]string{"source", "sourcestate", "src", "from", "startstate"}, state)
}

// link is a row that is kept to see whether its next state is the state of the row that follows.
type link struct {
	t                    float64
	episode, state, next int32
}

// sample keeps the step that was counted last, if its episode is among the first. Those are kept whole, since t may reorder them.
func (l *logRows) sample(s *mdp.Step) {
	const episodes, rows = 256, 1 << 16
	if episode := l.tally.Place().Episode; 0 <= episode && episode < episodes && len(l.links) < rows {
		row := link{s.T, episode, s.State, s.Next}
		if s.Done || s.Truncated || s.Action == mdp.Unrecorded {
			row.next = mdp.Unrecorded
		}
		l.links = append(l.links, row)
	}
}

// chained counts the sampled rows that lead to the state of their episode's next row, and those that do not.
func (l *logRows) chained() (hits, misses int) {
	spelling := func(code int32) string { // a state may have several codes
		label := l.states.label(code)
		if label.Named {
			return folded(label.Name)
		}
		return strconv.FormatInt(label.ID, 10)
	}
	slices.SortStableFunc(l.links, func(a, b link) int { return cmp.Or(cmp.Compare(a.episode, b.episode), cmp.Compare(a.t, b.t)) })
	for i := 1; i < len(l.links); i++ {
		switch row, after := l.links[i-1], l.links[i]; {
		case row.episode != after.episode || row.next == mdp.Unrecorded || isGap(l.states.label(row.next).Name):
		case spelling(row.next) == spelling(after.state):
			hits++
		default:
			misses++
		}
	}
	return hits, misses
}

// leadsToFlags reports whether every next state is a word such as 0 or true, although there are other states.
func leadsToFlags(m *mdp.Tabular) bool {
	some := false
	for _, next := range m.Log.Next {
		if next != mdp.Unrecorded && int(next) < m.States.Count {
			if some = clueOfText([]byte(m.States.Text(int(next))), &text.Numbers{}).isFlag(); !some {
				break
			}
		}
	}
	return some && m.States.Count > 2
}

// nextDoubt says why the column that was read as next_state may be something else, or is empty.
func (l *logRows) nextDoubt(m *mdp.Tabular) string {
	const fewMisses = 8 // hits for each miss; a flag may well agree with a state more often than not
	if !l.vague {
		return ""
	}
	fault := "is often not the state of the episode's next row"
	if hits, misses := l.chained(); hits+misses == 0 && leadsToFlags(m) {
		fault = "looks like a flag"
	} else if fewMisses*misses <= hits {
		return ""
	}
	header := l.found[nextColumn]
	return fmt.Sprintf("next_state: the column %.80q was read as that, but %s; if it is the next state, give columns=next_state:%.80[1]s, and if not, columns=%[3]s",
		header, fault, l.ignoring(header))
}
