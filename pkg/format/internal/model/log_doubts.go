package model

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/mathext"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// witness watches a column that is not read for the shape of one that should have been: a clock that does not run forwards,
// or a mark on episodes' last rows. Most columns soon show that they are neither, and then cost nothing.
type witness struct {
	header        string
	orders, marks bool // what it may yet do
	cuts          bool // it is a CSV's column truncated, and so is read after all
	episodes      []lastClue

	clock, stamps      bool     // its header is a clock's; its header and its cells so far are those of times written as numbers
	counter            bool     // its header may be a clock's
	kind               clueKind // of the cells that were compared
	rises, falls, ties int

	usual         clue // what most inner rows have: those that are not an episode's last
	inner, strays int  // how many there are, and how many have something else
	flags, ends   bool // its cells so far are flags; its header is like done
	raised        int  // cells that are not blank
}

type lastClue struct {
	clue
	alone      bool // the episode has no other row
	afterStray bool
}

// Only its header tells a shuffled clock from noise. A header such as lead_time needs large numbers too.
var (
	clockName = lazy.Regexp(`(?i)^((calendar|fiscal|iso|event|time).?)?(step|day|week|month|quarter|year|period|time)(.?(no|nr|num|number|id|idx|index|of.?year))?$` +
		`|(^|[\W_])date$|date.?time$|time.?stamp$`)
	// These may also go round a few values, as whose turn it is does, so they are clocks only once they leap.
	counterName = lazy.Regexp(`^(visit|seq|sequence|turn|round|cycle|move|frame|tick|stepcount)(no|nr|num|number|idx|index)?$`)
	stampName   = lazy.Regexp(`(?i)time|date|epoch|(^|_)ts($|_)|ed.?at$`)
)

// newWitness returns one for what the log does not say for itself.
func (l *logRows) newWitness(header string) *witness {
	f, endless := l.form, l.found[doneColumn] == ""
	return &witness{header: header, orders: f.Episode && !f.T, marks: endless && (f.Episode || f.Next), flags: true,
		ends: endless && doneName().MatchString(squeeze(header)), clock: clockName().MatchString(header), stamps: stampName().MatchString(header),
		counter: counterName().MatchString(squeeze(header))}
}

func (w *witness) watching() bool { return w.cuts || w.orders || w.marks || w.ends && w.flags }

// see takes a row's cell. A log with no episodes has a last row wherever it has no next state.
func (w *witness) see(at mdp.Place, c clue) {
	if w.flags = w.flags && c.isFlag(); !c.blank() {
		w.raised++
	}
	switch {
	case !w.orders && !w.marks:
	case at.Episode < 0 && at.Latest:
		w.episodes = append(w.episodes, lastClue{clue: c})
	case int(at.Episode) == len(w.episodes):
		w.episodes = append(w.episodes, lastClue{clue: c, alone: true})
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
		if last.afterStray = !w.isUsual(c); last.afterStray && last.clue != c && !w.isUsual(last.clue) { // as a count of steps does
			w.marks = false
		}
	}
	if !w.watching() {
		w.episodes = nil
	}
}

func (w *witness) isUsual(c clue) bool { return c == w.usual || c.blank() && w.usual.blank() }

// seeInner bears with strays, since a last row may be repeated, and an id may serve several episodes.
func (w *witness) seeInner(c clue) {
	const fewStrays = 64
	if w.inner++; w.inner == 1 {
		w.usual = c
	} else if !w.isUsual(c) {
		if w.strays++; w.inner == 2 && c.blank() { // the first was the stray
			w.usual = c
		}
		w.marks = w.marks && (w.strays <= fewStrays || w.flags && w.strays <= fewStrays+w.inner/3)
	}
}

func (w *witness) compare(before, c clue) {
	const leap = 3
	w.clock = w.clock || w.counter && c.kind == before.kind && math.Abs(c.value-before.value) >= leap
	if newYear := w.clock && c.value == 1 && before.value >= 4; c.kind != before.kind || c.kind == noClue || newYear {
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
	w.stamps = w.stamps && c.isStamp()
	w.orders = w.dated() || w.clock || w.counter || c.kind == numberClue && w.rises == 0
}

func (w *witness) dated() bool { return w.kind >= dateClue || w.stamps }

// runsForward reports whether the column is a clock that shows the rows to be in order.
func (w *witness) runsForward() bool {
	return w.falls == 0 && (w.dated() && w.rises > 0 || w.clock && w.rises > w.ties)
}

// marked returns how many last rows stand out, or 0 if they are not far likelier to than others.
func (w *witness) marked() int {
	const leastOdds = 12 // as a ratio; what merely goes with leaving, such as a complaint, has less
	var lasts, n, lasting float64
	for _, last := range w.episodes {
		if !last.alone {
			if lasts++; !w.isUsual(last.clue) {
				if n++; last.afterStray {
					lasting++
				}
			}
		}
	}
	inner, strays := float64(w.inner), float64(w.strays)
	if !w.marks || w.clock && w.runsForward() || n == 0 || 2*lasting > n || n*(inner-strays) < leastOdds*strays*(lasts-n) {
		return 0
	}
	chance := max(math.Pow(0.25, 1+strays), 1e-5)                      // enough to catch a log of a few rows
	if mathext.RegIncBeta(n, strays+1, lasts/(lasts+inner)) > chance { // that so many of the marks fall on last rows
		return 0
	}
	return int(n)
}

// columnsDoubt says which unread column would change the answer if it means what its shape suggests, or is empty.
func (l *logRows) columnsDoubt() string {
	const (
		leastFalls = 3  // of a number; fewer may be chance
		fewFalls   = 10 // rises for each fall, of a date that is in order but for some late rows
	)
	dated := slices.ContainsFunc(l.witnesses, func(w *witness) bool { return w.dated() && w.runsForward() })
	forward := l.tally.RunsForward()
	clocked := forward || slices.ContainsFunc(l.witnesses, (*witness).runsForward)
	for _, w := range l.witnesses {
		backward := w.rises == 0 && w.falls >= max(leastFalls, w.ties) && !w.flags && !clocked
		if w.dated() {
			backward = w.falls > 0 && (!forward || !l.form.Next && w.rises > fewFalls*w.falls)
		} else if w.clock { // it may start again, as days of the month do
			backward = w.falls >= leastFalls && 2*w.falls > w.rises && !clocked
		}
		if w.orders && backward && !dated {
			remedy := fmt.Sprintf("give columns=t:%.80s", w.header)
			if w.kind == wordClue || w.kind == localDateClue {
				remedy = "rewrite it as a number, or as in 2026-01-31 or 2026-01-31 09:30:00, and " + remedy
			}
			return fmt.Sprintf("t: the column %.80q was not read, and falls within episodes, so the rows may not run from oldest to newest; "+
				"if it orders them, %s, and if not, columns=%s", w.header, remedy, l.ignoring(w.header))
		}
	}
	for _, w := range l.witnesses {
		fault, remedy := "", fmt.Sprintf("give columns=done:%.80s", w.header)
		if n := w.marked(); n > 0 {
			if fault = fmt.Sprintf("marks episodes' last rows, %d of them", n); !w.usual.blank() || !w.flags {
				remedy = "add a column done that is true there"
			}
		} else if w.ends && w.flags && w.raised > 0 {
			fault = fmt.Sprintf("by its name marks episodes' ends, %d of them", w.raised)
		} else {
			continue
		}
		return fmt.Sprintf("done: the column %.80q was not read, and %s; if those episodes really ended, %s, "+
			"and if their records just stop, give columns=%s", w.header, fault, remedy, l.ignoring(w.header))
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
