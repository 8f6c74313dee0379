package linear

import (
	"sync/atomic"

	"github.com/inferplan/inferplan/internal/huge"
)

// branches reports whether some row of a has more than one entry.
func (a *Matrix) branches() bool {
	if len(a.To) > a.Len() {
		return true
	}
	for i := range a.Len() {
		if a.Start[i+1]-a.Start[i] > 1 {
			return true
		}
	}
	return false
}

// hop is the equation x_i = sum + (1 - leak) x_to.
type hop struct {
	sum, leak float64
	to        int32
}

// eliminatePaths solves a system that does not branch, such as a deterministic policy's. Each round
// substitutes into every equation the one that it names, and so doubles how far along its path it sees.
func (s *Solver) eliminatePaths(a *Matrix, b, x []float64) {
	const mostRounds = 80 // enough for any leak that rounding does not hide
	n := len(x)
	s.hops = huge.Resize(s.hops, 2*n)
	hops, doubled := s.hops[:n], s.hops[n:]
	s.Meter.For(n, 4*n, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			hops[i] = hop{b[i], 1, int32(i)}
			if k := a.Start[i]; k < a.Start[i+1] {
				hops[i].leak, hops[i].to = a.Leak[i], a.To[k]
			}
		}
	})
	var open atomic.Bool
	open.Store(true)
	for round := 0; round < mostRounds && open.Swap(false); round++ {
		s.Meter.For(n, 4*n, func(_, lo, hi int) {
			if double(doubled[lo:hi], hops[lo:hi], hops) {
				open.Store(true)
			}
		})
		hops, doubled = doubled, hops
	}
	for i := range x {
		x[i] = hops[i].sum
	}
}

// double reports whether any of the new equations still depends on another.
func double(dst, src, all []hop) (open bool) {
	const negligible = 0x1p-50
	dst = dst[:len(src)]
	for i := range src {
		own := &src[i]
		next, weight := &all[own.to], 1-own.leak
		leak := own.leak + weight*next.leak
		dst[i] = hop{own.sum + weight*next.sum, leak, next.to}
		if leak < 1-negligible {
			open = true
		}
	}
	return open
}
