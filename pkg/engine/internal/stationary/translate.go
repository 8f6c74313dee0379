package stationary

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// netSum adds up rewards, and gives exactly 0 where they cancel to within rounding. With discount 1 a fair
// bet must not pass for a profit of 1e-17 a step, which is unbounded.
type netSum struct{ sum, gross, terms float64 }

func (n *netSum) add(x float64) {
	if x != 0 {
		n.sum, n.gross, n.terms = n.sum+x, n.gross+math.Abs(x), n.terms+1
	}
}

// addDifference adds x - y, which carries the rounding of both unless they are equal.
func (n *netSum) addDifference(x, y float64) {
	if x != y {
		n.add(x - y)
		n.gross += math.Abs(x) + math.Abs(y)
	}
}

func (n *netSum) rounding() float64 { return 2 * unit * n.terms * n.gross }

func (n *netSum) cancels() bool { return math.Abs(n.sum) <= n.rounding() }

// net returns the sum, and a bound on its rounding.
func (n *netSum) net() (sum, doubt float64) {
	if n.cancels() {
		return 0, 0
	}
	return n.sum, n.rounding()
}

// outcomeReward returns what outcome k of a pair pays.
func outcomeReward(g *mdp.Stage, pair, k int) (reward netSum) {
	if reward.add(g.Reward[pair]); g.Bonus != nil {
		reward.add(g.Bonus[k])
	}
	return reward
}

// translate returns the problem that a model poses under the solver's rule. It shares the model's memory where it can.
func (s solver) translate(m source, prior []float64) *problem {
	g := m.Base
	p := &problem{states: int32(m.States.Count), first: g.First, start: g.Start, next: g.Next, prob: g.Prob,
		reward: g.Mean, doubt: m.doubt, terminal: m.Terminal, entry: int32(floats.MaxIdx(m.Initial))}
	if s.rule.Outcomes == bellman.Exponential {
		p.reward, p.bonus = g.Reward, g.Bonus
	}
	if g.Row != nil {
		s.writeOutRows(p, g)
	}
	if s.rule.Outcomes == bellman.Mean && g.Bonus != nil {
		s.expectRewards(p, g, nil)
	}
	if prior != nil {
		s.addPrior(p, m.Tabular, prior)
	}
	return p
}

// writeOutRows gives each pair a copy of the row that it shares.
func (s solver) writeOutRows(p *problem, g *mdp.Stage) {
	outcomes, shared := int(g.Survey().Outcomes), p.bonus
	start, next, prob := huge.Make[int32](len(g.Action)+1), huge.Make[int32](outcomes), huge.Make[float64](outcomes)
	if p.start, p.next, p.prob = start, next, prob; shared != nil {
		p.bonus = huge.Make[float64](outcomes)
	}
	at := int32(0)
	for pair, row := range g.Row {
		at += g.Start[row+1] - g.Start[row]
		start[pair+1] = at
	}
	s.meter.For(len(g.Row), outcomes+len(g.Row), func(_, lo, hi int) {
		for pair := lo; pair < hi; pair++ {
			from := g.Start[g.Row[pair]]
			for k := start[pair]; k < start[pair+1]; k, from = k+1, from+1 {
				if next[k], prob[k] = g.Next[from], g.Prob[from]; shared != nil {
					p.bonus[k] = shared[from]
				}
			}
		}
	})
}

