package estimate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// A policy crosses between a log and a factored model by the labels of [mdp.Naming].

type factoredSolution interface {
	infer.Solution
	Model() *mdp.Factored
}

// bridge holds a log's states and actions as a factored model's.
type bridge struct {
	log      *mdp.Tabular
	naming   *mdp.Naming
	states   []mdp.State // nil for one that has no steps
	actions  []mdp.Action
	byState  map[string]int32 // by the model's own label
	byAction map[string]int32
}

func newBridge(log *mdp.Tabular, m *mdp.Factored) (b *bridge, err error) {
	b = &bridge{log: log, naming: m.Naming(), states: make([]mdp.State, log.States.Count), actions: make([]mdp.Action, log.Actions.Count),
		byState: map[string]int32{}, byAction: map[string]int32{}}
	for i := range b.states {
		if log.Base.First[i] == log.Base.First[i+1] {
			continue
		} else if b.states[i], err = b.naming.ParseState(Unmarked(&log.States, i)); err != nil {
			return nil, mdp.Invalidf("policy: the state %.200s is not one of the factored model's: %v", log.States.Quote(i), err)
		}
		b.byState[b.naming.State(b.states[i])] = int32(i)
	}
	for i := range b.actions {
		if b.actions[i], err = b.naming.ParseAction(Unmarked(&log.Actions, i)); err != nil {
			return nil, mdp.Invalidf("policy: the action %.200s is not one of the factored model's: %v", log.Actions.Quote(i), err)
		}
		b.byAction[b.naming.Action(b.actions[i])] = int32(i)
	}
	return b, nil
}

// Unmarked returns a log's label without the mark that a table's CSV puts before text that a spreadsheet would change.
func Unmarked(labels *mdp.Labels, i int) string { return strings.TrimPrefix(labels.Text(i), "'") }

// Lift returns the policy of a job on a log as one for m. It returns any other as it is.
func Lift(m *mdp.Factored, p *infer.Policy) (*infer.Policy, error) {
	log := tabular.ModelOf(p.Solution)
	if log == nil || p.Posterior {
		return p, nil
	}
	b, err := newBridge(log, m)
	return &infer.Policy{Solution: &lifted{p.Solution, b, m}}, err
}

type lifted struct {
	infer.Solution
	*bridge
	model *mdp.Factored
}

func (l *lifted) Model() *mdp.Factored { return l.model }

func (l *lifted) Act(ctx context.Context, query infer.Query) ([]mdp.Action, error) {
	own := query
	own.States = nil
	for _, state := range query.States {
		i, ok := l.byState[l.naming.State(state)]
		if !ok {
			return nil, mdp.Invalidf("policy: it reaches the state %.200q, and has no action there, since its log has no step from there", l.naming.State(state))
		}
		own.States = append(own.States, mdp.State{i})
	}
	actions, err := l.Solution.Act(ctx, own)
	for i, a := range actions {
		if a != nil {
			actions[i] = l.actions[a[0]]
		}
	}
	return actions, err
}

// chancesTable holds the probabilities of a factored policy, by step, variable and control.
const chancesTable = "policy_by_state"

// draws reports whether a policy's likeliest action is not all there is to it.
func draws(r *infer.Result) bool { return r.Draws || r.Inference.Traits().Soft || r.Method == "random" }

// checkFactored checks what it can of a factored job's policy on a log, and returns settings with which to check the rest.
func checkFactored(log *mdp.Tabular, s *infer.Settings, source factoredSolution) (*infer.Settings, error) {
	own := *s
	own.Policy = &infer.Policy{Random: true}
	switch r := source.Result(); {
	case s.Policy.Posterior:
		return nil, mdp.Invalidf("policy: a posterior is evaluated on the model of its own job")
	case r.Horizon != infer.Infinite && (s.Horizon == infer.Infinite || s.Horizon > r.Horizon):
		return nil, mdp.Invalidf("horizon: the policy covers %d steps only", r.Horizon)
	case draws(r) && !slices.Contains(source.Tables(), chancesTable):
		return nil, mdp.Invalidf("policy: that job draws its actions and has no table %s, so a log cannot weigh them; give the policy as probabilities", chancesTable)
	}
	_, err := newBridge(log, source.Model())
	return &own, err
}

