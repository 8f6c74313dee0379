package graph

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

const (
	// maxEntries is the most that one step's tables may hold. A sweep of one step then stays short
	// enough for a deadline to be noticed between steps.
	maxEntries = 1 << 22
	// entryBytes is the memory of an entry while it is compiled and then swept.
	entryBytes = 160
)

// Options say what to compile. The zero value suits planning.
type Options struct {
	// ClusterSize is the most joint values of a cluster. At 1 only one-hot groups, and variables that
	// share noise or a reward on their next values, are merged. At 0 merging goes on while it is cheap.
	ClusterSize int
	// Merging is the furthest that clustering may go.
	Merging Merging
	// Reachable lets clustering leave out the joint values that cannot follow from Start.
	Reachable bool
	// StepEntries, at a ClusterSize of 0, lets closely coupled variables merge until a step's tables are this large.
	StepEntries int
	// ChainEntries, at a ClusterSize of 0, lets all the variables become one if its table is no larger than this.
	ChainEntries int
	// KeepAll keeps variables that cannot affect the reward, whose probabilities still count in MAP.
	KeepAll bool
	// NoTerminal leaves out the terminal rewards, which a problem with no horizon never pays.
	NoTerminal bool
	// Prior weighs the actions of a model with one control. It is nil for all 1.
	Prior []float64
	// Start is the state from which invariants must hold, or nil for the model's initial state.
	Start mdp.State
	// Relax gives up on two things that do not fit, in ways that can only raise the optimum. A wide reward
	// or constraint takes its best case over some parents. Where joint actions are too many to list, each
	// factor chooses its own. The result, if [Graph.Relaxed], is good for an upper bound alone.
	Relax bool
	// FewActions, if not 0, is the number of joint actions past which the graph has [Graph.Blocks], if those fit.
	FewActions int
	// Means says that only expectations matter. Variables that share noise may then each draw their own, if together they would be
	// too large. That changes no mean of a sum over the variables, and so no bound of package concave.
	Means bool
	// MemoryLimit is in bytes, or 0 for none.
	MemoryLimit int64
}

// For returns the options that leave the objective of s unchanged.
func For(s *infer.Settings) Options {
	o := Options{
		ClusterSize: s.ClusterSize, KeepAll: s.Inference.Traits().BestOutcome, NoTerminal: s.Horizon == infer.Infinite,
		MemoryLimit: s.MemoryLimit, Means: s.Inference == infer.Planning && s.Lambda == 0,
	}
	if s.Inference == infer.Planning && s.Lambda >= 0 && s.Method != infer.Forward {
		o.FewActions = fewActions
	}
	if s.Inference.Traits().TakesPrior {
		o.Prior = s.ActionPrior
	}
	return o
}

// compiler holds what the stages of compilation share.
type compiler struct {
	model   *mdp.Factored
	options Options

	assignment *expr.Env // lent to each tabulator, which leaves all but the controls free

	actions   []structure.Class
	changedBy [][]int32 // by control: the actions that move it from its default
	untied    bool      // the actions are not listed, and each factor chooses its own

	// Where the actions are options of blocks.
	blocks  []Block
	blockOf []int32 // by control
	limits  []structure.Limit
	loads   *loads

	variables []Variable
	clusterOf []int // by model variable; -1 if it is dropped
	room      int   // the entries that may still be made
	relaxed   bool
	apart     bool // each factor draws its own copy of a noise
}

// Compile builds the graph of a model. It refuses, with an [mdp.InputError] that gives the size, a model
// that does not fit. If ctx ends first it returns ctx's error, unless only the merging of variables is left undone.
func Compile(ctx context.Context, m *mdp.Factored, o Options) (*Graph, error) {
	c := newCompiler(m, o)
	g, err := c.compile(ctx, cmp.Or(o.FewActions, maxActions))
	if err != nil && c.loads != nil && ctx.Err() == nil { // a long list may still fit
		if listed, refusal := newCompiler(m, o).compile(ctx, maxActions); refusal == nil {
			return listed, nil
		}
	}
	return g, err
}

