package stationary

import (
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// quotient describes a smaller problem with the same values. A state whose value is known is left out, and
// reaching it pays that value and ends. The other states fall into classes, each of which becomes one state:
//
//	V(s) = W(class[s]) + offset(s)
type quotient struct {
	from    *problem
	members []int32 // the states that are kept, class by class
	class   []int32 // by state, the end too; outside if its value is known
	values  []value // likewise: the known value, or else the offset if shifted
	shifted bool
	keep    []bool  // by pair; nil for all
	staying []value // by class: the worth of remaining in it for ever, or -Inf; may be nil
}

const outside = -1

// subproblem returns the quotient that keeps some states apart. class must be outside for all; call the
// returned function to make it so again.
func subproblem(p *problem, states, class []int32, values []value) (q quotient, restore func()) {
	for i, s := range states {
		class[s] = int32(i)
	}
	return quotient{from: p, members: states, class: class, values: values}, func() {
		for _, s := range states {
			class[s] = outside
		}
	}
}

// derive makes p the problem that q describes. It leaves out the pairs that are worth -Inf.
func (s solver) derive(p *problem, q *quotient) *problem {
	from, classes, pairs, outcomes := q.from, 0, len(q.staying), len(q.staying)
	for _, state := range q.members {
		lo, hi := from.pairs(state)
		classes, pairs, outcomes = int(q.class[state])+1, pairs+int(hi-lo), outcomes+int(from.start[hi]-from.start[lo])
	}
	p.reset(classes, pairs, outcomes, s.rule.Outcomes == bellman.Exponential)
	p.mustEnd = from.mustEnd
	for i, state := range q.members {
		if i%fetchAhead == 0 && from.states > cached && q.values != nil {
			from.prefetch(q.members[i:min(i+fetchAhead, len(q.members))], q.values)
		}
		lo, hi := from.pairs(state)
		s.meter.Spend(int(1 + from.start[hi] - from.start[lo]))
		for pair := lo; pair < hi; pair++ {
			if q.keep == nil || q.keep[pair] {
				s.derivePair(p, q, state, pair)
			}
		}
		if class := q.class[state]; i+1 == len(q.members) || q.class[q.members[i+1]] != class {
			q.closeClass(p, class)
		}
	}
	for i := 0; from.prior != nil && i < len(p.origin); i++ { // a soft rule never stays in a loop
		p.prior = append(p.prior, from.prior[p.origin[i]])
	}
	p.guess, p.potential = q.project(from.guess, classes), q.project(from.potential, classes)
	return p
}

func (s solver) derivePair(p *problem, q *quotient, state, pair int32) {
	var reward, doubt float64
	if p.bonus == nil {
		reward, doubt = s.deriveMean(p, q, state, pair)
	} else {
		reward, doubt = s.deriveExponential(p, q, pair)
	}
	switch {
	case finite(reward):
		p.addPair(pair, reward, doubt)
	case reward > 0:
		p.addPair(pair, reward, 0)
		p.unsure = true
	default: // an action that risks an endless loss is one, even beside an endless gain
		p.dropOutcomes()
		p.unsure = true
	}
}

// deriveMean adds a pair's outcomes to p, all that end as one and none that stay put, and returns its reward.
func (s solver) deriveMean(p *problem, q *quotient, state, pair int32) (reward, doubt float64) {
	var ending, worth, gross float64
	next, prob := q.from.outcomes(pair)
	for k, to := range next {
		class := q.class[to]
		if class == outside {
			known := q.values[to]
			ending, worth, gross = ending+prob[k], worth+prob[k]*known.estimate, gross+prob[k]*math.Abs(known.estimate)
			doubt, p.inherited = doubt+prob[k]*known.radius(), max(p.inherited, known.radius())
		} else if class != q.class[state] {
			p.addOutcome(class, prob[k])
		}
		if q.shifted && to != state {
			step, off := q.offset(to).estimate-q.offset(state).estimate, q.offset(to).radius()+q.offset(state).radius()
			worth, gross, doubt = worth+prob[k]*step, gross+prob[k]*math.Abs(step), doubt+prob[k]*off
		}
	}
	if ending > 0 {
		p.addOutcome(p.states, ending)
	}
	if reward = q.from.reward[pair]; gross > 0 || doubt > 0 {
		reward, doubt = reward+s.rule.Discount*worth, doubt+s.rounding*(doubt+gross+math.Abs(reward))
	}
	return reward, doubt + q.from.doubtOf(pair)
}

// deriveExponential adds a pair's outcomes to p, and returns its reward. How much an outcome weighs depends on
// the values, so the errors in known ones count in p.inherited alone.
func (s solver) deriveExponential(p *problem, q *quotient, pair int32) (reward, doubt float64) {
	from, first := q.from, len(p.next)
	for k := from.start[pair]; k < from.start[pair+1]; k++ {
		to, bonus := q.class[from.next[k]], 0.0
		if from.bonus != nil {
			bonus = from.bonus[k]
		}
		if known := q.values[from.next[k]]; to == outside {
			if to, bonus = p.states, bonus+s.rule.Discount*known.estimate; finite(bonus) {
				p.inherited = max(p.inherited, known.radius()+2*unit*(math.Abs(bonus)+math.Abs(known.estimate)))
			}
		}
		p.addOutcome(to, from.prob[k])
		p.bonus = append(p.bonus, bonus)
	}
	if bonus := p.bonus[first:]; !finite(magnitude(bonus)) {
		if worth := s.rule.Reduce(p.prob[first:], bonus); !finite(worth) {
			return worth + from.reward[pair], 0
		}
	}
	return from.reward[pair], from.doubtOf(pair)
}

func (q *quotient) closeClass(p *problem, class int32) {
	if q.staying != nil && finite(q.staying[class].estimate) {
		if p.addOutcome(p.states, 1); p.bonus != nil {
			p.bonus = append(p.bonus, 0)
		}
		p.addPair(stay, q.staying[class].estimate, q.staying[class].radius())
		p.inherited = max(p.inherited, q.staying[class].radius())
	}
	p.addState()
}

func (q *quotient) offset(s int32) value {
	if !q.shifted || q.class[s] == outside {
		return value{}
	}
	return q.values[s]
}

// project turns values of the states, unless nil, into those of the classes.
func (q *quotient) project(v []float64, classes int) []float64 {
	if v == nil {
		return nil
	}
	w := make([]float64, classes)
	for _, s := range q.members {
		w[q.class[s]] = v[s] - q.offset(s).estimate
	}
	return w
}

// reduction builds a quotient as the values and loops of a problem are discovered, and turns its solution back.
type reduction struct {
	quotient
	*topology
	known  []bool  // by state, the end too
	choice []int32 // by state: the pair to take where the value is known, or to stay in a loop

	loops  digraph.Graph // the states of each
	inside []bool        // by pair: it moves freely within a loop
	worths []value       // by loop: of staying in it
}

func (s solver) newReduction(p *problem) *reduction {
	n := int(p.states)
	r := &reduction{quotient: quotient{from: p, values: make([]value, n+1)}, topology: &topology{problem: p, meter: s.meter},
		known: make([]bool, n+1), choice: slices.Clone(p.first[:n]), loops: digraph.Graph{Start: []int32{0}}}
	r.known[n] = true
	return r
}

func (r *reduction) fix(s int32, known value) { r.known[s], r.values[s] = true, known }

// collapse makes loops of the end components of the free pairs. Staying in one is worth 0 until more is known.
func (r *reduction) collapse(free []bool) {
	r.loops, r.inside = r.endComponents(free), free
	r.worths = make([]value, r.loops.Len())
	for _, s := range r.loops.To {
		r.choice[s] = r.first[s] + int32(slices.Index(free[r.first[s]:], true))
	}
}

// isTrivial reports whether the quotient would be the problem itself.
func (r *reduction) isTrivial() bool {
	return r.loops.Len() == 0 && !slices.Contains(r.known[:r.states], true)
}

// classify completes the quotient. The classes keep the order of their last members.
func (r *reduction) classify() *quotient {
	loopEndingAt := filled(int(r.states), int32(-1))
	r.class, r.members, r.staying = filled(int(r.states)+1, int32(outside)), nil, nil
	inLoop := make([]bool, r.states)
	for l := range int32(r.loops.Len()) {
		for _, s := range r.loops.From(l) {
			inLoop[s] = true
		}
		loopEndingAt[slices.Max(r.loops.From(l))] = l
	}
	for s, l := range loopEndingAt {
		if r.known[s] || inLoop[s] && l < 0 {
			continue
		}
		first, worth := len(r.members), exactly(-infinity)
		if l < 0 {
			r.members = append(r.members, int32(s))
		} else if r.members = append(r.members, r.loops.From(l)...); !r.mustEnd {
			worth = r.worths[l]
		}
		for _, member := range r.members[first:] {
			r.class[member] = int32(len(r.staying))
		}
		r.staying = append(r.staying, worth)
	}
	if r.inside != nil {
		r.keep = make([]bool, len(r.inside))
		for pair, inside := range r.inside {
			r.keep[pair] = !inside
		}
	}
	return &r.quotient
}

// lift turns values of the classes into those of the states.
func (r *reduction) lift(small []value) []value {
	values := slices.Clone(r.values)
	for _, s := range r.members {
		values[s] = small[r.class[s]].plus(r.offset(s))
	}
	return values
}

// solveReduced solves the quotient by solve, and turns that into a solution of the problem. The members of a loop
// that is to be left make their way to the one that has the way out.
func (s solver) solveReduced(r *reduction, a aim, solve func(*problem, aim) solution) solution {
	p := s.derive(&problem{}, r.classify())
	if p.states == 0 {
		return solution{r.values, r.choice}
	}
	if publish := a.publish; publish != nil {
		a.publish = func(small []value) { publish(r.lift(small)) }
	}
	small := solve(p, a)
	sol, leaving := solution{r.lift(small.values), slices.Clone(r.choice)}, make([]bool, r.states+1)
	for _, state := range r.members {
		class := r.class[state]
		if lo, hi := r.pairs(state); small.choice[class] < p.first[class+1] {
			if pair := p.origin[small.choice[class]]; lo <= pair && pair < hi {
				sol.choice[state], leaving[state] = pair, true
			}
		}
	}
	if len(r.loops.To) > r.loops.Len() {
		r.attract(leaving, r.inside, sol.choice)
	}
	return sol
}
