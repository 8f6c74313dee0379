package stationary

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// softMax returns τ log Σ w e^(q/τ) over the pairs from first on, and a bound on its rounding. It turns q into the policy.
func (p *problem) softMax(temperature float64, first int32, q []float64) (v, rounding float64) {
	terms, size := float64(len(q)+16), 0.0
	if len(q) > 1 {
		size = temperature
	}
	var mean, gross float64
	isFaint := false
	if p.prior != nil {
		prior := p.prior[first:][:len(q)]
		mean, gross, isFaint = faintMean(temperature, prior, q)
		size += bellman.FiniteRange(prior).Magnitude() / terms * 4
		floats.Add(q, prior)
	}
	switch v = vec.Softmax(q, temperature); {
	case isFaint:
		return mean, unit * terms * gross
	case size == 0 || !finite(v):
		return v, 0
	}
	return v, unit * terms * (size + math.Abs(v))
}

// faintMean is softMax where the weights sum to 1 and the result is small beside τ, so that adding τ log w to q would
// lose its digits. It also returns the size that its rounding is in proportion to.
func faintMean(temperature float64, prior, q []float64) (mean, gross float64, ok bool) {
	const faint = 1.0 / 64
	var total, excess float64
	for i, worth := range prior {
		logWeight, x := worth/temperature, q[i]/temperature
		weight, rise := math.Exp(logWeight), math.Expm1(x)
		if total += weight; weight == 0 {
			continue
		}
		excess, gross = excess+weight*rise, gross+weight*math.Abs(rise)*(1-logWeight+greater(0, x))
		if !(gross < faint) {
			return 0, 0, false
		}
	}
	return temperature * math.Log1p(excess), 2 * temperature * gross, math.Abs(total-1) <= 2*unit*float64(len(q)+1)
}

// softStep is softMax, but 0 if rounding could explain it.
func (p *problem) softStep(temperature float64, first int32, q []float64) float64 {
	if v, rounding := p.softMax(temperature, first, q); math.Abs(v) > rounding {
		return v
	}
	return 0
}
