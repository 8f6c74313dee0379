// Package stationary solves tabular problems that have no horizon.
//
// Write T for the Bellman operator. Every bound rests on the residual T v - v of some vector v, widened by a bound
// on the rounding in T, and never on how v was found. A solve goes down this list as far as it needs to:
//
//	criteria.go     picks the steps for the job's criterion. job.go keeps the bounds so far; verdict.go judges them
//	sweeps*.go      value iteration on the whole model, which finishes those that mix fast
//	translate.go    poses the model as a problem (problem.go), without what shaping added (shaping*.go)
//	components.go   takes its strongly connected components in order. A single state needs one backup (backup.go),
//	                and a component whose loops are seldom gone round needs a few sweeps (gauss_seidel.go)
//	loops*.go       with discount 1, settles the ways of never ending, which leaves a smaller problem (quotient.go).
//	                entropy.go and divergence.go do so for the soft and the risk-sensitive kinds
//	proof*.go       iterates on what is left, and tries each proof of its bounds, the cheapest first
//	iteration.go    measures residuals, starting from the guess of outward.go
//	improve.go      shrinks them, by policy iteration (newton.go) and sweeps that see further (lookahead.go)
//
// Under the average criterion (average.go), gain.go solves each end component, multichain.go chooses among them, and
// bias.go finds the best way there. chain.go, earnings.go and occupancy.go follow a given policy. topology.go and
// pruner.go search the graph.
//
// A loop is an end component: a set of states in which a policy can stay for ever, and go from anywhere to anywhere. A
// chain is a problem with one pair to a state. A rule is soft if it takes a soft maximum over actions, and curved if its
// backup is not linear for a fixed choice. Doubt is the error that a reward came with, and noise that of our own sums.
package stationary

import (
	"context"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Answer is a solved or evaluated problem.
type Answer struct {
	Result infer.Result
	V      []float64 // by state, then 0 for the done state; the bias under the average criterion
	Gain   []float64 // like V; under the average criterion only
	Choice []int32   // by state: the pair to take, or -1 if it has ended; nil where the rule's own policy at V is right
}

// Check refuses settings that have no meaning without a horizon.
func Check(m *mdp.Tabular, s *infer.Settings) error {
	switch {
	case len(m.Steps) > 0:
		return mdp.Invalidf("horizon: the model has rows for particular steps (t), so it needs a finite horizon")
	case s.Task != infer.Solve:
		return nil
	case s.Criterion == infer.Average && (s.Inference != infer.Planning || s.Lambda != 0):
		return mdp.Invalidf("criterion: average is defined for inference planning with lambda 0; give a discount below 1 instead")
	}
	return nil
}

// Solve finds the optimal values. warm, unless nil, is an earlier Answer's V to start from.
func Solve(ctx context.Context, m *mdp.Tabular, s *infer.Settings, warm []float64) (*Answer, error) {
	j := newJob(meter.New(ctx), source{Tabular: m}, s, bellman.RuleFor(m, s))
	if err := j.complete(warm); err != nil {
		return nil, err
	}
	j.answer.Result.ExpectedReturn = j.expectedReturn()
	return j.answer, nil
}

// Values is Solve for a caller that wants only V, which spares evaluating a soft policy.
func Values(ctx context.Context, m *mdp.Tabular, s *infer.Settings, warm []float64) ([]float64, error) {
	j := newJob(meter.New(ctx), source{Tabular: m}, s, bellman.RuleFor(m, s))
	err := j.complete(warm)
	return j.answer.V, err
}

// Evaluate finds the expected return of policy, which gives each pair of m.Base a probability.
func Evaluate(ctx context.Context, m *mdp.Tabular, s *infer.Settings, policy []float64) (*Answer, error) {
	return EvaluateFrom(ctx, m, s, policy, nil)
}

// EvaluateFrom is Evaluate with warm as for Solve.
func EvaluateFrom(ctx context.Context, m *mdp.Tabular, s *infer.Settings, policy, warm []float64) (*Answer, error) {
	work, chain := meter.New(ctx), source{Tabular: m}
	work.Run(func() { chain = follow(work, m, policy, s.Discount) })
	j := newJob(work, chain, s, bellman.Rule{Discount: s.Discount})
	if err := j.complete(warm); err != nil {
		return nil, err
	}
	return j.evaluation(), nil
}

// Evaluator returns what finds the values of policy under any rewards by state, making its chain only once.
func Evaluator(ctx context.Context, m *mdp.Tabular, policy []float64) func(s *infer.Settings, reward func(state int) float64) ([]float64, error) {
	work, chain := meter.New(ctx), source{Tabular: m}
	work.Run(func() { chain = mix(work, m, policy, false) })
	return func(s *infer.Settings, reward func(state int) float64) ([]float64, error) {
		j := newJob(work, chain.paying(reward), s, bellman.Rule{Discount: s.Discount})
		err := j.complete(nil)
		return j.answer.V, err
	}
}
