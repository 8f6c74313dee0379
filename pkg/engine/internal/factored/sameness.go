package factored

import (
	"reflect"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// sameProcess reports whether two models start, move, pay and allow alike. Their headers and features may differ.
func sameProcess(a, b *mdp.Factored) bool {
	if a == b || a.Grid != nil || b.Grid != nil {
		return a == b || reflect.DeepEqual(a, b)
	}
	same := sameExpressions(a, b)
	return sameShape(a, b) && a.MaxChanged == b.MaxChanged && slices.Equal(a.Initial(), b.Initial()) && slices.Equal(a.Noop(), b.Noop()) &&
		slices.EqualFunc(a.Variables, b.Variables, func(x, y mdp.Variable) bool { return same(x.Next, y.Next) }) &&
		slices.EqualFunc(a.Noises, b.Noises, func(x, y mdp.Noise) bool { return same(x.Prob, y.Prob) }) &&
		same(a.Rewards, b.Rewards) && same(a.TerminalRewards, b.TerminalRewards) && same(a.Constraints, b.Constraints)
}

// hasFeatures reports whether a has each of the features of b, a model of the same process.
func hasFeatures(a, b *mdp.Factored) bool {
	same := sameExpressions(a, b)
	for i := range b.Features {
		k := slices.Index(a.FeatureNames, b.FeatureNames[i])
		if k < 0 || !same(a.Features[k:k+1], b.Features[i:i+1]) {
			return false
		}
	}
	return true
}

// sameExpressions compares a's expressions with b's, by building both in one graph.
func sameExpressions(a, b *mdp.Factored) func(ofA, ofB []expr.ID) bool {
	both := expr.NewBuilder()
	fromA, fromB := expr.NewRewriter(a.Exprs, both), expr.NewRewriter(b.Exprs, both)
	return func(ofA, ofB []expr.ID) bool { return slices.Equal(fromA.RewriteAll(ofA), fromB.RewriteAll(ofB)) }
}
