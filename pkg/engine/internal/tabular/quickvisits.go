package tabular

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
)

// QuickVisits is Visits to a digit or two fewer, for a loop that needs many. It needs a discount and no horizon. It sweeps
// d ← initial + γ Pᵀ d, scaled so that as much leaves as starts, which needs no matrix and settles as fast as the
// chain mixes. It returns nil once that is seen to be slow. near, unless nil, has the visits of a policy like p.
func (p *PolicyTable) QuickVisits(ctx context.Context, near []float64) []float64 {
	const (
		settled              = 1e-13 // of all the visits: the last sweep's change
		eachSettled          = 1e-11 // of a state's own visits, since a constraint may bear on the rarest
		trial, slowest       = 4, 0.75
		mostParts, leastPart = 4, 8192 // each part has sums of its own, so the threads do not matter
	)
	m, discount, states := p.model, p.settings.Discount, p.model.States.Count
	grain := max((states+mostParts-1)/mostParts, leastPart)
	parts := make([]flows, (states+grain-1)/grain)
	var loop par.Loop
	loop.Run(states, grain, func(_, lo, hi int) { parts[lo/grain] = p.flows(lo, hi) })
	visits, last := slices.Clone(m.Initial), 0.0
	if !slices.Contains(m.Initial, 0) { // or else they might leave a trace in states that p never reaches
		copy(visits, near)
	}
	for sweep := 0; ctx.Err() == nil; sweep++ {
		loop.Run(states, grain, func(_, lo, hi int) { parts[lo/grain].spread(visits[lo:hi]) })
		var total, ended, change float64
		for _, part := range parts {
			total, ended = total+part.total, ended+part.arrived[states]
		}
		scale := 1 / ((1-discount)*total + discount*ended)
		loop.Run(states, grain, func(_, lo, hi int) {
			arrived, moved, unsettled := parts[0].arrived[lo:hi], 0.0, false
			for _, part := range parts[1:] {
				floats.Add(arrived, part.arrived[lo:hi])
			}
			for i, before := range visits[lo:hi] {
				now := m.Initial[lo+i] + scale*discount*arrived[i]
				own := math.Abs(now - scale*before)
				visits[lo+i], moved, unsettled = now, moved+own, unsettled || own > eachSettled*now
			}
			parts[lo/grain].change, parts[lo/grain].unsettled = moved, unsettled
		})
		for _, part := range parts {
			change += part.change
		}
		if change /= scale * total; change <= settled && !slices.ContainsFunc(parts, func(f flows) bool { return f.unsettled }) {
			return visits
		} else if sweep >= trial && !(change < max(slowest*last, math.Pow(slowest, float64(sweep)))) {
			break // a small change gets longer, since one in a few states must spread before it can cancel
		}
		last = change
	}
	return nil
}

// flows holds side by side the outcomes of a stationary policy in some states. An ended state leads to the done one.
type flows struct {
	start, next   []int32
	chance        []float64
	arrived       []float64 // by state, then the done one
	total, change float64   // of their visits
	unsettled     bool
}

func (p *PolicyTable) flows(from, to int) flows {
	g, states := p.model.Base, p.model.States.Count
	usual := (to - from) * (1 + int(g.Survey().LongestRows)/states)
	f := flows{start: make([]int32, 1, to-from+1), next: huge.Unset[int32](usual)[:0], chance: huge.Unset[float64](usual)[:0], arrived: huge.Make[float64](states + 1)}
	for s := from; s < to; s++ {
		if pairs := int(g.First[s+1] - g.First[s]); pairs == 0 {
			f.next, f.chance = append(f.next, int32(states)), append(f.chance, 1)
		} else {
			first, chances := p.at(0, s, pairs)
			for i, chance := range chances {
				lo, hi := g.Outcomes(int(g.First[s]) + first + i)
				f.next, f.chance = append(f.next, g.Next[lo:hi]...), append(f.chance, g.Prob[lo:hi]...)
				if chance != 1 {
					floats.Scale(chance, f.chance[len(f.chance)-(hi-lo):])
				}
			}
		}
		f.start = append(f.start, int32(len(f.next)))
	}
	return f
}

func (f *flows) spread(visits []float64) {
	clear(f.arrived)
	f.total = floats.Sum(visits)
	for i, mass := range visits {
		scatter(f.arrived, f.next[f.start[i]:f.start[i+1]], mass, f.chance[f.start[i]:])
	}
}
