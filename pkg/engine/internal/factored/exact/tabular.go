package exact

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/constrained"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// listing is a tabular solution of the same problem.
type listing struct {
	infer.Solution
	modelBytes int64
}

// storesListing reports whether the tabular solution is the job's policy, and not only a source of tables.
func (sol *Solution) storesListing() bool {
	return sol.settings.Inference == infer.MMAP || sol.settings.UsesFeatures()
}

// Listed returns the tabular solution, on the states as they are numbered here.
func (sol *Solution) Listed(ctx context.Context) (infer.Solution, error) {
	listed, err := sol.listed.Get(func() (listing, error) {
		g, err := sol.rebuild(ctx)
		if err != nil {
			return listing{}, err
		}
		s := sol.again()
		flat, err := newLimits(ctx, s, sol.actions).flatten(ctx, g)
		if err != nil {
			return listing{}, err
		} else if !sol.storesListing() {
			solved, err := runTabular(ctx, tabular.Solve, flat, s)
			return listing{solved, flat.Bytes()}, cmp.Or(err, ctx.Err())
		}
		result := *sol.result
		result.Plan = nil
		for _, action := range sol.result.Plan {
			result.Plan = append(result.Plan, mdp.Action{int32(sol.actions.number(action))})
		}
		restored, err := constrained.Solve.Restore(flat, s, &infer.Snapshot{Result: &result, Floats: sol.stored.Floats, Ints: sol.stored.Ints})
		return listing{restored, flat.Bytes()}, err
	})
	return listed.Solution, err
}

// solveFlat lists the outcomes, and copies what the tabular solvers find.
func (sol *Solution) solveFlat(ctx context.Context, g *graph, l *limits) error {
	flat, err := l.flatten(ctx, g)
	if err != nil {
		return err
	}
	solved, err := runTabular(ctx, constrained.Solve, flat, sol.settings)
	if err != nil {
		return err
	}
	sol.result = new(*solved.Result())
	sol.result.Plan = nil
	for _, a := range solved.Result().Plan {
		sol.result.Plan = append(sol.result.Plan, sol.actions.action(int(a[0])))
	}
	constrains := len(sol.settings.Constraints) > 0
	if len(solved.Tables()) == 0 && constrains {
		return nil
	} else if len(solved.Tables()) == 0 {
		return cmp.Or(ctx.Err(), context.DeadlineExceeded) // MMAP has a time limit of its own
	}
	if sol.storesListing() {
		sol.stored = solved.Snapshot()
		sol.listed.Set(listing{solved, flat.Bytes()})
	}
	if sol.settings.Inference == infer.MMAP { // it plans again at each step
		return nil
	}
	// With no horizon an iteration may be worth many sweeps.
	if r := sol.result; r.CutShort() && !constrains && (r.Iterations == 0 || sol.settings.Horizon != infer.Infinite && !l.forecast.enough(r.Iterations)) {
		return ctx.Err()
	}
	return sol.copyTables(context.WithoutCancel(ctx), solved)
}

func runTabular(ctx context.Context, t task.On[*mdp.Tabular], flat *mdp.Tabular, s *infer.Settings) (infer.Solution, error) {
	s = forTabular(s)
	if err := t.Check(flat, s); err != nil {
		return nil, err
	}
	if err := admitBytes(float64(flat.States.Count), float64(flat.Bytes()+t.Estimate(flat, s)), s.MemoryLimit); err != nil {
		return nil, err
	}
	return t.Run(ctx, flat, s)
}

func forTabular(s *infer.Settings) *infer.Settings {
	own := *s
	own.Method = infer.Exact
	return &own
}

// copyTables takes the actions, the start's Q and, for a soft policy, V.
func (sol *Solution) copyTables(ctx context.Context, solved infer.Solution) error {
	states, steps := sol.states.len(), sol.settings.Horizon
	if steps == infer.Infinite {
		steps = 1
	}
	sol.choices = make([]int32, steps*sol.choiceWords())
	for t := range steps {
		actions, err := solved.Table(ctx, "action", infer.Selection{T: &t})
		if err != nil {
			return err
		}
		for s, a := range actions.Data {
			sol.choicesAt(t).set(s, max(0, int(a)))
		}
		if t == 0 {
			q, err := solved.Table(ctx, "q", infer.Selection{T: &t, States: []int32{0}})
			if err != nil {
				return err
			}
			sol.q = q.Data
		}
	}
	if sol.rule.Soft() && !sol.settings.UsesFeatures() {
		v, err := solved.Table(ctx, "v", infer.Selection{})
		if err != nil {
			return err
		}
		sol.values = v.Data[len(v.Data)-steps*states:]
	}
	return nil
}

func (sol *Solution) replan(ctx context.Context, s int32, t int, budget time.Duration) (mdp.Action, error) {
	if s == 0 && t == 0 { // the solve had longer to think about this
		return slices.Clone(sol.result.Plan[0]), nil
	}
	listed, err := sol.Listed(ctx)
	if err != nil {
		return nil, err
	}
	actions, err := listed.Act(ctx, infer.Query{States: []mdp.State{{s}}, T: &t, StepTimeLimit: budget})
	if err != nil {
		return nil, err
	}
	return sol.actions.action(int(actions[0][0])), nil
}

// list explores from start, and returns what it reached with the outcomes listed.
func (e *explorer) list(ctx context.Context, start mdp.State) (*graph, *mdp.Tabular, error) {
	g, err := e.explore(start)
	if err != nil {
		return nil, nil, err
	}
	flat, err := e.limits.flatten(ctx, g)
	return g, flat, err
}
