package store

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

// maxLoose bounds the entries that could be evicted, and so the collector's work.
const maxLoose = 50_000

type kind byte

// The kinds of thing that are cached, or announced to other nodes.
const (
	modelInfoKind kind = 'i'
	modelKind     kind = 'm'
	jobKind       kind = 'j'
	outputKind    kind = 'o'
	policyKind    kind = 'p'
	cancelKind    kind = 'c'
)

type key struct {
	kind kind
	id   string
}

// item is a value to cache.
type item struct {
	value   any
	bytes   int64
	modelID string // the model that the value keeps alive, if any
	passing bool   // it may change, so only those already waiting get it
}

type entry struct {
	key key
	item
	loading *load
	pins    int
	sole    bool          // there is no other copy, so it stays pinned until it is dropped
	place   *list.Element // in cache.loose
}

type load struct {
	done  chan struct{}
	value any
	err   error
}

// cache is the memory in front of the database, and the account of all memory against the limit.
// Bytes are reserved (by jobs and uploads), pinned (in use, or not stored yet) or loose. Loose entries
// fill part of what the others leave, and the least recently used goes first.
type cache struct {
	limit int64

	mu      sync.Mutex
	entries map[key]*entry
	loose   list.List

	reservedBytes, pinnedBytes, looseBytes int64
	soleBytes                              int64 // a part of pinnedBytes
	reservations                           int
	lastReserved                           time.Time
}

func newCache(limit int64) *cache { return &cache{limit: limit, entries: map[key]*entry{}} }

var errLoadPanicked = errors.New("reading from the store panicked")

// get returns the value under k. Callers that miss at the same time share one call of fetch.
func get[T any](ctx context.Context, c *cache, k key, fetch func(context.Context) (item, error)) (result T, err error) {
	c.mu.Lock()
	e := c.entry(k)
	if value := e.value; value != nil {
		c.touch(e)
		c.mu.Unlock()
		return value.(T), nil
	}
	l, first := e.loading, e.loading == nil
	if first {
		l = &load{done: make(chan struct{}), err: errLoadPanicked}
		e.loading = l
	}
	c.mu.Unlock()

	if first {
		c.fill(context.WithoutCancel(ctx), e, l, fetch)
	}
	select {
	case <-l.done:
		result, _ = l.value.(T)
		return result, l.err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

func (c *cache) fill(ctx context.Context, e *entry, l *load, fetch func(context.Context) (item, error)) {
	var it item
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.loading, l.value = nil, it.value
		switch {
		case e.value != nil: // put meanwhile
			l.value, l.err = e.value, nil
		case l.err == nil && !it.passing:
			c.set(e, it)
		default:
			c.change(e, func() {})
		}
		close(l.done)
	}()
	it, l.err = fetch(ctx)
}

// put caches a value that is also stored.
func (c *cache) put(k key, it item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(c.entry(k), it)
}

// putPinned caches a value and keeps it until unpin is called. If sole, it then stays until dropped.
func (c *cache) putPinned(k key, it item, sole bool) (unpin func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entry(k)
	c.change(e, func() { e.item, e.sole = it, sole; e.pins++ })
	pinned := []*entry{e}
	if model := c.entries[key{modelKind, it.modelID}]; model != nil {
		c.change(model, func() { model.pins++ })
		pinned = append(pinned, model)
	}
	c.trim(nil)
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, e := range pinned {
			c.change(e, func() { e.pins-- })
		}
		c.trim(e)
	})
}

// resize notes that a cached value has grown or shrunk.
func (c *cache) resize(k key, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[k]; e != nil && e.value != nil && e.bytes != bytes {
		c.change(e, func() { e.bytes = bytes })
		c.trim(e)
	}
}

func (c *cache) drop(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[k]; e != nil {
		c.remove(e)
	}
}

// dropWhere drops every entry that stale picks.
func (c *cache) dropWhere(stale func(key) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k, e := range c.entries {
		if stale(k) {
			c.remove(e)
		}
	}
}

// The methods below need c.mu.

func (c *cache) entry(k key) *entry {
	e := c.entries[k]
	if e == nil {
		e = &entry{key: k}
		c.entries[k] = e
	}
	return e
}

func (c *cache) set(e *entry, it item) {
	c.change(e, func() { e.item = it })
	c.trim(e)
}

func (c *cache) remove(e *entry) {
	c.change(e, func() { e.sole = false; delete(c.entries, e.key) })
}

// change applies edit to e and brings the accounts up to date.
func (c *cache) change(e *entry, edit func()) {
	c.count(e, -1)
	if e.place != nil {
		c.loose.Remove(e.place)
		e.place = nil
	}
	edit()
	if c.entries[e.key] == e && !e.pinned() {
		if e.value != nil {
			e.place = c.loose.PushFront(e)
			c.touch(e)
		} else if e.loading == nil {
			delete(c.entries, e.key)
		}
	}
	c.count(e, +1)
}

func (e *entry) pinned() bool { return e.pins > 0 || e.sole }

func (c *cache) count(e *entry, sign int64) {
	if e.sole {
		c.soleBytes += sign * e.bytes
	}
	if e.pinned() {
		c.pinnedBytes += sign * e.bytes
	} else if e.place != nil {
		c.looseBytes += sign * e.bytes
	}
}

// touch also keeps a model fresher than its solutions, since evicting it before them would free nothing.
func (c *cache) touch(e *entry) {
	if e.place != nil {
		c.loose.MoveToFront(e.place)
	}
	if e.modelID == "" {
		return
	}
	if model := c.entries[key{modelKind, e.modelID}]; model != nil {
		c.touch(model)
	}
}

// trim evicts loose entries older than keep. It leaves a quarter of the free room to the collector,
// and always allows a little, so that policies in use go on acting beside a job that takes all the rest.
func (c *cache) trim(keep *entry) {
	room := max((c.limit-c.reservedBytes-c.pinnedBytes)/4*3, min(c.limit/16, 16<<20))
	for c.loose.Len() > 0 && (c.looseBytes > room || c.loose.Len() > maxLoose) {
		oldest := c.loose.Back().Value.(*entry)
		if oldest == keep {
			return
		}
		c.remove(oldest)
	}
}
