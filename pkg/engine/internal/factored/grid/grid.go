package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/constrained"
	"github.com/inferplan/inferplan/pkg/engine/internal/fit"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// job is a solve or an evaluation, before it runs.
type job struct {
	*plan
	settings *infer.Settings
}

// sweeps reports whether the operator's own sweeps can do the job.
func (j job) sweeps() bool {
	s := j.settings
	switch {
	case s.Horizon == infer.Infinite && s.Discount == 1 && s.Criterion != infer.Average:
		return false
	case len(j.Features) > 0 || s.UsesFeatures():
		return s.Task == infer.Evaluate && changes(s.Policy)
	case s.Task == infer.Evaluate:
		return isCertain(s.Policy)
	}
	return isGreedy(s)
}

// isGreedy reports whether a solve is for the best expected return.
func isGreedy(s *infer.Settings) bool {
	rule := bellman.NewRule(1, s)
	return rule.Neutral() && !s.Inference.Traits().OpenLoop
}

// flatSize bounds the tabular model that would do the job.
func (j job) flatSize() (pairs, outcomes float64) {
	switch s := j.settings; {
	case s.Task == infer.Evaluate && isCertain(s.Policy):
		return j.states, j.flatOutcomes(j.states)
	case listsDraws(j.Grid, s):
		return j.pairs(), j.pairs() * j.drawCount()
	}
	return j.pairs(), j.flatOutcomes(j.pairs())
}

func (j job) flatBytes() float64 {
	if j.states > mdp.MaxStates || j.actions > mdp.MaxActions {
		return math.Inf(1)
	}
	pairs, outcomes := j.flatSize()
	return j.bytes + flatBytes(pairs, outcomes) + 16*pairs*float64(len(j.Features))
}

// leastBytes is the memory without which the job cannot start.
func (j job) leastBytes() float64 {
	if !j.sweeps() {
		return j.flatBytes()
	}
	return j.bytes
}

// Check refuses a solve or an evaluation that has no meaning or cannot fit in memory. For any other it returns roughly how
// long Run takes, from the model's sizes alone.
func Check(m *mdp.Factored, s *infer.Settings) (time.Duration, error) {
	j := job{newPlan(m.Grid), s}
	switch {
	case s.Criterion == infer.Average && s.Task == infer.Solve && !isGreedy(s):
		return 0, mdp.Invalidf("criterion: average is defined for inference planning with lambda 0; give a discount below 1 instead")
	case s.UsesFeatures() && j.sweeps():
		return 0, mdp.Invalidf("weights: the policy must come from a model that has the features")
	}
	// No table has more entries than a quarter of its bytes, so this keeps positions within 32 bits.
	if need, limit := j.leastBytes(), min(float64(s.MemoryLimit), 8*mdp.MaxCells); math.IsInf(need, 1) {
		return 0, mdp.TooLargef("%.4g states and %.4g actions are too many to list", j.states, j.actions)
	} else if !(need <= limit) || j.building > 16*mdp.MaxCells {
		return 0, mdp.TooLargef("%.4g states and %.4g actions need about %.4g MB, and the limit is %.0f MB",
			j.states, j.actions, max(need, j.building)/(1<<20), limit/(1<<20))
	}
	return j.forecast(), nil
}

// Estimate returns the bytes that Run may take.
func Estimate(m *mdp.Factored, s *infer.Settings) int64 {
	j := job{newPlan(m.Grid), s}
	need := j.bytes + 16*j.states*float64(max(0, s.Horizon))
	if flat := j.flatBytes(); flat <= float64(s.MemoryLimit) && (s.Horizon == infer.Infinite || !j.sweeps()) {
		need += flat
	}
	if s.Task == infer.Fit { // each trial's rewards and solution, and V's derivatives
		need += 2*j.flatBytes() + 16*j.states*float64((len(j.Features)+2)*max(1, s.Horizon))
	}
	return int64(min(need, float64(s.MemoryLimit)))
}

func (j job) forecast() time.Duration {
	const usualSweeps, pairTime, drawTime = 20, 0.5, 10 // the times are in nanoseconds, on a few cores
	s := j.settings
	sweeps, work := float64(usualSweeps), j.sweepWork()
	if s.Horizon != infer.Infinite {
		sweeps = min(float64(s.Horizon), bellman.DeepEnough)
	}
	if pairs, outcomes := j.flatSize(); !j.sweeps() {
		work += pairs + outcomes
	} else if s.Task == infer.Evaluate {
		work -= j.pairs() - j.states
	}
	return time.Duration(min(sweeps*work*pairTime+j.building*drawTime, 1e18))
}

// Run solves or fits m, or evaluates a policy that [Evaluates] accepts. Check must have passed.
func Run(ctx context.Context, m *mdp.Factored, s *infer.Settings) (*Solution, error) {
	sol := &Solution{model: m, settings: new(*s), result: &infer.Result{}}
	err := sol.with(ctx, func(o *operator) error { return sol.run(ctx, o) })
	if stop := infer.Interrupted(ctx); stop != "" && errors.Is(err, ctx.Err()) {
		sol.cutShort(stop)
	} else if err != nil {
		return nil, err
	}
	if s.Task != infer.Fit { // which names its own
		sol.result.Method = string(infer.Exact)
	}
	sol.settings.Progress, sol.settings.Policy, sol.settings.Observations = nil, nil, nil
	return sol, nil
}

