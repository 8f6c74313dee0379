package stationary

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

// blocks is a ring of groups of states. A group's first state leads to the next group's with the chance
// that leave gives. Within a group the moves are permutations, so its states are visited alike, and the
// last action pays the group's number on average.
func blocks(rng *rand.Rand, size, actions int, leave []float64) *mdp.Tabular {
	shuffle := rng.Perm(size)
	return generate(len(leave)*size, actions, func(s, a int, to func(int, float64)) float64 {
		group, i, away := s/size, s%size, 0.0
		if i == 0 {
			away = leave[group]
			to((group+1)%len(leave)*size, away)
		}
		to(s, 0.25-away)
		to(group*size+(i+1)%size, 0.25)
		to(group*size+shuffle[i], 0.5)
		return float64(group+a+1-actions) + float64(2*i+1-size)/float64(size)
	})
}

func TestNearlySeparateBlocks(t *testing.T) {
	for _, rare := range []float64{1e-6, 1e-9, 1e-12, 1e-15} {
		for _, size := range []int{2, 30} {
			t.Run(fmt.Sprint(rare, size), func(t *testing.T) {
				// The time in a group is in inverse proportion to the chance of leaving it.
				shares := []float64{4.0 / 7, 2.0 / 7, 1.0 / 7}
				m := blocks(rand.New(rand.NewPCG(1, 1)), size, 2, []float64{rare, 2 * rare, 4 * rare})
				answer := verify(t, m, averaging(), append(filled(3*size, shares[1]+2*shares[2]), 0))
				got, err := LongRun(t.Context(), m, deterministic(m, answer.Choice))
				if err != nil {
					t.Fatal(err)
				}
				for s, share := range got {
					if want := shares[s/size] / float64(size); !near(share, want, 1e-12) {
						t.Fatalf("state %d has a share of %v, want %v", s, share, want)
					}
				}
				if mean := floats.Dot(got, answer.V[:len(got)]); math.Abs(mean) > tolerance+1e-12*magnitude(answer.V) {
					t.Errorf("the bias has a long-run mean of %v", mean)
				}
			})
		}
	}
}

// Two like actions earn log 2 a step, on a walk that drifts away from its only exit.
func TestEntropyOfAVeryLongEpisode(t *testing.T) {
	const states = 35
	m := generate(states, 2, func(s, _ int, to func(int, float64)) float64 {
		to(s-1, 0.25) // from the first state, that is done
		to(min(s+1, states-1), 0.75)
		return 0
	})
	answer, want := solve(t, m, kind(infer.MaxEnt, 1, 1), nil), make([]float64, states)
	for s := range want {
		want[s] = 2 * math.Ln2 * (math.Pow(3, float64(states-s)) - 1) // for the first step down from s
	}
	result, truth := answer.Result, floats.Dot(m.Initial, floats.CumSum(want, want))
	if result.Stop != infer.Converged || !(*result.Lower <= truth && truth <= *result.Upper) || *result.Upper-*result.Lower > 1e-10*truth {
		t.Errorf("%s between %v and %v, want %v", result.Stop, shown(result.Lower), shown(result.Upper), truth)
	}
}

func TestMaxEntOnIceIsSolvedOrUnbounded(t *testing.T) {
	seeded(t, 6, func(t *testing.T, rng *rand.Rand) {
		m, s := lake(rng, 16, 0.1), kind(infer.MaxEnt, 0.1, 1)
		j := counted(t.Context(), m, s, nil)
		switch result := j.answer.Result; {
		case result.Stop == infer.Unbounded:
		case result.Stop != infer.Converged || j.upper-j.lower > 1e-8*j.lower:
			t.Errorf("%s between %v and %v", result.Stop, j.lower, j.upper)
		default:
			p := listing{outcomes: make([][][]mdp.Outcome, m.States.Count), terminal: m.Terminal}
			v := j.answer.V
			if moved := floats.Distance(p.recurse(s, m, v, 1), v, math.Inf(1)); moved > tolerance+1e-12*magnitude(v) {
				t.Errorf("a backup moves the values by %v", moved)
			}
		}
	})
}

// The gain is proven by residuals and the shares are found by elimination, so each checks the other.
func TestRareOutcomesLeaveTheGainRight(t *testing.T) {
	seeded(t, 200, func(t *testing.T, rng *rand.Rand) {
		p, rare := draw(rng, 2+rng.IntN(7), []float64{0, 0, 0.1}[rng.IntN(3)], rng.NormFloat64), math.Pow(10, -6-6*rng.Float64())
		for _, row := range slices.Concat(p.outcomes...) {
			if len(row) > 1 && rng.IntN(2) == 0 {
				row[0].Prob, row[1].Prob = rare, row[0].Prob+row[1].Prob-rare
			}
		}
		m := p.model(t)
		answer := solve(t, m, averaging(), nil)
		shares, err := LongRun(t.Context(), m, deterministic(m, answer.Choice))
		if err != nil {
			t.Fatal(err)
		}
		result, earned := answer.Result, earnedBy(m, answer.Choice, shares)
		if result.Stop != infer.Converged || *result.Upper-*result.Lower > tolerance || !near(earned, *result.Value, tolerance) {
			t.Errorf("%s between %v and %v, earning %v", result.Stop, *result.Lower, *result.Upper, earned)
		}
	})
}

