package model

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"time"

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
			return 0, false
		}
	}
	when, err := time.Parse(layout, value)
	return sinceEpoch(when), err == nil
}

// spelledDate reads a date whose dots or month's name leave no doubt which part is the day.
func spelledDate(cell []byte) (seconds float64, ok bool) {
	if len(cell) < len("1.1.2026") || cell[len(cell)-1]-'0' > 9 || !bytes.ContainsAny(cell, " -") && bytes.Count(cell, []byte{'.'}) != 2 {
		return 0, false
	}
	clock := [...]string{"", " 15:04", " 15:04:05"}[min(bytes.Count(cell, []byte{':'}), 2)]
	for _, layout := range [...]string{"2.1.2006", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "2 January 2006", "January 2, 2006"} {
		if when, err := time.Parse(layout+clock, string(cell)); err == nil {
			return sinceEpoch(when), true
		}
	}
	return 0, false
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
