package format

import (
	"bufio"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/series"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

func readJSON(d *document, r *bufio.Reader, _ map[string]string) error {
	j := openJSON(r)
	d.readObject(j)
	return j.End("")
}

// readObject reads a model's JSON.
func (d *document) readObject(j *text.JSON) {
	if j.Peek() != '{' {
		j.Expected(`a model, such as {"kind": "tabular", "transitions": [...]}`)
	}
	for key := range j.Members() {
		name := string(key)
		if columnNamed(name) != noColumn {
			j.Failf(`unknown field; a table of outcomes goes inside a model, as in {"kind": "tabular", "transitions": [...]}`)
		} else if !isField(name) {
			j.Failf("unknown field")
		}
		check(j, d.declare(name))
		switch {
		case j.Failed():
		case name == "transitions":
			d.readTransitions(j)
		case name == "P":
			d.readP(j)
		case name == "R" && !isKeyed(nesting(j)):
			d.tensors[name] = readTensor(j, d.limits)
		default:
			d.fields[name] = copyValue(j, d.limits)
		}
	}
}

// copyValue keeps a value for later, as compact JSON.
func copyValue(j *text.JSON, l *limits) []byte {
	value := j.Copy(nil, int(l.maxMemory-l.memory.Load())/copyFactor)
	l.memory.Add(int64(len(value)))
	return value
}

// copyFactor leaves room for a copied value to grow, and to be parsed.
const copyFactor = 4

func (d *document) readTransitions(j *text.JSON) {
	r := newRows(d.limits, "transitions")
	if d.rows = r; j.Peek() != '{' {
		sinks := rowSinks(r, newJSONRows)
		for range j.LongItems(func() int { return text.SplitItems(j, sinks, "}") }) {
			sinks[0].Read(j)
			r.push(&sinks[0].held)
		}
		return
	}
	var given []column
	for key := range j.Members() {
		c := columnNamed(string(key))
		if slices.Contains(given, c) {
			j.Failf("the column is given twice")
		} else if c != noColumn && j.Peek() == '{' {
			j.Expected(`a list (in pandas, use orient="records" or to_dict("list"))`)
		}
		given = append(given, c)
		r.readColumn(j, c)
	}
	check(j, r.checkLengths(given))
}

// jsonRows reads rows that are objects.
type jsonRows struct {
	*rowSink
	schema text.Schema
}

func newJSONRows(s *rowSink) *jsonRows { return &jsonRows{s, text.Schema{Names: columnNames}} }

func (s *jsonRows) Keep() { s.push(&s.held) }

func (s *jsonRows) Read(j *text.JSON) {
	r := &s.held
	*r = row{step: mdp.EveryStep}
	for c := range j.Fields(&s.schema, requiredColumns) {
		switch column(c) {
		case stateColumn:
			r.state = s.states.read(j)
		case actionColumn:
			r.action = s.actions.read(j)
		case nextColumn:
			r.next = s.states.read(j)
		case probColumn:
			r.prob = readProb(j)
		case rewardColumn:
			r.reward = j.Float()
		case doneColumn:
			r.done = j.Bool()
		case stepColumn:
			r.step = readStep(j)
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
	if j.Peek()|0x20 == 'n' && (j.Word("null") || j.Word("NaN")) {
		return mdp.EveryStep
	}
	return int32(readCount(j, 0))
}

func (r *rows) readColumn(j *text.JSON, c column) {
	labels := func(into *series.Series[int32], book codebook) {
		readSeries(j, r, into, func(slot int) func(*text.JSON) int32 { return book[slot].read })
	}
	switch c {
	case stateColumn:
		labels(&r.state, r.states)
	case actionColumn:
		labels(&r.action, r.actions)
	case nextColumn:
		labels(&r.next, r.states)
	case probColumn:
		readSeries(j, r, &r.prob, onEveryCore(readProb))
	case rewardColumn:
		readSeries(j, r, &r.reward, onEveryCore((*text.JSON).Float))
	case doneColumn:
		readSeries(j, r, &r.done, onEveryCore((*text.JSON).Bool))
	case stepColumn:
		readSeries(j, r, &r.step, onEveryCore(readStep))
	default:
		j.FailUnknown(columnNames)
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
			r.limits.expect(expected, into)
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
