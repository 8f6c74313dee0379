package tabular

import (
	"context"
	"math"
	"math/rand/v2"
	"sort"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/categorical"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/simulation"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// simulator plays episodes. Each has a random stream of its own, so the threads do not matter.
type simulator struct {
	*simulation.Run
	model    *mdp.Tabular
	settings *infer.Settings
	start    []float64    // the initial distribution, cumulative
	room     atomic.Int64 // the numbers that may still be recorded
}

// longestEpisode is where an undiscounted episode with no horizon is cut, unless MaxIterations says.
const longestEpisode = 100_000

func simulate(ctx context.Context, m *mdp.Tabular, s *infer.Settings) (infer.Solution, error) {
	const batch, episodesPerChunk = 1 << 12, 16
	sim := &simulator{Run: newRun(m, s), model: m, settings: s, start: floats.CumSum(make([]float64, len(m.Initial)), m.Initial)}
	sim.room.Store(recordingRoom(m, s))
	p := requested(m, s, func(source *solution) policy { return source.reactivePolicy(ctx, s.StepTimeLimit) })
	deciders := make([]decider, par.Workers())
	for i := range deciders {
		deciders[i] = p()
	}
	episodes, played := make([]simulation.Episode, min(batch, s.Episodes)), make([]bool, batch)
	rows, recorded := make([][]float64, len(episodes)), []float64{}
	for sim.Count < s.Episodes && ctx.Err() == nil {
		n := min(batch, s.Episodes-sim.Count)
		par.For(n, episodesPerChunk, func(worker, lo, hi int) {
			for i := lo; i < hi; i++ {
				episodes[i], played[i] = sim.play(ctx, deciders[worker], sim.Count+i, &rows[i])
			}
		})
		if sim.room.Load() < 0 {
			return nil, simulation.Overflow(recordingRoom(m, s) / int64(simulation.RowWidth(m.Features)))
		}
		for i := 0; i < n && played[i]; i++ {
			sim.Add(episodes[i])
			recorded, rows[i] = append(recorded, rows[i]...), nil
		}
		sim.Report()
	}
	result := sim.Result(infer.Interrupted(ctx))
	if s.Record {
		return newRecording(m, result, recorded), nil
	}
	return infer.Summary(result), nil
}

func newRun(m *mdp.Tabular, s *infer.Settings) *simulation.Run {
	return simulation.New(s, simulation.Stakes{Size: stake(m)}, longestEpisode)
}

// stake bounds the size of a step's reward and the terminal reward together.
func stake(m *mdp.Tabular) (most float64) {
	for _, g := range m.Stages() {
		most = max(most, g.Survey().Reward+g.Survey().Bonus)
	}
	return most + bellman.RangeOf(m.Terminal).Magnitude()
}

// play returns false if ctx ends first, or the room for its rows.
func (sim *simulator) play(ctx context.Context, decide decider, number int, rows *[]float64) (simulation.Episode, bool) {
	m, stationary := sim.model, sim.settings.Horizon == infer.Infinite
	rng := infer.EpisodeRand(sim.settings.Seed, number)
	u := rng.Float64() * sim.start[len(sim.start)-1]
	s := sort.Search(len(sim.start)-1, func(i int) bool { return sim.start[i] > u })
	e, weight := simulation.Episode{Chancy: m.Initial[s] < 1}, 1.0
	for t := 0; t < sim.Steps && !e.Ended; t++ {
		g, lo, hi := m.Pairs(t, s)
		if lo == hi {
			e.Total, e.Ended = e.Total+weight*m.Terminal[s], true
			break
		}
		policy := decide(t, s)
		if ctx.Err() != nil {
			return e, false
		}
		pair, ok := drawAllowed(rng, policy)
		if !ok {
			e.Total, e.Ended = math.Inf(-1), true
			break
		}
		from, to := g.Outcomes(lo + pair)
		outcome, reward := from+int(categorical.Quantile(g.Prob[from:to], rng.Float64())), g.Reward[lo+pair]
		if g.Bonus != nil {
			reward += g.Bonus[outcome]
		}
		if sim.settings.Record {
			if *rows = sim.recordStep(*rows, number, t, s, g, lo+pair, outcome, reward); sim.room.Add(-int64(simulation.RowWidth(m.Features))) < 0 {
				return e, false
			}
		}
		next := int(g.Next[outcome])
		e.Total, e.Decisions, e.Chancy = e.Total+weight*reward, e.Decisions+1, e.Chancy || to-from > 1 || policy[pair] < 1
		weight *= sim.settings.Discount
		e.Ended = next == m.States.Count || stationary && (next == s && absorbs(g, lo, policy, s) || sim.Faded(weight, e.Total))
		s = next
	}
	if !stationary && !e.Ended {
		e.Total, e.Ended = e.Total+weight*m.Terminal[s], true
	}
	return e, true
}

// drawAllowed draws from a decider's answer, and reports false if it drew an action that is barred.
func drawAllowed(rng *rand.Rand, policy []float64) (int, bool) {
	if sum := floats.Sum(policy); sum < 1-barredMass {
		if rng.Float64() >= sum {
			return 0, false
		}
		floats.Scale(1/sum, policy)
	}
	return int(categorical.Quantile(policy, rng.Float64())), true
}

// absorbs reports whether policy, over the pairs from lo, stays in state s for ever and earns nothing.
func absorbs(g *mdp.Stage, lo int, policy []float64, s int) bool {
	for i, chance := range policy {
		if from, to := g.Outcomes(lo + i); chance > 0 && (to-from > 1 || int(g.Next[from]) != s || g.Mean[lo+i] != 0) {
			return false
		}
	}
	return true
}
