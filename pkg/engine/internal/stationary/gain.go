package stationary

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/linear"
)

// longRun is the solution of an end component under the average criterion. Its gain is the same from every state.
type longRun struct {
	gain    value
	choice  []int32   // gains at least the lower bound
	bias    []float64 // up to a constant
	centred []value   // the bias whose long-run mean is 0; may be nil under a rule that is not soft
	settled bool
}

// bestGain solves a problem in which every state can reach every other, as closely as rounding allows or until
// enough, which may be nil, returns true.
func (s solver) bestGain(p *problem, enough func(gain value) bool) longRun {
	if p.states == 1 && !s.rule.Soft() {
		return p.bestSelfLoop()
	}
	// Rounding sets no floor to a gain of 0, which would otherwise be chased until it underflows.
	g, margin := gainSearch{iteration: s.newIteration(p, true), enough: enough, lower: -infinity, upper: infinity}, unit*unit*leastMagnitude(p.reward)
	defer g.release()
	run := &g.run
	run.settled = g.settle(target{margin: margin}, g.tighten)
	for state := range p.states {
		run.bias = append(run.bias, g.v[state].Minus(g.v[p.entry]))
	}
	if !g.tighten() {
		g.finish()
	}
	if run.settled && run.gain.lower() <= 0 && run.gain.upper() >= 0 {
		run.gain = between(run.gain.lower(), 0, run.gain.upper())
	}
	return *run
}

func (p *problem) bestSelfLoop() longRun {
	best := floats.MaxIdx(p.reward)
	gain := value{p.reward[best], p.doubt[best], p.doubt[best]}
	for pair, reward := range p.reward {
		gain.above = max(gain.above, reward-gain.estimate+p.doubt[pair])
	}
	return longRun{gain: gain, choice: []int32{int32(best)}, bias: []float64{0}, centred: []value{{}}, settled: true}
}

// gainSearch is an iteration with the best bounds on the gain that it has met.
type gainSearch struct {
	*iteration
	run          longRun
	lower, upper float64
	enough       func(gain value) bool
}

// tighten takes in the last measure, and reports whether the bounds are enough.
func (g *gainSearch) tighten() bool {
	least, greatest := g.gainBounds()
	isFinal := g.worst == 0 && g.side == 0
	if g.upper = min(g.upper, greatest); g.side <= 0 && (least >= g.lower || g.run.choice == nil) || isFinal {
		g.lower, g.run.choice = least, append(g.run.choice[:0], g.choice...)
	}
	g.run.gain = between(g.lower, g.gain, g.upper)
	return g.enough != nil && g.enough(g.run.gain)
}

// finish centres the bias, and closes the bounds where states are rarely left. A step from one part to another then
// has a great rounding of its own, but is seldom taken.
func (g *gainSearch) finish() {
	const asGoodAsRounding, poor = 1e-12, 1e-9
	run, estimate, margin := &g.run, g.gain, g.margin
	if run.settled && (g.rule.Soft() || g.wantsBias && g.hasOneClass()) {
		run.centred = g.centre(run.bias, run.gain)
	}
	if run.settled && !g.rule.Soft() && run.gain.gap() > max(asGoodAsRounding*math.Abs(estimate), 4*margin) && g.hasRareSteps() {
		for _, side := range []float64{-1, 1} {
			g.settle(target{margin: margin, side: side, frozen: side < 0}, nil)
			g.tighten()
		}
		run.gain = between(g.lower, estimate, g.upper)
	}
	if g.isChain() && g.rule.Neutral() && !g.exhausted() && (!run.settled || run.gain.gap() > poor*magnitude(g.reward)) {
		g.gainByElimination(run)
	}
}

// leastMagnitude returns that of the numbers other than 0, or 0 if there are none.
func leastMagnitude(x []float64) (least float64) {
	for _, y := range x {
		if y = math.Abs(y); y > 0 && (y < least || least == 0) {
			least = y
		}
	}
	return least
}

// hasRareSteps reports whether some pair's error is far above that of most.
func (it *iteration) hasRareSteps() bool {
	const outlying = 1e3
	var least, greatest = infinity, 0.0
	for _, pair := range it.choice {
		off := it.noise[pair] + it.doubtOf(pair)
		least, greatest = min(least, off), max(greatest, off)
	}
	return it.states <= smallComponent || greatest > outlying*least && greatest > 1e-9*math.Abs(it.gain)
}

// gainBounds are those of Odoni (1969), which hold for any v: min(T v - v) ≤ gain ≤ max(T v - v).
func (it *iteration) gainBounds() (lower, upper float64) {
	lower, upper = infinity, -infinity
	it.meter.Spend(len(it.reward))
	widened := func(pair int32, side float64) float64 {
		return it.advantage[pair] - it.shift(pair, it.noise[pair]) + side*(it.noise[pair]+it.doubtOf(pair))
	}
	for pair := range int32(len(it.advantage)) {
		if upper = greater(upper, widened(pair, 1)); it.rule.Soft() {
			lower = -greater(-lower, -widened(pair, -1))
		}
	}
	for _, chosen := range it.choice {
		lower = -greater(-lower, -widened(chosen, -1))
	}
	return outwards(it.gain+lower, -1, lower), outwards(it.gain+upper, 1, upper)
}

// hasOneClass reports whether the policy has a single recurrent class.
func (it *iteration) hasOneClass() bool {
	moves, classes := it.policyGraph(it.choice), 0
	components := it.search.Components(it.meter, moves)
	for c := range int32(components.Len()) {
		leaves := func(s int32) bool {
			return slices.ContainsFunc(moves.From(s), func(next int32) bool { return it.search.Component(next) != c })
		}
		if states := components.From(c); states[0] != it.states && !slices.ContainsFunc(states, leaves) {
			classes++
		}
	}
	return classes == 1
}

// centre subtracts from the bias its long-run mean, which must be the same from every state. It returns nil if it cannot.
func (it *iteration) centre(bias []float64, gain value) []value {
	const slightLeak, closeEnough = 1e-60, 1e-11
	it.linearise(slightLeak)
	x, centred := make([]float64, len(bias)), make([]value, len(bias))
	mean, ok := it.improver.linear.Solve(bias, x, closeEnough*magnitude(bias))
	if !ok || !finite(mean) {
		return nil
	}
	// An error in the gain adds up for as long as the chain takes to mix, which x shows.
	off := gain.gap()*(1+magnitude(x)/(magnitude(bias)+tiny)) + 16*it.rounding*magnitude(bias)
	if it.improver.linear.Method == linear.Krylov {
		off += closeEnough * magnitude(bias)
	}
	for s, h := range bias {
		centred[s] = value{h - mean, off, off}
	}
	return centred
}
