package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/wire"
)

// describePolicy shows the head of a solve's policy, and says how to get the rest.
func (f *outputFlags) describePolicy(a *app, page sheet, job *wire.Job, model *wire.Model) (err error) {
	switch {
	case job.Result == nil:
		return nil
	case job.Task != wire.TaskSolve && job.Task != wire.TaskFit || model == nil || job.Result.Horizon == 0:
	case model.States > 0 && slices.Contains(job.Tables, "action"):
		err = f.describeActions(a, page, job, model)
	case model.States == 0 && slices.Contains(job.Tables, "policy"):
		err = describeFirstActions(a, page, job)
	case slices.Contains(job.Tables, "action"):
		if err = f.describeByVariables(a, page, job, model); statusOf(err) == http.StatusRequestEntityTooLarge {
			err = nil // the solve has succeeded all the same
		}
	}
	if err == nil && len(job.Tables) > 0 {
		page.row()
		page.row("Tables, for --table: " + strings.Join(job.Tables, ", "))
	}
	return err
}

// shownStep returns the part of the tables that a summary shows, and the heading of its actions.
func (f *outputFlags) shownStep(job *wire.Job) (part wire.GetTableParams, heading string) {
	part, heading = wire.GetTableParams{T: f.T, States: f.States}, "action"
	if infer.Kind(job.Inference).Traits().Soft && !job.Result.Draws {
		heading = "likeliest action"
	}
	if job.Result.Horizon != wire.Infinite {
		part.T = cmp.Or(f.T, new(0))
		heading += fmt.Sprint(" at step ", *part.T)
	}
	return part, heading
}

// describeActions lists a tabular policy's action and value by state.
func (f *outputFlags) describeActions(a *app, page sheet, job *wire.Job, model *wire.Model) error {
	part, heading := f.shownStep(job)
	cut := len(f.States) == 0 && model.States > shownRows
	if cut {
		part.States = []string{firstStates(model)}
	}
	actions, err := a.client.ActionTable(a.ctx, job.ID, part)
	if err != nil {
		return err
	}
	values, err := a.client.Table(a.ctx, job.ID, "v", part)
	if err != nil {
		return err
	}
	if job.Result.Draws {
		policy, err := a.client.Table(a.ctx, job.ID, "policy", part)
		if err != nil {
			return err
		}
		for s, width := 0, policy.Shape[1]; s < len(actions); s++ {
			actions[s] = drawn(actions[s], policy.Data[s*width:][:width], func(a int) string { return label(policy.Labels["action"], a) })
		}
	}
	page.row()
	page.row("state", heading, "value")
	for i, action := range actions {
		page.row(label(values.Labels["state"], i), fmt.Sprint(cmp.Or[any](action, "(ended)")), decimal(values.Data[i]))
	}
	if cut {
		page.row(fmt.Sprintf("and %d more; choose with --states", model.States-shownRows))
	}
	return nil
}

// describeByVariables lists the action and value in the first states of a model with controls.
func (f *outputFlags) describeByVariables(a *app, page sheet, job *wire.Job, model *wire.Model) error {
	part, heading := f.shownStep(job)
	width := 1
	for _, c := range model.Controls {
		width *= c.Count
	}
	actions, err := a.firstLines(job, "action", part, shownRows+1)
	if err != nil {
		return err
	}
	values, err := a.firstLines(job, "v", part, shownRows)
	var policy [][]string
	if err == nil && job.Result.Draws {
		policy, err = a.firstLines(job, "policy_by_state", part, shownRows*width)
	}
	if err != nil {
		return err
	}
	last := len(values[0]) - 1
	page.row()
	page.row(append(values[0][:last], heading, "value")...)
	for s, line := range values[1:] {
		var action any = cmp.Or(actions[1+s][last], "(none)")
		if policy != nil {
			lines, chances := policy[1+s*width:][:width], make([]float64, width)
			for k, line := range lines {
				chances[k], _ = strconv.ParseFloat(line[len(line)-1], 64) // the server wrote it from one
			}
			action = drawn(action, chances, func(k int) string {
				var parts []string
				for i, c := range model.Controls {
					parts = append(parts, c.Name+"="+lines[k][last+i])
				}
				return strings.Join(parts, " ")
			})
		}
		value, _ := strconv.ParseFloat(line[last], 64)
		page.row(append(line[:last], fmt.Sprint(action), decimal(value))...)
	}
	if len(actions) > len(values) {
		page.row("and more")
	}
	return nil
}

// firstLines returns the header and up to n lines of a table's CSV, and leaves the rest unread.
func (a *app) firstLines(job *wire.Job, name string, part wire.GetTableParams, n int) (lines [][]string, err error) {
	part.Format = wire.TableFormatCSV
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(a.client.WriteTable(a.ctx, w, job.ID, name, part)) }()
	for reader := csv.NewReader(r); len(lines) <= n; {
		line, err := reader.Read()
		if errors.Is(err, io.EOF) && lines != nil {
			break
		} else if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// drawn returns the likeliest few actions of a state, with their chances, or else the action that it is sure of.
func drawn(sure wire.Action, chances []float64, name func(action int) string) wire.Action {
	const shown = 4
	order := make([]int, len(chances))
	floats.ArgsortStable(floats.ScaleTo(make([]float64, len(chances)), -1, chances), order)
	var parts []string
	for _, a := range order[:min(shown, len(order))] {
		if 0 < chances[a] && chances[a] < 1 {
			parts = append(parts, fmt.Sprintf("%s %.4g", name(a), chances[a]))
		}
	}
	if parts == nil {
		return sure
	}
	return strings.Join(parts, ", ")
}

// firstStates returns the states that a summary shows, as a JSON list.
func firstStates(model *wire.Model) string {
	states := slices.Clone(model.Labels.States[:min(shownRows, len(model.Labels.States))])
	for len(states) < shownRows {
		states = append(states, len(states))
	}
	list, _ := json.Marshal(states)
	return string(list)
}

// describeFirstActions ranks the actions at a factored model's initial state.
func describeFirstActions(a *app, page sheet, job *wire.Job) error {
	policy, err := a.client.Table(a.ctx, job.ID, "policy", wire.GetTableParams{})
	if err != nil || len(policy.Axes) != 1 {
		return err
	}
	q := &wire.Table{Data: make(wire.Cells, len(policy.Data))}
	hasQ := slices.Contains(job.Tables, "q")
	if hasQ {
		if q, err = a.client.Table(a.ctx, job.ID, "q", wire.GetTableParams{}); err != nil {
			return err
		}
	}
	order := make([]int, len(policy.Data))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		return cmp.Or(cmp.Compare(policy.Data[j], policy.Data[i]), cmp.Compare(q.Data[j], q.Data[i]))
	})
	page.row()
	page.row("first action", "probability", "Q")
	for _, i := range order[:min(shownRows, len(order))] {
		worth := "-"
		if hasQ {
			worth = decimal(q.Data[i])
		}
		page.row(label(policy.Labels[policy.Axes[0]], i), fmt.Sprintf("%.4f", policy.Data[i]), worth)
	}
	if len(order) > shownRows {
		page.row(fmt.Sprintf("and %d more", len(order)-shownRows))
	}
	return nil
}

func label(labels []wire.Label, i int) string {
	if i >= len(labels) {
		return strconv.Itoa(i)
	}
	return fmt.Sprint(labels[i])
}
