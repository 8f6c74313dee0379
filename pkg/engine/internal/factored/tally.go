package factored

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// tally counts the values and the actions at each step of some episodes.
type tally struct {
	model   *mdp.Factored
	values  [][][]float64 // by step, variable and value
	taken   [][]int       // by step: each episode's action
	actions []mdp.Action  // those seen, where the model has fluents
	numbers map[string]int
	crowded bool // the actions are too many for a table by step, so only the first step's are kept
}

func newTally(m *mdp.Factored) *tally { return &tally{model: m, numbers: map[string]int{}} }

func (c *tally) add(t int, state mdp.State, action mdp.Action) {
	const mostSteps, mostActions = 1000, 1024
	if t >= mostSteps {
		return
	}
	if t == len(c.values) {
		rows := make([][]float64, len(state))
		for j := range rows {
			rows[j] = make([]float64, c.model.Variables[j].Values.Count)
		}
		c.values, c.taken = append(c.values, rows), append(c.taken, nil)
	}
	for j, x := range state {
		c.values[t][j][x]++
	}
	if c.crowded = len(c.actions) > mostActions; t == 0 || !c.crowded {
		c.taken[t] = append(c.taken[t], c.number(action))
	}
}

func (c *tally) number(action mdp.Action) int {
	if !c.model.Fluents {
		return int(action[0])
	}
	name := actionName(c.model, action)
	if _, known := c.numbers[name]; !known {
		c.numbers[name], c.actions = len(c.actions), append(c.actions, slices.Clone(action))
	}
	return c.numbers[name]
}

// tables returns the frequencies, and q if the planner that played can value the first actions.
func (c *tally) tables(p planner) *tables {
	if !c.model.Fluents {
		for a := range c.model.Controls[0].Values.Count {
			c.actions = append(c.actions, mdp.Action{int32(a)})
		}
	}
	if c.crowded {
		seen := c.actions
		c.actions, c.numbers = nil, map[string]int{}
		for i, a := range c.taken[0] {
			c.taken[0][i] = c.number(seen[a])
		}
		clear(c.taken[1:])
	}
	actions := len(c.actions)
	out := newTables(c.model, actions, func(a int) mdp.Action { return c.actions[a] })
	for t, taken := range c.taken {
		share, row := 1/float64(len(taken)), make([]float64, actions)
		for _, a := range taken {
			row[a] += share
		}
		for _, counts := range c.values[t] {
			floats.Scale(1/floats.Sum(counts), counts)
		}
		if t == 0 {
			if valuer, ok := p.(interface{ FirstValues([]mdp.Action) []float64 }); ok {
				out.addRow(tableQ, valuer.FirstValues(c.actions))
			}
			out.addRow(tablePolicy, row)
		}
		if !c.crowded {
			out.addRow(tableActions, row)
		}
		out.addValues(tableMarginal, c.values[t])
	}
	return out
}
