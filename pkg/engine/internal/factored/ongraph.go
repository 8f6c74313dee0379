package factored

import (
	"context"
	"sync/atomic"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// onGraph is the part of a planner that finds a graph for each state. One holds only what can follow from its own start.
type onGraph struct {
	graph    *graph.Graph
	settings *infer.Settings
	owner    interface {
		// actAt acts in the graph's state x.
		actAt(ctx context.Context, x graph.State, d decision) (mdp.Action, error)
		// startingAt makes the same kind of planner, on a graph that holds a state.
		startingAt(context.Context, mdp.State) (*onGraph, error)
	}

	elsewhere atomic.Pointer[onGraph] // for the last state that the graph did not hold
}

func (p *onGraph) act(ctx context.Context, d decision) (mdp.Action, error) {
	for _, known := range [...]*onGraph{p, p.elsewhere.Load()} {
		if known == nil {
			break
		} else if x, ok := known.graph.Encode(d.state); ok {
			return known.owner.actAt(ctx, x, d)
		}
	}
	other, err := p.owner.startingAt(ctx, d.state)
	if err != nil {
		return nil, err
	}
	p.elsewhere.Store(other)
	return other.act(ctx, d)
}

// chosen returns the action of a chooser that has weighed the decision's state.
func (p *onGraph) chosen(d decision, chooser *graph.Chooser, prices []float64) (mdp.Action, error) {
	action := chooser.Choose(d.state, prices)
	if action == nil {
		return nil, constraint.DeadEnd(p.graph.Model(), d.state)
	} else if d.worths != nil {
		rivals, q := chooser.Rivals(d.state, action)
		d.compared(q, func(a int) mdp.Action { return rivals[a] })
	}
	return action, nil
}

// initial returns the model's initial state, in the terms of a graph that was compiled from it.
func initial(g *graph.Graph) graph.State {
	x, _ := g.Encode(g.Model().Initial())
	return x
}
