package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/munnerz/goautoneg"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/reply"
	"github.com/inferplan/inferplan/pkg/format/request"
	"github.com/inferplan/inferplan/pkg/jobs"
	"github.com/inferplan/inferplan/pkg/wire"
)

const (
	cellBytes       = 8
	smallTableCells = 1 << 20
)

// The media types that a client may accept, and the form that each gives.
var (
	acceptable = []string{"application/json", "text/csv", "application/x-npy", "application/octet-stream"}
	tableForms = []wire.TableFormat{wire.TableFormatJSON, wire.TableFormatCSV, wire.TableFormatNPY, wire.TableFormatNPY}
)

func (h *handlers) GetTable(w http.ResponseWriter, r *http.Request, id, name string, params wire.GetTableParams) error {
	form := params.Format
	if form == "" {
		form = acceptedForm(r.Header.Get("Accept"))
	}
	if reply.TableTypes[string(form)] == "" {
		return mdp.Invalidf("format: %.80q is not one of json, csv, npy", form)
	}
	memory := h.reservation(r)
	defer memory.release()
	table, err := h.table(r.Context(), id, name, params, memory)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", reply.TableTypes[string(form)])
	w.Header().Add("Vary", "Accept")
	if form != wire.TableFormatJSON {
		w.Header().Set("Content-Disposition", "attachment; filename="+name+"."+string(form)) // the name is one of the job's tables
	}
	if form == wire.TableFormatNPY { // so that a client can read the array in one piece
		w.Header().Set("Content-Length", strconv.FormatInt(reply.NPYBytes(table), 10))
	}
	if r.Method != http.MethodHead {
		_ = reply.WriteTable(w, table, string(form)) // it fails only if the client has gone
	}
	return nil
}

func acceptedForm(accept string) wire.TableFormat {
	return tableForms[max(0, slices.Index(acceptable, goautoneg.Negotiate(accept, acceptable)))]
}

func (h *handlers) table(ctx context.Context, id, name string, params wire.GetTableParams, memory *reservation) (*infer.Table, error) {
	output, err := h.jobs.Output(ctx, id)
	if err != nil {
		return nil, err
	}
	if names := output.Tables(); !slices.Contains(names, name) {
		return nil, problemf(http.StatusNotFound, "there is no table %.80q; this job has %.400s", name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	part := infer.Selection{T: params.T}
	if part.States, err = parseStates(params.States, output.Model); err != nil {
		return nil, err
	}
	return h.derive(ctx, output, name, part, memory)
}

// derive reserves a table's memory. Its size is known only once it exists, so large ones take turns.
func (h *handlers) derive(ctx context.Context, output *jobs.Output, name string, part infer.Selection, memory *reservation) (*infer.Table, error) {
	limit := int(min(maxTableCells, h.store.MemoryLimit()/4/cellBytes))
	part.MaxCells = min(limit, smallTableCells)
	table, err := output.Table(ctx, name, part)
	if input, ok := errors.AsType[*mdp.InputError](err); ok && input.TooLarge {
		select {
		case h.deriving <- struct{}{}:
			defer func() { <-h.deriving }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		part.MaxCells = limit
		table, err = output.Table(ctx, name, part)
	}
	if err != nil {
		return nil, err
	}
	return table, memory.grow(cellBytes * int64(len(table.Data)))
}

func parseStates(records []string, model mdp.Model) (states []int32, err error) {
	for _, record := range records {
		tabular, ok := model.(*mdp.Tabular)
		if !ok {
			return nil, mdp.Invalidf("states: the tables of a factored model have no axis of states")
		}
		more, err := request.ParseStates(record, &tabular.States)
		if err != nil {
			return nil, err
		}
		if len(more) == 0 { // which must not come to mean all of them
			return nil, mdp.Invalidf("states: the list is empty; leave it out to get every state")
		}
		states = append(states, more...)
	}
	return states, nil
}
