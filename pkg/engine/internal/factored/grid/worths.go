package grid

import (
	"context"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// weigh passes on Q at step t, for states that are given by their position.
func (sol *Solution) weigh(ctx context.Context, states []mdp.State, t int, weighed func([]infer.Worth)) error {
	return sol.with(ctx, func(o *operator) error {
		appendQ := sol.qAt(o, t)
		for _, state := range states {
			weighed(infer.Worths(appendQ(nil, int(state[0])), func(a int) mdp.Action { return sol.action(int32(a)) }))
		}
		return nil
	})
}

// byControls turns the worths of the listed model's actions into those of the controls' values.
func (sol *Solution) byControls(weighed func([]infer.Worth)) func([]infer.Worth) {
	if weighed == nil {
		return nil
	}
	return func(worths []infer.Worth) {
		for i, w := range worths {
			worths[i].Action = sol.action(w.Action[0])
		}
		weighed(worths)
	}
}
