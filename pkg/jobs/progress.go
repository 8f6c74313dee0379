package jobs

import (
	"slices"
	"sync"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/store"
)

const (
	maxHistory   = 128
	publishEvery = 50 * time.Millisecond
)

// tracker gathers a solver's reports, and passes them on to the job at a bounded rate. A job that is on
// trial still shows as queued.
type tracker struct {
	run *store.Run

	mu      sync.Mutex
	started time.Time
	shown   bool
	closed  bool
	pending *time.Timer // of the next publication, if one is due
	latest  *infer.Progress
	history history
}

// begin starts the clock, if show has not.
func (t *tracker) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.started.IsZero() {
		t.started = time.Now()
	}
}

// show marks the job as running.
func (t *tracker) show() {
	t.begin()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shown = true
	t.publish()
}

func (t *tracker) report(p infer.Progress) {
	p.Fraction, p.Lower, p.Upper = clone(p.Fraction), clone(p.Lower), clone(p.Upper)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest = &p
	if p.Lower != nil || p.Upper != nil {
		t.history.add(store.Bounds{Seconds: time.Since(t.started).Seconds(), Iteration: p.Iteration, Lower: p.Lower, Upper: p.Upper})
	}
	if t.pending == nil {
		t.pending = time.AfterFunc(publishEvery, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.pending = nil
			t.publish()
		})
	}
}

func (t *tracker) publish() {
	if t.shown && !t.closed {
		t.run.Update(func(job *store.Job) {
			job.Status = store.Running
			t.fill(job)
		})
	}
}

// close stops publishing, and returns the job with all its progress.
func (t *tracker) close() store.Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	if t.pending != nil {
		t.pending.Stop()
	}
	job := *t.run.Job()
	t.fill(&job)
	return job
}

func (t *tracker) fill(job *store.Job) {
	job.Started, job.Progress, job.History = t.started.UTC(), t.latest, t.history.points()
}

// clone keeps a number that the solver may go on to overwrite.
func clone(x *float64) *float64 {
	if x == nil {
		return nil
	}
	return new(*x)
}

// history keeps every 2^thinned-th point, and the last.
type history struct {
	kept    []store.Bounds
	last    store.Bounds
	seen    int
	thinned int
}

func (h *history) add(point store.Bounds) {
	if h.seen%(1<<h.thinned) == 0 {
		h.kept = append(h.kept, point)
	}
	h.last = point
	h.seen++
	if len(h.kept) == maxHistory {
		for i := range maxHistory / 2 {
			h.kept[i] = h.kept[2*i]
		}
		h.kept = h.kept[:maxHistory/2]
		h.thinned++
	}
}

func (h *history) points() []store.Bounds {
	if h.seen == 0 || h.kept[len(h.kept)-1] == h.last {
		return slices.Clone(h.kept)
	}
	return slices.Concat(h.kept, []store.Bounds{h.last})
}
