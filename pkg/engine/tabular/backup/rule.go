// Package backup is the one recursion behind every kind of inference that has one.
//
// An outcome of probability p is worth x = r + γ V(s'), and V is 0 once the episode is done. A [Rule]
// is a choice of two reductions:
//
//	over outcomes   Mean         Q = Σ p x
//	                Exponential  Q = (1/λ) log Σ p e^(λx)
//	                Best         Q = max x + (log p)/λ
//	over actions    greedy       V = max Q
//	                soft         V = τ log Σ w e^(Q/τ)
//
// Every rule is monotone in V, and adding c to all of V adds γc to Q. Skipping actions and all the
// bounds of the solvers rest on those two facts.
//
// An [Operator] offers the recursion twice over: carefully for one state, in log space, and fused for
// all states, falling back on the careful form wherever the fast one would lose digits.
package backup

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Reduction is a way to combine the outcomes of one action.
type Reduction uint8

// The reductions over outcomes.
const (
	Mean Reduction = iota
	Exponential
	Best
)

// Rule is one kind of backup.
type Rule struct {
	Discount    float64
	Outcomes    Reduction
	Lambda      float64   // not 0, unless Outcomes is Mean
	Temperature float64   // τ; 0 for greedy
	Prior       []float64 // w, by action or by state and action; nil for all 1
}

// RuleFor returns the backup of s.Inference. MMAP has none, and gets that of planning, which bounds it.
func RuleFor(m *mdp.Tabular, s *infer.Settings) Rule {
	rule := Rule{Discount: s.Discount, Outcomes: Exponential, Lambda: s.Lambda}
	switch s.Inference {
	case infer.MaxEnt:
		rule.Lambda, rule.Temperature, rule.Prior = 0, s.Temperature, s.ActionPrior
	case infer.Marginal:
		rule.Temperature, rule.Prior = 1/s.Lambda, s.ActionPrior
	case infer.MarginalUniform:
		rule.Temperature, rule.Prior = 1/s.Lambda, make([]float64, m.Actions.Count)
		for a := range rule.Prior {
			rule.Prior[a] = 1 / float64(m.Actions.Count)
		}
	case infer.MAP:
		rule.Outcomes = Best
	}
	if rule.Lambda == 0 {
		rule.Outcomes = Mean
	}
	return rule
}

// Soft reports whether the rule's policy is random.
func (r *Rule) Soft() bool { return r.Temperature > 0 }

// Neutral reports whether V is the expected return of the rule's own policy.
func (r *Rule) Neutral() bool { return r.Outcomes == Mean && !r.Soft() }

// Reduce applies the reduction over outcomes to worths x of probabilities p, some of which may be 0.
func (r *Rule) Reduce(p, x []float64) float64 {
	switch r.Outcomes {
	case Mean:
		return mean(p, x)
	case Best:
		best := math.Inf(-1)
		for i, prob := range p {
			if prob > 0 {
				best = max(best, x[i]+math.Log(prob)/r.Lambda)
			}
		}
		return best
	}
	return certaintyEquivalent(r.Lambda, p, x)
}

// certaintyEquivalent returns (1/λ) log Σ p e^(λx).
func certaintyEquivalent(lambda float64, p, x []float64) float64 {
	least, greatest := math.Inf(1), math.Inf(-1)
	for i, prob := range p {
		if prob > 0 {
			least, greatest = min(least, x[i]), max(greatest, x[i])
		}
	}
	origin, nearOne := centre(lambda, least, greatest)
	if math.IsInf(origin, 0) || least == greatest {
		return origin
	}
	if nearOne {
		return origin + math.Log1p(meanOf(math.Expm1, lambda, origin, p, x))/lambda
	}
	return origin + math.Log(meanOf(math.Exp, lambda, origin, p, x))/lambda
}

// Long sums are taken by halves down to this length, so that their error does not grow with it.
const sumBlock = 128

// ReduceError bounds the rounding error of Reduce over any number of worths of at most this magnitude.
func (r *Rule) ReduceError(magnitude float64) float64 {
	if r.Outcomes != Mean {
		magnitude = 2*magnitude + min(1/math.Abs(r.Lambda), 4*magnitude)
	}
	return 0x1p-53 * (sumBlock + 32) * magnitude
}

func mean(p, x []float64) (sum float64) {
	if half := len(p) / 2; len(p) > sumBlock {
		return mean(p[:half], x[:half]) + mean(p[half:], x[half:])
	}
	for i, prob := range p {
		if prob > 0 {
			sum += prob * x[i]
		}
	}
	return sum
}

// meanOf returns Σ p f(λ(x - origin)).
func meanOf(f func(float64) float64, lambda, origin float64, p, x []float64) (sum float64) {
	if half := len(p) / 2; len(p) > sumBlock {
		return meanOf(f, lambda, origin, p[:half], x[:half]) + meanOf(f, lambda, origin, p[half:], x[half:])
	}
	for i, prob := range p {
		if prob > 0 {
			sum += prob * f(lambda*(x[i]-origin))
		}
	}
	return sum
}

// centre returns the origin from which to exponentiate worths between least and greatest. Where all the
// exponentials are near one, their differences from one carry the digits, and the origin nearest 0
// loses none. Otherwise no exponential may exceed one.
func centre(lambda, least, greatest float64) (origin float64, nearOne bool) {
	switch {
	case math.Abs(lambda)*(greatest-least) <= 1:
		return min(max(0, least), greatest), true
	case lambda > 0:
		return greatest, false
	}
	return least, false
}

// Tilt sets q to the posterior over outcomes: p itself for Mean, proportional to p e^(λx) for
// Exponential, and all on the first best outcome for Best. q may be x.
func (r *Rule) Tilt(q, p, x []float64) {
	if r.Outcomes == Best {
		for i, prob := range p {
			if q[i] = x[i] + math.Log(prob)/r.Lambda; prob == 0 {
				q[i] = math.Inf(-1)
			}
		}
		if top := slices.Max(q[:len(p)]); math.Abs(top) <= math.MaxFloat64 {
			best := firstBest(q, top)
			clear(q[:len(p)])
			q[best] = 1
			return
		}
	} else if total := r.Reduce(p, x); r.Outcomes == Exponential && !math.IsInf(total, 0) {
		for i, prob := range p {
			if q[i] = math.Log(prob) + r.Lambda*(x[i]-total); prob == 0 {
				q[i] = math.Inf(-1)
			}
		}
		vec.Exp(q, q[:len(p)])
		floats.Scale(1/floats.Sum(q[:len(p)]), q[:len(p)])
		return
	}
	copy(q, p)
}

// tie is the relative difference below which two values count as equal, since rounding explains it.
const tie = 1e-13

// tieFloor returns the least value that ties with top.
func tieFloor(top float64) float64 {
	if top > math.MaxFloat64 {
		return top
	}
	return top - tie*math.Abs(top)
}

// firstBest returns the first of q that ties with its greatest, top.
func firstBest(q []float64, top float64) int {
	floor := tieFloor(top)
	return max(0, slices.IndexFunc(q, func(value float64) bool { return value >= floor }))
}
