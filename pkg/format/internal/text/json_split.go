package text

import (
	"bytes"
	"encoding/binary"
)

// ItemSink collects the items of a long list or object that one core reads.
type ItemSink interface {
	Sink
	// Read reads one item and holds it. It may have been started in the wrong place.
	Read(j *JSON)
	// Keep adds the item that was read last.
	Keep()
}

// worthSplitting reports whether a list that began at start has proved long, and its items short.
func (j *JSON) worthSplitting(start int64, items int) bool {
	const long, short = 64 << 10, fullWindow / 8
	read := j.position() - start
	return j.splittable() && read >= long && read <= short*int64(items)
}

// SplitItems reads the items in the window, each with its comma, on as many cores as there are
// sinks. It returns how many it kept. closers are the brackets that usually end an item.
func SplitItems[S ItemSink](j *JSON, sinks []S, closers string) int {
	boundary := func(data []byte) int { return afterItem(data, closers+",") }
	return split(&j.window, sinks, boundary, func(sink S, from, to int) (end, count int) {
		piece, items := &JSON{window: window{data: j.data, pos: from}, depth: j.depth}, ItemSink(sink)
		for end = from; end < to; end, count = piece.pos, count+1 {
			items.Read(piece)
			if next := piece.pos; (next == len(piece.data) || piece.data[next] != ',') && piece.Peek() != ',' {
				break
			}
			piece.pos++
			items.Keep()
		}
		return end, count
	})
}

// afterItem returns the position after the first ending in data, which may have white space in it,
// or else data's length.
func afterItem(data []byte, ending string) int {
	for start := 0; start < len(data); {
		start += after(data[start:], ending[0])
		rest, matched := data[start:], 1
		for ; matched < len(ending); matched, rest = matched+1, rest[1:] {
			if rest = bytes.TrimLeft(rest, " \t\r\n"); len(rest) == 0 || rest[0] != ending[matched] {
				break
			}
		}
		if matched == len(ending) {
			return len(data) - len(rest)
		}
	}
	return len(data)
}

// Floats reads a list of numbers and appends them to dst. It is for a sink: a fault has no path.
func (j *JSON) Floats(dst []float64) []float64 {
	for more := j.open('[', "a list"); more; more = j.more(']') {
		dst = append(append(dst, make([]float64, j.skipZeros())...), j.Float())
	}
	return dst
}

// skipZeros moves past zeros, each with its comma, and counts them. Most of a dense P is zeros.
func (j *JSON) skipZeros() (zeros int) {
	const (
		short = '0' | ','<<8
		long  = '0' | '.'<<8 | short<<16
	)
	data, pos := j.data, j.pos
	for ; pos+8 <= len(data); zeros++ {
		switch word := binary.LittleEndian.Uint64(data[pos:]); {
		case word&(1<<40-1) == ' '|long<<8:
			pos += len(" 0.0,")
		case word&(1<<32-1) == long:
			pos += len("0.0,")
		case word&(1<<24-1) == ' '|short<<8:
			pos += len(" 0,")
		case word&(1<<16-1) == short:
			pos += len("0,")
		default:
			j.pos = pos
			return zeros
		}
	}
	j.pos = pos
	return zeros
}
