package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func agree(t *testing.T, name string, got, want []float64, relative, absolute float64) {
	t.Helper()
	for i, w := range want {
		same := got[i] == w || math.IsNaN(got[i]) && math.IsNaN(w)
		if !same && (math.IsInf(w, 0) || !(math.Abs(got[i]-w) <= relative*math.Abs(w)+absolute)) {
			t.Fatalf("%s: element %d of %d is %g, want %g", name, i, len(want), got[i], w)
		}
	}
}

func draw(n int, f func() float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = f()
	}
	return x
}

var special = []float64{0, 1, -1, 1e-300, -1e-300, 5e-324, 1e-310, 709.4, 709.9, 1e4, -706.9, -707.1, -1e4, math.MaxFloat64,
	-math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN()}

func TestExpAndLogMatchTheirTwins(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for n := range 200 {
		spread := math.Pow(10, float64(n%6-3)) * 7
		x := append(draw(n, func() float64 { return spread * (2*rng.Float64() - 1) }), special...)
		got, want := make([]float64, len(x)), make([]float64, len(x))
		Exp(got, x)
		expGo(want, x)
		agree(t, "Exp", got, want, 7e-16, 0)

		got = append(want, special...) //nolint:gocritic // Log then works in place on Exp's results
		want = make([]float64, len(got))
		logGo(want, got)
		Log(got, got)
		agree(t, "Log", got, want, 5e-16, 0)
	}
}

func TestClosedForms(t *testing.T) {
	x := []float64{709.4, 5e-324}
	Exp(x[:1], x[:1])
	Log(x, x)
	agree(t, "Log", x, []float64{709.4, -1074 * math.Ln2}, 1e-15, 0)
	got := []float64{LogSumExp(nil), LogSumExp(slices.Repeat([]float64{1e4, math.Inf(-1)}, 100))}
	agree(t, "LogSumExp", got, []float64{math.Inf(-1), 1e4 + math.Log(100)}, 1e-15, 0)
}

func TestSparseKernelsMatchTheirTwins(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for n := range 100 {
		r := Rows{Start: []int32{int32(n % 5)}}
		for i := range n {
			r.Start = append(r.Start, r.Start[i]+rng.Int32N(14))
		}
		for range r.Start[n] {
			r.Column = append(r.Column, rng.Int32N(50))
		}
		r.Weight = draw(len(r.Column), rng.Float64)
		x, base, flat := draw(100, rng.NormFloat64), draw(n, rng.NormFloat64), draw(len(r.Column), rng.NormFloat64)
		got, want := make([]float64, 2*n), make([]float64, 2*n)
		check := func(name string) { agree(t, name, got, want, 0, 1e-14) }

		r.Sums(got[:n], base, 0.9, x)
		rowSumsGo(want[:n], base, 0.9, r.Start, r.Column, r.Weight, x)
		check("Rows.Sums")
		r.SumPairs(got[:n], got[n:], x)
		rowSumPairsGo(want[:n], want[n:], r.Start, r.Column, r.Weight, x)
		check("Rows.SumPairs")
		r.Maxima(got[:n], 0.9, x)
		rowMaximaGo(want[:n], 0.9, r.Start, r.Column, r.Weight, x)
		check("Rows.Maxima")

		s := Segments(r.Start)
		s.Maxima(got, flat)
		segmentMaximaGo(want[:n], s, flat)
		check("Segments.Maxima")
		first, wantFirst := make([]int32, n), make([]int32, n)
		s.First(first, flat, base)
		if segmentFirstGo(wantFirst, s, flat, base); !slices.Equal(first, wantFirst) {
			t.Fatalf("Segments.First: got %v, want %v", first, wantFirst)
		}
		s.Sums(got[:n], got[n:], r.Weight, flat)
		segmentSumsGo(want[:n], want[n:], s, r.Weight, flat)
		check("Segments.Sums")
		got, want = slices.Clone(flat), slices.Clone(flat)
		s.Shift(got, base, 1.5)
		segmentShiftGo(want, s, base, 1.5)
		check("Segments.Shift")

		x[rng.IntN(100)] = math.NaN()
		got, want = make([]float64, 4), make([]float64, 4)
		got[0], got[1] = Range(x[:n])
		got[2], got[3] = DiffRange(x[:n], base)
		want[0], want[1] = extremesGo(x[:n])
		want[2], want[3] = diffExtremesGo(x[:n], base)
		check("Range")
	}
}

func TestTilesMultiplyAsTheirRowsDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	var tiler Tiler
	for n := 4; n < 100; n++ {
		r := Rows{Start: []int32{0}}
		for i := range int32(n) {
			for range 3 + rng.IntN(3) { // a column may come twice
				r.Column, r.Weight = append(r.Column, i/4+rng.Int32N(5)), append(r.Weight, float64(1+rng.IntN(2))/8)
			}
			r.Start = append(r.Start, int32(len(r.Column)))
		}
		x, base := draw(n+5, rng.NormFloat64), draw(n, rng.NormFloat64)
		got, want := make([]float64, n), make([]float64, n)
		r.Sums(want, base, 0.9, x)
		if r.Tiles = tiler.Tile(r, n); r.Tiles == nil {
			t.Fatalf("%d neighbouring rows were not tiled", n)
		}
		r.Sums(got, base, 0.9, x)
		agree(t, "Tiles", got, want, 0, 1e-14)

		for k := range r.Column {
			r.Column[k] = int32(k)
		}
		if tiler.Tile(r, n) != nil {
			t.Fatalf("%d rows with no column in common were tiled", n)
		}
	}
}

func BenchmarkTranscendental(b *testing.B) {
	x, y := draw(1024, rand.Float64), make([]float64, 1024)
	for name, f := range map[string]func(dst, src []float64){"Exp": Exp, "ExpTwin": expGo, "Log": Log, "LogTwin": logGo} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f(y, x)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(x)), "ns/element")
		})
	}
}

func TestSoftmax(t *testing.T) {
	x := []float64{1000, 1000 + 2*math.Log(3), math.Inf(-1)}
	value := Softmax(x, 2)
	agree(t, "Softmax", append(x, value), []float64{0.25, 0.75, 0, 1000 + 2*math.Log(4)}, 0, 1e-12)
	if x = []float64{0, math.Inf(1), math.Inf(1)}; !math.IsInf(Softmax(x, 1), 1) || !slices.Equal(x, []float64{0, 1, 0}) {
		t.Errorf("the first infinity should take all, not %v", x)
	}
}
