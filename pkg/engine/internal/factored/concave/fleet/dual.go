package fleet

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

const (
	// stride is the part of the way that an iteration on the tail moves. Below 1 it settles on periodic chains too.
	stride = 0.8
	// The tail's iterations go on from where they last stopped, so these caps slow a chain that mixes slowly, and no more.
	smoothSweeps, proofSweeps = 300, 3000
	// endlessSteps stands for the length of the average criterion's tail, and idleSteps for that of a total with no end.
	endlessSteps, idleSteps = 1e6, 100
	// rounding is the share of the values' size by which a backup may be off.
	rounding = 1e-13
)

// dual is the bound as a function of the prices. Each step of the head has prices of its own. The steps after it, if there are
// any, are the tail, and share one set.
type dual struct {
	*tables
	settings *infer.Settings
	start    []float64 // by state
	reached  []bool
	head     int
	sweeps   int     // the most that a proof spends on the tail; the first only checks it
	rest     float64 // the discounted length of the tail, or 0
	unit     float64 // see [tables.stake]

	policies         [][]float64 // by step, then by row
	soft, hard       []float64   // the tail's relative values, with and without smoothing
	occupancy        []float64   // the tail's, which sums to 1 for each part
	v, next, swapped []float64   // scratch, by state
	weights          []float64   // by price: the discounted chance of its step and season
}

func newDual(t *tables, s *infer.Settings, start []float64, head int) *dual {
	d := &dual{tables: t, settings: s, start: start, reached: t.reach(start), head: head, sweeps: proofSweeps}
	switch {
	case s.Criterion == infer.Average:
		d.rest = endlessSteps
	case s.Horizon != infer.Infinite:
		d.rest = bellman.Annuity(s.Discount, s.Horizon-head)
	case s.Discount < 1:
		d.rest = 1 / (1 - s.Discount)
	default:
		d.rest = idleSteps
	}
	d.soft, d.hard, d.v, d.next, d.swapped = vector(t.states), vector(t.states), vector(t.states), vector(t.states), vector(t.states)
	d.weights = vector(d.steps() * t.width())
	return d
}

// steps counts the sets of prices.
func (d *dual) steps() int {
	if d.rest > 0 {
		return d.head + 1
	}
	return d.head
}

// at returns step k's part of a vector by price.
func (d *dual) at(k int, byPrice []float64) []float64 { return byPrice[k*d.width():][:d.width()] }

// iterate moves h towards the tail's relative values, until Th - h is within tolerance of a constant for the mean part. It
// leaves Th in d.v, and returns the sum of the parts' greatest Th - h.
func (d *dual) iterate(ctx context.Context, h, policy, prices []float64, discount, tau, tolerance float64, sweeps int) float64 {
	for {
		d.backup(d.v, policy, h, d.at(d.head, prices), discount, tau)
		least, greatest := d.extremes(d.v, h, d.reached)
		if sweeps--; greatest-least <= tolerance*float64(len(d.graph.Variables)) || sweeps == 0 || ctx.Err() != nil {
			return greatest
		}
		for i, x := range d.v {
			h[i] += stride * (x - h[i])
		}
	}
}

// smooth returns the dual at temperature τ, and fills in its gradient. It returns NaN if ctx ends.
func (d *dual) smooth(ctx context.Context, gradient, prices []float64, tau float64) float64 {
	const accuracy = 1e-3 // of the tail's values, as a share of τ
	for len(d.policies) < d.steps() {
		d.policies = append(d.policies, vector(d.rows))
	}
	discount, gains := d.settings.Discount, d.swapped
	if copy(d.next, d.terminal); d.rest > 0 { // a tail of any length is taken for one that is discounted to that length
		d.iterate(ctx, d.soft, d.policies[d.head], prices, 1-1/d.rest, tau, accuracy*tau, smoothSweeps)
		floats.SubTo(gains, d.v, d.soft)
		copy(d.next, d.soft)
	}
	for k := d.head - 1; k >= 0 && ctx.Err() == nil; k-- {
		d.backup(d.v, d.policies[k], d.next, d.at(k, prices), discount, tau)
		d.v, d.next = d.next, d.v
	}
	value, weight := floats.Dot(d.start, d.next), 1.0
	copy(d.next, d.start)
	for k := 0; k < d.head && ctx.Err() == nil; k++ {
		d.push(d.v, d.at(k, gradient), d.next, d.policies[k], d.at(k, prices), tau)
		d.weigh(k, gradient, d.next, weight)
		d.v, d.next, weight = d.next, d.v, weight*discount
	}
	if d.rest > 0 {
		d.occupy(ctx, d.at(d.head, gradient), d.next, d.at(d.head, prices), tau)
		d.weigh(d.head, gradient, d.occupancy, weight*d.rest)
		value += weight * d.rest * floats.Dot(d.occupancy, gains) // an error in either then counts only times the other's
	}
	if ctx.Err() != nil {
		return math.NaN()
	}
	return value
}

