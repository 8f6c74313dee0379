package graph

import (
	"context"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// CompileFleet builds a graph in which part j of a fleet is variable j, block j, and factor j of each stage. Variable 0 is
// the shared one. Each factor's table is whole, and its parents are variable 0 and then, if it is another, its own. Noise that
// parts share is drawn for each apart, so the graph serves the expected return alone. Errors are those of [Compile].
func CompileFleet(ctx context.Context, fleet *structure.Fleet, o Options) (*Graph, error) {
	c := newCompiler(fleet.Model, o)
	c.limits, c.loads, c.room = fleet.Limits, newLoads(structure.Knapsacks(fleet.Model, fleet.Limits)), c.capacity()
	var controls [][]int32
	for _, p := range fleet.Parts {
		controls = append(controls, p.Controls)
	}
	if err := c.setBlocks(ctx, controls); err != nil {
		return nil, err
	}
	g := &Graph{model: c.model}
	if err := c.setVariables(g, c.partAtoms(ctx, fleet.Parts)); err != nil {
		return nil, err
	}
	rows := 0.0
	for j, b := range c.blocks {
		rows += c.configs(mdp.Union([]int{0, j})) * float64(b.Size)
	}
	if rows > float64(c.room) {
		return nil, mdp.TooLargef("the fleet's parts need tables of %.3g rows, and there is room for %d", rows, c.room)
	}
	var step, final []Factor
	whole := func(j int, terms recipe) (Factor, bool) {
		r := c.newRecipe(terms)
		r.parents = mdp.Union([]int{0, j})
		classes := c.branch(ctx, r)
		if classes == nil {
			return Factor{}, false
		}
		f, ok := c.tabulate(ctx, r, classes, r.parents, limits{leaves: c.room, outcomes: c.room})
		c.room -= f.Outcomes
		return f, ok
	}
	for j, p := range fleet.Parts {
		if o.NoTerminal {
			p.TerminalRewards = nil
		}
		f, ok := whole(j, recipe{child: j, rewards: p.Rewards, constraints: p.Constraints, uses: p.Uses})
		end, ended := whole(j, recipe{child: -1, rewards: p.TerminalRewards})
		if err := ctx.Err(); err != nil {
			return nil, err
		} else if !ok || !ended {
			return nil, mdp.TooLargef("the fleet's parts need tables of more than %d entries", c.capacity())
		}
		step, final = append(step, f), append(final, end)
	}
	c.setActions(g)
	g.Step, g.Final = newStage(step, g.Variables), newStage(final, g.Variables)
	c.linkBlocks(g)
	return g, nil
}

// partAtoms returns each part's cluster. It looks for one-hot groups only where a part has enough variables to gain by one.
func (c *compiler) partAtoms(ctx context.Context, parts []structure.Part) []Variable {
	const fewVariables = 2
	kept, partOf := make([]bool, len(c.model.Variables)), make([]int, len(c.model.Variables))
	for p := range parts {
		for _, j := range parts[p].Variables {
			kept[j], partOf[j] = true, p
		}
	}
	var groups []atom
	if slices.ContainsFunc(parts, func(p structure.Part) bool { return len(p.Variables) > fewVariables }) {
		groups = slices.DeleteFunc(c.oneHot(ctx, kept), func(a atom) bool {
			return slices.ContainsFunc(a.members, func(j int32) bool { return partOf[j] != partOf[a.members[0]] })
		})
	}
	clusters := make([]Variable, len(parts))
	for _, a := range c.atoms(kept, groups) {
		clusters[partOf[a.members[0]]].atoms = append(clusters[partOf[a.members[0]]].atoms, a)
	}
	return clusters
}
