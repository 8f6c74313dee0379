package engine_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// problem is a model as a plain list, from which the tests work out the truth without the engine.
type problem struct {
	states, actions   int
	initial, terminal []float64
	outcomes          []mdp.Outcome
	rows              map[[3]int][]mdp.Outcome // by step (-1 for every step), state and action
}

// shape says which features a random problem has.
type shape struct {
	states, actions, outcomes                     int
	done, barred, ended, steps, bonus, sharedRows bool
	local                                         bool // each action has fixed chances of moving to the neighbours
	scale                                         float64
}

func randomShape(rng *rand.Rand) shape {
	coin := func() bool { return rng.IntN(2) == 0 }
	return shape{states: 2 + rng.IntN(3), actions: 1 + rng.IntN(3), outcomes: 1 + rng.IntN(3),
		done: coin(), barred: coin(), ended: coin(), steps: coin(), bonus: coin(), sharedRows: coin(), scale: 1}
}

func simplex(rng *rand.Rand, n int) []float64 {
	p, sum := make([]float64, n), 0.0
	for i := range p {
		p[i] = rng.ExpFloat64()
		sum += p[i]
	}
	for i := range p {
		p[i] /= sum
	}
	return p
}

func randomProblem(rng *rand.Rand, sh shape) *problem {
	p := &problem{states: sh.states, actions: sh.actions, initial: simplex(rng, sh.states), rows: map[[3]int][]mdp.Outcome{}}
	addRow := func(t, s, a int) {
		reward, dice := sh.scale*rng.NormFloat64(), rng
		if sh.sharedRows {
			dice = rand.New(rand.NewPCG(uint64(rng.IntN(1+sh.states/4)), 0))
		}
		prob := simplex(dice, min(sh.outcomes, sh.states))
		successors := dice.Perm(sh.states)[:len(prob)]
		if sh.local {
			prob, successors = simplex(rand.New(rand.NewPCG(uint64(a), 0)), 3), []int{max(s-1, 0), s, (s + 1) % sh.states}
		}
		for k, next := range successors {
			o := mdp.Outcome{State: s, Action: a, Next: next, Prob: prob[k], Reward: reward, Done: sh.done && dice.IntN(5) == 0}
			if sh.bonus {
				o.Reward = sh.scale * dice.NormFloat64()
			}
			if t >= 0 {
				o.T = &t
			}
			p.outcomes, p.rows[[3]int{t, s, a}] = append(p.outcomes, o), append(p.rows[[3]int{t, s, a}], o)
		}
	}
	for s := range sh.states {
		if p.terminal = append(p.terminal, sh.scale*rng.NormFloat64()); sh.ended && s%7 == 1 {
			continue
		}
		always := rng.IntN(sh.actions)
		for a := range sh.actions {
			if a == always || !sh.barred || rng.IntN(3) > 0 {
				addRow(-1, s, a)
			}
			if sh.steps && rng.IntN(4) == 0 {
				addRow(rng.IntN(3), s, a)
			}
		}
	}
	return p
}

