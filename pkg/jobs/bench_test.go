package jobs

import (
	"testing"

	"github.com/inferplan/inferplan/pkg/store"
)

// BenchmarkSmallJobLatency submits one job at a time, waits for it and reads its values. What the folder
// takes beyond memory is the price of durability.
func BenchmarkSmallJobLatency(b *testing.B) {
	run := func(b *testing.B, c store.Config) {
		n := startNode(b, c, Config{})
		model := n.ring(300)
		b.ReportAllocs()
		for b.Loop() {
			n.checkRing(n.solve(model, `"horizon":2`).ID, 300, 2)
		}
	}
	b.Run("memory", func(b *testing.B) { run(b, store.Config{}) })
	b.Run("folder", func(b *testing.B) { run(b, store.Config{Dir: b.TempDir()}) })
}

func BenchmarkSmallJobThroughput(b *testing.B) {
	n := startNode(b, store.Config{Dir: b.TempDir()}, Config{})
	model := n.ring(10)
	b.SetParallelism(16)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			n.solve(model, `"horizon":10`)
		}
	})
}
