package model

import (
	"fmt"
	"math"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/input"
	"github.com/inferplan/inferplan/pkg/format/internal/series"
)

// row is one outcome, with its labels as codes.
type row struct {
	state, action, next, step int32
	episode                   int32
	prob, reward              float64 // in a log, prob is the count
	moment                    float64 // a log's t, in place of step
	done                      bool
	features                  []float64
}

// table holds outcomes by column. An optional column may be empty.
type table struct {
	state, action, next, step series.Series[int32]
	episode                   series.Series[int32]
	prob, reward, moment      series.Series[float64]
	done                      series.Series[bool]
	features                  []series.Series[float64]
	episodic                  bool                 // it may have episodes
	lines                     series.Series[int32] // in a CSV: how many lines after the row before each ends
}

func (t *table) meter(l *input.Limits) {
	m := &l.Memory
	t.state.Meter, t.action.Meter, t.next.Meter, t.step.Meter = m, m, m, m
	t.prob.Meter, t.reward.Meter, t.done.Meter, t.lines.Meter, t.episode.Meter, t.moment.Meter = m, m, m, m, m, m
}

func (t *table) push(r *row) {
	t.state.Push(r.state)
	t.action.Push(r.action)
	t.next.Push(r.next)
	t.step.Push(r.step)
	t.prob.Push(r.prob)
	t.reward.Push(r.reward)
	t.done.Push(r.done)
	if t.episodic {
		t.episode.Push(r.episode)
		t.moment.Push(r.moment)
	}
	for k, value := range r.features {
		t.features[k].Push(value)
	}
}

// rows is a table of transitions with what is needed to understand it.
type rows struct {
	table
	states, actions, episodes  codebook
	isLog                      *bool
	ignored                    []string       // the headers of a log that stand for no column
	unread                     []unreadColumn // their cells, unless the rows are counted as they come
	log                        *logRows       // set if the rows are counted as they come
	own                        *ownHeaders
	found                      headers
	featureNames, featureFound []string // as the field features has them, and as the table does
	source                     string   // the field that they came in, if its entries are rows
	declared                   []int32  // the states of a P that is nested by state and action, in order
	side                       int      // of the matrices under P's keys, if they are square
	forms                      outcomeForms
	limits                     *input.Limits
	sized                      bool // by makeRoom
}

func (d *Document) newRows(source string) *rows {
	l := d.limits
	d.rows = &rows{states: newCodebook(l), actions: newCodebook(l), episodes: newCodebook(l), isLog: &d.isLog, own: &d.own, source: source, limits: l}
	d.rows.meter(l)
	d.rows.expectFeatures(d.features)
	return d.rows
}

// rowSink collects the rows that one core parses.
type rowSink struct {
	table
	held                      row
	parts                     [][]byte // by position in a CSV: the held row's cells that are joined into a label
	clues                     []clue   // by position: those that a log does not read, but watches
	joinedLabel               []byte
	into                      *rows
	last                      bool // its piece ends the window
	states, actions, episodes *dictionary
}

// rowSinks makes a sink for each core.
func rowSinks[S any](r *rows, wrap func(*rowSink) S) []S {
	sinks := make([]S, len(r.states))
	for k := range sinks {
		sink := &rowSink{into: r, last: k == len(sinks)-1, states: r.states[k], actions: r.actions[k], episodes: r.episodes[k]}
		sink.meter(r.limits)
		// The spare capacity keeps another core's row out of this one's cache line.
		sink.features, sink.held.features = r.newFeatureColumns(len(r.features)), make([]float64, len(r.features), len(r.features)+8)
		sink.episodic, r.episodic = *r.isLog, *r.isLog
		sinks[k] = wrap(sink)
	}
	return sinks
}

func (s *rowSink) Seal() {
	for _, c := range []interface{ Seal() }{&s.state, &s.action, &s.next, &s.step, &s.prob, &s.reward, &s.done, &s.lines, &s.episode, &s.moment} {
		c.Seal()
	}
	for k := range s.features {
		s.features[k].Seal()
	}
}

func (s *rowSink) Settle(keep bool) {
	settle(&s.into.moment, &s.moment, keep)
	settle(&s.into.episode, &s.episode, keep)
	settle(&s.into.state, &s.state, keep)
	settle(&s.into.action, &s.action, keep)
	settle(&s.into.next, &s.next, keep)
	settle(&s.into.step, &s.step, keep)
	settle(&s.into.prob, &s.prob, keep)
	settle(&s.into.reward, &s.reward, keep)
	settle(&s.into.done, &s.done, keep)
	settle(&s.into.lines, &s.lines, keep)
	for k := range s.features {
		settle(&s.into.features[k], &s.features[k], keep)
	}
	if keep && s.last {
		s.into.makeRoom()
	}
}

// makeRoom sizes the columns for the whole body, once, going by the rows in the part that has come.
func (r *rows) makeRoom() {
	const margin = 1.05
	if scale := r.limits.Scale(); scale > 0 && !r.sized {
		r.sized = true
		estimate := margin * scale * float64(r.state.Len())
		r.limits.Expect(int(min(estimate, mdp.MaxOutcomes)), &r.state, &r.action, &r.next, &r.prob, &r.reward)
	}
}

func settle[T comparable](into, from *series.Series[T], keep bool) {
	if keep {
		into.Take(from)
	}
	from.Reset()
}

