package store

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const (
	poll  = 20 * time.Millisecond  // how often those who wait for memory, or for a write, look again
	quiet = 100 * time.Millisecond // a lull that long between jobs is time to write large results
)

// machineMemory returns the smaller of the machine's memory and its cgroup's limit.
func machineMemory() (int64, error) {
	total, err := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil && limit < total {
		return int64(limit), nil
	}
	return int64(total), err
}

// MemoryLimit returns the bytes that models, results and running jobs may take together.
func (s *Store) MemoryLimit() int64 { return s.cache.limit }

// LimitHeap has the process collect garbage before it outgrows the memory limit.
func (s *Store) LimitHeap() {
	const everythingElse = 32 << 20
	debug.SetMemoryLimit(s.cache.limit + everythingElse)
}

// Reserve waits until it can set bytes aside for reading an upload.
func (s *Store) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	for {
		if release, err := s.tryReserve(need{what: "reading this request", bytes: bytes}); release != nil || err != nil {
			return release, err
		}
		if !sleep(ctx, poll) {
			return nil, Errorf(ErrUnavailable, "reading this request needs %s of memory, which running jobs are using", size(bytes))
		}
	}
}

// Fits returns an error if the job could not run even with nothing else running.
func (s *Store) Fits(job *Job) error { return s.fits(needOf(job)) }

// TryReserve sets aside the memory for a job and its model. Release is nil if that must wait.
func (s *Store) TryReserve(job *Job) (release func(), err error) { return s.tryReserve(needOf(job)) }

type need struct {
	what       string
	bytes      int64
	modelID    string
	modelBytes int64
}

func needOf(job *Job) need { return need{"this job", job.Memory, job.ModelID, job.ModelBytes} }

func (s *Store) fits(n need) error {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	return s.cache.fits(n)
}

func (c *cache) fits(n need) error {
	if n.bytes > c.limit-n.modelBytes {
		return mdp.TooLargef("%s needs %s of memory, but the server's limit is %s",
			n.what, humanize.IBytes(uint64(n.bytes)+uint64(n.modelBytes)), size(c.limit))
	}
	more := n.bytes + n.modelBytes
	if model := c.entries[key{modelKind, n.modelID}]; model != nil && model.sole {
		more = n.bytes
	}
	if more > c.limit-c.soleBytes {
		return Errorf(ErrFull, "%s needs %s of memory, but stored models and results fill %s of the server's %s: delete some",
			n.what, size(more), size(c.soleBytes), size(c.limit))
	}
	return nil
}

func (s *Store) tryReserve(n need) (release func(), err error) {
	c := s.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.fits(n); err != nil {
		return nil, err
	}
	modelKey, more := key{modelKind, n.modelID}, n.bytes
	if model := c.entries[modelKey]; model == nil || !model.pinned() {
		more += n.modelBytes
	}
	// When solves outrun the disk, their results must not fill the room that the collector works in.
	if more > c.limit-c.reservedBytes-c.pinnedBytes-s.unsavedBytes.Load()/3 {
		s.lastShortage.Store(time.Now().UnixNano())
		return nil, nil
	}
	// The model is charged from now, and once however many jobs share it, though it may not be loaded yet.
	model := c.entry(modelKey)
	c.change(model, func() { model.bytes = n.modelBytes; model.pins++ })
	c.reservedBytes += n.bytes
	c.reservations++
	c.trim(nil)
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.reservedBytes -= n.bytes
		c.reservations--
		c.lastReserved = time.Now()
		c.change(model, func() { model.pins-- })
		c.trim(model)
	}), nil
}

// makeRoom evicts for a value that is about to be read back.
func (c *cache) makeRoom(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if newest := c.loose.Front(); newest != nil {
		c.looseBytes += bytes
		c.trim(newest.Value.(*entry))
		c.looseBytes -= bytes
	}
}

// busy reports whether a job or an upload is under way, or has just ended and may be followed by another.
func (c *cache) busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reservations > 0 || time.Since(c.lastReserved) < quiet
}

// shortOfMemory reports whether results that are not stored yet are in the way.
func (s *Store) shortOfMemory() bool {
	return s.unsavedBytes.Load() > s.cache.limit/4 || time.Since(time.Unix(0, s.lastShortage.Load())) < 5*poll
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
