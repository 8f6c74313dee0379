package par

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
)

func TestEachIndexIsVisitedOnceInFixedChunks(t *testing.T) {
	var loop Loop
	inUse := make([]atomic.Bool, Workers())
	for n := range 300 {
		visits := make([]int, n)
		loop.Run(n, 7, func(worker, lo, hi int) {
			if inUse[worker].Swap(true) || lo%7 != 0 || hi != min(lo+7, n) {
				t.Errorf("n=%d: worker %d got [%d, %d)", n, worker, lo, hi)
			}
			for i := lo; i < hi; i++ {
				visits[i]++
			}
			inUse[worker].Store(false)
		})
		for i, count := range visits {
			if count != 1 {
				t.Fatalf("n=%d: index %d was visited %d times", n, i, count)
			}
		}
	}
}

func TestPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "chunk 37") {
			t.Errorf("recovered %q", got)
		}
	}()
	For(100, 1, func(_, lo, _ int) {
		if lo == 37 {
			panic("chunk 37")
		}
	})
}

// The runtime changes GOMAXPROCS by itself when a container's limit changes.
func TestScratchSpaceOutlastsAChangeOfThreads(t *testing.T) {
	previous := runtime.GOMAXPROCS(1)
	workers := Workers()
	if runtime.GOMAXPROCS(previous); Workers() > workers {
		t.Errorf("space for %d workers must now serve %d", workers, Workers())
	}
}
