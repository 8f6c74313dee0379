package model

import (
	"bufio"
	"cmp"
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/lazy"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/input"
	"github.com/inferplan/inferplan/pkg/format/internal/parse"
	"github.com/inferplan/inferplan/pkg/format/internal/series"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// jsonStart also matches JSON behind a comment or a Markdown fence, so that the refusal names that.
var jsonStart = lazy.Regexp(`^\s*(\{|\[\s*[\[{]|(/[/*]|\x60{3}).*\s*\{|$)`)

func isJSON(head []byte) bool { return jsonStart().Match(input.Decode(head)) }

func readJSON(d *Document, r *bufio.Reader) error {
	j := input.OpenJSON(r)
	d.ReadObject(j)
	return j.End("")
}

// ReadObject reads a model's JSON.
func (d *Document) ReadObject(j *text.JSON) {
	if j.Peek() != '{' {
		j.Expected(`a model, such as {"kind": "tabular", "transitions": [...]}`)
	}
	for key := range j.Members() {
		name := string(key)
		if !isField(name) {
			if j.Peek() == '[' && (d.isLog || d.kindSoFar() == "") {
				d.readLooseColumn(j, name)
			} else {
				refuseField(j, name)
			}
			continue
		}
		j.Check(d.declare(name))
		switch {
		case j.Failed():
		case name == "transitions":
			d.readTransitions(j)
		case name == "kind":
			d.fields[name] = parse.Copy(j, d.limits)
			d.noteKind()
		case name == "columns":
			d.fields[name] = parse.Copy(j, d.limits)
			j.Check(d.readOwnHeaders())
		case name == "features":
			d.fields[name] = parse.Copy(j, d.limits)
			j.Check(d.readFeatureNames())
		case name == "P":
			d.readP(j)
		case name == "R" && !parse.IsKeyed(parse.Nesting(j)):
			d.tensors[name] = readTensor(j, d.limits)
		default:
			d.fields[name] = parse.Copy(j, d.limits)
		}
	}
}

func refuseField(j *text.JSON, name string) {
	if slices.Contains(columnNames[:], name) {
		j.Failf(`unknown field; a table of outcomes goes inside a model, as in {"kind": "tabular", "transitions": [...]}`)
	}
	j.Failf("unknown field")
}

func (d *Document) readTransitions(j *text.JSON) {
	if d.rows != nil && d.isLog {
		j.Failf("give a log's columns either here or beside its other fields")
	}
	r := d.newRows("transitions")
	if j.Peek() != '{' {
		keys := firstKeys(j)
		has := func(c column) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return r.column(key) == c })
		}
		if has(episodeColumn) && !has(doneColumn) || has(noColumn) || !has(probColumn) && d.kindSoFar() == "" {
			d.holdRows(j)
		} else {
			r.readRows(j)
		}
		return
	}
	for key := range j.Members() {
		header := string(key)
		d.readWhenKnown(j, "transitions."+text.Shorten(key), r.column(header) != noColumn, func(j *text.JSON) { r.readColumn(j, header) })
	}
}

// readWhenKnown reads a value now, if its headers are known. Otherwise the fields kind, columns and features may yet
// come and explain them, so a copy waits for the end of the body.
func (d *Document) readWhenKnown(j *text.JSON, place string, known bool, read func(*text.JSON)) {
	if known {
		read(j)
		return
	}
	held := map[string][]byte{place: copyCells(j, d.limits)}
	d.later = append(d.later, func() error { return parse.Fields(held, parse.Field(place, read)) })
}

// copyCells copies a part of a table, in which pandas writes NaN for an empty cell.
func copyCells(j *text.JSON, limits *input.Limits) []byte {
	j.NaNIsNull = true
	defer func() { j.NaNIsNull = false }()
	return parse.Copy(j, limits)
}

func skipCell(j *text.JSON) {
	if !isEmpty(j) {
		j.Copy(nil, text.MaxToken)
	}
}

// isEmpty reads null or pandas' NaN, if that comes next.
func isEmpty(j *text.JSON) bool { return j.Peek()|0x20 == 'n' && (j.Word("null") || j.Word("NaN")) }

// holdRows reads rows at the end of the body, from a copy in which a log's unread keys can be looked at again.
func (d *Document) holdRows(j *text.JSON) {
	r, list := d.rows, copyCells(j, d.limits)
	d.later = append(d.later, func() error {
		err := parse.Fields(map[string][]byte{r.source: list}, parse.Field(r.source, r.readRows))
		for _, key := range r.ignored {
			r.hold(key, cluesOfList(list, key))
		}
		return err
	})
}

// firstKeys looks ahead at the keys in the first rows of a list.
func firstKeys(j *text.JSON) (keys []string) {
	const enough = 4 << 10
	ahead := j.Ahead(enough)
	peek := text.JSONOf(ahead[:min(len(ahead), enough)])
	for range peek.Items() {
		for key := range peek.Members() {
			keys = append(keys, string(key))
			skipCell(peek)
		}
	}
	return keys
}

func (r *rows) readRows(j *text.JSON) {
	sinks := rowSinks(r, newJSONRows)
	for range j.LongItems(func() int { return text.SplitItems(j, sinks, "}") }) {
		sinks[0].Read(j)
		r.push(&sinks[0].held)
	}
	for _, sink := range sinks {
		r.ignored = append(r.ignored, sink.schema.Names[sink.read:]...)
		for c, header := range sink.found[:sink.read] {
			*r.header(column(c)) = cmp.Or(*r.header(column(c)), header)
		}
	}
}

// jsonRows reads rows that are objects.
type jsonRows struct {
	*rowSink
	schema text.Schema
	found  []string // by column: its header
	read   int      // how many columns are read; a log's other keys follow them
}

