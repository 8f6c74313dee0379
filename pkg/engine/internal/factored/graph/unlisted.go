package graph

import (
	"cmp"
	"context"
	"slices"

	"github.com/inferplan/inferplan/internal/disjoint"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const (
	// blockOptions is the most options of a block that is made of several controls. Larger blocks leave fewer loops among the
	// factors, and each factor that sees one pays for all its options.
	blockOptions = 64
	// fewControls is the most that a factor takes on for the sake of a term, and that a limit reads if it stays a table.
	fewControls = 4
	// widenedConfigs is the most configurations to which a control's own factor grows, to hold its precondition.
	widenedConfigs = 1 << 8
)

// unlist readies the compiler for actions that are not listed: it takes the wide limits out of the constraints.
func (c *compiler) unlist(ctx context.Context) {
	m, limits := structure.Limits(ctx, c.model)
	c.model, c.loads = m, newLoads(structure.Knapsacks(m, limits))
	c.limits = slices.DeleteFunc(limits, func(l structure.Limit) bool {
		return l.Constraint != structure.OnChanges && len(structure.Support(m, m.Constraints[l.Constraint])) <= fewControls
	})
}

// useRecipes returns a recipe for each term of a limit.
func (c *compiler) useRecipes() (terms []*recipe) {
	for l, limit := range c.limits {
		for _, id := range limit.Terms {
			terms = append(terms, c.newRecipe(recipe{child: -1, uses: []structure.Use{{Limit: l, Term: id}}}))
		}
	}
	return terms
}

// takes reports whether a recipe can hold a term without seeing many more actions.
func (c *compiler) takes(r, term *recipe) bool {
	return c.loads == nil || len(term.controls) == 0 || len(mdp.Union(r.controls, term.controls)) <= max(fewControls, len(term.controls))
}

// effectOf returns the recipe that is best placed to hold a term on some controls, since it sees what they do, or nil. A factor
// acts on what it sees, so a cost or a precondition that is kept elsewhere reaches it only on average.
func (c *compiler) effectOf(term *recipe, candidates []*recipe) *recipe {
	size := func(r *recipe) float64 { return c.configs(mdp.Union(r.parents, term.parents)) }
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(r *recipe) bool {
		return !subset(term.controls, r.controls) || len(r.controls) > 2*fewControls ||
			(r.child < 0 || !subset(term.parents, r.parents)) && size(r) > widenedConfigs
	})
	if len(candidates) == 0 {
		return nil
	}
	return slices.MinFunc(candidates, func(a, b *recipe) int {
		return cmp.Or(cmp.Compare(len(a.controls), len(b.controls)), cmp.Compare(size(a), size(b)))
	})
}

// formBlocks joins the controls that a recipe reads, those of the narrowest first, while their options are few.
func (c *compiler) formBlocks(ctx context.Context, recipes []*recipe) error {
	sets, members := disjoint.New(len(c.model.Controls)), make([][]int32, len(c.model.Controls))
	recipes = slices.Clone(recipes)
	slices.SortStableFunc(recipes, func(a, b *recipe) int { return len(a.controls) - len(b.controls) })
	for _, r := range recipes {
		var joined []int32
		for _, k := range r.controls {
			leader := sets.Leader(int(k))
			if members[leader] == nil {
				members[leader] = []int32{k}
			}
			if len(joined) < blockOptions {
				joined = mdp.Union(joined, members[leader])
			}
		}
		if len(r.controls) < 2 || len(joined) >= blockOptions || ctx.Err() != nil || c.listOptions(ctx, joined, blockOptions) == nil {
			continue
		}
		for _, k := range joined {
			members[k] = nil
			sets.Join(int(k), int(joined[0]))
		}
		members[sets.Leader(int(joined[0]))] = joined
	}
	return c.setBlocks(ctx, slices.DeleteFunc(members, func(controls []int32) bool { return controls == nil }))
}
