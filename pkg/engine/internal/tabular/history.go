package tabular

import (
	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// history holds V by step. Rows are counted back from the horizon, as they are computed. The steps before
// the last row, if any, repeat its policy, and each adds drift, discounted, to all of V.
type history struct {
	horizon  int // or infer.Infinite, with one row
	discount float64
	drift    float64

	rows   [][]float64
	chunks [][]float64 // the memory behind rows, so that a short solve takes no more than it uses
}

// grow adds a row of n entries.
func (h *history) grow(n int) []float64 {
	const leastChunk, mostChunk = 1 << 15, 1 << 22
	last := len(h.chunks) - 1
	if last < 0 || len(h.chunks[last]) == cap(h.chunks[last]) {
		entries := min(max(n*len(h.rows)/2, leastChunk), mostChunk)
		chunk := huge.Make[float64](n * min(max(entries/n, 1), h.horizon+1-len(h.rows)))
		huge.Touch(chunk)
		h.chunks = append(h.chunks, chunk[:0])
		last++
	}
	used := len(h.chunks[last])
	h.chunks[last] = h.chunks[last][:used+n]
	h.rows = append(h.rows, h.chunks[last][used:])
	return h.rows[len(h.rows)-1]
}

// shrink drops the last row.
func (h *history) shrink() {
	chunk, n := &h.chunks[len(h.chunks)-1], len(h.rows[0])
	*chunk, h.rows = (*chunk)[:len(*chunk)-n], h.rows[:len(h.rows)-1]
}

// settle sets the drift if that stands for all the steps that are left, which must be like the last one, and reports whether it does.
func (h *history) settle(m *mdp.Tabular, s *infer.Settings) bool {
	last, live := len(h.rows)-1, m.States.Count
	if m.Base.Landing != nil {
		live++
	}
	v := h.rows[last][:live]
	tail := bellman.Tail{Weight: bellman.Compound(h.discount, h.horizon-last)}
	if tail.Change.Min, tail.Change.Max = vec.DiffRange(v, h.rows[last-1]); !tail.Negligible(bellman.FiniteRange(v), s.ToleranceAt) {
		return false
	}
	h.drift, _ = tail.Drift()
	return true
}

// at returns V at step t, as a row plus a constant.
func (h *history) at(t int) (v []float64, shift float64) {
	back, last := h.horizon-t, len(h.rows)-1
	switch {
	case h.horizon == infer.Infinite:
		return h.rows[0], 0
	case back <= last:
		return h.rows[back], 0
	}
	return h.rows[last], h.drift * bellman.Compound(h.discount, back-last)
}

// row returns V at a step that was computed.
func (h *history) row(t int) []float64 { return h.rows[h.horizon-t] }

// after returns the values from which step t's policy is derived. Its Q is theirs plus at's constant.
func (h *history) after(t int) []float64 {
	return h.rows[max(0, min(h.horizon-t-1, len(h.rows)-2))]
}
