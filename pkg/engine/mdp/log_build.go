package mdp

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Runs returns the counted frequencies, for [FromRuns], and gives the draft its Log. ends lists the states that end an
// episode. It follows Close, and the codes must be indices by now.
func (t *Tally) Runs(draft *Tabular, ends []int32) (r Runs, err error) {
	if err := draft.completeLabels(); err != nil {
		return r, err
	}
	t.eachCode(func(set int, code *int32) {
		if count := [...]int{draft.States.Count, draft.Actions.Count}[set]; uint(*code) >= uint(count) {
			err = Invalidf("%d is not among the %d %s", *code, count, [...]string{"states", "actions"}[set])
		}
	})
	if err != nil {
		return r, err
	}
	draft.Kind, draft.Log = "log", &Log{Ends: ends, Quantities: 1 + len(t.form.Features), Start: []int32{0}, Doubt: t.doubt()}
	b := logBuilder{Tally: t, draft: draft, log: draft.Log, runs: Runs{Start: []int32{0}}, isEnd: make([]bool, draft.States.Count)}
	for _, s := range ends {
		b.isEnd[s] = true
	}
	for _, name := range t.form.Features {
		b.runs.Features = append(b.runs.Features, Feature{Name: name})
	}
	if err := b.gather(); err != nil {
		return r, err
	}
	if len(b.runs.State) == 0 {
		return r, Invalidf("the log has no steps")
	}
	b.countStarts()
	b.listTimed()
	b.noteUnknown()
	if t.unpaid > 0 {
		draft.Notices = append(draft.Notices, fmt.Sprintf("%d of the rows have a reward and no action, so it was not counted; "+
			"add it to the row before, or give their state a terminal reward", t.unpaid))
	}
	if t.resorted > 0 {
		draft.Notices = append(draft.Notices, fmt.Sprintf("the rows of %d of the episodes were not in the order of t, and were put in it", t.resorted))
	}
	return b.runs, nil
}

type logBuilder struct {
	*Tally
	draft *Tabular
	log   *Log
	runs  Runs
	isEnd []bool
}

// placed is one of a state's cells, with its position in the counter.
type placed struct {
	action, next, fold, at int32
}

// gather sorts the cells by state and then within each, and makes the pairs.
func (b *logBuilder) gather() error {
	states, cells := b.draft.States.Count, &b.cells
	owners := make([]int32, len(cells.keys))
	for i, key := range cells.keys {
		owners[i] = key.state
	}
	first, sorted := offsetsOf(owners, states), make([]placed, len(owners))
	free := slices.Clone(first)
	for i, key := range cells.keys {
		if key.mark >= doneMark {
			key.next = int32(states)
		} else if b.isEnd[key.state] && key.next != Unrecorded {
			return Invalidf("end_states: the log goes on after state %s; take it off this list", b.draft.States.Quote(int(key.state)))
		}
		sorted[free[key.state]] = placed{key.action, key.next, key.mark % Folds, int32(i)}
		free[key.state]++
	}
	l, n := b.log, len(sorted)
	l.Next, l.Fold, l.Count, l.Moments = make([]int32, 0, n), make([]int32, 0, n), make([]float64, 0, n), make([]float64, 0, n*(cells.width-1))
	for s := range states {
		own := slices.DeleteFunc(sorted[first[s]:first[s+1]], func(c placed) bool { return cells.sums[int(c.at)*cells.width] == 0 })
		if b.isEnd[s] {
			b.payAtEnd(s, own)
			continue
		}
		slices.SortFunc(own, func(x, y placed) int {
			if x.action != y.action {
				return int(x.action - y.action)
			}
			return cmp.Or(cmp.Compare(x.next, y.next), int(x.fold-y.fold), int(x.at-y.at))
		})
		for len(own) > 0 {
			same := 1
			for same < len(own) && own[same].action == own[0].action {
				same++
			}
			b.addPair(int32(s), own[:same])
			own = own[same:]
		}
	}
	return nil
}

// payAtEnd adds the mean reward of the rows that record an end state to its terminal reward.
func (b *logBuilder) payAtEnd(s int, cells []placed) {
	var count, reward float64
	for _, c := range cells {
		sums := b.cells.sums[int(c.at)*b.cells.width:]
		count, reward = count+sums[0], reward+sums[1]
	}
	if b.draft.Terminal == nil {
		b.draft.Terminal = make([]float64, len(b.isEnd))
	}
	if count > 0 && s < len(b.draft.Terminal) {
		b.draft.Terminal[s] += reward / count
	}
}

