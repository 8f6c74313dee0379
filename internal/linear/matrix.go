package linear

import (
	"math"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/vec"
)

// Matrix is I - W. A row may name a column more than once.
type Matrix struct {
	digraph.Graph
	Weight []float64 // by edge; not negative
	Leak   []float64 // by row: 1 less its weights
	// Closed says that every row leaks alike, and that x is wanted only up to an added constant.
	Closed bool
}

// Transpose returns the transpose of a.
func (a *Matrix) Transpose(m *meter.Meter) *Matrix {
	n := a.Len()
	t := &Matrix{Weight: make([]float64, len(a.Weight)), Leak: make([]float64, n)}
	t.Graph = digraph.Invert(m, n, n, a.From)
	filled := make([]int32, n)
	copy(t.Leak, a.Leak)
	for i := range int32(n) {
		m.Spend(1 + len(a.From(i)))
		for k, j := range a.From(i) {
			w := a.Weight[int(a.Start[i])+k]
			t.Weight[t.Start[j]+filled[j]] = w
			filled[j]++
			if j != i {
				t.Leak[i] += w
				t.Leak[j] -= w
			}
		}
	}
	return t
}

// Apply sets y = (I - W) x, as y_i = leak_i x_i + Σ w_ij (x_i - x_j).
func (a *Matrix) Apply(m *meter.Meter, y, x []float64) {
	m.For(len(y), len(a.To), func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			to := a.From(int32(i))
			weight := a.Weight[a.Start[i]:][:len(to)]
			own := x[i]
			sum := a.Leak[i] * own
			for k, j := range to {
				sum += weight[k] * (own - x[j])
			}
			y[i] = sum
		}
	})
}

// room is the number of entries that factors of a may take.
func (a *Matrix) room() int { return 4*len(a.To) + 1<<23 }

// size measures a residual whose entries lie between lo and hi.
func (a *Matrix) size(lo, hi float64) float64 {
	if a.Closed {
		return (hi - lo) / 2
	}
	return math.Max(-lo, hi)
}

func (a *Matrix) norm(r []float64) float64 { return a.size(vec.Range(r)) }
