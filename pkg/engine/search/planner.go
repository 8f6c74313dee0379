// Package search is an anytime online planner for factored models. It maximises expected return.
//
// The planner learns the value of an action's consequences by playing the model against itself, and at
// each decision checks its best few actions by playing on from the state. docs/search.md explains how.
package search

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/engine/search/internal/circuit"
	"github.com/inferplan/inferplan/pkg/engine/search/internal/valuenet"
)

// problem is what all of a planner's agents share. It never changes.
type problem struct {
	layout
	coupling
	model       *mdp.Factored
	circuit     *circuit.Circuit
	initial     mdp.State
	latches     []latch
	firstReward float32 // of no-op in the initial state
	horizon     int
	discount    float32
}

// Planner chooses actions for one model. Its methods are safe for concurrent use.
type Planner struct {
	problem
	exactDiscount float64
	guide         atomic.Pointer[Guide]

	mu     sync.Mutex
	dice   *rand.Rand
	learnt *valuenet.Net // as Learn or Load left it; new agents start from it
	idle   team
}

// New compiles m. Of the settings it reads Horizon, Discount, Criterion, Lookahead, Seed and MemoryLimit. If ctx
// ends first it returns ctx's error.
func New(ctx context.Context, m *mdp.Factored, s *infer.Settings) (*Planner, error) {
	if err := m.CheckState("horizon", m.Initial(), s.Horizon); err != nil {
		return nil, err
	}
	return newPlanner(ctx, m, s, layout{depthOf(s), circuit.Variables(m)})
}

