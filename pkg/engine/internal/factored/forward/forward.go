// Package forward plans by carrying each variable's marginal forward, as if the variables were independent
// of each other and of the action:
//
//	m_f^{t+1}(x') ∝ Σ_{x,a} π_t(a) Π_j m_j^t(x_j) P_f(x'|x,a) e^{λR_f}
//	F(π) = Σ_t γ^t Σ_f E R_f   at λ = 0,   and otherwise   Σ_t Σ_f (1/λ) log E e^{λR_f}
//
// where x is the parents of factor f, and each expectation is over the actions allowed there.
//
// For planning it values each first action by F under a random policy afterwards, as ARollout does (Cui, Khardon,
// Fern and Tadepalli, 2015). For marginal MAP, the best plan that is fixed in advance, it climbs the gradient of F
// in π, as SOGBOFA does (Cui and Khardon, 2016). F is an estimate, never a bound. On a graph of one cluster it is
// the true value of a fixed plan.
package forward

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// Solver holds the marginals of a window of steps. It serves one goroutine.
type Solver struct {
	graph              *graph.Graph
	settings           *infer.Settings
	lambda, discount   float64
	openLoop           bool // the policy is a plan, which cannot draw again where its action is barred
	decision, terminal []table
	cost               []float64 // by action; 0 where it is never allowed
	scale              float64   // more than any two plans differ by

	window []*step // one for each decision
	final  *step
	t      int
	start  graph.State
	first  []float64 // by action: -Inf if it is barred at the start
	q      []float64 // by action: see ActionValues
	work   workspace
}

// step is what is known of one step.
type step struct {
	policy, gradient, trial, saved []float64 // by action
	marginals                      []float64 // by value
	worth                          float64   // its term of F at the last pass, without the discount
}

// New returns a solver on a graph that is not Relaxed.
func New(g *graph.Graph, s *infer.Settings) *Solver {
	lambda := workingLambda(s.Lambda, g.Unit)
	solver := &Solver{
		graph: g, settings: s, lambda: lambda, discount: g.Discount(s), openLoop: s.Inference == infer.MMAP,
		decision: newTables(&g.Step, lambda), terminal: newTables(&g.Final, lambda), first: vector(g.Actions), work: newWorkspace(g),
	}
	solver.scale = 2 * float64(g.Window(s, 0)+1) * max(g.Span(), g.Unit)
	solver.cost = slices.Clone(g.Cost)
	for a, cost := range g.Cost {
		if math.IsInf(cost, -1) {
			solver.cost[a] = 0
		}
	}
	solver.final = solver.newStep()
	return solver
}

func (s *Solver) newStep() *step {
	n := s.graph.Actions
	return &step{policy: vector(n), gradient: vector(n), trial: vector(n), saved: vector(n), marginals: vector(s.graph.Values)}
}

// Solve plans from state x at step t. It counts gradient steps for a plan, and otherwise 1 once it has made a pass.
func (s *Solver) Solve(ctx context.Context, x graph.State, t int) (iterations int, stop infer.Stop) {
	kept := s.moveTo(x, t)
	if !s.openLoop {
		return s.rollOut(ctx)
	}
	iterations, stop = s.optimise(ctx, kept)
	if s.q = slices.Repeat([]float64{math.Inf(-1)}, s.graph.Actions); s.Steps() > 0 {
		s.q[floats.MaxIdx(s.window[0].policy)] = 0
	}
	return iterations, stop
}

// ActionValues fills dst with numbers that rank the actions. They hold only for the state and the step last solved from.
func (s *Solver) ActionValues(_ int, _ graph.State, dst []float64) { copy(dst, s.q) }

// Plan returns marginal MAP's action at each step of the window, and nil for planning.
func (s *Solver) Plan() (actions []int) {
	for k := 0; s.openLoop && k < s.Steps(); k++ {
		actions = append(actions, floats.MaxIdx(s.window[k].policy))
	}
	return actions
}

// Value returns F for the policy that the last solve left, and brings the marginals up to date with it. It is
// NaN if ctx ends first, and -Inf for a plan that must avoid barred actions and seems not to.
func (s *Solver) Value(ctx context.Context) float64 {
	switch value, ok := s.evaluate(ctx); {
	case !ok:
		return math.NaN()
	case value.ruined:
		return math.Inf(-1)
	}
	worths := vector(s.Steps() + 1)
	for k := range worths {
		worths[k] = s.at(k).worth
	}
	return graph.Total(s.settings, s.t, worths)
}

// Steps returns the number of decisions that the last solve looked ahead.
func (s *Solver) Steps() int { return len(s.window) }

// Bytes is the memory that the solver holds beyond its graph.
func (s *Solver) Bytes() int64 {
	return 8*int64((len(s.window)+1)*(4*s.graph.Actions+s.graph.Values)) + 2*s.graph.Bytes()
}

// Marginals returns each variable's distribution k steps into the window, under the action marginals.
// k may be Steps.
func (s *Solver) Marginals(k int) []float64 { return slices.Clone(s.at(k).marginals) }

// ActionMarginals returns the distribution of the action k steps into the window: the plan, or else the
// best first action and then the random policy.
func (s *Solver) ActionMarginals(k int) []float64 { return slices.Clone(s.window[k].policy) }

func (s *Solver) at(k int) *step {
	if k == len(s.window) {
		return s.final
	}
	return s.window[k]
}

// moveTo makes the window start from x at step t, and reports whether it kept the last policy.
func (s *Solver) moveTo(x graph.State, t int) (kept bool) {
	s.window, kept = graph.Slide(s.window, t-s.t, s.graph.Window(s.settings, t), s.newStep,
		func(dst, src *step) { copy(dst.policy, src.policy) })
	s.t, s.start = t, append(s.start[:0], x...)
	s.graph.PointMass(s.at(0).marginals, x, 1, 0)
	clear(s.work.adjoint)
	s.graph.ActionValues(s.first, x, s.work.adjoint, graph.Reduction{Weight: 1}, 1)
	return kept
}

// allowed reports whether action a may be taken k steps into the window, as far as is known.
func (s *Solver) allowed(k, a int) bool {
	if k == 0 {
		return !math.IsInf(s.first[a], -1)
	}
	return !math.IsInf(s.graph.Cost[a], -1)
}

// randomise makes step k's policy uniform over the model's allowed actions.
func (s *Solver) randomise(k int) {
	policy := s.window[k].policy
	for a := range policy {
		if policy[a] = 0; s.allowed(k, a) {
			policy[a] = math.Exp(s.graph.LogWeight[a])
		}
	}
	floats.Scale(1/max(floats.Sum(policy), 1e-300), policy)
}

func choose(policy []float64, a int) {
	clear(policy)
	policy[a] = 1
}

func vector(n int) []float64 { return make([]float64, n) }
