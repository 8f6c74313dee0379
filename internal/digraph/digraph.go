// Package digraph holds algorithms on directed graphs in compressed sparse form. None recurses, and
// each needs a few words a node, so they suit graphs of hundreds of millions of edges.
package digraph

import (
	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/meter"
)

// Graph gives node i the edges To[Start[i]:Start[i+1]].
type Graph struct {
	Start []int32
	To    []int32
}

// Len is the number of nodes.
func (g Graph) Len() int { return len(g.Start) - 1 }

// From returns the ends of the edges that leave node i.
func (g Graph) From(i int32) []int32 { return g.To[g.Start[i]:g.Start[i+1]] }

// Invert returns the graph on targets nodes that leads from each to the sources that list it, in
// ascending order.
func Invert(m *meter.Meter, sources, targets int, list func(source int32) []int32) Graph {
	start := make([]int32, targets+2)
	for i := range int32(sources) {
		row := list(i)
		m.Spend(1 + len(row))
		for _, j := range row {
			start[j+2]++
		}
	}
	for i := 2; i < len(start); i++ {
		start[i] += start[i-1]
	}
	ends := huge.Make[int32](int(start[targets+1]))
	for i := range int32(sources) {
		row := list(i)
		m.Spend(1 + len(row))
		for _, j := range row {
			ends[start[j+1]] = i
			start[j+1]++
		}
	}
	return Graph{start[:targets+1], ends}
}

// Groups lists the members of each of count groups, in ascending order. A negative group is none.
func Groups(m *meter.Meter, group []int32, count int) Graph {
	return Invert(m, len(group), count, func(i int32) []int32 {
		if group[i] < 0 {
			return nil
		}
		return group[i : i+1]
	})
}

// Search finds strongly connected components (Tarjan, 1972, in the lean form of Pearce, 2016). It keeps its
// buffers, and what it returns lasts until its next call.
type Search struct {
	// Found, unless nil, is given the components so far after every Batch of them. They will not change.
	Found func(Graph)

	// index is 0 until a node is seen, then the earliest that it is known to reach, and at last finished less
	// the number of its component.
	index      []int32
	path       []frame
	open       []int32 // the nodes that have been left, but are in no component yet
	components Graph
	seen       int32
}

// Batch is the number of components between two calls of Found.
const Batch = 1 << 11

type frame struct{ node, edge, low int32 }

const finished = 1<<31 - 1

// Components lists the members of each component, so that no edge leads to a later one. Within one, a node comes
// after those that the search reached from it. The search begins at starts.
func (s *Search) Components(m *meter.Meter, g Graph, starts ...int32) Graph {
	n := g.Len()
	s.index, s.open, s.seen = huge.Resize(s.index, n), s.open[:0], 0
	s.components = Graph{append(huge.Resize(s.components.Start, n+1)[:0], 0), huge.Resize(s.components.To, n)[:0]}
	clear(s.index)
	for _, root := range starts {
		if s.index[root] == 0 {
			s.explore(m, g, root)
		}
	}
	for root := range int32(n) {
		if s.index[root] == 0 {
			s.explore(m, g, root)
		}
	}
	return s.components
}

// Component returns the number of the component that the last search put node i in.
func (s *Search) Component(i int32) int32 { return finished - s.index[i] }

func (s *Search) explore(m *meter.Meter, g Graph, node int32) {
	index, path := s.index, s.path[:0]
	s.seen++
	index[node] = s.seen
	for edge, low := g.Start[node], s.seen; ; {
		if edge < g.Start[node+1] {
			next := g.To[edge]
			if seen := index[next]; seen != 0 {
				edge, low = edge+1, min(low, seen)
				continue
			}
			path = push(path, frame{node, edge + 1, low}, len(index))
			s.seen++
			node, edge, low, index[next] = next, g.Start[next], s.seen, s.seen
			continue
		}
		m.Spend(1 + int(edge-g.Start[node]))
		if low < index[node] {
			index[node], s.open = low, push(s.open, node, len(index))
		} else {
			s.close(node)
		}
		if len(path) == 0 {
			s.path = path
			return
		}
		parent := path[len(path)-1]
		node, edge, low, path = parent.node, parent.edge, min(parent.low, index[node]), path[:len(path)-1]
	}
}

// push appends to a stack that never holds more than most. One that grows at all tends to grow far, and append's small
// steps would then allocate five times its size.
func push[T any](stack []T, x T, most int) []T {
	if len(stack) == cap(stack) {
		stack = append(huge.Make[T](min(16*len(stack)+64, most))[:0], stack...)
	}
	return append(stack, x)
}

// close makes a component of root and of the open nodes that were seen after it.
func (s *Search) close(root int32) {
	c, first := &s.components, len(s.open)
	for first > 0 && s.index[s.open[first-1]] >= s.index[root] {
		first--
	}
	label := finished - int32(c.Len())
	for _, i := range s.open[first:] {
		s.index[i], c.To = label, append(c.To, i)
	}
	s.index[root], s.open, c.To = label, s.open[:first], append(c.To, root)
	if c.Start = append(c.Start, int32(len(c.To))); len(c.Start)%Batch == 0 && s.Found != nil {
		s.Found(*c)
	}
}

// Depth returns the steps within which half of n nodes can be reached from start, or limit if that is not enough. It is
// about log n on a random graph, and √n on a plane grid. An edge to node n is ignored.
func Depth(m *meter.Meter, n int, start int32, limit int, from func(node int32) []int32) int {
	seen, queue := make([]bool, n+1), []int32{start}
	seen[n], seen[start] = true, true
	for depth, done := 1, 0; depth < limit && done < len(queue); depth++ {
		for level := len(queue); done < level; done++ {
			ends := from(queue[done])
			m.Spend(len(ends))
			for _, next := range ends {
				if !seen[next] {
					seen[next], queue = true, append(queue, next)
				}
			}
			if 2*len(queue) >= n {
				return depth
			}
		}
	}
	return limit
}
