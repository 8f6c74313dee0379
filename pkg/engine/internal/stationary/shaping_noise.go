package stationary

import (
	"math"
	"math/bits"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// rewardNoise describes the rounding that shaping may have left in a model's rewards before they came.
type rewardNoise struct {
	possible bool    // they have both signs
	size     float64 // of the greatest that is not a round number
	// grain is what most rewards are multiples of. A difference of two potentials has their last digit, so this
	// shows how large they were.
	grain float64
	// narrowing is the share of each that was lost if they were kept as float32, and otherwise 0.
	narrowing float64
}

func noiseOf(g *mdp.Stage) rewardNoise {
	const samples = 255
	if rewards := bellman.RangeOf(g.Reward); g.Bonus == nil && (rewards.Min >= 0 || rewards.Max <= 0) {
		return rewardNoise{}
	}
	noise, grains := rewardNoise{possible: true}, []float64(nil)
	if seemsSinglePrecision(g) {
		noise.narrowing = 0x1p-24
	}
	for pair := range g.Action {
		if reward := outcomeReward(g, pair, int(g.Start[g.RowOf(pair)])).sum; noise.wasRounded(reward) {
			if noise.size = greater(noise.size, math.Abs(reward)); len(grains) < samples || pair%(1+len(g.Action)/samples) == 0 {
				grains = append(grains, grainOf(reward))
			}
		}
	}
	if slices.Sort(grains); grains != nil {
		noise.grain = grains[len(grains)/2]
	}
	return noise
}

// A reward is off by at most so many grains. However large the potential, it is taken to have nine digits, or nearly
// five if it is a float32 or its own last digit shows as much.
const mostGrains, nineDigits, fiveDigits = 8, 1e-9, 0x1p-16

func (n rewardNoise) share() float64 {
	if n.narrowing > 0 {
		return fiveDigits
	}
	return nineDigits
}

// within bounds the noise among rewards of up to step.
func (n rewardNoise) within(step float64) float64 { return min(mostGrains*n.grain, n.share()*step) }

// of bounds the noise in one such reward. Its own digits must bear that out, or a large reward's noise would hide a small one.
func (n rewardNoise) of(reward, step float64) float64 {
	if !n.wasRounded(reward) {
		return 0
	}
	size := math.Abs(reward)
	shown := min(mostGrains*grainOf(reward), max(fiveDigits*size, n.share()*step))
	return min(mostGrains*n.grain, max(shown, nineDigits*size))
}

func grainOf(x float64) float64 {
	_, exponent := math.Frexp(x)
	return math.Ldexp(1, exponent-significantBits(x))
}

// wasRounded tells a number whose bits look random from a round one. A float32 has too few to judge them by.
func (n rewardNoise) wasRounded(x float64) bool {
	fraction := math.Float64bits(x) << 12
	return !isWritten(x) && (bits.OnesCount64(fraction^fraction<<1) > 8 || n.narrowing > 0 && significantBits(x) > 8)
}

// isWritten reports whether x is a count, or a price in halves, quarters and so on, however many digits it has.
func isWritten(x float64) bool {
	const parts, largest = 256, 0x1p44 // from there on, any float is a whole number of parts
	return math.Abs(x) < largest && parts*x == math.Trunc(parts*x)
}

func significantBits(x float64) int { return 53 - min(bits.TrailingZeros64(math.Float64bits(x)), 52) }

// dropResidues sets to 0 the rewards in loops that are only what rounding left of a difference, as P Φ - Φ leaves where
// Φ is flat. Such a one is far below the other rewards and anything that people write, and has next to no digits.
func (s solver) dropResidues(p *problem) {
	const belowOthers, mostBits = 0x1p-44, 4
	belowWritten := 0x1p-24
	if s.shaping.narrowing > 0 {
		belowWritten = 0x1p-16
	}
	least := min(belowWritten, max(belowOthers*s.shaping.size, min(mostGrains*s.shaping.grain, fiveDigits*s.shaping.size)))
	isResidue := func(reward float64) bool {
		return reward != 0 && math.Abs(reward) <= least && significantBits(reward) <= mostBits
	}
	if !slices.ContainsFunc(p.reward, isResidue) {
		return
	}
	inLoop := filled(len(p.reward), true)
	(&topology{problem: p, meter: s.meter}).endComponents(inLoop)
	p.reward = slices.Clone(p.reward)
	for state := range p.states {
		for pair, hi := p.pairs(state); pair < hi; pair++ {
			// A small mean may also be an ordinary reward for a rare move.
			if moving := p.moving(state, pair); inLoop[pair] && isResidue(p.reward[pair]) && (moving == 0 || moving > rarestStep) {
				p.reward[pair] = 0
			}
		}
	}
}

// rarestStep is the least chance of moving at which a pair's reward may still be put down to shaping.
const rarestStep = 1e-4

// seemsSinglePrecision reports whether every reward is a float32, and some fraction among them seems to have been rounded.
func seemsSinglePrecision(g *mdp.Stage) (rounded bool) {
	for pair := range g.Action {
		for k, hi := g.Outcomes(pair); k < hi; k++ {
			reward := outcomeReward(g, pair, k).sum
			if float64(float32(reward)) != reward {
				return false
			}
			if rounded = rounded || reward != math.Trunc(reward) && (rewardNoise{}).wasRounded(reward); g.Bonus == nil {
				break
			}
		}
	}
	return rounded
}
