package mdp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/internal/lazy"
)

// Grid holds a factored model's equations as tables. One step draws the shocks, independently given the state and
// the action, and each variable's next value is then a function of all three.
//
// An axis is a variable, a control or a shock. They are numbered together, in that order.
type Grid struct {
	Axes                []Axis
	Variables, Controls int // how many of the axes are each

	Start [][]float64 // by variable: the probability of each value at step 0
	// Next holds, by variable, the position of its next value. At i + f that is value i+1 with probability f, else value i.
	Next []Factor
	Laws []Factor // by shock: its probabilities; the last axis is its own

	Rewards         []Factor // summed; -Inf bars the action, and is found only in terms that read no shock
	TerminalRewards []Factor // summed; they read variables alone
	Limits          []Limit[Factor]

	FeatureNames []string
	Features     []Factor // by name

	expanded lazy.Value[*Factored]
}

// Axis is a variable, a control or a shock.
type Axis struct {
	Name   string
	Values Labels
}

// Factor is a row-major table over some of a grid's axes, which ascend.
type Factor struct {
	Over []int32
	Data []float64
}

// Axes returns a grid that has m's variables and controls, for the methods that need no more.
func (m *Factored) Axes() *Grid {
	g := &Grid{Variables: len(m.Variables), Controls: len(m.Controls)}
	for _, v := range m.Variables {
		g.Axes = append(g.Axes, Axis{v.Name, v.Values})
	}
	for _, c := range m.Controls {
		g.Axes = append(g.Axes, Axis{c.Name, c.Values})
	}
	return g
}

// MaxCells is the most entries in one factor, which keeps positions within 32 bits.
const MaxCells = 1<<31 - 1

// Span returns the axes from lo to hi-1.
func Span(lo, hi int) []int32 {
	over := make([]int32, hi-lo)
	for i := range over {
		over[i] = int32(lo + i)
	}
	return over
}

