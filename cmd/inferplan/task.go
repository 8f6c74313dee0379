package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/inferplan/inferplan/api/embedded"
	"github.com/inferplan/inferplan/pkg/client"
	"github.com/inferplan/inferplan/pkg/policy"
	"github.com/inferplan/inferplan/pkg/wire"
)

type taskCommand struct {
	modelFlags
	ModelID string `group:"Model" name:"model-id" placeholder:"ID" help:"On a server: a stored model, instead of a file."`
	jobFlags
	outputFlags
	Save string `group:"Output" placeholder:"FILE" help:"Also write the model and the solution to one file, for act and import."`

	task wire.Choice
	fit  *fitFlags // nil unless it takes observations
}

// policyCommand is a task that takes a policy.
type policyCommand struct {
	taskCommand
	policyFlags
}

func newTaskCommand(task wire.Choice) any {
	if slices.Contains(task.Takes, "policy") {
		return &policyCommand{taskCommand: taskCommand{task: task}}
	}
	if slices.Contains(task.Takes, "observations") {
		return &fitCommand{taskCommand: taskCommand{task: task}}
	}
	return &taskCommand{task: task}
}

func (f *taskCommand) Run(a *app) error   { return f.run(a, nil) }
func (c *policyCommand) Run(a *app) error { return c.run(a, &c.policyFlags) }

func (f *taskCommand) run(a *app, given *policyFlags) error {
	request, err := f.request()
	inputs := append([]string{f.Rewards.path, f.ActionPrior.path}, f.Files...)
	if f.fit != nil {
		inputs = append(inputs, f.fit.Observations)
	}
	if err == nil && given != nil {
		request.Policy, err = given.source(a.remote)
		inputs = append(inputs, given.Policy)
	}
	if err = cmp.Or(err, f.checkUse(a), f.checkOutput(a, inputs...), checkTarget("--save", f.Save, inputs)); err != nil {
		return err
	}
	if !a.remote {
		own, stop, err := embedded.InProcess(a.ctx, a.log)
		if err != nil {
			return err
		}
		defer stop()
		a.client = &client.Client{URL: "http://localhost", HTTP: own}
	}
	model, saved, err := f.model(a, given != nil && given.Policy == "")
	if err != nil {
		return err
	}
	if err := f.checkSelection(f.task, model); err != nil {
		return err
	}
	request.ModelID = model.ID
	switch {
	case given == nil || request.Policy != nil:
	case saved != nil:
		request.Policy = wire.GivenPolicy{JobID: saved.ID, Posterior: given.Posterior}
	case given.saved():
		request.Policy, err = given.load(a)
	default:
		request, err = a.solveForPolicy(request, model, given.Posterior)
	}
	if err != nil {
		return err
	}
	if f.fit != nil {
		forget, err := f.fit.addTo(a, &request)
		if err != nil {
			return err
		}
		defer forget()
	}
	request.Task, request.Record = wire.Task(f.task.Name), f.Record || f.Table == "episodes"
	job, err := a.runJob(request)
	if job == nil || err != nil && job.Result == nil && !a.json {
		return err
	}
	a.ctx = context.WithoutCancel(a.ctx) // an interrupted job still shows its best so far
	return cmp.Or(err, f.save(a, job), f.print(a, job, model), unfinished(job, model))
}

func (f *taskCommand) save(a *app, job *wire.Job) error {
	if f.Save == "" || job.Result == nil {
		return nil
	}
	return replaceFile(f.Save, func(w io.Writer) error { return a.client.SaveJob(a.ctx, w, job.ID) })
}

func (f *taskCommand) checkUse(a *app) error {
	switch {
	case !a.remote && (f.ModelID != "" || f.WarmStart != ""):
		return usagef("--model-id and --warm-start need --server")
	case f.Save != "" && sameTarget(f.Save, f.Output):
		return usagef("--save and --output both name %s, and the table would replace the saved job", f.Save)
	case f.ModelID != "" && (len(f.Files) > 0 || f.changesModel()):
		return usagef("a stored model cannot be changed, so --model-id goes with no file, --kind, --initial, --axes, --columns, --features, --end-states, --all-states, --all-actions or --name")
	}
	return nil
}

// model finds or stores the model. If a policy is wanted and the file is a saved job, it also returns that job.
func (f *taskCommand) model(a *app, wantsPolicy bool) (model *wire.Model, saved *wire.Job, err error) {
	id := f.ModelID
	if wantsPolicy && len(f.Files) == 1 && !f.changesModel() { // an upload refuses the change
		saved, err = f.importIfSaved(a)
		if saved != nil {
			id, f.piped = saved.ModelID, nil
		} else if problem, ok := errors.AsType[*wire.Problem](err); err != nil && (!ok || problem.Code != policy.SolveFirst.Code) {
			return nil, nil, blameInput(fmt.Errorf("%s: %w", f.Files[0], err))
		}
	}
	if id == "" {
		model, err = f.upload(a, wire.CreateModelParams{})
		return model, nil, err
	}
	model, err = a.client.Model(a.ctx, id)
	return model, saved, err
}

// solveForPolicy solves r, and returns r with that solution as its policy.
func (a *app) solveForPolicy(r wire.JobRequest, model *wire.Model, posterior bool) (wire.JobRequest, error) {
	job, err := a.runJob(r)
	if err != nil {
		return r, fmt.Errorf("solving for the policy: %w", err)
	}
	if err := unfinished(job, model); err != nil {
		fmt.Fprintln(a.log, "notice: solving for the policy:", printable(err.Error()))
	}
	// These said how to find the policy, and not how to judge it.
	r.WarmStart, r.MaxIterations, r.Constraints, r.Tradeoff = "", nil, nil, ""
	if r.Method != wire.MethodExact {
		r.Method = ""
	}
	r.Policy = wire.GivenPolicy{JobID: job.ID, Posterior: posterior}
	if r.Lambda != nil && *r.Lambda <= 0 {
		r.Lambda = nil // it suits planning, but not the bounds
	}
	return r, nil
}

func (a *app) runJob(r wire.JobRequest) (*wire.Job, error) {
	if !isTerminal(a.log) {
		return a.client.Run(a.ctx, r, nil)
	}
	bar := progressBar{out: a.log}
	defer bar.clear()
	return a.client.Run(a.ctx, r, bar.show)
}

// unfinished returns an error for a result that a script should not take for the answer. An approximate
// method is meant to use up its budget, and a comparison shows how each of its members stopped.
func unfinished(job *wire.Job, model *wire.Model) error {
	if job.Result == nil {
		return &exitError{exitUnfinished, fmt.Errorf("the job was %s before it had a result", job.Status)}
	}
	r := job.Result
	approximate := model.VariableCount > 0 && job.Task != wire.TaskSimulate && wire.Method(r.Method) != wire.MethodExact
	budgeted := approximate || job.Task == wire.TaskCompare
	if r.Stop == wire.StopConverged || budgeted && (r.Stop == wire.StopTimeLimit || r.Stop == wire.StopIterationLimit) {
		return nil
	}
	if r.Stop == wire.StopInfeasible {
		return &exitError{exitUnfinished, errors.New(r.Detail)}
	}
	return &exitError{exitUnfinished, fmt.Errorf("the result has not converged: %s", cmp.Or(r.Detail, string(r.Stop)))}
}
