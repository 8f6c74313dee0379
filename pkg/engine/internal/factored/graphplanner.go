package factored

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/sampleuv"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// graphPlanner is the planner of the methods that sweep a factor graph. The clock shapes the job's own solve, so all that a
// decision takes from that is saved, and a restored planner acts alike.
type graphPlanner struct {
	onGraph
	method *graphMethod

	base solver  // the job's own solve, if its values hold in other states; it is only read
	pace float64 // the nanoseconds that a sweep of that solve took for each number, or 0

	idle atomic.Pointer[warm] // the solver of the last decision
}

// warm is a solver whose messages are those of step t.
type warm struct {
	solver
	t int
}

func newGraphPlanner(g *graph.Graph, s *infer.Settings, method *graphMethod) *graphPlanner {
	p := &graphPlanner{onGraph: onGraph{graph: g, settings: new(*s)}, method: method}
	p.owner, p.settings.Progress = p, nil
	return p
}

// usesBase reports whether the job's own solve can stand in for a decision's. It must be asked before that is adopted.
func (p *graphPlanner) usesBase() bool {
	return p.method.worthwhileSweeps > 0 && p.settings.Lookahead == 0
}

// solveStart makes the job's own solve, from the initial state, and adopts it. It must come before any decision.
func (p *graphPlanner) solveStart(ctx context.Context, progress func(infer.Progress)) (own solver, sweeps int, stop infer.Stop) {
	s := farSighted(ctx, p.graph, p.settings)
	s.Progress = progress
	own, began := p.method.newSolver(p.graph, s), time.Now()
	sweeps, stop = own.Solve(ctx, initial(p.graph), 0)
	if sweeps > 0 {
		p.pace = float64(time.Since(began)) / float64(sweeps*max(1, own.Steps())*p.graph.StepSize())
		if p.usesBase() {
			p.base = own
		}
	}
	p.settings.Lookahead = cmp.Or(p.settings.Lookahead, s.Lookahead) // decisions look as far ahead as this solve did
	s.Progress = nil
	return own, sweeps, stop
}

// The places in a saved planner.
const (
	savedMerging = iota
	savedFingerprint
	savedLookahead
	savedPace
	savedBase // and all that follow
)

func (p *graphPlanner) save() []float64 {
	saved := []float64{float64(p.graph.Merging), float64(p.graph.Fingerprint()), float64(p.settings.Lookahead), p.pace}
	if p.base != nil && !p.base.isExact() {
		saved = append(saved, p.base.Save()...)
	}
	return saved
}

// load takes up what save returned, and reports whether it fits the graph. An exact base is solved again, since it is large and
// owes nothing to the clock.
func (p *graphPlanner) load(ctx context.Context, saved []float64) bool {
	if len(saved) < savedBase || saved[savedFingerprint] != float64(p.graph.Fingerprint()) {
		return false
	}
	s := new(*p.settings)
	if s.Lookahead = int(saved[savedLookahead]); p.usesBase() {
		base := p.method.newSolver(p.graph, s)
		if base.isExact() {
			base.Solve(ctx, initial(p.graph), 0)
		} else if !base.Load(initial(p.graph), saved[savedBase:]) {
			return false
		}
		p.base = base
	}
	p.settings, p.pace = s, saved[savedPace]
	return true
}

// baseStep returns the step of the base that stands for step t. Where the base is shorter than the horizon, its
// middle stands for all the steps that it leaves out.
func (p *graphPlanner) baseStep(t int) int {
	if p.settings.Horizon == infer.Infinite {
		return 0
	}
	steps := p.base.Steps()
	return max(min(t, steps/2), steps-(p.settings.Horizon-t))
}

func (p *graphPlanner) bytes() int64 {
	const solverPerGraph = 16 // where there is no base to measure
	if p.base == nil {
		return solverPerGraph * p.graph.Bytes()
	}
	return p.graph.Bytes() + 2*p.base.Bytes()
}

