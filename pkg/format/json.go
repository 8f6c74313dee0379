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
		text.LongList(j, rowSinks(r, d.limits, newJSONRows))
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
		readSeries(j, into, func(slot int) func(*text.JSON) int32 { return book[slot].read })
	}
	switch c {
	case stateColumn:
		labels(&r.state, r.states)
	case actionColumn:
		labels(&r.action, r.actions)
	case nextColumn:
		labels(&r.next, r.states)
	case probColumn:
		readSeries(j, &r.prob, onEveryCore(readProb))
	case rewardColumn:
		readSeries(j, &r.reward, onEveryCore((*text.JSON).Float))
	case doneColumn:
		readSeries(j, &r.done, onEveryCore((*text.JSON).Bool))
	case stepColumn:
		readSeries(j, &r.step, onEveryCore(readStep))
	default:
		j.FailUnknown(columnNames)
	}
}

func onEveryCore[T any](read func(*text.JSON) T) func(int) func(*text.JSON) T {
	return func(int) func(*text.JSON) T { return read }
}

// readSeries reads a long list of scalars. reader gives the function for each core.
func readSeries[T comparable](j *text.JSON, into *series.Series[T], reader func(slot int) func(*text.JSON) T) {
	sinks := make([]*scalarSink[T], text.Pieces())
	for slot := range sinks {
		sinks[slot] = &scalarSink[T]{into: into, read: reader(slot)}
		sinks[slot].Meter = into.Meter
	}
	text.LongList(j, sinks)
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

// readP reads a P of either kind. The kind may come after it, so its brackets decide how.
func (d *document) readP(j *text.JSON) {
	const tupleDepth = 4
	if brackets := nesting(j); !isKeyed(brackets) && len(brackets) < tupleDepth && !d.saysGymnasium() {
		d.tensors["P"] = readTensor(j, d.limits)
		return
	}
	r := newRows(d.limits, "P")
	// A dense P may have its actions first, so its first two levels share one codebook.
	d.rows, r.keyed, r.actions = r, true, r.states
	codes := r.states[0]
	eachCode(j, codes, func(state int32) {
		r.declared = append(r.declared, state)
		d.limits.memory.Add(8)
		eachCode(j, codes, func(action int32) { r.readOutcomes(j, row{state: state, action: action, step: mdp.EveryStep}) })
	})
}

func (d *document) saysGymnasium() bool { return string(d.fields["kind"]) == `"gymnasium"` }

// eachCode reads an object or a list, and gives read the code of each key or position.
func eachCode(j *text.JSON, codes *dictionary, read func(code int32)) {
	if j.Peek() == '{' {
		for key := range j.Members() {
			read(codes.text(key, '.'))
		}
		return
	}
	for i := range j.Items() {
		read(int32(i))
	}
}

// readOutcomes reads one pair's outcomes: Gymnasium's tuples, or probabilities by next state.
func (r *rows) readOutcomes(j *text.JSON, o row) {
	before, positional := r.state.Len(), j.Peek() == '['
	eachCode(j, r.states[0], func(next int32) {
		if positional && j.Peek() == '[' {
			r.readTuple(j, &o)
		} else if o.next, o.prob = next, readProb(j); r.tuples {
			j.Failf("expected [prob, next, reward, terminated]")
		}
		r.push(&o)
	})
	if r.state.Len() == before && positional {
		o.next = o.state // an outcome that cannot happen, so that the action still counts
		r.push(&o)
	}
}

func (r *rows) readTuple(j *text.JSON, o *row) {
	r.tuples = true
	n := 0
	for i := range j.Items() {
		switch n++; i {
		case 0:
			o.prob = readProb(j)
		case 1:
			o.next = r.states[0].read(j)
		case 2:
			o.reward = j.Float()
		case 3:
			o.done = j.Bool()
		default:
			j.Failf("an outcome has only four entries")
		}
	}
	if n != 4 {
		j.Failf("expected [prob, next, reward, terminated], found %d entries", n)
	}
}
