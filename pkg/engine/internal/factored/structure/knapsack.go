package structure

import (
	"cmp"
	"context"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Knapsack is what one end of a limit says in every state: the weights of an allowed action's changes add up to at most Room.
type Knapsack struct {
	Items []Item
	Room  float64
}

// Item is a change that has a weight other than 0.
type Item struct {
	mdp.Change
	Weight float64
}

// mostChanges bounds how many of the marked controls one action can change, by MaxChanged and by each knapsack that weighs them all.
func mostChanges(ctx context.Context, m *mdp.Factored, marked []bool) int {
	most, changes := m.MaxChanged, 0
	for _, i := range Marked(marked) {
		changes += m.Controls[i].Values.Count - 1
	}
	if !m.Fluents || most <= 1 {
		return most
	}
	for _, k := range Knapsacks(Limits(ctx, m)) {
		items := slices.DeleteFunc(k.Items, func(item Item) bool { return !marked[item.Control] && item.Weight > 0 })
		if len(items) == changes && changes > 0 {
			if lightest := slices.MinFunc(items, func(a, b Item) int { return cmp.Compare(a.Weight, b.Weight) }).Weight; lightest > 0 {
				most = int(min(float64(most), max(k.Room, 0)/lightest))
			}
		}
	}
	return most
}

// Knapsacks returns those of the limits' knapsacks that some action would overfill. Each term counts as the least that it
// can be: given its control if it reads just one, and otherwise whatever the action.
func Knapsacks(m *mdp.Factored, limits []Limit) (knapsacks []Knapsack) {
	env := &expr.Env{expr.Control: make([]int32, len(m.Controls))}
	for _, l := range limits {
		ends, spare := [2]Knapsack{{Room: l.Most}, {Room: -l.Least}}, [2]float64{}
		for _, term := range l.Terms {
			part, at := m.Exprs.Extract(term)
			least := func(env *expr.Env) [2]float64 {
				r := part.Bounds(env)[at[0]]
				return [2]float64{r.Lo, -r.Hi}
			}
			usual, controls := least(nil), OfRole(m.Exprs.Support(term), expr.Control)
			if len(controls) == 1 {
				i, most := controls[0], [2]float64{}
				env[expr.Control][i] = m.Controls[i].Default
				usual = least(env)
				for value := range int32(m.Controls[i].Values.Count) {
					env[expr.Control][i] = value
					for end, amount := range least(env) {
						if weight := amount - usual[end]; weight != 0 {
							ends[end].Items, most[end] = append(ends[end].Items, Item{mdp.Change{Control: i, Value: value}, weight}), max(most[end], weight)
						}
					}
				}
				spare[0], spare[1] = spare[0]+most[0], spare[1]+most[1]
			}
			ends[0].Room, ends[1].Room = ends[0].Room-usual[0], ends[1].Room-usual[1]
		}
		for end, k := range ends {
			const rounding = 1e-9
			if k.Room += rounding * (l.Most - l.Least); spare[end] > k.Room && len(k.Items) > 0 {
				knapsacks = append(knapsacks, k)
			}
		}
	}
	return knapsacks
}
