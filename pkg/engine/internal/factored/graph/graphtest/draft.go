package graphtest

import (
	"fmt"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Draft is a model under construction.
type Draft struct {
	*expr.Builder
	Model mdp.Factored
}

// NewDraft returns a model with nothing in it, whose actions may move so many controls.
func NewDraft(maxChanged int) *Draft {
	return &Draft{expr.NewBuilder(), mdp.Factored{MaxChanged: maxChanged, Fluents: true}}
}

// Variable adds a state variable, whose Next is yet to be set, and returns its value.
func (d *Draft) Variable(size int, initial int32) expr.ID {
	j := len(d.Model.Variables)
	d.Model.Variables = append(d.Model.Variables, mdp.Variable{Name: fmt.Sprint("x", j), Values: mdp.Labels{Count: size}, Initial: initial})
	return d.Read(expr.Var{Role: expr.State, Index: int32(j)}, size)
}

// Control adds a control and returns its value.
func (d *Draft) Control(size int, usual int32) expr.ID {
	i := len(d.Model.Controls)
	d.Model.Controls = append(d.Model.Controls, mdp.Control{Name: fmt.Sprint("a", i), Values: mdp.Labels{Count: size}, Default: usual})
	return d.Read(expr.Var{Role: expr.Control, Index: int32(i)}, size)
}

// Noise adds a noise and returns its value.
func (d *Draft) Noise(chances []expr.ID) expr.ID {
	k := len(d.Model.Noises)
	d.Model.Noises = append(d.Model.Noises, mdp.Noise{Name: fmt.Sprint("n", k), Prob: chances})
	return d.Read(expr.Var{Role: expr.Noise, Index: int32(k)}, len(chances))
}

// Coin returns the chances of 0 and of 1.
func (d *Draft) Coin(p expr.ID) []expr.ID { return []expr.ID{d.Complement(p), p} }

// Build finishes the model.
func (d *Draft) Build(tb testing.TB) *mdp.Factored {
	tb.Helper()
	d.Model.Exprs = d.Graph()
	m, err := mdp.NewFactored(d.Model)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

// Errand pays once, for the last of three steps that can each wait, and less while a lamp flickers on. It also returns a state
// before each step. Action 1 takes that.
func Errand(tb testing.TB) (*mdp.Factored, []mdp.State) {
	tb.Helper()
	d := NewDraft(1)
	taken := []expr.ID{d.Const(1), d.Variable(2, 0), d.Variable(2, 0), d.Variable(2, 0)}
	lamp, step := d.Variable(2, 0), d.Control(2, 0)
	for j, own := range taken[1:] {
		d.Model.Variables[j].Next = d.Coin(d.Add(own, d.Mul(d.Complement(own), taken[j], step)))
	}
	d.Model.Variables[3].Next = d.Coin(d.Const(0.5))
	d.Model.Rewards = []expr.ID{d.Mul(taken[2], d.Complement(taken[3]), step), d.Mul(d.Const(-0.01), lamp)}
	return d.Build(tb), []mdp.State{{0, 0, 0, 0}, {1, 0, 0, 1}, {1, 1, 0, 0}}
}
