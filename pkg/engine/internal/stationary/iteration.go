package stationary

import (
	"math"
	"sync"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/linear"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// iteration seeks the fixed point of the Bellman operator T on one problem. It alternates measure, which finds the
// advantages that all proofs are made of, with improve, which may use any means to shrink them.
//
// The values have 32 digits, and an advantage is written in their differences,
//
//	r + γ Σ p (v(s') - v(s)) - (1 - γ) v(s)
//
// so its rounding is in proportion to one step, however large the values are or however long the episodes.
type iteration struct {
	solver
	*problem
	closed bool // no episode ends, and the equation is T v = v + gain
	target

	v      []linear.DoubleDouble // by state, then 0
	gain   float64
	choice []int32

	// As of the last measure. Under a soft rule, every pair has the advantage and noise of its state.
	advantage []float64 // by pair: shifted as the target says, less the gain
	noise     []float64 // by pair: bounds the rounding in its advantage
	policy    []float64 // by pair, under a soft rule
	reading

	measures int // so far
	stalled  int // measures since the worst residual last halved
	improver improver
}

// target says which fixed point is wanted, and how closely.
type target struct {
	// margin is the advantage that may be left beyond rounding.
	margin float64
	// side is 0 for the problem itself. At 1 each pair is paid more by all that could be wrong with it, so that the
	// fixed point is an upper bound. At -1 it is paid as much less.
	side   float64
	frozen bool // the policy may not change
}

// reading sums up a measure.
type reading struct {
	worst    float64 // the greatest residual that is beyond what is allowed; 0 if the iteration has settled
	finest   float64 // the least that is allowed of such a residual
	switched int     // the states whose choice changed
	values   bellman.Range
}

func (r *reading) merge(other reading) {
	r.worst, r.finest, r.switched = max(r.worst, other.worst), min(r.finest, other.finest), r.switched+other.switched
	r.values = bellman.Range{Min: min(r.values.Min, other.values.Min), Max: max(r.values.Max, other.values.Max)}
}

var blankReading = reading{finest: infinity, values: bellman.Range{Min: infinity, Max: -infinity}}

// newIteration starts from p's guess. Call release to let another use its memory.
func (s solver) newIteration(p *problem, closed bool) *iteration {
	it := &iteration{}
	if last := len(s.iterations) - 1; last >= 0 {
		it, s.iterations = s.iterations[last], s.iterations[:last]
	}
	n, pairs := int(p.states), len(p.reward)
	*it = iteration{solver: s, problem: p, closed: closed, improver: it.improver, policy: it.policy,
		v: huge.Resize(it.v, n+1), choice: huge.Resize(it.choice, n),
		advantage: huge.Resize(it.advantage, pairs), noise: huge.Resize(it.noise, pairs)}
	if s.rule.Soft() {
		it.policy = huge.Resize(it.policy, pairs)
	}
	clear(it.v)
	copy(it.choice, p.first)
	warm := p.guess != nil && finite(magnitude(p.guess))
	for state := 0; warm && state < n; state++ {
		it.v[state].Hi = p.guess[state]
	}
	it.beginImproving(warm)
	return it
}

func (it *iteration) release() { it.iterations = append(it.iterations, it) }

// settle iterates until it meets the target, and reports whether it did. It gives up once enough, which may be
// nil and is asked after each measure, returns true.
func (it *iteration) settle(t target, enough func() bool) bool {
	it.target, it.stalled = t, 0
	for best := infinity; ; it.improve() {
		it.measure()
		if it.side == 0 {
			it.measures++
			it.count(it.measures)
		}
		// Policy iteration can take many steps that leave the worst residual as it was, but none without switching.
		const patience, idleWeight = 200, 25
		switch {
		case it.worst < best/2:
			best, it.stalled = it.worst, 0
		case it.rule.Neutral() && it.switched == 0 && !it.improver.stale:
			it.stalled += idleWeight + int(min(it.states, 5000))/8
		default:
			it.stalled++
		}
		switch {
		case it.worst == 0:
			return true
		case !finite(4 * it.worst):
			it.overflowed.CompareAndSwap(false, it.side == 0 && it.rule.Discount < 1)
			return false
		case enough != nil && enough(), it.exhausted() && it.side == 0, it.stalled > patience+int(min(it.states, 5000)):
			return false
		}
	}
}

func (it *iteration) exhausted() bool { return it.maxIterations > 0 && it.measures >= it.maxIterations }

// measure finds every advantage, and takes the greedy policy.
func (it *iteration) measure() {
	var mutex sync.Mutex
	if it.reading = blankReading; it.closed {
		it.anchor()
	}
	it.meter.For(int(it.states), it.measureCost(), func(_, lo, hi int) {
		r, scratch := blankReading, []float64(nil)
		for s := int32(lo); int(s) < hi; s++ {
			before := it.choice[s]
			residual, allowed := it.measureState(s, &scratch)
			if size := math.Abs(residual); !(size <= allowed) {
				r.worst, r.finest = max(r.worst, size), min(r.finest, allowed)
			}
			if it.choice[s] != before {
				r.switched++
			}
			r.values = bellman.Range{Min: -greater(-r.values.Min, -it.v[s].Hi), Max: greater(r.values.Max, it.v[s].Hi)}
		}
		mutex.Lock()
		defer mutex.Unlock()
		it.merge(r)
	})
	it.improver.stale = it.improver.stale || it.switched > 0
}

// anchor makes the greatest value 0, lest a huge constant that an early policy left take up the digits.
func (it *iteration) anchor() {
	v, top := it.v[:it.states], it.v[0]
	for _, x := range v {
		if x.Hi > top.Hi {
			top = x
		}
	}
	for s := range v {
		v[s] = v[s].Plus(-top.Hi).Plus(-top.Lo)
	}
}

func (it *iteration) measureCost() int {
	if it.rule.Neutral() {
		return 2 * it.size()
	}
	return 8 * it.size()
}

// shift is what the target adds to a pair's reward, given the noise in its advantage.
func (it *iteration) shift(pair int32, noise float64) float64 {
	return it.side * (it.doubtOf(pair)*(1+it.rounding) + 2*noise + it.margin)
}

// measureState returns the residual of a state, and how much of one is allowed. The choice changes only for a pair
// that surely gains, so rounding never leads into a loop, and ties never make the policy cycle.
func (it *iteration) measureState(s int32, scratch *[]float64) (residual, allowed float64) {
	lo, hi := it.pairs(s)
	advantage, noise := it.advantage[lo:hi], it.noise[lo:hi]
	if it.bonus == nil {
		it.meanAdvantages(s, lo, advantage, noise)
	} else {
		for i := range advantage {
			advantage[i], noise[i] = it.exponentialAdvantage(s, lo+int32(i), scratch)
		}
	}
	if it.rule.Soft() {
		return it.soften(lo, hi)
	}
	for i := 0; it.side != 0 && i < len(advantage); i++ {
		advantage[i] += it.shift(lo+int32(i), noise[i])
	}
	best := int(it.choice[s] - lo)
	if margin := it.margin; !it.frozen {
		lead := advantage[best] - noise[best] - margin
		if it.improver.chosen {
			lead = greater(lead, 0)
		}
		for i, x := range advantage {
			if sure := x - noise[i] - margin; sure > lead {
				best, lead = i, sure
			}
		}
		it.choice[s] = lo + int32(best)
	}
	return advantage[best], noise[best] + it.margin
}

// meanAdvantages sets those of a state's pairs, which begin at first, and their noise.
func (it *iteration) meanAdvantages(s, first int32, advantage, noise []float64) {
	v, next, prob, own := it.v, it.next, it.prob[:len(it.next)], it.v[s]
	ends, rewards := it.start[first+1:][:len(advantage)], it.reward[first:][:len(advantage)]
	discount, rounding, gain, discounted := it.rule.Discount, it.rounding, it.gain, (1-it.rule.Discount)*own.Hi
	common, lastDigits := math.Abs(discounted)+math.Abs(gain), 2*unit*math.Abs(own.Hi)
	k := it.start[first]
	for i, end := range ends {
		change, gross := 0.0, common+math.Abs(rewards[i])
		for ; k < end; k++ {
			step := v[next[k]].Minus(own)
			change, gross = change+prob[k]*step, gross+prob[k]*(math.Abs(step)+lastDigits)
		}
		advantage[i], noise[i] = rewards[i]-gain-discounted+discount*change, rounding*gross+tiny
	}
}

func (it *iteration) exponentialAdvantage(s, pair int32, scratch *[]float64) (advantage, noise float64) {
	prob, worths := it.relativeWorths(s, pair, scratch)
	mean, gross := exponentialMean(&it.rule, prob, worths, it.bonus[it.start[pair]:])
	own, reward := it.v[s].Hi, it.reward[pair]
	discounted := (1 - it.rule.Discount) * own
	gross += math.Abs(reward) + math.Abs(discounted) + 2*unit*math.Abs(own)
	return reward - discounted + mean, it.rounding*gross + tiny
}

// exponentialMean reduces worths, which include bonuses unless that is nil, and returns the size that its rounding is in proportion to.
// Where the mean of the exponentials is near 1, that weighs each outcome by its chance, so a rare prize keeps its digits.
func exponentialMean(rule *bellman.Rule, prob, worths, bonuses []float64) (mean, gross float64) {
	excess, paid := 0.0, 0.0
	for k, worth := range worths {
		rise := math.Expm1(rule.Lambda * worth)
		excess, gross = excess+prob[k]*rise, gross+prob[k]*math.Abs(rise/rule.Lambda)
		if bonuses != nil && finite(bonuses[k]) {
			gross, paid = gross+prob[k]*(1+rise)*math.Abs(bonuses[k]), greater(paid, math.Abs(bonuses[k]))
		}
		if finite(worth) {
			gross += prob[k] * (1 + rise) * math.Abs(worth)
		}
	}
	if math.Abs(excess) <= 0.5 {
		return math.Log1p(excess) / rule.Lambda, 4 * gross
	}
	return rule.Reduce(prob, worths), 4 * (2*bellman.FiniteRange(worths).Magnitude() + 1/math.Abs(rule.Lambda) + paid)
}

// relativeWorths returns the chance of each outcome of a pair, and its bonus + γ (v(s') - v(s)).
func (it *iteration) relativeWorths(s, pair int32, scratch *[]float64) (prob, worths []float64) {
	next, prob := it.outcomes(pair)
	*scratch = append((*scratch)[:0], it.bonus[it.start[pair]:it.start[pair+1]]...)
	worths = *scratch
	for k, to := range next {
		worths[k] += it.rule.Discount * it.v[to].Minus(it.v[s])
	}
	return prob, worths
}

// soften reduces the advantages of a state's pairs by the soft maximum.
func (it *iteration) soften(lo, hi int32) (residual, allowed float64) {
	policy, temperature, noise := it.policy[lo:hi], it.rule.Temperature, 0.0
	for pair := lo; pair < hi; pair++ {
		it.advantage[pair] += it.side * it.doubtOf(pair)
	}
	copy(policy, it.advantage[lo:hi])
	residual, rounding := it.softMax(temperature, lo, policy)
	const negligible = 40 // e to minus this is lost in rounding
	for pair := lo; pair < hi; pair++ {
		if it.advantage[pair]+it.priorOf(pair)+it.noise[pair] >= residual-negligible*temperature {
			noise = greater(noise, it.noise[pair])
		}
	}
	noise += rounding
	residual += it.side * (2*noise + it.margin)
	for pair := lo; pair < hi; pair++ {
		it.advantage[pair], it.noise[pair] = residual, noise
	}
	return residual, noise + it.margin
}

// rounded returns the values in plain floats.
func (it *iteration) rounded() []float64 {
	v := make([]float64, len(it.v))
	for s := range v {
		v[s] = it.v[s].Hi
	}
	return v
}
