package reply

import (
	"io"
	"strings"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// writeCSV writes one line for each entry: its label on each axis, then its value.
func writeCSV(w io.Writer, t *infer.Table) error {
	if t.Fields != nil {
		return writeRecords(w, t)
	}
	var head []byte
	shape, lineBytes := shapeOf(t), labelBytes(t.Of)
	columns := make([]mdp.Labels, len(shape))
	for k, axis := range t.Axes {
		head = append(append(head, csvLabels(mdp.Labels{Count: 1, Names: []string{axis.Name}}).Names[0]...), ',')
		columns[k] = csvLabels(axis.Labels)
		lineBytes += labelBytes(&axis.Labels)
	}
	entry := csvEntry(t.Of)
	return writeCells(w, append(head, "value\n"...), len(t.Data), lineBytes, func(dst []byte, lo, hi int) []byte {
		// A line's labels differ from the last line's only from the axis that has moved.
		var labels []byte
		at, moved, starts := positionOf(lo, shape), 0, make([]int, len(shape)+1)
		for _, x := range t.Data[lo:hi] {
			for k := moved; k < len(shape); k++ {
				labels = append(appendCell(labels[:starts[k]], &columns[k], at[k]), ',')
				starts[k+1] = len(labels)
			}
			dst = append(entry(append(dst, labels...), x), '\n')
			moved = max(0, len(shape)-1-at.advance(shape))
		}
		return dst
	})
}

// writeRecords writes one line for each row of a table of records.
func writeRecords(w io.Writer, t *infer.Table) error {
	head, lineBytes := strings.Join(csvLabels(t.Axes[1].Labels).Names, ",")+"\n", 0
	entries := make([]func([]byte, float64) []byte, len(t.Fields))
	for k, labels := range t.Fields {
		entries[k], lineBytes = csvEntry(labels), lineBytes+labelBytes(labels)
	}
	return writeCells(w, []byte(head), t.Axes[0].Labels.Count, lineBytes, func(dst []byte, lo, hi int) []byte {
		for row := lo; row < hi; row++ {
			for k, entry := range entries {
				dst = append(entry(dst, t.Data[row*len(entries)+k]), ',')
			}
			dst[len(dst)-1] = '\n'
		}
		return dst
	})
}

func csvEntry(actions *mdp.Labels) func(dst []byte, x float64) []byte {
	if actions == nil {
		return text.AppendDecimal
	}
	cells := csvLabels(*actions)
	return func(dst []byte, index float64) []byte {
		if index < 0 {
			return dst
		}
		return appendCell(dst, &cells, int(index))
	}
}

// appendCell appends member i of what csvLabels returned.
func appendCell(dst []byte, cells *mdp.Labels, i int) []byte {
	if cells.Names != nil {
		return append(dst, cells.Names[i]...)
	}
	return appendLabel(dst, cells, i)
}

// csvLabels returns labels whose names are ready to be cells. An apostrophe, a spreadsheet's own mark
// for text, goes before any name that needs it.
func csvLabels(l mdp.Labels) mdp.Labels {
	if l.Names == nil || l.Reals != nil {
		return l
	}
	cells := make([]string, l.Count)
	for i, name := range l.Names {
		if changesInSpreadsheet(name) {
			name = "'" + name
		}
		if strings.ContainsAny(name, ",\"\r\n") || name != strings.TrimSpace(name) {
			name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		cells[i] = name
	}
	return mdp.Labels{Count: l.Count, Names: cells}
}

var (
	formulaOrNumber = lazy.Regexp(`^(\s*[-=+@＝＋－＠]|[\t\r\n']|\d[-\d/:.,%eE+]*$)`)
	plainNumber     = lazy.Regexp(`^(0|-?[1-9]\d{0,8})(\.\d{0,5}[1-9])?$`)
)

// changesInSpreadsheet reports whether a name would run as a formula, or turn into a date or another
// number, as 1-2 and 007 do.
func changesInSpreadsheet(name string) bool {
	if name != "" && 'A' <= name[0] && name[0] <= 'z' { // most names, and none of those
		return false
	}
	return formulaOrNumber().MatchString(name) && !plainNumber().MatchString(name)
}
