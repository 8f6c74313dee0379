package exact

import (
	"math"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The least that some work takes on a fast core, in seconds. They only ever argue for giving up.
const (
	reachSeconds   = 150e-9 // to reach a state and expand it
	pairSeconds    = 30e-9  // to find a pair's node
	stateSeconds   = 3e-9   // to sweep a state once
	edgeSeconds    = 1e-9   // to sweep a pair or a fork once, for the expected return
	outcomeSeconds = 20e-9  // to list an outcome
)

// forecast says early when a solve will miss its deadline, so that another method can have the time.
// A nil forecast admits everything.
type forecast struct {
	began    time.Time
	budget   float64 // in seconds
	horizon  int
	sweeps   int     // how many the solve should have time for
	passes   float64 // over the graph, in each sweep
	last     reading
	doubtful bool // the last reading foretold a miss

	batch      int // the first state of the batch under way
	batchBegan float64
	stalls     int // the checks that it has been found slow at
}

// reading is how far exploring had gone at some time.
type reading struct{ seconds, expanded, pairs, forks float64 }

func newForecast(budget time.Duration, s *infer.Settings) *forecast {
	const passesWithLogarithms = 3
	f := &forecast{began: time.Now(), budget: budget.Seconds(), horizon: s.Horizon, sweeps: bellman.SweepsWanted(s.Horizon), passes: 1}
	if s.Policy == nil && (s.Lambda != 0 || s.Inference.Traits().Soft) {
		f.passes = passesWithLogarithms
	}
	return f
}

func (f *forecast) elapsed() float64 { return time.Since(f.began).Seconds() }

func (f *forecast) admit(seconds float64) error {
	if seconds <= f.budget {
		return nil
	}
	return mdp.TooLargef("it would take about %.2g s, and has %.2g s", seconds, f.budget)
}

// admitStates checks a lower bound on the reachable states, of a model that has so many actions.
func (f *forecast) admitStates(states float64, actions int) error {
	const mostPairs = 24
	if f == nil {
		return nil
	}
	pairs := min(1+actions/2, mostPairs) // of a state, once those that change nothing are left out
	return f.admit(f.cost(0, states, states*float64(pairs), states))
}

// cost returns the seconds that a graph takes, if exploring it takes at least the given time.
func (f *forecast) cost(exploring, states, pairs, forks float64) float64 {
	return max(exploring, states*reachSeconds+pairs*pairSeconds) + float64(f.sweeps)*f.passes*((pairs+forks)*edgeSeconds+states*stateSeconds)
}

func (f *forecast) admitFlat(outcomes float64) error {
	if f == nil {
		return nil
	}
	return f.admit(f.elapsed() + outcomes*outcomeSeconds)
}

// admitSweeps checks the sweeps that are left, at the pace of those made since began. There is no pace where
// the sweeps shrink, in a graph that is not closed, and no known count where there is no horizon.
func (f *forecast) admitSweeps(g *graph, began time.Time, made int) error {
	const warmUp = 4 // the first sweeps also pay for fresh memory
	if f == nil || made < warmUp || made >= f.sweeps || !g.closed || f.horizon == infer.Infinite {
		return nil
	}
	return f.admit(f.elapsed() + 0.8*time.Since(began).Seconds()*float64(f.sweeps-made)/float64(made))
}

// enough reports whether a solve that ended after so many sweeps is worth returning.
func (f *forecast) enough(made int) bool {
	return made > 0 && (f == nil || bellman.FarEnough(f.horizon, made))
}

// admitBatch checks a batch of states that is slow to expand, and so shows no trend: each batch that is already waiting
// is taken to last half as long.
func (f *forecast) admitBatch(g *graph) error {
	const leastStalls = 16
	if f == nil {
		return nil
	}
	now, expanded := f.elapsed(), len(g.first)-1
	if expanded != f.batch {
		f.batch, f.batchBegan = expanded, now
	}
	waiting, took := g.states.len()-expanded, now-f.batchBegan
	if len(g.layers)+1 == f.horizon { // the states that this layer finds are not expanded
		waiting = g.frontier - expanded
	}
	if took < f.budget/20 {
		f.stalls = 0
	} else if f.stalls++; f.stalls > leastStalls { // fewer may be a busy machine's doing
		return f.admit(now + took/2*float64(waiting/lanes))
	}
	return nil
}

// admitGraph checks a growing graph. It reads the trend forty times in the budget, and gives up on two bad
// readings running, from a tenth of the budget on.
func (f *forecast) admitGraph(g *graph) error {
	if f == nil {
		return nil
	}
	now := reading{f.elapsed(), float64(len(g.first)), float64(len(g.target)), float64(len(g.forks))}
	if now.seconds < f.last.seconds+f.budget/40 {
		return nil
	}
	err := f.admit(f.project(now, g.expectedStates(f.horizon)))
	doubted := f.doubtful
	if f.last, f.doubtful = now, err != nil; doubted && now.seconds >= f.budget/10 {
		return err
	}
	return nil
}

// project returns the seconds that the whole solve will take if it expands so many states. Later states
// find more of their forks already there, so the work grows as a power of the states, at most 1.
func (f *forecast) project(now reading, states float64) float64 {
	power := 0.0
	if before := f.last.pairs + f.last.forks; before > 0 && now.expanded > f.last.expanded {
		power = min(1, math.Log((now.pairs+now.forks)/before)/math.Log(now.expanded/f.last.expanded))
	}
	more := max(1, states/now.expanded)
	growth := math.Pow(more, power)
	return f.cost(now.seconds*growth, states, now.pairs*more, now.forks*growth)
}

// expectedStates extrapolates the sizes of the layers, within the horizon.
func (g *graph) expectedStates(horizon int) float64 {
	var sizes []float64
	before := 0
	for _, l := range g.layers {
		sizes, before = append(sizes, float64(l.states-before)), l.states
	}
	expanded, found := len(g.first)-1, g.states.len()
	left := horizon - len(g.layers) - 1 // the layers to expand after the one under way
	if horizon == infer.Infinite {
		left = math.MaxInt
	}
	if left == 0 {
		return float64(g.frontier)
	} else if expanded == before {
		return float64(found)
	}
	// The layer under way tends to find less and less that is new.
	current := float64(g.frontier - before)
	sizes = append(sizes, current, float64(found-g.frontier)*math.Sqrt(current/float64(expanded-before)))
	return float64(g.frontier) + min(projectLayers(sizes, 1, left), projectLayers(sizes, 2, left))
}

// projectLayers adds up the last size and those that follow it, up to count in all, if the growth over each stride
// goes on slowing as it has. Layers that alternate in size need a stride of 2.
func projectLayers(sizes []float64, stride, count int) float64 {
	const slowestSlowing = 0.95
	n := len(sizes) - 1
	size := sizes[n]
	if n < 2*stride || size == 0 {
		return size
	}
	root := 1 / float64(stride)
	growth, before := math.Pow(size/sizes[n-stride], root), math.Pow(sizes[n-stride]/sizes[n-2*stride], root)
	slowing, total := min(math.Pow(growth/before, root), slowestSlowing), size
	for ; count > 1 && size >= 1 && total < 1e18; count-- {
		growth *= slowing
		size *= growth
		total += size
	}
	return total
}
