package rddl

import (
	"math"
	"slices"
	"sort"

	"github.com/inferplan/inferplan/pkg/engine/expr"
)

// span is a range of integers, with both ends.
type span struct{ lo, hi int }

func (s span) size() int { return s.hi - s.lo + 1 }

// position returns the index of the value x.
func (s span) position(x float64) int32 { return int32(int(x) - s.lo) }

// window is the span that an integer fluent has until its own is known.
var window = span{-1 << 20, 1 << 20}

// indices returns s as positions within the window, which is what a Read of an integer fluent gives.
func (s span) indices() expr.Interval {
	return expr.Interval{Lo: float64(s.lo - window.lo), Hi: float64(s.hi - window.lo), Whole: true}
}

// integer is a ground integer fluent whose span is being found.
type integer struct {
	groundKey
	span
	declared span         // what the state-invariants allow
	search   *expr.Search // its next value, and the constraints; nil for an action
	inputs   []*integer   // the integers that search reads
}

// spanFinder grows the span of each integer state fluent from its initial value until no allowed
// step leaves it. An action fluent's span is what the constraints allow within those.
type spanFinder struct {
	*grounder
	integers   []*integer
	byVariable map[expr.Var]*integer
	exceeded   map[expr.Var]bool // the fluents that only an invariant confines
}

// findSpans returns the span of each integer fluent, and those that rest on a state-invariant.
func findSpans(p *problem) (spans map[expr.Var]span, promised map[expr.Var]bool) {
	f := spanFinder{grounder: newGrounder(p, nil), byVariable: make(map[expr.Var]*integer), exceeded: make(map[expr.Var]bool)}
	for _, fl := range slices.Concat(p.states, p.actions) {
		for at := 0; fl.isInt() && at < fl.count; at++ {
			start := fl.valueAt(at)
			if math.Abs(start) >= float64(window.hi) {
				fl.name.tooLargef("%s starts at %v, and an integer must stay within ±%d", fl.groundName(at), start, window.hi)
			}
			x := &integer{groundKey: groundKey{fluent: fl, at: at}, span: span{int(start), int(start)}}
			f.integers, f.byVariable[x.variable()] = append(f.integers, x), x
		}
	}
	spans = make(map[expr.Var]span)
	if len(f.integers) > 0 {
		f.grow()
	}
	for _, x := range f.integers {
		spans[x.variable()] = x.span
	}
	return spans, f.exceeded
}

func (x *integer) variable() expr.Var { return x.fluent.variable(x.at) }

func (x *integer) isState() bool { return x.fluent.kind.text == stateFluent }

// grow widens the spans in turn until none changes.
func (f *spanFinder) grow() {
	graph := f.b.Graph()
	constraints, invariants := f.conditions(f.constraints, expr.Noise), f.conditions(f.invariants, expr.Control)
	running := f.b.Not(f.b.Or(f.conditions(f.termination, expr.Control)...))
	allowed, promised := expr.NewTracker(graph, constraints...), expr.NewTracker(graph, invariants...)
	premise := f.b.And(append(constraints, running)...)
	for _, x := range f.integers {
		if x.isState() {
			x.declared = f.possible(promised, x)
			f.prepareSearch(x, premise)
		}
	}
	for grew := true; grew; {
		grew = false
		allowed.Reset(nil)
		for _, x := range f.integers {
			if x.isState() {
				allowed.Confine(x.variable(), x.indices())
			}
		}
		for _, x := range f.integers {
			if !x.isState() {
				f.widen(x, f.possible(allowed, x), "action-preconditions")
			}
		}
		for _, x := range f.integers {
			if x.isState() && f.widen(x, f.successors(x), "state-invariants") {
				grew = true
			}
		}
	}
}

// prepareSearch readies x for successors, among the steps at which premise holds.
func (f *spanFinder) prepareSearch(x *integer, premise expr.ID) {
	graph, next := f.b.Graph(), f.define(x.fluent, x.at)
	x.search = expr.NewSearch(graph, premise, next)
	for _, v := range graph.Support(premise, next) {
		if input := f.byVariable[v]; input != nil {
			x.inputs = append(x.inputs, input)
		}
	}
	f.spend(x.fluent.name.position, x.search.Work)
}

// possible returns the span outside which t refutes x.
func (f *spanFinder) possible(t *expr.Tracker, x *integer) span {
	refuted := func(s span) bool {
		before := t.Work
		defer t.Undo(t.Mark())
		t.Confine(x.variable(), s.indices())
		f.spend(x.fluent.name.position, t.Work-before)
		return t.Refuted()
	}
	return span{
		x.lo - sort.Search(x.lo-window.lo, func(i int) bool { return refuted(span{window.lo, x.lo - i - 1}) }),
		x.hi + sort.Search(window.hi-x.hi, func(i int) bool { return refuted(span{x.hi + i + 1, window.hi}) }),
	}
}

// successors bounds the next value of x, within what is declared, while every integer is in its span.
func (f *spanFinder) successors(x *integer) span {
	const effort = 1 << 16
	before := x.search.Work
	x.search.Reset(nil)
	for _, y := range x.inputs {
		x.search.Confine(y.variable(), y.indices())
	}
	r := x.search.Cover(expr.Interval{Lo: float64(x.lo), Hi: float64(x.hi)}, effort)
	f.spend(x.fluent.name.position, x.search.Work-before)
	lo, hi := max(r.Lo, float64(x.declared.lo)), min(r.Hi, float64(x.declared.hi))
	f.exceeded[x.variable()] = lo != r.Lo || hi != r.Hi
	return span{int(lo), int(hi)}
}

// widen sets the span of x, and reports whether that changed it.
func (f *spanFinder) widen(x *integer, s span, section string) bool {
	if s.size() > maxIntValues || s.lo == window.lo || s.hi == window.hi {
		x.fluent.name.failf("the integer fluent %s cannot be shown to take at most %d values; bound it in %s",
			x.name(), maxIntValues, section)
	}
	changed := s != x.span
	x.span = s
	return changed
}
