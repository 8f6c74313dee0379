package factored

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// These tests run a contest's phases, which then end by their counts of episodes and not by the clock.

const lotterySteps = 3

// lottery pays 10 for each head of a fair coin, and a tenth of the action's number.
func lottery(t *testing.T) *contest {
	t.Helper()
	d := graphtest.NewDraft(1)
	head, action := d.Variable(2, 0), d.Control(4, 0)
	d.Model.Variables[0].Next = d.Coin(d.Const(0.5))
	d.Model.Rewards = []expr.ID{d.Mul(d.Const(10), head), d.Mul(d.Const(0.1), action)}
	return contestOn(t, d.Build(t), 0)
}

func contestOn(t *testing.T, m *mdp.Factored, seed uint64) *contest {
	t.Helper()
	r := infer.Request{Task: infer.Solve, Horizon: new(lotterySteps), Options: infer.Options{Seed: seed}}
	s, err := r.Resolve(m)
	if err != nil {
		t.Fatal(err)
	}
	return newContest(&solution{model: m, settings: s})
}

type always int32

func (a always) act(context.Context, decision) (mdp.Action, error) { return mdp.Action{int32(a)}, nil }
func (always) bytes() int64                                        { return 0 }

// enter replaces all but the baselines with entrants that always take one action.
func (c *contest) enter(ctx context.Context, actions ...always) {
	var entrants []*entrant
	for _, a := range actions {
		entrants = append(entrants, &entrant{name: infer.Method('a' + rune(a)), train: func(_ context.Context, draft *solution, _ slot) error {
			draft.planner.Set(a)
			return nil
		}})
	}
	c.entrants = slices.Concat(entrants, c.baselines())
	for _, e := range c.entrants {
		c.train(ctx, e, slot{})
	}
}

func TestATrialSeesASmallLeadThroughMuchLuckAndDropsEarly(t *testing.T) {
	c := lottery(t)
	c.enter(t.Context(), 2, 3, 1)
	if winner := trial(t.Context(), c.entrants); winner != c.entrants[1] {
		t.Errorf("%s won", winner.name)
	}
	for _, e := range c.entrants[2:] { // the first is given the chance of a rare reward
		if len(e.totals()) > 2*firstHeat {
			t.Errorf("%s played %d episodes", e.name, len(e.totals()))
		}
	}
}

func TestOfTwoThatPlayAlikeTheEarlierWins(t *testing.T) {
	c := lottery(t)
	c.enter(t.Context(), 3, 3)
	if winner := trial(t.Context(), c.entrants); winner != c.entrants[0] {
		t.Errorf("%s won", winner.name)
	}
}

