package constrained

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
)

// With no discount, a mix may dwell in loops that its own pairs do not join: on average in several recurrent classes,
// and at discount 1 in a ray's, which its other columns never enter. No stationary policy has that occupancy. But one
// has that of the mix with a sliver of a ferry, a policy that goes to each of those loops and back.

// cross returns the policy of the mix with the largest share of a ferry that the tolerance and the constraints allow, or nil.
func (s *search) cross(ctx context.Context, ferry *column) (infer.Solution, error) {
	const most, least, shrink = 0.1, 1e-12, 20
	worth, _ := s.worth(ferry, true, s.mixed.prices)
	for share := min(most, s.goal()/2/max(s.mixed.value-worth, 0)); share > least; share /= shrink {
		b := s.makeRoom(ferry, share)
		if s.breaks(b) {
			continue
		}
		policy, err := b.policy(ctx, s.settings, s.elsewhere())
		if err != nil {
			return nil, err
		}
		if served, err := s.prove(ctx, policy, s.mixed.value); served != nil {
			served.Result().Note(fmt.Sprintf("it passes between loops of states so seldom that its totals take some %.0e %s to show; "+
				"for a shorter run, give a discount below 1, a horizon or a looser tolerance",
				1/share, map[bool]string{true: "steps", false: "episodes"}[s.settings.Criterion == infer.Average]))
			return served, nil
		} else if ctx.Err() != nil { // any other fault is that the passages are too rare to count
			return nil, err
		}
	}
	return nil, nil
}

// makeRoom returns the best mix of the same columns that has this share of another.
func (s *search) makeRoom(c *column, share float64) *blend {
	rest := &search{rows: slices.Clone(s.rows), units: s.units, columns: s.mixed.columns}
	for r, row := range s.rows {
		rest.rows[r].bound = (row.bound - share*c.Features[row.feature].Total) / (1 - share)
	}
	b := rest.solveMaster(true, floats.ScaleTo(make([]float64, len(s.penalty)), growth, s.penalty), 0)
	floats.Scale(1-share, b.shares)
	b.columns, b.shares = append(b.columns, c), append(b.shares, share)
	return b
}

// ferry returns the column that joins the loops of the mix, or nil if there are none to join. It notes its route in s.
func (s *search) ferry(ctx context.Context) (*column, error) {
	const mostTrips = 200 // each takes two evaluations
	used, err := s.usage(ctx)
	if err != nil {
		return nil, err
	}
	plan := s.tripsToRays
	if s.settings.Criterion == infer.Average {
		plan = s.tripsBetweenClasses
	}
	v, err := plan(ctx, used)
	if err != nil || len(v.trips) == 0 || len(v.trips) > mostTrips {
		return nil, err
	}
	var legs []*tabular.PolicyTable
	var flows [][]float64
	travel := func(policy *tabular.PolicyTable, from []float64, to []int32) (arrived []float64, err error) {
		visits, err := policy.VisitsUntil(ctx, from, to)
		if err != nil {
			return nil, err
		}
		arrived = make([]float64, len(visits))
		for _, state := range to {
			arrived[state], visits[state] = visits[state], 0
		}
		for state, count := range visits {
			if count > 0 {
				s.route = slices.AppendSeq(s.route, policy.Pairs(state))
				visits[state] = min(count, 1/negligible) // where it settles, that outweighs passing through
			}
		}
		legs, flows = append(legs, policy), append(flows, visits)
		return arrived, nil
	}
	for _, trip := range v.trips {
		choice, err := stationary.Towards(ctx, s.model, trip.to, v.allowed)
		if err != nil {
			return nil, err
		}
		arrived, err := travel(v.home.Taking(choice), trip.from, trip.to)
		if err == nil {
			_, err = travel(v.home, arrived, v.ports)
		}
		if err != nil {
			return nil, err
		}
	}
	c := &column{}
	if c.policy, err = merge(ctx, legs, slices.Repeat([]float64{1}, len(legs)), v.home, flows); err != nil {
		return nil, err
	}
	if err := s.count(ctx, c); err != nil || !s.bounded(c, true) {
		return nil, err
	}
	return c, nil
}

