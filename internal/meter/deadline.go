package meter

import (
	"context"
	"time"
)

// Remaining returns the time until ctx's deadline, and false if it has none.
func Remaining(ctx context.Context) (left time.Duration, limited bool) {
	deadline, limited := ctx.Deadline()
	return max(0, time.Until(deadline)), limited
}

// WithDefault returns a context that has ctx's deadline or, if there is none, ends after limit.
func WithDefault(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if _, limited := Remaining(ctx); limited {
		return context.WithCancel(ctx)
	}
	return Within(ctx, limit)
}

// Within is [context.WithTimeout], except that Err reports the deadline as soon as it has passed. A timer alone fires up
// to 20 ms late while every thread is computing, which is longer than many a phase.
func Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	deadline, _ := ctx.Deadline()
	return punctual{ctx, deadline}, cancel
}

type punctual struct {
	context.Context
	deadline time.Time
}

func (p punctual) Err() error {
	if time.Until(p.deadline) <= 0 {
		<-p.Done() // waiting lets the timer run
	}
	return p.Context.Err()
}

// Portion returns a context that ends once a share of ctx's remaining time has passed.
func Portion(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	if left, limited := Remaining(ctx); limited && share < 1 {
		return Within(ctx, time.Duration(share*float64(left)))
	}
	return context.WithCancel(ctx)
}

// Grace is the time that [WithGrace] adds. A longer one reads off larger models, and stops less promptly.
const Grace = 50 * time.Millisecond

// WithGrace returns a context that outlasts ctx by a moment, in which to read off what interrupted work has found.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(Grace, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}

// Finishing returns a context for the bounded work without which all that was found is lost. It outlasts ctx's deadline by
// [Grace], and no cancellation ends it, since no time could be kept back for one.
func Finishing(ctx context.Context) (context.Context, context.CancelFunc) {
	if left, limited := Remaining(ctx); limited {
		return Within(context.WithoutCancel(ctx), left+Grace)
	}
	return context.WithCancel(context.WithoutCancel(ctx))
}

// Clock returns a function that gives the share of the time from now to ctx's deadline that has passed: 0 if it has none.
func Clock(ctx context.Context) func() float64 {
	left, limited := Remaining(ctx)
	if !limited {
		return func() float64 { return 0 }
	}
	began := time.Now()
	return func() float64 { return float64(time.Since(began)) / float64(max(left, 1)) }
}
