package stationary

import (
	"math"
	"math/bits"
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/linear"
)

// improver finds a correction to an iteration's values by Newton's method. The correction is the value of the problem
// whose rewards are the advantages, so plain floats serve however many digits are right already.
//
// A step solves (I - γP) δ = T v - v, where P holds the transitions of the rule's policy, tilted as the rule tilts
// them. For planning at λ = 0 that is Howard's policy iteration.
type improver struct {
	correction, residual []float64 // by state
	placeOf              []int32   // by state: where a row of the matrix last led to it

	compact bool // news spreads through the problem in a few steps
	level   bool // under a rule with curved outcomes, some moves are free and an episode can be long
	chosen  bool // the policy is worth keeping

	plainSteps int // are yet to be taken without looking ahead

	matrix    linear.Matrix
	linear    linear.Solver
	evaluated []int32 // the policy that it was made from
	stale     bool    // the policy has changed since the matrix was made
	leak      float64 // that was added to it
	lastWorst float64 // before the last step
	scale     float64 // of the first residual
	least     float64 // of the residuals
}

// smallComponent is the size up to which Newton's method is as cheap as a few sweeps. Its values are right to
// rounding, so ties between actions show as ties.
const smallComponent = 256

// compactDepth is the depth below which a graph is like a random one, on which walks mix fast and elimination fills in.
func compactDepth(states int) int { return bits.Len(uint(states)) }

// beginImproving guesses values and a policy, unless the values are warm.
func (it *iteration) beginImproving(warm bool) {
	w, n := &it.improver, int(it.states)
	*w = improver{correction: huge.Resize(w.correction, n+1), residual: huge.Resize(w.residual, n), placeOf: w.placeOf, evaluated: w.evaluated,
		matrix: w.matrix, linear: w.linear, stale: true, least: infinity}
	w.linear.Meter, w.linear.Room = it.meter, it.room
	w.level = it.bonus != nil && it.rule.Discount == 1 && !it.rule.Soft() && slices.Contains(it.freePairs(), true)
	pattern, wide := digraph.Graph{}, false
	if n > smallComponent {
		pattern = it.graph()
		planar := max(compactDepth(n), int(math.Sqrt(float64(n))/3))
		depth := digraph.Depth(it.meter, n, it.entry, planar, pattern.From)
		w.compact, wide = depth < compactDepth(n), depth == planar
	}
	if w.linear.Begin(pattern, wide); !warm && !w.compact && !it.isChain() && n > 1 {
		it.guessOutwards()
		w.chosen = it.rule.Neutral()
	}
}

// improve moves the values towards the target.
func (it *iteration) improve() {
	w := &it.improver
	if w.chosen = true; it.measures <= 1 {
		w.scale = max(w.scale, it.worst)
	}
	looksAhead := it.shouldLookAhead()
	gain, work := it.newtonStep()
	effort := work + it.measureCost()
	if looksAhead && (!w.compact || w.linear.Method != linear.Krylov) {
		it.lookAhead(gain, effort/it.size())
		it.improveLocally()
	}
	it.gain += gain
	it.correct()
	if !it.rule.Neutral() {
		it.followUp(effort / it.measureCost() / 2)
	}
}

func (it *iteration) correct() {
	it.meter.For(int(it.states), int(it.states), func(_, lo, hi int) {
		for s, change := range it.improver.correction[lo:hi] {
			it.v[lo+s] = it.v[lo+s].Plus(change)
		}
	})
}
