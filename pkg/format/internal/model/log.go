package model

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/input"
	"github.com/inferplan/inferplan/pkg/format/internal/parse"
	"github.com/inferplan/inferplan/pkg/format/internal/series"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// logRows turns a table's rows into a tally. A CSV's pass through as they are read, and are not kept.
type logRows struct {
	*rows
	tally    *mdp.Tally
	form     mdp.LogForm
	sign     float64 // turns the column of rewards or costs into rewards
	reserved int
	row      int // how many have been counted
	line     int
	err      error

	cutBy    []string // the headers that are read as truncated
	trueEnds bool     // done holds even on a truncated step

	vague     bool // next_state's header may mean something else
	links     []link
	witnesses []*witness
	places    []mdp.Place // by row, if the table has unread columns to go through afterwards
	byCode    []int64     // the ids of episodes, whose names have a code from each core that met them
}

// newLog follows the check of the table's headers.
func (r *rows) newLog(features []string) *logRows {
	has := func(c column) bool { return r.found[c] != "" }
	form := mdp.LogForm{Episode: has(episodeColumn), T: has(stepColumn), Count: has(countColumn), Next: has(nextColumn), Features: features}
	sign := 1.0
	if has(costColumn) {
		sign = -1
	}
	return &logRows{rows: r, tally: mdp.NewTally(form), form: form, sign: sign, vague: r.nextIsVague(),
		trueEnds: trueEndName().MatchString(squeeze(r.found[doneColumn]))}
}

// count adds the rows of a table that is held by column, with features in place of its own.
func (l *logRows) count(t *table, features []series.Series[float64]) {
	cuts, err := l.takeCuts()
	n, cut := t.state.Len(), blocks(&cuts)
	l.err = err
	state, action, next, step, episode := blocks(&t.state), blocks(&t.action), blocks(&t.next), blocks(&t.step), blocks(&t.episode)
	count, reward, done, moment := blocks(&t.prob), blocks(&t.reward), blocks(&t.done), blocks(&t.moment)
	var more []func(int) []float64
	for k := range features {
		more = append(more, blocks(&features[k]))
	}
	s, values := mdp.Step{Values: make([]float64, 1+len(features))}, make([][]float64, len(features))
	for lo := 0; lo < n && l.err == nil; lo += series.Block {
		size := min(series.Block, n-lo)
		actions, nexts, episodes, counts, rewards, dones, moments := action(size), next(size), episode(size), count(size), reward(size), done(size), moment(size)
		if t.moment.Len() == 0 { // they were read before the kind was known
			for i, at := range step(size) {
				moments[i] = float64(at)
			}
		}
		truncated := cut(size)
		for k := range values {
			values[k] = more[k](size)
		}
		for i, code := range state(size) {
			s.State, s.Action, s.Next, s.T, s.Episode = code, actions[i], nexts[i], moments[i], int64(episodes[i])
			s.Count, s.Values[0], s.Done, s.Truncated = counts[i], rewards[i], dones[i], truncated[i]
			for k := range values {
				s.Values[1+k] = values[k][i]
			}
			if !l.add(&s) {
				return
			} else if len(l.unread) > 0 {
				l.places = append(l.places, l.tally.Place())
			}
		}
		l.err = l.reserve()
	}
}

// watch goes through the unread columns of a table that has been counted.
func (l *logRows) watch() {
	for _, column := range l.unread {
		w, row := l.newWitness(column.header), 0
		for c := range column.clues {
			if row == len(l.places) || !w.watching() {
				break
			}
			w.see(l.places[row], c)
			row++
		}
		if row == len(l.places) {
			l.witnesses = append(l.witnesses, w)
		}
	}
	l.unread, l.places = nil, nil
}

// add counts a step whose episode is still a code, and whose reward may be a cost. It reports whether that was valid.
func (l *logRows) add(s *mdp.Step) bool {
	if s.Values[0] *= l.sign; s.Episode < 0 {
		s.Episode = l.episodeID(int32(s.Episode))
	}
	if math.IsNaN(s.Values[0]) && s.Action != mdp.Unrecorded && isGap(l.actions.label(s.Action).Name) {
		s.Action = mdp.Unrecorded
	}
	if l.trueEnds && s.Done {
		s.Truncated = false
	}
	if err := l.tally.Add(s); err != nil {
		l.err = mdp.Invalidf("%s: %v", l.where(), err)
		return false
	}
	if l.row++; l.vague {
		l.sample(s)
	}
	return true
}

func (l *logRows) reserve() error {
	bytes := l.tally.Bytes() + 8*cap(l.places)
	for _, w := range l.witnesses {
		bytes += 24 * cap(w.episodes)
	}
	more := bytes - l.reserved
	if more <= 0 {
		return nil
	}
	l.reserved = bytes
	return l.limits.Reserve(more, "the log's episodes and steps")
}

// blocks returns a function that reads a column's next values, which are zeros if the table lacks it.
func blocks[T comparable](column *series.Series[T]) func(size int) []T {
	cursor := column.Cursor()
	var block []T
	return func(size int) []T {
		if block == nil {
			block = make([]T, size)
		}
		return cursor.Read(block[:size])
	}
}

func (l *logRows) where() string {
	if l.line > 0 {
		return fmt.Sprint("line ", l.line)
	}
	return fmt.Sprint("row ", l.row)
}

