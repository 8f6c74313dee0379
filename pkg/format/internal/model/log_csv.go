package model

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// csvSteps reads a log's records, and holds them only until they can be counted in their turn.
type csvSteps struct {
	csvRows
	steps  []csvStep
	values []float64 // by step: the reward, and then each feature
	cells  []clue    // by step: one for each witness
	_      [64]byte  // keeps another core's sink out of this one's cache lines
}

type csvStep struct {
	state, action, next, episode int32
	moment, count                float64
	lines                        int32 // since the step before
	done                         bool
}

func (s *csvSteps) Keep(lines int) {
	r := &s.held
	s.steps = append(s.steps, csvStep{r.state, r.action, r.next, r.episode, r.moment, r.prob, int32(lines), r.done})
	if s.values = append(s.values, r.reward); len(r.features) > 0 {
		s.values = append(s.values, r.features...)
	}
	for _, i := range s.layout.watched {
		s.cells = append(s.cells, s.clues[i])
	}
}

func (s *csvSteps) Seal() {}

func (s *csvSteps) Settle(keep bool) {
	steps, values, cells, log, width := s.steps, s.values, s.cells, s.into.log, 1+len(s.held.features)
	if s.steps, s.values, s.cells = steps[:0], values[:0], cells[:0]; !keep || log.err != nil {
		return
	}
	var step mdp.Step
	for i := range steps {
		r := &steps[i]
		step.Episode, step.T, step.State, step.Action, step.Next = int64(r.episode), r.moment, r.state, r.action, r.next
		step.Done, step.Count, step.Values = r.done, r.count, values[i*width:][:width]
		log.line += int(r.lines)
		if step.Truncated = len(log.cutBy) > 0 && log.isCut(cells[i*len(log.witnesses):]); log.err != nil || !log.add(&step) {
			return
		}
		for k, w := range log.witnesses {
			if w.watching() {
				w.see(log.tally.Place(), cells[i*len(log.witnesses)+k])
			}
		}
	}
	for k, w := range log.witnesses {
		if !w.watching() { // no core is reading now
			s.layout.columns[s.layout.watched[k]] = noColumn
		}
	}
	log.err = log.reserve()
}

// watchedColumn is one that is not read, for as long as its witness wants it.
const watchedColumn column = -4

// readLog counts the records as they come.
func (l *csvLayout) readLog(c *text.CSV, r *rows) error {
	for i, col := range l.columns {
		if col == stateColumn || col == actionColumn {
			if a, b := l.shiftedNames(c, i); a != "" {
				return mdp.Invalidf("%s: the column has both %.80q and %.80q, but a CSV's cells lose the spaces round them; "+
					"if these differ, write each space as a mark such as _, and if not, pad them alike", columnNames[col], a, b)
			}
		}
	}
	r.log = r.newLog(r.featureNames)
	for i, header := range l.names {
		if l.columns[i+l.shift] != noColumn || header == "" || r.own.ignores(header) {
			continue
		}
		w := r.log.newWitness(header)
		if r.own.namesCut(header) || r.own.mayCut(header) && l.startsWithFlags(c, i+l.shift) {
			w, r.log.cutBy = &witness{header: header, cuts: true}, append(r.log.cutBy, header)
		}
		if w.watching() {
			l.columns[i+l.shift], l.watched, r.log.witnesses = watchedColumn, append(l.watched, i+l.shift), append(r.log.witnesses, w)
		}
	}
	return text.Records(c, rowSinks(r, func(s *rowSink) *csvSteps {
		s.clues = make([]clue, len(l.columns), len(l.columns)+4) // the spare keeps another core's out of its cache line
		return &csvSteps{csvRows: csvRows{s, l}}
	}))
}

// shiftedNames returns two of a column's first cells that differ only in where their spaces are, if its cells have one width,
// as a game's boards do. A formatter pads a name the same way each time, and a person keeps to no width.
func (l *csvLayout) shiftedNames(c *text.CSV, position int) (a, b string) {
	written, width := map[string]string{}, 0
	for cell := range l.firstCells(c, position) {
		if width = cmp.Or(width, utf8.RuneCount(cell)); utf8.RuneCount(cell) != width {
			return "", ""
		}
		name := bytes.TrimSpace(cell)
		if other, ok := written[string(name)]; !ok {
			written[string(name)] = string(cell)
		} else if a == "" && other != string(cell) {
			a, b = other, string(cell)
		}
	}
	return a, b
}

// joinedColumn is a log's state, action or next state that the field columns makes of several, as in state:stock+ordered.
// Its labels are those of [mdp.Naming].
type joinedColumn struct {
	column
	names     []string // that the labels give the parts
	positions []int
}

