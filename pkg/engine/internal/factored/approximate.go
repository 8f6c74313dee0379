package factored

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// giveUp returns err, unless that says only that a method ran out of time before it began. A baseline then stands in
// for an approximation of the best return, and otherwise the result says that there is no policy.
func (sol *solution) giveUp(ctx context.Context, err error) error {
	if !interrupted(err) {
		return err
	} else if seeksReturn(sol.settings) && sol.result.Method != string(infer.Exact) {
		return newContest(sol).finish(ctx, sol)
	}
	if sol.result.Stop = stopOf(ctx); len(sol.settings.Weights) == 0 { // the bounds know only the model's own reward
		ctx, cancel := meter.Portion(ctx, boundShare)
		defer cancel()
		tighten(sol.result, newProver(sol.model, sol.settings, nil).advance(ctx))
	}
	return nil
}

// fadedWeight is the discounted weight at which a solve's own episodes end. It has little time for them, and what
// follows is about that share of what they earn.
const fadedWeight = 1e-4

// seeksReturn reports whether the objective is the expected return.
func seeksReturn(s *infer.Settings) bool { return s.Inference == infer.Planning && s.Lambda == 0 }

// valuesReturn reports whether the objective is the expected return of a policy, or of a plan.
func valuesReturn(s *infer.Settings) bool { return s.Lambda == 0 && !s.Inference.Traits().Soft }

// measure plays the policy that a method has left, and the baselines where their floor says something of it.
func (sol *solution) measure(ctx context.Context, observe func(int, mdp.State, mdp.Action)) error {
	if sol.result.Iterations == 0 && sol.settings.Horizon != 0 && seeksReturn(sol.settings) && sol.result.CutShort() {
		return sol.giveUp(ctx, context.DeadlineExceeded)
	} else if seeksReturn(sol.settings) {
		c := newContest(sol)
		within(ctx, time.Duration(baselineShare*float64(remaining(ctx))), c.playBaselines)
		c.report(sol.result)
	}
	return sol.play(ctx, observe)
}

// play simulates the policy that act plays, at the step budget that the time allows. For MMAP it plays the plan.
func (sol *solution) play(ctx context.Context, observe func(int, mdp.State, mdp.Action)) error {
	s, r := new(*sol.settings), sol.result
	s.MaxIterations = 0 // it limits the method, not the episodes
	simulating, cancel := meter.Portion(ctx, simulateShare)
	defer cancel()
	sim := newSimulator(sol.model, s)
	shortened := sim.Shorten(fadedWeight)
	sim.policy, sim.stationary, sim.observe = sol.act, s.Horizon == infer.Infinite, observe
	sim.countFeatures(sol.model)
	sim.chancy = sim.chancy || s.Inference.Traits().Soft || draws(r)
	sim.budget = min(cmp.Or(s.StepTimeLimit, defaultStepTime), sim.affordable(simulating))
	how := "the expected return is simulated with " + allowance(sim.budget) + ", and proves no lower bound"
	if s.Inference == infer.MMAP && len(r.Plan) == s.Horizon {
		sim.policy = func(_ context.Context, d decision) (mdp.Action, error) { return r.Plan[d.t], nil }
		how = "the expected return is the plan's, simulated"
	}
	played, err := sim.run(simulating)
	if p, ok := sol.planner.Peek().(*graphPlanner); ok { // it must start as a restored one does
		p.idle.Store(nil)
	}
	if err != nil {
		return err
	}
	sol.measured, r.Totals = sim.totals, played.Totals
	if r.ExpectedReturn, r.ExpectedReturnStderr, r.Episodes = played.ExpectedReturn, played.ExpectedReturnStderr, played.Episodes; r.ExpectedReturn != nil {
		r.Note(how)
	}
	r.Note(played.Detail)
	if r.ExpectedReturnStderr != nil {
		r.ExpectedReturnStderr = new(max(*r.ExpectedReturnStderr, shortened*math.Abs(*r.ExpectedReturn)))
		sol.capReturn()
	}
	if r.Value == nil && valuesReturn(s) {
		if r.Value = r.ExpectedReturn; r.Value == nil && sim.Count > 0 && sim.Whole() {
			mean, _ := meanAndStderr(sim.totals)
			sol.estimate(mean)
			r.Note("the value is the mean of those few episodes, so it can be far off")
		}
	}
	if stopOf(ctx) == infer.Cancelled {
		r.Stop = infer.Cancelled
	}
	return nil
}

// allowance describes the budget of a decision.
func allowance(budget time.Duration) string {
	if budget < time.Microsecond {
		return "no time to think"
	}
	return budget.Round(time.Microsecond).String() + " for each decision"
}

// capReturn holds a simulated return to the upper bound. That bounds every policy's return, unless a prior lowers the
// objective, so an excess is luck, and the error is at least as large.
func (sol *solution) capReturn() {
	r := sol.result
	if r.Upper != nil && *r.ExpectedReturn > *r.Upper && sol.settings.ActionPrior == nil {
		r.Note(fmt.Sprintf("the episodes' mean of %.6g is above the upper bound, so they were lucky", *r.ExpectedReturn))
		r.ExpectedReturn, r.ExpectedReturnStderr = r.Upper, new(max(*r.ExpectedReturnStderr, *r.ExpectedReturn-*r.Upper))
	}
}

// estimate sets the value, which must not overshoot what is proven, and moves q with it.
func (sol *solution) estimate(value float64) {
	r := sol.result
	value = min(value, *cmp.Or(r.Upper, &value))
	if t := sol.tables.Peek(); t != nil && r.Value != nil && !math.IsInf(*r.Value, 0) && !math.IsInf(value, 0) {
		floats.AddConst(value-*r.Value, t.data[tableQ])
	}
	r.Value = &value
}
