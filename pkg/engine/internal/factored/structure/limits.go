package structure

import (
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// OnChanges is the Constraint of the limit that stands for a model's MaxChanged.
const OnChanges = -1

// Limit says that every allowed action has Least ≤ Σ Terms ≤ Most. Both ends are finite.
type Limit struct {
	Constraint  int       // the position of the model's constraint that it restates, alone or with others; or OnChanges
	Terms       []expr.ID // they read the state and the action
	Least, Most float64
	AtMost      bool // Least is only the least that the terms can add up to
}

// Limits restates as sums the constraints on several controls that can be, and MaxChanged. It returns a copy of m whose
// expressions hold their terms too. If ctx ends, some are missing.
func Limits(ctx context.Context, m *mdp.Factored) (*mdp.Factored, []Limit) {
	extended := *m
	extended.Exprs = &expr.Graph{Nodes: slices.Clip(m.Exprs.Nodes)}
	r := restater{ctx: ctx, graph: extended.Exprs, ranges: m.Exprs.Bounds(nil)}
	var limits []Limit
	add := func(constraint int, all ...Limit) {
		for i := range all {
			if all[i].Constraint = constraint; !r.close(&all[i]) {
				return
			}
		}
		limits = append(limits, all...)
	}
	if m.MaxChanged < len(m.Controls) {
		add(OnChanges, r.changes(m))
	}
	for i, id := range m.Constraints {
		switch node := m.Exprs.Nodes[id]; {
		case ctx.Err() != nil || len(OfRole(m.Exprs.Support(id), expr.Control)) < 2:
		case node.Op == expr.Lookup:
			add(i, r.restateTable(m, node)...)
		default:
			add(i, r.restate(id))
		}
	}
	return &extended, limits
}

// Unrestated returns the constraints that are not among some limits.
func Unrestated(m *mdp.Factored, limits []Limit) (constraints []expr.ID) {
	restated := map[int]bool{}
	for _, l := range limits {
		restated[l.Constraint] = true
	}
	for i, id := range m.Constraints {
		if !restated[i] {
			constraints = append(constraints, id)
		}
	}
	return constraints
}

// OfRole returns the positions of those variables that have a role.
func OfRole(vars []expr.Var, role expr.Role) (positions []int32) {
	for _, v := range vars {
		if v.Role == role {
			positions = append(positions, v.Index)
		}
	}
	return positions
}

// restater adds the nodes of limits to a graph. A builder would have to copy the whole model first.
type restater struct {
	ctx    context.Context
	graph  *expr.Graph
	ranges []expr.Interval
}

func (r *restater) add(node expr.Node) expr.ID {
	r.graph.Nodes, r.ranges = append(r.graph.Nodes, node), append(r.ranges, node.Bound(r.ranges))
	return expr.ID(len(r.ranges) - 1)
}

// weighted returns a term that has a weight for each value of x.
func (r *restater) weighted(x expr.ID, weights []float64) expr.ID {
	return r.add(expr.Node{Op: expr.Lookup, Args: []expr.ID{x}, Shape: []int32{int32(len(weights))}, Table: weights})
}

func (r *restater) changes(m *mdp.Factored) Limit {
	l := Limit{Least: math.Inf(-1), Most: float64(m.MaxChanged)}
	for i, c := range m.Controls {
		changed := slices.Repeat([]float64{1}, c.Values.Count)
		changed[c.Default] = 0
		read := r.add(expr.Node{Op: expr.Read, Var: expr.Var{Role: expr.Control, Index: int32(i)}, Size: int32(len(changed))})
		l.Terms = append(l.Terms, r.weighted(read, changed))
	}
	return l
}

// restate returns the limit that a constraint is, or one with no terms.
func (r *restater) restate(id expr.ID) Limit {
	node, negated := r.graph.Nodes[id], false
	if node.Op == expr.Not {
		node, negated = r.graph.Nodes[node.Args[0]], true
	}
	l := Limit{Least: math.Inf(-1), Most: math.Inf(1)}
	var weights []float64
	switch n := len(node.Args); {
	case node.Op == expr.Less && negated:
		weights, l.Most = []float64{-1, 1}, 0
	case node.Op == expr.Less:
		if weights, l.Most = []float64{1, -1}, 0; r.ranges[node.Args[0]].Whole && r.ranges[node.Args[1]].Whole {
			l.Most = -1
		}
	case node.Op == expr.Equal && !negated:
		weights, l.Least, l.Most = []float64{1, -1}, 0, 0
	case node.Op == expr.And && negated:
		weights, l.Most = slices.Repeat([]float64{1}, n), float64(n-1)
	case node.Op == expr.Or && !negated:
		weights, l.Most = slices.Repeat([]float64{-1}, n), -1
	}
	for i, weight := range weights {
		if node.Op != expr.Less && node.Op != expr.Equal && !r.ranges[node.Args[i]].Boolean() {
			return Limit{}
		}
		r.split(&l, node.Args[i], weight)
	}
	return l
}

// split adds weight·x to a limit's sum, as terms that each read as little as they can.
func (r *restater) split(l *Limit, x expr.ID, weight float64) {
	const mostTerms = 1 << 20 // sums that are shared could multiply without end
	node := r.graph.Nodes[x]
	constant := func(id expr.ID) bool { return r.graph.Nodes[id].Op == expr.Const }
	varying := slices.DeleteFunc(slices.Clone(node.Args), constant)
	switch {
	case node.Op == expr.Const:
		l.Least, l.Most = l.Least-weight*node.Value, l.Most-weight*node.Value
	case node.Op == expr.Add && len(l.Terms) < mostTerms:
		for _, arg := range node.Args {
			r.split(l, arg, weight)
		}
	case node.Op == expr.Mul && len(varying) == 1:
		for _, arg := range node.Args {
			if constant(arg) {
				weight *= r.graph.Nodes[arg].Value
			}
		}
		r.split(l, varying[0], weight)
	case node.Op == expr.Div && constant(node.Args[1]):
		r.split(l, node.Args[0], weight/r.graph.Nodes[node.Args[1]].Value)
	case weight == 1:
		l.Terms = append(l.Terms, x)
	default:
		l.Terms = append(l.Terms, r.add(expr.Node{Op: expr.Mul, Args: []expr.ID{r.add(expr.Node{Op: expr.Const, Value: weight}), x}}))
	}
}

// close brings a limit's ends within what its terms can add up to, and reports whether it is of any use.
func (r *restater) close(l *Limit) bool {
	// The model adds the terms in another order, so its sum may differ by this share of their size.
	const rounding = 1e-12
	sum := expr.Point(0)
	for _, id := range l.Terms {
		term := r.ranges[id]
		sum = expr.Interval{Lo: sum.Lo + term.Lo, Hi: sum.Hi + term.Hi, Whole: sum.Whole && term.Whole}
	}
	margin := rounding * (math.Abs(sum.Lo) + math.Abs(sum.Hi))
	if l.Least, l.Most = l.Least-margin, l.Most+margin; sum.Whole {
		l.Least, l.Most = math.Ceil(l.Least), math.Floor(l.Most)
	}
	l.Least, l.Most, l.AtMost = max(l.Least, sum.Lo), min(l.Most, sum.Hi), l.Least <= sum.Lo
	return len(l.Terms) > 1 && sum.Finite() && l.Least <= l.Most
}
