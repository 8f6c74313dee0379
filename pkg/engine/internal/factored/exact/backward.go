package exact

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// foretold is a number at the start, and what the sweeps that are left may add to it.
type foretold struct {
	bellman.Tail
	now    float64
	change float64 // the one that is taken to go on
}

func (f *foretold) value() float64 { return f.now + f.Sum(f.change) }

// observe takes in a sweep from next to now. Only in a closed graph does its change bound the rest.
func (f *foretold) observe(now, next []float64, closed bool, weight float64) {
	if f.now, f.Weight = now[0], weight; closed {
		f.Change, f.change = difference(now, next), difference(now[:1], next[:1]).Min
	}
}

// outlook is what the sweeps so far say of the start.
type outlook struct {
	sweeps     int
	v, earned  foretold
	size       float64 // the greatest |V| so far
	slack      float64 // what rounding may have added to the value
	idealDoubt float64 // with no horizon: what the doubt would be but for rounding, since each sweep scales it by γ
}

// doubt returns how much of the value, or of the expected return, the steps that are left leave open.
func (o *outlook) doubt() float64 { return max(o.v.Width(), o.earned.Width()) }

// tolerance returns the error allowed in both the value and the expected return. The floor lets a value of 0 converge.
func (o *outlook) tolerance(s *infer.Settings) float64 {
	const floor = 0x1p-80
	return s.ToleranceAt(max(min(math.Abs(o.v.value()), math.Abs(o.earned.value())), floor*min(1, o.size)))
}

// settled reports whether more sweeps would add no digits that matter. Slack alone does not show that: one
// state with a huge penalty makes it far greater than the rounding of the rest.
func (o *outlook) settled(tolerance float64) bool {
	return o.doubt() <= min(o.slack, max(tolerance, bellman.LastDigits*math.Abs(o.v.value())))
}

func (o *outlook) bounds() (lower, upper *float64) { return o.v.Bounds(o.v.now, o.slack) }

// solveBySweeps steps back from the horizon, until it reaches the start or the steps that are left can be
// foretold: to rounding with a horizon, and to the tolerance without.
func (sol *Solution) solveBySweeps(ctx context.Context, g *graph, l *limits) error {
	s, w, began := sol.settings, newSweeper(g, &sol.rule), time.Now()
	defer w.loop.Rest()
	o := &outlook{v: foretold{now: g.terminal[0]}, earned: foretold{now: g.terminal[0]}, idealDoubt: math.MaxFloat64, size: bellman.FiniteRange(g.terminal).Magnitude()}
	sol.choices, sol.values = nil, nil
	sol.q = slices.Repeat([]float64{math.Inf(-1)}, g.actions)
	stop := sol.stopAt(o, g)
	for ; stop == ""; stop = sol.stopAt(o, g) {
		if err := cmp.Or(l.forecast.admitSweeps(g, began, o.sweeps), sol.reserveStep(g, l, o.sweeps)); err != nil {
			return err
		}
		if !w.sweep(ctx, g.at(s.Horizon-1-o.sweeps)) {
			if !g.closed || !l.forecast.enough(o.sweeps) {
				return ctx.Err()
			}
			stop = infer.Interrupted(ctx)
			break
		}
		sol.keepStep(w)
		sol.observe(o, w)
		sol.report(o, g)
	}
	reverseSteps(sol.choices, sol.choiceWords())
	reverseSteps(sol.values, g.states.len())
	sol.conclude(o, stop)
	if sol.rule.Outcomes == bellman.Best && s.Horizon != infer.Infinite {
		sol.tracePlan(ctx, w.own)
		sol.values = nil
	}
	return nil
}

// stopAt returns why no more sweeps are needed, or "".
func (sol *Solution) stopAt(o *outlook, g *graph) infer.Stop {
	s := sol.settings
	switch endless, tolerance := s.Horizon == infer.Infinite, o.tolerance(s); {
	case o.sweeps == s.Horizon:
		return infer.Converged
	case o.sweeps == 0 || !g.closed:
	case o.sweeps == sol.mostSweeps:
		return infer.IterationLimit
	case o.settled(tolerance), endless && (o.doubt() <= tolerance || o.idealDoubt <= tolerance && o.doubt() <= o.slack):
		return infer.Converged
	case endless && o.sweeps == s.MaxIterations:
		return infer.IterationLimit
	}
	return ""
}

// keepsValues reports whether V is needed after the sweeps: for worths, to draw from a soft policy, or to trace
// MAP's plan.
func (sol *Solution) keepsValues() bool {
	return sol.forWorths || sol.rule.Soft() || sol.rule.Outcomes == bellman.Best && sol.settings.Horizon != infer.Infinite
}

// reserveStep makes room to keep one more step. A long horizon seldom needs all of its own, so it gets them by degrees.
func (sol *Solution) reserveStep(g *graph, l *limits, kept int) error {
	horizon, words := sol.settings.Horizon, sol.choiceWords()
	if horizon == infer.Infinite || cap(sol.choices) >= (kept+1)*words {
		return nil
	}
	steps := min(max(2*kept, bellman.DeepEnough), horizon)
	if err := l.admitSteps(g, steps); err != nil {
		return err
	}
	sol.choices = append(make([]int32, 0, steps*words), sol.choices...)
	if sol.keepsValues() {
		sol.values = append(make([]float64, 0, steps*g.states.len()), sol.values...)
	}
	return nil
}

