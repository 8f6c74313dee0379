package engine_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// equations is a random model, which can list its own outcomes by brute force.
type equations struct {
	mdp.Equations
	sizes map[string]int
	dice  *rand.Rand
}

func (e *equations) axis(name string, size int) mdp.Axis {
	e.sizes[name] = size
	return mdp.Axis{Name: name, Values: mdp.Labels{Count: size}}
}

// function reads some of names, in any order, and has rows of the given width, or single entries for 0.
func (e *equations) function(names []string, width int, entry func() float64) (f mdp.Function) {
	cells := max(1, width)
	for _, i := range e.dice.Perm(len(names))[:e.dice.IntN(min(len(names), 3)+1)] {
		f.Parents, f.Table.Shape, cells = append(f.Parents, names[i]), append(f.Table.Shape, e.sizes[names[i]]), cells*e.sizes[names[i]]
	}
	for range cells {
		f.Table.Data = append(f.Table.Data, entry())
	}
	if width > 0 {
		f.Table.Shape = append(f.Table.Shape, width)
	}
	return f
}

func (e *equations) law(names []string, size int) mdp.Function {
	f := e.function(names, size, func() float64 { return max(0, e.dice.Float64()-0.3) })
	for row := range slices.Chunk(f.Table.Data, size) {
		row[e.dice.IntN(size)] += 0.2
		total := 0.0
		for _, p := range row {
			total += p
		}
		for i := range row {
			row[i] /= total
		}
	}
	return f
}

func randomEquations(seed int) *equations {
	e := &equations{sizes: map[string]int{}, dice: rand.New(rand.NewPCG(uint64(seed), 1))}
	var names []string
	for j := range 1 + e.dice.IntN(3) {
		names = append(names, fmt.Sprint("x", j))
		e.Variables = append(e.Variables, mdp.Equation{Axis: e.axis(names[j], 1+e.dice.IntN(4))})
	}
	e.TerminalRewards = []mdp.Function{e.function(names, 0, e.dice.NormFloat64)}
	for i := range 1 + e.dice.IntN(2) {
		size := 1 + e.dice.IntN(3)
		if i == 0 && seed%5 == 0 { // enough to be searched by blocks
			size = 100
		}
		e.Controls = append(e.Controls, e.axis(fmt.Sprint("a", i), size))
		names = append(names, e.Controls[i].Name)
	}
	pair := slices.Clone(names)
	for k := range e.dice.IntN(3) {
		axis := e.axis(fmt.Sprint("z", k), 2+e.dice.IntN(2))
		e.Shocks, names = append(e.Shocks, mdp.Shock{Axis: axis, Law: e.law(pair, axis.Values.Count)}), append(names, axis.Name)
	}
	for j := range e.Variables {
		v := &e.Variables[j]
		switch n := v.Values.Count; e.dice.IntN(4) {
		case 0:
			v.Random, v.Next = true, e.law(pair, n)
		case 1:
			v.Split, v.Next = true, e.function(names, 0, func() float64 { return float64(e.dice.IntN(4*n-3)) / 4 })
		default:
			v.Next = e.function(names, 0, func() float64 { return float64(e.dice.IntN(n)) })
		}
		if seed%2 == 0 {
			v.Start = e.law(nil, v.Values.Count).Table.Data
		}
	}
	for range 1 + e.dice.IntN(3) {
		e.Rewards = append(e.Rewards, e.function(names, 0, e.dice.NormFloat64))
	}
	if bar := (mdp.Function{Parents: []string{"x0", "a0"}, Table: mdp.Array{Shape: []int{e.sizes["x0"], e.sizes["a0"]}}}); seed%3 == 0 {
		for cell := range e.sizes["x0"] * e.sizes["a0"] {
			bar.Table.Data = append(bar.Table.Data, float64(max(e.dice.IntN(2), 1-(cell+cell/e.sizes["a0"])%e.sizes["a0"])))
		}
		e.Allowed = []mdp.Function{bar}
	}
	return e
}

func (e *equations) at(f mdp.Function, values map[string]int, width int) []float64 {
	cell := 0
	for _, name := range f.Parents {
		cell = cell*e.sizes[name] + values[name]
	}
	return f.Table.Data[cell*width:][:width]
}

