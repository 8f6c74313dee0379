package factored_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func TestTooFewEpisodesGiveNoExpectedReturn(t *testing.T) {
	for _, episodes := range []int{1, 19} {
		r := infer.Request{Method: infer.VBP, Options: quick}
		r.Episodes = episodes
		if got := run(t, random(3, false), r).Result(); got.ExpectedReturn != nil || got.ExpectedReturnStderr != nil || !strings.Contains(got.Detail, "needs 20 episodes") {
			t.Errorf("%+v", got)
		}
	}
}

func TestTheStandardErrorCoversAnEventThatNoEpisodeMet(t *testing.T) {
	for _, prize := range []float64{1e4, -1e4} {
		const chance = 1e-3
		for seed := range uint64(10) {
			r := infer.Request{Method: infer.Concave, Horizon: new(3), Options: quick}
			r.Seed, r.Episodes = seed, 100
			got := run(t, lottery(t, chance, prize), r).Result()
			if math.Abs(*got.ExpectedReturn-chance*prize) > 3**got.ExpectedReturnStderr || *got.ExpectedReturn > *got.Upper {
				t.Errorf("%v ± %v under %v, want %v", *got.ExpectedReturn, *got.ExpectedReturnStderr, *got.Upper, chance*prize)
			}
		}
	}
}

func TestShortenedEpisodesStayUnderTheUpperBound(t *testing.T) {
	r := infer.Request{Method: infer.Concave, Discount: new(0.9), Options: quick}
	m := scaled(steady(t, "p", "q"), 1)
	b := expr.NewBuilder()
	m.Variables[0].Next = expr.NewRewriter(m.Exprs, b).RewriteAll(m.Variables[0].Next)
	m.Exprs, m.Rewards = b.Graph(), []expr.ID{b.Const(-1)}
	got := run(t, m, r).Result()
	if *got.ExpectedReturn > *got.Upper || math.Abs(*got.ExpectedReturn+10) > *got.ExpectedReturnStderr {
		t.Errorf("%v ± %v under %v, want -10", *got.ExpectedReturn, *got.ExpectedReturnStderr, *got.Upper)
	}
}

func TestADeterministicModelHasNoStandardError(t *testing.T) {
	r := infer.Request{Task: infer.Simulate, Horizon: new(5), Options: infer.Options{Policy: &infer.Policy{Noop: true}}}
	if got := run(t, steady(t, "p", "q"), r).Result(); *got.ExpectedReturn != 5 || *got.ExpectedReturnStderr != 0 {
		t.Errorf("%v ± %v, want 5 ± 0", *got.ExpectedReturn, *got.ExpectedReturnStderr)
	}
}

func TestDiscountedEpisodesKeepTheDigitsOfSmallRewards(t *testing.T) {
	r := infer.Request{Task: infer.Simulate, Discount: new(0.9), Options: infer.Options{Policy: &infer.Policy{Noop: true}}}
	if got := run(t, scaled(steady(t, "p", "q"), 1e-8), r).Result(); math.Abs(*got.Mean/1e-7-1) > 1e-6 || got.Stop != infer.Converged {
		t.Errorf("mean %v after %s, want 1e-7", *got.Mean, got.Stop)
	}
}

// wager pays a wage at every step, and 1 after each head. The coin is tossed only if the action says so.
func wager(t *testing.T, wage float64) *mdp.Factored {
	d := graphtest.NewDraft(1)
	head, toss := d.Variable(2, 0), d.Control(2, 0)
	d.Model.Variables[0].Next = d.Coin(d.Mul(d.Const(0.5), toss))
	d.Model.Rewards = []expr.ID{d.Const(wage), head}
	return d.Build(t)
}

func TestTheStandardErrorAllowsOnlyForWhatChanceCanChange(t *testing.T) {
	const steps, episodes = 101, 100
	tossing := math.Sqrt((steps - 1) * 0.25 * 0.75 / episodes)
	for _, c := range []struct {
		name   string
		wage   float64
		policy infer.Policy
		want   float64
	}{
		{"a policy that never tosses", 0, infer.Policy{Noop: true}, 0},
		{"a large fixed wage", 1e7, infer.Policy{Random: true}, tossing},
	} {
		r := infer.Request{Task: infer.Simulate, Horizon: new(steps), Options: infer.Options{Policy: &c.policy, Episodes: episodes}}
		if got := *run(t, wager(t, c.wage), r).Result().ExpectedReturnStderr; math.Abs(got-c.want) > 0.25*c.want {
			t.Errorf("%s: standard error %v, want %v", c.name, got, c.want)
		}
	}
}

func TestOneRareRewardMovesAnAverageLittle(t *testing.T) {
	const steps, episodes = 10_000, 20
	r := infer.Request{Task: infer.Simulate, Criterion: infer.Average, Options: infer.Options{Policy: &infer.Policy{Random: true}, Episodes: episodes, MaxIterations: steps}}
	if got, want := *run(t, wager(t, 0), r).Result().ExpectedReturnStderr, math.Sqrt(0.25*0.75/steps/episodes); math.Abs(got-want) > 0.5*want {
		t.Errorf("standard error %v, want %v", got, want)
	}
}

func TestAFewEpisodesGiveOnlyARoughValue(t *testing.T) {
	r := infer.Request{Method: infer.Search, Options: infer.Options{Episodes: 3, StepTimeLimit: 1, TimeLimit: 300 * time.Millisecond}}
	got := run(t, random(3, false), r).Result()
	if got.ExpectedReturn != nil || got.Gap != nil || got.Value != nil && !strings.Contains(got.Detail, "few episodes") {
		t.Errorf("%+v", got)
	}
}

func TestADecisionWithNoTimeIsSaidToHaveNone(t *testing.T) {
	r := infer.Request{Method: infer.VBP, Options: quick}
	if r.StepTimeLimit = 1; !strings.Contains(run(t, random(3, false), r).Result().Detail, "with no time to think") {
		t.Error("the detail does not say so")
	}
}

// The best policy always tosses, so a head shows at half of the steps after the first.
func TestAnApproximateSolveEstimatesTheTotals(t *testing.T) {
	d := graphtest.NewDraft(1)
	head, toss := d.Variable(2, 0), d.Control(2, 0)
	d.Model.Variables[0].Next = d.Coin(d.Mul(d.Const(0.5), toss))
	d.Model.Rewards = []expr.ID{head, d.Mul(d.Const(0.01), toss)}
	d.Model.Features, d.Model.FeatureNames = []expr.ID{head, toss}, []string{"heads", "tosses"}
	m := d.Build(t)
	for _, c := range []struct {
		infer.Request
		heads, tosses float64
	}{
		{infer.Request{Horizon: new(21)}, 10, 21},
		{infer.Request{Discount: new(0.9)}, 4.5, 10},
		{infer.Request{Criterion: infer.Average}, 0.5, 1},
	} {
		c.Method, c.Options = infer.VBP, quick
		r := run(t, m, c.Request).Result()
		heads, tosses := r.Totals["heads"], r.Totals["tosses"]
		if math.Abs(heads-c.heads) > 4**r.ExpectedReturnStderr || math.Abs(tosses/c.tosses-1) > 1e-3 || !strings.Contains(r.Detail, "totals are estimates") {
			t.Errorf("%v, want %v and %v: %s", r.Totals, c.heads, c.tosses, r.Detail)
		}
	}
}
