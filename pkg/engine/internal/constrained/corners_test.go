package constrained_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// choice is one action of a model that starts in state 0. It leads surely to next, or ends the episode if that is -1.
type choice struct {
	state, next   int
	reward, spend float64
}

func modelOf(choices ...choice) *mdp.Tabular {
	var outcomes []mdp.Outcome
	spend, actions := mdp.Feature{Name: "spend"}, map[int]int{}
	for _, c := range choices {
		outcomes = append(outcomes, mdp.Outcome{State: c.state, Action: actions[c.state], Next: max(c.next, 0), Done: c.next < 0, Prob: 1, Reward: c.reward})
		spend.ByOutcome = append(spend.ByOutcome, c.spend)
		actions[c.state]++
	}
	initial := make([]float64, len(actions))
	initial[0] = 1
	return must(mdp.FromOutcomes(mdp.Tabular{Initial: initial}, outcomes, spend))
}

func atMost(r infer.Request, spend float64) infer.Request {
	r.Constraints = map[string]infer.Constraint{"spend": {Max: &spend}}
	return r
}

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-6*math.Abs(want) }

func TestClosedForms(t *testing.T) {
	discounted, average := infer.Request{Discount: new(0.5)}, infer.Request{Criterion: infer.Average}
	for name, c := range map[string]struct {
		model        *mdp.Tabular
		request      infer.Request
		value, price float64
	}{
		"a budget of nothing has the price of its first unit": {modelOf(choice{0, 0, 1, 0}, choice{0, 0, 4, 2}, choice{0, 0, 3, 1}), atMost(discounted, 0), 2, 2},
		"a rare risk":                  {modelOf(choice{0, -1, 0, 0}, choice{0, -1, 1, 1}), atMost(infer.Request{}, 1e-11), 1e-11, 1},
		"money against a chance":       {modelOf(choice{0, 0, 0, 0}, choice{0, 0, 1e9, 1e-9}), atMost(discounted, 1e-9), 1e9, 1e18},
		"a chance against money":       {modelOf(choice{0, 0, 0, 0}, choice{0, 0, 1e-9, 1e9}), atMost(discounted, 1e9), 1e-9, 1e-18},
		"a penalty that forbids":       {modelOf(choice{0, 0, -1e15, 0}, choice{0, 0, 1, 1}, choice{0, 0, 2, 3}), atMost(discounted, 4), 3, 0.5},
		"a loop that the budget ends":  {modelOf(choice{0, 0, 2, 1}, choice{0, -1, -5, 0}), atMost(infer.Request{}, 10), 15, 2},
		"a goal that is not marked":    {modelOf(choice{0, 1, -1, 4}, choice{0, 1, -3, 0}, choice{1, 1, 0, 0}), atMost(infer.Request{}, 1), -2.5, 0.5},
		"a draw between two classes":   {modelOf(choice{0, 1, 0, 0}, choice{0, 2, 0, 0}, choice{1, 1, 1, 0}, choice{2, 2, 3, 4}), atMost(average, 1), 1.5, 0.5},
		"two classes to cross between": {modelOf(choice{0, 0, 1, 0}, choice{0, 1, 0, 9}, choice{1, 1, 3, 4}, choice{1, 0, 0, 9}), atMost(average, 1), 1.5, 0.5},
		"a loop off the way":           {modelOf(choice{0, -1, 1, 0}, choice{0, 1, -9, 1}, choice{1, 1, 2, 1}, choice{1, -1, 0, 0}), atMost(infer.Request{}, 3), 7, 2},
		"a loop that is worth nothing": {modelOf(choice{0, -1, 0, 1}, choice{0, 0, 0.7, 3}), atMost(infer.Request{}, 1), 0, 0.7 / 3},
		"a loop that is ruled out":     {modelOf(choice{0, -1, 0, 0}, choice{0, 0, 0.7, 3}), atMost(infer.Request{}, 0), 0, 0.7 / 3},
		"a loop with no way out":       {modelOf(choice{0, -1, 0, 0}, choice{0, -1, 4, 4}, choice{0, 1, 0, 0}, choice{1, 1, 9, 1}), atMost(infer.Request{}, 3), 3, 1},
		// The policy spends with chance 1/4, so its price is the difference of the rewards less log(1/3).
		"maxent": {modelOf(choice{0, -1, 0, 0}, choice{0, -1, 1, 1}), atMost(infer.Request{Inference: infer.MaxEnt}, 0.25),
			0.25 - 0.25*math.Log(0.25) - 0.75*math.Log(0.75), 1 + math.Log(3)},
	} {
		got := must(engine.Solve(t.Context(), c.model, c.request)).Result()
		if got.Stop != infer.Converged {
			t.Errorf("%s: %s: %s", name, got.Stop, got.Detail)
		} else if !near(*got.Value, c.value) || !near(got.Prices["spend"], c.price) {
			t.Errorf("%s: the value is %v at the price %v, not %v at %v", name, *got.Value, got.Prices["spend"], c.value, c.price)
		}
	}
}

