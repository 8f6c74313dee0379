package mdp

import (
	"cmp"
	"maps"
	"slices"

	"github.com/inferplan/inferplan/internal/huge"
	"github.com/inferplan/inferplan/internal/par"
)

// gatherStages sorts runs into the stages of a draft. The runs' outcomes are those of source.
func (r *Runs) gatherStages(m *Tabular, source *Stage) error {
	order, first := r.sortByState(m.States.Count)
	base := order[:0] // filled in place, as it never passes the runs still to be read
	steps := make(map[int][]int32)
	var copied int64
	for s := range m.States.Count {
		own := order[first[s]:first[s+1]]
		usual := own[:r.leading(own, EveryStep)]
		base = append(base, usual...)
		usual = base[len(base)-len(usual):]
		for rest := own[len(usual):]; len(rest) > 0; {
			t := r.T[rest[0]]
			n, before := r.leading(rest, t), len(steps[int(t)])
			steps[int(t)] = r.appendReplaced(steps[int(t)], usual, rest[:n])
			if copied += r.outcomes(steps[int(t)][before:]); copied > r.stepOutcomeLimit() {
				return TooLargef("the rows with t need more than the limit of %d outcomes, since each step "+
					"repeats the other rows of a state that it changes", r.stepOutcomeLimit())
			}
			rest = rest[n:]
		}
	}
	var err error
	if m.Base, err = r.gather(m, source, base, EveryStep); err != nil || len(steps) == 0 {
		return err
	}
	m.Steps = make(map[int]*Stage, len(steps))
	for _, t := range slices.Sorted(maps.Keys(steps)) {
		if m.Steps[t], err = r.gather(m, source, steps[t], t); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runs) stepOutcomeLimit() int64 {
	const bytesPerOutcome = 32
	if r.MaxBytes > 0 {
		return min(r.MaxBytes/bytesPerOutcome, MaxOutcomes)
	}
	return MaxOutcomes
}

func (r *Runs) step(run int32) int32 {
	if r.T == nil {
		return EveryStep
	}
	return r.T[run]
}

// leading counts the runs at the front that are for step t.
func (r *Runs) leading(runs []int32, t int32) int {
	n := 0
	for n < len(runs) && r.step(runs[n]) == t {
		n++
	}
	return n
}

// outcomes counts the outcomes of some runs, with an empty run as one.
func (r *Runs) outcomes(runs []int32) (n int64) {
	for _, run := range runs {
		n += int64(max(1, r.Start[run+1]-r.Start[run]))
	}
	return n
}

// sortByState orders the runs by state, step and action. State s owns order[first[s]:first[s+1]].
func (r *Runs) sortByState(states int) (order, first []int32) {
	first = offsetsOf(r.State, states)
	order = huge.Make[int32](len(r.State))
	free := slices.Clone(first)
	for run, s := range r.State {
		order[free[s]] = int32(run)
		free[s]++
	}
	par.For(states, grainFor(states, len(order)), func(_, lo, hi int) {
		var scratch []keyedRun
		for s := lo; s < hi; s++ {
			scratch = r.sortWithinState(order[first[s]:first[s+1]], scratch[:0])
		}
	})
	return order, first
}

type keyedRun struct {
	key int64
	run int32
}

// sortWithinState orders runs by step and action. They may lie far apart, so it fetches each key once.
func (r *Runs) sortWithinState(runs []int32, scratch []keyedRun) []keyedRun {
	for _, run := range runs {
		scratch = append(scratch, keyedRun{int64(r.step(run))<<32 + int64(r.Action[run]), run})
	}
	slices.SortFunc(scratch, func(a, b keyedRun) int {
		if a.key == b.key {
			return int(a.run - b.run)
		}
		return cmp.Compare(a.key, b.key)
	})
	for k, keyed := range scratch {
		runs[k] = keyed.run
	}
	return scratch
}

// appendReplaced appends one state's runs at a step, by action: the special ones, and the usual
// ones of every other action.
func (r *Runs) appendReplaced(dst, usual, special []int32) []int32 {
	for _, run := range special {
		for ; len(usual) > 0 && r.Action[usual[0]] <= r.Action[run]; usual = usual[1:] {
			if r.Action[usual[0]] < r.Action[run] {
				dst = append(dst, usual[0])
			}
		}
		dst = append(dst, run)
	}
	return append(dst, usual...)
}

// gather copies runs, which are sorted by state and action, into the stage for step t.
func (r *Runs) gather(m *Tabular, source *Stage, runs []int32, t int) (*Stage, error) {
	pairs := r.countPairs(runs)
	g := &Stage{Action: make([]int32, 0, pairs), Reward: make([]float64, 0, pairs), Start: make([]int32, 0, pairs+1)}
	heads, states := make([]int32, 0, pairs+1), make([]int32, 0, pairs) // by pair: its first run's position, and its state
	var outcomes int32
	mixed := false // the runs of some pair differ in reward
	for k, run := range runs {
		s, a, p := r.State[run], r.Action[run], len(heads)-1
		switch {
		case p < 0 || s != states[p] || a != g.Action[p]:
			heads, states = append(heads, int32(k)), append(states, s)
			g.Action, g.Reward, g.Start = append(g.Action, a), append(g.Reward, source.Reward[run]), append(g.Start, outcomes)
		case r.Distinct:
			return nil, m.pairError(t, int(s), int(a), "the pair is given twice")
		case source.Reward[run] != g.Reward[p]:
			mixed = true
		}
		outcomes += r.Start[run+1] - r.Start[run]
	}
	heads, g.Start = append(heads, int32(len(runs))), append(g.Start, outcomes)
	if t == EveryStep {
		g.First = offsetsOf(states, m.States.Count)
	} else {
		g.listStates(states)
	}
	g.allocateOutcomes(int(outcomes), mixed || source.Bonus != nil, source.Landing != nil)
	par.For(len(states), grainFor(len(states), int(outcomes)), func(_, lo, hi int) {
		for p := lo; p < hi; p++ {
			g.joinRuns(p, source, runs[heads[p]:heads[p+1]])
		}
	})
	return g, nil
}

func (r *Runs) countPairs(runs []int32) (pairs int) {
	for k, run := range runs {
		if k == 0 || r.State[run] != r.State[runs[k-1]] || r.Action[run] != r.Action[runs[k-1]] {
			pairs++
		}
	}
	return pairs
}

// listStates sets States and First from each pair's state.
func (g *Stage) listStates(states []int32) {
	for p, s := range states {
		if p == 0 || s != states[p-1] {
			g.States, g.First = append(g.States, s), append(g.First, int32(p))
		}
	}
	g.First = append(g.First, int32(len(states)))
}

// joinRuns fills the row of pair p. If its runs differ in reward, each outcome carries its own.
func (g *Stage) joinRuns(p int, source *Stage, runs []int32) {
	mixed := slices.ContainsFunc(runs[1:], func(run int32) bool { return source.Reward[run] != g.Reward[p] })
	to := g.Start[p]
	for _, run := range runs {
		n := source.Start[run+1] - source.Start[run]
		g.copyOutcomes(to, source, source.Start[run], n)
		for o := to; mixed && o < to+n; o++ {
			g.Bonus[o] += source.Reward[run]
		}
		to += n
	}
	if mixed {
		g.Reward[p] = 0
	}
}
