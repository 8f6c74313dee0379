package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// These trade the time that duels take from races against how soon a misleading network is caught.
const (
	duelShare    = 0.5 // of a decision's budget, at most
	fewestBouts  = 4   // after which a network that is not behind is believed
	decidingBout = 8   // from which on one that is clearly behind is overruled
	longestTrust = 16  // decisions between duels, while the network keeps winning them
)

// credit spaces out the duels of a network that wins them.
type credit struct{ interval, wait int }

// duel plays the network against doing nothing, from the decision's state to the end and with the same luck. A race ends
// in the network's own estimates, so it cannot see that those promise what the network never earns. If doing nothing is
// clearly better, duel puts it first among the candidates and reports true.
func (a *agent) duel(d *decision) bool {
	if a.credit.wait > 0 {
		a.credit.wait--
		return false
	}
	if a.affordableSteps()*duelShare < float64(decidingBout*d.left) {
		return false
	}
	if a.machine.Load(d.state); a.machine.Broken() > 0 {
		return false
	}
	var idle, gains []float64
	for a.progress() < duelShare {
		seed := a.dice.Uint64()
		base, own := a.playOut(d, seed, true), a.playOut(d, seed, false)
		if a.progress() >= 1 {
			break
		}
		idle, gains = append(idle, base), append(gains, own-base)
		gain, stderr := meanAndError(gains)
		switch {
		case len(gains) >= fewestBouts && gain >= 0:
			if gain > 0 {
				a.credit.interval = min(2*a.credit.interval+1, longestTrust)
			}
			a.credit.wait = a.credit.interval
			return false
		case len(gains) >= decidingBout && gain < -certainty*stderr:
			a.credit = credit{}
			d.overrule(idle, gain)
			return true
		}
	}
	// Neither is clearly better, and the time is better spent on races than on finding out which.
	a.credit.wait = longestTrust / 4
	return false
}

func meanAndError(x []float64) (mean, stderr float64) {
	mean, deviation := stat.MeanStdDev(x, nil)
	return mean, deviation / math.Sqrt(float64(len(x)))
}

// overrule puts no-op first, with the returns that it had. The others keep their distances from the network's
// favourite, which gained so much on it.
func (d *decision) overrule(returns []float64, gain float64) {
	var idle candidate
	idle.worth, idle.stderr = meanAndError(returns)
	shift := idle.worth + gain - slices.MaxFunc(d.candidates, byWorth).worth
	d.candidates = slices.DeleteFunc(d.candidates, func(c candidate) bool { return len(c.changes) == 0 })
	for i := range d.candidates {
		d.candidates[i].worth += shift
	}
	d.candidates = slices.Insert(d.candidates, 0, idle)
	d.rank()
}

// playOut returns what an episode from the decision's state earns. The network chooses its actions or, if idle, only
// those where no-op is not allowed.
func (a *agent) playOut(d *decision, seed uint64, idle bool) (total float64) {
	a.machine.Load(d.state)
	a.luck.Seed(seed, seed)
	weight := 1.0
	for left := d.left; left > 0 && a.progress() < 1; left-- {
		if !idle || a.machine.Broken() > 0 {
			if value, goesOn := a.decide(left); !goesOn {
				return total + weight*float64(value)
			}
		}
		total += weight * float64(a.machine.Reward())
		total += weight * float64(a.advance(a.luck.Uint64(), &a.step))
		weight *= float64(a.discount)
	}
	return total + weight*float64(a.terminalReward())
}
