package vbp

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// ActionValues fills dst, by action, with (1/λ) log Π_f Q_f in state x at step t: the estimated value of
// each action, up to a constant that depends on t alone. A barred action gets -Inf. A step outside the
// window counts as the nearest one inside.
func (s *Solver) ActionValues(t int, x graph.State, dst []float64) {
	next := s.window[min(max(t-s.t, 0)+1, s.Steps())].b
	s.graph.ActionValues(dst, x, next, s.reduction(), s.discount)
}

// ActionMarginals returns the belief in each action k steps into the window. At the first step, whose state is
// known, a barred action gets exactly 0.
func (s *Solver) ActionMarginals(k int) []float64 {
	if m := s.window[k]; s.graph.Blocks != nil {
		return s.work.network.Beliefs(m.n, m.network, s.epsilon)
	}
	q := vector(s.graph.Actions)
	if k > 0 {
		s.actionBelief(q, s.window[k])
		return softmax(q)
	}
	if s.ActionValues(s.t, s.start, q); math.IsInf(slices.Max(q), -1) {
		return vector(len(q))
	}
	return softmax(floats.AddScaledTo(q, s.logWeight, s.lambda/s.epsilon, q))
}

// Marginals returns the belief in each value of each variable, k steps into the window. k may be Steps.
func (s *Solver) Marginals(k int) []float64 {
	return s.distributions(floats.AddTo(vector(s.graph.Values), s.window[k].g, s.window[k].b))
}

// Forward returns the messages g of that step, each scaled to sum to 1.
func (s *Solver) Forward(k int) []float64 { return s.distributions(slices.Clone(s.window[k].g)) }

// Backward returns the messages b of that step, each scaled to sum to 1.
func (s *Solver) Backward(k int) []float64 { return s.distributions(slices.Clone(s.window[k].b)) }

func (s *Solver) distributions(byValue []float64) []float64 {
	for j := range s.graph.Variables {
		softmax(s.graph.Variables[j].Of(byValue))
	}
	return byValue
}

// softmax turns logarithms into probabilities, in place.
func softmax(x []float64) []float64 {
	vec.Softmax(x, 1)
	return x
}
