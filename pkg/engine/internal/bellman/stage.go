package bellman

import (
	"context"
	"math"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// stage is a model's stage with what the rule derives from it.
type stage struct {
	*mdp.Stage
	blocks  []block
	derived bool

	// weight stands in for Prob: p e^(λ(bonus - origin)) for Exponential, bonus + (log p)/λ for Best.
	weight []float64
	origin []float64 // by row, for Exponential with bonuses
	excess []float64 // by row, likewise: the sum of its weights less 1, to full precision
	prior  []float64 // by pair: τ log w; nil for all 0

	// Where pairs share rows, each row is reduced once, in the runs between rowCuts.
	rowCuts             []int
	rowValue, rowEarned []float64
}

// block is a run of states whose pairs fit the first-level cache.
type block struct {
	*mdp.Stage
	lo, hi int        // its positions in Stage.First
	state  int        // the state at lo, if Stage.States is nil
	copied *pairCopy  // in a shortlist: the copy that Stage is
	tiles  *vec.Tiles // its rows, if they are tiled
}

// A larger block has less overhead, until its Q and its rows no longer stay in the cache between the passes over them.
const (
	blockPairs    = 512
	blockOutcomes = 8192
)

// fits reports whether the pairs of b's stage from from to to-1 are few enough for one block.
func (b *block) fits(from, to int32) bool {
	return to-from <= blockPairs && b.ownOutcomes(from, to) <= blockOutcomes
}

// ownOutcomes counts the outcomes of those pairs, which is none if pairs share their rows.
func (b *block) ownOutcomes(from, to int32) int {
	if b.Row != nil {
		return 0
	}
	return int(b.Start[to] - b.Start[from])
}

// cut splits n items into runs, each the longest that is not full, or else one item.
func cut(n int, full func(lo, hi int) bool) []int {
	cuts := []int{0}
	for lo := 0; lo < n; {
		lo += max(1, sort.Search(min(n-lo, blockPairs), func(i int) bool { return full(lo, lo+i+1) }))
		cuts = append(cuts, lo)
	}
	return cuts
}

// work counts the pairs and outcomes of b, at what they cost.
func (b *block) work() int {
	lo, hi := b.First[b.lo], b.First[b.hi]
	read := int(hi-lo) + b.ownOutcomes(lo, hi)
	if b.tiles != nil {
		return read / tileGain
	}
	return read
}

// rows returns the rows of g from lo on.
func rows(g *mdp.Stage, lo int) vec.Rows {
	return vec.Rows{Start: g.Start[lo:], Column: g.Next, Weight: g.Prob}
}

func (o *Operator) prepare(model *mdp.Stage) *stage {
	g := &stage{Stage: model, weight: model.Prob}
	whole := block{Stage: model}
	cuts := cut(len(g.First)-1, func(lo, hi int) bool { return !whole.fits(g.First[lo], g.First[hi]) })
	g.blocks = make([]block, len(cuts)-1)
	for i := range g.blocks {
		g.blocks[i] = block{Stage: model, lo: cuts[i], hi: cuts[i+1], state: cuts[i]}
	}
	if n := len(g.Start) - 1; g.Row != nil {
		g.rowCuts = cut(n, func(lo, hi int) bool { return g.Start[hi]-g.Start[lo] > blockOutcomes })
		g.rowValue, g.rowEarned = make([]float64, n), make([]float64, n)
	}
	o.survey(g)
	return g
}

// derive fills in what the rule needs of g's outcomes and pairs. That costs several sweeps, so it waits
// for the first, whose context can end it.
func (o *Operator) derive(g *stage) {
	if g == nil || g.derived {
		return
	}
	switch {
	case o.Outcomes == Best:
		o.scoreOutcomes(g)
	case o.tilts(g.Stage):
		o.tiltOutcomes(g)
	}
	if o.Prior != nil {
		o.spreadPrior(g)
	}
	g.derived = o.pass.ctx.Err() == nil
}

// each is par.For for as long as ctx lasts. It then collects the sizes that the workers have met.
func (o *Operator) each(ctx context.Context, n, grain int, body func(w *worker, lo, hi int)) {
	par.For(n, grain, func(worker, lo, hi int) {
		if ctx.Err() == nil {
			body(&o.workers[worker], lo, hi)
		}
	})
	for i := range o.workers {
		w := &o.workers[i]
		o.scale.outcome, o.scale.prior = max(o.scale.outcome, w.scale.outcome), max(o.scale.prior, w.scale.prior)
	}
}

func (o *Operator) scoreOutcomes(g *stage) {
	g.weight = huge.Unset[float64](len(g.Prob))
	o.each(o.pass.ctx, len(g.Prob), blockOutcomes, func(w *worker, lo, hi int) {
		vec.Log(g.weight[lo:hi], g.Prob[lo:hi])
		for k := lo; k < hi && o.Lambda != 1; k++ {
			g.weight[k] /= o.Lambda
		}
		if g.Bonus != nil {
			floats.Add(g.weight[lo:hi], g.Bonus[lo:hi])
		}
		w.scale.outcome = max(w.scale.outcome, RangeOf(g.weight[lo:hi]).Magnitude())
	})
}

func (o *Operator) tiltOutcomes(g *stage) {
	n := len(g.Start) - 1
	g.weight, g.origin, g.excess = huge.Unset[float64](len(g.Prob)), make([]float64, n), make([]float64, n)
	o.each(o.pass.ctx, n, blockPairs, func(_ *worker, lo, hi int) {
		for row := lo; row < hi; row++ {
			from, to := g.Start[row], g.Start[row+1]
			least, greatest := vec.Range(g.Bonus[from:to])
			origin, nearOne := centre(o.Lambda, least, greatest)
			g.origin[row] = origin
			for k := from; k < to; k++ {
				g.weight[k] = o.Lambda * (g.Bonus[k] - origin)
				if nearOne {
					g.excess[row] += g.Prob[k] * math.Expm1(g.weight[k])
				}
			}
		}
		from, to := g.Start[lo], g.Start[hi]
		vec.Exp(g.weight[from:to], g.weight[from:to])
		for k := from; k < to; k++ {
			g.weight[k] *= g.Prob[k]
		}
	})
}

func (o *Operator) spreadPrior(g *stage) {
	g.prior = huge.Make[float64](len(g.Action))
	actions := o.model.Actions.Count
	o.each(o.pass.ctx, len(g.First)-1, blockPairs, func(w *worker, lo, hi int) {
		for i := lo; i < hi; i++ {
			weights := o.PriorAt(actions, g.State(i))
			for pair := g.First[i]; pair < g.First[i+1]; pair++ {
				g.prior[pair] = weights[g.Action[pair]]
			}
		}
		prior := g.prior[g.First[lo]:g.First[hi]]
		vec.Log(prior, prior)
		for i := range prior {
			if prior[i] *= o.Temperature; !math.IsInf(prior[i], 0) {
				w.scale.prior = max(w.scale.prior, math.Abs(prior[i]))
			}
		}
	})
}
