package constrained

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// row is one side of a constraint: sign × (the feature's total - bound) ≤ 0.
type row struct {
	feature     int
	sign, bound float64
	leastUnit   float64 // below which a total is too small to tell anything of the scale
}

func newRow(m *mdp.Tabular, feature int, sign, bound float64) row {
	const rare = 1e-6 // of a step's least value: a bound below this may be 0 but for rounding
	least := math.Inf(1)
	for _, g := range m.Stages() {
		for _, x := range g.Features[feature] {
			if x != 0 {
				least = min(least, math.Abs(x))
			}
		}
	}
	if bound != 0 {
		least = max(math.Abs(bound), rare*least)
	}
	return row{feature, sign, bound, least}
}

// excess returns by how much a column breaks the row, or 0 if that is only rounding.
func (r row) excess(c *column) float64 {
	const endless = 1e6 // stands in for the room that an infinite total leaves, in units of the bound
	sum, bound := c.Features[r.feature], r.bound
	if c.ray {
		bound = 0
	}
	switch excess := r.sign * (sum.Total - bound); {
	case math.IsInf(excess, -1):
		return -endless * (1 + math.Abs(bound))
	case !finite(excess):
		return math.Inf(1)
	case math.Abs(excess) > 10*negligible*sum.Size:
		return excess
	}
	return 0
}

// search closes the bounds on the constrained optimum.
type search struct {
	*pricer
	job     *infer.Settings
	rows    []row
	columns []*column
	units   []float64 // by row: the least size that its feature's total has had, or that of its bound
	penalty []float64 // by row: the greatest price so far allowed

	outbid int    // the times that no penalty has made a mix with a finite value meet the constraints
	vertex vertex // the master's latest

	upper      float64
	bestPrices []float64            // by row: those that proved upper
	greedy     *tabular.PolicyTable // at those prices
	mixed      *blend               // the best that meets the constraints, or nil
	nearest    *blend               // once it is proven that none does
	inside     []float64            // the latest prices at which the best policy's totals were finite
	value      *float64             // where that is infinite
	route      []int32              // the pairs that the ferry takes, once one is needed
	detail     string
}

// blend is a mix with the columns that have a share in it.
type blend struct {
	*mix
	columns []*column
}

func newSearch(p *pricer, job *infer.Settings) *search {
	s := &search{pricer: p, job: job, upper: math.Inf(1)}
	for _, name := range slices.Sorted(maps.Keys(job.Constraints)) {
		k := slices.Index(p.model.Features, name)
		least, most := job.Constraints[name].Range()
		s.rows = append(s.rows, newRow(p.model, k, 1, most), newRow(p.model, k, -1, least))
	}
	s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return !finite(r.bound) })
	return s
}

// mostColumns trades memory for solves: a column that is dropped may have to be found again.
func mostColumns(constraints int) int { return 12 + 8*constraints }

// exhausted reports whether the search has had all its solves. The default only ends one that rounding has stalled.
func (s *search) exhausted() bool {
	return s.solves >= cmp.Or(s.job.MaxIterations, 300+200*len(s.rows))
}

// goal returns the gap at which the search may end.
func (s *search) goal() float64 {
	const least = 1e-290 // a solver's bounds on 0 allow for underflow
	if s.mixed == nil {
		return max(s.job.ToleranceAt(1)/2, least)
	}
	size := s.mixed.size()
	for r, row := range s.rows { // the upper bound has these terms too, even where the value has none
		size += s.mixed.prices[r] * math.Abs(row.bound)
	}
	return max(s.job.ToleranceAt(s.mixed.value)/2, negligible*size, least)
}

