package factored

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// A candidate is a kind of policy that method auto may choose, for the expected return of a model too large to solve.
type candidate interface {
	// trainer returns what makes the policy for one job, or nil if the candidate does not suit it. It must be quick.
	trainer(*mdp.Factored, *infer.Settings) trainer
	// planner makes the policy again, from a restored solution that a trainer filled in.
	planner(context.Context, *solution) (planner, error)
}

// A trainer is called once in a round, with more time than before, and works until ctx ends. It fills in a new
// solution as a method would, but simulates nothing: the planner, Iterations, and any of learnt, the tables and Upper.
// It sets no planner if it has no policy yet, and sets Stop to Converged if more time would not help.
type trainer func(ctx context.Context, draft *solution, at slot) error

// slot is set for the learner, the first candidate, and for a fleet's first turn. Each may compile until ctx ends, and
// then works for this long: for the learner, the part of all its learning between two shares.
type slot struct {
	length   time.Duration
	from, to float64
}

// The policies that need no solving.
const (
	noop   infer.Method = "noop"
	random infer.Method = "random"
)

// candidates lists them by the name that the result gives as its method. Of two that play alike the earlier is chosen.
// The learner is first, and the baselines are last.
var candidates = []struct {
	name infer.Method
	candidate
}{
	{infer.Search, searchMethod{}},
	{infer.Concave, methods[infer.Concave].(concaveMethod)},
	{infer.VBP, methods[infer.VBP].(*graphMethod)},
	{noop, baseline{}},
	{random, baseline{draws: true}},
}

// plannerOf makes the planner of a solution that lacks one.
func plannerOf(ctx context.Context, sol *solution) (planner, error) {
	name := infer.Method(sol.result.Method)
	for _, c := range candidates {
		if c.name == name {
			return c.planner(ctx, sol)
		}
	}
	return methods[name].planner(ctx, sol)
}

// trainer keeps the graph, and solves from the start each time.
func (method *graphMethod) trainer(m *mdp.Factored, s *infer.Settings) trainer {
	if method.accept(s) != nil {
		return nil
	}
	var g *graph.Graph
	return func(ctx context.Context, draft *solution, _ slot) (err error) {
		if g == nil {
			if g, err = method.compile(ctx, m, s, graph.OneCluster); err != nil || ctx.Err() != nil {
				g = nil // its clusters may be unfinished
				return cmp.Or(err, ctx.Err())
			}
		}
		if draft.solveOnGraph(ctx, g, method); draft.result.Iterations == 0 {
			return context.DeadlineExceeded
		}
		return nil
	}
}

// baseline is a policy that sets the floor. It draws any allowed action, or else changes as little as it may.
type baseline struct{ draws bool }

func (b baseline) trainer(*mdp.Factored, *infer.Settings) trainer {
	return func(_ context.Context, draft *solution, _ slot) error {
		draft.planner.Set(b.on(draft.model))
		draft.result.Iterations, draft.result.Stop = 1, infer.Converged
		return nil
	}
}

func (b baseline) planner(_ context.Context, sol *solution) (planner, error) {
	return b.on(sol.model), nil
}

func (b baseline) on(m *mdp.Factored) planner {
	return &baselinePlanner{baseline: b, model: m, solver: constraint.NewSolver(m)}
}

type baselinePlanner struct {
	baseline
	model *mdp.Factored

	mutex  sync.Mutex
	solver *constraint.Solver
}

func (p *baselinePlanner) bytes() int64 { return p.model.Bytes() }

func (p *baselinePlanner) act(ctx context.Context, d decision) (action mdp.Action, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	action, found := p.model.Noop(), false
	if p.draws {
		found, err = p.solver.Watch(ctx).Draw(d.state, d.rng, action)
	} else {
		found = p.solver.Find(d.state, action)
	}
	if err == nil && !found {
		err = constraint.DeadEnd(p.model, d.state)
	}
	return action, err
}
