package structure

import (
	"math"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Ranges returns an interval that holds each reward term. It reads none of the transition tables.
func Ranges(m *mdp.Factored, terms []expr.ID) []expr.Interval {
	part, at := m.Exprs.Extract(terms...)
	all, ranges := part.Bounds(nil), make([]expr.Interval, len(terms))
	for i, id := range at {
		ranges[i] = all[id]
	}
	return ranges
}

// Annuity returns what a reward of 1 at each of so many steps is worth: Σ γ^t. A count below 0 is no end.
func Annuity(discount float64, steps int) float64 {
	switch {
	case steps < 0:
		return 1 / (1 - discount)
	case steps == 0 || discount == 1:
		return float64(steps)
	}
	return -math.Expm1(float64(steps)*math.Log(discount)) / (1 - discount)
}
