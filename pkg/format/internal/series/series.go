// Package series holds long sequences of values while they are being read. A series grows without
// copying, and stores repeats once, so a model's sorted or constant columns take almost no memory.
package series

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
)

// Block is the most values in a packed segment, and a good number to handle at a time.
const Block = 1 << 13

// Series is a sequence of values. The zero value is empty.
type Series[T comparable] struct {
	// Meter, if set, has the bytes that the series keeps added to it.
	Meter *atomic.Int64

	segments []segment[T]
	sealed   int // the values in segments
	tail     []T
	mode     mode
}

// mode says what becomes of a series' tail.
type mode uint8

const (
	packing  mode = iota // it is sealed into a segment whenever it holds a Block
	flat                 // it holds every value, and has room for all that are expected
	relaying             // it waits for a flat series to take it, and is then used again
)

type segment[T comparable] struct {
	start  int
	values []T
	ends   []uint16 // where each value's repeats end; nil if each comes once
}

// Of returns a series that takes ownership of values.
func Of[T comparable](values []T) Series[T] {
	return Series[T]{segments: []segment[T]{{values: values}}, sealed: len(values)}
}

// Len returns the number of values.
func (s *Series[T]) Len() int { return s.sealed + len(s.tail) }

// Push appends one value.
func (s *Series[T]) Push(value T) {
	if s.tail = append(s.tail, value); len(s.tail)%stride == 0 {
		s.makeRoom()
	}
}

// stride is how often Push looks at the tail. It divides Block.
const stride = 256

// makeRoom seals a tail that is full, and grows one in far fewer steps than append would take.
func (s *Series[T]) makeRoom() {
	if len(s.tail)%Block == 0 {
		s.Seal()
	}
	if n := len(s.tail); n > 0 && cap(s.tail) < n+stride {
		s.tail = append(make([]T, 0, max(Block, 2*n)), s.tail...)
	}
}

// Append appends a copy of some values.
func (s *Series[T]) Append(values []T) {
	for len(values) > 0 {
		n := min(len(values), Block-len(s.tail)%Block)
		if n == Block && s.mode == packing {
			s.pack(values[:n])
		} else if s.tail = append(s.tail, values[:n]...); len(s.tail)%Block == 0 {
			s.Seal()
		}
		values = values[n:]
	}
}

// Expect says that there will be about n values in all. If those so far hardly repeat, they move to
// one slice of that size, which Drain can then return without a copy.
func (s *Series[T]) Expect(n int) {
	if s.mode != packing || s.Len() < Block || n < 2*s.Len() {
		return
	}
	stored := len(s.tail)
	for _, g := range s.segments {
		stored += len(g.values)
	}
	if stored < s.Len()-s.Len()/8 {
		return
	}
	all := s.Cursor().Read(huge.Make[T](n + Block)[:s.Len()])
	s.segments, s.sealed, s.tail, s.mode = nil, 0, all, flat
	s.meter(cap(all) * int(unsafe.Sizeof(all[0])))
}

// Seal packs the values that were added since the last call. Other methods call it as they need to.
func (s *Series[T]) Seal() {
	if s.mode == packing || s.mode == flat && cap(s.tail)-len(s.tail) < Block {
		s.close()
	}
}

// close moves the tail into the segments, whatever the mode.
func (s *Series[T]) close() {
	if s.mode == flat {
		s.segments, s.sealed, s.tail, s.mode = []segment[T]{{values: s.tail}}, len(s.tail), nil, packing
	}
	for block := range slices.Chunk(s.tail, Block) {
		s.pack(block)
	}
	s.tail = s.tail[:0]
}

func (s *Series[T]) meter(bytes int) {
	if s.Meter != nil {
		s.Meter.Add(int64(bytes))
	}
}

func (s *Series[T]) pack(values []T) {
	runs, last := 1, values[0]
	for _, value := range values {
		runs, last = runs+count(value != last), value
	}
	size := int(unsafe.Sizeof(last))
	g := segment[T]{start: s.sealed}
	if runs*(size+2) < len(values)*size*3/4 {
		g.values, g.ends = encode(values, runs)
	} else {
		g.values = append(g.values, values...)
	}
	s.meter(len(g.values)*size + 2*len(g.ends) + int(unsafe.Sizeof(g)))
	s.segments, s.sealed = append(s.segments, g), s.sealed+len(values)
}

// encode stores at every value, since a branch on where irregular runs end would be mispredicted.
func encode[T comparable](values []T, runs int) (distinct []T, ends []uint16) {
	distinct, ends = make([]T, runs), make([]uint16, runs)
	run, last := 0, values[0]
	for i, value := range values {
		run += count(value != last)
		distinct[run], ends[run], last = value, uint16(i+1), value
	}
	return distinct, ends
}

// count returns 1 for true and 0 for false. It compiles to no branch.
func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Take moves all of other's values to the end of s.
func (s *Series[T]) Take(other *Series[T]) {
	if n := len(s.tail); s.mode == flat && n+other.Len()+Block <= cap(s.tail) {
		s.tail = s.tail[:n+other.Len()]
		(&Cursor[T]{segments: append(other.segments, segment[T]{values: other.tail})}).Read(s.tail[n:])
		other.Reset()
		other.mode = relaying
		return
	}
	s.close()
	other.close()
	for _, g := range other.segments {
		g.start += s.sealed
		s.segments = append(s.segments, g)
	}
	s.sealed += other.sealed
	other.Reset()
	other.mode = packing
}

// Reset empties the series.
func (s *Series[T]) Reset() { s.segments, s.sealed, s.tail = nil, 0, s.tail[:0] }

// Flat reports whether Drain will need no more memory.
func (s *Series[T]) Flat() bool {
	s.close()
	if len(s.segments) != 1 || s.segments[0].ends != nil {
		return false
	}
	return cap(s.segments[0].values) <= s.sealed+s.sealed/4+Block // or else a copy is worth it, to free the rest
}

// Only reports whether every value is the given one.
func (s *Series[T]) Only(value T) bool {
	s.close()
	for _, g := range s.segments {
		for _, v := range g.values {
			if v != value {
				return false
			}
		}
	}
	return true
}

// Drain empties the series into one slice.
func (s *Series[T]) Drain() []T {
	defer s.Reset()
	if s.Flat() {
		return s.segments[0].values
	}
	all := huge.Make[T](s.sealed)
	par.For(len(s.segments), 16, func(_, lo, hi int) {
		end := len(all)
		if hi < len(s.segments) {
			end = s.segments[hi].start
		}
		(&Cursor[T]{segments: s.segments[lo:hi]}).Read(all[s.segments[lo].start:end])
	})
	return all
}
