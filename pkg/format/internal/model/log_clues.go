package model

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/pkg/format/internal/npy"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// clue is a cell of a column that is not read, reduced to what a [witness] needs. The zero value is an empty cell.
type clue struct {
	kind  clueKind
	value float64
}

type clueKind uint8

const (
	noClue     clueKind = iota
	wordClue            // its value is a hash
	numberClue          // or a flag
	dateClue
	localDateClue // with its year last; 31/01/2026 has the value 20263101
)

var clueSeed = maphash.MakeSeed()

func clueOfNumber(x float64) clue {
	if math.IsNaN(x) {
		return clue{}
	}
	return clue{numberClue, x}
}

func clueOfText(cell []byte, numbers *text.Numbers) clue {
	if cell = bytes.TrimSpace(cell); len(cell) == 0 || isGap(string(cell)) {
		return clue{}
	}
	if seconds, ok := date(cell); ok {
		return clue{dateClue, seconds}
	} else if day, ok := localDate(cell); ok {
		return clue{localDateClue, day}
	} else if cell[0] <= '9' { // and not a letter, so that words are quick
		if x, err := numbers.Parse(cell); err == nil {
			return clueOfNumber(x)
		}
	}
	if flag, ok := flagWords[strings.ToLower(string(cell))]; ok && flag {
		return clue{numberClue, 1}
	} else if ok {
		return clue{numberClue, 0}
	}
	return clue{wordClue, float64(maphash.Bytes(clueSeed, cell) >> 11)}
}

// localDate reads a date such as 31.01.26 or 1/31/2026, and leaves out any time.
func localDate(cell []byte) (float64, bool) {
	var parts [3]int
	at := 0
	for k := range parts {
		start := at
		for ; at < len(cell) && cell[at]-'0' < 10; at++ {
			parts[k] = 10*parts[k] + int(cell[at]-'0')
		}
		digits, parted := at-start, at < len(cell) && strings.IndexByte("./-", cell[at]) >= 0
		if k < 2 && (digits < 1 || digits > 2 || parts[k] > 31 || !parted) || k == 2 && digits != 2 && digits != 4 {
			return 0, false
		}
		at++
	}
	return float64(parts[2]*1e4 + parts[0]*100 + parts[1]), true
}

// trend returns 1 if a cell is after the one before and -1 if it is before it. It is 0 if they are equal, or if that depends
// on which of a day and a month comes first.
func (c clue) trend(before clue) int {
	if c.kind != localDateClue {
		return cmp.Compare(c.value, before.value)
	}
	a, b, sum := int(c.value), int(before.value), 0
	for range 2 {
		if a/100%100 <= 12 && b/100%100 <= 12 {
			sum += cmp.Compare(a, b)
		}
		a, b = a/1e4*1e4+a%100*100+a/100%100, b/1e4*1e4+b%100*100+b/100%100
	}
	return cmp.Compare(sum, 0)
}

// blank reports whether a cell is empty, false or 0, which all say that a flag is not set.
func (c clue) blank() bool { return c.kind == noClue || c == clue{numberClue, 0} }

// unreadColumn is one that is held, and can be gone through once.
type unreadColumn struct {
	header string
	clues  iter.Seq[clue]
}

func (r *rows) hold(header string, clues iter.Seq[clue]) {
	if !r.own.ignores(header) && !slices.ContainsFunc(r.unread, func(c unreadColumn) bool { return c.header == header }) {
		r.unread = append(r.unread, unreadColumn{header, clues})
	}
}

func readClue(j *text.JSON) clue {
	if j.Peek() == '"' {
		return clueOfText(j.Bytes(), &text.Numbers{})
	}
	return clueOfText(j.Copy(nil, text.MaxToken), &text.Numbers{})
}

// cluesOfList yields the items of a JSON list or, with a key, what each of its objects has there.
func cluesOfList(list []byte, key string) iter.Seq[clue] {
	return func(yield func(clue) bool) {
		j := text.JSONOf(list)
		var skipped []byte
		for range j.Items() {
			var c clue
			if key == "" {
				c = readClue(j)
			} else {
				for name := range j.Members() {
					if string(name) == key {
						c = readClue(j)
					} else {
						skipped = j.Copy(skipped[:0], text.MaxToken)
					}
				}
			}
			if !yield(c) {
				return
			}
		}
	}
}

func cluesOfArray(a *npy.Array) iter.Seq[clue] {
	return func(yield func(clue) bool) {
		var cell []byte
		var err error
		x := make([]float64, 1)
		for range a.Len {
			var c clue
			if a.IsText() {
				cell, err = a.Text(cell[:0])
				c = clueOfText(cell, &text.Numbers{})
			} else {
				err = a.Floats(x)
				c = clueOfNumber(x[0])
			}
			if err != nil || !yield(c) {
				return
			}
		}
	}
}
