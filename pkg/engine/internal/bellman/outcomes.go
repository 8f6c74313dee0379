package bellman

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/vec"
)

// input is V in the form that the rows multiply. For Exponential that is e^(λ(γV - origin)), less 1 if
// nearOne: one exponential for each state, not for each outcome.
type input struct {
	x       []float64
	origin  float64
	nearOne bool
	zero    bool // all of V is 0, as it is where most solves begin

	exponentials []float64
	paired       []float64 // x and Earned interleaved, for a soft rule
}

const inputChunk = 4096 // states: fewer would not repay handing them to another core

func (o *Operator) prepareInput() {
	p, in := &o.pass, &o.pass.input
	in.x = p.in.V
	in.zero = o.Outcomes == Mean && !slices.ContainsFunc(p.in.V, func(v float64) bool { return v != 0 })
	if o.Outcomes == Exponential {
		o.centreInput()
		in.exponentials = huge.Resize(in.exponentials, len(p.in.V))
		in.x = in.exponentials
	}
	if o.interleaves() {
		in.paired = huge.Resize(in.paired, 2*len(p.in.V))
	}
	if o.Outcomes == Exponential || o.interleaves() {
		o.loop.Run(len(p.in.V), inputChunk, o.bodies.input)
	}
}

// pairsEarned reports whether this sweep needs the expected return of every action.
func (o *Operator) pairsEarned() bool { return o.Soft() && o.pass.in.Earned != nil }

// interleaves reports whether that is found in the same pass over the rows as Q, to save cache misses.
func (o *Operator) interleaves() bool { return o.pairsEarned() && !o.tiled }

func (o *Operator) centreInput() {
	in, v := &o.pass.input, o.pass.in.V
	if !o.hasDone {
		v = v[:len(v)-1]
	}
	values := FiniteRange(v)
	in.origin, in.nearOne = centre(o.Lambda, o.Discount*values.Min, o.Discount*values.Max)
	in.nearOne = in.nearOne && math.Abs(o.Lambda)*o.scale.bonusSpan <= 1 && math.Abs(o.Lambda)*values.Magnitude() < Faintest
}

// Faintest is the least |λV| at which sums of plain exponentials are used. Their logarithm is off by about 1e-16/|λ|,
// which is then at most a hundred times V's own rounding. Below it the slower Expm1 and Log1p keep the digits.
const Faintest = 0.01

func (o *Operator) fillInput(_, lo, hi int) {
	in, v := &o.pass.input, o.pass.in.V[lo:hi]
	x := in.x[lo:hi]
	if o.Outcomes == Exponential {
		for i, e := range v {
			x[i] = o.Lambda * (o.Discount*e - in.origin)
		}
		exponentiate(x, in.nearOne)
	}
	if o.interleaves() {
		paired, earned := in.paired[2*lo:2*hi], o.pass.in.Earned[lo:hi]
		for i, e := range x {
			paired[2*i], paired[2*i+1] = e, earned[i]
		}
	}
}

func (o *Operator) reduceSharedRows(worker, lo, hi int) {
	g, w := o.pass.stage, &o.workers[worker]
	for run := lo; run < hi && o.pass.ctx.Err() == nil; run++ {
		from, to := g.rowCuts[run], g.rowCuts[run+1]
		zeros := w.zeros(to - from)
		o.reduceRows(w, &block{Stage: g.Stage}, from, g.rowValue[from:to], g.rowEarned[from:to], zeros, zeros)
	}
}

