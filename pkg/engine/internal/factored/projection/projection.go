// Package projection bounds a factored model's optimum from above by solving smaller, optimistic models exactly.
//
// A projection keeps a pattern of the variables and controls, and hides the rest. Wherever something hidden would be
// read, a friend chooses: each reward is the greatest that it could be, an action is allowed if it could be, and the
// friend picks each next value's law from among those that could hold (Givan, Leach and Dean, 2000). The friend can always
// do what the hidden variables would have done, so the projection's optimum is at least the model's. The reward's terms
// may be parted among several projections, whose optima then add up to a bound.
//
// A pattern starts empty. Playing its optimal policy shows which hidden variables the friend is cheating with, and those
// are added: counterexample-guided refinement (Rovner, Sievers and Helmert, 2019).
package projection

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/concave"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const (
	mostBytes  = 256 << 20 // for one solve, which is about what a few seconds can fill
	mostGrowth = 16        // of a pattern's states in one refinement: more saves solves, and keeps units that the first made idle
	never      = time.Duration(math.MaxInt64)
)

// Partition bounds the optimum by a sum of projections, which it refines for as long as it is given. It serves one goroutine.
type Partition struct {
	*Source
	solving infer.Settings // for each projection
	parts   []*part
	charged []bool // by term: a cost that some part pays. The others count as 0.
	optimal bool
}

// part is some terms of the reward, and the last projection of them that was solved.
type part struct {
	pattern, terms []int32
	upper          float64

	took     time.Duration           // the last solve
	blame    map[int32]float64       // by hidden unit
	failed   map[int32]time.Duration // by unit: the time in which the part could not be solved with it
	cautious bool                    // several units at once were too many
}

// start stands for a hidden unit while a part's flaws are not known.
const start = -1

func unsolved() map[int32]float64 { return map[int32]float64{start: math.Inf(1)} }

// Partitions returns some ways to part the reward, from the whole in one projection to each term in its own. Few parts see
// how the terms compete for the actions; many can afford each term's variables. It returns none for an objective that
// projections do not bound.
func (src *Source) Partitions() (partitions []*Partition) {
	var gains []int32
	signs := expr.Interval{}
	for i, t := range src.terms {
		if signs = signs.Union(t.span); !t.cost {
			gains = append(gains, int32(i))
		}
	}
	s := &src.settings
	if endless := s.Horizon == infer.Infinite && s.Discount == 1 && s.Criterion != infer.Average; endless && signs.Lo < 0 && signs.Hi > 0 {
		return nil // a projection's total need not have a limit
	}
	sizes := []int{max(len(gains), 1)}
	if s.Lambda <= 0 && len(gains) > 1 { // one who seeks risk gains from terms that rise together, which a sum would miss
		sizes = slices.Compact(append(sizes, int(math.Sqrt(float64(len(gains)))), 1))
	}
	for _, size := range sizes {
		p := &Partition{Source: src, charged: make([]bool, len(src.terms)), solving: infer.Settings{
			Task: infer.Solve, Inference: infer.Planning, Method: infer.Auto, Criterion: s.Criterion, Horizon: s.Horizon, Discount: s.Discount,
			Options: infer.Options{MemoryLimit: min(s.MemoryLimit/2, mostBytes)},
		}}
		if size >= len(gains) {
			p.solving.Lambda = s.Lambda
		}
		for terms := range slices.Chunk(gains, size) {
			p.parts = append(p.parts, &part{terms: terms, upper: src.ceiling(terms), failed: map[int32]time.Duration{}, blame: unsolved()})
		}
		partitions = append(partitions, p)
	}
	return partitions
}

// ceiling bounds the worth of some terms by the greatest value of each.
func (src *Source) ceiling(terms []int32) float64 {
	var step, terminal float64
	for _, t := range terms {
		if term := &src.terms[t]; term.terminal {
			terminal += term.span.Hi
		} else {
			step += term.span.Hi
		}
	}
	return concave.Worth(&src.settings, step, terminal)
}

