package stationary

import "github.com/inferplan/inferplan/internal/digraph"

// pruner takes pairs out of a set. A state that is left with no way to move is stranded, and every pair
// that can lead to it from elsewhere goes too.
type pruner struct {
	*topology
	allowed  []bool  // by pair
	moves    []int32 // by state: its allowed pairs that do not stay put
	stranded []int32 // whose pairs are yet to go
	spared   []bool  // by state; may be nil
	weakened []int32 // the states that have lost a pair in this round
	rounds   int
	removed  bool
}

// prune strands the end, and all the states that cannot move and are not spared.
func (t *topology) prune(allowed, spared []bool) *pruner {
	t.invert()
	p := &pruner{topology: t, allowed: allowed, spared: spared, moves: make([]int32, t.states+1)}
	for pair, s := range t.owner {
		t.meter.Spend(1)
		if allowed[pair] && !t.staysPut(s, int32(pair)) {
			p.moves[s]++
		}
	}
	for s, moves := range p.moves {
		if spared != nil && spared[s] {
			p.moves[s]++
		} else if moves == 0 {
			p.stranded = append(p.stranded, int32(s))
		}
	}
	p.cascade()
	return p
}

// remove takes out a pair that does not stay put.
func (p *pruner) remove(pair int32) {
	s := p.owner[pair]
	p.allowed[pair], p.removed = false, true
	if p.moves[s]--; p.moves[s] == 0 {
		p.stranded = append(p.stranded, s)
	} else {
		p.weakened = append(p.weakened, s)
	}
}

// endRound follows up the removals that a pass over the whole graph made. If each pass cuts off only a
// few more states, the passes take quadratic time. So once there have been several, it looks near each
// weakened state for a pocket that can no longer be left, and cuts that off at once.
func (p *pruner) endRound() {
	const patience, reachPerRound = 4, 16
	p.cascade()
	if p.rounds++; p.rounds <= patience {
		p.weakened = p.weakened[:0]
		return
	}
	in := make([]bool, p.states+1)
	for len(p.weakened) > 0 {
		s := p.weakened[len(p.weakened)-1]
		p.weakened = p.weakened[:len(p.weakened)-1]
		pocket, closed := p.explore(s, in, reachPerRound*p.rounds)
		for i := 0; closed && i < len(pocket); i++ {
			p.removeInto(pocket[i], func(from int32) bool { return !in[from] })
		}
		for _, s := range pocket {
			in[s] = false
		}
		p.cascade()
	}
}

// explore lists, and marks in seen, the states that allowed pairs lead to from start. It gives up, with
// closed false, at a spared state or once it has read budget entries.
func (p *pruner) explore(start int32, seen []bool, budget int) (states []int32, closed bool) {
	states, seen[start] = []int32{start}, true
	for i := 0; i < len(states); i++ {
		s := states[i]
		if s == p.states || p.spared != nil && p.spared[s] {
			return states, false
		}
		for pair := p.first[s]; pair < p.first[s+1]; pair++ {
			row := p.successors(pair)
			p.meter.Spend(len(row))
			if budget -= len(row); budget < 0 {
				return states, false
			}
			for _, next := range row {
				if p.allowed[pair] && !seen[next] {
					states, seen[next] = append(states, next), true
				}
			}
		}
	}
	return states, true
}

// removeInto takes out the pairs that can lead to s from the states that outside accepts.
func (p *pruner) removeInto(s int32, outside func(from int32) bool) {
	p.meter.Spend(1 + len(p.into.From(s)))
	for _, pair := range p.into.From(s) {
		if p.allowed[pair] && outside(p.owner[pair]) {
			p.remove(pair)
		}
	}
}

func (p *pruner) cascade() {
	for len(p.stranded) > 0 {
		s := p.stranded[len(p.stranded)-1]
		p.stranded = p.stranded[:len(p.stranded)-1]
		p.removeInto(s, func(from int32) bool { return from != s })
	}
}

// separate removes the pairs that can leave their component, and reports whether any have gone since it last did.
func (p *pruner) separate(search *digraph.Search) (removed bool) {
	for pair, s := range p.owner {
		if !p.allowed[pair] {
			continue
		}
		for _, next := range p.successors(int32(pair)) {
			p.meter.Spend(1)
			if search.Component(next) != search.Component(s) {
				p.remove(int32(pair))
				break
			}
		}
	}
	p.endRound()
	removed, p.removed = p.removed, false
	return removed
}
