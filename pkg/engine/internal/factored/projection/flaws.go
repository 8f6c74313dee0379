package projection

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
)

// More episodes and steps find rarer flaws, and take time from the solves.
const mostEpisodes, mostSteps = 16, 100

// The ways in which an expression would have to move for the projection to be right.
const up, down = 0, 1

// inspector plays a projection's policy beside the source's expressions, to see which hidden units it leans on. What it
// finds only guides the search for a pattern, so it may be rough: a hidden variable moves only if the projection reads it.
type inspector struct {
	*solution
	random *rand.Rand
	stake  float64 // what a wrong next value or a barred action is taken to be worth

	graph  *expr.Graph
	at     map[expr.ID]expr.ID
	ranges []expr.Interval
	moving []int32 // the hidden variables
	drawn  []int32 // the noises

	env, smallEnv       expr.Env
	values, smallValues []float64
	loose               []bool       // by node: the hidden variables could change it
	pull                [][2]float64 // by node and way: the worth of its moving
	blame               map[int32]float64
}

// flaws returns, by hidden unit, about how much of its value the policy owes to the friend's choice of that unit.
// Once it has seen a flaw, it plays on only for as long as its patience lasts.
func (p *solution) flaws(ctx context.Context, patience time.Duration) map[int32]float64 {
	in, began, episodes := p.newInspector(), time.Now(), 0.0
	for ; episodes < mostEpisodes && (len(in.blame) == 0 || time.Since(began) < patience) && ctx.Err() == nil; episodes++ {
		in.play(ctx)
	}
	for u := range in.blame {
		in.blame[u] /= episodes
	}
	return in.blame
}

func (p *solution) newInspector() *inspector {
	m := p.model
	in := &inspector{solution: p, random: rand.New(rand.NewPCG(p.settings.Seed, uint64(len(p.pattern)))), blame: map[int32]float64{}}
	for _, t := range p.earns {
		if span := p.terms[t].span; span.Finite() {
			in.stake = max(in.stake, span.Hi-span.Lo)
		}
	}
	if in.stake == 0 {
		in.stake = 1
	}
	for _, v := range p.reads {
		if (v.Role == expr.State || v.Role == expr.Next) && p.hides(v) {
			in.moving = append(in.moving, v.Index)
		}
	}
	roots := append(p.roots(), p.laws(in.moving)...)
	in.drawn = structure.OfRole(p.dependencies(roots...), expr.Noise)
	for _, n := range in.drawn {
		roots = append(roots, m.Noises[n].Prob...)
	}
	in.graph, in.at = p.extract(roots)
	nodes := len(in.graph.Nodes)
	in.ranges, in.values, in.loose, in.pull = in.graph.Bounds(nil), make([]float64, nodes), make([]bool, nodes), make([][2]float64, nodes)
	in.smallValues = make([]float64, len(p.small.Exprs.Nodes))
	return in
}

func (in *inspector) play(ctx context.Context) {
	m, s := in.model, &in.settings
	in.env = expr.Env{m.Initial(), m.Noop(), make([]int32, len(m.Noises)), m.Initial()}
	in.smallEnv = expr.Env{in.small.Initial(), nil, make([]int32, len(in.small.Noises)), in.small.Initial()}
	steps, weight := mostSteps, 1.0
	if s.Horizon != infer.Infinite {
		steps = min(steps, s.Horizon)
	}
	for t := 0; t < steps && ctx.Err() == nil; t++ {
		when := min(t, max(s.Horizon, 0))
		if !in.policy.Covers(in.smallEnv[expr.State], when) {
			return
		}
		action, err := in.policy.Act(ctx, in.smallEnv[expr.State], when, nil, 0)
		if err != nil {
			return
		}
		in.take(action)
		in.compare(weight, t == steps-1)
		in.move()
		weight *= s.Discount
	}
}

// take draws the noise, and evaluates both models under an action of the projection.
func (in *inspector) take(action []int32) {
	in.smallEnv[expr.Control] = action
	for i, c := range in.kept[expr.Control] {
		in.env[expr.Control][c] = action[i]
	}
	if in.drawn != nil {
		in.graph.Eval(&in.env, in.values)
	}
	for _, n := range in.drawn {
		in.env[expr.Noise][n] = in.draw(in.model.Noises[n].Prob, in.value)
	}
	for i, n := range in.kept[expr.Noise] {
		in.smallEnv[expr.Noise][i] = in.env[expr.Noise][n]
	}
	in.graph.Eval(&in.env, in.values)
	in.small.Exprs.Eval(&in.smallEnv, in.smallValues)
}

func (in *inspector) value(id expr.ID) float64      { return in.values[in.at[id]] }
func (in *inspector) smallValue(id expr.ID) float64 { return in.smallValues[id] }

func (in *inspector) draw(law []expr.ID, chance func(expr.ID) float64) (value int32) {
	for u := in.random.Float64(); int(value) < len(law)-1; value++ {
		if u -= chance(law[value]); u < 0 {
			break
		}
	}
	return value
}

// move takes the pattern where the projection leads, and the hidden variables where the source does.
func (in *inspector) move() {
	for _, j := range in.moving {
		in.env[expr.State][j] = in.draw(in.model.Variables[j].Next, in.value)
	}
	for i, j := range in.kept[expr.State] {
		in.smallEnv[expr.State][i] = in.draw(in.small.Variables[i].Next, in.smallValue)
		in.env[expr.State][j] = in.smallEnv[expr.State][i]
	}
	copy(in.env[expr.Next], in.env[expr.State])
	copy(in.smallEnv[expr.Next], in.smallEnv[expr.State])
}

