package stationary

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// discounted solves m for any rule with γ < 1. MacQueen's bounds hold for the optimum and for the greedy
// policy alike:
//
//	T v + γ/(1-γ) min(T v - v)  ≤  V  ≤  T v + γ/(1-γ) max(T v - v)
func (j *job) discounted(m *mdp.Tabular, warm []float64) {
	it := j.iterate(m, j.rule, warm)
	defer it.op.Release()
	if j.rule.Soft() {
		it.earned, it.spare = huge.Make[float64](len(it.v)), huge.Make[float64](len(it.v))
	}
	ahead := j.rule.Discount / (1 - j.rule.Discount)
	j.conclude = func() {
		value, _ := j.objective(it.v)
		if middle := j.lower/2 + j.upper/2; it.closed && finite(middle) {
			floats.AddConst(middle-value, it.v[:it.states()])
			value = middle
		}
		j.answer.V = it.v
		j.setValue(value)
	}
	for {
		it.sweep()
		below := ahead*(it.change.Min-it.noise) - it.noise
		above := ahead*(it.change.Max+it.noise) + it.noise
		value, slack := j.objectiveWithin(it.tv, it.size)
		slack += 8 * unit * max(math.Abs(below), math.Abs(above))
		j.prove(value+below-slack, value+above+slack)
		j.report()

		stop := it.halt()
		if above-below+2*slack <= j.settings.Tolerance {
			stop = infer.Converged
		}
		if stop != "" {
			j.answer.Result.Stop, it.v, it.tv = stop, it.tv, it.v
			if it.earned != nil {
				j.riding = it
			}
			return
		}
		it.advance(j.settings.Tolerance / (3 * ahead))
	}
}
