package graph

import (
	"cmp"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// foldConfigs is the widest table into which any covered term is folded. A wider one may have to be
// trees, which a term would make branch.
const foldConfigs = 1 << 14

// recipe says what goes into one factor.
type recipe struct {
	child       int
	rewards     []expr.ID
	constraints []expr.ID
	uses        []structure.Use

	// What those, and the child's next value, read. Each list ascends.
	parents  []int
	controls []int32
	noises   []int32
	nextOf   int // a cluster whose next value they read, or -1

	// In a graph with blocks. A case is a path through the decision tree over the ports: a group of each, as far as they matter.
	ports []Port
	cases [][]int32
}

// members lists the model variables in a cluster, atom by atom.
func (c *compiler) members(j int) []int32 {
	if j < 0 {
		return nil
	}
	var members []int32
	for _, a := range c.variables[j].atoms {
		members = append(members, a.members...)
	}
	return members
}

// roots lists a recipe's rewards, constraints, uses, noise laws and transition laws, in that order.
func (c *compiler) roots(r *recipe) []expr.ID {
	roots := slices.Concat(r.rewards, r.constraints)
	for _, use := range r.uses {
		roots = append(roots, use.Term)
	}
	for _, k := range r.noises {
		roots = append(roots, c.model.Noises[k].Prob...)
	}
	for _, j := range c.members(r.child) {
		roots = append(roots, c.model.Variables[j].Next...)
	}
	return roots
}

// newRecipe fills in what r reads.
func (c *compiler) newRecipe(r recipe) *recipe {
	r.nextOf = -1
	for _, v := range structure.Support(c.model, c.roots(&r)...) {
		switch {
		case v.Role == expr.Control:
			r.controls = append(r.controls, v.Index)
		case v.Role == expr.Noise:
			r.noises = append(r.noises, v.Index)
		case c.clusterOf[v.Index] < 0: // it has one value
		case v.Role == expr.State:
			r.parents = append(r.parents, c.clusterOf[v.Index])
		default:
			r.nextOf = c.clusterOf[v.Index]
		}
	}
	r.parents, r.controls, r.noises = mdp.Union(r.parents), mdp.Union(r.controls), mdp.Union(r.noises)
	return &r
}

func (r *recipe) absorb(term *recipe) {
	r.rewards, r.constraints = append(r.rewards, term.rewards...), append(r.constraints, term.constraints...)
	r.uses = append(r.uses, term.uses...)
	r.parents, r.controls, r.noises = mdp.Union(r.parents, term.parents), mdp.Union(r.controls, term.controls), mdp.Union(r.noises, term.noises)
}

// describe names a recipe for an error.
func (c *compiler) describe(r *recipe) string {
	name := func(j int) string { return c.model.Variables[c.members(j)[0]].Name }
	what := "a reward term"
	switch {
	case r.child >= 0:
		return "the transition of variable " + name(r.child)
	case len(r.rewards) == 0:
		what = "a constraint"
	}
	if len(r.parents) > 0 {
		what += " that reads " + name(r.parents[0])
	}
	return what
}

// stepRecipes returns one recipe for each cluster, in order, then those for terms that none covers.
func (c *compiler) stepRecipes() []*recipe {
	var recipes []*recipe
	terms := c.useRecipes()
	for j := range c.variables {
		recipes = append(recipes, c.newRecipe(recipe{child: j}))
	}
	for _, id := range structure.Unrestated(c.model, c.limits) {
		terms = append(terms, c.newRecipe(recipe{child: -1, constraints: []expr.ID{id}}))
	}
	var random []*recipe
	for _, id := range c.model.Rewards {
		switch term := c.newRecipe(recipe{child: -1, rewards: []expr.ID{id}}); {
		case term.nextOf >= 0:
			recipes[term.nextOf].absorb(term)
		case len(term.noises) > 0 && !c.apart:
			random = append(random, term)
		default:
			terms = append(terms, term)
		}
	}
	return c.fold(joinByNoise(recipes, random), terms)
}

// joinByNoise puts each term with all that share its noise, so that the noise is drawn once.
func joinByNoise(recipes, terms []*recipe) []*recipe {
	for _, term := range terms {
		host := term
		recipes = slices.DeleteFunc(recipes, func(r *recipe) bool {
			if !slices.ContainsFunc(r.noises, func(k int32) bool { return slices.Contains(term.noises, k) }) {
				return false
			}
			if host == term && r.child >= 0 {
				r.absorb(term)
				host = r
				return false
			}
			host.absorb(r)
			return true
		})
		if host == term {
			recipes = append(recipes, term)
		}
	}
	return recipes
}

func (c *compiler) finalRecipes() []*recipe {
	if c.options.NoTerminal {
		return nil
	}
	var terms []*recipe
	for _, id := range c.model.TerminalRewards {
		terms = append(terms, c.newRecipe(recipe{child: -1, rewards: []expr.ID{id}}))
	}
	return c.fold(nil, terms)
}

// fold puts each term into the smallest recipe whose parents cover it, or else makes it a recipe.
func (c *compiler) fold(recipes, terms []*recipe) []*recipe {
	readers, effects := make([][]*recipe, len(c.variables)), make([][]*recipe, len(c.model.Controls))
	enter := func(r *recipe) {
		for _, j := range r.parents {
			readers[j] = append(readers[j], r)
		}
		for _, k := range r.controls {
			effects[k] = append(effects[k], r)
		}
	}
	for _, r := range recipes {
		enter(r)
	}
	slices.SortStableFunc(terms, func(a, b *recipe) int { return len(b.parents) - len(a.parents) })
	for _, term := range terms {
		var host *recipe
		if c.loads != nil && len(term.controls) > 0 {
			host = c.effectOf(term, effects[term.controls[0]])
		}
		if host == nil && len(term.parents) > 0 {
			host = c.host(term, readers[term.parents[0]])
		}
		if host != nil {
			host.absorb(term)
			continue
		}
		enter(term)
		recipes = append(recipes, term)
	}
	return recipes
}

// host returns the best of the candidates to hold a term, or nil.
func (c *compiler) host(term *recipe, candidates []*recipe) *recipe {
	cost := func(r *recipe) float64 {
		size := c.configs(r.parents) * float64(1+len(mdp.Union(r.controls, term.controls)))
		if !slices.Contains(term.parents, r.child) {
			size *= 4 // the variable's own factor is where its reward and its future are weighed together
		}
		return size
	}
	var fit []*recipe
	for _, r := range candidates {
		if subset(term.parents, r.parents) && c.takes(r, term) && (c.configs(r.parents) <= foldConfigs || subset(term.parents, c.core(r))) {
			fit = append(fit, r)
		}
	}
	if len(fit) == 0 {
		return nil
	}
	return slices.MinFunc(fit, func(a, b *recipe) int { return cmp.Compare(cost(a), cost(b)) })
}

func subset[T comparable](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(j T) bool { return !slices.Contains(whole, j) })
}
