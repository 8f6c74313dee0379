package factored

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/exact"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const (
	// defaultStepTime is an online planner's budget for a decision, where neither the job nor the query gives one.
	defaultStepTime = 50 * time.Millisecond
	// defaultDetourTime is what an exact solution may then spend on a state that it did not reach.
	defaultDetourTime = 2 * time.Second
	// mostDetours is how many such solves are kept. They share the job's memory, so more would each be smaller.
	mostDetours = 4
)

// solution is what a solve leaves behind: an exact policy, a planner, or one with the other in reserve.
type solution struct {
	model    *mdp.Factored
	settings *infer.Settings
	result   *infer.Result
	exact    *exact.Solution
	kept
	guide    guide     // of its search
	measured []float64 // what the first of its own episodes earned

	tables  lazy.Value[*tables]
	planner lazy.Value[planner]

	mutex   sync.Mutex
	detours []detour // the latest first
}

// kept is what a method needs to make its planner again.
type kept struct {
	learnt []float64 // a search's network, or a fleet's bound and prices
	values []float64 // a fleet's tail, or a saved [graphPlanner]
}

// detour is an exact solution from a state, at step t, that the first one did not reach.
type detour struct {
	*exact.Solution
	t int
}

func (x detour) act(ctx context.Context, d decision) (_ mdp.Action, err error) {
	if d.worths != nil {
		if *d.worths, err = x.Worths(ctx, d.state, d.t-x.t); err != nil {
			return nil, err
		}
	}
	return x.Act(ctx, d.state, d.t-x.t, d.rng, d.budget)
}

func (sol *solution) Result() *infer.Result { return sol.result }

func (sol *solution) Model() *mdp.Factored { return sol.model }

func (sol *solution) Bytes() int64 {
	total := 8*int64(len(sol.learnt)+len(sol.values)+len(sol.guide.values)) + sol.tables.Peek().bytes()
	if sol.exact != nil {
		total += sol.exact.Bytes()
	}
	if p := sol.planner.Peek(); p != nil {
		total += p.bytes()
	}
	sol.mutex.Lock()
	defer sol.mutex.Unlock()
	for _, d := range sol.detours {
		total += d.Bytes()
	}
	return total
}

func (sol *solution) Act(ctx context.Context, query infer.Query) ([]mdp.Action, error) {
	t, err := query.Step(sol.settings.Horizon)
	if err = cmp.Or(err, sol.checkPolicy(t)); err != nil {
		return nil, err
	}
	d := decision{t: t, budget: cmp.Or(query.StepTimeLimit, sol.settings.StepTimeLimit)}
	if query.Sample || sol.result.Draws && !query.Likeliest || sol.result.Method == string(random) {
		d.rng = infer.EpisodeRand(*cmp.Or(query.Seed, new(rand.Uint64())), d.t)
	}
	actions := make([]mdp.Action, len(query.States))
	for i, state := range query.States {
		if err := sol.model.CheckState("states", state, sol.settings.Horizon-d.t); err != nil {
			return nil, err
		}
		if d.state = state; query.Weighed != nil {
			d.worths = new([]infer.Worth)
		}
		action, err := sol.act(ctx, d)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if actions[i] = action; query.Weighed != nil {
			query.Weighed(takenFirst(*d.worths, action))
		}
	}
	return actions, nil
}

// checkPolicy refuses a step for which the solve computed nothing.
func (sol *solution) checkPolicy(t int) error {
	switch s := sol.settings; {
	case len(s.Constraints) > 0: // a policy that meets them has every step
		return nil
	case sol.exact != nil && s.Inference.Traits().OpenLoop: // it plans again, by values that are complete
		return nil
	case sol.exact != nil:
		return bellman.CheckSwept(s, sol.result, t)
	}
	return sol.result.CheckPolicy(t, infer.Infinite)
}

// act answers from the exact policy, else by solving from this state, else by planning online.
func (sol *solution) act(ctx context.Context, d decision) (mdp.Action, error) {
	if sol.exact != nil && sol.exact.Covers(d.state, d.t) {
		return detour{sol.exact, 0}.act(ctx, d)
	}
	began := time.Now()
	if sol.result.Method == string(infer.Exact) {
		if found, err := sol.detour(ctx, d); err == nil {
			return found.act(ctx, d)
		} else if !outgrown(err) {
			return nil, err
		}
	}
	p, err := sol.planner.Get(func() (planner, error) { return plannerOf(ctx, sol) })
	if err != nil {
		return nil, err
	}
	d.budget = max(1, cmp.Or(d.budget, defaultStepTime)-time.Since(began))
	return p.act(ctx, d)
}

// detour returns an exact solution that covers the decision: a recent one, or else a new one from its state.
func (sol *solution) detour(ctx context.Context, d decision) (detour, error) {
	sol.mutex.Lock()
	known := sol.detours
	sol.mutex.Unlock()
	for _, found := range known {
		if d.t >= found.t && found.Covers(d.state, d.t-found.t) {
			return found, nil
		}
	}
	rest := *sol.settings
	if rest.Method = infer.Auto; rest.Horizon != infer.Infinite {
		rest.Horizon -= d.t
	}
	rest.Constraints, rest.Tradeoff, rest.Weights = nil, "", map[string]float64{}
	maps.Copy(rest.Weights, sol.settings.Weights)
	for name, price := range sol.result.Prices { // as in any state that a constrained policy never reaches
		rest.Weights[name] -= price
	}
	rest.MemoryLimit = memoryLimit(&rest) / mostDetours
	attempt, cancel := context.WithTimeout(ctx, cmp.Or(d.budget*2/3, defaultDetourTime))
	defer cancel()
	solved, err := exact.Solve(attempt, sol.model, &rest, slices.Clone(d.state))
	if err != nil {
		return detour{}, err
	}
	sol.mutex.Lock()
	defer sol.mutex.Unlock()
	sol.detours = append([]detour{{solved, d.t}}, sol.detours[:min(len(sol.detours), mostDetours-1)]...)
	return sol.detours[0], nil
}
