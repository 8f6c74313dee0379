package engine_test

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// fuse is a context that ends once it has been asked so many times.
type fuse struct {
	context.Context
	left  atomic.Int64
	cause error
	done  chan struct{}
	once  sync.Once
}

func (f *fuse) Done() <-chan struct{} { return f.done }

func (f *fuse) Err() error {
	if f.left.Add(-1) >= 0 {
		return nil
	}
	f.once.Do(func() { close(f.done) })
	return f.cause
}

func TestDecisionsStopCleanlyWhereverTheyAreInterrupted(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	m := chooserModel(t, rng, 6, 3, 0.1, map[string]func(s, a int) float64{"a": func(_, a int) float64 { return float64(a) }}, "a", "b")
	log := replay(t, m, infer.Request{Horizon: new(20), Options: infer.Options{Policy: &infer.Policy{Random: true}, Episodes: 200}})
	lamp, _ := lampModels()
	lampChoices := &infer.Observations{States: []mdp.State{{0, 0}, {1, 1}}, Actions: []mdp.Action{{0}, {1}},
		Choices: &mdp.Choices{State: []int32{0, 0, 1, 1}, Action: []int32{0, 1, 0, 1}, T: []int32{0, 0, 1, 1}, Count: []float64{5, 3, 2, 7}}}
	budget := infer.Options{Constraints: map[string]infer.Constraint{"a": {Max: new(1.0)}}}
	for name, c := range map[string]struct {
		model   mdp.Model
		task    infer.Task
		options infer.Options
	}{
		"fit":                {m, infer.Fit, infer.Options{Observations: &infer.Observations{Log: log}}},
		"fit on a log":       {log, infer.Fit, infer.Options{}},
		"factored fit":       {lamp, infer.Fit, infer.Options{Observations: lampChoices, Weights: map[string]float64{"wear": 0}}},
		"constraints":        {m, infer.Solve, budget},
		"factored budget":    {lamp, infer.Solve, infer.Options{Constraints: map[string]infer.Constraint{"spend": {Max: new(1.0)}}}},
		"trade-off":          {m, infer.Solve, infer.Options{Tradeoff: "a"}},
		"log":                {log, infer.Solve, infer.Options{}},
		"budget on a log":    {log, infer.Solve, budget},
		"evaluation on log":  {log, infer.Evaluate, infer.Options{Policy: &infer.Policy{Random: true}}},
		"factored recording": {lamp, infer.Simulate, infer.Options{Policy: &infer.Policy{Random: true}, Record: true, Episodes: 30}},
	} {
		for _, r := range []infer.Request{{Discount: new(0.9)}, {Horizon: new(20)}} {
			r.Task, r.Options = c.task, c.options
			whole := run(t, c.model, r).Result()
			for asked, ended := int64(0), false; !ended; asked += 1 + asked*2/3 {
				ctx := &fuse{Context: t.Context(), cause: []error{context.Canceled, context.DeadlineExceeded}[asked%2], done: make(chan struct{})}
				ctx.left.Store(asked)
				sol, err := engine.Run(ctx, c.model, r)
				if err != nil {
					t.Fatalf("%s, after %d: %v", name, asked, err)
				}
				got := sol.Result()
				ended = ctx.left.Load() >= 0
				if got.Stop != infer.Cancelled && got.Stop != infer.TimeLimit && (got.Stop != whole.Stop || differs(got, whole) && got.Detail == whole.Detail) {
					t.Errorf("%s, after %d: it gives %+v, not %+v", name, asked, got, whole)
				}
				again, err := engine.Restore(c.model, r, sol.Snapshot())
				if err != nil || len(again.Tables()) != len(sol.Tables()) {
					t.Fatalf("%s, after %d: it is not restored with %v: %v", name, asked, sol.Tables(), err)
				}
			}
		}
	}
}

func differs(a, b *infer.Result) bool {
	for _, x := range [][2]*float64{{a.Value, b.Value}, {a.ExpectedReturn, b.ExpectedReturn}, {a.LogLikelihood, b.LogLikelihood}} {
		if (x[0] == nil) != (x[1] == nil) || x[0] != nil && math.Abs(*x[0]-*x[1]) > 1e-5 {
			return true
		}
	}
	return len(a.Totals) != len(b.Totals) || len(a.WeightsStderr) != len(b.WeightsStderr)
}

// Once a task has had a value, no later interruption may take it away.
func TestALaterInterruptionNeverLeavesLess(t *testing.T) {
	m := randomProblem(rand.New(rand.NewPCG(1, 2)), shape{states: 4, actions: 2, outcomes: 3, scale: 1}).build(t)
	faint := build(t, mdp.Tabular{}, mdp.Outcome{Prob: 0.5, Reward: 1e-9}, mdp.Outcome{Prob: 0.5, Next: 1}, mdp.Outcome{State: 1, Prob: 1, Reward: -1e-9})
	random := infer.Options{Policy: &infer.Policy{Random: true}, Episodes: 50}
	for name, c := range map[string]struct {
		model   mdp.Model
		request infer.Request
	}{
		"evaluate":                     {m, infer.Request{Task: infer.Evaluate, Options: random}},
		"a value that is solved twice": {faint, infer.Request{Inference: infer.MarginalUniform, Options: infer.Options{Tolerance: 1e-20}}},
	} {
		c.request.Horizon = new(6)
		kept, had := 0, false
		for asked, ended := int64(0), false; !ended; asked++ {
			ctx := &fuse{Context: t.Context(), cause: context.Canceled, done: make(chan struct{})}
			ctx.left.Store(asked)
			sol := built(engine.Restore(c.model, c.request, built(engine.Run(ctx, c.model, c.request)).Snapshot()))
			got := sol.Result()
			if had && got.ExpectedReturn == nil {
				t.Fatalf("%s, after %d: it has only %+v", name, asked, got)
			}
			if had, ended = got.ExpectedReturn != nil, ctx.left.Load() >= 0; had && got.Stop == infer.Cancelled {
				kept++
			}
			for _, name := range sol.Tables() {
				table(t, sol, name)
			}
		}
		if kept == 0 {
			t.Errorf("%s was never cancelled with a value", name)
		}
	}
}
