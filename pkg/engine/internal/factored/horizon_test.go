package factored

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// No episode of so long a horizon can finish, so a whole job would end only by the clock. These tests run its phases.

// veryLong returns a solution that has yet to be solved, and the optimum.
func veryLong(t *testing.T, r infer.Request) (*solution, float64) {
	t.Helper()
	m := graphtest.Random(7, graphtest.Shape{Variables: 3, Values: 2, Parents: 2, Actions: 3})
	r.Task, r.Horizon, r.MaxIterations, r.StepTimeLimit = infer.Solve, new(infer.MaxHorizon), 2, 1
	s, err := r.Resolve(m)
	if err != nil {
		t.Fatal(err)
	}
	exactly := *s
	exactly.Method = infer.Exact
	solved, err := solve(t.Context(), m, &exactly)
	if err != nil {
		t.Fatal(err)
	}
	if r := solved.Result(); !r.Exact || r.Iterations > 1000 {
		t.Fatalf("exact ended with %s after %d sweeps", r.Stop, r.Iterations)
	}
	return &solution{model: m, settings: s, result: &infer.Result{Method: string(s.Method)}}, *solved.Result().Value
}

func TestAVeryLongHorizonIsExtrapolated(t *testing.T) {
	for _, r := range []infer.Request{{Method: infer.VBP}, {Method: infer.VBP, Lambda: new(0.5)}, {Method: infer.Forward}} {
		sol, optimum := veryLong(t, r)
		g, _ := graphtest.Compile(t, sol.model, sol.settings)
		tighten(sol.result, newProver(sol.model, sol.settings, g).upper)
		sol.solveOnGraph(t.Context(), g, methods[r.Method].(*graphMethod))
		got := sol.result
		if got.Value == nil || !strings.Contains(got.Detail, "extrapolated") || got.Stop == infer.Converged || got.Lower != nil || *got.Upper < optimum {
			t.Fatalf("%s: %+v, and the optimum is %v", r.Method, got, optimum)
		}
		if r.Method == infer.VBP && math.Abs(*got.Value/optimum-1) > 0.05 { // forward values random play
			t.Errorf("λ %v: value %v, want about %v", sol.settings.Lambda, *got.Value, optimum)
		}
	}
}

func TestAnUnfinishedEpisodeGivesNoFigure(t *testing.T) {
	sol, _ := veryLong(t, infer.Request{Method: infer.Search})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := sol.play(ctx, func(step int, _ mdp.State, _ mdp.Action) {
		if step == 500 {
			cancel()
		}
	})
	if got := sol.result; err != nil || got.Value != nil || got.ExpectedReturn != nil || !strings.Contains(got.Detail, "time for 0") {
		t.Errorf("%+v (%v)", got, err)
	}
}
