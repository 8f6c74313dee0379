package vbp

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// logTiny is the log of the least sum of exponentials that underflow cannot have spoilt.
const logTiny = -600

func (s *Solver) tablesAt(k int) *tables {
	if k == s.Steps() {
		return &s.final
	}
	return &s.step
}

// backward updates u, n and b of so many steps, the last first. It returns the largest change that an undamped
// update would have made, and false if ctx ended first.
func (s *Solver) backward(ctx context.Context, steps int) (change float64, finished bool) {
	damping := s.damping
	if !s.warm {
		damping = 1 // there is nothing yet to keep
	}
	for k := steps; k >= 0; k-- {
		if ctx.Err() != nil {
			return change, false
		}
		t, m, w := s.tablesAt(k), s.window[k], s.work
		s.prepare(k)
		if !s.hard {
			s.linearMessages(t, m)
		}
		for i := range t.Factors {
			if !m.linear[i] {
				s.logMessages(t, &t.Factors[i], m)
			}
		}
		for i := range t.Factors {
			f := &t.Factors[i]
			subtractMax(f.ClassesOf(w.n))
			subtractEachMax(f, f.SlotsOf(w.u))
		}
		change = max(change, damp(m.u, w.u, damping), damp(m.n, w.n, damping))
		clear(m.b)
		for slot, value := range t.Value {
			m.b[value] += m.u[slot]
		}
	}
	s.warm = true
	return change, true
}

// forward updates g over so many steps, the first first. It returns false if ctx ended first.
func (s *Solver) forward(ctx context.Context, steps int) bool {
	t := &s.step
	for k, m := range s.window[:steps] {
		if ctx.Err() != nil {
			return false
		}
		s.cavities(t, m)
		after := s.window[k+1]
		for i := range s.graph.Variables { // factor i draws variable i
			if m.linear[i] {
				s.linearForward(&t.Factors[i], m, s.graph.Variables[i].Of(after.g))
			}
		}
		vec.Log(after.g, after.g)
		for i := range s.graph.Variables {
			g := s.graph.Variables[i].Of(after.g)
			if !m.linear[i] {
				s.logForward(&t.Factors[i], m, g)
			}
			subtractMax(g)
		}
		if s.discount < 1 { // so that g b is the belief that this step sends on
			floats.AddScaled(after.g, s.discount-1, after.b)
		}
	}
	return true
}

// prepare fills the workspace with what step k's factors receive.
func (s *Solver) prepare(k int) {
	t, m, w := s.tablesAt(k), s.window[k], s.work
	s.cavities(t, m)
	if k == s.Steps() {
		clear(w.lead)
		return
	}
	s.leads(m)
	copy(w.next, s.window[k+1].b)
	for j := range s.graph.Variables {
		subtractMax(s.graph.Variables[j].Of(w.next))
	}
	floats.Scale(s.discount, w.next)
	vec.Exp(w.growth, w.next)
}

// cavities computes in_fj = g_j b_j / u_fj.
func (s *Solver) cavities(t *tables, m *messages) {
	in := s.work.in[:len(t.Value)]
	for slot, value := range t.Value {
		in[slot] = m.g[value] + (m.b[value] - m.u[slot])
	}
	for i := range t.Factors {
		subtractEachMax(&t.Factors[i], t.Factors[i].SlotsOf(in))
	}
	vec.Exp(s.work.weight[:len(in)], in)
	for i := range t.Factors {
		normaliseWeights(&t.Factors[i], t.Factors[i].SlotsOf(s.work.weight))
	}
}

// actionBelief fills dst with log Π_f n_f(a)^{1/ε}, less its greatest.
func (s *Solver) actionBelief(dst []float64, m *messages) {
	s.step.SumByAction(dst, s.cost, m.n)
	for a, weight := range s.logWeight {
		dst[a] = dst[a]/s.epsilon + weight
	}
	subtractMax(dst)
}

// leads computes N_f^{1/ε} for each class: the belief of its actions, without the factor's own message.
func (s *Solver) leads(m *messages) {
	w := s.work
	if w.network != nil {
		w.network.Leads(w.lead, m.n, m.network, s.epsilon)
		return
	}
	s.actionBelief(w.logQ, m)
	vec.Exp(w.mass, w.logQ)
	whole, lead := floats.Sum(w.mass), w.lead[:len(m.n)]
	for i := range s.step.Factors {
		f := &s.step.Factors[i]
		f.SumByClass(f.ClassesOf(lead), w.mass, whole)
	}
	vec.Log(lead, lead)
	if least, _ := vec.Range(lead); s.hard || least < logTiny {
		for i := range s.step.Factors {
			f := &s.step.Factors[i]
			if own := f.ClassesOf(lead); s.hard || slices.Min(own) < logTiny {
				s.logLeads(own, f)
			}
		}
	}
	floats.AddScaled(lead, -1/s.epsilon, m.n)
}

// logLeads sums the action belief by class in the log domain.
func (s *Solver) logLeads(lead []float64, f *graph.Factor) {
	w, usual := s.work, lead[0]
	for k, a := range f.Special {
		w.special[k], lead[f.Class[k]] = w.logQ[a], w.logQ[a]
	}
	if len(f.Special) >= f.Classes { // some class has several
		w.kernel.Scatter(lead, w.special, f.Class)
	}
	if lead[0] = usual; s.hard || usual < logTiny {
		rest := w.special[:0]
		f.EachAction(len(w.logQ), func(a int, class int32) {
			if class == 0 {
				rest = append(rest, w.logQ[a])
			}
		})
		lead[0] = w.kernel.Sum(rest)
	}
}

func subtractMax(x []float64) {
	if len(x) == 2 {
		top := max(x[0], x[1])
		x[0], x[1] = x[0]-top, x[1]-top
		return
	}
	top := x[0]
	for _, v := range x[1:] {
		top = max(top, v)
	}
	for i := range x {
		x[i] -= top
	}
}

// subtractEachMax is subtractMax on each parent's part of a factor's vector by slot.
func subtractEachMax(f *graph.Factor, slots []float64) {
	if len(slots) != 2*len(f.Parents) {
		for _, e := range f.Parents {
			subtractMax(e.Of(slots))
		}
		return
	}
	for i := 1; i < len(slots); i += 2 {
		top := max(slots[i-1], slots[i])
		slots[i-1], slots[i] = slots[i-1]-top, slots[i]-top
	}
}

// damp moves old a part of the way to fresh, and returns how far apart they were.
func damp(old, fresh []float64, step float64) float64 {
	fresh = fresh[:len(old)]
	least, greatest := vec.DiffRange(fresh, old)
	for i, x := range old {
		old[i] = x + step*(fresh[i]-x)
	}
	return max(-least, greatest, 0)
}
