package estimate

import (
	"math"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// folds is a set of a log's folds, as bits.
type folds uint

const allFolds folds = 1<<mdp.Folds - 1

// sample is what some folds of a log say about each of its pairs.
type sample struct {
	count    []float64   // by pair
	reward   []float64   // by pair: its mean, without the weighted features
	features [][]float64 // by feature and pair
	variance []float64   // by pair: of the reward with the weighted features

	// By pair, its outcomes, none if count is 0. Every next state is one that the log knows, or the end.
	start, next []int32
	prob        []float64
	bonus       []float64 // the mean of the reward with the weighted features, less the pair's

	// Where the chance of one ending was pooled: that state, and by pair the weight that its own steps kept.
	ending    int32
	ownEnding []float64
}

// sample counts the given folds.
func (e *evidence) sample(among folds) *sample {
	g, l := e.model.Base, e.model.Log
	pairs := len(g.Action)
	x := &sample{count: make([]float64, pairs), reward: make([]float64, pairs), variance: make([]float64, pairs), start: make([]int32, 1, pairs+1)}
	outcomes := len(g.Next) + pairs/8
	x.next, x.prob, x.bonus = make([]int32, 0, outcomes), make([]float64, 0, outcomes), make([]float64, 0, outcomes)
	for k, values := range g.Features {
		if k+1 < l.Quantities {
			values = append([]float64(nil), values...) // a pair that these folds lack keeps the whole log's mean
		}
		x.features = append(x.features, values)
	}
	moments := make([]float64, 2*l.Quantities)
	for s := range e.model.States.Count {
		for pair := int(g.First[s]); pair < int(g.First[s+1]); pair++ {
			e.countPair(x, among, s, pair, moments)
			x.start = append(x.start, int32(len(x.next)))
		}
	}
	return x
}

func (e *evidence) countPair(x *sample, among folds, s, pair int, moments []float64) {
	l, first, end := e.model.Log, len(x.next), int32(e.model.States.Count)
	var count, onward, lost, earned float64
	clear(moments)
	for c := int(l.Start[pair]); c < int(l.Start[pair+1]); c++ {
		if among>>l.Fold[c]&1 == 0 {
			continue
		}
		for k, m := range l.Moments[c*len(moments):][:len(moments)] {
			moments[k] += m
		}
		paid := e.earned(c)
		count, earned = count+l.Count[c], earned+paid
		next := e.arrival(l.Next[c])
		if next == mdp.Unrecorded {
			lost += l.Count[c]
			continue
		} else if next != end {
			onward += l.Count[c]
		}
		if last := len(x.next) - 1; last >= first && x.next[last] == next {
			x.prob[last], x.bonus[last] = x.prob[last]+l.Count[c], x.bonus[last]+paid
		} else {
			x.next, x.prob, x.bonus = append(x.next, next), append(x.prob, l.Count[c]), append(x.bonus, paid)
		}
	}
	if x.count[pair] = count; count == 0 {
		return
	}
	// A step whose sequel is unknown did not end the episode, so it counts as one like the pair's others that went on.
	for o := first; o < len(x.next); o++ {
		if x.bonus[o] = x.bonus[o]/x.prob[o] - earned/count; x.next[o] != end {
			x.prob[o] *= 1 + lost/onward
		}
		x.prob[o] /= count
	}
	if lost > 0 && onward == 0 {
		x.next, x.prob, x.bonus = append(x.next, e.sequel(s)), append(x.prob, lost/count), append(x.bonus, 0)
	}
	var deviation float64 // a sum of deviations bounds that of the sum, without their covariances
	for k, w := range e.weights {
		mean := moments[2*k] / count
		if deviation += math.Abs(w) * math.Sqrt(max(0, moments[2*k+1]/count-mean*mean)); k > 0 {
			x.features[k-1][pair] = mean
		}
	}
	x.reward[pair], x.variance[pair] = moments[0]/count, deviation*deviation
}

// earned returns the sum over a cell's steps of the reward with the weighted features.
func (e *evidence) earned(cell int) (sum float64) {
	moments := e.model.Log.Moments[2*cell*len(e.weights):]
	for k, w := range e.weights {
		sum += w * moments[2*k]
	}
	return sum
}

// moments returns the mean of v over a pair's outcomes, and the variance of scale × the reward plus v.
func (x *sample) moments(pair int, scale float64, v func(outcome int32) float64) (mean, variance float64) {
	lo, hi := x.start[pair], x.start[pair+1]
	for o := lo; o < hi; o++ {
		mean += x.prob[o] * v(o)
	}
	variance = scale * scale * x.variance[pair]
	for o := lo; o < hi; o++ {
		d := v(o) - mean
		variance += x.prob[o] * d * (d + 2*scale*x.bonus[o])
		if x.ownEnding != nil && x.next[o] == x.ending && x.prob[o] < 1 { // of the variance between ending and going on, pooling leaves a part
			variance -= (1 - x.ownEnding[pair]) * x.prob[o] * d * (d + 2*scale*x.bonus[o]) / (1 - x.prob[o])
		}
	}
	return mean, max(variance, 0)
}
