package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/jobs"
	"github.com/inferplan/inferplan/pkg/policy"
	"github.com/inferplan/inferplan/pkg/store/file"
)

func (h *handlers) SaveModel(w http.ResponseWriter, r *http.Request, id string) error {
	stored, err := h.store.Model(r.Context(), id)
	if err != nil {
		return err
	}
	return writeFile(w, r, id, &file.Contents{Model: stored.MDP})
}

func (h *handlers) SaveJob(w http.ResponseWriter, r *http.Request, id string) error {
	return h.saveOutput(w, r, h.jobs.Output, id)
}

func (h *handlers) SavePolicy(w http.ResponseWriter, r *http.Request, name string) error {
	return h.saveOutput(w, r, h.jobs.PolicyOutput, name)
}

func (h *handlers) saveOutput(w http.ResponseWriter, r *http.Request, find func(context.Context, string) (*jobs.Output, error), key string) error {
	output, err := find(r.Context(), key)
	if err != nil {
		return err
	}
	contents, err := h.jobs.Export(r.Context(), output)
	if err != nil {
		return err
	}
	return writeFile(w, r, key, contents)
}

// writeFile takes the id or the name of something that was found, which needs no quoting.
func writeFile(w http.ResponseWriter, r *http.Request, name string, contents *file.Contents) error {
	size, write := contents.Encode()
	w.Header().Set("Content-Type", file.MediaType)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	w.Header().Set("Content-Disposition", "attachment; filename="+name+file.Extension)
	if r.Method != http.MethodHead {
		_ = write(w) // it fails only if the client has gone
	}
	return nil
}

func (h *handlers) ImportJob(w http.ResponseWriter, r *http.Request) error {
	options, memory := h.upload(r)
	saved, err := policy.Read(r.Context(), r.Body, options)
	memory.release()
	if err != nil {
		return err
	}
	if _, err := json.Marshal(describeResult(saved.Solution.Result(), saved.Model)); err != nil { // it would spoil every listing
		return mdp.Invalidf("the file's result holds a number that no job gives")
	}
	job, err := h.jobs.Import(r.Context(), saved)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/jobs/"+job.ID)
	return writeJSON(w, http.StatusCreated, describeJob(job, saved.Model))
}
