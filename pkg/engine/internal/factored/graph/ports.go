package graph

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// maxCases is the most paths in a factor's decision tree over its blocks.
const maxCases = 1 << 13

// Port is one block as a factor sees it: its options fall into groups that do the same to the factor's controls. A factor's ports
// are the layers of a decision diagram (Bryant, 1986) that leads from node 0 of the first to a class after the last. So "any of
// these fluents" costs as little as its length.
type Port struct {
	Block  int
	Group  []int32 // by option of the block; the first is in group 0
	Groups int
	Next   []int32 // by node, then by group: a node of the next layer, or -1 where a limit is broken

	changes [][]mdp.Change // by group
}

// classUnder returns f's class given the option of each block, or -1.
func (f *Factor) classUnder(options []int32, blocks []Block) (node int32) {
	for i := 0; i < len(f.Ports) && node >= 0; i++ {
		p := &f.Ports[i]
		node = p.Next[int(node)*p.Groups+int(p.Group[int(options[p.Block])-blocks[p.Block].At])]
	}
	return node
}

// ClassAt returns the class of a factor with one port, for the option at a position in its block.
func (f *Factor) ClassAt(position int) int32 { return f.Ports[0].Next[f.Ports[0].Group[position]] }

// sorter numbers actions by what they do to some controls, which ascend.
type sorter struct {
	controls []int32
	groups   [][]mdp.Change
	numbers  map[string]int32
}

func (s *sorter) group(changes []mdp.Change) int32 {
	seen := slices.DeleteFunc(slices.Clone(changes), func(ch mdp.Change) bool {
		_, read := slices.BinarySearch(s.controls, ch.Control)
		return !read
	})
	key := string(structure.AppendKey(nil, seen))
	if _, known := s.numbers[key]; !known {
		s.numbers[key], s.groups = int32(len(s.groups)), append(s.groups, seen)
	}
	return s.numbers[key]
}

// newPort groups a block's options by what they do to some controls, which ascend. The diagram is left out.
func (c *compiler) newPort(b int, controls []int32) Port {
	p, s := Port{Block: b}, sorter{controls: controls, numbers: map[string]int32{}}
	for _, option := range c.actions[c.blocks[b].At:][:c.blocks[b].Size] {
		p.Group = append(p.Group, s.group(option.Changes))
	}
	p.changes, p.Groups = s.groups, len(s.groups)
	return p
}

// anyGroup stands in a case for a port that makes no difference there.
const anyGroup = -1

// branch gives a recipe its ports and cases, and returns a class for each case, or nil if they are too many or ctx ends.
func (c *compiler) branch(ctx context.Context, r *recipe) (classes []class) {
	var blocks []int
	for _, k := range r.controls {
		blocks = append(blocks, int(c.blockOf[k]))
		c.assignment[expr.Control][k] = expr.Free
	}
	r.ports, r.cases = nil, nil
	for _, b := range mdp.Union(blocks) {
		r.ports = append(r.ports, c.newPort(b, r.controls))
	}
	n, _ := newNarrower(c.model.Exprs, c.assignment, c.roots(r))
	n.descend(0)
	var grow func(path []int32, changes []mdp.Change, depth int)
	grow = func(path []int32, changes []mdp.Change, depth int) {
		if len(path) == len(r.ports) || n.needed(depth, expr.Control) < 0 {
			classes = append(classes, class{changes: slices.Clone(changes), actions: []int32{int32(len(r.cases))}})
			r.cases = append(r.cases, slices.Clone(path))
			return
		}
		p := &r.ports[len(path)]
		if !slices.ContainsFunc(n.open[depth], func(id expr.ID) bool {
			node := &n.nodes[id]
			return node.Op == expr.Read && node.Var.Role == expr.Control && int(c.blockOf[node.Var.Index]) == p.Block
		}) {
			grow(append(path, anyGroup), changes, depth)
			return
		}
		own := c.blocks[p.Block].controls
		for group := 0; group < p.Groups && len(classes) <= max(maxCases, p.Groups) && ctx.Err() == nil; group++ {
			c.loads.with(p.changes[group], func() {
				c.setControls(own, p.changes[group])
				n.descend(depth)
				grow(append(path, int32(group)), append(changes, p.changes[group]...), depth+1)
			})
		}
		for _, k := range own {
			c.assignment[expr.Control][k] = expr.Free
		}
	}
	if grow(nil, nil, 1); len(r.ports) > 1 && len(classes) > maxCases || ctx.Err() != nil {
		return nil
	}
	return classes
}

// setControls gives some controls their defaults, but for some changes.
func (c *compiler) setControls(controls []int32, changes []mdp.Change) {
	for _, k := range controls {
		c.assignment[expr.Control][k] = c.model.Controls[k].Default
	}
	for _, change := range changes {
		c.assignment[expr.Control][change.Control] = change.Value
	}
}

// setPorts turns a recipe's tree of cases into a diagram, given the classes that were left once equal ones were merged.
func (f *Factor) setPorts(r *recipe, distinct []class) {
	classOf := make([]int32, len(r.cases))
	for i, k := range distinct {
		for _, at := range k.actions {
			classOf[at] = int32(i)
		}
	}
	f.Ports = slices.Clone(r.ports)
	nodes := make([]map[string]int32, len(f.Ports))
	// node returns the node of a layer from which the cases lo to hi-1 follow.
	var node func(layer, lo, hi int) int32
	node = func(layer, lo, hi int) int32 {
		if layer == len(f.Ports) {
			return classOf[lo]
		}
		p := &f.Ports[layer]
		next := slices.Repeat([]int32{-1}, p.Groups)
		if path := r.cases[lo]; layer >= len(path) || path[layer] == anyGroup {
			next, lo = slices.Repeat([]int32{node(layer+1, lo, hi)}, p.Groups), hi
		}
		for end := lo; lo < hi; lo = end {
			for end < hi && r.cases[end][layer] == r.cases[lo][layer] {
				end++
			}
			next[r.cases[lo][layer]] = node(layer+1, lo, end)
		}
		key, _ := binary.Append(nil, binary.LittleEndian, next) // it takes any slice of fixed-size numbers
		if nodes[layer] == nil {
			nodes[layer] = map[string]int32{}
		}
		at, known := nodes[layer][string(key)]
		if !known {
			at, p.Next = int32(len(nodes[layer])), append(p.Next, next...)
			nodes[layer][string(key)] = at
		}
		return at
	}
	node(0, 0, len(r.cases))
}
