package backup

import (
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Operator backs up all the states of a model at once, on all cores. Its results do not depend on their
// number. It is not safe for concurrent use.
type Operator struct {
	Rule
	// Strict makes Sweep choose the very best pair, rather than the first that ties with it.
	Strict bool

	model *mdp.Tabular

	base    *stage
	patches map[int]*stage
	ended   []int32 // the states that have no pair in base
	hasDone bool
	scale   scale

	triedTiles, tiled bool // tiled says that most blocks are

	shortlists shortlists
	workers    []worker
	loop       par.Loop
	pass       pass
	bodies     struct{ input, rows, blocks func(worker, lo, hi int) } // bound once, so that a sweep allocates nothing
}

// Values is what a sweep reads of the next step, or writes of this one. Each slice has an entry for
// each state, then a 0 for the episode that is done.
type Values struct {
	V []float64
	// Earned, if not nil, is the expected return of the rule's policy. It rides along with V.
	Earned []float64
}

// Change says how the values that a sweep wrote differ from those it read. If any outcome is done, each
// range includes the 0 of that extra state. Infinities that did not change are passed over.
type Change struct {
	V, Earned Range
	// Values is the range of the V that was written.
	Values Range
	// Work counts the pairs and outcomes of the base stage that were read.
	Work int
}

var noChange = Change{V: emptyRange, Earned: emptyRange, Values: emptyRange}

// pass is the sweep in progress.
type pass struct {
	ctx              context.Context
	t                int
	out, in          Values
	choice           []int32
	stage            *stage
	blocks           []block
	grain            int        // so many consecutive blocks go to one worker
	reading, filling *shortlist // either may be nil
	rise             float64    // the most that a Q can have risen since the anchor of reading
	input            input
}

// New prepares the backup of m under rule.
func New(m *mdp.Tabular, rule Rule) *Operator {
	o := &Operator{Rule: rule, model: m, patches: make(map[int]*stage, len(m.Steps)), workers: make([]worker, par.Workers())}
	for i := range o.workers {
		o.workers[i].State = State{Rule: rule, Model: m}
	}
	o.bodies.input, o.bodies.rows, o.bodies.blocks = o.fillInput, o.reduceSharedRows, o.sweepBlocks
	o.base = o.prepare(m.Base)
	for t, g := range m.Steps {
		o.patches[t] = o.prepare(g)
	}
	o.ended = m.Base.Survey().Ended
	return o
}

// Sweep sets out to the backup of in at step t; a problem with no horizon passes any step. out and in
// must not overlap. A greedy rule also sets choice, unless it is nil, to each state's pair within the
// stage that governs it, or -1 where it has none.
//
// Called again and again on values that settle, planning at λ = 0 leaves out the actions that provably
// cannot be the best. Sweep returns false, and leaves out undefined, if ctx ends first.
func (o *Operator) Sweep(ctx context.Context, t int, out, in Values, choice []int32) (Change, bool) {
	p := &o.pass
	p.ctx, p.t, p.out, p.in, p.choice = ctx, t, out, in, choice
	o.derive(o.base)
	o.derive(o.patches[t])
	if ctx.Err() != nil {
		return Change{}, false
	}
	o.prepareInput()
	for i := range o.workers {
		o.workers[i].change, o.workers[i].redone = noChange, 0
	}
	o.chooseBlocks()
	work := o.sweepStage(o.base)
	if ctx.Err() != nil {
		return Change{}, false
	}
	redone := 0
	for i := range o.workers {
		redone += o.workers[i].redone
	}
	o.reviewLists(work, redone)

	change := noChange
	if patch := o.patches[t]; patch != nil {
		p.blocks, p.reading, p.filling = patch.blocks, nil, nil
		o.sweepStage(patch)
		states := o.model.States.Count
		change.measure(out, in, 0, states)
	} else {
		for i := range o.workers {
			change.merge(o.workers[i].change)
		}
	}
	o.closeDone(&change)
	change.Work = work + redone
	o.shortlists.observe(change.V)
	o.untileIfInfinite(change)
	return change, ctx.Err() == nil
}

// closeDone writes the extra state.
func (o *Operator) closeDone(change *Change) {
	out, done := o.pass.out, o.model.States.Count
	out.V[done] = 0
	if out.Earned != nil {
		out.Earned[done] = 0
	}
	if o.hasDone || change.V == emptyRange {
		change.V.widen(0, 0)
	}
	if o.hasDone || change.Earned == emptyRange {
		change.Earned.widen(0, 0)
	}
}

// sweepStage sweeps the pass's blocks, which are those of g or its shortlist, and returns the work of that.
func (o *Operator) sweepStage(g *stage) (work int) {
	p := &o.pass
	p.stage = g
	if p.input.zero {
		work = len(g.Action)
	} else {
		for i := range p.blocks {
			work += p.blocks[i].work()
		}
	}
	shared := 0
	if runs := len(g.rowCuts) - 1; g.Row != nil {
		shared = len(g.Next)
		o.loop.Run(runs, grain(runs, shared), o.bodies.rows)
	}
	p.grain = grain(len(p.blocks), work)
	o.loop.Run(len(p.blocks), p.grain, o.bodies.blocks)
	return work + shared
}

// grain gives each core long runs of memory to stream, yet enough chunks to share out evenly.
func grain(blocks, work int) int {
	const leastShared = 50_000 // less is done before another core has woken and fetched it
	if work < leastShared {
		return max(blocks, 1)
	}
	return min(1+blocks/32, 16)
}

func (c *Change) measure(out, in Values, lo, hi int) {
	c.V.widen(vec.DiffRange(out.V[lo:hi], in.V[lo:hi]))
	c.Values.widen(vec.Range(out.V[lo:hi]))
	if out.Earned != nil {
		c.Earned.widen(vec.DiffRange(out.Earned[lo:hi], in.Earned[lo:hi]))
	}
}

func (c *Change) merge(other Change) {
	c.V.widen(other.V.Min, other.V.Max)
	c.Earned.widen(other.Earned.Min, other.Earned.Max)
	c.Values.widen(other.Values.Min, other.Values.Max)
}

// endedIn returns the states from lo to hi-1 that have no pair in the base stage.
func (o *Operator) endedIn(lo, hi int) []int32 {
	from, _ := slices.BinarySearch(o.ended, int32(lo))
	to, _ := slices.BinarySearch(o.ended, int32(hi))
	return o.ended[from:to]
}

// scale holds the sizes on which rounding depends.
type scale struct {
	reward, bonusSpan float64
	outcome           float64 // of the part of a worth that belongs to its outcome
	outcomes, actions int     // the most in one row, and in one state
	prior             float64
}

// Rounding bounds the error that rounding adds to one sweep whose values, read and written, are at most
// magnitude in size. It allows for rows that sum to 1 only to rounding.
func (o *Operator) Rounding(magnitude float64) float64 {
	const unit = 0x1p-53
	// Only pairs near their state's best reach the result, and a huge penalty keeps a pair far from it.
	reach := 2*magnitude + o.scale.outcome + 40*o.Temperature + o.scale.prior
	size, terms := magnitude+min(o.scale.reward, reach)+o.scale.outcome, float64(o.scale.outcomes+4)
	if o.Outcomes != Mean {
		// A logarithm turns relative error into error of size 1/|λ|, unless all is near one.
		if loss := 1 / math.Abs(o.Lambda); loss > 1/plainLambda {
			size += min(loss, 4*size)
		} else {
			size += loss
		}
		terms += 16
	}
	bound := unit * terms * size
	if o.Soft() {
		bound += unit * float64(o.scale.actions+16) * (o.Temperature + o.scale.prior)
	}
	return bound
}
