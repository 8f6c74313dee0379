package mdp

import (
	"cmp"
	"sort"
)

// mergeOutcomes sorts a row, drops its zeros, and adds up outcomes that agree in next state, done
// and reward. It returns the row's new end.
func (g *Stage) mergeOutcomes(lo, hi int) int {
	const short = 16
	row := rowSorter{g, lo, hi}
	if hi-lo > short {
		sort.Sort(row)
	} else {
		for i := 1; i < hi-lo; i++ {
			for j := i; j > 0 && row.Less(j, j-1); j-- {
				row.Swap(j, j-1)
			}
		}
	}
	end := lo
	for o := lo; o < hi; o++ {
		switch {
		case g.Prob[o] == 0:
		case end > lo && g.compareOutcomes(end-1, o) == 0:
			g.Prob[end-1] += g.Prob[o]
		default:
			row.Swap(end-lo, o-lo)
			end++
		}
	}
	return end
}

func (g *Stage) compareOutcomes(i, j int) int {
	order := cmp.Compare(g.Next[i], g.Next[j])
	if order == 0 && g.Landing != nil {
		order = cmp.Compare(g.Landing[i], g.Landing[j])
	}
	if order == 0 && g.Bonus != nil {
		order = cmp.Compare(g.Bonus[i], g.Bonus[j])
	}
	return order
}

// rowSorter orders the outcomes lo to hi-1 of a stage.
type rowSorter struct {
	g      *Stage
	lo, hi int
}

func (r rowSorter) Len() int           { return r.hi - r.lo }
func (r rowSorter) Less(i, j int) bool { return r.g.compareOutcomes(r.lo+i, r.lo+j) < 0 }
func (r rowSorter) Swap(i, j int) {
	g := r.g
	i, j = r.lo+i, r.lo+j
	g.Next[i], g.Next[j] = g.Next[j], g.Next[i]
	g.Prob[i], g.Prob[j] = g.Prob[j], g.Prob[i]
	if g.Bonus != nil {
		g.Bonus[i], g.Bonus[j] = g.Bonus[j], g.Bonus[i]
	}
	if g.Landing != nil {
		g.Landing[i], g.Landing[j] = g.Landing[j], g.Landing[i]
	}
}
