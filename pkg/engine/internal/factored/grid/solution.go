package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Solution is what Run leaves behind: values and actions by state, or else a tabular solution.
type Solution struct {
	model    *mdp.Factored
	settings *infer.Settings
	result   *infer.Result

	// With a horizon these count back from it, and the last stands for the steps before it.
	values  [][]float64
	choices [][]int32
	drift   float64 // what V gained everywhere in the last sweep
	gain    []float64

	flat      infer.Solution // of the whole model or, if there are choices, of their chain
	flatBytes int64

	occupancy lazy.Value[[]float64]
}

// Result implements [infer.Solution].
func (sol *Solution) Result() *infer.Result { return sol.result }

// Model returns the model that was solved.
func (sol *Solution) Model() *mdp.Factored { return sol.model }

// Bytes implements [infer.Solution].
func (sol *Solution) Bytes() int64 {
	if sol.flat != nil {
		return sol.flatBytes + sol.flat.Bytes()
	}
	return int64(sol.states()*(8*len(sol.values)+4*len(sol.choices)) + 8*(len(sol.gain)+len(sol.occupancy.Peek())))
}

func (sol *Solution) variables() []int32 { return mdp.Span(0, sol.model.Grid.Variables) }

func (sol *Solution) controls() []int32 {
	return mdp.Span(sol.model.Grid.Variables, sol.model.Grid.FirstShock())
}

func (sol *Solution) states() int { return int(sol.model.Grid.Cells(sol.variables())) }

// action returns the controls' values in a joint action, or nil for none.
func (sol *Solution) action(a int32) mdp.Action {
	if a < 0 {
		return nil
	}
	g := sol.model.Grid
	at := make([]int32, g.FirstShock())
	g.Locate(sol.controls(), int(a), at)
	return at[g.Variables:]
}

func (sol *Solution) choicesAt(t int) []int32 {
	return sol.choices[max(0, min(sol.settings.Horizon-t, len(sol.choices))-1)]
}

// Act implements [infer.Solution].
func (sol *Solution) Act(ctx context.Context, query infer.Query) ([]mdp.Action, error) {
	if sol.settings.Task == infer.Evaluate {
		return infer.Summary(sol.result).Act(ctx, query)
	}
	states, variables := make([]mdp.State, len(query.States)), sol.variables()
	for i, state := range query.States {
		if err := sol.model.CheckState("states", state, 0); err != nil {
			return nil, err
		}
		states[i] = mdp.State{int32(sol.model.Grid.Position(variables, state))}
	}
	if sol.flat != nil {
		query.States, query.Weighed = states, sol.byControls(query.Weighed)
		actions, err := sol.flat.Act(ctx, query)
		for i, a := range actions {
			if a != nil {
				actions[i] = sol.action(a[0])
			}
		}
		return actions, err
	}
	t, err := query.Step(sol.settings.Horizon)
	if err = cmp.Or(err, bellman.CheckSwept(sol.settings, sol.result, t)); err != nil {
		return nil, err
	}
	actions := make([]mdp.Action, len(states))
	for i, state := range states {
		actions[i] = sol.action(sol.choicesAt(t)[state[0]])
	}
	if query.Weighed != nil {
		return actions, sol.weigh(ctx, states, t, query.Weighed)
	}
	return actions, nil
}

// The keys of a snapshot. One that has a tabular solution has its keys too.
const (
	keyListed  = "grid.listed" // 1 for a tabular solution, else 0
	keyValues  = "grid.v.%d"
	keyChoices = "grid.choice.%d"
	keyDrift   = "grid.drift"
	keyGain    = "grid.gain"
)

// Snapshot implements [infer.Solution].
func (sol *Solution) Snapshot() *infer.Snapshot {
	snapshot := &infer.Snapshot{Result: sol.result, Floats: map[string][]float64{}, Ints: map[string][]int32{keyListed: {0}}}
	for k, choice := range sol.choices {
		snapshot.Ints[fmt.Sprintf(keyChoices, k)] = choice
	}
	if sol.flat != nil {
		flat := sol.flat.Snapshot()
		maps.Copy(snapshot.Floats, flat.Floats)
		maps.Copy(snapshot.Ints, flat.Ints)
		snapshot.Ints[keyListed][0] = 1
		return snapshot
	}
	snapshot.Floats[keyDrift], snapshot.Floats[keyGain] = []float64{sol.drift}, sol.gain
	for k, v := range sol.values {
		snapshot.Floats[fmt.Sprintf(keyValues, k)] = v
	}
	return snapshot
}

// Made reports whether a snapshot is of a Solution.
func Made(snapshot *infer.Snapshot) bool { return len(snapshot.Ints[keyListed]) > 0 }

// Restore rebuilds a solution whose snapshot was [Made] here.
func Restore(m *mdp.Factored, s *infer.Settings, snapshot *infer.Snapshot) (*Solution, error) {
	sol := &Solution{model: m, settings: new(*s), result: snapshot.Result, choices: numbered(snapshot.Ints, keyChoices)}
	sol.settings.Progress, sol.settings.Observations = nil, nil
	if snapshot.Ints[keyListed][0] == 1 {
		return sol, sol.with(context.Background(), func(o *operator) error { return sol.restoreFlat(o, *snapshot) })
	}
	sol.values = numbered(snapshot.Floats, keyValues)
	if sol.drift = snapshot.Floats[keyDrift][0]; len(snapshot.Floats[keyGain]) > 0 {
		sol.gain = snapshot.Floats[keyGain]
	}
	if slices.ContainsFunc(sol.values, func(v []float64) bool { return len(v) != sol.states() }) {
		return nil, errors.New("the stored values do not fit their model's states; run the job again")
	}
	return sol, nil
}

func numbered[T any](arrays map[string][]T, key string) (list [][]T) {
	for len(arrays[fmt.Sprintf(key, len(list))]) > 0 {
		list = append(list, arrays[fmt.Sprintf(key, len(list))])
	}
	return list
}

func (sol *Solution) restoreFlat(o *operator, snapshot infer.Snapshot) error {
	flat, s, err := sol.listing(o)
	if err != nil {
		return err
	}
	snapshot.Result = new(*sol.result)
	snapshot.Result.Plan = nil
	for _, action := range sol.result.Plan {
		at := append(make([]int32, o.Variables), action...)
		snapshot.Result.Plan = append(snapshot.Result.Plan, mdp.Action{int32(o.Position(sol.controls(), at))})
	}
	sol.flatBytes = flat.Bytes()
	sol.flat, err = listedTask(s).Restore(flat, s, &snapshot)
	return err
}
