package factored

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/simulation"
)

// conclude measures the winner on episodes that had no part in choosing it, and makes it the standing answer, unless
// it has less to show than the last. Only in the last round has a decision time to think.
func (c *contest) conclude(ctx context.Context, winner *entrant, last bool) error {
	draft := winner.draft
	answer := &solution{model: draft.model, settings: new(*draft.settings), result: new(*draft.result), kept: draft.kept, guide: draft.guide}
	r, seen := answer.result, newTally(answer.model)
	r.Upper, r.Value, r.Detail = c.upper(), nil, winner.remark
	if answer.planner.Set(draft.planner.Peek()); last {
		answer.settings.Progress = c.settings.Progress
	} else {
		answer.settings.StepTimeLimit = 1
	}
	if winner.remark != "" { // it needs its time to think more than it needs many episodes
		answer.settings.Episodes = min(answer.settings.Episodes, simulation.LeastEpisodes)
	}
	if err := answer.play(ctx, seen.add); err != nil {
		return err
	}
	if !draft.tables.Made() {
		answer.tables.Set(seen.tables(answer.planner.Peek()))
	} else {
		answer.tables.Set(draft.tables.Peek().agreeingWith(r.Value))
	}
	c.report(r)
	if c.standing == nil || r.ExpectedReturn != nil || r.Episodes >= c.standing.result.Episodes ||
		last && r.Episodes > 0 && infer.Interrupted(ctx) != infer.Cancelled {
		c.standing = answer
	}
	return nil
}

// concludeLast measures the best entrant. If a short trial had missed that another is clearly better, it takes a moment
// more to measure that one instead.
func (c *contest) concludeLast(ctx context.Context, last bool) error {
	before := c.standing
	if err := c.conclude(ctx, c.best, last); err != nil || c.standing == before {
		return err
	}
	better, earned := c.best, slices.Concat(c.best.totals(), c.standing.measured) // either may hold its one rare reward
	for _, e := range c.entrants {
		if e != c.best && c.best.remark == "" && outearns(e.totals(), earned) && (better == c.best || leads(e.totals(), better.totals(), 0)) {
			better = e
		}
	}
	if better == c.best {
		return nil
	}
	late, cancel := withGrace(ctx, c.settings)
	defer cancel()
	c.best, c.standing, c.optimal = better, nil, false
	return c.conclude(late, better, false)
}

// agreeingWith returns a copy of the tables whose best q is the value.
func (t *tables) agreeingWith(value *float64) *tables {
	if value == nil || len(t.data[tableQ]) == 0 {
		return t
	}
	own, q := *t, slices.Clone(t.data[tableQ])
	floats.AddConst(*value-floats.Max(q), q)
	own.data = maps.Clone(t.data)
	own.data[tableQ] = q
	return &own
}

// report gives r the floor, and what each entrant earned.
func (c *contest) report(r *infer.Result) {
	if r.Floor = c.floor(); slices.ContainsFunc(c.baselines(), (*entrant).unplayed) {
		r.Floor = nil
	}
	for _, e := range c.entrants {
		played := infer.Candidate{Method: string(e.name), Episodes: len(e.totals())}
		switch {
		case errors.Is(e.fault, errNoFleet):
			continue
		case played.Episodes > 0:
			mean, stderr := meanAndStderr(e.totals())
			if played.Mean = &mean; played.Episodes > 1 {
				played.Stderr = &stderr
			}
		case e.draft != nil:
			played.Skipped = "there was no time to play it"
		case e.fault != nil:
			played.Skipped = e.fault.Error()
		default:
			played.Skipped = "it had no policy in the time that it was given"
		}
		r.Candidates = append(r.Candidates, played)
	}
}

// floor returns the best mean return of the baselines that have played, or nil.
func (c *contest) floor() (floor *float64) {
	for _, e := range c.baselines() {
		if len(e.totals()) > 0 {
			mean, _ := meanAndStderr(e.totals())
			floor = new(max(mean, *cmp.Or(floor, &mean)))
		}
	}
	return floor
}

