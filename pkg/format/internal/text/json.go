package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"unicode/utf8"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// MaxDepth is how deeply JSON may nest.
const MaxDepth = 64

// JSON reads one JSON value, token by token. Beyond the standard it takes Infinity, bare or quoted,
// as a number. After the first fault every method does nothing, and End reports it with its path.
type JSON struct {
	NaNIsNull bool // for Copy

	window
	fault *mdp.InputError
	path  string
	at    int64 // the fault's byte, from 1, if it has one
	depth int
	keys  []byte // the keys of the open objects, which must outlive a refill
}

// NewJSON reads from a stream.
func NewJSON(r io.Reader) *JSON { return &JSON{window: window{src: r}} }

// JSONOf reads from memory.
func JSONOf(data []byte) *JSON { return &JSON{window: window{data: data}} }

// Failf records a fault in the value being read, unless there is one already.
func (j *JSON) Failf(format string, args ...any) {
	if j.fault == nil {
		j.Check(mdp.Invalidf(format, args...))
	}
}

// Check is Failf for an error, or nil.
func (j *JSON) Check(err error) {
	if err == nil || j.fault != nil {
		return
	}
	fault, ok := errors.AsType[*mdp.InputError](err)
	if !ok {
		fault = &mdp.InputError{Detail: err.Error()}
	}
	j.fault, j.src, j.pos = fault, nil, len(j.data)
}

// Failed reports whether there has been a fault.
func (j *JSON) Failed() bool { return j.fault != nil }

// End checks that nothing follows the value, and returns the first fault. A root names the
// field that the JSON was cut from, and then positions in it would mean nothing to the user.
func (j *JSON) End(root string) error {
	if j.Peek(); j.pos < len(j.data) {
		j.Expected("the end of the JSON")
	}
	switch {
	case j.ioErr != nil:
		return j.ioErr
	case j.fault == nil:
		return nil
	}
	path := root + j.path
	if root == "" && path != "" && path[0] == '.' {
		path = path[1:]
	}
	if root == "" && j.at > 0 {
		j.fault.Detail += fmt.Sprintf(" (byte %d)", j.at)
	}
	if path != "" {
		j.fault.Detail = path + ": " + j.fault.Detail
	}
	return j.fault
}

// Peek skips white space and returns the next byte, or 0 at the end.
func (j *JSON) Peek() byte {
	if j.pos < len(j.data) && j.data[j.pos] > ' ' {
		return j.data[j.pos]
	}
	return j.skipSpace()
}

func (j *JSON) skipSpace() byte {
	for {
		for i, c := range j.data[j.pos:] {
			if c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
				j.pos += i
				return c
			}
		}
		if j.pos = len(j.data); !j.fill() {
			return 0
		}
	}
}

// Ahead returns what comes next: at least n bytes, unless the stream ends first.
func (j *JSON) Ahead(n int) []byte {
	for j.Peek(); len(j.data)-j.pos < n; {
		if !j.fill() {
			break
		}
	}
	return j.data[j.pos:]
}

// Word reads the given text if it comes next.
func (j *JSON) Word(word string) bool {
	ahead := j.Ahead(len(word))
	if len(ahead) < len(word) || string(ahead[:len(word)]) != word {
		return false
	}
	j.pos += len(word)
	return true
}

// Expected records that something else was found in place of what.
func (j *JSON) Expected(what string) {
	const shown = 24
	found := j.Ahead(shown)
	if len(found) == 0 {
		j.Failf("the JSON ends where %s should be", what)
		return
	}
	found = found[:min(len(found), shown)]
	if found[0] == '[' {
		found = []byte("a list")
	} else if found[0] == '{' {
		found = []byte("an object")
	} else if end := bytes.IndexByte(found[1:], '"'); found[0] == '"' && end >= 0 {
		found = found[:end+2]
	} else if end := bytes.IndexAny(found[1:], ",]}\r\n"); end >= 0 {
		found = found[:end+1]
	}
	j.failHere("expected %s, found %s", what, bytes.ToValidUTF8(found, nil))
}

// failHere is Failf for a fault at the next byte.
func (j *JSON) failHere(format string, args ...any) {
	if j.fault == nil {
		j.at = j.position() + 1
	}
	j.Failf(format, args...)
}

