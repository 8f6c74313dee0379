package mdp

import (
	"slices"
	"sync/atomic"
)

// Tabular is a model that lists its states.
//
// An outcome that is done leads to the extra state States.Count, whose value is always 0. A state with
// no pair ends the episode and pays its terminal reward.
type Tabular struct {
	Header
	States, Actions Labels
	Initial         []float64 // by state; sums to 1
	Terminal        []float64 // by state; finite
	Layout          *Layout   // nil unless the states form a grid
	Features        []string  // the names of quantities beside the reward; each stage holds their values

	// Log is nil unless the model was counted from observed steps.
	Log *Log

	// Base holds every state, as it is at each step that Steps does not list it in.
	Base *Stage
	// Steps holds, by step, all the pairs of just those states that differ from Base at that step.
	Steps map[int]*Stage
	// Barred lists, as state × Actions.Count + action, the pairs whose outcomes were dropped, at some
	// step, because they paid -Inf. No other reward can bring them back.
	Barred []int64
}

// Layout places state s at row s / Columns and column s % Columns, for display.
type Layout struct {
	Rows, Columns int
	Moves         []string // by action: "up", "down", "left", "right" or ""; may be nil
}

// Stage holds the allowed (state, action) pairs of some states, and their rows of outcomes, in
// compressed sparse form. Actions that are not allowed, and outcomes of probability 0, are absent.
type Stage struct {
	States []int32 // ascending; nil for all the model's states
	First  []int32 // the i-th state owns the pairs First[i] to First[i+1]-1, by ascending action

	Action []int32   // by pair
	Reward []float64 // by pair: paid whatever the outcome; finite
	Mean   []float64 // by pair: Reward plus the expected Bonus; the same slice as Reward if Bonus is nil
	Row    []int32   // by pair: its row, where many pairs share one; nil if pair p owns row p

	Features [][]float64 // by feature, then by pair; finite

	Start   []int32   // row r owns the outcomes Start[r] to Start[r+1]-1, and has at least one
	Next    []int32   // by outcome
	Prob    []float64 // by outcome: above 0, and each row sums to 1
	Bonus   []float64 // by outcome: paid on top of Reward; nil if no row's outcomes differ in reward
	Landing []int32   // by outcome: the next state as given, done or not; nil if none is done

	survey atomic.Value // a *Survey, once it is known
}

// Equal reports whether g and h hold the same pairs, rewards and outcomes.
func (g *Stage) Equal(h *Stage) bool {
	ints := func(s *Stage) [][]int32 { return [][]int32{s.States, s.First, s.Action, s.Row, s.Start, s.Next} }
	floats := func(s *Stage) [][]float64 { return [][]float64{s.Reward, s.Prob, s.Bonus} }
	return slices.EqualFunc(ints(g), ints(h), slices.Equal) && slices.EqualFunc(floats(g), floats(h), slices.Equal)
}

// WithRewards returns a stage that shares g's dynamics and features, and pays reward by pair in place of g's own.
func (g *Stage) WithRewards(reward []float64) *Stage {
	return &Stage{States: g.States, First: g.First, Action: g.Action, Reward: reward, Mean: reward, Row: g.Row,
		Start: g.Start, Next: g.Next, Prob: g.Prob, Landing: g.Landing, Features: g.Features}
}

// Without returns m without some pairs of its base stage, which are in order. It shares m's rows.
func (m *Tabular) Without(pairs []int32) *Tabular {
	from, fewer := m.Base, *m
	g := &Stage{First: []int32{0}, Start: from.Start, Next: from.Next, Prob: from.Prob, Bonus: from.Bonus, Landing: from.Landing,
		Features: make([][]float64, len(from.Features))}
	for s := range m.States.Count {
		for pair := from.First[s]; pair < from.First[s+1]; pair++ {
			if len(pairs) > 0 && pairs[0] == pair {
				pairs = pairs[1:]
				continue
			}
			g.Action, g.Row = append(g.Action, from.Action[pair]), append(g.Row, int32(from.RowOf(int(pair))))
			g.Reward, g.Mean = append(g.Reward, from.Reward[pair]), append(g.Mean, from.Mean[pair])
			for k, values := range from.Features {
				g.Features[k] = append(g.Features[k], values[pair])
			}
		}
		g.First = append(g.First, int32(len(g.Action)))
	}
	fewer.Base = g
	return &fewer
}

// State returns the i-th state that g holds.
func (g *Stage) State(i int) int {
	if g.States != nil {
		return int(g.States[i])
	}
	return i
}

// RowOf returns pair's row.
func (g *Stage) RowOf(pair int) int {
	if g.Row != nil {
		return int(g.Row[pair])
	}
	return pair
}

// Outcomes returns the range of pair's outcomes.
func (g *Stage) Outcomes(pair int) (lo, hi int) {
	row := g.RowOf(pair)
	return int(g.Start[row]), int(g.Start[row+1])
}

// Pairs returns the stage that governs state s at step t, and the range of its pairs there.
func (m *Tabular) Pairs(t, s int) (g *Stage, lo, hi int) {
	g = m.Base
	if patch := m.Steps[t]; patch != nil {
		if i, ok := slices.BinarySearch(patch.States, int32(s)); ok {
			g, s = patch, i
		}
	}
	return g, int(g.First[s]), int(g.First[s+1])
}

// Bytes implements Model.
func (m *Tabular) Bytes() int64 {
	total := 8*int64(len(m.Initial)+len(m.Terminal)+len(m.Barred)) + m.Base.Bytes() + m.States.Bytes() + m.Actions.Bytes() + m.Log.Bytes()
	for _, g := range m.Steps {
		total += g.Bytes()
	}
	return total
}

// Bytes is the memory that the stage holds.
func (g *Stage) Bytes() int64 {
	narrow := len(g.States) + len(g.First) + len(g.Action) + len(g.Row) + len(g.Start) + len(g.Next) + len(g.Landing)
	wide := (1+len(g.Features))*len(g.Reward) + len(g.Prob)
	if g.Bonus != nil {
		wide += len(g.Bonus) + len(g.Mean)
	}
	return 4*int64(narrow) + 8*int64(wide)
}