// addPair adds a pair's cells to the log, and its frequencies to the runs.
func (b *logBuilder) addPair(s int32, cells []placed) {
	l, r, width := b.log, &b.runs, b.cells.width
	total, firstOutcome := make([]float64, width), len(r.Next)
	for i, c := range cells {
		sums := b.cells.sums[int(c.at)*width:][:width]
		floats.Add(total, sums)
		sameNext := i > 0 && c.next == cells[i-1].next
		if sameNext && c.fold == cells[i-1].fold {
			l.Count[len(l.Count)-1] += sums[0]
			floats.Add(l.Moments[len(l.Moments)-(width-1):], sums[1:])
		} else {
			l.Next, l.Fold, l.Count, l.Moments = append(l.Next, c.next), append(l.Fold, c.fold), append(l.Count, sums[0]), append(l.Moments, sums[1:]...)
		}
		switch done, landing := int(c.next) == len(b.isEnd), b.cells.keys[c.at].next; {
		case c.next == Unrecorded:
		case sameNext:
			r.Prob[len(r.Prob)-1] += sums[0]
		case landing == Unrecorded:
			landing = s
			fallthrough
		default:
			r.Next, r.Prob, r.Done = append(r.Next, landing), append(r.Prob, sums[0]), append(r.Done, done)
		}
	}
	if len(r.Next) == firstOutcome { // a pair needs an outcome; tasks read the log, and not this one
		r.Next, r.Prob, r.Done = append(r.Next, s), append(r.Prob, 1), append(r.Done, false)
	}
	floats.Scale(1/floats.Sum(r.Prob[firstOutcome:]), r.Prob[firstOutcome:])
	r.State, r.Action, r.Reward = append(r.State, s), append(r.Action, cells[0].action), append(r.Reward, total[1]/total[0])
	for k := range r.Features {
		r.Features[k].ByRun = append(r.Features[k].ByRun, total[3+2*k]/total[0])
	}
	r.Start, l.Start = append(r.Start, int32(len(r.Next))), append(l.Start, int32(len(l.Next)))
}

// countStarts counts the episodes. It gives a draft with no Initial the first state of each, or with none that of each step.
func (b *logBuilder) countStarts() {
	initial := make([]float64, len(b.isEnd))
	for _, s := range b.starts {
		initial[s.state] += s.count
	}
	episodes := floats.Sum(initial)
	if b.log.Episodes = int(min(math.Ceil(episodes), largestCount)); b.draft.Initial != nil {
		return
	}
	for pair := 0; pair < len(b.runs.State) && episodes == 0; pair++ {
		initial[b.runs.State[pair]] += b.log.Tried(pair)
	}
	b.log.Starts = floats.Sum(initial)
	floats.Scale(1/b.log.Starts, initial)
	b.draft.Initial = initial
}

func (b *logBuilder) listTimed() {
	if b.untimed || len(b.timed.keys) == 0 {
		return
	}
	c := &Choices{}
	for i, key := range b.timed.keys {
		if !b.isEnd[key.state] {
			c.State, c.Action, c.T, c.Count = append(c.State, key.state), append(c.Action, key.action), append(c.T, key.next), append(c.Count, b.timed.sums[i])
		}
	}
	b.log.Timed = c
}

// noteUnknown tells the user of states that the log reaches and is never seen to leave.
func (b *logBuilder) noteUnknown() {
	l, states := b.log, len(b.isEnd)
	left, met := slices.Clone(b.isEnd), make([]float64, states+1)
	for pair, s := range b.runs.State {
		for c := l.Start[pair]; c < l.Start[pair+1]; c++ {
			if l.Next[c] != Unrecorded {
				left[s] = true
				met[l.Next[c]] += l.Count[c]
			}
		}
	}
	unknown, commonest := 0, -1
	for s := range states {
		if met[s] > 0 && !left[s] {
			if unknown++; commonest < 0 || met[s] > met[commonest] {
				commonest = s
			}
		}
	}
	if unknown > 0 {
		b.draft.Notices = append(b.draft.Notices, fmt.Sprintf("the log does not show what follows %d of its states, such as %.80s, since it has them only "+
			"at the end of a record; if one ends the episode, list it in end_states", unknown, b.draft.States.Quote(commonest)))
	}
}
