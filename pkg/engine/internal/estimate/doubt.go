package estimate

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// doubt is how far the counted value of a fixed policy may be from its value in the world.
type doubt struct {
	visits []float64 // by pair: its discounted number of steps
	byPair []float64 // each pair's part of the variance
	start  float64   // and that of a start which was counted from the log, which the halves share
	// byFold is the variance again, from how the folds differ. That sees what an episode's steps have in common, such as
	// a customer who always spends more, but it has few degrees of freedom.
	byFold, freedom float64
	// unseen is the loss from one more step of a pair going as badly as any could, on average over the pairs that the policy
	// takes. n steps are likely to miss an event of chance 1/n, and then the variance knows nothing of it.
	unseen float64
	// spared is the like for a mishap that the log does show, after the same action in other states. A policy that the log
	// chose takes the pairs which were spared it, and then both halves agree that they are safe.
	spared float64
	// untried is the share of the policy's steps that the log never tried, and blind what they could change if each went as
	// well or as badly as any that it did.
	untried, blind float64
	// unblending holds measures of what the estimate would gain without the imagined steps.
	unblending []float64
	// lucky is how much too high the value of a given policy may be, if these rows had a part in choosing it. It is
	// negative for one that favours what did badly.
	lucky     float64
	suspected bool // it is held out for its likeness to what they teach
}

// doubt follows the delta method (Mannor, Simester, Sun and Tsitsiklis, 2007): the variance is Σ d² Var(r + γV) / n
// over the pairs, where d is the occupancy.
func (e *evidence) doubt(ctx context.Context, s *infer.Settings, c *counted) (*doubt, error) {
	m, g, x, judged, policy := e.model, e.model.Base, e.whole, c.Solution, tabular.Requested(c.model, s)
	visits, ahead := make([]float64, len(g.Action)), make([]float64, len(x.next)) // ahead sums d × γV over the steps, by outcome
	exposure := make([]float64, len(g.Action))                                    // sums d × how far V could fall
	steps, widest := s.Horizon, 0.0
	if steps == infer.Infinite {
		steps = 1
	}
	const negligible = 1e-6 // of the start's weight, which ends a long discounted horizon early
	for t, weight := 0, 1.0; t < steps && weight > negligible; t, weight = t+1, weight*s.Discount {
		occupancy, err := judged.Table(ctx, "occupancy", infer.Selection{T: &t})
		if err != nil {
			return nil, err
		}
		v, err := e.values(ctx, judged, t+1)
		if err != nil {
			return nil, err
		}
		least := floats.Min(v)
		widest = max(widest, s.Discount*(floats.Max(v)-least))
		for state, mass := range occupancy.Data {
			if mass == 0 || math.IsInf(mass, 1) {
				continue
			}
			for i, p := range policy(t, state) {
				pair, d := int(g.First[state])+i, weight*mass*p
				visits[pair] += d
				for o := x.start[pair]; o < x.start[pair+1] && d > 0; o++ {
					ahead[o] += d * s.Discount * v[x.next[o]]
					exposure[pair] += d * s.Discount * x.prob[o] * (v[x.next[o]] - least)
				}
			}
		}
	}
	first, err := e.values(ctx, judged, 0)
	if err != nil {
		return nil, err
	}
	d := &doubt{visits: visits, byPair: make([]float64, len(visits))}
	// One step's variance is borrowed from the whole log, since a pair's few steps may agree by chance.
	var typical, tried float64
	for pair, visited := range visits {
		if n := x.count[pair]; visited > 0 {
			_, variance := x.moments(pair, 1, func(o int32) float64 { return ahead[o] / visited })
			d.byPair[pair], typical, tried = variance, typical+n*variance, tried+max(n-1, 0)
		}
	}
	for pair, visited := range visits {
		n := x.count[pair]
		d.byPair[pair] = visited * visited * (n*d.byPair[pair] + typical/max(tried, 1)) / ((n + 1) * (n + 1))
	}
	total := floats.Sum(visits)
	for pair, visited := range visits {
		if x.count[pair] == 0 {
			d.untried += visited
		} else if visited > 0 {
			d.unseen += visited / total * exposure[pair] / (x.count[pair] + 1)
		}
	}
	d.byFold, d.freedom = e.foldVariance(visits, ahead)
	d.spared = e.spared(s.Discount, first, visits, exposure)
	if d.untried > 0 {
		d.blind, d.untried = d.untried*(widest+e.rewardSpan(s)), d.untried/total
	}
	if s.Criterion == infer.Average {
		if first, err = e.column(ctx, judged, "gain", infer.Selection{}); err == nil {
			err = e.doubtTransients(ctx, d, s, c.model, first)
		}
	}
	if starts := m.Log.Starts; starts > 0 && err == nil {
		d.start = stat.PopVariance(first[:len(e.initial)], e.initial) / starts
	}
	return d, err
}

// doubtTransients adds the variance of the steps that decide which gain an episode settles on, and which have no share of the long run.
func (e *evidence) doubtTransients(ctx context.Context, d *doubt, s *infer.Settings, m *mdp.Tabular, gain []float64) error {
	x, g := e.whole, m.Base
	least, most := math.Inf(1), math.Inf(-1)
	for _, next := range x.next {
		least, most = min(least, gain[next]), max(most, gain[next])
	}
	if !(most-least > infer.DefaultTolerance*max(most, -least)) {
		return nil
	}
	unpaid, total := *m, *s
	unpaid.Base, total.Criterion, total.Discount, total.Rewards, total.Weights = g.WithRewards(make([]float64, len(g.Action))), infer.Total, 1, nil, nil
	followed, err := finished(ctx)(tabular.Evaluate.Run(ctx, &unpaid, &total))
	if err != nil {
		return err
	}
	occupancy, err := e.column(ctx, followed, "occupancy", infer.Selection{}) // 0 for a state that is never left for good
	if err != nil {
		return err
	}
	policy, steps := tabular.Requested(m, s), floats.Sum(occupancy)
	for state, mass := range occupancy {
		if mass == 0 {
			continue
		}
		for i, p := range policy(0, state) {
			pair, visited := int(g.First[state])+i, mass*p
			_, variance := x.moments(pair, 0, func(o int32) float64 { return gain[x.next[o]] })
			n, imagined := x.count[pair], visited/steps*(most-least)*(most-least) // one step in all, since a few may agree by chance
			d.byPair[pair] += visited * visited * (n*variance + imagined) / ((n + 1) * (n + 1))
		}
	}
	return nil
}

