package engine_test

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func build(t *testing.T, draft mdp.Tabular, outcomes ...mdp.Outcome) *mdp.Tabular {
	t.Helper()
	m, err := mdp.FromOutcomes(draft, outcomes)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// coin has one action, which leads to state 0 for nothing or to state 1 for a reward of 1.
func coin(t *testing.T) *mdp.Tabular {
	return build(t, mdp.Tabular{},
		mdp.Outcome{State: 0, Next: 0, Prob: 0.5}, mdp.Outcome{State: 0, Next: 1, Prob: 0.5, Reward: 1},
		mdp.Outcome{State: 1, Next: 0, Prob: 0.5}, mdp.Outcome{State: 1, Next: 1, Prob: 0.5, Reward: 1})
}

func TestAPolicyFollowsItsLabelsToAnotherModel(t *testing.T) {
	named := func(states, actions string) mdp.Tabular {
		labels := func(names string) mdp.Labels { return mdp.Labels{Count: 2, Names: strings.Fields(names)} }
		return mdp.Tabular{Header: mdp.Header{Discount: new(0.9)}, States: labels(states), Actions: labels(actions)}
	}
	// Going from a pays 1, and staying in b pays 2.
	source := run(t, build(t, named("a b", "go stay"),
		mdp.Outcome{State: 0, Action: 0, Next: 1, Prob: 1, Reward: 1}, mdp.Outcome{State: 0, Action: 1, Next: 0, Prob: 1},
		mdp.Outcome{State: 1, Action: 0, Next: 0, Prob: 1}, mdp.Outcome{State: 1, Action: 1, Next: 1, Prob: 1, Reward: 2}), infer.Request{})
	swapped := []mdp.Outcome{
		{State: 1, Action: 0, Next: 0, Prob: 1, Reward: 1}, {State: 1, Action: 1, Next: 1, Prob: 1},
		{State: 0, Action: 0, Next: 1, Prob: 1}, {State: 0, Action: 1, Next: 0, Prob: 1, Reward: 2},
	}
	r := infer.Request{Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Solution: source}, Tolerance: 1e-12}}
	near(t, "states swapped", *run(t, build(t, named("b a", "go stay"), swapped...), r).Result().Value, 19.5)
	for i := range swapped {
		swapped[i].Action ^= 1
	}
	near(t, "both swapped", *run(t, build(t, named("b a", "stay go"), swapped...), r).Result().Value, 19.5)
	if err := engine.Check(build(t, named("b c", "stay go"), swapped...), r); err == nil || !strings.Contains(err.Error(), `no state "c"`) {
		t.Errorf("a state that the policy does not know: got %v", err)
	}
}

func TestAPosteriorMeetsItsBoundUnderTheJobsRewards(t *testing.T) {
	m, rewards := coin(t), []float64{0, 3}
	source := run(t, m, infer.Request{Inference: infer.Marginal, Horizon: new(2), Options: infer.Options{Rewards: rewards}})
	got := run(t, m, infer.Request{Task: infer.Evaluate, Options: infer.Options{Rewards: rewards, Policy: &infer.Policy{Solution: source, Posterior: true}}})
	near(t, "bound", got.Result().Bounds[infer.Marginal], 2*math.Log((1+math.Exp(3))/2))
}

func TestAStationaryPosteriorFollowsTheTiltedDynamics(t *testing.T) {
	solution := run(t, coin(t), infer.Request{Inference: infer.Marginal, Discount: new(0.5), Options: infer.Options{Tolerance: 1e-12}})
	// Half of the start, and then e / (1 + e) of each step, whose discounts sum to 1.
	near(t, "visits to state 1", table(t, solution, "posterior")[1], 0.5+math.E/(1+math.E))
}

func TestOverflowIsNeverAResult(t *testing.T) {
	m := build(t, mdp.Tabular{}, mdp.Outcome{Prob: 0.5, Reward: 1e308}, mdp.Outcome{Prob: 0.5, Reward: -1e308})
	_, err := engine.Solve(context.Background(), m, infer.Request{Inference: infer.MAP, Horizon: new(5)})
	if err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}

