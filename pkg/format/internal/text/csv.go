package text

import (
	"bytes"
	"cmp"
	"io"
	"math"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// CSV reads delimited text, field by field. Lines may end in LF, CRLF or CR, and white space round
// a field is dropped. A space as the separator stands for any number of them.
type CSV struct {
	window
	Separator byte

	line    int  // how many lines have ended
	ended   bool // the record has no more fields
	partial bool // more may follow the window, though it has no source
	short   bool // the record ran past the window
	open    bool // the stream ended inside quotes
	scratch []byte
}

// NewCSV reads from a stream. Its Separator must be set before any field is read.
func NewCSV(r io.Reader) *CSV { return &CSV{window: window{src: r}} }

// Split returns the fields of one line.
func Split(line []byte, separator byte) (fields []string) {
	for c := (CSV{window: window{data: line}, Separator: separator}); !c.ended; {
		fields = append(fields, string(c.Field()))
	}
	return fields
}

// Err returns the stream's error, if it had one.
func (c *CSV) Err() error { return c.ioErr }

// Line reads the next line whatever it holds, and returns it with its number, which is 0 at the end.
func (c *CSV) Line() (line []byte, number int) {
	for {
		rest := c.data[c.pos:]
		n := bytes.IndexAny(rest, "\r\n")
		if c.src != nil && (n < 0 || n+len("\r\r\n") > len(rest)) {
			c.fill()
			continue
		}
		if len(rest) == 0 {
			return nil, 0
		}
		if n < 0 {
			n = len(rest)
		}
		c.endField(c.pos + n)
		return rest[:n], c.line
	}
}

// Preview returns a reader of the coming records, as many as fit a full window, without reading them.
func (c *CSV) Preview() *CSV {
	for c.src != nil && cap(c.data) < fullWindow {
		c.fill()
	}
	ahead := c.data[c.pos:]
	if c.src != nil {
		ahead = ahead[:bytes.LastIndexAny(ahead, "\r\n")+1]
	}
	return &CSV{window: window{data: ahead}, Separator: c.Separator}
}

// Record starts the next record, and reports whether there is one.
func (c *CSV) Record() bool {
	c.ended, c.short = false, false
	return c.pos < len(c.data) || c.fill()
}

// Ended reports whether the record has no more fields.
func (c *CSV) Ended() bool { return c.ended }

// Quoted reports whether the next field begins with a quote.
func (c *CSV) Quoted() bool { return !c.ended && c.pos < len(c.data) && c.data[c.pos] == '"' }

// SkipComment reads the record if it is a comment, and reports whether it was. A comment begins with
// # and has a space next or no separator, so that "#1" may still be a name.
func (c *CSV) SkipComment() bool {
	line := c.data[c.pos:]
	if len(line) == 0 || line[0] != '#' {
		return false
	}
	if n := bytes.IndexAny(line, "\r\n"); n >= 0 {
		line = line[:n]
	}
	if !bytes.HasPrefix(bytes.TrimLeft(line, "#"), []byte{' '}) && bytes.IndexByte(line, c.Separator) >= 0 {
		return false
	}
	c.endField(c.pos + len(line))
	return true
}

// SkipLine reads the record if it is just the given line, and reports whether it was.
func (c *CSV) SkipLine(line string) bool {
	end := c.pos + len(line)
	if end >= len(c.data) || c.data[end] != '\n' && c.data[end] != '\r' || string(c.data[c.pos:end]) != line {
		return false
	}
	c.endField(end)
	return true
}

// Index reads the next field if it is just a small whole number.
func (c *CSV) Index() (int32, bool) {
	value, end := Digits(c.data, c.pos)
	return value, c.take(end)
}

// Float reads the next field if it is just a number with the given decimal mark.
func (c *CSV) Float(point byte) (float64, bool) {
	value, end := Float(c.data, c.pos, point)
	return value, math.Abs(value) <= math.MaxFloat64 && c.take(end)
}

// take moves past the next field if it is not empty and ends at end.
func (c *CSV) take(end int) bool {
	if c.ended || end == c.pos || end == len(c.data) {
		return false
	}
	switch b := c.data[end]; {
	case b == c.Separator && b != ' ':
		c.pos = end + 1
	case b == '\n' || b == '\r' || b == c.Separator:
		c.endField(end)
	default:
		return false
	}
	return true
}

// Field reads the next field, which is empty past the record's end. It is valid until the next read.
func (c *CSV) Field() []byte { return bytes.TrimSpace(c.Untrimmed()) }

// Untrimmed is Field, but keeps the white space round the field, or inside its quotes.
func (c *CSV) Untrimmed() []byte {
	if c.ended {
		return nil
	}
	from, start := c.pos, c.skipSpaces(c.pos)
	if start < len(c.data) && c.data[start] == '"' {
		return c.quoted(start + 1)
	}
	end := c.fieldEnd(start)
	c.endField(end)
	return c.data[from:end]
}

func (c *CSV) skipSpaces(i int) int {
	for i < len(c.data) && c.data[i] == ' ' {
		i++
	}
	return i
}

func (c *CSV) fieldEnd(i int) int {
	for k, b := range c.data[i:] {
		if b == c.Separator || b == '\n' || b == '\r' {
			return i + k
		}
	}
	return len(c.data)
}

// quoted reads a field from just inside its opening quote. Two quotes in it stand for one.
func (c *CSV) quoted(i int) []byte {
	c.scratch = c.scratch[:0]
	for {
		n := bytes.IndexByte(c.data[i:], '"')
		if n < 0 {
			c.open = c.src == nil
			c.endField(len(c.data))
			return nil
		}
		c.scratch, i = append(c.scratch, c.data[i:i+n]...), i+n+1
		if i == len(c.data) || c.data[i] != '"' {
			break
		}
		c.scratch, i = append(c.scratch, '"'), i+1
	}
	end := c.fieldEnd(i)
	c.line += bytes.Count(c.scratch, []byte{'\n'})
	c.endField(end)
	return append(c.scratch, c.data[i:end]...)
}

// endField moves past the separator or line end at data[i].
func (c *CSV) endField(i int) {
	rest := c.data[i:]
	if len(rest) > 0 && rest[0] == c.Separator {
		if c.pos = i + 1; c.Separator == ' ' {
			c.pos = c.skipSpaces(c.pos)
		}
		return
	}
	width := min(1, len(rest))
	if width == 0 || rest[0] == '\r' {
		c.short = len(rest) < len("\r\r\n") && (c.src != nil || c.partial)
		for _, ending := range [...]string{"\r\n", "\r\r\n"} { // Python on Windows may double the CR
			if len(rest) >= len(ending) && string(rest[:len(ending)]) == ending {
				width = len(ending)
			}
		}
	}
	c.pos, c.ended, c.line = i+width, true, c.line+1
}

// RecordSink collects the records of a CSV.
type RecordSink interface {
	Sink
	// Read reads one record to its end, whatever is wrong with it, and holds it. A blank one is not kept.
	Read(c *CSV) (blank bool, err error)
	// Keep adds the record that was read last, which ended so many lines after the one before.
	Keep(lines int)
}

// Records reads the remaining records, on as many cores as there are sinks. All of them end up
// settled in order. The first record's lines are counted from the start of the stream.
func Records[S RecordSink](c *CSV, sinks []S) error {
	main := sinks[0]
	for kept := 0; c.Record(); {
		start, line := c.pos, c.line
		blank, err := main.Read(c)
		switch {
		case c.short:
			c.pos, c.line = start, line
			c.fill()
		case c.open:
			return cmp.Or(c.ioErr, mdp.Invalidf("line %d: a quotation mark is never closed", line+1))
		case err != nil:
			return cmp.Or(c.ioErr, mdp.Invalidf("line %d: %v", line+1, err))
		case !blank:
			if main.Keep(c.line - kept); c.splittable() {
				main.Settle(true)
				splitRecords(c, sinks)
			}
			kept = c.line
		}
	}
	main.Settle(true)
	return c.ioErr
}

func splitRecords[S RecordSink](c *CSV, sinks []S) {
	afterLine := func(data []byte) int { return after(data, '\n') }
	c.line += split(&c.window, sinks, afterLine, func(sink S, from, to int) (end, lines int) {
		piece := &CSV{window: window{data: c.data, pos: from}, Separator: c.Separator, partial: true}
		for end = from; end < to && piece.Record(); {
			blank, err := sink.Read(piece)
			if err != nil || piece.short {
				break
			}
			if !blank {
				sink.Keep(piece.line - lines)
				end, lines = piece.pos, piece.line
			}
		}
		return end, lines
	})
}
