package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/jobs"
	"github.com/inferplan/inferplan/pkg/store"
	"github.com/inferplan/inferplan/pkg/wire"
)

func (h *handlers) BindPolicy(w http.ResponseWriter, r *http.Request, name string, params wire.BindPolicyParams) error {
	return h.answer(w, r, func(body []byte) ([]byte, error) {
		const want = `{"job_id": "the id of a job"}`
		binding, err := decode[wire.Binding](body, want)
		if err != nil {
			return nil, err
		} else if binding.JobID == "" {
			return nil, mdp.Invalidf("the body must be like %s", want)
		}
		terms := jobs.Terms{Expect: expect(params.IfMatch, params.IfNoneMatch), Force: binding.Force}
		policy, err := h.jobs.BindPolicy(r.Context(), name, binding.JobID, terms)
		return encodePolicy(w, policy, err)
	})
}

func (h *handlers) RollBackPolicy(w http.ResponseWriter, r *http.Request, name string, params wire.RollBackPolicyParams) error {
	return h.answer(w, r, func(body []byte) ([]byte, error) {
		if len(body) == 0 {
			body = []byte("{}")
		}
		rollback, err := decode[wire.Rollback](body, `{} or {"version": 2}`)
		if err != nil {
			return nil, err
		}
		terms := jobs.Terms{Expect: expect(params.IfMatch, ""), Force: rollback.Force}
		policy, err := h.jobs.RollBackPolicy(r.Context(), name, rollback.Version, terms)
		return encodePolicy(w, policy, err)
	})
}

func (h *handlers) GetPolicy(w http.ResponseWriter, r *http.Request, name string) error {
	policy, err := h.store.Policy(r.Context(), name)
	body, err := encodePolicy(w, policy, err)
	if err != nil {
		return err
	}
	return writeBody(w, http.StatusOK, jsonType, append(body, '\n'))
}

func (h *handlers) ListPolicies(w http.ResponseWriter, r *http.Request, params wire.ListPoliciesParams) error {
	read := func(ctx context.Context, page store.Page) ([]*store.Policy, string, error) {
		return h.store.Policies(ctx, params.Label, page)
	}
	return writePage(w, r, params.Limit, params.Cursor, read, describePolicy)
}

func (h *handlers) ListPolicyVersions(w http.ResponseWriter, r *http.Request, name string, params wire.ListPolicyVersionsParams) error {
	read := func(ctx context.Context, page store.Page) ([]*store.Binding, string, error) {
		return h.store.Bindings(ctx, name, page)
	}
	return writePage(w, r, params.Limit, params.Cursor, read, func(b *store.Binding) wire.PolicyVersion {
		return wire.PolicyVersion{Version: b.Version, JobID: b.JobID, BoundAt: b.Bound, Restores: b.Restores, Forced: b.Forced, JobDeleted: b.Deleted}
	})
}

func (h *handlers) DeletePolicy(w http.ResponseWriter, r *http.Request, name string, params wire.DeletePolicyParams) error {
	return deleted(w, h.jobs.DeletePolicy(r.Context(), name, jobs.Terms{Expect: expect(params.IfMatch, "")}))
}

func encodePolicy(w http.ResponseWriter, p *store.Policy, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	w.Header().Set("ETag", strconv.Quote(strconv.FormatInt(p.Version, 10)))
	w.Header().Set("Cache-Control", "no-cache")
	return json.Marshal(describePolicy(p))
}

func describePolicy(p *store.Policy) wire.Policy {
	return wire.Policy{Name: p.Name, JobID: p.JobID, Version: p.Version, PreviousVersion: p.Previous, UpdatedAt: p.Updated.UTC()}
}

// expect returns the test of a name's version that two headers ask for (RFC 9110, 13.1). It takes a version without
// its quotes, as a shell leaves it, and a weak one, as a proxy that compresses makes it.
func expect(ifMatch, ifNoneMatch string) func(int64) error {
	return func(version int64) error {
		lists := func(header string) (found bool) {
			for tag := range strings.SplitSeq(header, ",") {
				tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
				found = found || tag == "*" || tag == strconv.FormatInt(version, 10)
			}
			return found && version > 0
		}
		switch {
		case ifMatch != "" && version == 0:
			return problemf(http.StatusPreconditionFailed, "the name is not bound, and %.80s was expected", ifMatch)
		case ifMatch != "" && !lists(ifMatch), lists(ifNoneMatch):
			return problemf(http.StatusPreconditionFailed, "the name is at version %d, and %.80s was expected", version, cmp.Or(ifMatch, "none"))
		}
		return nil
	}
}
