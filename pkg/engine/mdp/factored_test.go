package mdp_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// lampTables has one lamp, which the second action is likely to switch on.
func lampTables() mdp.Tables {
	return mdp.Tables{
		Actions: mdp.Labels{Names: []string{"wait", "press"}},
		Variables: []mdp.TableVariable{{
			Name: "lamp", Values: mdp.Labels{Names: []string{"off", "on"}}, Parents: []string{"lamp"},
			Transition: mdp.Array{Shape: []int{2, 2, 2}, Data: []float64{1, 0, 0.25, 0.75, 0.5, 0.5, 0, 1}},
		}},
		Rewards: []mdp.TableTerm{
			{Parents: []string{"lamp"}, Table: mdp.Array{Shape: []int{2}, Data: []float64{1, 2}}},
			{Next: "lamp", Table: mdp.Array{Shape: []int{2, 2}, Data: []float64{0, 0, -4, 8}}},
		},
	}
}

func TestTablesStep(t *testing.T) {
	m, err := mdp.FromTables(lampTables())
	if err != nil {
		t.Fatal(err)
	}
	reward, next, err := m.Step(mdp.State{0}, mdp.Action{1})
	if err != nil || reward != 1-0.25*4+0.75*8 || !slices.Equal(next[0], []float64{0.25, 0.75}) {
		t.Errorf("got %v, %v, %v", reward, next, err)
	}
}

func TestTablesBarActions(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*mdp.Tables)
		allowed [2]bool // pressing, by state
	}{
		"zero row":      {func(m *mdp.Tables) { m.Variables[0].Transition.Data[7] = 0 }, [2]bool{true, false}},
		"possible -Inf": {func(m *mdp.Tables) { m.Rewards[1].Table.Data[2] = math.Inf(-1) }, [2]bool{false, true}},
	} {
		tables := lampTables()
		c.change(&tables)
		m, err := mdp.FromTables(tables)
		if err != nil {
			t.Fatal(name, err)
		}
		for x, want := range c.allowed {
			if _, _, err := m.Step(mdp.State{int32(x)}, mdp.Action{1}); (err == nil) != want {
				t.Errorf("%s: in state %d, got %v", name, x, err)
			}
		}
	}
}

func TestTablesRefusals(t *testing.T) {
	for want, change := range map[string]func(*mdp.Tables){
		`variable "lamp": transition at lamp = "on", action = "wait": probabilities sum to 0.6`: func(m *mdp.Tables) {
			m.Variables[0].Transition.Data[4] = 0.1
		},
		`no action is allowed at lamp = "on"`:                 func(m *mdp.Tables) { clear(m.Variables[0].Transition.Data[4:]) },
		`there is no variable "fan"`:                          func(m *mdp.Tables) { m.Rewards[0].Parents[0] = "fan" },
		`its axes (action, next lamp) need [2 2]`:             func(m *mdp.Tables) { m.Variables[0].Parents = nil },
		`rewards[0]: table at lamp = "on": the reward is NaN`: func(m *mdp.Tables) { m.Rewards[0].Table.Data[1] = math.NaN() },
		`initial is 2`:   func(m *mdp.Tables) { m.Variables[0].Initial = 2 },
		`declared twice`: func(m *mdp.Tables) { m.Variables = append(m.Variables, m.Variables[0]) },
	} {
		tables := lampTables()
		change(&tables)
		if _, err := mdp.FromTables(tables); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}

// constrained builds a model with one constant Boolean variable and controls of the given sizes.
func constrained(sizes []int, most int, rules func(b *expr.Builder, flag expr.ID, controls []expr.ID) []expr.ID) (*mdp.Factored, error) {
	b := expr.NewBuilder()
	flag := b.Read(expr.Var{}, 2)
	draft := mdp.Factored{
		Exprs: b.Graph(), Fluents: true, MaxChanged: most,
		Variables: []mdp.Variable{{Name: "flag", Boolean: true, Next: []expr.ID{b.Not(flag), flag}}},
	}
	var controls []expr.ID
	for i, size := range sizes {
		draft.Controls = append(draft.Controls, mdp.Control{Name: fmt.Sprint(i), Values: mdp.Labels{Count: size}, Default: int32(size - 2)})
		controls = append(controls, b.Read(expr.Var{Role: expr.Control, Index: int32(i)}, size))
	}
	draft.Constraints = rules(b, flag, controls)
	return mdp.NewFactored(draft)
}

func listActions(s *mdp.Stepper, state mdp.State) (list []string) {
	s.Actions(state, func(a mdp.Action, _ []mdp.Change) bool {
		list = append(list, fmt.Sprint(a))
		return true
	})
	slices.Sort(list)
	return list
}

func TestActionsMatchBruteForce(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		m, err := constrained([]int{2, 3, 2, 2, 2}, rng.IntN(5), func(b *expr.Builder, flag expr.ID, controls []expr.ID) (rules []expr.ID) {
			pick := func() expr.ID { return controls[rng.IntN(len(controls))] }
			for range rng.IntN(5) { // they bind only where the flag is set, so the initial state has actions
				op := []expr.Op{expr.Less, expr.Equal}[rng.IntN(2)]
				rules = append(rules, b.Or(b.Not(flag), b.Apply(op, b.Add(pick(), pick()), b.Add(pick(), expr.One))))
			}
			return append(rules, b.Less(b.Add(pick(), pick()), b.Const(3)))
		})
		if err != nil {
			t.Fatal(err)
		}
		s, state := mdp.NewStepper(m), mdp.State{1}
		var want []string
		for i := range int32(48) {
			a := mdp.Action{i / 24, i / 8 % 3, i / 4 % 2, i / 2 % 2, i % 2}
			if s.Allowed(state, a) {
				want = append(want, fmt.Sprint(a))
			}
			if found := s.Find(state, a); found != (len(listActions(s, state)) > 0) || found && !s.Allowed(state, a) {
				t.Fatalf("seed %d: Find gave %v, %v", seed, found, a)
			}
		}
		if got := listActions(s, state); !slices.Equal(got, want) {
			t.Fatalf("seed %d: listed %v; want %v", seed, got, want)
		}
		if got, want := listActions(s, nil), listActions(s, mdp.State{0}); !slices.Equal(got, want) {
			t.Fatalf("seed %d: for any state, listed %v; want %v", seed, got, want)
		}
	}
}
