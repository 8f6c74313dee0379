package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// These trade the time that a race takes against the chance of dropping the best candidate. They are empirical.
const (
	trust          = 12    // the rollouts that the network's own opinion is worth
	fewestRollouts = 32    // before their spread is believed
	certainty      = 2.5   // the standard errors by which a candidate must trail to be dropped early
	closeEnough    = 0.002 // a difference, as a share of the network's scale, that is not worth resolving
)

// heats is the schedule of a race: at each share of the budget, only so many candidates go on. It is
// like sequential halving (Karnin, Koren and Somekh, 2013), but gives the finalists more of the time.
var heats = []struct {
	until float64
	keep  int
}{{1. / 16, 8}, {1. / 8, 6}, {1. / 4, 4}, {1. / 2, 3}, {3. / 4, 2}, {1, 1}}

// tally sums the results of rounds, in each of which every running candidate has one rollout.
type tally struct {
	rounds  float64
	sum     [mostCandidates]float64
	own     [mostCandidates]float64                 // the sum of squares
	squares [mostCandidates][mostCandidates]float64 // of the differences between two candidates
}

func (t *tally) add(other *tally) {
	t.rounds += other.rounds
	for i := range t.sum {
		t.sum[i] += other.sum[i]
		t.own[i] += other.own[i]
		for j := range t.squares[i] {
			t.squares[i][j] += other.squares[i][j]
		}
	}
}

// stderr is the standard error of the difference between two candidates.
func (t *tally) stderr(i, j int) float64 {
	mean := (t.sum[i] - t.sum[j]) / t.rounds
	return math.Sqrt(max(t.squares[i][j]/t.rounds-mean*mean, 0) / t.rounds)
}

// record gives a candidate its results so far.
func (t *tally) record(i int, c *candidate) {
	c.worth = c.prior + t.sum[i]/(t.rounds+trust)
	if t.rounds > 1 {
		c.stderr = math.Sqrt(max(t.own[i]-t.sum[i]*t.sum[i]/t.rounds, 0) / (t.rounds - 1) / t.rounds)
	}
}

// race drops candidates as they fall behind, and then sorts them all, the winner first.
func (t team) race(d *decision) {
	lead := t[0]
	for i := range d.candidates {
		d.running = append(d.running, i)
	}
	// More rollouts average away more noise, so they can afford to look further. The divisor is empirical.
	d.reach = max(1.5, math.Sqrt(lead.affordableSteps()*float64(len(t)))/12)
	var results tally
	value := func(i int) float64 { return d.candidates[i].worth }
	best := 0
	for _, heat := range heats {
		t.each(func(a *agent) { a.compare(d, heat.until) })
		for _, a := range t {
			results.add(&a.tally)
		}
		before := value(best)
		for _, i := range d.running {
			results.record(i, &d.candidates[i])
		}
		slices.SortStableFunc(d.running, func(i, j int) int { return cmp.Compare(value(j), value(i)) })
		best = d.running[0]
		// Those that dropped out keep their distance from the leader, which was measured with the same luck.
		for i := range d.candidates {
			if !slices.Contains(d.running, i) {
				d.candidates[i].worth = value(best) - (before - value(i))
			}
		}
		d.running = slices.DeleteFunc(d.running[:min(len(d.running), heat.keep)], func(i int) bool {
			doubt := certainty*results.stderr(best, i) - closeEnough*float64(lead.net.Scale())
			return i != best && results.rounds >= fewestRollouts && value(best)-value(i) >= doubt
		})
		if len(d.running) == 1 {
			break
		}
	}
	d.candidates[0], d.candidates[best] = d.candidates[best], d.candidates[0]
	d.rank()
}

// compare tallies rounds of rollouts. The candidates of a round have the same luck.
func (a *agent) compare(d *decision, until float64) {
	a.tally = tally{}
	var tdErrors [mostCandidates]float64
	for a.progress() < until {
		seed := a.dice.Uint64()
		for _, i := range d.running {
			tdErrors[i] = a.rollout(d, d.candidates[i].changes, seed)
			if a.progress() >= 1 {
				return
			}
		}
		a.tally.rounds++
		for _, i := range d.running {
			a.tally.sum[i] += tdErrors[i]
			a.tally.own[i] += tdErrors[i] * tdErrors[i]
			for _, j := range d.running {
				a.tally.squares[i][j] += (tdErrors[i] - tdErrors[j]) * (tdErrors[i] - tdErrors[j])
			}
		}
	}
}

// rollout takes an action, plays on as the network would, and returns how much better that went than
// the network foresaw: Σ (γλ)^k δ_k, where the TD error δ_k is a step's value less the network's tangent, and
// λ = 1 - 1/reach.
func (a *agent) rollout(d *decision, first []mdp.Change, seed uint64) (tdErrors float64) {
	a.machine.Load(d.state)
	a.machine.Take(first)
	a.luck.Seed(seed, seed)
	const faded = 0.25 // the weight at which a rollout ends
	weight, goesOn := 1.0, true
	for left := d.left - 1; goesOn && weight > faded && a.progress() < 1; left-- {
		late := a.advance(a.luck.Uint64(), &a.step)
		var next float32
		next, goesOn = a.decide(left)
		tdErrors += weight * float64(late+a.discount*next-a.net.Tangent(a.step.Chances, a.step.Outcome, left))
		weight *= (1 - 1/d.reach) * float64(a.discount)
	}
	return tdErrors
}
