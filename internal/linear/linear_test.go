package linear

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/vec"
)

// chain builds a matrix whose row i spreads the weight 1 - leak over successors(i).
func chain(rng *rand.Rand, n int, leak float64, successors func(i int) []int) *Matrix {
	a := &Matrix{}
	a.Reset(n, 0)
	for i := range n {
		list := successors(i)
		for _, j := range list {
			if j = min(max(j, 0), n-1); j != i {
				a.Add(int32(j), (1-leak)*(0.5+rng.Float64()/2)/float64(len(list)))
			}
		}
		a.EndRow(leak)
	}
	return a
}

func dense(a *Matrix) *mat.Dense {
	d := mat.NewDense(a.Len(), a.Len(), nil)
	for i := range a.Len() {
		to, weight := a.row(int32(i))
		d.Set(i, i, a.Leak[i]+floats.Sum(weight))
		for k, j := range to {
			d.Set(i, int(j), d.At(i, int(j))-weight[k])
		}
	}
	return d
}

func torus(side int) func(int) []int {
	n := side * side
	return func(i int) []int { return []int{(i + 1) % n, (i + n - 1) % n, (i + side) % n, (i + n - side) % n} }
}

// loaded returns a solver that starts with method, or one that holds to the Krylov method.
func loaded(ctx context.Context, a *Matrix, method Method) *Solver {
	s := &Solver{Meter: meter.New(ctx), Room: 1 << 40}
	s.Begin(digraph.Graph{}, false)
	switch s.Load(a); method {
	case Krylov:
		s.Method, s.Room, s.tree = Krylov, 0, nil
	case Multifrontal:
		s.eliminate(math.Inf(1))
	case Rows:
	}
	return s
}

func TestEveryMethodAgreesWithDenseLU(t *testing.T) {
	const n, leak = 400, 1e-4
	rng := rand.New(rand.NewPCG(1, 2))
	next := rng.Perm(n)
	for name, successors := range map[string]func(i int) []int{
		"queue":   func(i int) []int { return []int{i - 1, i, i + 1} },
		"batches": func(i int) []int { return []int{i - 2, i + 1, i + 9} },
		"random":  func(i int) []int { return []int{next[i], next[next[i]], i * i % n, i * 7 % n, i / 3} },
		"dense":   func(int) []int { return next },
		"cycles":  func(i int) []int { return []int{next[i]} },
		"hub":     func(i int) []int { return []int{(i + 1) % n, (i + 1) % n, n / 2} },
		"torus":   torus(20),
		"trees":   func(i int) []int { return []int{next[i] / 3 * 3} },
	} {
		rng := rand.New(rand.NewPCG(3, 4))
		a, b := chain(rng, n, leak, successors), make([]float64, n)
		for i := range b {
			b[i] = rng.Float64()
		}
		var want, visits mat.VecDense
		if want.SolveVec(dense(a), mat.NewVecDense(n, b)) != nil || visits.SolveVec(dense(a).T(), mat.NewVecDense(n, b)) != nil {
			t.Fatal(name, "is singular")
		}
		for _, method := range []Method{Rows, Krylov, Multifrontal} {
			x := make([]float64, n)
			for _, a.Closed = range []bool{true, false} {
				gain, ok := loaded(t.Context(), a, method).Solve(b, x, 1e-11)
				if floats.AddConst(gain/leak, x); !ok || !floats.EqualApprox(x, want.RawVector().Data, 1e-8) {
					t.Errorf("%s by %v, closed %v: off by %g", name, method, a.Closed, floats.Distance(x, want.RawVector().Data, math.Inf(1)))
				}
			}
			if !loaded(t.Context(), a, method).Visits(b, x) || !floats.EqualApprox(x, visits.RawVector().Data, 1e-8) {
				t.Errorf("%s by %v: visits are off by %g", name, method, floats.Distance(x, visits.RawVector().Data, math.Inf(1)))
			}
		}
	}
}

func TestRestartsDoNotFillInHoweverStatesAreNumbered(t *testing.T) {
	const n, leak = 4000, 0.01
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 2))
		number := rng.Perm(n)
		a := chain(rng, n, leak, func(i int) []int {
			age := slices.Index(number, i)
			if age > n/2 {
				age = 0
			}
			next := slices.Clone(number[age+1 : age+5])
			slices.Sort(next)
			return next
		})
		s, x := loaded(t.Context(), a, Rows), make([]float64, n)
		if s.Solve(a.Leak, x, 0); s.Method != Rows || !floats.EqualApprox(x, slices.Repeat([]float64{1}, n), 1e-12) {
			t.Errorf("seed %d: method %v gives %v for 1", seed, s.Method, x[0])
		}
	}
}

