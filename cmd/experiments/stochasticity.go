package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sort"
	"text/tabwriter"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

type stochasticity struct {
	Models int    `default:"200" help:"Random models at each level of entropy."`
	Seed   uint64 `default:"1" help:"Seed of the models."`
}

var (
	entropies = []float64{0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1}

	// Exact planning comes first, as the standard for the rest.
	onRandomModels = []contender{planning, marginalMAP, mostProbable, marginal, marginalUniform, vbp, concave, forward}
)

// shortfall is how a contender compares with exact planning, on average.
type shortfall struct{ valueError, regret float64 }

func (e stochasticity) Run(ctx context.Context, out output) error {
	table := tabwriter.NewWriter(out.text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "entropy\tcontender\tvalue error\tregret")
	errs, regrets := make([]plotter.XYs, len(onRandomModels)), make([]plotter.XYs, len(onRandomModels))
	for _, entropy := range entropies {
		means, err := e.measure(ctx, entropy)
		if err != nil {
			return err
		}
		for i, mean := range means {
			errs[i], regrets[i] = append(errs[i], plotter.XY{X: entropy, Y: mean.valueError}), append(regrets[i], plotter.XY{X: entropy, Y: mean.regret})
			fmt.Fprintf(table, "%.1f\t%s\t%.4f\t%.4f\n", entropy, onRandomModels[i].name, mean.valueError, mean.regret)
		}
	}
	const axis = "normalised entropy of the transitions"
	left, right := newPanel("Value, less that of exact planning", axis, "mean error"), newPanel("Regret of the first action", axis, "mean regret")
	var err error
	for i, c := range onRandomModels {
		err = errors.Join(err, addSeries(left, i, "", errs[i]), addSeries(right, i, c.name, regrets[i]))
	}
	right.Legend.Top = true
	spreadNearZero(&left.Y)
	return errors.Join(err, table.Flush(), out.save("stochasticity.png", 13*vg.Centimeter, 11*vg.Centimeter, []*plot.Plot{left, right}))
}

// measure compares every contender on models of one entropy, at λ = 1.
func (e stochasticity) measure(ctx context.Context, entropy float64) ([]shortfall, error) {
	means := make([]shortfall, len(onRandomModels))
	for number := range e.Models {
		m, err := randomModel(rand.New(rand.NewPCG(e.Seed, uint64(number))), entropy)
		if err != nil {
			return nil, err
		}
		var truth []float64
		for i, c := range onRandomModels {
			value, first, q, err := firstDecision(ctx, m, c, infer.Request{Lambda: new(1.0), Options: infer.Options{MaxIterations: smallSweeps}})
			if err != nil {
				return nil, err
			}
			if i == 0 {
				truth = q
			}
			means[i].valueError += (value - floats.Max(truth)) / float64(e.Models)
			means[i].regret += (floats.Max(truth) - truth[first]) / float64(e.Models)
		}
	}
	return means, nil
}

func firstDecision(ctx context.Context, m *mdp.Factored, c contender, r infer.Request) (value float64, action int, q []float64, err error) {
	solved, err := c.solve(ctx, m, r)
	if err != nil {
		return 0, 0, nil, err
	}
	table, err := solved.Table(ctx, "q", infer.Selection{})
	if err != nil {
		return 0, 0, nil, err
	}
	policy, err := solved.Table(ctx, "policy", infer.Selection{})
	if err != nil {
		return 0, 0, nil, err
	}
	return *solved.Result().Value, floats.MaxIdx(policy.Data), table.Data, nil
}

// randomModel returns a ring of binary variables, each following itself and the next, that pays 1 if the
// first is 1 at the end. The same draws give the same model at every entropy, only sharper or flatter.
func randomModel(rng *rand.Rand, entropy float64) (*mdp.Factored, error) {
	const variables, actions, horizon = 4, 2, 4
	const rows = 2 * 2 * actions
	logOdds := make([]float64, variables*rows)
	for i := range logOdds {
		logOdds[i] = math.Log(rng.Float64() / rng.Float64())
	}
	transitions := sharpen(logOdds, entropy)
	name := func(j int) string { return fmt.Sprint("x", j%variables) }
	tables := mdp.Tables{
		Header: mdp.Header{Horizon: new(horizon)}, Actions: mdp.Labels{Count: actions},
		TerminalRewards: []mdp.TableTerm{{Parents: []string{name(0)}, Table: mdp.Array{Shape: []int{2}, Data: []float64{0, 1}}}},
	}
	for j := range variables {
		tables.Variables = append(tables.Variables, mdp.TableVariable{
			Name: name(j), Values: mdp.Labels{Count: 2}, Parents: []string{name(j), name(j + 1)},
			Transition: mdp.Array{Shape: []int{2, 2, actions, 2}, Data: transitions[2*j*rows:][:2*rows]},
		})
	}
	return mdp.FromTables(tables)
}

// sharpen returns a row of two probabilities for each log odds, all scaled alike to reach the given mean entropy in bits.
func sharpen(logOdds []float64, entropy float64) (rows []float64) {
	const steps = 1 << 30
	at := func(step int) []float64 {
		rows = rows[:0]
		scale := float64(step) / float64(steps-step) // from 0 to infinity
		for _, x := range logOdds {
			p := 1 / (1 + math.Exp(-scale*x))
			rows = append(rows, 1-p, p)
		}
		return rows
	}
	return at(sort.Search(steps, func(step int) bool {
		return entropy > 0 && stat.Entropy(at(step))/math.Ln2/float64(len(logOdds)) <= entropy
	}))
}
