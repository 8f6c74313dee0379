package grid

import (
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// weigh passes on Q at step t, for states that are given by their position. It leaves out the actions that give up gain.
func (sol *Solution) weigh(ctx context.Context, states []mdp.State, t int, weighed func([]infer.Worth)) error {
	return sol.with(ctx, func(o *operator) error {
		var gains []float64
		if sol.gain != nil {
			gains = slices.Clone(o.expect.of(sol.gain, 1))
		}
		appendQ, forfeits := sol.qAt(o, t), bellman.Forfeits(sol.gain)
		for _, state := range states {
			s := int(state[0])
			q := appendQ(nil, s)
			for a := range int32(len(q)) {
				if gains != nil && allowed(q[a]) && a != sol.choices[0][s] && forfeits(s, gains[o.post.at(s, a)]) {
					q[a] = math.Inf(-1)
				}
			}
			weighed(infer.Worths(q, func(a int) mdp.Action { return sol.action(int32(a)) }))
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
