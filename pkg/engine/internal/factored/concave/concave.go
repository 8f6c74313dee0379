// Package concave bounds planning from above, through the dual of the concave relaxation of its variational
// objective. At λ = 0 that relaxation is a linear program.
//
// Give each factor f, at each step t, any potentials δ_tfj(x_j) on its parents and κ_tf(a) on the action, and put
// W_tj = Σ_f δ_tfj. Then by induction V_t(x) ≤ Σ_j W_tj(x_j) + C_t, where
//
//	θ_tf = R_f + the outcome reduction, at λ, of γ W_{t+1,f} under P_f
//	C_t  = γ C_{t+1} + max_a [Cost + Σ_f κ_tf](a) + Σ_f max_{x,a} [θ_tf - Σ_j δ_tfj(x_j) - κ_tf(a)]
//
// and x ranges over the values that the start can reach. So every iterate proves a bound.
// Planning at λ bounds MAP, marginal MAP and uniform marginal inference at that λ, and
// planning at 0 bounds planning below 0. For max-entropy planning and marginal inference, max_a becomes their own
// soft maximum. Past the window, C is the [Ceiling].
//
// The potentials come from a smoothed problem that cools. Given marginals m_tj and q_t of each variable and
// action, a factor's best joint is an entropic transport plan, whose potentials Sinkhorn's scaling finds
// (Cuturi, 2013; smooth.go). A backward pass moves those; a forward pass moves q up their gradient, and m after it. Both carry
// news across the whole horizon at once. A third pass tightens the potentials and proves the bound (prove.go).
package concave

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// round is a run of iterations from fresh potentials. The smoothing τ, in units of the widest reward term, falls as heat/k.
type round struct {
	heat         float64
	marginalStep float64 // the part of the way that m moves in a pass: more moves sooner, and circles the optimum more widely
}

// A potential moves by about τ in an iteration, and the bound is loose by about τ for each parent. So a short cool round
// serves the models whose first potentials are nearly right, and a hot one those whose potentials have far to go. If that
// gains nothing at first, it is the marginals that have far to go, and a nimble round takes its place.
var cool, hot, nimble = round{0.15, 0.5}, round{1, 0.5}, round{0.3, 0.9}

const (
	trialLength, fullLength = 8, 1000
	trialShare              = 0.2 // of the budget, in which the hot round must gain: it ends a little lower where it does
	coldest                 = 1e-6
)

// Solver holds the potentials of a window of steps. Solve needs it to itself; any number of goroutines may read
// it between solves.
type Solver struct {
	graph       *graph.Graph
	settings    *infer.Settings
	ceiling     ceiling
	reduction   graph.Reduction
	temperature float64   // of the action, for the kinds that have one
	cost        []float64 // by action, with a penalty for a bar
	step, final []float64 // the stages' rewards by leaf, likewise
	logWeight   []float64 // by action
	cancelled   float64   // the size of the rewards that bonuses take back, and whose rounding stays
	crowd       float64   // the most factors that single out one action

	window   []*step // one for each decision, then one for the terminal rewards
	t        int     // the step of window[0]
	start    graph.State
	complete bool // the window reaches the horizon

	round  round
	age    int     // its iterations so far
	toBeat float64 // upper when it began

	tau   float64 // the smoothing
	upper float64 // the least bound on the window's own rewards; +Inf until one is proved
	work  *workspace
}

// step holds what is known of one step.
type step struct {
	delta, kappa []float64 // the smooth potentials, by slot and by class
	mean         []float64 // by slot: a running mean of τ log m - δ, from which bounds are proved
	value        []float64 // by value: the sum of delta
	logM, logQ   []float64 // by value and by action; logM is -Inf where the start cannot lead

	trial, proven bound
	fluents       // where the graph has blocks
}

// bound is W_t, by value, and C_t without what follows the window.
type bound struct {
	value    []float64
	constant float64
}

