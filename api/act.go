package api

import (
	"net/http"

	"github.com/inferplan/inferplan/pkg/format/reply"
	"github.com/inferplan/inferplan/pkg/format/request"
	"github.com/inferplan/inferplan/pkg/jobs"
)

func (h *handlers) Act(w http.ResponseWriter, r *http.Request, id string) error {
	return h.answer(w, r, func(body []byte) ([]byte, error) {
		output, err := h.jobs.Output(r.Context(), id)
		if err != nil {
			return nil, err
		}
		return act(r, output, "", body)
	})
}

func (h *handlers) ActByName(w http.ResponseWriter, r *http.Request, name string) error {
	return h.answer(w, r, func(body []byte) ([]byte, error) {
		output, err := h.jobs.PolicyOutput(r.Context(), name)
		if err != nil {
			return nil, err
		}
		body, err = act(r, output, name, body)
		h.metrics.acts.add(name, err)
		return body, err
	})
}

func (h *handlers) Step(w http.ResponseWriter, r *http.Request, id string) error {
	return h.answer(w, r, func(body []byte) ([]byte, error) {
		stored, err := h.store.Model(r.Context(), id)
		if err != nil {
			return nil, err
		}
		t, state, action, err := request.ParseStep(body, stored.MDP)
		if err != nil {
			return nil, err
		}
		return reply.Step(stored.MDP, t, state, action)
	})
}

// answer serves a route that turns one small JSON body into another.
func (h *handlers) answer(w http.ResponseWriter, r *http.Request, to func(body []byte) ([]byte, error)) error {
	memory := h.reservation(r)
	defer memory.release()
	body, err := readQuestion(r, memory)
	if err == nil {
		body, err = to(body)
	}
	if err != nil {
		return err
	}
	return writeBody(w, http.StatusOK, jsonType, append(body, '\n'))
}

func act(r *http.Request, output *jobs.Output, name string, body []byte) ([]byte, error) {
	x := r.Body.(*exchange)
	x.job, x.policy = output.JobID, name
	return output.Policy().Answer(r.Context(), body)
}
