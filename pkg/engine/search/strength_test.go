//go:build !race

// These tests learn for long, which under the race detector takes a minute and shares nothing that the others do not.

package search_test

import (
	"math/rand/v2"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/engine/search"
)

// lock pays 1 at the end if all its pins were set in order, each by its own action with chance 0.9. Any
// other action resets the pins if harsh. Some drifting variables pay a trifle.
func lock(t *testing.T, pins int, harsh bool) *mdp.Factored {
	d, dice := graphtest.NewDraft(1), rand.New(rand.NewPCG(3, 3))
	key, before := d.Control(4, 0), expr.One
	var set, right []expr.ID
	for range pins {
		pin := d.Variable(2, 0)
		set, right = append(set, pin), append(right, d.And(before, d.Not(pin), d.Is(key, dice.IntN(4))))
		before = pin
	}
	kept := expr.One
	if harsh {
		kept = d.Or(before, d.Or(right...))
	}
	for j, pin := range set {
		d.Model.Variables[j].Next = d.Coin(d.If(pin, kept, d.Mul(d.Const(0.9), right[j])))
	}
	d.Model.TerminalRewards = []expr.ID{before}
	for j := range 10 {
		drift := d.Variable(2, 0)
		d.Model.Variables[pins+j].Next = d.Coin(d.If(drift, d.Const(dice.Float64()), d.Const(dice.Float64())))
		d.Model.TerminalRewards = append(d.Model.TerminalRewards, d.Mul(d.Const(1e-4), drift))
	}
	return d.Build(t)
}

func TestFindsADistantReward(t *testing.T) {
	const pins, horizon = 16, 26 // the best policy almost always wins, and random play with harsh pins almost never
	for _, harsh := range []bool{false, true} {
		m := lock(t, pins, harsh)
		p := learn(t, m, infer.Settings{Horizon: horizon, Discount: 1}, 1e9)
		if got := meanReturn(t, p, m, horizon, 20, search.Budget{Work: 5e5}); got < 0.9 {
			t.Errorf("harsh %v: mean return %v", harsh, got)
		}
	}
}

func TestPlansOverTooManyActionsToList(t *testing.T) {
	const fields, horizon = 20, 4
	m := farm(t, fields)
	p := learn(t, m, infer.Settings{Horizon: horizon, Discount: 1}, 6e8)
	if got, best := meanReturn(t, p, m, horizon, 100, greedy), 0.6*fields*(horizon-1); got < 0.95*best {
		t.Errorf("mean return %v, where the optimum is %v", got, best)
	}
}

// course pays 1 at each step once all its needed parts are done. Any part may be tried, at a cost, one at a time.
func course(t *testing.T, parts, needed int, cost float64) *mdp.Factored {
	d := graphtest.NewDraft(1)
	var done []expr.ID
	for j := range parts {
		part, try := d.Variable(2, 0), d.Control(2, 0)
		d.Model.Variables[j].Next = d.Coin(d.If(try, d.Const(0.8), part))
		d.Model.Constraints = append(d.Model.Constraints, d.Not(d.And(try, part)))
		d.Model.Rewards, done = append(d.Model.Rewards, d.Mul(d.Const(-cost), try)), append(done, part)
	}
	d.Model.Rewards = append(d.Model.Rewards, d.And(done[:needed]...))
	return d.Build(t)
}

func TestFindsARewardThatWaitsOnManyThings(t *testing.T) {
	const parts, needed, horizon, cost = 40, 8, 25, 0.2
	m := course(t, parts, needed, cost)
	p := learn(t, m, infer.Settings{Horizon: horizon, Discount: 1}, 8e8)
	if got, best := meanReturn(t, p, m, horizon, 40, greedy), horizon-(1+cost)*needed/0.8; got < 0.8*best {
		t.Errorf("mean return %v, where the optimum is %v", got, best)
	}
}

func TestDoesNothingWhereTheNetworkWouldDoWorse(t *testing.T) {
	const parts, horizon = 20, 10 // too short to finish, and too cheap for an untrained network to notice
	m := course(t, parts, parts, 1e-4)
	p := learn(t, m, infer.Settings{Horizon: horizon, Discount: 1}, 1)
	alone := meanReturn(t, p, m, horizon, 1, greedy)
	if alone >= 0 {
		t.Fatalf("the network alone earns %v, so it does not mislead", alone)
	}
	// Where the network happens to do nothing too, the race still runs, and may take a step.
	if got := meanReturn(t, p, m, horizon, 3, search.Budget{Work: 3e6}); got < alone/5 {
		t.Errorf("mean return %v, where no-op earns 0 and the network alone %v", got, alone)
	}
}

// shop sells, at 4 each, whichever of its goods are in stock and wanted. Each is wanted with chance 0.8, and a unit
// costs 1 to order and 0.2 a step to hold.
func shop(t *testing.T, goods int) *mdp.Factored {
	const shelf = 8
	d := graphtest.NewDraft(goods)
	for j := range goods {
		stock, order := d.Variable(shelf, 0), d.Control(3, 0)
		sells := d.Mul(d.Const(0.8), d.Less(d.Const(0), stock))
		after := func(sold float64) expr.ID {
			return d.Apply(expr.Min, d.Add(stock, order, d.Const(-sold)), d.Const(shelf-1))
		}
		for left := range shelf {
			chance := d.Add(d.Mul(sells, d.Is(after(1), left)), d.Mul(d.Complement(sells), d.Is(after(0), left)))
			d.Model.Variables[j].Next = append(d.Model.Variables[j].Next, chance)
		}
		d.Model.Rewards = append(d.Model.Rewards, d.Mul(d.Const(4), sells), d.Mul(d.Const(-1), order), d.Mul(d.Const(-0.2), stock))
	}
	return d.Build(t)
}

func TestLearnsAsWellOverALongHorizon(t *testing.T) {
	const goods, horizon = 10, 200
	m := shop(t, goods)
	p := learn(t, m, infer.Settings{Horizon: horizon, Discount: 1}, 2e9)
	// Ordering up to 2 is sure to have stock, and holds 1.2 on average.
	if got, rule := meanReturn(t, p, m, horizon, 2, greedy), (0.8*3-1.2*0.2)*goods*(horizon-1); got < 0.73*rule {
		t.Errorf("mean return %v, where a base stock earns %v", got, rule)
	}
}

func TestARewardIsNotPutOffForEver(t *testing.T) {
	m, waiting := graphtest.Errand(t)
	p, err := search.New(t.Context(), m, &infer.Settings{Horizon: infer.Infinite, Discount: 1})
	if err != nil {
		t.Fatal(err)
	}
	p.Learn(t.Context(), search.Budget{Work: 4e8})
	for _, state := range waiting {
		if action, err := p.Act(t.Context(), state, 0, search.Budget{Work: 3e7}); err != nil || action[0] != 1 {
			t.Errorf("in %v it takes %v (%v)", state, action, err)
		}
	}
}
