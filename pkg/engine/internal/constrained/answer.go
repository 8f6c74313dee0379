package constrained

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const (
	method = "column-generation"
	// At most searchShare of a time limit goes to the search, and the rest to making its best mix a policy.
	searchShare = 0.8
	// finishingSolves is how long that may take, in solves.
	finishingSolves = 2
	// counting is the error allowed in a total, as a share of its terms' sizes.
	counting = 1e-9
)

func solveConstrained(ctx context.Context, m *mdp.Tabular, job *infer.Settings) (infer.Solution, error) {
	p, err := newPricer(m, job)
	if err != nil {
		return nil, err
	}
	p.clock = meter.Clock(ctx)
	s := newSearch(p, job)
	searching, cancel := meter.Portion(ctx, searchShare)
	defer cancel()
	stop, err := s.run(searching)
	if err == nil && stop != infer.TimeLimit && slices.ContainsFunc(s.columns, func(c *column) bool { return c.ray }) && !s.exhausted() {
		var banned bool
		if banned, err = p.avoidTraps(searching, s.rows); banned {
			s = newSearch(p, job)
			stop, err = s.run(searching)
		}
	}
	if stop == infer.Converged && job.Inference.Traits().Soft {
		err = s.refinePrices(searching)
	}
	if err != nil {
		if stop = infer.Interrupted(searching); stop == "" {
			return nil, err
		}
	}
	var served infer.Solution
	if s.mixed != nil {
		late, cancel := meter.Finishing(ctx)
		defer cancel()
		if served, stop, err = s.serve(late, searching, stop); err != nil {
			if served, stop = nil, infer.Interrupted(late); stop == "" { // ctx may not yet know that its time is up
				return nil, err
			}
		}
	}
	if served == nil {
		served = infer.Summary(s.withoutPolicy(stop))
	}
	r := served.Result()
	r.Stop, r.Method, r.Iterations, r.Upper = stop, method, s.solves, known(s.upper)
	r.Exact = stop == infer.Converged || stop == infer.Infeasible || stop == infer.Unbounded
	if stop == infer.Infeasible {
		r.Upper = nil
	}
	return served, nil
}

// serve returns the best mix as one policy. Where no stationary policy is found that is as good, it returns the best that
// meets the constraints, or nil. What can be done without ends with searching.
func (s *search) serve(ctx, searching context.Context, stop infer.Stop) (infer.Solution, infer.Stop, error) {
	served, err := s.realise(ctx, searching, stop == infer.Converged)
	if served == nil && err == nil && stop == infer.Converged && s.undiscounted() {
		if served, err = s.explore(searching); searching.Err() != nil {
			stop, err = infer.Interrupted(searching), nil
		}
	}
	if err != nil {
		return nil, stop, err
	}
	if served != nil && *served.Result().Value >= s.mixed.value-s.goal()-counting*s.mixed.size() {
		served.Result().Prices = s.prices(served.Result().Totals)
		return served, stop, nil
	}
	if stop == infer.Converged {
		stop = infer.IterationLimit
	}
	alone, err := s.bestAlone(ctx)
	if s.detail = "rounding hides what the best mix of policies earns"; s.undiscounted() {
		s.detail = fmt.Sprintf("the best mix of policies is worth %.8g, but it draws once and for all whether to stay in some states, "+
			"and no stationary policy was found that earns as much; a discount below 1 or a horizon always has one", min(s.mixed.value, s.upper))
	}
	if served = better(served, alone); served != nil {
		served.Result().Note(s.detail)
	}
	return served, stop, err
}

