package tabular

import (
	"context"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// PolicyTable is a Markov policy that is written out, so that a loop around the solver can count what it does, mix
// it with others and return it. Its cells run by step and state; with no horizon there is one step.
type PolicyTable struct {
	model    *mdp.Tabular
	settings *infer.Settings
	codes    []int32 // by cell: which of the state's pairs it takes or, where it draws, ^(its offset in chances)
	chances  []float64
}

// PolicyOf writes out the policy of a solve. It is then judged on m, which may differ from the solve's model in its rewards and features, and have more pairs.
func PolicyOf(ctx context.Context, solved infer.Solution, m *mdp.Tabular, s *infer.Settings) (*PolicyTable, error) {
	sol := solved.(*solution)
	if len(sol.model.Base.Action) < len(m.Base.Action) {
		return tabulate(ctx, m, s, transfer(sol.policy(), sol.model, m))
	}
	return tabulate(ctx, m, s, sol.policy())
}

// Mix returns the policy that, in each cell, follows the i-th of policies with a chance in proportion to the
// i-th of the weights that weigh sets. They must not all be 0.
func Mix(ctx context.Context, policies []*PolicyTable, weigh func(cell int, weights []float64)) (*PolicyTable, error) {
	m := policies[0].model
	return tabulate(ctx, m, policies[0].settings, func() decider {
		weights := make([]float64, len(policies))
		return byAction(m, func(t, s int, _ []int32, mixed []float64) {
			weigh(t*m.States.Count+s, weights)
			for i, p := range policies {
				from, chances := p.at(t, s, len(mixed))
				floats.AddScaled(mixed[from:from+len(chances)], weights[i], chances)
			}
			sum := floats.Sum(mixed)
			for i := range mixed {
				mixed[i] /= sum
			}
		})()
	})
}

// Cells returns the number of cells in a policy for m and s.
func Cells(m *mdp.Tabular, s *infer.Settings) int {
	if s.Horizon == infer.Infinite {
		return m.States.Count
	}
	return s.Horizon * m.States.Count
}

func tabulate(ctx context.Context, m *mdp.Tabular, s *infer.Settings, p policy) (*PolicyTable, error) {
	const cellsPerChunk = 1024
	table := &PolicyTable{model: m, settings: s, codes: huge.Make[int32](Cells(m, s))}
	drawn := make([][]float64, len(table.codes)/cellsPerChunk+1)
	par.For(len(table.codes), cellsPerChunk, func(_, lo, hi int) {
		if ctx.Err() != nil {
			return
		}
		var chances []float64
		decide := p()
		for cell := lo; cell < hi; cell++ {
			t, state := cell/m.States.Count, cell%m.States.Count
			if _, first, end := m.Pairs(t, state); first == end {
				continue
			}
			table.codes[cell], chances = encode(decide(t, state), chances)
		}
		drawn[lo/cellsPerChunk] = chances
	})
	offset := 0
	for chunk, chances := range drawn {
		for cell := chunk * cellsPerChunk; len(chances) > 0 && cell < min((chunk+1)*cellsPerChunk, len(table.codes)); cell++ {
			if table.codes[cell] < 0 {
				table.codes[cell] -= int32(offset)
			}
		}
		if offset += len(chances); offset > math.MaxInt32 {
			return nil, mdp.TooLargef("horizon: the policy has more than %d probabilities", math.MaxInt32)
		}
	}
	table.chances = slices.Concat(drawn...)
	return table, ctx.Err()
}

var certain = []float64{1}

// at returns the chances of some of a state's pairs, starting with the from-th. The others have none.
func (p *PolicyTable) at(t, s, pairs int) (from int, chances []float64) {
	if p.settings.Horizon != infer.Infinite {
		s += t * p.model.States.Count
	}
	if code := int(p.codes[s]); code < 0 {
		return 0, p.chances[^code:][:pairs]
	}
	return int(p.codes[s]), certain
}

func (p *PolicyTable) policy() policy {
	return byAction(p.model, func(t, s int, _ []int32, out []float64) {
		from, chances := p.at(t, s, len(out))
		copy(out[from:], chances)
	})
}

// Draws reports whether the policy draws its action in some cell.
func (p *PolicyTable) Draws() bool { return len(p.chances) > 0 }

// Draw is a cell, with the chance of each of its state's pairs.
type Draw struct {
	Cell    int
	Chances []float64
}

// Drawn lists the cells in which the policy draws. Their chances are only for reading.
func (p *PolicyTable) Drawn() (draws []Draw) {
	for cell, code := range p.codes {
		if code < 0 {
			_, lo, hi := p.model.Pairs(cell/p.model.States.Count, cell%p.model.States.Count)
			draws = append(draws, Draw{cell, p.chances[^code:][:hi-lo]})
		}
	}
	return draws
}

// Redrawn returns the policy with other chances in all the cells that [PolicyTable.Drawn] lists.
func (p *PolicyTable) Redrawn(draws []Draw) *PolicyTable {
	other := &PolicyTable{model: p.model, settings: p.settings, codes: slices.Clone(p.codes)}
	for _, d := range draws {
		other.codes[d.Cell], other.chances = encode(d.Chances, other.chances)
	}
	return other
}

// Taking returns the stationary policy that takes each state's chosen pair, and follows p where that is -1.
func (p *PolicyTable) Taking(choice []int32) *PolicyTable {
	other := &PolicyTable{model: p.model, settings: p.settings, codes: slices.Clone(p.codes), chances: p.chances}
	for s, pair := range choice {
		if pair >= 0 {
			other.codes[s] = pair - p.model.Base.First[s]
		}
	}
	return other
}

// Pairs yields those that a stationary policy may take in state s.
func (p *PolicyTable) Pairs(s int) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		if _, lo, hi := p.model.Pairs(0, s); lo < hi {
			from, chances := p.at(0, s, hi-lo)
			for i, chance := range chances {
				if chance > 0 && !yield(int32(lo+from+i)) {
					return
				}
			}
		}
	}
}

