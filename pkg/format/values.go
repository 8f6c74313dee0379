package format

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// readObject reads an object that may have just the given fields, each once, and must have the
// first few.
func readObject(j *text.JSON, required int, fields ...field) {
	var seen uint64
	for key := range j.Members() {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == string(key) })
		switch {
		case i < 0:
			names := make([]string, len(fields))
			for k, f := range fields {
				names[k] = f.name
			}
			j.FailUnknown(names)
		case seen&(1<<i) != 0:
			j.Failf("the field is given twice")
		default:
			seen |= 1 << i
			fields[i].read(j)
		}
	}
	for i, f := range fields[:required] {
		if seen&(1<<i) == 0 {
			j.Failf("the field %s is missing", f.name)
		}
	}
}

// check records err, if there is one, as a fault in the value being read.
func check(j *text.JSON, err error) {
	if fault, ok := errors.AsType[*mdp.InputError](err); ok {
		j.Fail(fault)
	}
}

// readList reads a list of anything. An empty one is not nil.
func readList[T any](j *text.JSON, read func(*text.JSON) T) []T {
	list := []T{}
	for range j.Items() {
		list = append(list, read(j))
	}
	return list
}

// readCount reads a whole number that is at least low and fits 32 bits.
func readCount(j *text.JSON, low int) int {
	n := j.Int()
	if n < int64(low) || n > math.MaxInt32 {
		j.Failf("%d is not between %d and %d", n, low, math.MaxInt32)
	}
	return int(n)
}

func readHorizon(j *text.JSON) int {
	if j.Word(`"infinite"`) || j.Word(`"Infinity"`) || j.Word("Infinity") {
		return infer.Infinite
	}
	if j.Peek() == '"' {
		j.Expected(`a number of decisions or "infinite"`)
	}
	return readCount(j, 0)
}

func readDiscount(j *text.JSON) float64 {
	discount := j.Float()
	if discount < 0 || discount > 1 {
		j.Failf("%v is not between 0 and 1", discount)
	}
	return discount
}

// readLabels reads a set: a count, or a list of names or ids.
func readLabels(j *text.JSON, limit int) mdp.Labels {
	if j.Peek() != '[' {
		count := j.Int()
		if count < 1 {
			j.Failf("there must be at least one")
		} else if count > int64(limit) {
			check(j, mdp.TooLargef("%d is more than the limit of %d", count, limit))
		}
		return mdp.Labels{Count: int(count)}
	}
	list := readList(j, readLabel)
	if len(list) == 0 {
		j.Failf("there must be at least one")
	}
	labels, err := labelsOf(list)
	check(j, err)
	return labels
}

func readLabel(j *text.JSON) label {
	switch j.Peek() {
	case '"':
		return label{name: j.Text(), named: true}
	case '[', '{', 't', 'f':
		j.Expected("a name or a whole number")
	}
	return label{id: j.Int()}
}

// set is a finite set, with what to call one of its members in a message.
type set struct {
	*mdp.Labels
	noun string
}

// read reads a member, by name or by number.
func (s set) read(j *text.JSON) int {
	i, err := s.find(readLabel(j))
	check(j, err)
	return i
}

func (s set) readList(j *text.JSON) []int32 {
	return readList(j, func(j *text.JSON) int32 { return int32(s.read(j)) })
}

func (s set) find(l label) (int, error) {
	var i int
	var ok bool
	if l.named {
		if i, ok = s.Index(l.name); !ok {
			i, ok = s.Index(norm.NFC.String(l.name))
		}
		if name, marked := strings.CutPrefix(l.name, "'"); !ok && marked { // as a table's CSV marks text
			i, ok = s.Index(name)
		}
	} else {
		i, ok = s.Number(l.id)
	}
	if ok {
		return i, nil
	}
	const shown = 5
	members := make([]string, min(s.Count, shown))
	for i := range members {
		members[i] = text.Shorten([]byte(s.Quote(i)))
	}
	if s.Count > shown {
		members[shown-2], members[shown-1] = "…", text.Shorten([]byte(s.Quote(s.Count-1)))
	}
	return 0, mdp.Invalidf("%s is not among the %d %ss (%s)", l.quote(), s.Count, s.noun, strings.Join(members, ", "))
}

