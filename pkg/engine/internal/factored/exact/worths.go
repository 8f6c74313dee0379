package exact

import (
	"context"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Worths returns Q in a state that the solution covers. The solution keeps only its actions, so the first call solves
// again and keeps V. Of actions that have the same effect it may give only one.
func (sol *Solution) Worths(ctx context.Context, state mdp.State, t int) ([]infer.Worth, error) {
	s, settings := sol.states.find(sol.layout.pack(state)), sol.settings
	if sol.storesListing() || settings.Inference.Traits().BestOutcome || settings.Horizon == infer.Infinite && settings.Discount == 1 {
		return sol.listedWorths(ctx, s, t)
	}
	valued, err := sol.valued.Get(func() (*Solution, error) { return sol.withValues(ctx) })
	if err != nil {
		return nil, err
	}
	valued.mutex.Lock()
	defer valued.mutex.Unlock()
	st, err := valued.stageAt(ctx, t)
	if err != nil {
		return nil, err
	}
	// Before the steps that were swept, V goes on changing as it last did.
	unswept := max(0, settings.Horizon-valued.result.Iterations-t)
	if settings.Horizon == infer.Infinite {
		unswept = infer.Infinite
	}
	shift := valued.drift * bellman.Compound(settings.Discount, unswept)
	var worths []infer.Worth
	for pair := int(st.first[s]); pair < int(st.first[s+1]); pair++ {
		worths = append(worths, infer.Worth{Action: sol.actions.action(int(st.action[pair])), Value: st.q(pair) + shift})
	}
	return worths, nil
}

// withValues sweeps as far as the solution did, and keeps every step's V.
func (sol *Solution) withValues(ctx context.Context) (*Solution, error) {
	g, err := sol.rebuild(ctx)
	if err != nil {
		return nil, err
	}
	s := sol.again()
	valued := newSolution(sol.model, s, sol.start, sol.actions, sol.states, sol.layout)
	if valued.graph, valued.forWorths = g, true; !sol.result.Exact {
		valued.mostSweeps = sol.result.Iterations
	}
	l := newLimits(ctx, s, sol.actions)
	l.keepsValues = true
	if err := valued.solveBySweeps(ctx, g, l); err != nil {
		return nil, err
	}
	return valued, ctx.Err()
}

func (sol *Solution) listedWorths(ctx context.Context, s int32, t int) ([]infer.Worth, error) {
	listed, err := sol.Listed(ctx)
	if err != nil {
		return nil, err
	}
	var worths []infer.Worth
	_, err = listed.Act(ctx, infer.Query{States: []mdp.State{{s}}, T: &t, Weighed: func(own []infer.Worth) { worths = own }})
	for i, w := range worths {
		worths[i].Action = sol.actions.action(int(w.Action[0]))
	}
	return worths, err
}
