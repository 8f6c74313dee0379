// Package linear solves (I - W) x = b, where W holds the discounted transitions of a Markov chain or
// their transpose. A [Solver] chooses among five methods by what each is predicted to cost:
//
//   - relaxation, x ← b + W x, while the chain is seen to mix fast;
//   - BiCGSTAB alone, while only a few slow modes, such as a small leak, hold relaxation back;
//   - substitution along the paths, when no state has two successors;
//   - elimination within a band, when the band is narrow or the system small;
//   - sparse elimination of each strongly connected component in turn. Where that would fill in, small
//     entries are dropped and the factors precondition BiCGSTAB.
//
// The eliminations find a pivot as the sum of all that leaves the state, as Grassmann, Taksar and
// Heyman do, rather than by subtraction from 1. They stay accurate however slowly the chain leaks.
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

// Method is a way to solve a system.
type Method int

// The methods. The first three are tried in this order, and the others wherever they are cheaper.
const (
	Relaxation Method = iota
	Krylov
	Sparse
	Banded
	Paths
)

// Direct reports whether m always solves a system to within rounding, however slowly it leaks.
func (m Method) Direct() bool { return m == Banded || m == Paths }

func (m Method) String() string {
	return [...]string{"relaxation", "krylov", "sparse", "banded", "paths"}[m]
}

// Solver solves a series of like systems of one size. It keeps its buffers, and what it has learnt of
// how they mix.
type Solver struct {
	Meter  *meter.Meter
	Method Method // what the last system took
	// Rough accepts a few sweeps of relaxation, whatever the target, in place of sparse elimination.
	Rough bool
	// Thorough accepts a far wider band, for systems that leak too slowly for the iterative methods.
	Thorough bool
	// Compact says that every state is a few steps from every other, so BiCGSTAB is worth waiting for.
	Compact bool

	least   Method // the cheaper ones have been tried and found wanting
	scratch [][]float64
	band    []float64
	factors factors
	hops    []hop
}

// Costs of a banded elimination, in multiplications for each entry of the matrix, at which it beats
// the other methods.
const (
	bandOverRelaxation = 8
	bandOverSparse     = 200
	trifle             = 1 << 17 // so few multiplications that nothing else is worth trying
	thoroughWork       = 1 << 29
)

// Solve sets x so that no entry of the residual exceeds target, or as near to that as it can get in
// a bounded effort. The caller is expected to check x, and to solve again for what remains.
func (s *Solver) Solve(a *Matrix, b, x []float64, target float64) {
	if !a.branches() {
		s.Method = Paths
		s.eliminatePaths(a, b, x)
		return
	}
	budget := bandOverRelaxation*len(a.To) + trifle
	if s.least == Sparse {
		budget = bandOverSparse*len(a.To) + trifle
	}
	if s.Thorough {
		budget = bandOverSparse*len(a.To) + thoroughWork
	}
	switch below, above, narrow := a.bandwidth(s.Meter, budget); {
	case narrow && below <= 1 && above <= 1:
		s.Method = Banded
		s.eliminateTridiagonal(a, b, x)
	case narrow:
		s.Method = Banded
		s.eliminateBand(a, b, x, below, above)
	case s.least == Sparse && s.Rough:
		s.Method = Relaxation
		s.relax(a, b, x, target, true)
	case s.least == Sparse:
		s.Method = Sparse
		s.eliminateSparse(a, b, x, target)
	case s.least == Relaxation && s.relax(a, b, x, target, false),
		s.least == Krylov && s.bicgstab(a, b, x, target, func(z, y []float64) { copy(z, y) }, s.patience()):
		s.Method = s.least
	default:
		s.least++
		s.Solve(a, b, x, target)
	}
}

func (s *Solver) patience() int {
	if s.Compact {
		return compactPatience
	}
	return plainPatience
}

// vector returns the i-th scratch vector, with whatever it last held.
func (s *Solver) vector(i, n int) []float64 {
	for len(s.scratch) <= i {
		s.scratch = append(s.scratch, make([]float64, n))
	}
	return s.scratch[i]
}
