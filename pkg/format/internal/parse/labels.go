package parse

import (
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// Label is a member of a set as a user wrote it.
type Label struct {
	Name  string
	ID    int64
	Named bool
	// Position marks an ID that is a place in a list, and so an index whatever the members are called.
	Position bool
}

// String returns the label as it was written.
func (l Label) String() string {
	if l.Named {
		return l.Name
	}
	return strconv.FormatInt(l.ID, 10)
}

func (l Label) quote() string {
	if l.Named {
		return strconv.Quote(text.Shorten([]byte(l.Name)))
	}
	if l.Position {
		return "position " + l.String()
	}
	return l.String()
}

// LabelsOf returns a set in the given order. Integers are indices or ids if they ascend, and
// otherwise names.
func LabelsOf(list []Label) (mdp.Labels, error) {
	ids := make([]int64, len(list))
	for i, l := range list {
		if ids[i] = l.ID; l.Named || i > 0 && l.ID <= ids[i-1] {
			names := make([]string, len(list))
			for k, l := range list {
				names[k] = l.String()
			}
			return mdp.Named(names)
		}
	}
	if len(ids) > 0 && ids[0] == 0 && ids[len(ids)-1] == int64(len(ids)-1) {
		return mdp.Labels{Count: len(ids)}, nil
	}
	return mdp.Labels{Count: len(ids), IDs: ids}, nil
}

// ReadLabels reads a set: a count, or a list of names or ids.
func ReadLabels(j *text.JSON, limit int) mdp.Labels {
	if j.Peek() != '[' {
		count := j.Int()
		if count < 1 {
			j.Failf("there must be at least one")
		} else if count > int64(limit) {
			j.Check(mdp.TooLargef("%d is more than the limit of %d", count, limit))
		}
		return mdp.Labels{Count: int(count)}
	}
	list := List(j, ReadLabel)
	if len(list) == 0 {
		j.Failf("there must be at least one")
	}
	labels, err := LabelsOf(list)
	j.Check(err)
	return labels
}

// ReadLabel reads a name or a whole number.
func ReadLabel(j *text.JSON) Label {
	switch j.Peek() {
	case '"':
		return Label{Name: j.Text(), Named: true}
	case '[', '{', 't', 'f':
		j.Expected("a name or a whole number")
	}
	return Label{ID: j.Int()}
}

// Set is a finite set, with what to call one of its members in a message.
type Set struct {
	*mdp.Labels
	Noun string
}

// SetOf names the members of a set.
func SetOf(labels *mdp.Labels, noun string) Set { return Set{labels, noun} }

// Read reads a member, by name or by number.
func (s Set) Read(j *text.JSON) int {
	var l Label
	switch {
	case s.Reals != nil && j.Peek() != '"':
		l = Label{Name: string(text.AppendDecimal(nil, Entry(nil)(j))), Named: true}
	case j.Peek() == '{' && len(s.Names) > 0 && strings.Contains(s.Names[0], "="):
		l = readParts(j)
	default:
		l = ReadLabel(j)
	}
	i, err := s.Find(l)
	j.Check(err)
	return i
}

// readParts reads a log's state of several columns, such as {"stock": 3, "season": "low"}, as its label.
func readParts(j *text.JSON) Label {
	var parts []string
	for key := range j.Members() {
		part := string(key) + "="
		switch j.Peek() {
		case '"':
			part += j.Text()
		case 't', 'f':
			part += strconv.FormatBool(j.Bool())
		default:
			part += strconv.FormatFloat(j.Float(), 'f', -1, 64)
		}
		parts = append(parts, part)
	}
	return Label{Name: strings.Join(parts, mdp.PartSeparator), Named: true}
}

// ReadList reads a list of members.
func (s Set) ReadList(j *text.JSON) []int32 {
	return List(j, func(j *text.JSON) int32 { return int32(s.Read(j)) })
}

// Find returns the index of a member.
func (s Set) Find(l Label) (int, error) {
	var i int
	var ok bool
	switch {
	case l.Position:
		i, ok = int(l.ID), uint64(l.ID) < uint64(s.Count)
	case l.Named:
		if i, ok = s.Index(l.Name); !ok {
			i, ok = s.Index(norm.NFC.String(l.Name))
		}
		if name, marked := strings.CutPrefix(l.Name, "'"); !ok && marked { // as a table's CSV marks text
			i, ok = s.Index(name)
		}
	default:
		i, ok = s.Number(l.ID)
	}
	if ok {
		return i, nil
	}
	const shown = 5
	members := make([]string, min(s.Count, shown))
	for i := range members {
		members[i] = text.Shorten([]byte(s.Quote(i)))
	}
	if s.Count > shown {
		members[shown-2], members[shown-1] = "…", text.Shorten([]byte(s.Quote(s.Count-1)))
	}
	return 0, mdp.Invalidf("%s is not among the %d %ss (%s)", l.quote(), s.Count, s.Noun, strings.Join(members, ", "))
}

// Each reads a list with an entry for every member, or an object keyed by some of them.
func (s Set) Each(j *text.JSON, read func(member int)) {
	if j.Peek() == '{' {
		seen := map[int]bool{}
		for key := range j.Members() {
			i, err := s.Find(Label{Name: string(key), Named: true})
			if j.Check(err); seen[i] {
				j.Failf("the %s is given twice", s.Noun)
			}
			if seen[i] = true; !j.Failed() {
				read(i)
			}
		}
		return
	}
	n := 0
	for i := range j.Items() {
		if n++; i < s.Count {
			read(i)
		} else {
			j.Failf("there are only %d %ss", s.Count, s.Noun)
		}
	}
	if n != s.Count {
		j.Failf("%d entries for %d %ss", n, s.Count, s.Noun)
	}
}

// SetsOf returns a model's states and actions, each with nil Labels unless the model lists them.
func SetsOf(m mdp.Model) (states, actions Set) {
	states.Noun, actions.Noun = "state", "action"
	switch m := m.(type) {
	case *mdp.Tabular:
		states.Labels, actions.Labels = &m.States, &m.Actions
	case *mdp.Factored:
		if !m.Fluents {
			actions.Labels = &m.Controls[0].Values
		}
	}
	return states, actions
}

// NoID stands for no action in an array of ids, where -1 could be an id.
const NoID = math.MinInt64
