package jobs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format"
	"github.com/inferplan/inferplan/pkg/store"
)

const (
	maxTries    = 3             // how often a job may be running when its server dies
	allSuspects = math.MaxInt32 // the size of Service.suspects
)

var errImpatient = errors.New("no worker came free")

// terms say how a feed wants a job to be run.
type terms struct {
	tried    bool          // it has had its trial
	patience time.Duration // the longest wait for a worker; 0 for no limit
}

// execute runs a job. It returns nil if the job has ended, and otherwise why it must go back to the
// queue, in which case it leaves the job queued.
func (s *Service) execute(run *store.Run, terms terms) error {
	if run.Job().Tries >= maxTries && run.Context().Err() == nil {
		return s.finish(run, nil, nil, fmt.Errorf("the server stopped without warning during each of %d tries of this job", maxTries))
	}
	ctx, interrupt := context.WithCancelCause(run.Context())
	defer interrupt(nil)
	defer context.AfterFunc(s.working, func() { interrupt(errShutdown) })()

	track := &tracker{run: run}
	leave, err := s.awaitTurn(ctx, &ticket{job: run.Job(), tried: terms.tried, seat: track.show, interrupt: interrupt}, terms.patience)
	var out *store.Output
	if err == nil {
		defer leave()
		track.begin()
		err = run.Try(func() (err error) {
			out, err = s.solve(ctx, run.Job(), track.report)
			return err
		})
	}
	track.close()

	if ctx.Err() != nil && (out == nil || out.Result().Stop != infer.Converged) {
		err = context.Cause(ctx)
	}
	for _, passing := range []error{errTrialOver, errImpatient, store.ErrUnavailable, store.ErrSuperseded} {
		if errors.Is(err, passing) {
			run.Update((*store.Job).Requeue)
			return err
		}
	}
	return s.finish(run, track, out, err)
}

// awaitTurn waits for the jobs that this one reads, which a crash can have sent back to the queue, and
// then for the gate.
func (s *Service) awaitTurn(ctx context.Context, t *ticket, patience time.Duration) (leave func(), err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(s.accepting, func() { stop(errShutdown) })()
	if s.accepting.Err() != nil {
		return nil, errShutdown
	}
	if patience > 0 {
		defer time.AfterFunc(patience, func() { stop(errImpatient) }).Stop()
	}
	for _, id := range t.job.Uses {
		_, _ = s.store.Wait(ctx, id, math.MaxInt64) // an error shows again when the solution is read
	}
	rejoin, err := s.isolate(ctx, t.job.Tries)
	if err != nil {
		return nil, err
	}
	if err := s.gate.enter(ctx, t); err != nil {
		rejoin()
		return nil, err
	}
	return func() { s.gate.leave(t); rejoin() }, nil
}

// isolate keeps a job on its last try apart from every other that has been through a crash. One that
// kills its server then cannot make those that it took with it fail.
func (s *Service) isolate(ctx context.Context, tries int) (rejoin func(), err error) {
	if tries == 0 {
		return func() {}, nil
	}
	places := int64(1)
	if tries == maxTries-1 {
		places = allSuspects
	}
	if s.suspects.Acquire(ctx, places) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { s.suspects.Release(places) }, nil
}

func (s *Service) solve(ctx context.Context, job *store.Job, report func(infer.Progress)) (out *store.Output, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("a solver panicked", "job", job.ID, "panic", cause, "stack", string(debug.Stack()))
			out, err = nil, errors.New("the solver failed with an internal error, which is in the server's log")
		}
	}()
	m, err := s.store.JobModel(ctx, job)
	if err != nil {
		return nil, err
	}
	spec, err := format.ParseJob(job.Request)
	if err != nil {
		return nil, err
	}
	request, _, err := s.resolve(ctx, spec, m, job.ModelBytes)
	if err != nil {
		return nil, err
	}
	request.Progress = report
	solution, err := s.config.solve(ctx, m, request)
	if err != nil {
		return nil, err
	}
	return &store.Output{Solution: solution, Model: m}, nil
}

// finish ends the job with its solution, its failure, or both if it was cancelled.
func (s *Service) finish(run *store.Run, track *tracker, out *store.Output, failure error) error {
	err := run.Finish(s.working, func(job *store.Job) {
		if track != nil {
			track.fill(job)
		}
		if out != nil {
			job.Result, job.Tables = out.Result(), out.Tables()
		}
		switch {
		case failure == nil:
			job.End(store.Succeeded)
		case errors.Is(failure, store.ErrCancelled):
			job.End(store.Cancelled)
		default:
			job.End(store.Failed)
			input, invalid := errors.AsType[*mdp.InputError](failure)
			job.Error = &store.Failure{Detail: failure.Error(), Invalid: invalid, TooLarge: invalid && input.TooLarge}
		}
	}, out)
	if err == nil && s.config.OnEnd != nil {
		s.config.OnEnd(run.Job())
	}
	return err
}
