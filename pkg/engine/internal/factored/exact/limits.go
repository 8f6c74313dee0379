package exact

import (
	"context"
	"math"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// mostMemory keeps every index within 32 bits.
const mostMemory = 24 << 30

// The least memory that a state takes.
const (
	leastGraphBytes = 100 // for it, its fork and one pair, with their indexes
	sweepBytes      = 32
	leastStateBytes = leastGraphBytes + sweepBytes
)

// limits decides, as early as it can, that a model will not fit.
type limits struct {
	settings *infer.Settings
	actions  *catalogue
	memory   int64
	forecast *forecast // nil where time is no reason to give up early

	keepsValues bool // even for planning
}

func newLimits(ctx context.Context, s *infer.Settings, actions *catalogue) *limits {
	l := &limits{settings: s, actions: actions, memory: min(s.MemoryLimit, mostMemory)}
	if left, limited := meter.Remaining(ctx); limited && s.Method != infer.Exact {
		l.forecast = newForecast(left, s)
	}
	return l
}

func admitBytes(states, bytes float64, limit int64) error {
	if bytes <= float64(limit) {
		return nil
	}
	return mdp.TooLargef("%.4g reachable states or more need at least %.5g MB, and the limit is %d MB",
		states, math.Ceil(bytes/(1<<20)), limit>>20)
}

// stateBytes is what the sweeps take for each state, if so many steps are kept.
func (l *limits) stateBytes(steps int) float64 {
	perStep := float64(int(1)<<choiceLog(l.actions.len())) / 8
	if l.settings.Inference != infer.Planning || l.keepsValues {
		perStep += 8
	}
	return sweepBytes + float64(steps)*perStep
}

// leastSteps is how many steps must fit before the sweeps begin.
func (l *limits) leastSteps() int { return min(max(1, l.settings.Horizon), bellman.DeepEnough) }

// admitSteps checks that the policy of so many steps can be kept.
func (l *limits) admitSteps(g *graph, steps int) error {
	states := float64(g.states.len())
	return admitBytes(states, float64(g.bytes())+states*l.stateBytes(steps), l.memory)
}

// admitStates checks a lower bound on the reachable states.
func (l *limits) admitStates(states float64) error {
	const few = 1 << 16
	if states < few {
		return nil
	}
	if err := admitBytes(states, states*(leastGraphBytes+l.stateBytes(l.leastSteps())), l.memory); err != nil {
		return err
	}
	return l.forecast.admitStates(states, l.actions.len())
}

// admitGraph checks a growing graph, whose explorer holds so many more bytes.
func (l *limits) admitGraph(g *graph, extra int64) error {
	// Growing holds a slice twice over, and sweeping takes the place of the explorer's indexes.
	states := float64(g.states.len())
	if err := admitBytes(states, 1.5*float64(g.bytes()+extra)+states*l.stateBytes(l.leastSteps()), l.memory); err != nil {
		return err
	}
	l.settings.Report(infer.Progress{Phase: "explore", Iteration: g.states.len()})
	if err := l.forecast.admitBatch(g); err != nil {
		return err
	} else if len(g.layers) == 0 { // there is no trend yet
		return l.admitStates(states)
	}
	return l.forecast.admitGraph(g)
}

func (l *limits) admitFlat(g *graph, outcomes float64) error {
	const outcomeBytes = 36 // the model, and what a solver derives from it
	if need := float64(g.bytes()) + outcomes*outcomeBytes; need > float64(l.memory) {
		return mdp.TooLargef("listing the %.4g outcomes of %d reachable states needs %.4g MB, and the limit is %d MB",
			outcomes, g.states.len(), need/(1<<20), l.memory>>20)
	}
	return l.forecast.admitFlat(outcomes)
}
