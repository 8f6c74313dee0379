package factored

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// graphMethod is a method that works on a factor graph.
type graphMethod struct {
	name      infer.Method
	accept    func(*infer.Settings) error
	newSolver func(*graph.Graph, *infer.Settings) solver
	// worthwhileSweeps is how many sweeps from the state at hand are taken to improve on the job's own solve: few
	// from a warm start, and more from a cold one. It is 0 where that solve holds in no other state.
	worthwhileSweeps float64
}

func (method *graphMethod) check(_ *mdp.Factored, s *infer.Settings) error { return method.accept(s) }

// compile gives vbp larger clusters than the other methods have, since their size is most of the messages' accuracy.
func (method *graphMethod) compile(ctx context.Context, m *mdp.Factored, s *infer.Settings, merging graph.Merging) (*graph.Graph, error) {
	const (
		stepEntries = 70_000                // at which a decision takes a few milliseconds
		entryTime   = 600 * time.Nanosecond // what one cluster's table takes to make and to solve, with room to spare
	)
	o := graph.For(s)
	if o.Merging = merging; method.name == infer.VBP {
		o.Reachable, o.StepEntries = !spread(m), stepEntries
	}
	if s.Method == infer.VBP { // method auto has found one table too large
		o.ChainEntries = int(timeLimit(s) / entryTime)
	}
	g, err := graph.Compile(ctx, m, o)
	switch {
	case !errors.Is(err, graph.ErrManyActions):
		return g, err
	case s.Inference != infer.Planning:
		return nil, mdp.TooLargef("inference: %v, which is too many for %s; planning takes any number", err, s.Inference)
	case s.Lambda < 0:
		return nil, mdp.TooLargef("lambda: %v, which is too many for one below 0; 0 or more takes any number", err)
	}
	return nil, mdp.TooLargef("method: %v, which is too many for %s; auto takes any number", err, method.name)
}

// solve runs the solver, proves a bound, and then simulates the policy. The solver is first so that a job that is
// cancelled early has a policy.
func (method *graphMethod) solve(ctx context.Context, sol *solution) error {
	forProof := time.Duration(boundShare * float64(remaining(ctx)))
	sol.result = &infer.Result{Method: string(method.name)}
	compiling, cancel := meter.Portion(ctx, compileShare)
	defer cancel()
	g, err := method.compile(compiling, sol.model, sol.settings, graph.OneCluster)
	if err != nil {
		return sol.giveUp(ctx, err)
	}
	prover := newProver(sol.model, sol.settings, g)
	tighten(sol.result, prover.upper)
	own, r := sol.solveOnGraph(ctx, g, method), sol.result
	dual, relaxed := own.(concaveSolver)
	if relaxed && !dual.proves {
		prover.relaxing = true
	}
	proving, cancel := context.WithTimeout(ctx, min(forProof, remaining(ctx)/2))
	defer cancel()
	if tighten(r, prover.advance(proving)); relaxed && r.Iterations > 0 {
		sol.valueAtBound()
	} else if r.Value != nil {
		sol.estimate(*r.Value)
	}
	rough := r.Value != nil && !relaxed && !own.isExact() && (!g.IsChain() || r.Plan == nil)
	if err := sol.measure(ctx, nil); err != nil || !rough {
		return err
	}
	sol.checkEstimate()
	return nil
}

// checkEstimate replaces a rough value with the expected return, if that is the objective and its episodes contradict the value.
func (sol *solution) checkEstimate() {
	const stderrs = 2
	switch r := sol.result; {
	case r.ExpectedReturnStderr == nil || !valuesReturn(sol.settings):
		r.Note("the value is the method's own estimate, which nothing has checked and which can be far off either way")
	case math.Abs(*r.Value-*r.ExpectedReturn) <= stderrs**r.ExpectedReturnStderr:
		r.Note("the value is the method's own estimate, and is within two standard errors of the expected return")
	default:
		r.Note(fmt.Sprintf("the value is the expected return, since the episodes contradict the method's own estimate of %.6g", *r.Value))
		sol.estimate(*r.ExpectedReturn)
	}
}

