package embedded

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/pkg/store"
)

const (
	// Deleting this much is worth a collection, so that the next solve gets the same pages. Fresh ones can double its time.
	worthCollecting = 8 << 20
	// Free pages go back to the system this long after a deletion. Longer would spare more solves the cost of fresh
	// pages, and keep memory from the host for longer.
	keepFreePages = 3 * time.Second
	// A job and its model go one after the other, and the store may let go of a result a moment later. So what was
	// freed is looked at after a pause, and again after pauses that double.
	firstReview, maxReviews = 2 * time.Millisecond, 6
)

// pages keeps what deletions free for the next solve, and gives it back if none comes soon.
type pages struct {
	store            *store.Store
	review, giveBack *time.Timer

	mu      sync.Mutex
	peak    int64 // the most bytes stored since the last collection
	reviews int   // since the last deletion
	due     bool  // giveBack is set
	percent int   // the collector's usual setting
	round   int   // counts the changes of that setting
}

func newPages(st *store.Store) *pages {
	p := &pages{store: st, percent: gauge("/gc/gogc:percent")}
	p.review, p.giveBack = time.AfterFunc(time.Hour, p.collectIfWorthIt), time.AfterFunc(time.Hour, p.free)
	return p
}

// prepareHeap puts the part of the heap that fills before the first collection on huge pages, by asking for them
// and freeing the array untouched. The first solves would otherwise take a fault for each 4 KB that they allocate.
func prepareHeap() {
	huge.Make[byte](24 << 20)
	runtime.GC()
}

// deleted is told the bytes that were stored before a deletion.
func (p *pages) deleted(before int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.peak, p.reviews = max(p.peak, before), 0; p.peak > worthCollecting {
		p.review.Reset(firstReview)
	}
	if !p.due {
		p.due = true
		p.giveBack.Reset(keepFreePages)
	}
}

// collectIfWorthIt frees the garbage, but leaves the heap's goal where it was. The next solve would otherwise bring a
// collection each time it doubled the heap, and the runtime starts to give pages back one collection after it frees them.
func (p *pages) collectIfWorthIt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	stored := p.store.Usage("").Pinned
	if p.peak-stored <= worthCollecting {
		if p.reviews++; p.reviews < maxReviews {
			p.review.Reset(firstReview << p.reviews)
		}
		return
	}
	p.peak, p.due = stored, true
	p.giveBack.Reset(keepFreePages)
	goal := gauge("/gc/heap/goal:bytes")
	p.usualPace()
	runtime.GC()
	live := gauge("/gc/heap/live:bytes")
	if percent := 100 * (goal - live) / live; p.percent >= 0 && percent > p.percent {
		debug.SetGCPercent(percent)
		runtime.AddCleanup(new([64]byte), func(round int) { // which runs after the next collection
			p.mu.Lock()
			defer p.mu.Unlock()
			if round == p.round {
				p.usualPace()
			}
		}, p.round)
	}
}

func (p *pages) free() {
	p.mu.Lock()
	if p.due = p.store.Usage("").Reserved > worthCollecting; p.due { // the next solve has come
		p.giveBack.Reset(keepFreePages)
		p.mu.Unlock()
		return
	}
	p.usualPace()
	p.mu.Unlock()
	debug.FreeOSMemory()
}

func (p *pages) usualPace() {
	p.round++
	debug.SetGCPercent(p.percent)
}

func gauge(name string) int {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