// lower returns settings in which a factored job's policy is written out for the log's states.
func lower(ctx context.Context, log *mdp.Tabular, s *infer.Settings, source factoredSolution) (*infer.Settings, error) {
	b, err := newBridge(log, source.Model())
	if err != nil {
		return nil, err
	}
	own, covered := *s, *s
	if source.Result().Horizon == infer.Infinite {
		covered.Horizon = infer.Infinite
	}
	choose, err := chancesOf(ctx, source, s)
	if err != nil {
		return nil, err
	}
	var fault error
	var failing sync.Once
	policy, err := tabular.Written(ctx, log, &covered, func(t, state int, allowed []int32, out []float64) {
		actions, chances, err := choose(t, b.states[state])
		if err == nil && len(actions) == 0 {
			err = mdp.Invalidf("policy: it has no action in the state %.200s", log.States.Quote(state))
		}
		for k, action := range actions {
			a, known := b.byAction[b.naming.Action(action)]
			if i, ok := slices.BinarySearch(allowed, a); known && ok {
				out[i] = chances[k]
			} else {
				err = tabular.LacksAction(b.naming.Action(action))
			}
		}
		if err != nil {
			out[0] = 1 // any policy will do for a table that is dropped
			failing.Do(func() { fault = err })
		}
	})
	own.Policy = &infer.Policy{Solution: policy}
	return &own, cmp.Or(err, fault)
}

// chancesOf returns a function that lists the actions that a policy may take, with their probabilities.
func chancesOf(ctx context.Context, source factoredSolution, s *infer.Settings) (func(t int, state mdp.State) ([]mdp.Action, []float64, error), error) {
	if !draws(source.Result()) {
		return func(t int, state mdp.State) ([]mdp.Action, []float64, error) {
			actions, err := source.Act(ctx, infer.Query{States: []mdp.State{state}, T: &t, StepTimeLimit: s.StepTimeLimit})
			return slices.DeleteFunc(actions, func(a mdp.Action) bool { return a == nil }), []float64{1}, err
		}, nil
	}
	table, err := source.Table(ctx, chancesTable, infer.Selection{MaxCells: int(min(s.MemoryLimit/16, 1<<30))})
	g := source.Model().Grid
	variables, controls := mdp.Span(0, g.Variables), mdp.Span(g.Variables, g.FirstShock())
	states, width := int(g.Cells(variables)), int(g.Cells(controls))
	return func(t int, state mdp.State) (actions []mdp.Action, chances []float64, _ error) {
		for a, p := range table.Data[(t*states+g.Position(variables, state))*width:][:width] {
			if p > 0 {
				at := make([]int32, g.FirstShock())
				g.Locate(controls, a, at)
				actions, chances = append(actions, at[g.Variables:]), append(chances, p)
			}
		}
		return actions, chances, nil
	}, err
}

// fromFactored returns t, with a way for it to take a factored job's policy.
func fromFactored(t solver) solver {
	own := t
	own.Check = func(m *mdp.Tabular, s *infer.Settings) (err error) {
		if source, ok := s.Policy.Solution.(factoredSolution); ok {
			if s, err = checkFactored(m, s, source); err != nil {
				return err
			}
		}
		return t.Check(m, s)
	}
	own.Run = func(ctx context.Context, m *mdp.Tabular, s *infer.Settings) (_ infer.Solution, err error) {
		if source, ok := s.Policy.Solution.(factoredSolution); ok {
			s, err = lower(ctx, withUntried(m, s), s, source)
			if stop := infer.Interrupted(ctx); stop != "" {
				return stopped(stop), nil
			} else if err != nil {
				return nil, err
			}
		}
		return t.Run(ctx, m, s)
	}
	return own
}
