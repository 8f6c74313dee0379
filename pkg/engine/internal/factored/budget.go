package factored

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Each share is of the time that is left when its phase begins. They are set by judgement: most goes to the policy,
// and what a phase does not use passes to the next.
const (
	exactShare        = 0.9 // within which method auto must expect to finish an exact solve
	evaluateShare     = 0.7 // likewise for an exact evaluation
	gridShare         = 0.6 // within which a grid's sweeps must come far enough to leave a policy
	boundShare        = 0.15
	compileShare      = 0.6
	fleetShare        = 0.9 // within which a fleet must compile, since an index policy at any prices is far better than none
	solveShare        = 0.7
	alternativesShare = 0.3 // for what a plan would be worth with another first action
	baselineShare     = 0.1
	simulateShare     = 0.95
)

// remaining returns the time until ctx's deadline, or the default limit if it has none.
func remaining(ctx context.Context) time.Duration {
	if left, limited := meter.Remaining(ctx); limited {
		return left
	}
	return infer.DefaultTimeLimit
}

// timeLimit returns the whole time of a job that approximates.
func timeLimit(s *infer.Settings) time.Duration { return cmp.Or(s.TimeLimit, infer.DefaultTimeLimit) }

// overtime is how long a job may go on past its limit, to have something to show.
func overtime(s *infer.Settings) time.Duration { return min(meter.Grace, timeLimit(s)/20) }

// withGrace returns a context that outlasts a cancel by a moment, and the deadline by the overtime.
func withGrace(ctx context.Context, s *infer.Settings) (context.Context, context.CancelFunc) {
	late, stop := meter.WithGrace(ctx)
	late, cancel := meter.Within(late, remaining(ctx)+overtime(s))
	return late, func() {
		cancel()
		stop()
	}
}

func interrupted(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// tooLarge reports whether err is a refusal for size.
func tooLarge(err error) bool {
	refusal, ok := errors.AsType[*mdp.InputError](err)
	return ok && refusal.TooLarge
}

// outgrown reports whether err says only that the model did not fit the memory or the time.
func outgrown(err error) bool { return tooLarge(err) || interrupted(err) }

// stopOf names the reason why work under ctx, or under a portion of it, was cut short.
func stopOf(ctx context.Context) infer.Stop { return cmp.Or(infer.Interrupted(ctx), infer.TimeLimit) }
