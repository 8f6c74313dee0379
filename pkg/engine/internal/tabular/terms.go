package tabular

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// terms are the expectations under q from which the variational bounds are made.
type terms struct {
	reward        float64
	logProb       float64 // of the start and the outcomes, under the model
	divergence    float64 // of q's start and dynamics from the model's
	logPrior      float64
	policyEntropy float64 // Σ H(a | x)
	actionEntropy float64 // Σ H(a), among the episodes still running and weighted by their mass
	decisions     float64
	prior         []float64
}

// bounds returns F(q) = (E_q[log P + λR] + H)/λ for each kind's entropy H. Planning's is that of the
// start and the dynamics, which with E_q log P makes a divergence. The others add to it, but for MAP.
func (sums *terms) bounds(lambda float64, actions int) map[infer.Kind]float64 {
	with := func(entropy float64) float64 { return sums.reward + (entropy-sums.divergence)/lambda }
	return map[infer.Kind]float64{
		infer.Planning:        with(0),
		infer.Marginal:        with(sums.policyEntropy + sums.logPrior),
		infer.MarginalUniform: with(sums.policyEntropy - sums.decisions*math.Log(float64(actions))),
		infer.MMAP:            with(sums.policyEntropy - sums.actionEntropy),
		infer.MAP:             sums.reward + sums.logProb/lambda,
	}
}

// decided adds a decision, made with the given mass in state s, among the pairs of g from lo on. logProb
// is by row, or nil where the outcomes are tilted and so observed one by one.
func (p *part) decided(logProb []float64, g *mdp.Stage, s, lo int, mass float64, policy []float64) {
	if !slices.Equal(p.logged, policy) {
		p.logged, p.logs = append(p.logged[:0], policy...), huge.Resize(p.logs, len(policy))
		vec.Log(p.logs, policy)
	}
	var total, reward, entropy, outcomes float64
	for i, chance := range policy {
		if chance == 0 {
			continue
		}
		pair, action := lo+i, int(g.Action[lo+i])
		p.actions[action] += mass * chance
		total, reward, entropy = total+chance, reward+chance*g.Reward[pair], entropy-chance*p.logs[i]
		if logProb != nil {
			outcomes += chance * logProb[g.RowOf(pair)]
		}
		if prior := p.terms.prior; prior != nil {
			p.terms.logPrior += mass * chance * math.Log(prior[(s*len(p.actions)+action)%len(prior)])
		}
	}
	p.terms.reward += mass * reward
	p.terms.policyEntropy += mass * entropy
	p.terms.logProb += mass * outcomes
	if total < 1-barredMass {
		p.terms.reward = math.Inf(-1)
	}
}

// rowLogProb returns Σ p log p for each row of g, unless ctx ends first.
func rowLogProb(ctx context.Context, g *mdp.Stage) []float64 {
	const rowsPerChunk = 1024
	sums, scratch := huge.Unset[float64](max(0, len(g.Start)-1)), make([][]float64, par.Workers())
	par.For(len(sums), rowsPerChunk, func(worker, lo, hi int) {
		if ctx.Err() != nil {
			return
		}
		prob := g.Prob[g.Start[lo]:g.Start[hi]]
		scratch[worker] = huge.Resize(scratch[worker], len(prob)+hi-lo)
		logs, totals := scratch[worker][:len(prob)], scratch[worker][len(prob):]
		vec.Log(logs, prob)
		vec.Segments(g.Start[lo:hi+1]).Sums(totals, sums[lo:hi], prob, logs)
	})
	return sums
}

// observe adds a draw, made with the given mass, from q where the model has p.
func (sums *terms) observe(mass float64, q, p []float64) {
	for k, weight := range q {
		if weight > 0 {
			logProb := math.Log(p[k])
			sums.logProb += mass * weight * logProb
			if weight != p[k] {
				sums.divergence += mass * weight * (math.Log(weight) - logProb)
			}
		}
	}
}

func (sums *terms) add(more terms) {
	sums.reward += more.reward
	sums.logProb += more.logProb
	sums.divergence += more.divergence
	sums.logPrior += more.logPrior
	sums.policyEntropy += more.policyEntropy
	sums.actionEntropy += more.actionEntropy
	sums.decisions += more.decisions
}

// closeStep returns the parts' sums for one step, and resets them.
func closeStep(parts []part) (step terms) {
	actions := parts[0].actions
	for i := range parts {
		own := &parts[i].terms
		step.add(*own)
		if *own = (terms{prior: own.prior}); i > 0 {
			floats.Add(actions, parts[i].actions)
			clear(parts[i].actions)
		}
	}
	if running := floats.Sum(actions); running > 0 {
		step.decisions, step.actionEntropy = running, stat.Entropy(actions)+running*math.Log(running)
	}
	clear(actions)
	return step
}
