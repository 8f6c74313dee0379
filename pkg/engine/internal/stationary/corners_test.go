package stationary

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// move is an outcome: state, action, next state or done, probability and reward.
type move [5]float64

// listed builds a model that starts in state 0.
func listed(t *testing.T, moves ...move) *mdp.Tabular {
	var outcomes []mdp.Outcome
	states := 0
	for _, m := range moves {
		outcomes = append(outcomes, mdp.Outcome{State: int(m[0]), Action: int(m[1]), Next: int(max(m[2], 0)), Done: m[2] == done, Prob: m[3], Reward: m[4]})
		states = max(states, int(m[0])+1)
	}
	draft := mdp.Tabular{States: mdp.Labels{Count: states}, Initial: make([]float64, states)}
	draft.Initial[0] = 1
	m, err := mdp.FromOutcomes(draft, outcomes)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func solve(t *testing.T, m *mdp.Tabular, s *infer.Settings, warm []float64) *Answer {
	t.Helper()
	answer, err := Solve(t.Context(), m, s, warm)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestClosedForms(t *testing.T) {
	inf, total := math.Inf(1), planning(1)
	const rare = 0x1p-23
	waitOrWin := []move{{0, 0, 0, 1, 0}, {0, 1, done, 1, 1}}
	keptAtGoal := []move{{0, 0, 1, 1, -1}, {0, 1, 1, 1, -1}, {1, 0, 1, 1, 0}, {1, 1, 1, 1, 0}}
	risky := []move{{0, 0, 1, 0.5, 0}, {0, 0, done, 0.5, 2}, {1, 0, 1, 1, -1}}
	paidFor := []move{{0, 0, 1, 1, 0}, {0, 1, 1, 1, 0}, {1, 0, 0, 1, -math.Ln2}}
	gamble := func(cost float64) []move { // between log 2 a step, and cost
		return []move{{0, 0, 1, 0.5, 0}, {0, 0, 2, 0.5, 0}, {1, 0, 1, 1, 0}, {1, 1, 1, 1, 0}, {2, 0, 2, 1, cost}}
	}
	retry := []move{{0, 0, 0, 0.5, -1}, {0, 0, done, 0.5, -1}}
	for name, c := range map[string]struct {
		settings *infer.Settings
		moves    []move
		want     []float64
	}{
		"a leak of 1e-15":            {total, []move{{0, 0, 0, 1 - 1e-15, 0}, {0, 0, done, 1e-15, 1}}, []float64{1}},
		"a slow leak from a cycle":   {total, []move{{0, 0, 1, 1, 0}, {1, 0, 0, 1 - rare, 0}, {1, 0, done, rare, 1}}, []float64{1, 1}},
		"a slow leak beats a fast":   {total, []move{{0, 0, done, 1, 0.9}, {0, 1, 1, 1, 0}, {1, 0, 0, 1 - rare, 0}, {1, 0, done, rare, 1}}, []float64{1, 1}},
		"a nearly free loop":         {total, []move{{0, 0, 1, 1, -1e-9}, {1, 0, 0, 1, -1e-9}, {1, 1, done, 1, -5}}, []float64{-5 - 1e-9, -5}},
		"a nearly free wait":         {total, []move{{0, 0, 0, 1, -1e-20}, {0, 1, done, 1, -5}}, []float64{-5}},
		"a barely profitable loop":   {total, []move{{0, 0, 1, 1, 1 + 1e-10}, {1, 0, 0, 1, -1}, {1, 1, done, 1, 3}}, []float64{inf, inf}},
		"a remote trap":              {total, []move{{0, 0, 1, 1e-30, 0}, {0, 0, done, 1, 9}, {1, 0, 1, 1, -1e-9}}, []float64{-inf, -inf}},
		"a gamble that pays":         {total, []move{{0, 0, 1, 0.5, 0}, {0, 0, 2, 0.5, 0}, {1, 0, 1, 1, 2}, {2, 0, 2, 1, -9}, {2, 1, 2, 1, -1}}, []float64{inf, inf, -inf}},
		"a rare move with a cost":    {total, []move{{0, 0, 0, 1 - 0x1p-30, -5 * 0x1p-30}, {0, 0, 1, 0x1p-30, -5 * 0x1p-30}, {1, 0, 0, 1, 0}, {1, 1, done, 1, 1e5}}, []float64{99995, 1e5}},
		"a slight but round profit":  {total, []move{{0, 0, 0, 1, 0x1p-30}, {0, 1, done, 1, 1e5}, {0, 2, 0, 1, -1}}, []float64{inf}},
		"a fair bet":                 {total, []move{{0, 0, 0, 0.1, 2.7}, {0, 0, 0, 0.9, -0.3}, {0, 1, done, 1, -1}}, []float64{0}},
		"the same in float32":        {total, []move{{0, 0, 0, 0.1, float64(float32(2.7))}, {0, 0, 1, 0.9, float64(float32(-0.3))}, {1, 0, 0, 1, 0}}, []float64{0, 0}},
		"shaped rewards":             {total, []move{{0, 0, 1, 1, 0.1}, {1, 0, 2, 1, 0.2}, {2, 0, 0, 1, -0.3}, {2, 1, done, 1, 1}}, []float64{1.3, 1.2, 1}},
		"a swing counts as its mean": {total, []move{{0, 0, 1, 1, 1}, {1, 0, 0, 1, -1}, {1, 1, done, 1, -9}}, []float64{0.5, -0.5}},
		"a huge penalty, total":      {total, []move{{0, 0, done, 1, -1e30}, {0, 1, 1, 1, -1}, {1, 0, 0, 0.5, 0}, {1, 0, done, 0.5, 0}}, []float64{-2, -1}},
		"a huge penalty, discounted": {planning(0.9), []move{{0, 0, 0, 1, -1e30}, {0, 1, 1, 1, 1}, {1, 0, 0, 1, 0}}, []float64{1 / 0.19, 0.9 / 0.19}},
		"a huge penalty, average":    {averaging(), []move{{0, 0, 0, 1, -1e30}, {0, 1, 1, 1, 1}, {1, 0, 0, 1, 0}}, []float64{0.5, 0.5}},
		"a rare jump, average":       {averaging(), []move{{0, 0, 0, 1 - rare, 1}, {0, 0, 1, rare, 1}, {1, 0, 1, 1 - rare, 3}, {1, 0, 0, rare, 3}}, []float64{2, 2}},
		"a discount near 1":          {planning(1 - 0x1p-24), []move{{0, 0, 1, 1, 1}, {1, 0, 0, 1, 1}}, []float64{0x1p24, 0x1p24}},

		"entropy from waiting":          {kind(infer.MaxEnt, 1, 1), waitOrWin, []float64{inf}},
		"evidence from waiting":         {kind(infer.Marginal, 1, 1), waitOrWin, []float64{inf}},
		"waiting under a true prior":    {kind(infer.MarginalUniform, 1, 1), waitOrWin, []float64{1}},
		"waiting, risk-averse":          {kind(infer.Planning, -2, 1), waitOrWin, []float64{1}},
		"waiting, MAP":                  {kind(infer.MAP, 1, 1), waitOrWin, []float64{1}},
		"entropy that a loop pays for":  {kind(infer.MaxEnt, 1, 1), paidFor, []float64{math.Ln2 / 2, -math.Ln2 / 2}},
		"the same with a way out":       {kind(infer.MaxEnt, 1, 1), append(paidFor, move{1, 1, done, 1, -99}), []float64{inf, inf}},
		"the same with a way to a trap": {kind(infer.MaxEnt, 1, 1), append(paidFor, move{1, 1, 2, 1, 0}, move{2, 0, 2, 1, -1}), []float64{math.Ln2 / 2, -math.Ln2 / 2, -inf}},
		"a gamble that entropy wins":    {kind(infer.MaxEnt, 1, 1), gamble(-0.6), []float64{inf, inf, -inf}},
		"one that it loses":             {kind(infer.MaxEnt, 1, 1), gamble(-0.7), []float64{-inf, inf, -inf}},
		"entropy at a goal":             {kind(infer.MaxEnt, 1, 1), keptAtGoal, []float64{inf, inf}},
		"a goal under a true prior":     {kind(infer.MarginalUniform, 1, 1), keptAtGoal, []float64{-1, 0}},
		"an optimist ignores a trap":    {kind(infer.Planning, 1, 1), risky, []float64{2 - math.Ln2, -inf}},
		"a pessimist does not":          {kind(infer.Planning, -1, 1), risky, []float64{-inf, -inf}},
		"retrying, mildly averse":       {kind(infer.Planning, -0.5, 1), retry, []float64{-2 * math.Log(1/(2*math.Exp(-0.5)-1))}},
		"retrying, too averse":          {kind(infer.Planning, -0.7, 1), retry, []float64{-inf}},
		"retrying, all but neutral":     {kind(infer.Planning, 1e-12, 1), retry, []float64{-2}},
		"retrying, greatly optimistic":  {kind(infer.Planning, 1e4, 1), retry, []float64{-1 - math.Ln2/1e4}},
	} {
		t.Run(name, func(t *testing.T) {
			m := listed(t, c.moves...)
			answer := verify(t, m, c.settings, append(c.want, 0))
			if result := answer.Result; c.settings.Lambda == 0 && c.settings.Inference == infer.Planning && !near(*result.ExpectedReturn, c.want[0], tolerance) {
				t.Errorf("expected return %v, want %v", *result.ExpectedReturn, c.want[0])
			}
		})
	}
}

func TestUnboundedNamesAStateAndAWayOut(t *testing.T) {
	m := listed(t, move{0, 0, done, 1, 4}, move{1, 0, 1, 1, 1})
	m.States.Names = []string{"porch", "mint"}
	result := solve(t, m, planning(1), nil).Result
	for _, word := range []string{`"mint"`, "discount", "criterion: average"} {
		if result.Stop != infer.Unbounded || !strings.Contains(result.Detail, word) {
			t.Errorf("%s, %q: want unbounded and %s", result.Stop, result.Detail, word)
		}
	}
	if !near(*result.Value, 4, tolerance) {
		t.Errorf("the start cannot reach the mint, yet its value is %v", *result.Value)
	}
}

func TestTiesGoToTheFirstActionUnlessItStalls(t *testing.T) {
	m := listed(t,
		move{0, 0, 1, 1, 0}, move{0, 1, done, 1, 1}, // the long way round ties with the short
		move{1, 0, 1, 1, 0}, move{1, 1, 2, 1, 0}, move{1, 2, done, 1, 1}, // waiting ties with both
		move{2, 0, done, 1, 1})
	choice := solve(t, m, planning(1), nil).Choice
	if first, second := m.Base.Action[choice[0]], m.Base.Action[choice[1]]; first != 0 || second == 0 {
		t.Errorf("actions %d and %d, want 0 and not 0", first, second)
	}
}

func TestFairGamblerWinsInProportionToHisCapital(t *testing.T) {
	const goal = 100
	m := generate(goal+1, goal/2+1, func(s, stake int, to func(int, float64)) float64 {
		switch {
		case s == goal && stake == 0:
			to(done, 1)
			return 1
		case stake <= min(s, goal-s):
			to(s+stake, 0.5)
			to(s-stake, 0.5)
		}
		return 0
	})
	want := make([]float64, goal+2)
	for s := range goal + 1 {
		want[s] = float64(s) / goal
	}
	answer := verify(t, m, planning(1), want)
	if idle := slices.IndexFunc(answer.Choice[1:goal], func(pair int32) bool { return m.Base.Action[pair] == 0 }); idle >= 0 {
		t.Errorf("with %d he stakes nothing for ever", idle+1)
	}
}

// On wide ice a policy can drift away from every hole for 1e15 steps, at a cost that rounding hides.
func TestLevelGroundDoesNotHideTheOptimum(t *testing.T) {
	for _, seed := range []uint64{2, 3, 7, 10} {
		m, s := lake(rand.New(rand.NewPCG(seed, 1)), 20, 0.1), planning(1)
		answer := solve(t, m, s, nil)
		if result := answer.Result; result.Stop != infer.Converged || *result.Upper-*result.Lower > tolerance {
			t.Fatalf("seed %d: %s between %v and %v", seed, result.Stop, *result.Lower, *result.Upper)
		}
		p := listing{outcomes: make([][][]mdp.Outcome, m.States.Count), terminal: m.Terminal}
		for state, sooner := range p.recurse(s, m, make([]float64, len(answer.V)), 500) {
			if answer.V[state] < sooner-tolerance {
				t.Fatalf("seed %d: state %d has %v, but can win %v in 500 steps", seed, state, answer.V[state], sooner)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	m, softAverage := listed(t, move{0, 0, 0, 1, 1e308}), kind(infer.MaxEnt, 1, 1)
	softAverage.Criterion = infer.Average
	stepped := *m
	stepped.Steps = map[int]*mdp.Stage{0: m.Base}
	_, overflow := Solve(t.Context(), m, planning(0.9), nil)
	for field, err := range map[string]error{
		"criterion": Check(m, softAverage), "(t)": Check(&stepped, planning(0.9)), "rewards": overflow,
	} {
		if fault, ok := errors.AsType[*mdp.InputError](err); !ok || !strings.Contains(fault.Detail, field) {
			t.Errorf("got %v, want a refusal that names %s", err, field)
		}
	}
}

// The shapes reach the methods that small models never do. Plain sweeps, which prove nothing but share
// nothing with those methods, must find the answer to be a fixed point.
func TestEveryShapeIsSolvedInLittleWork(t *testing.T) {
	for _, shape := range shapes() {
		t.Run(shape.name, func(t *testing.T) {
			m, s := shape.build(rand.New(rand.NewPCG(2, 2)), 0.08), shape.settings
			j := counted(t.Context(), m, s, nil)
			if result := j.answer.Result; result.Stop != infer.Converged || passes(j) > 2000 {
				t.Fatalf("%s after %d iterations and %.0f passes by %s", result.Stop, result.Iterations, passes(j), result.Method)
			}
			p := listing{outcomes: make([][][]mdp.Outcome, m.States.Count), terminal: m.Terminal}
			want := slices.Clone(j.answer.V)
			for state, gain := range j.answer.Gain {
				want[state] += gain
			}
			// Where gains differ, an action that gives up some gain may have any bias.
			if gain := j.answer.Gain; gain == nil || slices.Max(gain[:m.States.Count])-slices.Min(gain[:m.States.Count]) < tolerance {
				wantValues(t, "the backup", p.recurse(s, m, j.answer.V, 1), want)
			}

			warm := counted(t.Context(), m, s, j.answer.V)
			if value := *warm.answer.Result.Value; !near(value, *j.answer.Result.Value, tolerance) || passes(warm) > 1.5*passes(j) || warm.expectedReturn() == nil {
				t.Errorf("from its own answer: %v after %.0f passes, against %.0f, earning %v", value, passes(warm), passes(j), shown(warm.expectedReturn()))
			}
		})
	}
}

func TestProgressShowsTheGapClosing(t *testing.T) {
	m := grid(rand.New(rand.NewPCG(2, 2)), 20, 0, 0.1)
	for _, s := range []*infer.Settings{planning(0.999), planning(1), averaging()} {
		var gaps []float64
		s.Progress = func(p infer.Progress) {
			if p.Lower != nil && p.Upper != nil {
				gaps = append(gaps, *p.Upper-*p.Lower)
			}
		}
		solve(t, m, s, nil)
		slices.Reverse(gaps)
		if !slices.IsSorted(gaps) || len(slices.Compact(gaps)) < 2 || gaps[0] > tolerance {
			t.Errorf("%s at discount %v: gaps, last first, are %v", s.Criterion, s.Discount, gaps)
		}
	}
}

// pits is a slippery square with a goal, and cells from which every action leads to a trap worth -penalty.
func pits(penalty, discount float64) *mdp.Tabular {
	const side, goal, trap = 30, 0, 30*30 - 1
	return generate(side*side, 4, func(s, a int, to func(int, float64)) float64 {
		switch {
		case s == goal && discount < 1, s == trap && discount < 1: // so that no episode ends
			to(s, 1)
			return -penalty * (1 - discount) * float64(s/trap)
		case s == goal, s == trap:
			to(done, 1)
			return -penalty * float64(s/trap)
		case s%97 == 50:
			to(trap, 1)
		default:
			to(neighbour(side, s, a), 0.8)
			to(neighbour(side, s, a+1), 0.2)
		}
		return -1
	})
}

func TestAHugePenaltyLeavesTheStatesThatAvoidItTheirValues(t *testing.T) {
	for discount, penalties := range map[float64][]float64{0.99: {1e12, 1e30, 1e300}, 1: {1e12, 1e18}} {
		want := solve(t, pits(1e5, discount), planning(discount), nil).V
		for _, penalty := range penalties {
			got := solve(t, pits(penalty, discount), planning(discount), nil)
			for s, value := range want {
				if value > -1e3 && !near(got.V[s], value, 32*tolerance) || got.Result.Stop != infer.Converged {
					t.Fatalf("discount %v, penalty %v: %s with %v in state %d, want %v", discount, penalty, got.Result.Stop, got.V[s], s, value)
				}
			}
		}
	}
}

func TestNearTiesDoNotStallALongDiscount(t *testing.T) {
	const states = 2500
	rng := rand.New(rand.NewPCG(30, 8))
	m := generate(states, 6, func(s, a int, to func(int, float64)) float64 {
		if s%300 == 299 {
			to(done, 1)
			return 0
		}
		to(min(max(s+a%3-1, 0), states-1), 1/float64(a+3))
		to(min(max(s+(a+1)%3-1, 0), states-1), 1-1/float64(a+3))
		return float64(rng.IntN(2))
	})
	if result := solve(t, m, planning(0.9999), nil).Result; result.Stop != infer.Converged || *result.Upper-*result.Lower > tolerance {
		t.Errorf("%s after %d iterations, within [%v, %v]", result.Stop, result.Iterations, *result.Lower, *result.Upper)
	}
}

func TestValuesThatAPenaltyHidesAreNotConverged(t *testing.T) {
	const states = 300
	for seed := range uint64(10) {
		solveWith := func(penalty float64) *Answer {
			rng := rand.New(rand.NewPCG(seed, 9))
			return solve(t, generate(states, 4, func(s, _ int, to func(int, float64)) float64 {
				if s%100 == 99 {
					to(done, 1)
					return map[int]float64{99: -penalty}[s]
				}
				for range 4 {
					to(min(s+rng.IntN(7), states-1), 0.25)
				}
				return -0.1 - rng.Float64()
			}), planning(1), nil)
		}
		// Moves go only forwards, so the state that is checked cannot meet the penalty.
		want, got := solveWith(1e5), solveWith(1e300)
		if s := states - 50; got.Result.Stop == infer.Converged && !near(got.V[s], want.V[s], 1) {
			t.Errorf("seed %d: converged at %v, want %v", seed, got.V[s], want.V[s])
		}
	}
}

func TestAnUnboundedStateDoesNotHideUnsettledValues(t *testing.T) {
	const states = 2 * smallComponent
	m := generate(states, 1, func(s, _ int, to func(int, float64)) float64 {
		if s == 0 {
			to(0, 1)
			return 1
		}
		to(max(s-1, 1), 0.5)
		to(min(s+1, states-1), 0.49)
		to(done, 0.01)
		return -float64(s % 7)
	})
	hurried := planning(1)
	hurried.MaxIterations = 1
	for s, exact := range map[*infer.Settings]bool{planning(1): true, hurried: false} {
		if result := solve(t, m, s, nil).Result; result.Stop != infer.Unbounded || result.Exact != exact {
			t.Errorf("at most %d iterations: %s, exact %v: %s", s.MaxIterations, result.Stop, result.Exact, result.Detail)
		}
	}
}
