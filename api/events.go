package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/inferplan/inferplan/pkg/store"
)

const (
	eventGap  = 100 * time.Millisecond
	heartbeat = 15 * time.Second // the state is sent at least this often, so that proxies keep the stream open
)

func (h *handlers) WatchJob(w http.ResponseWriter, r *http.Request, id string) error {
	if _, err := h.store.Job(r.Context(), id); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no")
	for more := r.Method != http.MethodHead; more; {
		more = h.sendEvents(r.Context(), w, id)
	}
	return nil
}

// sendEvents sends a job's state and its changes for one heartbeat, and reports whether to go on.
func (h *handlers) sendEvents(ctx context.Context, w http.ResponseWriter, id string) bool {
	beat, cancel := h.untilStopping(ctx, heartbeat)
	defer cancel()
	for job, err := range h.store.Watch(beat, id) {
		if err != nil {
			return errors.Is(beat.Err(), context.DeadlineExceeded)
		}
		if h.sendEvent(ctx, w, job) != nil {
			break
		}
		h.await(ctx, job, eventGap) // a pause that the job's end cuts short
	}
	return false
}

func (h *handlers) sendEvent(ctx context.Context, w http.ResponseWriter, job *store.Job) error {
	line, err := h.encodeJob(ctx, job)
	if err != nil {
		return err
	}
	if _, err = fmt.Fprintf(w, "data: %s\n", line); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
