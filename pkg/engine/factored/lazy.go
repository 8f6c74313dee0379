package factored

import (
	"sync"
	"sync/atomic"
)

// lazy is a value that is made when it is first wanted. An attempt that fails is made again the next time.
type lazy[T any] struct {
	making sync.Mutex
	value  atomic.Pointer[T]
}

func (l *lazy[T]) set(value T) { l.value.Store(&value) }

// peek returns the value, or its zero if it has not been made.
func (l *lazy[T]) peek() (value T) {
	if made := l.value.Load(); made != nil {
		return *made
	}
	return value
}

func (l *lazy[T]) get(build func() (T, error)) (T, error) {
	l.making.Lock()
	defer l.making.Unlock()
	if l.value.Load() == nil {
		value, err := build()
		if err != nil {
			return value, err
		}
		l.set(value)
	}
	return l.peek(), nil
}
