package main

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/inferplan/inferplan/pkg/wire"
)

type uploadCommand struct {
	modelFlags
	Horizon  string `group:"Model" placeholder:"N" help:"The number of decisions."`
	Discount string `group:"Model" placeholder:"X" help:"From 0 to 1."`
}

func (c *uploadCommand) Run(a *app) error {
	model, err := c.upload(a, wire.CreateModelParams{Horizon: c.Horizon, Discount: c.Discount})
	if err != nil {
		return err
	}
	return a.printLine(model, model.ID)
}

// jobFilter selects jobs.
type jobFilter struct {
	Status  wire.Status `placeholder:"STATUS" help:"Only jobs that are queued, running, succeeded, failed or cancelled."`
	ModelID string      `name:"model-id" placeholder:"ID" help:"Only the jobs on this model."`
	Label   []string    `placeholder:"KEY[=VALUE]" sep:"none" help:"Only jobs with this label. It may be repeated."`
}

type listCommand struct {
	What string `arg:"" optional:"" default:"jobs" enum:"jobs,models,policies" help:"jobs (default), models or policies."`
	jobFilter
	Limit uint `default:"100" placeholder:"N" help:"The most to list; 0 for all (default ${default})."`
}

func (c *listCommand) Run(a *app) error {
	if c.What != "jobs" && (c.Status != "" || c.ModelID != "") || c.What == "models" && len(c.Label) > 0 {
		return usagef("--status and --model-id select jobs, not %s; --label selects jobs and policies", c.What)
	}
	switch c.What {
	case "models":
		return printList(a, a.client.Models(a.ctx), c.Limit, "ID CREATED KIND SIZE NAME", func(m *wire.Model) []string {
			return []string{m.ID, localTime(m.CreatedAt), m.Kind, modelSize(m), cmp.Or(m.Name, "-")}
		})
	case "policies":
		return printList(a, a.client.Policies(a.ctx, c.Label...), c.Limit, "NAME UPDATED JOB VERSION", func(p *wire.Policy) []string {
			return []string{p.Name, localTime(p.UpdatedAt), p.JobID, fmt.Sprint(p.Version)}
		})
	}
	return printList(a, a.client.Jobs(a.ctx, c.Status, c.ModelID, c.Label...), c.Limit, "ID CREATED STATUS TASK INFERENCE VALUE STOP LABELS", func(j *wire.Job) []string {
		r := cmp.Or(j.Result, &wire.Result{})
		return []string{j.ID, localTime(j.CreatedAt), string(j.Status), string(j.Task), string(j.Inference), number(cmp.Or(r.Mean, r.Value)),
			cmp.Or(string(r.Stop), "-"), cmp.Or(labelsOf(j), "-")}
	})
}

func labelsOf(job *wire.Job) string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(job.Labels)) {
		labels = append(labels, key+"="+job.Labels[key])
	}
	return strings.Join(labels, " ")
}

func printList[Item any](a *app, all iter.Seq2[*Item, error], limit uint, headings string, cells func(*Item) []string) error {
	items := []*Item{}
	for item, err := range all {
		if err != nil {
			return err
		}
		if limit > 0 && uint(len(items)) == limit {
			defer fmt.Fprintln(a.log, "There are more; --limit 0 lists them all.")
			break
		}
		items = append(items, item)
	}
	if a.json {
		return a.printJSON(items)
	}
	page := newSheet(a.out)
	page.row(strings.Fields(headings)...)
	for _, item := range items {
		page.row(cells(item)...)
	}
	return page.Flush()
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

type showCommand struct {
	ID string `arg:"" name:"id" help:"The id of a job or a model, or a policy's name."`
	outputFlags
}

func (c *showCommand) Run(a *app) error {
	if err := c.checkOutput(a); err != nil {
		return err
	}
	return firstFound(c.ID,
		func(id string) error { return c.showJob(a, id) },
		func(id string) error { return c.showModel(a, id) },
		func(name string) error {
			policy, err := a.client.Policy(a.ctx, name)
			if err != nil {
				return err
			}
			return c.showJob(a, policy.JobID)
		})
}

func (c *showCommand) showJob(a *app, id string) error {
	job, err := a.client.Job(a.ctx, id, 0)
	if err != nil {
		return err
	}
	err = c.printStored(a, job)
	if statusOf(err) == http.StatusNotFound { // the job is there, so look no further
		return usagef("%v", err)
	}
	return err
}

func (f *outputFlags) printStored(a *app, job *wire.Job) error {
	model, err := a.client.Model(a.ctx, job.ModelID)
	if err != nil && statusOf(err) != http.StatusNotFound { // a job outlives its model
		return err
	}
	a.remote = true
	return f.print(a, job, model)
}

func (c *showCommand) showModel(a *app, id string) error {
	model, err := a.client.Model(a.ctx, id)
	switch {
	case err != nil:
		return err
	case c.Table != "":
		return usagef("%s is a model; tables belong to jobs", id)
	case a.json:
		return a.printJSON(model)
	}
	page := newSheet(a.out)
	describeModel(page, model)
	page.row("created", localTime(model.CreatedAt))
	if model.Horizon != nil {
		page.row("horizon", fmt.Sprint(*model.Horizon))
	}
	if model.Discount != nil {
		page.row("discount", decimal(*model.Discount))
	}
	for _, notice := range model.Notices {
		page.row("notice", notice)
	}
	return page.Flush()
}

// firstFound tries id as each kind of thing in turn.
func firstFound(id string, tries ...func(id string) error) error {
	for _, try := range tries {
		if err := try(id); statusOf(err) != http.StatusNotFound {
			return err
		}
	}
	return usagef("the server has no job, model or policy %q", id)
}

type cancelCommand struct {
	Job string `arg:"" help:"The job's id."`
}

func (c *cancelCommand) Run(a *app) error {
	job, err := a.client.Cancel(a.ctx, c.Job)
	if err != nil {
		return err
	}
	return new(outputFlags).printStored(a, job)
}

type deleteCommand struct {
	IDs []string `arg:"" name:"id" help:"Ids of jobs or models, or names of policies."`
}

func (c *deleteCommand) Run(a *app) error {
	for _, id := range c.IDs {
		err := firstFound(id,
			func(id string) error { return a.client.DeleteJob(a.ctx, id) },
			func(id string) error { return a.client.DeleteModel(a.ctx, id) },
			func(name string) error { return a.client.DeletePolicy(a.ctx, name) })
		if err != nil {
			return err
		}
	}
	return nil
}

type healthCommand struct{}

func (healthCommand) Run(a *app) error { return a.client.Ready(a.ctx) }
