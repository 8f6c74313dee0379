// Package fit finds the weights of a model's features under which the maximum-entropy policy makes observed choices most
// likely. This is the dynamic logit model of Rust (1987), and maximum causal entropy inverse reinforcement learning
// (Ziebart, Bagnell and Dey, 2010). It is a loop around the solver: each trial of the weights is one solve.
package fit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/estimate"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Fit is the task.
var Fit = task.On[*mdp.Tabular]{Check: check, Estimate: estimateBytes, Run: run, Restore: restore}

const method = "newton"

// maxWeights keeps each step's eigendecompositions, which cannot be interrupted, to about a second.
const maxWeights = 300

// Solving returns the settings of the solve that gives the policy at some weights.
func Solving(s *infer.Settings, weights map[string]float64) *infer.Settings {
	own := *s
	own.Task, own.Weights, own.Observations, own.MaxIterations, own.Progress, own.WarmStart = infer.Solve, weights, nil, 0, nil, nil
	return &own
}

// free returns the features that the job's weights do not hold fixed.
func free(features []string, s *infer.Settings) []string {
	return slices.DeleteFunc(slices.Clone(features), func(name string) bool {
		_, fixed := s.Weights[name]
		return fixed
	})
}

// CheckSettings refuses what no model with these features can be fitted under.
func CheckSettings(features []string, s *infer.Settings) error {
	switch {
	case s.Inference != infer.MaxEnt:
		return mdp.Invalidf("inference: fit explains choices by maxent, not %s", s.Inference)
	case s.Criterion == infer.Average:
		return mdp.Invalidf("criterion: fit needs a horizon or a discount; one as near to 1 as 0.9999 is as quick")
	case len(features) == 0:
		return mdp.Invalidf("features: fit finds their weights, and the model has none")
	case len(free(features, s)) > maxWeights:
		return mdp.TooLargef("features: fit finds at most %d weights; hold the others fixed in weights", maxWeights)
	case len(free(features, s)) == 0:
		return mdp.Invalidf("weights: fit holds these fixed, so leave out the features that it should find")
	}
	return nil
}

func check(m *mdp.Tabular, s *infer.Settings) error {
	if err := CheckSettings(m.Features, s); err != nil {
		return err
	}
	if err := tabular.Solve.Check(m, Solving(s, s.Weights)); err != nil {
		return err
	}
	if m.Log != nil {
		if err := estimate.Check(m, s); err != nil {
			return err
		}
	}
	choices, place, err := observed(m, s)
	if err == nil {
		_, err = gather(m, s, choices, place)
	}
	return err
}

func estimateBytes(m *mdp.Tabular, s *infer.Settings) int64 {
	features, steps := int64(len(m.Features)), int64(max(s.Horizon, 1))
	need := 3*tabular.Evaluate.Estimate(m, Solving(s, s.Weights)) + 2*8*(features+2)*steps*int64(m.States.Count+1) + 10*8*features*features
	if m.Log != nil {
		need += estimate.Estimate(m)
	}
	if choices, _, err := observed(m, s); err == nil {
		need += min(int64(len(choices.State)), steps*int64(m.States.Count)) * (128 + 8*(features+2)*int64(m.Actions.Count))
	}
	return need
}

func run(ctx context.Context, origin *mdp.Tabular, s *infer.Settings) (infer.Solution, error) {
	f := &fitting{origin: origin, model: origin, settings: s, names: free(origin.Features, s)}
	sol, err := f.run(ctx)
	if stop := infer.Interrupted(ctx); err != nil && stop != "" {
		f.stop = stop
		r := f.result()
		if r.Detail = "the job stopped before it had tried any weights, and has no policy"; f.best != nil {
			r.Detail = "the job stopped with these weights, which may not be the most likely and have no standard errors; " +
				"it has no policy, but a solve with inference maxent and these weights gives theirs"
		}
		return infer.Summary(r), nil
	}
	return sol, err
}

// fitting is one job.
type fitting struct {
	climb
	origin, model *mdp.Tabular // on a log, model has its frequencies
	worst         int32        // see [estimate.Counted]
	settings      *infer.Settings
	names         []string // of the free features
}

func (f *fitting) run(ctx context.Context) (_ infer.Solution, err error) {
	s := f.settings
	if f.origin.Log != nil {
		if f.model, f.worst, err = estimate.Counted(ctx, f.origin, Solving(s, s.Weights)); err != nil {
			return nil, err
		}
	}
	p, err := f.newProblem()
	if err != nil {
		return nil, err
	}
	if s.Horizon == infer.Infinite && s.Discount < 1 {
		work := meter.New(ctx)
		work.Run(func() { p.chain = newChain(work, p.model, p.settings) })
	}
	start, err := p.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := f.climb.run(ctx, start, s); err != nil {
		return nil, err
	}
	last := Solving(s, f.byName())
	if p.endless() && s.Discount < 1 {
		last.WarmStart = tabular.Guess(f.model, last, f.guess(f.best.weights))
	}
	policy, err := tabular.Solve.Run(ctx, f.model, last)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	r, solved := f.result(), policy.Result()
	if f.origin.Log == nil { // on a log these would hold only for its frequencies
		r.Value, r.Lower, r.Upper, r.ExpectedReturn, r.Totals = solved.Value, solved.Lower, solved.Upper, solved.ExpectedReturn, solved.Totals
	}
	stored := map[string][]float64{keyWorst: {float64(f.worst)}}
	for _, name := range f.origin.Features {
		stored[keyWeights] = append(stored[keyWeights], f.byName()[name])
	}
	if f.stop == infer.Converged {
		stored[keyCovariance] = f.conclude(r)
	}
	return extend(policy, f.origin, f.model, r, stored), nil
}

