package factored

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/concave/fleet"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// indexPlanner plays a fleet's index policy, which needs no time to think.
type indexPlanner struct {
	onGraph
	policy *fleet.Policy
}

func newIndexPlanner(g *graph.Graph, s *infer.Settings, policy *fleet.Policy) *indexPlanner {
	p := &indexPlanner{onGraph{graph: g, settings: s}, policy}
	p.owner = p
	return p
}

// planAtPrices makes the planner of known prices, and perhaps a known tail, from a state or else from the model's start.
func planAtPrices(ctx context.Context, m *mdp.Factored, s *infer.Settings, state mdp.State, prices, tail []float64) (*indexPlanner, error) {
	g, err := compileFleet(ctx, m, s, state)
	if err != nil {
		return nil, err
	}
	start := startChances(g, state)
	policy := fleet.Restore(ctx, g, s, start, prices, tail)
	if policy == nil { // the prices were found for other parts
		policy, _, _ = fleet.Solve(ctx, g, s, start)
	}
	return newIndexPlanner(g, s, policy), ctx.Err()
}

// startChances returns the chance of each of a fleet's values at step 0, which is in a state or else at the model's start.
func startChances(g *graph.Graph, state mdp.State) []float64 {
	if m := g.Model(); state == nil && spread(m) {
		return g.Chances(m.Grid.Start)
	} else if state == nil {
		state = m.Initial()
	}
	x, _ := g.Encode(state)
	byValue := make([]float64, g.Values)
	g.PointMass(byValue, x, 1, 0)
	return byValue
}

func (p *indexPlanner) bytes() int64 {
	return p.graph.Bytes() + p.policy.Bytes() + p.graph.Model().Bytes()
}

func (p *indexPlanner) actAt(_ context.Context, x graph.State, d decision) (mdp.Action, error) {
	chooser := p.graph.Chooser()
	defer chooser.Release()
	p.policy.ActionValues(d.t, x, chooser.Weigh(x))
	return p.chosen(d, chooser, p.policy.PricesAt(d.t, int(x[0])))
}

func (p *indexPlanner) startingAt(ctx context.Context, state mdp.State) (*onGraph, error) {
	other, err := planAtPrices(ctx, p.graph.Model(), p.settings, state, p.policy.Prices, nil)
	if err != nil {
		return nil, err
	}
	return &other.onGraph, nil
}

// FirstValues returns the worth of some actions at the initial state, shifted so that the best agrees with the bound.
func (p *indexPlanner) FirstValues(actions []mdp.Action) []float64 {
	chooser, q := p.graph.Chooser(), make([]float64, len(actions))
	defer chooser.Release()
	state, x := p.graph.Model().Initial(), initial(p.graph)
	p.policy.ActionValues(0, x, chooser.Weigh(x))
	for a, action := range actions {
		q[a] = chooser.Worth(state, action)
	}
	if shift := p.policy.Upper - floats.Max(q); !math.IsInf(shift, 0) {
		floats.AddConst(shift, q)
	}
	return q
}
