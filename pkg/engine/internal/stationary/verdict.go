package stationary

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
)

// meetsTolerance reports whether every value is within the tolerance, which by default follows its own size or,
// where that is less, the objective's.
func (j *job) meetsTolerance(values []value, total value) bool {
	least, own := 0.0, toleranceOf(j.settings).own
	if finite(total.estimate) {
		least = j.settings.ToleranceAt(total.estimate)
	}
	for _, v := range values {
		if v.gap() > least && v.gap() > own(v.estimate) {
			return false
		}
	}
	return !(total.gap() > least) || !finite(total.estimate)
}

// judge returns why a solve that ran to its end stopped. Bounds that are wider than the tolerance still count if it is
// rounding that keeps them apart, and leaves the values their meaning.
func (j *job) judge(values []value, total value) infer.Stop {
	if j.meetsTolerance(values, total) {
		return infer.Converged
	}
	const eightDigits = 1e-8
	size, typical := j.model.Base.Survey().Mean+j.model.Base.Survey().Bonus+magnitude(j.model.Terminal)+j.rule.Temperature, 0.0
	for s, chance := range j.model.Initial {
		if v := values[s].estimate; finite(v) {
			typical += chance * math.Abs(v)
		}
	}
	floor := max(j.settings.Tolerance, infer.DefaultTolerance*min(1, size), eightDigits*typical, tiny/unit)
	if j.unsettled.Load() || !keepSixDigits(values, floor) {
		return infer.IterationLimit
	}
	return infer.Converged
}

// keepSixDigits reports whether the bounds of every value do, or are within floor.
func keepSixDigits(values []value, floor float64) bool {
	return !slices.ContainsFunc(values, func(v value) bool { return v.gap() > max(floor, infer.DefaultTolerance*math.Abs(v.estimate)) })
}

func (j *job) isExhausted() bool {
	return j.maxIterations > 0 && int(j.rounds.Load()) >= j.maxIterations
}

// explain says why a total is not simply converged, and names a state that makes it unbounded.
func (j *job) explain() {
	result, v := &j.answer.Result, j.answer.V
	advice := "give a discount below 1, or a horizon"
	if j.ownRule.Neutral() {
		advice = "give a discount below 1, or criterion: average"
	}
	name := func(infinite float64) string {
		for s, chance := range j.model.Initial {
			if chance > 0 && v[s] == infinite {
				return j.model.States.Quote(s)
			}
		}
		return j.model.States.Quote(slices.Index(v, infinite))
	}
	settled := result.Stop == infer.Converged
	switch {
	case j.rule.Discount < 1:
		if !settled && !j.isExhausted() {
			result.Detail = "no closer bounds can be proved: the discount is too near 1, or rewards cancel too nearly, for rounding to tell"
		}
	case slices.Contains(v, infinity):
		result.Stop, result.Detail = infer.Unbounded, fmt.Sprintf("the value of state %s grows without limit; %s", name(infinity), advice)
	case result.Value != nil && *result.Value == -infinity:
		result.Stop, result.Detail = infer.Unbounded, fmt.Sprintf("the value of state %s falls without limit; %s", name(-infinity), advice)
	case !settled && !j.isExhausted():
		result.Detail = "no closer bounds can be proved: some loop gains or loses too little for rounding to tell, or rewards cancel too nearly; " + advice
	}
	if result.Exact = settled; result.Stop == infer.Unbounded && !settled {
		result.Detail += ". The finite values did not settle, and are only estimates"
	}
}