// realise returns a policy that is proven as good as the mix, or nil.
func (s *search) realise(ctx, searching context.Context, final bool) (served infer.Solution, err error) {
	s.settings.Tolerance = s.goal() / 2
	policy, err := s.mixed.policy(ctx, s.settings, s.elsewhere())
	if err != nil {
		return nil, err
	}
	if s.mixes { // the policy's visits are the mix's, so its count has only to confirm them
		s.visits = make([]float64, len(s.visits))
		for j, c := range s.mixed.columns {
			floats.AddScaled(s.visits, s.mixed.shares[j], c.visits)
		}
	}
	if final {
		var simpler *tabular.PolicyTable
		if simpler, err = s.simplify(searching, policy); simpler != nil && err == nil {
			served, err = s.prove(ctx, simpler, s.mixed.value)
		}
	}
	if served == nil && (err == nil || searching.Err() != nil) {
		served, err = s.prove(ctx, policy, s.mixed.value)
	}
	if served != nil || err != nil || !s.undiscounted() {
		return served, err
	}
	if ferry, _ := s.ferry(ctx); ferry != nil { // a fault there is that time is up, or that its visits are too many to count
		return s.cross(ctx, ferry)
	}
	return nil, ctx.Err()
}

// elsewhere returns the policy for the states that the mix never reaches.
func (s *search) elsewhere() *tabular.PolicyTable { return cmp.Or(s.greedy, s.mixed.columns[0].policy) }

// bestAlone returns the best column that meets the constraints by itself, or nil.
func (s *search) bestAlone(ctx context.Context) (infer.Solution, error) {
	alone := slices.DeleteFunc(slices.Clone(s.columns), func(c *column) bool { return c.ray || !finite(c.Objective.Total) || !s.meets(c.Account) })
	if len(alone) == 0 {
		return nil, nil
	}
	best := slices.MaxFunc(alone, func(a, b *column) int { return cmp.Compare(a.Objective.Total, b.Objective.Total) })
	return s.prove(ctx, best.policy, best.Objective.Total)
}

// prove evaluates a policy afresh, and returns its solution if it meets the constraints and has the value expected of it.
func (s *search) prove(ctx context.Context, policy *tabular.PolicyTable, expected float64) (infer.Solution, error) {
	const floor = 1e-6 // of the value's terms: the most that rounding may cost the proof
	least, size := expected-s.goal(), s.mixed.size()
	c := &column{policy: policy}
	if err := s.count(ctx, c); err != nil || !s.meets(c.Account) || !(c.Objective.Total >= least-counting*size) {
		return nil, err
	}
	served, err := policy.Serve(ctx, c.visits, c.Objective)
	if err != nil {
		return nil, err
	}
	r := served.Result()
	if r.Lower == nil || !(*r.Lower >= least-floor*max(size, 1)) {
		return nil, nil
	}
	s.describe(r, c)
	return served, nil
}

func (s *search) meets(a tabular.Account) bool {
	for i, row := range s.rows {
		if !(row.excess(&column{Account: a}) <= counting*min(a.Features[row.feature].Size, s.units[i])+negligible*s.units[i]) {
			return false
		}
	}
	return true
}

// policy returns the Markov policy whose occupancy is the mix of the columns'. Those that go on for ever in a state outweigh all others.
func (b *blend) policy(ctx context.Context, s *infer.Settings, elsewhere *tabular.PolicyTable) (_ *tabular.PolicyTable, err error) {
	if len(b.columns) == 1 && b.columns[0].policy == elsewhere {
		return elsewhere, nil
	}
	n := len(b.columns)
	policies, endless, passing := make([]*tabular.PolicyTable, n), make([][]float64, n), make([][]float64, n)
	for j, c := range b.columns {
		policies[j] = c.policy
		if endless[j], passing[j], err = c.phases(ctx, s); err != nil {
			return nil, err
		}
	}
	return merge(ctx, policies, b.shares, elsewhere, endless, passing)
}

// phases returns a column's long run, or nil if it has none, and its visits, or nil if the long run takes in every state.
func (c *column) phases(ctx context.Context, s *infer.Settings) (endless, passing []float64, err error) {
	switch {
	case s.Criterion == infer.Average:
		if slices.Contains(c.visits, 0) {
			passing, err = c.policy.Visits(ctx)
		}
		return c.visits, passing, err
	case slices.Contains(c.visits, math.Inf(1)):
		endless, err = c.policy.LongRun(ctx)
	}
	return endless, c.visits, err
}

