package graph

import (
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const (
	// maxActions is the most classes of joint actions that are listed.
	maxActions = 1 << 15
	// fewActions is the most that are listed where blocks would serve. A list is exact, and every step of a sweep reads it.
	fewActions = 1 << 11
)

// ErrManyActions refuses a model whose actions would have to be listed.
var ErrManyActions = mdp.TooLargef("the model has more than %d joint actions", maxActions)

// listActions finds the graph's actions, if there are at most so many. A model with one control keeps all of its own, in order.
func (c *compiler) listActions(ctx context.Context, kept []bool, most int) error {
	m, complete := c.model, true
	if m.Fluents {
		c.actions, complete = structure.Actions(ctx, m, kept, most)
		complete = complete && !slices.ContainsFunc(c.actions, func(a structure.Class) bool { return a.Count > math.MaxFloat64/maxActions })
	} else {
		for value := range int32(m.Controls[0].Values.Count) {
			c.actions = append(c.actions, structure.Class{Changes: []mdp.Change{{Value: value}}, Count: 1})
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !complete && most < maxActions:
		c.unlist(ctx)
		return ctx.Err()
	case !complete && !c.options.Relax:
		return ErrManyActions
	case !complete:
		c.actions, c.untied = []structure.Class{{Count: 1}}, true
	}
	c.changedBy = make([][]int32, len(m.Controls))
	for a := range c.actions {
		for _, change := range c.actions[a].Changes {
			c.changedBy[change.Control] = append(c.changedBy[change.Control], int32(a))
		}
	}
	return nil
}

// Action returns one of the model's actions in class a. The graph must not be Relaxed.
func (g *Graph) Action(a int) mdp.Action { return g.model.Action(g.actions[a].Changes) }

// class is a set of actions that one factor cannot tell apart.
type class struct {
	changes []mdp.Change // what they do to the factor's controls
	actions []int32      // in a graph with blocks, positions among the recipe's cases
	slab    *slab
}

// project sorts the actions by what they do to some controls. Those that leave them alone, if any do, are
// the first class, and are not listed.
func (c *compiler) project(controls []int32) []class {
	var touched []int32
	for _, k := range controls {
		touched = append(touched, c.changedBy[k]...)
	}
	touched = mdp.Union(touched)
	var classes []class
	if len(touched) < len(c.actions) {
		classes = append(classes, class{})
	}
	first, s := len(classes), sorter{controls: controls, numbers: map[string]int32{}}
	for _, a := range touched {
		group := int(s.group(c.actions[a].Changes))
		if first+group == len(classes) {
			classes = append(classes, class{changes: s.groups[group]})
		}
		classes[first+group].actions = append(classes[first+group].actions, a)
	}
	return classes
}

// setClasses lists the actions outside the first class.
func (f *Factor) setClasses(classes []class) {
	classOf := map[int32]int32{}
	for i, k := range classes[1:] {
		for _, a := range k.actions {
			classOf[a] = int32(i + 1)
			f.Special = append(f.Special, a)
		}
	}
	slices.Sort(f.Special)
	for _, a := range f.Special {
		f.Class = append(f.Class, classOf[a])
	}
}
