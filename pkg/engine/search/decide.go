package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const (
	mostCandidates = 8 // more can overrule a worse network, and leave each fewer rollouts
	mostRemovals   = 4 // moves of the network's action for which replacements are tried
)

// candidate is an allowed action and the value that the network gives it.
type candidate struct {
	changes []mdp.Change
	prior   float64

	worth, stderr float64 // after the race
}

func newCandidate(changes []mdp.Change, prior float32) candidate {
	return candidate{changes: changes, prior: float64(prior), worth: float64(prior), stderr: math.NaN()}
}

func holds(list []candidate, changes []mdp.Change) bool {
	return slices.ContainsFunc(list, func(c candidate) bool { return slices.Equal(c.changes, changes) })
}

// decision is a state, the decisions that remain with this one, and the actions in question.
type decision struct {
	state      mdp.State
	left       int
	candidates []candidate
	running    []int   // positions of the candidates still in the race
	reach      float64 // the steps over which a rollout's weight fades
}

func byWorth(x, y candidate) int { return cmp.Compare(x.worth, y.worth) }

// rank sorts all but the first candidate by falling worth.
func (d *decision) rank() {
	slices.SortStableFunc(d.candidates[1:], func(x, y candidate) int { return byWorth(y, x) })
}

// choose returns the actions that the team weighs within its budget, the best first, and none if none is allowed.
// Whatever the choice leaves of the budget goes to learning.
func (t team) choose(state mdp.State, left int, suggestion mdp.Action) []candidate {
	t.meet()
	d := &decision{state: state, left: left, candidates: t[0].candidates(state, left)}
	if suggestion != nil {
		t[0].enter(d, suggestion)
	}
	if len(d.candidates) > 1 {
		if !t[0].duel(d) {
			t.race(d)
		}
		t.train(func(a *agent) { a.rehearse(state, left) })
	}
	return d.candidates
}

// enter adds an action to the race, if it is allowed, in place of the last candidate if there is no room.
func (a *agent) enter(d *decision, action mdp.Action) {
	changes := a.model.Changes(action)
	if len(changes) > a.model.MaxChanged || holds(d.candidates, changes) {
		return
	}
	if prior := a.value(action, d.left); !math.IsInf(float64(prior), -1) {
		d.candidates = append(d.candidates[:min(len(d.candidates), mostCandidates-1)], newCandidate(changes, prior))
	}
}

// candidates lists the network's action and the best of those that differ from it by one move.
func (a *agent) candidates(state mdp.State, left int) []candidate {
	a.machine.Load(state)
	a.insists = true
	value, allowed := a.compose(left)
	a.insists = false
	if !allowed {
		return nil
	}
	favourite := a.machine.Changes()
	list, bases := []candidate{newCandidate(favourite, value)}, [][]mdp.Change{nil}
	if !a.circuit.Listed() {
		bases[0] = favourite
		for _, i := range a.dice.Perm(len(favourite))[:min(len(favourite), mostRemovals)] {
			bases = append(bases, slices.Delete(slices.Clone(favourite), i, i+1))
		}
	}
	for _, base := range bases {
		if a.progress() >= 1 {
			break
		}
		a.machine.Take(base)
		a.weigh(left)
		if a.options.Broken > 0 {
			continue
		}
		for _, k := range a.ranking()[:min(len(a.values), mostCandidates)] {
			a.machine.Take(base)
			a.machine.Play(a.options.Moves[k])
			if changes := a.machine.Changes(); !holds(list, changes) {
				list = append(list, newCandidate(changes, a.values[k]))
			}
		}
	}
	slices.SortStableFunc(list, func(x, y candidate) int { return cmp.Compare(y.prior, x.prior) })
	return list[:min(len(list), mostCandidates)]
}