// keepStep stores the last sweep's policy, after those of the later steps or, with no horizon, in their place.
func (sol *Solution) keepStep(w *sweeper) {
	if sol.settings.Horizon == infer.Infinite {
		sol.choices, sol.values = sol.choices[:0], sol.values[:0]
	}
	if sol.choices = append(sol.choices, w.choices.words...); sol.keepsValues() {
		sol.values = append(sol.values, w.next.V...)
	}
	for pair := range int(w.own.first[1]) {
		sol.q[w.own.action[pair]] = w.own.q(pair)
	}
}

// reverseSteps reverses the order of steps that each have width elements.
func reverseSteps[T any](steps []T, width int) {
	for lo, hi := 0, len(steps)-width; lo < hi; lo, hi = lo+width, hi-width {
		for i := range width {
			steps[lo+i], steps[hi+i] = steps[hi+i], steps[lo+i]
		}
	}
}

// observe takes in the sweep that w has just made.
func (sol *Solution) observe(o *outlook, w *sweeper) {
	s := sol.settings
	o.sweeps++
	o.size = max(o.size, bellman.FiniteRange(w.now.V).Magnitude())
	rest := bellman.Compound(s.Discount, s.Horizon-o.sweeps)
	if o.v.observe(w.now.V, w.next.V, w.own.closed, rest); w.plain == nil {
		o.earned = o.v
	} else {
		o.earned.observe(w.now.Earned, w.next.Earned, w.own.closed, rest)
	}
	if s.Horizon == infer.Infinite { // the bounds need only the last sweep
		o.slack = (1 + rest) * sol.rounding(o.size)
		o.idealDoubt = min(s.Discount*o.idealDoubt, o.doubt())
	} else {
		o.slack = (float64(o.sweeps) + rest) * sol.rounding(o.size)
	}
}

// difference returns the range of x - y, passing over equal infinities.
func difference(x, y []float64) bellman.Range {
	if least, most := vec.DiffRange(x, y); least <= most {
		return bellman.Range{Min: least, Max: most}
	}
	return bellman.Range{}
}

// rounding bounds the error of one sweep over values of the given size, by the longest run of forks.
func (sol *Solution) rounding(size float64) float64 {
	operations := 8 + len(sol.model.Rewards)
	for _, f := range sol.layout.fields {
		operations += f.values
	}
	for _, noise := range sol.model.Noises {
		operations += len(noise.Prob)
	}
	if sol.rule.Outcomes == bellman.Exponential {
		size += min(1/math.Abs(sol.rule.Lambda), size/bellman.Faintest)
	}
	bound := 0x1p-50 * float64(operations) * size
	if rule := &sol.rule; rule.Soft() { // V may be far below the terms that it comes from
		prior := bellman.FiniteRange(priorWorths(rule, sol.actions.len())).Magnitude()
		bound += 0x1p-53 * float64(sol.actions.len()+16) * (rule.Temperature + prior)
	}
	return bound
}

func (sol *Solution) report(o *outlook, g *graph) {
	p := infer.Progress{Phase: "sweep", Iteration: o.sweeps}
	if horizon := sol.settings.Horizon; horizon != infer.Infinite {
		p.Fraction = new(float64(o.sweeps) / float64(horizon))
	}
	if g.closed {
		p.Lower, p.Upper = o.bounds()
	}
	sol.settings.Report(p)
}

func (sol *Solution) conclude(o *outlook, stop infer.Stop) {
	if stop != infer.Converged {
		o.v.change = (o.v.Change.Min + o.v.Change.Max) / 2
	}
	sol.drift = o.v.change
	floats.AddConst(o.v.Sum(o.v.change), sol.q)
	r := &infer.Result{Value: new(o.v.value()), Stop: stop, Exact: stop == infer.Converged, Iterations: o.sweeps}
	if r.Lower, r.Upper = o.bounds(); r.Exact {
		r.ExpectedReturn = new(o.earned.value())
	} else {
		r.Detail = fmt.Sprintf("the value is midway between the bounds that %d sweeps prove", o.sweeps)
	}
	sol.result = r
}

// tracePlan finds the actions along the most probable trajectory. If ctx ends first there is no plan.
func (sol *Solution) tracePlan(ctx context.Context, st *stage) {
	var plan []mdp.Action
	for t, state := 0, int32(0); t < min(sol.settings.Horizon, infer.MaxPlan); t++ {
		if sol.enter(ctx, st, t); ctx.Err() != nil {
			sol.result.Stop = infer.Interrupted(ctx)
			return
		}
		pair, _ := st.best(int(st.first[state]), int(st.first[state+1]))
		plan, state = append(plan, sol.actions.action(int(st.action[pair]))), st.likeliestState(st.target[pair])
	}
	sol.result.Plan = plan
	if len(plan) < sol.settings.Horizon {
		sol.result.Detail = fmt.Sprintf("the plan holds the first %d steps", len(plan))
	}
}
