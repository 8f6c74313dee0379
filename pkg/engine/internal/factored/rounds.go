package factored

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/simulation"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Each share is of a round. They are set by judgement: learning wins most models, so it has all that the rest leave.
const (
	floorShare      = 0.02
	proofShare      = 0.2
	idleProofShare  = 0.35 // once learning has levelled off, or where the proof has a core of its own
	rivalShare      = 0.1  // for each rival that is not settled
	hopefulShare    = 0.25 // for one that leads, or where learning has yet to leave the floor
	trialShare      = 0.05
	thinkingShare   = 0.15 // for the last look at a learner that trails
	measureShare    = 0.08
	mostPlayedShare = 0.4 // to which trial and measure grow where episodes are slow
)

// firstRound is how soon a job has something to return. Shorter rounds would be spent on compiling.
const firstRound = 250 * time.Millisecond

// shortestLast is the time that is not worth splitting further: the rivals and the proofs start again in each round.
const shortestLast = 3 * time.Second

// contest seeks the best expected return in rounds that grow. Each proves, trains, chooses and measures, so a job that
// is stopped at any moment has the whole answer of its last round.
type contest struct {
	model    *mdp.Factored
	settings *infer.Settings
	entrants []*entrant // in the order of the candidates
	prover   *prover
	sim      *simulator // whose stepper all the entrants share

	spent    time.Duration // in the rounds so far
	best     *entrant      // by the last trial
	levelled bool          // the last round's learning gained nothing visible
	standing *solution     // the last round's answer
	optimal  bool          // which is within noise of the bound
}

// newContest enters the baselines and the candidates that suit the job's method.
func newContest(sol *solution) *contest {
	c := &contest{model: sol.model, settings: new(*sol.settings)}
	for _, listed := range candidates {
		e := &entrant{name: listed.name}
		if method := c.settings.Method; method == infer.Auto || method == infer.Search && e.name == method || e.baseline() {
			if e.train = listed.trainer(c.model, c.settings); e.train != nil {
				c.entrants = append(c.entrants, e)
			}
		}
	}
	return c
}

func (c *contest) baselines() []*entrant {
	return c.entrants[slices.IndexFunc(c.entrants, (*entrant).baseline):]
}

// nextLength returns the time for a round. Early ones grow fast, since each has fixed costs. Later ones grow slowly,
// since a cancel loses the one under way.
func (c *contest) nextLength() time.Duration {
	return max(firstRound, min(3*c.spent, infer.DefaultTimeLimit), c.spent/2)
}

// alongside returns a copy of s for an exact solve, in whose reports of progress the contest plays its rounds. So a
// long attempt leaves a policy if it is cancelled. A job that will soon end anyway is left to it.
func (c *contest) alongside(ctx context.Context, s *infer.Settings) *infer.Settings {
	const slowing = 0.2 // the most of the time that the rounds take: more learns sooner, and delays an exact answer
	own, began := *s, time.Now()
	own.Progress = func(p infer.Progress) {
		s.Report(p)
		if length := c.nextLength(); (c.spent+length).Seconds() < slowing*(time.Since(began)+length).Seconds() &&
			remaining(ctx) > infer.DefaultTimeLimit+2*length && !c.optimal {
			_ = c.round(ctx, length, false) // a fault comes up again if the rounds are needed
		}
	}
	return &own
}

// finish plays rounds until ctx ends or the best policy is as good as can be shown, and fills in the solution.
func (c *contest) finish(ctx context.Context, sol *solution) error {
	for last := c.tryPrices(ctx); !last && !c.optimal && ctx.Err() == nil; {
		length, left := c.nextLength(), remaining(ctx)
		if last = left < 2*length || c.spent > 0 && left < shortestLast; last {
			length = left
		}
		if err := c.round(ctx, length, last); err != nil {
			return err
		}
	}
	return c.publish(ctx, sol)
}

