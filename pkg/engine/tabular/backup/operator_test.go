package backup

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func randomModel(t *testing.T, successors int) *mdp.Tabular {
	const states, actions = 1000, 12
	rng := rand.New(rand.NewPCG(1, 2))
	var outcomes []mdp.Outcome
	for pair := range states * actions {
		reward := rng.Float64()
		for range successors {
			outcomes = append(outcomes, mdp.Outcome{State: pair / actions, Action: pair % actions, Next: rng.IntN(states), Prob: 1 / float64(successors), Reward: reward})
		}
	}
	m, err := mdp.FromOutcomes(mdp.Tabular{}, outcomes)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func values(m *mdp.Tabular) Values { return Values{V: make([]float64, m.States.Count+1)} }

func TestSkippingActionsChangesNoBitEvenAfterAJolt(t *testing.T) {
	own, shared := randomModel(t, 4), randomModel(t, 1)
	if own.Base.Row != nil || shared.Base.Row == nil {
		t.Fatal("only the deterministic model should share its rows")
	}
	checkSkipping(t, shared, Rule{Discount: 0.6})
	for _, rule := range []Rule{{Discount: 0.95}, {Discount: 0.95, Outcomes: Exponential, Lambda: -1}, {Discount: 0.5, Outcomes: Best, Lambda: 2}} {
		checkSkipping(t, own, rule)
	}
}

func checkSkipping(t *testing.T, m *mdp.Tabular, rule Rule) {
	t.Helper()
	o, v, got, want := New(m, rule), values(m), values(m), values(m)
	gotChoice, wantChoice, skipped := make([]int32, m.States.Count), make([]int32, m.States.Count), 0
	for sweep := range 40 {
		if sweep == 20 {
			v.V[7] += 5
		}
		o.Sweep(t.Context(), 0, got, v, gotChoice)
		New(m, rule).Sweep(t.Context(), 0, want, v, wantChoice)
		if !slices.Equal(got.V, want.V) || !slices.Equal(gotChoice, wantChoice) {
			t.Fatalf("%+v: sweep %d differs", rule, sweep)
		}
		skipped += min(1, len(o.shortlists.stack))
		v, got = got, v
	}
	if skipped < 20 {
		t.Errorf("%+v: only %d sweeps skipped actions", rule, skipped)
	}
}

func TestASweepAllocatesNothing(t *testing.T) {
	m := randomModel(t, 4)
	for _, rule := range []Rule{{Discount: 1}, {Discount: 1, Temperature: 1}, {Discount: 1, Outcomes: Exponential, Lambda: 1, Temperature: 1},
		{Discount: 1, Outcomes: Best, Lambda: 1}} {
		o, in, out := New(m, rule), values(m), values(m)
		in.Earned, out.Earned = values(m).V, values(m).V
		sweep := func() {
			o.Sweep(t.Context(), 0, out, in, nil)
			in, out = out, in
		}
		for range 20 {
			sweep()
		}
		if n := testing.AllocsPerRun(10, sweep); n > 0 {
			t.Errorf("%+v: %v allocations", rule, n)
		}
	}
}
