package factored

import (
	"context"
	"math"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/concave"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/forward"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/vbp"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// solver is what a [graphMethod] runs.
type solver interface {
	Solve(ctx context.Context, x graph.State, t int) (sweeps int, stop infer.Stop)
	ActionValues(t int, x graph.State, dst []float64)
	Steps() int
	Marginals(k int) []float64
	ActionMarginals(k int) []float64
	Bytes() int64
	// Save returns what ActionValues and warmCopy need of a solve from the initial state, unless it is exact.
	Save() []float64
	// Load gives that to a new solver, and reports whether it fits.
	Load(x graph.State, saved []float64) bool

	// decide is Solve for when only the first action is wanted. One that cannot tell when that is clear makes so many sweeps.
	decide(ctx context.Context, x graph.State, t, affordable int) (sweeps int)
	// isExact reports whether its action values need no more planning, in any state at any step that it covers.
	isExact() bool
	// conclude returns the last solve's value, or NaN, and its plan. It adds what else it knows to r.
	conclude(ctx context.Context, r *infer.Result) (value float64, plan []int)
	// alternatives returns the worth of each first action, up to a constant: q, unless that only ranks them. It
	// returns nil if there is no time.
	alternatives(ctx context.Context, q []float64) []float64
	// hasBeliefs reports whether a solve of so many sweeps leaves marginals.
	hasBeliefs(sweeps int) bool
	// rank may replace the action values q, after a solve of so many sweeps, with a better guide to acting.
	rank(q []float64, sweeps int)
	// messages returns further tables' rows for step k, by the table's name.
	messages(k int) map[string][]float64
	// warmCopy returns a solver that starts from this one's messages, or nil if it would gain nothing by them.
	warmCopy() solver
}

// plainSolver has the methods of a solver with nothing to add.
type plainSolver struct{}

func (plainSolver) alternatives(_ context.Context, q []float64) []float64 { return q }
func (plainSolver) hasBeliefs(int) bool                                   { return true }
func (plainSolver) isExact() bool                                         { return false }
func (plainSolver) rank([]float64, int)                                   {}
func (plainSolver) messages(int) map[string][]float64                     { return nil }
func (plainSolver) warmCopy() solver                                      { return nil }

// unsaved has the methods of a solver whose solve is not kept.
type unsaved struct{}

func (unsaved) Save() []float64                  { return nil }
func (unsaved) Load(graph.State, []float64) bool { return false }

type vbpSolver struct {
	*vbp.Solver
	plainSolver
	graph    *graph.Graph
	settings *infer.Settings
}

func newVBP(g *graph.Graph, s *infer.Settings) solver {
	if chain := vbp.NewChain(g, s); chain != nil {
		return chainSolver{Chain: chain}
	}
	return vbpSolver{Solver: vbp.New(g, s), graph: g, settings: s}
}

func (v vbpSolver) isExact() bool { return v.graph.IsChain() }

func (v vbpSolver) decide(ctx context.Context, x graph.State, t, _ int) int {
	return v.Decide(ctx, x, t)
}

func (v vbpSolver) warmCopy() solver {
	v.Solver = v.Clone()
	return v
}

func (v vbpSolver) messages(k int) map[string][]float64 {
	return map[string][]float64{tableForward: v.Forward(k), tableBackward: v.Backward(k)}
}

func (v vbpSolver) conclude(ctx context.Context, r *infer.Result) (float64, []int) {
	if r.InnerLambda = v.InnerLambda(); !v.settings.Inference.Traits().BestOutcome {
		return v.Value(ctx), nil
	}
	plan, value := v.Plan(ctx)
	if math.IsNaN(value) {
		return value, nil
	}
	if v.Steps() == v.settings.Horizon {
		r.Lower = new(value - 1e-12*float64(v.Steps())*math.Abs(value)) // the worth of one real trajectory, less rounding
	}
	return value, plan
}

type chainSolver struct {
	*vbp.Chain
	plainSolver
	unsaved
}

func (c chainSolver) decide(ctx context.Context, x graph.State, t, _ int) int {
	return c.Decide(ctx, x, t)
}

func (chainSolver) isExact() bool         { return true }
func (c chainSolver) hasBeliefs(int) bool { return c.HasBeliefs() }

func (c chainSolver) messages(k int) map[string][]float64 {
	return map[string][]float64{tableForward: c.Marginals(k), tableBackward: c.Backward(k)}
}

func (c chainSolver) conclude(_ context.Context, r *infer.Result) (float64, []int) {
	r.InnerLambda = new(0.0)
	return c.Value(), nil
}

type concaveSolver struct {
	*concave.Solver
	plainSolver
	byFluents bool // a share of an option says nothing of which others go with it
	proves    bool // it has the job's own discount
}

func newConcave(g *graph.Graph, s *infer.Settings) solver {
	proves := g.Discount(s) == s.Discount
	if !proves { // the window stays as it is, and the bound is left to the prover
		own := *s
		own.Lookahead, own.Discount, own.Progress = g.Window(s, 0), g.Discount(s), nil
		s = &own
	}
	return concaveSolver{Solver: concave.New(g, s), byFluents: g.Blocks != nil, proves: proves}
}

func (c concaveSolver) decide(ctx context.Context, x graph.State, t, affordable int) int {
	return c.Decide(ctx, x, t, max(1, affordable))
}

func acceptConcave(s *infer.Settings) error {
	if s.Inference == infer.Planning && s.Lambda < 0 {
		return mdp.Invalidf("lambda: method concave needs 0 or more, not %v", s.Lambda)
	}
	return acceptKinds(s, infer.Concave, infer.Planning)
}

// hasBeliefs is false after the first sweep, which makes no forward pass.
func (concaveSolver) hasBeliefs(sweeps int) bool { return sweeps > 1 }

// rank orders the allowed actions by their share of the relaxation's optimum. The dual's values are tight only
// along that optimum, so elsewhere they can flatter an action.
func (c concaveSolver) rank(q []float64, sweeps int) {
	if !c.hasBeliefs(sweeps) || c.byFluents {
		return
	}
	for a, share := range c.ActionMarginals(0) {
		if !math.IsInf(q[a], -1) {
			q[a] = share
		}
	}
}

// conclude makes the bound the value. That covers the whole horizon, so it needs no extrapolating.
func (c concaveSolver) conclude(_ context.Context, r *infer.Result) (float64, []int) {
	if c.proves {
		tighten(r, c.Upper())
	}
	r.Value = r.Upper
	return math.NaN(), nil
}

type forwardSolver struct {
	*forward.Solver
	plainSolver
	unsaved
}

func (f forwardSolver) decide(ctx context.Context, x graph.State, t, _ int) int {
	passes, _ := f.Solve(ctx, x, t)
	return passes
}

func newForward(g *graph.Graph, s *infer.Settings) solver {
	return forwardSolver{Solver: forward.New(g, s)}
}

func acceptForward(s *infer.Settings) error {
	return acceptKinds(s, infer.Forward, infer.Planning, infer.MMAP)
}

func (f forwardSolver) alternatives(ctx context.Context, q []float64) []float64 {
	if f.Plan() == nil {
		return q
	}
	ctx, cancel := meter.Portion(ctx, alternativesShare)
	defer cancel()
	return f.FirstValues(ctx)
}

func (f forwardSolver) conclude(ctx context.Context, _ *infer.Result) (float64, []int) {
	return f.Value(ctx), f.Plan()
}
