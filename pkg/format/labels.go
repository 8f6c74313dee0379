package format

import (
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// label is a member of a set as a user wrote it.
type label struct {
	name  string
	id    int64
	named bool
}

func (l label) text() string {
	if l.named {
		return l.name
	}
	return strconv.FormatInt(l.id, 10)
}

func (l label) quote() string {
	if l.named {
		return strconv.Quote(text.Shorten([]byte(l.name)))
	}
	return l.text()
}

// labelsOf returns a set in the given order. Integers are indices or ids if they ascend, and
// otherwise names.
func labelsOf(list []label) (mdp.Labels, error) {
	ids := make([]int64, len(list))
	for i, l := range list {
		if ids[i] = l.id; l.named || i > 0 && l.id <= ids[i-1] {
			names := make([]string, len(list))
			for k, l := range list {
				names[k] = l.text()
			}
			return mdp.Named(names)
		}
	}
	if len(ids) > 0 && ids[0] == 0 && ids[len(ids)-1] == int64(len(ids)-1) {
		return mdp.Labels{Count: len(ids)}, nil
	}
	return mdp.Labels{Count: len(ids), IDs: ids}, nil
}

// readLabels reads a set: a count, or a list of names or ids.
func readLabels(j *text.JSON, limit int) mdp.Labels {
	if j.Peek() != '[' {
		count := j.Int()
		if count < 1 {
			j.Failf("there must be at least one")
		} else if count > int64(limit) {
			check(j, mdp.TooLargef("%d is more than the limit of %d", count, limit))
		}
		return mdp.Labels{Count: int(count)}
	}
	list := readList(j, readLabel)
	if len(list) == 0 {
		j.Failf("there must be at least one")
	}
	labels, err := labelsOf(list)
	check(j, err)
	return labels
}

func readLabel(j *text.JSON) label {
	switch j.Peek() {
	case '"':
		return label{name: j.Text(), named: true}
	case '[', '{', 't', 'f':
		j.Expected("a name or a whole number")
	}
	return label{id: j.Int()}
}

// set is a finite set, with what to call one of its members in a message.
type set struct {
	*mdp.Labels
	noun string
}

// read reads a member, by name or by number.
func (s set) read(j *text.JSON) int {
	i, err := s.find(readLabel(j))
	check(j, err)
	return i
}

func (s set) readList(j *text.JSON) []int32 {
	return readList(j, func(j *text.JSON) int32 { return int32(s.read(j)) })
}

func (s set) find(l label) (int, error) {
	var i int
	var ok bool
	if l.named {
		if i, ok = s.Index(l.name); !ok {
			i, ok = s.Index(norm.NFC.String(l.name))
		}
		if name, marked := strings.CutPrefix(l.name, "'"); !ok && marked { // as a table's CSV marks text
			i, ok = s.Index(name)
		}
	} else {
		i, ok = s.Number(l.id)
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
	return 0, mdp.Invalidf("%s is not among the %d %ss (%s)", l.quote(), s.Count, s.noun, strings.Join(members, ", "))
}

// each reads a list with an entry for every member, or an object keyed by some of them.
func (s set) each(j *text.JSON, read func(member int)) {
	if j.Peek() == '{' {
		seen := map[int]bool{}
		for key := range j.Members() {
			i, err := s.find(label{name: string(key), named: true})
			if check(j, err); seen[i] {
				j.Failf("the %s is given twice", s.noun)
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
			j.Failf("there are only %d %ss", s.Count, s.noun)
		}
	}
	if n != s.Count {
		j.Failf("%d entries for %d %ss", n, s.Count, s.noun)
	}
}