// merge returns the policy that in each cell follows each of some policies in proportion to its share times its visits there,
// by the first of the counts in which any of them has a visit. A cell that has none follows elsewhere.
func merge(ctx context.Context, policies []*tabular.PolicyTable, shares []float64, elsewhere *tabular.PolicyTable, counts ...[][]float64) (*tabular.PolicyTable, error) {
	n := len(policies)
	return tabular.Mix(ctx, append(policies, elsewhere), func(cell int, weights []float64) {
		weights[n] = 0
		for _, visits := range counts {
			for j, own := range visits {
				if weights[j] = 0; own != nil && finite(own[cell]) {
					weights[j] = shares[j] * own[cell]
				}
			}
			if most := floats.Max(weights); most > 1e-300 {
				floats.Scale(1/most, weights)
				return
			}
		}
		clear(weights)
		weights[n] = 1
	})
}

// describe completes the result of a policy that meets the constraints.
func (s *search) describe(r *infer.Result, c *column) {
	lower := *r.Lower
	for i, row := range s.rows { // rounding may leave a total just past its bound, and that gains at its price
		if sum := c.Features[row.feature]; s.mixed.prices[i] > 0 {
			lower -= s.mixed.prices[i] * max(0, row.sign*(sum.Total-row.bound)+10*negligible*sum.Size)
		}
	}
	r.Lower = new(min(lower, s.upper))
	r.Value = new(max(min(c.Objective.Total, s.upper), *r.Lower))
	if !s.settings.Inference.Traits().Soft {
		r.ExpectedReturn = r.Value
	}
	r.Totals, r.Draws, r.Detail = s.totals(&blend{mix: &mix{shares: []float64{1}}, columns: []*column{c}}), c.policy.Draws(), s.detail
	if r.Draws && r.Detail == "" {
		r.Detail = "the policy draws its actions, and so does act; its likeliest actions alone may break the constraints"
	}
}

// totals returns each feature's total under a mix, unless it has no limit.
func (s *search) totals(b *blend) map[string]float64 {
	totals := map[string]float64{}
	for k, name := range s.model.Features {
		var total float64
		for j, c := range b.columns {
			total += b.shares[j] * c.Features[k].Total
		}
		if !math.IsNaN(total) {
			totals[name] = total
		}
	}
	return totals
}

// refinePrices tries the secant's. A smooth bound is flat about its best prices, so it tells only half their digits.
func (s *search) refinePrices(ctx context.Context) error {
	secant := s.mixed.secant()
	if secant == nil {
		return nil
	}
	found, bound, err := s.query(ctx, true, secant, s.goal()/2)
	if err == nil && bound <= s.upper+s.goal() {
		s.upper, s.bestPrices, s.greedy = min(s.upper, bound), secant, found.policy
	}
	return err
}

// prices returns the rate at which the value rises with each feature's bound.
func (s *search) prices(totals map[string]float64) map[string]float64 {
	const slack = 1e-6 // of a row's unit
	byRow := s.bestPrices
	if byRow == nil {
		return nil
	}
	prices := map[string]float64{}
	for name := range s.job.Constraints {
		prices[name] = 0
	}
	for r, row := range s.rows {
		if name := s.model.Features[row.feature]; s.mixed.prices[r] > 0 || row.sign*(totals[name]-row.bound) > -slack*s.units[r] {
			prices[name] += row.sign * byRow[r]
		}
	}
	return prices
}

// withoutPolicy returns the result of a search that has no policy to give.
func (s *search) withoutPolicy(stop infer.Stop) *infer.Result {
	r := &infer.Result{Detail: cmp.Or(s.detail, "it stopped before it had a policy that meets the constraints")}
	switch stop {
	case infer.Unbounded:
		r.Value = s.value
	case infer.Infeasible:
		r.Totals = s.totals(s.nearest)
		var misses []string
		for i, row := range s.rows {
			if name, side := s.model.Features[row.feature], map[float64]string{1: "max", -1: "min"}; s.nearest.violation[i] > 0 {
				misses = append(misses, fmt.Sprintf("%.80s %.12g, for a %s of %.12g", name, r.Totals[name], side[row.sign], row.bound))
			}
		}
		r.Detail = "no policy meets the constraints; the nearest has " + strings.Join(misses, ", and ")
	}
	return r
}
