package tabular

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func check(m *mdp.Tabular, s *infer.Settings) error {
	switch {
	case s.Method != infer.Auto && s.Method != infer.Exact:
		return mdp.Invalidf("method: %s is for factored models; a model that lists its states is solved exactly", s.Method)
	case s.Inference.Traits().OpenLoop && s.Horizon > infer.MaxPlan:
		return mdp.TooLargef("horizon: mmap takes at most %d steps", infer.MaxPlan)
	}
	if s.WarmStart != nil {
		if earlier := unwrap(s.WarmStart); earlier == nil || earlier.model.States.Count != m.States.Count {
			return mdp.Invalidf("warm_start: that job has no values for these %d states", m.States.Count)
		}
	}
	if err := cmp.Or(checkRewards(m, s.Rewards), checkPrior(m, s), checkPolicy(m, s)); err != nil {
		return err
	}
	weighed, err := weigh(m, s.Weights)
	if err != nil {
		return err
	}
	if err := checkTotals(weighed, s); err != nil {
		return err
	}
	if s.Horizon == infer.Infinite {
		return stationary.Check(m, s)
	}
	return nil
}

// eachChoice calls visit with the actions that each state allows, at every step where they differ,
// until it fails. It passes over states that have ended, and actions that rewards bars.
func eachChoice(m *mdp.Tabular, rewards []float64, visit func(s int, actions []int32) error) error {
	var allowed []int32
	for _, t := range append([]int{-1}, slices.Sorted(maps.Keys(m.Steps))...) {
		g := cmp.Or(m.Steps[t], m.Base)
		for i := range len(g.First) - 1 {
			s, actions := g.State(i), g.Action[g.First[i]:g.First[i+1]]
			if len(actions) == 0 {
				continue
			}
			if rewards != nil {
				allowed = slices.DeleteFunc(append(allowed[:0], actions...), func(a int32) bool {
					return math.IsInf(rewards[s*m.Actions.Count+int(a)], -1)
				})
				actions = allowed
			}
			if err := visit(s, actions); err != nil && t >= 0 {
				return mdp.Invalidf("%v at step %d", err, t)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func pairName(m *mdp.Tabular, cell int) string {
	return fmt.Sprintf("state %s, action %s", m.States.Quote(cell/m.Actions.Count), m.Actions.Quote(cell%m.Actions.Count))
}

func checkShape(m *mdp.Tabular, field string, table []float64) error {
	if len(table) != m.States.Count*m.Actions.Count {
		return mdp.Invalidf("%s: has %d entries, not one for each of %d states and %d actions", field, len(table), m.States.Count, m.Actions.Count)
	}
	return nil
}

func checkRewards(m *mdp.Tabular, rewards []float64) error {
	if rewards == nil {
		return nil
	}
	if err := checkShape(m, "rewards", rewards); err != nil {
		return err
	}
	if cell := slices.IndexFunc(rewards, func(r float64) bool { return !(r <= math.MaxFloat64) }); cell >= 0 {
		return mdp.Invalidf("rewards: %s: %v is not a reward", pairName(m, cell), rewards[cell])
	}
	for _, cell := range m.Barred {
		if !math.IsInf(rewards[cell], -1) {
			return mdp.Invalidf("rewards: %s: the model bars it with -Infinity and did not keep its outcomes; "+
				"give -Infinity here too, or upload the model with a finite reward there", pairName(m, int(cell)))
		}
	}
	return eachChoice(m, rewards, func(s int, actions []int32) error {
		if len(actions) == 0 {
			return mdp.Invalidf("rewards: state %s: every action is -Infinity", m.States.Quote(s))
		}
		return nil
	})
}

func notWeight(w float64) bool { return !(w >= 0 && w <= math.MaxFloat64) }

func checkPrior(m *mdp.Tabular, s *infer.Settings) error {
	prior, stride := s.ActionPrior, 0
	if prior == nil {
		return nil
	}
	if len(prior) != m.Actions.Count {
		if err := checkShape(m, "action_prior", prior); err != nil {
			return err
		}
		stride = m.Actions.Count
	}
	if cell := slices.IndexFunc(prior, notWeight); cell >= 0 {
		return mdp.Invalidf("action_prior: action %s: %v is not a weight", m.Actions.Quote(cell%m.Actions.Count), prior[cell])
	}
	return eachChoice(m, s.Rewards, func(state int, actions []int32) error {
		if !slices.ContainsFunc(actions, func(a int32) bool { return prior[state*stride+int(a)] > 0 }) {
			return mdp.Invalidf("action_prior: state %s: every allowed action has weight 0", m.States.Quote(state))
		}
		return nil
	})
}

func checkPolicy(m *mdp.Tabular, s *infer.Settings) error {
	p := s.Policy
	switch {
	case p == nil || p.Random:
		return nil
	case p.Noop:
		return mdp.Invalidf(`policy: "noop" is for models with a default action; give {"actions": [...]}`)
	case p.Solution != nil:
		return checkSource(m, s)
	case p.Actions != nil:
		if len(p.Actions) != m.States.Count {
			return mdp.Invalidf("policy: actions has %d entries, not one for each of %d states", len(p.Actions), m.States.Count)
		}
		return eachChoice(m, s.Rewards, func(state int, allowed []int32) error {
			if a := int(p.Actions[state]); a < 0 || a >= m.Actions.Count {
				return mdp.Invalidf("policy: state %s has no action", m.States.Quote(state))
			} else if _, ok := slices.BinarySearch(allowed, int32(a)); !ok {
				return mdp.Invalidf("policy: %s is not allowed", pairName(m, state*m.Actions.Count+a))
			}
			return nil
		})
	}
	return checkProbabilities(m, s)
}

func checkProbabilities(m *mdp.Tabular, s *infer.Settings) error {
	table, actions := s.Policy.Probabilities, m.Actions.Count
	if err := checkShape(m, "policy: probabilities", table); err != nil {
		return err
	}
	return eachChoice(m, s.Rewards, func(state int, allowed []int32) error {
		row := slices.Clone(table[state*actions : (state+1)*actions])
		for a, p := range row {
			if _, ok := slices.BinarySearch(allowed, int32(a)); notWeight(p) {
				return mdp.Invalidf("policy: %s: %v is not a probability", pairName(m, state*actions+a), p)
			} else if p > 0 && !ok {
				return mdp.Invalidf("policy: %s is not allowed", pairName(m, state*actions+a))
			}
		}
		if _, err := mdp.Normalise(row); err != nil {
			return mdp.Invalidf("policy: state %s: %v", m.States.Quote(state), err)
		}
		return nil
	})
}

// checkTotals refuses rewards whose sum over the steps may overflow. A huge penalty on an action that the
// state can avoid is harmless, and people write one to forbid the action.
func checkTotals(m *mdp.Tabular, s *infer.Settings) error {
	steps := 1.0
	if s.Horizon != infer.Infinite {
		steps += bellman.Compound(s.Discount, s.Horizon)
	} else if s.Discount < 1 {
		steps /= 1 - s.Discount
	}
	most := math.MaxFloat64 / 8 / steps
	for _, g := range m.Stages() {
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
