package tabular

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// checkSource checks an earlier job as a policy. It may come from another model that has this one's states.
func checkSource(m *mdp.Tabular, s *infer.Settings) error {
	source := unwrap(s.Policy.Solution)
	switch {
	case source == nil || source.evaluation:
		return mdp.Invalidf("policy: that job has no policy for a model that lists its states")
	case source.horizon != infer.Infinite && (s.Horizon == infer.Infinite || s.Horizon > source.horizon):
		return mdp.Invalidf("horizon: the policy covers %d steps only", source.horizon)
	case s.Policy.Posterior && (s.Horizon == infer.Infinite || s.Horizon != source.horizon || s.Discount != 1):
		return mdp.Invalidf("policy: a posterior is evaluated at its job's finite horizon, with discount 1")
	case s.Policy.Posterior && (!sameProblem(source.origin, m) || !slices.Equal(source.rewards, s.Rewards) || !maps.Equal(source.result.Weights, s.Weights)):
		return mdp.Invalidf("policy: a posterior is evaluated on the model and the rewards of its own job")
	}
	from := source.model
	for state, own := range counterparts(&m.States, &from.States) {
		if _, lo, hi := m.Pairs(0, state); own < 0 && (lo < hi || len(m.Steps) > 0) {
			return mdp.Invalidf("policy: that job's model has no state %.200s, so it has no action there; its %d states are matched to these %d by label. "+
				"Solve a model that has them all, or give the policy as a table", m.States.Quote(state), from.States.Count, m.States.Count)
		}
	}
	actionTo := counterparts(&from.Actions, &m.Actions)
	if !slices.Contains(actionTo, -1) {
		return nil
	}
	// A log often lacks an action, which matters only if the policy takes it. Its first step is asked; a later one makes the return -Inf.
	decide, stateFrom := source.policy()(), counterparts(&m.States, &from.States)
	for state := 0; state < m.States.Count && source.horizon != 0 && source.result.CheckPolicy(0, source.horizon) == nil; state++ {
		own := state
		if stateFrom != nil {
			own = int(stateFrom[state])
		}
		if _, lo, hi := m.Pairs(0, state); lo == hi {
			continue
		}
		if g, lo, hi := from.Pairs(0, own); lo < hi {
			for i, p := range decide(0, own) {
				if a := g.Action[lo+i]; p > 0 && actionTo[a] < 0 {
					return LacksAction(from.Actions.Text(int(a)))
				}
			}
		}
	}
	return nil
}

// LacksAction refuses a policy that takes an action which the model that judges it does not have.
func LacksAction(label string) error {
	return mdp.Invalidf("policy: it takes the action %.200q, which this model does not have; for a log, list it in actions, and it counts as untried", label)
}

// ModelOf returns the model of a job that has a policy by listed states, or else nil.
func ModelOf(s infer.Solution) *mdp.Tabular {
	if sol := unwrap(s); sol != nil && !sol.evaluation {
		return sol.model
	}
	return nil
}

// Written returns a solution that serves only as the policy of an evaluation. fill sets the chances of a state's allowed actions.
func Written(ctx context.Context, m *mdp.Tabular, s *infer.Settings, fill func(t, state int, actions []int32, chances []float64)) (infer.Solution, error) {
	table, err := tabulate(ctx, m, s, byAction(m, fill))
	return &solution{model: m, horizon: s.Horizon, table: table, result: &infer.Result{Stop: infer.Converged}}, err
}

func sameProblem(a, b *mdp.Tabular) bool {
	return a == b || slices.Equal(a.Initial, b.Initial) && slices.Equal(a.Terminal, b.Terminal) &&
		a.Base.Equal(b.Base) && maps.EqualFunc(a.Steps, b.Steps, (*mdp.Stage).Equal) && SameLabels(a, b)
}

// SameLabels reports whether two models' states and actions correspond by position.
func SameLabels(a, b *mdp.Tabular) bool {
	return counterparts(&a.States, &b.States) == nil && counterparts(&a.Actions, &b.Actions) == nil
}

// counterparts returns the member of other with the label of each member of own, or -1. Two files may name
// the same members in different orders. It returns nil where members correspond by position.
func counterparts(own, other *mdp.Labels) []int32 {
	unlabelled := func(l *mdp.Labels) bool { return l.Names == nil && l.IDs == nil }
	if own.Count == other.Count && (unlabelled(own) || unlabelled(other) || slices.Equal(own.Names, other.Names) && slices.Equal(own.IDs, other.IDs)) {
		return nil
	}
	members := make([]int32, own.Count)
	for i := range members {
		label := own.Text(i)
		members[i] = -1
		if j, ok := other.Index(label); ok && (other.Text(j) == label || strings.Contains(label, mdp.PartSeparator)) {
			members[i] = int32(j)
		}
	}
	return members
}

// transfer carries a policy over to a model whose states it has, which may allow other pairs.
func transfer(own policy, from, to *mdp.Tabular) policy {
	stateFrom, actionTo := counterparts(&to.States, &from.States), counterparts(&from.Actions, &to.Actions)
	return func() decider {
		decide := own()
		return byAction(to, func(t, s int, actions []int32, out []float64) {
			if stateFrom != nil {
				if s = int(stateFrom[s]); s < 0 {
					return
				}
			}
			g, lo, hi := from.Pairs(t, s)
			if lo == hi {
				return
			}
			for i, p := range decide(t, s) {
				action := g.Action[lo+i]
				if actionTo != nil {
					action = actionTo[action]
				}
				if j, ok := slices.BinarySearch(actions, action); ok {
					out[j] = p
				}
			}
		})()
	}
}
