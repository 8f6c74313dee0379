package api

import (
	"encoding/json"
	"net/http"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/reply"
	"github.com/inferplan/inferplan/pkg/policy"
	"github.com/inferplan/inferplan/pkg/store"
	"github.com/inferplan/inferplan/pkg/wire"
)

func (h *handlers) CreateModel(w http.ResponseWriter, r *http.Request, _ wire.CreateModelParams) error {
	options, memory := h.upload(r)
	options.Query = r.URL.Query() // package format reads the query together with the body
	spool := h.store.NewSpool(r.Context())
	defer spool.Discard()
	options.Spool = spool
	model, hadJob, err := policy.ReadModel(r.Body, options)
	memory.release()
	if err != nil {
		return err
	}
	stored, err := h.jobs.AddModel(r.Context(), model, spool)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/models/"+stored.ID)
	described := describeModel(stored)
	if hadJob {
		described.Notices = append(slices.Clip(described.Notices), "the file is a saved job, and only its model is taken: not its policy, nor settings such as its discount and constraints")
	}
	return writeJSON(w, http.StatusCreated, described)
}

func (h *handlers) ListModels(w http.ResponseWriter, r *http.Request, params wire.ListModelsParams) error {
	return writePage(w, r, params.Limit, params.Cursor, h.store.Models, summariseModel)
}

func (h *handlers) GetModel(w http.ResponseWriter, r *http.Request, id string) error {
	stored, err := h.store.Model(r.Context(), id)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, describeModel(stored))
}

func (h *handlers) DeleteModel(w http.ResponseWriter, r *http.Request, id string) error {
	return deleted(w, h.store.DeleteModel(r.Context(), id))
}

func summariseModel(info *store.ModelInfo) wire.Model {
	return wire.Model{
		ID:            info.ID,
		Kind:          info.Kind,
		Name:          info.Name,
		CreatedAt:     info.Created.UTC(),
		Horizon:       info.Horizon,
		Discount:      info.Discount,
		Bytes:         info.Bytes,
		Notices:       append([]string{}, info.Notices...), // never null
		States:        info.States,
		Actions:       info.Actions,
		Pairs:         info.Pairs,
		Outcomes:      int64(info.Outcomes),
		VariableCount: info.Variables,
		ControlCount:  info.Controls,
	}
}

func describeModel(stored *store.Model) wire.Model {
	out := summariseModel(&stored.ModelInfo)
	labels := func(l *mdp.Labels) []wire.Label {
		list := firstLabels(l)
		out.Labels.Truncated = out.Labels.Truncated || list != nil && len(list) < l.Count
		return list
	}
	variable := func(name string, values mdp.Labels) wire.Variable {
		return wire.Variable{Name: name, Count: values.Count, Values: labels(&values)}
	}
	switch m := stored.MDP.(type) {
	case *mdp.Tabular:
		out.Labels.States, out.Labels.Actions = labels(&m.States), labels(&m.Actions)
		out.Features = m.Features
		out.InitialCount, out.InitialState = describeStart(m)
		if m.Layout != nil {
			out.Layout = wire.Layout{Rows: m.Layout.Rows, Columns: m.Layout.Columns, Moves: m.Layout.Moves}
		}
	case *mdp.Factored:
		if m.Grid == nil || !m.Grid.Spread() {
			out.Initial = reply.AppendState(nil, m, m.Initial())
		}
		if out.Features = m.FeatureNames; m.Grid != nil {
			out.Features = m.Grid.FeatureNames
		}
		for _, v := range m.Variables {
			out.Variables = append(out.Variables, variable(v.Name, v.Values.Shown(v.Boolean)))
		}
		if !m.Fluents {
			out.Actions, out.Labels.Actions = m.Controls[0].Values.Count, labels(&m.Controls[0].Values)
		}
		if !m.Fluents && m.Grid == nil {
			break
		}
		for _, c := range m.Controls {
			out.Controls = append(out.Controls, variable(c.Name, c.Values.Shown(c.Boolean)))
		}
	}
	return out
}

// describeStart counts the states in which an episode can start, and names the state if there is only one.
func describeStart(m *mdp.Tabular) (count int, only json.RawMessage) {
	count = floats.Count(func(p float64) bool { return p > 0 }, m.Initial)
	if count == 1 {
		only = reply.AppendState(nil, m, mdp.State{int32(floats.MaxIdx(m.Initial))})
	}
	return count, only
}

// firstLabels returns up to maxLabels names or ids, or nil where members go by their index.
func firstLabels(l *mdp.Labels) (list []wire.Label) {
	for i, name := range l.Names[:min(len(l.Names), maxLabels)] {
		if list = append(list, name); l.AreTruths() {
			list[i] = l.Reals[i] == 1
		} else if l.Reals != nil {
			list[i] = l.Reals[i]
		}
	}
	for _, id := range l.IDs[:min(len(l.IDs), maxLabels)] {
		list = append(list, id)
	}
	return list
}