// round takes about the given time, or longer if the learner's compiling does.
func (c *contest) round(ctx context.Context, length time.Duration, last bool) error {
	began, learner := time.Now(), c.entrants[0]
	defer func() { c.spent += time.Since(began) }()
	part := func(share float64) time.Duration { return time.Duration(share * float64(length)) }

	within(ctx, part(floorShare), c.playBaselines)
	c.upper()              // which makes the prover
	if par.Workers() > 1 { // these two use one core each
		par.For(2, 1, func(_, i, _ int) {
			if i == 0 {
				c.trainRivals(ctx, length)
			} else {
				within(ctx, part(idleProofShare), c.prove)
			}
		})
	} else {
		share := proofShare
		if c.levelled {
			share = idleProofShare
		}
		within(ctx, part(share), c.prove)
		c.trainRivals(ctx, length)
	}
	thinking := time.Duration(0)
	if last && c.best != nil && c.best != learner {
		thinking = part(thinkingShare)
	}
	trying, measuring := c.playingTimes(length, last)
	before := learner.totals()
	if !learner.settled() && ctx.Err() == nil {
		c.settings.Report(infer.Progress{Phase: "learn", Upper: c.upper()})
		left := time.Since(began) + remaining(ctx)
		at := slot{
			length: max(length-time.Since(began)-trying-thinking-measuring, length/4),
			from:   c.spent.Seconds() / (c.spent + left).Seconds(), to: min(1, (c.spent+length).Seconds()/(c.spent+left).Seconds()),
		}
		within(ctx, remaining(ctx)-trying-thinking-measuring, func(ctx context.Context) { c.train(ctx, learner, at) })
	}
	if learner.out && (c.settings.Method != infer.Auto || !outgrown(learner.fault)) {
		return learner.fault
	} else if ctx.Err() != nil {
		return nil
	}

	within(ctx, trying, func(ctx context.Context) { c.choose(ctx, before) })
	if last && !c.optimal && c.best.ifReady() != nil && c.best != learner {
		within(ctx, remaining(ctx)/3, c.lookAgain) // measuring it would take the rest
	}
	switch {
	case c.best.ifReady() != nil && (last || c.optimal):
		return c.concludeLast(ctx, last)
	case c.best.ifReady() != nil:
		// An early policy may meet a fault of the model that a later one avoids.
		within(ctx, measuring, func(ctx context.Context) { _ = c.conclude(ctx, c.best, false) })
	case last:
		return cmp.Or(learner.fault, c.baselines()[0].fault)
	}
	return nil
}

// within runs a phase for at most the given time.
func within(ctx context.Context, limit time.Duration, phase func(context.Context)) {
	ctx, cancel := meter.Within(ctx, limit)
	defer cancel()
	phase(ctx)
}

// startBaselines gives each baseline its policy, and the one episode without which there is no floor.
func (c *contest) startBaselines(ctx context.Context) {
	for _, e := range c.baselines() {
		c.train(ctx, e, slot{})
		e.play(ctx, 1)
	}
}

// playBaselines plays more of the episodes that the floor rests on.
func (c *contest) playBaselines(ctx context.Context) {
	c.startBaselines(ctx)
	for i, e := range c.baselines() {
		playing, cancel := meter.Portion(ctx, 1/float64(len(c.baselines())-i))
		e.play(playing, trialEpisodes)
		cancel()
	}
}

func (c *contest) prove(ctx context.Context) { c.prover.advance(ctx) }

// upper returns the least bound so far, or nil.
func (c *contest) upper() *float64 {
	if c.prover == nil {
		c.prover = newProver(c.model, c.settings, nil)
	}
	var r infer.Result
	tighten(&r, c.prover.upper)
	for _, e := range c.entrants {
		if e.upper != nil {
			tighten(&r, *e.upper)
		}
	}
	return r.Upper
}

// trainRivals gives each rival its share of a round. One starts again each time, so it waits until it can have much
// longer than before.
func (c *contest) trainRivals(ctx context.Context, length time.Duration) {
	learnt := c.entrants[0].totals()
	stuck := c.spent > 2*firstRound && len(learnt) > 0 && slices.ContainsFunc(c.baselines(), func(e *entrant) bool { return len(e.totals()) > 0 && !leads(learnt, e.totals(), 0) })
	for _, e := range c.entrants[1:] {
		share := rivalShare
		if stuck || e == c.best {
			share = hopefulShare
		}
		if slice := time.Duration(share * float64(length)); !e.baseline() && !e.settled() && slice > 2*e.slice && ctx.Err() == nil {
			within(ctx, slice, func(ctx context.Context) { c.train(ctx, e, slot{}) })
			e.slice = slice
		}
	}
}

