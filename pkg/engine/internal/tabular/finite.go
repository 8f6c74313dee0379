package tabular

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/finite"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// solveFinite solves once more, with care, if the value is too faint for the quick backup.
func solveFinite(ctx context.Context, m *mdp.Tabular, s *infer.Settings) *solution {
	rule := bellman.RuleFor(m, s)
	sol := induct(ctx, m, s, rule)
	if rule.Careful = rule.Blurred(sol.result, s); rule.Careful {
		if careful := induct(ctx, m, s, rule); careful.result.Exact {
			sol = careful
		} else {
			sol.result.Stop, sol.result.Detail = careful.result.Stop, "every step was solved, but rounding keeps the bounds wider than the tolerance"
		}
	}
	if r := sol.result; rule.Outcomes == bellman.Best && r.Exact {
		r.Plan = sol.bestTrajectory()
		if len(r.Plan) == infer.MaxPlan && s.Horizon > infer.MaxPlan {
			r.Note(fmt.Sprintf("the plan holds the first %d steps; the table of actions has them all", infer.MaxPlan))
		}
	}
	return sol
}

func induct(ctx context.Context, m *mdp.Tabular, s *infer.Settings, rule bellman.Rule) *solution {
	sol := newSolution(m, s, nil)
	sol.result, sol.values.drift = finite.Solve(ctx, m, s, rule, func() []float64 { return sol.values.grow(m.States.Count + 1) })
	if len(sol.values.rows) > 1+sol.result.Iterations {
		sol.values.shrink()
	}
	return sol
}

func expectation(p, x []float64) float64 { return (&bellman.Rule{}).Reduce(p, x) }

// bestTrajectory returns the actions of the most probable trajectory.
func (sol *solution) bestTrajectory() []mdp.Action {
	state, plan := sol.state(), []mdp.Action{}
	s := firstPositive(sol.tiltedStart(&sol.values))
	for t := 0; t < min(sol.horizon, infer.MaxPlan) && s < sol.model.States.Count; t++ {
		policy, _ := state.Policy(t, s, sol.values.after(t))
		if policy == nil {
			break
		}
		g, lo, _ := sol.model.Pairs(t, s)
		pair := lo + firstPositive(policy)
		plan = append(plan, mdp.Action{g.Action[pair]})
		from, _ := g.Outcomes(pair)
		s = int(g.Next[from+firstPositive(state.Posterior(g, pair, sol.values.after(t)))])
	}
	return plan
}

func firstPositive(x []float64) int {
	return max(0, slices.IndexFunc(x, func(e float64) bool { return e > 0 }))
}
