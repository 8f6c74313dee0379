package factored_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// checkNulls requires the detail to speak of each figure that a solve lacks.
func checkNulls(t *testing.T, r *infer.Result, seeksReturn bool) {
	t.Helper()
	for reason, absent := range map[string]bool{
		"no value|before it had a value": r.Value == nil,
		"expected return":                r.ExpectedReturn == nil,
		"upper bound":                    r.Upper == nil,
		"gap":                            r.Gap == nil && seeksReturn && r.Method != string(infer.Exact),
		"floor":                          r.Floor == nil && seeksReturn && r.Method != string(infer.Exact),
	} {
		if absent && !regexp.MustCompile(reason).MatchString(r.Detail) {
			t.Errorf("%s stopped (%s), and its detail lacks %q: %s", r.Method, r.Stop, reason, r.Detail)
		}
	}
}

// checkActs requires an allowed action at the start, before a restore and after.
func checkActs(t *testing.T, m *mdp.Factored, r infer.Request, solved infer.Solution) {
	t.Helper()
	restored, err := engine.Restore(m, r, solved.Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	sameTables(t, solved, restored)
	for _, sol := range []infer.Solution{solved, restored} {
		actions, err := sol.Act(t.Context(), infer.Query{States: []mdp.State{m.Initial()}, T: new(0), StepTimeLimit: time.Microsecond})
		if err != nil || !constraint.NewSolver(m).Allowed(m.Initial(), actions[0]) {
			t.Errorf("%s took %v (%v)", sol.Result().Method, actions, err)
		}
	}
}

func TestAJobStoppedAtAnyMomentAnswersOrSaysWhyNot(t *testing.T) {
	dice, models := rand.New(rand.NewPCG(1, 2)), []*mdp.Factored{random(3, true), random(40, false)}
	problems := []infer.Request{
		{}, {}, {}, {Horizon: new(infer.Infinite), Discount: new(0.8)}, {Horizon: new(infer.Infinite)}, {Criterion: infer.Average},
		{Lambda: new(0.5)}, {Inference: infer.MaxEnt}, {Inference: infer.MMAP}, {Options: infer.Options{Episodes: 3}},
	}
	for trial := range 80 {
		m, r := models[dice.IntN(len(models))], problems[dice.IntN(len(problems))]
		r.Method, r.MaxIterations = infer.Methods[dice.IntN(len(infer.Methods))], 20
		after, cancels := time.Duration(1+dice.IntN(1<<dice.IntN(16)))*time.Microsecond, dice.IntN(2) == 0
		if !cancels {
			r.TimeLimit = after
		}
		if engine.Check(m, r) != nil || r.Method == infer.Exact && len(m.Variables) > 3 {
			continue
		}
		t.Run(fmt.Sprint(trial), func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if cancels {
				time.AfterFunc(after, cancel)
			}
			sol, err := engine.Run(ctx, m, r)
			if err != nil {
				t.Fatal(err)
			}
			result, seeksReturn := sol.Result(), r.Lambda == nil && r.Inference == ""
			if checkNulls(t, result, seeksReturn); !seeksReturn || r.Method == infer.Exact {
				return
			}
			checkActs(t, m, r, sol)
			if cancels && r.Horizon == nil && r.Criterion == "" && (result.Value == nil || len(sol.Tables()) == 0) {
				t.Errorf("%s, cancelled after %v: %+v has the tables %v", r.Method, after, result, sol.Tables())
			}
		})
	}
}

// chores has too many states to solve. Every fluent has the same pay and changes nothing, and so many must be set.
func chores(t *testing.T, pay, least float64) *mdp.Factored {
	const size = 30
	d := graphtest.NewDraft(size)
	var coins, fluents []expr.ID
	for range size {
		coins, fluents = append(coins, d.Variable(2, 0)), append(fluents, d.Control(2, 0))
	}
	for j := range coins {
		d.Model.Variables[j].Next = d.Coin(d.Add(d.Const(0.3), d.Mul(d.Const(0.4), coins[(j+1)%size])))
	}
	d.Model.Rewards = []expr.ID{d.Mul(d.Const(pay), d.Add(fluents...)), d.Mul(d.Const(1e-12), d.Add(coins...))}
	d.Model.Constraints = []expr.ID{d.Not(d.Less(d.Add(fluents...), d.Const(least)))}
	m := d.Build(t)
	m.Horizon = new(horizon)
	return m
}

func TestAutoEndsEarlyAtThePolicyThatMeetsTheBound(t *testing.T) {
	m, r := chores(t, 1, 0), infer.Request{Options: infer.Options{TimeLimit: 30 * time.Second, StepTimeLimit: time.Microsecond}}
	sol := run(t, m, r)
	if result := sol.Result(); result.Stop != infer.Converged || result.Exact || *result.ExpectedReturn < 30*horizon || *result.Gap != 0 || math.Abs(*result.Floor-15*horizon) > 5 {
		t.Errorf("%+v", result)
	}
	checkActs(t, m, r, sol)
}

func TestWhereNoopIsBarredItsStandInChangesLittle(t *testing.T) {
	m := chores(t, -1, 2)
	sol, err := engine.Run(graphtest.Cancelled(), m, infer.Request{})
	if err != nil {
		t.Fatal(err)
	}
	if r := sol.Result(); r.Method != "noop" || r.Stop != infer.Cancelled || *r.Value < -2*horizon-1e-6 || r.Floor != nil && *r.Floor != *r.Value {
		t.Errorf("%+v", r)
	}
	checkActs(t, m, infer.Request{}, sol)
}
