package stationary

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// done stands for the end of the episode in a generated row.
const done = -1

// generate builds a model from each pair's reward and outcomes. A pair with none is not allowed.
func generate(states, actions int, row func(s, a int, to func(next int, prob float64)) (reward float64)) *mdp.Tabular {
	g := &mdp.Stage{First: []int32{0}, Start: []int32{0}}
	ends := false
	for s := range states {
		for a := range actions {
			reward := row(s, a, func(next int, prob float64) {
				landing := next
				if next == done {
					next, landing, ends = states, s, true
				}
				g.Next, g.Landing, g.Prob = append(g.Next, int32(next)), append(g.Landing, int32(landing)), append(g.Prob, prob)
			})
			g.Action, g.Reward, g.Start = append(g.Action, int32(a)), append(g.Reward, reward), append(g.Start, int32(len(g.Next)))
		}
		g.First = append(g.First, int32(len(g.Action)))
	}
	if !ends {
		g.Landing = nil
	}
	m, err := mdp.NewTabular(mdp.Tabular{States: mdp.Labels{Count: states}, Actions: mdp.Labels{Count: actions}, Base: g})
	if err != nil {
		panic(err)
	}
	return m
}

// garnet has random successors, so it mixes fast. Each step ends the episode with probability leak.
func garnet(rng *rand.Rand, states, actions, successors int, leak float64) *mdp.Tabular {
	weights := make([]float64, successors)
	return generate(states, actions, func(_, _ int, to func(int, float64)) float64 {
		total := 0.0
		for k := range weights {
			weights[k] = rng.ExpFloat64()
			total += weights[k]
		}
		for _, w := range weights {
			to(rng.IntN(states), (1-leak)*w/total)
		}
		if leak > 0 {
			to(done, leak)
		}
		return rng.Float64()
	})
}

// neighbour returns the cell up, right, down or left of s in a square, or s at its edge.
func neighbour(side, s, direction int) int {
	y, x := s/side+[]int{-1, 0, 1, 0}[direction%4], s%side+[]int{0, 1, 0, -1}[direction%4]
	return min(max(y, 0), side-1)*side + min(max(x, 0), side-1)
}

// grid is a slippery square with uneven costs, walls on a tenth of its cells and one free goal.
func grid(rng *rand.Rand, side, goal int, slip float64) *mdp.Tabular {
	wall, cost := make([]bool, side*side), make([]float64, side*side)
	for s := range wall {
		wall[s], cost[s] = s != goal && rng.Float64() < 0.1, 0.5+rng.Float64()
	}
	return generate(side*side, 4, func(s, a int, to func(int, float64)) float64 {
		if s == goal {
			to(s, 1)
			return 0
		}
		for turn, prob := range []float64{1 - 2*slip, slip, 0, slip} {
			if next := neighbour(side, s, a+turn); wall[next] {
				to(s, prob)
			} else {
				to(next, prob)
			}
		}
		return -cost[s]
	})
}

// lake is a square of ice with holes, on which only reaching the far corner pays.
func lake(rng *rand.Rand, side int, holes float64) *mdp.Tabular {
	hole := make([]bool, side*side)
	for s := range hole {
		hole[s] = s > 0 && rng.Float64() < holes
	}
	return generate(side*side, 4, func(s, a int, to func(int, float64)) float64 {
		if goal := s == side*side-1; goal || hole[s] {
			to(done, 1)
			return map[bool]float64{true: 1}[goal]
		}
		for _, turn := range []int{0, 1, 3} {
			to(neighbour(side, s, a+turn), 1.0/3)
		}
		return 0
	})
}

// inventory orders stock against Poisson demand. Its many pairs share one row for each level of stock.
func inventory(levels int) *mdp.Tabular {
	demand := distuv.Poisson{Lambda: 0.26 * float64(levels)}
	chance := make([]float64, levels)
	for sold := range chance {
		chance[sold] = demand.Prob(float64(sold))
	}
	return generate(levels, levels, func(s, order int, to func(int, float64)) float64 {
		stock, left, rest := s+order, 0.0, 1.0
		if stock >= levels {
			return 0
		}
		for level := 1; level <= stock; level++ {
			to(level, chance[stock-level])
			left, rest = left+chance[stock-level]*float64(level), rest-chance[stock-level]
		}
		to(0, max(rest, 0))
		return 8*(float64(stock)-left) - 0.5*left - 2*float64(order) - 20*float64(min(order, 1))
	})
}

// service chooses the rate of a nearly balanced queue, which mixes slowly.
func service(states int) *mdp.Tabular {
	return generate(states, 4, func(s, a int, to func(int, float64)) float64 {
		rate := []float64{0.306, 0.406, 0.456, 0.556}[a]
		to(max(s-1, 0), rate)
		to(s, 0.58-rate)
		to(min(s+1, states-1), 0.42)
		return -40*math.Pow(float64(s)/float64(states), 2) - 3*rate*rate
	})
}

