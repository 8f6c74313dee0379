package stationary

import (
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// total solves by component for the sum of all rewards, discounted or not.
func (j *job) total(warm []float64) {
	s, p := j.pose()
	j.solvePosed(s, p, warm)
	if !j.answer.Result.Exact && j.ownRule.Neutral() && s.rule.Discount == 1 && !j.isExhausted() && j.shaping.possible {
		j.retryUnshaped(s)
	}
}

// solvePosed solves p, and makes that the job's answer.
func (j *job) solvePosed(s solver, p *problem, warm []float64) {
	var sol solution
	if j.progress != nil {
		sol = solution{j.progress(), slices.Clone(p.first[:p.states])}
	} else {
		sol = p.unsolved()
	}
	if p.potential == nil {
		p.guess = warm
	}
	j.progress = func() []value { return p.reshaped(sol.values) }
	j.mayGamble = s.rule.Outcomes == bellman.Mean && s.rule.Discount == 1
	// A tenth of the tolerance is kept for the rounding on the way from one component to the next.
	a := aim{tolerance: toleranceOf(j.settings), share: 0.9, publish: func(values []value) { j.publish(p.reshaped(values)) }}
	s.solveInto(sol, p, a)
	if finer, needed := j.finerTolerance(j.progress()); needed {
		a.tolerance, p.guess = finer, estimates(sol.values)
		s.solveInto(sol, p, a)
	}
	if j.mayGamble {
		s.weighGambles(p, sol)
		j.mayGamble = false
	}
	values := j.progress()
	j.answer.Result.Stop = j.judge(values, j.take(values))
	if j.explain(); !j.rule.Soft() {
		j.answer.Choice = j.pairsOf(p, sol.choice)
	}
}

// finerTolerance returns the default tolerance at the objective, which no component could know, if the values need it.
func (j *job) finerTolerance(values []value) (finer precision, needed bool) {
	if !j.coarse.Load() || j.unsettled.Load() {
		return finer, false
	}
	total, least := j.publish(values), 0.0
	if j.settings.ToleranceAt(total.estimate) == j.settings.ToleranceAt(1) {
		return finer, false
	}
	if finite(total.estimate) {
		least = max(0, math.Abs(total.estimate)-total.gap())
	}
	return precision{least: j.settings.ToleranceAt(least)}, !j.meetsTolerance(values, total)
}

// weighGambles gives +Inf to the states that can reach an endless gain only at the risk of an endless loss, and
// that win by the gamble in the long run.
func (s solver) weighGambles(p *problem, sol solution) {
	if !hasBothInfinities(sol.values) {
		return
	}
	gains := s.gains(p, nil)
	for state, pair := range gains.choice {
		// The gamble counts on losing as slowly as possible in the traps.
		if gains.values[state].lower() > 0 {
			sol.values[state], sol.choice[state] = exactly(infinity), pair
		} else if sol.values[state].estimate == -infinity {
			sol.choice[state] = pair
		}
	}
}

func hasBothInfinities(values []value) bool {
	has := func(x float64) bool {
		return slices.ContainsFunc(values, func(v value) bool { return v.estimate == x })
	}
	return has(infinity) && has(-infinity)
}
