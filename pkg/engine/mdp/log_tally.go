package mdp

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// Tally counts a log's steps as they come, in memory that follows its episodes and cells, unless only t orders them. Until
// [Tally.Runs], states and actions may be any codes, and one may have several.
type Tally struct {
	form      LogForm
	cells     counter // marked by fold, and by doneMark
	timed     counter // with the step in place of the next state
	seen      counter // states that rows with no action name
	untimed   bool    // some t is not a step, so timed is of no use
	rows      int
	unpaid    int // rows with a reward and no action
	resorted  int // episodes whose rows were not in order
	direction direction
	place     Place
	source    *rand.PCG
	rng       *rand.Rand
	sorter    *sorter // set if the steps are kept, and counted at the end

	episodes []episode
	waiting  []float64       // by episode: the values of its latest step
	near     []int32         // by a small id: its episode, from 1
	far      map[int64]int32 // the same for any other
	lastID   int64
	last     int32
	early    []earlyStep

	starts    []start // by episode: its first row. Close adds the restarts that hold
	restarts  []start
	backdated int // rows with a t before their episode's first so far
}

type earlyStep struct {
	Step
	episode int
	isNew   bool
}

type episode struct {
	first, latest float64 // values of T
	state, action int32   // of a step that waits for its next state
	next          int32   // the latest row's, where the log gives it; state is then that row's too
	fold, run     int32   // run counts the steps since the fold was drawn
	ended, single bool    // the latest row ends the episode, and is its only one
	done, opens   bool    // it is done or truncated, and is the first of those with the episode's last t
	cut           bool    // the waiting step is truncated, so only a row with no action can say where it led
	course
	count float64
}

// Place is where a row stands in its log.
type Place struct {
	Episode int32 // in order of first appearance, or -1 if the log has none
	Latest  bool  // no step of its episode so far comes after it; with no episodes, it has no next state
}

const (
	doneMark = Folds
	// nearIDs bounds the ids that index a slice, which is faster than a map and here takes up to 64 MB.
	nearIDs = 1 << 24
	// leastPieces cuts an episode that is more than this share of the log so far, so that a few long ones still fill every fold.
	// More would hide what the steps of one have in common.
	leastPieces = 16
	// earlyRows are counted together, since at a log's start any episode is a large share of it.
	earlyRows = 1 << 13
	// largestValue leaves room to sum squares.
	largestValue = 1e100
	largestCount = 1e15
)

// NewTally returns an empty tally. Its draws are seeded, so one log always gives one model.
func NewTally(form LogForm) *Tally {
	t := &Tally{form: form, cells: counter{width: 3 + 2*len(form.Features)}, timed: counter{width: 1}, seen: counter{width: 1},
		source: rand.NewPCG(1, 2), far: map[int64]int32{}}
	t.rng = rand.New(t.source)
	if form.Episode && form.T && !form.Next {
		t.sorter = &sorter{}
	}
	return t
}

// Bytes is the memory that the tally holds, and needs in order to become a model.
func (t *Tally) Bytes() int {
	return t.sorter.size() + 3*t.cells.bytes + t.timed.bytes + t.seen.bytes + 64*cap(t.episodes) + 8*cap(t.waiting) + 4*cap(t.near) + 32*len(t.far) +
		(96+8*len(t.form.Features))*len(t.early) + 24*(cap(t.starts)+2*cap(t.restarts))
}

