package structure

import (
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
)

// mostSupplies is the most joint values of the variables that are shared only because they move a limit. Prices that follow them
// tighten the bound, and multiply the work.
const mostSupplies = 32

// findShared marks the variables that no control affects, and that bear on several parts or on a limit.
func (f *finder) findShared() bool {
	f.setAside()
	var groups [][]int // of elements that are read together
	for j, reads := range f.reads {
		groups = append(groups, append(slices.Clone(reads), j))
	}
	for _, id := range slices.Concat(f.Rewards, f.TerminalRewards) {
		groups = append(groups, f.support(id))
	}
	for _, group := range groups {
		f.join(group)
	}
	var supplies []int
	for _, id := range f.Constraints {
		if f.ctx.Err() != nil {
			return false
		} else if vars := f.Exprs.Support(id); len(OfRole(vars, expr.Control)) == 1 {
			groups = append(groups, f.support(id))
		} else {
			for _, j := range OfRole(vars, expr.State) {
				supplies = append(supplies, int(j))
			}
		}
	}
	served := map[int]int{}
	for _, group := range groups {
		if i := slices.IndexFunc(group, func(e int) bool { return !f.shared[e] }); i >= 0 {
			f.serve(served, group, f.sets.Leader(group[i]))
		}
	}
	supplied, values := map[int]int{}, 1.0
	f.serve(supplied, supplies, several)
	for j := range supplied {
		values *= float64(f.Variables[j].Values.Count)
	}
	for e := range f.shared {
		if f.shared[e] = served[e] == several || supplied[e] == several && f.relevant[e] && values <= mostSupplies; f.shared[e] {
			f.drivers = append(f.drivers, expr.Var{Role: expr.Next, Index: int32(e)})
			f.drivers = append(f.drivers, slices.DeleteFunc(Support(f.Factored, f.Variables[e].Next...), func(v expr.Var) bool { return v.Role != expr.Noise })...)
		}
	}
	return !f.failed
}

// setAside marks as shared, for now, every variable that no control affects, so that the parts can be found among the rest.
func (f *finder) setAside() {
	f.reads = make([][]int, len(f.Variables))
	readers := make([][]int, len(f.sets))
	for j, v := range f.Variables {
		if f.relevant[j] = f.relevant[j] && v.Values.Count > 1; f.relevant[j] {
			f.reads[j] = f.support(v.Next...)
		}
		for _, e := range f.reads[j] {
			readers[e] = append(readers[e], j)
		}
	}
	f.shared = slices.Repeat([]bool{true}, len(f.sets))
	for queue := f.controls(); len(queue) > 0; queue = queue[1:] {
		if e := queue[0]; f.shared[e] {
			f.shared[e], queue = false, append(queue, readers[e]...)
		}
	}
}

// several stands for more than one part.
const several = -1

// serve records, by variable, that those of some elements that are set aside bear on a part, and so do all that they read.
func (f *finder) serve(served map[int]int, elements []int, part int) {
	for _, e := range elements {
		if old, seen := served[e]; f.shared[e] && (!seen || old != part && old != several) {
			if served[e] = part; seen {
				served[e] = several
			}
			f.serve(served, f.reads[e], served[e])
		}
	}
}
