package stationary

import (
	"context"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Loops lists the end components of the allowed pairs of m, and leaves allowed only the pairs that stay within one.
func Loops(ctx context.Context, m *mdp.Tabular, allowed []bool) (loops digraph.Graph, err error) {
	err = askTopology(ctx, m, func(t *topology) { loops = t.endComponents(allowed) })
	return loops, err
}

// Towards returns each state's allowed pair that is likeliest to come nearer to the targets, or -1 in those and where none leads there.
func Towards(ctx context.Context, m *mdp.Tabular, targets []int32, allowed []bool) ([]int32, error) {
	choice, reached := filled(m.States.Count, int32(-1)), make([]bool, m.States.Count+1)
	for _, s := range targets {
		reached[s] = true
	}
	return choice, askTopology(ctx, m, func(t *topology) { t.attract(reached, allowed, choice) })
}

func askTopology(ctx context.Context, m *mdp.Tabular, ask func(*topology)) error {
	work := meter.New(ctx)
	work.Run(func() {
		ask(&topology{problem: solver{core: &core{meter: work}}.translate(source{Tabular: m}, nil), meter: work})
	})
	return ctx.Err()
}