// Add takes a step. Episodes may be interleaved. With neither Next nor T, the steps of each must come in order.
func (t *Tally) Add(s *Step) error {
	if t.form.Count && !(s.Count >= 0 && s.Count <= largestCount) {
		return fmt.Errorf("count: must be from 0 to %g, not %v", largestCount, s.Count)
	}
	if len(s.Values) != 1+len(t.form.Features) {
		return errors.New("it needs a reward, and a value for each feature")
	}
	for k, x := range s.Values {
		if !(math.Abs(x) <= largestValue) && s.Action != Unrecorded {
			name := append([]string{"reward"}, t.form.Features...)[k]
			if math.IsNaN(x) {
				return fmt.Errorf("%.80s: it is missing; write 0 if the step had none", name)
			}
			return fmt.Errorf("%.80s: must be at most %g in size, not %v", name, largestValue, x)
		}
	}
	if s.Action == Unrecorded && math.Abs(s.Values[0]) > 0 {
		t.unpaid++
	}
	if t.form.T && !t.form.Next && math.IsNaN(s.T) {
		return errors.New("t: it is missing")
	}
	if t.rows++; !t.form.Episode {
		t.place = Place{-1, s.Next == Unrecorded}
		t.count(s, -1, false)
		return nil
	}
	i, isNew := t.episodeOf(s)
	e := &t.episodes[i]
	t.place = Place{int32(i), !t.form.T || !(s.T < e.latest)}
	if t.sorter == nil {
		t.seeStart(s, i, isNew)
	}
	switch {
	case t.form.T && s.T > e.latest:
		e.latest, t.direction.timed = s.T, true
	case t.form.T && s.T < e.first:
		e.first, t.starts[i], t.direction.timed = s.T, t.startAt(s, i), true
		t.backdated++
	case t.form.Next && (!t.form.T || e.first == e.latest):
		t.direction.seeNext(e, s, isNew)
	}
	if t.sorter == nil {
		t.direction.seeEnd(e, s, t.starts[i].state, isNew, false)
		t.countSoon(s, i, isNew)
	} else if t.sorter.keep(i, s, t.form.Count); !t.place.Latest {
		t.sorter.episodes[i].lateRow = t.rows
	}
	return nil
}

// countSoon counts a step, unless it is among the first earlyRows, which wait for the rest of them.
func (t *Tally) countSoon(s *Step, i int, isNew bool) {
	if t.rows > earlyRows {
		t.countEarly()
		t.count(s, i, isNew)
		return
	}
	own := earlyStep{*s, i, isNew}
	own.Values = slices.Clone(s.Values)
	t.early = append(t.early, own)
}

func (t *Tally) countEarly() {
	for k := range t.early {
		t.count(&t.early[k].Step, t.early[k].episode, t.early[k].isNew)
	}
	t.early = nil
}

// Place returns that of the step that was added last.
func (t *Tally) Place() Place { return t.place }

// count takes the next step of episode i, which is -1 for none.
func (t *Tally) count(s *Step, i int, isNew bool) {
	count, quantities := t.countOf(s), len(s.Values)
	if t.form.T {
		t.addTimed(s, count)
	}
	next := s.Next
	if !t.form.Next {
		next = Unrecorded
	}
	if s.Action == Unrecorded {
		t.seen.add(cell{state: s.State})
	}
	if i < 0 {
		t.add(cell{s.State, s.Action, next, t.rng.Int32N(Folds)}, s.ends(), count, s.Values)
		return
	}
	e := &t.episodes[i]
	if e.action != Unrecorded {
		landing, final := s.State, s.Action == Unrecorded
		if e.cut && !final {
			landing = Unrecorded
		}
		t.add(cell{e.state, e.action, landing, e.fold}, final && s.ends() && !e.cut, e.count, t.waiting[i*quantities:][:quantities])
		e.action = Unrecorded
	}
	if e.run++; isNew || int(e.run) > t.rows/leastPieces {
		e.fold, e.run = t.rng.Int32N(Folds), 0
	}
	if t.form.Next || s.ends() {
		t.add(cell{s.State, s.Action, next, e.fold}, s.ends(), count, s.Values)
	} else {
		e.state, e.action, e.count, e.cut = s.State, s.Action, count, s.Truncated
		copy(t.waiting[i*quantities:], s.Values)
	}
}

func (t *Tally) countOf(s *Step) float64 {
	if t.form.Count {
		return s.Count
	}
	return 1
}

func (t *Tally) addTimed(s *Step, count float64) {
	if !(s.T >= 0 && s.T < MaxTimedSteps && s.T == math.Trunc(s.T)) {
		t.untimed = true
	} else if !t.untimed && s.Action != Unrecorded && count > 0 {
		t.timed.add(cell{state: s.State, action: s.Action, next: int32(s.T)})[0] = count
	}
}

