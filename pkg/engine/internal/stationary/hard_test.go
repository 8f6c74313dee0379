package stationary

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// hardCase is a problem, and the potential that its rewards are to be shaped by.
type hardCase struct {
	*listing
	potential []float64
	byPair    bool // shaping is given as each pair's mean, not by outcome
}

// hardClasses each make a drawn problem hard for floating point in one way.
var hardClasses = map[string]func(*rand.Rand, *hardCase){
	"shaped": func(rng *rand.Rand, c *hardCase) {
		scale := math.Pow(10, float64(rng.IntN(6)-1))
		for s := range c.potential {
			c.potential[s] = scale * rng.NormFloat64()
		}
		c.byPair = rng.IntN(2) == 0
		if rng.IntN(2) == 0 {
			c.eachRow(func(row []mdp.Outcome) {
				for k := range row {
					if !row[k].Done {
						row[k].Reward = 0
					}
				}
			})
		}
	},
	"tiny": func(rng *rand.Rand, c *hardCase) { c.scale(math.Ldexp(1, -20-rng.IntN(100))) },
	"huge": func(rng *rand.Rand, c *hardCase) {
		huge := math.Ldexp(1, 20+rng.IntN(100))
		if rng.IntN(2) == 0 {
			c.scale(huge)
			return
		}
		c.eachRow(func(row []mdp.Outcome) {
			if rng.IntN(5) == 0 {
				row[0].Reward = -huge * (1 + rng.Float64())
			}
		})
	},
	"rare": func(rng *rand.Rand, c *hardCase) {
		c.eachRow(func(row []mdp.Outcome) {
			if rare := math.Ldexp(1, -10-rng.IntN(36)); len(row) > 1 && rng.IntN(2) == 0 {
				row[0].Prob, row[1].Prob = rare, row[0].Prob+row[1].Prob-rare
			}
		})
	},
	"tied": func(rng *rand.Rand, c *hardCase) {
		nudge := []float64{0, 0, 0x1p-20, 0x1p-28}[rng.IntN(4)]
		c.eachRow(func(row []mdp.Outcome) {
			reward := float64(rng.IntN(3)-1) + nudge*float64(rng.IntN(3)-1)
			for k := range row {
				row[k].Prob, row[k].Reward = math.Ldexp(1, -min(k+1, len(row)-1)), reward
			}
		})
	},
}

func (p *listing) eachRow(change func(row []mdp.Outcome)) {
	for _, row := range slices.Concat(p.outcomes...) {
		change(row)
	}
}

func (p *listing) scale(by float64) {
	p.eachRow(func(row []mdp.Outcome) {
		for k := range row {
			row[k].Reward *= by
		}
	})
	for s := range p.terminal {
		p.terminal[s] *= by
	}
}

// shape adds the potential's differences to the rewards, in floating point as a user would.
func (c *hardCase) shape(discount float64) {
	c.eachRow(func(row []mdp.Outcome) {
		mean := 0.0
		for k, o := range row {
			ahead := discount * c.potential[o.Next]
			if o.Done {
				ahead = 0
			}
			row[k].Reward += ahead - c.potential[o.State]
			mean += o.Prob * row[k].Reward
		}
		for k := 0; c.byPair && k < len(row); k++ {
			row[k].Reward = mean
		}
	})
	for s, rows := range c.outcomes {
		if rows == nil {
			c.terminal[s] -= c.potential[s]
		}
	}
}

// drawWhole draws a problem that has one start, and whose rows sum to exactly 1.
func drawWhole(rng *rand.Rand) *listing {
	p := draw(rng, 1+rng.IntN(6), []float64{0, 0.1, 0.3}[rng.IntN(3)], anyRewards(rng))
	p.eachRow(func(row []mdp.Outcome) {
		rest := 1.0
		for k := range row {
			row[k].Prob = math.Round(row[k].Prob*0x1p40) / 0x1p40
			rest -= row[k].Prob
		}
		row[0].Prob += rest
	})
	clear(p.initial)
	p.initial[rng.IntN(len(p.initial))] = 1
	return p
}

func drawHard(rng *rand.Rand, class string) *hardCase {
	p := drawWhole(rng)
	c := &hardCase{listing: p, potential: make([]float64, len(p.outcomes))}
	hardClasses[class](rng, c)
	return c
}

// With -effort 100 this is 200,000 models.
func TestHardModelsAgreeWithRationalArithmetic(t *testing.T) {
	for class := range hardClasses {
		for name, s := range map[string]*infer.Settings{"discounted": planning(0.9), "patient": planning(1 - 1e-6), "total": planning(1), "average": averaging()} {
			s.Tolerance = 0
			t.Run(class+"/"+name, func(t *testing.T) {
				const models = 100
				unfinished := 0
				for seed := range models * *effort {
					if fault, finished := checkHard(t, drawHard(rand.New(rand.NewPCG(uint64(seed), 12)), class), s); fault != "" {
						t.Errorf("seed %d: %s", seed, fault)
					} else if !finished {
						unfinished++
						t.Logf("seed %d was given up on", seed)
					}
				}
				if unfinished > *effort {
					t.Errorf("gave up on %d models", unfinished)
				}
			})
		}
	}
}

