// Package finite solves a tabular model over a finite horizon, by backward induction (Puterman, §4.5).
package finite

import (
	"context"
	"fmt"
	"math"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Method names backward induction in a result.
const Method = "backward"

// induction is a backward pass from the horizon.
//
// The range of one sweep's change bounds the rest: see [bellman.Tail]. That bounds a pass that is
// interrupted, and ends one early, with nothing lost, once the range's ends agree to rounding.
type induction struct {
	model    *mdp.Tabular
	settings *infer.Settings
	operator *bellman.Operator
	result   *infer.Result

	latest        []float64 // V at the last step that was backed up
	earned, spare []float64 // nil where V is the expected return
	change        bellman.Change
	left          int     // steps still to back up
	firstPatch    int     // the earliest step with rows of its own
	magnitude     float64 // of every V so far
}

// leastStepsToTile is the horizon from which tiles repay the search for them.
const leastStepsToTile = 16

// Solve backs V up from the horizon under rule. It writes the terminal rewards, and then each step's V, to the row that
// newRow gives, which has an entry for each state and then a 0. If ctx ends, the last row may be unfinished, and is not
// among the result's iterations. The steps before the last row repeat its policy, and each adds drift, discounted, to all of V.
func Solve(ctx context.Context, m *mdp.Tabular, s *infer.Settings, rule bellman.Rule, newRow func() []float64) (result *infer.Result, drift float64) {
	b := newInduction(m, s, rule, newRow())
	if s.Horizon >= leastStepsToTile {
		b.operator.Tile(ctx)
	}
	for b.left > 0 && !b.converged() {
		if !b.step(ctx, newRow()) {
			b.result.Stop, b.result.Exact = infer.Interrupted(ctx), false
			b.result.Detail = fmt.Sprintf("only the last %d steps were solved, so there is no policy for the earlier ones", b.result.Iterations)
			break
		}
		if s.Progress != nil && b.result.Iterations%stepsPerReport(m) == 0 {
			_, lower, upper := b.bounds()
			s.Report(infer.Progress{Phase: "backward", Iteration: b.result.Iterations,
				Fraction: new(1 - float64(b.left)/float64(s.Horizon)), Lower: lower, Upper: upper})
		}
	}
	b.operator.Release()
	drift = b.finish()
	return b.result, drift
}

func newInduction(m *mdp.Tabular, s *infer.Settings, rule bellman.Rule, row []float64) *induction {
	b := &induction{
		model: m, settings: s, operator: bellman.New(m, rule), latest: row, left: s.Horizon, firstPatch: math.MaxInt,
		result: &infer.Result{Method: Method, Stop: infer.Converged, Exact: true},
	}
	for t := range m.Steps {
		b.firstPatch = min(b.firstPatch, t)
	}
	copy(row, m.Terminal)
	b.magnitude = bellman.RangeOf(m.Terminal).Magnitude()
	if !s.Inference.Traits().OpenLoop && !rule.Neutral() {
		b.earned, b.spare = huge.Make[float64](len(row)), huge.Make[float64](len(row))
		copy(b.earned, m.Terminal)
	}
	return b
}

func (b *induction) step(ctx context.Context, row []float64) bool {
	change, ok := b.operator.Sweep(ctx, b.left-1, bellman.Values{V: row, Earned: b.spare}, bellman.Values{V: b.latest, Earned: b.earned}, nil)
	if !ok {
		return false
	}
	b.change, b.latest, b.earned, b.spare = change, row, b.spare, b.earned
	b.magnitude = max(b.magnitude, change.Values.Magnitude())
	b.left--
	b.result.Iterations++
	return true
}

// predictable reports whether the last sweep's change bounds the remaining ones, as it does if they all
// have the same rows.
func (b *induction) predictable() bool {
	return b.left == 0 || b.result.Iterations > 0 && b.left < b.firstPatch
}

// tail returns what a change bounds of the steps that are left.
func (b *induction) tail(change bellman.Range) bellman.Tail {
	return bellman.Tail{Change: change, Weight: bellman.Compound(b.operator.Discount, b.left)}
}

// converged reports whether the steps that are left would only add a constant, to V and to what it earns.
func (b *induction) converged() bool {
	s := b.settings
	if !b.predictable() || s.Inference.Traits().OpenLoop { // a search needs each step's own values
		return false
	}
	if !b.tail(b.change.V).Negligible(b.change.Values, s.ToleranceAt) {
		return false
	}
	if b.earned == nil {
		return true
	}
	earned := b.expectedReturn()
	return b.tail(b.change.Earned).Negligible(bellman.Range{Min: earned, Max: earned}, s.ToleranceAt)
}

// bounds returns the objective, with proven bounds, as far as the steps so far determine it.
func (b *induction) bounds() (value, lower, upper *float64) {
	if !b.predictable() {
		return nil, nil, nil
	}
	tail := b.tail(b.change.V)
	centre, radius := tail.Drift()
	here := b.operator.Reduce(b.model.Initial, b.latest)
	magnitude := b.magnitude + tail.Sum(math.Abs(centre)+radius)
	rounding := b.operator.Rounding(magnitude)*(2+bellman.Compound(b.operator.Discount, b.settings.Horizon)) + b.operator.ReduceError(magnitude)
	lower, upper = tail.Bounds(here, rounding)
	return new(here + tail.Sum(centre)), lower, upper
}

func (b *induction) finish() (drift float64) {
	r := b.result
	r.Value, r.Lower, r.Upper = b.bounds()
	if b.predictable() {
		drift, _ = b.tail(b.change.V).Drift()
	}
	switch {
	case !r.Exact:
	case b.operator.Neutral():
		r.ExpectedReturn = r.Value
	case b.earned != nil:
		tail := b.tail(b.change.Earned)
		centre, _ := tail.Drift()
		r.ExpectedReturn = new(b.expectedReturn() + tail.Sum(centre))
	}
	return drift
}

func (b *induction) expectedReturn() float64 {
	return new(bellman.Rule).Reduce(b.model.Initial, b.earned)
}

// stepsPerReport spaces progress reports by the work between them, so that they cost a small part of it.
func stepsPerReport(m *mdp.Tabular) int {
	const outcomesBetween, sweepOverhead = 1 << 24, 256
	return 1 + outcomesBetween/(len(m.Base.Next)+len(m.Base.Action)+sweepOverhead)
}
