package mdp

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
)

// Numbered returns the labels of a set of numbers. Integers that ascend are indices or ids.
func Numbered(numbers []float64) (Labels, error) {
	ids, whole := make([]int64, len(numbers)), true
	for i, x := range numbers {
		if notFinite(x) {
			return Labels{}, Invalidf("%v is not a value", x)
		}
		ids[i] = int64(x)
		whole = whole && math.Abs(x) <= 1<<53 && float64(ids[i]) == x && (i == 0 || ids[i] > ids[i-1])
	}
	if n := len(ids); whole && n > 0 && ids[0] == 0 && ids[n-1] == int64(n-1) {
		return Labels{Count: n}, nil
	} else if whole {
		return Labels{Count: n, IDs: ids}, nil
	}
	names := make([]string, len(numbers))
	for i, x := range numbers {
		names[i] = strconv.FormatFloat(x+0, 'f', -1, 64) // the sum turns -0 into 0
	}
	l, err := Named(names)
	if err != nil {
		return l, Invalidf("a value comes twice")
	}
	l.Reals = numbers
	return l, nil
}

// Truths returns the labels of false and true in some order. They count as the numbers 0 and 1.
func Truths(values []bool) (Labels, error) {
	names, numbers := make([]string, len(values)), make([]float64, len(values))
	for i, value := range values {
		if names[i] = strconv.FormatBool(value); value {
			numbers[i] = 1
		}
	}
	l, err := Named(names)
	l.Reals = numbers
	return l, err
}

var falseAndTrue, _ = Truths([]bool{false, true})

// Shown returns the values of a variable or a control as replies give them.
func (l *Labels) Shown(boolean bool) Labels {
	if boolean {
		return falseAndTrue
	}
	return *l
}

// AreTruths reports whether the labels came from [Truths].
func (l *Labels) AreTruths() bool {
	return len(l.Reals) > 0 && (l.Names[0] == "false" || l.Names[0] == "true")
}

// Scale finds where a number lies among a set's values. A name stands for its position.
type Scale struct {
	labels  *Labels
	numbers []float64 // ascending; nil where they are the positions
	order   []int     // the position of each of them, unless they were given in that order
}

// NewScale returns the scale of l.
func NewScale(l *Labels) *Scale {
	s := &Scale{labels: l, numbers: l.Reals}
	for _, id := range l.IDs {
		s.numbers = append(s.numbers, float64(id))
	}
	if !slices.IsSorted(s.numbers) {
		s.numbers, s.order = slices.Clone(s.numbers), make([]int, l.Count)
		floats.Argsort(s.numbers, s.order)
	}
	return s
}

// Ordered reports whether the values are numbers that ascend.
func (s *Scale) Ordered() bool { return s.order == nil && !s.named() }

func (s *Scale) named() bool { return s.labels.Names != nil && s.labels.Reals == nil }

func (s *Scale) number(i int) float64 {
	if s.numbers == nil {
		return float64(i)
	}
	return s.numbers[i]
}

// below returns the lower of the two neighbours that x lies between, or is nearest to.
func (s *Scale) below(x float64) int {
	i := int(min(max(x, 0), float64(s.labels.Count)))
	if s.numbers != nil {
		i, _ = slices.BinarySearch(s.numbers, x)
		i--
	}
	return max(0, min(i, s.labels.Count-2))
}

// Position returns the position of the value x, allowing for rounding. With split, a number between two values lies
// at that fraction of the way between their positions. It returns 0 and false for any other.
func (s *Scale) Position(x float64, split bool) (position float64, ok bool) {
	const slack = 1e-9 // of the gap: far above the rounding of a few operations, and far below any real difference
	if math.IsNaN(x) {
		return 0, false
	}
	i := s.below(x)
	gap := max(1, math.Abs(s.number(i)))
	if s.labels.Count > 1 {
		gap = s.number(i+1) - s.number(i)
	}
	switch share := (x - s.number(i)) / gap; {
	case math.Abs(share) <= slack:
	case s.labels.Count == 1:
		return 0, false
	case math.Abs(share-1) <= slack:
		i++
	case split && 0 < share && share < 1:
		return float64(i) + share, true
	default:
		return 0, false
	}
	if s.order != nil {
		i = s.order[i]
	}
	return float64(i), true
}

// Miss says, after "it is", why x has no position.
func (s *Scale) Miss(x float64) string {
	first, last := s.number(0), s.number(s.labels.Count-1)
	switch {
	case s.named():
		return "not one of the values"
	case math.IsNaN(x):
		return "NaN"
	case x < first || x > last:
		return fmt.Sprintf("%v, but the values run from %v to %v", x, first, last)
	}
	i := s.below(x)
	return fmt.Sprintf("%v, which lies between the values %v and %v", x, s.number(i), s.number(i+1))
}
