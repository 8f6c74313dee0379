package factored

import (
	"cmp"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/estimate"
	"github.com/inferplan/inferplan/pkg/engine/internal/fit"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// observed returns the job's observations as choices among states and actions that m has.
// Where they came from a log, that is kept beside them.
func observed(m *mdp.Factored, s *infer.Settings) (o *infer.Observations, err error) {
	if o = s.Observations; o == nil {
		return nil, fit.ErrNoObservations
	} else if o.Choices == nil {
		if o, err = fromLog(m, o.Log, s.Horizon); err != nil {
			return nil, err
		}
	}
	c, place := o.Choices, fit.Place(o)
	if rows := len(c.State); len(c.Action) != rows || c.Count != nil && len(c.Count) != rows || c.T != nil && len(c.T) != rows {
		return nil, mdp.Invalidf("observations: the columns differ in length")
	}
	for i, state := range c.State {
		steps := s.Horizon
		if steps != infer.Infinite && c.T != nil {
			if steps -= int(c.T[i]); c.T[i] < 0 || steps < 1 {
				return nil, mdp.Invalidf("observations: %s: t must be from 0 to %d, not %d", place(i), s.Horizon-1, c.T[i])
			}
		}
		if uint(state) >= uint(len(o.States)) || uint(c.Action[i]) >= uint(len(o.Actions)) || !isAction(m, o.Actions[c.Action[i]]) {
			return nil, mdp.Invalidf("observations: %s: the model has no such state or action", place(i))
		} else if err := m.CheckState("observations", o.States[state], steps); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func isAction(m *mdp.Factored, action mdp.Action) bool {
	for k, value := range action {
		if k >= len(m.Controls) || uint(value) >= uint(m.Controls[k].Values.Count) {
			return false
		}
	}
	return len(action) == len(m.Controls)
}

// fromLog reads a log's labels as m's states and actions.
func fromLog(m *mdp.Factored, log *mdp.Tabular, horizon int) (*infer.Observations, error) {
	c, err := fit.Logged(log, horizon)
	if err != nil {
		return nil, err
	}
	o, naming := &infer.Observations{Choices: c, Log: log}, m.Naming()
	note := func(noun, label string, fault error) {
		if fault != nil {
			err = cmp.Or(err, mdp.Invalidf("observations: the log has the %s %.200q: %v", noun, label, fault))
		}
	}
	c.Renumber(func(i int32) int32 {
		state, fault := naming.ParseState(estimate.Unmarked(&log.States, int(i)))
		note("state", estimate.Unmarked(&log.States, int(i)), fault)
		o.States = append(o.States, state)
		return int32(len(o.States) - 1)
	}, func(i int32) int32 {
		action, fault := naming.ParseAction(estimate.Unmarked(&log.Actions, int(i)))
		note("action", estimate.Unmarked(&log.Actions, int(i)), fault)
		o.Actions = append(o.Actions, action)
		return int32(len(o.Actions) - 1)
	})
	return o, err
}

// checkAllowed refuses an observed action that m's constraints bar.
func checkAllowed(m *mdp.Factored, o *infer.Observations) error {
	c, rules, naming := o.Choices, constraint.NewSolver(m), m.Naming()
	for i, s := range c.State {
		if state, action := o.States[s], o.Actions[c.Action[i]]; (c.Count == nil || c.Count[i] != 0) && !rules.Allowed(state, action) {
			return mdp.Invalidf("observations: %s: action %.200q is not allowed in state %.200q", fit.Place(o)(i), naming.Action(action), naming.State(state))
		}
	}
	return nil
}

// positioned returns observations by the row-major positions of their states and actions in g.
func positioned(g *mdp.Grid, o *infer.Observations) *infer.Observations {
	c, at := *o.Choices, make([]int32, g.FirstShock())
	position := func(lo int, values []int32) int32 {
		copy(at[lo:], values)
		return int32(g.Position(mdp.Span(lo, lo+len(values)), at)) // a grid that would overflow this has been refused
	}
	c.Renumber(func(s int32) int32 { return position(0, o.States[s]) }, func(a int32) int32 { return position(g.Variables, o.Actions[a]) })
	return &infer.Observations{Choices: &c, Log: o.Log}
}
