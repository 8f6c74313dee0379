package factored

import (
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/simulation"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The keys of a recording's snapshot, which hold the values of the states and actions that its rows number.
const keyRecordedStates, keyRecordedActions = "episodes.states", "episodes.actions"

// recorder keeps a simulation's steps as the rows of a log.
type recorder struct {
	states, actions mdp.Dictionary
	features        func(mdp.State, mdp.Action) []float64
	rows            []float64
	steps           int64
	room            int64 // in numbers, of which a new state or action takes one for each part
}

func newRecorder(m *mdp.Factored, run *simulation.Run) *recorder {
	return &recorder{features: featuresOf(m), room: recordingRoom(m, run)}
}

func recordingRoom(m *mdp.Factored, run *simulation.Run) int64 {
	return run.Room(simulation.RowWidth(featureNames(m)) + 2*len(m.Variables) + len(m.Controls))
}

// estimateRecording is for a simulation that may keep its steps.
func estimateRecording(m *mdp.Factored, s *infer.Settings) int64 {
	if !s.Record {
		return estimateSimulation(m, s)
	}
	return min(estimateSimulation(m, s)+simulation.RecordedBytes*recordingRoom(m, newSimulator(m, s).Run), s.MemoryLimit)
}

// step adds a row to an episode's own. No step is done, since only a horizon ends a factored model's episodes.
func (r *recorder) step(e *episode, t int, action mdp.Action, next mdp.State, reward float64) error {
	before := len(e.rows)
	e.rows = append(e.rows, float64(e.number), float64(t), r.number(&r.states, e.state), r.number(&r.actions, action), r.number(&r.states, next), reward, 0)
	e.rows = append(e.rows, r.features(e.state, action)...)
	if r.room -= int64(len(e.rows) - before); r.room < 0 {
		return simulation.Overflow(r.steps)
	}
	r.steps++
	return nil
}

func (r *recorder) number(d *mdp.Dictionary, member []int32) float64 {
	number, added := d.Number(member)
	if added {
		r.room -= int64(len(member))
	}
	return float64(number)
}

func (r *recorder) recording(m *mdp.Factored, result *infer.Result) infer.Solution {
	return newRecording(m, result, r.rows, map[string][]int32{keyRecordedStates: r.states.Values, keyRecordedActions: r.actions.Values})
}

func newRecording(m *mdp.Factored, result *infer.Result, steps []float64, stored map[string][]int32) infer.Solution {
	labels := func(values []int32, width int, name func([]int32) string) *mdp.Labels {
		names := []string{}
		for member := range slices.Chunk(values, max(1, width)) {
			names = append(names, name(member))
		}
		return &mdp.Labels{Count: len(names), Names: names}
	}
	return &simulation.Recording{Solution: infer.Summary(result), Features: featureNames(m), Steps: steps, Stored: stored,
		Labels: func() (states, actions *mdp.Labels) {
			naming := m.Naming()
			return labels(stored[keyRecordedStates], len(m.Variables), func(state []int32) string { return naming.State(state) }),
				labels(stored[keyRecordedActions], len(m.Controls), func(action []int32) string { return naming.Action(action) })
		}}
}

func restoreSimulation(m *mdp.Factored, s *infer.Settings, from *infer.Snapshot) (infer.Solution, error) {
	if !s.Record {
		return infer.Summary(from.Result), nil
	}
	return newRecording(m, from.Result, from.Floats[simulation.EpisodesTable], from.Ints), nil
}
