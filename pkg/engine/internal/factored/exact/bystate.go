package exact

import (
	"context"
	"math"

	"github.com/inferplan/inferplan/pkg/engine/infer"
)

// Whole reports whether the solution tells all the variables apart. It leaves out those that cannot affect the reward.
func (sol *Solution) Whole() bool { return len(sol.layout.fields) == len(sol.model.Variables) }

// ByState returns the table "v", "action" or "occupancy" at some steps, for every joint value of the variables. A state
// that was not reached by that step has NaN, -1 and 0.
func (sol *Solution) ByState(ctx context.Context, name string, from, to int) (data []float64, err error) {
	axes, state := sol.model.Axes(), sol.model.Initial()
	variables := allVariables(sol.model)
	numbers := make([]int32, int(axes.Cells(variables)))
	for cell := range numbers {
		axes.Locate(variables, cell, state)
		numbers[cell] = sol.states.find(sol.layout.pack(state))
	}
	absent := map[string]float64{"v": math.NaN(), "action": -1}[name]
	for t := from; t < to; t++ {
		entry, err := sol.entries(ctx, name, t)
		if err != nil {
			return nil, err
		}
		for _, s := range numbers {
			if s < 0 || t < len(sol.covered) && s >= sol.covered[t] {
				data = append(data, absent)
			} else {
				data = append(data, entry(int(s)))
			}
		}
	}
	return data, nil
}

// entries returns a table's entry for each state that was reached. The solution keeps only its actions, so the rest
// takes a solve of the listed outcomes.
func (sol *Solution) entries(ctx context.Context, name string, t int) (func(s int) float64, error) {
	if name == "action" {
		return func(s int) float64 { return float64(sol.choicesAt(t).get(s)) }, ctx.Err()
	}
	listed, err := sol.Listed(ctx)
	if err != nil {
		return nil, err
	}
	table, err := listed.Table(ctx, name, infer.Selection{T: &t})
	return func(s int) float64 { return table.Data[s] }, err
}
