package rddl

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// slack is how far rounding may carry a computed probability, or a sum of them.
const slack = 1e-9

// noise is one ground draw.
type noise struct {
	subject groundKey
	law     []expr.ID
}

// beforeNext is for the parameters of a draw, which is made before any next value is known. It
// returns the function that ends this.
func (g *grounder) beforeNext() func() {
	was := g.readNext
	g.readNext = false
	return func() { g.readNext = was }
}

// draw returns a new random variable, or its value if it is certain.
func (g *grounder) draw(law []expr.ID) expr.ID {
	if certain := slices.Index(law, expr.One); certain >= 0 {
		return g.b.Const(float64(certain))
	}
	g.work += len(law)
	g.noises = append(g.noises, noise{g.subject, law})
	return g.b.Read(expr.Var{Role: expr.Noise, Index: int32(len(g.noises) - 1)}, len(law))
}

func (g *grounder) bernoulli(n *node) expr.ID {
	defer g.beforeNext()()
	p := g.probability(n, g.ground(n.args[0]))
	if g.b.Range(p).Boolean() {
		return p
	}
	return g.draw([]expr.ID{g.b.Complement(p), p})
}

// binomial draws k with probability C(trials, k) p^k (1 - p)^(trials - k).
func (g *grounder) binomial(n *node) expr.ID {
	defer g.beforeNext()()
	b := g.b
	trials, p := b.Apply(expr.Max, g.ground(n.args[0]), expr.Zero), g.probability(n, g.ground(n.args[1]))
	switch r := b.Range(trials); {
	case !r.Whole:
		n.failf("the number of trials must be an integer")
	case g.sizing(): // only the range is wanted
		return b.Apply(expr.Min, trials, g.draw(make([]expr.ID, maxIntValues)))
	case r.Hi >= maxIntValues:
		n.tooLargef("the number of trials cannot be shown to stay below %d", maxIntValues)
	}
	law := make([]expr.ID, int(b.Range(trials).Hi)+1)
	g.spend(n.position, len(law)*len(law))
	for k := range law {
		ways := make([]float64, len(law)) // by the number of trials
		ways[k] = 1
		for i := k + 1; i < len(ways); i++ {
			ways[i] = ways[i-1] * (float64(i) / float64(i-k))
		}
		failures := b.Apply(expr.Max, b.Add(trials, b.Const(float64(-k))), expr.Zero)
		law[k] = b.Mul(b.Lookup(ways, []int32{int32(len(ways))}, trials),
			b.Apply(expr.Pow, p, b.Const(float64(k))), b.Apply(expr.Pow, b.Complement(p), failures))
	}
	return g.draw(law)
}

// within returns 1 where lo ≤ x ≤ hi up to the slack, and so 0 where x is NaN.
func (g *grounder) within(x expr.ID, lo, hi float64) expr.ID {
	b := g.b
	return b.And(b.Less(b.Const(lo-slack), x), b.Less(x, b.Const(hi+slack)))
}

// cut returns x confined to the range from 0 to hi, with 0 for NaN.
func (g *grounder) cut(x expr.ID, hi float64) expr.ID {
	b := g.b
	if r := b.Range(x); r.Lo >= 0 && r.Hi <= hi {
		return x
	}
	return b.If(b.Less(expr.Zero, x), clamp(b, x, 0, hi), expr.Zero)
}

func (g *grounder) probability(n *node, p expr.ID) expr.ID {
	valid := g.within(p, 0, 1)
	if x, ok := g.b.Constant(p); ok && valid == expr.Zero {
		n.failf("in %s the probability is %v", g.subject.name(), x)
	}
	g.require(n, valid, "a probability is outside 0 to 1", "cut to that range")
	return g.cut(p, 1)
}

// listedDiscrete grounds Discrete(type, value : weight, ...).
func (g *grounder) listedDiscrete(n *node) expr.ID {
	defer g.beforeNext()()
	g.spend(n.position, len(n.typ.members))
	weights := make([]expr.ID, len(n.typ.members))
	for pair := range slices.Chunk(n.args, 2) {
		weights[int(pair[0].value)] = g.ground(pair[1])
	}
	return g.discrete(n, weights)
}

// discrete draws a position in proportion to weights, which for Discrete must sum to 1.
func (g *grounder) discrete(n *node, weights []expr.ID) expr.ID {
	b := g.b
	if !slices.ContainsFunc(weights, func(w expr.ID) bool { return b.Node(w).Op != expr.Const }) {
		return g.draw(g.constantLaw(n, weights))
	}
	law, valid := make([]expr.ID, len(weights)), make([]expr.ID, len(weights))
	for i, w := range weights {
		law[i], valid[i] = g.cut(w, math.MaxFloat64), g.within(w, 0, math.MaxFloat64)
	}
	total := b.Add(law...)
	positive := b.Less(expr.Zero, total)
	if n.text == "Discrete" {
		const rounding = 1e-5
		g.require(n, b.And(append(valid, g.within(total, 1-rounding, 1+rounding))...), "the probabilities are not a distribution", "rescaled")
	} else {
		g.require(n, b.And(append(valid, positive)...), "a weight is negative or all are 0", "rescaled")
	}
	uniform := b.Const(1 / float64(len(law)))
	for i, w := range law {
		law[i] = b.If(positive, b.Apply(expr.Min, b.Apply(expr.Div, w, total), expr.One), uniform)
	}
	return g.draw(law)
}

func (g *grounder) constantLaw(n *node, weights []expr.ID) []expr.ID {
	prob, total := make([]float64, len(weights)), 0.0
	for i, w := range weights {
		prob[i], _ = g.b.Constant(w)
		if prob[i] < 0 && prob[i] > -slack {
			prob[i] = 0
		}
		total += math.Abs(prob[i])
	}
	if n.text == "UnnormDiscrete" && total > 0 {
		for i := range prob {
			prob[i] /= total
		}
	}
	repaired, err := mdp.Normalise(prob)
	if err != nil {
		n.failf("in %s, %v", g.subject.name(), err)
	}
	if repaired && !g.sizing() {
		g.noticeOnce(n, fmt.Sprintf("renormalised probabilities that summed to %.9g", total))
	}
	law := make([]expr.ID, len(prob))
	for i, p := range prob {
		law[i] = g.b.Const(p)
	}
	return law
}
