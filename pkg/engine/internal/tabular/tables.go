package tabular

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// filler writes what a table holds for state s at step t: one cell, or one for each action.
type filler func(t, s int, cells []float64)

// view is a table before a part of it is chosen.
type view struct {
	byAction bool
	terminal bool // it has a row for the horizon itself
	of       *mdp.Labels
	// open derives what the table needs, and returns a maker of fillers, one for each goroutine.
	open func(context.Context) (func() filler, error)
}

func (sol *solution) Tables() []string {
	finite, solved := sol.horizon != infer.Infinite, !sol.evaluation
	names := []string{"v", "q"}
	if solved || !finite {
		names = append(names, "policy", "action")
	}
	if sol.gain != nil {
		return append(names, "gain", "occupancy", "pair_occupancy")
	}
	if solved || !finite || sol.occupancy.Made() { // an evaluation does not keep a policy from which to derive it
		names = append(names, "occupancy")
	}
	if solved || !finite {
		names = append(names, "pair_occupancy")
	}
	if solved && (finite || sol.rule.Outcomes == bellman.Mean || sol.rule.Discount < 1) {
		names = append(names, "posterior")
	}
	return names
}

func (sol *solution) view(name string) view {
	switch name {
	case "v":
		return view{terminal: true, open: sol.openValues}
	case "q":
		return view{byAction: true, open: sol.openQ}
	case "policy":
		return view{byAction: true, open: func(context.Context) (func() filler, error) { return sol.policyFiller, nil }}
	case "action":
		return view{of: &sol.model.Actions, open: func(context.Context) (func() filler, error) { return sol.actionFiller, nil }}
	case "pair_occupancy":
		return view{byAction: true, open: sol.openPairOccupancy}
	case "gain":
		return sol.listed(func(context.Context) ([]float64, error) { return sol.gain, nil })
	case "occupancy":
		return sol.listed(sol.visits)
	}
	return sol.listed(sol.posteriorVisits)
}

func (sol *solution) Table(ctx context.Context, name string, part infer.Selection) (*infer.Table, error) {
	if !slices.Contains(sol.Tables(), name) {
		return nil, fmt.Errorf("%w: %q; this job has %s", infer.ErrNoTable, name, strings.Join(sol.Tables(), ", "))
	}
	v := sol.view(name)
	table, firstStep, err := sol.frame(v, part)
	if err != nil {
		return nil, err
	}
	cells, err := table.Cells(part.MaxCells)
	if err != nil {
		return nil, err
	}
	states, width := sol.model.States.Count, 1
	if part.States != nil {
		states = len(part.States)
	}
	if v.byAction {
		width = sol.model.Actions.Count
	}
	if row, shift := sol.values.at(firstStep); name == "v" && !sol.openLoop && part.States == nil && cells == states && shift == 0 {
		table.Data = row[:states]
		return table, nil
	}
	makeFiller, err := v.open(ctx)
	if err != nil {
		return nil, err
	}
	table.Data = huge.Make[float64](cells)
	par.For(cells/width, 1+(1<<14)/width, func(_, lo, hi int) {
		if ctx.Err() != nil {
			return
		}
		fill, t, i := makeFiller(), firstStep+lo/states, lo%states
		for row := lo; row < hi; row++ {
			s := i
			if part.States != nil {
				s = int(part.States[i])
			}
			fill(t, s, table.Data[row*width:(row+1)*width])
			if i++; i == states {
				t, i = t+1, 0
			}
		}
	})
	return table, ctx.Err()
}

