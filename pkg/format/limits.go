package format

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The limits that apply where ReadOptions sets none.
const (
	DefaultMaxBytes    = 64 << 30
	DefaultMemoryLimit = 16 << 30
)

// Compressed data may inflate to freeInflation bytes, and beyond that to maxInflation times its size.
const (
	freeInflation = 1 << 30
	maxInflation  = 100
)

// limits accounts for one body.
type limits struct {
	maxBytes, maxMemory int64
	length              int64 // of the body, or 0
	sent, inflated      int64
	memory              atomic.Int64 // taken so far; nothing is given back
	ask                 func(total int64) error
	granted             int64
	failure             error // why the stream stopped early, or ask's refusal
}

func newLimits(o ReadOptions) *limits {
	return &limits{
		maxBytes:  cmp.Or(o.MaxBytes, DefaultMaxBytes),
		maxMemory: cmp.Or(o.MemoryLimit, DefaultMemoryLimit),
		ask:       o.Reserve,
		length:    max(o.Length, 0),
	}
}

// reserve takes memory for what is about to be allocated.
func (l *limits) reserve(bytes int, what string) error {
	total := l.memory.Add(int64(bytes))
	if total > l.maxMemory {
		return mdp.TooLargef("%s would pass the memory limit of %d bytes", what, l.maxMemory)
	}
	if l.ask != nil && total > l.granted {
		if err := l.ask(total); err != nil {
			l.failure = cmp.Or(l.failure, err)
			return mdp.TooLargef("%s: %v", what, err)
		}
		l.granted = total
	}
	return nil
}

// expect tells some series how long they will be, unless room for that could be what passes the limit.
func (l *limits) expect(n int, all ...interface{ Expect(n int) }) {
	if 8*int64(n)*int64(len(all)) > l.maxMemory/4 {
		return
	}
	for _, s := range all {
		s.Expect(n)
	}
}

func (l *limits) tooLong() error {
	return mdp.TooLargef("the body is larger than the limit of %d bytes", l.maxBytes)
}

func (l *limits) received(n int) error {
	if l.sent += int64(n); l.sent > l.maxBytes {
		return l.tooLong()
	}
	return nil
}

// inflating limits a decompressor's output.
func (l *limits) inflating(r io.Reader) io.Reader {
	return &metered{src: r, limits: l, inflates: true, check: func(n int) error {
		l.inflated += int64(n)
		if limit := min(l.maxBytes, max(freeInflation, maxInflation*l.sent)); l.inflated > limit {
			return mdp.TooLargef("the body decompresses to more than the limit of %d bytes; send it uncompressed or in a sparse form", limit)
		}
		return nil
	}}
}

// explain returns the root cause of a failed read. A parser that meets a broken stream may only
// know that its input ended early.
func (l *limits) explain(err error) error {
	if l.failure != nil {
		return l.failure
	}
	return rephrase(err, "%v")
}

// rephrase returns a fault in the input, with err's text placed in format.
func rephrase(err error, format string) error {
	fault, _ := errors.AsType[*mdp.InputError](err)
	return &mdp.InputError{Detail: fmt.Sprintf(format, err), TooLarge: fault != nil && fault.TooLarge}
}

// metered is a stream that stops at a limit, including that on the memory its parser has taken.
type metered struct {
	src      io.Reader
	limits   *limits
	check    func(n int) error
	inflates bool // its errors are faults in the data
}

func (m *metered) Read(p []byte) (int, error) {
	l := m.limits
	if l.failure != nil {
		return 0, l.failure
	}
	n, err := m.src.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && l.failure == nil {
		if l.failure = err; m.inflates {
			l.failure = mdp.Invalidf("the compressed data is damaged or cut short: %v", err)
		}
	}
	over := cmp.Or(m.check(n), l.reserve(0, "the body"))
	l.failure = cmp.Or(l.failure, over)
	return n, cmp.Or(l.failure, err)
}
