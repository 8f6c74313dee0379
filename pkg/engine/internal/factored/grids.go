package factored

import (
	"cmp"
	"context"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/grid"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// longestAuto is the forecast up to which method auto, given no time limit, solves a grid to the end. It is well past
// the approximate methods' own limit, since a proven answer is worth the wait.
const longestAuto = 30 * time.Second

// onGrids gives a task to package grid where that suits, and otherwise to general, on the model's expressions.
func onGrids(general task.On[*mdp.Factored]) task.On[*mdp.Factored] {
	return task.On[*mdp.Factored]{
		Check: func(m *mdp.Factored, s *infer.Settings) error {
			switch suits, why := suitsGrid(m, s); {
			case suits:
				return cmp.Or(checkFields(m, s), checkFeatures(m, s), checkPolicy(m, s))
			case s.UsesFeatures() && m.Grid != nil && s.Task != infer.Simulate:
				return cmp.Or(checkFeatures(m, s), why, mdp.Invalidf("weights: this policy cannot be evaluated exactly on this model; simulate it instead"))
			case why != nil && (!outgrown(why) || spread(m) && s.Method == infer.Exact):
				return why
			}
			return general.Check(m.Expanded(), s)
		},
		Estimate: func(m *mdp.Factored, s *infer.Settings) int64 {
			if suits, _ := suitsGrid(m, s); suits {
				return grid.Estimate(m, withOwnLimit(s))
			}
			return general.Estimate(m.Expanded(), s)
		},
		Run: func(ctx context.Context, m *mdp.Factored, s *infer.Settings) (infer.Solution, error) {
			if suits, _ := suitsGrid(m, s); suits {
				if sol, err := attemptGrid(ctx, m, withOwnLimit(s)); err == nil {
					return sol, nil
				} else if !outgrown(err) || s.Method == infer.Exact || s.UsesFeatures() {
					return nil, err
				}
			}
			return general.Run(ctx, m.Expanded(), s)
		},
		Restore: func(m *mdp.Factored, s *infer.Settings, snapshot *infer.Snapshot) (infer.Solution, error) {
			if grid.Made(snapshot) {
				return grid.Restore(m, withOwnLimit(s), snapshot)
			}
			return general.Restore(m.Expanded(), s, snapshot)
		},
	}
}

// attemptGrid is [grid.Run], but under method auto it gives way to an approximation while there is still time for one,
// unless the sweeps have by then gone far enough to leave a policy.
func attemptGrid(ctx context.Context, m *mdp.Factored, s *infer.Settings) (*grid.Solution, error) {
	const roundsWithNoHorizon = 4 // each is a step of policy iteration
	if s.TimeLimit == 0 || s.Method != infer.Auto || s.Task != infer.Solve || !seeksReturn(s) || s.UsesFeatures() {
		return grid.Run(ctx, m, s)
	}
	attempt, giveWay := context.WithCancel(ctx)
	defer giveWay()
	late := time.AfterFunc(time.Duration(gridShare*float64(remaining(ctx))), func() {
		if approximation(m.Expanded(), s) != nil {
			giveWay()
		}
	})
	defer late.Stop()
	own := *s
	own.Progress = func(p infer.Progress) {
		if s.Report(p); s.Horizon == infer.Infinite && p.Iteration >= roundsWithNoHorizon || bellman.FarEnough(s.Horizon, p.Iteration) {
			late.Stop()
		}
	}
	sol, err := grid.Run(attempt, m, &own)
	if err == nil && sol.Result().CutShort() && attempt.Err() != nil && ctx.Err() == nil {
		return nil, attempt.Err()
	}
	return sol, err
}

// suitsGrid reports whether package grid should take a job, and its reason if it refuses. The choice rests on sizes
// alone, so a job's check, its estimate and its run agree.
func suitsGrid(m *mdp.Factored, s *infer.Settings) (suits bool, why error) {
	exact := s.Method == infer.Auto || s.Method == infer.Exact
	if m.Grid == nil || !exact || s.Task == infer.Simulate || s.Task == infer.Evaluate && !grid.Evaluates(s.Policy) {
		return false, nil
	}
	forecast, err := grid.Check(m, withOwnLimit(s))
	return err == nil && (s.Method == infer.Exact || s.UsesFeatures() || forecast <= cmp.Or(s.TimeLimit, longestAuto)), err
}

// spread reports whether more than one state may be the first. Only package grid and simulation allow for that.
func spread(m *mdp.Factored) bool { return m.Grid != nil && m.Grid.Spread() }

// tabulated returns the policy of a grid's solution, or of a rule.
func tabulated(m *mdp.Factored, p *infer.Policy) policy {
	axes, action := m.Axes(), m.Noop()
	return func(ctx context.Context, d decision) (mdp.Action, error) {
		if p.Solution == nil {
			for i, table := range p.Rule {
				action[i] = int32(table.Data[axes.Position(table.Over, d.state)])
			}
			return action, nil
		}
		actions, err := p.Solution.Act(ctx, infer.Query{States: []mdp.State{d.state}, T: &d.t, Sample: true, Seed: new(d.rng.Uint64()), StepTimeLimit: d.budget})
		if err != nil {
			return nil, err
		} else if actions[0] == nil {
			return nil, mdp.Invalidf("policy: it has no action at %s", m.Describe(d.state))
		}
		return actions[0], nil
	}
}
