package constrained

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/stationary"
)

// With no discount, a mix may both settle in a loop and leave it for good, which no stationary policy can do. Every one
// of those does without some pair of the loop, or of the way out. So the search branches on which pair to ban.

// branch is a search to come, in which some pairs are banned.
type branch struct {
	banned, more []int32 // its parent's, and its own
	upper        float64 // its parent's
}

// explore returns the best stationary policy that it finds before the search's solves run out, or nil. It stops at one as good as the mix.
func (s *search) explore(ctx context.Context) (best infer.Solution, err error) {
	quiet := *s.job
	quiet.Progress = nil // a branch's bounds are not the job's
	queue, err := s.split(ctx, nil)
	seen := map[string]bool{}
	beaten := func(upper float64) bool { return best != nil && *best.Result().Value >= upper-s.goal() }
	for len(queue) > 0 && err == nil && !s.exhausted() && !beaten(s.mixed.value) {
		next := queue[0]
		queue = queue[1:]
		banned := s.sparing(slices.Concat(next.banned, next.more))
		key := fmt.Sprint(banned)
		if len(banned) == len(next.banned) || seen[key] || beaten(next.upper) {
			continue
		}
		seen[key] = true
		s.ban(banned)
		part := newSearch(s.pricer, &quiet)
		if _, err = part.run(ctx); err != nil || part.mixed == nil || beaten(part.mixed.value) {
			continue
		}
		var served infer.Solution
		if served, err = part.realise(ctx, ctx, true); served == nil && err == nil {
			if queue, err = part.split(ctx, queue); err == nil {
				served, err = part.bestAlone(ctx)
			}
		}
		best = better(best, served)
	}
	return best, err
}

func better(a, b infer.Solution) infer.Solution {
	if a == nil || b != nil && *b.Result().Value > *a.Result().Value {
		return b
	}
	return a
}

// sparing sorts some pairs, and leaves out the last of any state that would have no other.
func (p *pricer) sparing(pairs []int32) (spared []int32) {
	slices.Sort(pairs)
	first := p.model.Base.First
	for pairs = slices.Compact(pairs); len(pairs) > 0; {
		after, _ := slices.BinarySearch(first, pairs[0]+1)
		n, _ := slices.BinarySearch(pairs, first[after])
		spared, pairs = append(spared, pairs[:min(n, int(first[after]-first[after-1])-1)]...), pairs[n:]
	}
	return spared
}

// split adds to a queue the branches that rule out the mix. Those that ban many pairs go first, since they soon come to a policy.
func (s *search) split(ctx context.Context, queue []branch) ([]branch, error) {
	used, err := s.usage(ctx)
	if err != nil {
		return nil, err
	}
	each, wholesale, err := s.leaks(ctx, used)
	if each == nil && err == nil { // then the fault lies in the way between its loops
		var ways []int32
		for _, pair := range s.route {
			if !used.passed[pair] && !used.settled[pair] {
				used.passed[pair], ways = true, append(ways, pair)
			}
		}
		if each, wholesale, err = s.leaks(ctx, used); each == nil {
			for pair, circled := range used.circled {
				if circled {
					ways = append(ways, int32(pair))
				}
			}
			each = ways
			wholesale = [][]int32{each}
		}
	}
	for _, pairs := range wholesale {
		queue = slices.Insert(queue, 0, branch{s.banned, pairs, s.mixed.value})
	}
	for i := range each {
		queue = append(queue, branch{s.banned, each[i : i+1], s.mixed.value})
	}
	return queue, err
}

// leaks finds where a mix leaves for good the loops that it also settles in. It returns the pairs of one such way and of its
// loop, and two sets that each stop them all: the pairs that only settle in those loops, and all the ways out of their end components.
func (s *search) leaks(ctx context.Context, used usage) (each []int32, wholesale [][]int32, err error) {
	g, inside := s.model.Base, s.openPairs()
	for pair := range inside { // at discount 1 only a loop that gathers nothing can be settled in
		inside[pair] = inside[pair] && (s.settings.Criterion == infer.Average || !gathers(g, pair, s.rows))
	}
	components, err := stationary.Loops(ctx, s.model, inside)
	if err != nil {
		return nil, nil, err
	}
	classes, err := stationary.Loops(ctx, s.model, slices.Clone(used.settled))
	if err != nil {
		return nil, nil, err
	}
	pairsOf := func(states []int32, wanted func(pair int32) bool) (pairs []int32) {
		for _, state := range states {
			for pair := g.First[state]; pair < g.First[state+1]; pair++ {
				if wanted(pair) {
					pairs = append(pairs, pair)
				}
			}
		}
		return pairs
	}
	type step struct{ state, pair int32 }
	class, component, came := s.membership(classes), s.membership(components), map[int32]step{}
	var stays, exits []int32
	leaky, opened := map[int32]bool{}, map[int32]bool{}
	for queue := slices.Clone(classes.To); len(queue) > 0; queue = queue[1:] {
		state := queue[0]
		for _, pair := range pairsOf(queue[:1], func(pair int32) bool { return used.passed[pair] || used.circled[pair] }) {
			if inside[pair] {
				for _, next := range s.successors(pair) {
					if class[next] < 0 {
						class[next], came[next], queue = class[state], step{state, pair}, append(queue, next)
					}
				}
				continue
			}
			loop := classes.From(class[state])
			if each == nil {
				for at, ok := (step{state, pair}), true; ok; at, ok = came[at.state] {
					each = append(each, at.pair)
				}
				each = append(each, pairsOf(loop, func(pair int32) bool { return used.settled[pair] })...)
			}
			if !leaky[class[state]] {
				leaky[class[state]], stays = true, append(stays, pairsOf(loop, func(pair int32) bool { return used.settled[pair] && !used.passed[pair] })...)
			}
			if c := component[state]; c >= 0 && !opened[c] {
				opened[c], exits = true, append(exits, pairsOf(components.From(c), func(pair int32) bool { return !inside[pair] })...)
			}
		}
	}
	return each, [][]int32{stays, exits}, nil
}