// encode returns a cell's code, and adds its policy to chances if it draws.
func encode(policy, chances []float64) (int32, []float64) {
	if i := firstPositive(policy); policy[i] == 1 && floats.Sum(policy[i+1:]) == 0 {
		return int32(i), chances
	}
	return ^int32(len(chances)), append(chances, policy...)
}

// Visits returns the chance of each cell and then of each last state or, with no horizon, each state's discounted
// visits. With discount 1 those are +Inf in a state that recurs.
func (p *PolicyTable) Visits(ctx context.Context) ([]float64, error) {
	m, s := p.model, p.settings
	if s.Horizon == infer.Infinite {
		return p.VisitsUntil(ctx, m.Initial, nil)
	}
	visits := huge.Unset[float64](len(p.codes) + m.States.Count)
	q := &trajectories{model: m, horizon: s.Horizon + 1, start: m.Initial, policy: p.policy()}
	return visits, q.walk(ctx, nil, func(t int, now []float64) bool {
		copy(visits[t*len(now):], now)
		return t < s.Horizon
	})
}

// VisitsUntil is Visits with no horizon, from any start, up to and including the first to one of stops.
func (p *PolicyTable) VisitsUntil(ctx context.Context, start []float64, stops []int32) ([]float64, error) {
	m := *p.model
	given, err := pairPolicy(ctx, &m, p.policy())
	if err != nil {
		return nil, err
	}
	for _, s := range stops {
		clear(given[m.Base.First[s]:m.Base.First[s+1]])
	}
	m.Initial = start
	return stationary.Occupancy(ctx, &m, p.settings.Discount, given)
}

// LongRun returns each state's share of the steps in the long run. There must be no horizon.
func (p *PolicyTable) LongRun(ctx context.Context) ([]float64, error) {
	given, err := pairPolicy(ctx, p.model, p.policy())
	if err != nil {
		return nil, err
	}
	return stationary.LongRun(ctx, p.model, given)
}

// Sum is a total, with that of its terms' absolute values, which its rounding follows.
type Sum struct{ Total, Size float64 }

func (s *Sum) add(mass float64, chances, values []float64) {
	for i, chance := range chances {
		if term := chance * values[i]; term != 0 { // since mass may be infinite
			s.Total, s.Size = s.Total+mass*term, s.Size+mass*math.Abs(term)
		}
	}
}

// Account is what a policy gathers.
type Account struct {
	Objective Sum   // its rewards and, under maxent, its entropy's worth
	Features  []Sum // by feature of the model
}

// Account adds up what the policy gathers over its Visits or its LongRun.
func (p *PolicyTable) Account(visits []float64) Account {
	m, rule := p.model, bellman.RuleFor(p.model, p.settings)
	account := Account{Features: make([]Sum, len(m.Features))}
	for t := range len(visits) / m.States.Count {
		weight := math.Pow(rule.Discount, float64(t))
		for s, mass := range visits[t*m.States.Count:][:m.States.Count] {
			if mass *= weight; mass == 0 {
				continue
			}
			g, lo, hi := m.Pairs(t, s)
			if lo == hi || t == p.settings.Horizon {
				account.Objective.add(mass, certain, m.Terminal[s:])
				continue
			}
			from, chances := p.at(t, s, hi-lo)
			account.Objective.add(mass, chances, g.Mean[lo+from:])
			account.Objective.add(mass, certain, []float64{entropyWorth(m, &rule, s, g.Action[lo+from:], chances)})
			for k, values := range g.Features {
				account.Features[k].add(mass, chances, values[lo+from:])
			}
		}
	}
	return account
}

// entropyWorth returns τ Σ π log(w/π) for the chances of some actions in state s.
func entropyWorth(m *mdp.Tabular, rule *bellman.Rule, s int, actions []int32, chances []float64) (worth float64) {
	for i := 0; i < len(chances) && rule.Soft(); i++ {
		if chance := chances[i]; chance > 0 {
			if worth -= rule.Temperature * chance * math.Log(chance); rule.Prior != nil {
				worth += chance * rule.PriorWorth(m.Actions.Count, s, actions[i])
			}
		}
	}
	return worth
}
