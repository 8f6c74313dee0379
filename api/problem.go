package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/jobs"
	"github.com/inferplan/inferplan/pkg/store"
	"github.com/inferplan/inferplan/pkg/wire"
)

// statusClientGone is nginx's code for a request that its client gave up. Only metrics see it.
const statusClientGone = 499

var problemType = []string{"application/problem+json"}

// statuses maps the errors whose text is meant for users.
var statuses = []struct {
	kind   error
	status int
}{
	{store.ErrNotFound, http.StatusNotFound},
	{infer.ErrNoTable, http.StatusNotFound},
	{store.ErrConflict, http.StatusConflict},
	{jobs.ErrQueueFull, http.StatusTooManyRequests},
	{store.ErrFull, http.StatusInsufficientStorage},
	{store.ErrUnavailable, http.StatusServiceUnavailable},
	{store.ErrDamaged, http.StatusInternalServerError},
	{store.ErrNewerFormat, http.StatusInternalServerError},
	{context.Canceled, statusClientGone},
}

func problemf(status int, format string, args ...any) *wire.Problem {
	return &wire.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

func withRemedy(problem *wire.Problem, remedy mdp.Remedy) *wire.Problem {
	problem.Code, problem.Remedy = remedy.Code, remedy.Text
	return problem
}

func problemOf(err error) *wire.Problem {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem
	}
	if input, ok := errors.AsType[*mdp.InputError](err); ok {
		if input.TooLarge {
			return problemf(http.StatusRequestEntityTooLarge, "%v", err)
		}
		return withRemedy(problemf(http.StatusBadRequest, "%v", err), input.Remedy)
	}
	if errors.Is(err, jobs.ErrNeedsForce) {
		return withRemedy(problemf(http.StatusConflict, "%v", err), jobs.Force)
	}
	for _, known := range statuses {
		if errors.Is(err, known.kind) {
			return problemf(known.status, "%v", err)
		}
	}
	return problemf(http.StatusInternalServerError, "the server failed; its log says why")
}

// fail answers with the problem that err stands for.
func (h *handlers) fail(w http.ResponseWriter, r *http.Request, err error) {
	problem := problemOf(err)
	switch problem.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError, http.StatusInsufficientStorage:
		h.log.Error("request failed", "method", r.Method, "route", r.Pattern, "error", err)
	}
	body, _ := json.Marshal(problem)
	_ = writeBody(w, problem.Status, problemType, append(body, '\n'))
}
