package mdp

import (
	"math/rand/v2"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
)

// Stepper plays a factored model one step at a time. It serves one goroutine, and the slices that it
// returns last until its next call. States and actions must be in range; [Factored.Step] checks.
type Stepper struct {
	m   *Factored
	env expr.Env

	noises                             []*expr.Evaluator
	next, reward, terminal, constraint *expr.Evaluator
	rows                               [][]float64

	averaged bool            // whether mean has been tried
	mean     *expr.Evaluator // the marginals and then the rewards at any state; nil if too large
	chooser  *chooser        // made on first use
}

// NewStepper returns a stepper for m.
func NewStepper(m *Factored) *Stepper {
	s := &Stepper{
		m:          m,
		next:       expr.NewEvaluator(m.Exprs, m.nextExprs()...),
		reward:     expr.NewEvaluator(m.Exprs, m.Rewards...),
		terminal:   expr.NewEvaluator(m.Exprs, m.TerminalRewards...),
		constraint: expr.NewEvaluator(m.Exprs, m.Constraints...),
		rows:       make([][]float64, len(m.Variables)),
	}
	for _, noise := range m.Noises {
		s.noises = append(s.noises, expr.NewEvaluator(m.Exprs, noise.Prob...))
	}
	s.env[expr.Noise] = make([]int32, len(m.Noises))
	return s
}

func (m *Factored) nextExprs() (ids []expr.ID) {
	for j := range m.Variables {
		ids = append(ids, m.Variables[j].Next...)
	}
	return ids
}

// Step returns the expected reward of an action and each variable's distribution after it. It refuses
// an action that is not allowed.
func (m *Factored) Step(state State, action Action) (reward float64, next [][]float64, err error) {
	if err := m.CheckState("state", state); err != nil {
		return 0, nil, err
	}
	if len(action) != len(m.Controls) {
		return 0, nil, Invalidf("action: the model has %d controls, not %d", len(m.Controls), len(action))
	}
	for i, x := range action {
		if c := &m.Controls[i]; x < 0 || int(x) >= c.Values.Count {
			return 0, nil, Invalidf("action: %q has no value %d", c.Name, x)
		}
	}
	if n := m.changed(action); n > m.MaxChanged {
		return 0, nil, Invalidf("action: %d fluents together are not allowed; max-nondef-actions is %d", n, m.MaxChanged)
	}
	s := NewStepper(m)
	if !s.Allowed(state, action) {
		return 0, nil, Invalidf("action: it is not allowed in this state")
	}
	s.averaged = true // one step does not repay a form that serves every state
	return s.Expect(state, action)
}

// CheckState refuses a state that is out of range, naming the field that it came from.
func (m *Factored) CheckState(field string, state State) error {
	if len(state) != len(m.Variables) {
		return Invalidf("%s: the model has %d variables, not %d", field, len(m.Variables), len(state))
	}
	for j, x := range state {
		if v := &m.Variables[j]; x < 0 || int(x) >= v.Values.Count {
			return Invalidf("%s: variable %q has no value %d", field, v.Name, x)
		}
	}
	return nil
}

// changed counts what Changes would list, without allocating.
func (m *Factored) changed(action Action) (n int) {
	for i, x := range action {
		if x != m.Controls[i].Default {
			n++
		}
	}
	return n
}

// Allowed reports whether action may be taken in state.
func (s *Stepper) Allowed(state State, action Action) bool {
	return s.m.changed(action) <= s.m.MaxChanged && s.satisfies(state, action)
}

func (s *Stepper) satisfies(state State, action Action) bool {
	return !slices.Contains(s.constraint.Eval(&expr.Env{state, action}), 0)
}

// Terminal returns the reward paid in state after the last decision.
func (s *Stepper) Terminal(state State) float64 {
	return sumOf(s.terminal.Eval(&expr.Env{state}))
}

// Transitions returns each variable's next distribution, given the value of every noise.
func (s *Stepper) Transitions(state State, action Action, noise []int32) [][]float64 {
	rows, _ := s.split(s.next.Eval(&expr.Env{state, action, noise}))
	return rows
}

// split cuts one row for each variable from the front of values.
func (s *Stepper) split(values []float64) (rows [][]float64, rest []float64) {
	for j := range s.rows {
		n := len(s.m.Variables[j].Next)
		s.rows[j], values = values[:n:n], values[n:]
	}
	return s.rows, values
}

// Sample draws one step into next, which must not be state, and returns the reward that was paid.
// It takes the same count of random numbers whatever the state and the action.
func (s *Stepper) Sample(state State, action Action, rng *rand.Rand, next State) float64 {
	return s.sample(state, action, rng.Float64, next)
}

func (s *Stepper) sample(state State, action Action, uniform func() float64, next State) float64 {
	env := &s.env
	env[expr.State], env[expr.Control], env[expr.Next] = state, action, next
	for k, noise := range s.noises {
		env[expr.Noise][k] = quantile(noise.Eval(env), uniform())
	}
	for j, row := range s.Transitions(state, action, env[expr.Noise]) {
		next[j] = quantile(row, uniform())
	}
	return sumOf(s.reward.Eval(env))
}

// quantile returns the value at which the running total of prob passes u, and never one of probability 0.
func quantile(prob []float64, u float64) (value int32) {
	for i, p := range prob {
		if p > 0 {
			value, u = int32(i), u-p
			if u < 0 {
				break
			}
		}
	}
	return value
}

func sumOf(terms []float64) (sum float64) {
	for _, x := range terms {
		sum += x
	}
	return sum
}

// Expect returns the expected reward and each variable's marginal distribution after the step.
func (s *Stepper) Expect(state State, action Action) (reward float64, next [][]float64, err error) {
	if !s.averaged {
		s.averaged, s.mean = true, s.m.average(nil)
	}
	env, mean := expr.Env{state, action}, s.mean
	if mean == nil {
		mean = s.m.average(&expr.Env{state, action})
		if mean == nil {
			return 0, nil, TooLargef("too many random draws are tied together to sum over them")
		}
	}
	next, rewards := s.split(mean.Eval(&env))
	for _, row := range next {
		for x, p := range row {
			row[x] = min(max(p, 0), 1) // a sum may round past 1
		}
	}
	reward = sumOf(rewards)
	if notFinite(reward) {
		return 0, nil, Invalidf("the reward of this state and action is %v", reward)
	}
	return reward, next, nil
}

// average sums the noise and the next state out of the transitions and the rewards, given the partial
// assignment env. It returns nil if that is too much work.
func (m *Factored) average(env *expr.Env) *expr.Evaluator {
	const budget = 1 << 20
	b := expr.NewBuilder()
	fixed := expr.NewRewriter(m.Exprs, b)
	fixed.Fix(env)
	law := func(v expr.Var) []expr.ID { return fixed.RewriteAll(m.Law(v)) }
	averager := expr.NewAverager(b, law, budget+16*len(m.Exprs.Nodes))
	roots := fixed.RewriteAll(append(m.nextExprs(), m.Rewards...))
	for i, root := range roots {
		var ok bool
		if roots[i], ok = averager.Mean(root); !ok {
			return nil
		}
	}
	return expr.NewEvaluator(b.Graph(), roots...)
}
