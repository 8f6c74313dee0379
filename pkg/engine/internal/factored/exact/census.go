package exact

import (
	"context"
	"math/rand/v2"

	"github.com/inferplan/inferplan/internal/dynamics"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// census refuses a model in which idle play alone reaches more states than fit in memory, without listing them or any actions.
// It draws states until two are the same: n draws from among n²/40 states would all differ with a chance of at most e⁻²⁰. Each step's
// draws start from those of the last, so the work is about the square root of the states.
func census(ctx context.Context, m *mdp.Factored, s *infer.Settings, l *layout, start mdp.State) error {
	const sureness, batch = 40, 256
	admit := func(states float64) error {
		return admitBytes(states, states*leastStateBytes, min(s.MemoryLimit, mostMemory))
	}
	all := 1.0
	for _, f := range l.fields {
		all *= float64(f.values)
	}
	if admit(all) == nil || s.ActionPrior != nil { // a prior may rule idle play out
		return nil
	}
	stepper, rng := dynamics.NewStepper(m), rand.New(rand.NewPCG(1, 2))
	stepper.Watch(ctx)
	state, next, before := m.Initial(), m.Initial(), newIndex(l.words)
	before.add(l.pack(start))
	for range surveySteps(s.Horizon) {
		drawn := newIndex(l.words)
		for n := 0; n == drawn.len(); n++ {
			if n%batch == 0 {
				if err := admit(float64(n) * float64(n) / sureness); err != nil {
					return err
				}
			}
			action := m.Noop()
			if l.unpack(before.key(rng.IntN(before.len())), state); ctx.Err() != nil || !stepper.Find(state, action) {
				return ctx.Err()
			}
			stepper.Sample(state, action, rng, next)
			drawn.intern(l.pack(next))
		}
		before = drawn
	}
	return nil
}
