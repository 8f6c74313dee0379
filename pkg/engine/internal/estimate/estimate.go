// Package estimate solves and evaluates on a log. Solving the counted frequencies picks whatever was lucky and then
// believes in it, so this is a loop around the solver:
//
//   - A policy is chosen with a degree of caution (chooser.go). That pools the chances of ending (hazard.go), blends a
//     thin pair's steps with its state's (model.go), shrinks its value (shrink.go) and penalises its standard error.
//   - Each degree chooses on one half of the episodes and is valued on the other, over several splits. The best is
//     then used on the whole log, and its held-out value is the expected return (heldout.go).
//   - The interval comes from the variance of the counts, and from how whole episodes differ (doubt.go, interval.go).
//   - A given policy is held out in the same way if it looks as if these rows had chosen it (given.go).
package estimate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// solver is a task on a model that lists its states.
type solver = task.On[*mdp.Tabular]

// Solve returns the task that solves a log, by way of the one that solves a model.
func Solve(inner solver) task.On[*mdp.Tabular] {
	return around(inner, func(ctx context.Context, e *evidence, _ *mdp.Tabular, s *infer.Settings) (*solution, error) {
		return e.solve(ctx, s, inner)
	})
}

// Evaluate returns the task that says what a policy earns in the world that made a log. It takes what Solve does.
func Evaluate(inner solver) task.On[*mdp.Tabular] {
	return fromFactored(around(tabular.Evaluate, func(ctx context.Context, e *evidence, log *mdp.Tabular, s *infer.Settings) (*solution, error) {
		return e.evaluate(ctx, log, s, inner)
	}))
}

func around(inner solver, run func(context.Context, *evidence, *mdp.Tabular, *infer.Settings) (*solution, error)) solver {
	return solver{
		Check: func(m *mdp.Tabular, s *infer.Settings) error {
			return cmp.Or(Check(m, s), checkObjective(m, s), inner.Check(withUntried(m, s), s))
		},
		Estimate: func(m *mdp.Tabular, s *infer.Settings) int64 {
			m = withUntried(m, s)
			return int64(sideBySide(m.Log)) * (3*inner.Estimate(m, s) + Estimate(m))
		},
		Run: func(ctx context.Context, m *mdp.Tabular, s *infer.Settings) (infer.Solution, error) {
			e, err := read(ctx, withUntried(m, s), s)
			var sol *solution
			if err == nil {
				sol, err = run(ctx, e, m, s)
			}
			if early, ok := errors.AsType[*unfinished](err); ok {
				return infer.Summary(early.result), nil
			} else if stop := infer.Interrupted(ctx); err != nil && stop != "" {
				return stopped(stop), nil
			} else if err != nil {
				return nil, err
			}
			return sol, nil
		},
		Restore: func(m *mdp.Tabular, s *infer.Settings, from *infer.Snapshot) (infer.Solution, error) {
			return restore(withUntried(m, s), s, from, inner)
		},
	}
}

const method = "log"

func stopped(stop infer.Stop) infer.Solution {
	return infer.Summary(&infer.Result{Stop: stop, Method: method, Detail: "the job stopped before it had a policy or an estimate"})
}

// Check refuses what no task can do with a log.
func Check(m *mdp.Tabular, s *infer.Settings) error {
	g, myopic := m.Base, s.Discount == 0 || s.Horizon == 1
	switch {
	case m.Log.Doubt != "":
		return mdp.Invalidf("%s", m.Log.Doubt)
	case s.Task == infer.Solve && (s.Lambda != 0 || s.Inference != infer.Planning && s.Inference != infer.MaxEnt):
		return mdp.Invalidf("inference: a log keeps mean rewards, so it is solved under planning with lambda 0, or under maxent")
	case s.Tradeoff != "":
		return mdp.Invalidf("tradeoff: on a log each policy needs an estimate of its own, so solve under each budget in constraints")
	case !myopic && slices.Contains(m.Log.Next, mdp.Unrecorded) && !slices.ContainsFunc(m.Log.Next, func(next int32) bool { return uint(next) < uint(m.States.Count) }):
		return mdp.Invalidf("the log does not show where any step leads; give it the column next_state, or episode so that each next row does")
	}
	for state, p := range m.Initial {
		if p > 0 && (g.First[state] < g.First[state+1] || slices.Contains(m.Log.Ends, int32(state))) {
			return nil
		}
	}
	return mdp.Invalidf("initial: the log has no step from any state in which an episode may start")
}