func (f *fitting) newProblem() (*problem, error) {
	s := f.settings
	m, err := tabular.WithRewards(f.model, Solving(s, s.Weights))
	if err != nil {
		return nil, err
	}
	p := &problem{model: new(*m), settings: Solving(s, nil), sizes: slices.Repeat([]float64{1e-200}, len(f.names))}
	p.settings.Rewards, p.settings.Tolerance = nil, precision*s.Temperature
	onlyFree := func(g *mdp.Stage) *mdp.Stage {
		own := g.WithRewards(g.Reward)
		own.Mean, own.Bonus, own.Features = g.Mean, g.Bonus, nil
		for k, name := range f.names {
			own.Features = append(own.Features, g.Features[slices.Index(m.Features, name)])
			p.sizes[k] = max(p.sizes[k], floats.Norm(own.Features[k], math.Inf(1)))
		}
		return own
	}
	p.model.Features, p.model.Base, p.model.Steps = f.names, onlyFree(m.Base), maps.Clone(m.Steps)
	for t, g := range m.Steps {
		p.model.Steps[t] = onlyFree(g)
	}
	choices, place, err := observed(f.origin, s)
	if err == nil {
		p.visits, err = gather(p.model, s, choices, place)
	}
	for _, v := range p.visits {
		p.total += v.total
	}
	return p, err
}

// byName returns every weight at the best point so far, fixed or not.
func (f *fitting) byName() map[string]float64 {
	weights := map[string]float64{}
	maps.Copy(weights, f.settings.Weights)
	for k := 0; k < len(f.names) && f.best != nil; k++ {
		weights[f.names[k]] = f.best.weights[k]
	}
	return weights
}

func (f *fitting) result() *infer.Result {
	r := &infer.Result{Stop: f.stop, Method: method, Iterations: f.iterations, Weights: f.byName()}
	if f.best != nil {
		r.LogLikelihood = &f.best.logLikelihood
	}
	if f.stop != infer.Converged {
		r.Detail = "the weights are not yet the most likely, so they have no standard errors"
	}
	return r
}

// conclude gives r the standard errors, and takes out the weights that the data do not settle. It returns the
// covariance of the rest, in the model's order.
func (f *fitting) conclude(r *infer.Result) (covariance []float64) {
	var notes []string
	information := cmp.Or(f.observed, f.fisher)
	if f.settings.Stderr == infer.BHHH {
		information = f.outer
	} else if f.observed == nil && !f.diverges {
		notes = append(notes, "the Hessian is not negative here, so this may be no maximum; the standard errors come from the expected information")
	}
	inverse, _ := f.id.invert(information)
	expected, _ := f.id.invert(f.fisher)
	var sure []int
	r.Exact, r.WeightsStderr = true, map[string]float64{}
	for k, name := range f.names {
		// Where a climb with no top ends, a separated weight's error in the log chances is about 1/√(settled × total).
		switch vague := math.Sqrt(expected.At(k, k)*settled*f.total)*f.reach[k] > 0.01; {
		case f.id.blind[k]:
			r.Unidentified = append(r.Unidentified, name)
		case f.diverges && vague:
			r.Separated = append(r.Separated, name)
		default:
			sure, r.WeightsStderr[name] = append(sure, k), math.Sqrt(inverse.At(k, k))
			continue
		}
		delete(r.Weights, name)
	}
	if r.Separated != nil {
		r.Stop, r.Exact, r.Value, r.Lower, r.Upper, r.ExpectedReturn = infer.Unbounded, false, nil, nil, nil, nil
		notes = append(notes, fmt.Sprintf("some choices are perfectly separated, so the likelihood has no maximum and gives no weight for %.400s", strings.Join(r.Separated, ", ")))
	}
	if r.Unidentified != nil {
		r.Value, r.Lower, r.Upper, r.ExpectedReturn = nil, nil, nil, nil
		notes = append(notes, fmt.Sprintf("the choices do not identify the weights of %.400s; drop such a feature, or give it a fixed weight", strings.Join(r.Unidentified, ", ")))
	}
	if lacking := f.untried(); lacking > 0 {
		notes = append(notes, fmt.Sprintf("in %d states the log never tried some action, which then counts as not allowed; to allow it, fit a model to the log", lacking))
	}
	r.Detail = strings.Join(notes, "; ")
	if len(sure) == 0 {
		return nil
	}
	var part mat.SymDense
	part.SubsetSym(inverse, sure)
	return mat.DenseCopyOf(&part).RawMatrix().Data
}

// untried returns the number of a log's states that lack some action.
func (f *fitting) untried() (states int) {
	m := f.origin
	for s := 0; s < m.States.Count && m.Log != nil; s++ {
		if pairs := int(m.Base.First[s+1] - m.Base.First[s]); pairs > 0 && pairs < m.Actions.Count {
			states++
		}
	}
	return states
}
