package vbp

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/internal/vec"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// Each of these is a value of λ times the range of the widest reward term.
const (
	// Below faintScale, ε shrinks with λ. Otherwise the policy's entropy would drown the rewards.
	faintScale = 0.03
	// limitScale stands for λ → 0: the bias that it leaves and the digits that it loses are both near 1e-8.
	limitScale = 1e-7
	// authorsScale is what the method's authors use for additive rewards. An ε has the meaning that it would have there.
	authorsScale = 0.3
)

// innerScales are the stages through which λ falls when the objective is the expected return. A large λ counts on
// luck, so its messages see a reward that needs many things to go right. The later stages put a true price on it.
var innerScales = []float64{10, 3, 1, 0.3, 0.1, 0.03}

// startTemperature is ε/λ, in units of the widest reward term, at the first of innerScales. There it makes ε 1.
const startTemperature = 0.1

// chainEpsilon, times the settings' ε, is all but 0. With no loops there is nothing for a warmer policy to tame.
const chainEpsilon = 1e-6

// lastTemperature returns where annealing ends for the expected return, given a model's [noise]. Each factor reacts to its own
// parents as if the others wanted the same action. In a noisy model a cold policy gains much by that, and falsely, so it stays
// warmer. In a nearly certain one plans are long, and the entropy of their steps must not outweigh what they earn.
// Nor is a policy kept warm where the state bars some actions, since its entropy would draw it to the states that bar the fewest.
func lastTemperature(g *graph.Graph, epsilon float64) float64 {
	const (
		certain, noisy  = 0.05, 0.11 // between which ε is as the settings say
		leastShare      = 0.1
		steepness, most = 3, 1
	)
	usual, noise := epsilon/authorsScale, noise(g)
	if noise < certain {
		return usual * max(leastShare, noise/certain)
	} else if slices.ContainsFunc(g.Step.Factors, barsByState) {
		return usual
	}
	return max(usual, min(usual*math.Pow(noise/noisy, steepness), most))
}

// barsByState reports whether a factor bars some class of actions in one state and allows it in another, or lets the
// state move a limit.
func barsByState(f graph.Factor) bool {
	for class := range f.Classes {
		first, _ := f.Row(class * f.Configs)
		_, end := f.Row((class+1)*f.Configs - 1)
		if least, greatest := vec.Range(f.Reward[first:end]); math.IsInf(least, -1) && least < greatest {
			return true
		}
		for _, use := range f.Uses {
			if least, greatest := vec.Range(use.Amount[first:end]); least < greatest {
				return true
			}
		}
	}
	return false
}

// roundoff is the least change in a message that is not noise.
const roundoff = 1e-14

// problem is what stays the same from one solve to the next. Clones share it.
type problem struct {
	graph    *graph.Graph
	settings *infer.Settings

	lambdas   []float64 // in the order of annealing
	last      *level    // the rewards at the last of them
	hot, cold float64   // ε at the start and at the end of annealing, as it would be at the last level
	damping   float64
	discount  float64 // see [graph.Graph.Discount]
	tolerance float64
	hard      bool // max-product
	soft      bool // the policy is random

	logWeight []float64 // by action
	idle      []int     // see idleLeaves
}

func newProblem(g *graph.Graph, s *infer.Settings) *problem {
	traits := s.Inference.Traits()
	p := &problem{graph: g, settings: s, hot: 1, cold: 1, damping: s.Damping, discount: g.Discount(s), hard: traits.BestOutcome, soft: traits.Soft, logWeight: g.LogWeight}
	if !p.soft {
		p.logWeight = vector(g.Actions)
	}
	lambdas := []float64{s.Lambda}
	switch {
	case traits.Tempered:
		lambdas[0] = limitScale / max(g.Unit, s.Temperature)
		p.hot, p.cold = lambdas[0]*s.Temperature, lambdas[0]*s.Temperature
	case p.soft || p.hard: // plain belief propagation
	case s.Lambda != 0 || g.IsChain(): // on a chain any more λ would only add optimism
		lambdas[0] = max(s.Lambda, limitScale/g.Unit)
		p.hot = min(1, lambdas[0]*g.Unit/faintScale)
		if p.cold = p.hot * s.Epsilon; g.IsChain() {
			p.cold *= chainEpsilon
		}
	default:
		lambdas = floats.ScaleTo(vector(len(innerScales)), 1/g.Unit, innerScales)
		if g.Blocks == nil {
			p.idle = idleLeaves(g)
		}
		temperature := lastTemperature(g, s.Epsilon)
		last := innerScales[len(innerScales)-1]
		p.hot, p.cold = last*max(startTemperature, temperature), last*temperature
	}
	if g.IsChain() {
		p.hot, p.damping = p.cold, 1
	}

	last := lambdas[len(lambdas)-1]
	p.lambdas = lambdas
	p.last = p.newLevel(last)
	p.tolerance = max(s.ToleranceAt(max(g.Unit, s.ActionTemperature()))*last, roundoff*(1+last*g.Span()))
	return p
}

