package estimate

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/inferplan/inferplan/internal/par"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/tabular"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// trial is what one caution's policies earned on the halves that had not chosen them.
type trial struct {
	returns    []float64
	steadied   []float64          // the same with pooled chances of ending: less noisy, and so better for comparing, but not free of bias
	totals     map[string]float64 // sums, by feature
	distance   float64            // a sum; see holdOut
	unblending []float64          // what a few of the first level's policies gain where their halves have no imagined steps
}

// splitCells bounds the cells over all the splits. More would steady the estimate on a large log, and take longer.
const splitCells = 2_000_000

// unblendedHalves are enough to show what blending costs, which is much the same in each.
const unblendedHalves = 4

// halves lists the halves of the folds, each beside its complement. They are the rows of a Hadamard matrix, so any two
// splits are as unlike as can be (balanced repeated replication; McCarthy, 1969). A large log gets fewer.
func halves(cells int) (list []folds) {
	for row := 1; row < mdp.Folds && (row == 1 || row*cells <= splitCells); row++ {
		var half folds
		for f := range mdp.Folds {
			half |= folds(bits.OnesCount(uint(row&f))%2) << f
		}
		list = append(list, half, allFolds&^half)
	}
	return list
}

// splits returns the log's halves, and how many of them compare the cautions. That takes less than the estimate does, since
// a caution's lead over another is far steadier than its return.
func (e *evidence) splits() (all []folds, comparing int) {
	const costlier = 4
	cells := len(e.model.Log.Next)
	return halves(cells), len(halves(costlier * cells))
}

// add takes in the trial of further halves.
func (t *trial) add(more *trial) {
	t.returns = append(t.returns, more.returns...)
	for name, total := range more.totals {
		t.totals[name] += total
	}
}

// sideBySide returns how many halves are tried at once. Each takes its own memory, and on a large log one keeps the cores busy.
func sideBySide(l *mdp.Log) int {
	if len(l.Next) > splitCells/2 {
		return 1
	}
	return min(par.Workers(), len(halves(len(l.Next))))
}

// holdOut chooses as source did, but on each of splits at each of levels, and values each policy on the other half under s.
// A half that gives some level no finite value is left out for all. distance, if given, measures the first level's policies.
func (e *evidence) holdOut(ctx context.Context, source *solution, s *infer.Settings, splits []folds, levels []caution,
	distance func(infer.Solution) float64) ([]*trial, error) {
	trials := make([]*trial, len(levels))
	for i := range trials {
		trials[i] = &trial{totals: map[string]float64{}}
	}
	all := make([]struct {
		results, steadied []*infer.Result
		distance          float64
		unblending        []float64
		err               error
	}, len(splits))
	every, _ := e.splits()
	begun := slices.Index(every, cmp.Or(splits...)) // progress counts on from an earlier call's
	var reporting sync.Mutex
	grain := 1
	if sideBySide(e.model.Log) == 1 {
		grain = len(every)
	}
	par.For(len(splits), grain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			reporting.Lock()
			s.Report(infer.Progress{Phase: "hold-out", Iteration: begun, Fraction: new(float64(begun) / float64(len(every)))})
			begun++
			reporting.Unlock()
			if own := &all[i]; ctx.Err() == nil {
				var policies []infer.Solution
				other := e.sample(allFolds &^ splits[i])
				if policies, own.err = source.teach(ctx, source.sample(splits[i]), levels); own.err == nil {
					own.results, own.steadied, own.err = e.tryHalf(ctx, policies, other, s)
				}
				if own.err == nil && slices.Index(every, splits[i]) < unblendedHalves {
					own.unblending, own.err = e.unblending(ctx, other, s, &infer.Policy{Solution: policies[0]}, policies[0], own.results[0])
				}
				if own.err == nil && distance != nil {
					own.distance = distance(policies[0])
				}
			}
		}
	})
	for _, half := range all {
		err := cmp.Or(ctx.Err(), half.err)
		if _, gaveNone := errors.AsType[*unfinished](err); err != nil && !gaveNone {
			return nil, err
		}
		trials[0].distance += half.distance
		for k, r := range half.results {
			trials[k].unblending = append(trials[k].unblending, half.unblending...)
			trials[k].returns, trials[k].steadied = append(trials[k].returns, *r.ExpectedReturn), append(trials[k].steadied, *half.steadied[k].ExpectedReturn)
			for name, total := range r.Totals {
				trials[k].totals[name] += total
			}
		}
	}
	return trials, nil
}

// tryHalf values policies on a half that did not choose them.
func (e *evidence) tryHalf(ctx context.Context, policies []infer.Solution, other *sample, s *infer.Settings) (results, steadied []*infer.Result, err error) {
	judge := func(x *sample) ([]*infer.Result, error) {
		m, err := e.build(x, 1)
		judged := make([]*infer.Result, len(policies))
		last := policies[0]
		for k := 0; k < len(policies) && err == nil; k++ {
			if last, err = worth(ctx, m, s, policies[k], last); err == nil {
				judged[k] = last.Result()
			}
		}
		return judged, err
	}
	results, err = judge(other)
	if steadied = results; err == nil && len(policies) > 1 {
		if pooled := e.steadied(other); pooled != other {
			steadied, err = judge(pooled)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return results, steadied, nil
}

// unblending returns what a policy gains over its blended result if a sample has no imagined steps, or nothing if that is not finite.
// Those steps hold down a policy that does better than its states' usual. Without them it errs high where pairs are thin.
func (e *evidence) unblending(ctx context.Context, x *sample, s *infer.Settings, p *infer.Policy, warm infer.Solution, blended *infer.Result) ([]float64, error) {
	m, err := e.build(x, 0)
	if err != nil {
		return nil, err
	}
	own := evaluation(s, p)
	own.WarmStart = warm
	raw, err := tabular.Evaluate.Run(ctx, m, own)
	if err = cmp.Or(err, ctx.Err()); err != nil || !hasReturn(raw.Result()) {
		return nil, err
	}
	return []float64{*raw.Result().ExpectedReturn - *blended.ExpectedReturn}, nil
}

// pick returns the caution whose policies earned most when held out, after a handicap for all but the usual one. On a small
// log those leads are mostly luck, so each must also make up for what its policy is expected to lose.
func pick(trials []*trial, losses []float64) (best int) {
	// Less of either would chase luck, and more would keep the usual caution where it loses.
	const perStderr, perLoss = 0.2, 1.5
	var most float64
	usual := trials[0].steadied
	for k, t := range trials {
		var leads []float64 // by split, whose two halves err in opposite ways
		for i := 1; i < len(usual); i += 2 {
			leads = append(leads, (t.steadied[i-1]+t.steadied[i]-usual[i-1]-usual[i])/2)
		}
		lead, spread := stat.PopMeanStdDev(leads, nil)
		if lead -= perLoss * losses[k]; len(leads) > 1 {
			lead -= perStderr * spread
		}
		if lead > most {
			best, most = k, lead
		}
	}
	return best
}
