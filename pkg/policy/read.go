package policy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format"
	"github.com/inferplan/inferplan/pkg/format/request"
	"github.com/inferplan/inferplan/pkg/store/file"
)

// SolveFirst is the remedy for a file that holds a model alone, where a job is wanted.
var SolveFirst = mdp.Remedy{Code: "solve_first", Text: "solve it, and save the job"}

// Saved is the policy in a file.
type Saved struct {
	Policy
	Job *request.Job // what was asked of the model
}

// Load reads a saved job, and returns its policy ready to act within its budget.
func Load(path string) (*Policy, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	saved, err := Read(context.Background(), f, format.ReadOptions{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &saved.Policy, nil
}

// Read is Load from a stream, which may be gzipped, within limits.
func Read(ctx context.Context, body io.Reader, o format.ReadOptions) (*Saved, error) {
	var contents *file.Contents
	o.Other = func(r *bufio.Reader, reserve func(int64) error) (m mdp.Model, err error) {
		if contents, err = file.Read(r, reserve); err != nil {
			return nil, err
		}
		return contents.Model, nil
	}
	if _, err := format.ReadModel(body, o); err != nil {
		return nil, err
	} else if contents.JobID == "" {
		return nil, SolveFirst.Invalidf("the file holds a model and no solution")
	}
	saved, err := restore(ctx, contents, o.MemoryLimit)
	if _, known := errors.AsType[misfit](err); err != nil && !known {
		err = misfitf("%v", err)
	}
	if err != nil {
		return nil, err
	}
	return saved, nil
}

// restore also has the policy act once, which builds its planner and shows most misfits now and not to a caller.
func restore(ctx context.Context, c *file.Contents, memoryLimit int64) (saved *Saved, err error) {
	defer catch(ctx, &err)
	if !plansFit(c.Model, c.Snapshot.Result) {
		return nil, misfitf("its plan has an action that the model lacks")
	}
	job, err := request.ParseJob(c.Request)
	if err != nil {
		return nil, err
	}
	solution, err := Restore(c.Model, job, c.Snapshot, memoryLimit)
	if err != nil {
		return nil, err
	}
	saved = &Saved{Policy{c.JobID, c.Model, Guard(c.Model, solution, memoryLimit)}, job}
	first := mdp.State{0}
	if m, ok := c.Model.(*mdp.Factored); ok {
		first = m.Initial()
	}
	_, err = saved.Solution.Act(ctx, infer.Query{States: []mdp.State{first}, T: new(0), StepTimeLimit: rehearsalTime})
	if _, unfit := errors.AsType[misfit](err); unfit { // any other error says only that this job has no policy
		return nil, err
	}
	return saved, nil
}

// ReadModel is [format.ReadModel] that also takes the model from a saved file. It reports whether that file held a job too.
func ReadModel(body io.Reader, o format.ReadOptions) (m mdp.Model, hadJob bool, err error) {
	o.Other = func(r *bufio.Reader, reserve func(int64) error) (mdp.Model, error) {
		if !file.Begins(r) {
			return nil, nil
		}
		for name := range o.Query {
			return nil, mdp.Invalidf("%.80s: a saved model cannot be changed", name)
		}
		contents, err := file.Read(r, reserve)
		if err != nil {
			return nil, err
		}
		hadJob = contents.JobID != ""
		return contents.Model, nil
	}
	m, err = format.ReadModel(body, o)
	return m, hadJob, err
}
