package mdp

import (
	"cmp"
	"math"
	"slices"
)

// Verify checks a finished model that came from elsewhere, and changes nothing. The solvers rely on what the builders
// ensure, and their vector kernels check no index.
func Verify(m Model) error {
	if v, ok := m.(interface{ verify() error }); ok {
		return v.verify()
	}
	return Invalidf("a model of kind %.40q cannot be checked", m.About().Kind)
}

func (l Labels) verify(field string, limit int) error {
	if !nilOrLen(l.Names, l.Count) || !nilOrLen(l.IDs, l.Count) || l.Names != nil && l.IDs != nil ||
		l.Reals != nil && !finiteOfLen(l.Reals, len(l.Names)) {
		return Invalidf("%s: the labels do not fit their count", field)
	}
	return l.complete(field, limit)
}

func (m *Tabular) verify() error {
	err := cmp.Or(m.States.verify("states", MaxStates), m.Actions.verify("actions", MaxActions),
		m.checkHeader(), m.checkLayout(), CheckFeatureNames(m.Features))
	if err != nil {
		return err
	}
	states := m.States.Count
	cells := int64(states) * int64(m.Actions.Count)
	if len(m.Initial) != states || !isDistribution(m.Initial) || !finiteOfLen(m.Terminal, states) ||
		slices.ContainsFunc(m.Barred, func(cell int64) bool { return cell < 0 || cell >= cells }) {
		return Invalidf("its initial distribution, terminal rewards or barred pairs do not fit its %d states", states)
	}
	for _, g := range m.Stages() {
		if g == nil || !m.holdsPairs(g) || !m.holdsRows(g) {
			return Invalidf("its transitions do not fit its %d states and %d actions", states, m.Actions.Count)
		}
	}
	if m.Log != nil && !m.holdsLog(m.Log) {
		return Invalidf("its observed steps do not fit its transitions")
	}
	return nil
}

func (m *Tabular) holdsLog(l *Log) bool {
	states, cells := m.States.Count, len(l.Next)
	if c := l.Timed; c != nil {
		if n := len(c.State); len(c.Action) != n || !nilOrLen(c.T, n) || !nilOrLen(c.Count, n) ||
			!allBelow(c.State, states) || !allBelow(c.Action, m.Actions.Count) || !allBelow(c.T, MaxTimedSteps) {
			return false
		}
	}
	return isOffsets(l.Start, len(m.Base.Action), cells) && allBelow(l.Ends, states) &&
		len(l.Fold) == cells && allBelow(l.Fold, Folds) && finiteOfLen(l.Count, cells) &&
		l.Quantities >= 1 && l.Quantities <= 1+len(m.Features) && len(l.Moments) == 2*l.Quantities*cells &&
		!slices.ContainsFunc(l.Next, func(next int32) bool { return next != Unrecorded && (next < 0 || int(next) > states) })
}

func (m *Tabular) holdsPairs(g *Stage) bool {
	states, pairs, rows := m.States.Count, len(g.Action), len(g.Start)-1
	if g.States != nil {
		if g == m.Base || !ascendWithin(g.States, states) {
			return false
		}
		states = len(g.States)
	}
	if !isOffsets(g.First, states, pairs) || !finiteOfLen(g.Reward, pairs) || !finiteOfLen(g.Mean, pairs) ||
		len(g.Features) != len(m.Features) || slices.ContainsFunc(g.Features, func(f []float64) bool { return !finiteOfLen(f, pairs) }) {
		return false
	}
	for i := range states {
		if !ascendWithin(g.Action[g.First[i]:g.First[i+1]], m.Actions.Count) {
			return false
		}
	}
	return g.Row == nil && rows == pairs || len(g.Row) == pairs && rows >= 0 && allBelow(g.Row, rows)
}

func (m *Tabular) holdsRows(g *Stage) bool {
	states, outcomes := m.States.Count, len(g.Next)
	if !isOffsets(g.Start, len(g.Start)-1, outcomes) || len(g.Prob) != outcomes || !allBelow(g.Next, states+1) ||
		g.Bonus != nil && !finiteOfLen(g.Bonus, outcomes) || !nilOrLen(g.Landing, outcomes) || !allBelow(g.Landing, states) ||
		g.Landing == nil && !allBelow(g.Next, states) {
		return false
	}
	for row := range len(g.Start) - 1 {
		if lo, hi := g.Start[row], g.Start[row+1]; !isDistribution(g.Prob[lo:hi]) || !slices.IsSorted(g.Next[lo:hi]) {
			return false
		}
	}
	return true
}

