package exact

import (
	"cmp"
	"context"
	"slices"

	"github.com/inferplan/inferplan/internal/constraint"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/bellman"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// explorer builds a graph breadth first, 64 states at a time.
type explorer struct {
	*batch
	ctx      context.Context
	actions  *catalogue
	limits   *limits
	horizon  int
	seeds    [][]mdp.State // by step: states to explore from, whether or not the start leads to them
	merge    bool          // leave out a pair that does what the first action does, for no more reward
	averages bool          // only the mean of a pair's rewards counts
	err      error
	ticks    int

	forkIndex *index // keyed by the values drawn and the list of the laws to come
	key       []uint64
	pairs     [lanes][]pair

	// For a model with draws.
	branches         [lanes][]branch
	targets          [lanes]int32 // the node of each row, but in the lanes that are stale
	stale            uint64
	chains           map[uint64]int32 // by hash: where one begins among the odds
	chances, bonuses []float64
}

type pair struct {
	reward float64
	target int32
	action uint16
}

func newExplorer(ctx context.Context, m *mdp.Factored, s *infer.Settings, l *layout) (*explorer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	actions, err := newCatalogue(ctx, m, s)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	e := &explorer{batch: newBatch(m, l), ctx: ctx, actions: actions, horizon: s.Horizon}
	actions.attach(e.circuit)
	e.merge = s.Policy == nil && len(m.Features) == 0 && !s.Inference.Traits().Soft && !s.Inference.Traits().OpenLoop
	e.averages, e.chains = s.Policy == nil && bellman.NewRule(1, s).Outcomes == bellman.Mean, map[uint64]int32{}
	e.limits = newLimits(ctx, s, actions)
	words := e.graph.layout.words
	if e.graph.layout.spare < 32 { // a fork's key ends with the 32 bits of its tail
		words++
	}
	e.forkIndex, e.key = newIndex(words), make([]uint64, words)
	return e, nil
}

// explore returns the graph of what can follow start.
func (e *explorer) explore(start mdp.State) (*graph, error) {
	g := e.graph
	e.survey(start)
	g.states.add(g.layout.pack(start))
	g.first = []int32{0}
	for done := 0; e.err == nil && !g.closed && len(g.layers) != e.horizon; {
		e.sow(len(g.layers))
		for g.frontier = g.states.len(); done < g.frontier && e.err == nil; done = len(g.first) - 1 {
			e.expand(done, min(done+lanes, g.frontier))
			e.watch()
		}
		g.layers, g.closed = append(g.layers, layer{g.frontier, len(g.forks)}), g.frontier == g.states.len() && len(g.layers)+1 >= len(e.seeds)
	}
	e.payTerminal()
	if e.err != nil {
		return nil, e.err
	}
	g.actions = e.actions.len()
	g.seal()
	return g, nil
}

func (e *explorer) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// tick counts a small piece of work, and now and then checks the limits.
func (e *explorer) tick() { e.spend(1) }

// tickStep counts a step of the circuit.
func (e *explorer) tickStep() { e.spend(1 + len(e.actions.model.Exprs.Nodes)/64) }

func (e *explorer) spend(ticks int) {
	if e.ticks += ticks; e.ticks >= 1<<14 {
		e.ticks = 0
		e.watch()
	}
}

func (e *explorer) watch() {
	e.fail(e.ctx.Err())
	e.fail(e.limits.admitGraph(e.graph, e.forkIndex.bytes()+e.tails.bytes()+e.lawBytes))
}

func (e *explorer) loadStates(lo, hi int) uint64 {
	words := e.graph.layout.words
	return e.load(e.graph.states.keys[lo*words : hi*words])
}

func (e *explorer) payTerminal() {
	g := e.graph
	if e.err != nil {
		return
	}
	g.terminal = make([]float64, g.states.len())
	var sum [lanes]float64
	for lo := 0; len(e.terminal) > 0 && lo < len(g.terminal) && e.ctx.Err() == nil; lo += lanes {
		live := e.loadStates(lo, min(lo+lanes, len(g.terminal)))
		e.settle()
		e.total(&sum, e.terminal, live)
		copy(g.terminal[lo:], sum[:])
	}
	if s := slices.IndexFunc(g.terminal, notFinite); s >= 0 {
		e.fail(rewardFault(g.terminal[s]))
	}
	e.fail(e.ctx.Err())
}

// expand adds the pairs of the states from lo to hi.
func (e *explorer) expand(lo, hi int) {
	g := e.graph
	candidates, err := e.actions.candidates(e.ctx, g, lo, hi)
	e.fail(err)
	live := e.loadStates(lo, hi)
	switch {
	case len(e.draws) > 0:
		e.expandDraws(candidates, live)
	case e.merge && lo > 0: // the start keeps all its pairs, for the table q
		e.expandRows(candidates, live, live)
	default:
		e.expandRows(candidates, live, 0)
	}
	for lane := range hi - lo {
		own := e.pairs[lane]
		if len(own) == 0 {
			e.fail(e.deadEnd(lo + lane))
		}
		g.action, g.reward, g.target = reserve(g.action, len(own)), reserve(g.reward, len(own)), reserve(g.target, len(own))
		for _, p := range own {
			if notFinite(p.reward) {
				e.fail(rewardFault(p.reward))
			}
			g.action, g.reward, g.target = append(g.action, p.action), append(g.reward, p.reward), append(g.target, p.target)
		}
		g.first, e.pairs[lane] = append(reserve(g.first, 1), int32(len(g.target))), own[:0]
	}
}

// deadEnd explains why a state has no pairs, unless an earlier failure does.
func (e *explorer) deadEnd(s int) error {
	if e.err != nil || e.ctx.Err() != nil {
		return e.ctx.Err()
	}
	m := e.actions.model
	state := m.Initial()
	if e.graph.layout.unpack(e.graph.states.key(s), state); constraint.NewSolver(m).Find(state, m.Noop()) {
		return mdp.Invalidf("policy: its action is not allowed in %s", m.Describe(state))
	}
	return constraint.DeadEnd(m, state)
}

// usual is what the first action does in each lane. Most other actions do the same in most lanes.
type usual struct {
	allowed uint64
	rows    []uint64
	tail    [lanes]int32
	reward  [lanes]float64
	target  [lanes]int32
}

// expandRows lists the pairs where nothing is drawn beforehand. In the merging lanes it leaves out a pair that
// leads where the first action does, for no more reward.
func (e *explorer) expandRows(candidates []uint16, live, merging uint64) {
	var first usual
	var target [lanes]int32
	staleRows, staleRewards, wanted := live, live, live
	for i, a := range candidates {
		if e.tickStep(); e.err != nil {
			return
		}
		e.actions.apply(e.circuit, a, allLanes)
		rows, rewards := e.step()
		allowed := live & e.circuit.planes[e.allowed]
		staleRows, staleRewards = staleRows|rows, staleRewards|rewards
		for rest := allowed & (staleRows | staleRewards); rest != 0; rest &= rest - 1 {
			lane, bit := firstLane(rest), rest&-rest
			if staleRows&bit != 0 {
				target[lane] = e.targetOf(lane, &first)
			}
			if wanted |= bit; merging&first.allowed&bit != 0 && target[lane] == first.target[lane] && e.reward[lane] <= first.reward[lane] {
				wanted &^= bit
			}
		}
		staleRows, staleRewards = staleRows&^allowed, staleRewards&^allowed
		for rest := allowed & wanted; rest != 0; rest &= rest - 1 {
			lane := firstLane(rest)
			e.pairs[lane] = append(e.pairs[lane], pair{e.reward[lane], target[lane], a})
		}
		if i == 0 {
			first = usual{allowed, slices.Clone(e.next), *e.tail, e.reward, target}
			wanted &^= merging & allowed
		}
	}
}

// targetOf is rowNode, without the search if the row is the first action's.
func (e *explorer) targetOf(lane int, first *usual) int32 {
	row := e.row(lane)
	if first.allowed>>lane&1 != 0 && e.tail[lane] == first.tail[lane] && slices.Equal(row, first.rows[lane*len(row):][:len(row)]) {
		return first.target[lane]
	}
	return e.rowNode(lane)
}

// rowNode returns the node for a lane's row, adding whatever can follow from it.
func (e *explorer) rowNode(lane int) int32 {
	if e.tail[lane] == 0 {
		return e.graph.states.intern(e.row(lane))
	}
	e.fail(e.limits.admitStates(e.tails.outcomes[e.tail[lane]]))
	clear(e.key)
	copy(e.key, e.row(lane))
	return e.node(e.tail[lane])
}

// node returns the node for the values in e.key and a list of laws. It leaves e.key as it found it.
func (e *explorer) node(tail int32) int32 {
	if tail == 0 {
		return e.graph.states.intern(e.key[:e.graph.layout.words])
	}
	last, mark := &e.key[len(e.key)-1], uint64(tail)<<32
	*last ^= mark
	known := e.forkIndex.find(e.key)
	*last ^= mark
	if known >= 0 {
		return ^known
	}
	id, rest := e.tails.split(tail)
	l := &e.laws[id]
	if e.fail(l.fault); e.err != nil {
		return 0
	}
	l.field.set(e.key, l.values[0])
	f := fork{odds: l.odds, left: e.node(rest)}
	f.right = f.left
	for i, value := range l.values[1:] {
		if i > 0 {
			f = fork{odds: f.odds + 1, left: e.addFork(f)}
		}
		l.field.set(e.key, value)
		f.right = e.node(rest)
	}
	l.field.set(e.key, 0)
	*last ^= mark
	e.forkIndex.skipTo(len(e.graph.forks))
	e.forkIndex.add(e.key)
	*last ^= mark
	return e.addFork(f)
}

func (e *explorer) addFork(f fork) int32 {
	g := e.graph
	g.forks = append(reserve(g.forks, 1), f)
	e.tick()
	return ^int32(len(g.forks) - 1)
}
