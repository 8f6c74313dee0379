// Package fleet solves the concave relaxation of a weakly coupled model, whose limits on the action need then hold only on average.
//
// Put a price μ_t on each limit at each step. Every part j then plans alone, for its reward less what it pays for its use u_j of the
// limits, and an allowed action never pays more than the rent μ_t·b of their bounds b. So for any prices
//
//	V_t(x) ≤ Σ_j V_tj(x_j) + Σ_{k≥t} γ^{k-t} μ_k·b,        V_tj = max_a [R_j - μ_t·u_j + γ E V_{t+1,j}]
//
// (Hawkins, 2003; Adelman and Mersereau, 2008). The V_tj are the best potentials of package concave, so only the prices are left to
// find. The bound is convex in them, and L-BFGS lowers a smoothed form of it that cools. A shared variable, the season, is a part of
// every part's state, and has prices for each of its values.
//
// An option's index is its advantage over doing nothing, with the future at those prices and the present free. The policy fills the
// limits with the highest indices (Brown and Smith, 2020).
package fleet

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

const (
	// τ starts at firstHeat times the usual stake of a decision, and falls by cooling in each round. Faster cooling leaves
	// each round further to go.
	firstHeat, cooling      = 0.25, 4.0
	leastRounds, mostRounds = 4, 10
	roundEvaluations        = 40
	// settled is the share of the bound by which a round must lower it for another to follow.
	settled = 2e-5

	// Each step of a horizon has prices of its own if that makes few rows, or if the horizon is short and they fit into the most. In
	// any other problem the first shortHead steps have. More would tighten the bound only where the start is remembered for longer.
	fewRows, mostRows       = 1 << 21, 1 << 23
	shortHorizon, shortHead = 256, 48
)

// Solve finds prices for a graph from [graph.CompileFleet]. start holds the chance of each value at step 0. The policy is nil if
// ctx ended before there was one.
func Solve(ctx context.Context, g *graph.Graph, s *infer.Settings, start []float64) (p *Policy, iterations int, stop infer.Stop) {
	t := newTables(g)
	mass, head := t.startMass(start), t.headLength(s)
	if s.Horizon != infer.Infinite {
		return newDual(t, s, mass, head).minimise(ctx, nil, 0)
	}
	// With no horizon a decision does not know its step, so the policy has one set of prices. Those by step only lower the bound.
	refine, share := s.Discount < 1 && t.width() > 0, 1.0
	if refine {
		share = 0.5
	}
	first, cancel := meter.Portion(ctx, share)
	defer cancel()
	stationary := newDual(t, s, mass, 0)
	if p, iterations, stop = stationary.minimise(first, nil, 0); p == nil || !refine || stop == infer.IterationLimit {
		return p, iterations, stop
	}
	d := newDual(t, s, mass, min(head, bellman.EffectiveHorizon(s.Discount, 1e-2)))
	d.soft, d.hard, d.unit = stationary.soft, stationary.hard, stationary.unit
	refined, iterations, stop := d.minimise(ctx, slices.Repeat(p.Prices, d.steps()), iterations)
	if refined != nil {
		p.Upper = min(p.Upper, refined.Upper)
	}
	return p, iterations, stop
}

// Restore returns the policy of prices that Solve found, or nil if they do not fit the graph or ctx ends first. Given that
// policy's Tail it is the very same. Otherwise it iterates for a new one.
func Restore(ctx context.Context, g *graph.Graph, s *infer.Settings, start, prices, tail []float64) *Policy {
	t, head := newTables(g), 0
	if s.Horizon != infer.Infinite && t.width() == 0 {
		head = t.headLength(s)
	} else if s.Horizon != infer.Infinite {
		if head = len(prices) / t.width(); head != s.Horizon {
			head = max(min(head-1, s.Horizon), 0) // the last are the tail's
		}
	}
	d := newDual(t, s, t.startMass(start), head)
	if len(prices) != len(d.weights) {
		return nil
	} else if len(tail) == len(d.hard) {
		d.hard, d.sweeps = slices.Clone(tail), 1
	}
	return d.begin(ctx, prices)
}

// startMass returns the mass by state, given each value's chance.
func (t *tables) startMass(chances []float64) []float64 {
	mass := vector(t.states)
	for z := range t.seasons {
		own := t.in(z, mass)
		floats.ScaleTo(own, chances[z], chances)
		clear(own[:len(t.seasons)])
		own[0] = chances[z]
	}
	return mass
}

func (t *tables) headLength(s *infer.Settings) int {
	room := max(mostRows/t.rows, 1)
	if s.MemoryLimit > 0 {
		const rowBytes = 64 // a row's probability, and the values of the policies that are kept, with room to spare
		room = min(room, max(int(s.MemoryLimit/rowBytes)/t.rows, 1))
	}
	if s.Horizon != infer.Infinite && s.Horizon <= min(room, max(shortHorizon, min(fewRows/t.rows, 4*shortHorizon))) {
		return s.Horizon
	}
	return min(room, shortHead)
}

