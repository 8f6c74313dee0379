package search_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/engine/search"
)

func TestWeighsActionsAtTheirWorthAfterSlicesOfLearning(t *testing.T) {
	const horizon = 3
	d := graphtest.NewDraft(1)
	sown, sow := d.Variable(2, 0), d.Control(2, 0)
	d.Model.Variables[0].Next = d.Coin(d.Mul(d.Const(0.9), sow))
	d.Model.Rewards = []expr.ID{sown, d.Mul(d.Const(-0.3), sow)}
	m := d.Build(t)
	p := learn(t, m, infer.Settings{Horizon: horizon, Discount: 1}, 1)
	for part := range 4 {
		p.LearnPart(t.Context(), search.Budget{Work: 1e7}, float64(part)/4, float64(part+1)/4)
	}
	weighed, err := p.Weigh(t.Context(), m.Initial(), 0, search.Budget{Work: 2e6})
	if err != nil || len(weighed) != 2 {
		t.Fatal(weighed, err)
	}
	for i, want := range []float64{1.2, 0.6} {
		if w := weighed[i]; int(w.Action[0]) != 1-i || math.Abs(w.Worth-want) > 0.02 || !(w.Stderr < 0.02) {
			t.Errorf("place %d: %+v, want the worth %v", i, w, want)
		}
	}
}

func TestRacesTheGuidesSuggestionIfItIsAllowed(t *testing.T) {
	const controls = 20
	d := graphtest.NewDraft(controls)
	barred := d.Variable(2, 0)
	d.Model.Variables[0].Next = d.Coin(barred)
	var all []expr.ID
	for range controls {
		all = append(all, d.Control(2, 0))
	}
	d.Model.Rewards = []expr.ID{d.Mul(d.Const(100), d.And(all...)), d.Neg(d.Add(all...))}
	d.Model.Constraints = []expr.ID{d.Not(d.And(barred, all[0]))}
	m := d.Build(t)
	p, every := learn(t, m, infer.Settings{Horizon: 1, Discount: 1}, 1), slices.Repeat(mdp.Action{1}, controls)
	p.SetGuide(func(context.Context, mdp.State, int) mdp.Action { return every })
	for state, want := range []mdp.Action{every, m.Noop()} {
		if got := act(t, p, m, mdp.State{int32(state)}, 0, search.Budget{Work: 1e6}); !slices.Equal(got, want) {
			t.Errorf("state %d: took %v", state, got)
		}
	}
}
