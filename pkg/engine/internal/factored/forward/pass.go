package forward

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// workspace is the scratch memory of a pass.
type workspace struct {
	kernel           *graph.Kernel
	adjoint, earlier []float64 // by value: the gradient in the marginals after a step, and before it

	// For one factor.
	prob, slope     []float64 // by slot
	products, table []float64 // by configuration
	classes, lead   []float64
	rows, leaves    []float64
	gain            []float64 // by leaf: the gradient in its mass
	joint           []float64 // part of products
}

func newWorkspace(g *graph.Graph) workspace {
	one := g.Widest()
	return workspace{
		kernel: graph.NewKernel(g), adjoint: vector(g.Values), earlier: vector(g.Values),
		prob: vector(one.Slots), slope: vector(one.Slots), products: vector(2 * one.Configs), table: vector(one.Configs),
		classes: vector(one.Classes), lead: vector(one.Classes),
		rows: vector(one.Rows), leaves: vector(one.Leaves), gain: vector(one.Leaves),
	}
}

// estimate is the result of a pass.
type estimate struct {
	objective float64
	ruined    bool // a plan takes an action where it may be barred, and at this λ that is worth -Inf
}

func (s *Solver) tablesAt(k int) []table {
	if k == len(s.window) {
		return s.terminal
	}
	return s.decision
}

// masses returns the probability of each of a factor's leaves at a step, and two sums over them: of allowed
// and of payoff.
func (s *Solver) masses(f *table, at *step) (mass []float64, allowed, payoff float64) {
	w := &s.work
	w.joint = f.Products(w.products, f.Gather(w.prob, at.marginals))
	classes := w.classes[:f.Classes]
	f.SumByClass(classes, at.policy, 1)
	vec.Outer(w.rows, classes, w.joint)
	mass = f.Branch(w.leaves, w.rows, w.prob)
	return mass, max(floats.Dot(mass, f.allowed), barredWeight), floats.Dot(mass, f.payoff)
}

// evaluate carries the marginals through the window under its policy. A fixed plan pays for meeting a barred
// action, while a random policy just draws again. It returns false if ctx ended first.
func (s *Solver) evaluate(ctx context.Context) (estimate, bool) {
	var total estimate
	discount := 1.0
	for k := 0; k <= len(s.window); k++ {
		if ctx.Err() != nil {
			return total, false
		}
		at, tables := s.at(k), s.tablesAt(k)
		sum := floats.Dot(at.policy, s.cost)
		for i := range tables {
			f := &tables[i]
			mass, allowed, payoff := s.masses(f, at)
			if s.lambda == 0 {
				sum += payoff / allowed
			} else {
				sum += f.shift + math.Log(max(payoff, 1e-300)/allowed)/s.lambda
			}
			if s.openLoop && allowed < 1-1e-9 {
				price, _ := s.price(allowed)
				sum, total.ruined = sum+price, s.lambda <= 0
			}
			if f.Child >= 0 {
				next := s.graph.ChildOf(&f.Factor, s.at(k+1).marginals)
				f.Push(next, mass)
				floats.Scale(1/max(floats.Sum(next), 1e-300), next)
			}
		}
		at.worth = sum
		total.objective += discount * sum
		discount *= s.discount
	}
	return total, true
}

// price returns what a fixed plan gains, at most 0, when only some of the mass is allowed, and the slope of that.
// At λ > 0 a barred path has weight 0. Otherwise it is ruin, for which a steep line stands.
func (s *Solver) price(allowed float64) (price, slope float64) {
	if s.lambda > 0 {
		return math.Log(allowed) / s.lambda, 1 / (allowed * s.lambda)
	}
	const steepness = 100
	return steepness * s.scale * (allowed - 1), steepness * s.scale
}

// differentiate fills each step's gradient, for the marginals that evaluate left. The gradient of step k is in
// that step's own units, without the discount γ^k. It returns false if ctx ended first.
func (s *Solver) differentiate(ctx context.Context) bool {
	w := &s.work
	for k := len(s.window); k >= 0; k-- {
		if ctx.Err() != nil {
			return false
		}
		at, tables := s.at(k), s.tablesAt(k)
		copy(at.gradient, s.cost)
		clear(w.earlier)
		for i := range tables {
			s.leafGains(&tables[i], k)
			s.pullBack(&tables[i], at)
		}
		floats.ScaleTo(w.adjoint, s.discount, w.earlier)
	}
	return true
}

// leafGains computes the gradient in each leaf's mass.
func (s *Solver) leafGains(f *table, k int) {
	w := &s.work
	_, allowed, payoff := s.masses(f, s.at(k))
	// The weight that the child's marginal is divided by, and the slopes in the two sums.
	weight, byPayoff, byAllowed := allowed, 1/allowed, -payoff/(allowed*allowed)
	if s.lambda != 0 {
		weight = max(payoff, 1e-300)
		byPayoff, byAllowed = 1/(weight*s.lambda), -1/(allowed*s.lambda)
	}
	if s.openLoop {
		_, slope := s.price(allowed)
		byAllowed += slope
	}
	next := s.graph.ChildOf(&f.Factor, w.adjoint)
	if next != nil {
		floats.AddConst(-floats.Dot(next, s.graph.ChildOf(&f.Factor, s.at(k+1).marginals)), next)
	}
	gain := w.gain[:f.Leaves]
	w.kernel.Outcomes(gain, &f.Factor, next, graph.Reduction{})
	// Slopes near a weight of 0 multiply from step to step, and only their sign says anything.
	limit, inverse := 1e6*s.scale, 1/weight
	for leaf := range gain {
		own := min(max(byPayoff*f.payoff[leaf]+byAllowed*f.allowed[leaf], -limit), limit)
		gain[leaf] = min(max(gain[leaf]*inverse+own, -limit), limit)
	}
}

// pullBack adds what the leaves' gains imply for the step's policy and marginals.
func (s *Solver) pullBack(f *table, at *step) {
	w := &s.work
	slope, table, lead, byRow := w.slope[:f.Slots], w.table[:f.Configs], w.lead[:f.Classes], w.gain
	clear(slope)
	if f.First != nil {
		byRow = s.pullBackTrees(f)
	}
	vec.RowDots(lead, byRow, w.joint)
	vec.CombineRows(table, byRow, w.classes[:f.Classes])
	f.AddByAction(at.gradient, lead)
	f.Contract(slope, table, w.prob, w.products)
	for slot, value := range f.Value {
		w.earlier[value] += slope[slot]
	}
}

// pullBackTrees adds the gradient in each literal's probability, and returns the gradient in each row's mass.
func (s *Solver) pullBackTrees(f *table) []float64 {
	w := &s.work
	for r := range f.Rows {
		mass, sum := w.rows[r], 0.0
		for leaf, end := f.Row(r); leaf < end; leaf++ {
			path, before := f.Literals(leaf), w.gain[leaf]
			for i, slot := range path {
				others := mass * before
				for _, later := range path[i+1:] {
					others *= w.prob[later]
				}
				w.slope[slot] += others
				before *= w.prob[slot]
			}
			sum += before
		}
		w.rows[r] = sum
	}
	return w.rows
}
