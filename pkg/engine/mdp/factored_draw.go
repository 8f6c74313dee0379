package mdp

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Draw writes to action one of the allowed actions of state, each as likely as any other, and reports false
// if there is none. It tries the cheaper ways first. All are uniform, and it refuses the state if none works.
func (s *Stepper) Draw(state State, rng *rand.Rand, action Action) (found bool, err error) {
	const (
		blindTries, siftedTries = 4, 64
		lastWork                = 1 << 21 // operations for drawing by rejection, once nothing else has worked
	)
	c := s.choose(state)
	if c.try(blindTries, rng, action) {
		return true, nil
	}
	counted := c.census != nil && c.census.holdsIn(state)
	if counted && c.drawCounted(rng, action) {
		return true, nil
	}
	c.sift()
	if c.tracker.Refuted() {
		return false, nil
	}
	if c.try(siftedTries, rng, action) {
		return true, nil
	}
	if found, complete := c.drawListed(rng, action); complete {
		return found, nil
	}
	if !counted {
		c.census = newCensus(s.m, state)
	}
	if c.census.complete() && c.census.root == nil {
		return false, nil
	}
	if c.drawCounted(rng, action) || c.try(lastWork/(s.constraint.Size()+len(action)), rng, action) {
		return true, nil
	}
	return false, TooLargef(`policy: "random" cannot draw uniformly in a state whose allowed actions are too rare to meet by chance and too entangled to count`)
}

// drawCounted draws from the census, if it was finished. That adds up weights in its own order, so it may admit
// an action that rounding bars.
func (c *chooser) drawCounted(rng *rand.Rand, action Action) bool {
	const tries = 64
	for range tries {
		if c.census.draw(rng, action) && c.s.satisfies(c.state, action) {
			return true
		}
	}
	return false
}

// drawListed draws uniformly among the first few allowed actions, and reports whether those were all.
func (c *chooser) drawListed(rng *rand.Rand, action Action) (found, complete bool) {
	const mostListed = 256
	seen := 0
	complete = c.list(0, func(a Action, _ []Change) bool {
		seen++
		if rng.IntN(seen) == 0 {
			copy(action, a)
		}
		return seen <= mostListed
	})
	return seen > 0, complete
}

// try draws by rejection.
func (c *chooser) try(times int, rng *rand.Rand, action Action) bool {
	for range times {
		if c.propose(rng, action) && c.s.satisfies(c.state, action) {
			return true
		}
	}
	return false
}

// propose draws uniformly among the actions made of at most MaxChanged of the changes, or reports false.
func (c *chooser) propose(rng *rand.Rand, action Action) bool {
	m, n := c.s.m, len(c.changes)
	copy(action, c.action)
	if m.MaxChanged == len(m.Controls) {
		for rest := c.changes; len(rest) > 0; {
			values := sameControl(rest)
			if k := rng.IntN(values + 1); k < values {
				action[rest[k].Control] = rest[k].Value
			}
			rest = rest[values:]
		}
		return true
	}
	if c.shares[n] == nil {
		c.shares[n] = subsetSizes(n, min(m.MaxChanged, n))
	}
	for k := quantile(c.shares[n], rng.Float64()); k > 0; {
		switch change := c.changes[rng.IntN(n)]; action[change.Control] {
		case change.Value:
		case c.action[change.Control]:
			action[change.Control] = change.Value
			k--
		default:
			return false
		}
	}
	return true
}

// subsetSizes returns, for k up to most, the share that C(n, k) has in their total.
func subsetSizes(n, most int) []float64 {
	shares := make([]float64, most+1)
	for k := 1; k <= most; k++ {
		shares[k] = shares[k-1] + math.Log(float64(n-k+1)/float64(k))
	}
	top := slices.Max(shares)
	for k := range shares {
		shares[k] = math.Exp(shares[k] - top)
	}
	total := sumOf(shares)
	for k := range shares {
		shares[k] /= total
	}
	return shares
}
