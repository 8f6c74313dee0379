package constrained_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

var trials = flag.Int("trials", 15, "random models of each family")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var featureNames = []string{"a", "b", "c"}

// family is a sort of random model, with its criterion.
type family struct {
	name    string
	request infer.Request
	leak    bool // every step may end the episode
	exits   bool // only the first action does, so that others may loop
	mixes   bool // every step may lead to state 0
	ring    bool // the first action leads on to the next state, and the others mostly stay
}

var families = []family{
	{name: "horizon", request: infer.Request{Horizon: new(3)}},
	{name: "discounted horizon", request: infer.Request{Horizon: new(3), Discount: new(0.75)}, leak: true},
	{name: "discount", request: infer.Request{Discount: new(0.875)}},
	{name: "far-sighted", request: infer.Request{Discount: new(1 - 1.0/1024)}},
	{name: "discount 1", leak: true},
	{name: "discount 1 with loops", exits: true},
	{name: "average", request: infer.Request{Criterion: infer.Average}, mixes: true},
	{name: "multichain average", request: infer.Request{Criterion: infer.Average}},
	{name: "communicating average", request: infer.Request{Criterion: infer.Average}, ring: true},
}

// draw returns a small model whose numbers are exact in binary. Half have so few distinct ones that ties abound.
func (f family) draw(rng *rand.Rand) *mdp.Tabular {
	states, grain := 1+rng.IntN(5), []int{2, 256}[rng.IntN(2)]
	number := func() float64 { return float64(rng.IntN(grain+1)) / float64(grain) }
	draft := mdp.Tabular{States: mdp.Labels{Count: states}, Initial: make([]float64, states), Terminal: make([]float64, states)}
	for range 2 {
		draft.Initial[rng.IntN(states)] += 0.5
	}
	features := []mdp.Feature{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	var outcomes []mdp.Outcome
	for s := range states {
		if f.request.Horizon != nil {
			draft.Terminal[s] = number()
		}
		if s > 0 && f.leak && rng.IntN(5) == 0 {
			draft.Terminal[s] = number()
			continue
		}
		for a := range 1 + rng.IntN(3) {
			for _, step := range []*int{nil, new(1)} {
				if step != nil && (f.request.Horizon == nil || rng.IntN(4) > 0) {
					continue
				}
				next, values := rng.IntN(states), []float64{number(), number(), number() - 0.5}
				reward := number() - 0.25
				if f.exits { // loops cost something, so that a budget ends them
					values[0] += 0.5
					if reward == 0 {
						reward = -1
					}
				}
				for k, p := range []float64{0.5, 0.25, 0.25} {
					if rng.IntN(3) == 0 {
						next = rng.IntN(states)
					}
					if f.mixes && k == 2 {
						next = 0
					}
					if f.ring {
						next = (s + []int{1, 0, k / 2 * states / 2}[a]) % states
					}
					outcomes = append(outcomes, mdp.Outcome{State: s, Action: a, Next: next, Prob: p, Reward: reward, T: step,
						Done: k == 2 && (f.leak || f.exits && a == 0)})
					for k := range features {
						features[k].ByOutcome = append(features[k].ByOutcome, values[k])
					}
				}
			}
		}
	}
	return must(mdp.FromOutcomes(draft, outcomes, features...))
}

// constrain adds bounds about the totals of some policy, so that most can be met and many bind.
func (f family) constrain(t *testing.T, rng *rand.Rand, m *mdp.Tabular) infer.Request {
	r, probe := f.request, f.request
	probe.Policy = &infer.Policy{Random: true}
	if rng.IntN(3) == 0 || f.exits {
		probe.Policy = &infer.Policy{Actions: make([]int32, m.States.Count)}
	}
	totals := must(engine.Evaluate(t.Context(), m, probe)).Result().Totals
	r.Constraints = map[string]infer.Constraint{}
	for k, name := range featureNames[:1+rng.IntN(3)] {
		bound := math.Round(64*totals[name]*(1+0.1*rng.NormFloat64()*float64(rng.IntN(2)))) / 64
		r.Constraints[name] = []infer.Constraint{{Max: &bound}, {Max: &bound}, {Min: &bound}, {Min: &bound, Max: &bound}, {Min: new(bound - 0.25), Max: new(bound + 0.25)}}[rng.IntN(5)]
		if f.exits && k == 0 {
			r.Constraints[name] = infer.Constraint{Max: new(bound + float64(rng.IntN(4)))}
		}
	}
	return r
}

func eachTrial(t *testing.T, trial func(t *testing.T, f family, rng *rand.Rand)) {
	for k, f := range families {
		for seed := range *trials {
			t.Run(fmt.Sprint(f.name, "/", seed), func(t *testing.T) { trial(t, f, rand.New(rand.NewPCG(uint64(k), uint64(seed)))) })
		}
	}
}

// checkPolicy judges a solution's policy, as it comes back from storage, by an evaluation of its own.
func checkPolicy(t *testing.T, m *mdp.Tabular, r infer.Request, solved infer.Solution) {
	t.Helper()
	got, restored := solved.Result(), must(engine.Restore(m, r, solved.Snapshot()))
	judged := must(engine.Evaluate(t.Context(), m, infer.Request{Options: infer.Options{Policy: &infer.Policy{Solution: restored}}})).Result()
	if math.Abs(*judged.ExpectedReturn-*got.ExpectedReturn) > 2e-6 {
		t.Errorf("the policy earns %v, not %v", *judged.ExpectedReturn, *got.ExpectedReturn)
	}
	for name, c := range r.Constraints {
		least, most := c.Range()
		if total := judged.Totals[name]; total < least-1e-8 || total > most+1e-8 || math.Abs(total-got.Totals[name]) > 1e-8 {
			t.Errorf("%s totals %v, reported as %v, for bounds %v and %v", name, total, got.Totals[name], least, most)
		}
	}
}

// choosesOnce reports whether a job said that no stationary policy has the optimum, which only some families allow.
func (f family) choosesOnce(r *infer.Result) bool {
	return (f.exits || f.request.Criterion == infer.Average && !f.mixes && !f.ring) && r.Stop == infer.IterationLimit && strings.Contains(r.Detail, "once and for all")
}

func TestOptimaAreThoseOfTheLinearProgram(t *testing.T) {
	stops := map[infer.Stop]int{}
	eachTrial(t, func(t *testing.T, f family, rng *rand.Rand) {
		m := f.draw(rng)
		r := f.constrain(t, rng, m)
		want, stop := occupancyProgram(m, r).solve()
		solved := must(engine.Solve(t.Context(), m, r))
		got := solved.Result()
		if stops[got.Stop]++; len(solved.Tables()) > 0 {
			checkPolicy(t, m, r, solved)
		}
		// With loops the program may also count circuits that no policy enters, so it is only a bound.
		switch {
		case f.exits && stop == infer.Converged && got.Stop == stop && *got.Value < want-1e-6 && hasUnreachable(m):
			return
		case f.exits && got.Stop == infer.Infeasible && hasUnreachable(m):
			return
		case f.choosesOnce(got) && stop == infer.Converged:
			if *got.Upper > want+1e-5 || got.Lower != nil && *got.Lower > want+1e-12 {
				t.Errorf("the bounds are %v and %v, for %v", got.Lower, *got.Upper, want)
			}
			return
		case got.Stop != stop:
			t.Fatalf("it stopped as %s (%s), not %s at %v", got.Stop, got.Detail, stop, want)
		case stop != infer.Converged:
			return
		}
		if spare := spareActions(t, solved); spare > len(r.Constraints) && !f.exits && r.Criterion != infer.Average {
			t.Errorf("the policy has %d spare actions for %d constraints", spare, len(r.Constraints))
		}
		if *got.Lower > want+1e-11 || *got.Upper < want-1e-11 || *got.Upper-*got.Lower > 1e-6 || math.Abs(*got.Value-want) > 1e-6 {
			t.Errorf("the value is %v, from %v to %v, not %v", *got.Value, *got.Lower, *got.Upper, want)
		}
		for name, c := range r.Constraints { // a price is a slope of the concave optimum
			for _, step := range []float64{-1.0 / 1024, 1.0 / 1024} {
				least, most := c.Range()
				moved := r
				moved.Constraints = maps.Clone(r.Constraints)
				moved.Constraints[name] = infer.Constraint{Min: known(least + step), Max: known(most + step)}
				there, stop := occupancyProgram(m, moved).solve()
				rise, eased := there-want, len(r.Constraints) == 1 && (c.Min == nil && step > 0 || c.Max == nil && step < 0)
				if stop == infer.Converged && (!f.exits || !hasUnreachable(m)) &&
					(rise > got.Prices[name]*step+2e-6 || eased && math.Abs(rise/step-got.Prices[name]) > 0.5*math.Abs(got.Prices[name])+1e-3 && rise > 0) {
					t.Errorf("the price of %s is %v, but a step of %v gains at %v", name, got.Prices[name], step, rise/step)
				}
			}
		}
	})
	if t.Log(stops); stops[infer.Infeasible] == 0 || stops[infer.Converged] < 10*stops[infer.IterationLimit] {
		t.Errorf("the stops were %v", stops)
	}
}

// spareActions counts those that a policy may take beside one in each state.
func spareActions(t *testing.T, solved infer.Solution) (spare int) {
	table := must(solved.Table(t.Context(), "policy", infer.Selection{}))
	for chances := range slices.Chunk(table.Data, table.Axes[len(table.Axes)-1].Labels.Count) {
		spare += max(floats.Count(func(p float64) bool { return p > 0 }, chances)-1, 0)
	}
	return spare
}

func TestALargeModelDrawsNoMoreThanItsConstraintsNeed(t *testing.T) {
	for _, c := range []struct{ states, features int }{{2000, 2}, {100, 12}} {
		m := garnet(c.states, c.features)
		r := cutBudgets(t, m, infer.Request{Discount: new(0.9), Options: infer.Options{Tolerance: 1e-3}})
		solved := must(engine.Solve(t.Context(), m, r))
		if checkPolicy(t, m, r, solved); solved.Result().Stop != infer.Converged || spareActions(t, solved) > c.features {
			t.Errorf("%v: it stopped as %s with %d spare actions", c, solved.Result().Stop, spareActions(t, solved))
		}
	}
}

func known(x float64) *float64 {
	if math.IsInf(x, 0) {
		return nil
	}
	return &x
}

func hasUnreachable(m *mdp.Tabular) bool {
	reached, g := map[int]bool{m.States.Count: true}, m.Base
	for range m.States.Count {
		for s, p := range m.Initial {
			reached[s] = reached[s] || p > 0
			for pair := g.First[s]; pair < g.First[s+1] && reached[s]; pair++ {
				lo, hi := g.Outcomes(int(pair))
				for _, next := range g.Next[lo:hi] {
					reached[int(next)] = true
				}
			}
		}
	}
	for _, ok := range reached {
		if !ok {
			return true
		}
	}
	return false
}

// A feasible policy is optimal if the unconstrained optimum at its prices, plus their worth, is its value.
func TestMaxEntMeetsItsDual(t *testing.T) {
	eachTrial(t, func(t *testing.T, f family, rng *rand.Rand) {
		if f.request.Criterion == infer.Average {
			return
		}
		m := f.draw(rng)
		r := f.constrain(t, rng, m)
		_, stop := occupancyProgram(m, r).solve()
		r.Inference, r.Temperature = infer.MaxEnt, new([]float64{0.05, 1}[rng.IntN(2)])
		solved := must(engine.Solve(t.Context(), m, r))
		got := solved.Result()
		switch {
		case f.exits && hasUnreachable(m), f.choosesOnce(got):
			return
		case got.Stop != stop:
			t.Fatalf("it stopped as %s (%s), not %s", got.Stop, got.Detail, stop)
		case stop != infer.Converged:
			return
		}
		checkPolicy(t, m, r, solved)
		free, worth := r, 0.0
		free.Constraints, free.Weights = nil, map[string]float64{}
		for name, price := range got.Prices {
			least, most := r.Constraints[name].Range()
			if free.Weights[name] = -price; price > 0 {
				worth += price * most
			} else if price < 0 {
				worth += price * least
			}
		}
		dual := *must(engine.Solve(t.Context(), m, free)).Result().Value + worth
		if got.Upper == nil || got.Lower == nil {
			t.Fatalf("a bound is missing from %+v", got)
		}
		if math.Abs(dual-*got.Value) > 1e-5 || *got.Upper-*got.Lower > 1e-6 {
			t.Errorf("the value is %v, from %v to %v, and the dual %v", *got.Value, *got.Lower, *got.Upper, dual)
		}
	})
}

func TestTheTradeoffHasEveryCorner(t *testing.T) {
	eachTrial(t, func(t *testing.T, f family, rng *rand.Rand) {
		m, r := f.draw(rng), f.request
		if f.exits && hasUnreachable(m) {
			return
		}
		r.Tradeoff = "a"
		solved := must(engine.Solve(t.Context(), m, r))
		corners := must(must(engine.Restore(m, r, solved.Snapshot())).Table(t.Context(), "tradeoff", infer.Selection{})).Data
		at := func(least, most float64) (float64, infer.Stop) {
			fixed := f.request
			fixed.Constraints = map[string]infer.Constraint{"a": {Min: known(least), Max: known(most)}}
			return occupancyProgram(m, fixed).solve()
		}
		for i := 0; i < len(corners); i += 3 {
			total, value, price := corners[i], corners[i+1], corners[i+2]
			if want, _ := at(total-1e-9, total+1e-9); math.Abs(value-want) > 1e-5 {
				t.Errorf("the corner at %v has %v, not %v", total, value, want)
			}
			step := 1.0
			if i+3 < len(corners) {
				step = (corners[i+3] - total) / 2
			}
			if want, stop := at(total+step, total+step); math.IsInf(price, -1) != (stop == infer.Infeasible) || stop == infer.Converged && math.Abs(value+price*step-want) > 1e-5 {
				t.Errorf("%v after the corner at %v, of value %v and price %v, the program is %s at %v", step, total, value, price, stop, want)
			}
		}
		if _, stop := at(math.Inf(-1), corners[0]-1e-6); stop != infer.Infeasible {
			t.Errorf("a total below %v is possible", corners[0])
		}
	})
}

// The actions that the policy may take tie for the greatest worth or, under maxent, have chances in proportion to e^(worth/τ).
func TestWorthsAgreeWithThePolicy(t *testing.T) {
	eachTrial(t, func(t *testing.T, f family, rng *rand.Rand) {
		if f.exits || f.request.Criterion == infer.Average && !f.mixes { // Q alone does not choose among loops
			return
		}
		m := f.draw(rng)
		r := f.constrain(t, rng, m)
		soft := r.Criterion != infer.Average && rng.IntN(3) == 0
		if soft {
			r.Inference, r.Tolerance = infer.MaxEnt, 1e-10
		}
		solved := must(engine.Restore(m, r, must(engine.Solve(t.Context(), m, r)).Snapshot()))
		for s := 0; s < m.States.Count && solved.Result().Stop == infer.Converged; s++ {
			policy := must(solved.Table(t.Context(), "policy", infer.Selection{T: new(0), States: []int32{int32(s)}})).Data
			must(solved.Act(t.Context(), infer.Query{States: []mdp.State{{int32(s)}}, T: new(0), Weighed: func(worths []infer.Worth) {
				best, sum := math.Inf(-1), 0.0
				for _, w := range worths {
					best = max(best, w.Value)
				}
				for _, w := range worths {
					sum += math.Exp(w.Value - best)
				}
				for _, w := range worths {
					if chance := policy[w.Action[0]]; soft && math.Abs(chance-math.Exp(w.Value-best)/sum) > 1e-3 || !soft && chance > 1e-3 && w.Value < best-1e-3 {
						t.Errorf("state %d has the policy %v and the worths %v", s, policy, worths)
					}
				}
			}}))
		}
	})
}

func TestAStoppedSearchServesOnlyWhatMeetsTheConstraints(t *testing.T) {
	eachTrial(t, func(t *testing.T, f family, rng *rand.Rand) {
		m := f.draw(rng)
		r := f.constrain(t, rng, m)
		for r.MaxIterations = 1; r.MaxIterations < 7; r.MaxIterations++ {
			if solved := must(engine.Solve(t.Context(), m, r)); len(solved.Tables()) > 0 {
				checkPolicy(t, m, r, solved)
			}
		}
	})
}
