package stationary

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// shape is a family of problems. size scales its length, and is 1 for benchmarks.
type shape struct {
	name     string
	settings *infer.Settings
	build    func(rng *rand.Rand, size float64) *mdp.Tabular
}

func shapes() []shape {
	random := func(states, actions, successors int, leak float64) func(*rand.Rand, float64) *mdp.Tabular {
		return func(rng *rand.Rand, size float64) *mdp.Tabular {
			return garnet(rng, max(60, int(size*size*float64(states))), actions, successors, leak)
		}
	}
	square := func(goal, slip float64) func(*rand.Rand, float64) *mdp.Tabular {
		return func(rng *rand.Rand, size float64) *mdp.Tabular {
			side := int(300 * size)
			return grid(rng, side, int(goal*float64(side*side)), slip)
		}
	}
	ice := func(holes float64) func(*rand.Rand, float64) *mdp.Tabular {
		return func(rng *rand.Rand, size float64) *mdp.Tabular { return lake(rng, 12+int(88*size), holes) }
	}
	sized := func(build func(int) *mdp.Tabular, states float64) func(*rand.Rand, float64) *mdp.Tabular {
		return func(_ *rand.Rand, size float64) *mdp.Tabular { return build(max(60, int(size*size*states))) }
	}
	seededSized := func(build func(*rand.Rand, int) *mdp.Tabular) func(*rand.Rand, float64) *mdp.Tabular {
		return func(rng *rand.Rand, size float64) *mdp.Tabular { return build(rng, 100*int(size*size*1000)) }
	}
	return []shape{
		{"random", planning(0.99), random(100_000, 8, 8, 0)},
		{"grid", planning(0.999), square(0, 0.1)},
		{"inventory", planning(0.99), sized(inventory, 300)},
		{"queue", planning(0.9999), sized(service, 100_000)},

		{"random-leaky", planning(0.999), random(100_000, 8, 8, 0.001)},
		{"random-total", planning(1), random(100_000, 8, 8, 0.001)},
		{"random-average", averaging(), random(100_000, 8, 8, 0)},
		{"random-maxent", kind(infer.MaxEnt, 1, 0.99), random(100_000, 8, 8, 0)},
		{"random-map", kind(infer.MAP, 1, 0.99), random(100_000, 8, 8, 0)},
		{"two-successors", planning(0.999), random(100_000, 4, 2, 0)},
		{"deterministic", planning(0.999), random(100_000, 4, 1, 0)},
		{"deterministic-average", averaging(), random(100_000, 4, 1, 0)},
		{"one-action", planning(0.999), random(100_000, 1, 3, 0)},
		{"many-actions", planning(0.999), random(300, 2000, 4, 0)},
		{"dense", planning(0.999), random(1000, 4, 1000, 0)},
		{"grid-inner-goal", planning(0.999), square(0.7015, 0.1)},
		{"grid-icy", planning(0.999), square(0, 0.33)},
		{"grid-dry", planning(0.999), square(0, 0)},
		{"grid-total", planning(1), square(0, 0.1)},
		{"grid-average", averaging(), square(0, 0.1)},
		{"grid-maxent", kind(infer.MaxEnt, 0.1, 0.999), square(0, 0.1)},
		{"grid-averse", kind(infer.Planning, -0.05, 0.999), square(0, 0.1)},
		{"grid-averse-total", kind(infer.Planning, -0.05, 1), square(0, 0.1)},
		{"grid-marginal-total", kind(infer.MarginalUniform, 1, 1), square(0, 0.1)},
		{"lake", planning(0.999), ice(0.05)},
		{"lake-total", planning(1), ice(0.05)},
		{"thin-lake-total", planning(1), ice(0.15)},
		{"inventory-average", averaging(), sized(inventory, 300)},
		{"queue-average", averaging(), sized(service, 100_000)},
		{"river", planning(0.9999), sized(river, 20_000)},
		{"river-average", averaging(), sized(river, 20_000)},
		{"forest", planning(0.9999), sized(forest, 100_000)},
		{"replacement", planning(0.9999), sized(replacement, 20_000)},
		{"replacement-average", averaging(), sized(replacement, 20_000)},

		{"rare-exit-total", planning(1), random(100_000, 2, 3, 1e-5)},
		{"corridor-total", planning(1), sized(corridor, 100_000)},
		{"ruin-total", planning(1), sized(ruin, 100_000)},
		{"gambler-total", planning(1), sized(gambler, 4000)},
		{"free-cycles-total", planning(1), seededSized(freeCycles)},
		{"ladder-total", planning(1), sized(ladder, 100_000)},
		{"periodic-average", averaging(), seededSized(periodic)},
		{"multichain-average", averaging(), seededSized(multichain)},
		{"meadow-average", averaging(), seededSized(meadow)},
	}
}

// counted solves m, without evaluating the policy, and returns the job with its count of work.
func counted(ctx context.Context, m *mdp.Tabular, s *infer.Settings, warm []float64) *job {
	j := newJob(meter.New(ctx), source{Tabular: m}, s, bellman.RuleFor(m, s))
	j.run(func() { j.solve(warm) })
	return j
}

// passes is the work of a job in full sweeps of its model.
func passes(j *job) float64 {
	return float64(j.meter.Work) / float64(len(j.model.Base.Next)+len(j.model.Base.Action))
}

func BenchmarkSolve(b *testing.B) {
	for _, shape := range shapes() {
		b.Run(shape.name, func(b *testing.B) {
			m := shape.build(rand.New(rand.NewPCG(1, 1)), 1)
			b.ReportAllocs()
			var j *job
			for b.Loop() {
				j = counted(b.Context(), m, shape.settings, nil)
			}
			b.ReportMetric(passes(j), "passes")
			b.ReportMetric(float64(j.answer.Result.Iterations), "iterations")
		})
	}
}