// frame returns the axes of the chosen part of v, and its first step.
func (sol *solution) frame(v view, part infer.Selection) (table *infer.Table, firstStep int, err error) {
	table = &infer.Table{Of: v.of}
	if steps := sol.horizon; steps != infer.Infinite {
		if v.terminal {
			steps++
		}
		if part.T == nil {
			table.Axes = append(table.Axes, infer.Axis{Name: "t", Labels: mdp.Labels{Count: steps}})
		} else if firstStep = *part.T; firstStep < 0 || firstStep >= steps {
			return nil, 0, mdp.Invalidf("t: must be from 0 to %d, not %d", steps-1, firstStep)
		}
	}
	states := sol.model.States
	if part.States != nil {
		if states, err = pickStates(&sol.model.States, part.States); err != nil {
			return nil, 0, err
		}
	}
	table.Axes = append(table.Axes, infer.Axis{Name: "state", Labels: states})
	if v.byAction {
		table.Axes = append(table.Axes, infer.Axis{Name: "action", Labels: sol.model.Actions})
	}
	return table, firstStep, nil
}

func pickStates(all *mdp.Labels, states []int32) (mdp.Labels, error) {
	picked := mdp.Labels{Count: len(states)}
	for _, s := range states {
		switch {
		case s < 0 || int(s) >= all.Count:
			return picked, mdp.Invalidf("states: %d is not one of the model's %d", s, all.Count)
		case all.Names != nil:
			picked.Names = append(picked.Names, all.Names[s])
		case all.IDs != nil:
			picked.IDs = append(picked.IDs, all.IDs[s])
		default:
			picked.IDs = append(picked.IDs, int64(s))
		}
	}
	return picked, nil
}

// listed is the view of a table by step and state that is derived whole.
func (sol *solution) listed(derive func(context.Context) ([]float64, error)) view {
	return view{open: func(ctx context.Context) (func() filler, error) {
		table, err := derive(ctx)
		return func() filler {
			return func(t, s int, cells []float64) { cells[0] = table[t*sol.model.States.Count+s] }
		}, err
	}}
}

// ownValues returns the values of the solution's policy under its rule.
func (sol *solution) ownValues(ctx context.Context) (*history, error) {
	if !sol.openLoop {
		return &sol.values, nil
	}
	return sol.planValues.Get(func() (*history, error) { return policyValues(ctx, sol.model, sol.rule, sol.horizon, sol.policy()) })
}

func (sol *solution) openValues(ctx context.Context) (func() filler, error) {
	values, err := sol.ownValues(ctx)
	return func() filler {
		var row []float64
		step, shift := -1, 0.0
		return func(t, s int, cells []float64) {
			if t != step {
				step = t
				row, shift = values.at(t)
			}
			cells[0] = row[s] + shift
		}
	}, err
}

func (sol *solution) openQ(ctx context.Context) (func() filler, error) {
	values, err := sol.ownValues(ctx)
	return func() filler {
		state := sol.state()
		return func(t, s int, cells []float64) {
			_, shift := values.at(t)
			if sol.gain != nil {
				shift = -sol.gain[s]
			}
			for a := range cells {
				cells[a] = math.Inf(-1)
			}
			g, lo, hi := sol.model.Pairs(t, s)
			for i, q := range state.Qs(g, lo, hi, values.after(t)) {
				cells[g.Action[lo+i]] = q + shift
			}
		}
	}, err
}

func (sol *solution) policyFiller() filler {
	decide := sol.policy()()
	return func(t, s int, cells []float64) {
		if g, lo, hi := sol.model.Pairs(t, s); lo < hi {
			for i, p := range decide(t, s) {
				cells[g.Action[lo+i]] = p
			}
		}
	}
}

func (sol *solution) actionFiller() filler {
	decide := sol.policy()()
	return func(t, s int, cells []float64) {
		cells[0] = -1
		if g, lo, hi := sol.model.Pairs(t, s); lo < hi {
			policy := decide(t, s)
			if best := bellman.Likeliest(policy); policy[best] > 0 {
				cells[0] = float64(g.Action[lo+best])
			}
		}
	}
}

func (sol *solution) openPairOccupancy(ctx context.Context) (func() filler, error) {
	visits, err := sol.visits(ctx)
	return func() filler {
		fill := sol.policyFiller()
		return func(t, s int, cells []float64) {
			fill(t, s, cells)
			for a, p := range cells {
				if p > 0 {
					cells[a] *= visits[t*sol.model.States.Count+s]
				}
			}
		}
	}, err
}
