package mdp

import (
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
)

// searchWork is the most that one search for actions may do beyond its results, in arguments examined.
// Constraints can encode any satisfiability problem, so there has to be a limit.
const searchWork = 1 << 23

// chooser searches for allowed actions, pruning wherever intervals show that a constraint must fail.
type chooser struct {
	s       *Stepper
	tracker *expr.Tracker
	every   []Change // that a control can make
	changes []Change // those still in question
	viable  []Change // room for changes
	tied    []int32  // the controls that some constraint reads

	state  State    // nil for any state
	action Action   // the one in hand; no-op between searches
	path   []Change // its changes
	limit  int      // the tracker's Work at which the search gives up

	wish     Action // what repair keeps as close to as it can
	assigned []bool // by control
	conflict int32  // the control that last had no value left, or -1

	shares map[int][]float64 // subsetSizes, by the number of changes
	census *census           // of the last state that needed one
}

func control(i int32) expr.Var { return expr.Var{Role: expr.Control, Index: i} }

func newChooser(s *Stepper) *chooser {
	m := s.m
	c := &chooser{
		s: s, tracker: expr.NewTracker(m.Exprs, m.Constraints...), action: m.Noop(),
		assigned: make([]bool, len(m.Controls)), shares: make(map[int][]float64),
	}
	for i := range int32(len(m.Controls)) {
		if c.tracker.Reads(control(i)) {
			c.tied = append(c.tied, i)
		}
		for value := range int32(m.Controls[i].Values.Count) {
			if value != m.Controls[i].Default {
				c.every = append(c.every, Change{i, value})
			}
		}
	}
	return c
}

// choose readies the chooser for a search from state.
func (s *Stepper) choose(state State) *chooser {
	if s.chooser == nil {
		s.chooser = newChooser(s)
	}
	c := s.chooser
	c.state, c.changes = state, c.every
	return c
}

// start gives the tracker the state, and the search its allowance of work.
func (c *chooser) start() {
	c.tracker.Reset(&expr.Env{c.state})
	c.limit = c.tracker.Work + searchWork
}

// sift starts, then drops the changes that the constraints refuse even alone. Most states leave few.
func (c *chooser) sift() {
	c.start()
	t := c.tracker
	c.viable = c.viable[:0]
	for rest := c.every; len(rest) > 0; {
		i, n, before := rest[0].Control, sameControl(rest), len(c.viable)
		for _, change := range rest[:n] {
			mark := t.Mark()
			if t.Work < c.limit {
				t.Set(control(i), change.Value)
			}
			if !t.Refuted() {
				c.viable = append(c.viable, change)
			}
			t.Undo(mark)
		}
		rest = rest[n:]
		if len(c.viable) == before {
			t.Set(control(i), c.action[i])
		}
	}
	c.changes, c.limit = c.viable, t.Work+searchWork
}

// sameControl counts the changes at the front that belong to one control.
func sameControl(changes []Change) (n int) {
	for n < len(changes) && changes[n].Control == changes[0].Control {
		n++
	}
	return n
}

// Actions passes each allowed action of state to visit, in both forms, until visit returns false. No-op
// comes first, and the rest in dictionary order of their changes. It reports whether the list was
// finished. With a nil state it lists every action that it cannot rule out for all states.
func (s *Stepper) Actions(state State, visit func(Action, []Change) bool) (complete bool) {
	c := s.choose(state)
	c.sift()
	return c.tracker.Refuted() || c.list(0, visit)
}

// list visits the current action and then those that add some of changes[from:] to it.
func (c *chooser) list(from int, visit func(Action, []Change) bool) bool {
	t, m := c.tracker, c.s.m
	if c.holds(from) {
		c.limit = t.Work + searchWork
		if !visit(c.action, c.path) {
			return false
		}
	}
	if len(c.path) == m.MaxChanged {
		return true
	}
	defer t.Undo(t.Mark())
	for from < len(c.changes) && !t.Refuted() {
		i := c.changes[from].Control
		end := from + sameControl(c.changes[from:])
		for _, change := range c.changes[from:end] {
			mark := t.Mark()
			t.Set(control(i), change.Value)
			c.action[i], c.path = change.Value, append(c.path, change)
			more := t.Work < c.limit && (t.Refuted() || c.list(end, visit))
			c.action[i], c.path = m.Controls[i].Default, c.path[:len(c.path)-1]
			t.Undo(mark)
			if !more {
				return false
			}
		}
		t.Set(control(i), m.Controls[i].Default)
		from = end
	}
	return true
}

// holds reports whether the constraints admit the current action, with none of changes[from:] made.
func (c *chooser) holds(from int) bool {
	t := c.tracker
	if c.state != nil {
		t.Work += c.s.constraint.Size()
		return c.s.satisfies(c.state, c.action)
	}
	if from == len(c.changes) {
		return true
	}
	defer t.Undo(t.Mark())
	first, _ := slices.BinarySearch(c.tied, c.changes[from].Control)
	for _, i := range c.tied[first:] {
		t.Set(control(i), c.action[i])
		if t.Refuted() {
			return false
		}
	}
	return true
}
