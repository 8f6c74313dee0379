package exact

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/dynamics"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const maxActions = math.MaxUint16

// Where another method could have the time, a solve gives up if listing more than a few actions takes this share of it.
// Every 64 states would take about as long again. Past some controls fewer count as few, since under a sum that ties them
// all an action costs the square of their number.
const listingShare, fewActions, fewControls = 0.05, 1024, 64

// catalogue numbers the joint actions. It lists them all at once where they are few enough, and
// otherwise as the states that allow them are reached.
type catalogue struct {
	model    *mdp.Factored
	changes  [][]mdp.Change  // by action
	settings *infer.Settings // nil once restored

	all     []uint16 // the candidates of every state; nil if each must be asked
	stepper *dynamics.Stepper
	numbers map[string]uint16
	moved   []int32 // the controls that may be off their defaults in some lane of the circuit
}

func newCatalogue(ctx context.Context, m *mdp.Factored, s *infer.Settings) (*catalogue, error) {
	c := &catalogue{model: m, settings: s, stepper: dynamics.NewStepper(m), numbers: map[string]uint16{}}
	c.stepper.Watch(ctx)
	defer c.stepper.Watch(context.WithoutCancel(ctx)) // the catalogue outlives ctx
	if !m.Fluents {
		for value := range int32(m.Controls[0].Values.Count) {
			c.changes = append(c.changes, []mdp.Change{{Control: 0, Value: value}})
		}
	}
	listing, cancel := ctx, func() {}
	if s.Method != infer.Exact {
		listing, cancel = meter.Portion(ctx, listingShare)
	}
	defer cancel()
	few := min(fewActions, fewActions*fewControls*fewControls/(len(m.Controls)*len(m.Controls)+1))
	complete := !m.Fluents || c.stepper.Actions(nil, func(_ mdp.Action, changes []mdp.Change) bool {
		c.changes = append(c.changes, slices.Clone(changes))
		c.report()
		return c.len() <= maxActions && (c.len() < few || listing.Err() == nil)
	})
	switch {
	case !complete && c.len() <= maxActions && listing.Err() != nil:
		return nil, cmp.Or(ctx.Err(), errSlowListing)
	case complete && c.len() <= maxActions:
		for a := range c.changes {
			c.all = append(c.all, uint16(a))
		}
		return c, nil
	case !m.Fluents || s.Inference.Traits().UniformPrior || s.Policy != nil: // those count every action
		return nil, tooManyActions()
	}
	c.changes = nil
	_, err := c.allowed(listing, m.Initial(), nil)
	if err != nil && listing.Err() != nil {
		err = cmp.Or(ctx.Err(), errSlowListing)
	}
	return c, err
}

var errSlowListing = mdp.TooLargef("the joint actions are too many to list in this time")

// report shows now and then that a long listing goes on.
func (c *catalogue) report() {
	if c.len()%256 == 0 && c.settings != nil {
		c.settings.Report(infer.Progress{Phase: "explore"})
	}
}

func tooManyActions() error {
	return mdp.TooLargef("there are more than %d joint actions", maxActions)
}

func (c *catalogue) len() int { return len(c.changes) }

func (c *catalogue) action(a int) mdp.Action { return c.model.Action(c.changes[a]) }

// number returns the position of an action that is in the catalogue.
func (c *catalogue) number(action mdp.Action) int {
	for a := range c.changes {
		if slices.Equal(c.action(a), action) {
			return a
		}
	}
	return -1
}

// candidates returns, in order, actions that include all those allowed in the states from lo to hi.
func (c *catalogue) candidates(ctx context.Context, g *graph, lo, hi int) (list []uint16, err error) {
	if c.all != nil {
		return c.all, nil
	}
	state := c.model.Initial()
	for s := lo; s < hi && err == nil && ctx.Err() == nil; s++ {
		g.layout.unpack(g.states.key(s), state)
		list, err = c.allowed(ctx, state, list)
	}
	return mdp.Union(list), err
}

// allowed appends a state's actions to list, and numbers those that are new.
func (c *catalogue) allowed(ctx context.Context, state mdp.State, list []uint16) ([]uint16, error) {
	var key []byte
	if !c.stepper.Actions(state, func(_ mdp.Action, changes []mdp.Change) bool {
		key = structure.AppendKey(key[:0], changes)
		a, known := c.numbers[string(key)]
		if !known {
			a = uint16(c.len())
			c.numbers[string(key)], c.changes = a, append(c.changes, slices.Clone(changes))
			c.report()
		}
		list = append(list, a)
		return c.len() <= maxActions && ctx.Err() == nil
	}) {
		return nil, cmp.Or(ctx.Err(), tooManyActions())
	}
	return list, nil
}

func control(i int32) expr.Var { return expr.Var{Role: expr.Control, Index: i} }

// attach puts a new circuit's controls at their defaults.
func (c *catalogue) attach(to *circuit) {
	for i := range c.model.Controls {
		c.moved = append(c.moved, int32(i))
	}
	c.reset(to, allLanes)
}

// reset puts the controls back at their defaults in the masked lanes.
func (c *catalogue) reset(to *circuit, mask uint64) {
	for _, i := range c.moved {
		to.set(control(i), c.model.Controls[i].Default, mask)
	}
	if mask == allLanes {
		c.moved = c.moved[:0]
	}
}

// apply takes an action in the masked lanes.
func (c *catalogue) apply(to *circuit, a uint16, mask uint64) {
	c.reset(to, mask)
	for _, change := range c.changes[a] {
		to.set(control(change.Control), change.Value, mask)
		if !slices.Contains(c.moved, change.Control) {
			c.moved = append(c.moved, change.Control)
		}
	}
}
