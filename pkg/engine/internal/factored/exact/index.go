package exact

import (
	"math/bits"
	"slices"

	"github.com/inferplan/inferplan/internal/huge"
)

// index finds the number of a key. Keys are a fixed count of words, stored end to end by number.
type index struct {
	words int
	keys  []uint64
	slots []uint64 // 32 bits of the key's hash above its number plus 1; 0 where empty
	shift uint     // a hash's slot is its top bits, so growing never reads a key
	used  int
}

func newIndex(words int) *index {
	const slotBits = 6
	return &index{words: words, slots: make([]uint64, 1<<slotBits), shift: 64 - slotBits}
}

func (x *index) len() int { return len(x.keys) / x.words }

func (x *index) key(id int) []uint64 { return x.keys[id*x.words : (id+1)*x.words] }

func (x *index) bytes() int64 { return 8 * int64(cap(x.keys)+len(x.slots)) }

func hash(key []uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	var h uint64 = odd
	for _, word := range key {
		hi, lo := bits.Mul64(h^word, odd)
		h = (hi ^ lo) * odd
	}
	return h >> 32 << 32
}

// find returns the key's number, or -1.
func (x *index) find(key []uint64) int32 {
	h := hash(key)
	for at := h >> x.shift; ; at++ {
		slot := x.slots[at&uint64(len(x.slots)-1)]
		if slot == 0 {
			return -1
		}
		if id := int(uint32(slot)) - 1; slot>>32<<32 == h && slices.Equal(x.key(id), key) {
			return int32(id)
		}
	}
}

// add gives the next number to a key that is absent.
func (x *index) add(key []uint64) int32 {
	if x.used++; 8*x.used > 5*len(x.slots) {
		old := x.slots
		x.slots, x.shift = make([]uint64, 2*len(old)), x.shift-1
		for _, slot := range old {
			if slot != 0 {
				x.place(slot)
			}
		}
	}
	id := x.len()
	x.keys = append(reserve(x.keys, x.words), key...)
	x.place(hash(key) | uint64(id+1))
	return int32(id)
}

// skipTo uses up the numbers below id without keys.
func (x *index) skipTo(id int) { x.keys = reserve(x.keys, id*x.words-len(x.keys))[:id*x.words] }

func (x *index) place(slot uint64) {
	at := slot >> x.shift
	for x.slots[at] != 0 {
		at = (at + 1) & uint64(len(x.slots)-1)
	}
	x.slots[at] = slot
}

// intern returns the key's number, adding the key if it is new.
func (x *index) intern(key []uint64) int32 {
	if id := x.find(key); id >= 0 {
		return id
	}
	return x.add(key)
}

// reserve makes space for n more elements. It doubles, where append would copy a long slice five times over.
func reserve[T any](s []T, n int) []T { return huge.Grow(s, n, 2*len(s)+n) }
