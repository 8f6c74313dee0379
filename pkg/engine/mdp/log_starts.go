package mdp

// start is a row with which an episode begins. An id may serve several.
type start struct {
	episode, state int32
	t, count       float64
}

// course is what an id's rows so far show of where its episodes begin.
type course struct {
	before  float64 // the latest row's t
	over    bool    // the latest step was an episode's last
	fell    bool    // t has fallen
	jumbled bool    // and not just to the id's first, so what a row follows says nothing
	ends    uint8   // steps that were an episode's last, up to 2
}

func (t *Tally) startAt(s *Step, i int) start { return start{int32(i), s.State, s.T, t.countOf(s)} }

// seeStart takes an id's next row, in the order in which they are counted, and notes it if it may begin a further episode.
func (t *Tally) seeStart(s *Step, i int, isNew bool) {
	e, acts := &t.episodes[i], s.Action != Unrecorded
	returns := false
	if t.form.T && t.form.Next { // so nothing has sorted the rows
		falls := !isNew && s.T < e.before
		e.before, e.fell, e.jumbled = s.T, e.fell || falls, e.jumbled || falls && s.T != e.first
		returns = (falls || e.jumbled) && s.T == e.first
	}
	if acts && (returns || e.over && (!e.fell || s.T == e.first)) {
		t.restarts = append(t.restarts, t.startAt(s, i))
	}
	if e.over = s.stops() || e.over && !acts; acts && e.over {
		e.ends = min(e.ends+1, 2)
	}
}

// settleStarts keeps the further starts that the whole log bears out. Where an id's t falls, the row after an end may be any,
// so only its first t marks a start. In a shuffled log that t may just be shared, unless the id ends more than once.
func (t *Tally) settleStarts() {
	shuffled := t.form.Next && 8*t.backdated > len(t.episodes)
	for _, s := range t.restarts {
		if e := &t.episodes[s.episode]; (!e.fell || s.t == e.first) && (!shuffled && !e.jumbled || e.ends > 1) {
			t.starts = append(t.starts, s)
		}
	}
	t.restarts = nil
}
