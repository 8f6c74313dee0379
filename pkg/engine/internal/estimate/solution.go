package estimate

import (
	"context"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/finite"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// solution is a policy with what a log says of it. It keeps how it was chosen, so that an evaluation can do the same on halves.
type solution struct {
	tabular.Extended
	*evidence
	settings *infer.Settings
	inner    solver
	caution  caution

	shift, uncertainty []float64 // by pair
}

// The keys of a snapshot.
const (
	keyChoice      = "log.choice" // the fields of the caution, and the state that a dead end stands for
	keyEnding      = "log.ending" // whose chances were pooled
	keyShift       = "log.shift"
	keyUncertainty = "log.uncertainty"
)

// choose makes sol the policy of the whole log at some caution. Of the solver's result it keeps what describes the
// policy, and no bound, since those hold only in a model that is not the world. A solve that was stopped
// counts only where sol has no policy yet.
func (sol *solution) choose(ctx context.Context, whole *chooser, level caution) error {
	chosen, m, err := whole.choose(ctx, level)
	if err != nil && (sol.Solution != nil || !hasPolicy(chosen, sol.settings)) {
		return err
	}
	r := *chosen.Result()
	r.Value, r.Lower, r.Upper, r.ExpectedReturn, r.Exact, r.Method = nil, nil, nil, nil, false, method
	sol.Solution, sol.Model, sol.Summary, sol.caution, sol.shift = chosen, m, &r, level, whole.shift(level)
	sol.describe()
	return nil
}

// hasPolicy reports whether a solve, which may be nil, came as far as a policy for every step.
func hasPolicy(sol infer.Solution, s *infer.Settings) bool {
	if sol == nil || len(sol.Tables()) == 0 {
		return false
	}
	r, backward := sol.Result(), infer.Infinite
	if r.Method == finite.Method {
		backward = s.Horizon
	}
	return r.CheckPolicy(0, backward) == nil
}

// describe lists the solution's own tables, and what a snapshot needs.
func (sol *solution) describe() {
	c := sol.caution
	sol.ByPair = map[string][]float64{"count": sol.whole.count}
	sol.Stored = map[string][]float64{keyChoice: {c.blending, c.shrunk, c.doubted, c.penalty, float64(sol.worst)}, keyShift: sol.shift,
		keyEnding: {float64(sol.ending)}}
	if sol.uncertainty != nil {
		sol.ByPair["uncertainty"], sol.Stored[keyUncertainty] = sol.uncertainty, sol.uncertainty
	}
	sol.Held = sol.Model.Bytes() + 20*int64(len(sol.whole.next)) + 8*int64(len(sol.whole.count)*(6+len(sol.whole.features)))
	// Neither is of use once the job has run, and each would keep another job's memory.
	sol.settings = new(*sol.settings)
	sol.settings.WarmStart, sol.settings.Policy = nil, nil
}

// without returns the policy so far, with no estimate, if err only says that the job was stopped.
func (sol *solution) without(ctx context.Context, err error) (*solution, error) {
	stop := infer.Interrupted(ctx)
	if stop == "" {
		return nil, err
	}
	sol.Summary.Stop, sol.Summary.Detail = stop, "the policy is cautious, but the job stopped before held-out episodes had valued it"
	return sol, nil
}

func restore(m *mdp.Tabular, s *infer.Settings, from *infer.Snapshot, inner solver) (infer.Solution, error) {
	choice := from.Floats[keyChoice]
	if len(choice) != 5 {
		return infer.Summary(from.Result), nil
	}
	e := newEvidence(m, s, int32(choice[4]))
	if e.ending = mdp.Unrecorded; len(from.Floats[keyEnding]) == 1 && s.Task == infer.Solve {
		e.ending = int32(from.Floats[keyEnding][0])
	}
	sol := &solution{evidence: e, settings: s, inner: inner, caution: caution{choice[0], choice[1], choice[2], choice[3]},
		shift: from.Floats[keyShift], uncertainty: from.Floats[keyUncertainty]}
	model, err := e.build(e.steadied(e.whole), sol.caution.blending)
	if err != nil {
		return nil, err
	}
	model, settings := shifted(model, s, sol.shift)
	if sol.Solution, err = inner.Restore(model, settings, tabular.Inner(from)); err != nil {
		return nil, err
	}
	sol.Model, sol.Summary = model, from.Result
	sol.describe()
	return sol, nil
}
