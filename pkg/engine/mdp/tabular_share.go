package mdp

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
)

// shareRows stores each distinct row once, if at most half of the rows are distinct.
func (g *Stage) shareRows() {
	pairs := len(g.Action)
	if pairs < 2 || !g.rowsRepeat() {
		return
	}
	row, owners := g.numberRows(pairs / 2)
	if row == nil {
		return
	}
	start := make([]int32, len(owners)+1)
	for r, p := range owners {
		start[r+1] = start[r] + g.Start[p+1] - g.Start[p]
	}
	full := Stage{Start: g.Start, Next: g.Next, Prob: g.Prob, Bonus: g.Bonus, Landing: g.Landing}
	g.Row, g.Start = row, start
	g.allocateOutcomes(int(start[len(owners)]), full.Bonus != nil, full.Landing != nil)
	par.For(len(owners), grainFor(len(owners), len(g.Next)), func(_, lo, hi int) {
		for r := lo; r < hi; r++ {
			g.copyOutcomes(start[r], &full, full.Start[owners[r]], start[r+1]-start[r])
		}
	})
}

func (g *Stage) allocateOutcomes(n int, bonus, landing bool) {
	g.Next, g.Prob, g.Bonus, g.Landing = huge.Make[int32](n), huge.Make[float64](n), nil, nil
	if bonus {
		g.Bonus = huge.Make[float64](n)
	}
	if landing {
		g.Landing = huge.Make[int32](n)
	}
}

// rowsRepeat guesses from a sample whether sharing could pay. If half of n rows are distinct, a
// sample of k holds at least about k²/2n repeats: 128 at k = 16√n. A quarter of that is let pass.
func (g *Stage) rowsRepeat() bool {
	const scale, enough = 16, 32
	pairs := len(g.Action)
	samples := scale * int(math.Sqrt(float64(pairs)))
	if samples >= pairs {
		return true
	}
	random := rand.New(rand.NewPCG(1, 1))
	seen := make(map[uint64]int, samples)
	repeats := 0
	for range samples {
		p := random.IntN(pairs)
		hash := g.hashRow(p)
		if other, ok := seen[hash]; ok && other != p {
			if repeats++; repeats == enough {
				return true
			}
		}
		seen[hash] = p
	}
	return false
}

// numberRows numbers the distinct rows in order of first use. It returns each pair's number and
// each number's first pair, or nil if there are more than limit.
func (g *Stage) numberRows(limit int) (row, owners []int32) {
	pairs := len(g.Action)
	hashes := make([]uint64, pairs)
	par.For(pairs, grainFor(pairs, len(g.Next)), func(_, lo, hi int) {
		for p := lo; p < hi; p++ {
			hashes[p] = g.hashRow(p)
		}
	})
	row = make([]int32, pairs)
	numbers := make(map[uint64]int32)
	for p, hash := range hashes {
		r, ok := numbers[hash]
		if !ok || !g.sameRow(int(owners[r]), p) {
			if len(owners) == limit {
				return nil, nil
			}
			r = int32(len(owners))
			numbers[hash], owners = r, append(owners, int32(p))
		}
		row[p] = r
	}
	return row, owners
}

var rowSeed = maphash.MakeSeed()

func (g *Stage) hashRow(p int) (hash uint64) {
	for _, column := range g.rowBytes(p) {
		hash = bits.RotateLeft64(hash, 17) ^ maphash.Bytes(rowSeed, column)
	}
	return hash
}

func (g *Stage) sameRow(p, q int) bool {
	a, b := g.rowBytes(p), g.rowBytes(q)
	return slices.EqualFunc(a[:], b[:], bytes.Equal)
}

// rowBytes returns the memory of pair p's row, which hashes and compares far faster than its numbers.
func (g *Stage) rowBytes(p int) [4][]byte {
	lo, hi := g.Start[p], g.Start[p+1]
	return [4][]byte{memoryOf(g.Next, lo, hi), memoryOf(g.Prob, lo, hi), memoryOf(g.Bonus, lo, hi), memoryOf(g.Landing, lo, hi)}
}

func memoryOf[T int32 | float64](column []T, lo, hi int32) []byte {
	if column == nil {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(&column[lo])), uintptr(hi-lo)*unsafe.Sizeof(column[lo]))
}
