package projection

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/inferplan/inferplan/internal/meter"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/structure"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Source is a model made ready to be projected. It is never changed, so partitions may share it.
type Source struct {
	model    *mdp.Factored // with the variables that never change as constants
	settings infer.Settings
	passes   time.Duration // about what the work that cannot be interrupted takes

	units    []unit
	unitOf   []int32      // by variable
	noises   [][]expr.Var // by noise: what its law depends on
	limiting [][]expr.ID  // by control: the constraints that read it

	terms    []term
	charging [][]int32 // by control: the terms that are costs of it
}

// unit is what a pattern holds or hides as a whole: a control, a variable, or Booleans of which at most one is true.
// The controls come first, so that each has its own index.
type unit struct {
	structure.Group            // no members for a control
	values          int        // that it can take
	reads           []expr.Var // what its members' laws depend on
	needs           []int32    // the units that a pattern holds along with it
}

// term is one term of the reward.
type term struct {
	id       expr.ID
	span     expr.Interval
	reads    []expr.Var
	terminal bool
	cost     bool // it is never above 0, and is 0 while the controls that it reads are at their defaults
}

// errTangled says that a model's parts depend on too many others for it to be projected.
var errTangled = errors.New("too many dependencies to list")

// mostReads limits the lists of dependencies, which can grow as the square of the model, to 32 MB.
const mostReads = 1 << 22

// NewSource prepares m, whose start must be certain, for the objective of s. It returns [context.DeadlineExceeded] at
// once if ctx leaves too little time for a few passes over m, since a pass is not interrupted.
func NewSource(ctx context.Context, m *mdp.Factored, s *infer.Settings) (*Source, error) {
	const byteTime = 5 * time.Nanosecond
	passes := time.Duration(m.Bytes()) * byteTime
	if left, limited := meter.Remaining(ctx); limited && left < passes {
		return nil, context.DeadlineExceeded
	}
	l := &lister{Source: &Source{model: withoutConstants(ctx, m), settings: *s, passes: passes}, ctx: ctx}
	for _, list := range []func(){l.listNoises, l.listLimits, l.listUnits, l.listTerms} {
		if list(); l.err() != nil {
			return nil, l.err()
		}
	}
	return l.Source, nil
}

// lister fills in a source.
type lister struct {
	*Source
	ctx    context.Context
	listed int // the dependencies so far
}

func (l *lister) err() error {
	if l.listed > mostReads {
		return errTangled
	}
	return l.ctx.Err()
}

// reads returns the dependencies of some expressions, or none once the listing has failed.
func (l *lister) reads(ids ...expr.ID) []expr.Var {
	if l.err() != nil {
		return nil
	}
	reads := l.dependencies(ids...)
	l.listed += len(reads)
	return reads
}

func (l *lister) listNoises() {
	for _, noise := range l.model.Noises {
		l.noises = append(l.noises, l.reads(noise.Prob...))
	}
}

func (l *lister) listLimits() {
	l.limiting = make([][]expr.ID, len(l.model.Controls))
	for _, id := range l.model.Constraints {
		for _, c := range structure.OfRole(l.reads(id), expr.Control) {
			l.limiting[c] = append(l.limiting[c], id)
		}
	}
}

// withoutConstants replaces each variable that can never leave its initial value by that value.
func withoutConstants(ctx context.Context, m *mdp.Factored) *mdp.Factored {
	fixed := &expr.Env{expr.State: m.Initial()}
	for grew := true; grew; {
		if grew = false; ctx.Err() != nil {
			return m
		}
		ranges := m.Exprs.Bounds(fixed)
		for j, v := range m.Variables {
			for value, chance := range v.Next {
				if fixed[expr.State][j] != expr.Free && value != int(v.Initial) && !ranges[chance].False() {
					fixed[expr.State][j], grew = expr.Free, true
				}
			}
		}
	}
	own, b := *m, expr.NewBuilder()
	own.Variables, own.Noises = slices.Clone(m.Variables), slices.Clone(m.Noises)
	rewriter := expr.NewRewriter(m.Exprs, b)
	rewriter.Fix(fixed)
	own.Rewrite(rewriter)
	own.Exprs, own.Constraints = b.Graph(), b.Conjuncts(own.Constraints...)
	return &own
}

