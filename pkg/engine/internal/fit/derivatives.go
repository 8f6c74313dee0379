package fit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// derivatives are those of the log likelihood at a point. Write g for a pair's scores, n for its count and N for its state's.
type derivatives struct {
	*point
	slopes [][]float64 // like values: ∂V/∂w, by state and then by feature

	chances, scores []float64 // of the observed states' pairs, in order; scores then by feature

	gradient []float64
	fisher   *mat.SymDense // Σ N Cov(g): the expected information
	outer    *mat.SymDense // Σ n g gᵀ
	contrast *mat.SymDense // Σ N Cov(g) under a uniform choice: what the data could tell, whatever was chosen
	reach    []float64     // by feature: its largest score
}

// differentiate uses that ∂V/∂w is the policy's value with the feature as its reward (Rust, 1987). It takes over the
// memory of before, which may be nil.
func (x *point) differentiate(ctx context.Context, before *derivatives) (d *derivatives, err error) {
	features := len(x.weights)
	d = &derivatives{point: x, gradient: make([]float64, features), reach: make([]float64, features),
		fisher: mat.NewSymDense(features, nil), outer: mat.NewSymDense(features, nil), contrast: mat.NewSymDense(features, nil)}
	switch {
	case !x.endless():
		d.sweepFeatures(ctx)
	case !d.solveFeatures(before):
		err = d.evaluateFeatures(ctx, before)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	first := make([]int, len(x.visits)+1)
	for i, v := range x.visits {
		first[i+1] = first[i] + len(v.counts)
	}
	if before != nil {
		d.chances, d.scores = before.chances, before.scores
	}
	d.chances, d.scores = huge.Resize(d.chances, first[len(x.visits)]), huge.Resize(d.scores, first[len(x.visits)]*features)
	x.each(ctx, len(x.visits), func(c *chooser, i int) {
		c.choose(x.visits[i].t, x.visits[i].state)
		c.score(d.slopes[x.visits[i].t])
		for k, q := range c.q {
			if math.IsInf(q, -1) { // no weight can change that
				clear(c.scores[k*features:][:features])
			}
		}
		copy(d.chances[first[i]:], c.policy)
		copy(d.scores[first[i]*features:], c.scores)
	})
	for i, v := range x.visits {
		if i%16 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		for k, n := range v.counts {
			g := d.scores[(first[i]+k)*features:][:features]
			addOuter(d.fisher, v.total*d.chances[first[i]+k], g)
			addOuter(d.contrast, v.total/float64(len(v.counts)), g)
			addOuter(d.outer, n, g)
			for k, score := range g {
				d.gradient[k], d.reach[k] = d.gradient[k]+n*score, max(d.reach[k], math.Abs(score))
			}
		}
	}
	return d, ctx.Err()
}

// addOuter adds weight × g gᵀ to sum. It is called for every pair, where SymRankOne's checks would cost more than its work.
func addOuter(sum *mat.SymDense, weight float64, g []float64) {
	data := sum.RawSymmetric().Data
	for k := 0; k < len(g) && weight != 0; k++ {
		row, scale := data[k*len(g):][:len(g)], weight*g[k]
		for l := k; l < len(g); l++ {
			row[l] += scale * g[l]
		}
	}
}

// sweepFeatures finds the slopes backwards from the horizon.
func (d *derivatives) sweepFeatures(ctx context.Context) {
	features, states := len(d.weights), d.model.States.Count
	d.slopes = make([][]float64, len(d.values))
	for t := len(d.slopes); t > 0 && ctx.Err() == nil; t-- {
		if d.slopes[t-1] = make([]float64, (states+1)*features); t == len(d.slopes) {
			continue
		}
		d.each(ctx, states, func(c *chooser, s int) {
			c.choose(t, s)
			copy(d.slopes[t-1][s*features:], c.score(d.slopes[t]))
		})
	}
}

// solveFeatures finds the slopes by the chain, starting from those before, and reports whether it could.
func (d *derivatives) solveFeatures(before *derivatives) (solved bool) {
	if d.q == nil {
		return false
	}
	g, features, states := d.model.Base, len(d.weights), d.model.States.Count
	paid, slope := d.chain.residual, d.chain.totals
	var slopes []float64
	if before != nil {
		slopes = before.slopes[0]
	} else {
		slopes = make([]float64, (states+1)*features)
	}
	d.chain.Run(func() {
		d.chain.follow(d.policy)
		for k, values := range g.Features {
			for s := range states {
				paid[s], slope[s] = 0, slopes[s*features+k]
				for pair := g.First[s]; pair < g.First[s+1]; pair++ {
					paid[s] += d.policy[pair] * values[pair]
				}
			}
			if !d.chain.solve(paid, slope, precision*d.sizes[k]) {
				return
			}
			for s, x := range slope {
				slopes[s*features+k] = x
			}
		}
		d.slopes, solved = [][]float64{slopes}, true
	})
	return solved
}

// evaluateFeatures finds the slopes with no horizon and no chain, by one evaluation for each feature. Each is of what the slopes before
// leave unexplained, which is soon so small that it takes few sweeps.
func (d *derivatives) evaluateFeatures(ctx context.Context, before *derivatives) error {
	m, features := d.model, len(d.weights)
	slopes, left := make([]float64, (m.States.Count+1)*features), make([]float64, m.States.Count*features)
	if before != nil && d.settings.Discount < 1 { // at 1, rounding would make an endless loop pay
		slopes = before.slopes[0]
	}
	policy := make([]float64, len(m.Base.Action))
	d.each(ctx, m.States.Count, func(c *chooser, s int) {
		c.choose(0, s)
		copy(policy[c.lo:], c.policy)
		floats.SubTo(left[s*features:][:features], c.score(slopes), slopes[s*features:][:features])
	})
	d.policy = policy
	evaluate := stationary.Evaluator(ctx, m, policy)
	for k := range features {
		s := infer.Settings{Task: infer.Evaluate, Inference: infer.Planning, Criterion: infer.Total, Horizon: infer.Infinite, Discount: d.settings.Discount}
		s.Tolerance, s.MemoryLimit = precision*d.sizes[k], d.settings.MemoryLimit
		values, err := evaluate(&s, func(state int) float64 { return left[state*features+k] })
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		for state, slope := range values {
			if slopes[state*features+k] += slope; !(math.Abs(slope) <= math.MaxFloat64) {
				return mdp.Invalidf("discount: the total of %.80q has no limit from state %.80s; give a discount below 1, or a horizon", m.Features[k], m.States.Quote(state))
			}
		}
	}
	d.slopes = [][]float64{slopes}
	return nil
}

// observedInformation returns the negated Hessian, which is Σ (N - e) Cov(g) over all states. e is the excess of visits
// that the observed choices lead to, over what the policy's would: e = γ Pᵀ (n - N π + e π).
func (d *derivatives) observedInformation(ctx context.Context) (*mat.SymDense, error) {
	features, states := len(d.weights), d.model.States.Count
	information := mat.NewSymDense(features, nil)
	information.CopySym(d.fisher)
	c, visits := d.chooser(), d.visits
	excess := make([]float64, states+1)
	for t := range d.values {
		next := make([]float64, states+1)
		for ; len(visits) > 0 && visits[0].t == t; visits = visits[1:] {
			v := visits[0]
			c.choose(t, v.state)
			c.spread(next, func(i int) float64 { return v.counts[i] - v.total*c.policy[i] })
		}
		if d.endless() {
			if err := d.follow(ctx, excess, next[:states]); err != nil {
				return nil, err
			}
		}
		for s, e := range excess[:states] {
			if s%16 == 0 && ctx.Err() != nil {
				break
			} else if e == 0 {
				continue
			}
			c.choose(t, s)
			c.score(d.slopes[t])
			if !d.endless() {
				c.spread(next, func(i int) float64 { return e * c.policy[i] })
			}
			for i, chance := range c.policy {
				addOuter(information, -e*chance, c.scores[i*features:][:features])
			}
		}
		if excess = next; ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return information, nil
}

// spread adds to next where some mass on each pair of the latest state goes, discounted.
func (c *chooser) spread(next []float64, mass func(i int) float64) {
	for i := range c.policy {
		weight := c.settings.Discount * mass(i)
		for o, hi := c.g.Outcomes(c.lo + i); o < hi; o++ {
			next[c.g.Next[o]] += weight * c.g.Prob[o]
		}
	}
}

// follow adds to visits the policy's occupancy from a start of either sign. A state that is visited for ever has no choice
// to make, or its value would be unbounded, so it is left out.
func (d *derivatives) follow(ctx context.Context, visits, start []float64) error {
	if counted := false; d.q != nil {
		if d.chain.Run(func() { counted = d.chain.visits(start, visits[:len(start)]) }); counted {
			return nil
		}
		clear(visits)
	}
	var parts [2][]float64
	var totals [2]float64
	var errs [2]error
	par.For(2, 1, func(_, i, _ int) { // together, since one alone keeps only one core busy
		sign, from := float64(1-2*i), *d.weighed
		from.Initial = slices.Clone(start)
		for s, mass := range start {
			from.Initial[s] = max(sign*mass, 0)
		}
		if total := floats.Sum(from.Initial); total > 1e-300 {
			floats.Scale(1/total, from.Initial)
			totals[i] = sign * total
			parts[i], errs[i] = stationary.Occupancy(ctx, &from, d.settings.Discount, d.policy)
		}
	})
	for i, part := range parts {
		for s, count := range part {
			if !math.IsInf(count, 1) {
				visits[s] += totals[i] * count
			}
		}
	}
	return cmp.Or(errs[:]...)
}