// begin is prove, for a dual that may not know its unit yet. It finds that on the way.
func (d *dual) begin(ctx context.Context, prices []float64) *Policy {
	if d.unit == 0 {
		d.backup(d.v, nil, d.hard, vector(d.width()), 1, 0)
		d.unit = cmp.Or(d.stake(), 1) // that of the rewards alone, which serves as a tolerance
	}
	p := d.prove(ctx, prices)
	d.unit = cmp.Or(d.stake(), d.unit)
	return p
}

// minimise lowers the bound from some prices, or from none, after so many iterations.
func (d *dual) minimise(ctx context.Context, prices []float64, iterations int) (*Policy, int, infer.Stop) {
	if prices == nil {
		prices = vector(len(d.weights))
	}
	best := d.begin(ctx, prices)
	if best == nil {
		return nil, iterations, infer.Interrupted(ctx)
	}
	copy(d.soft, d.hard)
	limit, stop, last := cmp.Or(d.settings.MaxIterations, math.MaxInt), infer.Converged, math.Inf(1)
	iterations++
	for round, tau := 0, firstHeat*d.unit; round < mostRounds && len(prices) > 0; round, tau = round+1, tau/cooling {
		if iterations >= limit {
			return best, iterations, infer.IterationLimit
		}
		// Under a short limit a cold round that is cut short does more than a hot one that is not.
		descending, cancel := meter.Portion(ctx, 1/float64(max(leastRounds+1-round, 2)))
		iterations += d.descend(descending, prices, tau, min(roundEvaluations, limit-iterations))
		stop = cmp.Or(infer.Interrupted(descending), infer.Converged)
		cancel()
		p := d.prove(ctx, d.sharpen(prices, tau))
		if p == nil {
			return best, iterations, infer.Interrupted(ctx)
		} else if p.Upper <= best.Upper {
			best = p
		}
		if !math.IsInf(best.Upper, 1) {
			d.settings.Report(infer.Progress{Phase: "bound", Iteration: iterations, Upper: new(best.Upper)})
		}
		if round+1 >= leastRounds && !(last-p.Upper > settled*math.Abs(p.Upper)) {
			break
		}
		last = p.Upper
	}
	return best, iterations, stop
}

// sharpen takes the rounded corner of [tables.rent] out of some prices.
func (d *dual) sharpen(prices []float64, tau float64) []float64 {
	sharp := vector(len(prices))
	for i, price := range prices {
		if l := i % len(d.graph.Limits); price > 0 || !d.graph.Limits[l].AtMost {
			sharp[i] = max(price, min(price+d.corner(l, tau), 0))
		}
	}
	return sharp
}

// descend moves the prices towards the least of the dual at temperature τ, and returns how often it evaluated that.
func (d *dual) descend(ctx context.Context, prices []float64, tau float64, most int) (evaluations int) {
	n := len(prices)
	origin, trial, gradient, scale := slices.Clone(prices), vector(n), vector(n), vector(n)
	value := d.smooth(ctx, gradient, prices, tau)
	// The dual's curvature in a price goes with its weight, and so does its slope. These units take that out.
	total := floats.Sum(d.weights)
	for i, weight := range d.weights {
		const rarest = 1e-6
		scale[i] = tau / d.graph.Scales[i%len(d.graph.Scales)] / math.Sqrt(max(weight/total, rarest))
	}
	first, least, at, unit := value, value, vector(n), tau*total
	evaluate := func(y []float64) {
		if !slices.Equal(y, at) {
			copy(at, y)
			floats.Add(floats.MulTo(trial, y, scale), origin)
			if value, evaluations = d.smooth(ctx, gradient, trial, tau), evaluations+1; value < least {
				least = value
				copy(prices, trial)
			}
		}
	}
	problem := optimize.Problem{
		Func: func(y []float64) float64 { evaluate(y); return (value - first) / unit },
		Grad: func(dst, y []float64) { evaluate(y); floats.Scale(1/unit, floats.MulTo(dst, gradient, scale)) },
		Status: func() (optimize.Status, error) {
			if evaluations+1 >= most || math.IsNaN(value) {
				return optimize.FunctionEvaluationLimit, nil
			}
			return optimize.NotTerminated, nil
		},
	}
	const flat = 1e-3 // the part of one option's use by which a limit may be missed
	// An error says that no further step was found, and the best prices so far are as valid as any.
	_, _ = optimize.Minimize(problem, vector(n), &optimize.Settings{GradientThreshold: flat / math.Sqrt(float64(n))}, &optimize.LBFGS{})
	return evaluations + 1
}
