package factored

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/concave"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/projection"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Projections go first, with a share of each slice, and have whatever the relaxation then leaves. Which of the two
// proves more depends on the model, and shows early.
const (
	projectionShare = 0.25
	compilingShare  = 0.6 // of the relaxation's time
	probationShare  = 0.3 // of the same, after which it must be ahead of the projections to go on
	evenShare       = 0.5 // of the projections' time, which is the same for each partition; the best has the rest
)

// prover bounds the optimum from above, in as many slices of time as it is given. It serves one goroutine.
type prover struct {
	model    *mdp.Factored
	settings infer.Settings
	upper    float64 // the least bound so far; +Inf if there is none

	projecting bool                    // more time for projections could lower the bound
	partitions []*projection.Partition // those that can be refined; nil until they have been made

	relaxing bool // likewise for the relaxation
	relaxed  bool // its bound is in upper
	graph    *graph.Graph
	longest  time.Duration // of the relaxation's tries
}

// newProver returns a prover that has the bounds that take no time. g is the model's graph, if the caller has one.
func newProver(m *mdp.Factored, s *infer.Settings, g *graph.Graph) *prover {
	p := &prover{model: m, settings: *s, upper: concave.Ceiling(m, s), graph: g}
	p.relaxing = !spread(m) && s.Method != infer.Concave // both proofs follow one start, and that method has its own
	// A value is held to the bound. Projections solve a small model whole, and would hide the error of a method that was asked for.
	p.projecting = p.relaxing && s.Method != infer.VBP && s.Method != infer.Forward
	return p
}

// advance works until ctx ends at the latest, and returns the least bound so far. Slices that grow waste the least.
func (p *prover) advance(ctx context.Context) float64 {
	// Projections that lead keep their time in one piece, since their last solve takes most of it.
	if leading := p.relaxed && len(p.partitions) > 0 && p.partitions[0].Upper() <= p.upper; p.relaxing && !leading {
		first, cancel := meter.Portion(ctx, projectionShare)
		defer cancel()
		p.project(first)
	}
	p.relax(ctx)
	p.project(ctx)
	return p.upper
}

// project refines every partition of the reward for a while, and then the best ones.
func (p *prover) project(ctx context.Context) {
	if !p.projecting || ctx.Err() != nil {
		return
	}
	if p.partitions == nil {
		source, err := projection.NewSource(ctx, p.model, &p.settings)
		if err != nil {
			p.projecting = interrupted(err)
			return
		}
		p.partitions = source.Partitions()
	}
	shares := []float64{1}
	if len(p.partitions) > 1 {
		shares = []float64{evenShare / float64(len(p.partitions)), 1}
	}
	for _, share := range shares {
		p.partitions = slices.DeleteFunc(p.partitions, func(each *projection.Partition) bool {
			ctx, cancel := meter.Portion(ctx, share)
			defer cancel()
			more := p.projecting && each.Refine(ctx)
			if p.upper = min(p.upper, each.Upper()); each.Optimal() {
				p.projecting, p.relaxing = false, false
			}
			return !more
		})
		slices.SortStableFunc(p.partitions, func(a, b *projection.Partition) int { return cmp.Compare(a.Upper(), b.Upper()) })
	}
	p.projecting = p.projecting && len(p.partitions) > 0
}

// relax minimises the dual of the concave relaxation. It starts afresh, since the dual cools at the pace that its time
// allows, so only a longer try is of use.
func (p *prover) relax(ctx context.Context) {
	slice := remaining(ctx)
	if !p.relaxing || ctx.Err() != nil || slice <= p.longest {
		return
	}
	if p.longest = slice; p.graph == nil && !p.compile(ctx) {
		return
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	s, elapsed := farSighted(ctx, p.graph, &p.settings), meter.Clock(ctx)
	s.Progress = func(now infer.Progress) {
		if len(p.partitions) > 0 && elapsed() > probationShare && *now.Upper > p.partitions[0].Upper() {
			giveUp()
		}
		now.Upper = new(min(*now.Upper, p.upper))
		p.settings.Report(now)
	}
	dual := concave.New(p.graph, s)
	dual.Solve(ctx, initial(p.graph), 0)
	p.upper, p.relaxing, p.relaxed = min(p.upper, dual.Upper()), ctx.Err() != nil, true
}

func (p *prover) compile(ctx context.Context) bool {
	ctx, cancel := meter.Portion(ctx, compilingShare)
	defer cancel()
	options := graph.For(&p.settings)
	options.Relax = true
	var err error
	p.graph, err = graph.Compile(ctx, p.model, options)
	p.relaxing = err == nil || interrupted(err)
	return err == nil
}

// tighten lowers r's upper bound to a proven one, if that says more.
func tighten(r *infer.Result, upper float64) {
	if upper < *cmp.Or(r.Upper, new(math.Inf(1))) {
		r.Upper = &upper
	}
}