func TestASeriesOnTheSameEdgesAgreesWithDenseLU(t *testing.T) {
	const n = 60
	rng := rand.New(rand.NewPCG(1, 2))
	s := &Solver{Meter: meter.New(t.Context()), Room: 1 << 40}
	s.Begin(digraph.Graph{}, false)
	for round := range 6 {
		a := chain(rng, n, 0.01, func(i int) []int { return []int{i + 1, i + 2, i + 2, i / 20 * 20} }) // three blocks
		for e := 0; e < len(a.Weight) && round%3 == 0; e += 4 {
			a.Weight[e] = 0
		}
		b, x := a.Weight[:n], make([]float64, n)
		var want mat.VecDense
		if err := want.SolveVec(dense(a), mat.NewVecDense(n, b)); err != nil {
			t.Fatal(err)
		}
		s.Load(a)
		if _, ok := s.Solve(b, x, 0); !ok || s.Method != Rows || !floats.EqualApprox(x, want.RawVector().Data, 1e-10) {
			t.Errorf("round %d by %v: off by %g", round, s.Method, floats.Distance(x, want.RawVector().Data, math.Inf(1)))
		}
	}
}

// The sizes cover every remainder of the kernel's blocks, and work for several cores.
func TestEliminationKeepsASlowLeak(t *testing.T) {
	const leak = 1e-40
	rng := rand.New(rand.NewPCG(3, 4))
	for _, side := range []int{1, 2, 3, 4, 5, 7, 9, 30, 150} {
		n := side * side
		for _, successors := range []func(int) []int{
			func(i int) []int { return []int{i - 1, i + 1} },
			func(int) []int { return []int{rng.IntN(n)} },
			torus(side),
		} {
			for _, method := range []Method{Rows, Multifrontal} {
				a, x := chain(rng, n, leak, successors), make([]float64, n)
				s := loaded(t.Context(), a, method)
				if s.Method == Krylov {
					continue
				}
				s.Solve(a.Leak, x, 0)
				if lo, hi := vec.Range(x); !(max(1-lo, hi-1) <= min(1e-11, s.Error())) {
					t.Errorf("%d rows by %v: the chance of ever leaking is from %v to %v", n, s.Method, lo, hi)
				}
			}
		}
	}
}

func TestASlowMapIsEliminatedAndARandomGraphIsNot(t *testing.T) {
	const side = 150
	rng := rand.New(rand.NewPCG(5, 6))
	for want, successors := range map[Method]func(int) []int{
		Multifrontal: torus(side),
		Krylov:       func(int) []int { return []int{rng.IntN(side * side), rng.IntN(side * side), rng.IntN(side * side)} },
	} {
		a, b, x := chain(rng, side*side, 1e-8, successors), make([]float64, side*side), make([]float64, side*side)
		b[0] = 1
		s := loaded(t.Context(), a, Rows)
		if _, ok := s.Solve(b, x, 1e-9); !ok || s.Method != want {
			t.Errorf("took %v, want %v", s.Method, want)
		}
	}
}

func TestSolveIsAbandonedWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	a := chain(rand.New(rand.NewPCG(5, 6)), 10, 0.1, func(i int) []int { return []int{i + 1} })
	if meter.New(ctx).Run(func() { loaded(ctx, a, Rows) }) {
		t.Error("the solve ran to its end")
	}
}

func BenchmarkTorus(b *testing.B) {
	const side = 250
	a, x := chain(rand.New(rand.NewPCG(1, 1)), side*side, 1e-6, torus(side)), make([]float64, side*side)
	s := loaded(b.Context(), a, Multifrontal)
	for name, run := range map[string]func(){
		"analyse": func() { analyse(s.Meter, a, digraph.Graph{}, math.Inf(1), s.Room) },
		"factor":  func() { s.tree.factor(s.Meter, a) },
		"solve":   func() { s.Solve(a.Leak, x, 0) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
			b.ReportMetric(s.tree.work, "multiplications")
		})
	}
}
