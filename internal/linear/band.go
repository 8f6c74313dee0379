package linear

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/meter"
)

// bandwidth finds how far the entries reach below and above the diagonal, unless eliminating within
// that band would take more than budget multiplications, or too much memory.
func (a *Matrix) bandwidth(m *meter.Meter, budget int) (below, above int, narrow bool) {
	n := a.Len()
	// The 4 stands for the passes that each row makes over its whole band.
	fits := func(below, above int) bool { return (below+4)*(above+4)-16 <= budget/n && above <= a.room()/n }
	if !fits(a.reach(0, min(n, rowsPerLook))) {
		return 0, 0, false
	}
	var mutex sync.Mutex
	m.For(n, len(a.To), func(_, lo, hi int) {
		down, up := a.reach(lo, hi)
		mutex.Lock()
		defer mutex.Unlock()
		below, above = max(below, down), max(above, up)
	})
	return below, above, fits(below, above)
}

// reach returns how far the rows from lo to hi-1 reach below and above the diagonal.
func (a *Matrix) reach(lo, hi int) (below, above int) {
	for i := lo; i < hi; i++ {
		for _, j := range a.From(int32(i)) {
			below, above = max(below, i-int(j)), max(above, int(j)-i)
		}
	}
	return below, above
}

// rowsPerLook keeps bookkeeping out of the loops over very short rows.
const rowsPerLook = 64

// eliminateBand rewrites each row in turn as x_i = y_i + Σ_{j>i} u_ij x_j, by substituting the
// earlier ones, and then solves those from the last.
func (s *Solver) eliminateBand(a *Matrix, b, x []float64, below, above int) {
	n := len(x)
	s.band = slices.Grow(s.band[:0], n*above)[:n*above]
	upper, leaks := s.band, s.vector(0, n)
	row := make([]float64, below+1+above) // columns i-below to i+above
	for i := range n {
		s.Meter.Spend((below + 1) * (above + 1))
		for e := a.Start[i]; e < a.Start[i+1]; e++ {
			row[int(a.To[e])-i+below] += a.Weight[e]
		}
		y, leak := b[i], a.Leak[i]
		for c := range below {
			f, k := row[c], i-below+c
			if f == 0 {
				continue
			}
			row[c] = 0
			y += f * x[k]
			leak += f * leaks[k]
			addScaled(row[c+1:][:above], f, upper[k*above:][:above])
		}
		row[below] = 0
		pivot, rest := leak, row[below+1:]
		for _, w := range rest {
			pivot += w
		}
		scale := 1 / pivot
		x[i], leaks[i] = y*scale, leak*scale
		for c, w := range rest {
			upper[i*above+c], rest[c] = w*scale, 0
		}
	}
	for i := n - 2; i >= 0; i-- {
		s.Meter.Spend(above)
		sum := x[i]
		for c, u := range upper[i*above:][:min(above, n-1-i)] {
			sum += u * x[i+1+c]
		}
		x[i] = sum
	}
}

// addScaled avoids the call into assembly for the very short rows of a narrow band.
func addScaled(dst []float64, f float64, src []float64) {
	if len(src) >= 8 {
		floats.AddScaled(dst, f, src)
		return
	}
	for c, u := range src {
		dst[c] += f * u
	}
}
