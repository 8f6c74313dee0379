package backup

import (
	"math"
	"sync"
	"time"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/vec"
)

// shortlist is a contiguous copy of the pairs whose Q was within margin of their state's best when the
// next step's values were anchor. From anchor to v, the gap between two actions closes by at most
// γ span(v - anchor). While that is below margin, sweeping the copy gives the full sweep's result.
type shortlist struct {
	blocks []block
	anchor []float64
	size   float64 // the magnitude of anchor
	margin float64

	copies []pairCopy // by worker
}

// shortlists is a stack, each drawn from the one before, with the history that predicts their margins.
type shortlists struct {
	stack      []*shortlist // beyond its length are the lists that were dropped, for their memory
	span, rate float64      // of the last sweep's change, and its ratio to the one before
	size       float64      // the magnitude of that change
	wait, rest int          // sweeps until the next attempt, and after a failed one
}

const (
	leastWorkToShorten = 4096
	// A copy must leave out enough to repay its making within a few sweeps.
	mostKept = 0.4
	// A list of nearly one pair a state is the last, so it has longer to repay.
	mostKeptAtLast, nearlyOne = 0.7, 1.12
	// A pair of a copy costs as much as this many in tiles.
	tileGain = 3
	// Changes shrink at an uneven rate, and a list that is outrun wastes its copy.
	headroom = 1.25
)

func (l *shortlists) observe(change Range) {
	l.span, l.rate, l.size = change.Span(), change.Span()/l.span, change.Magnitude()
}

// spare holds the lists of the last solve for a little while, since touching fresh memory costs the next
// one more than filling it.
var spare struct {
	sync.Mutex
	stack  []*shortlist
	expiry *time.Timer
}

const (
	spareFor = 10 * time.Second
	// No job's estimate counts the spare lists, so those of a larger model are let go.
	mostSpareOutcomes = 1 << 24
)

func takeSpare() (stack []*shortlist) {
	spare.Lock()
	defer spare.Unlock()
	stack, spare.stack = spare.stack, nil
	return stack
}

// unused returns a list to fill, with memory that has served at this depth if there is any.
func (l *shortlists) unused() *shortlist {
	if cap(l.stack) == 0 {
		l.stack = takeSpare()
	}
	if depth := len(l.stack); depth < cap(l.stack) && l.stack[:depth+1][depth] != nil {
		return l.stack[:depth+1][depth]
	}
	return new(shortlist)
}

// Release gives up the operator's shortlists and cores, for others to use. It stays valid.
func (o *Operator) Release() {
	o.loop.Rest()
	stack := o.shortlists.stack
	if o.shortlists.stack = nil; cap(stack) == 0 || max(len(o.base.Action), len(o.base.Next)) > mostSpareOutcomes {
		return
	}
	spare.Lock()
	defer spare.Unlock()
	if spare.expiry != nil {
		spare.expiry.Stop()
	}
	spare.stack, spare.expiry = stack[:0], time.AfterFunc(spareFor, func() { takeSpare() })
}

// chooseBlocks returns the shortest list that still holds every best action, and a shorter one to fill
// during the sweep, if that promises to pay.
func (o *Operator) chooseBlocks() ([]block, *shortlist) {
	l := &o.shortlists
	if o.Soft() || o.base.origin != nil || len(o.base.Action)+len(o.base.Next) < leastWorkToShorten {
		return o.base.blocks, nil
	}
	blocks, room := o.validList()
	if l.wait > 0 {
		l.wait--
		return blocks, nil
	}
	if !(l.rate > 0 && l.rate < 1) || math.IsInf(l.size, 0) {
		return blocks, nil
	}
	// If changes go on shrinking at this rate, V drifts by span (rate + rate² + ...) from here.
	margin := headroom * o.Discount * l.span * l.rate / (1 - l.rate)
	pairs, outcomes, worthwhile := o.forecast(blocks, margin)
	if !worthwhile {
		l.wait = int(min(1/(1-l.rate), 64) / 4)
		return blocks, nil
	}
	list := l.unused()
	list.blocks, list.anchor = huge.Resize(list.blocks, len(blocks)), append(list.anchor[:0], o.liveInput()...)
	list.copies = huge.Resize(list.copies, len(o.workers))
	list.size = RangeOf(list.anchor).Magnitude()
	if list.margin = min(room, margin+1024*o.slack(list.size)); math.IsInf(list.size, 0) {
		return blocks, nil
	}
	for i := range list.copies {
		list.copies[i].reset(o.model.States.Count, pairs, outcomes, len(list.copies))
	}
	return blocks, list
}

