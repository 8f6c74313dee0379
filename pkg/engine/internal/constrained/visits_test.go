package constrained_test

import (
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
)

// The search's last policies differ in a few states, and a change there takes some sweeps to spread before it shrinks.
func TestAQuickCountFollowsASmallChangeOfPolicy(t *testing.T) {
	m, r := garnet(20_000, 0), infer.Request{Discount: new(0.99)}
	best := must(tabular.PolicyOf(t.Context(), must(engine.Solve(t.Context(), m, r)), m, must(r.Resolve(m))))
	choice := make([]int32, m.States.Count)
	for s := range choice {
		for pair := range best.Pairs(s) {
			choice[s] = pair
		}
	}
	choice[0] ^= 1
	changed := best.Taking(choice)
	got := changed.QuickVisits(t.Context(), best.QuickVisits(t.Context(), nil))
	if !floats.EqualApprox(got, must(changed.Visits(t.Context())), 1e-9) {
		t.Errorf("a quick count of %d states is not the full one", len(got))
	}
}
