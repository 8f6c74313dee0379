package stationary

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
)

// average finds the best reward per step in the long run, the gain, and the bias. An episode that has ended gains 0.
func (j *job) average(warm []float64) {
	result := &j.answer.Result
	w := j.newSweeps(warm)
	defer w.operator.Release()
	if j.model.States.Count > smallModel {
		converged := w.average()
		if j.answer.V = w.v; converged {
			if j.answer.Choice, result.Stop = w.choice, infer.Converged; j.wantsBias {
				result.Stop = j.centreBias(w.v, w.choice)
			}
			return
		} else if w.exhausted() {
			result.Stop = infer.IterationLimit
			return
		}
	}
	p := j.translate(j.model, nil)
	if p.guess = warm; w.steps > 0 || len(w.residuals) > 1 && w.atFloor() {
		p.guess = w.v
	}
	gains := j.gains(p, j.prove)
	j.answer.V, result.Stop = gains.relative, j.judge(gains.values, j.take(gains.values))
	if j.answer.Choice = j.pairsOf(p, slices.Clone(gains.choice)); result.Stop == infer.Converged && j.wantsBias {
		bias, ok := j.bias(p, gains, toleranceOf(j.settings))
		if j.answer.V, j.answer.Choice = estimates(bias.values), j.pairsOf(p, bias.choice); !ok {
			result.Stop = infer.IterationLimit
		}
	}
	if result.Stop == infer.IterationLimit && !j.isExhausted() {
		result.Detail = "the gain lies within its bounds, but some states are left too rarely for it or the bias to settle"
	}
}

// centreBias subtracts from relative values their own long-run mean under a policy.
func (j *job) centreBias(relative []float64, choice []int32) infer.Stop {
	chain := j.model
	if len(chain.Base.Action) > len(choice) {
		chain = mix(j.meter, chain.Tabular, deterministic(chain.Tabular, choice), false)
	}
	side := j.aside(chain.paying(func(s int) float64 { return relative[s] }))
	side.settings.Tolerance = max(j.settings.ToleranceAt(magnitude(relative))/2, 1e-12*magnitude(relative))
	side.run(func() { side.solve(nil) })
	j.meter.Check()
	floats.Sub(relative, side.answer.Gain)
	return side.answer.Result.Stop
}
