package factored

import (
	"cmp"
	"context"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// draws reports whether a job's policy is random.
func draws(r *infer.Result) bool {
	return r.Draws || r.Method == string(random) || r.Inference.Traits().Soft
}

// simulate plays the policy that the settings name.
func simulate(ctx context.Context, m *mdp.Factored, s *infer.Settings) (infer.Solution, error) {
	sim := newSimulator(m.Weighed(s.Weights), s)
	if s.Record {
		sim.recorder = newRecorder(m, sim.Run)
	}
	if s.Task == infer.Evaluate {
		sim.countFeatures(m)
	}
	switch source := ownSolution(s.Policy.Solution); {
	case source != nil:
		sim.policy, sim.stationary = source.act, source.settings.Horizon == infer.Infinite
		sim.chancy = sim.chancy || draws(source.result)
		sim.budget = cmp.Or(s.StepTimeLimit, source.settings.StepTimeLimit)
		if source.exact == nil || source.settings.Inference == infer.MMAP {
			sim.budget = cmp.Or(sim.budget, min(defaultStepTime, sim.affordable(ctx)))
		} else {
			sim.abreast = 256 // a soft policy derives each step's Q once for them all
		}
	case s.Policy.Solution != nil || s.Policy.Rule != nil:
		sim.policy, sim.budget = tabulated(m, s.Policy), s.StepTimeLimit
		sim.chancy = sim.chancy || s.Policy.Solution != nil && draws(s.Policy.Solution.Result())
	case s.Policy.Noop:
		noop := m.Noop()
		sim.policy = func(context.Context, decision) (mdp.Action, error) { return noop, nil }
	default:
		sim.policy, sim.chancy = baseline{draws: true}.on(m).act, true
	}
	result, err := sim.run(ctx)
	if err != nil {
		return nil, err
	} else if s.Record {
		return sim.recorder.recording(m, result), nil
	}
	return infer.Summary(result), nil
}
