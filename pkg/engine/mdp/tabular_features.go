package mdp

import (
	"maps"
	"slices"
	"strings"
)

// MaxFeatures is the most features that a model may have.
const MaxFeatures = 1000

// Feature is a named quantity beside the reward, as [Runs] gives it. Exactly one of its slices is set. A pair
// gets the mean over its outcomes.
type Feature struct {
	Name      string
	Table     []float64 // by state and action, row-major
	ByRun     []float64
	ByOutcome []float64
}

// Feature returns the position of a feature. field names the part of the request that asks for it.
func (m *Tabular) Feature(field, name string) (int, error) {
	k := slices.Index(m.Features, name)
	switch {
	case k >= 0:
		return k, nil
	case len(m.Features) == 0:
		return 0, Invalidf("%s: the model has no feature %.80q, nor any other; name them in its field features", field, name)
	}
	return 0, Invalidf("%s: the model has no feature %.80q; it has %.400s", field, name, strings.Join(m.Features, ", "))
}

// Weigh returns a model that shares m's dynamics and features, and pays scale × m's rewards, terminal ones
// included, plus Σ weights[k] × feature k.
func (m *Tabular) Weigh(scale float64, weights []float64) (*Tabular, error) {
	weighed := m.withStages(func(g *Stage) *Stage {
		combine := func(reward []float64) []float64 {
			sum := scaled(scale, reward)
			for k, w := range weights {
				for pair := 0; pair < len(sum) && w != 0; pair++ {
					sum[pair] += w * g.Features[k][pair]
				}
			}
			return sum
		}
		own := g.WithRewards(combine(g.Reward))
		if g.Bonus != nil && scale != 0 {
			if own.Bonus, own.Mean = g.Bonus, combine(g.Mean); scale != 1 {
				own.Bonus = scaled(scale, g.Bonus)
			}
		}
		return own
	})
	weighed.Terminal = scaled(scale, m.Terminal)
	for _, g := range weighed.Stages() {
		if slices.ContainsFunc(g.Mean, notFinite) {
			return nil, Invalidf("weights: the rewards that they make are too large for 64-bit floating point")
		}
	}
	return weighed, nil
}

func scaled(scale float64, x []float64) []float64 {
	out := make([]float64, len(x))
	for i := range x {
		out[i] = scale * x[i]
	}
	return out
}

// withStages returns a copy of m with each stage replaced.
func (m *Tabular) withStages(replace func(*Stage) *Stage) *Tabular {
	changed := *m
	changed.Base, changed.Steps = replace(m.Base), maps.Clone(m.Steps)
	for t, g := range m.Steps {
		changed.Steps[t] = replace(g)
	}
	return &changed
}

// Stages returns the stages of single steps, in any order, and then the base.
func (m *Tabular) Stages() []*Stage { return append(slices.Collect(maps.Values(m.Steps)), m.Base) }

// CheckFeatureNames refuses names that cannot be a model's features.
func CheckFeatureNames(names []string) error {
	if len(names) > MaxFeatures {
		return TooLargef("features: %d are more than the limit of %d", len(names), MaxFeatures)
	}
	for k, name := range names {
		if name == "" || slices.Contains(names[:k], name) {
			return Invalidf("features: the name %.80q is empty, or is given twice", name)
		}
	}
	return nil
}

// checkFeatures refuses a value of pair p that is not finite.
func (c *cleaner) checkFeatures(p int) error {
	for k, values := range c.g.Features {
		if notFinite(values[p]) {
			return Invalidf("the feature %.80q is %v", c.m.Features[k], values[p])
		}
	}
	return nil
}

// addFeatures gives the features of the runs to the draft that was gathered from them.
func (r *Runs) addFeatures(m *Tabular) error {
	m.Features = nil
	for _, f := range r.Features {
		var byPair map[*Stage][]float64
		switch {
		case f.Table != nil && len(f.Table) == m.States.Count*m.Actions.Count:
			byPair = map[*Stage][]float64{}
			for _, g := range m.Stages() {
				own := g.WithRewards(make([]float64, len(g.Action)))
				own.addRewards(f.Table, m.Actions.Count)
				byPair[g] = own.Reward
			}
		case f.ByRun != nil && len(f.ByRun) == len(r.State):
			byPair = r.means(m, func(run int, _ int32) float64 { return f.ByRun[run] })
		case len(f.ByOutcome) == len(r.Next):
			byPair = r.means(m, func(_ int, outcome int32) float64 { return f.ByOutcome[outcome] })
		default:
			return Invalidf("features: the values of %.80q do not fit the model", f.Name)
		}
		m.Features = append(m.Features, f.Name)
		for g, values := range byPair {
			g.Features = append(g.Features, values)
		}
	}
	return nil
}

// means returns, for each pair of each stage, the mean of value over its outcomes. A running mean is exact where they agree.
func (r *Runs) means(m *Tabular, value func(run int, outcome int32) float64) map[*Stage][]float64 {
	mean, mass := map[*Stage][]float64{}, map[*Stage][]float64{}
	for _, g := range m.Stages() {
		mean[g], mass[g] = make([]float64, len(g.Action)), make([]float64, len(g.Action))
	}
	for run, s := range r.State {
		g, pair, _ := m.Pair(int(r.step(int32(run))), int(s), r.Action[run])
		own, weight := &mean[g][pair], &mass[g][pair]
		for o := r.Start[run]; o < r.Start[run+1]; o++ {
			if p := r.Prob[o]; p > 0 {
				*weight += p
				*own += (value(run, o) - *own) * (p / *weight)
			}
		}
	}
	for _, g := range m.Steps { // a step repeats the usual pairs of the states that it changes
		for i, s := range g.States {
			for pair := g.First[i]; pair < g.First[i+1]; pair++ {
				if _, usual, ok := m.Pair(EveryStep, int(s), g.Action[pair]); ok && mass[g][pair] == 0 {
					mean[g][pair] = mean[m.Base][usual]
				}
			}
		}
	}
	return mean
}

// Pair returns the stage that governs state s at step t, and the pair of an action there if it is allowed.
func (m *Tabular) Pair(t, s int, action int32) (g *Stage, pair int, allowed bool) {
	g, lo, hi := m.Pairs(t, s)
	i, allowed := slices.BinarySearch(g.Action[lo:hi], action)
	return g, lo + i, allowed
}
