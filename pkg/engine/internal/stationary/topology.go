package stationary

import (
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/meter"
)

// topology answers questions about where a problem's pairs can lead, whatever their probabilities.
type topology struct {
	*problem
	meter *meter.Meter
	// Both are nil until invert is called.
	owner []int32       // by pair: its state
	into  digraph.Graph // from each state, the end too, to the pairs that can lead to it
}

func (t *topology) invert() {
	if t.owner != nil {
		return
	}
	t.owner = make([]int32, len(t.reward))
	for s := range t.states {
		for pair, hi := t.pairs(s); pair < hi; pair++ {
			t.owner[pair] = s
		}
	}
	t.into = digraph.Invert(t.meter, len(t.owner), int(t.states)+1, t.successors)
}

func (t *topology) staysPut(s, pair int32) bool {
	return !slices.ContainsFunc(t.successors(pair), func(next int32) bool { return next != s })
}

// peel takes out of allowed some pairs that are in no end component, and reports whether any pair is left. A few
// passes in the order of a depth-first search usually take them all, for less than inverting the graph would cost.
func (t *topology) peel(allowed []bool) (left bool) {
	gone, alive := make([]bool, t.states+1), int(t.states)
	gone[t.states] = true
	for before := infinity; alive > 0 && float64(alive) < 0.9*before; {
		before = float64(alive)
		t.meter.Spend(t.size())
		for s := range t.states {
			if gone[s] {
				continue
			}
			stays := false
			for pair, hi := t.pairs(s); pair < hi; pair++ {
				for k := t.start[pair]; allowed[pair] && k < t.start[pair+1]; k++ {
					allowed[pair] = !gone[t.next[k]]
				}
				stays = stays || allowed[pair]
			}
			if gone[s] = !stays; !stays {
				alive--
			}
		}
	}
	return alive > 0
}

// endComponents lists the states of each maximal set within which a policy of allowed pairs can stay for ever and go
// from anywhere to anywhere (de Alfaro, 1997). It leaves allowed only the pairs that stay within one.
func (t *topology) endComponents(allowed []bool) digraph.Graph {
	loops := digraph.Graph{Start: []int32{0}}
	if !t.peel(allowed) {
		return loops
	}
	var search digraph.Search
	var p *pruner
	moves := digraph.Graph{Start: make([]int32, t.states+1), To: emptied[int32](nil, len(t.next))}
	for {
		moves.To = moves.To[:0]
		for s := range t.states {
			for pair, hi := t.pairs(s); pair < hi; pair++ {
				if allowed[pair] {
					moves.To = append(moves.To, t.successors(pair)...)
				}
			}
			moves.Start[s+1] = int32(len(moves.To))
		}
		components := search.Components(t.meter, moves)
		if p == nil && components.Len() > 1 {
			p = t.prune(allowed, nil)
		}
		if p != nil && p.separate(&search) {
			continue
		}
		for c := range int32(components.Len()) {
			if lo, hi := t.pairs(components.From(c)[0]); slices.Contains(allowed[lo:hi], true) {
				loops.To = append(loops.To, components.From(c)...)
				loops.Start = append(loops.Start, int32(len(loops.To)))
			}
		}
		return loops
	}
}

// attract adds to reached, which has an entry for the end, every state from which allowed pairs
// can lead to it. Unless choice is nil, it gives each of those the pair most likely to come nearer.
func (t *topology) attract(reached, allowed []bool, choice []int32) {
	t.invert()
	var queue []int32
	for s, in := range reached {
		if in {
			queue = append(queue, int32(s))
		}
	}
	targets, nearer := len(queue), make([]bool, len(reached))
	for i := 0; i < len(queue); i++ {
		s := queue[i]
		if choice != nil && i >= targets {
			choice[s] = t.likeliest(s, allowed, nearer)
		}
		nearer[s] = true
		t.meter.Spend(1 + len(t.into.From(s)))
		for _, pair := range t.into.From(s) {
			if from := t.owner[pair]; allowed[pair] && !reached[from] {
				reached[from], queue = true, append(queue, from)
			}
		}
	}
}

func (t *topology) likeliest(s int32, allowed, target []bool) (best int32) {
	most := 0.0
	for pair := t.first[s]; pair < t.first[s+1]; pair++ {
		next, prob := t.outcomes(pair)
		mass := 0.0
		for k, to := range next {
			if allowed[pair] && target[to] {
				mass += prob[k]
			}
		}
		if mass > most {
			best, most = pair, mass
		}
	}
	return best
}

// surelyReaching returns the states from which some policy of allowed pairs reaches a target with
// probability 1. Of those states' pairs, it leaves allowed only the ones that cannot lead to any other.
func (t *topology) surelyReaching(target, allowed []bool) (safe []bool) {
	p := t.prune(allowed, target)
	for {
		safe = append(safe[:0], target...)
		t.attract(safe, allowed, nil)
		removed := false
		for pair, s := range t.owner {
			if allowed[pair] && !safe[s] && !t.staysPut(s, int32(pair)) {
				p.remove(int32(pair))
				removed = true
			}
		}
		if !removed {
			return safe
		}
		p.endRound()
	}
}

// shrink takes states out of in until keep holds for all that remain. keep is asked again about a state
// whenever one that it can lead to has gone.
func (t *topology) shrink(in []bool, keep func(s int32) bool) {
	t.invert()
	var queue []int32
	queued := slices.Clone(in)
	for s := range t.states {
		if in[s] {
			queue = append(queue, s)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		queued[s] = false
		for pair := t.first[s]; pair < t.first[s+1]; pair++ {
			t.meter.Spend(len(t.successors(pair)))
		}
		if in[s] = keep(s); in[s] {
			continue
		}
		for _, pair := range t.into.From(s) {
			if from := t.owner[pair]; in[from] && !queued[from] {
				queued[from], queue = true, append(queue, from)
			}
		}
	}
}