func (p *graphPlanner) actAt(ctx context.Context, x graph.State, d decision) (mdp.Action, error) {
	if p.graph.Blocks != nil {
		chooser, quiet := p.graph.Chooser(), d
		defer chooser.Release()
		quiet.worths = nil // the values are by class
		copy(chooser.Weigh(x), p.actionValues(ctx, x, quiet))
		return p.chosen(d, chooser, nil)
	}
	action := p.graph.Action(p.choose(p.actionValues(ctx, x, d), d))
	if m := p.graph.Model(); len(m.Constraints) > 0 && !constraint.NewSolver(m).Find(d.state, action) {
		return nil, constraint.DeadEnd(m, d.state)
	}
	return action, nil
}

// detourEntries is the largest table of all joint values that is made to stay exact in states that the start cannot reach.
// The first decision there waits for it.
const detourEntries = 1 << 18

func (p *graphPlanner) startingAt(ctx context.Context, state mdp.State) (*onGraph, error) {
	options := graph.For(p.settings)
	if options.Start = state; p.base != nil && p.base.isExact() {
		options.ChainEntries = detourEntries
	}
	g, err := graph.Compile(ctx, p.graph.Model(), options)
	if err != nil {
		return nil, err
	}
	other := newGraphPlanner(g, p.settings, p.method)
	other.pace = p.pace
	return &other.onGraph, nil
}

// isSettled reports whether the base already has the answer that planning again would give.
func (p *graphPlanner) isSettled() bool {
	return p.base.isExact() && (p.settings.Horizon == infer.Infinite || p.base.Steps() == p.settings.Horizon)
}

// affordable returns how many sweeps from step t fit into a decision's budget, at the pace of the job's own solve.
func (p *graphPlanner) affordable(d decision) float64 {
	const usualPace = 10 // where none was measured
	steps := max(1, p.graph.Window(p.settings, d.t))
	return float64(d.budget) / (cmp.Or(p.pace, usualPace) * float64(steps*p.graph.StepSize()))
}

// actionValues plans again from x, unless that cannot improve on the job's own messages within the budget.
func (p *graphPlanner) actionValues(ctx context.Context, x graph.State, d decision) []float64 {
	// A solver that counts its sweeps has room to be slower than the job was, before the clock cuts it short.
	const solvingShare, countedShare, mostSweeps = 0.9, 0.6, 1 << 30
	q, affordable := make([]float64, p.graph.Choices()), p.affordable(d)
	if p.base == nil || !p.isSettled() && affordable >= p.method.worthwhileSweeps {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(solvingShare*float64(d.budget)))
		defer cancel()
		w := p.borrow(d.t)
		defer p.idle.Store(w)
		if sweeps := w.decide(ctx, x, d.t, int(min(countedShare*affordable, mostSweeps))); sweeps > 0 || p.base == nil {
			w.ActionValues(d.t, x, q)
			d.compared(q, p.graph.Action)
			w.rank(q, sweeps)
			return q
		}
	}
	p.base.ActionValues(p.baseStep(d.t), x, q)
	d.compared(q, p.graph.Action)
	return q
}

// borrow returns a solver for step t: the last decision's, if this one may be next in its episode.
func (p *graphPlanner) borrow(t int) *warm {
	w := p.idle.Swap(nil)
	if p.base != nil && (w == nil || w.t >= t && p.settings.Horizon != infer.Infinite) {
		if fresh := p.base.warmCopy(); fresh != nil {
			w = &warm{solver: fresh}
		}
	}
	if w == nil {
		w = &warm{solver: p.method.newSolver(p.graph, p.settings)}
	}
	w.t = t
	return w
}

// choose returns the most probable action, or a draw. The weight of a class of actions counts its members,
// which makes none of them more probable.
func (p *graphPlanner) choose(q []float64, d decision) int {
	tau := p.settings.ActionTemperature()
	if tau == 0 || d.rng == nil && p.graph.Model().Fluents {
		return floats.MaxIdx(q)
	}
	floats.AddScaledTo(q, p.graph.LogWeight, 1/tau, q)
	best := floats.MaxIdx(q)
	if top := q[best]; d.rng != nil && !math.IsInf(top, 0) {
		for a := range q {
			q[a] = math.Exp(q[a] - top)
		}
		best, _ = sampleuv.NewWeighted(q, d.rng).Take()
	}
	return best
}