func newJSONRows(sink *rowSink) *jsonRows {
	names := slices.Concat(columnNames[:], sink.into.featureNames)
	s := &jsonRows{rowSink: sink, found: make([]string, len(names)), read: len(names)}
	s.schema = text.Schema{Names: names, Find: func(key []byte) (int, error) {
		if c := slices.Index(s.found, string(key)); c >= 0 && len(key) > 0 {
			return c, nil
		}
		c := s.into.column(string(key))
		if c == noColumn && *s.into.isLog && len(s.found) < text.MaxSchema {
			s.schema.Names, s.found = append(s.schema.Names, string(key)), append(s.found, string(key))
			return len(s.found) - 1, nil
		} else if c == noColumn {
			return 0, unknownColumn(string(key))
		}
		s.found[c] = string(key)
		return int(c), nil
	}}
	return s
}

func (s *jsonRows) Keep() { s.push(&s.held) }

func (s *jsonRows) Read(j *text.JSON) {
	r := &s.held
	*r = row{step: mdp.EveryStep, features: r.features}
	if *s.into.isLog { // whose rows may leave these out
		r.next, r.prob, r.moment = mdp.Unrecorded, 1, math.NaN()
	}
	clear(r.features)
	for c := range j.Fields(&s.schema, s.into.required()) {
		switch column(c) {
		case stateColumn:
			r.state = s.states.read(j)
		case actionColumn:
			r.action = s.into.readOptional(s.actions, j)
		case nextColumn:
			r.next = s.into.readOptional(s.states, j)
		case episodeColumn:
			r.episode = s.episodes.read(j)
		case countColumn:
			r.prob = j.Float()
		case probColumn:
			r.prob = readProb(j)
		case rewardColumn, costColumn:
			r.reward = s.into.readValue(j)
		case doneColumn:
			r.done = j.Bool()
		case stepColumn:
			if *s.into.isLog {
				r.moment = readMoment(j)
			} else {
				r.step = readStep(j)
			}
		default:
			if c >= s.read {
				skipCell(j)
			} else {
				r.features[column(c)-featureColumn] = s.into.readValue(j)
			}
		}
	}
}

func readProb(j *text.JSON) float64 {
	p := j.Float()
	if p < 0 {
		j.Failf("the probability %v is negative", p)
	}
	return p
}

// readStep reads a row's t. A column must hold something where a row has none: null, or pandas' NaN.
func readStep(j *text.JSON) int32 {
	if isEmpty(j) {
		return mdp.EveryStep
	}
	return int32(parse.Count(j, 0))
}

func (r *rows) readColumn(j *text.JSON, header string) {
	c, err := r.claim(header)
	if j.Check(err); j.Peek() == '{' {
		j.Expected(`a list (in pandas, use orient="records" or to_dict("list"))`)
	}
	labels := func(into *series.Series[int32], book codebook) {
		readSeries(j, r, into, func(slot int) func(*text.JSON) int32 { return book[slot].read })
	}
	optional := func(into *series.Series[int32], book codebook) {
		readSeries(j, r, into, func(slot int) func(*text.JSON) int32 {
			if !*r.isLog {
				return book[slot].read
			}
			return func(j *text.JSON) int32 { return r.readOptional(book[slot], j) }
		})
	}
	switch c {
	case stateColumn:
		labels(&r.state, r.states)
	case actionColumn:
		optional(&r.action, r.actions)
	case nextColumn:
		optional(&r.next, r.states)
	case episodeColumn:
		labels(&r.episode, r.episodes)
	case countColumn:
		readSeries(j, r, &r.prob, onEveryCore((*text.JSON).Float))
	case probColumn:
		readSeries(j, r, &r.prob, onEveryCore(readProb))
	case rewardColumn, costColumn:
		readSeries(j, r, &r.reward, onEveryCore(r.readValue))
	case doneColumn:
		readSeries(j, r, &r.done, onEveryCore((*text.JSON).Bool))
	case stepColumn:
		if *r.isLog {
			readSeries(j, r, &r.moment, onEveryCore(readMoment))
		} else {
			readSeries(j, r, &r.step, onEveryCore(readStep))
		}
	case noColumn:
		r.hold(header, cluesOfList(copyCells(j, r.limits), ""))
	default:
		readSeries(j, r, &r.features[c-featureColumn], onEveryCore(r.readValue))
	}
}

func onEveryCore[T any](read func(*text.JSON) T) func(int) func(*text.JSON) T {
	return func(int) func(*text.JSON) T { return read }
}

// readSeries reads one of r's columns. reader gives the function for each core.
func readSeries[T comparable](j *text.JSON, r *rows, into *series.Series[T], reader func(slot int) func(*text.JSON) T) {
	sinks := make([]*scalarSink[T], text.Pieces())
	for slot := range sinks {
		sinks[slot] = &scalarSink[T]{into: into, read: reader(slot)}
		sinks[slot].Meter = into.Meter
	}
	expected := max(r.state.Len(), r.action.Len(), r.next.Len(), r.prob.Len())
	split := func() int {
		if into.Len() >= series.Block {
			r.limits.Expect(expected, into)
			expected = 0
		}
		return text.SplitItems(j, sinks, "")
	}
	for range j.LongItems(split) {
		into.Push(sinks[0].read(j))
	}
}

// scalarSink collects the part of a column that one core parses.
type scalarSink[T comparable] struct {
	series.Series[T]
	into *series.Series[T]
	read func(*text.JSON) T
	held T
	_    [64]byte // keeps another core's sink out of this one's cache lines
}

func (s *scalarSink[T]) Read(j *text.JSON) { s.held = s.read(j) }
func (s *scalarSink[T]) Keep()             { s.Push(s.held) }
func (s *scalarSink[T]) Settle(keep bool)  { settle(s.into, &s.Series, keep) }
