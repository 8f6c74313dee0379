package stationary

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
)

// backup is the Bellman operator on values with bounds, one state at a time.
type backup struct {
	*problem
	values             []value
	discount, rounding float64
	// guessing takes the states of which nothing is known to be as good as staying put. That bounds nothing.
	guessing bool

	q, worths []float64 // scratch space
}

func (s solver) newBackup(p *problem, values []value) backup {
	return backup{problem: p, values: values, discount: s.rule.Discount, rounding: s.rounding}
}

// at returns the value of state s and its best pair, for planning at λ = 0. An action that can stay put is simply
// repeated. ok is false if the state needs more care.
func (b *backup) at(s int32) (best value, choice int32, ok bool) {
	values, start, next, prob := b.values, b.start, b.next, b.prob[:len(b.next)]
	best, tie, idle := exactly(-infinity), 0.0, int32(-1)
	for pair, hi := b.pairs(s); pair < hi; pair++ {
		k, end, reward := start[pair], start[pair+1], b.reward[pair]
		var q value
		var gross float64
		leak := 1.0
		if end == k+1 && next[k] != s && b.discount*prob[k] == 1 && values[next[k]].above < infinity { // most pairs of a protocol
			q = values[next[k]]
			gross = math.Abs(q.estimate)
		} else {
			for leak = 1 - b.discount; k < end; k++ {
				if v := &values[next[k]]; next[k] != s && (!b.guessing || v.above < infinity) {
					w := b.discount * prob[k]
					q = value{q.estimate + w*v.estimate, q.below + w*v.below, q.above + w*v.above}
					leak, gross = leak+w, gross+w*math.Abs(v.estimate)
				}
			}
		}
		noise := b.rounding * (gross + math.Abs(reward))
		off := noise + b.doubtOf(pair)
		q = value{q.estimate + reward, q.below + off, q.above + off}
		switch {
		case leak == 1 && noise < infinity:
		case leak == 0 && (reward <= 0 || b.guessing):
			if reward == 0 && idle < 0 && !b.mustEnd && !b.guessing {
				idle = pair
			}
			continue
		case leak == 0 || !(noise < infinity):
			return best, 0, false
		case math.Abs(leak-1) > 4*unit:
			q, noise = value{q.estimate / leak, q.below / leak, q.above / leak}, noise/leak
		}
		// A tie goes to the first action.
		if gain := q.estimate - best.estimate; gain > noise+tie {
			q.above = greater(q.above, best.above-gain)
			best, tie, choice = q, noise, pair
		} else {
			best.above = greater(best.above, q.above+gain)
		}
	}
	if idle >= 0 && best.estimate < -tie { // staying for ever is worth 0
		best, choice = value{0, 0, greater(0, best.above+best.estimate)}, idle
	} else if idle >= 0 {
		best.above = greater(best.above, -best.estimate)
	}
	best.below, best.above = best.below*(1+b.rounding), best.above*(1+b.rounding)
	return best, choice, finite(best.estimate) && best.gap() >= 0
}

// curvedAt is at for any rule, and for a state that cannot stay put. The operator is monotone, so it bounds the value
// by backing up the bounds.
func (b *backup) curvedAt(rule *bellman.Rule, s int32) (v value, choice int32, ok bool) {
	if slices.ContainsFunc(b.reach(s), func(to int32) bool { return to == s || !finite(b.values[to].estimate+b.values[to].gap()) }) {
		return v, 0, false
	}
	lo, hi := b.pairs(s)
	var found [3]float64
	for i, side := range [3]float64{0, 1, -1} {
		b.q = b.q[:0]
		for pair := lo; pair < hi; pair++ {
			next, prob := b.outcomes(pair)
			var bonuses []float64
			if b.worths = b.worths[:0]; b.bonus != nil {
				bonuses = b.bonus[b.start[pair]:]
			}
			for k, to := range next {
				if b.worths = append(b.worths, b.discount*(b.values[to].estimate+side*b.values[to].radius())); bonuses != nil {
					b.worths[k] += bonuses[k]
				}
			}
			var mean, gross float64
			if rule.Outcomes == bellman.Exponential {
				mean, gross = exponentialMean(rule, prob, b.worths, bonuses)
			}
			for k := 0; k < len(prob) && rule.Outcomes == bellman.Mean; k++ {
				mean, gross = mean+prob[k]*b.worths[k], gross+prob[k]*math.Abs(b.worths[k])
			}
			q := b.reward[pair] + mean
			if finite(q) {
				q += side * (b.rounding*(gross+math.Abs(b.reward[pair])) + b.doubtOf(pair))
			}
			b.q = append(b.q, q)
		}
		best := floats.MaxIdx(b.q)
		if found[i], choice = b.q[best], lo+int32(best); rule.Soft() {
			soft, rounding := b.softMax(rule.Temperature, lo, b.q)
			found[i] = soft + side*rounding
		}
	}
	v = between(found[2], found[0], found[1])
	return v, choice, finite(found[0]) && finite(v.gap())
}

// greater is max without its care for NaN and -0, which is slow.
func greater(a, b float64) float64 {
	if b > a {
		return b
	}
	return a
}
