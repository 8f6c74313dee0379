package stationary

import (
	"math"
	"runtime"
	"slices"

	"github.com/inferplan/inferplan/internal/digraph"
	"github.com/inferplan/inferplan/internal/huge"
)

// problem is a model, or a part of one, in the form that the solvers read. An outcome that ends it leads to
// the extra state numbered states, whose value is 0. What a pair's probabilities lack of 1 stays put.
type problem struct {
	states int32
	first  []int32 // by state: its first pair
	start  []int32 // by pair: its first outcome

	reward []float64 // by pair
	doubt  []float64 // by pair: how far the reward may be off; nil for not at all
	prior  []float64 // by pair: the τ log w that a soft rule adds to its Q; may be nil
	origin []int32   // by pair: the pair that it was made from, or stay

	next  []int32   // by outcome
	prob  []float64 // by outcome
	bonus []float64 // by outcome, paid on top of the reward; only for an exponential rule

	terminal  []float64 // by state: its value if it has no pair; nil for -Inf
	guess     []float64 // by state: where to start; nil for nowhere in particular
	potential []float64 // by state: what has been taken out of its value along with shaped rewards; may be nil
	entry     int32     // the state that matters most

	inherited float64 // the widest error in the values of the states that it leads out to
	unsure    bool    // some action was barred, or wins for ever, so not every state need have a finite value
	mustEnd   bool    // staying in a free loop is not an option
}

// stay is the origin of a pair that stands for remaining in a loop for ever.
const stay = -1

// solution has a value for each state of a problem, and then 0 for the end.
type solution struct {
	values []value
	choice []int32 // by state: a pair, which together earn the lower bounds; meaningless for a soft rule
}

// unsolved returns the solution that knows nothing.
func (p *problem) unsolved() solution {
	sol := solution{huge.Make[value](int(p.states) + 1), huge.Make[int32](int(p.states))}
	for s := range sol.choice {
		sol.values[s] = unknown
	}
	copy(sol.choice, p.first)
	return sol
}

func (p *problem) pairs(s int32) (lo, hi int32) { return p.first[s], p.first[s+1] }

func (p *problem) successors(pair int32) []int32 { return p.next[p.start[pair]:p.start[pair+1]] }

// reach lists the successors of all the pairs of a state.
func (p *problem) reach(s int32) []int32 { return p.next[p.start[p.first[s]]:p.start[p.first[s+1]]] }

func (p *problem) outcomes(pair int32) (next []int32, prob []float64) {
	next = p.successors(pair)
	return next, p.prob[p.start[pair]:][:len(next)]
}

const (
	fetchAhead = 64      // states are prefetched at a time, which the first-level cache holds
	cached     = 1 << 13 // states fit the second-level cache, and need none
)

// prefetch reads the rows and values of some states, which in depth-first order lie far apart. With no branch between
// them, the processor waits for them all at once.
func (p *problem) prefetch(states []int32, values []value) {
	lastPair, lastOutcome, sum := int32(len(p.reward)-1), int32(len(p.next)-1), 0.0
	if lastOutcome < 0 {
		return
	}
	for _, s := range states {
		pair := min(p.first[s], lastPair)
		k := min(p.start[pair], lastOutcome)
		sum += p.reward[pair] + p.prob[k] + float64(p.next[k]) + values[s].estimate
	}
	runtime.KeepAlive(sum)
}

// isWellNumbered reports whether most moves lead to a state with a nearby number, so that a pass reads memory in turn.
func (p *problem) isWellNumbered() bool {
	const samples, near = 64, 16 // a part of the states
	balance := 0
	for i := range int64(samples) {
		s := int32(i * int64(p.states) / samples)
		for _, to := range p.reach(s) {
			if max(to-s, s-to) > p.states/near {
				balance--
			} else if to != s {
				balance++
			}
		}
	}
	return balance >= 0
}

// ending returns the chance that a pair ends the problem.
func (p *problem) ending(pair int32) (chance float64) {
	next, prob := p.outcomes(pair)
	for k, to := range next {
		if to == p.states {
			chance += prob[k]
		}
	}
	return chance
}

// moving returns the chance that a pair leaves its state.
func (p *problem) moving(s, pair int32) (chance float64) {
	next, prob := p.outcomes(pair)
	for k, to := range next {
		if to != s {
			chance += prob[k]
		}
	}
	return chance
}

func (p *problem) doubtOf(pair int32) float64 {
	if p.doubt == nil {
		return 0
	}
	return p.doubt[pair]
}

func (p *problem) priorOf(pair int32) float64 {
	if p.prior == nil {
		return 0
	}
	return p.prior[pair]
}

// size counts what a pass over the problem reads.
func (p *problem) size() int { return len(p.reward) + len(p.next) }

// isChain reports whether there is nothing to choose.
func (p *problem) isChain() bool { return len(p.reward) == int(p.states) }

// graph leads from each state to all its successors. Its last node is the end.
func (p *problem) graph() digraph.Graph {
	start := huge.Make[int32](int(p.states) + 2)
	for s, pair := range p.first {
		start[s] = p.start[pair]
	}
	start[p.states+1] = start[p.states]
	return digraph.Graph{Start: start, To: p.next}
}

// policyGraph is graph for the chosen pairs alone.
func (p *problem) policyGraph(choice []int32) digraph.Graph {
	moves := digraph.Graph{Start: make([]int32, p.states+2), To: make([]int32, 0, len(p.next)*len(choice)/len(p.reward))}
	for s, pair := range choice {
		moves.To = append(moves.To, p.successors(pair)...)
		moves.Start[s+1], moves.Start[s+2] = int32(len(moves.To)), int32(len(moves.To))
	}
	return moves
}

// reset empties p, and makes room for some pairs and outcomes. Each pair is then added after its outcomes, and each
// state after its pairs.
func (p *problem) reset(states, pairs, outcomes int, bonuses bool) {
	*p = problem{states: int32(states), entry: int32(states - 1),
		first: emptied(p.first, states+1), start: emptied(p.start, pairs+1),
		reward: emptied(p.reward, pairs), doubt: emptied(p.doubt, pairs), origin: emptied(p.origin, pairs),
		next: emptied(p.next, outcomes), prob: emptied(p.prob, outcomes), bonus: p.bonus}
	p.first, p.start = append(p.first, 0), append(p.start, 0)
	if bonuses {
		p.bonus = emptied(p.bonus, max(outcomes, 1))
	}
}

func emptied[T any](x []T, room int) []T { return huge.Grow(x[:0], room, room) }

func (p *problem) addOutcome(next int32, prob float64) {
	p.next, p.prob = append(p.next, next), append(p.prob, prob)
}

func (p *problem) addPair(origin int32, reward, doubt float64) {
	p.origin, p.reward, p.doubt = append(p.origin, origin), append(p.reward, reward), append(p.doubt, doubt)
	p.start = append(p.start, int32(len(p.next)))
}

func (p *problem) addState() { p.first = append(p.first, int32(len(p.reward))) }

// dropOutcomes takes back those of the pair that is being added.
func (p *problem) dropOutcomes() {
	kept := p.start[len(p.start)-1]
	if p.next, p.prob = p.next[:kept], p.prob[:kept]; p.bonus != nil {
		p.bonus = p.bonus[:kept]
	}
}

// paying returns p with other rewards.
func (p *problem) paying(reward, doubt []float64) *problem {
	other := *p
	other.reward, other.doubt, other.guess = reward, doubt, nil
	return &other
}

func filled[T any](n int, x T) []T { return slices.Repeat([]T{x}, n) }

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
