package factored_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph/graphtest"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// worn has machines that each wear by a draw of their own, or all by one, and so many repairs a step.
func worn(t *testing.T, machines, crew int, together bool) *mdp.Factored {
	d := graphtest.NewDraft(crew)
	var wear expr.ID
	for j := range machines {
		if j == 0 || !together {
			wear = d.Noise(d.Coin(d.Const(0.3)))
		}
		broken, fix := d.Variable(2, 0), d.Control(2, 0)
		d.Model.Variables[j].Next = d.Coin(d.And(d.Not(fix), d.Or(broken, wear)))
		d.Model.Rewards = append(d.Model.Rewards, d.Mul(d.Const(-1-float64(j)), broken))
	}
	d.Model.Features, d.Model.FeatureNames = []expr.ID{d.Model.Rewards[0]}, []string{"first"}
	return d.Build(t)
}

func TestARefusalForSizeNamesTheSettingToChange(t *testing.T) {
	small := infer.Options{MemoryLimit: 64 << 20}
	weighed := small
	weighed.Weights = map[string]float64{"first": 1}
	for _, c := range []struct {
		setting, cause string
		infer.Request
	}{
		{"method", "reachable states", infer.Request{Method: infer.Exact, Options: small}},
		{"method", "joint actions", infer.Request{Method: infer.Forward}},
		{"inference", "joint actions", infer.Request{Method: infer.VBP, Inference: infer.MaxEnt}},
		{"lambda", "joint actions", infer.Request{Method: infer.Forward, Lambda: new(-0.1)}},
		{"lambda", "discount below 1", infer.Request{Lambda: new(0.1), Discount: new(0.9), Options: small}},
		{"weights", "too large to solve exactly", infer.Request{Options: weighed}},
	} {
		c.Horizon = new(10)
		crew := 1
		if c.cause == "joint actions" {
			crew, c.TimeLimit = 4, quick.TimeLimit
		}
		_, err := engine.Run(t.Context(), worn(t, 40, crew, false), c.Request)
		refusal, ok := errors.AsType[*mdp.InputError](err)
		if text := fmt.Sprint(err); !ok || !refusal.TooLarge || !strings.HasPrefix(text, c.setting+": ") || !strings.Contains(text, c.cause) {
			t.Errorf("got %v, want a refusal of %s for %q", err, c.setting, c.cause)
		}
	}
}

func TestARefusalOfASettingDoesNotBlameTheModel(t *testing.T) {
	r := infer.Request{Method: infer.Exact, Inference: infer.MMAP, Horizon: new(infer.MaxPlan + 1)}
	if _, err := engine.Run(t.Context(), random(3, false), r); !strings.HasPrefix(fmt.Sprint(err), "horizon: ") {
		t.Errorf("got %v", err)
	}
}

func TestManyVariablesWithFewReachableStatesAreSolvedExactly(t *testing.T) {
	const machines = 40
	m := worn(t, machines, 1, true)
	r := run(t, m, infer.Request{Method: infer.Exact, Horizon: new(2), Options: infer.Options{MemoryLimit: 64 << 20}}).Result()
	if want := -0.3 * machines * (machines - 1) / 2; !r.Exact || *r.Lower > want+1e-9 || *r.Upper < want-1e-9 { // the dearest is spared
		t.Errorf("%v, want %v", *r.Value, want)
	}
}
