package stationary

import (
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// topological solves a problem's strongly connected components, each after all that it leads to (Dai and
// Goldsmith, 2007). The bounds of a component take in those of the states that it leads out to.
type topological struct {
	team
	solution
	backup     backup
	aim        aim
	search     digraph.Search
	components digraph.Graph
	solved     int32   // the first so many of them were solved as they were found
	cyclic     int     // the states of the components that have several
	class      []int32 // outside, but for the components that are being solved
}

// solveAll solves a problem whose rewards are summed, with or without a discount.
func (s solver) solveAll(p *problem, a aim) solution { return s.solveInto(p.unsolved(), p, a) }

// solveInto is solveAll, but fills in sol, which is then sound however early the solve is abandoned.
func (s solver) solveInto(sol solution, p *problem, a aim) solution {
	s.use(byComponent)
	s.count(1)
	t := &topological{team: team{solver: s}, solution: sol, aim: a, backup: s.newBackup(p, sol.values)}
	t.findComponents()
	defer t.loop.Rest()
	largest := 0
	for c := t.solved; int(c) < t.components.Len(); c++ {
		if size := int(t.components.Start[c+1] - t.components.Start[c]); size > 1 {
			t.cyclic, largest = t.cyclic+size, max(largest, size)
		}
	}
	// Scheduling costs a pass over the whole problem, which a few small components would not repay.
	if others := t.cyclic - largest; others > max(8*smallComponent, int(p.states)/16) {
		t.solveInWaves()
	} else {
		for c := t.solved; int(c) < t.components.Len(); c++ {
			t.prefetch(t.components, c)
			t.solveAlone(c)
		}
	}
	return sol
}

// findComponents has another core back up the states that it finds, until it comes to a cycle.
func (t *topological) findComponents() {
	p := t.backup.problem
	found := make(chan digraph.Graph, 1+p.states/digraph.Batch)
	t.search.Found = func(so digraph.Graph) { found <- so }
	t.solved = 1 // the end
	t.each(min(2, cap(found)), func(s solver, part int) {
		if part == 0 {
			defer close(found)
			t.components = t.search.Components(s.meter, p.graph(), p.states, p.entry)
			return
		}
		for so := range found {
			for ; int(t.solved) < so.Len(); t.solved++ {
				t.prefetch(so, t.solved)
				if states := so.From(t.solved); len(states) > 1 || !t.backUp(s.meter, states[0]) {
					return
				}
			}
		}
	})
}

// prefetch now and then reads ahead from component c, where states come one by one.
func (t *topological) prefetch(components digraph.Graph, c int32) {
	if c%fetchAhead == 0 && t.backup.states > cached {
		ahead := components.To[components.Start[c]:]
		t.backup.prefetch(ahead[:min(fetchAhead, len(ahead))], t.values)
	}
}

func (t *topological) solveInWaves() {
	t.makeClasses()
	var together []int32
	waves := t.schedule()
	for wave := range int32(waves.Len()) {
		together = together[:0]
		for _, c := range waves.From(wave) {
			if len(t.components.From(c)) == 1 {
				t.solveAlone(c)
			} else {
				together = append(together, c)
			}
		}
		for _, c := range together {
			if t.isLarge(c) {
				t.solveAlone(c)
			}
		}
		together = slices.DeleteFunc(together, t.isLarge)
		t.each(len(together), func(s solver, i int) { t.solveOne(s, together[i]) })
	}
}

// isLarge reports whether a component is to have the cores to itself, and to report as it goes.
func (t *topological) isLarge(c int32) bool {
	return 4*len(t.components.From(c)) > int(t.backup.states)
}

// schedule puts the components in waves. Those of a wave that have several states depend only on earlier waves,
// and on the single states of their own.
func (t *topological) schedule() digraph.Graph {
	p, count := t.backup.problem, t.components.Len()
	ready := make([]int32, p.states+1) // by state: the first wave that may read its value
	waveOf, waves := filled(count, int32(-1)), 1
	for c := t.solved; int(c) < count; c++ {
		states, wave := t.components.From(c), int32(0)
		for _, s := range states {
			for _, to := range p.reach(s) {
				wave = max(wave, ready[to])
			}
		}
		if waveOf[c], waves = wave, max(waves, int(wave)+1); len(states) > 1 {
			wave++
		}
		for _, s := range states {
			ready[s] = wave
		}
	}
	t.meter.Spend(len(p.next))
	return digraph.Groups(t.meter, waveOf, waves)
}

func (t *topological) solveAlone(c int32) {
	if states := t.components.From(c); len(states) > 1 || !t.backUp(t.meter, states[0]) {
		t.each(1, func(s solver, _ int) { t.solveOne(s, c) })
	}
}

// backUp solves a state that leads back to nothing but itself, unless it needs more care.
func (t *topological) backUp(work *meter.Meter, s int32) (ok bool) {
	p := t.backup.problem
	lo, hi := p.pairs(s)
	switch {
	case lo == hi && p.terminal != nil:
		t.values[s] = exactly(p.terminal[s])
	case lo == hi:
		t.values[s] = exactly(-infinity)
	default:
		work.Spend(int(p.start[hi] - p.start[lo]))
		var v value
		if t.rule.Neutral() {
			v, t.choice[s], ok = t.backup.at(s)
		} else {
			v, t.choice[s], ok = t.backup.curvedAt(&t.rule, s)
		}
		if !ok {
			t.choice[s] = lo
			return false
		}
		t.values[s] = v
	}
	return true
}

func (t *topological) makeClasses() {
	if t.class == nil {
		t.class = filled(int(t.backup.states)+1, int32(outside))
	}
}

// solveOne solves a component where it lies if sweeps can, and otherwise as a problem of its own.
func (t *topological) solveOne(s solver, c int32) {
	whole, states, a := t.backup.problem, t.components.From(c), t.aim
	a.share, a.publish = a.share*float64(len(states))/float64(max(t.cyclic, len(states))), nil
	sweeping, order := t.suitsSweeps(s, states), states
	if sweeping && len(states) > smallComponent {
		order = whole.numberedOrder(states)
	}
	switch {
	case sweeping && order != nil && s.sweepStates(whole, t.solution, order, states[len(states)-1], a):
	case len(states) == int(whole.states) && len(states) > cached && s.rule.Neutral() && s.rule.Discount < 1 && !sweeping && whole.isWellNumbered():
		a.publish = t.aim.publish // there is nothing to leave out or to reorder, so no copy is needed
		sol := s.solveProper(whole, a)
		copy(t.values, sol.values)
		copy(t.choice, sol.choice)
	default:
		t.solveCopy(s, c, a, sweeping && len(states) > smallComponent)
	}
}

// solveCopy solves a component as a problem of its own, whose depth-first order gives sweeps a second chance.
func (t *topological) solveCopy(s solver, c int32, a aim, sweeping bool) {
	whole, states := t.backup.problem, t.components.From(c)
	t.makeClasses()
	q, restore := subproblem(whole, states, t.class, t.values)
	p := s.derive(&s.component, &q)
	restore()
	if t.aim.publish != nil && len(states) > smallComponent && t.isLarge(c) {
		a.publish = func(values []value) {
			t.store(s, states, p, values)
			t.publishAfter(c)
		}
	}
	var sol solution
	if sweeping = sweeping && !p.unsure; sweeping {
		sol = p.unsolved()
	}
	if !sweeping || !s.sweepStates(p, sol, mdp.Span(0, int(p.states)), p.entry, a) {
		sol = s.solveComponent(p, a)
	}
	t.store(s, states, p, sol.values)
	for i, pair := range sol.choice {
		if pair < p.first[i+1] {
			t.choice[states[i]] = p.origin[pair]
		}
	}
}

// suitsSweeps reports whether a component is worth trying them on. They take rewards literally, so they do not
// suit a loop that may break even but for rounding.
func (t *topological) suitsSweeps(s solver, states []int32) bool {
	switch p := t.backup.problem; {
	case !t.rule.Neutral() || p.potential != nil || len(states) == 1 || t.shaping.size > 0 && t.paysWithin(states):
		return false
	case len(states) <= smallComponent: // one elimination solves a chain
		return slices.ContainsFunc(states, func(s int32) bool { return p.first[s+1]-p.first[s] > 1 })
	default:
		return !p.isReversible(states) && (2*len(states) < int(p.states) ||
			digraph.Depth(s.meter, int(p.states), states[0], compactDepth(int(p.states)), p.reach) == compactDepth(int(p.states)))
	}
}

// paysWithin reports whether a pair with a positive reward cannot leave the component of these states.
func (t *topological) paysWithin(states []int32) bool {
	p := t.backup.problem
	leaves := func(to int32) bool { return t.search.Component(to) != t.search.Component(states[0]) }
	for _, s := range states {
		for pair, hi := p.pairs(s); pair < hi; pair++ {
			if p.reward[pair] > 0 && !slices.ContainsFunc(p.successors(pair), leaves) {
				return true
			}
		}
	}
	return false
}

func (t *topological) store(s solver, states []int32, p *problem, values []value) {
	for i, state := range states {
		if t.values[state] = values[i]; s.rule.Outcomes == bellman.Exponential && finite(values[i].estimate) {
			t.values[state] = values[i].plus(value{0, p.inherited, p.inherited})
		}
	}
}

// publishAfter passes on the values so far, having brought up to date the single states that come after component c.
func (t *topological) publishAfter(c int32) {
	for later := c + 1; int(later) < t.components.Len(); later++ {
		if states := t.components.From(later); len(states) == 1 {
			t.backUp(t.meter, states[0])
		}
	}
	t.aim.publish(t.values)
}

// solveComponent solves a problem that was derived from one component.
func (s solver) solveComponent(p *problem, a aim) solution {
	switch {
	case s.rule.Discount < 1:
		return s.solveProper(p, a)
	case s.rule.Outcomes == bellman.Exponential:
		return s.solveExponential(p, a)
	}
	var r *reduction
	decided := true
	switch {
	case s.rule.Soft():
		r, decided = s.reduceSoftLoops(p)
	case p.unsure || s.mayLoop(p):
		r, decided = s.reduceLoops(p)
	}
	switch {
	case !decided:
		return s.solveUndecided(p, a)
	case r == nil || r.isTrivial():
		return s.solveProper(p, a)
	}
	return s.solveReduced(r, a, s.solveProper)
}

// solveUndecided gives what the best policy that ends earns, with no bound on what a loop may add.
func (s solver) solveUndecided(p *problem, a aim) solution {
	if s.unsettled.Store(true); p.unsure || !slices.Contains(p.next, p.states) {
		return p.unsolved()
	}
	a.publish = nil
	sol := s.solveProper(p, a)
	for state := range sol.choice {
		sol.values[state].above = infinity
	}
	return sol
}