// expectRewards averages the rewards of each pair's outcomes, less any differences of p's potential. With one,
// isIdle says which outcomes then pay nothing.
func (s solver) expectRewards(p *problem, g *mdp.Stage, isIdle func(from, to int32, reward netSum) bool) {
	p.reward, p.doubt = huge.Make[float64](len(g.Action)), huge.Make[float64](len(g.Action))
	s.meter.For(int(p.states), 2*p.size(), func(_, first, end int) {
		for state := first; state < end; state++ {
			for pair := int(g.First[state]); pair < int(g.First[state+1]); pair++ {
				var mean netSum
				carried := 0.0
				for k, hi := g.Outcomes(pair); k < hi; k++ {
					paid := outcomeReward(g, pair, k)
					reward, doubt := paid.net()
					if p.potential != nil && p.potential[g.Next[k]] != p.potential[state] {
						idle := isIdle(int32(state), g.Next[k], paid)
						paid.addDifference(p.potential[g.Next[k]], p.potential[state])
						if reward, doubt = paid.sum, paid.rounding(); idle {
							reward, doubt = 0, 0
						} else if paid.cancels() {
							reward, doubt = 0, 2*doubt
						}
					}
					mean.add(g.Prob[k] * reward)
					carried += g.Prob[k] * doubt
				}
				if p.reward[pair], p.doubt[pair] = mean.net(); math.Abs(mean.sum) <= carried+s.shaping.narrowing*mean.gross {
					p.reward[pair], p.doubt[pair] = 0, 0
					if p.potential != nil {
						p.doubt[pair] = 2 * carried
					}
				} else if p.reward[pair] != 0 {
					p.doubt[pair] += carried
				}
			}
		}
	})
}

// addPrior gives each pair what its weight in the prior is worth. A weight of 0 bars it, as a reward of -Inf does.
func (s solver) addPrior(p *problem, m *mdp.Tabular, prior []float64) {
	rule := s.rule
	rule.Prior, p.prior, p.reward = prior, huge.Make[float64](len(p.reward)), slices.Clone(p.reward)
	for state := range p.states {
		for pair, hi := p.pairs(state); pair < hi; pair++ {
			s.meter.Spend(4)
			if p.prior[pair] = rule.PriorWorth(m.Actions.Count, int(state), m.Base.Action[pair]); !finite(p.prior[pair]) {
				p.reward[pair] = -infinity
			}
		}
	}
}

// likeliestPaths poses MAP inference, which chooses its outcomes, as planning in the deterministic problem that
// has an action for each, with reward r + (log p)/λ.
func (s solver) likeliestPaths(m *mdp.Tabular, lambda float64) *problem {
	g, p := m.Base, &problem{}
	outcomes := int(min(g.Survey().Outcomes, int64(m.States.Count)*int64(m.States.Count+1)))
	p.reset(m.States.Count, outcomes, outcomes, false)
	placeOf := make([]int32, m.States.Count+1) // by next state: the pair that last led there
	for state := range p.states {
		for pair := g.First[state]; pair < g.First[state+1]; pair++ {
			lo, hi := g.Outcomes(int(pair))
			s.meter.Spend(4 * (hi - lo))
			for k := lo; k < hi; k++ {
				score, to := outcomeReward(g, int(pair), k), g.Next[k]
				score.add(math.Log(g.Prob[k]) / lambda)
				reward, doubt := score.net()
				switch at := placeOf[to]; {
				case at < p.first[state] || int(at) == len(p.next) || p.next[at] != to:
					placeOf[to] = int32(len(p.next))
					p.addOutcome(to, 1)
					p.addPair(pair, reward, doubt)
				case reward > p.reward[at]:
					p.origin[at], p.reward[at], p.doubt[at] = pair, reward, doubt
				}
			}
		}
		p.addState()
	}
	p.terminal, p.entry = m.Terminal, int32(floats.MaxIdx(m.Initial))
	return p
}

// pose returns the job's problem, and the solver for it.
func (j *job) pose() (s solver, p *problem) {
	if s = j.solver; s.rule.Outcomes == bellman.Best {
		s.rule = bellman.Rule{Discount: s.rule.Discount}
		return s, s.likeliestPaths(j.model.Tabular, j.ownRule.Lambda)
	}
	if p = s.translate(j.model, j.ownRule.Prior); !s.rule.Soft() && s.rule.Discount == 1 {
		s.unshape(p, j.model.Base)
	}
	return s, p
}

// pairsOf turns a policy of p into one of the model.
func (j *job) pairsOf(p *problem, choice []int32) []int32 {
	for s, pair := range choice {
		if pair == p.first[s+1] {
			choice[s] = -1
		} else if p.origin != nil {
			choice[s] = p.origin[pair]
		}
	}
	return choice
}
