package mdp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A log names a factored state or action by its parts, as in "stock=3; ordered=1". The parts may come in any order, and one
// that has a default may be left out. Where there is only one, its value alone will do.

// PartSeparator comes between the parts of such a name.
const PartSeparator = "; "

// noParts is the name of a state or an action in which all is at its default.
const noParts = "default"

// byParts finds the only name that has the same parts as text.
func (l *Labels) byParts(text string) (int, bool) {
	l.lookup.sorting.Do(func() {
		l.lookup.byParts = map[string]int32{}
		for i, name := range l.Names {
			if key, ok := partsKey(name); ok {
				if _, twice := l.lookup.byParts[key]; twice {
					i = -1
				}
				l.lookup.byParts[key] = int32(i)
			}
		}
	})
	key, _ := partsKey(text)
	i, ok := l.lookup.byParts[key]
	return int(i), ok && i >= 0
}

// partsKey is the same for any order of a name's parts, and for true, True and 1, which programs write for one value.
func partsKey(name string) (key string, ok bool) {
	parts := strings.Split(name, PartSeparator)
	for k, part := range parts {
		switch variable, value, named := strings.Cut(part, "="); {
		case !named: // a list, whose order may matter
			return "", false
		case strings.EqualFold(value, "true"):
			parts[k] = variable + "=1"
		case strings.EqualFold(value, "false"):
			parts[k] = variable + "=0"
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, PartSeparator), true
}

// parts are a model's variables or its controls.
type parts struct {
	list  []Control
	noun  string
	index map[string]int
}

func newParts(list []Control, noun string) *parts {
	p := &parts{list, noun, make(map[string]int, len(list))}
	for k, part := range list {
		p.index[part.Name] = k
	}
	return p
}

// Naming turns a factored model's states and actions into a log's labels, and back.
type Naming struct {
	variables, controls *parts
	fluents             bool
}

// Naming returns the names of m's states and actions.
func (m *Factored) Naming() *Naming {
	variables := make([]Control, len(m.Variables))
	for j, v := range m.Variables {
		variables[j] = Control{v.Name, v.Values, v.Boolean, v.Default}
	}
	return &Naming{newParts(variables, "state variable"), newParts(m.Controls, "action variable"), m.Fluents}
}

// State returns the label of a state.
func (n *Naming) State(state State) string { return n.variables.write(state) }

// Action returns the label of an action.
func (n *Naming) Action(action Action) string {
	if !n.fluents {
		return n.controls.list[0].Values.Text(int(action[0]))
	}
	return n.controls.write(action)
}

// ParseState is the inverse of State.
func (n *Naming) ParseState(label string) (State, error) { return n.variables.read(label) }

// ParseAction is the inverse of Action.
func (n *Naming) ParseAction(label string) (Action, error) {
	if only := &n.controls.list[0]; !n.fluents {
		if value, ok := only.Values.Index(label); ok {
			return Action{int32(value)}, nil
		} else if _, text, named := strings.Cut(label, "="); named { // its column may have any header
			label = only.Name + "=" + text
		}
	}
	return n.controls.read(label)
}

// write leaves out the Booleans that are false by default, which are most of a large model.
func (p *parts) write(values []int32) string {
	var named []string
	for k, value := range values {
		switch part := &p.list[k]; {
		case !part.Boolean:
			named = append(named, part.Name+"="+part.Values.Text(int(value)))
		case value != 0 || part.Default != 0:
			named = append(named, part.Name+"="+strconv.FormatBool(value != 0))
		}
	}
	if named == nil {
		return noParts
	}
	return strings.Join(named, PartSeparator)
}

func (p *parts) read(label string) ([]int32, error) {
	texts, last := map[int]string{}, -1
	for piece := range strings.SplitSeq(label, PartSeparator) {
		name, text, named := strings.Cut(piece, "=")
		k, known := p.find(name)
		switch _, twice := texts[k]; {
		case named && known && !twice:
			texts[k], last = text, k
		case last >= 0: // a value that has the separator in it
			texts[last] += PartSeparator + piece
		case len(p.list) == 1 && (!p.list[0].Boolean || label != noParts && label != "noop"):
			texts[0], last = piece, 0
		case named:
			return nil, fmt.Errorf("the model has no %s %.80q", p.noun, name)
		case label != noParts && label != "noop":
			return nil, fmt.Errorf("expected a value for each %s, as in %q", p.noun, p.list[0].Name+"="+p.list[0].Values.Text(0)+PartSeparator+"…")
		}
	}
	values := make([]int32, len(p.list))
	for k := range p.list {
		part := &p.list[k]
		text, given := texts[k]
		value, ok := part.value(text)
		switch {
		case !given && part.Default < 0:
			return nil, fmt.Errorf("the %s %.80q has no value", p.noun, part.Name)
		case !given:
			value = int(part.Default)
		case !ok:
			return nil, fmt.Errorf("%.80q is no value of the %s %.80q", text, p.noun, part.Name)
		}
		values[k] = int32(value)
	}
	return values, nil
}

// find allows for the spaces that people put between a fluent's objects.
func (p *parts) find(name string) (k int, ok bool) {
	if k, ok = p.index[name]; !ok {
		k, ok = p.index[strings.ReplaceAll(name, " ", "")]
	}
	return k, ok
}

func (c *Control) value(text string) (int, bool) {
	if value, ok := c.Values.Index(text); ok {
		return value, true
	}
	truth, err := strconv.ParseBool(text)
	if err != nil || !c.Boolean && (c.Values.Count != 2 || c.Values.Names != nil || c.Values.IDs != nil) {
		return 0, false
	} else if truth {
		return 1, true
	}
	return 0, true
}