// Two regimes pay almost the same, so the gain is soon known. Over a long stay the difference adds up.
func TestBiasOfRegimesThatSeldomSwitch(t *testing.T) {
	const size, extra, rare = 40, 5e-9, 1e-9
	m := generate(2*size, 1, func(s, _ int, to func(int, float64)) float64 {
		for i := range size {
			to(s/size*size+i, (1-rare)/size)
		}
		to((s+size)%(2*size), rare)
		return 1 + extra*float64(s/size)
	})
	if v, want := solve(t, m, averaging(), nil).V, extra/rare/4; !near(v[0], -want, 1e-5) || !near(v[size], want, 1e-5) {
		t.Errorf("the biases are %v and %v, want ∓%v", v[0], v[size], want)
	}
}

// The walk drifts to either end, and crosses the middle once in 1e26 steps.
func TestGainOfADoubleWell(t *testing.T) {
	const states = 300
	m := generate(states, 1, func(s, _ int, to func(int, float64)) float64 {
		up := []float64{0.4, 0.6}[2*s/states]
		to(min(s+1, states-1), up)
		to(max(s-1, 0), 1-up)
		return float64(s)
	})
	verify(t, m, averaging(), append(filled(states, (states-1)/2.0), 0))
}

func TestShapedIceHasThePlainValuesLessThePotential(t *testing.T) {
	seeded(t, 4, func(t *testing.T, rng *rand.Rand) {
		const side = 20
		m := lake(rng, side, 0.1)
		potential := make([]float64, side*side+1)
		for s := range side * side {
			potential[s] = -math.Hypot(float64(side-1-s/side), float64(side-1-s%side))
		}
		want, shaped := solve(t, m, planning(1), nil).V, *m
		floats.Sub(want, potential)
		rewards := slices.Clone(m.Base.Mean)
		for s := range side * side {
			for pair := int(m.Base.First[s]); pair < int(m.Base.First[s+1]); pair++ {
				for k, hi := m.Base.Outcomes(pair); k < hi; k++ {
					rewards[pair] += m.Base.Prob[k] * (potential[m.Base.Next[k]] - potential[s])
				}
			}
		}
		shaped.Base = m.Base.WithRewards(rewards)
		got := solve(t, &shaped, planning(1), nil)
		if got.Result.Stop != infer.Converged {
			t.Errorf("%s: %s", got.Result.Stop, got.Result.Detail)
		}
		wantValues(t, "the value", got.V, want)
	})
}

// With one prize of 1, the exponential mean is a function of the chance of winning it.
func TestRiskOnIceFollowsTheChanceOfTheGoal(t *testing.T) {
	seeded(t, 4, func(t *testing.T, rng *rand.Rand) {
		m := lake(rng, 18, 0.15)
		chances := solve(t, m, planning(1), nil).V
		for _, lambda := range []float64{-1, 0.01, 1} {
			got, want := solve(t, m, kind(infer.Planning, lambda, 1), nil), slices.Clone(chances)
			for s, chance := range chances {
				want[s] = math.Log1p(chance*math.Expm1(lambda)) / lambda
			}
			if got.Result.Stop != infer.Converged {
				t.Errorf("λ = %v: %s", lambda, got.Result.Stop)
			}
			wantValues(t, "the value", got.V, want)
		}
	})
}

// The queue is seldom full, and only then has a cost. Shaping must not pass that off as part of the potential.
func TestShapingHidesNoRareCost(t *testing.T) {
	for _, states := range []int{8, 16, 40} {
		for _, byPair := range []bool{false, true} {
			p := &listing{outcomes: make([][][]mdp.Outcome, states), terminal: make([]float64, states), initial: make([]float64, states)}
			c := &hardCase{listing: p, potential: make([]float64, states), byPair: byPair}
			for s := range states {
				cost := -float64(s / (states - 1))
				p.outcomes[s] = [][]mdp.Outcome{
					{{State: s, Next: min(s+1, states-1), Prob: 0.1, Reward: cost}, {State: s, Next: max(s-1, 0), Prob: 0.9, Reward: cost}},
					{{State: s, Action: 1, Prob: 1, Reward: 10, Done: true}},
				}
				c.potential[s] = -0.37 * float64(s)
			}
			p.initial[0] = 1
			c.shape(1)
			result := solve(t, p.model(t), planning(1), nil).Result
			wantWithin(t, fmt.Sprint(states, " states"), result.Lower, result.Upper, 10)
			if result.Stop == infer.Unbounded || result.Stop != infer.Converged && !byPair {
				t.Errorf("%d states: %s", states, result.Stop)
			}
		}
	}
}