// place names row i in a message.
func (r *rows) place(i int) string {
	switch {
	case r.lines.Len() > 0:
		line, cursor, block := 0, r.lines.Cursor(), make([]int32, series.Block)
		for left := i + 1; left > 0; left -= series.Block {
			for _, lines := range cursor.Read(block[:min(left, series.Block)]) {
				line += int(lines)
			}
		}
		return fmt.Sprintf("line %d", line)
	case r.declared != nil:
		return r.source
	}
	return fmt.Sprintf("%s[%d]", r.source, i)
}

// checkColumns checks the headers of a table, and the lengths of columns that came one by one.
func (r *rows) checkColumns() error {
	if err := r.checkHeaders(); err != nil {
		return err
	}
	lengths := []int{r.state.Len(), r.action.Len(), r.next.Len(), r.prob.Len(), r.reward.Len(), r.reward.Len(), r.done.Len(), max(r.step.Len(), r.moment.Len()),
		r.episode.Len(), r.prob.Len()}
	for c, n := range lengths {
		if r.found[c] != "" && n != r.state.Len() {
			return mdp.Invalidf("the column %.80s has %d entries, but %.80s has %d", r.found[c], n, r.found[stateColumn], r.state.Len())
		}
	}
	return nil
}

// runs empties the table into runs, whose labels are still codes.
func (r *rows) runs() (runs mdp.Runs, err error) {
	n := r.state.Len()
	if r.found != (headers{}) {
		if err := r.checkColumns(); err != nil {
			return runs, input.Rephrase(err, r.source+": %v")
		}
	}
	switch {
	case n == 0:
		return runs, mdp.Invalidf("%s: there are no outcomes", r.source)
	case n > mdp.MaxOutcomes:
		return runs, mdp.TooLargef("%s: %d outcomes are more than the limit of %d", r.source, n, mdp.MaxOutcomes)
	}
	var varies bool
	runs.Start, varies = r.findRuns()
	bytes := bytesPerRun * len(runs.Start)
	if !r.next.Flat() || !r.prob.Flat() {
		bytes += 12 * n
	}
	hasDone := !r.done.Only(false)
	if varies {
		bytes += 8 * n
	}
	if hasDone {
		bytes += 5 * n
	}
	if err := r.limits.Reserve(bytes, fmt.Sprintf("%d outcomes", n)); err != nil {
		return runs, err
	}
	runs.State, runs.Action = pick(&r.state, runs.Start), pick(&r.action, runs.Start)
	if !r.step.Only(mdp.EveryStep) {
		runs.T = pick(&r.step, runs.Start)
	}
	if varies {
		runs.Bonus = r.reward.Drain()
	} else {
		runs.Reward = pick(&r.reward, runs.Start)
	}
	if hasDone {
		runs.Done = r.done.Drain()
	}
	if r.found[costColumn] != "" {
		for _, costs := range [][]float64{runs.Reward, runs.Bonus} {
			for i := range costs {
				costs[i] *= -1
			}
		}
	}
	runs.Next, runs.Prob = r.next.Drain(), r.prob.Drain()
	return runs, nil
}

// bytesPerRun covers a run's own fields and the builder's working space for it.
const bytesPerRun = 32

// findRuns returns where the state, action or step changes, and whether a reward changes elsewhere.
func (r *rows) findRuns() (start []int32, varies bool) {
	n := r.state.Len()
	size := min(n, series.Block)
	state, action, step, reward := r.state.Cursor(), r.action.Cursor(), r.step.Cursor(), r.reward.Cursor()
	states, actions, steps, rewards := make([]int32, size), make([]int32, size), make([]int32, size), make([]float64, size)
	var starts series.Series[int32]
	var last row
	for lo := 0; lo < n; lo += size {
		if lo == 2*size && starts.Len() > lo-lo/8 { // the rows are shuffled, so most are runs
			r.limits.Expect(n+1, &starts)
		}
		action.Read(actions)
		step.Read(steps)
		reward.Read(rewards)
		for i, s := range state.Read(states[:min(size, n-lo)]) {
			if s != last.state || actions[i] != last.action || steps[i] != last.step || lo+i == 0 {
				starts.Push(int32(lo + i))
				last.state, last.action, last.step, last.reward = s, actions[i], steps[i], rewards[i]
			} else if rewards[i] != last.reward {
				varies = true
			}
		}
	}
	starts.Push(int32(n))
	return starts.Drain(), varies
}

// pick empties a column, and returns its value at the start of each run.
func pick[T comparable](column *series.Series[T], start []int32) []T {
	defer column.Reset()
	runs := len(start) - 1
	if column.Flat() && runs > column.Len()-column.Len()/8 { // shuffled rows: hardly worth a second slice
		picked := column.Drain()
		for run, first := range start[:runs] {
			picked[run] = picked[first]
		}
		return picked[:runs]
	}
	picked := huge.Make[T](runs)
	cursor, block := column.Cursor(), make([]T, min(series.Block, int(start[len(picked)])))
	lo := -len(block)
	for run := range picked {
		for int(start[run]) >= lo+len(block) {
			cursor.Read(block)
			lo += len(block)
		}
		picked[run] = block[int(start[run])-lo]
	}
	return picked
}

// toStep converts a number in the column t, where NaN stands for every step.
func toStep(x float64) (int32, bool) {
	if math.IsNaN(x) {
		return mdp.EveryStep, true
	}
	return int32(x), x >= 0 && x <= math.MaxInt32 && x == math.Trunc(x)
}