// Union returns the axes that are in any of the lists, ascending.
func Union[T cmp.Ordered](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// FirstShock returns the number of the first axis that is a shock.
func (g *Grid) FirstShock() int { return g.Variables + g.Controls }

// Cut parts ascending axes into those before the given one, and the rest.
func Cut(over []int32, axis int) (before, rest []int32) {
	i, _ := slices.BinarySearch(over, int32(axis))
	return over[:i:i], over[i:]
}

// Size returns the number of an axis's values.
func (g *Grid) Size(axis int32) int { return g.Axes[axis].Values.Count }

// Cells returns the number of joint values of some axes, which may be past any integer.
func (g *Grid) Cells(over []int32) float64 {
	cells := 1.0
	for _, axis := range over {
		cells *= float64(g.Size(axis))
	}
	return cells
}

// Stride returns the distance between an axis's values in a table over the axes of, or 0 if it is not among them.
func (g *Grid) Stride(axis int32, of []int32) int {
	i := slices.Index(of, axis)
	if i < 0 {
		return 0
	}
	return int(g.Cells(of[i+1:]))
}

// Offsets returns, for each joint value of over, its position in a table over the axes of, with that table's other
// axes at 0. So the offsets of disjoint sets of axes add. Neither list need ascend.
func (g *Grid) Offsets(over, of []int32) []int32 {
	offsets, filled := make([]int32, int(g.Cells(over))), 1
	for _, axis := range slices.Backward(over) {
		stride, block := int32(g.Stride(axis, of)), offsets[:filled]
		for value := 1; value < g.Size(axis); value++ {
			to := offsets[value*filled:][:filled]
			for i, offset := range block {
				to[i] = offset + int32(value)*stride
			}
		}
		filled *= g.Size(axis)
	}
	return offsets
}

// Position returns the place in a table over some axes of the values at, which are by axis.
func (g *Grid) Position(over, at []int32) (cell int) {
	for _, axis := range over {
		cell = cell*g.Size(axis) + int(at[axis])
	}
	return cell
}

// Locate is the inverse of Position. It leaves the other axes of at as they are.
func (g *Grid) Locate(over []int32, cell int, at []int32) {
	for _, axis := range slices.Backward(over) {
		at[axis], cell = int32(cell%g.Size(axis)), cell/g.Size(axis)
	}
}

// Place names a joint value of some axes in a message.
func (g *Grid) Place(over []int32, cell int) string {
	at := make([]int32, len(g.Axes))
	g.Locate(over, cell, at)
	return g.placeAt(over, at)
}

func (g *Grid) placeAt(over, at []int32) string {
	if len(over) == 0 {
		return "every state"
	}
	parts := make([]string, len(over))
	for i, axis := range over {
		parts[i] = g.Axes[axis].Name + " = " + g.Axes[axis].Values.Quote(int(at[axis]))
	}
	return strings.Join(parts, ", ")
}

// Law returns the probabilities of the shock that has this axis.
func (g *Grid) Law(axis int32) Factor { return g.Laws[int(axis)-g.FirstShock()] }

// Given returns the variables and controls on which a table over these axes depends, itself or through its shocks'
// probabilities, and then those shocks.
func (g *Grid) Given(over []int32) (given, shocks []int32) {
	given, shocks = Cut(over, g.FirstShock())
	for _, shock := range shocks {
		parents, _ := Cut(g.Law(shock).Over, g.FirstShock())
		given = Union(given, parents)
	}
	return given, shocks
}

// Draws reads, for each joint value of some variables and controls, the chances of some shocks and the entries of
// some factors at each joint value of those shocks. It serves one goroutine.
type Draws struct {
	laws, factors []drawn
	chances       []float64
}

type drawn struct {
	data         []float64
	given, shock []int32
}

// NewDraws returns the draws of shocks under given, which between them hold all that the laws and the factors read.
func (g *Grid) NewDraws(given, shocks []int32, factors ...Factor) *Draws {
	index := func(f Factor) drawn { return drawn{f.Data, g.Offsets(given, f.Over), g.Offsets(shocks, f.Over)} }
	d := &Draws{chances: make([]float64, int(g.Cells(shocks)))}
	for _, shock := range shocks {
		d.laws = append(d.laws, index(g.Law(shock)))
	}
	for _, f := range factors {
		d.factors = append(d.factors, index(f))
	}
	return d
}

// Chances returns the probability of each draw at a cell of the given axes, in a slice that the next call overwrites.
func (d *Draws) Chances(cell int) []float64 {
	for z := range d.chances {
		d.chances[z] = 1
	}
	for _, law := range d.laws {
		row := law.data[law.given[cell]:]
		for z, offset := range law.shock {
			d.chances[z] *= row[offset]
		}
	}
	return d.chances
}

// At returns the entry of the k-th factor at a cell and a draw.
func (d *Draws) At(k, cell, draw int) float64 {
	f := &d.factors[k]
	return f.data[f.given[cell]+f.shock[draw]]
}

// Mean returns f's expectation over its shocks. It is f itself if that reads none.
func (g *Grid) Mean(f Factor) Factor {
	given, shocks := g.Given(f.Over)
	if len(shocks) == 0 {
		return f
	}
	mean, draws := Factor{given, make([]float64, int(g.Cells(given)))}, g.NewDraws(given, shocks, f)
	for cell := range mean.Data {
		for z, p := range draws.Chances(cell) {
			if p > 0 {
				mean.Data[cell] += p * draws.At(0, cell, z)
			}
		}
	}
	return mean
}

// Spread reports whether more than one state may be the first.
func (g *Grid) Spread() bool {
	return slices.ContainsFunc(g.Start, func(chances []float64) bool { return slices.Max(chances) < 1 })
}

func (g *Grid) bytes() (total int64) {
	tables := slices.Concat(g.Next, g.Laws, g.Rewards, g.TerminalRewards, g.Features)
	for _, l := range g.Limits {
		tables = append(tables, l.Terms...)
	}
	for _, f := range tables {
		total += 8 * int64(len(f.Data))
	}
	for _, axis := range g.Axes {
		total += axis.Values.Bytes() + 8*int64(axis.Values.Count)
	}
	return total
}
