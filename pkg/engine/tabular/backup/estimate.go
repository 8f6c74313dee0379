package backup

import "github.com/inferplan/inferplan/pkg/engine/mdp"

// Estimate returns the bytes that an [Operator] comes to hold.
func Estimate(m *mdp.Tabular, rule Rule) int64 {
	need := 8 * 4 * int64(m.States.Count+1) // a sweep's input
	need += rule.derivedBytes(m.Base)
	for _, g := range m.Steps {
		need += rule.derivedBytes(g)
	}
	states, pairs, outcomes := int64(m.States.Count), int64(len(m.Base.Action)), int64(len(m.Base.Next))
	if m.Base.Row != nil {
		outcomes = 0 // shared rows are neither tiled nor copied
	}
	need += 2 * (pairs + outcomes) // tiles
	if !rule.Soft() && pairs > states {
		// The shortlists of a stack shrink fast. With their room to grow they add up to one copy of the stage,
		// and each has an anchor and rivals of its own.
		const usualDepth = 3
		need += 16*pairs + 12*outcomes + usualDepth*24*states
	}
	return need
}

// derivedBytes is the size of what the rule derives from g.
func (r *Rule) derivedBytes(g *mdp.Stage) (bytes int64) {
	rows := int64(len(g.Start))
	if r.Outcomes == Best || r.tilts(g) {
		bytes += 8 * int64(len(g.Next))
	}
	if r.tilts(g) {
		bytes += 16 * rows
	}
	if g.Row != nil {
		bytes += 16 * rows
	}
	if r.Prior != nil {
		bytes += 8 * int64(len(g.Action))
	}
	return bytes
}