func TestStopsThatAreNotAnOptimum(t *testing.T) {
	prior := infer.Request{Inference: infer.MaxEnt, Horizon: new(1), Options: infer.Options{ActionPrior: []float64{0, 1, 1}}}
	for name, c := range map[string]struct {
		model   *mdp.Tabular
		request infer.Request
		stop    infer.Stop
		detail  string
	}{
		"too little":         {modelOf(choice{0, -1, 0, 3}, choice{0, -1, 1, 5}), atMost(infer.Request{}, 1), infer.Infeasible, "spend 3, for a max of 1"},
		"barred by a prior":  {modelOf(choice{0, 0, 0, 0}, choice{0, 0, 0, 3}, choice{0, 0, 0, 5}), atMost(prior, 1), infer.Infeasible, "spend 3, for a max of 1"},
		"no discount or end": {modelOf(choice{0, 0, 1, 1}, choice{0, 0, 2, 3}), atMost(infer.Request{}, 9), infer.Unbounded, "give a discount"},
		"a free loop":        {modelOf(choice{0, 0, 1, 0}, choice{0, -1, 2, 3}), atMost(infer.Request{}, 9), infer.Unbounded, "gains without end"},
		"stay or go":         {modelOf(choice{0, 0, 0, 0}, choice{0, -1, 1, 1}), atMost(infer.Request{}, 0.5), infer.IterationLimit, "worth 0.5"},
	} {
		if got := must(engine.Solve(t.Context(), c.model, c.request)).Result(); got.Stop != c.stop || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("%s: %s: %s", name, got.Stop, got.Detail)
		}
	}
}

// The best mix stays in state 0 or leaves it, once and for all. A stationary policy must do one or the other.
func TestTheBestStationaryPolicyStandsInForAMix(t *testing.T) {
	for name, c := range map[string]struct {
		model        *mdp.Tabular
		request      infer.Request
		value, upper float64
	}{
		"on average": {modelOf(choice{0, 0, 2, 0}, choice{0, 1, 0, 0}, choice{0, 2, 0, 0}, choice{1, 1, 1, 0}, choice{2, 2, 9, 4}),
			atMost(infer.Request{Criterion: infer.Average}, 1), 3, 3.75},
		"at discount 1": {modelOf(choice{0, 0, 0, 0}, choice{0, -1, -1, 0}, choice{0, -1, 7, 4}), atMost(infer.Request{}, 1), 1, 1.75},
	} {
		solved := must(engine.Solve(t.Context(), c.model, c.request))
		if got := solved.Result(); got.Stop != infer.IterationLimit || !near(*got.Lower, c.value) || !near(*got.Upper, c.upper) {
			t.Errorf("%s: %s, from %v to %v", name, got.Stop, *got.Lower, *got.Upper)
		}
		checkPolicy(t, c.model, c.request, solved)
	}
}

// Two large rooms are joined by a long passage, from every step of which a second action leads back.
func TestAPolicyCrossesBetweenLargeRooms(t *testing.T) {
	const room, passage = 400, 60
	rng := rand.New(rand.NewPCG(1, 2))
	var outcomes []mdp.Outcome
	spend := mdp.Feature{Name: "spend"}
	add := func(s, a, next int, prob, reward, cost float64) {
		outcomes, spend.ByOutcome = append(outcomes, mdp.Outcome{State: s, Action: a, Next: next, Prob: prob, Reward: reward}), append(spend.ByOutcome, cost)
	}
	for s := range 2 * room {
		for k := range 4 {
			add(s, 0, s/room*room+[]int{(s + 1) % room, rng.IntN(room)}[min(k, 1)], 0.25, float64(1+s/room*2), float64(s/room*4))
		}
	}
	add(0, 1, 2*room, 1, 0, 1)
	add(room, 1, 0, 1, 0, 1)
	for i := range passage {
		add(2*room+i, 0, []int{2*room + i + 1, room}[(i+1)/passage], 1, 0, 1)
		add(2*room+i, 1, 0, 1, 0, 1)
	}
	m, r := must(mdp.FromOutcomes(mdp.Tabular{}, outcomes, spend)), atMost(infer.Request{Criterion: infer.Average}, 1)
	solved := must(engine.Solve(t.Context(), m, r))
	if got := solved.Result(); got.Stop != infer.Converged || !near(*got.Lower, 1.5) {
		t.Fatalf("%+v", got)
	}
	checkPolicy(t, m, r, solved)
}

