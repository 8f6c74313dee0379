package exact

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// branch is one case of the draws.
type branch struct {
	p, reward float64
	target    int32
}

// expandDraws lists the pairs as mixtures over the cases of the draws.
func (e *explorer) expandDraws(candidates []uint16, live uint64) {
	var certain [lanes]float64
	for lane := range certain {
		certain[lane] = 1
	}
	e.stale = allLanes
	for _, a := range candidates {
		if e.tickStep(); e.err != nil {
			return
		}
		e.actions.apply(e.circuit, a, allLanes)
		e.settle()
		allowed := live & e.circuit.planes[e.allowed]
		e.split(0, allowed, &certain)
		for ; allowed != 0 && e.err == nil; allowed &= allowed - 1 {
			lane := firstLane(allowed)
			e.pairs[lane] = append(e.pairs[lane], e.mix(e.branches[lane], a))
			e.branches[lane] = e.branches[lane][:0]
		}
	}
}

// split goes through the cases of draw k and those after it, in lanes that have probability p so far.
func (e *explorer) split(k int, mask uint64, p *[lanes]float64) {
	if k == len(e.draws) {
		rows, _ := e.step()
		e.stale |= rows
		e.tickStep()
		for ; mask != 0; mask &= mask - 1 {
			lane := firstLane(mask)
			if e.stale>>lane&1 != 0 {
				e.targets[lane], e.stale = e.rowNode(lane), e.stale&^(1<<lane)
			}
			e.branches[lane] = append(e.branches[lane], branch{p[lane], e.reward[lane], e.targets[lane]})
			e.tick()
		}
		return
	}
	e.settle()
	d := e.draws[k]
	laws := d.cell.values
	for i := 0; mask != 0 && e.err == nil; i++ {
		var joint [lanes]float64
		var taken uint64
		for rest := mask; rest != 0; rest &= rest - 1 {
			lane := firstLane(rest)
			l := &e.laws[int(laws[lane])]
			if e.fail(l.fault); i >= len(l.values) {
				mask &^= 1 << lane
			} else if joint[lane] = p[lane] * l.p[i]; joint[lane] > 0 {
				e.circuit.set(d.variable, l.values[i], 1<<lane)
				taken |= 1 << lane
			}
		}
		e.split(k+1, taken, &joint)
	}
}

// mix joins the branches of one action by a chain of forks.
func (e *explorer) mix(branches []branch, action uint16) pair {
	if len(branches) == 1 {
		return pair{branches[0].reward, branches[0].target, action}
	}
	p, bonus, reward, kept := e.chances[:0], e.bonuses[:0], 0.0, branches[:0]
	for _, b := range branches {
		if notFinite(b.reward) {
			e.fail(rewardFault(b.reward))
		}
		if e.averages {
			if reward, b.reward = reward+b.p*b.reward, 0; len(kept) > 0 && kept[len(kept)-1].target == b.target {
				p[len(p)-1] += b.p
				continue
			}
		}
		p, bonus, kept = append(p, b.p), append(bonus, b.reward), append(kept, b)
	}
	e.chances, e.bonuses = p, bonus
	node, first := kept[0].target, e.sharedChain(p, bonus)
	for i, b := range kept[1:] {
		node = e.addFork(fork{first + int32(i), node, b.target})
	}
	return pair{reward / floats.Sum(p), node, action}
}

// sharedChain is [graph.chain], but returns an earlier one that is the same.
func (e *explorer) sharedChain(p, bonus []float64) int32 {
	const mostChains = 1 << 16
	g, key := e.graph, uint64(0)
	for i := range p {
		key = (key ^ key>>29 ^ math.Float64bits(p[i]) + 3*math.Float64bits(bonus[i])) * 0x9e3779b97f4a7c15
	}
	first := g.chain(p, bonus)
	own := g.odds[first:]
	if earlier, ok := e.chains[key]; ok && int(earlier)+len(own) <= int(first) && slices.Equal(g.odds[earlier:][:len(own)], own) {
		g.odds = g.odds[:first]
		return earlier
	}
	if len(e.chains) < mostChains {
		e.chains[key] = first
	}
	return first
}
