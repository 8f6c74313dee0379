package vbp

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// Chain is the limit of the messages as λ and ε go to 0, for the expected return on one cluster: backward induction, and then the
// policy's marginals. It holds values, not their exponentials, so a huge penalty does not blur the small rewards beside it.
// It may be shared as a [Solver] may.
type Chain struct {
	graph    *graph.Graph
	settings *infer.Settings
	factor   *graph.Factor
	discount float64
	cheapest []int     // by class: the action that stands for it
	reward   []float64 // by row: the mean with that action's cost, and a penalty for a bar

	t       int
	start   int32
	swept   bool        // the backward pass is whole
	values  [][]float64 // by step, and last for the end
	choices [][]int32   // by step and configuration: the best row
	beliefs [][]float64 // like values, as far as the forward pass came
	rows    []float64   // scratch
}

// NewChain returns nil unless the objective is the expected return and the graph is one table.
func NewChain(g *graph.Graph, s *infer.Settings) *Chain {
	if s.Inference != infer.Planning || s.Lambda != 0 || !g.IsChain() || len(g.Variables) != 1 || g.Step.Factors[0].First != nil {
		return nil
	}
	f := &g.Step.Factors[0]
	c := &Chain{graph: g, settings: s, factor: f, discount: g.Discount(s), cheapest: slices.Repeat([]int{-1}, f.Classes), rows: slices.Clone(f.Mean)}
	f.EachAction(g.Actions, func(a int, class int32) {
		if best := c.cheapest[class]; best < 0 || g.Cost[a] > g.Cost[best] {
			c.cheapest[class] = a
		}
	})
	for class, a := range c.cheapest {
		cost := math.Inf(-1)
		if c.cheapest[class] = max(a, 0); a >= 0 { // class 0 may be empty
			cost = g.Cost[a]
		}
		floats.AddConst(cost, c.rows[class*f.Configs:][:f.Configs])
	}
	c.reward = graph.Penalised(c.rows, 1, 2*float64(g.Window(s, 0)+1)*max(g.Span(), g.Unit))
	return c
}

// Decide makes the backward pass from step t, which serves every state, unless the last one still does. It returns 1, or 0 if ctx ended first.
func (c *Chain) Decide(ctx context.Context, _ graph.State, t int) (sweeps int) {
	g, f, steps := c.graph, c.factor, c.graph.Window(c.settings, t)
	if c.swept && (t == c.t || t > c.t && c.t+c.Steps() == c.settings.Horizon) {
		return 1
	}
	c.t, c.swept = t, false
	for len(c.values) <= steps {
		c.values, c.choices = append(c.values, vector(g.Values)), append(c.choices, make([]int32, f.Configs))
	}
	c.values, c.choices = c.values[:steps+1], c.choices[:steps+1]
	clear(c.values[steps])
	for i := range g.Final.Factors {
		for value, last := 0, &g.Final.Factors[i]; value < g.Values; value++ {
			at := graph.State{int32(value)}
			c.values[steps][value] += last.Mean[g.LeafAt(last, last.Config(at), at)]
		}
	}
	for k := steps - 1; k >= 0; k-- {
		if ctx.Err() != nil {
			copy(c.values[1], c.values[k+1]) // a shorter look-ahead is the best guide that there is
			return 0
		}
		f.Pull(c.rows, c.values[k+1])
		floats.AddScaledTo(c.rows, c.reward, c.discount, c.rows)
		for value := range c.values[k] {
			config := value % f.Configs // the next value need not depend on the last
			best := config
			for row := config + f.Configs; row < f.Rows; row += f.Configs {
				if c.rows[row] > c.rows[best] {
					best = row
				}
			}
			c.values[k][value], c.choices[k][config] = c.rows[best], int32(best)
		}
	}
	c.swept = true
	return 1
}

// Solve makes both passes.
func (c *Chain) Solve(ctx context.Context, x graph.State, t int) (sweeps int, stop infer.Stop) {
	c.start, c.beliefs, c.swept = x[0], nil, false
	if c.Decide(ctx, x, t) == 0 {
		return 0, infer.Interrupted(ctx)
	}
	c.beliefs = [][]float64{vector(c.graph.Values)}
	c.beliefs[0][c.start] = 1
	for k := range c.Steps() {
		if ctx.Err() != nil {
			return 1, infer.Interrupted(ctx)
		}
		clear(c.rows)
		c.eachChoice(k, func(row int, p float64) { c.rows[row] += p })
		c.beliefs = append(c.beliefs, vector(c.graph.Values))
		c.factor.Push(c.beliefs[k+1], c.rows)
	}
	return 1, infer.Converged
}

// eachChoice visits the row that the policy takes in each value at step k, with that value's probability.
func (c *Chain) eachChoice(k int, visit func(row int, p float64)) {
	for value, p := range c.beliefs[k] {
		visit(int(c.choices[k][value%c.factor.Configs]), p)
	}
}

// HasBeliefs reports whether the last solve finished its forward pass, which the marginals and Forward need.
func (c *Chain) HasBeliefs() bool { return len(c.beliefs) == len(c.values) }

// Value returns the optimum from the last solve's start. If steps lie beyond the window it is extrapolated, or NaN without beliefs.
func (c *Chain) Value() float64 {
	steps := c.Steps()
	if c.settings.Horizon == c.t+steps || c.settings.Horizon == infer.Infinite {
		return c.values[0][c.start]
	} else if !c.HasBeliefs() {
		return math.NaN()
	}
	worths := vector(steps + 1)
	for k := range steps {
		c.eachChoice(k, func(row int, p float64) { worths[k] += p * c.reward[row] })
	}
	worths[steps] = floats.Dot(c.beliefs[steps], c.values[steps])
	return graph.Total(c.settings, c.t, worths)
}

// Steps returns the number of decisions that the last solve looked ahead.
func (c *Chain) Steps() int { return len(c.values) - 1 }

// Bytes is the memory that the chain holds beyond its graph.
func (c *Chain) Bytes() int64 { return int64(20*len(c.values)*c.graph.Values + 16*c.factor.Rows) }

// ActionValues is as [Solver.ActionValues].
func (c *Chain) ActionValues(t int, x graph.State, dst []float64) {
	c.graph.ActionValues(dst, x, c.values[min(max(t-c.t, 0)+1, c.Steps())], graph.Reduction{Weight: 1}, c.discount)
}

// ActionMarginals returns the probability of each action k steps into the window.
func (c *Chain) ActionMarginals(k int) []float64 {
	q := vector(c.graph.Actions)
	c.eachChoice(k, func(row int, p float64) { q[c.cheapest[row/c.factor.Configs]] += p })
	return q
}

// Marginals returns the probability of each value k steps into the window. At λ = 0 that is the forward message too.
func (c *Chain) Marginals(k int) []float64 { return c.beliefs[k] }

// Backward returns e^{V/U} at that step, scaled to sum to 1, where U is the graph's unit. At λ = 0, e^{λV} would be flat.
func (c *Chain) Backward(k int) []float64 {
	return softmax(floats.ScaleTo(vector(c.graph.Values), 1/c.graph.Unit, c.values[k]))
}