// checkObjective refuses a job that leaves it to the log to say what is sought, where the log does not.
func checkObjective(m *mdp.Tabular, s *infer.Settings) error {
	const others = "give weights for features, or rewards"
	l, rivals, example := m.Log, strings.Join(m.Log.Rivals, ", "), "HEADER"
	if len(l.Rivals) == 1 {
		example = rivals
	}
	switch {
	case s.Rewards != nil || len(s.Weights) > 0:
	case rivals != "" && l.Unpaid:
		return mdp.Invalidf("reward: the log has none, and these columns were not read: %.200s; name the one to maximise, as in columns=reward:%.80s, "+
			"or to minimise, as in columns=cost:%.80[2]s; or %s", rivals, example, others)
	case rivals != "":
		return mdp.Invalidf("reward: the log has a cost, but what it earns may be in a column that was not read: %.200s; "+
			"to maximise one, give columns=reward:%.80s and features=cost; to minimise the cost alone, give columns=cost:cost", rivals, example)
	case !l.Unpaid || slices.ContainsFunc(m.Terminal, func(r float64) bool { return r != 0 }):
	case s.Task == infer.Solve || len(m.Features) == 0: // an evaluation may be after the features' totals alone
		return mdp.Invalidf("reward: the log has none, so every policy earns 0; give it the column reward or cost, or %s", others)
	}
	return nil
}

// Estimate returns the bytes of the samples and models that a job on a log holds at once.
func Estimate(m *mdp.Tabular) int64 {
	g, states := m.Base, int64(m.States.Count)
	pairs, outcomes := int64(len(g.Action)), g.Survey().Outcomes
	blended := outcomes + min(pairs*mostPooled, outcomes*int64(m.Actions.Count))
	return 5*20*outcomes + 3*60*blended + 8*pairs*int64(40+6*len(m.Features)) + 8*states*int64(4+2*m.Actions.Count)
}

// unfinished is the error of a solve or an evaluation that gave no answer.
type unfinished struct{ result *infer.Result }

func (u *unfinished) Error() string { return cmp.Or(u.result.Detail, string(u.result.Stop)) }

// finished passes on a solution only if it ran to its end and has tables.
func finished(ctx context.Context) func(infer.Solution, error) (infer.Solution, error) {
	return func(sol infer.Solution, err error) (infer.Solution, error) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if r := sol.Result(); len(sol.Tables()) == 0 {
			return nil, &unfinished{&infer.Result{Stop: r.Stop, Detail: r.Detail, Method: method, Totals: r.Totals}}
		}
		return sol, nil
	}
}

// plain returns the job's problem alone, for a solve on the side.
func plain(s *infer.Settings) *infer.Settings {
	return &infer.Settings{Task: infer.Solve, Inference: infer.Planning, Criterion: s.Criterion, Method: infer.Auto, Temperature: 1, Horizon: s.Horizon,
		Discount: s.Discount, Options: infer.Options{Rewards: s.Rewards, Weights: s.Weights, Tolerance: s.Tolerance, MemoryLimit: s.MemoryLimit}}
}

func evaluation(s *infer.Settings, p *infer.Policy) *infer.Settings {
	own := plain(s)
	own.Task, own.Policy, own.Lambda = infer.Evaluate, p, 1
	return own
}

