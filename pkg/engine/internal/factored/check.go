package factored

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/constrained"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func checkSolve(m *mdp.Factored, s *infer.Settings) error {
	if err := checkProblem(m, s); err != nil {
		return err
	}
	return methods[s.Method].check(m, s)
}

func checkSimulation(m *mdp.Factored, s *infer.Settings) error {
	if s.Method != infer.Auto && s.Method != infer.Exact {
		return mdp.Invalidf("method: %s takes auto or exact; solve with %s, and give that job as the policy", s.Task, s.Method)
	}
	return cmp.Or(checkProblem(m, s), checkPolicy(m, s))
}

func checkEvaluation(m *mdp.Factored, s *infer.Settings) error {
	if err := checkSimulation(m, s); err != nil {
		return err
	}
	if _, on := listablePolicy(m, s); on == nil && !mayEstimate(s) {
		return mdp.Invalidf("policy: a posterior, or method exact, needs a job that solved this same model exactly")
	}
	return nil
}

// checkProblem refuses what no task takes.
func checkProblem(m *mdp.Factored, s *infer.Settings) error {
	return cmp.Or(checkFields(m, s), checkFeatures(m, s), checkTotals(m))
}

// checkFeatures refuses what a tabular model with the same features would, and any method but the exact one.
func checkFeatures(m *mdp.Factored, s *infer.Settings) error {
	if !s.UsesFeatures() {
		return nil
	} else if s.Method != infer.Auto && s.Method != infer.Exact {
		return mdp.Invalidf("method: weights, constraints and tradeoff need an exact solve, not %s", s.Method)
	}
	return constrained.CheckFeatures(featureNames(m), s)
}

func checkFields(m *mdp.Factored, s *infer.Settings) error {
	switch {
	case s.Rewards != nil:
		return mdp.Invalidf("rewards: a table by state is for models that list their states; change the factored model instead")
	case s.WarmStart != nil:
		return mdp.Invalidf("warm_start: it is for models that list their states")
	}
	return checkPrior(m, s.ActionPrior)
}

// acceptKinds refuses what a method does not solve, if it takes only these kinds, and no discount together with a λ.
func acceptKinds(s *infer.Settings, name infer.Method, kinds ...infer.Kind) error {
	switch {
	case !slices.Contains(kinds, s.Inference):
		return mdp.Invalidf("inference: method %s does not solve %s; method auto chooses one that does", name, s.Inference)
	case s.Lambda != 0 && s.Discount < 1:
		return mdp.Invalidf("discount: method %s takes one below 1 only at lambda 0, not at lambda %v", name, s.Lambda)
	}
	return nil
}

// checkTotals refuses rewards whose sum may overflow. A huge penalty that can be avoided is harmless.
func checkTotals(m *mdp.Factored) error {
	terms := slices.Concat(m.Rewards, m.TerminalRewards)
	most := math.MaxFloat64 / 8 / float64(len(terms)) / infer.MaxHorizon
	for _, r := range structure.Ranges(m, terms) {
		if best := r.Hi; math.Abs(best) > most && !math.IsInf(best, 0) {
			return mdp.Invalidf("rewards: sums of %v are too large for 64-bit floating point; scale the rewards down", best)
		}
	}
	return nil
}

func checkPrior(m *mdp.Factored, prior []float64) error {
	if prior == nil {
		return nil
	}
	if m.Fluents {
		return mdp.Invalidf("action_prior: the model's actions are sets of fluents, which have no list to weigh")
	}
	actions := &m.Controls[0].Values
	if len(prior) != actions.Count {
		return mdp.Invalidf("action_prior: a factored model takes one weight for each of its %d actions, not %d", actions.Count, len(prior))
	}
	if a := slices.IndexFunc(prior, func(w float64) bool { return !(w >= 0) || math.IsInf(w, 1) }); a >= 0 {
		return mdp.Invalidf("action_prior: action %s: %v is not a weight", actions.Quote(a), prior[a])
	}
	if floats.Max(prior) == 0 {
		return mdp.Invalidf("action_prior: every action has weight 0")
	}
	return nil
}

func checkPolicy(m *mdp.Factored, s *infer.Settings) error {
	p := s.Policy
	switch {
	case p == nil || p.Random:
		return nil
	case p.Rule != nil:
		return checkRule(m, p.Rule)
	case p.Noop && m.Grid == nil && !constraint.NewSolver(m).Allowed(m.Initial(), m.Noop()):
		return mdp.Invalidf(`policy: "noop" is not allowed in the initial state`)
	case p.Noop:
		return nil
	case p.Solution == nil:
		return mdp.Invalidf(`policy: a table by state is for models that list their states; give {"job_id": ...}, {"rule": ...}, "random" or "noop"`)
	}
	source, ok := p.Solution.(interface{ Model() *mdp.Factored })
	if !ok {
		return mdp.Invalidf("policy: that job has no policy for a factored model")
	}
	switch horizon := p.Solution.Result().Horizon; {
	case !sameShape(source.Model(), m):
		return mdp.Invalidf("policy: that job's model has other variables, values or actions than this one, or lists them in another order")
	case horizon != infer.Infinite && (s.Horizon == infer.Infinite || s.Horizon > horizon):
		return mdp.Invalidf("horizon: the policy covers %d steps only", horizon)
	}
	return nil
}

func checkRule(m *mdp.Factored, rule []mdp.Factor) error {
	if len(rule) != len(m.Controls) {
		return mdp.Invalidf("policy: the rule has %d tables for %d controls", len(rule), len(m.Controls))
	}
	axes := m.Axes()
	for i, table := range rule {
		c := &m.Controls[i]
		if slices.ContainsFunc(table.Over, func(j int32) bool { return j < 0 || int(j) >= len(m.Variables) }) ||
			len(mdp.Union(table.Over)) < len(table.Over) || axes.Cells(table.Over) != float64(len(table.Data)) ||
			slices.ContainsFunc(table.Data, func(x float64) bool { return !(x >= 0 && x < float64(c.Values.Count)) }) {
			return mdp.Invalidf("policy: the rule's table for %q does not fit the model", c.Name)
		}
	}
	return nil
}

func sameShape(a, b *mdp.Factored) bool {
	return slices.EqualFunc(a.Variables, b.Variables, func(x, y mdp.Variable) bool {
		return x.Name == y.Name && sameLabels(&x.Values, &y.Values)
	}) && slices.EqualFunc(a.Controls, b.Controls, func(x, y mdp.Control) bool {
		return x.Name == y.Name && sameLabels(&x.Values, &y.Values)
	})
}

func sameLabels(a, b *mdp.Labels) bool {
	return a.Count == b.Count && slices.Equal(a.Names, b.Names) && slices.Equal(a.IDs, b.IDs)
}
