package mdp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// sorter keeps the steps of a log in which t alone says what follows what, since the last row may belong anywhere.
// They are packed, in about ten bytes each.
type sorter struct {
	episodes []keptEpisode
	current  int
	run      []byte // the current episode's latest steps; moving them together spares its slice from growing
	bytes    int
	longest  int
}

type keptEpisode struct {
	id      int64
	steps   []byte
	lateRow int // a row, from 1, that came after a later step; 0 if none did
}

func (o *sorter) keep(episode int, s *Step, counted bool) {
	const longestRun = 1 << 16
	if episode != o.current || len(o.run) > longestRun {
		o.flush()
	}
	if o.current = episode; episode == len(o.episodes) {
		o.episodes = append(o.episodes, keptEpisode{id: s.Episode})
	}
	action := 2 * int64(s.Action)
	if s.Done {
		action++
	}
	o.run = binary.AppendVarint(binary.AppendVarint(pack(o.run, s.T), int64(s.State)), action)
	if counted {
		o.run = pack(o.run, s.Count)
	}
	for _, x := range s.Values {
		o.run = pack(o.run, x)
	}
}

func (o *sorter) flush() {
	if len(o.run) > 0 {
		e := &o.episodes[o.current]
		before := cap(e.steps)
		e.steps, o.run = append(e.steps, o.run...), o.run[:0]
		o.bytes, o.longest = o.bytes+cap(e.steps)-before, max(o.longest, len(e.steps))
	}
}

// size allows for sorting the longest episode.
func (o *sorter) size() int {
	if o == nil {
		return 0
	}
	return o.bytes + 4*o.longest + 40*cap(o.episodes)
}

// pack appends a number, in few bytes if it is a whole number of hundredths, as steps and money are.
func pack(dst []byte, x float64) []byte {
	if cents := math.RoundToEven(100 * x); cents/100 == x && math.Abs(cents) < 1<<53 {
		return binary.AppendVarint(dst, 2*int64(cents))
	}
	return binary.LittleEndian.AppendUint64(binary.AppendVarint(dst, 1), math.Float64bits(x))
}

// packed is steps that are being read back.
type packed []byte

func (p *packed) integer() int64 {
	x, n := binary.Varint(*p)
	*p = (*p)[n:]
	return x
}

func (p *packed) number() float64 {
	if x := p.integer(); x != 1 {
		return float64(x/2) / 100
	}
	bits := binary.LittleEndian.Uint64(*p)
	*p = (*p)[8:]
	return math.Float64frombits(bits)
}

func (p *packed) step(s *Step, counted bool) {
	s.T, s.State = p.number(), int32(p.integer())
	action := p.integer()
	if s.Action, s.Done = int32(action>>1), action&1 == 1; counted {
		s.Count = p.number()
	}
	for k := range s.Values {
		s.Values[k] = p.number()
	}
}

// replay reads each of an episode's steps into s, in order, and calls visit. Steps that share a t keep the order of
// their rows, which means something only if those are sorted.
func (e *keptEpisode) replay(s *Step, counted bool, visit func()) error {
	type position struct {
		t      float64
		offset int
	}
	var late []position
	for rest := packed(e.steps); len(rest) > 0; {
		offset := len(e.steps) - len(rest)
		if rest.step(s, counted); e.lateRow == 0 {
			visit()
		} else {
			late = append(late, position{s.T, offset})
		}
	}
	slices.SortFunc(late, func(a, b position) int { return cmp.Compare(a.t, b.t) })
	for i, at := range late {
		if i > 0 && at.t == late[i-1].t {
			return fmt.Errorf("t: the episode of data row %d is not sorted by t, and two of its rows have the same t, so their order is unknown; "+
				"remove any row that is repeated, sort the rows, or give a finer t or the column next_state", e.lateRow)
		}
		rest := packed(e.steps[at.offset:])
		rest.step(s, counted)
		visit()
	}
	return nil
}

// release counts the steps that were kept. Each episode draws its own folds, so the order of the rows changes nothing.
func (t *Tally) release(grown func() error) error {
	t.sorter.flush()
	s := Step{Values: make([]float64, 1+len(t.form.Features))}
	for i := range t.sorter.episodes {
		e, isNew := &t.sorter.episodes[i], true
		t.source.Seed(uint64(e.id), 2)
		err := e.replay(&s, t.form.Count, func() {
			t.count(&s, i, isNew)
			isNew = false
		})
		if err = cmp.Or(err, grown()); err != nil {
			return err
		}
		if e.steps = nil; e.lateRow > 0 {
			t.resorted++
		}
	}
	return nil
}

// direction is what a log with episodes and no t shows of which way its rows run.
type direction struct {
	leadsOn, leadsBack int // rows that the row before led to, and rows that led to it

	lateEnds, afterEnds, afterFirstEnds int // rows that end an episode and are not its first; those after any end; and after a first row's
}

// see takes an episode's next row.
func (d *direction) see(e *episode, s *Step, isNew, hasNext bool) {
	if hasNext && !isNew {
		if on, back := s.State == e.next, s.Next == e.state; on && !back {
			d.leadsOn++
		} else if back && !on {
			d.leadsBack++
		}
	}
	if e.ended {
		if d.afterEnds++; e.single {
			d.afterFirstEnds++
		}
	}
	if e.ended, e.single = s.Done || s.Action == Unrecorded, isNew; e.ended && !isNew {
		d.lateEnds++
	}
	if hasNext {
		e.state, e.next = s.State, s.Next
	}
}

// outweighs reports whether one count of rows is too far above another for chance.
func outweighs(a, b int) bool { return a > 8*b+1 }

// RunsForward reports whether a log with no t shows, by its next states or by its ends, that its rows run from oldest to newest.
func (t *Tally) RunsForward() bool {
	d := &t.direction
	return outweighs(d.leadsOn, d.leadsBack) || d.lateEnds > 0 && d.afterEnds == 0
}

// doubt says why the rows seem to run backwards, or is empty.
func (d *direction) doubt() string {
	const remedy = ", so the rows seem to run from newest to oldest; reverse them, or name the column that orders them, as in columns=t:week"
	switch {
	case outweighs(d.leadsBack, d.leadsOn):
		return "next_state: it is the state of the episode's row before" + remedy
	case d.afterFirstEnds > 0 && d.lateEnds == 0 && !outweighs(d.leadsOn, d.leadsBack):
		return "only episodes' first rows are done or have no action, and more rows follow them" + remedy
	}
	return ""
}
