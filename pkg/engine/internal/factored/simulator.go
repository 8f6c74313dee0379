package factored

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/categorical"
	"github.com/inferplan/inferplan/internal/dynamics"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/internal/simulation"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// longestEpisode is where an episode with no horizon is cut, unless a discount or MaxIterations ends it.
const longestEpisode = 1000

// policy chooses an action. The simulator sets the decision's state, t and rng.
type policy func(context.Context, decision) (mdp.Action, error)

// simulator plays episodes. Each has one random stream for the model and another for the policy, so that
// policies meet the same luck.
type simulator struct {
	*simulation.Run
	model    *mdp.Factored
	settings *infer.Settings
	stepper  *dynamics.Stepper
	chancy   bool // the start or the policy is drawn at random

	policy     policy
	stationary bool          // the policy is the same at every step
	budget     time.Duration // for each decision
	abreast    int           // how many episodes go step by step together
	observe    func(t int, state mdp.State, action mdp.Action)
	recorder   *recorder
	features   *featureTotals

	stakes  simulation.Stakes
	totals  []float64     // of the first episodes, for a trial
	gambled bool          // chance had a part in some of those
	took    time.Duration // to play all so far
	steps   int           // in that time
}

type episode struct {
	simulation.Episode
	state        mdp.State
	luck, choice *rand.Rand
	number       int
	rows         []float64 // for the recorder
	features     []float64 // their discounted sums
}

func newSimulator(m *mdp.Factored, s *infer.Settings) *simulator {
	var stakes simulation.Stakes
	for _, r := range structure.Ranges(m, slices.Concat(m.Rewards, m.TerminalRewards)) {
		stakes.Size += max(-r.Lo, r.Hi)
		stakes.Fixed += max(r.Lo, -r.Hi, 0)
	}
	return &simulator{
		Run: simulation.New(s, stakes, longestEpisode), model: m, settings: s, stepper: dynamics.NewStepper(m),
		chancy: spread(m), abreast: 1, stakes: stakes,
	}
}

// forTrial returns a simulator of a draft's policy, with no time to think, that shares this one's stepper.
func (sim *simulator) forTrial(draft *solution) *simulator {
	s := *sim.settings
	s.Seed, s.Episodes, s.MaxIterations = s.Seed^trialSeed, trialEpisodes, 0
	own := &simulator{
		Run: simulation.New(&s, sim.stakes, longestEpisode), model: sim.model, settings: &s, stepper: sim.stepper, stakes: sim.stakes,
		chancy: sim.chancy || draws(draft.result), policy: draft.act, stationary: s.Horizon == infer.Infinite, budget: 1, abreast: 1,
	}
	own.Shorten(fadedWeight)
	return own
}

// pace returns how long an episode takes, or at least how long the first has taken.
func (sim *simulator) pace() time.Duration { return sim.took / time.Duration(max(1, sim.Count)) }

// forecast is pace, with a first episode that is unfinished taken to go on as it began.
func (sim *simulator) forecast() time.Duration {
	if sim.Count > 0 || sim.steps == 0 {
		return sim.pace()
	}
	return sim.took / time.Duration(sim.steps) * time.Duration(sim.UsualSteps())
}

// affordable returns the budget of a decision at which all the episodes fit into the time that ctx has left.
func (sim *simulator) affordable(ctx context.Context) time.Duration {
	const planningShare = 0.7 // the rest is for the steps themselves, and for decisions that overrun
	return max(1, time.Duration(planningShare*float64(remaining(ctx))/float64(sim.settings.Episodes)/float64(max(1, sim.UsualSteps()))))
}

// run plays the episodes, or as many as there is time for.
func (sim *simulator) run(ctx context.Context) (*infer.Result, error) {
	if err := sim.playUpTo(ctx, sim.settings.Episodes); err != nil {
		return nil, err
	}
	r := sim.Result(stopOf(ctx))
	sim.reportFeatures(r)
	return r, nil
}

