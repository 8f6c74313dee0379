package expr

import "slices"

// Averager sums random variables out of expressions, exactly and in closed form: expectation is
// linear, independent factors multiply, and only what remains is split by cases.
type Averager struct {
	b     *Builder
	law   func(Var) []ID
	cases *Rewriter
	draws map[ID][]Var // the random variables that a node depends on, in order
	means map[ID]ID
	work  int // what is left of the budget
}

// NewAverager works within b. For a random variable, law gives the probability of each value, which
// may read only variables that come before it by [Var.Compare]; for any other it gives none. The
// budget limits the total work, counted in arguments visited.
func NewAverager(b *Builder, law func(Var) []ID, budget int) *Averager {
	return &Averager{b, law, NewRewriter(b.Graph(), b), make(map[ID][]Var), make(map[ID]ID), budget}
}

// Mean returns the expectation of x as an expression of the other variables. It reports false once
// the budget is spent.
func (a *Averager) Mean(x ID) (ID, bool) {
	mean := a.mean(x)
	return mean, a.work >= 0
}

func (a *Averager) drawsOf(x ID) []Var {
	vars, ok := a.draws[x]
	if ok {
		return vars
	}
	node := a.b.Node(x)
	below := node.Args
	if node.Op == Read {
		below = a.law(node.Var)
		if len(below) > 0 {
			vars = []Var{node.Var}
		}
	}
	for _, arg := range below {
		vars = append(vars, a.drawsOf(arg)...)
	}
	a.work -= len(vars)
	slices.SortFunc(vars, Var.Compare)
	vars = slices.Compact(vars)
	a.draws[x] = vars
	return vars
}

func (a *Averager) mean(x ID) ID {
	if a.work < 0 || len(a.drawsOf(x)) == 0 {
		return x
	}
	mean, ok := a.means[x]
	if !ok {
		if mean, ok = a.closedForm(a.b.Node(x)); !ok {
			mean = a.byCases(x)
		}
		a.means[x] = mean
	}
	return mean
}

func (a *Averager) closedForm(node *Node) (ID, bool) {
	b, args := a.b, node.Args
	switch node.Op {
	case Add:
		terms := make([]ID, len(args))
		for i, arg := range args {
			terms[i] = a.mean(arg)
		}
		return b.Add(terms...), true
	case Not:
		if b.Range(args[0]).Boolean() {
			return b.Complement(a.mean(args[0])), true
		}
	case Div:
		if len(a.drawsOf(args[1])) == 0 {
			return b.Apply(Div, a.mean(args[0]), args[1]), true
		}
	case And, Or, Mul:
		return a.product(node.Op, args)
	case If:
		if a.independent(args[0], args[1]) && a.independent(args[0], args[2]) {
			return a.mix(a.mean(args[0]), a.mean(args[1]), a.mean(args[2])), true
		}
	case Equal:
		return a.chanceOfEqual(args[0], args[1])
	}
	return 0, false
}

func (a *Averager) independent(x, y ID) bool { return len(Groups([]ID{x, y}, a.drawsOf)) == 2 }

// mix returns p·yes + (1 - p)·no.
func (a *Averager) mix(p, yes, no ID) ID {
	b := a.b
	if yes == no || b.Range(p).Boolean() {
		return b.If(p, yes, no)
	}
	return b.Add(b.Mul(p, yes), b.Mul(b.Complement(p), no))
}

// product multiplies the means of independent groups of arguments; Or is 1 - Π(1 - p).
func (a *Averager) product(op Op, args []ID) (ID, bool) {
	groups := Groups(args, a.drawsOf)
	if len(groups) == 1 {
		return 0, false
	}
	b := a.b
	var certain, factors []ID
	for _, group := range groups {
		switch p := a.mean(b.Apply(op, group...)); {
		case op != Mul && b.Range(p).Boolean():
			certain = append(certain, p)
		case op == Or:
			factors = append(factors, b.Complement(p))
		default:
			factors = append(factors, p)
		}
	}
	if op == Or {
		return b.If(b.Or(certain...), One, b.Complement(b.Mul(factors...))), true
	}
	return b.If(b.And(certain...), b.Mul(factors...), Zero), true
}

// chanceOfEqual handles a draw, or a choice among draws, that is compared with a constant.
func (a *Averager) chanceOfEqual(x, y ID) (ID, bool) {
	b := a.b
	value, ok := b.Constant(y)
	switch node := b.Node(x); {
	case ok && node.Op == If:
		return a.mean(b.If(node.Args[0], b.Equal(node.Args[1], y), b.Equal(node.Args[2], y))), true
	case ok && node.Op == Read && b.Range(y).Whole:
		return a.mean(a.law(node.Var)[int(value)]), true
	}
	return 0, false
}

// byCases sums out the last random variable, on which no other one depends: Σ p(v)·x[v].
func (a *Averager) byCases(x ID) ID {
	b, draws := a.b, a.drawsOf(x)
	last := draws[len(draws)-1]
	law := a.law(last)
	terms := make([]ID, len(law))
	for value, p := range law {
		if p == Zero {
			continue
		}
		a.cases.Replace(func(v Var) (ID, bool) {
			a.work--
			return b.Const(float64(value)), v == last
		})
		before := len(b.graph.Nodes)
		terms[value] = b.Mul(p, a.cases.Rewrite(x))
		a.work -= len(b.graph.Nodes) - before
	}
	return a.mean(b.Add(terms...))
}
