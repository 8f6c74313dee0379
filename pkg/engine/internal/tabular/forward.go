package tabular

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// trajectories is a distribution q over trajectories: a start, a policy, and dynamics that are the true
// ones, or tilted by a rule towards the values that follow.
type trajectories struct {
	model   *mdp.Tabular
	horizon int
	start   []float64
	policy  policy
	steady  bool // every step has the same policy and dynamics

	tilt   bellman.Rule
	values *history // nil for the true dynamics

	logProb map[*mdp.Stage][]float64 // by row: Σ p log p, which under the true dynamics serves every step
}

// part is a fixed share of the states with sums of its own, so that the total is the same on any number
// of threads.
type part struct {
	decide       decider
	state        bellman.State
	next         []float64
	actions      []float64
	terms        terms
	logged, logs []float64 // the latest policy, and its logarithms
	_            [64]byte  // keeps two parts off one cache line
}

// forward returns q's distribution over the states at each step, row after row, and fills in sums unless
// it is nil.
func (q *trajectories) forward(ctx context.Context, sums *terms) ([]float64, error) {
	table := huge.Unset[float64](q.horizon * q.model.States.Count)
	return table, q.walk(ctx, sums, func(t int, now []float64) bool {
		copy(table[t*len(now):], now)
		return true
	})
}

// walk shows visit q's distribution over the states at each step, for as long as it asks for more.
func (q *trajectories) walk(ctx context.Context, sums *terms, visit func(t int, now []float64) (more bool)) error {
	const mostParts, leastStates = 4, 1024
	states := q.model.States.Count
	grain := max((states+mostParts-1)/mostParts, leastStates)
	parts := make([]part, (states+grain-1)/grain)
	for i := range parts {
		parts[i] = part{decide: q.policy(), state: bellman.State{Rule: q.tilt, Model: q.model}, next: make([]float64, states+1)}
		if sums != nil {
			parts[i].actions, parts[i].terms.prior = make([]float64, q.model.Actions.Count, q.model.Actions.Count+8), sums.prior
		}
	}
	if sums != nil && q.values == nil {
		q.logProb = map[*mdp.Stage][]float64{q.model.Base: rowLogProb(ctx, q.model.Base)}
		for _, g := range q.model.Steps {
			q.logProb[g] = rowLogProb(ctx, g)
		}
	}
	now, settled := slices.Clone(q.start), false
	var step terms
	var loop par.Loop
	for t := 0; t < q.horizon && ctx.Err() == nil && visit(t, now); t++ {
		if settled {
			if sums != nil {
				sums.add(step)
			}
			continue
		}
		loop.Run(states, grain, func(_, lo, hi int) {
			for s := lo; s < hi && (s%64 != 0 || ctx.Err() == nil); s++ {
				if now[s] > 0 {
					q.spread(&parts[lo/grain], t, s, now[s])
				}
			}
		})
		next := parts[0].next[:states]
		for _, part := range parts[1:] {
			floats.Add(next, part.next[:states])
			clear(part.next)
		}
		settled = q.steady && sameToLastDigits(now, next, q.horizon-t)
		copy(now, next)
		clear(parts[0].next)
		if sums != nil {
			step = closeStep(parts)
			sums.add(step)
		}
	}
	if sums != nil {
		sums.reward += expectation(now, q.model.Terminal)
		sums.observe(1, q.start, q.model.Initial)
	}
	return ctx.Err()
}

// sameToLastDigits reports whether a step from one distribution to the next shows that so many more would change no digit that
// matters. If it scales each mass by at most 1 ± δ, so does every later one.
func sameToLastDigits(now, next []float64, steps int) bool {
	most := bellman.LastDigits / float64(steps)
	return slices.EqualFunc(now, next, func(a, b float64) bool { return math.Abs(a-b) <= most*a })
}

// spread moves the mass of state s at step t to its successors.
func (q *trajectories) spread(p *part, t, s int, mass float64) {
	g, lo, hi := q.model.Pairs(t, s)
	if lo == hi {
		p.terms.reward += mass * q.model.Terminal[s]
		return
	}
	policy := p.decide(t, s)
	if p.actions != nil {
		p.decided(q.logProb[g], g, s, lo, mass, policy)
	}
	for i, chance := range policy {
		if chance == 0 {
			continue
		}
		pair, flow := lo+i, mass*chance
		from, to := g.Outcomes(pair)
		weights := g.Prob[from:to]
		if q.values != nil {
			weights = p.state.Posterior(g, pair, q.values.after(t))
			if p.actions != nil {
				p.terms.observe(flow, weights, g.Prob[from:to])
			}
		}
		if p.actions != nil && g.Bonus != nil {
			p.terms.reward += flow * floats.Dot(weights, g.Bonus[from:to])
		}
		scatter(p.next, g.Next[from:to], flow, weights)
	}
}

func scatter(mass []float64, next []int32, flow float64, weights []float64) {
	for k, weight := range weights[:len(next)] {
		mass[next[k]] += flow * weight
	}
}
