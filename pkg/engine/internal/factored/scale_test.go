package factored_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/engine/search"
)

// scaled returns m with every reward multiplied by scale.
func scaled(m *mdp.Factored, scale float64) *mdp.Factored {
	b, own := expr.NewBuilder(), *m
	copier := expr.NewRewriter(m.Exprs, b)
	times := func(terms []expr.ID) (products []expr.ID) {
		for _, term := range copier.RewriteAll(terms) {
			products = append(products, b.Mul(b.Const(scale), term))
		}
		return products
	}
	own.Exprs, own.Variables, own.Noises = b.Graph(), slices.Clone(m.Variables), slices.Clone(m.Noises)
	own.Rewards, own.TerminalRewards, own.Constraints = times(m.Rewards), times(m.TerminalRewards), copier.RewriteAll(m.Constraints)
	for j := range own.Variables {
		own.Variables[j].Next = copier.RewriteAll(m.Variables[j].Next)
	}
	for n := range own.Noises {
		own.Noises[n].Prob = copier.RewriteAll(m.Noises[n].Prob)
	}
	return &own
}

// atScale returns r with its λ or temperature in step with rewards at that scale.
func atScale(r infer.Request, scale float64) infer.Request {
	switch traits := r.Inference.Traits(); {
	case traits.Tempered:
		r.Temperature = new(scale)
	case r.Lambda != nil || traits.Soft || traits.BestOutcome:
		r.Lambda = new(*cmp.Or(r.Lambda, new(1.0)) / scale)
	}
	return r
}

func firstAction(t *testing.T, sol infer.Solution) int {
	t.Helper()
	policy, err := sol.Table(t.Context(), "policy", infer.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	return floats.MaxIdx(policy.Data)
}

func TestScalingTheRewardsScalesTheValueAndKeepsTheAction(t *testing.T) {
	requests := slices.Clone(approximations[:len(approximations)-1]) // search has a test of its own
	for i := range requests {
		requests[i].ClusterSize, requests[i].MaxIterations, requests[i].Episodes = 1, 200, 1 // too few to stand in for the value
	}
	for _, kind := range infer.Kinds {
		requests = append(requests, infer.Request{Inference: kind})
		if kind != infer.MMAP {
			requests = append(requests, infer.Request{Inference: kind, Horizon: new(500), Discount: new(0.9)})
		}
	}
	m := random(3, true)
	for _, r := range requests {
		want := run(t, m, r)
		for _, scale := range []float64{1e-8, 1e8} {
			got := run(t, scaled(m, scale), atScale(r, scale))
			for _, pair := range [][2]float64{{*got.Result().Value, *want.Result().Value}, {*got.Result().Upper, *want.Result().Upper}} {
				if math.Abs(pair[0]/scale/pair[1]-1) > 1e-5 {
					t.Errorf("%s %s at scale %v: %v, and unscaled %v", r.Method, r.Inference, scale, pair[0], pair[1])
				}
			}
			if firstAction(t, got) != firstAction(t, want) {
				t.Errorf("%s %s takes another action at scale %v", r.Method, r.Inference, scale)
			}
		}
	}
}

func TestSearchLearnsAtAnyScale(t *testing.T) {
	m := random(3, false)
	truth, actions := brute(m, infer.Request{}), []mdp.Action{{0}, {1}, {2}}
	for _, scale := range []float64{1e-8, 1, 1e8, 1e14, 1e25, 1e100} {
		p, err := search.New(t.Context(), scaled(m, scale), truth.Settings)
		if err != nil {
			t.Fatal(err)
		}
		p.Learn(t.Context(), search.Budget{Work: 3e7})
		for a, q := range p.FirstValues(actions) {
			if want := truth.Q(0, m.Initial(), a); math.Abs(q/scale-want) > 0.25 {
				t.Errorf("scale %v: Q of action %d is %v, want about %v", scale, a, q/scale, want)
			}
		}
	}
}

// lottery pays the prize, once, in the step after a draw of the given chance.
func lottery(t *testing.T, chance, prize float64) *mdp.Factored {
	m, err := mdp.FromTables(mdp.Tables{
		Actions: mdp.Labels{Count: 1},
		Variables: []mdp.TableVariable{{
			Name: "x", Values: mdp.Labels{Count: 3}, Transition: mdp.Array{Shape: []int{3, 1, 3}, Data: []float64{0, chance, 1 - chance, 0, 0, 1, 0, 0, 1}}, Parents: []string{"x"},
		}},
		Rewards: []mdp.TableTerm{{Parents: []string{"x"}, Table: mdp.Array{Shape: []int{3}, Data: []float64{0, prize, 0}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestARareGoalKeepsItsDigits(t *testing.T) {
	for _, lambda := range []float64{0, 1, -3} {
		want := 1e-12
		if lambda != 0 {
			want = math.Log1p(1e-12*math.Expm1(lambda)) / lambda
		}
		if got := *run(t, lottery(t, 1e-12, 1), infer.Request{Lambda: &lambda, Horizon: new(50)}).Result().Value; math.Abs(got/want-1) > 1e-7 {
			t.Errorf("λ %v: value %v, want %v", lambda, got, want)
		}
	}
}

func TestTheUpperBoundHoldsForARareRewardOnTheNextState(t *testing.T) {
	for _, chance := range []float64{1e-12, 3e-12, 7e-13, 1e-15, 1e-18} {
		d := graphtest.NewDraft(1)
		d.Variable(2, 0)
		d.Control(2, 0)
		d.Model.Variables[0].Next = d.Coin(d.Const(chance))
		d.Model.Rewards = []expr.ID{d.Read(expr.Var{Role: expr.Next}, 2)}
		m := d.Build(t)
		if got := *run(t, m, infer.Request{Method: infer.Concave, Horizon: new(1), Options: quick}).Result().Upper; got < chance || got > chance+1e-13 {
			t.Errorf("upper is %v, and the optimum %v", got, chance)
		}
		for _, method := range []infer.Method{infer.VBP, infer.Forward} {
			if got := *run(t, m, infer.Request{Method: method, Horizon: new(1), Options: quick}).Result().Value; math.Abs(got/chance-1) > 1e-6 {
				t.Errorf("%s: value %v, want %v", method, got, chance)
			}
		}
	}
}