func checkHard(t *testing.T, c *hardCase, s *infer.Settings) (fault string, finished bool) {
	exact := c.rational(s, c.potential)
	c.shape(s.Discount)
	// Shaping was rounded before the solver saw it.
	slack, m := 1e-12*magnitude(c.potential), c.model(t)
	if s.Discount < 1 {
		slack /= 100 * (1 - s.Discount)
	}
	answer, choice := solve(t, m, s, nil), make([]int, len(c.outcomes))
	for state, pair := range answer.Choice {
		if pair >= 0 {
			choice[state] = int(m.Base.Action[pair])
		}
	}
	earned, result, start := exact.earns(choice), answer.Result, slices.Index(c.initial, 1)
	truth := exact.earns(exact.optimalPolicy(choice))
	has := func(sign int) bool {
		return slices.ContainsFunc(truth, func(v *big.Float) bool { return v.IsInf() && v.Sign() == sign })
	}
	endless := has(1) || truth[start].IsInf()
	for state, v := range truth {
		if has(1) && has(-1) && !v.IsInf() && answer.V[state] == -infinity {
			truth[state], earned[state] = big.NewFloat(-infinity), big.NewFloat(-infinity) // an even gamble between the two counts as a loss
		}
	}
	switch {
	case result.Lower != nil && exceeds(big.NewFloat(*result.Lower), earned[start], slack):
		return fmt.Sprintf("lower is %v, but the policy earns %.17g and the optimum is %.17g", *result.Lower, earned[start], truth[start]), true
	case result.Upper != nil && exceeds(truth[start], big.NewFloat(*result.Upper), slack):
		return fmt.Sprintf("upper is %v, but the optimum is %.17g", *result.Upper, truth[start]), true
	case result.Stop == infer.IterationLimit:
		return "", false
	case endless != (result.Stop == infer.Unbounded):
		return fmt.Sprintf("%s, but the values are %.17g", result.Stop, truth), true
	}
	values := answer.V
	if s.Criterion == infer.Average {
		values = answer.Gain
	}
	own, _ := truth[start].Float64()
	paid := slices.Clone(m.Terminal)
	for state, a := range choice {
		for k := 0; c.outcomes[state] != nil && k < len(c.outcomes[state][a]); k++ {
			paid = append(paid, c.outcomes[state][a][k].Reward)
		}
	}
	slack += 1e-9*max(0, min(slices.Max(paid), -slices.Min(paid))) + 1e-14*leastMagnitude(m.Base.Mean) // rewards that cancel leave their rounding
	for state, want := range truth {
		size, _ := want.Float64()
		got, within := big.NewFloat(values[state]), s.ToleranceAt(max(math.Abs(size), math.Abs(own)))+1e-6*math.Abs(size)+slack+1e-290
		if result.Exact && (exceeds(got, want, within) || exceeds(want, got, within)) {
			return fmt.Sprintf("%s with %v in state %d, want %.17g", result.Stop, values[state], state, want), true
		}
	}
	return "", result.Exact
}

func TestTinyRewardsKeepTheirDigitsUnderEveryKind(t *testing.T) {
	const scale = 0x1p-40
	seeded(t, 12, func(t *testing.T, rng *rand.Rand) {
		p := draw(rng, []int{5, smallModel + 12}[rng.IntN(2)], 0.3, func() float64 { return -rng.Float64() })
		for state, rows := range p.outcomes {
			for a := len(rows); rows != nil && a < actions; a++ { // so that a uniform prior sums to 1
				p.outcomes[state] = append(p.outcomes[state], []mdp.Outcome{{State: state, Action: a, Prob: 1, Reward: -1, Done: true}})
			}
		}
		plain := p.model(t)
		p.scale(scale)
		tiny := p.model(t)
		for _, discount := range []float64{0.95, 1} {
			// A kind whose own scale shrinks with the rewards has the same values in other units. One whose does not is neutral.
			pairs := [][2]*infer.Settings{{planning(discount), kind(infer.Planning, 1, discount)}, {kind(infer.MarginalUniform, scale, discount), kind(infer.MarginalUniform, 1, discount)}}
			for i, s := range otherKinds(discount) {
				scaled := otherKinds(discount)[i]
				scaled.Lambda, scaled.Temperature = s.Lambda/scale, s.Temperature*scale
				pairs = append(pairs, [2]*infer.Settings{s, scaled})
			}
			for _, pair := range pairs {
				pair[1].Tolerance = 0
				want, got := solve(t, plain, pair[0], nil).Result, solve(t, tiny, pair[1], nil).Result
				if pair == pairs[0] && want.Stop == infer.Unbounded {
					continue // the least optimism ignores a trap
				}
				if want.Stop != got.Stop || !near(*got.Value/scale, *want.Value, 3*tolerance*max(1, math.Abs(*want.Value))) {
					t.Errorf("%s at discount %v: %s with %v, want %s with %v", pair[0].Inference, discount, got.Stop, *got.Value/scale, want.Stop, *want.Value)
				}
			}
		}
	})
}

