package tabular

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/internal/sequence"
)

// replans holds the searches that acting has used, and the first actions that they found.
type replans struct {
	searches sync.Pool
	mutex    sync.Mutex
	first    map[replanKey]int32
}

type replanKey struct {
	t, s   int
	budget time.Duration
}

// replan returns the first action of the best sequence from state s at step t.
func (sol *solution) replan(ctx context.Context, t, s int, budget time.Duration) int32 {
	const defaultBudget, mostRemembered = 20 * time.Millisecond, 1 << 16
	r, key := &sol.replans, replanKey{t, s, budget}
	r.mutex.Lock()
	action, known := r.first[key]
	r.mutex.Unlock()
	if known {
		return action
	}
	search, ok := r.searches.Get().(*sequence.Search)
	if !ok {
		search = sequence.New(sol.model, sol.rule, sol.horizon, sol.values.row)
	}
	defer r.searches.Put(search)
	limited, cancel := meter.Within(ctx, cmp.Or(budget, defaultBudget))
	defer cancel()
	action = search.FirstAction(limited, t, s)

	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.first == nil || len(r.first) == mostRemembered {
		r.first = map[replanKey]int32{}
	}
	if ctx.Err() == nil {
		r.first[key] = action
	}
	return action
}
