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
	action := 4 * int64(s.Action)
	if s.Done {
		action++
	}
	if s.Truncated {
		action += 2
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
	if s.Action, s.Done, s.Truncated = int32(action>>2), action&1 != 0, action&2 != 0; counted {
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
		whole, before := &t.episodes[i], 0.0
		t.source.Seed(uint64(e.id), 2)
		err := e.replay(&s, t.form.Count, func() {
			t.direction.seeEnd(whole, &s, t.starts[i].state, isNew, !isNew && before < s.T && s.T == whole.latest)
			t.seeStart(&s, i, isNew)
			t.count(&s, i, isNew)
			isNew, before = false, s.T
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

// direction is what a log with episodes shows of which way its rows run, and of what its done means.
type direction struct {
	timed              bool // t differs within some episode
	leadsOn, leadsBack int  // rows that the row before led to, and rows that led to it

	lateEnds, afterEnds, afterFirstEnds int // rows that end an episode and are not its first; those after any end; and after a first row's
	openingEnds, afterOpeningEnds       int // late ends that are the first row with their episode's last t, and rows after those
	idleFirsts, idleLater               int // steps that follow a first row with no action, and later rows with none
	idleMoves                           int // those steps that are in another state than that first row, which is then no mere reset
	dones, doneAgain, resumed           int // steps that are done or truncated; those of them that follow a row that is; and other steps that do
}

// seeNext takes an episode's next row, for as long as no t has ordered its rows.
func (d *direction) seeNext(e *episode, s *Step, isNew bool) {
	if !isNew {
		if on, back := s.State == e.next, s.Next == e.state; on && !back {
			d.leadsOn++
		} else if back && !on {
			d.leadsBack++
		}
	}
	e.state, e.next = s.State, s.Next
}

// seeEnd takes an episode's next row, in the order in which they are counted.
func (d *direction) seeEnd(e *episode, s *Step, start int32, isNew, opens bool) {
	acts := s.Action != Unrecorded
	if e.ended {
		if d.afterEnds++; e.single {
			d.afterFirstEnds++
		} else if e.opens {
			d.afterOpeningEnds++
		}
	}
	if !acts && !isNew {
		d.idleLater++
	} else if acts && e.ended && e.single && !e.done {
		if d.idleFirsts++; s.State != start {
			d.idleMoves++
		}
	}
	if acts && s.stops() {
		if d.dones++; e.done {
			d.doneAgain++
		}
	} else if acts && e.done {
		d.resumed++
	}
	if e.ended, e.single, e.done, e.opens = s.stops() || !acts, isNew, s.stops(), opens; e.ended && !isNew {
		if d.lateEnds++; opens {
			d.openingEnds++
		}
	}
}

// outweighs reports whether one count of rows is too far above another for chance.
func outweighs(a, b int) bool { return a > 8*b+1 }

// prevails is outweighs, but one row is enough if there is none against it.
func prevails(a, b int) bool { return a > 0 && b == 0 || outweighs(a, b) }

// RunsForward reports whether a log with no t shows, by its next states or by its ends, that its rows run from oldest to newest.
func (t *Tally) RunsForward() bool {
	d := &t.direction
	return outweighs(d.leadsOn, d.leadsBack) || d.lateEnds > 0 && d.afterEnds == 0
}

// doubt says why the rows seem to run backwards, or done to mean something else, or is empty. Steps may rightly follow one
// that is done, where an id serves several episodes.
func (t *Tally) doubt() string {
	d, remedy := &t.direction, ", so the rows seem to run from newest to oldest; reverse them, or name the column that orders them, as in columns=t:week"
	if t.form.T {
		remedy = ", so rows that share a t seem to run from newest to oldest; reverse them, or give a finer t that rises with time"
	}
	endsFirst, oneStepEach := prevails(d.afterFirstEnds, d.lateEnds), d.dones == t.rows
	switch {
	case outweighs(d.doneAgain, 8*d.resumed) && 4*d.doneAgain > d.dones && !oneStepEach: // and not just a few rows that were repeated
		return fmt.Sprintf("done: %d steps are done or truncated although the row before them in their episode was too; make it true only where the episode ended, "+
			"and remove any steps after that, or, if each of these is an episode of its own, give it its own id", d.doneAgain)
	case outweighs(d.leadsBack, d.leadsOn) && (!d.timed || 8*d.leadsBack > len(t.episodes)): // a rare tie hardly moves the starts
		return "next_state: it is the state of the episode's row before" + remedy
	case !t.form.Next && 2*d.idleFirsts > len(t.episodes) && prevails(d.idleFirsts, d.idleLater) && 64*d.idleMoves > d.idleFirsts: // a state may have several codes
		return "action: only episodes' first rows have none; if each row has the action and reward that led to its state, move those and done up a row; " +
			"if the rows run from newest to oldest, reverse them; and if first rows are no steps, remove them"
	case endsFirst && !d.timed && !outweighs(d.leadsOn, d.leadsBack):
		return "only episodes' first rows are done or have no action, and more rows follow them" + remedy
	case endsFirst && d.resumed > 0 && !t.form.Next:
		return "done: by t, it is true on episodes' first rows, and more steps follow them; t must rise with time, and rows that share one must run from oldest to newest"
	case prevails(d.afterOpeningEnds, d.lateEnds-d.openingEnds):
		return "rows that are done or have no action are followed by more with the same t" + remedy
	}
	return ""
}