func TestTheTradeoffEndsBeforeALoopWithNoWayOut(t *testing.T) {
	m := modelOf(choice{0, -1, 0, 0}, choice{0, -1, 4, 4}, choice{0, 1, 0, 0}, choice{1, 1, -1, 1})
	solved := must(engine.Solve(t.Context(), m, infer.Request{Options: infer.Options{Tradeoff: "spend"}}))
	if got := must(solved.Table(t.Context(), "tradeoff", infer.Selection{})).Data; !slices.Equal(got, []float64{0, 0, 1, 4, 4, math.Inf(-1)}) {
		t.Error(got)
	}
}

// The risk lies at the top of a ladder, each rung of which is climbed once in ten tries.
func TestARiskFarFromTheStartIsCounted(t *testing.T) {
	const states, top = 300, 20
	var outcomes []mdp.Outcome
	spend, initial := mdp.Feature{Name: "spend"}, make([]float64, states)
	for s := range states {
		for a, climb := range []float64{0, 0.1} {
			outcomes = append(outcomes, mdp.Outcome{State: s, Action: a, Next: min(s+1, top), Prob: climb, Reward: climb}, mdp.Outcome{State: s, Action: a, Prob: 1 - climb})
			spend.ByOutcome = append(spend.ByOutcome, float64(s/top), float64(s/top))
		}
	}
	initial[0] = 1
	m := must(mdp.FromOutcomes(mdp.Tabular{Initial: initial}, outcomes, spend))
	got := must(engine.Solve(t.Context(), m, atMost(infer.Request{Discount: new(0.5)}, 1))).Result()
	if want := 2 * math.Pow(0.05, top); !near(got.Totals["spend"], want) {
		t.Errorf("the total is %v, not %v", got.Totals["spend"], want)
	}
}

// Nothing leads to state 1. A caller who is there all the same gets what is best at the price of 1.
func TestAStateThatIsNeverReachedActsAtTheFinalPrices(t *testing.T) {
	m := modelOf(choice{0, -1, 0, 0}, choice{0, -1, 1, 1}, choice{1, -1, 0, 0}, choice{1, -1, 1.1, 1}, choice{1, -1, 1.8, 2})
	for _, budget := range []float64{0, 0.01, 0.99} {
		solved := must(engine.Solve(t.Context(), m, atMost(infer.Request{}, budget)))
		if got := must(solved.Act(t.Context(), infer.Query{States: []mdp.State{{1}}})); got[0][0] != 1 {
			t.Errorf("with a budget of %v it takes action %v", budget, got[0])
		}
	}
}