// run returns why it stopped, or the error of a solve that was interrupted.
func (s *search) run(ctx context.Context) (infer.Stop, error) {
	q := question{prices: make([]float64, len(s.rows)), tolerance: s.job.Tolerance / 4}
	var last *blend
	for violated, closed, reachable := 0, 0, false; ; s.report() {
		found, bound, err := s.query(ctx, true, q.prices, q.tolerance)
		if bound < s.upper {
			s.upper, s.bestPrices, s.greedy, s.warm = bound, q.prices, found.policy, found.solved
		}
		if err != nil {
			return "", err
		}
		if stop, err := s.seed(ctx); stop != "" || err != nil {
			return stop, err
		}
		// The master's own prices either show a better column, or prove that there is none.
		confirmed := q.reach == 1 && last.feasible() && !found.ray && !s.improves(last, found.column, true, q.prices, q.tolerance)
		last = s.optimise(reachable)
		if !last.feasible() {
			violated++
		}
		if !reachable && (violated > 3+len(s.rows) || last.endless || math.IsInf(bound, -1)) {
			if stop, err := s.approach(ctx); stop != "" || err != nil {
				return stop, err
			}
			last, reachable, confirmed = s.optimise(true), true, false
		}
		if last.endless {
			s.mixed, s.value, s.detail = nil, new(math.Inf(1)), "a loop gains without end within the constraints"+endlessHint
			return infer.Unbounded, nil
		} else if last.feasible() {
			s.mixed, reachable = last, true
		}
		switch gap, goal := s.upper-last.value, s.goal(); {
		case last.feasible() && confirmed && (q.tolerance <= goal/2 || gap <= goal):
			if bound <= last.value+goal {
				s.bestPrices, s.greedy = q.prices, found.policy
			}
			return s.settled(found, gap-2*goal), nil
		case last.feasible() && gap <= goal:
			// Only the prices are in doubt now, and a loop that breaks even at them would never confirm them.
			if closed++; !last.degenerate() || s.exhausted() || closed > 10+5*len(s.rows) {
				return infer.Converged, nil
			}
		case s.mixed == nil && math.Pow(growth, float64(s.outbid)) > 1/negligible:
			s.detail = "the only policies found that meet the constraints never end, and lose without limit" + endlessHint
			return infer.IterationLimit, nil
		case s.exhausted():
			return infer.IterationLimit, nil
		}
		if s.mixed != nil && s.clock()*float64(s.solves+1+finishingSolves) > float64(s.solves) { // one more solve might cost the policy
			return infer.TimeLimit, nil
		}
		q = s.next(q, found.column, last, confirmed)
		s.prune(last)
	}
}

const endlessHint = "; give a discount below 1, a horizon, or criterion: average"

// question is a solve to come.
type question struct {
	prices    []float64
	tolerance float64
	reach     float64 // how far the prices lie from the best so far towards the master's; 0 for the secant's
	gap       float64 // when it was put
}

// next chooses the solve that follows q, which found c and so led to the mix b. The master's prices alone swing
// widely (Kelley, 1960). So the secant's are used while they close the gap fast, and then some that go from the best
// so far only part of the way to the master's (Ben-Ameur and Neto, 2007), further each time that fails.
func (s *search) next(q question, c *column, b *blend, confirmed bool) question {
	const (
		looseness  = 0.02 // of the gap: loose solves are quick, and their policies far better than their bounds
		fast       = 0.3  // of the gap before
		firstReach = 0.04
		further    = 5
	)
	next := question{tolerance: s.goal() / 2, gap: s.upper - b.value, reach: 1}
	if finite(next.gap) && !confirmed {
		next.tolerance = max(next.tolerance, looseness*next.gap)
	}
	far := s.inside == nil && c.ray
	room := floats.ScaleTo(make([]float64, len(s.penalty)), growth, s.penalty)
	master := s.clearOfRays(b, true, room, next.tolerance, far)
	switch secant := b.secant(); {
	case far:
		next.prices, next.reach = master, 0
	case c.ray && !s.gains(c, true, q.prices): // it has told the master nothing, so go back half way
		next.prices, next.reach = between(s.inside, q.prices, 0.5), 0
	case secant == nil || confirmed || next.gap <= s.goal() || s.bestPrices == nil:
		next.prices = master
	case next.gap <= fast*q.gap || q.reach == 1:
		next.prices, next.reach = secant, 0
	default:
		next.reach = min(max(firstReach, further*q.reach), 1)
		next.prices = between(s.bestPrices, master, next.reach)
	}
	return next
}

func between(from, to []float64, share float64) []float64 {
	x := floats.ScaleTo(make([]float64, len(to)), share, to)
	floats.AddScaled(x, 1-share, from)
	return x
}

// clearOfRays returns the prices of b, moved until each ray loses a little, at a cost of well under tolerance to the
// bound, or else far. At prices where a loop breaks even, the solver may stay in it, and so find no column.
func (s *search) clearOfRays(b *blend, earning bool, penalty []float64, tolerance float64, far bool) []float64 {
	margin := tolerance / 8 / (1 + floats.Sum(b.shares))
	for _, c := range s.columns {
		if c.ray && far {
			margin = max(margin, c.Objective.Size*float64(s.solves)/4)
		}
	}
	if !slices.ContainsFunc(s.columns, func(c *column) bool {
		worth, _ := s.worth(c, earning, b.prices)
		return c.ray && !(worth < -margin)
	}) {
		return b.prices
	}
	for ; margin > negligible*tolerance; margin /= 10 {
		if moved := s.solveMaster(earning, penalty, margin); !moved.endless {
			return moved.prices
		}
	}
	return b.prices
}

