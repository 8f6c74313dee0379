package factored

import (
	"context"
	"slices"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
)

// tryPrices gives a fleet's index policy the first turn. It reports whether that ends the contest: the bound leaves the others next to
// nothing to gain, or episodes are so slow that a trial would show nothing and leave no time to measure its winner.
func (c *contest) tryPrices(ctx context.Context) (done bool) {
	const (
		// Of the time that is left: on a fleet nothing else is likely to do as well.
		pricingShare, playingShare = 0.6, 0.15

		fewest                = 3          // episodes that say anything of their own error
		nextToNothing, little = 0.01, 0.33 // of the way from the floor to the bound
	)
	e := c.priced()
	if e == nil || c.optimal {
		return false
	}
	portion := func(share float64) time.Duration { return time.Duration(share * float64(remaining(ctx))) }
	e.slice = portion(pricingShare)
	if within(ctx, portion(fleetShare), func(ctx context.Context) { c.train(ctx, e, slot{length: e.slice}) }); e.draft == nil {
		return false
	}
	c.best = e
	within(ctx, portion(playingShare), c.startBaselines)
	within(ctx, portion(playingShare), func(ctx context.Context) { e.play(ctx, fairSample) })
	upper, floor, played := c.upper(), c.floor(), len(e.totals())
	if e.draft == nil || upper == nil {
		return false
	}
	slow, near := played < fairSample, false
	if played > 0 && floor != nil {
		mean, stderr := meanAndStderr(e.totals())
		near = played >= fewest && max(*upper-mean, stderr) <= c.settings.ToleranceAt(*upper)+nextToNothing*(*upper-*floor)
		slow = slow && *upper-mean <= little*(*upper-*floor)
	}
	if !near && !slow {
		return false
	}
	within(ctx, min(portion(floorShare), firstRound/10), c.playBaselines)
	done = c.conclude(ctx, e, true) == nil // a fault comes up again in the rounds
	c.optimal = done && near
	return done
}

// priced returns the entrant that plays a fleet's index policy, or nil.
func (c *contest) priced() *entrant {
	if i := slices.IndexFunc(c.entrants, func(e *entrant) bool { return e.name == infer.Concave }); i >= 0 {
		return c.entrants[i]
	}
	return nil
}

// holdsOff reports whether e is an index policy that a planner with these totals has not clearly beaten. A person can read that
// policy, and it is seldom far from the best, so a lucky few episodes must not unseat it.
func (e *entrant) holdsOff(totals []float64) bool {
	return e.ifReady() != nil && e.name == infer.Concave && !leads(totals, e.totals(), clearly)
}