// dependencies lists the variables that some expressions read, and those that the noise among them depends on.
func (src *Source) dependencies(ids ...expr.ID) []expr.Var {
	reads := src.model.Exprs.Support(ids...)
	for _, n := range structure.OfRole(reads, expr.Noise) {
		reads = append(reads, src.noises[n]...)
	}
	slices.SortFunc(reads, expr.Var.Compare)
	return slices.Compact(reads)
}

func (l *lister) listUnits() {
	m := l.model
	for _, c := range m.Controls {
		l.units = append(l.units, unit{values: c.Values.Count})
	}
	l.unitOf = slices.Repeat([]int32{-1}, len(m.Variables))
	add := func(g structure.Group, values int) {
		for _, j := range g.Members {
			l.unitOf[j] = int32(len(l.units))
		}
		l.units = append(l.units, unit{Group: g, values: values, reads: l.reads(l.laws(g.Members)...)})
	}
	for _, g := range structure.Groups(l.ctx, m, m.Initial()) {
		add(g, len(g.Members)+1)
	}
	for j, v := range m.Variables {
		if l.unitOf[j] < 0 {
			add(structure.Group{Members: []int32{int32(j)}, Empty: true}, v.Values.Count)
		}
	}
	for i := range l.units {
		l.units[i].needs = l.needs(&l.units[i])
	}
}

// needs lists the controls that a unit depends on. It adds the variables that most of its members read, if they have
// fewer joint values than a friend who stood in for them would have choices.
func (l *lister) needs(u *unit) []int32 {
	const mostJoint = 4 // more would often be idle
	var common []int32
	readers, joint := map[int32]int{}, 1.0
	for _, member := range u.Members {
		for _, j := range structure.OfRole(l.reads(l.model.Variables[member].Next...), expr.State) {
			if readers[j]++; readers[j] == len(u.Members)/2+1 && !slices.Contains(u.Members, j) {
				common, joint = append(common, l.unitOf[j]), joint*float64(l.units[l.unitOf[j]].values)
			}
		}
	}
	needs := structure.OfRole(u.reads, expr.Control)
	if joint <= float64(min(u.values-1, mostJoint)) {
		for _, other := range common {
			needs = append(append(needs, other), structure.OfRole(l.units[other].reads, expr.Control)...)
		}
	}
	return needs
}

func (l *lister) listTerms() {
	m, ids := l.model, l.model.Rewards
	if l.settings.Horizon != infer.Infinite {
		ids = slices.Concat(ids, m.TerminalRewards)
	}
	l.charging = make([][]int32, len(m.Controls))
	ranges, idle := m.Exprs.Bounds(nil), m.Exprs.Bounds(&expr.Env{expr.Control: m.Noop()})
	for i, id := range ids {
		if ranges[id].False() {
			continue
		}
		t := term{id: id, span: ranges[id], reads: l.reads(id), terminal: i >= len(m.Rewards)}
		if t.cost = t.span.Hi <= 0 && idle[id].False(); t.cost {
			for _, c := range structure.OfRole(t.reads, expr.Control) {
				l.charging[c] = append(l.charging[c], int32(len(l.terms)))
			}
		}
		l.terms = append(l.terms, t)
	}
}

// laws lists the probabilities of some variables' next values.
func (src *Source) laws(variables []int32) (ids []expr.ID) {
	for _, j := range variables {
		ids = append(ids, src.model.Variables[j].Next...)
	}
	return ids
}

// holder returns the unit of any variable but a noise.
func (src *Source) holder(v expr.Var) int32 {
	if v.Role == expr.Control {
		return v.Index
	}
	return src.unitOf[v.Index]
}