func TestTinyRewardsStillChooseThePolicy(t *testing.T) {
	// Staying in state 0 pays at once, but a walk to state 2 pays more.
	m := build(t, mdp.Tabular{Initial: []float64{1, 0, 0}},
		mdp.Outcome{State: 0, Next: 0, Prob: 1, Reward: 1e-9}, mdp.Outcome{State: 0, Action: 1, Next: 1, Prob: 1},
		mdp.Outcome{State: 1, Next: 2, Prob: 1}, mdp.Outcome{State: 2, Next: 2, Prob: 1, Reward: 2e-9})
	solution := run(t, m, infer.Request{Discount: new(0.9)})
	if value, action := *solution.Result().Value, table(t, solution, "action")[0]; math.Abs(value-16.2e-9) > 1e-12 || action != 1 {
		t.Errorf("value %v by action %v, want 1.62e-08 by action 1", value, action)
	}
}

func TestTiesInGainAndBiasGoToTheFirstAction(t *testing.T) {
	m := build(t, mdp.Tabular{},
		mdp.Outcome{State: 0, Next: 2, Prob: 1}, mdp.Outcome{State: 0, Action: 1, Next: 1, Prob: 1, Reward: 1},
		mdp.Outcome{State: 1, Next: 1, Prob: 1}, mdp.Outcome{State: 2, Next: 1, Prob: 1, Reward: 1})
	near(t, "action", table(t, run(t, m, infer.Request{Criterion: infer.Average}), "action")[0], 0)
}

func TestOutcomesThatMergeIntoOneAreCertain(t *testing.T) {
	m := build(t, mdp.Tabular{}, mdp.Outcome{Prob: 0.7}, mdp.Outcome{Prob: 0.2}, mdp.Outcome{Prob: 0.1})
	near(t, "value", *run(t, m, infer.Request{Inference: infer.MAP}).Result().Value, 0)
}

func TestAverageOffersTheLongRunShares(t *testing.T) {
	m := build(t, mdp.Tabular{Initial: []float64{1, 0, 0}},
		mdp.Outcome{State: 0, Next: 1, Prob: 1}, mdp.Outcome{State: 1, Next: 2, Prob: 1, Reward: 3},
		mdp.Outcome{State: 2, Next: 2, Prob: 0.5}, mdp.Outcome{State: 2, Next: 1, Prob: 0.5})
	solution := run(t, m, infer.Request{Criterion: infer.Average})
	for s, want := range []float64{0, 1.0 / 3, 2.0 / 3} {
		near(t, "occupancy", table(t, solution, "occupancy")[s], want)
		near(t, "pair_occupancy", table(t, solution, "pair_occupancy")[s], want)
	}
}

func TestAPlanThatMayBeBarredSaysSo(t *testing.T) {
	m := build(t, mdp.Tabular{Initial: []float64{0.5, 0.5}},
		mdp.Outcome{State: 0, Next: 0, Prob: 1}, mdp.Outcome{State: 1, Action: 1, Next: 1, Prob: 1})
	result := run(t, m, request(infer.MMAP, 1, 2, 1)).Result()
	if !math.IsInf(*result.ExpectedReturn, -1) || !strings.Contains(result.Detail, "not allowed") {
		t.Errorf("expected return %v, with the detail %q", *result.ExpectedReturn, result.Detail)
	}
}

func TestSoftTiesGoToTheFirstAction(t *testing.T) {
	tenth := 0.1 // a variable, so that the sum below is rounded, upwards
	m := build(t, mdp.Tabular{}, mdp.Outcome{Prob: 1, Reward: 0.3}, mdp.Outcome{Action: 1, Prob: 1, Reward: tenth + 0.2})
	solution := run(t, m, request(infer.MaxEnt, 100, 1, 1))
	acted, err := solution.Act(t.Context(), infer.Query{States: []mdp.State{{0}}, T: new(0)})
	if listed := table(t, solution, "action"); err != nil || acted[0][0] != 0 || listed[0] != 0 {
		t.Errorf("it takes %v and lists %v: %v", acted, listed, err)
	}
}