// New returns a solver for the objective of s.
func New(g *graph.Graph, s *infer.Settings) *Solver {
	solver := &Solver{
		graph: g, settings: s, ceiling: newCeiling(g.Model(), s), temperature: actionTemperature(s),
		reduction: graph.Reduction{Weight: 1, Lambda: max(s.Lambda, 0)}, upper: math.Inf(1), work: newWorkspace(g),
	}
	if s.Inference.Traits().Tempered {
		solver.reduction.Lambda = 0
	}
	solver.reduction.Faint = solver.reduction.Lambda*g.Unit < 1e-4 // the quick form would lose over four digits
	// Any finite penalty for a barred action leaves the bound true. This one makes it never worth paying.
	penalty := 2*float64(g.Window(s, 0)+1)*max(g.Span(), g.Unit) + 40*solver.temperature
	solver.cost, solver.step, solver.final = graph.Penalised(g.Cost, 1, penalty), g.Step.Rewards(1, penalty), g.Final.Rewards(1, penalty)
	if solver.logWeight = g.LogWeight; g.Relaxed && g.Actions == 1 { // that one stands for all that were not listed
		solver.logWeight = []float64{logActions(g.Model(), s)}
	}
	crowds := vector(g.Actions)
	for i := range g.Step.Factors {
		if f := &g.Step.Factors[i]; f.Bonus != nil {
			solver.cancelled += max(0, floats.Max(f.Reward))
		}
		for _, a := range g.Step.Factors[i].Special {
			crowds[a]++
		}
	}
	for _, b := range g.Blocks {
		crowds[b.At] = float64(len(b.Factors))
	}
	solver.crowd = max(floats.Max(crowds), 1)
	return solver
}

func (s *Solver) newStep(stage *graph.Stage) *step {
	values := s.graph.Values
	return &step{
		delta: vector(stage.Total.Slots), kappa: vector(stage.Total.Classes),
		mean:  vector(stage.Total.Slots),
		value: vector(values), logM: vector(values), logQ: vector(s.graph.Actions),
		trial: bound{value: vector(values)}, proven: bound{value: vector(values)}, fluents: s.newFluents(stage),
	}
}

// Steps returns the number of decisions that the last solve looked ahead.
func (s *Solver) Steps() int { return len(s.window) - 1 }

// Bytes is the memory that the solver holds beyond its graph.
func (s *Solver) Bytes() int64 {
	total := s.graph.Step.Total
	return 8*int64(len(s.window)*(total.Slots+total.Classes+4*s.graph.Values+s.graph.Actions)) + 2*s.graph.Bytes()
}

// Solve lowers the bound for state x at step t, until the smoothing is gone, the iterations run out or ctx ends. It
// reports its progress to the settings. Converged means that the bound is as low as this method takes it, which is near
// the relaxation's optimum and may be well above the model's.
func (s *Solver) Solve(ctx context.Context, x graph.State, t int) (iterations int, stop infer.Stop) {
	return s.solve(ctx, x, t, fullLength, meter.Clock(ctx))
}

// Decide is Solve, but it cools over so many iterations whatever the clock says, so that its answer repeats.
func (s *Solver) Decide(ctx context.Context, x graph.State, t, most int) (iterations int) {
	iterations, _ = s.solve(ctx, x, t, min(most, fullLength), func() float64 { return 0 })
	return iterations
}

func (s *Solver) solve(ctx context.Context, x graph.State, t, most int, elapsed func() float64) (iterations int, stop infer.Stop) {
	if !s.moveTo(ctx, x, t) || !s.prove(ctx) {
		return 0, infer.Interrupted(ctx)
	}
	if s.Steps() == 0 || s.graph.IsChain() && !s.graph.Relaxed && s.temperature == 0 {
		return 1, infer.Converged // that pass was dynamic programming
	}
	limit := min(cmp.Or(s.settings.MaxIterations, most), most)
	for iterations = 1; iterations < limit; iterations++ {
		s.schedule(iterations, max(float64(iterations)/float64(limit), elapsed()))
		if !s.backward(ctx) || !s.forward(ctx) || !s.prove(ctx) {
			return iterations, infer.Interrupted(ctx)
		}
		s.settings.Report(infer.Progress{Phase: "bound", Iteration: iterations, Upper: new(s.Upper())})
	}
	if limit < fullLength {
		return iterations, infer.IterationLimit
	}
	return iterations, infer.Converged
}

