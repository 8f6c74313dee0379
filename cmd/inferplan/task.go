package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/inferplan/inferplan/pkg/wire"
)

type (
	solveCommand    struct{ taskFlags }
	compareCommand  struct{ taskFlags }
	evaluateCommand struct {
		taskFlags
		policyFlags
	}
	simulateCommand evaluateCommand
)

func (c *solveCommand) Run(a *app) error    { return c.run(a, wire.TaskSolve, nil) }
func (c *compareCommand) Run(a *app) error  { return c.run(a, wire.TaskCompare, nil) }
func (c *evaluateCommand) Run(a *app) error { return c.run(a, wire.TaskEvaluate, &c.policyFlags) }
func (c *simulateCommand) Run(a *app) error { return c.run(a, wire.TaskSimulate, &c.policyFlags) }

type taskFlags struct {
	modelFlags
	ModelID string `group:"Model" name:"model-id" placeholder:"ID" help:"On a server: a stored model, instead of a file."`
	jobFlags
	outputFlags
}

func (f *taskFlags) run(a *app, task wire.Task, policy *policyFlags) error {
	request, err := f.request()
	inputs := append([]string{f.Rewards.path, f.ActionPrior.path}, f.Files...)
	if err == nil && policy != nil {
		request.Policy, err = policy.source(a.remote)
		inputs = append(inputs, policy.Policy)
	}
	if err = cmp.Or(err, f.checkUse(a), f.checkOutput(a, inputs...)); err != nil {
		return err
	}
	if !a.remote {
		stop, err := a.serveInProcess()
		if err != nil {
			return err
		}
		defer stop()
	}
	model, err := f.model(a)
	if err != nil {
		return err
	}
	if err := f.checkSelection(task, model); err != nil {
		return err
	}
	request.ModelID = model.ID
	if policy != nil && request.Policy == nil {
		if request, err = a.solveForPolicy(request, model, policy.Posterior); err != nil {
			return err
		}
	}
	request.Task = task
	job, err := a.runJob(request)
	if job == nil || err != nil && job.Result == nil && !a.json {
		return err
	}
	a.ctx = context.WithoutCancel(a.ctx) // an interrupted job still shows its best so far
	return cmp.Or(err, f.print(a, job, model), unfinished(job, model))
}

func (f *taskFlags) checkUse(a *app) error {
	switch {
	case !a.remote && (f.ModelID != "" || f.WarmStart != ""):
		return usagef("--model-id and --warm-start need --server")
	case f.ModelID != "" && (len(f.Files) > 0 || f.Initial+f.Axes+f.Name != "" || len(f.EndStates) > 0):
		return usagef("a stored model cannot be changed, so --model-id goes with no file, --initial, --axes, --end-states or --name")
	}
	return nil
}

func (f *taskFlags) model(a *app) (*wire.Model, error) {
	if f.ModelID != "" {
		return a.client.Model(a.ctx, f.ModelID)
	}
	return f.upload(a, wire.CreateModelParams{})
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
	r.Policy, r.WarmStart = wire.GivenPolicy{JobID: job.ID, Posterior: posterior}, ""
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
	return &exitError{exitUnfinished, fmt.Errorf("the result has not converged: %s", cmp.Or(r.Detail, string(r.Stop)))}
}