func (m *Factored) verify() error {
	if m.Grid != nil {
		return cmp.Or(m.checkHeader(), m.Grid.verify())
	}
	if m.Exprs == nil || !m.Exprs.WellFormed() || !nilOrLen(m.ConstraintLines, len(m.Constraints)) {
		return Invalidf("its expressions are malformed")
	}
	for _, v := range m.Variables {
		if err := v.Values.verify(v.Name, MaxValues); err != nil {
			return err
		} else if len(v.Lasts) != 0 && len(v.Lasts) != v.Values.Count || v.Boolean && v.Values.Count != 2 {
			return Invalidf("variable %q is malformed", v.Name)
		}
	}
	for _, c := range m.Controls {
		if err := c.Values.verify(c.Name, MaxValues); err != nil {
			return err
		}
	}
	draft := *m // a finished model is also a draft, once it has its own copies of what the builder changes
	draft.Variables, draft.Controls, draft.Noises = slices.Clone(m.Variables), slices.Clone(m.Controls), slices.Clone(m.Noises)
	_, err := NewFactored(draft)
	return err
}

func (g *Grid) verify() error {
	if g.Variables < 1 || g.Controls < 1 || len(g.Laws) != len(g.Axes)-g.FirstShock() ||
		len(g.Start) != g.Variables || len(g.Next) != g.Variables || len(g.Features) != len(g.FeatureNames) {
		return Invalidf("its tables do not fit its variables, controls and shocks")
	}
	for _, axis := range g.Axes {
		if err := axis.Values.verify(axis.Name, MaxValues); err != nil {
			return err
		}
	}
	all, sound := len(g.Axes), true
	for j, next := range g.Next {
		values := g.Size(int32(j))
		sound = sound && len(g.Start[j]) == values && isDistribution(g.Start[j]) && g.holds(all, 0, float64(values-1), next)
	}
	for k, law := range g.Laws {
		_, own := Cut(law.Over, g.FirstShock())
		if sound = sound && g.holds(all, 0, 1, law) && slices.Equal(own, []int32{int32(g.FirstShock() + k)}); sound {
			for row := range slices.Chunk(law.Data, g.Size(own[0])) {
				sound = sound && isDistribution(row)
			}
		}
	}
	const most = math.MaxFloat64
	for _, l := range g.Limits {
		sound = sound && g.holds(g.FirstShock(), -most, most, l.Terms...) && checkLimit(&l) == nil
	}
	if !sound || !g.holds(all, math.Inf(-1), most, g.Rewards...) || !g.holds(g.Variables, -most, most, g.TerminalRewards...) ||
		!g.holds(all, -most, most, g.Features...) {
		return Invalidf("a table has the wrong shape, or an entry out of range")
	}
	return CheckFeatureNames(g.FeatureNames)
}

// holds reports whether each factor is a table over some of the first axes, with entries from lo to hi.
func (g *Grid) holds(axes int, lo, hi float64, factors ...Factor) bool {
	return !slices.ContainsFunc(factors, func(f Factor) bool {
		return !ascendWithin(f.Over, axes) || g.Cells(f.Over) != float64(len(f.Data)) ||
			slices.ContainsFunc(f.Data, func(x float64) bool { return !(lo <= x && x <= hi) })
	})
}

func isDistribution(prob []float64) bool {
	var sum float64
	for _, p := range prob {
		if sum += p; p < 0 {
			return false
		}
	}
	return math.Abs(sum-1) <= silentSlack+exactSlack*float64(len(prob))
}

func finiteOfLen(x []float64, n int) bool { return len(x) == n && !slices.ContainsFunc(x, notFinite) }

func allBelow(indices []int32, count int) bool {
	return !slices.ContainsFunc(indices, func(i int32) bool { return i < 0 || int(i) >= count })
}
