package parse

import (
	"bytes"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/input"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// ReadValues reads a set as [ReadLabels] does, but its members may be any numbers, or truths.
func ReadValues(j *text.JSON, l *input.Limits) (values mdp.Labels) {
	list := Copy(j, l)
	own := text.JSONOf(list)
	if own.Peek() != '[' || slices.Contains(list, '"') || len(list) == len("[]") {
		values = ReadLabels(own, mdp.MaxValues)
	} else if bytes.Contains(list, []byte("true")) || bytes.Contains(list, []byte("false")) {
		var err error
		values, err = mdp.Truths(List(own, (*text.JSON).Bool))
		own.Check(err)
	} else if numbers := List(own, (*text.JSON).Float); !own.Failed() {
		var err error
		values, err = mdp.Numbered(numbers)
		own.Check(err)
	}
	j.Check(own.End(""))
	return values
}

// Entry returns the reader of a table's entries, which gives NaN for null. A table of a set's values has those as of: a
// name stands for its position. Any other table has nil, and may hold true and false.
func Entry(of *mdp.Labels) func(*text.JSON) float64 {
	return func(j *text.JSON) float64 {
		switch c := j.Peek(); {
		case c == 'n' && j.Word("null"):
			return math.NaN()
		case c == 't' && j.Word("true"):
			return 1
		case c == 'f' && j.Word("false"):
			return 0
		case c == '"' && of != nil && of.Names != nil && of.Reals == nil:
			return float64(SetOf(of, "value").Read(j))
		}
		return j.Float()
	}
}
