package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// scaled returns p with every reward multiplied by scale.
func (p *problem) scaled(scale float64) *problem {
	own := *p
	own.outcomes, own.terminal = slices.Clone(p.outcomes), slices.Clone(p.terminal)
	for i := range own.outcomes {
		own.outcomes[i].Reward *= scale
	}
	floats.Scale(scale, own.terminal)
	return &own
}

func sameDigits(t *testing.T, what string, got, want, relative float64) {
	t.Helper()
	if got != want && !(math.Abs(got-want) <= relative*math.Abs(want)) {
		t.Fatalf("%s is %.12g, want %.12g", what, got, want)
	}
}

func TestScalingTheRewardsScalesTheValueAndKeepsTheActions(t *testing.T) {
	eachSeed(t, 240, func(rng *rand.Rand) {
		p, kind := randomProblem(rng, randomShape(rng)), infer.Kinds[rng.IntN(len(infer.Kinds))]
		lambda, horizon, discount := 0.7, 300, []float64{0.5, 0.9, 1}[rng.IntN(3)]
		if kind == infer.MMAP {
			horizon, discount = 5, 1
		}
		if kind == infer.Planning || kind == infer.MMAP {
			lambda *= float64(rng.IntN(3) - 1)
		}
		want := run(t, p.build(t), request(kind, lambda, horizon, discount))
		for _, scale := range []float64{1e-8, 1e8} {
			got := run(t, p.scaled(scale).build(t), request(kind, lambda/scale, horizon, discount))
			sameDigits(t, "the value", *got.Result().Value, scale**want.Result().Value, 1e-7)
			sameDigits(t, "the return", *got.Result().ExpectedReturn, scale**want.Result().ExpectedReturn, 1e-7)
			if !slices.Equal(table(t, got, "action"), table(t, want, "action")) {
				t.Fatalf("%s takes other actions at scale %v", kind, scale)
			}
		}
	})
}

// ladder pays 1 for climbing all of its rungs. Action 1 climbs one with the given chance, and action 0 a little less often.
func ladder(t *testing.T, rungs int, chance float64) *mdp.Tabular {
	var outcomes []mdp.Outcome
	for s := range rungs {
		for a, p := range []float64{chance * (1 - 1e-5), chance} {
			top := s == rungs-1
			outcomes = append(outcomes, mdp.Outcome{State: s, Action: a, Next: (s + 1) % rungs, Prob: p, Reward: indicator(top), Done: top},
				mdp.Outcome{State: s, Action: a, Next: s, Prob: 1 - p, Done: true})
		}
	}
	initial := make([]float64, rungs)
	initial[0] = 1
	return build(t, mdp.Tabular{States: mdp.Labels{Count: rungs}, Actions: mdp.Labels{Count: 2}, Initial: initial}, outcomes...)
}

func TestARareGoalKeepsItsDigits(t *testing.T) {
	for _, rungs := range []int{1, 6} {
		m := ladder(t, rungs, math.Pow(1e-12, 1/float64(rungs)))
		for _, kind := range []infer.Kind{infer.Planning, infer.MMAP} {
			for _, lambda := range []float64{0, 1, -1, 5, 1e-3} {
				want := 1e-12
				if lambda != 0 {
					want = math.Log1p(1e-12*math.Expm1(lambda)) / lambda
				}
				got := run(t, m, request(kind, lambda, 8, 1))
				sameDigits(t, fmt.Sprintf("%s at λ %v on %d rungs", kind, lambda, rungs), *got.Result().Value, want, 1e-7)
				sameDigits(t, "its return", *got.Result().ExpectedReturn, 1e-12, 1e-7)
			}
		}
	}
}

func TestTinyRewardsKeepTheirDigitsAtAnOrdinaryLambda(t *testing.T) {
	eachSeed(t, 40, func(rng *rand.Rand) {
		p := randomProblem(rng, randomShape(rng))
		want := *run(t, p.build(t), request(infer.Planning, 0, 40, 0.9)).Result().Value
		got := *run(t, p.scaled(1e-13).build(t), request(infer.Planning, 1, 40, 0.9)).Result().Value
		sameDigits(t, "the value", got, 1e-13*want, 1e-6)
	})
}

