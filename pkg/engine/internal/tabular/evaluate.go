package tabular

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/finite"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func evaluate(ctx context.Context, m *mdp.Tabular, s *infer.Settings) (infer.Solution, error) {
	evaluator, method := evaluateFinite, finite.Method
	if s.Horizon == infer.Infinite {
		evaluator, method = evaluateStationary, "value-iteration"
	}
	sol, err := evaluator(ctx, m, s, requested(m, s, (*solution).policy))
	if stop := infer.Interrupted(ctx); err != nil && stop != "" {
		return infer.Summary(&infer.Result{Stop: stop, Method: method}), nil
	}
	return sol, err
}

func evaluateStationary(ctx context.Context, m *mdp.Tabular, s *infer.Settings, p policy) (infer.Solution, error) {
	given, err := pairPolicy(ctx, m, p)
	if err != nil {
		return nil, err
	}
	var warm []float64
	if earlier := unwrap(s.WarmStart); earlier != nil && s.Discount < 1 {
		warm, _ = earlier.values.at(0)
	}
	answer, err := stationary.EvaluateFrom(ctx, m, s, given, warm)
	if err != nil {
		return nil, err
	}
	sol := fromAnswer(m, s, answer)
	sol.choice, sol.given = nil, given
	return sol, nil
}

func evaluateFinite(ctx context.Context, m *mdp.Tabular, s *infer.Settings, p policy) (infer.Solution, error) {
	sol := newSolution(m, s, &infer.Result{Stop: infer.Converged, Method: finite.Method, Exact: true, Iterations: s.Horizon})
	steady := len(m.Steps) == 0 && (s.Policy.Solution == nil || unwrap(s.Policy.Solution).horizon == infer.Infinite)
	values, err := policyValuesUntil(ctx, m, sol.rule, s.Horizon, p, func(h *history) bool { return steady && h.settle(m, s) })
	if err != nil {
		return nil, err
	}
	sol.values = *values
	start, shift := values.at(0)
	sol.result.ExpectedReturn = new(expectation(m.Initial, start) + shift)
	sol.result.Value = sol.result.ExpectedReturn
	s.Report(infer.Progress{Phase: "forward", Iteration: s.Horizon, Fraction: new(0.5)})

	if err := sol.evaluateForward(ctx, s, &trajectories{model: m, horizon: s.Horizon, start: m.Initial, policy: p, steady: steady}); err != nil {
		if sol.result.Stop = infer.Interrupted(ctx); sol.result.Stop == "" {
			return nil, err
		}
		sol.result.Note("the values are whole, but the job stopped before it had followed the policy forward from the start")
	}
	return sol, nil
}

// evaluateForward adds the occupancy of q, and the bounds.
func (sol *solution) evaluateForward(ctx context.Context, s *infer.Settings, q *trajectories) error {
	var sums *terms
	if s.Discount == 1 && !s.Policy.Posterior {
		sums = &terms{prior: s.ActionPrior}
	}
	_, err := sol.occupancy.Get(func() ([]float64, error) { return q.forward(ctx, sums) })
	if err == nil && s.Policy.Posterior {
		sums, err = posteriorTerms(ctx, sol.model, s)
	}
	if err == nil && sums != nil {
		sol.result.Bounds = sums.bounds(s.Lambda, sol.model.Actions.Count)
	}
	return err
}

func posteriorTerms(ctx context.Context, m *mdp.Tabular, s *infer.Settings) (*terms, error) {
	q, err := unwrap(s.Policy.Solution).posteriorTrajectories(ctx)
	if err != nil {
		return nil, err
	}
	q.model = m // the job's own, but with outcomes merged where its rewards made them one
	sums := &terms{prior: s.ActionPrior}
	return sums, q.walk(ctx, sums, func(int, []float64) bool { return true })
}

// policyValues backs up the policy p, reducing outcomes by rule, and with its entropy if that is soft. A barred action is worth -Inf.
func policyValues(ctx context.Context, m *mdp.Tabular, rule bellman.Rule, horizon int, p policy) (*history, error) {
	return policyValuesUntil(ctx, m, rule, horizon, p, func(*history) bool { return false })
}

// policyValuesUntil is policyValues, but asks after each step whether it has enough.
func policyValuesUntil(ctx context.Context, m *mdp.Tabular, rule bellman.Rule, horizon int, p policy, enough func(*history) bool) (*history, error) {
	const statesPerChunk = 256
	states, deciders := bellman.States(m, rule), make([]decider, par.Workers())
	for i := range deciders {
		deciders[i] = p()
	}
	values := &history{horizon: horizon, discount: rule.Discount}
	next := values.grow(m.States.Count + 1)
	copy(next, m.Terminal)
	var loop par.Loop
	for t := horizon - 1; t >= 0 && ctx.Err() == nil; t-- {
		v := values.grow(len(next))
		loop.Run(m.States.Count, statesPerChunk, func(worker, lo, hi int) {
			for s := lo; s < hi && (s%16 != 0 || ctx.Err() == nil); s++ {
				v[s] = policyValue(&states[worker], deciders[worker], t, s, next)
			}
		})
		if next = v; t > 0 && enough(values) {
			break
		}
	}
	return values, ctx.Err()
}

func policyValue(state *bellman.State, decide decider, t, s int, next []float64) float64 {
	g, lo, hi := state.Model.Pairs(t, s)
	if lo == hi {
		return state.Model.Terminal[s]
	}
	policy := decide(t, s)
	if floats.Sum(policy) < 1-barredMass {
		return math.Inf(-1)
	}
	from, to := firstPositive(policy), len(policy)
	for policy[to-1] == 0 {
		to--
	}
	return expectation(policy[from:to], state.Qs(g, lo+from, lo+to, next)) + entropyWorth(state.Model, &state.Rule, s, g.Action[lo:hi], policy)
}
