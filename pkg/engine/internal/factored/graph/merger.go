package graph

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// shape is what clustering knows of a factor: enough to estimate its size after a merge.
type shape struct {
	parents   []int // the core
	branches  []int // the parents on which its trees branch
	special   []int32
	classes   int
	branching float64 // outcomes for each row, and for each value of the largest of branches
}

// rewardShape is a reward term: the variables that it reads, and its range as a share of the widest.
type rewardShape struct {
	reads []int
	stake float64
}

// merger joins clusters greedily. Shape j is the transition of cluster j, and nil once that is absorbed.
type merger struct {
	graph    *Graph
	reach    *reach // nil if clusters keep every joint value
	clusters []cluster
	shapes   []*shape
	rewards  []rewardShape
	readers  [][]int // by cluster: the shapes that have it as a parent

	pairs map[[4]int]cluster // what pair has found, by the number and the count of members of each part

	maxSize, room float64
}

// newMerger starts from g's variables, and may make tables of so many entries.
func newMerger(g *Graph, r *reach, singles []cluster, maxSize, entries float64) *merger {
	m := &merger{graph: g, reach: r, clusters: slices.Clone(singles), readers: make([][]int, len(singles)), maxSize: maxSize, room: entries}
	m.pairs = map[[4]int]cluster{}
	for i, f := range slices.Concat(g.Step.Factors, g.Final.Factors) {
		s := &shape{special: f.Special, classes: f.Classes}
		for k, e := range f.Parents {
			switch {
			case singles[e.Variable].size == 1:
				continue
			case k < f.Core:
				s.parents = append(s.parents, e.Variable)
			default:
				s.branches = append(s.branches, e.Variable)
			}
			m.readers[e.Variable] = append(m.readers[e.Variable], i)
		}
		s.branching = float64(f.Outcomes) / float64(f.Rows) / m.largest(s.branches)
		if f.Child >= 0 && singles[f.Child].size == 1 {
			s = nil
		} else {
			m.room -= m.entries(s, 1)
		}
		m.shapes = append(m.shapes, s)
	}
	return m
}

func (m *merger) result() []cluster {
	return slices.DeleteFunc(m.clusters, func(k cluster) bool { return k.members == nil })
}

// link is a pair of clusters that meet in some factors.
type link struct {
	u, v  int
	size  float64 // of the two as one
	price float64 // the entries that merging them adds, against how closely they are coupled
}

// round merges the pairs that are each other's best choice, of those coupled by at least so much, and reports whether there were any.
func (m *merger) round(ctx context.Context, least float64) (merged bool) {
	taken := make([]bool, len(m.clusters))
	for _, l := range m.links(ctx, least) {
		if !taken[l.u] && !taken[l.v] && ctx.Err() == nil && m.growth(l.u, l.v, l.size) <= m.room {
			m.merge(ctx, l.u, l.v)
			merged = true
		}
		taken[l.u], taken[l.v] = true, true
	}
	return merged
}

// coupling weighs each pair of clusters by the factors and the reward terms in which they meet, each of which counts for
// less the more it joins. A policy can react only to what is in its own cluster, so what matters most is to keep a
// variable with the parent through which the action steers it.
func (m *merger) coupling() map[[2]int]float64 {
	const (
		coparentWeight = 0.25
		mostChildren   = 8 // a parent of more cannot take them all in, so it is tied less to each
	)
	coupling := map[[2]int]float64{}
	join := func(u int, others []int, weight float64) {
		for _, v := range others {
			coupling[[2]int{min(u, v), max(u, v)}] += weight
		}
	}
	for i, s := range m.shapes {
		if s == nil {
			continue
		}
		parents := slices.DeleteFunc(slices.Concat(s.parents, s.branches), func(j int) bool { return j == i })
		steered := slices.DeleteFunc(slices.Clone(parents), func(j int) bool { return m.shapes[j].classes == 1 })
		for k, j := range parents {
			peers := parents
			if slices.Contains(steered, j) {
				peers = steered
			}
			if i < len(m.clusters) {
				join(i, []int{j}, min(1, mostChildren/float64(len(m.readers[j])))/float64(len(peers)))
			}
			if slices.Contains(s.parents, j) { // two branches seldom meet on a path
				join(j, parents[k+1:], coparentWeight/float64(len(parents)))
			}
		}
	}
	owner := make([]int, len(m.clusters))
	for u, k := range m.clusters {
		for _, j := range k.members {
			owner[j] = u
		}
	}
	for _, term := range m.rewards {
		var reads []int
		for _, j := range term.reads {
			if m.clusters[owner[j]].size > 1 {
				reads = append(reads, owner[j])
			}
		}
		reads = mdp.Union(reads)
		for k, u := range reads {
			join(u, reads[k+1:], term.stake/float64(len(reads)-1))
		}
	}
	return coupling
}

