package tabular

import (
	"cmp"
	"context"
	"math"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/sequence"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// solveOpenLoop finds the best sequence of actions. Planning's values bound every sequence, a few rounds
// of ascent find a good one, and branch and bound does the rest.
func solveOpenLoop(ctx context.Context, m *mdp.Tabular, s *infer.Settings) infer.Solution {
	if s.TimeLimit == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, infer.DefaultTimeLimit)
		defer cancel()
	}
	quiet := *s
	quiet.Progress = nil // planning's lower bound is not one on a sequence
	sol := solveFinite(ctx, m, &quiet)
	planning := *sol.result
	*sol.result = infer.Result{Method: "branch-and-bound", Upper: planning.Upper, Stop: infer.Interrupted(ctx)}
	if !planning.Exact {
		return infer.Summary(sol.result)
	}
	rounding := 4 * (*planning.Upper - *planning.Value)
	if s.Lambda > 0 && (len(m.Base.Action) < m.States.Count*m.Actions.Count || len(m.Steps) > 0) {
		rounding += 0x1p-50 * float64(s.Horizon) / s.Lambda // a barred action takes a belief's mass far from one
	}

	search := sequence.New(m, sol.rule, sol.horizon, sol.values.row)
	best, ok := search.Dive(ctx, m.Initial)
	if !ok {
		sol.result.Stop = infer.Interrupted(ctx)
		return infer.Summary(sol.result)
	}
	best = sol.ascend(ctx, best)
	sol.result.Plan, sol.result.ExpectedReturn = asActions(best.Actions), sol.earnedBy(ctx, best)

	search.MaxNodes = s.MaxIterations
	search.Report = func(nodes int, lower, upper float64) {
		s.Report(infer.Progress{Phase: "branch", Iteration: nodes, Lower: new(lower - rounding), Upper: new(upper + rounding)})
	}
	found := search.Improve(ctx, m.Initial, best)
	if found.Value > best.Value || sol.result.ExpectedReturn == nil {
		sol.adopt(ctx, found.Plan)
	}
	sol.reportSearch(ctx, found, rounding)
	if rounding > s.ToleranceAt(found.Value) { // the search finds a value as planning's less some losses, which may cancel
		sol.revalue(ctx)
	}
	return sol
}

// adopt makes plan the result's, with what it earns.
func (sol *solution) adopt(ctx context.Context, plan sequence.Plan) {
	ctx, cancel := meter.Finishing(ctx) // the search may have used all the time
	defer cancel()
	sol.result.Plan, sol.result.ExpectedReturn = asActions(plan.Actions), sol.earnedBy(ctx, plan)
}

// reportSearch completes the result, with bounds that are widened by rounding.
func (sol *solution) reportSearch(ctx context.Context, found sequence.Found, rounding float64) {
	r := sol.result
	r.Value, r.Lower, r.Upper = &found.Value, new(found.Value-rounding), new(found.Upper+rounding)
	r.Iterations, r.Exact, r.Stop = found.Nodes, found.Proven, infer.Converged
	if math.IsInf(found.Value, -1) {
		r.Detail = "each sequence that was tried can meet a state in which its action is not allowed; planning reacts to the state instead"
	} else if r.ExpectedReturn != nil && math.IsInf(*r.ExpectedReturn, -1) {
		r.Detail = "the plan can meet a state in which its action is not allowed, so its expected return is -Infinity; with lambda above 0 the value gives such paths no weight"
	}
	if !found.Proven {
		r.Stop = cmp.Or(infer.Interrupted(ctx), infer.IterationLimit)
	}
}

// ascend improves a plan by choosing each action afresh against the values of the rest of the plan.
func (sol *solution) ascend(ctx context.Context, best sequence.Plan) sequence.Plan {
	const mostRounds = 20 // each costs two passes, and only gives the search a better start
	for range mostRounds {
		values, err := policyValues(ctx, sol.model, sol.rule, sol.horizon, followPlan(sol.model, asActions(best.Actions)))
		if err != nil {
			break
		}
		for _, row := range values.rows {
			if math.IsInf(bellman.RangeOf(row).Min, -1) {
				return best // such values cannot tell the alternatives apart
			}
		}
		next, ok := sequence.New(sol.model, sol.rule, sol.horizon, values.row).Dive(ctx, sol.model.Initial)
		if !ok || !(next.Value > best.Value+1e-12*math.Abs(best.Value)) {
			break
		}
		best = next
	}
	return best
}

// earnedBy returns a plan's expected return, or nil if ctx ends first.
func (sol *solution) earnedBy(ctx context.Context, plan sequence.Plan) *float64 {
	if sol.rule.Neutral() {
		return &plan.Value
	}
	return sol.worth(ctx, bellman.Rule{Discount: sol.rule.Discount}, asActions(plan.Actions))
}

// revalue takes the result's value from the plan itself, if there is time.
func (sol *solution) revalue(ctx context.Context) {
	r := sol.result
	if r.Value = cmp.Or(sol.worth(ctx, sol.rule, r.Plan), r.Value); sol.rule.Neutral() {
		r.ExpectedReturn = r.Value
	}
}

// worth returns a plan's value under rule, or nil if ctx ends first.
func (sol *solution) worth(ctx context.Context, rule bellman.Rule, plan []mdp.Action) *float64 {
	values, err := policyValues(ctx, sol.model, rule, sol.horizon, followPlan(sol.model, plan))
	if err != nil {
		return nil
	}
	start, _ := values.at(0)
	return new(rule.Reduce(sol.model.Initial, start))
}

func asActions(plan []int32) []mdp.Action {
	actions := make([]mdp.Action, len(plan))
	for t := range plan {
		actions[t] = plan[t : t+1 : t+1]
	}
	return actions
}
