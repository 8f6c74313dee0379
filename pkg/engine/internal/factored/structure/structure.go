// Package structure finds what the solvers of a factored model can leave out or merge. Every finding
// is proved from the model's expressions; one that would take too long to prove is not reported.
package structure

import (
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Relevant marks the variables that can ever affect a reward or a constraint.
func Relevant(m *mdp.Factored) []bool {
	variables, _ := influences(m, nil)
	return variables
}

// influences marks the variables and the controls that the rewards, the constraints and the variables
// marked in kept depend on, at any number of steps.
func influences(m *mdp.Factored, kept []bool) (variables, controls []bool) {
	variables, controls = make([]bool, len(m.Variables)), make([]bool, len(m.Controls))
	seen := make([]bool, len(m.Exprs.Nodes))
	var queue []expr.ID
	add := func(ids []expr.ID) {
		for _, id := range ids {
			if !seen[id] {
				seen[id], queue = true, append(queue, id)
			}
		}
	}
	add(m.Rewards)
	add(m.TerminalRewards)
	add(m.Constraints)
	for j, keep := range kept {
		if keep {
			add(m.Variables[j].Next)
		}
	}
	for i := 0; i < len(queue); i++ {
		switch node := &m.Exprs.Nodes[queue[i]]; {
		case node.Op != expr.Read:
			add(node.Args)
		case node.Var.Role == expr.Control:
			controls[node.Var.Index] = true
		case node.Var.Role == expr.Noise:
			add(m.Noises[node.Var.Index].Prob)
		default:
			variables[node.Var.Index] = true
			add(m.Variables[node.Var.Index].Next)
		}
	}
	return variables, controls
}

// Marked lists the positions that are true.
func Marked(marks []bool) []int32 {
	positions := []int32{}
	for j, marked := range marks {
		if marked {
			positions = append(positions, int32(j))
		}
	}
	return positions
}

// Distinct reports whether a stored list holds only variables of m, and none of them twice.
func Distinct(m *mdp.Factored, variables []int32) bool {
	listed := make([]bool, len(m.Variables))
	for _, j := range variables {
		if j < 0 || int(j) >= len(listed) || listed[j] {
			return false
		}
		listed[j] = true
	}
	return true
}

// Support lists what the roots read, directly or through noise.
func Support(m *mdp.Factored, roots ...expr.ID) []expr.Var {
	vars := m.Exprs.Support(roots...)
	for i := 0; i < len(vars); i++ {
		if vars[i].Role == expr.Noise {
			for _, v := range m.Exprs.Support(m.Noises[vars[i].Index].Prob...) {
				if !slices.Contains(vars, v) {
					vars = append(vars, v)
				}
			}
		}
	}
	return vars
}

// NoDeadEnds reports whether it is plain that every state allows an action if any does: no constraint reads the state, or intervals
// show that none bars no-op.
func NoDeadEnds(m *mdp.Factored) bool {
	part, at := m.Exprs.Extract(m.Constraints...)
	ranges := part.Bounds(&expr.Env{expr.Control: m.Noop()})
	return OfRole(part.Support(at...), expr.State) == nil || !slices.ContainsFunc(at, func(id expr.ID) bool { return !ranges[id].True() })
}

// Ranges returns an interval that holds each reward term. It reads none of the transition tables.
func Ranges(m *mdp.Factored, terms []expr.ID) []expr.Interval {
	part, at := m.Exprs.Extract(terms...)
	all, ranges := part.Bounds(nil), make([]expr.Interval, len(terms))
	for i, id := range at {
		ranges[i] = all[id]
	}
	return ranges
}
