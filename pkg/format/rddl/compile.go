package rddl

import (
	"slices"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// compile grounds a checked problem and assembles the model.
func compile(p *problem) (*mdp.Factored, error) {
	g := newGrounder(p, findSizes(p))
	draft := mdp.Factored{Exprs: g.b.Graph(), Fluents: true, MaxChanged: int(min(p.maxChanged, float64(p.controls)))}
	for _, f := range p.actions {
		for at := range f.count {
			draft.Controls = append(draft.Controls, g.control(f, at))
		}
	}
	var next []expr.ID
	for _, f := range p.states {
		for at := range f.count {
			v, value := g.stateVariable(f, at)
			draft.Variables, next = append(draft.Variables, v), append(next, value)
		}
	}
	draft.Rewards = g.terms(g.top(p.reward, true))
	g.constrain(&draft)
	ended := g.ending(&draft, next)
	for _, name := range p.features {
		draft.FeatureNames, draft.Features = append(draft.FeatureNames, name), append(draft.Features, g.b.If(ended, expr.Zero, g.feature(name)))
	}
	g.absorb(&draft, ended)
	g.sumOutDraws(&draft)
	g.keepNoise(&draft)
	g.checkInitial(&draft)

	draft.Header = p.header
	m, err := mdp.NewFactored(draft)
	if err != nil {
		return nil, err
	}
	if !constraint.NewSolver(m).Find(m.Initial(), m.Noop()) {
		return nil, constraint.DeadEnd(m, m.Initial())
	}
	g.playAtRandom(m, ended)
	g.settleDoubts(g.b.And(g.b.Not(ended), g.b.And(draft.Constraints...)), next)
	m.Notices = p.header.Notices
	return m, nil
}

func (g *grounder) control(f *fluent, at int) mdp.Control {
	s := g.spanOf(f, at)
	return mdp.Control{Name: f.groundName(at), Values: f.labels(s), Boolean: f.isBool(), Default: s.position(f.usual)}
}

// stateVariable grounds a cpf. Until sumOutDraws, Next holds the indicator of each value, given the draws.
// It also returns the position of the next value.
func (g *grounder) stateVariable(f *fluent, at int) (mdp.Variable, expr.ID) {
	b, s := g.b, g.spanOf(f, at)
	v := mdp.Variable{
		Name: f.groundName(at), Values: f.labels(s), Boolean: f.isBool(),
		Initial: s.position(f.valueAt(at)), Default: -1,
	}
	if f.hasDefault && float64(s.lo) <= f.usual && f.usual <= float64(s.hi) {
		v.Default = s.position(f.usual)
	}
	next := g.define(f, at)
	if f.isInt() {
		next, v.Lasts = clamp(b, next, float64(s.lo), float64(s.hi)), g.sizes.integers[f.variable(at)].lasts
	}
	for x := s.lo; x <= s.hi; x++ {
		g.spend(f.cpf.position, 1)
		v.Next = append(v.Next, b.Is(next, x))
	}
	return v, b.Add(next, b.Const(float64(-s.lo)))
}

// conditions grounds expressions that may read only the roles before limit.
func (g *grounder) conditions(list []*node, limit expr.Role) []expr.ID {
	ids := make([]expr.ID, len(list))
	for i, n := range list {
		switch ids[i] = g.b.Truth(g.top(n, false)); {
		case g.b.Reads(ids[i], expr.Noise):
			n.failf("a condition cannot depend on a random draw")
		case g.b.Reads(ids[i], limit):
			n.failf("a condition on the state cannot depend on the action")
		}
	}
	return ids
}

// constrain gives the model the parts of each precondition, with its line.
func (g *grounder) constrain(m *mdp.Factored) {
	line, offset, seen := 1, 0, make(map[expr.ID]bool)
	for i, condition := range g.conditions(g.constraints, expr.Noise) {
		at := g.constraints[i].position
		line, offset = line+lineBreaks(at.file.text[offset:at.offset]), at.offset
		for _, part := range g.b.Conjuncts(condition) {
			if !seen[part] {
				seen[part] = true
				m.Constraints, m.ConstraintLines = append(m.Constraints, part), append(m.ConstraintLines, int32(line))
			}
		}
	}
	if g.maxChanged == 0 { // to the model, 0 means no limit
		m.Constraints, m.ConstraintLines = append(m.Constraints, g.idle(m)), append(m.ConstraintLines, 0)
	}
}

// changes returns, for each control, the condition that it is not at its default.
func (g *grounder) changes(m *mdp.Factored) (changed []expr.ID) {
	for i, c := range m.Controls {
		value := g.b.Read(expr.Var{Role: expr.Control, Index: int32(i)}, c.Values.Count)
		changed = append(changed, g.b.Not(g.b.Is(value, int(c.Default))))
	}
	return changed
}

// idle returns the condition that the action is no-op.
func (g *grounder) idle(m *mdp.Factored) expr.ID { return g.b.Not(g.b.Or(g.changes(m)...)) }

// running returns the conditions for the episode to go on: that it has not terminated, then the invariants.
func (g *grounder) running() []expr.ID {
	terminated := g.b.Or(g.conditions(g.termination, expr.Control)...)
	return append([]expr.ID{g.b.Not(terminated)}, g.b.Conjuncts(g.conditions(g.invariants, expr.Control)...)...)
}

// ending returns the condition that the episode has ended. It leaves out each invariant that every step can be
// proven to keep, which would only tie all the variables together.
func (g *grounder) ending(m *mdp.Factored, next []expr.ID) expr.ID {
	b, running := g.b, g.running()
	after := expr.NewRewriter(b.Graph(), b)
	after.Replace(func(v expr.Var) (expr.ID, bool) { return next[v.Index], true })
	few := atMost(b, b.Add(g.changes(m)...), b.Const(float64(m.MaxChanged)))
	premise, ends := b.And(few, b.And(running...), b.And(m.Constraints...)), []expr.ID{b.Not(running[0])}
	for _, invariant := range running[1:] {
		if !g.always(after.Rewrite(invariant), premise) {
			ends = append(ends, b.Not(invariant))
		}
	}
	return b.Or(ends...)
}

// absorb makes the states where the episode has ended stay as they are, pay nothing and allow only no-op.
func (g *grounder) absorb(m *mdp.Factored, ended expr.ID) {
	b := g.b
	if ended == expr.Zero {
		return
	}
	for j, v := range m.Variables {
		now := b.Read(expr.Var{Role: expr.State, Index: int32(j)}, len(v.Next))
		for x, next := range v.Next {
			v.Next[x] = b.If(ended, b.Is(now, x), next)
		}
	}
	for i, term := range m.Rewards {
		m.Rewards[i] = b.If(ended, expr.Zero, term)
	}
	for i, allowed := range m.Constraints {
		m.Constraints[i] = b.Or(ended, allowed)
	}
	m.Constraints = append(m.Constraints, b.Or(b.Not(ended), g.idle(m)))
	m.ConstraintLines = append(m.ConstraintLines, 0)
}

// checkInitial names an invariant or a constraint that fails at the initial state whatever is done.
func (g *grounder) checkInitial(m *mdp.Factored) {
	written := slices.Concat(g.constraints, g.invariants)
	graph, roots := g.b.Graph().Extract(g.conditions(written, expr.Noise)...)
	ranges := graph.Bounds(&expr.Env{m.Initial()})
	for i, root := range roots {
		if ranges[root].False() {
			written[i].failf("this condition does not hold at the instance's initial state")
		}
	}
}
