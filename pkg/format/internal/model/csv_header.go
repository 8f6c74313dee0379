package model

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/input"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// maxTitleLines is how many lines may come before a CSV's header.
const maxTitleLines = 100

// csvLayout is what the start of a CSV says about the rest.
type csvLayout struct {
	header  string   // which comes again in files that were joined or appended to
	columns []column // by position; noColumn for one that is ignored
	names   []string // of the columns that follow the shift
	joined  []joinedColumn
	watched []int // by witness: its position
	shift   int   // the columns that come before the first with a header
	text.Numbers
}

// findHeader reads up to and including the header, and sets the separator.
func findHeader(c *text.CSV, r *rows) (*csvLayout, error) {
	const longestHeader = 4 << 10
	nearest := nameColumns.Invalidf("the body is not JSON, an .npz, or a CSV with the columns state, action, next_state and prob in its first %d lines; %s",
		maxTitleLines, readAsLog.Text)
	if *r.isLog {
		nearest = nameColumns.Invalidf("the log has no header with the columns state and action in its first %d lines", maxTitleLines)
	}
	best := 1
	for line, number := c.Line(); number > 0 && number <= maxTitleLines; line, number = c.Line() {
		if len(line) > longestHeader {
			continue
		}
		for _, c.Separator = range []byte(",;\t| ") {
			names := text.Split(bytes.TrimLeft(line, "# "), c.Separator)
			names, joined := r.join(names)
			required := 0
			for _, name := range names {
				if c := r.column(name); c != noColumn && int(c) < requiredColumns {
					required++
				}
			}
			if required <= best {
				continue
			}
			columns, err := r.claimAll(names)
			if err == nil && c.Separator == ' ' && len(r.ignored) > 0 { // a title's words
				continue
			} else if err == nil {
				return newLayout(string(line), names, columns, joined), nil
			}
			if !*r.isLog && !strings.Contains(err.Error(), readAsLog.Text) && !slices.ContainsFunc(names, func(name string) bool { return r.column(name) == probColumn }) {
				err = readAsLog.Invalidf("there is no column prob; %v", err)
			}
			best, nearest = min(required, r.required()-1), input.Rephrase(err, fmt.Sprint("line ", number, ": %v"))
			if required >= r.required() && c.Separator != ' ' { // with spaces it may yet be a title's words
				return nil, nearest
			}
		}
	}
	return nil, nearest
}

// indexName matches what pandas, R and people call a leading column of row numbers, once squeezed.
var indexName = lazy.Regexp(`^(|unnamed\d+|index|level0|row|id|x|\d)$`)

// noteName matches a column of remarks for people. Any other unknown column may be a misspelling.
var noteName = lazy.Regexp(`^(note|comment|remark|description)s?$`)

func isRemark(header string) bool { return noteName().MatchString(squeeze(header)) }

// claimAll returns the columns under a header, up to the last that has a name.
func (r *rows) claimAll(names []string) (columns []column, err error) {
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	r.found, r.ignored = headers{}, nil
	clear(r.featureFound)
	for _, name := range names {
		c, leading := r.column(name), r.found == headers{}
		switch {
		case c == noColumn && !r.own.ignores(name) && !r.own.namesCut(name) && (isRemark(name) || leading && indexName().MatchString(squeeze(name))):
		case name == "":
			c = blankColumn
		default:
			if c, err = r.claim(name); err != nil {
				return nil, err
			}
		}
		columns = append(columns, c)
	}
	if k := slices.Index(r.featureFound, ""); k >= 0 && *r.isLog {
		return nil, mdp.Invalidf("features: there is no column %.80q", r.featureNames[k])
	}
	return columns, r.checkHeaders()
}

// blankColumn has no name and must hold nothing.
const blankColumn column = -2

// inspect looks ahead for row names without a header, as R writes them, and for the decimal mark.
func (l *csvLayout) inspect(c *text.CSV) {
	if first := c.Preview(); first.Record() && first.Quoted() && c.Separator != ',' {
		fields := 0
		for !first.Ended() && len(first.Field()) > 0 {
			fields++
		}
		if fields == len(l.columns)+1 {
			l.columns, l.shift = slices.Insert(l.columns, 0, noColumn), 1
		}
	}
	l.Separator = c.Separator
	for ahead := c.Preview(); l.Point == 0 && ahead.Record(); {
		ahead.SkipComment()
		for i := 0; !ahead.Ended(); i++ {
			if field := ahead.Field(); i < len(l.columns) && (probColumn <= l.columns[i] && l.columns[i] <= costColumn || l.columns[i] >= featureColumn) {
				l.Learn(field)
			}
		}
	}
}

// firstCells looks ahead at the first records' cells at a position, with any white space round them.
func (l *csvLayout) firstCells(c *text.CSV, position int) iter.Seq[[]byte] {
	const enough = 1 << 13
	return func(yield func([]byte) bool) {
		for ahead, n := c.Preview(), 0; n < enough && ahead.Record(); n++ {
			_ = ahead.SkipComment() || ahead.SkipLine(l.header)
			for i := 0; !ahead.Ended(); i++ {
				if cell := ahead.Untrimmed(); i == position && len(cell) > 0 && !yield(cell) {
					return
				}
			}
		}
	}
}