// planner loads what the job saved. Where that does not fit, as from another release, it solves again.
func (method *graphMethod) planner(ctx context.Context, sol *solution) (planner, error) {
	merging := graph.OneCluster
	if len(sol.values) > savedMerging {
		merging = graph.Merging(sol.values[savedMerging])
	}
	g, err := method.compile(ctx, sol.model, sol.settings, merging)
	if err != nil {
		return nil, err
	}
	p := newGraphPlanner(g, sol.settings, method)
	if !p.load(ctx, sol.values) && sol.result.Iterations > 0 && sol.result.Method == string(method.name) && p.usesBase() {
		ctx, cancel := context.WithTimeout(ctx, defaultDetourTime)
		defer cancel()
		p.solveStart(ctx, nil)
	}
	return p, ctx.Err() // one that was cut short must not be kept
}

// farSighted returns a copy of s that looks as far ahead as it can, whatever its own look-ahead. On a long horizon
// that is no further than leaves ctx time for a few sweeps.
func farSighted(ctx context.Context, g *graph.Graph, s *infer.Settings) *infer.Settings {
	// A shorter window would say too little of the middle steps, and fewer sweeps would not carry news along it.
	const leastSteps, leastSweeps, entryTime = 100, 10, 10 * time.Nanosecond
	own := *s
	if own.Lookahead = 0; s.Horizon != infer.Infinite {
		affordable := int(remaining(ctx)/(leastSweeps*entryTime)) / g.StepSize()
		own.Lookahead = min(g.Window(&own, 0), max(leastSteps, affordable))
	}
	return &own
}

// solveOnGraph runs a method from the initial state, and fills in the result, the tables and the planner.
func (sol *solution) solveOnGraph(ctx context.Context, g *graph.Graph, method *graphMethod) (own solver) {
	solving, cancel := meter.Portion(ctx, solveShare)
	defer cancel()
	r, p := sol.result, newGraphPlanner(g, sol.settings, method)
	sol.settings.Report(infer.Progress{Phase: string(method.name), Upper: r.Upper})
	own, r.Iterations, r.Stop = p.solveStart(solving, sol.settings.Progress)
	if sol.planner.Set(p); r.Iterations == 0 {
		return own
	}
	if r.Stop == infer.Converged && fallsShort(sol.settings, own) && sol.settings.Criterion != infer.Average {
		r.Stop = infer.IterationLimit // it settled only over the steps that it looked at
	}
	q := make([]float64, g.Choices())
	own.ActionValues(0, initial(g), q)
	q = own.alternatives(ctx, q)
	reading, cancel := withGrace(ctx, sol.settings)
	defer cancel()
	if !spread(sol.model) {
		sol.describe(reading, g, own)
	}
	sol.tables.Set(sol.tabulate(reading, g, own, q))
	sol.values = p.save()
	return own
}

// fallsShort reports whether steps that matter lie beyond those that a solver looked at.
func fallsShort(s *infer.Settings, own solver) bool {
	const negligible = 1e-3
	return own.Steps() != s.Horizon && math.Pow(s.Discount, float64(own.Steps())) >= negligible
}

// describe takes the value and the plan from a solver.
func (sol *solution) describe(ctx context.Context, g *graph.Graph, own solver) {
	s, r := sol.settings, sol.result
	value, plan := own.conclude(ctx, r)
	for _, a := range plan {
		r.Plan = append(r.Plan, g.Action(a))
	}
	if math.IsNaN(value) || s.Horizon == infer.Infinite && fallsShort(s, own) {
		return
	}
	if sol.estimate(value); own.Steps() < s.Horizon {
		sol.result.Note(fmt.Sprintf("the value is extrapolated from a horizon of %d", own.Steps()))
	}
}
