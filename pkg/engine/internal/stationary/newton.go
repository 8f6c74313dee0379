package stationary

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
)

// newtonStep sets the correction. It returns that of the gain, and the work that another such step would be.
func (it *iteration) newtonStep() (gain float64, work int) {
	w, before := &it.improver, it.meter.Work-it.improver.linear.Planning
	for s, pair := range it.choice {
		if w.residual[s] = it.advantage[pair]; math.Abs(w.residual[s]) <= it.noise[pair]/2 {
			w.residual[s] = 0 // lest an iterative solver attend to the rounding of great values, and not to small ones
		}
	}
	// While the policy is changing a rough step will do, but only exact ones are sure to make progress.
	const rough, fine = 0.05, 1e-8
	forcing := max(fine, rough/math.Exp2(float64(it.stalled/4)))
	if it.rule.Neutral() && (!w.stale || it.frozen || it.isChain()) {
		forcing = fine
	}
	if w.stale || !it.rule.Neutral() || w.leak > 0 && it.worst > w.lastWorst/1000 {
		it.linearise(it.dampingLeak())
	}
	w.lastWorst, w.correction[it.states] = it.worst, 0
	gain, _ = w.linear.Solve(w.residual, w.correction[:it.states], max(it.finest/2, forcing*it.worst))
	it.use(policyIteration | firstLinearMethod<<w.linear.Method)
	if !finite(floats.Sum(w.correction) + gain) {
		copy(w.correction, w.residual) // a NaN must never reach a proof, which could pass over it
		gain = 0
	}
	return gain, int(it.meter.Work - w.linear.Planning - before)
}

// dampingLeak limits a step with discount 1, where a policy may never end and its system is then singular. It fades
// with the residual, and does not move the fixed point.
func (it *iteration) dampingLeak() float64 {
	// A step may move the values by reach times their size. Far reach takes fewer steps, but leaves fewer digits,
	// and overshoots where the operator is curved. Values that may be diverging stop growing geometrically at
	// farthest times the rewards, lest rounding swamp the drift that proves it.
	const linearReach, curvedReach, farthest = 1e8, 4, 1e6
	size, reach := it.values.Magnitude(), linearReach
	switch {
	case it.rule.Discount < 1 || it.states == 1 && it.rule.Neutral() && len(it.successors(it.choice[0])) > 0:
		return 0
	case it.closed:
		size = it.values.Span()
	case it.bonus != nil:
		size = min(size, farthest*it.improver.scale)
	}
	if !it.rule.Neutral() && !it.improver.level {
		reach = curvedReach
	}
	return max(it.worst/(size+max(it.improver.scale, it.worst))/reach, 1e-100)
}

// linearise loads the system of the present policy.
func (it *iteration) linearise(leak float64) {
	w := &it.improver
	entries := 0
	for _, pair := range it.choice {
		entries += len(it.successors(pair))
	}
	w.matrix.Reset(int(it.states), entries)
	w.matrix.Closed, w.leak, w.stale, w.evaluated = it.closed, leak, false, append(w.evaluated[:0], it.choice...)
	if it.rule.Soft() {
		w.placeOf = huge.Resize(w.placeOf, int(it.states))
	}
	var scratch []float64
	for s, pair := range it.choice {
		ending := 0.0
		if it.rule.Soft() {
			for pair, hi := it.pairs(int32(s)); pair < hi; pair++ {
				ending += it.addMoves(int32(s), pair, it.policy[pair], &scratch)
			}
		} else {
			ending = it.addMoves(int32(s), pair, 1, &scratch)
		}
		w.matrix.EndRow(1 - it.rule.Discount + ending + leak)
	}
	it.meter.Spend(2 * len(w.matrix.To))
	w.linear.Load(&w.matrix)
}

// addMoves adds a share of a pair's outcomes to the next row of the matrix, and returns the weight of those that end.
func (it *iteration) addMoves(s, pair int32, share float64, scratch *[]float64) (ending float64) {
	a, placeOf := &it.improver.matrix, it.improver.placeOf
	next, prob := it.outcomes(pair)
	if it.bonus != nil && share > 0 {
		_, tilted := it.relativeWorths(s, pair, scratch)
		it.rule.Tilt(tilted, prob, tilted)
		prob = tilted
	}
	for k, to := range next {
		switch weight := share * it.rule.Discount * prob[k]; {
		case to == it.states:
			ending += weight
		case to == s || weight == 0:
		case !it.rule.Soft():
			a.Add(to, weight)
		case placeOf[to] >= a.Start[s] && int(placeOf[to]) < len(a.To) && a.To[placeOf[to]] == to:
			a.Weight[placeOf[to]] += weight
		default:
			placeOf[to] = int32(len(a.To))
			a.Add(to, weight)
		}
	}
	return ending
}
