package stationary

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestLongRunAgreesWithTheLimitOfPowers(t *testing.T) {
	seeded(t, 60, func(t *testing.T, rng *rand.Rand) {
		p := draw(rng, []int{4, 9, 40}[rng.IntN(3)], []float64{0, 0, 0.05}[rng.IntN(3)], rng.NormFloat64)
		m := p.model(t)
		byPair, byAction := randomPolicy(rng, m)
		moves, _ := p.chain(byAction)
		var want mat.VecDense
		want.MulVec(limit(moves).T(), mat.NewVecDense(len(p.initial)+1, append(slices.Clone(p.initial), 0)))
		got, err := LongRun(t.Context(), m, byPair)
		if err != nil {
			t.Fatal(err)
		}
		wantValues(t, "the share", got, want.RawVector().Data[:len(got)])
	})
}

// A class this wide is not eliminated. Its shares must still earn the gain.
func TestLongRunOfALargeClass(t *testing.T) {
	m := garnet(rand.New(rand.NewPCG(1, 1)), 5000, 2, 4, 0)
	answer := solve(t, m, averaging(), nil)
	shares, err := LongRun(t.Context(), m, deterministic(m, answer.Choice))
	if err != nil {
		t.Fatal(err)
	}
	earned := 0.0
	for s, share := range shares {
		earned += share * m.Base.Mean[answer.Choice[s]]
	}
	if !near(earned, *answer.Result.Value, tolerance) {
		t.Errorf("the shares earn %v, but the gain is %v", earned, *answer.Result.Value)
	}
}

// The shares of a queue that drifts span far more than a float does.
func TestLongRunOfADriftingQueue(t *testing.T) {
	const states = 3000
	m := generate(states, 1, func(s, _ int, to func(int, float64)) float64 {
		to(max(s-1, 0), 0.25)
		to(min(s+1, states-1), 0.75)
		return 0
	})
	shares, err := LongRun(t.Context(), m, filled(states, 1.0))
	if err != nil {
		t.Fatal(err)
	}
	wantValues(t, "the share", shares[states-2:], []float64{2.0 / 9, 2.0 / 3})
}

func TestOccupancyUnderASlowLeak(t *testing.T) {
	const rare = 1e-12
	m := listed(t, move{0, 0, 1, 0.3, 0}, move{0, 0, 0, 0.7, 0}, move{1, 0, 0, 0.1, 0}, move{1, 0, 1, 0.9 - rare, 0}, move{1, 0, done, rare, 0})
	visits, err := Occupancy(t.Context(), m, 1, filled(2, 1.0))
	if err != nil {
		t.Fatal(err)
	}
	wantValues(t, "the visits", visits, []float64{(1 + 0.1/rare) / 0.3, 1 / rare})
}
