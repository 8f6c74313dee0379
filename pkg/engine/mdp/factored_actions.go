package mdp

import (
	"math/rand/v2"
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

	state  State // nil for any state
	action Action
	path   []Change
	limit  int // the tracker's Work at which the search gives up

	wish     Action
	assigned []bool // by control
	conflict int32  // the control that last had no value left, or -1

	shares map[int][]float64 // subsetSizes, by the number of changes
}

func control(i int32) expr.Var { return expr.Var{Role: expr.Control, Index: i} }

// choose readies the chooser for a search from state.
func (s *Stepper) choose(state State) *chooser {
	m := s.m
	if s.chooser == nil {
		c := &chooser{s: s, shares: make(map[int][]float64), tracker: expr.NewTracker(m.Exprs, m.Constraints...), action: m.Noop(), assigned: make([]bool, len(m.Controls))}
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
		s.chooser = c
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

// Find makes action an allowed action of state, keeping as much of it as is easy. It reports false,
// and leaves action undefined, if there is none or a long search found none.
func (s *Stepper) Find(state State, action Action) bool {
	return s.Allowed(state, action) || s.choose(state).repair(action, nil)
}

// repair assigns the controls one by one, each as in action if possible; rng, if given, orders them.
func (c *chooser) repair(action Action, rng *rand.Rand) bool {
	order := slices.Clone(c.tied)
	if rng != nil {
		rng.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	m := c.s.m
	c.start()
	c.wish, c.conflict = action, -1
	clear(c.assigned)
	if c.tracker.Refuted() || !c.assign(order, m.MaxChanged) {
		return false
	}
	spare := m.MaxChanged
	for _, i := range c.tied {
		action[i], c.action[i] = c.action[i], m.Controls[i].Default
		if action[i] != c.action[i] {
			spare--
		}
	}
	for i := range action {
		if !c.assigned[i] && action[i] != m.Controls[i].Default {
			spare--
			if spare < 0 {
				action[i] = m.Controls[i].Default
			}
		}
	}
	return true
}

// assign gives values to the controls of order, changing at most spare of them. The control that last
// ran out of values goes first, which backs straight up to the choice that caused it.
func (c *chooser) assign(order []int32, spare int) bool {
	for len(order) > 0 && c.assigned[order[0]] {
		order = order[1:]
	}
	if len(order) == 0 {
		return c.s.satisfies(c.state, c.action)
	}
	t, i := c.tracker, order[0]
	if c.conflict >= 0 {
		i = c.conflict
	}
	size, usual := int32(c.s.m.Controls[i].Values.Count), c.s.m.Controls[i].Default
	c.assigned[i] = true
	for k := int32(0); k < size && t.Work < c.limit; k++ {
		value, left := (c.wish[i]+k)%size, spare
		if value != usual {
			left--
		}
		mark := t.Mark()
		t.Set(control(i), value)
		if left >= 0 && !t.Refuted() {
			c.action[i] = value
			if c.conflict == i {
				c.conflict = -1
			}
			if c.assign(order, left) {
				return true
			}
		}
		t.Undo(mark)
	}
	c.action[i], c.assigned[i] = usual, false
	if c.conflict < 0 {
		c.conflict = i
	}
	return false
}
