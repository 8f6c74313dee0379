// Package linear solves (I - W) x = b, where W holds the discounted transitions of a Markov chain, by the
// cheapest of three methods:
//
//   - elimination row by row, in the order of the chain's own components, while that fills in little (rows.go);
//   - the generalised conjugate residual method, while that is cheaper than elimination (krylov.go);
//   - multifrontal elimination in a minimum degree order, on all cores (order.go, tree.go, fronts.go).
//
// The eliminations take each pivot as the sum of all that leaves its state, never as a difference from 1
// (Grassmann, Taksar and Heyman, 1985). They stay accurate however slowly the chain leaks.
package linear

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/vec"
)

// Method is a way to solve a system.
type Method int

// The methods, in the order in which they are tried.
const (
	Rows Method = iota
	Krylov
	Multifrontal
)

// Solver solves a series of like systems. It keeps its buffers, and what it has learnt of their cost.
type Solver struct {
	Meter *meter.Meter
	Room  int64 // the bytes that factors may take
	// Patience, unless 0, is the work after which an iterative solve gives up.
	Patience int64
	Method   Method
	// Planning is the part of the meter's work that went on choosing a method and an order.
	Planning int64

	wide     bool
	a        *Matrix
	pattern  digraph.Graph
	rows     rowFactors
	krylov   krylov
	tree     *tree
	tooHeavy float64 // multifrontal elimination is known to need more multiplications than this
	shifted  []float64
}

// Begin starts a new series. pattern, unless it is empty, has every edge that any of its systems will have.
// wide says that they are like a grid's, and so are more likely to be eliminated cheaply than to converge fast.
func (s *Solver) Begin(pattern digraph.Graph, wide bool) {
	s.Method, s.pattern, s.wide, s.tree, s.tooHeavy, s.krylov.sweeps, s.krylov.ordered = Rows, pattern, wide, nil, 0, 2, false
	s.rows.reusable, s.rows.ordered = false, false
}

// Load makes a the system to solve. It must not change until the next Load.
func (s *Solver) Load(a *Matrix) {
	s.a = a
	switch {
	case (s.Method == Rows || s.Method == Multifrontal && !s.tree.lasting) && s.rows.factor(s.Meter, a):
		s.Method = Rows
	case s.Method == Multifrontal && (s.tree.lasting || s.wide) && s.eliminate(4*s.tree.work):
	case len(a.To) <= fewEntries && s.eliminate(math.Inf(1)):
	case s.wide && s.tooHeavy == 0 && s.eliminate(planarWork*math.Sqrt(float64(a.Len()))*float64(len(a.To))):
	default:
		s.Method = Krylov
	}
}

// fewEntries is the size below which even a dense elimination takes under a millisecond or so.
const fewEntries = 1 << 10

// planarWork times the square root of its nodes is well above the multiplications for each entry of a plane grid.
const planarWork = 48

// eliminate factors the system by fronts, unless that takes more multiplications than limit.
func (s *Solver) eliminate(limit float64) bool {
	if s.tree == nil || !s.tree.lasting {
		before := s.Meter.Work
		s.tree = analyse(s.Meter, s.a, s.pattern, limit, s.Room)
		if s.Planning += s.Meter.Work - before; s.tree == nil {
			s.tooHeavy = limit
			return false
		}
	}
	s.tree.factor(s.Meter, s.a)
	s.Method = Multifrontal
	return true
}

// Error bounds the rounding in the solution of an elimination, as a share of the solution for |b|. Each
// multiplication perturbs one row by a few units in the last place, and by the matrix-tree theorem that moves
// the solution by at most twice as much (O'Cinneide, 1993). It is +Inf for an iterative solve.
func (s *Solver) Error() float64 {
	work := math.Inf(1)
	switch s.Method {
	case Rows:
		work = float64(s.rows.work)
	case Multifrontal:
		work = s.tree.work + float64(s.tree.entries)
	}
	return 16 * 0x1p-53 * (work + float64(len(s.a.To)+s.a.Len()))
}

// Solve sets x so that no entry of the residual exceeds target, and reports whether it could. If the system
// is closed, it first takes from b the constant that keeps x small, which is the gain, and returns that.
func (s *Solver) Solve(b, x []float64, target float64) (gain float64, ok bool) {
	if s.Method == Krylov {
		if gain, ok = s.iterate(s.a, b, x, target); s.Method == Krylov {
			return gain, ok
		}
	}
	if s.a.Closed {
		s.substitute(b, x)
		_, greatest := vec.Range(x)
		gain, s.shifted = greatest*s.a.Leak[0], append(s.shifted[:0], b...)
		floats.AddConst(-gain, s.shifted)
		b = s.shifted
	}
	s.substitute(b, x)
	return gain, true
}

func (s *Solver) substitute(b, x []float64) {
	if s.Method == Rows {
		s.rows.solve(s.Meter, b, x)
	} else {
		s.tree.solve(s.Meter, b, x)
	}
}

// iterate runs the Krylov method for as long as elimination would take, and then eliminates. So it never spends
// more than a few times what the better of the two would have.
func (s *Solver) iterate(a *Matrix, b, x []float64, target float64) (gain float64, ok bool) {
	const (
		// An iteration reads one entry in the time that a dense elimination takes for about ten multiplications,
		// and the factors then serve several solves.
		exchangeRate = 40
		// Finding an order costs about as much as this many sweeps.
		orderingSweeps = 150
	)
	start, k := s.Meter.Work, &s.krylov
	k.begin(a, b, x, s.rows.blocks.To)
	for k.residual() > target {
		stuck := !k.step(s.Meter)
		limit := exchangeRate * float64(s.Meter.Work-start)
		if stuck {
			limit = math.Inf(1)
		}
		if limit > max(4*s.tooHeavy, exchangeRate*orderingSweeps*float64(len(a.To))) && s.eliminate(limit) {
			return 0, false
		}
		if stuck || s.Patience > 0 && s.Meter.Work-start > s.Patience {
			return k.finish(), false
		}
	}
	return k.finish(), true
}

// Visits sets x to the solution of x (I - W) = start: the expected visits to each state of a chain that begins
// in start. It reports whether they are right to nine digits of the greatest.
func (s *Solver) Visits(start, x []float64) bool {
	if s.Method == Krylov {
		if ok := s.refineVisits(start, x); s.Method == Krylov {
			return ok
		}
	}
	if s.Method == Rows {
		s.rows.solveTransposed(s.Meter, start, x)
	} else {
		s.tree.solveTransposed(s.Meter, start, x)
	}
	return floats.Sum(x) <= math.MaxFloat64
}

// refineVisits solves again for what is left, until a step no longer matters.
func (s *Solver) refineVisits(start, x []float64) bool {
	const digitsPerStep, settled = 1e-7, 1e-10
	back, step := s.a.transpose(s.Meter), huge.Make[float64](len(x))
	clear(x)
	for last := math.Inf(1); ; {
		left := s.a.unbalanced(s.Meter, start, x)
		_, ok := s.iterate(back, left, step, digitsPerStep*magnitude(left))
		size := magnitude(step)
		if floats.Add(x, step); !ok || !(size < last/2) || size <= settled*magnitude(x) {
			return ok && size <= 10*settled*magnitude(x)
		}
		last = size
	}
}

func magnitude(x []float64) float64 {
	least, greatest := vec.Range(x)
	return max(0, -least, greatest)
}
