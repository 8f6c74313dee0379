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

import "github.com/inferplan/inferplan/internal/meter"

// Method is a way to solve a system.
type Method int

// The methods. The first three are tried in this order, and the others taken wherever they are cheaper.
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

// Effort is what a caller knows of how a system is best approached.
type Effort int

// The efforts.
const (
	// Usual weighs the methods by their predicted costs alone.
	Usual Effort = iota
	// Rough takes a few sweeps of relaxation, whatever the target, in place of sparse elimination.
	Rough
	// Patient waits longer for BiCGSTAB. It suits a chain in which every state is a few steps from every
	// other, where elimination would fill in.
	Patient
	// Thorough eliminates within a far wider band. It suits a leak too slow for the iterative methods.
	Thorough
)

// Solver solves a series of like systems of one size. It keeps its buffers, and what it has learnt of
// how they mix.
type Solver struct {
	Meter  *meter.Meter
	Effort Effort // may change from one system to the next
	Method Method // what the last system took

	least   Method // the first that has not yet failed on these systems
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
	if s.Effort == Thorough {
		budget = bandOverSparse*len(a.To) + thoroughWork
	}
	switch below, above, narrow := a.bandwidth(s.Meter, budget); {
	case narrow && below <= 1 && above <= 1:
		s.Method = Banded
		s.eliminateTridiagonal(a, b, x)
	case narrow:
		s.Method = Banded
		s.eliminateBand(a, b, x, below, above)
	case s.least == Sparse && s.Effort == Rough:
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
	if s.Effort == Patient {
		return longPatience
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
