// Package circuit simulates a factored model as a circuit of lookup tables. Each table keeps its
// current index, so a change of one variable or control costs one addition for each table that reads
// it, and all the actions of a state are tried for little more than the cost of one step.
package circuit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Circuit is a compiled model. It never changes; a [Machine] runs it.
//
// A signal is a variable of the model or the result of a gate. An output is a table that no other
// reads. The first outputs are the features: the probability of each next value, other than the
// initial one, of each variable that can affect a reward or a constraint.
type Circuit struct {
	model *mdp.Factored

	signals []signal
	first   [expr.Next + 2]int32 // each role's first signal, then the gates'
	gates   []gate
	codes   []int32 // the gates' tables

	outputs []int32 // where each starts in tables, or ^signal if it is a computed gate's result
	tables  []float32

	features int
	rewards  span // expected, given the state and the action
	barriers span // each is 0 where its constraint holds, and otherwise a whole number above
	terminal span
	late     span // rewards too tangled to average, paid once the step is drawn
	stake    float32
	unit     float64 // of every reward
	wage     float64 // what the model pays at every step beyond the circuit's rewards, in that unit

	variables, noises []draw
	coins             []assignment // the first variables, which have two values and read no noise, at their usual values
	dice              []draw       // the other variables

	moves  []move
	listed bool // each move is a whole action
}

type signal struct {
	values         []float64 // what each code stands for; nil if there are too many to list
	gates, outputs []link    // its readers
	steered        bool      // some control reaches it
}

// link says how far a table's index moves when a signal's code rises by one.
type link struct{ to, stride int32 }

func (l link) compare(other link) int { return cmp.Compare(l.to, other.to) }

// gate is a table of codes or, where that would be too large, a node computed from signals.
type gate struct {
	start  int32
	node   *expr.Node // its Args count through inputs
	inputs []int32
}

// span is a range of outputs.
type span struct{ from, to int32 }

func (s span) empty() bool { return s.from == s.to }

func (s span) holds(o int32) bool { return s.from <= o && o < s.to }

// draw is a random variable, which takes the value usual unless it takes one of the others.
type draw struct {
	index, usual int32
	feature      int32 // of its first other value
	chances      span  // of the others, in order
}

// Variables lists those of m that can affect a reward or a constraint, in the order that is quickest to draw.
func Variables(m *mdp.Factored) []int32 {
	return structure.CoinsFirst(m, structure.Marked(structure.Relevant(m)))
}

// Compile builds the circuit of m, with the features of the given variables in that order. They must include all
// that matter. If ctx ends first it returns ctx's error.
func Compile(ctx context.Context, m *mdp.Factored, variables []int32) (*Circuit, error) {
	c := &Circuit{model: m, unit: rewardUnit(m)}
	c.declare()
	source, err := newSource(ctx, m, variables, c.unit)
	if err != nil {
		return nil, err
	}
	if err := c.addOutputs(ctx, source); err != nil {
		return nil, err
	}
	if err := c.listMoves(ctx, source.pinned); err != nil {
		return nil, err
	}
	return c, nil
}

// addOutputs tabulates the source. The features, the rewards and the barriers come first, in that order.
func (c *Circuit) addOutputs(ctx context.Context, source *source) error {
	t, err := newTabulator(ctx, c, source.builder.Graph(), source.roots())
	if err != nil {
		return err
	}
	for _, v := range source.variables {
		chances := t.outputs(v.marginals)
		c.variables = append(c.variables, draw{v.index, c.model.Variables[v.index].Initial, chances.from, chances})
	}
	c.features = len(c.outputs)
	c.rewards = t.sum(t.centre(t.merge(source.rewards)))
	c.barriers = t.barriers(source.barriers)
	c.terminal = t.sum(t.merge(source.terminal))
	c.late = t.sum(t.merge(source.late))
	for k, chances := range source.noises {
		c.noises = append(c.noises, draw{index: int32(k), chances: t.outputs(chances)})
	}
	for j, v := range source.variables {
		if !slices.Equal(v.marginals, v.chances) {
			c.variables[j].chances = t.outputs(v.chances)
		}
	}
	for _, v := range c.variables[:source.coins] {
		c.coins = append(c.coins, assignment{v.index, v.usual})
	}
	c.dice = c.variables[source.coins:]
	return ctx.Err()
}

// Bytes estimates the most memory that compiling m takes.
func Bytes(m *mdp.Factored) int64 {
	entries := min(len(m.Exprs.Nodes)*mostEntries, 2*entriesInAll)
	if slices.ContainsFunc(m.Variables, func(v mdp.Variable) bool { return v.Values.Count >= fewestValues }) {
		entries += min(len(m.Exprs.Nodes)*deepEntries, deepInAll) / 2
	}
	return 3*m.Bytes() + 8*int64(entries)
}

// declare makes a signal of each variable of the model.
func (c *Circuit) declare() {
	m := c.model
	var counting []float64 // 0, 1, 2 and so on
	for role, variables := range []int{expr.State: len(m.Variables), expr.Control: len(m.Controls), expr.Noise: len(m.Noises), expr.Next: len(m.Variables)} {
		for i := range variables {
			size := m.Size(expr.Var{Role: expr.Role(role), Index: int32(i)})
			for len(counting) < size {
				counting = append(counting, float64(len(counting)))
			}
			c.signals = append(c.signals, signal{values: counting[:size], steered: expr.Role(role) == expr.Control})
		}
		c.first[role+1] = int32(len(c.signals))
	}
}

func (c *Circuit) firstGate() int32 { return c.first[expr.Next+1] }

// Features is the number of features.
func (c *Circuit) Features() int { return c.features }

// Listed reports whether each move is a whole action. Otherwise a move sets one control.
func (c *Circuit) Listed() bool { return c.listed }

// Stake is the size of a step's reward and the terminal reward at their largest, as far as tables show it.
func (c *Circuit) Stake() float32 { return c.stake }

// PaysAtEnd reports whether anything is earned after the last decision's expected reward.
func (c *Circuit) PaysAtEnd() bool { return !c.terminal.empty() || !c.late.empty() }

// Unit is what the model pays where the circuit pays 1.
func (c *Circuit) Unit() float64 { return c.unit }

// Wage is what the model pays at every step besides, in the circuit's unit.
func (c *Circuit) Wage() float64 { return c.wage }

// rewardUnit returns 1, or for small rewards a power of 2 near the largest. A network starts with values near 1, and
// would take long to forget them. It grows to large rewards within a batch, so those are scaled only where every term
// may pass what single precision can square.
func rewardUnit(m *mdp.Factored) float64 {
	const small, huge, ample = 0x1p-6, 0x1p50, 30 // the first is about the size of a new network's values, and the last is in bits
	stake, least := 0.0, math.Inf(1)
	for _, r := range structure.Ranges(m, slices.Concat(m.Rewards, m.TerminalRewards)) {
		if size := max(-r.Lo, r.Hi); size > 0 {
			stake, least = stake+size, min(least, size)
		}
	}
	switch {
	case stake >= 0x1p-1000 && stake < small:
		return math.Ldexp(1, math.Ilogb(stake))
	case least > huge && !math.IsInf(least, 1):
		return math.Ldexp(1, math.Ilogb(least)-ample)
	}
	return 1
}