// seed sees to it that the master has a column which is not a ray.
func (s *search) seed(ctx context.Context) (infer.Stop, error) {
	if slices.ContainsFunc(s.columns, func(c *column) bool { return !c.ray }) {
		return "", nil
	}
	found, err := s.quickest(ctx, s.rows)
	if err == nil {
		err = s.admit(ctx, found, true, nil)
	}
	if err != nil || !found.ray {
		return "", err
	}
	s.detail = "under every policy the reward or a constrained feature is gathered without end" + endlessHint
	return infer.Unbounded, nil
}

// query solves at some prices, adds the column, and returns the bound that this proves.
func (s *search) query(ctx context.Context, earning bool, prices []float64, tolerance float64) (*priced, float64, error) {
	weights := make([]float64, len(s.model.Features))
	for r, row := range s.rows {
		weights[row.feature] -= row.sign * prices[r]
	}
	found, err := s.price(ctx, earning, weights, tolerance)
	if found == nil {
		return nil, math.Inf(1), err
	}
	bound := found.upper
	for _, row := range s.rows {
		if price := -row.sign * weights[row.feature]; price > 0 {
			bound += price*row.sign*row.bound + 0x1p-50*price*math.Abs(row.bound)
		}
	}
	if err == nil {
		err = s.admit(ctx, found, earning, prices)
	}
	return found, bound, err
}

// admit adds a policy to the columns, as a ray if it gathers without end.
func (s *search) admit(ctx context.Context, found *priced, earning bool, prices []float64) (err error) {
	c := found.column
	if s.units == nil {
		s.measure(c)
	}
	switch {
	case s.bounded(c, earning):
		if earning && prices != nil && finite(found.upper) {
			c.prices, s.inside = prices, prices
		}
		for r, row := range s.rows { // the best policy may spend on another scale than any that the bound allows
			s.units[r] = min(s.units[r], max(c.Features[row.feature].Size, row.leastUnit))
		}
	case !s.undiscounted():
		return infer.ErrOverflow
	default:
		found.column, err = c.asRay(ctx)
	}
	s.columns = append(s.columns, found.column)
	return err
}

// bounded reports whether a column breaks no row without limit and, if it is earning, has a finite objective.
func (s *search) bounded(c *column, earning bool) bool {
	return (finite(c.Objective.Total) || !earning) && !slices.ContainsFunc(s.rows, func(r row) bool { return !finite(r.excess(c)) })
}

// gains reports whether a ray gains at some prices.
func (s *search) gains(ray *column, earning bool, prices []float64) bool {
	worth, size := s.worth(ray, earning, prices)
	return worth > 100*negligible*size
}

// measure takes the scale of the prices from the first policy.
func (s *search) measure(c *column) {
	size := func(sum tabular.Sum, fallback float64) float64 {
		if finite(sum.Size) && sum.Size > 0 {
			return max(sum.Size, fallback)
		}
		return cmp.Or(fallback, 1)
	}
	for _, row := range s.rows {
		unit := size(c.Features[row.feature], math.Abs(row.bound))
		s.units, s.penalty = append(s.units, unit), append(s.penalty, size(c.Objective, 0)/unit)
	}
}

// worth returns a column's Lagrangian at some prices, and the size of its terms.
func (s *search) worth(c *column, earning bool, prices []float64) (worth, size float64) {
	if earning {
		worth, size = c.Objective.Total, c.Objective.Size
	}
	for r, row := range s.rows {
		if prices[r] > 0 {
			if worth -= prices[r] * row.excess(c); finite(c.Features[row.feature].Size) {
				size += prices[r] * c.Features[row.feature].Size
			}
		}
	}
	return worth, size
}

// improves reports whether a column, which a solve to some tolerance found at a mix's prices, is worth more than the mix.
func (s *search) improves(b *blend, c *column, earning bool, prices []float64, tolerance float64) bool {
	worth, size := s.worth(c, earning, prices)
	return worth > b.value+max(tolerance/4, negligible*size)
}

// growth is the factor by which a penalty rises. A greater one finds a feasible mix sooner, from prices further off.
const growth = 3

// optimise solves the master, and raises the penalties of the rows that it breaks: once or, if some mix is known to
// break none, until this one does not.
func (s *search) optimise(insist bool) *blend {
	const mostRises = 60
	before := slices.Clone(s.penalty)
	for rises := 0; ; rises++ {
		b := s.solveMaster(true, s.penalty, 0)
		if b.feasible() {
			return b
		} else if rises == mostRises { // either rounding stands in the way, or that mix loses without end
			s.penalty, insist = before, false
			if b = s.solveMaster(true, before, 0); !s.breaks(b) {
				return b
			}
			s.outbid++
		}
		for r, violation := range b.violation {
			if violation > 0 {
				s.penalty[r] *= growth
			}
		}
		if !insist && !b.endless || rises == mostRises {
			return b
		}
	}
}

