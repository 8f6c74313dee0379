package graph

import (
	"context"
	"slices"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
)

// Merging says into what variables are merged.
type Merging int

// The kinds of merging, in the order in which they are tried.
const (
	OneCluster Merging = iota
	SomeClusters
	Unmerged
)

// By default clusters grow until a step's tables are defaultGrowth times their size, within defaultEntries.
// A model that fits in that as one cluster becomes one. More buys accuracy with the time of each sweep.
const (
	defaultGrowth  = 4
	defaultEntries = 1 << 15
)

// chainShare is the part of the time that may go to making one cluster. The rest is enough for small ones, if that fails.
const chainShare = 0.85

// overshoot is how far tables may pass the size that clustering expected of them, before it tries again with fewer merges.
const overshoot = 2

// closeCoupling is the least for which [Options.StepEntries] merges a pair. Looser pairs would only slow the sweeps.
const closeCoupling = 0.45

// cluster returns the graph with the clusters that the options ask for, which may be g itself. If ctx ends first, it is.
func (c *compiler) cluster(ctx context.Context, g *Graph) *Graph {
	if c.untied || len(g.Variables) == 0 || c.options.ClusterSize == 1 || c.options.Merging == Unmerged {
		return g
	}
	var r *reach
	rewards := c.rewardShapes(g)
	singles := make([]cluster, len(g.Variables))
	if start, ok := g.Encode(c.options.Start); ok && c.options.Reachable && !g.Relaxed {
		r = newReach(g, start)
	}
	for j := range singles {
		if singles[j] = g.whole([]int{j}); r != nil {
			singles[j] = r.alone(ctx, j)
		}
	}
	if c.options.Merging == OneCluster {
		if chain := c.chain(ctx, g, r, singles); chain != nil {
			chain.Merging = OneCluster
			return chain
		}
	}
	entries, least := float64(g.Entries()+g.Final.Total.Outcomes), 0.0
	maxSize, most := float64(c.options.ClusterSize), float64(c.capacity())
	switch {
	case maxSize > 0:
	case c.options.StepEntries > 0:
		maxSize, most, least = defaultEntries, min(most, max(float64(c.options.StepEntries), min(defaultGrowth*entries, defaultGrowth*float64(c.options.StepEntries)))), closeCoupling
	default:
		maxSize, most = defaultEntries, min(most, defaultEntries, defaultGrowth*entries)
	}
	for ; ctx.Err() == nil; most /= 2 {
		m := newMerger(g, r, singles, maxSize, most)
		m.rewards = rewards
		for merged := true; merged && ctx.Err() == nil; {
			merged = m.round(ctx, least)
		}
		if merged := c.rebuild(ctx, g, m.result(), overshoot*max(most, entries)); merged == g {
			break
		} else if merged != nil {
			merged.Merging = SomeClusters
			return merged
		} else if most <= entries {
			break
		}
	}
	return g
}

// chain returns the graph of one cluster, or nil if that does not fit.
func (c *compiler) chain(ctx context.Context, g *Graph, r *reach, singles []cluster) *Graph {
	ctx, cancel := meter.Portion(ctx, chainShare)
	defer cancel()
	most, maxSize := float64(c.capacity()), float64(c.options.ClusterSize)
	if maxSize == 0 {
		most = min(most, float64(max(defaultEntries, c.options.ChainEntries)))
		maxSize = most
	}
	var clusters []cluster
	var members []int
	branching := float64(g.Actions)
	for j, k := range singles {
		if f := &g.Step.Factors[j]; k.size > 1 {
			members, branching = append(members, j), branching*float64(f.Outcomes)/float64(f.Leaves)
		} else {
			clusters = append(clusters, k)
		}
	}
	all := g.whole(members)
	fits := all.size*branching <= most
	if r != nil {
		if len(members) > 1 && all.size <= maxCodes && all.size*branching > defaultEntries && !c.options.KeepAll { // a small model keeps every marginal
			all.oblivion, all.forgotten = r.forgetting(members)
		}
		all, fits = r.explore(ctx, all, most)
	}
	if !fits || all.size > maxSize {
		return nil
	}
	return c.rebuild(ctx, g, append(clusters, all), overshoot*most)
}

// rebuild returns the graph whose variables are clusters of g's, or nil if it passes so many entries or ctx ends. A
// cluster with one value becomes a constant.
func (c *compiler) rebuild(ctx context.Context, g *Graph, clusters []cluster, entries float64) *Graph {
	if len(clusters) == len(g.Variables) && !slices.ContainsFunc(clusters, func(k cluster) bool { return k.codes != nil }) {
		return g
	}
	var variables, constants []Variable
	c.assignment = freeEnv(c.model)
	for _, k := range clusters {
		v := Variable{codes: k.codes, oblivion: k.oblivion}
		for _, j := range k.forgotten {
			for _, a := range g.Variables[j].atoms {
				v.forgotten = append(v.forgotten, a.members...)
			}
		}
		for _, j := range k.members {
			v.atoms = append(v.atoms, g.Variables[j].atoms...)
		}
		if k.size > 1 {
			variables = append(variables, v)
			continue
		}
		constants = append(constants, v)
		v.decode(0, func(member, x int32) { c.assignment[expr.State][member], c.assignment[expr.Next][member] = x, x })
	}
	merged, err := c.build(ctx, variables, int(min(float64(c.capacity()), entries)))
	if err != nil {
		return nil
	}
	merged.constants = constants
	return merged
}

// rewardShapes describes the reward terms that read several of g's variables. g must be the last graph that was built.
func (c *compiler) rewardShapes(g *Graph) (shapes []rewardShape) {
	terms := slices.Concat(c.model.Rewards, c.model.TerminalRewards)
	for i, r := range structure.Ranges(c.model, terms) {
		if reads := c.newRecipe(recipe{child: -1, rewards: terms[i : i+1]}).parents; len(reads) > 1 && r.Hi > r.Lo {
			shapes = append(shapes, rewardShape{reads, min(1, (r.Hi-r.Lo)/g.Unit)})
		}
	}
	return shapes
}
