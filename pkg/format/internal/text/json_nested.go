package text

import (
	"bytes"
	"iter"
	"strconv"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// open enters a list or an object, and reports whether it has anything in it.
func (j *JSON) open(bracket byte, what string) bool {
	if j.Peek() != bracket {
		j.Expected(what)
		return false
	}
	if j.pos++; j.Peek() == bracket+2 { // in ASCII, each closing bracket is two after its opening one
		j.pos++
		return false
	}
	if j.depth++; j.depth > MaxDepth {
		j.Failf("nested deeper than the limit of %d levels", MaxDepth)
	}
	return j.fault == nil
}

// more moves past a comma, or leaves the list or object at its closing bracket.
func (j *JSON) more(closing byte) bool {
	switch j.Peek() {
	case ',':
		j.pos++
		return true
	case closing:
		j.pos++
		j.depth--
	default:
		j.Expected("a comma or " + string(closing))
	}
	return false
}

// Items reads a list. The loop's body must read each item, whose index it is given.
func (j *JSON) Items() iter.Seq[int] { return j.LongItems(nil) }

// LongItems is Items for a list that may be long. Once it proves so, split reads most of the items,
// by [SplitItems], and the loop's body sees only the others. The last is always among those.
func (j *JSON) LongItems(split func() int) iter.Seq[int] {
	return func(yield func(int) bool) {
		start := j.position()
		for i, more := 0, j.open('[', "a list"); more; i, more = i+1, j.more(']') {
			if split != nil && j.worthSplitting(start, i) {
				i += split()
			}
			if !yield(i) || j.fault != nil {
				j.within(i)
				return
			}
		}
	}
}

func (j *JSON) within(index int) { j.path = "[" + strconv.Itoa(index) + "]" + j.path }

// Members reads an object. The loop's body must read the value of each key that it is given.
func (j *JSON) Members() iter.Seq[[]byte] { return j.LongMembers(nil) }

// LongMembers is to Members as LongItems is to Items. An item is a key, a colon and a value.
func (j *JSON) LongMembers(split func() int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		outer, start := len(j.keys), j.position()
		for i, more := 0, j.open('{', "an object"); more; i, more = i+1, j.more('}') {
			if split != nil && j.worthSplitting(start, i) {
				i += split()
			}
			if !j.key(outer) {
				break
			}
			if key := j.keys[outer:]; !yield(key) || j.fault != nil {
				j.path = "." + Shorten(key) + j.path
				break
			}
		}
		j.keys = j.keys[:outer]
	}
}

// key reads a key and its colon, and leaves the key at keys[outer:].
func (j *JSON) key(outer int) bool {
	if j.Peek() != '"' {
		j.Expected("a field's name in double quotes")
	}
	if j.keys = append(j.keys[:outer], j.Bytes()...); j.Peek() != ':' {
		j.Expected("a colon")
		return false
	}
	j.pos++
	return true
}

// Shorten cuts a user's text to a length that suits a message.
func Shorten(text []byte) string {
	const shown = 80
	if len(text) > shown {
		return string(bytes.ToValidUTF8(text[:shown], nil)) + "…"
	}
	return string(text)
}

// Copy reads any value and appends it to dst as compact, standard JSON. It refuses NaN unless NaNIsNull, and
// stops once dst is longer than limit.
func (j *JSON) Copy(dst []byte, limit int) []byte {
	start := len(dst)
	switch c := j.Peek(); {
	case start > limit:
		j.Check(mdp.TooLargef("the field would pass the memory limit"))
		return dst
	case c == 'n' && j.Word("null"), c == 'N' && j.NaNIsNull && j.Word("NaN"):
		return append(dst, "null"...)
	case c == '[':
		for range j.Items() {
			dst = j.Copy(append(dst, ','), limit)
		}
		return enclose(dst, start, '[')
	case c == '{':
		for key := range j.Members() {
			dst = j.Copy(append(AppendString(append(dst, ','), key), ':'), limit)
		}
		return enclose(dst, start, '{')
	case c == '"':
		return AppendString(dst, j.Bytes())
	case c == 't' || c == 'f':
		return strconv.AppendBool(dst, j.Bool())
	}
	return j.copyNumber(dst)
}

// enclose puts brackets round dst[start:], in which every item follows a comma.
func enclose(dst []byte, start int, bracket byte) []byte {
	if len(dst) == start {
		dst = append(dst, ',')
	}
	dst[start] = bracket
	return append(dst, bracket+2)
}

func (j *JSON) copyNumber(dst []byte) []byte {
	if c := j.Peek(); c != '-' && c != 'I' && c-'0' >= 10 {
		j.Expected("a value")
		return dst
	}
	start := j.position()
	value := j.Float()
	if from := int(start - j.offset); j.fault == nil && from >= 0 {
		// The digits are kept as they are, since an id or a seed may not fit a float64.
		number := j.data[from:j.pos]
		digits := bytes.TrimPrefix(number, []byte("-"))
		if digits[0]-'0' < 10 && (digits[0] != '0' || len(digits) == 1 || digits[1]-'0' >= 10) {
			return append(dst, number...)
		}
	}
	return AppendFloat(dst, value)
}
