package factored

import (
	"cmp"
	"context"
	"fmt"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// guide is the policy whose action joins each of the search's races.
type guide struct {
	method string // "" for none
	kept
}

// follow has the search ask another planner, which gets no time to think. A nil one ends that.
func (p searcher) follow(other planner) {
	if other == nil {
		p.SetGuide(nil)
		return
	}
	p.SetGuide(func(ctx context.Context, state mdp.State, t int) mdp.Action {
		action, _ := other.act(ctx, decision{state: state, t: t, budget: 1}) // without a suggestion the search goes on alone
		return action
	})
}

// restoreGuide makes the planner that guided a restored solution's search, or returns nil if none did.
func (sol *solution) restoreGuide(ctx context.Context) (planner, error) {
	if sol.guide.method == "" {
		return nil, nil
	}
	return plannerOf(ctx, &solution{model: sol.model, settings: sol.settings, kept: sol.guide.kept,
		result: &infer.Result{Method: sol.guide.method, Iterations: 1}})
}

// lookAgain gives a learner that lost the trial what act would: time to think, as much as lets one heat fit into ctx,
// and the winner as its guide. It takes the winner's place only if it then earns at least as much.
func (c *contest) lookAgain(ctx context.Context) {
	learner, winner := c.entrants[0], c.best
	if learner.draft == nil {
		return
	}
	p, ok := learner.draft.planner.Peek().(searcher)
	if !ok {
		return
	}
	again := c.sim.forTrial(learner.draft)
	again.settings.Episodes = firstHeat
	if again.budget = min(cmp.Or(c.settings.StepTimeLimit, defaultStepTime), again.affordable(ctx)); !winner.baseline() {
		p.follow(winner.draft.planner.Peek())
	}
	err := again.playUpTo(ctx, firstHeat)
	if n := len(again.totals); err != nil || n < firstHeat/2 || len(winner.totals()) < n || leads(winner.totals(), again.totals, 0) ||
		alike(winner.totals(), again.totals, n) || winner.holdsOff(again.totals) {
		p.follow(nil)
		return
	}
	c.best, learner.played = learner, again
	learner.remark = fmt.Sprintf("search trailed %s until it played again with %s", winner.name, allowance(again.budget))
	if !winner.baseline() {
		learner.draft.guide = guide{string(winner.name), winner.draft.kept}
		learner.remark += " and took it as a guide"
	}
}
