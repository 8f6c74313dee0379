package linear

import (
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/meter"
)

// rowFactors stand for y_k = scale_k (b_k + lower_k · y) followed by x_k = y_k + upper_k · x, one strongly
// connected block after another. Rows and columns go by rank, their place in the order of a depth-first search,
// in which paths, queues, trees and loops through a few hubs do not fill in.
type rowFactors struct {
	search       digraph.Search
	blocks       digraph.Graph
	edges        digraph.Graph // of the last system. One with the same edges keeps its order
	rank         []int32
	lower, upper Matrix // the Leak of lower is the scale, and that of upper the share that leaves the block
	work         int    // multiplications
	reusable     bool   // the order may serve the next system
	ordered      bool   // there is an order for those edges
	complete     bool   // the factors have a place for every entry that other weights on these edges could give
	dropped      bool   // an entry was 0, and so got no place

	row            []float64 // by rank: the row being eliminated; otherwise all 0
	earlier, later []int32   // the ranks in row; the earlier ones descend
	y              []float64
}

// Beyond rowFill multiplications for each entry, fronts are faster. Small systems get rowCredit more, which is
// about what setting those up costs.
const rowFill, rowCredit = 6, 1 << 12

// factor gives up, and returns false, once the factors fill in.
func (f *rowFactors) factor(m *meter.Meter, a *Matrix) bool {
	if f.ordered = f.ordered && slices.Equal(f.edges.Start, a.Start) && slices.Equal(f.edges.To, a.To); !f.ordered {
		f.edges = digraph.Graph{Start: append(f.edges.Start[:0], a.Start...), To: append(f.edges.To[:0], a.To...)}
	}
	if f.ordered && f.complete {
		f.refill(m, a)
		return true
	} else if f.ordered {
		return f.fill(m, a, rowFill)
	}
	// One block may be eliminated in any order, and that of a like system has most often filled in as little.
	if f.ordered, f.reusable = true, f.reusable && f.fill(m, a, 1); f.reusable {
		return true
	}
	n := a.Len()
	f.rank, f.row, f.y = huge.Resize(f.rank, n), huge.Resize(f.row, n), huge.Resize(f.y, n)
	f.blocks = f.search.Components(m, a.Graph)
	ok := f.fill(m, a, rowFill) || f.putHubsLast(m, a) && f.fill(m, a, rowFill)
	f.reusable = ok && f.blocks.Len() == 1 && f.work <= len(a.To)
	return ok
}

// putHubsLast reorders each block so that the states that a great many lead to, as to a restart, come after the rest,
// and the rest go as if nothing led to those. It reports whether there are any.
func (f *rowFactors) putHubsLast(m *meter.Meter, a *Matrix) bool {
	const hub = 64 // times the mean
	inbound, many := f.rank, int32(hub*(1+len(a.To)/max(1, a.Len())))
	clear(inbound)
	for _, j := range a.To {
		inbound[j]++
	}
	if slices.Max(inbound) <= many {
		return false
	}
	rest := digraph.Graph{Start: make([]int32, a.Len()+1), To: make([]int32, 0, len(a.To))}
	for i := range int32(a.Len()) {
		for _, j := range a.From(i) {
			if inbound[j] <= many {
				rest.To = append(rest.To, j)
			}
		}
		rest.Start[i+1] = int32(len(rest.To))
	}
	order, next := new(digraph.Search).Components(m, rest).To, slices.Clone(f.blocks.Start)
	for _, hubs := range []bool{false, true} {
		for _, i := range order {
			if c := f.search.Component(i); inbound[i] > many == hubs {
				f.blocks.To[next[c]], next[c] = i, next[c]+1
			}
		}
	}
	return true
}

// fill eliminates in the present order, unless that takes more than most multiplications for each entry.
func (f *rowFactors) fill(m *meter.Meter, a *Matrix, most int) bool {
	n := a.Len()
	for k, i := range f.blocks.To {
		f.rank[i] = int32(k)
	}
	f.work, f.complete, f.dropped = 0, false, false
	f.lower.Reset(n, len(a.To))
	f.upper.Reset(n, n)
	read := 0
	for c := range f.blocks.Len() {
		for k := f.blocks.Start[c]; k < f.blocks.Start[c+1]; k++ {
			entries, before := len(a.From(f.blocks.To[k])), f.work
			f.eliminate(a, k, f.blocks.Start[c])
			m.Spend(2*(entries+f.work-before) + 4)
			if read += entries; f.work > most*read+len(a.To)/2+rowCredit {
				return false
			}
		}
	}
	f.complete = !f.dropped
	return true
}