// Float reads a number, which may be infinite but not NaN.
func (j *JSON) Float() float64 {
	start := j.pastSpace()
	value, end := Float(j.data, start, '.')
	if end == start || len(j.data)-end < margin || math.Abs(value) > math.MaxFloat64 {
		return j.unusualFloat()
	}
	j.pos = end
	return value
}

// margin is how much must follow a number to show that it has ended: "e-" and a digit would go on.
const margin = 3

func (j *JSON) unusualFloat() float64 {
	for j.Peek(); ; j.fill() {
		value, end := Float(j.data, j.pos, '.')
		switch {
		case len(j.data)-end < margin && j.src != nil:
			continue
		case end == j.pos:
			return j.infinity()
		case math.IsInf(value, 0):
			j.Expected("a number within the range of float64")
			return 0
		}
		j.pos = end
		return value
	}
}

func (j *JSON) infinity() float64 {
	switch {
	case j.Word("-Infinity") || j.Word(`"-Infinity"`) || j.Word(`"-Inf"`): // the last is R's
		return math.Inf(-1)
	case j.Word("Infinity") || j.Word(`"Infinity"`) || j.Word(`"Inf"`):
		return math.Inf(1)
	}
	j.Expected("a number")
	return 0
}

// pastSpace returns where a value begins in most JSON: here, or after one space.
func (j *JSON) pastSpace() int {
	if j.pos < len(j.data) && j.data[j.pos] == ' ' {
		return j.pos + 1
	}
	return j.pos
}

// Index reads the next value if it is plainly a small whole number.
func (j *JSON) Index() (int32, bool) {
	start := j.pastSpace()
	value, end := Digits(j.data, start)
	if end == start || end == len(j.data) || !endsNumber(j.data[end]) {
		return 0, false
	}
	j.pos = end
	return value, true
}

// Int reads a whole number, which may be written as 3.0.
func (j *JSON) Int() int64 {
	j.Peek()
	if value, ok := j.Index(); ok {
		return int64(value)
	}
	const longest = 64
	ahead := j.Ahead(longest)
	_, end := Float(ahead[:min(len(ahead), longest)], 0, '.')
	value, ok := Whole(ahead[:end], '.')
	if !ok {
		j.Expected("a whole number")
		return 0
	}
	j.pos += end
	return value
}

func endsNumber(c byte) bool { return c == ',' || c == ']' || c == '}' || c <= ' ' }

// Bool reads true or false, which may be written as 1 or 0.
func (j *JSON) Bool() bool {
	switch c := j.Peek(); {
	case c == 'f' && j.Word("false"):
		return false
	case c == 't' && j.Word("true"):
		return true
	case c == '0' || c == '1':
		if value := j.Float(); value == 0 || value == 1 {
			return value == 1
		}
		j.Failf("expected true or false, found a number other than 0 or 1")
	}
	j.Expected("true or false")
	return false
}

// Text reads a string.
func (j *JSON) Text() string { return string(j.Bytes()) }

// Bytes reads a string. The result is valid until the next read.
func (j *JSON) Bytes() []byte {
	if j.Peek() != '"' {
		j.Expected("a string")
		return nil
	}
	rest := j.data[j.pos+1:]
	for i, c := range rest {
		if !plain[c] {
			if c != '"' {
				break
			}
			j.pos += i + 2
			return rest[:i]
		}
	}
	return j.unusualString()
}

// plain marks the bytes that stand for themselves in a string.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// unusualString reads a string that has escapes or characters beyond ASCII, or leaves the window.
func (j *JSON) unusualString() []byte {
	n := 1
	for {
		if j.pos+n >= len(j.data) {
			if !j.fill() {
				j.Failf("the JSON ends inside a string")
				return nil
			}
			continue
		}
		if c := j.data[j.pos+n]; c == '"' {
			break
		} else if c == '\\' {
			n++
		}
		n++
	}
	quoted := j.data[j.pos : j.pos+n+1]
	var value string
	if !utf8.Valid(quoted) {
		j.failHere("a string is not UTF-8")
	} else if err := json.Unmarshal(quoted, &value); err != nil {
		j.failHere("%v", err)
	} else {
		j.pos += len(quoted)
	}
	return []byte(value)
}