// reduceRows reduces the outcomes of the rows of b from lo on. It sets q to reward plus the reduction,
// or to NaN where that lost digits, and earned to mean plus the discounted expectation of Earned.
func (o *Operator) reduceRows(w *worker, b *block, lo int, q, earned, reward, mean []float64) {
	in, rows := &o.pass.input, rows(b.Stage, lo)
	rows.Tiles = b.tiles
	if o.interleaves() && (o.Outcomes == Mean || b.Bonus == nil) {
		rows.SumPairs(q, earned, in.paired)
		addScaled(earned, mean, o.Discount)
		if o.Outcomes == Mean {
			addScaled(q, mean, o.Discount)
		} else {
			o.takeLogs(w, q, reward, lo)
		}
		return
	}
	if o.pairsEarned() {
		rows.Sums(earned, mean, o.Discount, o.pass.in.Earned)
	}
	switch {
	case in.zero:
		copy(q, mean)
	case o.Outcomes == Mean:
		rows.Sums(q, mean, o.Discount, in.x)
	case o.Outcomes == Best:
		rows.Weight = o.weights(b.Stage)
		rows.Maxima(q, o.Discount, in.x)
		addScaled(q, reward, 1)
	default:
		rows.Weight = o.weights(b.Stage)
		rows.Sums(q, w.zeros(len(q)), 1, in.x)
		o.takeLogs(w, q, reward, lo)
	}
}

// addScaled sets x = base + scale x.
func addScaled(x, base []float64, scale float64) { floats.AddScaledTo(x, base[:len(x)], scale, x) }

// takeLogs turns the sums q of the rows from lo on into values.
func (o *Operator) takeLogs(w *worker, q, reward []float64, lo int) {
	in, g := &o.pass.input, o.pass.stage
	if o.Careful {
		for i := range q {
			q[i], w.lostDigits = math.NaN(), true
		}
		return
	}
	if in.nearOne {
		for i, sum := range q {
			if g.excess != nil {
				sum += g.excess[lo+i]
			}
			if q[i] = math.Log1p(sum); sum < -0.9 { // only an infinite value takes it so far from one
				q[i], w.lostDigits = math.NaN(), true
			}
		}
	} else {
		vec.Log(q, q)
		if least, _ := vec.Range(q); least < logLeastSum || g.origin != nil {
			for i, log := range q {
				if !(log >= logLeastSum) {
					q[i], w.lostDigits = math.NaN(), true
				}
			}
		}
	}
	addScaled(q, reward, 1/o.Lambda)
	floats.AddConst(in.origin, q)
	if g.origin != nil {
		floats.Add(q, g.origin[lo:lo+len(q)])
	}
}

// pairValues returns Q for the pairs of b, and what each earns if the sweep needs that.
func (o *Operator) pairValues(w *worker, b *block) (q, earned []float64) {
	lo, hi := int(b.First[b.lo]), int(b.First[b.hi])
	w.q, w.earned, w.lostDigits = huge.Resize(w.q, hi-lo), huge.Resize(w.earned, hi-lo), false
	q, earned = w.q, w.earned
	switch {
	case lo == hi:
	case b.Row == nil:
		o.reduceRows(w, b, lo, q, earned, b.Reward[lo:hi], b.Mean[lo:hi])
	default:
		g := o.pass.stage
		gatherAdd(q, o.rewards(b.Stage)[lo:hi], b.Row[lo:hi], g.rowValue)
		if o.pairsEarned() {
			gatherAdd(earned, b.Mean[lo:hi], b.Row[lo:hi], g.rowEarned)
		}
		w.lostDigits = o.Outcomes == Exponential
	}
	if w.lostDigits {
		for i, value := range q {
			if math.IsNaN(value) {
				q[i] = w.Q(o.pass.stage.Stage, b.original(lo+i), o.pass.in.V)
			}
		}
	}
	return q, earned
}

// BestOutcomes sets next to where each of some pairs of the base stage leads at best, given the next step's values v, or to
// the done state for a pair of -1. The rule must be Best, and the operator must have swept.
func (o *Operator) BestOutcomes(next, pairs []int32, v []float64) {
	g := o.base
	for i, pair := range pairs {
		if next[i] = int32(o.model.States.Count); pair < 0 {
			continue
		}
		lo, hi := g.Outcomes(int(pair))
		for k, best := lo, math.Inf(-1); k < hi; k++ {
			if worth := g.weight[k] + o.Discount*v[g.Next[k]]; worth > best {
				next[i], best = g.Next[k], worth
			}
		}
	}
}

func gatherAdd(dst, base []float64, index []int32, x []float64) {
	dst, base = dst[:len(index)], base[:len(index)]
	for i, j := range index {
		dst[i] = base[i] + x[j]
	}
}
