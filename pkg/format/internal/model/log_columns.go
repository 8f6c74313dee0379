package model

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/npy"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// kindSoFar returns the field kind as JSON, or "" if it has not come yet.
func (d *Document) kindSoFar() string {
	if kind := d.query["kind"]; kind != nil {
		return string(kind)
	}
	return string(d.fields["kind"])
}

// noteKind follows the reading of the field kind, which decides what a table's headers mean.
func (d *Document) noteKind() { d.isLog = d.kindSoFar() == `"log"` }

// suits reports whether a table of outcomes, or else a log, may have the column c.
func (c column) suits(log bool) bool {
	if log {
		return c != probColumn
	}
	return c != episodeColumn && c != countColumn
}

// required returns how many of the first columns the table must have.
func (r *rows) required() int {
	if *r.isLog {
		return int(actionColumn) + 1
	}
	return requiredColumns
}

var doneName = lazy.Regexp(`^(is)?(done|termina)`)

// nearMisses match, once squeezed, headers that were probably meant for a column whose absence changes the answer.
var nearMisses = []struct {
	column
	pattern func() *regexp.Regexp
}{
	{rewardColumn, lazy.Regexp(`^rew`)}, {nextColumn, lazy.Regexp(`^ne?xts`)},
	{doneColumn, doneName}, {countColumn, lazy.Regexp(`^(counts|freq|frequency)$`)},
}

// checkLogHeaders lets a log have columns that are not read, as people's records do, but not in place of one that matters.
func (r *rows) checkLogHeaders() error {
	for header := range strings.SplitSeq(r.own.ignore, "+") {
		if header != "" && featureOf(r.ignored, header) < 0 {
			return mdp.Invalidf("columns: there is no column %.80q to ignore; join several with +, which in a URL is %%2B", header)
		}
	}
	if r.own.truncated != "" && !slices.ContainsFunc(r.ignored, r.own.namesCut) {
		return mdp.Invalidf("the column %.80q, which columns names for truncated, is missing or has another use", r.own.truncated)
	}
	for _, near := range nearMisses {
		i := slices.IndexFunc(r.ignored, func(header string) bool {
			return near.pattern().MatchString(squeeze(header)) && !r.own.ignores(header) && !r.own.namesCut(header)
		})
		cellsTell := near.column == doneColumn && r.found[episodeColumn] != "" // see witness
		if name := columnNames[near.column]; i >= 0 && r.found[near.column] == "" && !cellsTell {
			return mdp.Invalidf("unknown column %.80q; if it is the log's %s, give columns=%[2]s:%.80[1]s, and if not, columns=%[3]s", r.ignored[i], name, r.ignoring(r.ignored[i]))
		}
	}
	return nil
}

// readOptional reads a label that a log may leave out, as null, NaN or "".
func (r *rows) readOptional(codes *dictionary, j *text.JSON) int32 {
	if *r.isLog && (isEmpty(j) || j.Peek() == '"' && j.Word(`""`)) {
		return mdp.Unrecorded
	}
	return codes.read(j)
}

// readValue reads a reward or a feature, which a log's row may leave out together with its action.
func (r *rows) readValue(j *text.JSON) float64 {
	if *r.isLog && isEmpty(j) {
		return math.NaN()
	}
	return j.Float()
}

// optionalLabels is labelReader for a log, in which NaN and "" stand for a label that is left out.
func optionalLabels(a *npy.Array, codes *dictionary) func(block []int32) error {
	if a.IsFloat() {
		return converted(a, "a whole number or NaN", func(x float64) (int32, bool) {
			if math.IsNaN(x) {
				return mdp.Unrecorded, true
			}
			return codes.id(int64(x)), x == math.Trunc(x) && math.Abs(x) < 1<<63
		})
	}
	read := labelReader(a, codes)
	return func(block []int32) error {
		err := read(block)
		if empty, ok := codes.known(nil); ok {
			for i, code := range block {
				if code == empty {
					block[i] = mdp.Unrecorded
				}
			}
		}
		return err
	}
}

// readLooseColumn reads a list that is not a field. Only a log takes its columns beside its fields, and kind may come later.
func (d *Document) readLooseColumn(j *text.JSON, header string) {
	if d.rows == nil {
		d.newRows("transitions")
	}
	d.readWhenKnown(j, text.Shorten([]byte(header)), d.isLog && d.rows.column(header) != noColumn, func(j *text.JSON) {
		if d.isLog {
			d.rows.readColumn(j, header)
		} else {
			refuseField(j, header)
		}
	})
}

// isGap reports whether a cell is what R, NumPy, a spreadsheet or a database writes for a missing value.
func isGap(cell string) bool {
	return slices.Contains([]string{"NA", "<NA>", "#N/A", "NaN", "nan", "NULL", "null", `\N`}, cell)
}

// leaveOut marks an empty cell of a log, and reports whether its column may have one.
func (r *row) leaveOut(c column) bool {
	switch {
	case c == actionColumn:
		r.action = mdp.Unrecorded
	case c == nextColumn:
		r.next = mdp.Unrecorded
	case c == rewardColumn || c == costColumn:
		r.reward = math.NaN()
	case c >= featureColumn:
		r.features[c-featureColumn] = math.NaN()
	default:
		return false
	}
	return true
}
