package model

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// witness watches a column that is not read for the shape of one that should have been: a clock that runs backwards,
// or a mark on episodes' last rows. Most columns soon show that they are neither, and then cost nothing.
type witness struct {
	header        string
	orders, marks bool // what it may yet do
	episodes      []lastClue

	kind               clueKind // of the cells that were compared
	rises, falls, ties int

	usual clue // what all the inner rows have: those that are not an episode's last
	inner int
}

type lastClue struct {
	clue
	alone bool // the episode has no other row
}

// newWitness returns one for what the log does not say for itself.
func (l *logRows) newWitness(header string) *witness {
	f := l.form
	return &witness{header: header, orders: f.Episode && !f.T, marks: l.found[doneColumn] == "" && (f.Episode || f.Next)}
}

func (w *witness) watching() bool { return w.orders || w.marks }

// see takes a row's cell. A log with no episodes has a last row wherever it has no next state.
func (w *witness) see(at mdp.Place, c clue) {
	switch {
	case at.Episode < 0 && at.Latest:
		w.episodes = append(w.episodes, lastClue{clue: c})
	case int(at.Episode) == len(w.episodes):
		w.episodes = append(w.episodes, lastClue{c, true})
	case at.Episode < 0:
		w.seeInner(c)
	default:
		last := &w.episodes[at.Episode]
		if w.orders {
			w.compare(last.clue, c)
		}
		if last.alone = false; at.Latest {
			last.clue, c = c, last.clue
		}
		w.seeInner(c)
	}
	if !w.watching() {
		w.episodes = nil
	}
}

func (w *witness) isUsual(c clue) bool { return c == w.usual || c.blank() && w.usual.blank() }

func (w *witness) seeInner(c clue) {
	if w.inner++; w.inner == 1 {
		w.usual = c
	}
	w.marks = w.marks && w.isUsual(c)
}

func (w *witness) compare(before, c clue) {
	if c.kind != before.kind || c.kind == noClue {
		w.ties++
		return
	}
	switch w.kind = c.kind; c.trend(before) {
	case 1:
		w.rises++
	case -1:
		w.falls++
	default:
		w.ties++
	}
	w.orders = c.kind >= dateClue || c.kind == numberClue && w.rises == 0
}

// marked returns how many last rows stand out, or 0 if chance could have put them there.
func (w *witness) marked() (n int) {
	const chance = 0.25 // enough to catch a log of a few rows; on a longer one the odds are far smaller
	var lasts float64
	for _, last := range w.episodes {
		if !last.alone {
			if lasts++; !w.isUsual(last.clue) {
				n++
			}
		}
	}
	if !w.marks || math.Pow(lasts/(lasts+float64(w.inner)), float64(n)) > chance {
		return 0
	}
	return n
}

// columnsDoubt says which unread column would change the answer if it means what its shape suggests, or is empty.
func (l *logRows) columnsDoubt() string {
	const (
		leastFalls = 3  // of a number; fewer may be chance
		fewFalls   = 10 // rises for each fall, of a date that is in order but for some late rows
	)
	dated := slices.ContainsFunc(l.witnesses, func(w *witness) bool { return w.kind >= dateClue && w.rises > 0 && w.falls == 0 })
	forward := l.tally.RunsForward()
	for _, w := range l.witnesses {
		backward := w.falls >= max(leastFalls, w.ties) && !forward
		if w.kind >= dateClue {
			backward = w.falls > 0 && (!forward || !l.form.Next && w.rises > fewFalls*w.falls)
		}
		if w.orders && backward && !dated {
			return fmt.Sprintf("t: the column %.80q was not read, and falls within episodes, so the rows may not run from oldest to newest; "+
				"if it orders them, give columns=t:%.80[1]s, and if not, columns=%s", w.header, l.ignoring(w.header))
		}
	}
	for _, w := range l.witnesses {
		if n := w.marked(); n > 0 {
			remedy := fmt.Sprintf("give columns=done:%.80s", w.header)
			if !w.usual.blank() || slices.ContainsFunc(w.episodes, func(last lastClue) bool { return !last.blank() && last.clue != clue{numberClue, 1} }) {
				remedy = "add a column done that is true there"
			}
			return fmt.Sprintf("done: the column %.80q was not read, and marks only episodes' last rows, %d of them; if those episodes really ended, %s, "+
				"and if their records just stop, give columns=%s", w.header, n, remedy, l.ignoring(w.header))
		}
	}
	return ""
}

// folded is a name without what typing and exports add to one: case, width, spacing, unseen marks and a full stop.
func folded(name string) string {
	words := strings.FieldsFunc(norm.NFKC.String(name), func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	return strings.ToLower(strings.TrimSuffix(strings.Join(words, " "), "."))
}

// namesDoubt says which of a log's inferred names may not be a member of its own, or is empty.
func namesDoubt(field string, names []string) string {
	spelt := make(map[string]string, len(names))
	for _, name := range names {
		key := folded(name)
		if other, ok := spelt[key]; ok {
			return fmt.Sprintf("%s: the log has both %.80q and %.80q; list all the %[1]s in %[1]s, with one of these spellings if they are the same, "+
				"or with both if they differ", field, other, name)
		} else if name == "" {
			return fmt.Sprintf("%s: the log has one with an empty name; remove those rows, or list all the %[1]s in %[1]s", field)
		} else if isGap(name) {
			return fmt.Sprintf("%s: the log has %q; if that is a missing value, leave its cells empty, and if it is a name, list all the %[1]s in %[1]s", field, name)
		}
		spelt[key] = name
	}
	return ""
}