// liveInput returns the values that outcomes can lead to.
func (o *Operator) liveInput() []float64 {
	if o.hasDone {
		return o.pass.in.V
	}
	return o.pass.in.V[:o.model.States.Count]
}

// slack is the part of a margin that rounding and ties may use up, among values of the given size.
func (o *Operator) slack(size float64) float64 {
	size += o.shortlists.size // one sweep moves V no further than the last did
	return 16 * (o.Rounding(size) + tie*size)
}

// validList drops the lists that V has outrun. It returns the shortest that is left, and the part of its
// margin that is not used up, which is all that a list drawn from it can have.
func (o *Operator) validList() (blocks []block, room float64) {
	l := &o.shortlists
	for len(l.stack) > 0 {
		list := l.stack[len(l.stack)-1]
		least, greatest := vec.DiffRange(o.liveInput(), list.anchor)
		moved := Range{least, greatest}
		if room := list.margin - o.Discount*moved.Span() - o.slack(list.size+moved.Magnitude()); room > 0 {
			return list.blocks, room
		}
		l.stack, l.rest = l.stack[:len(l.stack)-1], 2*l.rest+1
		l.wait = l.rest
	}
	return o.base.blocks, math.Inf(1)
}

// forecast samples blocks to tell how many pairs are within margin of their state's best, how many
// outcomes they have, and whether that is few enough.
func (o *Operator) forecast(blocks []block, margin float64) (pairs, outcomes int, worthwhile bool) {
	o.pass.stage = o.base
	w, kept, keptOutcomes, all, states := &o.workers[0], 0.0, 0.0, 0.0, 0.0
	samples := min(1+len(blocks)/16, 8)
	for i := range samples {
		b := &blocks[(2*i+1)*len(blocks)/(2*samples)]
		own := float64(b.First[b.hi] - b.First[b.lo])
		if b.tiles != nil {
			own /= tileGain
		}
		all, states = all+own, states+float64(b.hi-b.lo)
		if float64(b.hi-b.lo) > mostKeptAtLast*own { // one pair a state is already too many
			kept += own
			continue
		}
		q, _ := o.pairValues(w, b)
		w.v = huge.Resize(w.v, b.hi-b.lo)
		b.segments().Maxima(w.v, q)
		for _, pair := range w.within(b, q, w.v, margin) {
			kept, keptOutcomes = kept+1, keptOutcomes+float64(b.ownOutcomes(pair, pair+1))
		}
	}
	scale := float64(o.model.States.Count) / states
	return min(int(kept*scale), len(o.base.Action)), min(int(keptOutcomes*scale), len(o.base.Next)),
		kept < mostKept*all || kept < mostKeptAtLast*all && kept <= nearlyOne*states
}

// keepShortlist joins the blocks of the list that the sweep filled, now that they are small.
func (o *Operator) keepShortlist() {
	list := o.pass.shortlist
	if list == nil {
		return
	}
	joined := list.blocks[:1]
	for _, b := range list.blocks[1:] {
		last := &joined[len(joined)-1]
		if from, to := last.First[last.lo], b.First[b.hi]; last.Stage == b.Stage && last.hi == b.lo && last.state+last.hi-last.lo == b.state && last.fits(from, to) {
			last.hi = b.hi
		} else {
			joined = append(joined, b)
		}
	}
	list.blocks = joined
	o.shortlists.stack = append(o.shortlists.stack, list)
}
