package expr

// Rewriter copies expressions from a graph into a builder, replacing variables and simplifying again.
// It visits only what the result needs, and remembers its answers until the replacements change.
type Rewriter struct {
	// Work counts the arguments examined so far.
	Work int

	from    *Graph
	to      *Builder
	replace func(Var) (ID, bool)
	done    []rewritten // by node of from
	round   uint32
}

type rewritten struct {
	id    ID
	round uint32
}

// NewRewriter returns a rewriter that replaces nothing yet. The graph may be the builder's own.
func NewRewriter(from *Graph, to *Builder) *Rewriter {
	r := &Rewriter{from: from, to: to}
	r.Fix(nil)
	return r
}

// Replace starts afresh: each variable for which replace answers becomes that node of the builder.
// The function may itself call Rewrite.
func (r *Rewriter) Replace(replace func(Var) (ID, bool)) {
	r.replace = replace
	r.round++
}

// Fix starts afresh: each variable that has a value in the partial assignment env becomes that
// constant. Call it again after changing env.
func (r *Rewriter) Fix(env *Env) {
	r.Replace(func(v Var) (ID, bool) {
		if x := env.value(v); x != Free {
			return r.to.Const(float64(x)), true
		}
		return 0, false
	})
}

// Rewrite returns the builder's node for id.
func (r *Rewriter) Rewrite(id ID) ID {
	if int(id) >= len(r.done) {
		r.done = append(r.done, make([]rewritten, len(r.from.Nodes)-len(r.done))...)
	}
	if r.done[id].round != r.round {
		result := r.rebuild(&r.from.Nodes[id])
		r.done[id] = rewritten{result, r.round}
	}
	return r.done[id].id
}

// RewriteAll returns the builder's node for each of ids.
func (r *Rewriter) RewriteAll(ids []ID) []ID {
	results := make([]ID, len(ids))
	for i, id := range ids {
		results[i] = r.Rewrite(id)
	}
	return results
}

func (r *Rewriter) rebuild(node *Node) ID {
	r.Work += len(node.Args)
	switch node.Op {
	case Const:
		return r.to.Const(node.Value)
	case Read:
		if id, ok := r.replace(node.Var); ok {
			return id
		}
		return r.to.Read(node.Var, int(node.Size))
	case If:
		switch r.Rewrite(node.Args[0]) {
		case One:
			return r.Rewrite(node.Args[1])
		case Zero:
			return r.Rewrite(node.Args[2])
		}
	}
	args := make([]ID, 0, 8)
	for _, arg := range node.Args {
		id := r.Rewrite(arg)
		if node.Op.DecidedBy(id) {
			return id
		}
		args = append(args, id)
	}
	if node.Op == Lookup {
		return r.to.Lookup(node.Table, node.Shape, args...)
	}
	return r.to.Apply(node.Op, args...)
}
