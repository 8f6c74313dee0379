package stationary

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func single(x float64) float64 { return float64(float32(x)) }

// slightSums each give a problem large rewards, and beside them slight ones that are real.
var slightSums = map[string]func(*rand.Rand, *listing){
	"trades in whole numbers": func(rng *rand.Rand, p *listing) { p.trade(rng, 1, 4+rng.IntN(8), nil) },
	"trades in quarters":      func(rng *rand.Rand, p *listing) { p.trade(rng, 0.25, 4+rng.IntN(5), nil) },
	"trades in float32":       func(rng *rand.Rand, p *listing) { p.trade(rng, 0.01, 3, single) },
	"prizes in quarters": func(rng *rand.Rand, p *listing) {
		p.prizes(rng, 1, func() float64 { return float64(rng.IntN(4e6)) / 4 })
	},
	"prizes in float32": func(rng *rand.Rand, p *listing) {
		size := math.Pow(10, float64(2+rng.IntN(6)))
		p.prizes(rng, single([]float64{1, 0.5, 0.01, 0x1p-10}[rng.IntN(4)]), func() float64 { return single(size * rng.Float64()) })
	},
	"prizes in float64": func(rng *rand.Rand, p *listing) {
		size := math.Pow(10, float64(6+rng.IntN(10)))
		p.prizes(rng, []float64{1, 0.01, 1e-6, 0x1p-20}[rng.IntN(4)], func() float64 { return size * rng.Float64() })
	},
	"a small loop beside a large one in float32": func(rng *rand.Rand, p *listing) { p.twoScales(rng, 1e5, 1e-3, single) },
	"a small loop beside a large one in float64": func(rng *rand.Rand, p *listing) {
		p.twoScales(rng, 1e9, 1e-6, func(x float64) float64 { return x })
	},
}

// trade pays the differences of prices that have so many digits in units of coin, and some pairs a coin more or less.
// Where keep rounds those, every pair gains or loses, so that no loop is left to break even but for rounding.
func (p *listing) trade(rng *rand.Rand, coin float64, digits int, keep func(float64) float64) {
	prices := make([]float64, len(p.outcomes))
	for s := range prices {
		prices[s] = coin * math.Floor(math.Pow(10, float64(digits))*rng.Float64())
	}
	p.eachRow(func(row []mdp.Outcome) {
		extra := coin * []float64{-1, -1, 0, 0, 1}[rng.IntN(5)]
		if keep != nil {
			extra = coin * (rng.Float64() - 0.8)
		}
		for k, o := range row {
			if row[k].Reward = prices[o.Next] - prices[o.State] + extra; keep != nil {
				row[k].Reward = keep(row[k].Reward)
			}
		}
	})
}

// prizes pays for ending, and charges a coin for most other steps.
func (p *listing) prizes(rng *rand.Rand, coin float64, prize func() float64) {
	p.eachRow(func(row []mdp.Outcome) {
		reward := coin * []float64{-1, -1, -1, -2, 0, 1}[rng.IntN(6)]
		for _, o := range row {
			if o.Done {
				reward = prize()
			}
		}
		for k := range row {
			row[k].Reward = reward
		}
	})
}

// twoScales shapes the first states by a potential near 1, with a slight cost or profit, and sends the rest round a
// ring of large rewards that loses.
func (p *listing) twoScales(rng *rand.Rand, large, slight float64, keep func(float64) float64) {
	p.trade(rng, 1e-6, 6, func(x float64) float64 { return x })
	p.eachRow(func(row []mdp.Outcome) {
		extra := slight * (rng.Float64() - 0.7)
		for k := range row {
			row[k].Reward = keep(row[k].Reward + extra)
		}
	})
	const ring = 6
	n := len(p.outcomes)
	for i := range ring {
		reward := keep(large * (rng.Float64() - float64(i%2*2)))
		p.outcomes = append(p.outcomes, [][]mdp.Outcome{{{State: n + i, Next: n + (i+1)%ring, Prob: 1, Reward: reward}}, {{State: n + i, Action: 1, Prob: 1, Reward: reward, Done: true}}})
		p.terminal, p.initial = append(p.terminal, 0), append(p.initial, 0)
	}
	if rng.IntN(2) == 0 { // in one component
		p.outcomes[n][1] = []mdp.Outcome{{State: n, Action: 1, Prob: 1, Reward: keep(large * rng.Float64())}}
		p.outcomes[0][0] = []mdp.Outcome{{Next: n, Prob: 1, Reward: keep(-large * (1 + rng.Float64()))}}
	}
}

func TestASlightProfitOrLossIsNotTakenForRounding(t *testing.T) {
	for name, pay := range slightSums {
		t.Run(name, func(t *testing.T) {
			const models = 100
			s, unfinished := planning(1), 0
			s.Tolerance = 0
			for seed := range models * *effort {
				rng := rand.New(rand.NewPCG(uint64(seed), 13))
				p := drawWhole(rng)
				pay(rng, p)
				if fault, finished := checkHard(t, &hardCase{listing: p, potential: make([]float64, len(p.outcomes))}, s); fault != "" {
					t.Errorf("seed %d: %s", seed, fault)
				} else if !finished {
					unfinished++
				}
			}
			if unfinished > 4**effort { // where ten digits cancel, too few are left for the tolerance
				t.Errorf("gave up on %d models", unfinished)
			}
		})
	}
}

func TestTheNoiseOnTheWayToALoopDoesNotHideItsLoss(t *testing.T) {
	far, back, there := single(-30000.3), single(20000.7), single(0.3)
	for _, loss := range []float64{1e-3, 1e-4} {
		m := listed(t, move{0, 0, 1, 1, far}, move{1, 0, 2, 1, there}, move{2, 0, 1, 1, single(-there - loss)}, move{2, 1, 0, 1, back})
		if got := solve(t, m, planning(1), nil); got.V[1] != -infinity {
			t.Errorf("a loop that loses %v is worth %v", loss, got.V[1])
		}
	}
}

func TestAPriorBarsAnActionInAGamble(t *testing.T) {
	m := listed(t, move{0, 0, 1, 0.5, 0}, move{0, 0, 2, 0.5, 0}, move{1, 0, 1, 1, 1}, move{2, 0, 2, 1, -2}, move{2, 1, 2, 1, -0.5})
	for weight, want := range []float64{-infinity, infinity} {
		s := kind(infer.MaxEnt, 1, 1)
		s.ActionPrior = []float64{1, float64(weight)}
		if got := solve(t, m, s, nil).V[0]; got != want {
			t.Errorf("with a weight of %d on the slower loss, the value is %v, want %v", weight, got, want)
		}
	}
}

func TestTheUpperBoundAllowsForAGambleThatPays(t *testing.T) {
	m := listed(t, move{0, 0, done, 1, 5}, move{0, 1, 1, 0.5, 0}, move{0, 1, 2, 0.5, 0}, move{1, 0, 1, 1, 2}, move{2, 0, 2, 1, -1})
	if got := solve(t, m, planning(1), nil).Result; *got.Value != infinity || got.Upper != nil && *got.Upper != infinity {
		t.Errorf("the value is %v; it and upper should be infinite", *got.Value)
	}
}
