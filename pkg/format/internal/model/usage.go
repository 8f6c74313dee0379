package model

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/parse"
)

// usage is every place where the members of one set are mentioned.
type usage struct {
	book    codebook
	noun    string
	columns [][]int32
	indices bool // if the members are declared, every integer is a position among them
	loose   bool // a name may differ from a declared one as far as [folded] allows
	// inOrder, if set, passes on the parts of the columns in the order that a reader meets them.
	inOrder func(visit func(codes []int32))
	// place names position i of a column in a message.
	place func(column, i int) string
}

// resolve replaces each code by its index among the labels. If they are empty it infers them: names
// in order of first appearance, and integers in ascending order.
func (u *usage) resolve(labels *mdp.Labels) (err error) {
	top, total := u.extent()
	switch {
	case labels.Count == 0 && top < total && u.covers(top+1):
		labels.Count = top + 1
		return nil
	case (u.indices || labels.Positional()) && top < min(labels.Count, math.MaxInt32):
		return nil
	}
	distinct := u.enumerate(min(top+1, 4*total))
	declared := labels.Count > 0
	if !declared {
		if *labels, err = u.infer(distinct); err != nil {
			return err
		}
	}
	indices := make([]int32, len(distinct))
	byFolded := sync.OnceValue(func() map[string][]int { return foldedNames(labels) })
	for k, l := range distinct {
		l.Position = l.Position || declared && u.indices && !l.Named
		i, err := parse.SetOf(labels, u.noun).Find(l)
		if err != nil && u.loose && l.Named && len(byFolded()[folded(l.Name)]) == 1 {
			i = byFolded()[folded(l.Name)][0]
		} else if err != nil {
			return mdp.Invalidf("%s: %v", u.firstPlace(int32(k)), err)
		}
		indices[k] = int32(i)
	}
	for _, column := range u.columns {
		par.For(len(column), scanGrain, func(_, lo, hi int) {
			for i, k := range column[lo:hi] {
				column[lo+i] = indices[k]
			}
		})
	}
	return nil
}

func foldedNames(labels *mdp.Labels) map[string][]int {
	members := map[string][]int{}
	for i, name := range labels.Names {
		members[folded(name)] = append(members[folded(name)], i)
	}
	return members
}

// infer returns the set that the distinct labels belong to. Where keys name every member, a position
// is a place among them. Otherwise it is an integer like any other.
func (u *usage) infer(distinct []parse.Label) (mdp.Labels, error) {
	isPosition := func(l parse.Label) bool { return l.Position }
	labels, err := inferLabels(slices.DeleteFunc(slices.Clone(distinct), isPosition))
	if !slices.ContainsFunc(distinct, func(l parse.Label) bool { return l.Position && l.ID >= int64(labels.Count) }) &&
		!slices.ContainsFunc(u.columns[0], func(k int32) bool { return distinct[k].Position }) {
		return labels, err
	}
	for k := range distinct {
		distinct[k].Position = false
	}
	return inferLabels(distinct)
}

const scanGrain = 1 << 18

// extent returns the largest code, with a negative one as above all others, and how many there are.
func (u *usage) extent() (top, total int) {
	tops := make([]uint32, par.Workers())
	for _, column := range u.columns {
		par.For(len(column), scanGrain, func(worker, lo, hi int) {
			tops[worker] = max(tops[worker], vec.Top(column[lo:hi]))
		})
		total += len(column)
	}
	return int(slices.Max(tops)), total
}

// covers reports whether every index below count is used. It stops as soon as it knows.
func (u *usage) covers(count int) bool {
	used := make([]bool, count)
	for _, column := range u.columns {
		for _, code := range column {
			if !used[code] {
				if used[code], count = true, count-1; count == 0 {
					return true
				}
			}
		}
	}
	return false
}

// enumerate replaces each code by its position in order of first appearance, and returns the labels
// in that order. Indices below near are looked up in a slice and the rest in a map.
func (u *usage) enumerate(near int) (distinct []parse.Label) {
	var negative int
	for _, d := range u.book {
		negative = max(negative, len(d.labels)*len(u.book))
	}
	if negative > 0 {
		near = min(near, 1<<16) // the largest index is unknown, and among names there are few
	}
	positions, far := make([]int32, negative+near), map[int32]int32{} // counted from 1
	distinct = make([]parse.Label, 0, negative)
	visit := func(codes []int32) {
		for i, code := range codes {
			var position int32
			if int(code) < near {
				position = positions[negative+int(code)]
			} else {
				position = far[code]
			}
			if position == 0 {
				distinct = append(distinct, u.book.label(code))
				if position = int32(len(distinct)); int(code) < near {
					positions[negative+int(code)] = position
				} else {
					far[code] = position
				}
			}
			codes[i] = position - 1
		}
	}
	if u.inOrder != nil {
		u.inOrder(visit)
		return distinct
	}
	for _, column := range u.columns {
		visit(column)
	}
	return distinct
}

func (u *usage) firstPlace(position int32) string {
	for k, column := range u.columns {
		if i := slices.Index(column, position); i >= 0 {
			return u.place(k, i)
		}
	}
	return u.noun
}

// inferLabels returns the set that some labels, with repeats, belong to. Accents may be composed or
// not, since the two look the same.
func inferLabels(used []parse.Label) (mdp.Labels, error) {
	if !slices.ContainsFunc(used, func(l parse.Label) bool { return l.Named }) {
		return parse.LabelsOf(slices.Compact(slices.SortedFunc(slices.Values(used), func(a, b parse.Label) int { return cmp.Compare(a.ID, b.ID) })))
	}
	var names []string
	seen := make(map[string]bool, len(used))
	for _, l := range used {
		if name := norm.NFC.String(l.String()); !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return mdp.Named(names)
}
