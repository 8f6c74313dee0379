package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// plainWorld has noisy rewards that differ little, a habit of coin flips and no end.
func plainWorld(rng *rand.Rand, states, actions int, noise float64) *world {
	return newWorld(states, actions, 0.9, func(_, _ int, p []float64) (float64, float64, float64) {
		scatter(rng, p, 6, 0)
		return 0.3 * rng.NormFloat64(), noise, 1
	})
}

// holds returns 1 if a job on the log has the truth in its interval. It solves if policy is nil, and then asks for that policy's truth.
func (w *world) holds(t *testing.T, log *mdp.Tabular, policy [][]float64, truth func([][]float64) float64) float64 {
	problem := infer.Request{Discount: &w.discount}
	if policy != nil {
		problem.Task, problem.Policy = infer.Evaluate, &infer.Policy{Probabilities: slices.Concat(policy...)}
	}
	sol := run(t, log, problem)
	if policy == nil {
		policy = w.policy(t, sol)
	}
	ends, earned := sol.Result().ExpectedReturnInterval, truth(policy)
	return indicator(ends[0] <= earned && earned <= ends[1])
}

// Half of the customers are of another kind, for the whole of their episodes, and the state does not show it.
func TestALogsIntervalAllowsForCustomersWhoDiffer(t *testing.T) {
	const trials, episodes = 40, 60
	for name, extra := range map[string][2]float64{"they spend more": {2, 2}, "an action suits them": {0, 3}} {
		var evaluated, solved float64
		for trial := range uint64(trials) {
			w, other := plainWorld(rand.New(rand.NewPCG(trial, 1)), 6, 2, 1), plainWorld(rand.New(rand.NewPCG(trial, 1)), 6, 2, 1)
			for _, rewards := range other.r {
				floats.Add(rewards, extra[:])
			}
			rng, steps := rand.New(rand.NewPCG(trial, 2)), []mdp.Step(nil)
			for episode := range int64(episodes) {
				for _, step := range []*world{w, other}[rng.IntN(2)].record(rng, 1) {
					step.Episode = episode
					steps = append(steps, step)
				}
			}
			log, truth := w.log(steps), func(policy [][]float64) float64 { return (w.earns(policy) + other.earns(policy)) / 2 }
			evaluated, solved = evaluated+w.holds(t, log, w.habit, truth), solved+w.holds(t, log, nil, truth)
		}
		if min(evaluated, solved) < 0.85*trials {
			t.Errorf("%s: of %d intervals, %v held for evaluate and %v for solve", name, trials, evaluated, solved)
		}
	}
}

// With the rewards' signs turned, the counts' optimum is the policy that did worst.
func TestALogsIntervalAllowsForBadLuck(t *testing.T) {
	const trials = 20
	var held float64
	for trial := range uint64(trials) {
		rng := rand.New(rand.NewPCG(trial, 3))
		w := plainWorld(rng, 30, 4, 2)
		steps := w.record(rng, 40)
		log := w.log(steps)
		for _, step := range steps {
			step.Values[0] *= -1
		}
		held += w.holds(t, log, w.usualRule(steps, 1), w.earns)
	}
	if held < 0.85*trials {
		t.Errorf("%v of %d intervals held", held, trials)
	}
}

// Actions differ much and rewards have no noise, so blending a pair with its state's others costs more than chance does.
func TestALogsIntervalAllowsForItsOwnBlending(t *testing.T) {
	const trials = 40
	var evaluated, solved float64
	for trial := range uint64(trials) {
		rng := rand.New(rand.NewPCG(trial, 4))
		w := newWorld(5, 3, 0.9, func(_, _ int, p []float64) (float64, float64, float64) {
			scatter(rng, p, 5, 0)
			return rng.NormFloat64(), 0, 1
		})
		log := w.log(w.record(rng, 6))
		evaluated, solved = evaluated+w.holds(t, log, w.best(nil), w.earns), solved+w.holds(t, log, nil, w.earns)
	}
	if min(evaluated, solved) < 0.9*trials {
		t.Errorf("of %d intervals, %v held for evaluate and %v for solve", trials, evaluated, solved)
	}
}

// A toss decides whether a customer pays 1 for ever or nothing, so the gain has the standard error of 400 tosses.
func TestALogsGainIsAsUnsureAsTheStepsThatDecideIt(t *testing.T) {
	tossed := logOf(t, 3, 1, mdp.LogForm{Next: true, Count: true}, seen(200, 0, 0, 1, 0), seen(200, 0, 0, 2, 0), seen(999, 1, 0, 1, 1), seen(999, 2, 0, 2, 0))
	tossed.Initial, tossed.Log.Starts = []float64{1, 0, 0}, 0
	begun := logOf(t, 2, 1, mdp.LogForm{Next: true, Count: true}, seen(200, 0, 0, 0, 1), seen(200, 1, 0, 1, 0))
	for _, log := range []*mdp.Tabular{tossed, begun} {
		r := run(t, log, infer.Request{Task: infer.Evaluate, Criterion: infer.Average, Options: infer.Options{Policy: &infer.Policy{Random: true}}}).Result()
		sameDigits(t, "the gain", *r.ExpectedReturn, 0.5, 1e-6)
		sameDigits(t, "its standard error", *r.ExpectedReturnStderr, 0.025, 0.01)
	}
}
