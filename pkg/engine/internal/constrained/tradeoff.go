package constrained

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// tradeoffTable names the table of corners, and its entry in a snapshot.
const tradeoffTable = "tradeoff"

var tradeoffColumns = []string{"total", "value", "price"}

func checkTradeoff(m *mdp.Tabular, s *infer.Settings) error {
	switch {
	case len(s.Constraints) > 0:
		return mdp.Invalidf("tradeoff: it gives the value at every bound on one feature, so it goes without constraints")
	case s.Inference != infer.Planning || s.Lambda != 0:
		return mdp.Invalidf("tradeoff: it has corners only for inference planning with lambda 0")
	}
	_, err := m.Feature("tradeoff", s.Tradeoff)
	return err
}

func solveTradeoff(ctx context.Context, m *mdp.Tabular, s *infer.Settings) (infer.Solution, error) {
	plain := *s
	plain.MaxIterations = 0
	solved, err := tabular.Solve.Run(ctx, m, &plain)
	if err != nil {
		return nil, err
	}
	p, err := newPricer(m, s)
	if err != nil {
		return nil, err
	}
	f := &frontier{pricer: p, job: s, feature: slices.Index(m.Features, s.Tradeoff), beyond: math.Inf(-1)}
	r := solved.Result()
	if r.Stop == infer.Converged {
		p.warm = solved
	}
	stop, err := f.trace(ctx)
	if err != nil {
		if stop = infer.Interrupted(ctx); stop == "" {
			return nil, err
		}
	}
	if stop != infer.Converged && r.Stop == infer.Converged { // the solve stays exact, and so keeps its policy
		r.Stop = stop
		if len(f.corners) == 0 {
			r.Note("it found no corner before it stopped, so there is no table tradeoff")
		} else {
			r.Note("the table tradeoff may lack some corners: each that it has can be reached, but more may be earned between or beyond them")
		}
	}
	return withTradeoff(solved, f.table()), nil
}

func withTradeoff(solved infer.Solution, data []float64) infer.Solution {
	table := &infer.Table{Data: data, Fields: make([]*mdp.Labels, len(tradeoffColumns)), Axes: []infer.Axis{
		{Name: "corner", Labels: mdp.Labels{Count: len(data) / len(tradeoffColumns)}},
		{Name: "quantity", Labels: mdp.Labels{Count: len(tradeoffColumns), Names: tradeoffColumns}},
	}}
	if len(data) == 0 {
		return solved
	}
	return &tabular.Extended{Solution: solved, Summary: solved.Result(), Held: 8 * int64(len(data)),
		Whole: map[string]*infer.Table{tradeoffTable: table}, Stored: map[string][]float64{tradeoffTable: data}}
}

func restore(m *mdp.Tabular, s *infer.Settings, snapshot *infer.Snapshot) (infer.Solution, error) {
	solved, err := tabular.Solve.Restore(m, s, snapshot)
	if err != nil {
		return nil, err
	}
	return withTradeoff(solved, snapshot.Floats[tradeoffTable]), nil
}

// corner is a policy on the frontier.
type corner struct {
	total, value tabular.Sum
	price        float64 // one at which it is the best: the slope of a line that touches the frontier here
	joined       bool    // nothing lies above the edge to the next
}

// frontier is the most that can be earned at each total of a feature, which is concave and piecewise linear. It is
// traced by solving at the slope of each edge between known corners (Aneja and Nair, 1979), widest gap first.
type frontier struct {
	*pricer
	job     *infer.Settings
	feature int
	corners []corner // by total
	beyond  float64  // the slope after the last corner, where the total has no limit
}

func (f *frontier) trace(ctx context.Context) (infer.Stop, error) {
	if _, err := f.probe(ctx, 0, f.job.Tolerance); err != nil {
		return "", err
	}
	whole := true
	for _, side := range []float64{1, -1} {
		found, err := f.findEnd(ctx, side)
		if err != nil {
			return "", err
		}
		whole = whole && found
	}
	for {
		f.job.Report(infer.Progress{Phase: tradeoffTable, Iteration: f.solves})
		i := f.widest()
		switch {
		case i < 0 && whole:
			return infer.Converged, nil
		case i < 0 || f.job.MaxIterations > 0 && f.solves >= f.job.MaxIterations:
			return infer.IterationLimit, nil
		}
		left, right := f.corners[i], f.corners[i+1]
		if _, err := f.probe(ctx, slope(left, right), f.tolerance(left, right)/2); err != nil {
			return "", err
		}
		if i+1 < len(f.corners) && f.corners[i] == left && f.corners[i+1] == right {
			f.corners[i].joined = true
		}
	}
}

func slope(a, b corner) float64 {
	return (b.value.Total - a.value.Total) / (b.total.Total - a.total.Total)
}

// tolerance returns the height above an edge that is not worth a corner.
func (f *frontier) tolerance(a, b corner) float64 {
	rounding := 10 * negligible * (max(a.value.Size, b.value.Size) + math.Abs(slope(a, b))*max(a.total.Size, b.total.Size))
	return max(f.job.ToleranceAt(max(math.Abs(a.value.Total), math.Abs(b.value.Total)))/2, rounding, math.SmallestNonzeroFloat64)
}