// Weights that sum to 1 put τ log w into each term, and the sum takes it out again.
func TestTinyRewardsKeepTheirDigitsUnderAPrior(t *testing.T) {
	const horizon, unit = 60, 1e-14
	rewards := []float64{unit, 2 * unit, 6 * unit}
	factored, err := mdp.FromTables(mdp.Tables{
		Actions: mdp.Labels{Count: 3},
		Variables: []mdp.TableVariable{{
			Name: "x", Values: mdp.Labels{Count: 2}, Transition: mdp.Array{Shape: []int{3, 2}, Data: []float64{1, 0, 0.5, 0.5, 0, 1}},
		}},
		Rewards: []mdp.TableTerm{{Table: mdp.Array{Shape: []int{3}, Data: rewards}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	tabular := build(t, mdp.Tabular{States: mdp.Labels{Count: 1}, Actions: mdp.Labels{Count: 3}},
		mdp.Outcome{Prob: 1, Reward: rewards[0]}, mdp.Outcome{Action: 1, Prob: 1, Reward: rewards[1]}, mdp.Outcome{Action: 2, Prob: 1, Reward: rewards[2]})
	for _, m := range []mdp.Model{tabular, factored} {
		for _, kind := range []infer.Kind{infer.MarginalUniform, infer.Marginal, infer.MaxEnt} {
			r, want := request(kind, 1, horizon, 1), horizon*3*unit
			if kind != infer.MarginalUniform {
				r.ActionPrior = []float64{0.1, 0.2, 0.7}
				want = horizon * floats.Dot(r.ActionPrior, rewards)
			}
			got := run(t, m, r).Result()
			sameDigits(t, fmt.Sprintf("%s on %T", kind, m), *got.Value, want, 1e-7)
			if *got.Lower > want || *got.Upper < want {
				t.Errorf("%s on %T: %v is not between %v and %v", kind, m, want, *got.Lower, *got.Upper)
			}
		}
	}
}

// With discount 1, the goal's own loop would add up the rounding of such a prior for ever.
func TestARoundedPriorSumsToOne(t *testing.T) {
	var outcomes []mdp.Outcome
	for a := range 3 {
		outcomes = append(outcomes, mdp.Outcome{Action: a, Next: 1, Prob: 1, Reward: float64(1 + a)}, mdp.Outcome{State: 1, Action: a, Next: 1, Prob: 1})
	}
	m := build(t, mdp.Tabular{States: mdp.Labels{Count: 2}, Actions: mdp.Labels{Count: 3}, Initial: []float64{1, 0}}, outcomes...)
	for _, third := range []float64{float64(float32(1.0 / 3)), 0.333333333333, 0.333} {
		for _, rows := range []int{1, 2} {
			got := run(t, m, infer.Request{Inference: infer.MaxEnt, Options: infer.Options{ActionPrior: slices.Repeat([]float64{third}, 3*rows)}}).Result()
			sameDigits(t, fmt.Sprint(third), *got.Value, math.Log((math.E+math.Exp(2)+math.Exp(3))/3), 1e-6)
		}
	}
}

// A walk under the prior is sure to end, and what it loses by that in a step is less than the rounding of its rewards.
func TestShapingInSinglePrecisionLeavesASoftWalkFinite(t *testing.T) {
	const side = 12
	potential := func(s int) float32 { return -100 * float32(math.Hypot(float64(s/side), float64(s%side))) }
	var outcomes []mdp.Outcome
	for s := 1; s < side*side; s++ {
		for a, move := range [][2]int{{0, 1}, {1, 0}, {0, -1}, {-1, 0}} {
			to := min(max(s/side+move[0], 0), side-1)*side + min(max(s%side+move[1], 0), side-1)
			outcomes = append(outcomes, mdp.Outcome{State: s, Action: a, Next: to, Prob: 1, Reward: float64(potential(to) - potential(s))})
		}
	}
	m := build(t, mdp.Tabular{States: mdp.Labels{Count: side * side}, Actions: mdp.Labels{Count: 4}, Initial: append(make([]float64, side*side-1), 1)}, outcomes...)
	got := run(t, m, infer.Request{Inference: infer.MaxEnt, Temperature: new(0.01), Options: infer.Options{ActionPrior: slices.Repeat([]float64{0.25}, 4)}}).Result()
	sameDigits(t, string(got.Stop), *got.Value, -float64(potential(side*side-1)), 1e-5)
}