func TestRefusals(t *testing.T) {
	m := modelOf(choice{0, -1, 0, 3})
	for want, r := range map[string]infer.Request{
		`no feature "spnd"; it has spend`: {Options: infer.Options{Constraints: map[string]infer.Constraint{"spnd": {Max: new(1.0)}}}},
		"needs max, min or both":          {Options: infer.Options{Constraints: map[string]infer.Constraint{"spend": {}}}},
		"no total lies between":           {Options: infer.Options{Constraints: map[string]infer.Constraint{"spend": {Min: new(2.0), Max: new(1.0)}}}},
		"planning with lambda 0":          atMost(infer.Request{Lambda: new(-1.0)}, 1),
		"only the task solve":             atMost(infer.Request{Task: infer.Compare}, 1),
		"without constraints":             atMost(infer.Request{Options: infer.Options{Tradeoff: "spend"}}, 1),
		"has corners only":                {Inference: infer.MaxEnt, Options: infer.Options{Tradeoff: "spend"}},
		`weights: the model has no`:       {Options: infer.Options{Weights: map[string]float64{"spnd": 1}}},
	} {
		if err := engine.Check(m, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// A model this large is counted by quick sweeps, and has too many corners for the master's prices alone.
func TestALargerModelTakesFewSolves(t *testing.T) {
	m := garnet(500, 2)
	r := cutBudgets(t, m, infer.Request{Discount: new(0.99)})
	solved := must(engine.Solve(t.Context(), m, r))
	if got := solved.Result(); got.Stop != infer.Converged || got.Iterations > 30 || *got.Upper-*got.Lower > 1e-6 {
		t.Errorf("%s after %d solves, from %v to %v", got.Stop, got.Iterations, *got.Lower, *got.Upper)
	}
	checkPolicy(t, m, r, solved)

	r.MaxIterations = 6
	early := must(engine.Solve(t.Context(), m, r))
	if got, best := early.Result(), *solved.Result().Value; got.Stop != infer.IterationLimit || got.Exact || *got.Lower > best || *got.Upper < best {
		t.Errorf("%s, from %v to %v, for %v", got.Stop, *got.Lower, *got.Upper, best)
	}
	checkPolicy(t, m, r, early)
}

// cancelledAfter solves, and cancels at the first report of so many solves.
func cancelledAfter(t *testing.T, solves int, m *mdp.Tabular, r infer.Request) infer.Solution {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Progress = func(p infer.Progress) {
		if ctx.Err() != nil {
			t.Errorf("it went on to %+v", p)
		} else if p.Iteration >= solves && (p.Phase == "constraints" || p.Phase == "tradeoff") {
			cancel()
			time.Sleep(2 * meter.Grace) // as if the model were too large to finish in a moment
		}
	}
	solved := must(engine.Solve(ctx, m, r))
	if got := solved.Result(); got.Stop != infer.Cancelled || got.Upper == nil {
		t.Fatalf("it gave %+v", got)
	}
	return solved
}

func TestCancellingKeepsWhatALimitWould(t *testing.T) {
	m := garnet(500, 2)
	for _, r := range []infer.Request{{Horizon: new(5)}, {Discount: new(0.9)}, {Criterion: infer.Average}} {
		r = cutBudgets(t, m, r)
		solved := cancelledAfter(t, 6, m, r)
		r.MaxIterations = 6
		if got, want := solved.Result().Value, *must(engine.Solve(t.Context(), m, r)).Result().Value; got == nil || !near(*got, want) {
			t.Fatalf("it gave %+v, not a value of %v", solved.Result(), want)
		}
		checkPolicy(t, m, r, solved)
	}
	r := infer.Request{Discount: new(0.9), Options: infer.Options{Tradeoff: "0"}}
	solved := cancelledAfter(t, 6, m, r)
	if corners := must(solved.Table(t.Context(), "tradeoff", infer.Selection{})).Axes[0].Labels.Count; corners != 6 {
		t.Errorf("six solves left %d corners", corners)
	}
	checkPolicy(t, m, r, solved)
}

// Waiting for ever spends nothing, and so meets any budget, but it is worth -Inf.
func TestAnEndlessWaitDoesNotStandInForAPolicy(t *testing.T) {
	m := modelOf(choice{0, 0, -1, 0}, choice{0, -1, -1, 2}, choice{0, -1, -1e5, 1})
	if got := must(engine.Solve(t.Context(), m, atMost(infer.Request{}, 1.5))).Result(); got.Stop != infer.Converged || !near(*got.Value, -50000.5) {
		t.Errorf("%+v", got)
	}
	if got := must(engine.Solve(t.Context(), m, atMost(infer.Request{}, 0.5))).Result(); got.Exact || !strings.Contains(got.Detail, "never end") {
		t.Errorf("%+v", got)
	}
}

// People forbid an action by a huge cost. The best policy then spends on a scale that must not hide the budget.
func TestAHugeCostDoesNotHideTheBudget(t *testing.T) {
	for _, huge := range []float64{1e6, 1e12, 1e15, 1e30} {
		m, r := modelOf(choice{0, 0, 1, 1}, choice{0, 0, 3, 2}, choice{0, 0, 4, huge}), infer.Request{Discount: new(0.5)}
		if got := must(engine.Solve(t.Context(), m, atMost(r, 3))).Result(); got.Stop != infer.Converged || !near(*got.Value, 4) ||
			!near(got.Totals["spend"], 3) || !near(got.Prices["spend"], 2) {
			t.Errorf("%v: %+v", huge, got)
		}
		if got := must(engine.Solve(t.Context(), m, atMost(r, 1.99))).Result(); got.Stop != infer.Infeasible || !near(got.Totals["spend"], 2) {
			t.Errorf("%v: %+v", huge, got)
		}
	}
}