// partColumn is a part of a joined one.
const partColumn column = -3

// join returns a header in which each joined column stands in place of its parts, of which the others are called notes.
func (r *rows) join(header []string) (names []string, joined []joinedColumn) {
	names = slices.Clone(header)
	for c := stateColumn; c <= nextColumn && *r.isLog; c++ {
		own := joinedColumn{column: c}
		parts := strings.Split(r.own.headers[c], "+")
		if len(parts) == 1 && featureOf(header, r.own.headers[c]) < 0 { // a URL's + arrives as a space
			parts = strings.Fields(r.own.headers[c])
		}
		for _, part := range parts {
			if i := featureOf(header, strings.TrimSpace(part)); i >= 0 && names[i] == header[i] {
				own.names, own.positions = append(own.names, strings.TrimSpace(part)), append(own.positions, i)
			}
		}
		if len(parts) < 2 || len(own.names) < len(parts) || slices.Contains(header, r.own.headers[c]) {
			continue
		}
		if c == nextColumn && len(joined) > 0 && joined[0].column == stateColumn && len(joined[0].names) == len(parts) {
			own.alignWith(joined[0].names)
		}
		for _, i := range own.positions {
			names[i] = "note"
		}
		names[own.positions[0]], joined = r.own.headers[c], append(joined, own)
	}
	return names, joined
}

// alignWith gives a next state's parts the names of the state's. They pair off by their headers where those allow it, and else by position.
func (c *joinedColumn) alignWith(state []string) {
	bare := func(headers []string) (names []string) {
		for _, header := range headers {
			names = append(names, strings.ReplaceAll(squeeze(header), "next", ""))
		}
		return names
	}
	want, own := bare(state), bare(c.names)
	if a, b := stems(want), stems(own); !slices.ContainsFunc(a, func(stem string) bool { return !slices.Contains(b, stem) }) {
		want, own = a, b
	}
	for i := range want {
		if k := slices.Index(own, want[i]); k >= 0 && own[k] != want[k] {
			own[i], own[k], c.positions[i], c.positions[k] = own[k], own[i], c.positions[k], c.positions[i]
		}
	}
	c.names = state
}

// stems returns names without what they all start or end with.
func stems(names []string) []string {
	names = slices.Clone(names)
	for !slices.Contains(names, "") {
		first, last := names[0][:1], names[0][len(names[0])-1:]
		trim, shared := strings.TrimPrefix, first
		if slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, first) }) {
			trim, shared = strings.TrimSuffix, last
			if slices.ContainsFunc(names, func(name string) bool { return !strings.HasSuffix(name, last) }) {
				break
			}
		}
		for k := range names {
			names[k] = trim(names[k], shared)
		}
	}
	return names
}

func newLayout(header string, names []string, columns []column, joined []joinedColumn) *csvLayout {
	for _, own := range joined {
		for _, i := range own.positions {
			columns[i] = partColumn
		}
	}
	return &csvLayout{header: header, names: names[:len(columns)], columns: columns, joined: joined}
}

// keepPart keeps a cell, with a whole number or a decimal comma written plainly: programs turn 3 into 3.0 in a column with gaps.
func (s csvRows) keepPart(position int, cell []byte) {
	if s.parts == nil {
		s.parts = make([][]byte, len(s.layout.columns))
	}
	if bytes.ContainsAny(cell, ".,+") {
		if x, err := s.layout.Parse(cell); err == nil && (x == math.Trunc(x) && math.Abs(x) < 1<<53 || slices.Contains(cell, ',')) {
			s.parts[position] = strconv.AppendFloat(s.parts[position][:0], x, 'f', -1, 64)
			return
		}
	}
	s.parts[position] = append(s.parts[position][:0], cell...)
}

// joinParts completes the held row.
func (s csvRows) joinParts() error {
	for _, own := range s.layout.joined {
		label, empty := s.joinedLabel[:0], -1
		for k, i := range own.positions {
			if cell := s.parts[i+s.layout.shift]; len(cell) == 0 {
				empty = k
			} else {
				label = append(append(append(append(label, mdp.PartSeparator...), own.names[k]...), '='), cell...)
			}
		}
		switch s.joinedLabel = label; {
		case len(label) == 0 && s.held.leaveOut(own.column):
			continue
		case empty >= 0:
			return fmt.Errorf("%s: the cell of %.80q is empty", columnNames[own.column], own.names[empty])
		}
		if err := s.readCell(own.column, label[len(mdp.PartSeparator):]); err != nil {
			return err
		}
	}
	return nil
}
