package grid

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The names of the tables.
const (
	tableV          = "v"
	tableAction     = "action"
	tableOccupancy  = "occupancy"
	tableGain       = "gain"
	tableQ          = "q_by_state"
	tablePolicy     = "policy_by_state"
	tableTradeoff   = "tradeoff"   // it has no state axis
	tableCovariance = "covariance" // nor has this
)

// listedName returns a table's name in a tabular solution.
func listedName(name string) string { return strings.TrimSuffix(name, "_by_state") }

// Tables implements [infer.Solution].
func (sol *Solution) Tables() []string {
	return slices.DeleteFunc([]string{tableV, tableAction, tableOccupancy, tableGain, tableQ, tablePolicy, tableTradeoff, tableCovariance}, func(name string) bool {
		if sol.flat != nil {
			return !slices.Contains(sol.flat.Tables(), listedName(name))
		}
		return len(sol.values) == 0 || name == tableTradeoff || name == tableCovariance || name == tableGain && sol.gain == nil || name != tableV && len(sol.choices) == 0
	})
}

// Table implements [infer.Solution].
func (sol *Solution) Table(ctx context.Context, name string, part infer.Selection) (*infer.Table, error) {
	if !slices.Contains(sol.Tables(), name) {
		return nil, fmt.Errorf("%w: %q; this job has %s", infer.ErrNoTable, name, strings.Join(sol.Tables(), ", "))
	}
	if name == tableTradeoff || name == tableCovariance {
		return sol.flat.Table(ctx, name, part)
	}
	if part.States != nil {
		return nil, mdp.Invalidf("states: a factored model's tables have the variables as their axes; ask act about a state")
	}
	steps := sol.settings.Horizon
	if name == tableV && steps != infer.Infinite {
		steps++
	}
	table, from, to, err := Frame(sol.model, steps, part.T)
	if err != nil {
		return nil, err
	}
	if name == tableQ || name == tablePolicy {
		for _, c := range sol.model.Controls {
			table.Axes = append(table.Axes, infer.Axis{Name: c.Name, Labels: c.Values})
		}
	}
	cells, err := table.Cells(part.MaxCells)
	if err != nil {
		return nil, err
	}
	if name == tableAction {
		table.Of = sol.actionLabels()
	}
	if sol.flat != nil {
		listed, err := sol.flat.Table(ctx, listedName(name), part)
		if err != nil {
			return nil, err
		}
		table.Data = listed.Data
		return table, nil
	}
	if name != tableV {
		if err := bellman.CheckSwept(sol.settings, sol.result, from); err != nil {
			return nil, err
		}
	}
	table.Data, err = sol.fill(ctx, name, make([]float64, 0, cells), from, to)
	return table, err
}

// Frame returns an empty table by step and variable, or by variable alone for the one step t, and the steps that it
// covers. With no horizon, steps is [infer.Infinite].
func Frame(m *mdp.Factored, steps int, t *int) (table *infer.Table, from, to int, err error) {
	table, to = &infer.Table{}, 1
	switch {
	case steps == infer.Infinite:
	case t == nil:
		name := "t"
		for slices.ContainsFunc(m.Variables, func(v mdp.Variable) bool { return v.Name == name }) ||
			slices.ContainsFunc(m.Controls, func(c mdp.Control) bool { return c.Name == name }) {
			name += "_"
		}
		table.Axes, to = []infer.Axis{{Name: name, Labels: mdp.Labels{Count: steps}}}, steps
	case *t < 0 || *t >= steps:
		return nil, 0, 0, mdp.Invalidf("t: must be from 0 to %d, not %d", steps-1, *t)
	default:
		from, to = *t, *t+1
	}
	for _, v := range m.Variables {
		table.Axes = append(table.Axes, infer.Axis{Name: v.Name, Labels: v.Values.Shown(v.Boolean)})
	}
	return table, from, to, nil
}

// actionLabels returns the one control's values, or else a name for each joint value.
func (sol *Solution) actionLabels() *mdp.Labels {
	controls := sol.model.Controls
	if len(controls) == 1 {
		return &controls[0].Values
	}
	if count := sol.model.Grid.Cells(sol.controls()); count > mdp.MaxActions { // too many to name
		return &mdp.Labels{Count: int(count)}
	}
	names := []string{""}
	for _, c := range controls {
		var longer []string
		for _, name := range names {
			for value := range c.Values.Count {
				longer = append(longer, strings.TrimPrefix(name+" "+c.Name+"="+c.Values.Text(value), " "))
			}
		}
		names = longer
	}
	return &mdp.Labels{Count: len(names), Names: names}
}

// fill appends the rows of some steps.
func (sol *Solution) fill(ctx context.Context, name string, data []float64, from, to int) ([]float64, error) {
	switch name {
	case tableGain:
		return sol.gain, nil
	case tableOccupancy:
		return sol.visits(ctx, data, from, to)
	case tableQ:
		err := sol.with(ctx, func(o *operator) error {
			for t := from; t < to; t++ {
				appendQ := sol.qAt(o, t)
				for s := range o.first {
					data = appendQ(data, s)
				}
			}
			return nil
		})
		return data, err
	}
	actions := int(sol.model.Grid.Cells(sol.controls()))
	for t := from; t < to && ctx.Err() == nil; t++ {
		if name == tableV {
			data = sol.appendValues(data, t)
			continue
		}
		for _, a := range sol.choicesAt(t) {
			if name == tableAction {
				data = append(data, float64(a))
			} else if data = data[:len(data)+actions]; a >= 0 {
				data[len(data)-actions+int(a)] = 1
			}
		}
	}
	return data, ctx.Err()
}

func (sol *Solution) appendValues(data []float64, t int) []float64 {
	back, last := max(0, sol.settings.Horizon-t), len(sol.values)-1
	data = append(data, sol.values[min(back, last)]...)
	if back > last {
		row, shift := data[len(data)-sol.states():], sol.drift*bellman.Compound(sol.settings.Discount, back-last)
		for s, a := range sol.choicesAt(t) {
			if a >= 0 {
				row[s] += shift
			}
		}
	}
	return data
}

// qAt returns a function that appends a state's row of Q at step t. It holds until o is next used.
func (sol *Solution) qAt(o *operator, t int) func(data []float64, s int) []float64 {
	future := o.expect.of(sol.appendValues(nil, t+1), sol.settings.Discount)
	return func(data []float64, s int) []float64 {
		o.work.Spend(o.post.actions)
		for a := range int32(o.post.actions) {
			q := o.reward.at(s, a)
			if allowed(q) {
				q += future[o.post.at(s, a)]
			}
			if sol.gain != nil {
				q -= sol.gain[s]
			}
			data = append(data, q)
		}
		return data
	}
}
