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

// evaluate values a given policy. Nothing says where a table came from, or which rows two logs share, so the policy
// itself is asked whether these rows had a part in choosing it. log is the model without its untried pairs.
func (e *evidence) evaluate(ctx context.Context, log *mdp.Tabular, s *infer.Settings, inner solver) (*solution, error) {
	sol := &solution{evidence: e, settings: s, caution: caution{blending: 1}}
	sol.Summary = &infer.Result{Stop: infer.Converged, Method: method, Iterations: 1}
	given, err := e.count(ctx, s, s.Policy)
	if err != nil {
		return nil, err
	}
	var held *trial
	if source, ok := s.Policy.Solution.(*solution); ok && sameLog(source.model.Log, log.Log) {
		trials, err := e.holdOut(ctx, source, s, halves(len(log.Log.Next)), []caution{source.caution}, nil)
		if err != nil {
			return nil, err
		}
		held = trials[0]
	} else if !s.Policy.Random && given.finite() {
		held, err = e.suspect(ctx, log, s, inner, given)
		_, gaveNone := errors.AsType[*unfinished](err) // a log may value a policy, and yet teach none
		if _, refused := errors.AsType[*mdp.InputError](err); err != nil && !gaveNone && !refused {
			return nil, err
		}
	}
	sol.Summary.Totals = given.Result().Totals
	return sol, e.judge(ctx, sol, given, held)
}

// sameLog reports whether two logs have the same cells in the same folds.
func sameLog(a, b *mdp.Log) bool {
	return a == b || slices.Equal(a.Start, b.Start) && slices.Equal(a.Next, b.Next) && slices.Equal(a.Fold, b.Fold) &&
		slices.Equal(a.Count, b.Count) && slices.Equal(a.Moments, b.Moments)
}

// suspect returns a held-out trial for a policy that is much nearer to one that the log teaches than half of the log
// comes, which a policy from elsewhere has no way to be. For any other it sets how much of its value may be luck, good or bad.
func (e *evidence) suspect(ctx context.Context, log *mdp.Tabular, s *infer.Settings, inner solver, given *counted) (*trial, error) {
	const (
		slight     = 0.25 // standard errors of luck that the interval has room for as it is
		negligible = 1e-3 // of the value; where nothing varies, blending alone seems like so much luck
		near       = 0.5  // of a half's distance; the world's own best policy is about as far off as a half's
	)
	luck, err := e.luck(ctx, s, given)
	size := math.Abs(luck)
	if err != nil {
		return nil, err
	} else if size > max(slight*math.Sqrt(floats.Sum(given.byPair)), negligible*math.Abs(*given.Result().ExpectedReturn)) {
		given.lucky = luck
	}
	learner, levels := &solution{settings: plain(s), inner: inner}, cautions[:]
	if source, ok := s.Policy.Solution.(*solution); ok && source.repeatsOn(log, inner) {
		learner.settings, levels = source.settings, []caution{source.caution}
	}
	if learner.evidence, err = read(ctx, log, learner.settings); err != nil {
		return nil, err
	}
	taught, err := learner.teach(ctx, learner.whole, levels)
	if err != nil {
		return nil, err
	}
	distances := make([]float64, len(taught))
	for k := range taught {
		distances[k] = given.distance(s, s.Policy, taught[k])
	}
	k := floats.MinIdx(distances)
	if given.lucky == 0 && distances[k] > near*near*floats.Sum(given.visits) { // a half's policy agrees in half of its steps or more
		return nil, nil
	}
	nearest, err := e.count(ctx, s, &infer.Policy{Solution: taught[k]})
	if err != nil || !nearest.finite() {
		return nil, err
	}
	trials, err := e.holdOut(ctx, learner, s, halves(len(log.Log.Next)), levels[k:k+1], func(half infer.Solution) float64 {
		return given.distance(s, &infer.Policy{Solution: half}, taught[k])
	})
	if err != nil || len(trials[0].returns) == 0 {
		return nil, err
	}
	held, n := trials[0], float64(len(trials[0].returns))
	if distances[k] < near*held.distance/n {
		// Where the two differ, the whole log says what that is worth.
		own, other := given.Result(), nearest.Result()
		floats.AddConst(*own.ExpectedReturn-*other.ExpectedReturn, held.returns)
		for name := range held.totals {
			held.totals[name] += n * (own.Totals[name] - other.Totals[name])
		}
		given.suspected = true
		return held, nil
	} else if given.lucky == 0 {
		return nil, nil
	}
	// The halves show how much luck the taught policy had in truth, which the shrinkage may put too low.
	full, err := e.luck(ctx, s, nearest)
	given.lucky *= max(1, (*nearest.Result().ExpectedReturn-floats.Sum(held.returns)/n)/max(full, size))
	return nil, err
}

// luck returns how far a policy's counted value is above its value at the pairs' posterior means. Unlike the counted
// value, that one holds however the policy was picked from the log.
func (e *evidence) luck(ctx context.Context, s *infer.Settings, c *counted) (float64, error) {
	v, err := e.values(ctx, c, min(1, max(s.Horizon, 0)))
	if err != nil {
		return 0, err
	}
	return -floats.Dot(c.visits, e.shrink(e.whole, c.model, s, v).toMean), nil
}

// repeatsOn reports whether the job that made sol means the same on another log.
func (sol *solution) repeatsOn(log *mdp.Tabular, inner solver) bool {
	s, m := sol.settings, sol.model
	byPosition := s.Rewards != nil || s.ActionPrior != nil
	return (!byPosition || tabular.SameLabels(m, log)) && inner.Check(log, s) == nil
}

// teach returns the policies that sol's job chooses from a sample, at each of levels.
func (sol *solution) teach(ctx context.Context, x *sample, levels []caution) ([]infer.Solution, error) {
	c, err := sol.newChooser(ctx, x, sol.settings, sol.inner)
	policies := make([]infer.Solution, len(levels))
	for k := 0; k < len(levels) && err == nil; k++ {
		policies[k], _, err = c.choose(ctx, levels[k])
	}
	return policies, err
}

// distance returns how many of c's steps two policies would take differently, going by their first.
func (c *counted) distance(s *infer.Settings, p *infer.Policy, other infer.Solution) (steps float64) {
	g := c.model.Base
	one, two := tabular.Requested(c.model, evaluation(s, p)), tabular.Requested(c.model, evaluation(s, &infer.Policy{Solution: other}))
	for state := range c.model.States.Count {
		if visited := floats.Sum(c.visits[g.First[state]:g.First[state+1]]); visited > 0 {
			steps += visited * floats.Distance(one(0, state), two(0, state), 1) / 2
		}
	}
	return steps
}
