package vbp

import (
	"context"
	"math"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// Each of these trades the time of a decision against how well its messages have settled.
const (
	// A new state says most about the nearSteps that follow it, so only one sweep in farPeriod goes further.
	nearSteps, farPeriod = 10, 6
	// mostRefinements is where a decision ends whose messages go round in circles. The next one carries on from them.
	mostRefinements = 18
	// A decision is clear once, for calmSweeps in a row, the best action's lead would outlast patience more such sweeps.
	calmSweeps, patience = 2, 5
	// Messages that are only ever refined can go stale, so they are set against newly annealed ones. For the expected return
	// each decision saves up this many table entries towards that: so it happens often on a small graph, and seldom on a large one.
	renewAllowance = 1 << 20
	// New messages have not settled, which flatters their value. So they must lead by this much for each step, in units of the widest reward term.
	renewMargin = 0.3
)

// Decide is Solve for a caller that wants only the action at step t. It stops once more sweeps are unlikely to change
// that, and returns how many it made.
func (s *Solver) Decide(ctx context.Context, x graph.State, t int) (sweeps int) {
	if s.moveTo(x, t); s.warm && s.cloned {
		if _, finished := s.backward(ctx, s.Steps()); !finished {
			return 0
		}
	}
	if s.cloned = false; !s.warm || s.soft {
		return s.converge(ctx)
	}
	began := time.Now()
	sweeps, swept := s.refine(ctx)
	cost := leastRenewal * s.Steps() * s.graph.StepSize()
	if s.saved += renewAllowance; s.saved < cost && s.settings.Lambda == 0 || !s.anneals() || swept == 0 {
		return sweeps
	}
	need := time.Since(began) / time.Duration(swept) * time.Duration(leastRenewal*s.Steps())
	if left, limited := meter.Remaining(ctx); !limited || left > need {
		s.renew(ctx)
	}
	return sweeps
}

// leastRenewal is the fewest sweeps in which annealing is worth starting.
const leastRenewal = 24

// converge sweeps the whole window until the best action is clear, or for a random policy until the messages settle.
func (s *Solver) converge(ctx context.Context) (sweeps int) {
	isClear := s.watch()
	sweeps, _ = s.iterate(ctx, s.limit(), func(int) bool { return !s.soft && isClear() })
	return sweeps
}

// refine fits the last decision's messages to the state at hand. It returns the sweeps, and the steps in them all.
func (s *Solver) refine(ctx context.Context) (sweeps, swept int) {
	s.cool(1)
	for isClear := s.watch(); sweeps < min(s.limit(), mostRefinements); {
		steps := s.Steps()
		if sweeps%farPeriod != 0 {
			steps = min(steps, nearSteps)
		}
		if !s.forward(ctx, steps) {
			break
		}
		if _, finished := s.backward(ctx, steps); !finished {
			break
		}
		if sweeps, swept = sweeps+1, swept+steps; isClear() {
			break
		}
	}
	return sweeps, swept
}

// renew anneals new messages, and keeps them if their value is clearly higher.
func (s *Solver) renew(ctx context.Context) {
	const annealingShare = 0.8 // the rest is for the value
	s.saved = 0
	old := s.estimate(ctx) + renewMargin*s.graph.Unit*float64(s.Steps())
	fresh := &Solver{problem: s.problem, level: s.last, work: s.work}
	fresh.moveTo(s.start, s.t)
	annealing, cancel := meter.Portion(ctx, annealingShare)
	defer cancel()
	fresh.iterate(annealing, min(s.limit(), leastRenewal), func(int) bool { return false })
	if fresh.level == s.last && fresh.epsilon == s.epsilon && fresh.estimate(ctx) > old {
		s.window = fresh.window
	}
}

// watch returns a function, to call after each sweep, that reports whether the best first action is clear.
func (s *Solver) watch() func() bool {
	g := s.graph
	q, last, calm, tie := vector(g.Choices()), vector(g.Choices()), -1, s.cold/s.last.lambda/10
	return func() bool {
		q, last = last, q
		s.ActionValues(s.t, s.start, q)
		holds := g.Blocks != nil || keepsLead(q, last, tie)
		for i := 0; g.Blocks != nil && i < len(g.Step.Factors); i++ { // the values are by class
			holds = holds && keepsLead(g.Step.Factors[i].ClassesOf(q), g.Step.Factors[i].ClassesOf(last), tie)
		}
		if calm++; !holds {
			calm = 0
		}
		return calm >= calmSweeps
	}
}

// keepsLead reports whether the best of q would stay within tie of the best, if each went on changing as it has since last.
func keepsLead(q, last []float64, tie float64) bool {
	best := floats.MaxIdx(q)
	for a := range q {
		if lead := q[best] - q[a]; patience*math.Abs(lead-(last[best]-last[a])) > lead+tie {
			return false
		}
	}
	return true
}
