package tabular

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// addTotals puts each feature's expected total under the policy p into the result, or says why it cannot.
func (sol *solution) addTotals(ctx context.Context, s *infer.Settings, p policy) {
	r := sol.result
	if len(sol.model.Features) == 0 || r.CutShort() {
		return
	}
	totals, err := sol.totals(ctx, s, p)
	if stop := infer.Interrupted(ctx); err != nil && stop != "" {
		err = errors.New("the job stopped (" + string(stop) + ") before they were counted")
	}
	if err != nil {
		r.Note("there are no totals: " + err.Error())
		return
	}
	r.Totals = map[string]float64{}
	for k, total := range totals {
		if !math.IsNaN(total) {
			r.Totals[sol.model.Features[k]] = total
		}
	}
}

// totals returns Σ d(s, a) φ(s, a) for each feature φ, where d is p's occupancy. One that has no limit is NaN.
func (sol *solution) totals(ctx context.Context, s *infer.Settings, p policy) ([]float64, error) {
	m, decide := sol.model, p()
	totals := make([]float64, len(m.Features))
	add := func(t int, weight float64, visits []float64) {
		for state, mass := range visits {
			if g, lo, hi := m.Pairs(t, state); mass > 0 && lo < hi {
				policy := decide(t, state)
				for k, values := range g.Features {
					if mean := floats.Dot(policy, values[lo:hi]); mean != 0 { // since mass may be infinite
						totals[k] += weight * mass * mean
					}
				}
			}
		}
	}
	if sol.horizon != infer.Infinite && sol.occupancy.Made() {
		for t, n := 0, m.States.Count; t < sol.horizon && ctx.Err() == nil; t++ {
			add(t, math.Pow(s.Discount, float64(t)), sol.occupancy.Peek()[t*n:][:n])
		}
		return totals, ctx.Err()
	} else if sol.horizon != infer.Infinite {
		q := &trajectories{model: m, horizon: sol.horizon, start: m.Initial, policy: p}
		return totals, q.walk(ctx, nil, func(t int, now []float64) bool {
			const negligible = 1e-30 // of the start's weight, which ends a long discounted horizon early
			weight := math.Pow(s.Discount, float64(t))
			add(t, weight, now)
			return weight*floats.Sum(now) > negligible
		})
	}
	visits, err := sol.visits(ctx)
	if err != nil {
		return nil, err
	}
	add(0, 1, visits)
	for k := range totals {
		if math.IsNaN(totals[k]) { // it is gained and lost for ever, so its rate decides
			if totals[k], err = sol.endlessTotal(ctx, s, k); err != nil {
				return nil, err
			}
		}
	}
	return totals, nil
}

// endlessTotal evaluates the policy with feature k as the reward.
func (sol *solution) endlessTotal(ctx context.Context, s *infer.Settings, k int) (float64, error) {
	given, err := pairPolicy(ctx, sol.model, sol.policy())
	if err != nil {
		return 0, err
	}
	m := mdp.Tabular{States: sol.model.States, Actions: sol.model.Actions, Initial: sol.model.Initial,
		Terminal: make([]float64, sol.model.States.Count), Base: sol.model.Base.WithRewards(sol.model.Base.Features[k])}
	quiet := *s
	quiet.Progress, quiet.MaxIterations = nil, 0
	answer, err := stationary.Evaluate(ctx, &m, &quiet, given)
	if err != nil || answer.Result.ExpectedReturn == nil {
		return math.NaN(), errors.Join(err, ctx.Err())
	}
	return *answer.Result.ExpectedReturn, nil
}
