package bellman

import (
	"math"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// pairCopy is one worker's part of a shortlist. Its Prob holds the rule's weights, and both its Reward
// and its Mean the reward that the rule adds. Rows that pairs share stay in the base stage.
type pairCopy struct {
	mdp.Stage
	pairs []int32 // the base stage's number for each pair
	rows  []int32 // the memory of Row, which must be nil unless rows are shared

	room struct{ states, pairs, outcomes int }
	_    [64]byte // keeps two workers off one cache line
}

// reset empties the copy, which then expects somewhat over its share of the whole.
func (c *pairCopy) reset(states, pairs, outcomes, workers int) {
	c.First, c.Start, c.Row = append(c.First[:0], 0), append(c.Start[:0], 0), nil
	c.Mean, c.pairs, c.rows, c.Next, c.Prob = c.Mean[:0], c.pairs[:0], c.rows[:0], c.Next[:0], c.Prob[:0]
	share := func(n int) int { return min(n, n/workers+n/workers/2) + 1 }
	c.room.states, c.room.pairs, c.room.outcomes = share(states), share(pairs), share(outcomes)
}

// extend returns x with n more elements, which are not set. If it must move, it gets room for at least expected:
// clearing all that would hold up a sweep, and a time limit with it.
func extend[T int32 | float64](x []T, n, expected int) []T {
	if len(x)+n > cap(x) {
		x = append(huge.Unset[T](max(expected, len(x)+len(x)/2+n))[:0], x...)
	}
	return x[:len(x)+n]
}

// within returns the pairs of b whose q is within margin of their state's top, and leaves in w.ends the
// position in that list where each state ends.
func (w *worker) within(b *block, q, top []float64, margin float64) []int32 {
	first := b.segments()
	w.kept, w.ends = huge.Resize(w.kept, len(q)+1), huge.Resize(w.ends, len(top))
	kept, ends, origin, n := w.kept, w.ends, first[0], 0
	for i, best := range top {
		floor := best - margin
		for pair := first[i]; pair < first[i+1]; pair++ {
			kept[n] = pair
			n += int(^math.Float64bits(q[pair-origin]-floor) >> 63) // a branch here would be a toss-up
		}
		ends[i] = int32(n)
	}
	return kept[:n]
}

// shorten adds to c the pairs of b that are within the new list's margin of top, while their rows are still
// in the cache, and returns their block. It spoils q.
func (o *Operator) shorten(w *worker, c *pairCopy, b *block, q, top []float64) block {
	kept, lo, firstPair := w.within(b, q, top, o.pass.filling.margin), len(c.First)-1, len(c.pairs)
	o.findRivals(b, q, kept)
	c.First = extend(c.First, len(top), c.room.states)
	for i, end := range w.ends {
		c.First[lo+1+i] = int32(firstPair) + end
	}
	c.pairs, c.Mean = extend(c.pairs, len(kept), c.room.pairs), extend(c.Mean, len(kept), c.room.pairs)
	c.Reward = c.Mean
	reward, mean, pairs := o.rewards(b.Stage), c.Mean[firstPair:], c.pairs[firstPair:]
	for i, pair := range kept {
		mean[i], pairs[i] = reward[pair], int32(b.original(int(pair)))
	}
	if b.Row == nil {
		c.copyRows(b, kept, o.weights(b.Stage))
	} else {
		c.rows = extend(c.rows, len(kept), c.room.pairs)
		for i, pair := range kept {
			c.rows[firstPair+i] = b.Row[pair]
		}
		c.Row = c.rows
	}
	return block{Stage: &c.Stage, lo: lo, hi: lo + len(top), state: b.state, copied: c}
}

// findRivals notes each state's best pair that is not kept, or that an earlier list left out.
func (o *Operator) findRivals(b *block, q []float64, kept []int32) {
	p, origin := &o.pass, b.First[b.lo]
	for _, pair := range kept {
		q[pair-origin] = math.Inf(-1)
	}
	rival := p.filling.rival[b.state:][:b.hi-b.lo]
	b.segments().Maxima(rival, q)
	if p.reading != nil {
		for i, earlier := range p.reading.rival[b.state:][:len(rival)] {
			rival[i] = max(rival[i], earlier+p.rise)
		}
	}
}

func (c *pairCopy) copyRows(b *block, pairs []int32, weight []float64) {
	first, at, outcomes := len(c.Start), len(c.Next), 0
	for _, pair := range pairs {
		outcomes += int(b.Start[pair+1] - b.Start[pair])
	}
	c.Start = extend(c.Start, len(pairs), c.room.pairs)
	c.Next, c.Prob = extend(c.Next, outcomes, c.room.outcomes), extend(c.Prob, outcomes, c.room.outcomes)
	for i, pair := range pairs {
		at += copyRow(c.Next[at:], c.Prob[at:], b.Next, weight, int(b.Start[pair]), int(b.Start[pair+1]))
		c.Start[first+i] = int32(at)
	}
}

// copyRow copies the outcomes from lo to hi-1, and returns their number. Calling copy costs more than a
// short row does, so that moves as a whole group, whose excess the next row overwrites.
func copyRow(toNext []int32, toWeight []float64, next []int32, weight []float64, lo, hi int) int {
	const group = 8
	if hi-lo <= group && lo+group <= len(next) && group <= len(toNext) {
		nexts, weights := [group]int32(next[lo:]), [group]float64(weight[lo:])
		*(*[group]int32)(toNext), *(*[group]float64)(toWeight) = nexts, weights
	} else {
		copy(toNext, next[lo:hi])
		copy(toWeight, weight[lo:hi])
	}
	return hi - lo
}

// original returns the number that a pair of b has in the model's own stage.
func (b *block) original(pair int) int {
	if b.copied != nil {
		return int(b.copied.pairs[pair])
	}
	return pair
}

// rewards returns what the rule adds to the reduction of each pair of g.
func (o *Operator) rewards(g *mdp.Stage) []float64 {
	if o.Outcomes == Mean {
		return g.Mean
	}
	return g.Reward
}

// weights returns what the rule reduces the outcomes of g with, which is the sweep's stage or a copy.
func (o *Operator) weights(g *mdp.Stage) []float64 {
	if own := o.pass.stage; g == own.Stage {
		return own.weight
	}
	return g.Prob
}
