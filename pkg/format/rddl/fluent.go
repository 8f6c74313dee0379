package rddl

import (
	"slices"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// The kinds of fluent, as they are written.
const (
	nonFluent     = "non-fluent"
	stateFluent   = "state-fluent"
	actionFluent  = "action-fluent"
	intermFluent  = "interm-fluent"
	derivedFluent = "derived-fluent"
)

// fluent is a declared pvariable. The parser fills the first group of fields, and check the second.
type fluent struct {
	name, kind, typeName token
	paramNames           []token
	defaultNode          *node

	params     []*valueType
	typ        *valueType // nil for bool, int and real
	count      int        // of ground fluents, which are numbered with the last parameter running fastest
	first      int        // the model's variable or control for ground fluent 0
	usual      float64    // the default
	hasDefault bool
	given      map[int]float64 // what the instance assigns
	cpf        *node           // its parameters are the first slots
	slots      int             // that the cpf needs
}

func (f *fluent) isBool() bool { return f.typeName.text == "bool" }
func (f *fluent) isInt() bool  { return f.typeName.text == "int" }

// arguments fills into with the arguments of ground fluent at.
func (f *fluent) arguments(at int, into []int) {
	for i, t := range slices.Backward(f.params) {
		into[i], at = at%len(t.members), at/len(t.members)
	}
}

// groundName returns a name such as robot-at(x1,y2).
func (f *fluent) groundName(at int) string {
	if len(f.params) == 0 {
		return f.name.text
	}
	args, names := make([]int, len(f.params)), make([]string, len(f.params))
	f.arguments(at, args)
	for i, t := range f.params {
		names[i] = t.members[args[i]]
	}
	return f.name.text + "(" + strings.Join(names, ",") + ")"
}

// valueAt returns the value of a non-fluent, or the initial value of a state fluent.
func (f *fluent) valueAt(at int) float64 {
	if x, ok := f.given[at]; ok {
		return x
	}
	if !f.hasDefault {
		f.name.failf("%s has no default, and the instance gives it no value", f.groundName(at))
	}
	return f.usual
}

// variable returns the model's variable or control for a ground state or action fluent.
func (f *fluent) variable(at int) expr.Var {
	if f.kind.text == actionFluent {
		return expr.Var{Role: expr.Control, Index: int32(f.first + at)}
	}
	return expr.Var{Role: expr.State, Index: int32(f.first + at)}
}

// labels names the values of a ground fluent whose span is s.
func (f *fluent) labels(s span) mdp.Labels {
	if f.typ != nil {
		if f.typ.labels.Count == 0 {
			f.typ.labels, _ = mdp.Named(f.typ.members) // check has refused repeats
		}
		return f.typ.labels
	}
	labels := mdp.Labels{Count: s.size()}
	for x := s.lo; s.lo != 0 && x <= s.hi; x++ {
		labels.IDs = append(labels.IDs, int64(x))
	}
	return labels
}