func newPlanner(ctx context.Context, m *mdp.Factored, s *infer.Settings, l layout) (*Planner, error) {
	if need := Estimate(m); s.MemoryLimit > 0 && need > s.MemoryLimit {
		return nil, mdp.TooLargef("method search needs about %d MB for this model, and the limit is %d MB", need>>20, s.MemoryLimit>>20)
	}
	c, err := circuit.Compile(ctx, m, l.variables)
	if err != nil {
		return nil, err
	}
	// With no horizon the look-ahead moves on with each decision, so with no discount a reward that could wait would wait for
	// ever. A fainter discount than this is lost in the network's error.
	discount := s.Discount
	if s.Horizon == infer.Infinite && discount == 1 && s.Criterion != infer.Average {
		discount -= 1 / float64(max(l.depth, deepest))
	}
	p := &Planner{
		problem: problem{layout: l, coupling: couplingOf(m, c), model: m, circuit: c, initial: m.Initial(), horizon: s.Horizon, discount: float32(discount)},
		dice:    rand.New(rand.NewPCG(s.Seed, 1)), exactDiscount: discount,
	}
	p.learnt = valuenet.New(c.Features(), p.depth, discount, c.PaysAtEnd(), p.dice)
	p.latches = findLatches(ctx, m, l.variables)
	priceLatches(ctx, m, p.latches)
	p.expectNoChange()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if features := exogenousFeatures(m, l.variables); len(features) > mostHeeded {
		p.learnt.Muffle(features, mostHeeded/float32(len(features)))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// expectNoChange starts the network at what would be earned if no-op's first reward lasted, but for the latches. Learning
// then need not carry those sums back over the whole horizon, nor meet each latch often to know its worth.
func (p *Planner) expectNoChange() {
	if p.firstReward = p.circuit.NewMachine().Reward(); math.Abs(float64(p.firstReward)) < absurd {
		p.learnt.ExpectAlways(p.firstReward)
	}
	for _, l := range p.latches {
		if income := l.income / p.circuit.Unit(); income != 0 && math.Abs(income) < absurd {
			p.learnt.Expect(l.feature, float32(income))
		}
	}
}

// deepest is the usual limit on the look-ahead. Beyond it, what one action changes is lost in the size of the values.
const deepest = 200

// depthOf looks ahead as far as asked, or else to the horizon, or to where a thousandth of the discounted weight is left.
func depthOf(s *infer.Settings) int {
	const negligible = 1e-3
	depth := s.Lookahead
	if depth <= 0 {
		depth = deepest
	}
	if s.Horizon != infer.Infinite {
		depth = min(depth, s.Horizon)
	} else {
		depth = min(depth, bellman.EffectiveHorizon(s.Discount, negligible))
	}
	return max(depth, 1)
}

// Estimate returns the bytes that a Planner for m needs.
func Estimate(m *mdp.Factored) int64 {
	features := 0
	for j := range m.Variables {
		features += m.Variables[j].Values.Count - 1
	}
	samples, states := memorySize(features)*(16*features+128), 4*min(features*len(m.Variables), keptElements)
	agent := valuenet.Bytes(features) + int64(samples+states) + m.Bytes()
	return circuit.Bytes(m) + int64(2*par.Workers()+1)*agent
}

// Learn spends the budget on what helps every later decision. It returns the steps it simulated.
func (p *Planner) Learn(ctx context.Context, b Budget) int64 { return p.LearnPart(ctx, b, 0, 1) }

// LearnPart is Learn for one slice of a longer set-up: that between the shares from and to of the whole. Learning
// takes smaller steps as the share nears 1. The planner can act and be saved after any slice.
func (p *Planner) LearnPart(ctx context.Context, b Budget, from, to float64) int64 {
	t := p.borrow(par.Workers())
	t.begin(newAllowance(ctx, b))
	before := t.steps()
	t.train(func(a *agent) { a.setUp(from + (to-from)*min(a.progress(), 1)) })
	steps := t.steps() - before

	p.mu.Lock()
	defer p.mu.Unlock()
	p.learnt, p.idle = t[0].net.Clone(), t
	return steps
}

// Act returns an allowed action for state at step t, or an error if it finds none.
// However small the budget, Act takes the time to ask the network once.
func (p *Planner) Act(ctx context.Context, state mdp.State, t int, b Budget) (mdp.Action, error) {
	weighed, err := p.Weigh(ctx, state, t, b)
	if err != nil {
		return nil, err
	}
	return weighed[0].Action, nil
}

// Weighed is an action that a decision considered.
type Weighed struct {
	Action mdp.Action
	// Worth estimates the return of taking the action and playing on, as far as the planner looks.
	Worth float64
	// Stderr is the standard error that the luck of the rollouts leaves in Worth. It does not cover the network's
	// error, and is NaN with fewer than two rollouts.
	Stderr float64
}

// Weigh is Act, but returns every action that it considered, the chosen one first and the rest by falling worth.
func (p *Planner) Weigh(ctx context.Context, state mdp.State, t int, b Budget) ([]Weighed, error) {
	left := p.depth
	if p.horizon != infer.Infinite {
		left = min(left, p.horizon-t)
	}
	if t < 0 || left < 1 {
		return nil, mdp.Invalidf("t: %d is not a step of this job's horizon", t)
	}
	if err := p.model.CheckState("state", state, p.horizon-t); err != nil {
		return nil, err
	}
	allowance := newAllowance(ctx, b)
	var suggestion mdp.Action
	if guide := p.guide.Load(); guide != nil && *guide != nil {
		suggestion = (*guide)(ctx, state, t)
	}
	agents := p.borrow(allowance.cores())
	agents.begin(allowance)
	candidates := agents.choose(state, left, suggestion)
	p.giveBack(agents)
	if len(candidates) == 0 {
		return nil, constraint.DeadEnd(p.model, state)
	}
	weighed, unit := make([]Weighed, len(candidates)), p.circuit.Unit()
	for i, c := range candidates {
		weighed[i] = Weighed{p.model.Action(c.changes), p.paid(c.worth, left), unit * c.stderr}
	}
	return weighed, nil
}

// paid returns what the model pays over left decisions, where the circuit pays value.
func (p *Planner) paid(value float64, left int) float64 {
	return p.circuit.Unit() * (value + p.circuit.Wage()*bellman.Annuity(p.exactDiscount, left))
}

// Guide suggests an action for a state at step t, or returns nil. It must be safe for concurrent use.
type Guide func(ctx context.Context, state mdp.State, t int) mdp.Action

// SetGuide has each later decision ask guide once, on the decision's time, and race its suggestion if that is
// allowed. A nil guide ends this. Save does not keep the guide.
func (p *Planner) SetGuide(guide Guide) { p.guide.Store(&guide) }

// FirstValues returns the network's estimate of Q at the initial state for each of actions, and -Inf
// for one that is not allowed.
func (p *Planner) FirstValues(actions []mdp.Action) []float64 {
	agents := p.borrow(1)
	defer p.giveBack(agents)
	a, q := agents[0], make([]float64, len(actions))
	a.machine.Load(p.initial)
	for i, action := range actions {
		q[i] = p.paid(float64(a.value(action, p.depth)), p.depth)
	}
	return q
}

// borrow takes n agents out of the pool, and makes those that it lacks.
func (p *Planner) borrow(n int) team {
	p.mu.Lock()
	defer p.mu.Unlock()
	keep := max(len(p.idle)-n, 0)
	t := append(make(team, 0, n), p.idle[keep:]...)
	p.idle = p.idle[:keep]
	for len(t) < n {
		t = append(t, newAgent(&p.problem, p.learnt.Clone(), rand.New(rand.NewPCG(p.dice.Uint64(), 0))))
	}
	return t
}

func (p *Planner) giveBack(t team) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, t...)
	p.idle = slices.Delete(p.idle, 0, max(len(p.idle)-2*par.Workers(), 0))
}