func TestTheWinnerIsMeasuredOnOtherEpisodesThanChoseIt(t *testing.T) {
	c := lottery(t)
	c.enter(t.Context(), 3)
	c.best = trial(t.Context(), c.entrants)
	c.best.play(t.Context(), trialEpisodes)
	if err := c.concludeLast(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	r := c.standing.result
	if want := 10 + 0.3*lotterySteps; math.Abs(*r.ExpectedReturn-want) > 3**r.ExpectedReturnStderr || slices.Equal(c.standing.measured, c.best.totals()) {
		t.Errorf("measured %v ± %v, want %v; the trial gave %v", *r.ExpectedReturn, *r.ExpectedReturnStderr, want, *r.Candidates[0].Mean)
	}
}

func TestAChoiceThatProvesClearlyWorseIsOverruled(t *testing.T) {
	c := lottery(t)
	c.enter(t.Context(), 0, 3)
	c.best = c.entrants[0] // as after a trial with no time
	c.entrants[1].played.totals = slices.Repeat([]float64{30}, firstHeat)
	if err := c.concludeLast(t.Context(), true); err != nil || c.standing.result.Method != string(c.entrants[1].name) {
		t.Errorf("%+v (%v)", c.standing.result, err)
	}
}

// A search changes one fluent at a time, so only a guide can show it that setting all of them pays.
func TestAGuideLiftsTheSearchAndSurvivesARestore(t *testing.T) {
	const controls = 8
	d := graphtest.NewDraft(controls)
	coin := d.Variable(2, 0)
	d.Model.Variables[0].Next = d.Coin(d.Const(0.5))
	var all []expr.ID
	for range controls {
		all = append(all, d.Control(2, 0))
	}
	jackpot := append(make([]float64, 1<<controls-1), 100)
	d.Model.Rewards = []expr.ID{coin, d.Lookup(jackpot, slices.Repeat([]int32{2}, controls), all...), d.Neg(d.Add(all...))}
	m, r := d.Build(t), infer.Request{Task: infer.Solve, Horizon: new(1), Options: infer.Options{StepTimeLimit: time.Millisecond}}
	s, err := r.Resolve(m)
	if err != nil {
		t.Fatal(err)
	}
	sol := &solution{model: m, settings: s}
	c := newContest(sol)
	c.entrants = slices.DeleteFunc(c.entrants, func(e *entrant) bool { return e.name == infer.Concave })
	for _, e := range c.entrants {
		c.train(t.Context(), e, slot{length: 1, to: 1})
	}
	c.best = c.entrants[1]
	c.best.played.totals = slices.Repeat([]float64{91}, firstHeat) // a shade below what it earns, since a tie keeps the rival
	c.lookAgain(t.Context())
	if err := c.concludeLast(t.Context(), true); err != nil || c.publish(t.Context(), sol) != nil || sol.result.Method != string(infer.Search) {
		t.Fatalf("%+v (%v)", c.standing.result, err)
	}
	restored, err := restore(m, s, sol.Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	actions, err := restored.Act(t.Context(), infer.Query{States: []mdp.State{m.Initial()}, T: new(0), StepTimeLimit: 1})
	if err != nil || slices.Contains(actions[0], 0) {
		t.Errorf("took %v (%v)", actions, err)
	}
}

func TestTheActionTakenLeadsThoseThatTieWithIt(t *testing.T) {
	weighed := func() []infer.Worth {
		return infer.Worths([]float64{0, -1e-14, -2}, func(a int) mdp.Action { return mdp.Action{int32(a)} })
	}
	for taken, want := range []float64{0, 0, -2} {
		if got := takenFirst(weighed(), mdp.Action{int32(taken)}); len(got) != 3 || got[0].Action[0] != int32(taken) || got[0].Value != want {
			t.Errorf("taking %d gives %v", taken, got)
		}
	}
}

func TestAnAnswerThatTheLimitLeftUnplayedIsMeasuredAgain(t *testing.T) {
	c := lottery(t)
	c.enter(t.Context(), 3)
	over, cancel := context.WithDeadline(t.Context(), time.Now().Add(-time.Second))
	defer cancel()
	if err := c.conclude(over, c.entrants[0], true); err != nil || c.standing.result.Episodes != 0 {
		t.Fatal(c.standing, err)
	}
	unplayed := c.standing
	if err := c.improvise(over); err != nil || c.standing == unplayed {
		t.Errorf("%+v (%v)", c.standing.result, err)
	}
}

func TestSearchAloneYieldsOnlyToABaselineThatIsClearlyBetter(t *testing.T) {
	for action, want := range map[always]infer.Method{0: random, 3: "d"} {
		c := lottery(t)
		c.settings.Method = infer.Search
		c.enter(t.Context(), action)
		if c.choose(t.Context(), nil); c.best.name != want {
			t.Errorf("%s was chosen, want %s", c.best.name, want)
		}
	}
}

// A ticket costs 1, and one in 500 wins 5,000. Most short trials see only the cost.
func TestARareRewardIsNotMistakenForALoss(t *testing.T) {
	d := graphtest.NewDraft(1)
	won, buy := d.Variable(2, 0), d.Control(2, 0)
	d.Model.Variables[0].Next = d.Coin(d.Mul(d.Const(0.002), buy))
	d.Model.Rewards = []expr.ID{d.Mul(d.Const(5000), won), d.Neg(buy)}
	m := d.Build(t)
	for seed := range uint64(10) {
		c := contestOn(t, m, seed)
		c.enter(t.Context(), 1)
		c.choose(t.Context(), nil)
		if err := c.concludeLast(t.Context(), true); err != nil || c.best != c.entrants[0] {
			t.Errorf("seed %d: %s won after %d episodes (%v)", seed, c.best.name, len(c.best.totals()), err)
		}
	}
}

func TestTheGraceAfterAShortLimitIsShort(t *testing.T) {
	over, cancel := context.WithDeadline(t.Context(), time.Now().Add(-time.Second))
	defer cancel()
	late, stop := withGrace(over, &infer.Settings{Options: infer.Options{TimeLimit: 100 * time.Millisecond}})
	defer stop()
	if left := remaining(late); left > 5*time.Millisecond {
		t.Errorf("%v more", left)
	}
}

func TestTheFloorNeedsBothBaselines(t *testing.T) {
	c := lottery(t)
	c.enter(t.Context())
	idle, drawing := c.baselines()[0], c.baselines()[1]
	var r infer.Result
	idle.play(t.Context(), trialEpisodes)
	if c.report(&r); r.Floor != nil {
		t.Errorf("a floor of %v with no random play", *r.Floor)
	}
	drawing.play(t.Context(), trialEpisodes)
	if c.report(&r); r.Floor == nil || math.Abs(*r.Floor-stat.Mean(drawing.totals(), nil)) > 1e-9 {
		t.Errorf("the floor is not what random play earned: %+v", r)
	}
}