// breaks reports whether a mix misses some row by more than rounding.
func (s *search) breaks(b *blend) bool {
	for r, violation := range b.violation {
		if violation > counting*s.units[r] {
			return true
		}
	}
	return false
}

// solveMaster mixes the columns, of which one at least is not a ray. Unless it is earning, it only cuts the violations.
// Each ray that bears on a row gains margin more.
func (s *search) solveMaster(earning bool, penalty []float64, margin float64) *blend {
	p := &master{penalty: penalty, typical: s.units}
	var columns []*column
	for _, c := range s.columns {
		gain, excess := 0.0, make([]float64, len(s.rows))
		if earning {
			gain = c.Objective.Total
		}
		if !finite(gain) {
			continue
		}
		for r, row := range s.rows {
			excess[r] = row.excess(c)
		}
		if c.ray && floats.Norm(excess, 1) > 0 {
			gain += margin
		}
		columns, p.gain, p.excess, p.ray = append(columns, c), append(p.gain, gain), append(p.excess, excess), append(p.ray, c.ray)
	}
	b := &blend{mix: p.solve(s.vertex.among(columns))}
	if len(s.rows) >= leastWarmRows {
		s.vertex = vertex{columns, b.basis}
	}
	for j, share := range b.shares {
		if share > 0 {
			b.shares[len(b.columns)], b.columns = share, append(b.columns, columns[j])
		}
	}
	b.shares = b.shares[:len(b.columns)]
	return b
}

// leastWarmRows is where the master starts from its latest vertex. With fewer rows a fresh start costs next to nothing,
// and is surer to end on the least prices where several would serve.
const leastWarmRows = 7

// vertex is a basis of the master, with the columns that it was over.
type vertex struct {
	columns []*column
	basis   []int
}

// among numbers the basis for other columns, or returns nil if they lack one of its own.
func (v vertex) among(columns []*column) (basis []int) {
	for _, j := range v.basis {
		if j >= len(v.columns) {
			j += len(columns) - len(v.columns)
		} else if j = slices.Index(columns, v.columns[j]); j < 0 {
			return nil
		}
		basis = append(basis, j)
	}
	return basis
}

// secant returns the mix of the prices at which the columns were found, or nil. If the totals were linear in the
// prices, as they nearly are in a large model, those would be the optimal ones: this is regula falsi in several dimensions.
func (b *blend) secant() []float64 {
	if !b.feasible() || len(b.columns) < 2 || slices.ContainsFunc(b.columns, func(c *column) bool { return c.prices == nil }) {
		return nil
	}
	prices := make([]float64, len(b.prices))
	for j, c := range b.columns {
		floats.AddScaled(prices, b.shares[j], c.prices)
	}
	for r := range prices {
		if b.prices[r] == 0 {
			prices[r] = 0
		}
	}
	return prices
}

// size returns that of the terms in the mix's value.
func (b *blend) size() (size float64) {
	for j, c := range b.columns {
		size += b.shares[j] * c.Objective.Size
	}
	return size
}

// degenerate reports whether a range of prices may prove the mix, as where a bound is the least that can be met.
// The master's are then the ones to report: the rate at which the value rises as a bound is eased.
func (b *blend) degenerate() bool { return floats.Count(positive, b.prices) >= len(b.columns) }

// prune drops the oldest columns that have no share in the mix.
func (s *search) prune(b *blend) {
	surplus := len(s.columns) - mostColumns(len(s.job.Constraints))
	s.columns = slices.DeleteFunc(s.columns, func(c *column) bool {
		if surplus <= 0 || slices.Contains(b.columns, c) {
			return false
		}
		surplus--
		return true
	})
}

// settled returns the stop of a search that can find nothing better. It has converged if the gap
// beyond its goal is only the floor that rounding set the last solve.
func (s *search) settled(last *priced, gap float64) infer.Stop {
	r := last.solved.Result()
	_, size := s.worth(last.column, true, s.mixed.prices)
	if gap <= 0 || r.Stop != infer.IterationLimit && r.Lower != nil && gap <= last.upper-*r.Lower+100*negligible*size {
		return infer.Converged
	}
	s.detail = cmp.Or(r.Detail, "rounding keeps the bounds apart")
	return infer.IterationLimit
}

func (s *search) report() {
	s.job.Report(infer.Progress{Phase: "constraints", Iteration: s.solves, Upper: known(s.upper)})
}