// compile lists at most so many actions.
func (c *compiler) compile(ctx context.Context, actions int) (*Graph, error) {
	kept := c.relevant()
	if err := c.listActions(ctx, kept, actions); err != nil {
		return nil, err
	}
	groups := c.oneHot(ctx, kept)
	g, err := c.build(ctx, c.tied(kept, groups), c.capacity())
	var tooLarge *mdp.InputError
	if errors.As(err, &tooLarge) && len(groups) > 0 { // as Booleans the members may have smaller tables
		g, err = c.build(ctx, c.tied(kept, nil), c.capacity())
	}
	if err != nil || g.Blocks != nil {
		return g, err
	}
	return c.cluster(ctx, g), nil
}

func newCompiler(m *mdp.Factored, o Options) *compiler {
	if o.Start == nil {
		o.Start = m.Initial()
	}
	return &compiler{model: m, options: o, assignment: freeEnv(m)}
}

func (c *compiler) capacity() int {
	if limit := c.options.MemoryLimit; limit > 0 {
		return int(min(maxEntries, limit/entryBytes))
	}
	return maxEntries
}

// build makes the graph whose variables are the given clusters, with at most so many entries.
func (c *compiler) build(ctx context.Context, clusters []Variable, entries int) (*Graph, error) {
	c.room, c.relaxed = entries, c.untied
	g := &Graph{model: c.model, Merging: Unmerged}
	if err := c.setVariables(g, clusters); err != nil {
		return nil, err
	}
	recipes := c.stepRecipes()
	if c.loads != nil {
		if err := c.formBlocks(ctx, recipes); err != nil {
			return nil, err
		}
	}
	c.setActions(g)

	var step, final []Factor
	for _, r := range recipes {
		f, err := c.factor(ctx, r)
		switch {
		case err != nil:
			return nil, err
		case f.Child < 0 && f.Outcomes == f.Classes && len(f.Parents) == 0 && c.loads == nil:
			f.EachAction(g.Actions, func(a int, class int32) { g.Cost[a] += f.Reward[class] })
		default:
			step = append(step, f)
		}
	}
	for _, r := range c.finalRecipes() {
		f, err := c.factor(ctx, r)
		if err != nil {
			return nil, err
		}
		final = append(final, f)
	}
	g.Step, g.Final, g.Relaxed = newStage(step, g.Variables), newStage(final, g.Variables), c.relaxed
	if g.Unit = g.unit(); c.loads != nil {
		c.linkBlocks(g)
	}
	return g, nil
}

func (c *compiler) setVariables(g *Graph, clusters []Variable) error {
	c.clusterOf = slices.Repeat([]int{-1}, len(c.model.Variables))
	for j, v := range clusters {
		size, atoms := 1.0, v.atoms
		for _, a := range atoms {
			size *= float64(a.size)
			for _, member := range a.members {
				c.clusterOf[member] = j
			}
		}
		if v.codes != nil {
			size = float64(len(v.codes))
		}
		if size > float64(c.room) {
			return mdp.TooLargef("variable %s must be drawn together with others, and they have %.3g joint values; the approximate methods allow %d",
				c.model.Variables[atoms[0].members[0]].Name, size, c.room)
		}
		v.Size, v.At = int(size), g.Values
		g.Variables = append(g.Variables, v)
		g.Values += int(size)
		for range int(size) {
			g.owner = append(g.owner, int32(j))
		}
	}
	c.variables = g.Variables
	return nil
}

func (c *compiler) setActions(g *Graph) {
	g.actions, g.Actions = c.actions, len(c.actions)
	g.Cost, g.LogWeight = make([]float64, g.Actions), make([]float64, g.Actions)
	for a := range c.actions {
		weight := c.actions[a].Count
		g.JointActions += weight
		if len(c.options.Prior) == g.Actions {
			weight *= c.options.Prior[a]
		}
		if weight == 0 {
			g.Cost[a] = math.Inf(-1)
		} else {
			g.LogWeight[a] = math.Log(weight)
		}
	}
}
