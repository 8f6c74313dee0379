// Package vbp plans by value belief propagation (Lázaro-Gredilla, Ku, Murphy and George, "What type of
// inference is planning?", NeurIPS 2024): loopy belief propagation with the Bethe form of the planning
// entropy, blended with weight ε into the marginal one.
//
// At each step, variable j has a backward message b_j and a forward message g_j. Factor f sends u_fj to
// each parent and n_f to the action:
//
//	Z_f(x,a) = Σ_x' P_f(x'|x,a) b_f^{t+1}(x')       Q_f = e^{λ R_f} Z_f
//	in_fj    = g_j Π_{k≠f} u_kj                     G_f(x) = Π_j in_fj(x_j)       N_f(a) = Π_{k≠f} n_k(a)
//	B_f(x)   = [ Σ_a (Q_f N_f)^{1/ε} ]^ε            π_f(a|x) = (Q_f N_f / B_f)^{1/ε}
//	n_f(a)   = [ Σ_x π_f G_f B_f ]^ε / N_f
//	u_fj     = Σ_{x without j} B_f G_f / in_fj      b_j = Π_f u_fj
//	g_f^{t+1}(x') ∝ Σ_{x,a} π_f G_f B_f P_f(x'|x,a) / Z_f
//
// where x is the factor's parents. A sweep goes backward, then forward, and ε is annealed from 1. The
// messages are stored as logarithms. Where a factor's rows are trees, π_f sees the core parents alone,
// and Q_f is averaged over the rest.
//
// The other kinds of inference are settings of the same equations. The marginal kinds are ε = 1, and MAP is
// ε = 1 with max for Σ. Max-entropy planning at temperature τ is the limit λ → 0 with ε = λτ, in which
// the sums over x and x' become expectations. A discount γ raises b^{t+1} to the power γ.
//
// For the expected return λ is a device of the messages alone, and is annealed too, from large to small.
//
// The value is an estimate, never a bound, unless the graph is one cluster: then it is exact. See [Chain].
package vbp

import (
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Check refuses the settings under which the messages have no meaning.
func Check(s *infer.Settings) error {
	switch {
	case s.Inference == infer.MMAP:
		return mdp.Invalidf(`method "vbp" does not solve inference "mmap": use method "forward"`)
	case s.Inference.Traits().Tempered:
	case s.Lambda < 0:
		return mdp.Invalidf(`method "vbp" needs a lambda of 0 or more, not %v: below 0 its messages favour the worst action`, s.Lambda)
	case s.Lambda != 0 && s.Discount < 1:
		return mdp.Invalidf(`method "vbp" takes a discount below 1 only at lambda 0, not at lambda %v`, s.Lambda)
	}
	return nil
}

// Solver holds the messages of a window of steps. Solve, and Value after it, need the solver to
// themselves; any number of goroutines may call ActionValues between solves.
type Solver struct {
	*problem
	*level
	window  []*messages // one for each decision, then one for the terminal rewards
	t       int         // the step of window[0]
	start   graph.State
	epsilon float64
	warm    bool    // every step has been swept
	cloned  bool    // and its first decision has yet to make the carries
	saved   int     // see renewAllowance
	recent  float64 // the value at some earlier sweep of this solve, or NaN
	work    *workspace
}

// messages are those of one step.
type messages struct {
	u, n []float64 // by slot and by class
	b, g []float64 // by value

	network []float64 // its memory, where the graph has blocks

	// carry, by leaf, is π B / Z from the last backward pass, which is all that a forward pass needs of it.
	// It is by row for the factors that are marked linear, and a logarithm for the rest.
	carry  []float64
	linear []bool
}

// New returns a solver for settings that pass [Check], on a graph that is not Relaxed.
func New(g *graph.Graph, s *infer.Settings) *Solver {
	p := newProblem(g, s)
	return &Solver{problem: p, level: p.last, recent: math.NaN(), work: p.newWorkspace()}
}

// Save returns the messages, without what a backward pass makes of them.
func (s *Solver) Save() []float64 {
	saved := []float64{s.lambda, s.epsilon}
	for _, m := range s.window {
		for _, message := range m.all() {
			saved = append(saved, message...)
		}
	}
	return saved
}

// Load takes up what Save returned after a solve from x at step 0, and reports whether it fits.
func (s *Solver) Load(x graph.State, saved []float64) bool {
	if s.moveTo(x, 0); len(saved) < 2 {
		return false
	}
	rest := saved[2:]
	for _, m := range s.window {
		for _, message := range m.all() {
			if len(rest) < len(message) {
				return false
			}
			rest = rest[copy(message, rest):]
		}
	}
	if saved[0] != s.lambda {
		s.level = s.newLevel(saved[0])
	}
	s.epsilon, s.warm = saved[1], true
	return len(rest) == 0
}

// Clone returns a solver that starts from what Save would keep, and then goes its own way.
func (s *Solver) Clone() *Solver {
	c := *s
	c.window, c.start, c.work, c.cloned = make([]*messages, len(s.window)), slices.Clone(s.start), s.newWorkspace(), true
	for k, m := range s.window {
		c.window[k] = s.newMessages(k == s.Steps())
		c.window[k].copyFrom(m)
	}
	return &c
}

// Steps returns the number of decisions that the last solve looked ahead.
func (s *Solver) Steps() int { return len(s.window) - 1 }

// Bytes is the memory that the solver holds beyond its graph.
func (s *Solver) Bytes() int64 {
	total := s.graph.Step.Total
	perStep := total.Slots + total.Classes + total.Leaves + 2*s.graph.Values
	return 8*int64(len(s.window)*perStep) + 2*s.graph.Bytes() + 24*int64(total.Leaves)
}

// moveTo makes the window start from x at step t, keeping what messages it can.
func (s *Solver) moveTo(x graph.State, t int) {
	if s.window == nil {
		s.window, s.epsilon = []*messages{s.newMessages(true)}, s.cold
	}
	final, fresh := s.window[s.Steps()], func() *messages { return s.newMessages(false) }
	window, kept := graph.Slide(s.window[:s.Steps()], t-s.t, s.graph.Window(s.settings, t), fresh, (*messages).copyFrom)
	window = append(window, final)
	s.window, s.warm = window, s.warm && kept
	if !s.warm {
		for _, m := range s.window {
			for _, message := range m.all() {
				clear(message)
			}
		}
	}
	s.t, s.start, s.recent = t, append(s.start[:0], x...), math.NaN()
	s.graph.PointMass(s.window[0].g, x, 0, math.Inf(-1))
}

func (p *problem) newMessages(final bool) *messages {
	stage := &p.graph.Step
	if final {
		stage = &p.graph.Final
	}
	return &messages{
		u: vector(stage.Total.Slots), n: vector(stage.Total.Classes), b: vector(p.graph.Values), g: vector(p.graph.Values),
		carry: vector(stage.Total.Leaves), linear: make([]bool, len(stage.Factors)),
		network: vector(p.graph.Memory),
	}
}

func (m *messages) all() [5][]float64 { return [...][]float64{m.u, m.n, m.b, m.g, m.network} }

func (m *messages) copyFrom(o *messages) {
	for i, message := range o.all() {
		copy(m.all()[i], message)
	}
	copy(m.carry, o.carry)
	copy(m.linear, o.linear)
}

func vector(n int) []float64 { return make([]float64, n) }
