package mdp_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// drawMany passes visit so many random actions of state, and checks that each is allowed.
func drawMany(t *testing.T, s *mdp.Stepper, state mdp.State, action mdp.Action, draws int, visit func(mdp.Action)) {
	t.Helper()
	rng := rand.New(rand.NewPCG(1, 1))
	for range draws {
		if found, err := s.Draw(state, rng, action); !found || !s.Allowed(state, action) {
			t.Fatalf("drew %v (%v, %v)", action, found, err)
		}
		visit(action)
	}
}

func TestDrawIsUniform(t *testing.T) {
	m, err := constrained([]int{2, 3, 2, 3}, 2, func(b *expr.Builder, _ expr.ID, c []expr.ID) []expr.ID {
		return []expr.ID{b.Not(b.And(c[0], c[2]))}
	})
	if err != nil {
		t.Fatal(err)
	}
	const each = 1000
	s := mdp.NewStepper(m)
	all, counts := listActions(s, m.Initial()), make(map[string]int)
	drawMany(t, s, m.Initial(), m.Noop(), each*len(all), func(a mdp.Action) { counts[fmt.Sprint(a)]++ })
	for _, action := range all {
		if n := counts[action]; n < each*0.87 || n > each*1.13 {
			t.Errorf("%s was drawn %d times; want about %d", action, n, each)
		}
	}
}

// Each control must be on as often as it is in the list of all allowed actions.
func TestDrawIsUniformAmongManyRareActions(t *testing.T) {
	const controls, draws = 30, 1000
	for _, most := range []int{0, 12} {
		m, err := constrained(slices.Repeat([]int{2}, controls), most, func(b *expr.Builder, flag expr.ID, c []expr.ID) []expr.ID {
			rules := []expr.ID{b.Apply(expr.Less, b.Add(c[10:]...), b.Add(flag, b.Const(2)))}
			for i := range 8 { // a staircase; the tenth control is free
				rules = append(rules, b.Or(c[i], b.Not(c[i+1])))
			}
			return rules
		})
		if err != nil {
			t.Fatal(err)
		}
		s := mdp.NewStepper(m)
		for _, state := range []mdp.State{{0}, {1}} {
			var want, got [controls]float64
			listed := 0.0
			add := func(sums *[controls]float64, a mdp.Action) {
				for i, on := range a {
					sums[i] += float64(on)
				}
			}
			s.Actions(state, func(a mdp.Action, _ []mdp.Change) bool {
				add(&want, a)
				listed++
				return true
			})
			drawMany(t, s, state, m.Noop(), draws, func(a mdp.Action) { add(&got, a) })
			for i := range want {
				if p, share := want[i]/listed, got[i]/draws; math.Abs(share-p) > 4*math.Sqrt(p*(1-p)/draws) {
					t.Errorf("at most %d, state %v: control %d is on in %v of the draws, want %v", most, state, i, share, p)
				}
			}
		}
	}
}

func TestCensusCountsWhatIsListed(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		m, err := constrained([]int{2, 3, 2, 2, 4, 2, 2}, rng.IntN(7), func(b *expr.Builder, flag expr.ID, c []expr.ID) (rules []expr.ID) {
			pick := func() expr.ID { return c[rng.IntN(len(c))] }
			for range rng.IntN(5) {
				op := []expr.Op{expr.Less, expr.Equal}[rng.IntN(2)]
				rules = append(rules, b.Or(b.Not(flag), b.Apply(op, b.Add(pick(), pick()), b.Add(pick(), expr.One))))
			}
			return rules
		})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := mdp.CountActions(m, mdp.State{1}), len(listActions(mdp.NewStepper(m), mdp.State{1})); got != want {
			t.Errorf("seed %d: counted %d actions, want %d", seed, got, want)
		}
	}
}

func TestDrawAmongAstronomicallyManyActions(t *testing.T) {
	const groups = 400 // 10^400 actions overflow a float
	m, err := constrained(slices.Repeat([]int{2}, 10*groups), 0, func(b *expr.Builder, _ expr.ID, c []expr.ID) (rules []expr.ID) {
		for choice := range slices.Chunk(c, 10) {
			rules = append(rules, b.Is(b.Add(choice...), 1))
		}
		return rules
	})
	if err != nil {
		t.Fatal(err)
	}
	var chosen [10]int
	drawMany(t, mdp.NewStepper(m), m.Initial(), m.Noop(), 5, func(a mdp.Action) {
		for i, on := range a {
			chosen[i%10] += int(on)
		}
	})
	if slices.Min(chosen[:]) < 150 || slices.Max(chosen[:]) > 250 {
		t.Errorf("the members were chosen %v times, want about 200 each", chosen)
	}
}

// The actions are the independent sets of a random graph.
func TestDrawRefusesWhatItCannotDrawUniformly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	m, err := constrained(slices.Repeat([]int{2}, 200), 0, func(b *expr.Builder, _ expr.ID, c []expr.ID) (rules []expr.ID) {
		for range 600 {
			rules = append(rules, b.Not(b.And(c[rng.IntN(100)], c[100+rng.IntN(100)])))
		}
		return rules
	})
	if err != nil {
		t.Fatal(err)
	}
	_, err = mdp.NewStepper(m).Draw(m.Initial(), rng, m.Noop())
	if refusal, ok := errors.AsType[*mdp.InputError](err); !ok || !refusal.TooLarge {
		t.Errorf("got %v", err)
	}
}
