package series

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
)

func TestASeriesHoldsWhatASliceWould(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	var s, part Series[int32]
	var want []int32
	for range 60 {
		repeats := 1 + random.IntN(2)*random.IntN(3*Block)
		for i := range random.IntN(3 * Block) {
			part.Push(int32(i / repeats))
			want = append(want, int32(i/repeats))
		}
		s.Take(&part)
	}
	got, cursor := make([]int32, s.Len()), s.Cursor()
	for block := range slices.Chunk(got, 1000) {
		cursor.Read(block)
	}
	if !slices.Equal(got, want) || !slices.Equal(s.Drain(), want) || s.Len() != 0 {
		t.Fatal("the values differ from those pushed")
	}
}

func TestRepeatsTakeLittleMemory(t *testing.T) {
	s := Series[float64]{Meter: new(atomic.Int64)}
	for range 100 * Block {
		s.Push(2)
	}
	if bytes := s.Meter.Load(); !s.Only(2) || s.Only(0) || bytes == 0 || bytes > Block {
		t.Errorf("a constant series takes %d bytes", bytes)
	}
}

func TestExpectedValuesStayInPlace(t *testing.T) {
	const parts, size = 20, Block + 7
	for _, expected := range []int{3 * size, parts * (size + 1), 100 * size} {
		var s, part Series[int32]
		var want []int32
		for range parts {
			for range size {
				part.Push(int32(len(want)))
				want = append(want, int32(len(want)))
			}
			s.Take(&part)
			s.Push(-1)
			want = append(want, -1)
			s.Expect(expected)
		}
		if s.Flat() != (expected == len(want)) || !slices.Equal(s.Drain(), want) {
			t.Errorf("with %d expected, the values differ or are copied", expected)
		}
	}
}

func TestNonZeroSkipsOnlyZeros(t *testing.T) {
	const line = 1000
	random := rand.New(rand.NewPCG(9, 10))
	want := make([]int32, 100*line)
	for i := range want {
		if sparse := i/(2*Block)%2 == 0; !sparse || random.IntN(20) == 0 {
			want[i] = random.Int32N(9)
		} else if i > 0 {
			want[i] = want[i-1]
		}
	}
	var s Series[int32]
	s.Append(want)
	cursor, positions, values := s.Cursor(), make([]int32, line), make([]int32, line)
	for cells := range slices.Chunk(want, line) {
		got, n := make([]int32, line), cursor.NonZero(positions, values)
		for k, at := range positions[:n] {
			got[at] = values[k]
		}
		if !slices.Equal(got, cells) || slices.Contains(values[:n], 0) {
			t.Fatalf("got %v, want %v", got, cells)
		}
	}
}
