package factored_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func TestNoGraphMethodPutsOffARewardForEver(t *testing.T) {
	m, waiting := graphtest.Errand(t)
	for _, method := range []infer.Method{infer.VBP, infer.Concave, infer.Forward} {
		for _, clusterSize := range []int{1, 16} {
			for _, horizon := range []int{infer.Infinite, 2100} {
				r := infer.Request{Method: method, Horizon: &horizon, Options: quick}
				r.ClusterSize, r.Episodes, r.MaxIterations = clusterSize, 1, 12
				sol := run(t, m, r)
				for _, budget := range []time.Duration{1, time.Minute} {
					actions, err := sol.Act(t.Context(), infer.Query{States: waiting, T: new(0), StepTimeLimit: budget})
					if fmt.Sprint(actions) != "[[1] [1] [1]]" && (method != infer.Forward || budget > 1) { // that has only the time of the decision
						t.Errorf("%s, clusters of %d, horizon %d, %v to think: %v (%v)", method, clusterSize, horizon, budget, actions, err)
					}
				}
			}
		}
	}
}

// The limit cuts each solve short at a point that no second solve would find.
func TestARestoredPolicyWeighsAndActsAlike(t *testing.T) {
	loopy := graphtest.Random(7, graphtest.Shape{Variables: 12, Values: 2, Parents: 3, Actions: 5})
	shop := graphtest.Shop{Machines: 6, Crew: 2, Season: true}.Build(t, 1)
	for _, c := range []struct {
		model *mdp.Factored
		infer.Request
	}{
		{loopy, infer.Request{Method: infer.Concave, Horizon: new(8)}},
		{loopy, infer.Request{Method: infer.VBP, Horizon: new(8)}},
		{loopy, infer.Request{Method: infer.VBP, Discount: new(0.7)}},
		{loopy, infer.Request{Method: infer.VBP, Horizon: new(8), Inference: infer.MaxEnt}},
		{loopy, infer.Request{Method: infer.Forward, Horizon: new(8)}},
		{random(3, true), infer.Request{Method: infer.VBP}},
		{shop, infer.Request{Method: infer.Concave, Discount: new(0.95), Horizon: new(infer.Infinite)}},
		{shop, infer.Request{Method: infer.Concave, Criterion: infer.Average}},
	} {
		if c.TimeLimit, c.Episodes, c.MaxIterations = 400*time.Millisecond, 2, 60; c.model == loopy {
			c.ClusterSize = 2
		}
		solved := run(t, c.model, c.Request)
		restored, err := engine.Restore(c.model, c.Request, solved.Snapshot())
		if err != nil {
			t.Fatal(err)
		}
		dice, states := rand.New(rand.NewPCG(1, 2)), make([]mdp.State, 4)
		for i := range states {
			for _, v := range c.model.Variables {
				states[i] = append(states[i], dice.Int32N(int32(v.Values.Count)))
			}
		}
		ask := func(sol infer.Solution, budget time.Duration) (worths [][]infer.Worth) {
			query := infer.Query{States: states, T: new(0), StepTimeLimit: budget, Likeliest: true}
			query.Weighed = func(w []infer.Worth) { worths = append(worths, w) }
			if _, err := sol.Act(t.Context(), query); err != nil && solved.Result().Iterations > 0 {
				t.Fatal(err)
			}
			return worths
		}
		for _, budget := range []time.Duration{1, time.Minute} {
			if budget == 1 && c.Method == infer.Forward { // it has only the time of the decision
				continue
			} else if want, got := ask(solved, budget), ask(restored, budget); !reflect.DeepEqual(got, want) {
				t.Errorf("%s %s, with %v to think: %v, and after a restore %v", c.Method, c.Inference, budget, want, got)
			}
		}
	}
}

func TestARoughEstimateGivesWayToTheReturnOrIsLabelled(t *testing.T) {
	m := random(6, false)
	for _, r := range approximations {
		if r.ClusterSize = 1; r.Method == infer.Search {
			continue
		}
		got := run(t, m, r).Result()
		switch returns := r.Lambda == nil && (r.Inference == "" || r.Inference == infer.MMAP); {
		case r.Method == infer.Concave:
			if *got.Value != *got.Upper || !strings.Contains(got.Detail, "the value is the upper bound") {
				t.Errorf("%+v", got)
			}
		case returns && math.Abs(*got.Value-*got.ExpectedReturn) > 2**got.ExpectedReturnStderr, !returns && !strings.Contains(got.Detail, "can be far off"):
			t.Errorf("%s %s: %+v", r.Method, r.Inference, got)
		}
	}
}
