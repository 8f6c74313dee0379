package engine_test

import (
	"cmp"
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

var (
	logTrials   = flag.Int("log-trials", 2, "logs of each size from each world")
	logEpisodes = flag.String("log-episodes", "100,1000", "the sizes of the logs")
	logWorlds   = flag.String("log-worlds", strings.Join(slices.Sorted(maps.Keys(worlds)), ","), "the worlds that make them")
)

// logVerdict holds means over trials. A score is the share of the way from the habit's return to the optimum.
type logVerdict struct{ score, counted, pruned, bias, squares, covered, width, low float64 }

func (w *world) log(steps []mdp.Step) *mdp.Tabular {
	return built(mdp.FromSteps(mdp.Tabular{States: mdp.Labels{Count: len(w.r)}, Actions: mdp.Labels{Count: len(w.r[0])}, Initial: slices.Clone(w.start)},
		mdp.LogForm{Episode: true, Next: true}, steps))
}

// policy returns a solution's, with the habit where it has no action.
func (w *world) policy(t *testing.T, sol infer.Solution) [][]float64 {
	policy := slices.Collect(slices.Chunk(slices.Clone(table(t, sol, "policy")), len(w.r[0])))
	for s, row := range policy {
		if floats.Sum(row) == 0 {
			policy[s] = w.habit[s]
		}
	}
	return policy
}

func judgeLogs(t *testing.T, family func(*rand.Rand) *world, episodes, trials int) (v logVerdict) {
	share := 1 / float64(trials)
	for trial := range trials {
		rng := rand.New(rand.NewPCG(uint64(trial), uint64(episodes)))
		w := family(rng)
		steps := w.record(rng, episodes)
		sol := run(t, w.log(steps), infer.Request{Discount: &w.discount})
		policy := w.policy(t, sol)
		r, earned, top, floor := sol.Result(), w.earns(policy), w.earns(w.best(nil)), w.earns(w.habit)
		v.score += share * (earned - floor) / (top - floor)
		v.counted += share * (w.earns(w.usualRule(steps, 1)) - floor) / (top - floor)
		v.pruned += share * (w.earns(w.usualRule(steps, 30)) - floor) / (top - floor)
		miss, interval := (*r.ExpectedReturn-earned)/math.Abs(top), r.ExpectedReturnInterval
		v.bias, v.squares, v.width = v.bias+share*miss, v.squares+share*miss*miss, v.width+share*(interval[1]-interval[0])/math.Abs(top)
		if interval[0] <= earned && earned <= interval[1] {
			v.covered += share
		} else if earned < interval[0] {
			v.low += share
		}
	}
	return v
}

// Leaving a stock alone is worth much where it is thin, and that must not be credited to it where it is full.
func TestALogsPolicyDoesNotLoopOnWhatAnActionIsWorthElsewhere(t *testing.T) {
	if v := judgeLogs(t, worlds["fishery"], 100, 8); v.score < 0.7 || v.bias > 0.1 {
		t.Errorf("got %+v", v)
	}
}

// Run with -v -log-trials 40 -log-episodes 30,100,1000,8000 for the figures of each world.
func TestLogsBeatTheUsualRulesAndKeepTheirPromises(t *testing.T) {
	var sizes []int
	for size := range strings.SplitSeq(*logEpisodes, ",") {
		sizes = append(sizes, built(strconv.Atoi(size)))
	}
	var overCounted, overPruned, covered, bias float64
	names := strings.Split(*logWorlds, ",")
	share := 1 / float64(len(names)*len(sizes))
	for _, name := range names {
		for _, episodes := range sizes {
			v := judgeLogs(t, worlds[name], episodes, *logTrials)
			t.Logf("%-9s %4d episodes: score %5.2f (rules %5.2f, %5.2f), bias %5.2f, covered %.2f (low %.2f), width %4.1f errors",
				name, episodes, v.score, v.counted, v.pruned, v.bias, v.covered, v.low, v.width/math.Sqrt(v.squares))
			overCounted, overPruned = overCounted+share*(v.score-v.counted), overPruned+share*(v.score-v.pruned)
			covered, bias = covered+share*v.covered, bias+share*v.bias
		}
	}
	if t.Logf("leads %.3f and %.3f, covered %.3f, bias %.3f", overCounted, overPruned, covered, bias); min(overCounted, overPruned) < 0.05 || covered < 0.88 || math.Abs(bias) > 0.05 {
		t.Error("want a lead over each rule, intervals that hold 95% of the time, and no bias")
	}
}

// However a policy came from the rows that value it, or did not, its interval holds. Run with -v -log-trials 48 for the figures.
func TestAnEvaluationOnALogKeepsItsPromiseWhereverThePolicyCameFrom(t *testing.T) {
	type tally struct{ low, high, bias, width, held float64 }
	tallies, names := map[string]*tally{}, strings.Split(*logWorlds, ",")
	trials, episodes := (*logTrials+1)/2, built(strconv.Atoi(strings.Split(*logEpisodes, ",")[0]))
	share := 1 / float64(len(names)*trials)
	for k, name := range names {
		for trial := range trials {
			rng := rand.New(rand.NewPCG(uint64(trial), uint64(k)))
			w := worlds[name](rng)
			steps, problem := w.record(rng, episodes), infer.Request{Discount: &w.discount}
			log, again := w.log(steps), slices.Clone(steps[:len(steps)-1])
			slices.SortStableFunc(again, func(a, b mdp.Step) int { return int(b.Episode - a.Episode) })
			job, greedy, mixed := run(t, w.log(again), problem), w.usualRule(steps, 1), zeros(len(w.r), len(w.r[0]))
			for s, row := range mixed {
				floats.Scale(0.5, floats.AddTo(row, greedy[s], w.habit[s]))
			}
			for origin, policy := range map[string][][]float64{
				"a job on the rows, reordered and less one": w.policy(t, job), "its table": w.policy(t, job), "the counts' optimum": greedy,
				"half of the rows": w.usualRule(steps[:len(steps)/2], 1), "the counts' optimum, half of the time": mixed,
				"other rows": w.usualRule(w.record(rng, episodes), 1), "the world's optimum": w.best(nil),
			} {
				problem.Task, problem.Policy = infer.Evaluate, &infer.Policy{Probabilities: slices.Concat(policy...)}
				if strings.HasPrefix(origin, "a job") {
					problem.Policy = &infer.Policy{Solution: job}
				}
				r, earned := run(t, log, problem).Result(), w.earns(policy)
				tallies[origin] = cmp.Or(tallies[origin], &tally{})
				v, ends, stderr := tallies[origin], r.ExpectedReturnInterval, max(*r.ExpectedReturnStderr, 1e-3*math.Abs(earned))
				v.low, v.high = v.low+share*indicator(earned < ends[0]), v.high+share*indicator(earned > ends[1])
				v.bias, v.width = v.bias+share*(*r.ExpectedReturn-earned)/stderr, v.width+share*(ends[1]-ends[0])/stderr
				v.held += share * indicator(r.HeldOutTotals != nil)
			}
		}
	}
	for _, origin := range slices.Sorted(maps.Keys(tallies)) {
		v := tallies[origin]
		t.Logf("%-42s truth below %.2f, above %.2f; held out %.2f; in standard errors, bias %5.2f and width %.1f", origin, v.low, v.high, v.held, v.bias, v.width)
		if v.low+v.high > 0.2 || (strings.HasPrefix(origin, "a job") || origin == "its table" || origin == "other rows") && math.Abs(v.bias) > 1 {
			t.Errorf("%s: %+v", origin, *v)
		}
	}
}