// episodeID gives a name its hash, as a negative id, which does not depend on the order of the rows.
func (l *logRows) episodeID(code int32) int64 {
	l.byCode = append(l.byCode, make([]int64, max(0, int(^code)+1-len(l.byCode)))...)
	id := &l.byCode[^code]
	if *id == 0 {
		label := l.episodes.label(code)
		if *id = label.ID; label.Named {
			hash := fnv.New64a()
			hash.Write([]byte(norm.NFC.String(strings.TrimSpace(label.Name))))
			*id = int64(hash.Sum64() | 1<<63)
		}
	}
	return *id
}

// forgetGaps takes a next state such as NA for one that is missing, unless the log has a state of that name.
func (l *logRows) forgetGaps(ends []int32) {
	named := map[string]bool{}
	note := func(code int32) {
		if name := l.states.label(code).Name; name != "" && isGap(name) {
			named[name] = true
		}
	}
	for _, code := range ends {
		note(code)
	}
	l.tally.ForgetNext(note, func(code int32) bool {
		name := l.states.label(code).Name
		return name != "" && isGap(name) && !named[name]
	})
}

func buildLog(d *Document, h mdp.Header) (mdp.Model, error) {
	if d.rows == nil {
		return nil, mdp.Invalidf("a log needs the columns state and action")
	}
	l, err := d.newListing(h)
	if err != nil {
		return nil, err
	}
	log, err := l.countRows()
	if err != nil {
		return nil, err
	}
	ignored := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(log.ignored))), func(header string) bool {
		return log.own.ignores(header) || slices.Contains(log.cutBy, header)
	})
	l.draft.Notices = append(l.draft.Notices, log.cutNotices()...)
	if len(ignored) > 0 {
		l.draft.Notices = append(l.draft.Notices, fmt.Sprintf("these columns were not read: %.400s", strings.Join(ignored, ", ")))
	}
	if err := log.tally.Close(log.reserve); err != nil {
		return nil, input.Rephrase(err, "%v")
	} else if log.row == 0 {
		return nil, mdp.Invalidf("the log has no rows")
	}
	var ends []int32
	if err := l.parse(parse.Field("end_states", func(j *text.JSON) { ends = parse.List(j, log.states[0].read) })); err != nil {
		return nil, err
	}
	log.forgetGaps(ends)
	listedStates, listedActions := l.draft.States.Count > 0, l.draft.Actions.Count > 0
	err = log.tally.Recode(func(states, actions []int32) error {
		if len(actions) == 0 {
			return mdp.Invalidf("action: no row has one")
		}
		return cmp.Or(
			(&usage{book: log.states, noun: "state", loose: true, columns: [][]int32{states, ends},
				place: func(k, _ int) string { return []string{"states", "end_states"}[k] }}).resolve(&l.draft.States),
			(&usage{book: log.actions, noun: "action", loose: true, columns: [][]int32{actions},
				place: func(int, int) string { return "actions" }}).resolve(&l.draft.Actions))
	})
	if err != nil {
		return nil, err
	}
	if err := l.readByState(); err != nil {
		return nil, err
	}
	if l.runs, err = log.tally.Runs(&l.draft, ends); err != nil {
		return nil, err
	}
	doubts := []string{log.columnsDoubt(), l.draft.Log.Doubt, log.nextDoubt(&l.draft)}
	if !listedStates {
		doubts = append(doubts, namesDoubt("states", l.draft.States.Names))
	}
	if !listedActions {
		doubts = append(doubts, namesDoubt("actions", l.draft.Actions.Names))
	}
	l.draft.Log.Doubt = cmp.Or(doubts...)
	l.draft.Log.Unpaid = log.found[rewardColumn]+log.found[costColumn] == ""
	if log.found[rewardColumn]+log.own.headers[costColumn] == "" { // records often have a cost beside what they earned
		l.draft.Log.Rivals = slices.DeleteFunc(ignored, isRemark)
	}
	l.rows, l.declared = nil, true // any state may have no steps
	return l.assemble()
}

// countRows tallies the table, unless that was done as it came. It takes the features that are columns, and leaves
// those that are tables by state and action.
func (l *listing) countRows() (*logRows, error) {
	r := l.rows
	if r.log != nil {
		l.features = nil
		return r.log, r.log.err
	}
	if r.state.Len() == 0 && r.found == (headers{}) {
		return nil, mdp.Invalidf("the log has no rows")
	}
	if err := r.checkColumns(); err != nil {
		return nil, err
	}
	var names []string
	var columns []series.Series[float64]
	for k, name := range r.featureNames {
		if r.featureFound[k] != "" {
			names, columns = append(names, name), append(columns, r.features[k])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.tensors)) {
		if name, ok := strings.CutPrefix(key, featurePrefix); ok && len(l.tensors[key].shape) == 1 {
			names, columns = append(names, name), append(columns, l.tensors[key].values)
			delete(l.tensors, key)
		}
	}
	for k := range columns {
		if n := columns[k].Len(); n != r.state.Len() {
			return nil, mdp.Invalidf("features: the column %.80q has %d entries, but the table has %d rows", names[k], n, r.state.Len())
		}
	}
	l.features = slices.DeleteFunc(slices.Clone(l.features), func(name string) bool { return slices.Contains(names, name) })
	log := r.newLog(names)
	log.count(&r.table, columns)
	log.watch()
	return log, log.err
}
