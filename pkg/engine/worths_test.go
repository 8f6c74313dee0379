package engine_test

import (
	"math"
	"slices"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func TestWorthsAreTheAllowedEntriesOfQ(t *testing.T) {
	for seed := range 10 {
		m, listed := bothForms(t, seed)
		variables := mdp.Span(0, len(m.Variables))
		var joint, numbered []mdp.State
		for s := range listed.States.Count {
			state := m.Initial()
			m.Axes().Locate(variables, s, state)
			joint, numbered = append(joint, state), append(numbered, mdp.State{int32(s)})
		}
		for _, name := range []string{"horizon", "long horizon", "discount", "maxent"} {
			table := runTask(t, listed, gridRequests[name])
			q, width := tableData(t, table, "q"), listed.Actions.Count
			for sol, states := range map[infer.Solution][]mdp.State{table: numbered, runTask(t, m, gridRequests[name]): joint} {
				s := 0
				_, err := sol.Act(t.Context(), infer.Query{States: states, T: new(0), Weighed: func(worths []infer.Worth) {
					want := slices.DeleteFunc(slices.Clone(q[s*width:][:width]), func(x float64) bool { return math.IsInf(x, -1) })
					if s++; !slices.EqualFunc(worths, want, func(w infer.Worth, x float64) bool { return agree(w.Value, x) && len(w.Action) > 0 }) {
						t.Errorf("%d %s: state %d has the worths %v, want %v", seed, name, s-1, worths, want)
					}
				}})
				if err != nil || s != len(states) {
					t.Fatalf("%d %s: %d of %d states were weighed: %v", seed, name, s, len(states), err)
				}
			}
		}
	}
}

// Cashing in pays 5 once, where staying pays 2 or 1 at every step.
func TestAnActionThatGivesUpGainHasNoWorth(t *testing.T) {
	broke, act := counted("broke", 2), counted("act", 3)
	grid, err := mdp.FromEquations(mdp.Equations{
		Variables: []mdp.Equation{{Axis: broke, Next: tabulate(func(at []int) float64 { return indicator(at[0] == 1 || at[1] == 2) }, broke, act), Start: []float64{1, 0}}},
		Controls:  []mdp.Axis{act},
		Rewards:   []mdp.Function{tabulate(func(at []int) float64 { return []float64{2, 1, 5}[at[1]] * float64(1-at[0]) }, broke, act)},
	})
	if err != nil {
		t.Fatal(err)
	}
	listed := build(t, mdp.Tabular{States: mdp.Labels{Count: 2}, Actions: mdp.Labels{Count: 3}},
		mdp.Outcome{Prob: 1, Reward: 2}, mdp.Outcome{Action: 1, Prob: 1, Reward: 1}, mdp.Outcome{Action: 2, Next: 1, Prob: 1, Reward: 5},
		mdp.Outcome{State: 1, Next: 1, Prob: 1})
	for _, m := range []mdp.Model{grid, listed} {
		var got []infer.Worth
		built(runTask(t, m, infer.Request{Criterion: infer.Average}).Act(t.Context(), infer.Query{States: []mdp.State{{0}}, Weighed: func(w []infer.Worth) { got = w }}))
		if len(got) != 2 || !agree(got[0].Value, 0) || !agree(got[1].Value, -1) {
			t.Errorf("%T: the worths are %v, want 0 and -1", m, got)
		}
	}
}
