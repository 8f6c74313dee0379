package linear

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/vec"
)

// Balance returns the stationary distribution of W, which must be irreducible and not leak, or nil if its
// band is too wide. It takes out the states from the last, never subtracting, so each share keeps its
// digits however rarely the chain moves.
func (a *Matrix) Balance(m *meter.Meter) []float64 {
	below, above, narrow := a.bandwidth(m, bandOverSparse*len(a.To)+thoroughWork)
	n, width := a.Len(), below+1+above
	if !narrow || width > a.room()/n {
		return nil
	}
	band := make([]float64, n*width)
	at := func(i, j int) int { return i*width + j - i + below }
	for i := range n {
		m.Spend(width)
		for k := a.Start[i]; k < a.Start[i+1]; k++ {
			band[at(i, int(a.To[k]))] += a.Weight[k]
		}
	}
	// The diagonal comes to hold each state's chance of moving to an earlier one.
	for k := n - 1; k > 0; k-- {
		m.Spend((below + 1) * (above + 1))
		first := max(0, k-below)
		onward := band[at(k, first):at(k, k)]
		band[at(k, k)] = max(floats.Sum(onward), 0x1p-1000)
		floats.Scale(1/band[at(k, k)], onward)
		for i := max(0, k-above); i < k; i++ {
			addScaled(band[at(i, first):][:len(onward)], band[at(i, k)], onward)
		}
	}
	// The shares can span more than a float does, so they are kept as logarithms.
	shares, inflow := make([]float64, n), make([]float64, 0, above)
	for k := 1; k < n; k++ {
		m.Spend(1 + above)
		inflow = inflow[:0]
		for i := max(0, k-above); i < k; i++ {
			inflow = append(inflow, shares[i]+math.Log(band[at(i, k)]))
		}
		shares[k] = vec.LogSumExp(inflow) - math.Log(band[at(k, k)])
	}
	vec.Softmax(shares, 1)
	return shares
}
