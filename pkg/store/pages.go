package store

import (
	"cmp"

	"github.com/google/uuid"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Page picks a part of a listing. A listing also returns the next page's Cursor, or "" at its end.
type Page struct {
	Limit  int // above 0, or 0 for 100
	Cursor string
}

// NewID returns an id for a model or a job. Later ids sort after earlier ones.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

func isID(text string) bool { return len(text) == len(lastID) && uuid.Validate(text) == nil }

const lastID = "ffffffff-ffff-ffff-ffff-ffffffffffff"

// checked fills in the page's defaults.
func (p Page) checked(start string, valid func(cursor string) bool) (Page, error) {
	if p.Cursor != "" && !valid(p.Cursor) {
		return p, mdp.Invalidf("cursor: %.140q did not come from this listing", p.Cursor)
	}
	return Page{cmp.Or(p.Limit, 100), cmp.Or(p.Cursor, start)}, nil
}

// cut makes a page from entries, which hold more than a page if there is a next one.
func cut[T any](p Page, entries []T, cursor func(T) string) (page []T, next string) {
	if len(entries) <= p.Limit {
		return entries, ""
	}
	return entries[:p.Limit], cursor(entries[p.Limit-1])
}
