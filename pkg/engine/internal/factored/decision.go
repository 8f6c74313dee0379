package factored

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// planner chooses actions online. It is safe for concurrent use.
type planner interface {
	// act returns an allowed action within d.budget, which is set.
	act(ctx context.Context, d decision) (mdp.Action, error)
	bytes() int64
}

// decision asks for one action.
type decision struct {
	state  mdp.State
	t      int            // 0 where there is no horizon
	budget time.Duration  // 0 for the default
	rng    *rand.Rand     // set to draw from the policy
	worths *[]infer.Worth // set to be told what was weighed
}

// compared tells a caller who asked the worths q, which are known up to a constant.
func (d decision) compared(q []float64, action func(int) mdp.Action) {
	if d.worths == nil {
		return
	}
	*d.worths = infer.Worths(q, action)
	best := floats.Max(q)
	for i := range *d.worths {
		(*d.worths)[i].Value -= best
	}
}

// takenFirst puts the action that was taken ahead of those that are worth the same, to within rounding.
func takenFirst(worths []infer.Worth, taken mdp.Action) []infer.Worth {
	i := slices.IndexFunc(worths, func(w infer.Worth) bool { return slices.Equal(w.Action, taken) })
	if i < 0 {
		return worths
	}
	own := worths[i]
	copy(worths[1:], worths[:i])
	worths[0] = own
	const tied = 1e-9 // of the largest size, since worths may be differences that have lost their own digits
	size := 0.0
	for _, w := range worths {
		size = max(size, math.Abs(w.Value))
	}
	for _, w := range worths {
		if w.Value > worths[0].Value && w.Value-own.Value < tied*size {
			worths[0].Value = w.Value
		}
	}
	return worths
}
