package factored

import (
	"context"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/inferplan/inferplan/pkg/engine/infer"
)

// These trade the time that a trial takes from learning against the chance of a wrong choice.
const (
	firstHeat     = 8      // episodes before any entrant may be dropped
	fairSample    = 24     // episodes before they are taken to show that nothing differs
	trialEpisodes = 100    // the most for each entrant, as a rule
	longestTrial  = 20_000 // and where a rare reward could reverse the result
	clearly       = 2.5    // the standard errors by which an entrant must trail to be dropped early
	// visibly is the standard errors by which an entrant must lead one listed before it, to be chosen. The trial gives a
	// decision no time to think, which understates the planners that come first.
	visibly = 1.0
)

// rounding is the share of a total by which two that are equal may differ.
const rounding = 1e-12

// trialSeed separates the episodes that choose a policy from those that measure it.
const trialSeed = 0x9e3779b97f4a7c15

// entrant is a candidate in one job.
type entrant struct {
	name  infer.Method
	train trainer
	slice time.Duration // what its last training had

	draft  *solution  // its latest policy, or nil
	played *simulator // that policy's episodes: those of the same number have the same luck for every entrant
	remark string     // on how it came to win
	upper  *float64   // a bound that its training proved

	fault error // why it could not train or play
	out   bool  // for good
}

// ifReady returns e if it has a policy, and otherwise nil.
func (e *entrant) ifReady() *entrant {
	if e == nil || e.draft == nil {
		return nil
	}
	return e
}

func (e *entrant) baseline() bool { return e.name == noop || e.name == random }

// unplayed reports whether nothing is known of what it earns, though it may be able to play.
func (e *entrant) unplayed() bool { return e.fault == nil && len(e.totals()) == 0 }

// settled reports whether more training would be wasted.
func (e *entrant) settled() bool {
	return e.out || e.draft != nil && (e.draft.result.Stop == infer.Converged || e.draft.result.Stop == infer.IterationLimit)
}

// totals returns what each of its episodes earned.
func (e *entrant) totals() []float64 {
	if e.ifReady() == nil {
		return nil
	}
	return e.played.totals
}

// play plays on until it has so many episodes, or ctx ends. A policy that cannot play is withdrawn.
func (e *entrant) play(ctx context.Context, episodes int) {
	if e.draft == nil {
		return
	} else if err := e.played.playUpTo(ctx, episodes); err != nil {
		e.draft, e.fault = nil, err
	}
}

// leads reports whether a earns more than b, by as much as so many standard errors of their paired differences would
// show in a large sample.
func leads(a, b []float64, stderrs float64) bool {
	n := min(len(a), len(b))
	if n == 0 || n == 1 && stderrs > 0 {
		return false
	}
	mean, stderr := meanAndStderr(floats.SubTo(make([]float64, n), a[:n], b[:n]))
	if mean -= rounding * math.Abs(a[0]); mean <= 0 || stderrs == 0 || stderr == 0 {
		return mean > 0
	}
	return distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)}.CDF(mean/stderr) > distuv.UnitNormal.CDF(stderrs)
}

// outearns reports whether a's mean is clearly above b's, where they had different luck. A sample too small to show
// its own spread is taken to have at least the other's.
func outearns(a, b []float64) bool {
	if min(len(a), len(b)) == 0 || max(len(a), len(b)) < firstHeat {
		return false
	}
	variance := func(own, other []float64) float64 {
		switch {
		case len(own) >= firstHeat:
			return stat.Variance(own, nil) / float64(len(own))
		case len(own) == 1:
			return stat.Variance(other, nil)
		}
		return max(stat.Variance(own, nil), stat.Variance(other, nil)) / float64(len(own))
	}
	return stat.Mean(a, nil)-stat.Mean(b, nil) > clearly*math.Sqrt(variance(a, b)+variance(b, a))+rounding*math.Abs(a[0])
}

// meanAndStderr gives a single number no error.
func meanAndStderr(x []float64) (mean, stderr float64) {
	if len(x) == 1 {
		return x[0], 0
	}
	mean, deviation := stat.MeanStdDev(x, nil)
	return mean, stat.StdErr(deviation, float64(len(x)))
}

// trial plays the entrants side by side, drops those that fall clearly behind, and returns the best, or nil if none
// has a policy. It is a race with common random numbers (Maron and Moore, 1994).
//
// A planner knows of rare rewards that a few episodes are likely to miss, and then it seems to pay for nothing. So while it trails
// one listed after it by no more than those could make up, the race goes on.
func trial(ctx context.Context, entrants []*entrant) *entrant {
	running := slices.Clone(entrants)
	for episodes := 1; episodes <= longestTrial && len(running) > 1 && ctx.Err() == nil; episodes++ {
		if episodes > trialEpisodes {
			episodes += episodes / firstHeat
		}
		for _, e := range running {
			e.play(ctx, episodes)
		}
		running = slices.DeleteFunc(running, func(e *entrant) bool { return e.draft == nil })
		if episodes%firstHeat != 0 && episodes < trialEpisodes {
			continue
		}
		best := leader(running)
		hopeful := slices.DeleteFunc(slices.Clone(running[:max(0, slices.Index(running, best))]), func(e *entrant) bool { return !e.mayCatch(best) })
		if episodes >= trialEpisodes && len(hopeful) == 0 {
			return best
		}
		running = slices.DeleteFunc(running, func(e *entrant) bool {
			return leads(best.totals(), e.totals(), clearly) && !slices.Contains(hopeful, e) || e != best && alike(best.totals(), e.totals(), fairSample)
		})
	}
	return leader(running)
}

// mayCatch reports whether rewards that neither has met could make up the other's lead. An event that n episodes all missed may
// still have a chance of 3/n.
func (e *entrant) mayCatch(other *entrant) bool {
	const missed = 3
	n, stakes := min(len(e.totals()), len(other.totals())), e.played.stakes
	return (e.played.gambled || other.played.gambled) && floats.Sum(other.totals()[:n])-floats.Sum(e.totals()[:n]) < missed*(stakes.Size-stakes.Fixed)
}

// alike reports whether two entrants have earned the same in every episode, and have played enough.
func alike(a, b []float64, enough int) bool {
	n := min(len(a), len(b))
	return n >= enough && slices.Equal(a[:n], b[:n])
}

// leader returns the first of the entrants with a policy that no other visibly leads.
func leader(entrants []*entrant) (best *entrant) {
	for _, e := range entrants {
		if e.draft == nil {
			continue
		}
		if !slices.ContainsFunc(entrants, func(other *entrant) bool { return leads(other.totals(), e.totals(), visibly) }) {
			return e
		} else if best == nil || leads(e.totals(), best.totals(), 0) { // uneven samples can form a cycle
			best = e
		}
	}
	return best
}
