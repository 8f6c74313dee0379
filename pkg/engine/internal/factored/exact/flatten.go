package exact

import (
	"context"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// outcomes counts what flatten would list.
func (g *graph) outcomes() float64 {
	states := g.states.len()
	below := make([]float64, g.nodes())
	for s := range states {
		below[s] = 1
	}
	for i, f := range g.forks {
		if below[states+i] = below[f.left]; g.odds[f.odds].p[1] != 0 {
			below[states+i] += below[f.right]
		}
	}
	total := 0.0
	for _, target := range g.target {
		total += below[target]
	}
	return total
}

// flatten lists every outcome of every pair. A state that the horizon left unexpanded ends the episode.
func (l *limits) flatten(ctx context.Context, g *graph) (*mdp.Tabular, error) {
	m, count := l.actions.model, g.outcomes()
	if err := l.admitFlat(g, count); err != nil {
		return nil, err
	}
	features, err := g.features(ctx, l.actions)
	if err != nil {
		return nil, err
	}
	states, pairs, outcomes := g.states.len(), len(g.target), int(count)
	out := &mdp.Stage{
		First: append(make([]int32, 0, states+1), g.first...), Action: make([]int32, pairs), Reward: append([]float64(nil), g.reward...),
		Start: make([]int32, 1, pairs+1), Next: huge.Unset[int32](outcomes)[:0], Prob: huge.Unset[float64](outcomes)[:0], Features: features,
	}
	for len(out.First) <= states {
		out.First = append(out.First, int32(pairs))
	}
	var list func(node int32, p, bonus float64)
	list = func(node int32, p, bonus float64) {
		for int(node) >= states {
			f := g.forks[int(node)-states]
			o := &g.odds[f.odds]
			if o.p[1] != 0 {
				list(f.right, p*o.p[1], bonus+o.bonus[1])
			}
			node, p, bonus = f.left, p*o.p[0], bonus+o.bonus[0]
		}
		if bonus != 0 && out.Bonus == nil {
			out.Bonus = make([]float64, len(out.Next), outcomes)
		}
		if out.Next, out.Prob = append(out.Next, node), append(out.Prob, p); out.Bonus != nil {
			out.Bonus = append(out.Bonus, bonus)
		}
	}
	for pair, target := range g.target {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		list(target, 1, 0)
		out.Action[pair], out.Start = int32(g.action[pair]), append(out.Start, int32(len(out.Next)))
	}
	initial := make([]float64, states)
	initial[0] = 1
	return mdp.NewTabular(mdp.Tabular{
		States: g.stateLabels(m), Actions: mdp.Labels{Count: max(1, g.actions)},
		Initial: initial, Terminal: g.terminal, Base: out, Features: m.FeatureNames,
	})
}

// stateLabels names g's states for a tabular solver's messages, where their numbers would mean nothing to the user.
func (g *graph) stateLabels(m *mdp.Factored) mdp.Labels {
	l, states := g.layout, g.states // not g, which the labels would keep in memory
	return mdp.Described(states.len(), func(s int) string {
		state := m.Initial()
		l.unpack(states.key(s), state)
		return "(" + m.Describe(state) + ")"
	})
}