// improvise gives a job that was stopped before it had an answer a moment more, to measure the best policy at hand.
func (c *contest) improvise(ctx context.Context) error {
	if c.best == nil && c.settings.Method == infer.Search { // no trial has shown a baseline to be better
		c.best = c.entrants[0].ifReady()
	}
	tries := 1
	if stopOf(ctx) == infer.Cancelled { // a busy machine may let a moment pass unused, and no limit presses
		tries = 4
	} else if c.best.ifReady() != nil && c.best.played.forecast() > overtime(c.settings) {
		tries = 0
	}
	for _, e := range c.baselines() {
		c.train(ctx, e, slot{})
	}
	for try := 0; c.standing == nil || c.standing.result.Episodes == 0 && try < tries; try++ {
		late, cancel := withGrace(ctx, c.settings)
		if c.best.ifReady() == nil && slices.ContainsFunc(c.baselines(), (*entrant).unplayed) {
			within(late, overtime(c.settings)/4, c.playBaselines)
		}
		err := c.conclude(late, cmp.Or(c.best.ifReady(), leader(c.baselines())), false)
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// publish moves the standing answer into the job's solution.
func (c *contest) publish(ctx context.Context, sol *solution) error {
	if err := c.improvise(ctx); err != nil {
		return err
	}
	answer := c.standing
	sol.result, sol.kept, sol.guide = answer.result, answer.kept, answer.guide
	sol.tables.Set(answer.tables.Peek())
	// A learner that has gone on since it was measured is made again, from what it had learnt then.
	if learner := c.entrants[0]; answer.result.Method != string(learner.name) || learner.draft != nil && slices.Equal(answer.learnt, learner.draft.learnt) {
		sol.planner.Set(answer.planner.Peek())
	}
	r := sol.result
	if r.Upper, r.Stop = c.upper(), stopOf(ctx); c.optimal {
		r.Stop = infer.Converged
		r.Note("the policy's episodes came too near the upper bound for more time to gain much, so the job ended early")
	}
	if r.ExpectedReturnStderr != nil { // the bound may have fallen since
		sol.capReturn()
		r.Value = r.ExpectedReturn
	}
	if (r.Method == string(noop) || r.Method == string(random)) && r.Value != nil && r.Floor != nil { // two samples of it would differ by luck alone
		r.Floor = r.Value
	}
	if asked := string(c.settings.Method); c.settings.Method != infer.Auto && r.Method != asked {
		r.Note("method " + asked + " had no policy in time that earns as much as " + r.Method + ", so that stands in for it")
	}
	return nil
}

// stateGap sets how much of the way from the floor to the upper bound is left, or says why that is not known.
func stateGap(r *infer.Result) {
	switch {
	case r.Floor == nil:
		r.Note("a floor and a gap need an episode each of noop and of random play, and there was no time for both")
	case r.Upper == nil || r.ExpectedReturn == nil:
		r.Note("a gap needs an upper bound and an expected return")
	case *r.Upper-*r.ExpectedReturn <= infer.DefaultTolerance*max(*r.Upper-*r.Floor, 1e-3):
		r.Gap = new(0.0)
	case *r.Upper <= *r.Floor:
		r.Note("the floor has reached the upper bound, so there is no gap to take a share of")
	default:
		r.Gap = new((*r.Upper - *r.ExpectedReturn) / (*r.Upper - *r.Floor))
	}
}

// explain completes an approximate result with its gap, and the reason for each figure that it lacks.
func (sol *solution) explain() {
	s, r := sol.settings, sol.result
	if r.Upper == nil && s.Horizon == infer.Infinite && s.Discount == 1 && s.Criterion != infer.Average {
		r.Note("no upper bound was proven, since rewards may add up for ever")
	} else if r.Upper == nil {
		r.Note("no upper bound was proven, since none was found for the reward")
	}
	switch {
	case r.Value != nil:
	case seeksReturn(s) || r.Iterations > 0 && (s.Horizon == infer.Infinite || spread(sol.model)):
		r.Note("there is no value, since no episode was played to its end and the method has no estimate of the whole problem")
	default:
		r.Note("there is no value, since the method stopped before it had an estimate")
	}
	if seeksReturn(s) {
		stateGap(r)
	}
}
