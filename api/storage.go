package api

import (
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/store"
	"github.com/inferplan/inferplan/pkg/wire"
)

func (h *handlers) GetStorage(w http.ResponseWriter, r *http.Request) error {
	held, err := h.store.Holdings(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Storage{
		Models: holding(held.ListedModels), UnlistedModels: holding(held.OtherModels), Jobs: holding(held.Results), Policies: held.Policies,
		DiskBytes: held.StoredBytes, MemoryBytes: held.CachedBytes, MemoryLimitBytes: held.MemoryLimit,
	})
}

func holding(h store.Holding) wire.Holding { return wire.Holding{Count: h.Count, Bytes: h.Bytes} }

func (h *handlers) Prune(w http.ResponseWriter, r *http.Request) error {
	return h.answer(w, r, func(body []byte) ([]byte, error) {
		pruning, err := parsePruning(body)
		if err != nil {
			return nil, err
		}
		pruned, err := h.store.Prune(r.Context(), pruning)
		if !pruning.DryRun {
			h.log.Info("pruned", "jobs", pruned.Jobs, "models", pruned.Models, "bytes", pruned.Bytes, "rollbacks", pruning.Rollbacks)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(wire.Pruned{DryRun: pruning.DryRun, Jobs: pruned.Jobs, Models: pruned.Models, Bytes: pruned.Bytes,
			Kept: pruned.Kept, Reasons: append([]string{}, pruned.Reasons...)})
	})
}

func parsePruning(body []byte) (p store.Pruning, err error) {
	asked, err := decode[wire.PruneRequest](body, `{"what": "all", "older_than": "30d"}`)
	if err != nil {
		return p, err
	}
	var filters map[string]any
	_ = json.Unmarshal(body, &filters) // it has just been decoded
	age, ok := parseAge(asked.OlderThan)
	switch {
	case filters["model_id"] == "" || filters["status"] == "": // as from a script that lost its variable
		return p, mdp.Invalidf("model_id or status is empty; to select all jobs, leave it out")
	case !slices.Contains([]wire.PruneTarget{wire.PruneTargetJobs, wire.PruneTargetModels, wire.PruneTargetAll}, asked.What):
		return p, mdp.Invalidf("what: %.80q is not one of jobs, models, all", asked.What)
	case !ok:
		return p, mdp.Invalidf("older_than: %.80q is not an age such as 30d, 12h or 0s", asked.OlderThan)
	case asked.What == wire.PruneTargetModels && (asked.Status != "" || asked.ModelID != "" || len(asked.Label) > 0):
		return p, mdp.Invalidf("status, model_id and label select jobs, not models")
	}
	return store.Pruning{
		Jobs: asked.What != wire.PruneTargetModels, Models: asked.What != wire.PruneTargetJobs, Before: time.Now().Add(-age),
		Filter:    store.JobFilter{Status: store.Status(asked.Status), ModelID: asked.ModelID, Labels: asked.Label},
		Rollbacks: asked.Rollbacks, DryRun: asked.DryRun,
	}, nil
}

// parseAge reads a duration, or a number of days. A bare number is refused, as a wrong guess at its unit would delete data.
func parseAge(text string) (age time.Duration, ok bool) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseFloat(number, 64)
		return time.Duration(min(days*24*float64(time.Hour), math.MaxInt64/2)), err == nil && days >= 0
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}
