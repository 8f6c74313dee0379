package linear

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/vec"
)

// chain builds a matrix whose row i spreads the weight 1 - leak over successors(i).
func chain(rng *rand.Rand, n int, leak float64, successors func(i int) []int) *Matrix {
	a := &Matrix{}
	a.Start = []int32{0}
	for i := range n {
		total := 0.0
		for _, j := range successors(i) {
			w := 0.5 + rng.Float64()
			a.To, a.Weight, total = append(a.To, int32(min(max(j, 0), n-1))), append(a.Weight, w), total+w
		}
		for e := a.Start[i]; int(e) < len(a.To); e++ {
			a.Weight[e] *= (1 - leak) / total
		}
		a.Start, a.Leak = append(a.Start, int32(len(a.To))), append(a.Leak, leak)
	}
	return a
}

func dense(a *Matrix) *mat.Dense {
	d := mat.NewDense(a.Len(), a.Len(), nil)
	for i := range a.Len() {
		d.Set(i, i, 1)
		for e := a.Start[i]; e < a.Start[i+1]; e++ {
			d.Set(i, int(a.To[e]), d.At(i, int(a.To[e]))-a.Weight[e])
		}
	}
	return d
}

func TestEveryMethodAgreesWithDenseLU(t *testing.T) {
	const n, side, leak = 400, 20, 1e-4
	rng := rand.New(rand.NewPCG(1, 2))
	next := rng.Perm(n)
	for _, shape := range []struct {
		name       string
		want       Method // for the closed system
		successors func(i int) []int
	}{
		{"queue", Banded, func(i int) []int { return []int{i - 1, i, i + 1} }},
		{"batches", Banded, func(i int) []int { return []int{i - 2, i + 1, i + 9} }},
		{"random", Relaxation, func(int) []int { return rng.Perm(n)[:8] }},
		{"cycles", Paths, func(i int) []int { return []int{next[i]} }},
		{"hub", Sparse, func(i int) []int { return append(slices.Repeat([]int{(i + 1) % n}, 40), n/2) }},
		{"torus", Sparse, func(i int) []int { return []int{(i + 1) % n, (i + n - 1) % n, (i + side) % n, (i + n - side) % n} }},
		{"trees", Paths, func(i int) []int { return []int{next[i] / 3 * 3} }},
	} {
		a := chain(rng, n, leak, shape.successors)
		b := make([]float64, n)
		for i := range b {
			b[i] = rng.NormFloat64()
		}
		for _, form := range []string{"plain", "closed", "transposed"} {
			m := meter.New(t.Context())
			system, truth := *a, mat.Matrix(dense(a))
			system.Closed = form == "closed"
			if form == "transposed" {
				system, truth = *a.Transpose(m), truth.T()
			}
			var want mat.VecDense
			if err := want.SolveVec(truth, mat.NewVecDense(n, b)); err != nil {
				t.Fatal(err)
			}
			solver, x := Solver{Meter: m}, make([]float64, n)
			solver.Solve(&system, b, x, 1e-11)
			if size := system.size(vec.DiffRange(x, want.RawVector().Data)); !(size < 1e-6) {
				t.Errorf("%s, %s: off by %g with %v", shape.name, form, size, solver.Method)
			}
			if system.Closed && solver.Method != shape.want {
				t.Errorf("%s: took %v, want %v", shape.name, solver.Method, shape.want)
			}
		}
	}
}

// The sizes cover a middle row that is an end, halves of unequal length, and work for several cores.
func TestChainsOfAnyLengthLeaveNoResidual(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(7, 8)), meter.New(t.Context())
	for _, n := range []int{1, 2, 3, 4, 5, 70_000, 70_001} {
		for _, successors := range []func(int) []int{
			func(i int) []int { return []int{i - 1, i, i + 1} },
			func(i int) []int { return []int{i + 1} },
			func(int) []int { return []int{rng.IntN(n)} },
		} {
			a, b, x, got := chain(rng, n, 1e-3, successors), make([]float64, n), make([]float64, n), make([]float64, n)
			for i := range b {
				b[i] = rng.NormFloat64()
			}
			solver := Solver{Meter: m}
			solver.Solve(a, b, x, 0)
			if a.Apply(m, got, x); !floats.EqualApprox(got, b, 1e-10) || !solver.Method.Direct() {
				t.Errorf("%d rows by %v: off by %g", n, solver.Method, floats.Distance(got, b, math.Inf(1)))
			}
		}
	}
}

func TestEliminationKeepsASlowLeak(t *testing.T) {
	const n, leak = 2000, 1e-18
	rng := rand.New(rand.NewPCG(3, 4))
	for _, successors := range []func(int) []int{
		func(i int) []int { return []int{i - 1, i + 1} },
		func(i int) []int { return []int{(i + 1) % n} },
		func(i int) []int { return []int{(i + 1) % n, (i + 1) % n} },
	} {
		b, x := make([]float64, n), make([]float64, n)
		for i := range b {
			b[i] = 1
		}
		solver := Solver{Meter: meter.New(t.Context())}
		solver.Solve(chain(rng, n, leak, successors), b, x, 0)
		if lo, hi := vec.Range(x); math.Abs(lo*leak-1) > 1e-11 || math.Abs(hi*leak-1) > 1e-11 {
			t.Errorf("%v: expected steps from %g to %g, want %g", solver.Method, lo, hi, 1/leak)
		}
	}
}

func TestSolveIsAbandonedWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	a := chain(rand.New(rand.NewPCG(5, 6)), 10, 0.1, func(i int) []int { return []int{i + 1} })
	solver := Solver{Meter: meter.New(ctx)}
	if solver.Meter.Run(func() { solver.Solve(a, make([]float64, 10), make([]float64, 10), 0) }) {
		t.Error("the solve ran to its end")
	}
}
