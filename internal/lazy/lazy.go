// Package lazy puts off work until its result is wanted.
package lazy

import (
	"regexp"
	"sync"
	"sync/atomic"
)

// Regexp returns a function that compiles pattern when it is first called, and not at every start of the program.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Value is made when it is first wanted. An attempt that fails is made again the next time.
type Value[T any] struct {
	making sync.Mutex
	value  atomic.Pointer[T]
}

// Set stores a value that is already made.
func (l *Value[T]) Set(value T) { l.value.Store(&value) }

// Made reports whether there is a value yet.
func (l *Value[T]) Made() bool { return l.value.Load() != nil }

// Peek returns the value, or its zero if it has not been made.
func (l *Value[T]) Peek() (value T) {
	if made := l.value.Load(); made != nil {
		return *made
	}
	return value
}

// Get returns the value, and calls build for it if need be.
func (l *Value[T]) Get(build func() (T, error)) (T, error) {
	l.making.Lock()
	defer l.making.Unlock()
	if !l.Made() {
		value, err := build()
		if err != nil {
			return value, err
		}
		l.Set(value)
	}
	return l.Peek(), nil
}
