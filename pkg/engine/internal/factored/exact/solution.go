package exact

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/sampleuv"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Solution is the optimal policy in the states that can follow a start. It is safe for concurrent use.
// A greedy policy is a few bits for each state and step; the graph is built again if a table needs it.
type Solution struct {
	model    *mdp.Factored
	settings *infer.Settings
	start    mdp.State
	rule     bellman.Rule
	result   *infer.Result

	actions *catalogue
	layout  *layout
	states  *index
	covered []int32   // by step: how many of the states it was solved for; nil for all
	choices []int32   // by kept step: see type choices
	values  []float64 // for a soft policy, by kept step: V after it
	q       []float64 // by action, at the start

	stored *infer.Snapshot // of the listing, for MMAP or a job that uses features
	listed lazy.Value[listing]

	valued     lazy.Value[*Solution] // the same with V, for Worths; it sets the next three
	forWorths  bool
	mostSweeps int     // 0 for no limit
	drift      float64 // the change in V by the last sweep

	mutex sync.Mutex // guards the rest
	graph *graph
	stage *stage
}

func newSolution(m *mdp.Factored, s *infer.Settings, start mdp.State, actions *catalogue, states *index, l *layout) *Solution {
	return &Solution{
		model: m, settings: s, start: start, actions: actions, states: states, layout: l,
		rule: bellman.NewRule(actions.len(), s),
	}
}

// Result returns the summary.
func (sol *Solution) Result() *infer.Result { return sol.result }

// Action returns the action at a position of the tables.
func (sol *Solution) Action(a int) mdp.Action { return sol.actions.action(a) }

// Bytes is the memory that the solution holds.
func (sol *Solution) Bytes() int64 {
	total := sol.states.bytes() + 4*int64(len(sol.choices)) + 8*int64(len(sol.values))
	if listed := sol.listed.Peek(); listed.Solution != nil {
		total += listed.modelBytes + listed.Bytes()
	}
	if valued := sol.valued.Peek(); valued != nil {
		total += valued.Bytes()
	}
	sol.mutex.Lock()
	defer sol.mutex.Unlock()
	if sol.graph != nil {
		total += sol.graph.bytes() + 8*int64(sol.graph.nodes())
	}
	return total
}

func (sol *Solution) choiceWords() int { return choiceWords(sol.states.len(), sol.actions.len()) }

// kept returns the position of step t among those that are stored. They are the last of the horizon, and the
// first of them stands for all that come before it.
func (sol *Solution) kept(t int) int {
	if sol.settings.Horizon == infer.Infinite {
		return 0
	}
	return max(0, t-sol.settings.Horizon+len(sol.choices)/sol.choiceWords())
}

func (sol *Solution) choicesAt(t int) choices {
	words := sol.choiceWords()
	return choices{sol.choices[sol.kept(t)*words:][:words], choiceLog(sol.actions.len())}
}

// enter makes st hold step t, from the stored V that follows it.
func (sol *Solution) enter(ctx context.Context, st *stage, t int) {
	states, k := sol.states.len(), sol.kept(t)
	if st.step != k {
		if st.fill(ctx, sol.values[k*states:][:states], st.at(t).forks); ctx.Err() == nil {
			st.step = k
		}
	}
}

// Covers reports whether the solution has an answer for a state at step t, which is 0 with no horizon.
func (sol *Solution) Covers(state mdp.State, t int) bool {
	s := sol.states.find(sol.layout.pack(state))
	return s >= 0 && (sol.covered == nil || s < sol.covered[t])
}

// Act returns the action in a state that the solution covers. With rng it draws
// from a soft policy. For MMAP it plans again, within the budget.
func (sol *Solution) Act(ctx context.Context, state mdp.State, t int, rng *rand.Rand, budget time.Duration) (mdp.Action, error) {
	s := sol.states.find(sol.layout.pack(state))
	if sol.settings.Inference == infer.MMAP {
		return sol.replan(ctx, s, t, budget)
	}
	if rng != nil && sol.settings.UsesFeatures() && (sol.rule.Soft() || sol.result.Draws) {
		return sol.drawListed(ctx, s, t, rng)
	}
	a := sol.choicesAt(t).get(int(s))
	if rng != nil && sol.rule.Soft() {
		sol.mutex.Lock()
		defer sol.mutex.Unlock()
		st, err := sol.stageAt(ctx, t)
		if err != nil {
			return nil, err
		}
		policy, _, _ := st.soften(int(st.first[s]), int(st.first[s+1]), nil)
		i, _ := sampleuv.NewWeighted(policy, rng).Take()
		a = int(st.action[int(st.first[s])+i])
	}
	return sol.actions.action(a), nil
}

// stageAt returns the worth of the nodes at step t under a soft policy. The caller holds the mutex.
func (sol *Solution) stageAt(ctx context.Context, t int) (*stage, error) {
	if sol.graph == nil {
		g, err := sol.rebuild(ctx)
		if err != nil {
			return nil, err
		}
		sol.graph = g
	}
	if sol.stage == nil {
		sol.stage = newStage(sol.graph, &sol.rule)
	}
	sol.enter(ctx, sol.stage, t)
	return sol.stage, ctx.Err()
}

// again returns the settings for work that is done after the job.
func (sol *Solution) again() *infer.Settings {
	s := forTabular(sol.settings)
	s.Progress = nil
	return s
}

// rebuild explores again, in the same layout. Exploring is deterministic, so the states and actions keep their numbers.
func (sol *Solution) rebuild(ctx context.Context) (*graph, error) {
	e, err := newExplorer(ctx, sol.model, sol.again(), sol.layout)
	if err != nil {
		return nil, err
	}
	g, err := e.explore(sol.start)
	if err == nil && (!slices.Equal(g.states.keys, sol.states.keys) || !slices.Equal(e.actions.save(), sol.actions.save())) {
		return nil, errors.New("the stored solution numbers its states or actions differently from this release; run the job again")
	}
	return g, err
}

// First returns Q and the policy at the start, by action.
func (sol *Solution) First(ctx context.Context) (q, policy []float64, err error) {
	policy = make([]float64, sol.actions.len())
	switch {
	case sol.settings.Horizon == 0:
		return sol.q, policy, nil
	case sol.settings.Inference == infer.MMAP:
		listed, err := sol.Listed(ctx)
		if err != nil {
			return nil, nil, err
		}
		table, err := listed.Table(ctx, "q", infer.Selection{T: new(0), States: []int32{0}})
		if err != nil {
			return nil, nil, err
		}
		policy[sol.actions.number(sol.result.Plan[0])] = 1
		return table.Data, policy, nil
	case sol.settings.UsesFeatures():
		return sol.firstListed(ctx)
	case sol.rule.Soft():
		vec.Softmax(floats.AddTo(policy, sol.q, priorWorths(&sol.rule, len(policy))), sol.rule.Temperature)
	default:
		policy[sol.choicesAt(0).get(0)] = 1
	}
	return sol.q, policy, nil
}
