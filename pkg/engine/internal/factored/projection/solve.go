package projection

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/exact"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// mostActions limits a projection's actions, with the friend's. More would leave time for very few states.
const mostActions = 4096

var errUnfit = errors.New("no time would be enough to bound this projection")

// solution is a projection that has been solved.
type solution struct {
	*projection
	policy *exact.Solution
	upper  float64
	took   time.Duration
}

// solve projects a part's terms onto a pattern, along with the costs of its controls that no other part pays.
func (p *Partition) solve(ctx context.Context, of *part, pattern []int32) (*solution, error) {
	began, terms := time.Now(), slices.Clone(of.terms)
	for _, u := range pattern {
		if int(u) < len(p.charging) {
			terms = append(terms, slices.DeleteFunc(slices.Clone(p.charging[u]), func(t int32) bool { return p.charged[t] })...)
		}
	}
	view, err := p.project(pattern, mdp.Union(terms))
	if err != nil {
		return nil, err
	}
	if _, few := structure.Actions(ctx, view.small, nil, mostActions); !few {
		return nil, cmp.Or(ctx.Err(), errUnfit)
	}
	policy, err := exact.Solve(ctx, view.small, &p.solving, view.small.Initial())
	if err != nil {
		return nil, err
	}
	r := policy.Result()
	if r.Stop != infer.Converged || r.Upper == nil || r.Lower == nil {
		return nil, cmp.Or(ctx.Err(), errUnfit)
	}
	// The envelopes round as the sweeps do, so their error is of the size that the solve allows for its own.
	const envelopeErrors = 4
	return &solution{view, policy, *r.Upper + envelopeErrors*(*r.Upper-*r.Lower), time.Since(began)}, nil
}

// adopt makes a solution the part's own, and looks for its flaws.
func (p *Partition) adopt(ctx context.Context, of *part, solved *solution) {
	// A unit that is added by bad luck slows every later solve, so even a quick solve is worth a few episodes.
	const ofSolve, ofSlice = 4, 50
	left, _ := meter.Remaining(ctx)
	patience := max(solved.took/ofSolve, left/time.Duration(ofSlice*len(p.parts)))
	of.pattern, of.terms, of.upper, of.took, of.blame, of.cautious = solved.pattern, solved.earns, solved.upper, solved.took, nil, false
	for _, t := range of.terms {
		p.charged[t] = true
	}
	if !slices.ContainsFunc(solved.reads, solved.hides) {
		p.optimal = p.settings.Inference == infer.Planning && len(of.terms) == len(p.terms) && len(solved.limits) == len(p.model.Constraints)
	} else if of.blame = solved.flaws(ctx, patience); len(of.blame) == 0 && ctx.Err() != nil { // it is not known to be flawless
		of.blame = unsolved()
	}
}