func (p *problem) newLevel(lambda float64) *level {
	// A bar must cost more than rewards and entropy can win back over the longest window.
	g := p.graph
	steps, hot := float64(g.Window(p.settings, 0)+1), p.hot*lambda/p.lambdas[len(p.lambdas)-1]
	entropy := slices.Max(p.logWeight) - slices.Min(p.logWeight) + math.Log(g.JointActions)
	penalty := 2*steps*lambda*g.Span() + hot*(100+steps*entropy)
	reward := g.Step.Rewards(lambda, penalty)
	for _, leaf := range p.idle {
		reward[leaf] -= lambda * g.Unit
	}
	return &level{lambda, graph.Penalised(g.Cost, lambda, penalty), newTables(&g.Step, reward), newTables(&g.Final, g.Final.Rewards(lambda, penalty))}
}

// InnerLambda returns the λ that the messages use when the settings ask for the expected return, and
// otherwise nil.
func (p *problem) InnerLambda() *float64 {
	if p.settings.Lambda != 0 || p.settings.Inference.Traits().Tempered {
		return nil
	}
	return new(p.last.lambda)
}

// reduction turns outcomes into log Z.
func (s *Solver) reduction() graph.Reduction {
	return graph.Reduction{Weight: s.lambda, Lambda: 1, Hard: s.hard}
}

// workspace is the scratch memory of a sweep. Nothing in it outlives one step.
type workspace struct {
	kernel  *graph.Kernel
	network *graph.Network // nil where the actions are listed

	// For a whole step.
	in, weight   []float64 // by slot: log in, and in; the greatest of each parent's is 1
	u, n         []float64 // the new messages
	lead         []float64 // by class: (log N) / ε
	logQ, mass   []float64 // by action: the log of its belief, and its belief, up to a factor
	next, growth []float64 // by value: γ log b at the next step, and its exponential

	// For a whole step, in the linear domain.
	z, y, policy []float64 // by packed row
	top, sum, b  []float64 // by packed configuration
	leafZ        []float64 // by leaf

	// For one factor.
	leafQ, rowQ, logPi, leaves []float64
	logB, joint, products      []float64
	offsets, special, path     []float64
}

func (p *problem) newWorkspace() *workspace {
	g := p.graph
	all, one, kernel := g.Largest(), g.Widest(), graph.NewKernel(g)
	kernel.Hard = p.hard
	return &workspace{
		kernel: kernel, network: graph.NewNetwork(g),

		in: vector(all.Slots), weight: vector(all.Slots), u: vector(all.Slots), n: vector(all.Classes), lead: vector(all.Classes),
		logQ: vector(g.Actions), mass: vector(g.Actions), next: vector(g.Values), growth: vector(g.Values),

		z: vector(all.Leaves), y: vector(all.Leaves), policy: vector(all.Leaves), leafZ: vector(all.Leaves),
		top: vector(all.Configs), sum: vector(all.Configs), b: vector(all.Configs),

		leafQ: vector(one.Leaves), rowQ: vector(one.Leaves), logPi: vector(one.Leaves), leaves: vector(one.Leaves),
		logB: vector(one.Configs), joint: vector(one.Configs), products: vector(2 * one.Configs),
		offsets: vector(one.Classes), special: vector(g.Actions), path: vector(len(g.Variables)),
	}
}
