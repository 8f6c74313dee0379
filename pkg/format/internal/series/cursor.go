package series

// Cursor reads a series from its start.
type Cursor[T comparable] struct {
	segments []segment[T]
	value    int // the position in the first segment's values
	read     int // how many of a packed segment's values have been read, with their repeats
}

// Cursor returns a cursor at the start of the series.
func (s *Series[T]) Cursor() *Cursor[T] {
	s.close()
	return &Cursor[T]{segments: s.segments}
}

// Read fills dst with the next values and returns it. Past the end it leaves dst as it is.
func (c *Cursor[T]) Read(dst []T) []T {
	for rest := dst; len(rest) > 0 && len(c.segments) > 0; {
		g := &c.segments[0]
		if g.ends == nil {
			n := copy(rest, g.values[c.value:])
			rest, c.value = rest[n:], c.value+n
		} else {
			rest = c.decode(g, rest)
		}
		c.leave(g)
	}
	return dst
}

// decode expands a packed segment into dst, and returns the part that it did not fill.
func (c *Cursor[T]) decode(g *segment[T], dst []T) []T {
	for c.value < len(g.values) && len(dst) > 0 {
		value, end := g.values[c.value], int(g.ends[c.value])
		part := dst[:min(end-c.read, len(dst))]
		for i := range part {
			part[i] = value
		}
		if dst, c.read = dst[len(part):], c.read+len(part); c.read == end {
			c.value++
		}
	}
	return dst
}

// NonZero reads the next len(values) values, but keeps only those that are not zero, with their
// positions. It returns how many there are. A run of zeros costs one step.
func (c *Cursor[T]) NonZero(positions []int32, values []T) (n int) {
	var zero T
	for at := 0; at < len(values) && len(c.segments) > 0; {
		g := &c.segments[0]
		for ; g.ends == nil && c.value < len(g.values) && at < len(values); c.value, at = c.value+1, at+1 {
			positions[n], values[n] = int32(at), g.values[c.value]
			n += count(values[n] != zero)
		}
		for c.value < len(g.ends) && at < len(values) {
			value, end := g.values[c.value], int(g.ends[c.value])
			repeats := min(end-c.read, len(values)-at)
			for k := 0; k < repeats && value != zero; k, n = k+1, n+1 {
				positions[n], values[n] = int32(at+k), value
			}
			at, c.read = at+repeats, c.read+repeats
			c.value += count(c.read == end)
		}
		c.leave(g)
	}
	return n
}

// leave moves on from the first segment, if it has been read.
func (c *Cursor[T]) leave(g *segment[T]) {
	if c.value == len(g.values) {
		c.segments, c.value, c.read = c.segments[1:], 0, 0
	}
}