// with builds the operator, and lends it to a task. The error is ctx's if that ends first.
func (sol *Solution) with(ctx context.Context, task func(*operator) error) (err error) {
	work := meter.New(ctx)
	if !work.Run(func() {
		var o *operator
		if o, err = newOperator(work, newPlan(sol.model.Grid)); err == nil {
			err = task(o)
		}
	}) {
		return ctx.Err()
	}
	return err
}

func (sol *Solution) run(ctx context.Context, o *operator) (err error) {
	s, j := sol.settings, job{o.plan, sol.settings}
	var given *rule
	if s.Task == infer.Evaluate && isCertain(s.Policy) {
		if given, err = newRule(o, s); err != nil {
			return err
		}
	} else if j.sweeps() {
		if o.blocks = newBlocks(o); o.blocks == nil {
			o.windows = findWindows(&o.post)
		}
	}
	switch pairs, outcomes := j.flatSize(); {
	case !j.sweeps():
		err = errSlow
	case s.Horizon != infer.Infinite:
		err = sol.induct(o, given)
	case j.flatBytes() > float64(s.MemoryLimit):
		err = sol.iterate(o, given, math.Inf(1))
	default:
		err = sol.iterate(o, given, flatSweeps*(pairs+outcomes))
	}
	if errors.Is(err, errSlow) {
		err = sol.runFlat(ctx, o, given)
	}
	if r := sol.result; err == nil && o.void > 0 && r.Detail == "" {
		r.Detail = fmt.Sprintf("no action is allowed in %d of the states, such as %s; nothing leads to them, so they are left out of the start",
			o.void, o.stateName(slices.Index(o.first, -1)))
	}
	return err
}

// listing returns the tabular model of the job, with the settings that go with it.
func (sol *Solution) listing(o *operator) (flat *mdp.Tabular, s *infer.Settings, err error) {
	s = new(*sol.settings)
	switch s.Method = infer.Exact; {
	case sol.choices != nil:
		flat, s.Policy = o.flatten(sol.choices[0]), &infer.Policy{Random: true}
	case listsDraws(o.Grid, s):
		flat, err = o.listDraws()
	default:
		flat = o.flatten(nil)
	}
	return flat, s, err
}

// listedTask returns the tabular task that finds the job's policy.
func listedTask(s *infer.Settings) task.On[*mdp.Tabular] {
	if s.Task == infer.Fit {
		return fit.Fit
	}
	return constrained.Solve
}

// runFlat hands the job to the tabular solvers. Where the policy is one action for each state, it keeps only the tables.
func (sol *Solution) runFlat(ctx context.Context, o *operator, given *rule) error {
	own := &Solution{model: sol.model, settings: sol.settings}
	if given != nil {
		own.choices = [][]int32{given.at(0)}
	}
	flat, s, err := own.listing(o)
	if err != nil {
		return err
	}
	task := listedTask(s)
	if s.Task == infer.Evaluate {
		task = tabular.Evaluate
		if source, ok := s.Policy.Solution.(*Solution); ok {
			s.Policy = &infer.Policy{Solution: source.flat, Posterior: s.Policy.Posterior}
		}
	}
	if err := task.Check(flat, s); err != nil {
		return err
	}
	if need := flat.Bytes() + task.Estimate(flat, s); need > s.MemoryLimit {
		return mdp.TooLargef("with its outcomes listed this job needs about %d MB, and the limit is %d MB", need>>20, s.MemoryLimit>>20)
	}
	solved, err := task.Run(ctx, flat, s)
	if err != nil {
		return err
	}
	if solved.Result().CutShort() && sol.values != nil { // the sweeps' own answer stands
		return cmp.Or(ctx.Err(), context.DeadlineExceeded)
	}
	sol.result, sol.flat, sol.flatBytes = new(*solved.Result()), solved, flat.Bytes()
	sol.values, sol.choices, sol.gain, sol.result.Plan = nil, own.choices, nil, nil
	for _, a := range solved.Result().Plan {
		sol.result.Plan = append(sol.result.Plan, sol.action(a[0]))
	}
	if s.Horizon == infer.Infinite && len(solved.Tables()) > 0 && len(o.Features) == 0 && (given != nil || s.Task == infer.Solve && isGreedy(s)) {
		return sol.takeTables(context.WithoutCancel(ctx))
	}
	return nil
}

// takeTables copies a stationary answer out of the tabular solution, and lets that go.
func (sol *Solution) takeTables(ctx context.Context) error {
	data := map[string][]float64{}
	for _, name := range []string{tableV, tableAction, tableGain} {
		if slices.Contains(sol.flat.Tables(), name) {
			table, err := sol.flat.Table(ctx, name, infer.Selection{})
			if err != nil {
				return err
			}
			data[name] = table.Data
		}
	}
	choice := make([]int32, len(data[tableAction]))
	for s, a := range data[tableAction] {
		choice[s] = int32(a)
	}
	sol.values, sol.choices, sol.gain, sol.flat, sol.flatBytes = [][]float64{data[tableV]}, [][]int32{choice}, data[tableGain], nil, 0
	return nil
}
