package exact

// tails numbers lists of laws. A tail holds those of the variables that are still to be drawn. Tail 0 is empty.
type tails struct {
	index    *index
	outcomes []float64 // by list: the joint values that it can draw
}

func newTails() *tails {
	t := &tails{index: newIndex(1), outcomes: []float64{1}}
	t.index.skipTo(1)
	return t
}

// prepend returns the list of a law that has so many values, followed by the list rest.
func (t *tails) prepend(law, rest int32, values int) int32 {
	id := t.index.intern([]uint64{uint64(law)<<32 | uint64(rest)})
	if int(id) == len(t.outcomes) {
		t.outcomes = append(reserve(t.outcomes, 1), float64(values)*t.outcomes[rest])
	}
	return id
}

func (t *tails) split(id int32) (law, rest int32) {
	key := t.index.keys[id]
	return int32(key >> 32), int32(key)
}

func (t *tails) bytes() int64 { return t.index.bytes() + 8*int64(cap(t.outcomes)) }
