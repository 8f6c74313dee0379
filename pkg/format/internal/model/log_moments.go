package model

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/inferplan/inferplan/pkg/format/internal/npy"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// A log's t is any number, or a date, which becomes its seconds from 1970.

func badMoment(found []byte) error {
	return fmt.Errorf("expected a number, or a date with its year first, such as 2026-01-31 or 2026-01-31 09:30:00, found %q", text.Shorten(found))
}

// zoneLayouts go by the length of a zone.
var zoneLayouts = [...]string{1: "Z07:00", 3: "Z07", 5: "Z0700", 6: "Z07:00"}

// date reads ISO 8601's usual forms, those with slashes, and those of spelledDate. A time with no zone counts as UTC.
func date(cell []byte) (seconds float64, ok bool) {
	const day = len(time.DateOnly)
	if len(cell) < len("2006-01") || cell[4] != '-' && cell[4] != '/' {
		return spelledDate(cell)
	}
	layout, value := time.DateOnly, strings.ReplaceAll(strings.TrimSuffix(string(cell), " UTC"), "/", "-")
	switch {
	case strings.HasPrefix(value[4:], "-W"):
		return isoWeek(value)
	case len(value) == len("2006-01"):
		layout = "2006-01"
	case len(value) > day:
		clock, zone := value[day:], ""
		if i := strings.IndexAny(clock, "Z+-"); i >= 0 {
			clock, zone = strings.TrimSuffix(clock[:i], " "), clock[i:]
		}
		if layout += value[day:day+1] + "15:04"; strings.Count(clock, ":") > 1 {
			layout += ":05"
		}
		layout += zoneLayouts[min(len(zone), len(zoneLayouts)-1)]
		if value = value[:day] + clock + zone; !bytes.ContainsAny(cell[day:day+1], "T ") {
			return spelledDate(cell)
		}
	}
	if when, err := time.Parse(layout, value); err == nil {
		return sinceEpoch(when), true
	}
	return spelledDate(cell)
}

// isoWeek reads a week such as 2026-W14, as its Monday. The first week is that of 4 January.
func isoWeek(value string) (seconds float64, ok bool) {
	year, err := time.Parse("2006-W", value[:6])
	week, fault := strconv.ParseUint(value[6:], 10, 8)
	fourth := year.AddDate(0, 0, 3)
	return sinceEpoch(fourth.AddDate(0, 0, 7*(int(week)-1)-(int(fourth.Weekday())+6)%7)), err == nil && fault == nil && week <= 53
}

// spelledLayouts leave no doubt which part is the day.
var spelledLayouts = [...]string{"2.1.2006", "2006/1/2", "2006-1-2", "2006.1.2", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2Jan2006", "Jan 2, 2006",
	"2 January 2006", "January 2, 2006"}

// spelledDate reads a date in one of spelledLayouts, and any time after it.
func spelledDate(cell []byte) (seconds float64, ok bool) {
	if len(cell) < len("1.1.2026") || cell[len(cell)-1]-'0' > 9 && cell[len(cell)-1] != 'M' {
		return 0, false
	}
	start := opening(cell)
	if start == 0 || start == '.' && bytes.Count(cell, []byte{'.'}) < 2 || cell[0] > '9' && !slices.Contains(cell, ',') {
		return 0, false
	}
	for _, layout := range spelledLayouts {
		if opening([]byte(layout)) != start { // a parse that fails is slow
			continue
		} else if when, err := time.Parse(layout+clockLayout(cell), string(cell)); err == nil {
			return sinceEpoch(when), true
		}
	}
	return 0, false
}

// opening returns what follows a date's leading digits: a mark, 'a' for any letter, or 0 if that cannot be a date.
func opening(cell []byte) byte {
	i := firstNonDigit(cell)
	switch {
	case i < 0 || i > 4:
		return 0
	case unicode.IsLetter(rune(cell[i])):
		return 'a'
	case i == 0 || cell[i] == '/' && i < 4:
		return 0
	}
	return cell[i]
}

// clockLayout is that of the time after a date, if there is one.
func clockLayout(cell []byte) string {
	layouts := [...]string{"", " 15:04", " 15:04:05"}
	if bytes.HasSuffix(cell, []byte{'M'}) {
		layouts = [...]string{" 3 PM", " 3:04 PM", " 3:04:05 PM"}
	}
	return layouts[min(bytes.Count(cell, []byte{':'}), 2)]
}

func sinceEpoch(when time.Time) float64 { return float64(when.Unix()) + float64(when.Nanosecond())/1e9 }

func (l *csvLayout) moment(cell []byte) (float64, error) {
	if seconds, ok := date(cell); ok {
		return seconds, nil
	} else if x, err := l.Parse(cell); err == nil && !math.IsNaN(x) {
		return x, nil
	}
	return 0, badMoment(cell)
}

// readMoment gives NaN for a t that is left out.
func readMoment(j *text.JSON) float64 {
	if isEmpty(j) {
		return math.NaN()
	} else if j.Peek() != '"' {
		return j.Float()
	}
	cell := j.Bytes()
	seconds, ok := date(cell)
	if !ok {
		j.Failf("%v", badMoment(cell))
	}
	return seconds
}

func momentReader(a *npy.Array) func(block []float64) error {
	if !a.IsText() {
		return a.Floats
	}
	var cell []byte
	return func(block []float64) (err error) {
		for i := range block {
			if cell, err = a.Text(cell[:0]); err != nil {
				return err
			}
			seconds, ok := date(cell)
			if block[i] = seconds; !ok {
				return badMoment(cell)
			}
		}
		return nil
	}
}
