package grid

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// visits appends the chance of each state at some steps or, with no horizon, returns its discounted visits or its
// share of the long run.
func (sol *Solution) visits(ctx context.Context, data []float64, from, to int) ([]float64, error) {
	if sol.settings.Horizon == infer.Infinite {
		return sol.occupancy.Get(func() (visits []float64, err error) {
			err = sol.with(ctx, func(o *operator) (err error) {
				visits, err = sol.stationaryVisits(ctx, o)
				return err
			})
			return visits, err
		})
	}
	if err := bellman.CheckSwept(sol.settings, sol.result, 0); err != nil {
		return nil, err
	}
	err := sol.with(ctx, func(o *operator) error {
		now, next := o.start, make([]float64, len(o.start))
		for t := range to {
			if t >= from {
				data = append(data, now...)
			}
			o.push(next, now, sol.choicesAt(t))
			now, next = next, now
		}
		return nil
	})
	return data, err
}

// stationaryVisits pushes the start through the policy's chain until it settles. Where that is slow it lists the chain.
func (sol *Solution) stationaryVisits(ctx context.Context, o *operator) ([]float64, error) {
	const (
		settled               = 1e-14 // the mass that one step still moves: a little above rounding
		fewPushes, manyPushes = 500, 100_000
	)
	s, choice := sol.settings, sol.choices[0]
	pushes, listable := manyPushes, o.bytes+flatBytes(o.states, o.flatOutcomes(o.states)) <= float64(s.MemoryLimit)
	if listable {
		pushes = fewPushes
	}
	now, next := slices.Clone(o.start), make([]float64, len(o.start))
	for ; pushes > 0 && (sol.gain != nil || s.Discount < 1); pushes-- {
		o.push(next, now, choice)
		kept, from, total := s.Discount, o.start, 1/(1-s.Discount)
		if sol.gain != nil {
			kept, from, total = damping, now, 1
		}
		floats.Scale(kept/floats.SumCompensated(next), next)
		floats.AddScaled(next, 1-kept, from)
		if now, next = next, now; floats.Distance(now, next, 1) <= settled {
			floats.Scale(total, now)
			return now, nil
		}
	}
	if !listable {
		return nil, mdp.TooLargef("occupancy: the %.0f states mix too slowly for sweeps, and their outcomes are too many to list", o.states)
	}
	chain := o.flatten(choice)
	certain := slices.Repeat([]float64{1}, len(chain.Base.Action))
	if sol.gain != nil {
		return stationary.LongRun(ctx, chain, certain)
	}
	return stationary.Occupancy(ctx, chain, s.Discount, certain)
}
