package rddl

import "github.com/inferplan/inferplan/pkg/engine/expr"

// aggregate grounds n once for each value of the variables that it reads, unless it holds a draw.
func (g *grounder) aggregate(n *node) expr.ID {
	key, recurs := g.aggregateKey(n)
	if !recurs {
		return g.reduce(n)
	}
	id, ok := g.reduced[key]
	if !ok {
		const entryCost = 32
		id = g.reduce(n)
		g.reduced[key] = id
		g.spend(n.position, entryCost)
	}
	return id
}

// aggregateKey packs the values of the variables that n reads into a key. It reports false if they do not
// fit, or if n cannot come up again with the same result.
func (g *grounder) aggregateKey(n *node) (key groundKey, recurs bool) {
	const slotBits, mostSlots = 20, 3
	readsAllInScope := len(n.bindings) == 0 || len(n.free) == n.bindings[0].slot
	if n.random || readsAllInScope || len(n.free) > mostSlots {
		return key, false
	}
	key = groundKey{node: n, readNext: g.readNext}
	for _, slot := range n.free {
		if g.slots[slot] >= 1<<slotBits {
			return key, false
		}
		key.at = key.at<<slotBits | g.slots[slot]
	}
	return key, true
}

// reduce grounds the body of an aggregate in each case, and combines the results.
func (g *grounder) reduce(n *node) expr.ID {
	b, base := g.b, len(g.stack)
	defer func() { g.stack = g.stack[:base] }()
	if isDiscrete(n.text) {
		defer g.beforeNext()()
	}
	op, numeric := aggregates[n.text]
	skipZeros, cases := op == expr.Add || op == expr.Or, 0
	g.eachCase(n, n.bindings, func() bool {
		id := g.ground(n.args[0])
		cases++
		if id != expr.Zero || !skipZeros {
			g.stack = append(g.stack, id)
		}
		return !op.DecidedBy(id)
	})
	terms := g.stack[base:]
	switch {
	case cases == 0 && (n.text == "avg" || !numeric || op == expr.Min || op == expr.Max):
		n.failf("%s ranges over no objects", n.text)
	case n.text == "avg":
		return b.Apply(expr.Div, b.Add(terms...), b.Const(float64(cases)))
	case isDiscrete(n.text):
		return g.discrete(n, terms)
	case !numeric:
		return g.firstBest(terms, selections[n.text])
	}
	return b.Apply(op, terms...)
}

// eachCase calls visit at every value of the bindings, until it returns false.
func (g *grounder) eachCase(n *node, bindings []binding, visit func() bool) bool {
	if len(bindings) == 0 {
		return visit()
	}
	g.spend(n.position, 1)
	for x := range bindings[0].typ.members {
		g.slots[bindings[0].slot] = x
		if !g.eachCase(n, bindings[1:], visit) {
			return false
		}
	}
	return true
}

// firstBest returns the position of the first term that equals op of them all.
func (g *grounder) firstBest(terms []expr.ID, op expr.Op) expr.ID {
	b := g.b
	best, result := b.Apply(op, terms...), b.Const(float64(len(terms)-1))
	for i := len(terms) - 2; i >= 0; i-- {
		result = b.If(b.Equal(terms[i], best), b.Const(float64(i)), result)
	}
	return result
}