// each reads a list with an entry for every member, or an object keyed by some of them.
func (s set) each(j *text.JSON, read func(member int)) {
	if j.Peek() == '{' {
		seen := map[int]bool{}
		for key := range j.Members() {
			i, err := s.find(label{name: string(key), named: true})
			if check(j, err); seen[i] {
				j.Failf("the %s is given twice", s.noun)
			}
			if seen[i] = true; !j.Failed() {
				read(i)
			}
		}
		return
	}
	n := 0
	for i := range j.Items() {
		if n++; i < s.Count {
			read(i)
		} else {
			j.Failf("there are only %d %ss", s.Count, s.noun)
		}
	}
	if n != s.Count {
		j.Failf("%d entries for %d %ss", n, s.Count, s.noun)
	}
}

// readNumbers reads a table with an axis for each set, row-major. What an object leaves out is absent.
func readNumbers(j *text.JSON, l *limits, absent float64, axes ...set) []float64 {
	const huge = 1 << 56 // past any memory limit, and safe from overflow
	size := 1
	for _, axis := range axes {
		size = min(size, huge/axis.Count) * axis.Count
	}
	if check(j, l.reserve(8*size, "the table")); j.Failed() {
		return nil
	}
	table := slices.Repeat([]float64{absent}, size)
	fillNumbers(j, table, axes)
	return table
}

func fillNumbers(j *text.JSON, table []float64, axes []set) {
	if len(axes) == 1 {
		axes[0].each(j, func(i int) { table[i] = j.Float() })
		return
	}
	stride := len(table) / axes[0].Count
	axes[0].each(j, func(i int) { fillNumbers(j, table[i*stride:(i+1)*stride], axes[1:]) })
}

// nesting returns the brackets that are open at the next value's deepest point before its first scalar.
func nesting(j *text.JSON) (deepest []byte) {
	const enough = 1 << 10
	ahead := j.Ahead(enough)
	peek := text.JSONOf(ahead[:min(len(ahead), enough)])
	var open []byte
	for len(open) > 0 || deepest == nil {
		switch c := peek.Peek(); {
		case c == '[' || c == '{':
			if open = append(open, c); len(open) > len(deepest) {
				deepest = slices.Clone(open)
			}
		case len(open) > 0 && (c == ']' || c == '}'):
			open = open[:len(open)-1]
		case c != ',' || len(open) == 0:
			return deepest
		}
		if peek.Word(string(peek.Peek())); bytes.HasSuffix(open, []byte{'{'}) && peek.Peek() == '"' {
			peek.Bytes()
			peek.Word(":")
		}
	}
	return deepest
}

func isKeyed(brackets []byte) bool { return bytes.ContainsRune(brackets, '{') }

// label is a member of a set as a user wrote it.
type label struct {
	name  string
	id    int64
	named bool
}

func (l label) text() string {
	if l.named {
		return l.name
	}
	return strconv.FormatInt(l.id, 10)
}

func (l label) quote() string {
	if l.named {
		return strconv.Quote(text.Shorten([]byte(l.name)))
	}
	return l.text()
}

// labelsOf returns a set in the given order. Integers are indices or ids if they ascend, and
// otherwise names.
func labelsOf(list []label) (mdp.Labels, error) {
	ids := make([]int64, len(list))
	for i, l := range list {
		if ids[i] = l.id; l.named || i > 0 && l.id <= ids[i-1] {
			names := make([]string, len(list))
			for k, l := range list {
				names[k] = l.text()
			}
			return mdp.Named(names)
		}
	}
	if len(ids) > 0 && ids[0] == 0 && ids[len(ids)-1] == int64(len(ids)-1) {
		return mdp.Labels{Count: len(ids)}, nil
	}
	return mdp.Labels{Count: len(ids), IDs: ids}, nil
}