func (p *problem) build(t testing.TB) *mdp.Tabular {
	t.Helper()
	m, err := mdp.FromOutcomes(mdp.Tabular{States: mdp.Labels{Count: p.states}, Actions: mdp.Labels{Count: p.actions},
		Initial: slices.Clone(p.initial), Terminal: slices.Clone(p.terminal)}, p.outcomes)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func (p *problem) row(t, s, a int) []mdp.Outcome {
	if row := p.rows[[3]int{t, s, a}]; row != nil {
		return row
	}
	return p.rows[[3]int{-1, s, a}]
}

func (p *problem) hasEnded(t, s int) bool {
	for a := range p.actions {
		if p.row(t, s, a) != nil {
			return false
		}
	}
	return true
}

// paths visits every trajectory on which each action has a weight above 0. One that meets a barred
// action has the return -Inf.
func (p *problem) paths(horizon int, discount float64, weight func(t, s, a int) float64, visit func(prob, total float64)) {
	var walk func(t, s int, prob, total, factor float64)
	walk = func(t, s int, prob, total, factor float64) {
		if t == horizon || p.hasEnded(t, s) {
			visit(prob, total+factor*p.terminal[s])
			return
		}
		for a := range p.actions {
			w := weight(t, s, a)
			if w == 0 {
				continue
			}
			if p.row(t, s, a) == nil {
				visit(prob*w, math.Inf(-1))
			}
			for _, o := range p.row(t, s, a) {
				if o.Done {
					visit(prob*w*o.Prob, total+factor*o.Reward)
				} else {
					walk(t+1, o.Next, prob*w*o.Prob, total+factor*o.Reward, factor*discount)
				}
			}
		}
	}
	for s, prob := range p.initial {
		if prob > 0 {
			walk(0, s, prob, 0, 1)
		}
	}
}

// utility returns (1/λ) log Σ P e^(λR) over the paths, or Σ P R at λ = 0.
func (p *problem) utility(horizon int, discount, lambda float64, weight func(t, s, a int) float64) float64 {
	var probs, totals []float64
	p.paths(horizon, discount, weight, func(prob, total float64) { probs, totals = append(probs, prob), append(totals, total) })
	return reduce(lambda, probs, totals)
}

func reduce(lambda float64, weights, x []float64) float64 {
	sum, top := 0.0, math.Inf(-1)
	for i, w := range weights {
		sum, top = sum+w*x[i], max(top, lambda*x[i])
	}
	if lambda == 0 {
		return sum
	} else if math.IsInf(top, 0) {
		return top / lambda
	}
	sum = 0
	for i, w := range weights {
		sum += w * math.Exp(lambda*x[i]-top)
	}
	return (top + math.Log(sum)) / lambda
}

// bestSequence tries every sequence of actions.
func (p *problem) bestSequence(horizon int, discount, lambda float64) float64 {
	best := math.Inf(-1)
	for code := range int(math.Round(math.Pow(float64(p.actions), float64(horizon)))) {
		best = max(best, p.utility(horizon, discount, lambda, func(t, _, a int) float64 {
			return indicator(code/int(math.Round(math.Pow(float64(p.actions), float64(t))))%p.actions == a)
		}))
	}
	return best
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// recurse is the textbook recursion, with a temperature of 0 for a maximum. It returns V by step.
func (p *problem) recurse(horizon int, discount, lambda, temperature float64) [][]float64 {
	v := make([][]float64, horizon+1)
	v[horizon] = p.terminal
	for t := horizon - 1; t >= 0; t-- {
		v[t] = slices.Clone(p.terminal)
		for s := range p.states {
			var q []float64
			for a := range p.actions {
				var probs, worths []float64
				for _, o := range p.row(t, s, a) {
					probs, worths = append(probs, o.Prob), append(worths, o.Reward+indicator(!o.Done)*discount*v[t+1][o.Next])
				}
				if probs != nil {
					q = append(q, reduce(lambda, probs, worths))
				}
			}
			if q != nil && temperature == 0 {
				v[t][s] = slices.Max(q)
			} else if q != nil {
				v[t][s] = reduce(1/temperature, slices.Repeat([]float64{1}, len(q)), q)
			}
		}
	}
	return v
}

func run(t testing.TB, m mdp.Model, r infer.Request) infer.Solution {
	t.Helper()
	solution, err := engine.Run(t.Context(), m, r)
	if err != nil {
		t.Fatal(err)
	}
	return solution
}

func table(t testing.TB, solution infer.Solution, name string) []float64 {
	t.Helper()
	table, err := solution.Table(t.Context(), name, infer.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	return table.Data
}

func near(t testing.TB, what string, got, want float64) {
	t.Helper()
	if got != want && (math.IsInf(want, 0) || !(math.Abs(got-want) <= 1e-10*max(1, math.Abs(want)))) {
		t.Fatalf("%s is %.15g, want %.15g", what, got, want)
	}
}

// eachSeed runs test on its own random stream for each of n seeds.
func eachSeed(t *testing.T, n int, test func(rng *rand.Rand)) {
	t.Helper()
	seed := 0
	defer func() {
		if t.Failed() {
			t.Log("at seed", seed)
		}
	}()
	for ; seed < n; seed++ {
		test(rand.New(rand.NewPCG(uint64(seed), 2027)))
	}
}
