package vec

import (
	"slices"
	"unsafe"
)

// Tiles is a second form of some rows, for those that have columns in common and repeat their weights, as
// the moves on a grid do. A tile is four consecutive rows, held as the union of their columns and a dense
// pattern of weights, which equal tiles share. So one load of x serves four rows, and there is little to read.
type Tiles struct {
	width   int     // columns to a tile
	column  []int32 // by tile, then by place in it
	pattern []int32 // by tile: where its weights begin, which are by place, then by row
	tiler   *Tiler
}

const (
	tileRows = 4
	widest   = 32
)

// Tiler makes tiles that share one pool of patterns. Its zero value is ready for use.
type Tiler struct {
	weight   []float64
	patterns map[string]int32

	column [][widest]int32 // by tile
	place  []uint8         // by entry of the rows: its column's place in the tile
}

// Bytes is the size of the pool.
func (t *Tiler) Bytes() int { return 8 * len(t.weight) }

// Tile returns the first n of r as tiles, or nil unless that halves the work of multiplying them.
func (t *Tiler) Tile(r Rows, n int) *Tiles {
	const overhead = 4 // of a row or a tile, as a number of entries
	count := n / tileRows
	if count == 0 {
		return nil
	}
	entries := int(r.Start[count*tileRows] - r.Start[0])
	width := t.unite(r, count, min(widest, (entries/count+tileRows*overhead)/2-overhead))
	if width == 0 {
		return nil
	}
	tiles := &Tiles{width: width, column: make([]int32, count*width), pattern: make([]int32, count), tiler: t}
	var buffer [widest * tileRows]float64
	pattern := buffer[:width*tileRows]
	for i := range count {
		copy(tiles.column[i*width:], t.column[i][:width])
		clear(pattern)
		for row := range tileRows {
			for k := r.Start[i*tileRows+row]; k < r.Start[i*tileRows+row+1]; k++ {
				pattern[int(t.place[k-r.Start[0]])*tileRows+row] += r.Weight[k]
			}
		}
		tiles.pattern[i] = t.intern(pattern)
	}
	return tiles
}

// unite lists the columns of each tile, padded with its first, and returns the most that one has. It
// returns 0 as soon as that exceeds limit.
func (t *Tiler) unite(r Rows, count, limit int) (width int) {
	t.column, t.place = slices.Grow(t.column[:0], count)[:count], t.place[:0]
	for i := range t.column {
		columns := r.Column[r.Start[i*tileRows]:r.Start[(i+1)*tileRows]]
		union := t.column[i][:0]
		for _, j := range columns {
			place := slices.Index(union, j)
			if place < 0 {
				if len(union) >= limit {
					return 0
				}
				place, union = len(union), append(union, j)
			}
			t.place = append(t.place, uint8(place))
		}
		for place := len(union); place < limit; place++ {
			t.column[i][place] = t.column[i][0]
		}
		width = max(width, len(union))
	}
	return width
}

func (t *Tiler) intern(pattern []float64) int32 {
	key := unsafe.Slice((*byte)(unsafe.Pointer(&pattern[0])), 8*len(pattern))
	at, ok := t.patterns[string(key)]
	if !ok {
		if t.patterns == nil {
			t.patterns = map[string]int32{}
		}
		at = int32(len(t.weight))
		t.patterns[string(key)], t.weight = at, append(t.weight, pattern...)
	}
	return at
}

// sums is Rows.Sums for the rows that fill whole tiles, whose number it returns.
func (t *Tiles) sums(dst, base []float64, scale float64, x []float64) int {
	n := tileRows * len(t.pattern)
	tileSums(dst[:n], base[:n], scale, t.width, t.pattern, t.column, t.tiler.weight, x)
	return n
}
