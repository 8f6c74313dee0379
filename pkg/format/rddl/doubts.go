package rddl

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/inferplan/inferplan/internal/dynamics"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// doubt is a fault that could not be ruled out, and that the ground model repairs where it happens.
type doubt struct {
	at      *node
	subject groundKey
	happens expr.ID
	fault   string
	repair  string
}

// require records a doubt unless valid holds wherever the branch in hand is taken.
func (g *grounder) require(n *node, valid expr.ID, fault, repair string) {
	if valid == expr.One || g.sizing() || g.always(valid) {
		return
	}
	g.spend(n.position, len(g.tests))
	happens := g.b.And(g.b.And(g.tests...), g.b.Not(valid))
	if !g.always(g.b.Not(happens)) {
		g.doubts = append(g.doubts, doubt{n, g.subject, happens, fault, repair})
	}
}

// proofEffort is the most work for one proof, in arguments examined. More would prove more, and slow every upload.
const proofEffort = 1 << 16

// always reports whether a short search proves that claim holds for all values of its variables that meet the premises.
func (g *grounder) always(claim expr.ID, premises ...expr.ID) bool {
	const total = 256 * proofEffort
	if claim == expr.One || g.proofs > total {
		return claim == expr.One
	}
	s := expr.NewSearch(g.b.Graph(), g.b.And(g.b.And(premises...), g.b.Not(claim)), claim)
	impossible := !s.Possible(proofEffort)
	g.proofs += s.Work
	return impossible
}

func (g *grounder) noticeOnce(n *node, text string) {
	if !g.noticed[n] {
		g.noticed[n] = true
		g.noticef(n.position, "%s", text)
	}
}

// settleDoubts searches the reachable states of the fluents that the doubts depend on, nearest first. A doubt that
// comes true within the horizon is a fault in the model. One that the search cannot rule out gets a notice.
func (g *grounder) settleDoubts(allowed expr.ID, next []expr.ID) {
	var searched []doubt
	for _, d := range g.doubts {
		if g.b.Reads(d.happens, expr.Next) {
			g.noticeDoubt(d)
		} else {
			searched = append(searched, d)
		}
	}
	if len(searched) > 0 && !g.ruleOut(searched, allowed, next) {
		for _, d := range searched {
			g.noticeDoubt(d)
		}
	}
}

func (g *grounder) noticeDoubt(d doubt) {
	g.noticeOnce(d.at, "could not rule out states where "+d.fault+"; there it is "+d.repair)
}

// ruleOut reports whether no doubt can ever come true. Next holds each variable's next position.
func (g *grounder) ruleOut(doubts []doubt, allowed expr.ID, next []expr.ID) bool {
	const effort = 1 << 23
	var subjects []expr.ID
	for _, d := range doubts {
		subjects = append(subjects, d.happens)
	}
	keys, premise := g.influences(g.b.Graph().Support(subjects...), allowed)
	state := make([]int32, len(keys))
	for i, key := range keys {
		state[i] = g.spanOf(key.fluent, key.at).position(key.fluent.valueAt(key.at))
		subjects = append(subjects, next[key.fluent.variable(key.at).Index])
	}
	search := expr.NewSearch(g.b.Graph(), premise, subjects...)
	seen, layer, t := map[string]bool{fmt.Sprint(state): true}, [][]int32{slices.Clone(state)}, 0
	var following [][]int32
	visit := func() bool {
		for i, d := range doubts {
			if search.Range(1+i).Lo == 0 {
				continue
			}
			if g.header.Horizon == nil || t < *g.header.Horizon {
				d.at.failf("in %s, %s at step %d, for some allowed actions", d.subject.name(), d.fault, t)
			}
			return false
		}
		for i := range state {
			state[i] = int32(search.Range(1 + len(doubts) + i).Lo)
		}
		if name := fmt.Sprint(state); !seen[name] {
			seen[name], following = true, append(following, slices.Clone(state))
		}
		search.Work += len(subjects)
		return search.Work <= effort
	}
	for ; len(layer) > 0; layer, following, t = following, nil, t+1 {
		for _, from := range layer {
			for i, key := range keys {
				search.Set(key.fluent.variable(key.at), from[i])
			}
			if !search.Each(effort-search.Work, visit) {
				return false
			}
			search.Undo(0)
		}
	}
	return true
}

// playAtRandom refuses a model in which a short play meets a doubt, or a reward that is not finite. It goes deeper than
// a search of a large model can.
func (g *grounder) playAtRandom(m *mdp.Factored, ended expr.ID) {
	const steps, effort = 400, 1 << 22
	watched, roots := []doubt(nil), []expr.ID(nil)
	for _, d := range g.doubts {
		if !g.b.Reads(d.happens, expr.Noise) {
			watched, roots = append(watched, d), append(roots, g.b.And(d.happens, g.b.Not(ended)))
		}
	}
	ranges := m.Exprs.Bounds(nil)
	if len(watched) == 0 && !slices.ContainsFunc(m.Rewards, func(term expr.ID) bool { return !ranges[term].Finite() }) {
		return
	}
	happened, stepper, rng := expr.NewEvaluator(g.b.Graph(), roots...), dynamics.NewStepper(m), rand.New(rand.NewPCG(1, 1))
	state, next, t := m.Initial(), m.Initial(), 0
	for range min(steps, 1+effort/(len(m.Controls)+len(m.Exprs.Nodes)+happened.Size())) {
		if m.Horizon != nil && t >= *m.Horizon {
			state, t = m.Initial(), 0
		}
		action := nudge(m, rng)
		if !stepper.Find(state, action) {
			return
		}
		if i := slices.Index(happened.Eval(&expr.Env{state, action}), 1); i >= 0 {
			watched[i].at.failf("in %s, %s at step %d of random play", watched[i].subject.name(), watched[i].fault, t)
		}
		if r := stepper.Sample(state, action, rng, next); math.IsNaN(r) || math.IsInf(r, 0) {
			g.reward.failf("the reward is %v at step %d of random play", r, t)
		}
		state, next, t = next, state, t+1
	}
}

// nudge returns an action with a few random controls, which costs far less to repair than a uniform
// action costs to draw.
func nudge(m *mdp.Factored, rng *rand.Rand) mdp.Action {
	const most = 4
	action := m.Noop()
	for range min(most, m.MaxChanged) {
		i := rng.IntN(len(action))
		action[i] = rng.Int32N(int32(m.Controls[i].Values.Count))
	}
	return action
}