// Upper returns the bound that has been proved so far. Planning bounds the other kinds, once the soft ones are granted
// the greatest entropy at every step.
func (p *Partition) Upper() float64 {
	const rounding = 1e-12
	upper := concave.Worth(&p.settings, concave.EntropyBonus(p.model, &p.settings), 0)
	upper += rounding * math.Abs(upper)
	for _, each := range p.parts {
		upper += each.upper + rounding*math.Abs(each.upper)
	}
	if math.IsNaN(upper) {
		return math.Inf(1)
	}
	return upper
}

// Optimal reports whether nothing that matters is hidden, so that no proof can lower the bound by more than rounding.
func (p *Partition) Optimal() bool { return p.optimal }

// Refine lowers the bound until ctx ends, or no refinement that is left would fit its time. It reports whether more
// time could lower it further.
func (p *Partition) Refine(ctx context.Context) (more bool) {
	for ctx.Err() == nil {
		allowed, limited := meter.Remaining(ctx)
		if !limited {
			allowed = never
		}
		next, unit, waiting := p.choose(allowed)
		if next == nil {
			return waiting
		}
		p.refine(ctx, next, unit, allowed)
	}
	return true
}

// choose returns the part, and the hidden unit of it, that promise the most for the time. It reports whether any
// unit is left to try, now or with more time.
func (p *Partition) choose(allowed time.Duration) (best *part, unit int32, waiting bool) {
	top := 0.0
	for _, each := range p.parts {
		for u := range each.blame {
			waiting = waiting || each.failed[u] != never
			if score := p.score(each, u, allowed) / float64(each.took+1); score > top || score == top && each == best && u < unit {
				best, unit, top = each, u, score
			}
		}
	}
	return best, unit, waiting
}

// score is a hidden unit's blame for each doubling of the states, or 0 if it is not worth a try within the time allowed.
func (p *Partition) score(of *part, u int32, allowed time.Duration) float64 {
	const leastGrowth = 2
	switch {
	case max(of.failed[u], of.took, p.passes) >= allowed/leastGrowth:
		return 0
	case u == start:
		return of.blame[u]
	}
	return of.blame[u] / math.Log2(p.growth(u))
}

// growth guesses how many times longer a solve takes with a unit.
func (src *Source) growth(u int32) float64 {
	const ofControl = 1.4 // most models limit how many can act at once
	if src.units[u].Members == nil {
		return ofControl
	}
	return float64(max(src.units[u].values, 2))
}

// refine solves a part again with one more unit, and with others that are blamed about as much if time is ample.
func (p *Partition) refine(ctx context.Context, of *part, first int32, allowed time.Duration) {
	var added []int32
	switch {
	case first != start:
		added = p.companions(of, first, allowed)
	case !of.cautious: // the limits on the actions say which rewards cannot be had together
		for _, t := range of.terms {
			added = append(added, structure.OfRole(p.terms[t].reads, expr.Control)...)
		}
	}
	solved, err := p.solve(ctx, of, p.extend(of.pattern, added))
	refusal, refused := errors.AsType[*mdp.InputError](err)
	switch {
	case err == nil:
		p.adopt(ctx, of, solved)
	case len(added) > 1 || first == start && len(added) > 0:
		of.cautious = ctx.Err() == nil
	case errors.Is(err, errUnfit) || refused && !refusal.TooLarge:
		of.failed[first] = never
	default:
		of.failed[first] = allowed
	}
}

// companions returns first, and the units to add along with it.
func (p *Partition) companions(of *part, first int32, allowed time.Duration) []int32 {
	const alike, solvesLeft = 0.5, 4
	score := func(u int32) float64 { return p.score(of, u, allowed) }
	room := min(mostGrowth, float64(allowed)/float64(solvesLeft*(of.took+1))) / p.growth(first)
	added := []int32{first}
	for _, u := range slices.SortedFunc(maps.Keys(of.blame), func(u, v int32) int { return cmp.Or(cmp.Compare(score(v), score(u)), cmp.Compare(u, v)) }) {
		if !of.cautious && u != first && score(u) >= alike*score(first) && p.growth(u) <= room {
			added, room = append(added, u), room/p.growth(u)
		}
	}
	return added
}

// extend returns a pattern with more units, and those that they need.
func (src *Source) extend(pattern, added []int32) []int32 {
	pattern = slices.Concat(pattern, added)
	for _, u := range added {
		pattern = append(pattern, src.units[u].needs...)
	}
	return mdp.Union(pattern)
}