// foldVariance is the cluster-robust form of the delta method (Liang and Zeger, 1986): it sums the influence of each
// fold's steps before it squares them. Without episodes a fold's steps have nothing in common, and it returns 0.
func (e *evidence) foldVariance(visits, ahead []float64) (variance, freedom float64) {
	l, x, end := e.model.Log, e.whole, int32(e.model.States.Count)
	if l.Episodes == 0 {
		return 0, 0
	}
	var influence, steps [mdp.Folds]float64
	aheadAt := make([]float64, end+1) // one pair's, by next state
	for pair, visited := range visits {
		if visited == 0 || x.count[pair] == 0 {
			continue
		}
		var onward, mass float64 // for a step whose sequel is unknown, which counts as one that went on
		for o := x.start[pair]; o < x.start[pair+1]; o++ {
			if aheadAt[x.next[o]] = ahead[o]; x.next[o] != end {
				onward, mass = onward+x.prob[o]*ahead[o], mass+x.prob[o]
			}
		}
		var worth, share [mdp.Folds]float64
		for c := int(l.Start[pair]); c < int(l.Start[pair+1]); c++ {
			var later float64
			if next := e.arrival(l.Next[c]); next != mdp.Unrecorded {
				later = aheadAt[next]
			} else if mass > 0 {
				later = onward / mass
			}
			worth[l.Fold[c]] += (visited*e.earned(c) + l.Count[c]*later) / x.count[pair]
			share[l.Fold[c]] += l.Count[c] / x.count[pair]
		}
		floats.AddScaled(worth[:], -floats.Sum(worth[:]), share[:])
		floats.Add(influence[:], worth[:])
		floats.Add(steps[:], share[:])
	}
	filled := float64(floats.Count(func(n float64) bool { return n > 0 }, steps[:]))
	if filled < 2 {
		return 0, 0
	}
	return floats.Dot(influence[:], influence[:]) * filled / (filled - 1), filled - 1
}

// spared returns the standard error that the pairs lack, if each has mishaps as often as its action does over the whole
// log. No pair is taken to have missed more than one of its worst steps.
func (e *evidence) spared(discount float64, v, visits, exposure []float64) float64 {
	const mishap = 5 // standard deviations by which a next value falls short; fewer would widen every interval
	g, x, actions := e.model.Base, e.whole, e.model.Actions.Count
	means, steps, squares := make([]float64, len(visits)), make([]float64, actions), make([]float64, actions)
	worth := func(o int32) float64 { return discount * v[x.next[o]] }
	for pair, n := range x.count {
		mean, variance := x.moments(pair, 0, worth)
		means[pair], steps[g.Action[pair]], squares[g.Action[pair]] = mean, steps[g.Action[pair]]+n, squares[g.Action[pair]]+n*variance
	}
	own, pooled := make([]float64, len(visits)), make([]float64, actions) // the variance that mishaps make
	for pair, n := range x.count {
		a := g.Action[pair]
		for o := x.start[pair]; o < x.start[pair+1]; o++ {
			if fall := means[pair] - worth(o); fall > mishap*math.Sqrt(squares[a]/steps[a]) {
				own[pair] += x.prob[o] * fall * fall
				pooled[a] += n / steps[a] * x.prob[o] * fall * fall
			}
		}
	}
	var lacking float64
	for pair, visited := range visits {
		if n := x.count[pair]; n > 0 {
			worst, scale := exposure[pair]/(n+1), visited*visited/n
			lacking += max(0, min(scale*pooled[g.Action[pair]], worst*worst)-scale*own[pair])
		}
	}
	return math.Sqrt(lacking)
}

// rewardSpan returns how far apart the job's mean rewards are, over the pairs that were tried.
func (e *evidence) rewardSpan(s *infer.Settings) float64 {
	g, least, most := e.model.Base, math.Inf(1), math.Inf(-1)
	for state := range e.model.States.Count {
		for pair := int(g.First[state]); pair < int(g.First[state+1]); pair++ {
			if paid := e.paid(s, g, state, pair); e.whole.count[pair] > 0 && !math.IsInf(paid, -1) {
				least, most = min(least, paid), max(most, paid)
			}
		}
	}
	return max(most-least, 0)
}

// values returns a solution's V at step t.
func (e *evidence) values(ctx context.Context, sol infer.Solution, t int) ([]float64, error) {
	return e.column(ctx, sol, "v", infer.Selection{T: &t})
}

// column returns a table by state, and then 0 for the end. An infinite entry counts as 0.
func (e *evidence) column(ctx context.Context, sol infer.Solution, name string, at infer.Selection) ([]float64, error) {
	table, err := sol.Table(ctx, name, at)
	if err != nil {
		return nil, err
	}
	v := make([]float64, len(table.Data)+1)
	for s, value := range table.Data {
		if !math.IsInf(value, 0) {
			v[s] = value
		}
	}
	return v, nil
}
