package tabular

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"github.com/inferplan/inferplan/internal/categorical"
	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// solution is what a solve or an evaluation leaves behind.
type solution struct {
	model   *mdp.Tabular
	horizon int
	rule    bellman.Rule
	result  *infer.Result
	values  history // for MMAP those of planning, which guide the search; for an evaluation the policy's

	choice     []int32      // with no horizon: each state's pair, where V alone does not settle it
	gain       []float64    // under the average criterion
	given      []float64    // for an evaluation with no horizon: the policy, by pair
	table      *PolicyTable // the policy, where a loop around the solver made it
	openLoop   bool
	evaluation bool
	ownBytes   int64 // of the model, where the job's rewards made it the solution's own

	// The job's rewards, and the model as it was before them.
	rewards []float64
	origin  *mdp.Tabular

	// Derived on request.
	planValues           lazy.Value[*history]
	occupancy, posterior lazy.Value[[]float64]
	priced               lazy.Value[*solution]
	replans              replans
}

func newSolution(m *mdp.Tabular, s *infer.Settings, result *infer.Result) *solution {
	sol := &solution{model: m, evaluation: s.Policy != nil, horizon: s.Horizon, rule: bellman.Rule{Discount: s.Discount}, result: result,
		rewards: s.Rewards, values: history{horizon: s.Horizon, discount: s.Discount}}
	if s.Rewards != nil {
		sol.ownBytes = 8 * int64(len(m.Base.Reward))
		if rebuilds(s) {
			sol.ownBytes = m.Bytes()
		}
	}
	if len(s.Weights) > 0 {
		sol.ownBytes += 8 * int64(len(m.Base.Reward))
	}
	if !sol.evaluation {
		sol.rule, sol.openLoop = bellman.RuleFor(m, s), s.Inference.Traits().OpenLoop
	}
	return sol
}

func (sol *solution) state() *bellman.State { return &bellman.State{Rule: sol.rule, Model: sol.model} }

func (sol *solution) Result() *infer.Result { return sol.result }

func (sol *solution) Bytes() int64 {
	rows := len(sol.values.rows)
	for _, derived := range []bool{sol.planValues.Made(), sol.occupancy.Made(), sol.posterior.Made(), sol.priced.Made()} {
		if derived {
			rows += max(1, sol.horizon)
		}
	}
	own := sol.ownBytes
	if sol.priced.Made() {
		own += 8 * int64(len(sol.model.Base.Reward))
	}
	if sol.table != nil {
		own += 4*int64(len(sol.table.codes)) + 8*int64(len(sol.table.chances))
	}
	return own + 8*int64(rows*(sol.model.States.Count+4)+len(sol.rewards)+len(sol.gain)+len(sol.given)+len(sol.choice)/2)
}

func (sol *solution) Act(ctx context.Context, query infer.Query) ([]mdp.Action, error) {
	if sol.evaluation {
		return infer.Summary(sol.result).Act(ctx, query)
	}
	t, err := query.Step(sol.horizon)
	if err == nil && !sol.openLoop && sol.table == nil { // those have every step, however the job stopped
		err = sol.result.CheckPolicy(t, sol.horizon)
	}
	if err != nil {
		return nil, err
	}
	pick := bellman.Likeliest
	if query.Sample || sol.result.Draws && !query.Likeliest {
		rng := rand.New(rand.NewPCG(*cmp.Or(query.Seed, new(rand.Uint64())), uint64(t)))
		pick = func(policy []float64) int { return int(categorical.Quantile(policy, rng.Float64())) }
	}
	decide := sol.reactivePolicy(ctx, query.StepTimeLimit)()
	actions, values := make([]mdp.Action, len(query.States)), make([]int32, len(query.States))
	for i, state := range query.States {
		if len(state) != 1 || state[0] < 0 || int(state[0]) >= sol.model.States.Count {
			return nil, mdp.Invalidf("states: %v is not one of the model's %d", state, sol.model.States.Count)
		}
		if g, lo, hi := sol.model.Pairs(t, int(state[0])); lo < hi {
			values[i] = g.Action[lo+pick(decide(t, int(state[0])))]
			actions[i] = values[i : i+1 : i+1]
		}
	}
	if query.Weighed != nil {
		return actions, sol.weigh(ctx, query, t)
	}
	return actions, ctx.Err()
}

// nextGain returns the mean gain of the states that a pair leads to.
func (sol *solution) nextGain(pair int) (gain float64) {
	g := sol.model.Base
	for k, hi := g.Outcomes(pair); k < hi; k++ {
		if next := int(g.Next[k]); next < sol.model.States.Count { // an episode that has ended gains 0
			gain += g.Prob[k] * sol.gain[next]
		}
	}
	return gain
}

// weigh passes on the row of Q for each state of the query, without the actions that give up gain.
func (sol *solution) weigh(ctx context.Context, query infer.Query, t int) error {
	priced, err := sol.atPrices(ctx)
	if err != nil {
		return err
	}
	makeFiller, err := priced.openQ(ctx)
	if err != nil {
		return err
	}
	fill, q, forfeits := makeFiller(), make([]float64, sol.model.Actions.Count), bellman.Forfeits(priced.gain)
	for i := 0; i < len(query.States) && ctx.Err() == nil; i++ {
		s := int(query.States[i][0])
		fill(t, s, q)
		for g, pair, hi := priced.model.Pairs(t, s); pair < hi && priced.gain != nil; pair++ {
			if (priced.choice == nil || int(priced.choice[s]) != pair) && forfeits(s, priced.nextGain(pair)) {
				q[g.Action[pair]] = math.Inf(-1)
			}
		}
		query.Weighed(infer.Worths(q, func(a int) mdp.Action { return mdp.Action{int32(a)} }))
	}
	return ctx.Err()
}