// playUpTo plays on until there are so many episodes, or ctx ends.
func (sim *simulator) playUpTo(ctx context.Context, count int) error {
	s, began := sim.settings, time.Now()
	defer func() { sim.took += time.Since(began) }()
	for sim.Count < count && ctx.Err() == nil {
		episodes := make([]episode, min(sim.abreast, count-sim.Count))
		for i := range episodes {
			number := sim.Count + i
			episodes[i] = episode{simulation.Episode{Chancy: sim.chancy}, sim.model.Initial(), infer.EpisodeRand(s.Seed, number), infer.EpisodeRand(^s.Seed, number), number, nil, nil}
			if err := sim.drawStart(&episodes[i]); err != nil {
				return err
			}
		}
		if err := sim.play(ctx, episodes); interrupted(err) {
			break
		} else if err != nil {
			return err
		}
		for _, e := range episodes {
			if total := sim.Add(e.Episode); sim.Count <= longestTrial {
				sim.totals, sim.gambled = append(sim.totals, total), sim.gambled || e.Chancy
			}
			if sim.recorder != nil {
				sim.recorder.rows = append(sim.recorder.rows, e.rows...)
			}
			if e.features != nil {
				floats.Add(sim.features.sums, e.features)
			}
		}
		sim.Report()
	}
	return nil
}

// drawStart draws an episode's first state, where there is a choice, from those that allow an action.
func (sim *simulator) drawStart(e *episode) error {
	const tries = 100_000
	if !spread(sim.model) {
		return nil
	}
	for range tries {
		for j, chances := range sim.model.Grid.Start {
			e.state[j] = categorical.Quantile(chances, e.luck.Float64())
		}
		if sim.stepper.Find(e.state, sim.model.Noop()) {
			return nil
		}
	}
	return mdp.Invalidf("initial: none of %d states that were drawn allows an action", tries)
}

func (sim *simulator) play(ctx context.Context, episodes []episode) error {
	s, weight, next := sim.settings, 1.0, sim.model.Initial()
	for t := 0; t < sim.Steps && slices.ContainsFunc(episodes, func(e episode) bool { return !e.Ended }); t++ {
		for i := range episodes {
			if e := &episodes[i]; !e.Ended {
				if err := sim.step(ctx, e, t, weight, next); err != nil {
					return err
				}
			}
		}
		weight *= s.Discount
	}
	for i := range episodes {
		e := &episodes[i]
		if e.Ended = e.Ended || s.Horizon != infer.Infinite; e.Decisions == s.Horizon {
			e.Total += weight * sim.stepper.Terminal(e.state)
		}
		if math.IsNaN(e.Total) || math.IsInf(e.Total, 1) {
			return mdp.Invalidf("reward: an episode earned %v, and rewards must be finite", e.Total)
		}
	}
	return nil
}

// step makes one decision of an episode. An action that is not allowed is worth -Inf.
func (sim *simulator) step(ctx context.Context, e *episode, t int, weight float64, next mdp.State) error {
	d := decision{state: e.state, t: t, budget: sim.budget, rng: e.choice}
	if sim.stationary {
		d.t = 0
	}
	action, err := sim.policy(ctx, d)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if !sim.stepper.Allowed(e.state, action) {
		e.Total, e.Ended = math.Inf(-1), true
		return nil
	}
	if sim.observe != nil {
		sim.observe(t, e.state, action)
	}
	reward := sim.stepper.Sample(e.state, action, e.luck, next)
	if sim.recorder != nil {
		if err := sim.recorder.step(e, t, action, next, reward); err != nil {
			return err
		}
	}
	if sim.features != nil {
		sim.features.add(e, weight, action)
	}
	e.Total, e.Chancy = e.Total+weight*reward, e.Chancy || sim.stepper.Gambled
	e.Decisions++
	sim.steps++
	weight *= sim.settings.Discount
	counting := sim.features != nil && weight > fadedWeight // a feature may go on where the rewards cannot
	e.Ended = math.IsInf(e.Total, -1) || !counting && sim.Faded(weight, e.Total)
	copy(e.state, next)
	return nil
}