// solve finds a policy at the usual caution first, so that a job which is stopped early still has one.
func (e *evidence) solve(ctx context.Context, s *infer.Settings, inner solver) (*solution, error) {
	sol := &solution{evidence: e, settings: s, inner: inner}
	whole, err := e.newChooser(ctx, e.whole, s, inner)
	if err == nil {
		err = sol.choose(ctx, whole, cautions[0])
	}
	if err != nil {
		return nil, err
	}
	if r := sol.Solution.Result(); r.Stop != infer.Converged {
		if r.Stop != infer.Unbounded && r.Stop != infer.Infeasible { // any other detail is about bounds, which a log does not report
			sol.Summary.Detail = "the cautious model's solve did not converge, so its policy has no estimate"
		}
		return sol, nil
	}
	splits, comparing := e.splits()
	trials, err := e.holdOut(ctx, sol, s, splits[:comparing], cautions[:], nil)
	if err != nil {
		return sol.without(ctx, err)
	}
	losses, err := whole.expectedLosses(ctx, sol.Solution)
	if err != nil {
		return sol.without(ctx, err)
	}
	best := pick(trials, losses)
	if best != 0 {
		if err := sol.choose(ctx, whole, cautions[best]); err != nil {
			return sol.without(ctx, err)
		}
	}
	rest, err := e.holdOut(ctx, sol, s, splits[comparing:], cautions[best:best+1], nil)
	if err != nil {
		return sol.without(ctx, err)
	}
	trials[best].add(rest[0])
	chosen, err := e.count(ctx, s, &infer.Policy{Solution: sol.Solution})
	if err == nil {
		err = e.judge(ctx, sol, chosen, trials[best])
	}
	if err != nil {
		return sol.without(ctx, err)
	}
	return sol, nil
}

// counted is a policy's evaluation on the whole log.
type counted struct {
	infer.Solution
	*doubt
	model *mdp.Tabular
}

func (e *evidence) count(ctx context.Context, job *infer.Settings, p *infer.Policy) (c *counted, err error) {
	c, s := &counted{}, evaluation(job, p)
	if c.model, err = e.build(e.whole, 1); err != nil {
		return nil, err
	}
	if c.Solution, err = finished(ctx)(tabular.Evaluate.Run(ctx, c.model, s)); err != nil {
		return nil, err
	}
	c.doubt, err = e.doubt(ctx, s, c)
	return c, err
}

func (c *counted) finite() bool { return hasReturn(c.Result()) }

func hasReturn(r *infer.Result) bool {
	return r.ExpectedReturn != nil && !math.IsInf(*r.ExpectedReturn, 0)
}

// judge fills in what sol says of the world. held is nil unless the log chose the policy.
func (e *evidence) judge(ctx context.Context, sol *solution, c *counted, held *trial) error {
	s, r := sol.settings, sol.Summary
	unblended, err := e.build(e.whole, 0) // the logged behaviour needs no caution, and blending would shift its return
	if err != nil {
		return err
	}
	logged, err := e.followLog(ctx, unblended, s)
	if err != nil {
		return err
	}
	sol.uncertainty = slices.Clone(c.byPair)
	if total := floats.Sum(c.byPair); total > 0 {
		floats.Scale(1/total, sol.uncertainty)
	}
	if sol.Solution == nil {
		sol.Solution, sol.Model = c.Solution, c.model
	}
	sol.describe()
	r.LoggedReturn, r.LoggedTotals = logged.Result().ExpectedReturn, logged.Result().Totals
	switch {
	case !c.finite():
		r.Detail = cmp.Or(c.Result().Detail, "the policy has no allowed action in some state that it reaches") + "; so the log gives no expected return"
	case held != nil && len(held.returns) == 0:
		r.Detail = "no half of the log gave a policy with a finite return on the other half, so there is no expected return"
	default:
		if held != nil {
			c.unblending = held.unblending
		} else if c.unblending, err = e.unblending(ctx, e.whole, s, s.Policy, c.Solution, c.Result()); err != nil {
			return err
		}
		c.conclude(r, *c.Result().ExpectedReturn, held, s.Confidence)
	}
	if r.Value = nil; s.ActionTemperature() == 0 || s.Task == infer.Evaluate {
		r.Value = r.ExpectedReturn
	}
	return nil
}
