package tabular

import (
	"errors"
	"fmt"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The keys of a snapshot.
const (
	keyValues    = "v.%d" // whole rows, counted back from the horizon, in chunks
	keyDrift     = "drift"
	keyChoice    = "choice"
	keyGain      = "gain"
	keyGiven     = "policy"
	keyCodes     = "table.codes"
	keyChances   = "table.chances"
	keyOccupancy = "occupancy"
)

func (sol *solution) Snapshot() *infer.Snapshot {
	snapshot := &infer.Snapshot{Result: sol.result, Ints: map[string][]int32{},
		Floats: map[string][]float64{keyDrift: {sol.values.drift}}}
	chunks := sol.values.chunks
	if chunks == nil {
		chunks = sol.values.rows
	}
	for i, chunk := range chunks {
		snapshot.Floats[fmt.Sprintf(keyValues, i)] = chunk
	}
	if sol.choice != nil {
		snapshot.Ints[keyChoice] = sol.choice
	}
	if sol.table != nil {
		snapshot.Ints[keyCodes], snapshot.Floats[keyChances] = sol.table.codes, sol.table.chances
	}
	if sol.gain != nil {
		snapshot.Floats[keyGain] = sol.gain
	}
	if sol.given != nil {
		snapshot.Floats[keyGiven] = sol.given
	}
	if sol.evaluation && sol.horizon != infer.Infinite && sol.occupancy.Made() {
		snapshot.Floats[keyOccupancy] = sol.occupancy.Peek()
	}
	return snapshot
}

func restore(origin *mdp.Tabular, s *infer.Settings, snapshot *infer.Snapshot) (infer.Solution, error) {
	if len(snapshot.Floats[keyDrift]) == 0 {
		return infer.Summary(snapshot.Result), nil
	}
	m, err := WithRewards(origin, s)
	if err != nil {
		return nil, err
	}
	sol := newSolution(m, s, snapshot.Result)
	sol.origin, sol.values.drift = origin, snapshot.Floats[keyDrift][0]
	sol.choice, sol.gain, sol.given = snapshot.Ints[keyChoice], snapshot.Floats[keyGain], snapshot.Floats[keyGiven]
	if codes, ok := snapshot.Ints[keyCodes]; ok {
		sol.follow(&PolicyTable{model: m, settings: s, codes: codes, chances: snapshot.Floats[keyChances]})
	}
	if !sol.fits() {
		return nil, errors.New("the stored policy does not fit its model's actions; run the job again")
	}
	if occupancy, ok := snapshot.Floats[keyOccupancy]; ok {
		sol.occupancy.Set(occupancy)
	}
	for i := 0; ; i++ {
		chunk, ok := snapshot.Floats[fmt.Sprintf(keyValues, i)]
		if len(chunk)%(m.States.Count+1) != 0 || !ok && i == 0 {
			return nil, fmt.Errorf("the stored values do not fit a model of %d states", m.States.Count)
		} else if !ok {
			return sol, nil
		}
		sol.values.chunks = append(sol.values.chunks, chunk)
		sol.values.rows = slices.AppendSeq(sol.values.rows, slices.Chunk(chunk, m.States.Count+1))
	}
}

// fits reports whether a restored policy, which is by pair, matches the pairs of the model.
func (sol *solution) fits() bool {
	first := sol.model.Base.First
	for s, pair := range sol.choice[:min(len(sol.choice), len(first)-1)] {
		if first[s] < first[s+1] && (pair >= first[s+1] || pair >= 0 && pair < first[s]) {
			return false
		}
	}
	return (sol.given == nil || len(sol.given) == len(sol.model.Base.Action)) &&
		(sol.table == nil || len(sol.table.codes) == Cells(sol.model, sol.table.settings))
}
