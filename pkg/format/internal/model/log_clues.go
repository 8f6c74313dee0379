package model

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/inferplan/inferplan/pkg/format/internal/npy"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// clue is a cell of a column that is not read, reduced to what a [witness] needs. The zero value is an empty cell.
type clue struct {
	kind  clueKind
	hash  uint32 // of a word
	value float64
}

type clueKind uint8

const (
	noClue     clueKind = iota
	wordClue            // its value is that of its digits
	numberClue          // or a flag
	dateClue
	localDateClue // with its year last; 31/01/2026 has the value 20263101, and any time is its fraction
)

var clueSeed = maphash.MakeSeed()

func clueOfNumber(x float64) clue {
	if math.IsNaN(x) {
		return clue{}
	}
	return clue{kind: numberClue, value: x}
}

func clueOfText(cell []byte, numbers *text.Numbers) clue {
	if cell = bytes.TrimSpace(cell); len(cell) > 0 && firstNonDigit(cell) < 0 { // flags and clocks may be watched to the end
		return clueOfNumber(digitsOf(cell))
	} else if bytes.EqualFold(cell, []byte("false")) {
		return clueOfNumber(0)
	} else if len(cell) == 0 || isGap(string(cell)) {
		return clue{}
	}
	when := withoutZoneName(cell)
	if seconds, ok := date(when); ok {
		return clue{kind: dateClue, value: seconds}
	} else if day, ok := localDate(when); ok {
		return clue{kind: localDateClue, value: day}
	} else if cell[0] <= '9' { // and not a letter, so that words are quick
		if x, err := numbers.Parse(cell); err == nil {
			return clueOfNumber(x)
		}
	}
	if flag, ok := flagWords[strings.ToLower(string(cell))]; ok && flag {
		return clueOfNumber(1)
	} else if ok {
		return clueOfNumber(0)
	}
	return clue{wordClue, uint32(maphash.Bytes(clueSeed, cell)), digitsOf(cell)}
}

func firstNonDigit(cell []byte) int {
	return slices.IndexFunc(cell, func(b byte) bool { return b-'0' > 9 })
}

// digitsOf joins the numbers in a word, so that it orders times such as "week 9", 2026Q1 and 9:30.
func digitsOf(cell []byte) float64 {
	var earlier, number float64
	for i, b := range cell {
		if b-'0' > 9 {
			continue
		} else if i > 0 && cell[i-1]-'0' > 9 {
			earlier, number = 100*(earlier+number), 0
		}
		number = 10*number + float64(b-'0')
	}
	return earlier + number
}

// withoutZoneName drops a name such as CET. That is close enough for a clue, but not for t.
func withoutZoneName(cell []byte) []byte {
	if rest := bytes.TrimRightFunc(cell, unicode.IsUpper); len(cell)-len(rest) >= len("CET") {
		return bytes.TrimSuffix(rest, []byte{' '})
	}
	return cell
}

// localDate reads a date such as 31.01.26 or 1/31/2026 9:30 PM.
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
	day := float64(parts[2]*1e4 + parts[0]*100 + parts[1])
	if at < len(cell) {
		if when, err := time.Parse(clockLayout(cell), string(cell[at-1:])); err == nil {
			day += when.Sub(when.Truncate(24*time.Hour)).Hours() / 24
		}
	}
	return day, true
}

// trend returns 1 if a cell is after the one before and -1 if it is before it. It is 0 if they are equal, or if that depends
// on which of a day and a month comes first.
func (c clue) trend(before clue) int {
	if c.kind != localDateClue || int(c.value) == int(before.value) {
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
func (c clue) blank() bool { return c.kind == noClue || c == clueOfNumber(0) }

func (c clue) isFlag() bool { return c.blank() || c == clueOfNumber(1) }

// isStamp reports whether a cell may be a time of this century, as in 20260131, or in seconds since 1970 or their thousandths and so on.
func (c clue) isStamp() bool {
	x := c.value
	for x >= 1e12 && x < 1e19 {
		x /= 1000
	}
	return c.kind == numberClue && (1e9 <= x && x < 2.2e9 || 2e7 <= x && x < 2.1e7)
}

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