func TestARareGoalKeepsItsDigitsUnderRisk(t *testing.T) {
	const rare = 1e-12
	var moves []move
	for a := range 2 {
		moves = append(moves, move{0, float64(a), 1, 0.9 - rare, 0}, move{0, float64(a), done, rare, 1}, move{0, float64(a), done, 0.1, 0}, move{1, float64(a), 0, 1, 0})
	}
	for _, s := range []*infer.Settings{kind(infer.Planning, 1, 1), kind(infer.Planning, -3, 1), kind(infer.MarginalUniform, 1, 1)} {
		s.Tolerance = 0
		got, want := solve(t, listed(t, moves...), s, nil).Result, math.Log1p(rare/(0.1+rare)*math.Expm1(s.Lambda))/s.Lambda
		if got.Stop != infer.Converged || !near(*got.Value, want, 1e-6*want) {
			t.Errorf("%s at λ = %v: %s with %v, want %v", s.Inference, s.Lambda, got.Stop, *got.Value, want)
		}
	}
}

// Staying for ever is then worth the best long-run mean of the potential, less its value at the start.
func TestRewardsThatAreOnlyShapingLeaveTheMeanOfThePotential(t *testing.T) {
	seeded(t, 150, func(t *testing.T, rng *rand.Rand) {
		states := 3 + rng.IntN(30)
		p := draw(rng, states, 0, func() float64 { return 0 })
		if rng.IntN(3) == 0 { // a ring
			for s := range p.outcomes {
				p.outcomes[s] = [][]mdp.Outcome{{{State: s, Next: (s + 1) % states, Prob: 1}}}
			}
		}
		c, offset := &hardCase{listing: p, potential: make([]float64, states), byPair: rng.IntN(2) == 0}, []float64{0, 100}[rng.IntN(2)]
		for s := range c.potential {
			c.potential[s] = offset + rng.NormFloat64()
		}
		paid := p.model(t)
		for s, potential := range c.potential {
			for pair := paid.Base.First[s]; pair < paid.Base.First[s+1]; pair++ {
				paid.Base.Mean[pair] = potential
			}
		}
		want := solve(t, paid, averaging(), nil).Gain[:states]
		floats.Sub(want, c.potential)
		c.shape(1)
		m := p.model(t)
		answer := solve(t, m, planning(1), nil)
		wantValues(t, "the value", answer.V, want)
		own, err := Evaluate(t.Context(), m, planning(1), deterministic(m, answer.Choice))
		if err != nil {
			t.Fatal(err)
		}
		wantValues(t, "the policy's return", own.V, want)
	})
}

// roundings are ways in which shaped rewards come to be off by more than their own last digit.
var roundings = map[string]struct {
	offset, digits float64
	keep           func(float64) float64
}{
	"large potential": {1e6, 1e-7, func(x float64) float64 { return x }},
	"float32":         {0, 1e-5, func(x float64) float64 { return float64(float32(x)) }},
}

func TestRoundedShapingChangesValuesByThePotentialAlone(t *testing.T) {
	for name, rounding := range roundings {
		t.Run(name, func(t *testing.T) {
			seeded(t, 250, func(t *testing.T, rng *rand.Rand) {
				p := drawWhole(rng)
				p.scale([]float64{0, 0x1p-7}[rng.IntN(2)])
				potential := make([]float64, len(p.outcomes))
				for s := range potential {
					potential[s] = rounding.keep(rounding.offset + rng.NormFloat64())
				}
				exact := p.rational(planning(1), potential)
				p.eachRow(func(row []mdp.Outcome) { // r + P Φ - Φ
					mean := 0.0
					for _, o := range row {
						if mean += o.Prob * o.Reward; !o.Done {
							mean = rounding.keep(mean + o.Prob*potential[o.Next])
						}
					}
					for k := range row {
						row[k].Reward = rounding.keep(mean - potential[row[k].State])
					}
				})
				floats.Sub(p.terminal, potential)
				for s, rows := range p.outcomes {
					if rows != nil {
						p.terminal[s] = 0
					}
				}
				m := p.model(t)
				if noiseOf(m.Base).size == 0 {
					return // it is too small to show that it was shaped
				}
				answer := solve(t, m, planning(1), nil)
				if slices.Contains(answer.V, infinity) && slices.Contains(answer.V, -infinity) {
					return // it may be an even gamble between the two
				}
				for s, v := range exact.earns(exact.optimalPolicy(make([]int, len(potential)))) {
					if want, _ := v.Float64(); !answer.Result.Exact || !near(answer.V[s], want, tolerance+rounding.digits) {
						t.Fatalf("%s with %v in state %d, want %v", answer.Result.Stop, answer.V[s], s, want)
					}
				}
			})
		})
	}
}
