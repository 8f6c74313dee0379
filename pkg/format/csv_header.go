package format

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// maxTitleLines is how many lines may come before a CSV's header.
const maxTitleLines = 100

// csvLayout is what the start of a CSV says about the rest.
type csvLayout struct {
	header  string   // which comes again in files that were joined or appended to
	columns []column // by position; noColumn for one that is ignored
	text.Numbers
}

// findHeader reads up to and including the header, and sets the separator.
func findHeader(c *text.CSV) (*csvLayout, error) {
	const longestHeader = 4 << 10
	nearest := mdp.Invalidf("the body is not JSON, an .npz, or a CSV with the columns state, action, next_state and prob in its first %d lines", maxTitleLines)
	best := 1
	for line, number := c.Line(); number > 0 && number <= maxTitleLines; line, number = c.Line() {
		if len(line) > longestHeader {
			continue
		}
		for _, c.Separator = range []byte(",;\t| ") {
			names := text.Split(bytes.TrimLeft(line, "# "), c.Separator)
			columns, required := make([]column, len(names)), 0
			for i, name := range names {
				if columns[i] = headerColumn(name); columns[i] != noColumn && int(columns[i]) < requiredColumns {
					required++
				}
			}
			if required <= best {
				continue
			}
			columns, err := checkHeader(names, columns)
			if err == nil {
				return &csvLayout{header: string(line), columns: columns}, nil
			}
			best, nearest = min(required, requiredColumns-1), mdp.Invalidf("line %d: %v", number, err)
			if required >= requiredColumns && c.Separator != ' ' { // with spaces it may yet be a title's words
				return nil, nearest
			}
		}
	}
	return nil, nearest
}

// headerNames are the spellings of each column, without case, spaces or punctuation.
var headerNames = map[string]column{
	"state": stateColumn, "action": actionColumn, "nextstate": nextColumn, "prob": probColumn, "probability": probColumn,
	"reward": rewardColumn, "done": doneColumn, "terminated": doneColumn, "t": stepColumn,
}

func squeeze(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func headerColumn(name string) column {
	if c, ok := headerNames[squeeze(name)]; ok {
		return c
	}
	return noColumn
}

// indexName matches what pandas, R and people call a leading column of row numbers, once squeezed.
var indexName = lazy.Regexp(`^(|unnamed\d+|index|level0|row|id|x|\d)$`)

// noteName matches a column of remarks for people. Any other unknown column may be a misspelling.
var noteName = lazy.Regexp(`^(note|comment|remark|description)s?$`)

// checkHeader returns the columns up to the last that has a name.
func checkHeader(names []string, columns []column) ([]column, error) {
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	columns = columns[:len(names)]
	leading := true
	for i, c := range columns {
		leading = leading && c == noColumn
		switch {
		case c != noColumn && slices.Index(columns, c) < i:
			return nil, fmt.Errorf("the column %s is given twice", columnNames[c])
		case noteName().MatchString(squeeze(names[i])):
		case c == noColumn && !leading && names[i] == "":
			columns[i] = blankColumn
		case c == noColumn && (!leading || !indexName().MatchString(squeeze(names[i]))):
			return nil, fmt.Errorf("unknown column %.80q; the columns are %s", names[i], strings.Join(columnNames, ", "))
		}
	}
	for c := range column(requiredColumns) {
		if !slices.Contains(columns, c) {
			return nil, fmt.Errorf("the column %s is missing", columnNames[c])
		}
	}
	return columns, nil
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
			l.columns = slices.Insert(l.columns, 0, noColumn)
		}
	}
	l.Separator = c.Separator
	for ahead := c.Preview(); l.Point == 0 && ahead.Record(); {
		ahead.SkipComment()
		for i := 0; !ahead.Ended(); i++ {
			if field := ahead.Field(); i < len(l.columns) && (l.columns[i] == probColumn || l.columns[i] == rewardColumn) {
				l.Learn(field)
			}
		}
	}
}
