// Package graph compiles a factored model into the flat tables that the approximate methods sweep.
//
// The state is a vector of variables x_j, each a cluster of the model's. One step is a set of factors.
// A factor f has parents pa(f), sees the action through the few classes that it can tell apart, and
// has at most one child:
//
//	P(x' | x, a) = Π_f P_f(x'_f | x_pa, a)        R(x, a, x') = Cost(a) + Σ_f R_f(x_pa, a, x'_f)
//
// Each reward term is folded into a transition factor whose parents cover it, since left apart the
// two would form a loop. With one cluster the graph is a chain, and every method on it is exact.
//
// A factor's table has a row for each action class and each joint value (a configuration) of its core
// parents. Usually every parent is in the core, and a row is one leaf: a reward and its outcomes. A
// factor with many parents, of which few matter at a time, keeps the rest out of the core. Its row is
// then a decision tree, and each leaf lists the literals x_j = v on the path to it.
package graph

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Graph is a compiled model. It is never changed, so solvers may share it.
type Graph struct {
	Variables []Variable
	Values    int // the sum of their sizes: the length of a vector "by value"

	Step  Stage // one decision
	Final Stage // the terminal rewards: no children, and one action class

	Actions      int       // classes of joint actions that nothing in the graph tells apart
	Cost         []float64 // by action: the reward that no state affects; -Inf if it is never allowed
	LogWeight    []float64 // by action: the log of its prior weight, summed over the joint actions in it
	JointActions float64   // how many joint actions the model has

	// Blocks is set where the joint actions are not listed. An action is then an option of each block, within the
	// Limits, and "by action" means by option.
	Blocks []Block
	Limits []structure.Limit
	Scales []float64 // by limit: the most by which one factor can change its sum
	Memory int       // the length of a [Network]'s

	// Unit is the range of the model's widest reward term, or 1 if none has any.
	Unit float64

	// Relaxed marks a graph that only bounds its model from above. See [Options.Relax].
	Relaxed bool

	// Merging is how far clustering went, which can depend on its time. Given as an option, it makes the same graph again.
	Merging Merging

	model   *mdp.Factored
	actions []structure.Class
	owner   []int32 // by value: its variable

	blockOf             []int32 // by option
	knapsacks           []knapsack
	choosers            *sync.Pool
	counting, separable bool // see setScales

	constants []Variable // clusters that never leave their first value, and so are in no table
}

// State holds the value of each of a graph's variables.
type State []int32

// Stage is a list of factors. The totals size vectors that hold a part for each factor.
type Stage struct {
	Factors []Factor
	Total   Extent
	Widest  Extent  // the largest of each count in one factor
	Value   []int32 // by slot: the position of that parent's value in a vector by value
}

// Extent counts the parts of one or more factors.
type Extent struct {
	Slots    int // a slot is one value of one parent
	Configs  int
	Classes  int
	Rows     int
	Leaves   int
	Outcomes int
}

// Edge is one parent of a factor.
type Edge struct {
	Variable int
	Slot     int // its first, within the factor
	Size     int
}

// Factor is one table. Row c*Configs+x is for class c and configuration x, whose first parent
// changes slowest.
type Factor struct {
	Extent
	At Extent // where its part of each of the stage's vectors begins

	Child   int    // the variable whose next value it draws, or -1
	Parents []Edge // the core first
	Core    int
	Value   []int32 // its part of Stage.Value

	// Class 0 holds every action but these, so the work for a factor does not grow with the rest.
	Special []int32 // ascending actions
	Class   []int32 // the class of each

	// In a graph with blocks these take the place of those two.
	Ports []Port
	Uses  []Use

	First     []int32 // row r owns the leaves First[r] to First[r+1]-1; nil if it is leaf r
	PathStart []int32 // leaf l owns Path[PathStart[l]:PathStart[l+1]]; nil with First
	Path      []int32 // literals, as slots
	Depth     int     // the longest path

	Reward []float64 // by leaf: paid whatever the outcome; -Inf where the action is barred
	Mean   []float64 // by leaf: Reward plus the expected Bonus

	Start []int32   // leaf l owns the outcomes Start[l] to Start[l+1]-1, and has at least one
	Next  []int32   // by outcome: the child's value; 0 with no child
	Prob  []float64 // by outcome: above 0
	Bonus []float64 // by outcome: paid on top of Reward; nil if none is
	Dense []float64 // Prob by the child's value, then by leaf; nil if most of that would be 0
}