// The queue is long enough for its policy to be improved part by part.
func TestALongQueueIsAFixedPoint(t *testing.T) {
	m, s := service(12_000), planning(0.9999)
	answer := solve(t, m, s, nil)
	p := listing{outcomes: make([][][]mdp.Outcome, m.States.Count), terminal: m.Terminal}
	if moved := floats.Distance(p.recurse(s, m, answer.V, 1), answer.V, math.Inf(1)); answer.Result.Stop != infer.Converged || moved > 1e-9 {
		t.Errorf("%s, and a backup moves the values by %v", answer.Result.Stop, moved)
	}
}

// Shaping by outcome adds the same to every episode's return, so it commutes with any attitude to risk.
func TestShapingUnderRisk(t *testing.T) {
	seeded(t, 60, func(t *testing.T, rng *rand.Rand) {
		p := draw(rng, 2+rng.IntN(8), 0.15, func() float64 { return 0 })
		c, s := &hardCase{listing: p, potential: make([]float64, len(p.outcomes)+1)}, kind(infer.Planning, rng.NormFloat64(), 1)
		for state, rows := range p.outcomes {
			if c.potential[state] = -rng.Float64(); rows != nil { // so that quitting beats any loop
				rows[len(rows)-1] = []mdp.Outcome{{State: state, Action: len(rows) - 1, Prob: 1, Reward: rng.Float64(), Done: true}}
			}
		}
		want := solve(t, p.model(t), s, nil).V
		floats.Sub(want, c.potential)
		c.shape(1)
		verify(t, p.model(t), s, want)
	})
}

// Each walk drifts away from its way down to the next, so the last is reached only after some 1e100 steps.
func TestBiasOfWalksThatAreSeldomLeft(t *testing.T) {
	const length, layers = 280, 3
	ups, downs := []float64{0.3, 0.35, 0.4}, []float64{0.15, 0.15, 0.25}
	reward := func(s, a int) float64 { return math.Sin(float64(s%length)/3) + 0.1*float64(s/length-a) }
	m := generate(length*layers+1, 3, func(s, a int, to func(int, float64)) float64 {
		if s--; s < 0 {
			to(0, 1)
			return -2
		}
		x, up := s%length, s+1
		if x == length-1 {
			up = s
		}
		to(1+up, ups[a])
		to(1+s, 1-ups[a]-downs[a])
		to([]int{max(0, 1+s-length), s}[min(x, 1)], downs[a])
		return reward(s, a)
	})
	answer := solve(t, m, averaging(), nil)
	if answer.Result.Stop != infer.Converged || !near(*answer.Result.Value, -2, tolerance) {
		t.Fatalf("%s with %v", answer.Result.Stop, *answer.Result.Value)
	}
	want := 0.0
	for layer := range layers {
		fall := 0.0 // the bias that is earned on the way down by one state
		for x := length - 1; x >= 0; x-- {
			s := layer*length + x
			a := int(m.Base.Action[answer.Choice[1+s]])
			fall = (reward(s, a) + 2 + ups[a]*fall) / downs[a]
		}
		if want += fall; !near(answer.V[1+layer*length], want, 1e-6*want) {
			t.Errorf("walk %d starts with a bias of %v, want %v", layer, answer.V[1+layer*length], want)
		}
	}
}

// Rewards far below the temperature are worth what the prior, as a policy, earns.
func TestAPriorLeavesFaintValuesTheirDigits(t *testing.T) {
	seeded(t, 24, func(t *testing.T, rng *rand.Rand) {
		m := garnet(rng, []int{5, smallModel + 12}[rng.IntN(2)], 3, 2, 0.1)
		rewards := slices.Clone(m.Base.Mean)
		floats.Scale(1e-14, rewards)
		m.Base = m.Base.WithRewards(rewards)
		s := kind(infer.MaxEnt, 10, []float64{0.9, 1}[rng.IntN(2)])
		s.Tolerance, s.ActionPrior = 1e-24, [][]float64{{0.2, 0.7, 0.1}, {1e-30, 1, 0}}[rng.IntN(2)]
		plain := planning(s.Discount)
		plain.Tolerance = s.Tolerance
		want, err := Evaluate(t.Context(), m, plain, slices.Repeat(s.ActionPrior, m.States.Count))
		if err != nil {
			t.Fatal(err)
		}
		if got := solve(t, m, s, nil); got.Result.Stop != infer.Converged || floats.Distance(got.V, want.V, math.Inf(1)) > 2*s.Tolerance {
			t.Errorf("%s with %v, want %v", got.Result.Stop, got.V[0], want.V[0])
		}
	})
}
