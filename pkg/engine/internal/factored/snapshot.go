package factored

import (
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/exact"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The keys of a snapshot.
const (
	keyTable     = "table."  // a prefix
	keyActions   = "actions" // the characters of each name, then -1
	keyVariables = "variables"
	keyLearnt    = "search"
	keyGuide     = "guide"   // the characters of its method, and what that learnt
	keyValues    = ".values" // a suffix of those two
)

func (sol *solution) Snapshot() *infer.Snapshot {
	if sol.exact != nil {
		return sol.exact.Snapshot()
	}
	snapshot := &infer.Snapshot{Result: sol.result, Floats: map[string][]float64{}, Ints: map[string][]int32{}}
	saveKept(snapshot, keyLearnt, sol.kept)
	if sol.guide.method != "" {
		snapshot.Ints[keyGuide] = []rune(sol.guide.method)
		saveKept(snapshot, keyGuide, sol.guide.kept)
	}
	sol.tables.Peek().save(snapshot)
	return snapshot
}

// restore rebuilds a solve. An approximate solution compiles its planner again when it first acts.
func restore(m *mdp.Factored, s *infer.Settings, snapshot *infer.Snapshot) (infer.Solution, error) {
	s = withOwnLimit(s)
	s.Progress = nil
	sol := &solution{model: m, settings: s, result: snapshot.Result, kept: loadKept(snapshot, keyLearnt)}
	sol.guide = guide{string(snapshot.Ints[keyGuide]), loadKept(snapshot, keyGuide)}
	var err error
	if sol.exact, err = exact.Restore(m, s, snapshot); err != nil {
		return nil, err
	} else if sol.exact == nil && s.UsesFeatures() {
		return infer.Summary(sol.result), nil
	} else if sol.exact == nil {
		sol.tables.Set(loadTables(snapshot))
	}
	return sol, nil
}

func saveKept(snapshot *infer.Snapshot, key string, k kept) {
	snapshot.Floats[key], snapshot.Floats[key+keyValues] = k.learnt, k.values
}

func loadKept(snapshot *infer.Snapshot, key string) kept {
	return kept{snapshot.Floats[key], snapshot.Floats[key+keyValues]}
}

func (t *tables) save(snapshot *infer.Snapshot) {
	if t == nil {
		return
	}
	for name, data := range t.data {
		snapshot.Floats[keyTable+name] = data
	}
	var text []rune
	for _, name := range t.actions {
		text = append(append(text, []rune(name)...), -1)
	}
	snapshot.Ints[keyActions], snapshot.Ints[keyVariables] = text, t.variables
}

func loadTables(snapshot *infer.Snapshot) *tables {
	t := &tables{variables: snapshot.Ints[keyVariables], data: map[string][]float64{}}
	for _, name := range tableNames {
		t.data[name] = snapshot.Floats[keyTable+name]
	}
	for text := snapshot.Ints[keyActions]; len(text) > 0; {
		end := slices.Index(text, -1)
		t.actions, text = append(t.actions, string(text[:end])), text[end+1:]
	}
	return t
}
