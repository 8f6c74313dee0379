package circuit

import (
	"slices"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// averagingWork bounds the effort of summing noise and next values out of expressions.
const averagingWork = 1 << 18

// source holds the expressions that become a circuit's outputs.
type source struct {
	work     *meter.Meter
	model    *mdp.Factored
	builder  *expr.Builder
	copier   *expr.Rewriter // from the model to the builder
	averager *expr.Averager

	variables []variableSource
	coins     int         // how many of the first variables have two values and read no noise
	noises    [][]expr.ID // the chance of each value but 0

	rewards  []expr.ID // expected, given the state and the action
	late     []expr.ID // rewards too tangled to average, paid once the step is drawn
	terminal []expr.ID
	barriers []expr.ID
}

// variableSource gives the chance of each next value but the initial one, before and after the noise is drawn.
type variableSource struct {
	index              int32
	marginals, chances []expr.ID
}

func newSource(work *meter.Meter, m *mdp.Factored) *source {
	b := expr.NewBuilder()
	s := &source{work: work, model: m, builder: b, copier: expr.NewRewriter(m.Exprs, b)}
	s.averager = expr.NewAverager(b, s.law, averagingWork+16*len(m.Exprs.Nodes))
	for _, term := range s.split(expr.Add, s.copier.RewriteAll(m.Rewards)) {
		if expected, ok := s.mean(term); ok {
			s.rewards = append(s.rewards, s.split(expr.Add, []expr.ID{expected})...)
		} else {
			s.late = append(s.late, term)
		}
	}
	s.terminal = s.split(expr.Add, s.copier.RewriteAll(m.TerminalRewards))
	for _, constraint := range s.split(expr.And, s.copier.RewriteAll(m.Constraints)) {
		s.barriers = append(s.barriers, b.Not(constraint))
	}
	for _, noise := range m.Noises {
		s.noises = append(s.noises, s.copier.RewriteAll(noise.Prob[1:]))
	}
	s.addVariables()
	return s
}

func (s *source) addVariables() {
	var dice []variableSource
	for j, matters := range structure.Relevant(s.model) {
		if !matters {
			continue
		}
		initial := int(s.model.Variables[j].Initial)
		chances := slices.Delete(s.copier.RewriteAll(s.model.Variables[j].Next), initial, initial+1)
		v := variableSource{int32(j), slices.Clone(chances), chances}
		for i, chance := range chances {
			// A feature that cannot be averaged is read with all noise at 0, which only blurs it.
			if expected, ok := s.mean(chance); ok {
				v.marginals[i] = expected
			}
		}
		if len(chances) == 1 && !s.random(chances[0]) {
			s.variables = append(s.variables, v)
		} else {
			dice = append(dice, v)
		}
	}
	s.coins, s.variables = len(s.variables), append(s.variables, dice...)
}

// law returns the chances of a random variable's values, and nil for any other variable.
func (s *source) law(v expr.Var) []expr.ID {
	s.work.Check() // the averager asks at every step
	switch v.Role {
	case expr.Noise:
		return s.copier.RewriteAll(s.model.Noises[v.Index].Prob)
	case expr.Next:
		return s.copier.RewriteAll(s.model.Variables[v.Index].Next)
	}
	return nil
}

func (s *source) random(x expr.ID) bool {
	return slices.ContainsFunc(s.builder.Graph().Support(x), func(v expr.Var) bool { return v.Role >= expr.Noise })
}

// mean is the averager's, but goes on answering for certain expressions after its budget is spent.
func (s *source) mean(x expr.ID) (expr.ID, bool) {
	if s.work.Check(); !s.random(x) {
		return x, true
	}
	return s.averager.Mean(x)
}

// split returns the operands of a sum or a conjunction, however they are nested.
func (s *source) split(op expr.Op, ids []expr.ID) []expr.ID {
	neutral := expr.Zero
	if op == expr.And {
		neutral = expr.One
	}
	var parts []expr.ID
	opened := make(map[expr.ID]bool) // once each, or shared sums could multiply without end
	var visit func(ids []expr.ID, scale expr.ID)
	visit = func(ids []expr.ID, scale expr.ID) {
		for _, id := range ids {
			switch node := s.builder.Node(id); {
			case id == neutral:
			case node.Op == op && !opened[id]:
				opened[id] = true
				visit(node.Args, scale)
			case op == expr.Add && node.Op == expr.Mul && len(node.Args) == 2 && s.builder.Node(node.Args[0]).Op == expr.Const:
				visit(node.Args[1:], s.builder.Mul(scale, node.Args[0]))
			default:
				parts = append(parts, s.builder.Mul(scale, id))
			}
		}
	}
	visit(ids, expr.One)
	return parts
}

func (s *source) roots() []expr.ID {
	roots := slices.Concat(s.rewards, s.late, s.terminal, s.barriers, slices.Concat(s.noises...))
	for _, v := range s.variables {
		roots = append(append(roots, v.marginals...), v.chances...)
	}
	return roots
}