// SlotsOf returns f's part of a vector by slot.
func (f *Factor) SlotsOf(v []float64) []float64 { return v[f.At.Slots:][:f.Slots] }

// ClassesOf returns f's part of a vector by class.
func (f *Factor) ClassesOf(v []float64) []float64 { return v[f.At.Classes:][:f.Classes] }

// LeavesOf returns f's part of a vector by leaf.
func (f *Factor) LeavesOf(v []float64) []float64 { return v[f.At.Leaves:][:f.Leaves] }

// Of returns the edge's part of one factor's vector by slot.
func (e Edge) Of(slots []float64) []float64 { return slots[e.Slot:][:e.Size] }

// ChildOf returns the part of a vector by value that belongs to f's child, or nil if it has none.
func (g *Graph) ChildOf(f *Factor, byValue []float64) []float64 {
	if f.Child < 0 {
		return nil
	}
	return g.Variables[f.Child].Of(byValue)
}

// Row returns the range of a row's leaves.
func (f *Factor) Row(r int) (lo, hi int) {
	if f.First == nil {
		return r, r + 1
	}
	return int(f.First[r]), int(f.First[r+1])
}

// Literals returns the path to a leaf of a factor whose rows are trees.
func (f *Factor) Literals(leaf int) []int32 { return f.Path[f.PathStart[leaf]:f.PathStart[leaf+1]] }

// Model returns what the graph was compiled from.
func (g *Graph) Model() *mdp.Factored { return g.model }

// IsChain reports whether the graph has no loops. One backward pass is then right in every state.
func (g *Graph) IsChain() bool { return len(g.Step.Factors) <= 1 && g.Blocks == nil }

// Fingerprint is all but certain to differ between graphs whose vectors are laid out differently.
func (g *Graph) Fingerprint() uint32 {
	hash := crc32.NewIEEE()
	for _, f := range slices.Concat(g.Step.Factors, g.Final.Factors) {
		for _, part := range [][]int32{f.Value, f.Special, f.Class, f.Start, f.Next} {
			_ = binary.Write(hash, binary.LittleEndian, part) // a hash takes everything
		}
	}
	return hash.Sum32()
}

// Entries counts the numbers in one step's tables.
func (g *Graph) Entries() int { return g.Step.Total.Outcomes }

// Bytes is the memory that the graph holds beyond its model.
func (g *Graph) Bytes() int64 {
	const leafBytes, outcomeBytes = 28, 36
	return int64(leafBytes*(g.Step.Total.Leaves+g.Final.Total.Leaves) +
		outcomeBytes*(g.Step.Total.Outcomes+g.Final.Total.Outcomes))
}

// StageAt returns the stage at position k of a window of decisions: Final after the last.
func (g *Graph) StageAt(k, steps int) *Stage {
	if k == steps {
		return &g.Final
	}
	return &g.Step
}

// Widest returns the largest of each count in one factor of either stage.
func (g *Graph) Widest() Extent { return g.Step.Widest.combine(g.Final.Widest, larger) }

// Largest returns the larger of each total of the two stages.
func (g *Graph) Largest() Extent { return g.Step.Total.combine(g.Final.Total, larger) }

func larger(a, b int) int { return max(a, b) }

func (e Extent) combine(o Extent, op func(a, b int) int) Extent {
	return Extent{
		op(e.Slots, o.Slots), op(e.Configs, o.Configs), op(e.Classes, o.Classes),
		op(e.Rows, o.Rows), op(e.Leaves, o.Leaves), op(e.Outcomes, o.Outcomes),
	}
}

// newStage lays factors out one after another.
func newStage(factors []Factor, variables []Variable) Stage {
	s := Stage{Factors: factors}
	for i := range factors {
		f := &factors[i]
		f.At = s.Total
		s.Total = s.Total.combine(f.Extent, func(a, b int) int { return a + b })
		s.Widest = s.Widest.combine(f.Extent, larger)
		for _, e := range f.Parents {
			for v := range e.Size {
				s.Value = append(s.Value, int32(variables[e.Variable].At+v))
			}
		}
	}
	for i := range factors {
		factors[i].Value = s.Value[factors[i].At.Slots:][:factors[i].Slots]
	}
	return s
}
