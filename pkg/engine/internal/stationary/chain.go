package stationary

import (
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/linear"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// A policy is a slice that gives each pair of a model its probability.

// deterministic returns the policy that takes each state's chosen pair.
func deterministic(m *mdp.Tabular, choice []int32) []float64 {
	policy := huge.Make[float64](len(m.Base.Action))
	for s := range int32(m.States.Count) {
		if m.Base.First[s] < m.Base.First[s+1] {
			policy[choice[s]] = 1
		}
	}
	return policy
}

// policyAt returns the policy that rule follows at the values v.
func policyAt(work *meter.Meter, m *mdp.Tabular, rule bellman.Rule, v []float64) []float64 {
	g, careful := m.Base, bellman.States(m, rule)
	policy := huge.Make[float64](len(g.Action))
	work.For(m.States.Count, int(g.Survey().Outcomes), func(worker, lo, hi int) {
		for s := lo; s < hi; s++ {
			own, _ := careful[worker].Policy(0, s, v)
			copy(policy[g.First[s]:], own)
		}
	})
	return policy
}

// source is a model to be solved, with the rounding that went into it if it was derived from another.
type source struct {
	*mdp.Tabular
	rounding    float64   // of its probabilities, as a share of each
	doubt       []float64 // by pair: of its reward; may be nil
	widestDoubt float64
	noise       rewardNoise // of the model that it came from
}

// paying returns a chain with other rewards, and none at its end.
func (m source) paying(reward func(state int) float64) source {
	paid, rewards := *m.Tabular, make([]float64, len(m.Base.Action))
	for s, pair := range m.Base.First[:m.States.Count] {
		if pair < m.Base.First[s+1] {
			rewards[pair] = reward(s)
		}
	}
	paid.Base, paid.Terminal = m.Base.WithRewards(rewards), make([]float64, len(m.Terminal))
	return source{Tabular: &paid, rounding: m.rounding}
}

// follow is mix for evaluating a policy. With discount 1, mean rewards would hide that they are shaped.
func follow(work *meter.Meter, m *mdp.Tabular, policy []float64, discount float64) source {
	if discount < 1 {
		return mix(work, m, policy, false)
	}
	chain := mix(work, m, policy, m.Base.Bonus != nil)
	chain.noise = noiseOf(m.Base)
	return chain
}

// mix returns the model in which each state's one action is to follow policy. With byOutcome, each outcome keeps
// its own reward.
func mix(work *meter.Meter, m *mdp.Tabular, policy []float64, byOutcome bool) source {
	n, from := m.States.Count, m.Base
	room := 0
	for s := range n {
		outcomes := 0
		for pair := int(from.First[s]); pair < int(from.First[s+1]); pair++ {
			if lo, hi := from.Outcomes(pair); policy[pair] > 0 {
				outcomes += hi - lo
			}
		}
		work.Spend(1)
		room += min(outcomes, n+1)
	}
	room = min(room, len(from.Next)) // pairs that share rows may well share successors
	g := &mdp.Stage{First: make([]int32, 1, n+1), Start: make([]int32, 1, n+1), Next: huge.Unset[int32](room)[:0], Prob: huge.Unset[float64](room)[:0]}
	chain, placeOf, mixed := source{Tabular: &mdp.Tabular{States: m.States, Initial: m.Initial, Terminal: m.Terminal, Base: g}}, make([]int32, n+1), 0
	for s := range n {
		first, pairs := int32(len(g.Next)), 0
		var mean netSum
		for pair := int(from.First[s]); pair < int(from.First[s+1]); pair++ {
			share := policy[pair]
			if !(share > 0) {
				continue
			}
			pairs++
			mean.add(share * from.Reward[pair])
			lo, hi := from.Outcomes(pair)
			work.Spend(1 + hi - lo)
			for k := lo; k < hi; k++ {
				to, weight := from.Next[k], share*from.Prob[k]
				if from.Bonus != nil {
					mean.add(weight * from.Bonus[k])
				}
				switch at := placeOf[to]; {
				case weight == 0:
				case at >= first && int(at) < len(g.Next) && g.Next[at] == to && (!byOutcome || g.Bonus[at] == outcomeReward(from, pair, k).sum):
					g.Prob[at] += weight
				default:
					if placeOf[to], g.Next, g.Prob = int32(len(g.Next)), append(g.Next, to), append(g.Prob, weight); byOutcome {
						g.Bonus = append(g.Bonus, outcomeReward(from, pair, k).sum)
					}
				}
			}
		}
		if pairs > 0 {
			reward, doubt := mean.net()
			g.Action, g.Start, g.Mean, chain.doubt = append(g.Action, 0), append(g.Start, int32(len(g.Next))), append(g.Mean, reward), append(chain.doubt, doubt)
		}
		g.First, mixed = append(g.First, int32(len(g.Action))), max(mixed, pairs)
	}
	if g.Reward = g.Mean; byOutcome {
		g.Reward = make([]float64, len(g.Mean))
	}
	if slices.Contains(g.Next, int32(n)) {
		g.Landing = g.Next
	}
	chain.rounding, chain.widestDoubt = 2*unit*float64(mixed), magnitude(chain.doubt)
	return chain
}

// fillMatrix sets a to the system of the chosen pairs, with this discount and leak. A state with none ends.
func fillMatrix(work *meter.Meter, a *linear.Matrix, g *mdp.Stage, choice []int32, discount, leak float64) {
	n := len(choice)
	a.Reset(n, int(min(g.Survey().LongestRows, math.MaxInt32)))
	for s, pair := range choice {
		if pair < 0 {
			a.EndRow(1)
			continue
		}
		lo, hi := g.Outcomes(int(pair))
		work.Spend(1 + hi - lo)
		ending := 0.0
		for k := lo; k < hi; k++ {
			if to := g.Next[k]; int(to) == n {
				ending += discount * g.Prob[k]
			} else if int(to) != s {
				a.Add(to, discount*g.Prob[k])
			}
		}
		a.EndRow(leak + ending)
	}
}
