package linear

import (
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/vec"
)

const (
	// firstDrop is the share of a row's outflow below which an entry is dropped, until that proves too coarse.
	firstDrop = 1.0 / 64
	// smallBlock is the size up to which a component is eliminated exactly.
	smallBlock = 32
	// lumped is the part of a dropped weight that is treated as staying put; the rest leaks. Near 1, the
	// factors are nearly exact on smooth vectors, which are those that converge slowly.
	lumped = 0.98
)

// eliminateSparse factors a, more finely each time that BiCGSTAB falls short, while memory allows.
func (s *Solver) eliminateSparse(a *Matrix, b, x []float64, target float64) {
	f := &s.factors
	if f.drop == 0 {
		f.drop = firstDrop
	}
	precondition := func(z, y []float64) { f.solve(s.Meter, z, y) }
	// The last system's factors often still serve, and cost as much to make as ten steps with them.
	if f.freshFor--; f.freshFor < 0 && f.rank != nil && !f.exact {
		if s.bicgstab(a, b, x, target, precondition, stalePatience) {
			return
		}
		f.freshFor = 1
	}
	f.blocks = a.blocks(s.Meter)
	for {
		if f.exact = f.factor(s.Meter, a); f.exact {
			f.solve(s.Meter, x, b)
			return
		}
		roomy := len(f.lower.column)+len(f.upper.column) < a.room()/2
		if s.bicgstab(a, b, x, target, precondition, factoredPatience) || !roomy || f.drop < 1e-12 {
			return
		}
		f.drop /= 4
	}
}

// rows is a sparse matrix that grows a row at a time.
type rows struct {
	start  []int
	column []int32
	weight []float64
}

func (r *rows) reserve(n, entries int) {
	r.start, r.column, r.weight = make([]int, 0, n+1), huge.Make[int32](entries), huge.Make[float64](entries)
}

func (r *rows) reset() {
	r.start, r.column, r.weight = append(r.start[:0], 0), r.column[:0], r.weight[:0]
}

func (r *rows) add(j int32, w float64) {
	r.column, r.weight = append(r.column, j), append(r.weight, w)
}

func (r *rows) endRow() { r.start = append(r.start, len(r.column)) }

func (r *rows) row(k int32) ([]int32, []float64) {
	lo, hi := r.start[k], r.start[k+1]
	return r.column[lo:hi], r.weight[lo:hi]
}

func (r *rows) dot(k int32, x []float64) (sum float64) {
	column, weight := r.row(k)
	weight = weight[:len(column)]
	for e, j := range column {
		sum += weight[e] * x[j]
	}
	return sum
}

// factors stand for y_i = scale (b_i + lower · y) followed by x_i = y_i + upper · x, block by block.
// Rows and columns are numbered by rank, their place in blocks.To.
type factors struct {
	drop           float64
	exact          bool
	freshFor       int // systems to factor afresh before reuse is tried again
	blocks         digraph.Graph
	lower, upper   rows
	scale, leak, x []float64 // by rank

	rank           []int32
	work           []float64 // by rank: the row being eliminated
	earlier, later []int32   // the ranks in work; the earlier ones descend
}

// factor reports whether it dropped nothing.
func (f *factors) factor(m *meter.Meter, a *Matrix) (exact bool) {
	n := a.Len()
	if f.rank == nil {
		f.rank, f.work, f.scale, f.leak = make([]int32, n), make([]float64, n), make([]float64, n), make([]float64, n)
		f.x = make([]float64, n)
		f.lower.reserve(n, len(a.To))
		f.upper.reserve(n, len(a.To))
	}
	for k, i := range f.blocks.To {
		f.rank[i] = int32(k)
	}
	f.lower.reset()
	f.upper.reset()
	lump := lumped
	if least, _ := vec.Range(a.Leak); least < 0 {
		lump = 0 // a transposed chain, whose pivots lumping could make negative
	}
	exact = true
	for c := range f.blocks.Len() {
		first, end := f.blocks.Start[c], f.blocks.Start[c+1]
		drop := f.drop
		if end-first <= smallBlock {
			drop = 0
		}
		for k := first; k < end; k++ {
			exact = f.eliminate(m, a, k, first, drop, lump) && exact
		}
	}
	return exact
}

// eliminate factors the row of rank k, in the block that starts at rank first.
func (f *factors) eliminate(m *meter.Meter, a *Matrix, k, first int32, drop, lump float64) (exact bool) {
	i := f.blocks.To[k]
	leak, inside := a.Leak[i], 0.0
	for e, j := range a.From(i) {
		switch r, w := f.rank[j], a.Weight[int(a.Start[i])+e]; {
		case r < first: // solved already
			f.lower.add(r, w)
			leak += w
		case j != i:
			f.gather(k, r, w)
			inside += w
		}
	}
	m.Spend(1 + len(a.From(i)))

	dropped := 0.0
	for steps := 0.0; len(f.earlier) > 0; {
		r := f.earlier[len(f.earlier)-1]
		f.earlier = f.earlier[:len(f.earlier)-1]
		w := f.work[r]
		f.work[r] = 0
		if w < drop*inside || steps*drop > 2 {
			dropped += w
			continue
		}
		steps++
		f.lower.add(r, w)
		leak += w * f.leak[r]
		column, weight := f.upper.row(r)
		m.Spend(1 + len(column))
		for e, j := range column {
			f.gather(k, j, w*weight[e])
		}
	}

	kept := 0.0
	for _, r := range f.later {
		if w := f.work[r]; w < drop*inside {
			dropped += w
		} else {
			f.upper.add(r, w)
			kept += w
		}
		f.work[r] = 0
	}
	f.later = f.later[:0]
	f.lower.endRow()
	f.upper.endRow()
	leak += (1 - lump) * dropped
	f.scale[k] = 1 / (leak + kept)
	f.leak[k] = leak * f.scale[k]
	_, weight := f.upper.row(k)
	for e := range weight {
		weight[e] *= f.scale[k]
	}
	return dropped == 0
}

// gather adds w to column r of the row of rank k.
func (f *factors) gather(k, r int32, w float64) {
	switch {
	case r == k || w == 0:
		return
	case f.work[r] != 0:
	case r > k:
		f.later = append(f.later, r)
	default:
		at := len(f.earlier)
		for at > 0 && f.earlier[at-1] < r {
			at--
		}
		f.earlier = slices.Insert(f.earlier, at, r)
	}
	f.work[r] += w
}

// solve applies the inverse of the factors to b.
func (f *factors) solve(m *meter.Meter, x, b []float64) {
	y, order := f.x, f.blocks.To
	m.For(len(y), len(y), func(_, lo, hi int) {
		for k := lo; k < hi; k++ {
			y[k] = b[order[k]]
		}
	})
	for c := range f.blocks.Len() {
		first, end := f.blocks.Start[c], f.blocks.Start[c+1]
		for lo := first; lo < end; lo += rowsPerLook {
			hi := min(lo+rowsPerLook, end)
			m.Spend(f.lower.start[hi] - f.lower.start[lo])
			for k := lo; k < hi; k++ {
				y[k] = f.scale[k] * (y[k] + f.lower.dot(k, y))
			}
		}
		for hi := end - 1; hi > first; hi -= rowsPerLook {
			lo := max(hi-rowsPerLook, first)
			m.Spend(f.upper.start[hi] - f.upper.start[lo])
			for k := hi - 1; k >= lo; k-- {
				y[k] += f.upper.dot(k, y)
			}
		}
	}
	m.For(len(x), len(x), func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			x[i] = y[f.rank[i]]
		}
	})
}
