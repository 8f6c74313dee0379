package model

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/parse"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// column is a column of the table of transitions.
type column int

const (
	stateColumn column = iota
	actionColumn
	nextColumn
	probColumn
	rewardColumn
	costColumn // a negated reward
	doneColumn
	stepColumn
	episodeColumn // this and the next are a log's
	countColumn
	noColumn column = -1

	requiredColumns = int(probColumn) + 1
)

// headers holds what a table calls each column, or "" for one that it lacks.
type headers [countColumn + 1]string

var columnNames = headers{"state", "action", "next_state", "prob", "reward", "cost", "done", "t", "episode", "count"}

// spellings are the headers that need no explaining, as squeeze leaves them.
var spellings = [len(columnNames)][]string{
	{"state", "s", "from", "fromstate", "statefrom", "idstatefrom", "stateid", "currentstate", "startstate", "source", "sourcestate", "src"},
	{"action", "a", "idaction", "actionid"},
	{"nextstate", "next", "statenext", "snext", "sp", "sprime", "stateprime", "to", "tostate", "stateto", "idstateto", "nextstateid",
		"newstate", "endstate", "successor", "target", "targetstate", "destination", "dest", "dst"},
	{"prob", "probability", "p", "transitionprob", "transitionprobability"},
	{"reward", "r"},
	{"cost"},
	{"done", "terminated"},
	{"t"},
	{"episode", "episodeid", "trajectory", "trajectoryid"},
	{"count"},
}

// squeeze drops a header's case, spaces and punctuation, but for the prime of s'.
func squeeze(header string) string {
	if stem := strings.TrimRight(header, "'’′"); stem != header && !strings.HasPrefix(header, "'") {
		header = stem + "prime"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, header)
}

// ownHeaders is the field columns.
type ownHeaders struct {
	headers
	ignore    string // a log's columns that are to be left unread, joined by +
	truncated string
}

func (o *ownHeaders) ignores(header string) bool {
	return o.ignore != "" && featureOf(strings.Split(o.ignore, "+"), header) >= 0
}

// ignoring returns what columns must say to leave one more header unread.
func (r *rows) ignoring(header string) string {
	return "ignore:" + strings.TrimPrefix(fmt.Sprintf("%.400s+%.80s", r.own.ignore, header), "+")
}

// column returns what a header stands for.
func (o *ownHeaders) column(header string) column {
	h := &o.headers
	if c := slices.Index(h[:], header); c >= 0 && header != "" {
		return column(c)
	} else if o.ignores(header) || o.namesCut(header) {
		return noColumn
	}
	squeezed, usual := squeeze(header), noColumn
	for c, own := range h {
		if squeezed != "" && squeeze(own) == squeezed {
			return column(c)
		} else if own == "" && slices.Contains(spellings[c], squeezed) {
			usual = column(c)
		}
	}
	return usual
}

// columnIn is column for a log, or else for a table of outcomes. A log whose reward is named leaves a cost unread.
func (o *ownHeaders) columnIn(log bool, header string) column {
	c := o.column(header)
	if !c.suits(log) || log && c == costColumn && o.headers[rewardColumn] != "" && o.headers[costColumn] == "" {
		return noColumn
	}
	return c
}

// claim returns the column under one of the table's headers, and refuses one that is unknown or taken.
func (r *rows) claim(header string) (column, error) {
	c := r.column(header)
	switch {
	case c == noColumn && *r.isLog:
		r.ignored = append(r.ignored, header)
		return c, nil
	case c == noColumn:
		return c, unknownColumn(header)
	case *r.header(c) != "" && *r.isLog && *r.header(c) != header:
		return noColumn, mdp.Invalidf("the column %s is given twice, as %.80q and %.80q; leave one unread, as in columns=%s", r.nameOf(c), *r.header(c), header, r.ignoring(header))
	case *r.header(c) != "":
		return noColumn, mdp.Invalidf("the column %s is given twice, as %.80q and %.80q", r.nameOf(c), *r.header(c), header)
	}
	*r.header(c) = header
	return c, nil
}

func unknownColumn(header string) error {
	if c := (&ownHeaders{}).column(header); c == episodeColumn || c == countColumn {
		return readAsLog.Invalidf("unknown column %.80q: only a log has it", header)
	}
	return nameColumns.Invalidf("unknown column %.80q: the columns are %s", header, strings.Join(columnNames[:episodeColumn], ", "))
}

var (
	nameColumns = mdp.Remedy{Code: "name_columns", Text: "name other headers in columns, as in columns=state:segment,reward:profit, and further quantities in features"}
	readAsLog   = mdp.Remedy{Code: "read_as_log", Text: "if the rows are observed steps, give kind=log"}
)

// checkHeaders checks that the table has the columns that it needs, and that columns was heeded.
func (r *rows) checkHeaders() error {
	for c, header := range r.found {
		switch own := r.own.headers[c]; {
		case header != "" && r.column(header) >= featureColumn:
			return mdp.Invalidf("features: it changes what %.80q means, so it must come before the table", header)
		case header != "" && r.own.column(header) != column(c):
			return mdp.Invalidf("columns: it changes what %.80q means, so it must come before the table", header)
		case own != "" && column(c) == probColumn && *r.isLog:
			return mdp.Invalidf("columns: a log has no prob; for a table of probabilities, leave out kind")
		case own != "" && !column(c).suits(*r.isLog):
			return readAsLog.Invalidf("columns: only a log has episode and count")
		case header == "" && own != "":
			return mdp.Invalidf("the column %.80q, which columns names for %s, is missing", own, columnNames[c])
		case header == "" && column(c) == probColumn && !*r.isLog:
			return readAsLog.Invalidf("the column prob is missing")
		case header == "" && c < r.required():
			return mdp.Invalidf("the column %s is missing", columnNames[c])
		}
	}
	if reward, cost := r.found[rewardColumn], r.found[costColumn]; reward != "" && cost != "" && *r.isLog {
		return mdp.Invalidf("the log has both %.80q and %.80q; give one column, such as their difference, or keep the reward alone with columns=%s, "+
			"or count the cost beside it with features=%.80[2]s", reward, cost, r.ignoring(cost))
	} else if reward != "" && cost != "" {
		return mdp.Invalidf("the table has both %.80q and %.80q; give one column, such as their difference, or list one of them in features", reward, cost)
	}
	switch {
	case *r.isLog:
		return r.checkLogHeaders()
	case r.own.ignore != "":
		return readAsLog.Invalidf("columns: only a log may ignore a column")
	case r.own.truncated != "":
		return readAsLog.Invalidf("columns: only a log has truncated")
	}
	return nil
}

// readOwnHeaders reads the field columns, if the document has it so far.
func (d *Document) readOwnHeaders() error {
	d.own = ownHeaders{}
	fields := make([]parse.FieldReader, len(columnNames))
	for c, name := range columnNames {
		fields[c] = parse.Field(name, func(j *text.JSON) {
			header := j.Text()
			if slices.Contains(d.own.headers[:], header) || header == "" {
				j.Failf("%.80q is empty, or names another column too", header)
			}
			d.own.headers[c] = header
		})
	}
	fields = append(fields, parse.Field("ignore", func(j *text.JSON) { d.own.ignore = j.Text() }),
		parse.Field("truncated", func(j *text.JSON) { d.own.truncated = j.Text() }))
	from := d.query
	if from["columns"] == nil {
		from = d.fields
	}
	return parse.Fields(from, parse.Field("columns", func(j *text.JSON) { parse.Object(j, 0, fields...) }))
}
