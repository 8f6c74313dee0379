package api

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/store"
	"github.com/inferplan/inferplan/pkg/wire"
)

func parseWait(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil {
		var wait time.Duration
		wait, err = time.ParseDuration(text)
		seconds = wait.Seconds()
	}
	if err != nil || !(seconds >= 0) {
		return 0, mdp.Invalidf("wait: %.80q is not a duration such as 30s, 500ms or 2m", text)
	}
	return time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second)), nil
}

// writePage reads one page of records, and answers with their descriptions.
func writePage[Record, Item any](
	w http.ResponseWriter, r *http.Request, limit *int, cursor string,
	read func(context.Context, store.Page) ([]Record, string, error), describe func(Record) Item,
) error {
	if limit != nil && (*limit < 1 || *limit > maxPageItems) {
		return mdp.Invalidf("limit: %d is not between 1 and %d", *limit, maxPageItems)
	}
	records, next, err := read(r.Context(), store.Page{Limit: *cmp.Or(limit, new(0)), Cursor: cursor})
	if err != nil {
		return err
	}
	page := wire.Page[Item]{Items: make([]Item, len(records)), NextCursor: next}
	for i, record := range records {
		page.Items[i] = describe(record)
	}
	return writeJSON(w, http.StatusOK, page)
}
