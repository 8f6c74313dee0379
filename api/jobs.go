package api

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"net/http"
	"strings"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/request"
	"github.com/inferplan/inferplan/pkg/store"
	"github.com/inferplan/inferplan/pkg/wire"
)

func (h *handlers) CreateJob(w http.ResponseWriter, r *http.Request, params wire.CreateJobParams) error {
	wait, err := parseWait(params.Wait)
	if err != nil {
		return err
	}
	if len(params.IdempotencyKey) > maxKeyBytes {
		return mdp.Invalidf("Idempotency-Key: longer than %d bytes", maxKeyBytes)
	}
	options, memory := h.upload(r)
	spec, err := request.ReadJob(r.Body, options)
	if memory.release(); err != nil {
		return err
	}
	job, err := h.jobs.Submit(r.Context(), spec, params.IdempotencyKey)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/jobs/"+job.ID)
	return h.replyJob(w, r, h.await(r.Context(), job, wait))
}

// await returns the job's state once it has ended, wait has passed or the server stops. It cannot fail:
// a job that was accepted must be acknowledged, so the last state that is known will do.
func (h *handlers) await(ctx context.Context, job *store.Job, wait time.Duration) *store.Job {
	if wait == 0 || job.Status.Ended() {
		return job
	}
	ctx, cancel := h.untilStopping(ctx, wait+h.patience)
	defer cancel()
	if later, err := h.store.Wait(ctx, job.ID, wait); err == nil {
		return later
	}
	return job
}

func (h *handlers) untilStopping(ctx context.Context, most time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, most)
	forget := context.AfterFunc(h.stopping, cancel)
	return ctx, func() { forget(); cancel() }
}

// replyJob answers 200 for a job that has ended, and 202 for one that has not.
func (h *handlers) replyJob(w http.ResponseWriter, r *http.Request, job *store.Job) error {
	status := http.StatusAccepted
	if job.Status.Ended() {
		status = http.StatusOK
	}
	body, err := h.encodeJob(r.Context(), job)
	if err != nil {
		return err
	}
	return writeBody(w, status, jsonType, body)
}

func (h *handlers) GetJob(w http.ResponseWriter, r *http.Request, id string, params wire.GetJobParams) error {
	wait, err := parseWait(params.Wait)
	if err != nil {
		return err
	}
	job, err := h.store.Job(r.Context(), id)
	if err != nil {
		return err
	}
	body, err := h.encodeJob(r.Context(), h.await(r.Context(), job, wait))
	if err != nil {
		return err
	}
	hash := fnv.New64a()
	hash.Write(body)
	etag := fmt.Sprintf(`"%x"`, hash.Sum64())
	w.Header().Set("ETag", etag)
	w.Header().Set("Cache-Control", "no-cache")
	if params.IfNoneMatch == "*" || strings.Contains(params.IfNoneMatch, etag) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return writeBody(w, http.StatusOK, jsonType, body)
}

// encodeJob returns the whole job as one line of JSON.
func (h *handlers) encodeJob(ctx context.Context, job *store.Job) ([]byte, error) {
	var model mdp.Model
	if hasPlan(job.Result) {
		var err error
		if model, err = h.store.JobModel(ctx, job); err != nil {
			return nil, err
		}
	}
	body, err := json.Marshal(describeJob(job, model))
	return append(body, '\n'), err
}

func (h *handlers) ListJobs(w http.ResponseWriter, r *http.Request, params wire.ListJobsParams) error {
	var modelNames map[string]string
	read := func(ctx context.Context, page store.Page) (jobs []*store.Job, next string, err error) {
		jobs, next, err = h.store.Jobs(ctx, store.JobFilter{Status: store.Status(params.Status), ModelID: params.ModelID, Labels: params.Label}, page)
		if err == nil {
			modelNames, err = h.store.ModelNames(ctx, jobs)
		}
		return jobs, next, err
	}
	return writePage(w, r, params.Limit, params.Cursor, read, func(job *store.Job) wire.Job {
		return summariseJob(job, modelNames[job.ModelID])
	})
}

func (h *handlers) CancelJob(w http.ResponseWriter, r *http.Request, id string) error {
	job, err := h.jobs.Cancel(r.Context(), id)
	if err != nil {
		return err
	}
	return h.replyJob(w, r, job)
}

func (h *handlers) DeleteJob(w http.ResponseWriter, r *http.Request, id string) error {
	name, version, err := h.store.RollbackTo(r.Context(), id)
	if err == nil {
		err = h.jobs.Delete(r.Context(), id)
	}
	if err == nil && name != "" {
		w.Header().Set(wire.NoticeHeader, fmt.Sprintf("the policy named %q can no longer be rolled back to version %d", name, version))
		h.log.Info("an earlier version of a policy was deleted", "policy", name, "version", version, "job", id)
	}
	return deleted(w, err)
}