// probe solves at a price, and adds the policy to the corners if it is one. It returns the policy if its totals are not finite.
func (f *frontier) probe(ctx context.Context, price, tolerance float64) (endless *column, err error) {
	weights := make([]float64, len(f.model.Features))
	earning := finite(price)
	if weights[f.feature] = -price; !earning {
		// The end is the least total to the last digit, since a constraint may sit on it.
		weights[f.feature], tolerance = math.Copysign(1, -price), math.SmallestNonzeroFloat64
	}
	found, err := f.price(ctx, earning, weights, tolerance)
	if err != nil {
		return nil, err
	}
	c := corner{total: found.Features[f.feature], value: found.Objective, price: price}
	if !finite(c.total.Total) || !finite(c.value.Total) {
		return found.column, nil
	}
	if f.insert(c); earning {
		f.warm = found.solved
	}
	return nil, nil
}

// findEnd adds the corner with the least total, for side 1, or the greatest, for -1. At discount 1 the total may
// have no limit. The frontier then ends in a ray, whose slope is that of the best loop (Dinkelbach, 1967).
func (f *frontier) findEnd(ctx context.Context, side float64) (found bool, err error) {
	const mostLoops = 50
	price, nudge := side*math.Inf(1), 1e-9 // off the slope itself, at which the loop ties with leaving it
	for range mostLoops {
		endless, err := f.probe(ctx, price, f.job.Tolerance)
		if endless == nil || err != nil {
			return err == nil, err
		}
		if banned, err := f.avoidTraps(ctx, []row{{feature: f.feature, sign: -side}}); err != nil {
			return false, err
		} else if banned {
			continue
		}
		ray, err := endless.asRay(ctx)
		if err != nil {
			return false, err
		}
		rate := ray.Features[f.feature].Total
		if rate*side >= 0 { // it is the reward that has no limit, so come at the end by a steep price
			if finite(price) {
				break
			}
			price = side * max(1, math.Abs(ray.Objective.Total)) / counting
			continue
		}
		along := ray.Objective.Total / rate
		if price, nudge = along-side*nudge*cmp.Or(math.Abs(along), 1), 2*nudge; side < 0 {
			f.beyond = along
		}
	}
	return false, nil
}

// insert keeps the upper hull of the corners and c.
func (f *frontier) insert(c corner) {
	i, _ := slices.BinarySearchFunc(f.corners, c, func(a, b corner) int { return cmp.Compare(a.total.Total, b.total.Total) })
	for _, j := range []int{i, i - 1} {
		if j < 0 || j >= len(f.corners) {
			continue
		}
		if twin := f.corners[j]; math.Abs(twin.total.Total-c.total.Total) <= 10*negligible*max(twin.total.Size, c.total.Size) {
			if c.value.Total <= twin.value.Total+10*negligible*twin.value.Size {
				return
			}
			f.corners, i = slices.Delete(f.corners, j, j+1), j
			break
		}
	}
	if 0 < i && i < len(f.corners) && !f.above(f.corners[i-1], c, f.corners[i], true) {
		return
	}
	f.corners = slices.Insert(f.corners, i, c)
	for i+2 < len(f.corners) && !f.above(c, f.corners[i+1], f.corners[i+2], false) {
		f.corners = slices.Delete(f.corners, i+1, i+2)
	}
	for ; i >= 2 && !f.above(f.corners[i-2], f.corners[i-1], c, false); i-- {
		f.corners = slices.Delete(f.corners, i-1, i)
	}
	if i > 0 {
		f.corners[i-1].joined = false
	}
}

// above reports whether b lies above the edge from a to c: by the tolerance if it is new, and else by more than rounding.
func (f *frontier) above(a, b, c corner, isNew bool) bool {
	margin := 10 * negligible * (b.value.Size + math.Abs(slope(a, c))*b.total.Size)
	if isNew {
		margin = f.tolerance(a, c)
	}
	return b.value.Total-a.value.Total-slope(a, c)*(b.total.Total-a.total.Total) > margin
}

// widest returns the open edge that leaves the most room below the lines that touch its two corners, or -1.
func (f *frontier) widest() int {
	widest, most := -1, math.Inf(-1)
	for i := range len(f.corners) - 1 {
		if a, b := f.corners[i], f.corners[i+1]; !a.joined {
			edge := slope(a, b)
			if room := (b.total.Total - a.total.Total) / (1/math.Abs(a.price-edge) + 1/math.Abs(edge-b.price)); room > most {
				widest, most = i, room
			}
		}
	}
	return widest
}

// table lists each corner's total, its value, and the slope from there to the next.
func (f *frontier) table() (data []float64) {
	for i, c := range f.corners {
		price := f.beyond
		if i+1 < len(f.corners) {
			price = slope(c, f.corners[i+1])
		}
		data = append(data, c.total.Total, c.value.Total, price)
	}
	return data
}
