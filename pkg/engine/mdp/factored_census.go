package mdp

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/expr"
)

// censusWork is the most that counting one state's actions may do, in arguments examined.
const censusWork = 1 << 20

// census counts the allowed actions of a state without listing them, so that one can be drawn uniformly.
//
// It sets the controls one by one. Settings that leave the same condition on the remaining controls, and as
// many changes to spare, have the same completions, and share one branch.
type census struct {
	m        *Factored
	b        *expr.Builder
	fixer    *expr.Rewriter // from the model into b
	setter   *expr.Rewriter // within b
	rules    []expr.ID      // the constraints, given the state
	order    []int32        // the controls, with those that share a constraint close together
	opening  []expr.ID      // by place in order: the constraints that read that control before any other
	branches map[prospect]*branch
	root     *branch
	splits   int // the values tried so far
}

// prospect is all that matters of the controls before a place in the order.
type prospect struct {
	place, spare int
	condition    expr.ID
}

// branch holds the ways to complete an action. A nil branch has none.
type branch struct {
	logCount float64
	shares   []float64 // by value of the next control: its share of the ways
	next     []*branch
}

func newCensus(m *Factored, state State) *census {
	b := expr.NewBuilder()
	c := &census{m: m, b: b, fixer: expr.NewRewriter(m.Exprs, b), setter: expr.NewRewriter(b.Graph(), b), branches: map[prospect]*branch{}}
	c.rules = c.rulesIn(state)
	if parts := b.Conjuncts(c.rules...); !slices.Contains(parts, expr.Zero) {
		c.arrange(parts)
		c.root = c.count(prospect{spare: m.MaxChanged, condition: expr.One})
	}
	c.branches = nil
	return c
}

func (c *census) rulesIn(state State) []expr.ID {
	c.fixer.Fix(&expr.Env{state})
	return c.fixer.RewriteAll(c.m.Constraints)
}

// holdsIn reports whether state has the same constraints as the one that was counted.
func (c *census) holdsIn(state State) bool { return slices.Equal(c.rules, c.rulesIn(state)) }

// complete reports whether the count was finished within censusWork.
func (c *census) complete() bool {
	const splitWork = 8
	return c.setter.Work+splitWork*c.splits <= censusWork
}

// arrange orders the controls, and finds the place at which each constraint begins to bind.
func (c *census) arrange(constraints []expr.ID) {
	controlsOf := func(id expr.ID) []expr.Var { return c.b.Graph().Support(id) }
	places := make(map[int32]int)
	placeOf := func(i int32) int {
		if _, placed := places[i]; !placed {
			places[i], c.order = len(c.order), append(c.order, i)
		}
		return places[i]
	}
	opening := make([][]expr.ID, len(c.m.Controls))
	for _, id := range slices.Concat(expr.Groups(constraints, controlsOf)...) {
		first := len(opening) - 1
		for _, v := range controlsOf(id) {
			first = min(first, placeOf(v.Index))
		}
		opening[first] = append(opening[first], id)
	}
	for i, ids := range opening {
		placeOf(int32(i))
		c.opening = append(c.opening, c.b.And(ids...))
	}
}

// count returns the ways to set the controls from a place on.
func (c *census) count(p prospect) *branch {
	if p.condition == expr.Zero || p.spare < 0 || !c.complete() {
		return nil
	}
	if p.place == len(c.order) {
		return &branch{}
	}
	p.spare = min(p.spare, len(c.order)-p.place)
	found, known := c.branches[p]
	if !known {
		found = c.split(p)
		c.branches[p] = found
	}
	return found
}

// split counts the ways for each value of the next control.
func (c *census) split(p prospect) *branch {
	i, condition := c.order[p.place], c.b.And(p.condition, c.opening[p.place])
	values := c.m.Controls[i].Values.Count
	found := &branch{shares: make([]float64, values), next: make([]*branch, values)}
	for value := range int32(values) {
		after := prospect{p.place + 1, p.spare, c.given(condition, i, value)}
		if value != c.m.Controls[i].Default {
			after.spare--
		}
		found.next[value], found.shares[value] = c.count(after), math.Inf(-1)
		if next := found.next[value]; next != nil {
			found.shares[value] = next.logCount
		}
	}
	if found.logCount = floats.LogSumExp(found.shares); math.IsInf(found.logCount, -1) {
		return nil
	}
	for value, log := range found.shares {
		found.shares[value] = math.Exp(log - found.logCount)
	}
	return found
}

// given returns what is left of a condition once control i has a value.
func (c *census) given(condition expr.ID, i, value int32) expr.ID {
	if !c.complete() {
		return expr.Zero
	}
	c.splits++
	constant := c.b.Const(float64(value))
	c.setter.Replace(func(v expr.Var) (expr.ID, bool) { return constant, v == control(i) })
	return c.setter.Rewrite(condition)
}

// draw writes an allowed action, each as likely as any other, or reports false if it knows of none.
func (c *census) draw(rng *rand.Rand, action Action) bool {
	at := c.root
	if at == nil || !c.complete() {
		return false
	}
	for _, i := range c.order {
		action[i] = quantile(at.shares, rng.Float64())
		at = at.next[action[i]]
	}
	return true
}
