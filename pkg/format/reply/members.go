package reply

import (
	"strconv"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/parse"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// appendLabels appends a JSON list of every member of a set.
func appendLabels(dst []byte, l *mdp.Labels) []byte {
	return text.AppendList(dst, l.Count, func(dst []byte, i int) []byte { return appendLabel(dst, l, i) })
}

func appendLabel(dst []byte, l *mdp.Labels, i int) []byte {
	switch {
	case l.AreTruths():
		return strconv.AppendBool(dst, l.Reals[i] == 1)
	case l.Reals != nil:
		return text.AppendFloat(dst, l.Reals[i])
	case l.Names != nil:
		return text.AppendString(dst, l.Names[i])
	case l.IDs != nil:
		return strconv.AppendInt(dst, l.IDs[i], 10)
	}
	return strconv.AppendInt(dst, int64(i), 10)
}

// appendValue appends the value of a variable or a control.
func appendValue(dst []byte, l *mdp.Labels, boolean bool, value int32) []byte {
	if boolean {
		return strconv.AppendBool(dst, value == 1)
	}
	return appendLabel(dst, l, int(value))
}

// AppendState appends a state as JSON: its label, or an object of every variable's value.
func AppendState(dst []byte, m mdp.Model, state mdp.State) []byte {
	f, ok := m.(*mdp.Factored)
	if !ok {
		states, _ := parse.SetsOf(m)
		return appendLabel(dst, states.Labels, int(state[0]))
	}
	return text.AppendObject(dst, len(state), func(dst []byte, k int) (string, []byte) {
		v := &f.Variables[k]
		return v.Name, appendValue(dst, &v.Values, v.Boolean, state[k])
	})
}

// AppendActions appends a JSON list of actions.
func AppendActions(dst []byte, m mdp.Model, actions []mdp.Action) []byte {
	return text.AppendList(dst, len(actions), func(dst []byte, i int) []byte { return appendAction(dst, m, actions[i]) })
}

// appendAction appends an action as JSON: its label, or the list of its true fluents. Where some
// fluent is not Boolean, or is false against its default, it is an object of every value. No action is null.
func appendAction(dst []byte, m mdp.Model, action mdp.Action) []byte {
	if action == nil {
		return append(dst, "null"...)
	}
	if _, actions := parse.SetsOf(m); actions.Labels != nil {
		return appendLabel(dst, actions.Labels, int(action[0]))
	}
	controls := m.(*mdp.Factored).Controls
	listable := true
	for k, c := range controls {
		listable = listable && c.Boolean && action[k] >= c.Default // a list cannot switch a fluent off
	}
	if !listable {
		return text.AppendObject(dst, len(action), func(dst []byte, k int) (string, []byte) {
			c := &controls[k]
			return c.Name, appendValue(dst, &c.Values, c.Boolean, action[k])
		})
	}
	var on []string
	for k, value := range action {
		if value == 1 {
			on = append(on, controls[k].Name)
		}
	}
	return text.AppendList(dst, len(on), func(dst []byte, i int) []byte { return text.AppendString(dst, on[i]) })
}
