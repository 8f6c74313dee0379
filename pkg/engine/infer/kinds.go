package infer

import "slices"

// Kind is a kind of inference.
type Kind string

// The kinds of inference.
const (
	Planning        Kind = "planning"
	MaxEnt          Kind = "maxent"
	Marginal        Kind = "marginal"
	MarginalUniform Kind = "marginal-uniform"
	MAP             Kind = "map"
	MMAP            Kind = "mmap"
)

// Traits define a kind by how it differs from planning, which takes the best action in each state and
// reduces its outcomes by (1/λ) log Σ p e^(λx). Checks, defaults and the backup all follow from them.
type Traits struct {
	Soft         bool // it sums over the actions, at temperature 1/λ, instead of taking the best
	Tempered     bool // it takes plain means of the outcomes, and a temperature instead of λ
	TakesPrior   bool // the request may weigh the actions
	UniformPrior bool // each action weighs 1 over their number
	BestOutcome  bool // it takes the outcome with the greatest x + (log p)/λ
	OpenLoop     bool // it fixes every action before any outcome is seen
}

// definitions lists the default first. A comparison runs them in this order, and an open loop uses all the
// time that is left.
var definitions = []struct {
	Kind
	Traits
}{
	{Planning, Traits{}},
	{MaxEnt, Traits{Soft: true, Tempered: true, TakesPrior: true}},
	{Marginal, Traits{Soft: true, TakesPrior: true}},
	{MarginalUniform, Traits{Soft: true, UniformPrior: true}},
	{MAP, Traits{BestOutcome: true}},
	{MMAP, Traits{OpenLoop: true}},
}

// Kinds lists every kind, the default first.
var Kinds = kindsWhere(func(Traits) bool { return true })

func kindsWhere(holds func(Traits) bool) (kinds []Kind) {
	for _, d := range definitions {
		if holds(d.Traits) {
			kinds = append(kinds, d.Kind)
		}
	}
	return kinds
}

// Traits returns k's definition.
func (k Kind) Traits() Traits { return definitions[max(0, slices.Index(Kinds, k))].Traits }

// dividesByLambda reports whether the kind has no meaning at λ = 0.
func (t Traits) dividesByLambda() bool { return t.Soft && !t.Tempered || t.BestOutcome }