// eliminate factors the row of rank k, in the block that starts at rank first.
func (f *rowFactors) eliminate(a *Matrix, k, first int32) {
	i := f.blocks.To[k]
	to, weight := a.row(i)
	leak := a.Leak[i]
	for e, j := range to {
		if r := f.rank[j]; r < first {
			f.lower.Add(r, weight[e])
			leak += weight[e]
		} else {
			f.gather(k, r, weight[e])
		}
	}
	for len(f.earlier) > 0 {
		r := f.earlier[len(f.earlier)-1]
		w := f.row[r]
		f.earlier, f.row[r] = f.earlier[:len(f.earlier)-1], 0
		f.lower.Add(r, w)
		leak += w * f.upper.Leak[r]
		to, weight := f.upper.row(r)
		f.work += 1 + len(to)
		for e, j := range to {
			f.gather(k, j, w*weight[e])
		}
	}
	pivot := leak
	for _, r := range f.later {
		pivot += f.row[r]
	}
	scale := 1 / pivot
	for _, r := range f.later {
		f.upper.Add(r, f.row[r]*scale)
		f.row[r] = 0
	}
	f.later = f.later[:0]
	f.lower.EndRow(scale)
	f.upper.EndRow(leak * scale)
}

// refill eliminates a system with the edges of the last one, whose factors say where every entry goes.
func (f *rowFactors) refill(m *meter.Meter, a *Matrix) {
	row, rank := f.row, f.rank
	for c := range f.blocks.Len() {
		first := f.blocks.Start[c]
		for k := first; k < f.blocks.Start[c+1]; k++ {
			to, weight := a.row(f.blocks.To[k])
			earlier, lower := f.lower.row(k)
			leak, outside, work := a.Leak[f.blocks.To[k]], 0, len(to)
			for e, j := range to {
				if r := rank[j]; r < first {
					lower[outside], leak, outside = weight[e], leak+weight[e], outside+1
				} else {
					row[r] += weight[e]
				}
			}
			for p := outside; p < len(earlier); p++ {
				r := earlier[p]
				w := row[r]
				lower[p], row[r], leak = w, 0, leak+w*f.upper.Leak[r]
				to, weight := f.upper.row(r)
				for e, j := range to {
					row[j] += w * weight[e]
				}
				work += 1 + len(to)
			}
			later, upper := f.upper.row(k)
			pivot := leak
			for _, r := range later {
				pivot += row[r]
			}
			scale := 1 / pivot
			for p, r := range later {
				upper[p], row[r] = row[r]*scale, 0
			}
			row[k], f.lower.Leak[k], f.upper.Leak[k] = 0, scale, leak*scale
			m.Spend(work + 4)
		}
	}
}

// gather adds w to column r of the row of rank k.
func (f *rowFactors) gather(k, r int32, w float64) {
	switch {
	case r == k:
		return
	case !(w > 0):
		f.dropped = true
		return
	case f.row[r] != 0:
	case r > k:
		f.later = append(f.later, r)
	default:
		at := len(f.earlier)
		for f.earlier = append(f.earlier, r); at > 0 && f.earlier[at-1] < r; at-- {
			f.earlier[at] = f.earlier[at-1]
		}
		f.work += (len(f.earlier) - at) / 8
		f.earlier[at] = r
	}
	f.row[r] += w
}

func (a *Matrix) dot(i int32, x []float64) (sum float64) {
	to, weight := a.row(i)
	for k, j := range to {
		sum += weight[k] * x[j]
	}
	return sum
}

// spread adds x_i times row i to x.
func (a *Matrix) spread(i int32, x []float64) {
	to, weight := a.row(i)
	for k, j := range to {
		x[j] += weight[k] * x[i]
	}
}

func (f *rowFactors) solve(m *meter.Meter, b, x []float64) {
	y, order := f.y, f.blocks.To
	for c := range f.blocks.Len() {
		first, end := f.blocks.Start[c], f.blocks.Start[c+1]
		for k := first; k < end; k++ {
			y[k] = f.lower.Leak[k] * (b[order[k]] + f.lower.dot(k, y))
		}
		for k := end - 1; k >= first; k-- {
			y[k] += f.upper.dot(k, y)
			x[order[k]] = y[k]
		}
	}
	m.Spend(len(y) + len(f.lower.To) + len(f.upper.To))
}

func (f *rowFactors) solveTransposed(m *meter.Meter, b, x []float64) {
	y, order := f.y, f.blocks.To
	for k, i := range order {
		y[k] = b[i]
	}
	for c := f.blocks.Len() - 1; c >= 0; c-- {
		first, end := f.blocks.Start[c], f.blocks.Start[c+1]
		for k := first; k < end; k++ {
			f.upper.spread(k, y)
		}
		for k := end - 1; k >= first; k-- {
			y[k] *= f.lower.Leak[k]
			f.lower.spread(k, y)
			x[order[k]] = y[k]
		}
	}
	m.Spend(len(y) + len(f.lower.To) + len(f.upper.To))
}