// links returns the pairs that there is room to merge, by ascending price.
func (m *merger) links(ctx context.Context, least float64) (links []link) {
	// Every merge is charged this share of the room, so that while room is ample the closest pairs go first.
	const feeShare = 1.0 / 16
	for pair, weight := range m.coupling() {
		u, v := pair[0], pair[1]
		size := m.clusters[u].size * m.clusters[v].size
		if ctx.Err() != nil || weight < least || size > max(m.maxSize, m.room) || m.graph.whole(slices.Concat(m.clusters[u].members, m.clusters[v].members)).size > maxCodes {
			continue
		}
		if weight >= 0.25 && min(m.clusters[u].size, m.clusters[v].size) > 2 { // such a pair may rule out most of its joint values
			size = m.pair(ctx, u, v).size
		}
		if growth := m.growth(u, v, size); size <= m.maxSize && growth <= m.room {
			links = append(links, link{u, v, size, (max(growth, 0) + feeShare*math.Abs(m.room)) / (weight * weight)})
		}
	}
	slices.SortFunc(links, func(a, b link) int { return cmp.Or(cmp.Compare(a.price, b.price), a.u-b.u, a.v-b.v) })
	return links
}

func (m *merger) largest(clusters []int) float64 {
	size := 1.0
	for _, j := range clusters {
		size = max(size, m.clusters[j].size)
	}
	return size
}

// entries estimates the size of a factor, once the clusters in merging are one, with both values.
func (m *merger) entries(s *shape, both float64, merging ...int) float64 {
	size, widest, inCore := float64(s.classes)*s.branching, 1.0, false
	for _, j := range s.parents {
		if slices.Contains(merging, j) {
			inCore = true
		} else {
			size *= m.clusters[j].size
		}
	}
	for _, j := range s.branches {
		if !slices.Contains(merging, j) {
			widest = max(widest, m.clusters[j].size)
		} else if !inCore {
			widest = max(widest, both)
		}
	}
	if inCore {
		size *= both
	}
	return size * widest
}

// joined returns the transition of u and v together.
func (m *merger) joined(u, v int) *shape {
	a, b := m.shapes[u], m.shapes[v]
	s := &shape{parents: mdp.Union(a.parents, b.parents), special: mdp.Union(a.special, b.special)}
	s.classes = min(a.classes*b.classes, 1+len(s.special))
	s.branches = slices.DeleteFunc(mdp.Union(a.branches, b.branches), func(j int) bool { return slices.Contains(s.parents, j) })
	shared := slices.DeleteFunc(slices.Clone(a.branches), func(j int) bool { return !slices.Contains(b.branches, j) })
	s.branching = a.branching * b.branching * max(1, min(m.largest(a.branches), m.largest(b.branches))/m.largest(shared))
	return s
}

// growth estimates the entries that merging u and v, into both values, adds.
func (m *merger) growth(u, v int, both float64) float64 {
	growth := m.entries(m.joined(u, v), both, u, v) - m.entries(m.shapes[u], 1) - m.entries(m.shapes[v], 1)
	for _, i := range mdp.Union(m.readers[u], m.readers[v]) {
		if s := m.shapes[i]; s != nil && i != u && i != v {
			growth += m.entries(s, both, u, v) - m.entries(s, 1)
		}
	}
	return growth
}

// merge makes v part of u.
func (m *merger) merge(ctx context.Context, u, v int) {
	touched := mdp.Union(m.readers[u], m.readers[v], []int{u, v})
	m.room += m.total(touched)
	m.shapes[u], m.shapes[v] = m.joined(u, v), nil
	rename := func(clusters []int) []int {
		if i := slices.Index(clusters, v); i >= 0 {
			clusters[i] = u
		}
		return mdp.Union(clusters)
	}
	for _, i := range touched {
		if s := m.shapes[i]; s != nil {
			s.parents = rename(s.parents)
			s.branches = slices.DeleteFunc(rename(s.branches), func(j int) bool { return slices.Contains(s.parents, j) })
		}
	}
	m.readers[u] = mdp.Union(m.readers[u], m.readers[v])
	for _, j := range slices.Concat(m.shapes[u].parents, m.shapes[u].branches) {
		m.readers[j] = slices.DeleteFunc(mdp.Union(m.readers[j], []int{u}), func(i int) bool { return i == v })
	}
	m.clusters[u], m.clusters[v] = m.pair(ctx, u, v), cluster{}
	m.room -= m.total(touched)
}

func (m *merger) total(shapes []int) (entries float64) {
	for _, i := range shapes {
		if s := m.shapes[i]; s != nil {
			entries += m.entries(s, 1)
		}
	}
	return entries
}

// pair returns u and v as one cluster.
func (m *merger) pair(ctx context.Context, u, v int) cluster {
	a, b := m.clusters[u].members, m.clusters[v].members
	if m.reach == nil {
		return m.graph.whole(slices.Concat(a, b))
	}
	key := [4]int{u, v, len(a), len(b)}
	if _, known := m.pairs[key]; !known {
		m.pairs[key], _ = m.reach.explore(ctx, m.graph.whole(slices.Concat(a, b)), math.Inf(1))
	}
	return m.pairs[key]
}