// river pays a little for drifting down to its mouth, and much for swimming up to its source. No state
// can be stayed in for sure, so nothing marks the goal but its reward.
func river(states int) *mdp.Tabular {
	return generate(states, 2, func(s, a int, to func(int, float64)) float64 {
		up := []float64{0.01, 0.7}[a]
		to(min(s+1, states-1), up)
		to(max(s-1, 0), 1-up)
		return map[int]float64{0: 0.001, states - 1: 1}[s]
	})
}

// forest grows older until it is cut or burns, so every state leads to the first.
func forest(states int) *mdp.Tabular {
	return generate(states, 2, func(s, cut int, to func(int, float64)) float64 {
		if cut == 1 {
			to(0, 1)
			return math.Pow(float64(s), 1.2)
		}
		to(0, 0.001)
		to(min(s+1, states-1), 0.999)
		return 0
	})
}

// corridor is a walk to its far end, which is fair at a cost of 1 a step and drifts there at a cost of 2.
func corridor(states int) *mdp.Tabular {
	return generate(states, 2, func(s, a int, to func(int, float64)) float64 {
		forward := []float64{0.5, 0.6}[a]
		to(s-1, forward) // from the first state, that is done
		to(min(s+1, states-1), 1-forward)
		return -1 - float64(a)
	})
}

// ruin is a gambler's walk, in which the first action is an unfair bet and the second a fair one.
func ruin(states int) *mdp.Tabular {
	return generate(states, 2, func(s, a int, to func(int, float64)) float64 {
		if s == 0 || s == states-1 {
			to(done, 1)
			return float64(min(s, 1))
		}
		win := []float64{0.4, 0.5}[a]
		to(s+1, win)
		to(s-1, 1-win)
		return 0
	})
}

// freeCycles has cycles of five states that cost nothing, and costly jumps towards a prize in the first.
func freeCycles(rng *rand.Rand, states int) *mdp.Tabular {
	return generate(states, 2, func(s, jump int, to func(int, float64)) float64 {
		switch {
		case jump == 0:
			to(s/5*5+(s+1)%5, 1)
			return 0
		case s < 5:
			to(done, 1)
			return 100
		}
		to(rng.IntN(s), 0.5)
		to(min(s+rng.IntN(20), states-1), 0.5)
		return -rng.Float64()
	})
}

// ladder has rungs of two states that can swap for ever. Each rung is seen to be an end component
// only once the one below it has been.
func ladder(states int) *mdp.Tabular {
	states -= states % 2
	return generate(states, 2, func(s, climb int, to func(int, float64)) float64 {
		switch {
		case climb == 0:
			to(s^1, 1)
			return 0
		case s < 2:
			to(done, 1)
			return 1
		}
		to(s-2, 0.9)
		to(min(s+2, states-1), 0.1)
		return 0
	})
}

// periodic goes round a hundred layers, to random states of the next.
func periodic(rng *rand.Rand, states int) *mdp.Tabular {
	width := states / 100
	return generate(states, 2, func(s, _ int, to func(int, float64)) float64 {
		for range 2 {
			to((s/width+1)%100*width+rng.IntN(width), 0.5)
		}
		return rng.Float64()
	})
}

// multichain has closed groups of ten states in its first half, and a second half that leads anywhere.
func multichain(rng *rand.Rand, states int) *mdp.Tabular {
	return generate(states, 2, func(s, _ int, to func(int, float64)) float64 {
		first, width := s/10*10, 10
		if s >= states/2 {
			first, width = 0, states
		}
		for range 2 {
			to(first+rng.IntN(width), 0.5)
		}
		return rng.Float64()
	})
}

// meadow is a slippery square with random rewards, so that many spots are worth staying near.
func meadow(rng *rand.Rand, states int) *mdp.Tabular {
	side := int(math.Sqrt(float64(states)))
	return generate(side*side, 4, func(s, a int, to func(int, float64)) float64 {
		for turn, prob := range []float64{0.8, 0.1, 0, 0.1} {
			to(neighbour(side, s, a+turn), prob)
		}
		return rng.Float64()
	})
}

// gambler stakes up to 50 on an unfair coin, to reach a goal before ruin.
func gambler(states int) *mdp.Tabular {
	const win = 0.497
	return generate(states, 50, func(s, a int, to func(int, float64)) float64 {
		switch stake := a + 1; {
		case a == 0 && (s == 0 || s == states-1):
			to(done, 1)
			return float64(min(s, 1))
		case stake <= min(s, states-1-s):
			to(s+stake, win)
			to(s-stake, 1-win)
		}
		return 0
	})
}

// replacement has a machine that wears by up to three steps, costs more as it does, and can be replaced.
func replacement(states int) *mdp.Tabular {
	return generate(states, 2, func(s, replace int, to func(int, float64)) float64 {
		for wear, prob := range []float64{0.22, 0.27, 0.31, 0.2} {
			to(min(s*(1-replace)+wear, states-1), prob)
		}
		return []float64{-10 * float64(s) / float64(states), -0.3 * float64(states)}[replace]
	})
}