// each sets some axes to every joint value in turn, and returns their count.
func (e *equations) each(values map[string]int, axes []mdp.Axis, visit func(cell int)) int {
	cells := 1
	for _, axis := range axes {
		cells *= axis.Values.Count
	}
	for cell := range cells {
		rest := cell
		for _, axis := range slices.Backward(axes) {
			values[axis.Name], rest = rest%axis.Values.Count, rest/axis.Values.Count
		}
		visit(cell)
	}
	return cells
}

// chance returns the probability that v's next value is i.
func (e *equations) chance(v mdp.Equation, values map[string]int, i int) float64 {
	if v.Random {
		return e.at(v.Next, values, v.Values.Count)[i]
	}
	return max(0, 1-math.Abs(e.at(v.Next, values, 1)[0]-float64(i)))
}

func (e *equations) listed(t *testing.T) *mdp.Tabular {
	var variables, shocks []mdp.Axis
	for _, v := range e.Variables {
		variables = append(variables, v.Axis)
	}
	for _, z := range e.Shocks {
		shocks = append(shocks, z.Axis)
	}
	var draft mdp.Tabular
	var outcomes []mdp.Outcome
	now, next := map[string]int{}, map[string]int{}
	draft.States.Count = e.each(now, variables, func(s int) {
		start := 1.0
		for _, v := range e.Variables {
			if v.Start == nil {
				start /= float64(v.Values.Count)
			} else {
				start *= v.Start[now[v.Name]]
			}
		}
		draft.Initial, draft.Terminal = append(draft.Initial, start), append(draft.Terminal, e.at(e.TerminalRewards[0], now, 1)[0])
		draft.Actions.Count = e.each(now, e.Controls, func(a int) {
			if e.Allowed != nil && e.at(e.Allowed[0], now, 1)[0] == 0 {
				return
			}
			e.each(now, shocks, func(int) {
				drawn, reward := 1.0, 0.0
				for _, z := range e.Shocks {
					drawn *= e.at(z.Law, now, z.Values.Count)[now[z.Name]]
				}
				for _, term := range e.Rewards {
					reward += e.at(term, now, 1)[0]
				}
				e.each(next, variables, func(to int) {
					p := drawn
					for _, v := range e.Variables {
						p *= e.chance(v, now, next[v.Name])
					}
					if p > 0 {
						outcomes = append(outcomes, mdp.Outcome{State: s, Action: a, Next: to, Prob: p, Reward: reward})
					}
				})
			})
		})
	})
	m, err := mdp.FromOutcomes(draft, outcomes)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// bothForms returns a random model as a grid, and as a table.
func bothForms(t *testing.T, seed int) (*mdp.Factored, *mdp.Tabular) {
	e := randomEquations(seed)
	listed := e.listed(t)
	m, err := mdp.FromEquations(e.Equations)
	if err != nil {
		t.Fatal(seed, err)
	}
	return m, listed
}

func runTask(t *testing.T, m mdp.Model, r infer.Request) infer.Solution {
	t.Helper()
	sol, err := engine.Run(t.Context(), m, r)
	if err != nil {
		t.Fatal(err)
	}
	return sol
}

func tableData(t *testing.T, sol infer.Solution, name string) []float64 {
	t.Helper()
	table, err := sol.Table(t.Context(), name, infer.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	if cells, _ := table.Cells(0); cells != len(table.Data) {
		t.Fatalf("%s has %d entries for the axes %v", name, len(table.Data), table.Axes)
	}
	return table.Data
}

func agree(x, y float64) bool { return x == y || math.Abs(x-y) <= 1e-5*max(1, math.Abs(y)) }

var gridRequests = map[string]infer.Request{
	"horizon":      {Horizon: new(4)},
	"no steps":     {Horizon: new(0)},
	"long horizon": {Horizon: new(120), Discount: new(0.99)},
	"discount":     {Discount: new(0.9)},
	"far-sighted":  {Discount: new(0.9999)},
	"myopic":       {Discount: new(0.0)},
	"average":      {Criterion: infer.Average},
	"maxent":       {Inference: infer.MaxEnt, Discount: new(0.8)},
	"risk":         {Lambda: new(-0.5), Horizon: new(3)},
	"map":          {Inference: infer.MAP, Horizon: new(3)},
	"mmap":         {Inference: infer.MMAP, Horizon: new(2)},
}

func TestGridsAgreeWithTheirListedOutcomes(t *testing.T) {
	for seed := range 60 {
		m, listed := bothForms(t, seed)
		for name, r := range gridRequests {
			t.Run(fmt.Sprint(seed, " ", name), func(t *testing.T) {
				solved, want := runTask(t, m, r), runTask(t, listed, r)
				got, err := engine.Restore(m, r, solved.Snapshot())
				if err != nil {
					t.Fatal(err)
				}
				own, truth := got.Result(), want.Result()
				if own.Stop != infer.Converged || !own.Exact || !agree(*own.Value, *truth.Value) || *own.Lower > *truth.Upper || *own.Upper < *truth.Lower || !agree(*own.Lower, *own.Upper) {
					t.Fatalf("%s: %v in [%v, %v]; want %v in [%v, %v]", own.Stop, *own.Value, *own.Lower, *own.Upper, *truth.Value, *truth.Lower, *truth.Upper)
				}
				if r.Inference == infer.MMAP || name == "no steps" {
					return
				}
				names := []string{"v", "q_by_state", "gain", "action", "policy_by_state", "occupancy"}
				if !slices.Equal(tableData(t, got, "action"), tableData(t, want, "action")) { // a tie went another way
					if names = names[:3]; name == "horizon" {
						t.Error("a tie should go to the first action")
					}
				}
				for _, name := range names {
					if name == "gain" && r.Criterion != infer.Average {
						continue
					}
					if x, y := tableData(t, got, name), tableData(t, want, strings.TrimSuffix(name, "_by_state")); !slices.EqualFunc(x, y, agree) {
						t.Errorf("%s: got %v; want %v", name, x[:min(len(x), 20)], y[:min(len(y), 20)])
					}
				}
				judged := infer.Request{Task: infer.Evaluate, Options: infer.Options{Policy: &infer.Policy{Solution: got}}}
				if earned := *runTask(t, m, judged).Result().ExpectedReturn; r.Lambda == nil && r.Inference != infer.MAP && !agree(earned, *truth.ExpectedReturn) {
					t.Errorf("the policy earns %v; want %v", earned, *truth.ExpectedReturn)
				}
			})
		}
	}
}

func TestGridRulesAreEvaluatedAndSimulated(t *testing.T) {
	for seed := 1; seed < 40; seed += 3 { // these bar no action
		m, listed := bothForms(t, seed)
		rule, actions := make([]mdp.Factor, len(m.Controls)), make([]int32, listed.States.Count)
		for i, c := range m.Controls {
			rule[i].Over = []int32{0}
			for x := range m.Variables[0].Values.Count {
				rule[i].Data = append(rule[i].Data, float64((x+i)%c.Values.Count))
			}
			for s := range actions {
				actions[s] = actions[s]*int32(c.Values.Count) + int32(rule[i].Data[s*len(rule[i].Data)/len(actions)])
			}
		}
		for _, name := range []string{"discount", "average", "horizon"} {
			for given, same := range map[*infer.Policy]*infer.Policy{{Rule: rule}: {Actions: actions}, {Random: true}: {Random: true}} {
				r := gridRequests[name]
				r.Task, r.Policy = infer.Evaluate, same
				want := runTask(t, listed, r)
				r.Policy = given
				got, err := engine.Restore(m, r, runTask(t, m, r).Snapshot())
				if err != nil {
					t.Fatal(err)
				}
				for _, table := range []string{"v", "occupancy"} {
					if x, y := tableData(t, got, table), tableData(t, want, table); !slices.EqualFunc(x, y, agree) {
						t.Errorf("%d %s %s: got %v; want %v", seed, name, table, x, y)
					}
				}
				if r.Task, r.Episodes = infer.Simulate, 2000; name == "horizon" {
					played := runTask(t, m, r).Result()
					if truth := *want.Result().ExpectedReturn; math.Abs(*played.Mean-truth) > 1e-9+4.5**played.Stderr {
						t.Errorf("%d: episodes earn %v ± %v; want %v", seed, *played.Mean, *played.Stderr, truth)
					}
				}
			}
		}
	}
}

// An approximation's bound must hold for the whole initial distribution, and not for one state of it.
// The model is too large to list in the memory given, so only the sweeps can prove its two gains.
func TestSweepsProveEachPermanentTypesGain(t *testing.T) {
	const n = 300
	axis := func(name string, size int) mdp.Axis { return mdp.Axis{Name: name, Values: mdp.Labels{Count: size}} }
	table := func(name string, data ...float64) mdp.Function {
		return mdp.Function{Parents: []string{name}, Table: mdp.Array{Shape: []int{len(data)}, Data: data}}
	}
	ramp := make([]float64, n)
	for i := range ramp {
		ramp[i] = float64(i)
	}
	m, err := mdp.FromEquations(mdp.Equations{
		Variables: []mdp.Equation{{Axis: axis("type", 2), Next: table("type", 0, 1), Start: []float64{0.25, 0.75}}, {Axis: axis("x", n), Next: table("a", ramp...)}},
		Controls:  []mdp.Axis{axis("a", n)},
		Rewards:   []mdp.Function{table("type", 0, 8), table("x", ramp...)},
	})
	if err != nil {
		t.Fatal(err)
	}
	sol := runTask(t, m, infer.Request{Criterion: infer.Average, Method: infer.Exact, Options: infer.Options{MemoryLimit: 4 << 20}})
	r, gain := sol.Result(), tableData(t, sol, "gain")
	if r.Stop != infer.Converged || *r.Lower > n+5 || *r.Upper < n+5 || !agree(*r.Lower, *r.Upper) || !agree(gain[0], n-1) || !agree(gain[n], n+7) {
		t.Errorf("%s in [%v, %v], with the gains %v and %v", r.Stop, *r.Lower, *r.Upper, gain[0], gain[n])
	}
}

func TestApproximationsTakeGrids(t *testing.T) {
	for seed := 1; seed < 5; seed++ {
		m, listed := bothForms(t, seed)
		r := infer.Request{Horizon: new(3)}
		best := *runTask(t, listed, r).Result().Value
		for _, r.Method = range []infer.Method{infer.VBP, infer.Forward, infer.Search} {
			r.TimeLimit = 200 * time.Millisecond
			got := runTask(t, m, r).Result()
			stoodIn := strings.Contains(got.Detail, "stands in for it") // as on a busy machine
			if got.Exact || got.Method != string(r.Method) && !stoodIn || got.Upper != nil && *got.Upper < best-1e-9 {
				t.Errorf("%d %s: %+v; the optimum is %v", seed, r.Method, got, best)
			}
		}
	}
}

func TestACancelledGridHasBoundsOrNothing(t *testing.T) {
	m, listed := bothForms(t, 4)
	for _, name := range []string{"long horizon", "discount", "average"} {
		r := gridRequests[name]
		best := *runTask(t, listed, r).Result().Value
		ctx, cancel := context.WithCancel(t.Context())
		r.Progress = func(infer.Progress) { cancel() }
		for range 2 { // first after a sweep, and then before any
			sol, err := engine.Run(ctx, m, r)
			if err != nil {
				t.Fatal(err)
			}
			got := sol.Result()
			if got.Stop != infer.Cancelled || got.Exact || (got.Lower == nil) != (got.Iterations == 0) || got.Lower != nil && (*got.Lower > best || *got.Upper < best) {
				t.Errorf("%s: %+v; the optimum is %v", name, got, best)
			}
		}
		cancel()
	}
}

// Each report of progress is held up, as on a machine far slower than the forecast supposes.
func TestAutoLeavesAPolicyWhenAGridRunsOutOfTime(t *testing.T) {
	const limit, horizon = 300 * time.Millisecond, 30
	m, err := mdp.FromEquations(ringOfMachines(4))
	if err != nil {
		t.Fatal(err)
	}
	for heldAt, wait := range map[int]time.Duration{1: limit * 7 / 10, horizon / 2: limit} {
		r := infer.Request{Horizon: new(horizon), Options: infer.Options{TimeLimit: limit, Progress: func(p infer.Progress) {
			if p.Phase == "backward" && p.Iteration == heldAt {
				time.Sleep(wait)
			}
		}}}
		sol := runTask(t, m, r)
		if _, err := sol.Act(t.Context(), infer.Query{States: []mdp.State{m.Initial()}, T: new(0)}); err != nil || sol.Result().Exact {
			t.Errorf("held at sweep %d: %v, with %+v", heldAt, err, sol.Result())
		}
	}
}