// train gives an entrant that is not settled a slice of time. If that leaves a new policy, its episodes begin again.
func (c *contest) train(ctx context.Context, e *entrant, at slot) {
	if e.settled() {
		return
	}
	quiet := *c.settings
	quiet.Progress = nil
	draft := &solution{model: c.model, settings: &quiet, result: &infer.Result{Method: string(e.name), Stop: infer.TimeLimit, Upper: e.upper}}
	switch err := e.train(ctx, draft, at); {
	case err != nil && !interrupted(err):
		e.fault, e.out = err, true
	case err == nil && draft.planner.Made():
		if c.sim == nil {
			c.sim = newSimulator(c.model, &quiet)
		}
		e.draft, e.played = draft, c.sim.forTrial(draft)
	}
	e.upper = draft.result.Upper
}

// playingTimes returns the times to keep for the trial and for measuring its winner. The last round finds time for the
// episodes that an expected return needs, if it can.
func (c *contest) playingTimes(length time.Duration, last bool) (trying, measuring time.Duration) {
	trying, measuring = time.Duration(trialShare*float64(length)), time.Duration(measureShare*float64(length))
	if !last {
		return trying, measuring
	}
	var all, slowest time.Duration
	for _, e := range c.entrants {
		if e.draft != nil && (!e.baseline() || e == c.best) {
			all, slowest = all+e.played.pace(), max(slowest, e.played.pace())
		}
	}
	if c.best != nil && c.best.draft != nil {
		slowest = c.best.played.pace()
	} else if idle := c.baselines()[0]; idle.draft != nil { // whatever wins, there must be time to measure it
		slowest = max(slowest, idle.played.forecast())
	}
	const spare = 1.5 // a policy's pace changes as it learns
	most := mostPlayedShare * float64(length)
	trying = max(trying, min(all*firstHeat, time.Duration(most/4)))
	measuring = max(measuring, min(slowest*time.Duration(c.settings.Episodes), 2*measuring),
		time.Duration(min(spare*float64(slowest*simulation.LeastEpisodes), 3*most/4)))
	return trying, measuring
}

// choose holds the trial, and reads off how the search is going. before is what the learner earned a round ago.
func (c *contest) choose(ctx context.Context, before []float64) {
	learner := c.entrants[0]
	c.best = trial(ctx, c.entrants)
	if asked := c.settings.Method == infer.Search; asked && learner.fault != nil || asked && learner.draft != nil && !leads(c.best.totals(), learner.totals(), clearly) {
		c.best = learner // a job that names it gets its fault, or its policy unless that is clearly worse than none
	}
	if c.best.ifReady() == nil {
		return
	} else if e := c.priced(); !c.best.baseline() && e.holdsOff(c.best.totals()) {
		c.best = e
	}
	c.best.play(ctx, fairSample)
	c.levelled = min(len(before), len(learner.totals())) >= fairSample && !leads(learner.totals(), before, visibly)
	if near, _ := c.nearsBound(); near { // on few episodes that may be luck
		c.best.play(ctx, trialEpisodes)
		near, surely := c.nearsBound()
		c.optimal = near && surely
	}
}

// nearsBound reports whether the best entrant's episodes cannot tell it from the bound, and whether they are precise
// enough for that to mean much.
func (c *contest) nearsBound() (near, surely bool) {
	const precise = 0.01 // of the way from the floor to the bound: more stops sooner, and may leave about this much to gain
	upper, floor := c.upper(), c.floor()
	if c.best.draft == nil || upper == nil || floor == nil || c.settings.ActionPrior != nil {
		return false, false
	}
	r := c.best.played.Result(infer.TimeLimit)
	if r.ExpectedReturnStderr == nil {
		return false, false
	}
	slack, short, stderr := c.settings.ToleranceAt(*upper), *upper-*r.ExpectedReturn, *r.ExpectedReturnStderr
	return short <= slack+2*stderr, max(short, stderr) <= slack+precise*(*upper-*floor)
}