func (t *Tally) episodeOf(s *Step) (i int, isNew bool) {
	id := s.Episode
	if id != t.lastID || t.last == 0 {
		near := uint64(id) < nearIDs
		if !near {
			t.last = t.far[id]
		} else {
			if int(id) >= len(t.near) {
				t.near = append(t.near, make([]int32, int(id)+1-len(t.near))...)
			}
			t.last = t.near[id]
		}
		if t.lastID, isNew = id, t.last == 0; isNew {
			t.episodes, t.starts = append(t.episodes, episode{first: s.T, latest: s.T, action: Unrecorded}), append(t.starts, t.startAt(s, len(t.starts)))
			if !t.form.Next {
				t.waiting = append(t.waiting, s.Values...)
			}
			if t.last = int32(len(t.episodes)); near {
				t.near[id] = t.last
			} else {
				t.far[id] = t.last
			}
		}
	}
	return int(t.last - 1), isNew
}

// add counts a step whose next state is settled. Its copies fall into the folds at random, as they would have one
// by one: an even split would make every fold repeat the others' luck.
func (t *Tally) add(c cell, done bool, count float64, values []float64) {
	switch {
	case c.action == Unrecorded:
	case count > 1:
		for c.mark = range Folds - 1 {
			if count >= 1 {
				part := distuv.Binomial{N: math.Floor(count), P: 1 / float64(Folds-c.mark), Src: t.rng}.Rand()
				t.addToCell(c, done, part, values)
				count -= part
			}
		}
		c.mark = Folds - 1
		fallthrough
	default:
		t.addToCell(c, done, count, values)
	}
}

func (t *Tally) addToCell(c cell, done bool, count float64, values []float64) {
	if done {
		c.mark += doneMark
	}
	sums := t.cells.add(c)
	sums[0] = count
	for k, x := range values {
		sums[1+2*k], sums[2+2*k] = count*x, count*x*x
	}
}

// Close counts any steps that were kept, and each episode's last, whose next state no row gives. No step may follow.
// It calls grown whenever [Tally.Bytes] may have risen, and stops at its error.
func (t *Tally) Close(grown func() error) error {
	if t.countEarly(); t.sorter != nil {
		if err := t.release(grown); err != nil {
			return err
		}
	}
	quantities := 1 + len(t.form.Features)
	for i, e := range t.episodes {
		if e.action != Unrecorded {
			t.add(cell{e.state, e.action, Unrecorded, e.fold}, false, e.count, t.waiting[i*quantities:][:quantities])
		}
	}
	t.settleStarts()
	t.cells.flush()
	t.timed.flush()
	t.seen.flush()
	t.episodes, t.waiting, t.near, t.far, t.sorter = nil, nil, nil, nil, nil
	return nil
}

// ForgetNext shows note each state that has a row, and then takes each next state that missing accepts as unrecorded. It follows Close.
func (t *Tally) ForgetNext(note func(state int32), missing func(next int32) bool) {
	for _, c := range []*counter{&t.cells, &t.seen} {
		for _, key := range c.keys {
			note(key.state)
		}
	}
	for i := range t.cells.keys {
		if next := &t.cells.keys[i].next; *next != Unrecorded && missing(*next) {
			*next = Unrecorded
		}
	}
}

// Recode shows change the codes of the states and of the actions, in order of first appearance, and keeps what it
// leaves in their places. It follows Close.
func (t *Tally) Recode(change func(states, actions []int32) error) error {
	var codes [2][]int32
	t.eachCode(func(set int, code *int32) { codes[set] = append(codes[set], *code) })
	err := change(codes[0], codes[1])
	t.eachCode(func(set int, code *int32) { *code, codes[set] = codes[set][0], codes[set][1:] })
	return err
}

// eachCode visits every mention of a state, as set 0, and of an action, as set 1.
func (t *Tally) eachCode(visit func(set int, code *int32)) {
	for _, c := range []*counter{&t.cells, &t.timed, &t.seen} {
		for i := range c.keys {
			key := &c.keys[i]
			if visit(0, &key.state); c != &t.seen {
				visit(1, &key.action)
			}
			if c == &t.cells && key.next != Unrecorded {
				visit(0, &key.next)
			}
		}
	}
	for i := range t.starts {
		visit(0, &t.starts[i].state)
	}
}
