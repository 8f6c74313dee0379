package factored

import (
	"math"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/engine/search"
)

// autoMemory is the most that a job takes unless it asks for method exact.
const autoMemory = 2 << 30

// withOwnLimit returns a copy of s whose memory limit is the one that applies to its method.
func withOwnLimit(s *infer.Settings) *infer.Settings {
	own := *s
	own.MemoryLimit = memoryLimit(s)
	return &own
}

func memoryLimit(s *infer.Settings) int64 {
	if s.Method == infer.Exact {
		return s.MemoryLimit
	}
	return min(s.MemoryLimit, autoMemory)
}

func estimateSimulation(m *mdp.Factored, s *infer.Settings) int64 {
	return min(search.Estimate(m)+m.Bytes(), memoryLimit(s))
}

// estimateSolve counts every state, since the reachable ones are not known beforehand, up to the limit at which a
// solve would give up.
func estimateSolve(m *mdp.Factored, s *infer.Settings) int64 {
	const outcomeBytes, entryBytes, mostGraph = 64, 160, 1 << 29
	states, actions, changes := jointValues(m), 1.0, 1.0
	for _, c := range m.Controls {
		actions, changes = actions*float64(c.Values.Count), changes+float64(c.Values.Count-1)
	}
	outcomes := states * min(actions, math.Pow(changes, float64(m.MaxChanged))) * states
	need := float64(estimateSimulation(m, s))
	if s.Method == infer.Auto || s.Method == infer.Exact {
		need += outcomeBytes*outcomes + 16*states*float64(max(1, s.Horizon))
	} else {
		need += min(mostGraph, entryBytes*outcomes*float64(max(100, s.Horizon)))
	}
	return int64(min(need, float64(memoryLimit(s))))
}

// jointValues counts the states, reachable or not.
func jointValues(m *mdp.Factored) float64 { return m.Axes().Cells(mdp.Span(0, len(m.Variables))) }
