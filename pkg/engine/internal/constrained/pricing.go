package constrained

import (
	"context"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// pricer solves one model again and again, with its features at other weights.
type pricer struct {
	model    *mdp.Tabular // with the job's rewards and weights
	banned   []int32      // pairs that no policy may take, in order
	open     *mdp.Tabular // the model without them
	settings *infer.Settings
	warm     infer.Solution // the solve to start from
	visits   []float64      // the count to start from
	solves   int
	clock    func() float64 // the share of the time limit that has passed
	mixes    bool           // the model's chains have so far mixed fast enough for [tabular.PolicyTable.QuickVisits]
}

// leastQuickStates is the size from which a quick count saves enough to be worth its last digits.
const leastQuickStates = 32

func newPricer(m *mdp.Tabular, s *infer.Settings) (*pricer, error) {
	m, err := tabular.WithRewards(m, s)
	own := *s
	own.Rewards, own.Weights, own.WarmStart, own.Progress, own.MaxIterations = nil, nil, nil, nil, 0
	const mostDiscount = 0.9999 // above it, what a quick count leaves over might pass the error allowed in a total
	return &pricer{model: m, open: m, settings: &own, warm: s.WarmStart, mixes: s.Horizon == infer.Infinite && s.Discount <= mostDiscount && m.States.Count >= leastQuickStates}, err
}

func (p *pricer) undiscounted() bool {
	return p.settings.Horizon == infer.Infinite && p.settings.Discount == 1
}

func (p *pricer) ban(pairs []int32) {
	p.banned, p.open = pairs, p.model.Without(pairs)
}

// openPairs reports, by pair, whether it is not banned.
func (p *pricer) openPairs() []bool {
	open := slices.Repeat([]bool{true}, len(p.model.Base.Action))
	for _, pair := range p.banned {
		open[pair] = false
	}
	return open
}

func (p *pricer) successors(pair int32) []int32 {
	lo, hi := p.model.Base.Outcomes(int(pair))
	return p.model.Base.Next[lo:hi]
}

// losing lists the pairs that may lead to a state whose value is -Inf, from one whose value is not.
func (p *pricer) losing(ctx context.Context, solved infer.Solution) (pairs []int32, err error) {
	v, err := solved.Table(ctx, "v", infer.Selection{})
	if err != nil {
		return nil, err
	}
	lost := func(state int32) bool { return int(state) < len(v.Data) && math.IsInf(v.Data[state], -1) }
	for state := range int32(len(v.Data)) {
		for pair := p.model.Base.First[state]; pair < p.model.Base.First[state+1] && !lost(state); pair++ {
			if slices.ContainsFunc(p.successors(pair), lost) {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs, nil
}

// avoidTraps bans the ways into states from which every policy breaks some row without limit, and reports whether there
// were any. A ray promises any amount of its loop, but one in there can be had only for ever.
func (p *pricer) avoidTraps(ctx context.Context, rows []row) (banned bool, err error) {
	for r, quiet := 0, 0; quiet < len(rows); r, quiet = (r+1)%len(rows), quiet+1 {
		weights := make([]float64, len(p.model.Features))
		weights[rows[r].feature] = -rows[r].sign
		found, err := p.price(ctx, false, weights, p.settings.Tolerance)
		if err != nil {
			return false, err
		}
		losing, err := p.losing(ctx, found.solved)
		if err != nil {
			return false, err
		}
		if more := p.sparing(append(losing, p.banned...)); len(more) > len(p.banned) {
			p.ban(more)
			banned, quiet = true, 0
		}
	}
	return banned, nil
}

// gathers reports whether a pair of g pays a reward, or bears on some row.
func gathers(g *mdp.Stage, pair int, rows []row) bool {
	return g.Mean[pair] != 0 || slices.ContainsFunc(rows, func(r row) bool { return g.Features[r.feature][pair] != 0 })
}

// column is a policy with what it gathers. At discount 1 a policy may gather without end. Its column is then a
// ray: the account is of one step in the long run, and any amount of it may be added to a mix.
type column struct {
	tabular.Account
	policy *tabular.PolicyTable
	visits []float64
	ray    bool
	prices []float64 // by row: at which it was the best, or nil if it was found without regard to the reward
}

// priced is the outcome of one solve.
type priced struct {
	*column
	upper  float64 // proven, on the optimum at those weights
	solved infer.Solution
}

// price finds the best policy for Σ weights × features, plus the job's own objective if earning is set.
func (p *pricer) price(ctx context.Context, earning bool, weights []float64, tolerance float64) (*priced, error) {
	scale := 0.0
	if earning {
		scale = 1
	}
	m, err := p.open.Weigh(scale, weights)
	if err != nil {
		return nil, err
	}
	return p.solve(ctx, m, earning, tolerance)
}

// quickest finds the policy that takes the fewest steps which gather a reward or bear on some rows. If any policy's
// totals are all finite, its are.
func (p *pricer) quickest(ctx context.Context, rows []row) (*priced, error) {
	m, err := p.open.Weigh(0, nil)
	if err != nil {
		return nil, err
	}
	for pair := range m.Base.Reward {
		if gathers(p.open.Base, pair, rows) {
			m.Base.Reward[pair] = -1
		}
	}
	return p.solve(ctx, m, false, 0)
}

// solve takes over m, which is the pricer's model with other rewards.
func (p *pricer) solve(ctx context.Context, m *mdp.Tabular, earning bool, tolerance float64) (*priced, error) {
	s := *p.settings
	if s.Tolerance, s.WarmStart = tolerance, p.warm; !earning {
		s.WarmStart = nil
		ignoreEntropy(&s)
	}
	m.Features = nil // which spares the solver their totals
	solved, err := tabular.Solve.Run(ctx, m, &s)
	if err != nil {
		return nil, err
	}
	found := &priced{column: &column{}, upper: math.Inf(1), solved: solved}
	if upper := solved.Result().Upper; upper != nil {
		found.upper = *upper
	}
	if err := ctx.Err(); err != nil {
		return found, err
	}
	p.solves++
	if solved.Result().Stop == infer.Unbounded && s.Inference.Traits().Soft && math.IsInf(found.upper, 1) {
		// A soft policy has no limit there. One that all but ignores time shows where the gain lies.
		s.Discount, s.WarmStart = 1-1e-6, nil
		if solved, err = tabular.Solve.Run(ctx, m, &s); err != nil {
			return found, err
		}
	}
	if found.policy, err = tabular.PolicyOf(ctx, solved, p.model, p.settings); err != nil {
		return found, err
	}
	return found, p.count(ctx, found.column)
}

// count fills in a column's visits and account, by the quickest way that works.
func (p *pricer) count(ctx context.Context, c *column) error {
	if p.mixes {
		if c.visits = c.policy.QuickVisits(ctx, p.visits); c.visits != nil {
			c.Account, p.visits = c.policy.Account(c.visits), c.visits
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		p.mixes = false
	}
	return c.count(ctx, p.settings.Criterion == infer.Average)
}

// ignoreEntropy makes s plan, but still without the actions to which a prior gives no weight.
func ignoreEntropy(s *infer.Settings) {
	const faint = 1e-13 // a temperature that moves no bound on features scaled to about 1
	if !slices.Contains(s.ActionPrior, 0) {
		s.Inference, s.ActionPrior = infer.Planning, nil
		return
	}
	s.Temperature, s.ActionPrior = faint, slices.Clone(s.ActionPrior)
	for i, w := range s.ActionPrior {
		s.ActionPrior[i] = math.Ceil(min(w, 1))
	}
}

// count fills in the visits and the account.
func (c *column) count(ctx context.Context, average bool) (err error) {
	if average {
		c.visits, err = c.policy.LongRun(ctx)
	} else {
		c.visits, err = c.policy.Visits(ctx)
	}
	if err == nil {
		c.Account = c.policy.Account(c.visits)
	}
	return err
}

// repeats reports whether another column has the same account as c.
func (c *column) repeats(other *column) bool {
	return other != c && other.ray == c.ray && slices.Equal(other.Features, c.Features)
}

// asRay returns the ray of a column whose policy may never end.
func (c *column) asRay(ctx context.Context) (*column, error) {
	ray := &column{policy: c.policy, ray: true}
	return ray, ray.count(ctx, true)
}
