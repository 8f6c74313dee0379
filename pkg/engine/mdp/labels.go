package mdp

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Labels says what users call the members of a finite set. With neither Names nor IDs, a member is
// known by its index.
type Labels struct {
	Count int
	Names []string
	IDs   []int64   // ascending integers that do not run from 0 without gaps
	Reals []float64 // with Names, where those are the texts of numbers; see Numbered and Truths

	lookup   *nameLookup      // set by Named; without it a search by name is linear
	describe func(int) string // set by Described
}

type nameLookup struct {
	index   map[string]int32
	numeric bool // some name is an integer

	sorting sync.Once
	byParts map[string]int32 // by partsKey; -1 where two names share one
}

// Named returns labels that find a name in constant time. It refuses a name that comes twice.
func Named(names []string) (Labels, error) {
	lookup := &nameLookup{index: make(map[string]int32, len(names)), numeric: slices.ContainsFunc(names, isInteger)}
	for i, name := range names {
		if lookup.index[name] = int32(i); len(lookup.index) <= i {
			return Labels{}, Invalidf("the name %q comes twice", name)
		}
	}
	return Labels{Count: len(names), Names: names, lookup: lookup}, nil
}

// Described returns labels that are known by index, but that a message quotes as describe does. It is for a model
// that stands in for the user's own.
func Described(count int, describe func(i int) string) Labels {
	return Labels{Count: count, describe: describe}
}

// Text returns member i as a user would write it.
func (l *Labels) Text(i int) string {
	switch {
	case l.Names != nil:
		return l.Names[i]
	case l.IDs != nil:
		return strconv.FormatInt(l.IDs[i], 10)
	}
	return strconv.Itoa(i)
}

// Quote returns member i for use in a message: a name is in quotation marks.
func (l *Labels) Quote(i int) string {
	if l.describe != nil {
		return l.describe(i)
	}
	if l.Names != nil && l.Reals == nil {
		return strconv.Quote(l.Names[i])
	}
	return l.Text(i)
}

// Index finds the member that a user wrote as text: a name, or else an integer as for Number.
func (l *Labels) Index(text string) (int, bool) {
	if i, ok := l.name(text); ok {
		return i, true
	}
	if l.lookup != nil && strings.Contains(text, "=") {
		return l.byParts(text)
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return l.Number(n)
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil && l.Reals != nil {
		position, ok := NewScale(l).Position(x, false)
		return int(position), ok
	}
	if l.AreTruths() { // as Python and spreadsheets write them
		return l.name(strings.ToLower(text))
	}
	return 0, false
}

// Number finds the member that a user wrote as an integer. That is an id where there are IDs, a
// name where some name is an integer, and otherwise an index. No integer has two meanings.
func (l *Labels) Number(n int64) (int, bool) {
	switch {
	case l.IDs != nil:
		return slices.BinarySearch(l.IDs, n)
	case l.Reals != nil:
		position, ok := NewScale(l).Position(float64(n), false)
		return int(position), ok
	case l.numeric():
		return l.name(strconv.FormatInt(n, 10))
	}
	return int(n), 0 <= n && n < int64(l.Count)
}

// Positional reports whether Number takes every integer as an index.
func (l *Labels) Positional() bool { return l.IDs == nil && l.Reals == nil && !l.numeric() }

// Bytes is the memory that the labels hold.
func (l *Labels) Bytes() int64 {
	const perName = 56 // the string's header and its entry in the lookup
	total := 8*int64(len(l.IDs)+len(l.Reals)) + perName*int64(len(l.Names))
	for _, name := range l.Names {
		total += int64(len(name))
	}
	return total
}

func (l *Labels) name(text string) (int, bool) {
	if l.lookup != nil {
		i, ok := l.lookup.index[text]
		return int(i), ok
	}
	i := slices.Index(l.Names, text)
	return i, i >= 0
}

func (l *Labels) numeric() bool {
	if l.lookup != nil {
		return l.lookup.numeric
	}
	return slices.ContainsFunc(l.Names, isInteger)
}

// isInteger reports whether text is an integer as Text would write it.
func isInteger(text string) bool {
	if text == "" || text[0] > '9' {
		return false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == text
}

// complete fills in Count and the lookup, and checks the labels of the set called field.
func (l *Labels) complete(field string, limit int) (err error) {
	switch {
	case l.Names != nil && l.lookup == nil:
		if *l, err = Named(l.Names); err != nil {
			return Invalidf("%s: %v", field, err)
		}
	case l.IDs != nil:
		l.Count = len(l.IDs)
		for i := 1; i < l.Count; i++ {
			if l.IDs[i-1] >= l.IDs[i] {
				return Invalidf("%s: ids must ascend, but %d follows %d", field, l.IDs[i], l.IDs[i-1])
			}
		}
	}
	if l.Count < 1 {
		return Invalidf("%s: there must be at least one", field)
	}
	if l.Count > limit {
		return TooLargef("%s: %d is more than the limit of %d", field, l.Count, limit)
	}
	return nil
}
