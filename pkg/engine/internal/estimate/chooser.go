package estimate

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// caution is a way to distrust thin data.
type caution struct {
	blending float64 // the share of the usual imagined steps that each pair gets from its state's pool
	shrunk   float64 // 1 if each pair's value is moved to its posterior mean, and else 0
	doubted  float64 // posterior standard deviations that are taken off each pair's reward; where the log shows skill, it also leans on the logged choices
	penalty  float64 // standard errors that are taken off in any case
}

// cautions run from nearly trusting the counts to nearly copying the log, after the usual one. More would fit a world
// more closely, but take longer and let the choice among them be lucky too.
var cautions = [...]caution{
	{blending: 1, shrunk: 1, doubted: 1},
	{blending: 0.1},
	{blending: 1, penalty: 2},
	{blending: 1, shrunk: 1, penalty: 1.5},
}

// chooser finds policies from one sample.
type chooser struct {
	*evidence
	sample   *sample
	settings *infer.Settings
	inner    solver
	blended  *mdp.Tabular // with the usual imagined steps
	doubts   corrections
}

// newChooser judges each pair at the values of the logged behaviour, which the log knows best, and then again at those of
// the policy that this gives.
func (e *evidence) newChooser(ctx context.Context, x *sample, s *infer.Settings, inner solver) (c *chooser, err error) {
	x = e.steadied(x)
	c = &chooser{evidence: e, sample: x, settings: new(*s), inner: inner}
	if c.blended, err = e.build(x, 1); err != nil {
		return nil, err
	}
	judgeAt := func(sol infer.Solution, err error) error {
		if err != nil {
			return err
		}
		v, err := e.values(ctx, sol, min(1, max(s.Horizon, 0)))
		if err == nil {
			c.doubts = e.shrink(x, c.blended, s, v)
		}
		return err
	}
	logged, err := e.followLog(ctx, c.blended, s)
	if err := judgeAt(logged, err); err != nil {
		return nil, err
	}
	m, side := shifted(c.blended, plain(s), c.shift(cautions[0]))
	side.WarmStart = logged // not the whole log's values, which would break a half's ties with what it must not know
	pilot, err := finished(ctx)(tabular.Solve.Run(ctx, m, side))
	c.settings.Progress, c.settings.WarmStart = nil, pilot
	return c, judgeAt(pilot, err)
}

// shift returns what a caution adds to each pair's reward.
func (c *chooser) shift(level caution) []float64 {
	const skilledPenalty = 1.7 // standard errors; more would copy a skilled habit even where the log shows a better action
	skill := level.doubted * c.doubts.skill
	shift := floats.ScaleTo(make([]float64, len(c.doubts.toMean)), level.shrunk*(1-skill/2), c.doubts.toMean)
	floats.AddScaled(shift, -level.doubted, c.doubts.deviation)
	floats.AddScaled(shift, -max(level.penalty, skilledPenalty*skill), c.doubts.stderr)
	return shift
}

// choose returns the policy at some caution, with the model that it solves. If ctx ends, any solution so far comes with the error.
func (c *chooser) choose(ctx context.Context, level caution) (chosen infer.Solution, m *mdp.Tabular, err error) {
	if m = c.blended; level.blending != 1 {
		if m, err = c.build(c.sample, level.blending); err != nil {
			return nil, nil, err
		}
	}
	m, s := shifted(m, c.settings, c.shift(level))
	chosen, err = c.inner.Run(ctx, m, s)
	_, err = finished(ctx)(chosen, err)
	return chosen, m, err
}

// expectedLosses returns what each caution's policy loses to the usual one's, if each pair is worth its posterior mean.
// It is infinite for one that gives no policy, as when a budget is only just feasible.
func (c *chooser) expectedLosses(ctx context.Context, usual infer.Solution) ([]float64, error) {
	believed, s := shifted(c.blended, c.settings, c.doubts.toMean)
	losses, first := make([]float64, len(cautions)), 0.0
	for k, level := range cautions {
		chosen, err := usual, error(nil)
		if k > 0 {
			chosen, _, err = c.choose(ctx, level)
		}
		var judged infer.Solution
		if err == nil {
			judged, err = worth(ctx, believed, s, chosen, chosen)
		}
		switch _, gaveNone := errors.AsType[*unfinished](err); {
		case gaveNone:
			losses[k] = math.Inf(1)
		case err != nil:
			return nil, err
		case k == 0:
			first = *judged.Result().ExpectedReturn
		case !math.IsInf(losses[0], 1):
			losses[k] = max(first-*judged.Result().ExpectedReturn, 0)
		}
	}
	return losses, nil
}

// worth evaluates a policy on m, starting from the values of warm. A return that is not finite counts as no answer.
func worth(ctx context.Context, m *mdp.Tabular, s *infer.Settings, policy, warm infer.Solution) (infer.Solution, error) {
	own := evaluation(s, &infer.Policy{Solution: policy})
	own.WarmStart = warm
	judged, err := finished(ctx)(tabular.Evaluate.Run(ctx, m, own))
	if err == nil && !hasReturn(judged.Result()) {
		return nil, &unfinished{judged.Result()}
	}
	return judged, err
}

// shifted returns a model and its settings with shift, which is by pair or empty, added to the job's rewards.
func shifted(m *mdp.Tabular, s *infer.Settings, shift []float64) (*mdp.Tabular, *infer.Settings) {
	if len(shift) == 0 {
		return m, s
	}
	changed, own, g := *m, *s, m.Base
	changed.Base = g.WithRewards(floats.AddTo(make([]float64, len(shift)), g.Reward, shift))
	if own.Rewards = slices.Clone(s.Rewards); own.Rewards != nil {
		for state := range m.States.Count {
			for pair := g.First[state]; pair < g.First[state+1]; pair++ {
				own.Rewards[state*m.Actions.Count+int(g.Action[pair])] += shift[pair]
			}
		}
	}
	return &changed, &own
}
