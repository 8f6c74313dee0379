// Package constrained finds the best policy whose features' expected totals stay within bounds, and the whole
// trade-off between the reward and one feature. Both are loops around the tabular solver.
//
// The constrained problem is a linear program over occupancies (Altman, Constrained Markov Decision Processes,
// 1999), and concave under maxent. It is solved by column generation (Dantzig and Wolfe, 1960). For any prices
// μ ≥ 0, the optimum of r - Σ μ φ, plus Σ μ b, bounds it from above, and any mix of policies that meets the
// constraints bounds it from below:
//
//	pricing.go   one solve at some prices, which gives an upper bound and a policy: a column
//	master.go    the small linear program that mixes the columns, and whose duals are the next prices
//	search.go    the loop
//	vertex.go    the policy that earns as much as the mix, and draws least
//	answer.go    the one policy that has the mix's occupancy, and the result
//	crossing.go  with no discount: a policy that comes near a mix whose loops lie apart
//	branch.go    with no discount: the best stationary policy, where none comes near the mix
package constrained

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Solve is [tabular.Solve] with a job's constraints or its trade-off, if it has either.
var Solve = task.On[*mdp.Tabular]{Check: check, Estimate: estimate, Run: solve, Restore: restore}

// maxConstraints keeps the master program small, and the solves, which grow with their number, few.
const maxConstraints = 50

func check(m *mdp.Tabular, s *infer.Settings) error {
	if err := tabular.Solve.Check(m, s); err != nil {
		return err
	}
	return CheckFeatures(m.Features, s)
}

// CheckFeatures refuses weights, constraints or a trade-off that no model with these features could take.
func CheckFeatures(features []string, s *infer.Settings) error {
	m := &mdp.Tabular{Features: features}
	for _, name := range slices.Sorted(maps.Keys(s.Weights)) {
		if _, err := m.Feature("weights", name); err != nil {
			return err
		}
	}
	if s.Tradeoff != "" {
		return checkTradeoff(m, s)
	}
	switch {
	case len(s.Constraints) == 0:
		return nil
	case len(s.Constraints) > maxConstraints:
		return mdp.TooLargef("constraints: %d are more than the limit of %d", len(s.Constraints), maxConstraints)
	case s.Inference != infer.Planning && s.Inference != infer.MaxEnt || s.Lambda != 0:
		return mdp.Invalidf("constraints: they bound expected totals, so they go with inference maxent, or planning with lambda 0")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Constraints)) {
		if _, err := m.Feature("constraints", name); err != nil {
			return err
		}
		switch least, most := s.Constraints[name].Range(); {
		case s.Constraints[name] == infer.Constraint{}:
			return mdp.Invalidf("constraints: %.80q needs max, min or both", name)
		case !(least <= most) || math.IsInf(least, 1) || math.IsInf(most, -1):
			return mdp.Invalidf("constraints: %.80q: no total lies between min %v and max %v", name, least, most)
		}
	}
	return nil
}

func estimate(m *mdp.Tabular, s *infer.Settings) int64 {
	need := tabular.Solve.Estimate(m, s)
	if len(s.Constraints) == 0 && s.Tradeoff == "" {
		return need
	}
	cells := int64(tabular.Cells(m, s) + m.States.Count)
	perColumn := (4 + 8) * cells // its policy and its visits
	if s.Inference.Traits().Soft {
		perColumn += 8 * cells * int64(len(m.Base.Action)/m.States.Count+1)
	}
	return 2*need + 2*8*int64(len(m.Base.Action)) + perColumn*int64(2+mostColumns(len(s.Constraints)))
}

func solve(ctx context.Context, m *mdp.Tabular, s *infer.Settings) (infer.Solution, error) {
	switch {
	case s.Tradeoff != "":
		return solveTradeoff(ctx, m, s)
	case len(s.Constraints) > 0:
		return solveConstrained(ctx, m, s)
	}
	return tabular.Solve.Run(ctx, m, s)
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// known returns x as a bound, or nil if it says nothing.
func known(x float64) *float64 {
	if !finite(x) {
		return nil
	}
	return &x
}
