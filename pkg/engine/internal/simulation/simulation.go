// Package simulation keeps the books of a simulation on either kind of model: how long an episode lasts, and what
// the episodes say of the expected return.
package simulation

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

const (
	// lostWeight is the discounted weight at which a reward is lost in the rounding of the total.
	lostWeight = 1e-16
	// LeastEpisodes is the fewest that give an expected return. From here on Student's 95% interval is within a
	// fifteenth of the normal one that a reader assumes; a higher number would leave more slow policies with no figure.
	LeastEpisodes = 20
)

// Episode is one that was played to its end.
type Episode struct {
	Total     float64 // discounted; -Inf if it took an action that is not allowed
	Decisions int
	Ended     bool // nothing that matters can follow
	Chancy    bool // it might have gone otherwise
}

// Stakes bounds a step's reward, together with the terminal one.
type Stakes struct {
	Size  float64
	Fixed float64 // the part of Size that is paid whatever happens
}

// Run is one simulation.
type Run struct {
	Steps int // the most in an episode
	Count int // of the episodes so far

	settings *infer.Settings
	stake    float64
	fixed    float64
	faded    float64 // the discounted weight at which any episode with no horizon ends
	began    time.Time

	decisions, cut int
	mean, squares  float64 // by Welford's method
	totals         bellman.Range
	chancy         bool
}

// New begins a simulation. An episode that neither a horizon nor the discount ends is cut after s.MaxIterations steps, or
// else after longest.
func New(s *infer.Settings, stakes Stakes, longest int) *Run {
	r := &Run{Steps: s.Horizon, settings: s, stake: stakes.Size, fixed: stakes.Fixed, faded: lostWeight, began: time.Now(), totals: bellman.Range{Min: math.Inf(1), Max: math.Inf(-1)}}
	if s.Horizon == infer.Infinite {
		r.Steps = cmp.Or(s.MaxIterations, longest)
		if most := cmp.Or(s.MaxIterations, infer.MaxHorizon); r.fading() <= most {
			r.Steps = min(most, bellman.EffectiveHorizon(s.Discount, lostWeight)+1)
		}
	}
	return r
}

// Shorten saves time: it ends an episode where the discount leaves only rounding or, with no horizon, the given
// weight. It returns the share of the rewards' weight that this leaves out.
func (r *Run) Shorten(weight float64) float64 {
	s := r.settings
	if s.Horizon != infer.Infinite {
		r.Steps = min(r.Steps, bellman.EffectiveHorizon(s.Discount, lostWeight))
	} else if steps := bellman.EffectiveHorizon(s.Discount, weight); steps <= infer.MaxHorizon {
		r.Steps, r.faded = steps+1, weight // one to spare, for rounding
		return weight
	}
	return 0
}

// fading returns the step by which an episode with no horizon has Faded, unless it earns far less than the stake.
func (r *Run) fading() int {
	s := r.settings
	weight := s.ToleranceAt(r.stake) * (1 - s.Discount) / max(r.stake, math.SmallestNonzeroFloat64)
	return bellman.EffectiveHorizon(s.Discount, min(max(weight, lostWeight), 0.5))
}

// UsualSteps returns how long most episodes last, unless the model ends them.
func (r *Run) UsualSteps() int {
	if r.settings.Horizon == infer.Infinite {
		return min(r.Steps, r.fading())
	}
	return r.Steps
}

// Faded reports whether an episode with no horizon may end, since all that can follow at this discounted weight is
// within the tolerance of its total.
func (r *Run) Faded(weight, total float64) bool {
	s := r.settings
	return s.Horizon == infer.Infinite && s.Discount < 1 && (weight <= r.faded || weight*r.stake <= (1-s.Discount)*s.ToleranceAt(total))
}

// Add takes in an episode. They must come in order, with none left out: those that finish first are a biased sample.
// It returns what the episode earned, under the criterion.
func (r *Run) Add(e Episode) float64 {
	if r.settings.Criterion == infer.Average {
		e.Total /= float64(r.Steps)
	} else if !e.Ended {
		r.cut++
	}
	r.Count, r.decisions, r.chancy = r.Count+1, r.decisions+e.Decisions, r.chancy || e.Chancy
	r.totals = bellman.Range{Min: min(r.totals.Min, e.Total), Max: max(r.totals.Max, e.Total)}
	step := e.Total - r.mean
	r.mean += step / float64(r.Count)
	r.squares += step * (e.Total - r.mean)
	return e.Total
}

// Whole reports whether no episode was cut before its end.
func (r *Run) Whole() bool { return r.cut == 0 }

// Report tells the settings how far the simulation has got.
func (r *Run) Report() {
	r.settings.Report(infer.Progress{Phase: "simulate", Iteration: r.Count, Fraction: new(float64(r.Count) / float64(r.settings.Episodes))})
}

// Result sums up. stop is the reason, if episodes are missing. Mean and Stderr describe the sample, while
// ExpectedReturn is an estimate, and is given only where the sample supports one.
func (r *Run) Result(stop infer.Stop) *infer.Result {
	result := &infer.Result{Method: "simulate", Stop: infer.Converged, Episodes: r.Count, Iterations: r.Count,
		SecondsPerDecision: new(time.Since(r.began).Seconds() / float64(max(r.decisions, 1)))}
	complete := r.Count == r.settings.Episodes
	if !complete {
		result.Stop = stop
	} else if r.cut > 0 {
		result.Stop = infer.IterationLimit
	}
	if math.IsInf(r.totals.Min, -1) { // one such episode settles it
		result.Mean, result.ExpectedReturn = new(math.Inf(-1)), new(math.Inf(-1))
		return result
	}
	if n := float64(r.Count); complete || r.Count >= LeastEpisodes {
		if result.Mean = new(r.mean); n > 1 {
			result.Stderr = new(math.Sqrt(r.squares / (n - 1) / n))
		}
	}
	switch {
	case r.cut > 0:
		result.Detail = fmt.Sprintf("%d episodes were cut after %d steps, so there is no expected return; give a horizon, a discount below 1 or, to simulate, a higher limit on iterations", r.cut, r.Steps)
	case r.Count < LeastEpisodes && complete:
		result.Detail = fmt.Sprintf("an expected return needs %d episodes, and the job has %d", LeastEpisodes, r.Count)
	case r.Count < LeastEpisodes:
		result.Detail = fmt.Sprintf("an expected return needs %d episodes, and there was time for %d", LeastEpisodes, r.Count)
	default:
		result.ExpectedReturn, result.ExpectedReturnStderr = result.Mean, result.Stderr
		if unseen := r.unseen(); unseen > r.totals.Span() {
			result.ExpectedReturnStderr = &unseen
			result.Detail = "the standard error allows for a rare reward that no episode met"
		}
	}
	return result
}

// unseen returns how far the mean would move with one episode that met the largest reward. A sample of n is likely to
// miss an event of chance 1/n, and then its own standard error knows nothing of it. Where all the totals are equal,
// it shows nothing of how long such an event lasts either. The stake is often far too large, so this counts only
// where it exceeds the whole spread of the sample.
func (r *Run) unseen() float64 {
	s, reach := r.settings, r.stake-r.fixed
	switch {
	case !r.chancy:
		return 0
	case math.IsInf(r.stake, 1):
		reach = r.totals.Magnitude()
	case s.Criterion == infer.Average:
		if r.totals.Span() > 0 { // one step is a small share of an episode's mean
			reach /= float64(r.Steps)
		}
	case r.totals.Span() == 0:
		reach *= max(1, bellman.Annuity(s.Discount, r.decisions/r.Count))
	}
	return reach / float64(r.Count)
}
