package rddl

import (
	"math"

	"github.com/inferplan/inferplan/pkg/engine/expr"
)

// operator is a deterministic operator or function. It has either build, or fold if the expression
// graph cannot hold it and its argument has to be constant.
type operator struct {
	arity  int
	direct expr.Op // the operation that it is, if it is just one
	build  func(b *expr.Builder, x []expr.ID) expr.ID
	fold   func(float64) float64
}

const anyArity = -1

var operators = map[string]operator{
	"+":   direct(expr.Add, anyArity),
	"*":   direct(expr.Mul, anyArity),
	"^":   direct(expr.And, anyArity),
	"|":   direct(expr.Or, anyArity),
	"/":   direct(expr.Div, 2),
	"~":   direct(expr.Not, 1),
	"==":  direct(expr.Equal, 2),
	"<":   direct(expr.Less, 2),
	"-":   unary((*expr.Builder).Neg),
	"~=":  binary(func(b *expr.Builder, x, y expr.ID) expr.ID { return b.Not(b.Equal(x, y)) }),
	">":   binary(func(b *expr.Builder, x, y expr.ID) expr.ID { return b.Less(y, x) }),
	"<=":  binary(func(b *expr.Builder, x, y expr.ID) expr.ID { return b.Not(b.Less(y, x)) }),
	">=":  binary(func(b *expr.Builder, x, y expr.ID) expr.ID { return b.Not(b.Less(x, y)) }),
	"=>":  binary(func(b *expr.Builder, x, y expr.ID) expr.ID { return b.Or(b.Not(x), y) }),
	"<=>": binary(func(b *expr.Builder, x, y expr.ID) expr.ID { return b.Equal(b.Truth(x), b.Truth(y)) }),

	"KronDelta":  unary(func(_ *expr.Builder, x expr.ID) expr.ID { return x }),
	"DiracDelta": unary(func(_ *expr.Builder, x expr.ID) expr.ID { return x }),

	"min":   direct(expr.Min, anyArity),
	"max":   direct(expr.Max, anyArity),
	"exp":   direct(expr.Exp, 1),
	"ln":    direct(expr.Log, 1),
	"pow":   direct(expr.Pow, 2),
	"floor": direct(expr.Floor, 1),
	"ceil":  unary(func(b *expr.Builder, x expr.ID) expr.ID { return b.Neg(b.Apply(expr.Floor, b.Neg(x))) }),
	"round": unary(roundToEven),
	"abs":   unary(func(b *expr.Builder, x expr.ID) expr.ID { return b.Apply(expr.Max, x, b.Neg(x), expr.Zero) }),
	"sgn":   unary(func(b *expr.Builder, x expr.ID) expr.ID { return b.Sub(b.Less(expr.Zero, x), b.Less(x, expr.Zero)) }),
	"sqrt":  unary(squareRoot),
	"div":   binary(quotient),
	"mod":   binary(remainder),
	"fmod":  binary(remainder),
	"log": binary(func(b *expr.Builder, x, base expr.ID) expr.ID {
		return b.Apply(expr.Div, b.Apply(expr.Log, x), b.Apply(expr.Log, base))
	}),
	"hypot": binary(func(b *expr.Builder, x, y expr.ID) expr.ID { return squareRoot(b, b.Add(b.Mul(x, x), b.Mul(y, y))) }),
	"tanh": unary(func(b *expr.Builder, x expr.ID) expr.ID { // 1 - 2/(e^2x + 1)
		two := b.Const(2)
		return b.Sub(expr.One, b.Apply(expr.Div, two, b.Add(b.Apply(expr.Exp, b.Mul(two, x)), expr.One)))
	}),

	"sin": folded(math.Sin), "cos": folded(math.Cos), "tan": folded(math.Tan),
	"asin": folded(math.Asin), "acos": folded(math.Acos), "atan": folded(math.Atan),
	"sinh": folded(math.Sinh), "cosh": folded(math.Cosh), "gamma": folded(math.Gamma),
}

// aggregates gives the operation of each aggregate over numbers.
var aggregates = map[string]expr.Op{
	"sum": expr.Add, "avg": expr.Add, "prod": expr.Mul, "forall": expr.And, "exists": expr.Or,
	"min": expr.Min, "minimum": expr.Min, "max": expr.Max, "maximum": expr.Max,
}

// selections are the aggregates that give the member at which an operation finds its result.
var selections = map[string]expr.Op{"argmin": expr.Min, "argmax": expr.Max}

// isDiscrete reports whether name is one of the distributions over the members of a type.
func isDiscrete(name string) bool { return name == "Discrete" || name == "UnnormDiscrete" }

// draws gives the arity of each distribution that is written like a function.
var draws = map[string]int{"Bernoulli": 1, "Binomial": 2}

// unsupportedDraws says what is wrong with each of the other distributions.
var unsupportedDraws = map[string]string{
	"Normal": continuous, "Uniform": continuous, "Exponential": continuous, "Weibull": continuous,
	"Gamma": continuous, "Beta": continuous, "Pareto": continuous, "Student": continuous,
	"Gumbel": continuous, "Laplace": continuous, "Cauchy": continuous, "Gompertz": continuous,
	"ChiSquare": continuous, "Kumaraswamy": continuous, "Dirichlet": continuous,
	"MultivariateNormal": continuous, "MultivariateStudent": continuous,
	"Poisson": unbounded, "Geometric": unbounded, "NegativeBinomial": unbounded,
	"Multinomial": "draws a vector, which is not supported",
}

const (
	continuous = "is continuous, and continuous models are not supported"
	unbounded  = "has infinitely many values, and only finite models are supported"
)

func direct(op expr.Op, arity int) operator {
	return operator{arity: arity, direct: op, build: func(b *expr.Builder, x []expr.ID) expr.ID { return b.Apply(op, x...) }}
}

func unary(f func(*expr.Builder, expr.ID) expr.ID) operator {
	return operator{arity: 1, build: func(b *expr.Builder, x []expr.ID) expr.ID { return f(b, x[0]) }}
}

func binary(f func(b *expr.Builder, x, y expr.ID) expr.ID) operator {
	return operator{arity: 2, build: func(b *expr.Builder, x []expr.ID) expr.ID { return f(b, x[0], x[1]) }}
}

func folded(f func(float64) float64) operator { return operator{arity: 1, fold: f} }

func squareRoot(b *expr.Builder, x expr.ID) expr.ID { return b.Apply(expr.Pow, x, b.Const(0.5)) }

func quotient(b *expr.Builder, x, y expr.ID) expr.ID {
	return b.Apply(expr.Floor, b.Apply(expr.Div, x, y))
}

// remainder has the sign of y. Among integers it states its range, which intervals would not find.
func remainder(b *expr.Builder, x, y expr.ID) expr.ID {
	r := b.Sub(x, b.Mul(y, quotient(b, x, y)))
	if by := b.Range(y); b.Range(r).Whole && by.Lo > 0 {
		return clamp(b, r, 0, by.Hi-1)
	}
	return r
}

func clamp(b *expr.Builder, x expr.ID, lo, hi float64) expr.ID {
	return b.Apply(expr.Min, b.Apply(expr.Max, x, b.Const(lo)), b.Const(hi))
}

func roundToEven(b *expr.Builder, x expr.ID) expr.ID {
	raised := b.Add(x, b.Const(0.5))
	up := b.Apply(expr.Floor, raised)
	return b.Sub(up, b.And(b.Equal(up, raised), remainder(b, up, b.Const(2))))
}
