package stationary

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/linear"
)

// outward guesses values and a policy from the best state outwards, as in Dijkstra's algorithm. Outcomes that have
// no value yet are taken to be as good as staying put (McMahan and Gordon, 2005):
//
//	Q = (r + γ Σ_settled p v) / (1 - γ Σ_unsettled p)
//
// That is exact for deterministic costs. Elsewhere it gives a policy that heads the right way from every state, which
// policy iteration would find only a step at a time. With discount 1 the policy is sure to end.
type outward struct {
	*iteration
	paths   topology
	settled []bool
	heard   []uint8   // by pair: how many of its outcomes are settled, modulo 256
	best    []float64 // by state: the best offer so far
	heap    heap
	level   float64 // taken from every reward
}

func (it *iteration) guessOutwards() {
	it.use(outwardGuess)
	o := outward{iteration: it, paths: topology{problem: it.problem, meter: it.meter},
		settled: make([]bool, it.states+1), heard: make([]uint8, len(it.reward)), best: filled(int(it.states)+1, -infinity), heap: newHeap(int(it.states))}
	o.paths.invert()
	switch {
	case it.closed: // the goal is the best reward
		richest := floats.MaxIdx(it.reward)
		goal := o.paths.owner[richest]
		o.level, it.choice[goal] = it.reward[richest], int32(richest)
		o.settle(goal, 0)
	case it.rule.Discount < 1: // any reward may be a goal
		o.settled[it.states] = true
		o.seed()
	default:
		o.settle(it.states, 0)
	}
	for !o.heap.isEmpty() {
		o.settle(o.heap.pop())
	}
}

// seed values each state by itself. One that leads to a better state will hear from it in time, and need not wait in the heap.
func (o *outward) seed() {
	o.meter.For(int(o.states), o.size(), func(_, lo, hi int) {
		for pair := o.first[lo]; pair < o.first[hi]; pair++ {
			o.offer(o.paths.owner[pair], pair)
		}
	})
	for s := range o.states {
		own := o.best[s]
		if o.meter.Spend(1); finite(own) && !slices.ContainsFunc(o.reach(s), func(to int32) bool { return o.best[to] > own }) {
			o.heap.raise(s, own)
		}
	}
}

func (o *outward) settle(s int32, value float64) {
	o.v[s], o.settled[s] = linear.DoubleDouble{Hi: value}, true
	pairs := o.paths.into.From(s)
	o.meter.Spend(4 * len(pairs))
	for i, pair := range pairs {
		from := o.paths.owner[pair]
		if o.settled[from] {
			continue
		}
		// A long row is valued again only when the count doubles, which keeps the work near its length.
		if o.heard[pair]++; o.heard[pair] <= 8 || o.heard[pair]&(o.heard[pair]-1) == 0 {
			o.offer(from, pair)
		}
		if isLast := i+1 == len(pairs) || o.paths.owner[pairs[i+1]] != from; isLast && finite(o.best[from]) {
			o.heap.raise(from, o.best[from])
		}
	}
}

func (o *outward) offer(s, pair int32) {
	next, prob := o.outcomes(pair)
	discount, sum := o.rule.Discount, o.reward[pair]+o.priorOf(pair)-o.level
	var settled, moving float64
	for k, to := range next {
		if moving += prob[k]; o.settled[to] {
			sum, settled = sum+discount*prob[k]*o.v[to].Hi, settled+prob[k]
		}
		if o.bonus != nil && finite(o.bonus[int(o.start[pair])+k]) {
			sum += prob[k] * o.bonus[int(o.start[pair])+k]
		}
	}
	q := sum / (1 - discount + discount*settled)
	if discount == 1 { // of two ways to the same prize, the faster is better
		const haste = 1e-8
		q -= math.Abs(q) * min(haste*moving/settled, 0.5)
	}
	if finite(q) && q > o.best[s] {
		o.best[s], o.choice[s] = q, pair
	}
}
