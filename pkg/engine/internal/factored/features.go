package factored

import (
	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// featureNames returns the names of m's features.
func featureNames(m *mdp.Factored) []string {
	if m.Grid != nil {
		return m.Grid.FeatureNames
	}
	return m.FeatureNames
}

// featuresOf returns what gives the features of a step, each as its mean over any shocks, in a slice that it reuses.
func featuresOf(m *mdp.Factored) func(mdp.State, mdp.Action) []float64 {
	g := m.Grid
	if len(featureNames(m)) == 0 {
		return func(mdp.State, mdp.Action) []float64 { return nil }
	} else if g == nil {
		evaluator := expr.NewEvaluator(m.Exprs, m.Features...)
		return func(state mdp.State, action mdp.Action) []float64 { return evaluator.Eval(&expr.Env{state, action}) }
	}
	means, values, at := make([]mdp.Factor, len(g.Features)), make([]float64, len(g.Features)), make([]int32, g.FirstShock())
	for k, feature := range g.Features {
		means[k] = g.Mean(feature)
	}
	return func(state mdp.State, action mdp.Action) []float64 {
		copy(at[copy(at, state):], action)
		for k, mean := range means {
			values[k] = mean.Data[g.Position(mean.Over, at)]
		}
		return values
	}
}

// featureTotals adds up the features of a simulation's whole episodes.
type featureTotals struct {
	names []string
	of    func(mdp.State, mdp.Action) []float64
	sums  []float64
}

// countFeatures has the result give the totals of m's features, if it has any.
func (sim *simulator) countFeatures(m *mdp.Factored) {
	if names := featureNames(m); len(names) > 0 {
		sim.features = &featureTotals{names, featuresOf(m), make([]float64, len(names))}
	}
}

// add counts a step of an episode, at its discounted weight.
func (f *featureTotals) add(e *episode, weight float64, action mdp.Action) {
	if e.features == nil {
		e.features = make([]float64, len(f.names))
	}
	floats.AddScaled(e.features, weight, f.of(e.state, action))
}

// reportFeatures gives r the totals, if its episodes support an expected return.
func (sim *simulator) reportFeatures(r *infer.Result) {
	if sim.features == nil || r.ExpectedReturnStderr == nil {
		return
	}
	count := float64(sim.Count)
	if sim.settings.Criterion == infer.Average {
		count *= float64(sim.Steps)
	}
	r.Totals = map[string]float64{}
	for k, name := range sim.features.names {
		r.Totals[name] = sim.features.sums[k] / count
	}
	r.Note("the totals are estimates, from the same episodes as the expected return")
}