// weigh scales step k's gradient by its weight, and records that for each season.
func (d *dual) weigh(k int, gradient, mass []float64, weight float64) {
	floats.Scale(weight, d.at(k, gradient))
	for i := range d.width() {
		d.at(k, d.weights)[i] = weight * d.in(i/len(d.graph.Limits), mass)[0]
	}
}

// occupy moves the tail's occupancy to that of its policy from the mass that enters it.
func (d *dual) occupy(ctx context.Context, slack, entering, prices []float64, tau float64) {
	const accuracy = 1e-5 // of the mean part's mass
	if d.occupancy == nil {
		d.occupancy = slices.Clone(entering)
	}
	for range smoothSweeps {
		d.push(d.v, slack, d.occupancy, d.policies[d.head], prices, tau)
		change, fresh := 0.0, 1/d.rest
		for i, mass := range d.v {
			step := mass + fresh*(entering[i]-mass) - d.occupancy[i]
			d.occupancy[i], change = d.occupancy[i]+stride*step, change+math.Abs(step)
		}
		if change <= accuracy*float64(len(d.graph.Variables)) || ctx.Err() != nil {
			return
		}
	}
}

// prove returns the policy of some prices, with the bound that they prove, or nil if ctx ends first. It spends only a part of the
// time on the tail, since any relative values there prove a bound.
func (d *dual) prove(ctx context.Context, prices []float64) *Policy {
	const tailShare, accuracy = 0.2, 1e-6
	s, size := d.settings, 0.0
	p := &Policy{Prices: slices.Clone(prices), graph: d.graph, settings: s, head: d.head}
	// step backs d.next up, and keeps what it was for decisions.
	step := func(prices []float64) []float64 {
		ahead := slices.Clone(d.ahead(d.next))
		d.backup(d.v, nil, d.next, prices, s.Discount, 0)
		d.v, d.next, size = d.next, d.v, size+floats.Norm(d.v, 1)
		return ahead
	}
	beyond := 0.0 // what the tail earns beyond its relative values
	if copy(d.next, d.terminal); d.rest > 0 {
		ending := min(s.Horizon-d.head, d.head)
		for len(p.ending) < ending && ctx.Err() == nil {
			p.ending = append(p.ending, step(d.at(d.head, prices)))
		}
		iterating, cancel := meter.Portion(ctx, tailShare)
		defer cancel()
		discount := s.Discount
		if s.Horizon == infer.Infinite && s.Criterion != infer.Average && discount == 1 {
			discount = 1 - 1/d.rest
		}
		gain := d.iterate(iterating, d.hard, nil, prices, discount, 0, accuracy*d.unit, d.sweeps) + rounding*floats.Norm(d.v, 1)
		switch {
		case s.Criterion == infer.Average:
			p.Upper = gain
		case s.Horizon != infer.Infinite:
			_, end := d.extremes(d.next, d.hard, d.reached)
			n := s.Horizon - d.head - ending
			beyond = bellman.Annuity(discount, n)*gain + math.Pow(discount, float64(n))*end
		case s.Discount < 1:
			beyond = d.rest * gain
		default:
			beyond = math.Inf(1)
		}
		copy(d.next, d.hard)
		p.Tail, p.tail = slices.Clone(d.hard), slices.Clone(d.ahead(d.hard))
	}
	p.ahead = make([][]float64, d.head)
	for k := d.head - 1; k >= 0 && ctx.Err() == nil; k-- {
		p.ahead[k] = step(d.at(k, prices))
	}
	if ctx.Err() != nil {
		return nil
	}
	if s.Criterion != infer.Average {
		p.Upper = floats.Dot(d.start, d.next) + math.Pow(s.Discount, float64(d.head))*beyond + rounding*size
	}
	return p
}
