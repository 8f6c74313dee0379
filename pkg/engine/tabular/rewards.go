package tabular

import (
	"maps"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/engine/tabular/backup"
)

// withRewards returns m with s.Rewards in place of its step rewards. It shares m's dynamics where it can.
func withRewards(m *mdp.Tabular, s *infer.Settings) (*mdp.Tabular, error) {
	if s.Rewards == nil {
		return m, nil
	}
	rebuild := rebuilds(s)
	replace := func(g *mdp.Stage) *mdp.Stage {
		reward := make([]float64, len(g.Action))
		for i := range len(g.First) - 1 {
			row := s.Rewards[g.State(i)*m.Actions.Count:]
			for pair := g.First[i]; pair < g.First[i+1]; pair++ {
				reward[pair] = row[g.Action[pair]]
			}
		}
		if !rebuild {
			return g.WithRewards(reward)
		}
		draft := ownCopy(g)
		draft.Reward = reward
		return draft
	}
	changed := *m
	changed.Base, changed.Steps = replace(m.Base), make(map[int]*mdp.Stage, len(m.Steps))
	for t, g := range m.Steps {
		changed.Steps[t] = replace(g)
	}
	if rebuild {
		changed.Initial, changed.Notices = slices.Clone(m.Initial), nil
		return mdp.NewTabular(changed)
	}
	return &changed, nil
}

// rebuilds reports whether the rewards may change more than the rewards: an action is now barred, or the
// task looks at single outcomes, and some that only their rewards kept apart may now be one.
func rebuilds(s *infer.Settings) bool {
	return s.Inference.Traits().BestOutcome || s.Task == infer.Evaluate && s.Horizon != infer.Infinite || slices.Contains(s.Rewards, math.Inf(-1))
}

// ownCopy returns the dynamics of g as a draft: a row for each pair, in memory that may be overwritten.
func ownCopy(g *mdp.Stage) *mdp.Stage {
	own := &mdp.Stage{States: slices.Clone(g.States), First: slices.Clone(g.First), Action: slices.Clone(g.Action), Start: []int32{0}}
	for pair := range g.Action {
		lo, hi := g.Outcomes(pair)
		own.Next, own.Prob = append(own.Next, g.Next[lo:hi]...), append(own.Prob, g.Prob[lo:hi]...)
		if g.Landing != nil {
			own.Landing = append(own.Landing, g.Landing[lo:hi]...)
		}
		own.Start = append(own.Start, int32(len(own.Next)))
	}
	return own
}

// checkTotals refuses rewards whose sum over the steps may overflow. A huge penalty on an action that the
// state can avoid is harmless, and people write one to forbid the action.
func checkTotals(m *mdp.Tabular, s *infer.Settings) error {
	steps := 1.0
	if s.Horizon != infer.Infinite {
		steps += backup.Compound(s.Discount, s.Horizon)
	} else if s.Discount < 1 {
		steps /= 1 - s.Discount
	}
	most := math.MaxFloat64 / 8 / steps
	for _, g := range append(slices.Collect(maps.Values(m.Steps)), m.Base) {
		if s.Rewards == nil && g.Survey().Mean <= most {
			continue
		}
		for i := range len(g.First) - 1 {
			state, best := g.State(i), math.Inf(-1)
			for pair := g.First[i]; pair < g.First[i+1]; pair++ {
				if s.Rewards == nil {
					best = max(best, g.Mean[pair])
				} else {
					best = max(best, s.Rewards[state*m.Actions.Count+int(g.Action[pair])])
				}
			}
			if g.First[i] < g.First[i+1] && math.Abs(best) > most {
				return mdp.Invalidf("rewards: state %s: sums of %v are too large for 64-bit floating point; scale the rewards down", m.States.Quote(state), best)
			}
		}
	}
	return nil
}

// scaled tightens the default tolerance where the rewards are so small that it would accept any policy.
func scaled(m *mdp.Tabular, s *infer.Settings) *infer.Settings {
	const share = 1e-4 // of the largest reward
	if rule := backup.RuleFor(m, s); s.Tolerance != infer.DefaultTolerance || s.Task == infer.Solve && !rule.Neutral() {
		return s
	}
	own := *s
	if tolerance := share * max(m.Base.Survey().Mean, backup.RangeOf(m.Terminal).Magnitude()); tolerance > 0 {
		own.Tolerance = min(own.Tolerance, tolerance)
	}
	return &own
}
