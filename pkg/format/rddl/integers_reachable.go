package rddl

import (
	"fmt"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
)

// enumerate lists the reachable values of the integers and of the fluents that they depend on. This finds bounds
// that hold only through other fluents, which spans taken one at a time miss. It reports false if there are too many.
func (f *spanFinder) enumerate() bool {
	var integers []expr.Var
	for _, x := range f.stateInts {
		integers = append(integers, x.variable())
	}
	keys, premise := f.influences(integers, f.premise)
	start, next, spans := make([]int, len(keys)), make([]expr.ID, len(keys)), make([]span, len(keys))
	for i, key := range keys {
		start[i], next[i] = int(key.fluent.valueAt(key.at)), f.lumpedNext(key)
		spans[i] = span{start[i], start[i]}
	}
	search := expr.NewSearch(f.b.Graph(), premise, next...)
	seen, stack, state := map[string]bool{fmt.Sprint(start): true}, [][]int{start}, make([]int, len(keys))
	visit := func() bool {
		for i, key := range keys {
			state[i] = int(search.Range(1 + i).Lo)
			spans[i] = span{min(spans[i].lo, state[i]), max(spans[i].hi, state[i])}
			if key.fluent.isInt() && !spans[i].fits(fewValues) {
				return false
			}
		}
		search.Work += len(state)
		if name := fmt.Sprint(state); !seen[name] {
			seen[name], stack = true, append(stack, slices.Clone(state))
		}
		return search.Work <= maxWork/2
	}
	for len(stack) > 0 { // depth first, so that a counter soon shows itself
		from := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for i, key := range keys {
			search.Set(key.fluent.variable(key.at), f.spanOf(key.fluent, key.at).position(float64(from[i])))
		}
		if !search.Each(maxWork/2-search.Work, visit) {
			return false
		}
		search.Undo(0)
	}
	for i, x := range f.stateInts {
		x.span, x.lumped = spans[i], spans[i].within(x.live) != spans[i]
	}
	return true
}

// influences returns the state fluents in queue, then the others that those or the rules depend on. The premise adds
// max-nondef-actions to the rules, and leaves out the values that a draw cannot give.
func (g *grounder) influences(queue []expr.Var, rules expr.ID) (keys []groundKey, premise expr.ID) {
	b, all := g.b, make(map[expr.Var]groundKey)
	for _, fl := range slices.Concat(g.states, g.actions) {
		for at := range fl.count {
			all[fl.variable(at)] = groundKey{fluent: fl, at: at}
		}
	}
	holds, changes, met := []expr.ID{rules}, []expr.ID(nil), make(map[expr.Var]bool)
	for queue = append(queue, b.Graph().Support(rules)...); len(queue) > 0; queue = queue[1:] {
		v, key := queue[0], all[queue[0]]
		if met[v] {
			continue
		}
		met[v] = true
		switch v.Role {
		case expr.State:
			keys, queue = append(keys, key), append(queue, b.Graph().Support(g.define(key.fluent, key.at))...)
		case expr.Control:
			changes = append(changes, b.Not(b.Is(g.read(key.fluent, expr.Control, key.at), int(key.fluent.usual))))
		case expr.Noise:
			law := g.noises[v.Index].law
			for value, p := range law {
				holds = append(holds, b.Or(p, b.Not(b.Is(b.Read(v, len(law)), value))))
			}
			queue = append(queue, b.Graph().Support(law...)...)
		}
	}
	return keys, b.And(append(holds, atMost(b, b.Add(changes...), b.Const(min(g.maxChanged, float64(len(changes))))))...)
}
