package model

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/input"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

func readCSV(d *Document, r *bufio.Reader) error {
	c := text.NewCSV(input.AsText(r))
	layout, err := findHeader(c, d.newRows("the CSV"))
	if err != nil {
		return cmp.Or(c.Err(), err)
	}
	layout.inspect(c)
	d.implied = "tabular"
	if err := d.declare("transitions"); err != nil {
		return err
	}
	if d.isLog {
		return layout.readLog(c, d.rows)
	}
	return text.Records(c, rowSinks(d.rows, func(s *rowSink) csvRows { return csvRows{s, layout} }))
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
	if c.SkipComment() || c.SkipLine(s.layout.header) {
		return true, nil
	}
	r, point := &s.held, s.layout.Quick()
	*r = row{step: mdp.EveryStep, features: r.features}
	blank = true
	for i, col := range s.layout.columns {
		var quick bool
		switch col {
		case stateColumn:
			r.state, quick = c.Index()
		case actionColumn:
			r.action, quick = c.Index()
		case nextColumn:
			r.next, quick = c.Index()
		case episodeColumn:
			r.episode, quick = c.Index()
		case probColumn, countColumn:
			r.prob, quick = c.Float(point)
		case rewardColumn, costColumn:
			r.reward, quick = c.Float(point)
		case stepColumn:
			if s.episodic {
				r.moment, quick = c.Float(point)
			} else {
				r.step, quick = c.Index()
			}
		case watchedColumn:
			if s.clues[i].value, quick = c.Float(point); quick {
				s.clues[i].kind = numberClue
				continue
			}
		default:
			if col >= featureColumn {
				r.features[col-featureColumn], quick = c.Float(point)
			}
		}
		if quick {
			blank = false
			continue
		}
		cut, cell := c.Ended(), c.Field()
		blank = blank && (len(cell) == 0 || col == noColumn || col == watchedColumn)
		if col == watchedColumn {
			s.clues[i] = clueOfText(cell, &s.layout.Numbers)
		} else if col == partColumn {
			s.keepPart(i, cell)
		} else if fault := s.readCell(col, cell); fault != nil && err == nil {
			if err = fault; cut {
				err = fmt.Errorf("the line ends before the column %s; the header has %d columns, separated by %q",
					s.into.nameOf(col), len(s.layout.columns), string(c.Separator))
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
	case err == nil && s.layout.joined != nil:
		err = s.joinParts()
	case err == nil && r.prob < 0 && s.into.log == nil:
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
	if len(cell) == 0 && s.into.log != nil && r.leaveOut(col) {
		return nil
	}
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
	case episodeColumn:
		r.episode, err = s.label(s.episodes, cell)
	case probColumn, countColumn:
		r.prob, err = s.layout.Parse(cell)
	case rewardColumn, costColumn:
		r.reward, err = s.layout.Parse(cell)
	case doneColumn:
		r.done, err = s.layout.flag(cell)
	case stepColumn:
		if s.into.log != nil {
			r.moment, err = s.layout.moment(cell)
		} else {
			r.step, err = s.layout.step(cell)
		}
	default:
		r.features[col-featureColumn], err = s.layout.Parse(cell)
	}
	if err != nil && (s.into.log == nil || !isGap(string(cell)) || !r.leaveOut(col)) {
		return fmt.Errorf("%s: %w", s.into.nameOf(col), err)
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
	switch string(cell) { // the usual spellings, without the cost of changing case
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
	if len(cell) == 0 || isGap(string(cell)) {
		return mdp.EveryStep, nil
	}
	x, err := l.Parse(cell)
	if step, ok := toStep(x); err == nil && ok && !math.IsNaN(x) {
		return step, nil
	}
	return 0, fmt.Errorf("expected a step from 0, or nothing for every step, found %q", text.Shorten(cell))
}
