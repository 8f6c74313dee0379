package stationary

import (
	"math"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// job is one solve: what was asked, and the best answer so far.
type job struct {
	solver
	model    source
	settings *infer.Settings
	ownRule  bellman.Rule // as the settings give it

	starts  []int32   // the states that an episode can begin in, or nil if most are
	chances []float64 // of those
	scratch []float64

	answer       *Answer
	lower, upper float64
	mayGamble    bool           // a value that shuns a trap, or is -Inf for it, may yet turn out to be +Inf; see weighGambles
	progress     func() []value // unless nil, the values or gains so far, which the answer is yet to take
	riding       *sweeps        // unless nil, those that a soft policy's return rode along with to the end
}

func newJob(work *meter.Meter, m source, s *infer.Settings, rule bellman.Rule) *job {
	if s.Criterion == infer.Average {
		rule.Discount = 1
	}
	j := &job{model: m, settings: s, ownRule: rule, lower: -infinity, upper: infinity}
	j.answer = &Answer{Result: infer.Result{Inference: s.Inference, Horizon: infer.Infinite, Discount: rule.Discount}}
	rule.Prior = nil
	j.solver = solver{core: &core{meter: work}, record: &record{}, rule: rule, maxIterations: s.MaxIterations, wantsBias: s.Criterion == infer.Average,
		rounding: unit*float64(m.Base.Survey().MostOutcomes+8) + m.rounding, room: RoomForFactors(m.Tabular, s)}
	if j.shaping = m.noise; rule.Discount == 1 && m.rounding == 0 {
		j.shaping = noiseOf(m.Base)
	}
	for state, chance := range m.Initial {
		if chance > 0 {
			if j.starts, j.chances = append(j.starts, int32(state)), append(j.chances, chance); len(j.starts) > fewStarts {
				j.starts, j.chances = nil, m.Initial
				break
			}
		}
	}
	return j
}

// fewStarts is the most for which listing them is cheaper than reading every state.
const fewStarts = 1024

// run calls solve, and completes the answer whether or not that finishes.
func (j *job) run(solve func()) {
	answer, result := j.answer, &j.answer.Result
	if !j.meter.Run(solve) {
		result.Stop, result.Detail = infer.Interrupted(j.meter.Context()), ""
	}
	if j.progress != nil {
		j.take(j.progress())
	}
	if answer.V == nil {
		answer.V = make([]float64, j.model.States.Count+1)
	}
	if answer.Gain == nil && j.settings.Criterion == infer.Average {
		answer.Gain = make([]float64, len(answer.V))
	}
	result.Exact = result.Exact || result.Stop == infer.Converged
	result.Lower, result.Upper = j.known()
	if result.Value != nil && result.Stop != infer.Unbounded {
		*result.Value = min(max(*result.Value, j.lower), j.upper)
	}
	result.Iterations, result.Method = int(j.rounds.Load()), method(j.methods.Load()).String()
}

// complete runs the whole job.
func (j *job) complete(warm []float64) error {
	j.run(func() {
		j.meter.Check()
		j.solve(warm)
	})
	if j.overflowed.Load() {
		return infer.ErrOverflow
	}
	return nil
}

// take makes some values the answer's, or under the average criterion its gains, and returns the objective.
func (j *job) take(values []value) (total value) {
	j.progress = nil
	if total = j.publish(values); !math.IsNaN(total.estimate) { // as when the start mixes both infinities
		j.answer.Result.Value = new(total.estimate)
	}
	if j.settings.Criterion == infer.Average {
		j.answer.Gain = estimates(values)
	} else {
		j.answer.V = estimates(values)
	}
	return total
}

func estimates(values []value) []float64 {
	v := huge.Make[float64](len(values))
	for s := range values {
		v[s] = values[s].estimate
	}
	return v
}

// publish reports the bounds that some values put on the objective, and returns that.
func (j *job) publish(values []value) value {
	lower := j.objective(func(s int32) float64 { return values[s].lower() }, nil).lower()
	upper := j.objective(func(s int32) float64 { return values[s].upper() }, nil).upper()
	total := j.objective(func(s int32) float64 { return values[s].estimate }, nil)
	if j.mayGamble && (upper == -infinity || hasBothInfinities(values)) {
		upper = infinity
	}
	j.proveBetween(lower, upper)
	if finite(total.estimate) {
		total = between(lower, total.estimate, upper)
	}
	return total
}

// objective reduces the states' values under the initial distribution. all, unless nil, lists them already.
func (j *job) objective(of func(s int32) float64, all []float64) value {
	x := all
	if j.starts != nil || all == nil {
		j.scratch = huge.Resize(j.scratch, len(j.chances))
		x = j.scratch
		for i := range x {
			if s := int32(i); j.starts != nil {
				x[i] = of(j.starts[i])
			} else if j.chances[i] > 0 {
				x[i] = of(s)
			}
		}
	}
	x = x[:len(j.chances)]
	total := j.ownRule.Reduce(j.chances, x)
	if !finite(total) || len(x) == 1 {
		return exactly(total)
	}
	size := bellman.FiniteRange(x)
	if j.ownRule.Outcomes == bellman.Mean && (size.Min >= 0 || size.Max <= 0) {
		size = bellman.Range{}
	}
	off := j.ownRule.ReduceError(max(size.Magnitude(), math.Abs(total)))
	return value{total, off, off}
}

func (j *job) prove(total value) { j.proveBetween(total.lower(), total.upper()) }

// proveBetween records and reports bounds on the objective. A NaN is no bound.
func (j *job) proveBetween(lower, upper float64) {
	j.lower, j.upper = greater(j.lower, lower), -greater(-j.upper, -upper)
	if j.settings.Progress != nil {
		lower, upper := j.known()
		j.settings.Report(infer.Progress{Phase: "solve", Iteration: int(j.rounds.Load()), Lower: lower, Upper: upper})
	}
}

// known returns the bounds, leaving out one that says nothing. An infinite one says something when the other agrees.
func (j *job) known() (lower, upper *float64) {
	if finite(j.lower) || j.lower == j.upper {
		lower = new(j.lower)
	}
	if finite(j.upper) || j.lower == j.upper {
		upper = new(j.upper)
	}
	return lower, upper
}