// voyage is the route of a ferry. Each trip goes out by allowed pairs, and then follows home until it ends or comes to a port.
type voyage struct {
	trips   []trip
	allowed []bool
	home    *tabular.PolicyTable
	ports   []int32
}

type trip struct {
	from []float64 // by state
	to   []int32
}

// tripsBetweenClasses gives each end component a port in its first recurrent class. The i-th trip goes from there to the
// i-th of its other classes, in all components at once.
func (s *search) tripsBetweenClasses(ctx context.Context, used usage) (v voyage, err error) {
	v.allowed = s.openPairs()
	components, err := stationary.Loops(ctx, s.model, v.allowed)
	if err != nil {
		return v, err
	}
	classes, err := stationary.Loops(ctx, s.model, slices.Clone(used.settled))
	if err != nil {
		return v, err
	}
	component, met := s.membership(components), map[int32][]int32{}
	for c := range int32(classes.Len()) {
		class := classes.From(c)
		earlier := met[component[class[0]]]
		if met[component[class[0]]] = append(earlier, class[0]); len(earlier) == 0 {
			continue
		}
		if len(v.trips) < len(earlier) {
			v.trips = append(v.trips, trip{from: make([]float64, s.model.States.Count)})
		}
		trip := &v.trips[len(earlier)-1]
		trip.from[earlier[0]], trip.to, v.ports = 1, append(trip.to, class...), append(v.ports, earlier[0])
	}
	slices.Sort(v.ports)
	v.ports = slices.Compact(v.ports)
	choice, err := stationary.Towards(ctx, s.model, v.ports, v.allowed)
	if err != nil {
		return v, err
	}
	if v.home, err = s.mixed.policy(ctx, s.settings, s.elsewhere()); err == nil {
		v.home = v.home.Taking(choice)
	}
	return v, err
}

// tripsToRays goes from the start to each loop of the rays, by way of states from which the episode can still come to an end.
func (s *search) tripsToRays(ctx context.Context, used usage) (v voyage, err error) {
	loops, err := stationary.Loops(ctx, s.model, slices.Clone(used.circled))
	if err != nil || loops.Len() == 0 {
		return v, err
	}
	for c := range int32(loops.Len()) {
		v.trips = append(v.trips, trip{s.model.Initial, loops.From(c)})
	}
	out, err := s.quickest(ctx, s.rows)
	if err != nil {
		return v, err
	}
	losing, err := s.losing(ctx, out.solved)
	if err != nil {
		return v, err
	}
	v.allowed = s.openPairs()
	for _, pair := range losing {
		v.allowed[pair] = false
	}
	ending := &blend{mix: &mix{}}
	for j, c := range s.mixed.columns {
		if !c.ray {
			ending.columns, ending.shares = append(ending.columns, c), append(ending.shares, s.mixed.shares[j])
		}
	}
	v.home, err = ending.policy(ctx, s.settings, out.policy)
	return v, err
}

// membership returns the group of each state, or -1.
func (p *pricer) membership(groups digraph.Graph) []int32 {
	group := slices.Repeat([]int32{-1}, p.model.States.Count)
	for g := range int32(groups.Len()) {
		for _, state := range groups.From(g) {
			group[state] = g
		}
	}
	return group
}

// usage tells, by pair, how a mix takes it.
type usage struct {
	settled []bool // for ever
	passed  []bool // on the way there, or to the end
	circled []bool // in the loop of a ray
}

func (s *search) usage(ctx context.Context) (usage, error) {
	g := s.model.Base
	u := usage{make([]bool, len(g.Action)), make([]bool, len(g.Action)), make([]bool, len(g.Action))}
	for _, c := range s.mixed.columns {
		_, passing, err := c.phases(ctx, s.settings)
		if err != nil {
			return u, err
		}
		for state := range s.model.States.Count {
			if passing != nil && passing[state] == 0 {
				continue
			}
			way := u.passed
			if c.ray {
				way = u.circled
			} else if passing == nil || !finite(passing[state]) {
				way = u.settled
			}
			for pair := range c.policy.Pairs(state) {
				way[pair] = true
			}
		}
	}
	return u, nil
}
