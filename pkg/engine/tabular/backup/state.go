package backup

import (
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// State backs up one state at a time, carefully. It keeps scratch space, so each goroutine needs its
// own, and a returned slice lasts until the next call. Every v has an entry for each state, then a 0.
type State struct {
	Rule
	Model *mdp.Tabular

	q, x []float64
}

// Worths returns r + γ v(s') for each outcome of a pair of g.
func (b *State) Worths(g *mdp.Stage, pair int, v []float64) []float64 {
	lo, hi := g.Outcomes(pair)
	b.x = slices.Grow(b.x[:0], hi-lo)[:hi-lo]
	for i, next := range g.Next[lo:hi] {
		b.x[i] = g.Reward[pair] + b.Discount*v[next]
		if g.Bonus != nil {
			b.x[i] += g.Bonus[lo+i]
		}
	}
	return b.x
}

// Q returns the value of a pair of g, given the next step's values v.
func (b *State) Q(g *mdp.Stage, pair int, v []float64) (q float64) {
	if b.Outcomes == Mean {
		q = Expect(g, pair, b.Discount, v)
	} else {
		lo, hi := g.Outcomes(pair)
		q = b.Reduce(g.Prob[lo:hi], b.Worths(g, pair, v))
	}
	if math.IsNaN(q) { // it risks an endless loss for an endless gain
		return math.Inf(-1)
	}
	return q
}

// Expect returns the expected reward of a pair of g plus discount times the expected v that follows.
func Expect(g *mdp.Stage, pair int, discount float64, v []float64) float64 {
	lo, hi := g.Outcomes(pair)
	sum, prob := 0.0, g.Prob[lo:hi]
	for i, next := range g.Next[lo:hi] {
		sum += prob[i] * v[next]
	}
	return g.Mean[pair] + discount*sum
}

// Posterior returns the tilted probability of each outcome of a pair of g; see [Rule.Tilt].
func (b *State) Posterior(g *mdp.Stage, pair int, v []float64) []float64 {
	lo, hi := g.Outcomes(pair)
	x := b.Worths(g, pair, v)
	b.Tilt(x, g.Prob[lo:hi], x)
	return x
}

// Policy returns the probability of each pair of state s at step t, in the order of [mdp.Tabular.Pairs],
// and the state's value. A greedy rule takes the first of the best actions.
func (b *State) Policy(t, s int, v []float64) (policy []float64, value float64) {
	g, lo, hi := b.Model.Pairs(t, s)
	if lo == hi {
		return nil, b.Model.Terminal[s]
	}
	b.q = slices.Grow(b.q[:0], hi-lo)[:hi-lo]
	q := b.q
	for i := range q {
		q[i] = b.Q(g, lo+i, v)
	}
	if b.Prior != nil {
		for i := range q {
			q[i] += b.priorWorth(s, g.Action[lo+i])
		}
	}
	top := slices.Max(q)
	if !b.Soft() || math.IsInf(top, 0) {
		best := firstBest(q, top)
		clear(q)
		q[best] = 1
		return q, top
	}
	sum := 0.0
	for i := range q {
		q[i] = (q[i] - top) / b.Temperature
	}
	vec.Exp(q, q)
	for _, weight := range q {
		sum += weight
	}
	for i := range q {
		q[i] /= sum
	}
	return q, top + b.Temperature*math.Log(sum)
}

// priorWorth returns τ log w, which a soft rule adds to Q.
func (b *State) priorWorth(s int, action int32) float64 {
	i := int(action)
	if actions := b.Model.Actions.Count; len(b.Prior) > actions {
		i += s * actions
	}
	return b.Temperature * math.Log(b.Prior[i])
}
