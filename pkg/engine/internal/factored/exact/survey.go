package exact

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// survey takes a few random walks. They show rows that are too wide before any work is spent, and the
// order in which to draw the variables.
func (e *explorer) survey(start mdp.State) {
	const fewOutcomes = 32
	steps := surveySteps(e.horizon)
	rng := rand.New(rand.NewPCG(1, 2))
	states := slices.Repeat(e.graph.layout.pack(start), lanes)
	laws := make([][]int32, len(e.uncertain)) // by variable and sampled row
	var wide []box
	for t := 0; t < steps && len(e.uncertain) > 0 && e.err == nil; t++ {
		for moved := e.wander(states, rng); moved != 0; moved &= moved - 1 {
			lane := firstLane(moved)
			next := states[lane*len(e.row(0)):]
			copy(next, e.row(lane))
			for k, v := range e.uncertain {
				id := int32(v.cell.values[lane])
				laws[k] = append(laws[k], id)
				v.field.set(next, e.laws[id].sample(rng))
			}
			if outcomes := e.tails.outcomes[e.tail[lane]]; outcomes > fewOutcomes {
				wide = append(wide, e.box(lane))
				e.fail(e.limits.admitStates(outcomes))
			}
		}
		e.fail(e.ctx.Err())
	}
	if e.err == nil && wide != nil {
		e.fail(e.limits.admitStates(disjointStates(wide)))
		e.reorder(laws)
	}
}

// surveySteps returns the length of a random walk.
func surveySteps(horizon int) int {
	const most = 32
	if horizon == infer.Infinite {
		return most
	}
	return min(most, horizon)
}

// box is the set of states that one row can lead to.
type box struct {
	states        float64
	certain, free []uint64 // the values of the bits that are the same in them all, and a mask of the others
}

func (e *explorer) box(lane int) box {
	b := box{e.tails.outcomes[e.tail[lane]], slices.Clone(e.row(lane)), make([]uint64, len(e.row(lane)))}
	for _, v := range e.uncertain {
		if !e.laws[int(v.cell.values[lane])].sure {
			v.field.set(b.free, 1<<v.field.width-1)
		}
	}
	return b
}

func (b box) mayMeet(other box) bool {
	for i, word := range b.certain {
		if (word^other.certain[i])&^(b.free[i]|other.free[i]) != 0 {
			return false
		}
	}
	return true
}

// disjointStates returns a lower bound on the states in some boxes, by adding up large ones that do not meet.
func disjointStates(boxes []box) (states float64) {
	const most = 256
	slices.SortFunc(boxes, func(a, b box) int { return cmp.Compare(b.states, a.states) })
	var apart []box
	for _, b := range boxes {
		if len(apart) < most && !slices.ContainsFunc(apart, b.mayMeet) {
			apart, states = append(apart, b), states+b.states
		}
	}
	return states
}

// wander gives each lane a random action and random draws, and returns the lanes whose action is allowed.
func (e *explorer) wander(states []uint64, rng *rand.Rand) (allowed uint64) {
	const tries = 4
	e.load(states)
	e.actions.reset(e.circuit, allLanes)
	for try := 0; try < tries && allowed != allLanes && e.actions.len() > 0; try++ {
		for rest := ^allowed; rest != 0; rest &= rest - 1 {
			e.actions.apply(e.circuit, uint16(rng.IntN(e.actions.len())), rest&-rest)
		}
		e.settle()
		allowed = e.circuit.planes[e.allowed]
	}
	for _, d := range e.draws {
		for lane, id := range d.cell.values {
			e.circuit.set(d.variable, e.laws[int(id)].sample(rng), 1<<lane)
		}
		e.settle()
	}
	e.step()
	return allowed
}

// sample draws each possible value equally often, since a rare state takes as much room as a likely one.
func (l *law) sample(rng *rand.Rand) int32 {
	if l.fault != nil {
		return 0
	}
	return l.values[rng.IntN(len(l.values))]
}

// reorder chooses the order of the draws from the last one back. The forks with a given set of variables
// still to draw number about (the distinct lists of their laws) × (the joint values of the others), so
// each choice is the variable that adds the fewest lists for the values that it takes away.
func (e *explorer) reorder(laws [][]int32) {
	const work = 1 << 20
	rows := min(len(laws[0]), work/(len(laws)*len(laws)))
	if rows < lanes {
		return
	}
	for k := range laws {
		laws[k] = laws[k][len(laws[k])-rows:]
	}
	classes, refined, best := make([]int32, rows), make([]int32, rows), make([]int32, rows)
	for placed := range laws {
		choice, least := placed, math.Inf(1)
		for k := placed; k < len(laws); k++ {
			if cost := refine(refined, classes, laws[k]) / float64(e.uncertain[k].field.values); cost < least {
				choice, least, best, refined = k, cost, refined, best
			}
		}
		classes, best = best, classes
		laws[placed], laws[choice] = laws[choice], laws[placed]
		e.uncertain[placed], e.uncertain[choice] = e.uncertain[choice], e.uncertain[placed]
	}
	e.fresh = true
}

// refine splits the classes of some sampled rows by one more law. From how often two rows share a
// class it estimates how many classes there are among all rows.
func refine(refined, classes, laws []int32) float64 {
	seen, sizes, collisions := newIndex(1), make([]int, len(classes)), 1
	for i, class := range classes {
		refined[i] = seen.intern([]uint64{uint64(class)<<32 | uint64(laws[i])})
		collisions += sizes[refined[i]]
		sizes[refined[i]]++
	}
	return float64(len(classes)*len(classes)) / float64(2*collisions)
}
