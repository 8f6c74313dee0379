// Package engine solves Markov decision processes by inference. It is a library of its own: build a
// model with package mdp, describe the task with an [infer.Request], and call [Solve], [Compare],
// [Evaluate], [Simulate] or [Fit].
//
// A fault in the request is an [*mdp.InputError]. A task that is cancelled or runs out of time is not an
// error: it returns its best so far, and its Result says why it stopped.
package engine

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/estimate"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Solve finds the best policy under r.Inference.
func Solve(ctx context.Context, m mdp.Model, r infer.Request) (infer.Solution, error) {
	r.Task = infer.Solve
	return Run(ctx, m, r)
}

// Compare solves by every kind of inference, and sets the results side by side.
func Compare(ctx context.Context, m mdp.Model, r infer.Request) (infer.Solution, error) {
	r.Task = infer.Compare
	return Run(ctx, m, r)
}

// Evaluate computes what r.Policy earns, and each kind's variational bound at it.
func Evaluate(ctx context.Context, m mdp.Model, r infer.Request) (infer.Solution, error) {
	r.Task = infer.Evaluate
	return Run(ctx, m, r)
}

// Simulate plays r.Policy for r.Episodes.
func Simulate(ctx context.Context, m mdp.Model, r infer.Request) (infer.Solution, error) {
	r.Task = infer.Simulate
	return Run(ctx, m, r)
}

// Fit finds the weights of m's features under which the maximum-entropy policy makes r.Observations most likely.
func Fit(ctx context.Context, m mdp.Model, r infer.Request) (infer.Solution, error) {
	r.Task = infer.Fit
	return Run(ctx, m, r)
}

// Run carries out r.Task.
func Run(ctx context.Context, m mdp.Model, r infer.Request) (infer.Solution, error) {
	start := time.Now()
	s, err := admit(m, r)
	if err != nil {
		return nil, err
	}
	if s.TimeLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, start.Add(s.TimeLimit))
		defer cancel()
	}
	solution, err := taskFor(m, s.Task).Run(ctx, m, s)
	if err != nil {
		return nil, err
	}
	result := solution.Result()
	if overflowed(result) {
		return nil, infer.ErrOverflow
	}
	result.Criterion, result.Horizon, result.Discount = s.Criterion, s.Horizon, s.Discount
	if result.Weights == nil && len(s.Weights) > 0 {
		result.Weights = maps.Clone(s.Weights)
	}
	if s.Task.Traits().Infers {
		result.Inference = s.Inference
	}
	if s.Policy != nil && s.Policy.Solution != nil && s.Policy.Solution.Result().Inference.Traits().OpenLoop {
		result.Note(howPlanWasPlayed(result))
	}
	if (s.Task == infer.Solve || s.Task == infer.Evaluate) && !isLog(m) { // a log proves no bounds, and says what it lacks
		explainStop(result, s.Task)
	}
	result.SolveSeconds = time.Since(start).Seconds()
	return solution, nil
}

// explainStop names the figures that a task lacks because it was cut short, unless its episodes have already told why.
func explainStop(r *infer.Result, task infer.Task) {
	if !r.CutShort() || r.Episodes > 0 || r.Candidates != nil {
		return
	}
	var lacks []string
	for _, figure := range []struct {
		name   string
		absent bool
	}{
		{"a value", r.Value == nil}, {"an expected return", r.ExpectedReturn == nil},
		{"a lower bound", r.Lower == nil && task == infer.Solve}, {"an upper bound", r.Upper == nil && task == infer.Solve},
	} {
		if figure.absent {
			lacks = append(lacks, figure.name)
		}
	}
	if lacks != nil {
		r.Note("the job stopped before it had " + strings.Join(lacks, " or "))
	}
}

// howPlanWasPlayed explains why an open-loop job earns one amount when it is evaluated and another when it is simulated.
func howPlanWasPlayed(r *infer.Result) string {
	if r.Episodes > 0 {
		return "the episodes plan again at each step, from the state that they have reached, so they may earn more than the fixed plan"
	}
	return "this is the fixed plan, followed whatever happens; a simulation plans again at each step, and may earn more"
}

// overflowed reports whether a result holds a NaN, which sums of both infinite signs leave behind.
func overflowed(r *infer.Result) bool {
	for _, x := range []*float64{r.Value, r.Lower, r.Upper, r.ExpectedReturn, r.ExpectedReturnStderr, r.Mean, r.Stderr} {
		if x != nil && math.IsNaN(*x) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(r.Bounds)), math.IsNaN)
}

// Check returns the error with which Run would refuse r before it starts.
func Check(m mdp.Model, r infer.Request) error {
	_, err := admit(m, r)
	return err
}

// Estimate returns the bytes that Run needs beside the model, or 0 for a request that is not valid.
func Estimate(m mdp.Model, r infer.Request) int64 {
	s, err := r.Resolve(m)
	if err != nil {
		return 0
	}
	return taskFor(m, s.Task).Estimate(m, s)
}

// Restore rebuilds the solution that Run returned for m and r from its snapshot. It reads neither
// r.WarmStart nor r.Policy.Solution.
func Restore(m mdp.Model, r infer.Request, snapshot *infer.Snapshot) (infer.Solution, error) {
	solved := snapshot.Result
	r.Criterion, r.Horizon, r.Discount = solved.Criterion, &solved.Horizon, &solved.Discount
	r.Weights = solved.Weights
	s, err := r.Resolve(m)
	if err != nil {
		return nil, err
	}
	return taskFor(m, s.Task).Restore(m, s, snapshot)
}

func admit(m mdp.Model, r infer.Request) (*infer.Settings, error) {
	s, err := r.Resolve(m)
	if err != nil {
		return nil, err
	}
	if f, ok := m.(*mdp.Factored); ok && s.Policy != nil {
		if s.Policy, err = estimate.Lift(f, s.Policy); err != nil {
			return nil, err
		}
	}
	if err := taskFor(m, s.Task).Check(m, s); err != nil {
		return nil, err
	}
	if s.Policy != nil && s.Policy.Solution != nil && s.Horizon != 0 {
		if _, err := s.Policy.Solution.Act(context.Background(), infer.Query{T: new(0)}); err != nil {
			return nil, mdp.Invalidf("policy: %v", err)
		}
	}
	if need := taskFor(m, s.Task).Estimate(m, s); need > s.MemoryLimit {
		return nil, mdp.TooLargef("this job needs about %d MB, and the memory limit leaves it %d MB; its size grows with the states and the horizon",
			need>>20, s.MemoryLimit>>20)
	}
	return s, nil
}
