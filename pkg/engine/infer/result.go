package infer

import (
	"context"
	"errors"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Stop says why a task ended.
type Stop string

// The reasons to stop.
const (
	Converged      Stop = "converged"
	TimeLimit      Stop = "time_limit"
	IterationLimit Stop = "iteration_limit"
	Cancelled      Stop = "cancelled"
	Unbounded      Stop = "unbounded"
)

// Interrupted returns TimeLimit or Cancelled once ctx is done, and "" before.
func Interrupted(ctx context.Context) Stop {
	switch err := ctx.Err(); {
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return TimeLimit
	}
	return Cancelled
}

// ErrOverflow refuses a task whose values turn out not to fit a float64.
var ErrOverflow = mdp.Invalidf("rewards: the values are too large for 64-bit floating point; scale the rewards down")

// Result is the summary of a task. A nil number is one that is not known. No number is NaN.
type Result struct {
	Inference Kind
	Criterion Criterion
	Horizon   int // as solved; Infinite for none
	Discount  float64

	Value        *float64 // the objective at the initial distribution
	Lower, Upper *float64 // proven bounds on the optimum of that objective, never estimates

	ExpectedReturn       *float64 // what the policy earns under the true dynamics
	ExpectedReturnStderr *float64 // set if ExpectedReturn was simulated

	Stop         Stop
	Detail       string // what a user should know about this stop, such as the state that is unbounded
	Method       string
	Exact        bool
	Iterations   int
	SolveSeconds float64
	InnerLambda  *float64     // the scale that message passing chose for itself at λ = 0
	Plan         []mdp.Action // for MAP and MMAP

	// Compare sets these. Types is keyed by Kind, and by "optimum" for planning at λ = 0.
	Types                 map[string]*Result
	Skipped               string // in a member of Types: why it has nothing else
	LogEvidence, ELBO, KL *float64

	// Evaluate sets Bounds: each kind's variational bound at the given policy.
	Bounds map[Kind]float64

	// Simulate sets these.
	Mean, Stderr, SecondsPerDecision *float64
	Episodes                         int
}
