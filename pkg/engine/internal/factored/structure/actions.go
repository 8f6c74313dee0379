package structure

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Class is a set of joint actions that differ only in action fluents which have no effect.
type Class struct {
	Changes []mdp.Change // the member that sets none of those
	Count   float64
}

// AppendKey appends bytes that tell a list of changes from any other.
func AppendKey(key []byte, changes []mdp.Change) []byte {
	for _, change := range changes {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(change.Control)), uint64(change.Value))
	}
	return key
}

// Actions lists the classes of the joint actions that some state may allow, in the order of
// [constraint.Solver.Actions]. An effect is one on a reward, a constraint, or a variable that is relevant or
// marked in kept, which may be nil. It reports false if there are more than limit, or ctx ends.
func Actions(ctx context.Context, m *mdp.Factored, kept []bool, limit int) (classes []Class, complete bool) {
	_, matters := influences(m, kept)
	pinned := *m
	pinned.Controls = slices.Clone(m.Controls)
	var idle []float64 // how many changes each control without effect has
	for i := range pinned.Controls {
		if c := &pinned.Controls[i]; m.Fluents && !matters[i] {
			idle = append(idle, float64(c.Values.Count-1))
			c.Values, c.Default = mdp.Labels{Count: 1}, 0
		}
	}
	pinned.MaxChanged = mostChanges(ctx, m, matters) // which spares the search a look at every change beyond a full limit
	ways := waysToChange(idle, m.MaxChanged)
	complete = constraint.NewSolver(&pinned).Watch(ctx).Actions(nil, func(_ mdp.Action, changes []mdp.Change) bool {
		classes = append(classes, Class{slices.Clone(changes), ways[min(m.MaxChanged-len(changes), len(ways)-1)]})
		return len(classes) <= limit && ctx.Err() == nil
	})
	return classes, complete
}

// waysToChange returns, by k, the number of ways to change at most k of some controls.
func waysToChange(changes []float64, most int) []float64 {
	const overflow = 1100 // the count is +Inf before k gets this far
	ways := slices.Repeat([]float64{1}, 1+min(most, len(changes), overflow))
	for _, n := range changes {
		for k := len(ways) - 1; k > 0 && n > 0; k-- {
			ways[k] += n * ways[k-1]
		}
	}
	return ways
}