// schedule sets the round and τ for an iteration. τ reaches its coldest as the share of the budget that is spent reaches 1.
func (s *Solver) schedule(iteration int, spent float64) {
	switch {
	case iteration == 1:
		s.begin(cool)
	case iteration == trialLength+1:
		s.begin(hot)
	case s.round == hot && s.age >= trialLength && spent > trialShare && s.upper == s.toBeat:
		s.begin(nimble)
	}
	s.age++
	s.tau = s.graph.Unit * max(s.round.heat/float64(s.age)*(1-spent), coldest)
}

func (s *Solver) begin(r round) {
	s.round, s.age, s.toBeat = r, 0, s.upper
	s.restart()
}

// moveTo starts afresh from x at step t. It returns false if ctx ended first.
func (s *Solver) moveTo(ctx context.Context, x graph.State, t int) bool {
	g, steps := s.graph, s.graph.Window(s.settings, t)
	s.window = s.window[:0]
	for k := range steps + 1 {
		s.window = append(s.window, s.newStep(g.StageAt(k, steps)))
	}
	s.t, s.start, s.upper, s.tau, s.age = t, append(s.start[:0], x...), math.Inf(1), 0, 0
	s.complete = s.settings.Horizon != infer.Infinite && t+steps >= s.settings.Horizon
	reached := s.reach(ctx)
	s.restart()
	return reached
}

// Upper returns the least bound that has been proved on the objective from the last solve's start. It is +Inf only
// if the [Ceiling] is.
func (s *Solver) Upper() float64 {
	discount, upper := s.settings.Discount, s.upper
	if math.IsInf(upper, 1) || s.settings.Criterion == infer.Average {
		return s.ceiling.from(s.t)
	}
	if !s.complete && discount > 0 { // a weight that underflowed would hide an infinite ceiling
		upper += max(math.Pow(discount, float64(s.Steps())), math.SmallestNonzeroFloat64) * s.ceiling.from(s.t+s.Steps())
	}
	return min(upper, s.ceiling.from(s.t))
}

// atStart returns a bound's value in the state that the window starts from.
func (s *Solver) atStart(b bound) float64 {
	sum := b.constant
	for j, v := range s.start {
		sum += s.graph.Variables[j].Of(b.value)[v]
	}
	return sum
}

// ActionValues fills dst, by action, with the reward in state x at step t plus the bound on what
// follows, up to a constant that depends on t alone. A barred action gets -Inf. A step outside the window counts as
// the nearest one inside. The graph must not be Relaxed.
func (s *Solver) ActionValues(t int, x graph.State, dst []float64) {
	next := s.window[min(max(t-s.t, 0)+1, s.Steps())].proven.value
	s.graph.ActionValues(dst, x, next, s.reduction, s.settings.Discount)
}

// Save returns all that ActionValues needs.
func (s *Solver) Save() (saved []float64) {
	for _, at := range s.window {
		saved = append(saved, at.proven.value...)
	}
	return saved
}

// Load takes up what Save returned after a solve at step 0, and reports whether it fits.
func (s *Solver) Load(_ graph.State, saved []float64) bool {
	steps, values := s.graph.Window(s.settings, 0), s.graph.Values
	if len(saved) != (steps+1)*values {
		return false
	}
	for k := range steps + 1 {
		s.window = append(s.window, &step{proven: bound{value: saved[k*values:][:values]}})
	}
	return true
}

// Marginals returns the relaxation's distribution of each variable, k steps into the window. k may be Steps.
func (s *Solver) Marginals(k int) []float64 { return exp(s.window[k].logM) }

// ActionMarginals returns the relaxation's distribution of the action at that step.
func (s *Solver) ActionMarginals(k int) []float64 {
	if at := s.window[k]; s.graph.Blocks != nil {
		return s.work.network.Beliefs(at.score, at.memory, 1)
	}
	return exp(s.window[k].logQ)
}