// compare blames the hidden units for each reward, probability and permission that the projection has and the source lacks.
func (in *inspector) compare(weight float64, last bool) {
	const rounding = 1e-9
	flawed := false
	note := func(id expr.ID, excess float64) {
		if excess > rounding*in.stake {
			in.pull[in.at[id]][up] += weight * excess
			flawed = true
		}
	}
	rewards, terminal := in.small.Rewards, in.small.TerminalRewards
	for _, t := range in.earns {
		term, list := &in.terms[t], &rewards
		if term.terminal {
			list = &terminal
		}
		if last || !term.terminal {
			note(term.id, in.smallValue((*list)[0])-in.value(term.id))
		}
		*list = (*list)[1:]
	}
	for i, j := range in.kept[expr.State] {
		for value, id := range in.model.Variables[j].Next {
			note(id, in.stake*(in.smallValue(in.small.Variables[i].Next[value])-in.value(id)))
		}
	}
	for _, id := range in.limits {
		if in.value(id) == 0 {
			note(id, in.stake)
		}
	}
	if flawed {
		in.markLoose()
		in.trace()
		in.graph.Eval(&in.env, in.values)
	}
}

// markLoose finds the nodes that the visible variables alone do not settle.
func (in *inspector) markLoose() {
	for i := range in.graph.Nodes {
		switch node := &in.graph.Nodes[i]; node.Op {
		case expr.Read:
			in.loose[i] = in.hides(node.Var)
		case expr.If:
			in.loose[i] = in.loose[node.Args[0]] || in.loose[in.branch(node)]
		default:
			in.loose[i] = false
			for _, arg := range node.Args {
				if !in.loose[arg] && in.decides(node.Op, arg) {
					in.loose[i] = false
					break
				}
				in.loose[i] = in.loose[i] || in.loose[arg]
			}
		}
	}
}

func (in *inspector) branch(node *expr.Node) expr.ID {
	if in.values[node.Args[0]] != 0 {
		return node.Args[1]
	}
	return node.Args[2]
}

// decides reports whether an argument settles op whatever the others are.
func (in *inspector) decides(op expr.Op, arg expr.ID) bool {
	if in.values[arg] == 0 {
		return op == expr.And || op == expr.Mul
	}
	return op == expr.Or
}

// lever is a way in which to move a node.
type lever struct {
	node expr.ID
	way  int
}

// trace passes each node's pull down to the arguments that could move it, in equal shares, as far as the hidden units.
func (in *inspector) trace() {
	var levers []lever
	for i := len(in.pull) - 1; i >= 0; i-- {
		node := &in.graph.Nodes[i]
		for way, pull := range in.pull[i] {
			if !(pull > 0) || !in.loose[i] {
				continue
			} else if node.Op == expr.Read {
				in.accuse(node.Var, pull)
				in.oblige(node, way)
			}
			levers = in.levers(levers[:0], node, way)
			for _, l := range levers {
				in.pull[l.node][l.way] += pull / float64(len(levers))
			}
		}
	}
	clear(in.pull)
}

func (in *inspector) accuse(v expr.Var, worth float64) {
	culprits := []expr.Var{v}
	if v.Role == expr.Noise {
		culprits = slices.DeleteFunc(slices.Clone(in.noises[v.Index]), func(w expr.Var) bool { return w.Role == expr.Noise || !in.hides(w) })
	}
	for _, w := range culprits {
		in.blame[in.holder(w)] += min(worth, math.MaxFloat32) / float64(len(culprits))
	}
}

// oblige moves a hidden variable as the friend would have it. One that then stays so is blamed once, and one that the
// friend must keep moving is blamed each time, which is nearer to what each is worth.
func (in *inspector) oblige(read *expr.Node, way int) {
	if read.Var.Role != expr.State {
		return
	}
	state, j := in.env[expr.State], read.Var.Index
	now := state[j]
	switch {
	case way == down && now > 0:
		state[j] = in.random.Int32N(now)
	case way == up && now < read.Size-1:
		for _, member := range in.units[in.unitOf[j]].Members {
			state[member] = 0
		}
		state[j] = now + 1 + in.random.Int32N(read.Size-1-now)
	}
}

// levers appends the moves of a node's arguments that may move it a given way.
func (in *inspector) levers(list []lever, node *expr.Node, way int) []lever {
	add := func(arg expr.ID, ways ...int) {
		for _, way := range ways {
			if x, r := in.values[arg], in.ranges[arg]; in.loose[arg] && (way == up && x < r.Hi || way == down && x > r.Lo) {
				list = append(list, lever{arg, way})
			}
		}
	}
	stuck := node.Op == expr.Mul && slices.ContainsFunc(node.Args, func(arg expr.ID) bool { return in.values[arg] == 0 })
	for k, arg := range node.Args {
		switch op := node.Op; {
		case op == expr.Add, op == expr.And, op == expr.Or, op == expr.Min, op == expr.Max, op == expr.Less && k == 1:
			add(arg, way)
		case op == expr.Not, op == expr.Less:
			add(arg, 1-way)
		case op == expr.If && k > 0:
			if arg == in.branch(node) {
				add(arg, way)
			}
		case !stuck || in.values[arg] == 0:
			add(arg, up, down)
		}
	}
	return list
}
