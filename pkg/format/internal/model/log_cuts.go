package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/series"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// The column truncated comes as clues, like one that is not read, since only its cells tell a flag from a timeout in seconds.

var (
	cutName = lazy.Regexp(`^((is|timelimit)?truncated|truncations?|timeouts?)$`)
	// trueEndName is an end flag that a time limit does not set, as it often does done.
	trueEndName = lazy.Regexp(`termina`)
)

func (o *ownHeaders) namesCut(header string) bool {
	return o.truncated != "" && featureOf([]string{o.truncated}, header) == 0
}

// mayCut reports whether a header that stands for no other column is truncated, provided that its cells are flags.
func (o *ownHeaders) mayCut(header string) bool {
	return o.namesCut(header) || o.truncated == "" && !o.ignores(header) && cutName().MatchString(squeeze(header))
}

func (l *logRows) badCut(header string) error {
	if l.own.namesCut(header) {
		return mdp.Invalidf("truncated: the column %.80q must be true or false on every row", header)
	}
	return mdp.Invalidf("truncated: the column %.80q was read as that, but is not true or false on every row; to leave it unread, give columns=%s", header, l.ignoring(header))
}

// takeCuts reads truncated from the unread columns of a table that is held.
func (l *logRows) takeCuts() (cuts series.Series[bool], err error) {
	var raised []bool
	for _, header := range slices.Compact(slices.Sorted(slices.Values(l.ignored))) {
		if !l.own.mayCut(header) {
			continue
		}
		k := slices.IndexFunc(l.unread, func(c unreadColumn) bool { return c.header == header })
		if k < 0 { // the rows were not held, since the first of them lack it
			return cuts, mdp.Invalidf("truncated: give %.80q in the first row too, or leave it unread with columns=%s", header, l.ignoring(header))
		}
		n := l.state.Len()
		if err := l.limits.Reserve(17*n, "the column truncated"); err != nil {
			return cuts, err
		}
		cells := slices.AppendSeq(make([]clue, 0, n), l.unread[k].clues)
		if len(cells) != n || slices.ContainsFunc(cells, func(c clue) bool { return !c.isFlag() }) {
			if l.unread[k].clues = slices.Values(cells); l.own.namesCut(header) {
				return cuts, l.badCut(header)
			}
			continue
		}
		raised = slices.Grow(raised, n)[:n]
		for i, c := range cells {
			raised[i] = raised[i] || !c.blank()
		}
		l.unread, l.cutBy = slices.Delete(l.unread, k, k+1), append(l.cutBy, header)
	}
	return series.Of(raised), nil
}

// startsWithFlags reports whether a CSV's first records have only flags at a position.
func (l *csvLayout) startsWithFlags(c *text.CSV, position int) bool {
	for cell := range l.firstCells(c, position) {
		if !clueOfText(cell, &text.Numbers{}).isFlag() {
			return false
		}
	}
	return true
}

// isCut takes a CSV record's cells, by witness. A column that turns out to hold no flags is dropped, unless it has cut a step.
func (l *logRows) isCut(cells []clue) (cut bool) {
	for k, w := range l.witnesses {
		switch {
		case !w.cuts:
		case cells[k].isFlag():
			cut = cut || !cells[k].blank()
		case w.raised > 0 || l.own.namesCut(w.header):
			l.err = mdp.Invalidf("%s: %v", l.where(), l.badCut(w.header))
		default:
			w.cuts, l.cutBy = false, slices.DeleteFunc(l.cutBy, func(header string) bool { return header == w.header })
		}
	}
	return cut
}

// cutNotices says which columns were taken for truncated by a header that records may also use for a fault within an episode.
func (l *logRows) cutNotices() (notices []string) {
	for _, header := range l.cutBy {
		if l.own.truncated == "" && strings.HasPrefix(squeeze(header), "timeout") {
			notices = append(notices, fmt.Sprintf("the column %.80q was read as truncated, so episodes are cut off where it is true; "+
				"if they go on, give columns=%s", header, l.ignoring(header)))
		}
	}
	return notices
}
