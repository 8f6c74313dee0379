package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/linear"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// chain solves (I - γP) x = b, where P follows a soft policy and γ < 1. Every such policy has the same pattern, so one
// set-up serves a whole fit, and one factorisation gives Newton's step for V, every slope and the Hessian's visits.
// Its methods must be called within its meter's Run.
type chain struct {
	*meter.Meter
	g        *mdp.Stage
	discount float64
	// closed says that no episode ends. Then a constant added to x changes no choice, and is left out.
	closed bool
	// sweeping holds until plain sweeps prove slow. They need no factors, and converge as fast as the chain mixes.
	sweeping bool

	matrix                 linear.Matrix
	stay                   []float64 // by state: γ times the chance of staying, which the matrix leaves out
	place                  []int32   // by state: scratch
	step, residual, totals []float64 // likewise
	shared                 []float64 // by row: scratch
	q, policy, backedUp    []float64 // of the latest point
	solver                 linear.Solver
	loaded                 bool // the solver holds the matrix as it now is
}

// leastSwept is the number of entries from which sweeps are tried first. Below it, any elimination is as quick as a few.
const leastSwept = 1 << 11

func newChain(work *meter.Meter, m *mdp.Tabular, s *infer.Settings) *chain {
	g, n := m.Base, m.States.Count
	c := &chain{Meter: work, g: g, discount: s.Discount, closed: true, stay: make([]float64, n), place: make([]int32, n)}
	c.step, c.residual, c.totals = make([]float64, n), make([]float64, n), make([]float64, n)
	c.q, c.policy, c.backedUp = huge.Make[float64](len(g.Action)), huge.Make[float64](len(g.Action)), make([]float64, n)
	a := &c.matrix
	a.Reset(n, 0)
	a.To = huge.Make[int32](int(min(g.Survey().Outcomes, int64(len(g.Next)))))[:0]
	for s := range int32(n) {
		c.closed = c.closed && g.First[s] < g.First[s+1]
		for pair := g.First[s]; pair < g.First[s+1]; pair++ {
			lo, hi := g.Outcomes(int(pair))
			c.Spend(1 + hi - lo)
			for _, to := range g.Next[lo:hi] {
				if int(to) == n {
					c.closed = false
				} else if to != s && c.place[to] != s+1 {
					c.place[to], a.To = s+1, append(a.To, to)
				}
			}
		}
		a.EndRow(1)
	}
	a.Weight, a.Closed, c.sweeping = huge.Make[float64](len(a.To)), c.closed, len(a.To) >= leastSwept
	c.solver = linear.Solver{Meter: work, Room: stationary.RoomForFactors(m, s)}
	c.solver.Begin(a.Graph, false)
	return c
}

// follow makes the chain that of a policy, which is by pair.
func (c *chain) follow(policy []float64) {
	a, g, n := &c.matrix, c.g, len(c.stay)
	c.loaded = false
	clear(a.Weight)
	for s := range int32(n) {
		for i, to := range a.From(s) {
			c.place[to] = a.Start[s] + int32(i)
		}
		stay, leak := 0.0, 1-c.discount
		for pair := g.First[s]; pair < g.First[s+1]; pair++ {
			lo, hi := g.Outcomes(int(pair))
			share, prob := c.discount*policy[pair], g.Prob[lo:hi]
			c.Spend(1 + hi - lo)
			for k, to := range g.Next[lo:hi] {
				switch {
				case to == s:
					stay += share * prob[k]
				case int(to) == n:
					leak += share * prob[k]
				default:
					a.Weight[c.place[to]] += share * prob[k]
				}
			}
		}
		if c.stay[s], a.Leak[s] = stay, leak; g.First[s] == g.First[s+1] {
			a.Leak[s] = 1
		}
	}
}

func (c *chain) load() *linear.Solver {
	if !c.loaded {
		c.solver.Load(&c.matrix)
		c.loaded = true
	}
	return &c.solver
}

// size takes out of x any constant that does not matter, and returns its largest entry.
func (c *chain) size(x []float64) float64 {
	least, greatest := vec.Range(x)
	if c.closed {
		floats.AddConst(-(least+greatest)/2, x)
		return (greatest - least) / 2
	}
	return max(-least, greatest)
}

// pace watches the residuals of sweeps.
type pace struct {
	sweeps  int
	earlier float64
}

// slow takes the next residual, and reports whether a linear solver would now do better.
func (p *pace) slow(residual float64) bool {
	const window, least = 6, 0.1 // a longer window sees past a slow start, and wastes more on a slow chain
	if p.sweeps++; p.sweeps%window != 1 {
		return false
	}
	before := p.earlier
	p.earlier = residual
	return p.sweeps > 1 && !(residual < least*before)
}

// sweptShare of an error allowed in x is allowed in its residual, at the slowest pace at which sweeps go on.
const sweptShare = 0.25

// ahead sets y = γP x.
func (c *chain) ahead(y, x []float64) {
	a := &c.matrix
	c.For(len(y), len(a.To), func(_, lo, hi int) {
		floats.MulTo(y[lo:hi], c.stay[lo:hi], x[lo:hi])
		vec.Rows{Start: a.Start[lo : hi+1], Column: a.To, Weight: a.Weight}.Sums(y[lo:hi], y[lo:hi], 1, x)
	})
}

// solve improves x until it is within about tolerance of the solution, and reports whether it could. It overwrites b.
func (c *chain) solve(b, x []float64, tolerance float64) bool {
	step := c.step
	if !c.sweeping && c.load().Method != linear.Krylov {
		_, ok := c.solver.Solve(b, x, 0)
		return ok
	}
	c.ahead(step, x)
	floats.Add(b, step)
	floats.Sub(b, x)
	for watch := (pace{}); c.sweeping; b, step = step, b {
		residual := c.size(b)
		if c.sweeping = !watch.slow(residual); !c.sweeping {
			break
		} else if floats.Add(x, b); residual <= sweptShare*tolerance {
			return true
		}
		c.ahead(step, b)
	}
	const slowestMixing = 1e-4 // a smaller residual than this share of the tolerance would be lost in rounding
	_, ok := c.load().Solve(b, step, tolerance*max(1-c.discount, slowestMixing))
	floats.Add(x, step)
	return ok
}

// visits sets x to the discounted visits to each state from start, which may have either sign, and reports whether it could.
// In a closed chain start must sum to 0.
func (c *chain) visits(start, x []float64) bool {
	const digits = 1e-8
	a, now, next := &c.matrix, slices.Clone(start), make([]float64, len(x))
	clear(x)
	for watch, whole := (pace{}), floats.Norm(start, 1); c.sweeping; now, next = next, now {
		left := floats.Norm(now, 1)
		if floats.Add(x, now); left <= digits*whole {
			return true
		} else if watch.slow(left) {
			break
		}
		c.Spend(len(a.To))
		floats.MulTo(next, c.stay, now)
		for s, mass := range now {
			weight := a.Weight[a.Start[s]:]
			for k, to := range a.From(int32(s)) {
				next[to] += mass * weight[k]
			}
		}
	}
	return c.load().Visits(start, x) && !math.IsNaN(floats.Sum(x))
}
