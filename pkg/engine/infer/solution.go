package infer

import (
	"context"
	"errors"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Solution is what a task leaves behind. It is safe for concurrent use.
type Solution interface {
	// Result returns the summary.
	Result() *Result
	// Tables lists the names that Table accepts.
	Tables() []string
	// Table derives a table, or returns an error that wraps ErrNoTable.
	Table(ctx context.Context, name string, part Selection) (*Table, error)
	// Act returns an action for each state of the query, or nil for a state that has ended. It refuses a step for
	// which no policy was computed, even with no states, so a query of step 0 alone tells whether all have one.
	Act(ctx context.Context, query Query) ([]mdp.Action, error)
	// Snapshot returns what engine.Restore needs, beside the model and the request, to rebuild the
	// solution. It shares the solution's memory.
	Snapshot() *Snapshot
	// Bytes is the memory that the solution holds beyond its model.
	Bytes() int64
}

// ErrNoTable reports a table that the solution does not have.
var ErrNoTable = errors.New("no such table")

// Query asks for actions.
type Query struct {
	States        []mdp.State
	T             *int // the step, from 0; a finite horizon requires it
	Sample        bool // draw from the policy instead of taking its most probable action
	Likeliest     bool // take the most probable action even where the result has Draws
	Seed          *uint64
	StepTimeLimit time.Duration // an online planner's budget for each state

	// Weighed, if set, is called for each state in turn with the actions that were weighed, in any order.
	Weighed func([]Worth)
}

// Selection picks a part of a table.
type Selection struct {
	T        *int    // one step, which drops that axis
	States   []int32 // nil for all
	MaxCells int     // refuse a larger table before deriving it; 0 for no limit
}

// Table is a row-major array with named axes. Its Data may be the solution's own: do not change it.
type Table struct {
	Axes []Axis
	Data []float64
	// Of is set where each entry is an index into these labels, with -1 for none.
	Of *mdp.Labels
	// Fields is set for a table of records, by row and column. A column that has labels here holds indices into them.
	Fields []*mdp.Labels
}

// Axis is one dimension of a Table. Labels.Count is its length.
type Axis struct {
	Name   string
	Labels mdp.Labels
}

// Snapshot is a Solution as plain data. Stored snapshots outlive releases, so a key keeps its meaning.
type Snapshot struct {
	Result *Result
	Floats map[string][]float64
	Ints   map[string][]int32
}

// Cells returns the size that t's axes give it, or an error if that is above a limit other than 0.
func (t *Table) Cells(limit int) (int, error) {
	cells := 1.0
	for _, axis := range t.Axes {
		cells *= float64(axis.Labels.Count)
	}
	if limit > 0 && cells > float64(limit) {
		return 0, mdp.TooLargef("the table has %.0f cells, and a reply holds at most %d; select a part with t or states", cells, limit)
	}
	return int(cells), nil
}

// Step returns the decision that q asks about, on the given horizon. With no horizon every step is the same.
func (q *Query) Step(horizon int) (int, error) {
	switch {
	case horizon == Infinite:
		return 0, nil
	case q.T == nil:
		return 0, mdp.Invalidf("t: the policy changes with the step, so give t, from 0 to %d", horizon-1)
	case *q.T < 0 || *q.T >= horizon:
		return 0, mdp.Invalidf("t: must be from 0 to %d, not %d", horizon-1, *q.T)
	}
	return *q.T, nil
}
