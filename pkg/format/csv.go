package format

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// maxTitleLines is how many lines may come before a CSV's header.
const maxTitleLines = 100

func readCSV(d *document, r *bufio.Reader, _ map[string]string) error {
	c := text.NewCSV(asText(r))
	layout, err := findHeader(c)
	if err != nil {
		return cmp.Or(c.Err(), err)
	}
	layout.inspect(c)
	d.implied, d.rows = "tabular", newRows(d.limits, "the CSV")
	if err := d.declare("transitions"); err != nil {
		return err
	}
	return text.Records(c, rowSinks(d.rows, func(s *rowSink) csvRows { return csvRows{s, layout} }))
}

// csvLayout is what the start of a CSV says about the rest.
type csvLayout struct {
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
				return &csvLayout{columns: columns}, nil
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

// csvRows reads records as rows.
type csvRows struct {
	*rowSink
	layout *csvLayout
}

func (s csvRows) Keep(lines int) {
	s.push(&s.held)
	s.lines.Push(int32(lines))
}

// Read takes the quick way for each field that is a plain number, and readCell for any other.
func (s csvRows) Read(c *text.CSV) (blank bool, err error) {
	if c.SkipComment() {
		return true, nil
	}
	r, point := &s.held, s.layout.Quick()
	*r = row{step: mdp.EveryStep}
	blank = true
	for _, col := range s.layout.columns {
		var quick bool
		switch col {
		case stateColumn:
			r.state, quick = c.Index()
		case actionColumn:
			r.action, quick = c.Index()
		case nextColumn:
			r.next, quick = c.Index()
		case probColumn:
			r.prob, quick = c.Float(point)
		case rewardColumn:
			r.reward, quick = c.Float(point)
		case stepColumn:
			r.step, quick = c.Index()
		}
		if quick {
			blank = false
			continue
		}
		cut, cell := c.Ended(), c.Field()
		blank = blank && (len(cell) == 0 || col == noColumn)
		if fault := s.readCell(col, cell); fault != nil && err == nil {
			if err = fault; cut {
				err = fmt.Errorf("the line ends before the column %s; the header has %d columns, separated by %q",
					columnNames[col], len(s.layout.columns), string(c.Separator))
			}
		}
	}
	for !c.Ended() {
		if cell := c.Field(); len(cell) > 0 {
			blank, err = false, s.layout.strayCell(cell)
		}
	}
	switch {
	case blank:
		return true, nil
	case err == nil && r.prob < 0:
		err = fmt.Errorf("prob: the probability %v is negative", r.prob)
	}
	return false, err
}

func (l *csvLayout) strayCell(cell []byte) error {
	return fmt.Errorf(`%q is in a column that has no header; a cell with %q in it needs double quotes, `+
		`and a first column of row numbers needs a header such as "row"`, text.Shorten(cell), string(l.Separator))
}

func (s csvRows) readCell(col column, cell []byte) (err error) {
	r := &s.held
	switch col {
	case noColumn:
		return nil
	case blankColumn:
		if len(cell) > 0 {
			return s.layout.strayCell(cell)
		}
		return nil
	case stateColumn:
		r.state, err = s.label(s.states, cell)
	case actionColumn:
		r.action, err = s.label(s.actions, cell)
	case nextColumn:
		r.next, err = s.label(s.states, cell)
	case probColumn:
		r.prob, err = s.layout.Parse(cell)
	case rewardColumn:
		r.reward, err = s.layout.Parse(cell)
	case doneColumn:
		r.done, err = s.layout.flag(cell)
	case stepColumn:
		r.step, err = s.layout.step(cell)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", columnNames[col], err)
	}
	return nil
}

func (s csvRows) label(codes *dictionary, cell []byte) (int32, error) {
	if code, ok := codes.known(cell); ok {
		return code, nil
	}
	switch {
	case len(cell) == 0:
		return 0, errors.New("the cell is empty")
	case !utf8.Valid(cell):
		return 0, fmt.Errorf("%q is not UTF-8; save the file as CSV UTF-8", text.Shorten(cell))
	}
	return codes.text(cell, cmp.Or(s.layout.Point, '.')), nil
}

var flagWords = map[string]bool{
	"": false, "false": false, "f": false, "no": false, "n": false, "falsch": false, "faux": false, "falso": false,
	"true": true, "t": true, "yes": true, "y": true, "wahr": true, "vrai": true, "verdadero": true,
}

func (l *csvLayout) flag(cell []byte) (bool, error) {
	switch string(cell) {
	case "False", "false", "FALSE", "0":
		return false, nil
	case "True", "true", "TRUE", "1":
		return true, nil
	}
	if value, ok := flagWords[strings.ToLower(string(cell))]; ok {
		return value, nil
	}
	if x, err := l.Parse(cell); err == nil && (x == 0 || x == 1) {
		return x == 1, nil
	}
	return false, fmt.Errorf("expected true or false, found %q", text.Shorten(cell))
}

func (l *csvLayout) step(cell []byte) (int32, error) {
	switch string(cell) {
	case "", "NA", "NaN", "nan", "<NA>":
		return mdp.EveryStep, nil
	}
	x, err := l.Parse(cell)
	if step, ok := toStep(x); err == nil && ok && !math.IsNaN(x) {
		return step, nil
	}
	return 0, fmt.Errorf("expected a step from 0, or nothing for every step, found %q", text.Shorten(cell))
}
