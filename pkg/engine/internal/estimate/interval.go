package estimate

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/inferplan/inferplan/pkg/engine/infer"
)

// conclude puts the estimate and its interval into r. counting is the policy's value on the whole log.
//
// Where the log chose the policy, that value is too high. The held-out one is too low, since half a log chooses worse
// than the whole. So the estimate is the held-out value, and the interval reaches further above it.
func (d *doubt) conclude(r *infer.Result, counting float64, held *trial, confidence float64) {
	// These trade width for coverage, which they make 95% or a little more over the worlds of the engine's tests.
	const (
		reach      = 0.4 // the share of the way from the held-out value to the counted one
		inflation  = 1.5 // the most by which the delta method, at values that luck has raised, may exceed the halves' spread
		manyHalves = 8
	)
	independent, level := floats.Sum(d.byPair), (1+confidence)/2
	estimate, above, stderr, unseen := counting, 0.0, math.Sqrt(max(independent, d.byFold)), d.unseen
	z, highest := distuv.UnitNormal.Quantile(level), math.Inf(-1)
	// Only the variance that the folds add is known from so few, so only that part takes Student's quantile.
	if d.byFold > independent {
		t := distuv.StudentsT{Sigma: 1, Nu: d.freedom}.Quantile(level)
		z = math.Sqrt(z*z + (t*t-z*z)*(d.byFold-independent)/(d.byFold+d.start))
	}
	if held != nil {
		highest = counting + z/2*stderr // where one episode holds the reward, no half both learns the way to it and is paid
		if d.suspected {                // the policy may yet come from elsewhere
			highest = counting + z*math.Sqrt(stderr*stderr+d.start)
		}
		var spread float64 // of half a log's estimate about the whole's, which is the whole's own standard error
		if estimate, spread = stat.MeanStdDev(held.returns, nil); len(held.returns) >= manyHalves {
			if stderr > inflation*spread && spread > 0 {
				stderr, unseen = inflation*spread, unseen*inflation*spread/stderr
			}
			stderr = max(stderr, spread)
		}
		above, r.HeldOutTotals = reach*max(0, counting-estimate), held.totals
		for name := range held.totals {
			held.totals[name] /= float64(len(held.returns))
		}
	}
	stderr = math.Sqrt(stderr*stderr + d.start)
	r.ExpectedReturn, r.ExpectedReturnStderr = &estimate, &stderr
	unblending := floats.Sum(d.unblending) / float64(max(1, len(d.unblending)))
	below := max(z*math.Hypot(stderr, unseen), z*d.spared, z*stderr-unblending)
	r.ExpectedReturnInterval = []float64{estimate - below - d.blind, max(estimate+z*stderr+max(above, unblending), highest) + d.blind}
	switch {
	case d.suspected:
		r.Note("this policy is much the one that these rows would teach, so it is valued on held-out halves, as a solve's is")
	case d.lucky != 0:
		end, did, errs := 0, "well", "high"
		if d.lucky < 0 {
			end, did, errs = 1, "badly", "low"
		}
		r.ExpectedReturnInterval[end] -= d.lucky
		r.Note(fmt.Sprintf("the policy favours actions that did %s in this log; if these rows helped to choose it, expected_return is "+
			"too %s by about %.3g, and the interval allows for that", did, errs, math.Abs(d.lucky)))
	}
	if d.untried >= 1e-4 { // imagined steps alone lead anywhere, a little
		r.Note(fmt.Sprintf("in %.3g%% of its steps the policy takes an action that the log never tried there; each counts as its state's usual step, "+
			"and widens the interval", 100*d.untried))
	}
}
