package projection

import (
	"fmt"
	"maps"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// projection is a model of a pattern and some reward terms. Whatever a policy earns of those terms in the source, some
// policy earns at least as much here.
type projection struct {
	*Source
	pattern []int32 // units, ascending
	earns   []int32 // terms

	small *mdp.Factored
	// kept lists, by role, the source's index of each of small's variables. The friend's controls follow those listed.
	kept   [expr.Next + 1][]int32
	number map[expr.Var]int32 // the inverse of kept
	limits []expr.ID          // the source's constraints on the kept controls
	reads  []expr.Var         // what the source's side of it all depends on
}

// project builds the projection of some terms onto a pattern, which holds every control that its variables depend on.
func (src *Source) project(pattern, terms []int32) (*projection, error) {
	p := &projection{Source: src, pattern: pattern, earns: terms, number: map[expr.Var]int32{}}
	for _, u := range pattern {
		if members := src.units[u].Members; members == nil {
			p.keep(expr.Control, u)
			p.limits = append(p.limits, src.limiting[u]...)
		} else {
			p.keep(expr.State, members...)
			p.keep(expr.Next, members...)
		}
	}
	slices.Sort(p.limits)
	p.limits = slices.Compact(p.limits)
	p.keepNoises()
	p.reads = p.dependencies(p.roots()...)
	var err error
	p.small, err = mdp.NewFactored(p.draft())
	return p, err
}

func (p *projection) keep(role expr.Role, indices ...int32) {
	for _, i := range indices {
		p.number[expr.Var{Role: role, Index: i}] = int32(len(p.kept[role]))
		p.kept[role] = append(p.kept[role], i)
	}
}

func (p *projection) hides(v expr.Var) bool {
	_, kept := p.number[v]
	return !kept
}

// keepNoises keeps each noise whose law is known, unless a law that the friend settles depends on it: the friend chooses
// before it is drawn, and so could not follow it.
func (p *projection) keepNoises() {
	noises := map[int32]bool{}
	note := func(reads []expr.Var) {
		for _, n := range structure.OfRole(reads, expr.Noise) {
			noises[n] = true
		}
	}
	for _, u := range p.pattern {
		note(p.units[u].reads)
	}
	for _, t := range p.earns {
		note(p.terms[t].reads)
	}
	hidden := func(v expr.Var) bool {
		if v.Role == expr.Noise {
			return !noises[v.Index]
		}
		return p.hides(v)
	}
	for before := 0; before != len(noises); {
		before = len(noises)
		maps.DeleteFunc(noises, func(n int32, _ bool) bool { return slices.ContainsFunc(p.noises[n], hidden) })
		for _, u := range p.pattern {
			if reads := p.units[u].reads; slices.ContainsFunc(reads, hidden) {
				for _, n := range structure.OfRole(reads, expr.Noise) {
					delete(noises, n)
				}
			}
		}
	}
	p.keep(expr.Noise, slices.Sorted(maps.Keys(noises))...)
}

// roots lists the source's expressions that the projection bounds.
func (p *projection) roots() []expr.ID {
	ids := slices.Concat(p.limits, p.laws(p.kept[expr.State]))
	for _, t := range p.earns {
		ids = append(ids, p.terms[t].id)
	}
	for _, n := range p.kept[expr.Noise] {
		ids = append(ids, p.model.Noises[n].Prob...)
	}
	return ids
}

// extract returns the graph of some of the source's expressions, and their positions in it.
func (src *Source) extract(ids []expr.ID) (*expr.Graph, map[expr.ID]expr.ID) {
	part, places := src.model.Exprs.Extract(ids...)
	at := make(map[expr.ID]expr.ID, len(ids))
	for i, id := range ids {
		at[id] = places[i]
	}
	return part, at
}

// drafter writes a projection's model.
type drafter struct {
	*expr.Builder
	model mdp.Factored
	of    func(expr.ID) envelope // for an expression of the source
}

func (p *projection) draft() mdp.Factored {
	m, b := p.model, expr.NewBuilder()
	part, at := p.extract(p.roots())
	envelopes := enclose(part, b, func(v expr.Var) (expr.ID, bool) {
		if p.hides(v) {
			return 0, false
		}
		return b.Read(expr.Var{Role: v.Role, Index: p.number[v]}, m.Size(v)), true
	})
	d := &drafter{Builder: b, model: mdp.Factored{Exprs: b.Graph(), Fluents: true}, of: func(id expr.ID) envelope { return envelopes[at[id]] }}
	var changed []expr.ID
	for _, c := range p.kept[expr.Control] {
		usual := m.Controls[c].Default
		changed = append(changed, b.Not(b.Is(d.control(m.Controls[c].Values.Count, usual), int(usual))))
	}
	for _, n := range p.kept[expr.Noise] {
		d.model.Noises = append(d.model.Noises, mdp.Noise{Name: m.Noises[n].Name, Prob: d.lows(m.Noises[n].Prob)})
	}
	for _, u := range p.pattern {
		if members := p.units[u].Members; len(members) == 1 && !m.Variables[members[0]].Boolean {
			d.addVariable(&m.Variables[members[0]])
		} else if members != nil {
			d.addBooleans(m, &p.units[u])
		}
	}
	for _, id := range p.limits {
		d.require(d.of(id).lo, d.of(id).hi) // only if both are 0 must it be
	}
	for _, t := range p.earns {
		if term := &p.terms[t]; term.terminal {
			d.model.TerminalRewards = append(d.model.TerminalRewards, d.of(term.id).hi)
		} else {
			d.model.Rewards = append(d.model.Rewards, d.of(term.id).hi)
		}
	}
	friends := len(d.model.Controls) - len(changed)
	if d.model.MaxChanged = m.MaxChanged + friends; friends > 0 {
		d.require(d.atMost(m.MaxChanged, changed))
	}
	if len(d.model.Variables) == 0 { // a model must have one
		d.declare(&mdp.Variable{Values: mdp.Labels{Count: 1}}, expr.One)
	}
	return d.model
}

// require adds the constraint that one of some conditions holds.
func (d *drafter) require(either ...expr.ID) {
	if condition := d.Or(either...); condition != expr.One {
		d.model.Constraints = append(d.model.Constraints, condition)
	}
}

// atMost returns whether no more than so many conditions hold. The exact solver is slow at a long sum, so a low limit
// is counted by logic instead.
func (d *drafter) atMost(limit int, conditions []expr.ID) expr.ID {
	const lowLimit = 3
	if limit > lowLimit || len(conditions) <= limit {
		return d.Less(d.Add(conditions...), d.Const(float64(limit+1)))
	}
	return d.Not(d.atLeast(limit+1, conditions)[limit+1])
}

// atLeast returns, for each k up to most, whether k or more conditions hold (Bailleux and Boufkhad's totalizer, 2003).
func (d *drafter) atLeast(most int, conditions []expr.ID) []expr.ID {
	counts := make([]expr.ID, most+1)
	if len(conditions) == 1 {
		counts[0], counts[1] = expr.One, conditions[0]
		return counts
	}
	left, right := d.atLeast(most, conditions[:len(conditions)/2]), d.atLeast(most, conditions[len(conditions)/2:])
	for k := range counts {
		for i := range k + 1 {
			counts[k] = d.Or(counts[k], d.And(left[i], right[k-i]))
		}
	}
	return counts
}

func (d *drafter) control(values int, usual int32) expr.ID {
	index := len(d.model.Controls)
	d.model.Controls = append(d.model.Controls, mdp.Control{Name: fmt.Sprint("a", index), Values: mdp.Labels{Count: values}, Default: usual})
	return d.Read(expr.Var{Role: expr.Control, Index: int32(index)}, values)
}

func (d *drafter) declare(like *mdp.Variable, next ...expr.ID) {
	d.model.Variables = append(d.model.Variables, mdp.Variable{
		Name: fmt.Sprint("x", len(d.model.Variables)), Values: mdp.Labels{Count: like.Values.Count}, Initial: like.Initial, Next: next,
	})
}

func (d *drafter) lows(ids []expr.ID) (lows []expr.ID) {
	for _, id := range ids {
		lows = append(lows, d.of(id).lo)
	}
	return lows
}

// chance holds a bound on a probability between 0 and 1.
func (d *drafter) chance(p expr.ID) expr.ID {
	return d.Apply(expr.Max, expr.Zero, d.Apply(expr.Min, expr.One, p))
}

// addVariable gives each value the least chance that it can have, and lets the friend give the rest to any one. Every
// law that the hidden variables can bring about is a mixture of those.
func (d *drafter) addVariable(v *mdp.Variable) {
	var opens []expr.ID
	for _, id := range v.Next {
		opens = append(opens, d.of(id).open)
	}
	next, open := d.lows(v.Next), d.Or(opens...)
	if open != expr.Zero {
		for value := range next {
			next[value] = d.chance(next[value])
		}
		friend, rest := d.control(len(next), 0), d.Mul(open, d.chance(d.Complement(d.Add(next...))))
		d.require(d.Is(friend, 0), open)
		for value := range next {
			next[value] = d.Add(next[value], d.Mul(d.Is(friend, value), rest))
		}
	}
	d.declare(v, next...)
}

// addBooleans gives each member its least chance of being true, and lets the friend raise one to its greatest. One is
// enough, since in the source no two have a chance at once.
func (d *drafter) addBooleans(m *mdp.Factored, u *unit) {
	var open []int32
	for _, j := range u.Members {
		if d.of(m.Variables[j].Next[1]).open != expr.Zero {
			open = append(open, j)
		}
	}
	friend := expr.Zero
	if open != nil {
		friend = d.control(1+len(open), 0)
	}
	var chances []expr.ID
	for _, j := range u.Members {
		x := d.of(m.Variables[j].Next[1])
		chance := d.chance(x.lo)
		if k, found := slices.BinarySearch(open, j); found {
			chance = d.If(d.Is(friend, k+1), d.chance(x.hi), chance)
			d.require(d.Not(d.Is(friend, k+1)), x.open)
		}
		d.declare(&m.Variables[j], d.Complement(chance), chance)
		chances = append(chances, chance)
	}
	if open != nil && !u.Empty {
		d.require(chances...)
	}
}
