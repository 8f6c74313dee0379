package infer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Limits and defaults of a Request.
const (
	MaxHorizon  = 10_000_000
	MaxEpisodes = 1_000_000_000
	// MaxPlan bounds the length of a result's plan, and so the depth of a search over action sequences.
	MaxPlan = 100_000

	// DefaultTolerance is the error allowed in a value of size 1 or more, and the share of a smaller one.
	DefaultTolerance = 1e-6
	// DefaultTimeLimit is the budget of MMAP and of the approximate methods.
	DefaultTimeLimit = 5 * time.Second

	defaultMemoryLimit = 16 << 30
)

// Resolve checks what a request must satisfy on any kind of model, and fills in the defaults.
func (r Request) Resolve(m mdp.Model) (*Settings, error) {
	s := &Settings{
		Task: cmp.Or(r.Task, Solve), Inference: cmp.Or(r.Inference, r.Task.Traits().Inference, Planning), Method: cmp.Or(r.Method, Auto),
		Temperature: *cmp.Or(r.Temperature, new(1.0)), Options: r.Options,
	}
	// A policy is judged on the problem that it was made for, unless the request says otherwise.
	horizon, discount, criterion := m.About().Horizon, m.About().Discount, Total
	if r.Policy != nil && r.Policy.Solution != nil {
		made := r.Policy.Solution.Result()
		horizon, discount = &made.Horizon, &made.Discount
		if r.Weights == nil {
			s.Weights = made.Weights
		}
		if r.Horizon == nil && r.Discount == nil {
			criterion = cmp.Or(made.Criterion, Total)
		}
	}
	if s.Criterion = cmp.Or(r.Criterion, criterion); s.Criterion == Average {
		horizon, discount = nil, nil
	}
	s.Horizon, s.Discount = *cmp.Or(r.Horizon, horizon, new(Infinite)), *cmp.Or(r.Discount, discount, new(1.0))
	if s.needsPositiveLambda() {
		s.Lambda = 1
	}
	s.Lambda = *cmp.Or(r.Lambda, &s.Lambda)
	if s.Task == Compare && r.Temperature == nil && s.Lambda > 0 {
		s.Temperature = 1 / s.Lambda
	}
	s.Epsilon, s.Confidence = cmp.Or(s.Epsilon, 0.01), cmp.Or(s.Confidence, 0.95)
	s.Damping, s.Episodes = cmp.Or(s.Damping, 0.5), cmp.Or(s.Episodes, defaultEpisodes(m))
	s.MemoryLimit = cmp.Or(s.MemoryLimit, defaultMemoryLimit)

	for _, check := range []func() error{s.checkNames, s.checkNumbers, s.checkProblem, func() error { return s.checkUse(r) }} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	if m, factored := m.(*mdp.Factored); factored {
		if err := m.CheckState("horizon", m.Initial(), s.Horizon); err != nil {
			return nil, err
		}
	}
	if s.Horizon == Infinite && s.Discount == 1 {
		s.ActionPrior = rescaled(s.ActionPrior, m)
	}
	return s, nil
}

// rescaled returns a prior in which each row that sums to 1 but for rounding does so exactly. Over an endless episode
// the least excess or shortfall would add up to an infinite value.
func rescaled(prior []float64, m mdp.Model) []float64 {
	prior, width := slices.Clone(prior), len(prior)
	if m, tabular := m.(*mdp.Tabular); tabular {
		width = m.Actions.Count
	}
	for row := range slices.Chunk(prior, max(1, width)) {
		_, _ = mdp.Normalise(row) // any other row is left as it is
	}
	return prior
}

// defaultEpisodes is smaller where each decision may have to be planned.
func defaultEpisodes(m mdp.Model) int {
	if _, factored := m.(*mdp.Factored); factored {
		return 100
	}
	return 1000
}

func (s *Settings) needsPositiveLambda() bool {
	return s.Task.Traits().EveryKind || s.Task.Traits().Infers && s.Inference.Traits().dividesByLambda()
}

func (s *Settings) checkNames() error {
	return cmp.Or(oneOf("task", s.Task, Tasks), oneOf("inference", s.Inference, Kinds),
		oneOf("criterion", s.Criterion, Criteria), oneOf("method", s.Method, Methods), oneOf("stderr", cmp.Or(s.Stderr, Hessian), Stderrs))
}

func oneOf[T ~string](field string, value T, allowed []T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return mdp.Invalidf("%s: %q is not one of %s", field, value, join(allowed, ", "))
}

func join[T ~string](names []T, separator string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, separator)
}

func (s *Settings) checkNumbers() error {
	finite := func(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
	scale := func(x float64) bool { return math.Abs(x) >= 1e-100 && math.Abs(x) <= 1e100 }
	for _, number := range []struct {
		field string
		value any
		ok    bool
		want  string
	}{
		{"horizon", s.Horizon, s.Horizon >= Infinite && s.Horizon <= MaxHorizon, fmt.Sprintf(`from 0 to %d, or "infinite"`, MaxHorizon)},
		{"discount", s.Discount, s.Discount >= 0 && s.Discount <= 1, "from 0 to 1"},
		{"lambda", s.Lambda, s.Lambda > 0 || s.Task != Evaluate, "above 0 for evaluate, where it only scales the bounds and the value is always the expected return"},
		{"lambda", s.Lambda, s.Lambda > 0 || !s.needsPositiveLambda(), "above 0 for the marginals, map and compare"},
		{"lambda", s.Lambda, s.Lambda == 0 || scale(s.Lambda), "0, or from 1e-100 to 1e100 in size"},
		{"temperature", s.Temperature, s.Temperature > 0 && scale(s.Temperature), "above 0 (from 1e-100 to 1e100)"},
		{"tolerance", s.Tolerance, s.Tolerance >= 0 && finite(s.Tolerance), "above 0"},
		{"epsilon", s.Epsilon, s.Epsilon > 0 && s.Epsilon <= 1, "above 0 and at most 1"},
		{"confidence", s.Confidence, s.Confidence > 0 && s.Confidence < 1, "above 0 and below 1"},
		{"damping", s.Damping, s.Damping > 0 && s.Damping <= 1, "above 0 and at most 1"},
		{"episodes", s.Episodes, s.Episodes > 0 && s.Episodes <= MaxEpisodes, fmt.Sprint("from 1 to ", MaxEpisodes)},
		{"max_iterations", s.MaxIterations, s.MaxIterations >= 0, "above 0"},
		{"lookahead", s.Lookahead, s.Lookahead >= 0, "above 0"},
		{"cluster_size", s.ClusterSize, s.ClusterSize >= 0, "above 0"},
		{"time_limit_ms", s.TimeLimit.Milliseconds(), s.TimeLimit >= 0, "above 0"},
		{"step_time_limit_ms", s.StepTimeLimit.Milliseconds(), s.StepTimeLimit >= 0, "above 0"},
	} {
		if !number.ok {
			return mdp.Invalidf("%s: must be %s, not %v", number.field, number.want, number.value)
		}
	}
	return nil
}

// checkProblem refuses combinations that define no problem.
func (s *Settings) checkProblem() error {
	mmap := s.Task.Traits().Infers && s.Inference.Traits().OpenLoop
	switch {
	case s.Criterion == Average && s.Horizon != Infinite:
		return mdp.Invalidf("horizon: criterion average is for problems with no horizon")
	case s.Criterion == Average && s.Discount != 1:
		return mdp.Invalidf("discount: criterion average has no discount")
	case mmap && s.Horizon == Infinite:
		return mdp.Invalidf("horizon: mmap chooses a sequence of actions, so it needs a finite horizon")
	case mmap && s.Lambda != 0 && s.Discount < 1:
		return mdp.Invalidf("discount: mmap is not defined for a discount below 1 together with a lambda other than 0")
	}
	return nil
}

// checkUse refuses a field that would change the answer of another task or inference, but not of this one.
func (s *Settings) checkUse(r Request) error {
	judges := s.Task.Traits().TakesPolicy
	solves, traits := s.Task.Traits().Infers, s.Inference.Traits()
	switch {
	case judges && s.Policy == nil:
		return mdp.Invalidf(`policy: %s needs one, such as {"job_id": ...} or "random"`, s.Task)
	case !judges && s.Policy != nil:
		return mdp.Invalidf("policy: only the tasks evaluate and simulate take one, not %s", s.Task)
	case s.Task != Solve && len(s.Constraints) > 0:
		return mdp.Invalidf("constraints: only the task solve takes them, not %s", s.Task)
	case s.Task != Solve && s.Tradeoff != "":
		return mdp.Invalidf("tradeoff: only the task solve takes one, not %s", s.Task)
	case s.Task != Fit && (s.Observations != nil || cmp.Or(s.Stderr, Hessian) != Hessian):
		return mdp.Invalidf("observations and stderr are for the task fit, not %s", s.Task)
	case s.Task != Simulate && s.Record:
		return mdp.Invalidf("record: only the task simulate has episodes to record, not %s", s.Task)
	case judges && s.Policy.Posterior && s.Task != Evaluate:
		return mdp.Invalidf("policy: posterior is for the task evaluate")
	case solves && traits.Tempered && s.Lambda != 0:
		return mdp.Invalidf("lambda: %s takes a temperature instead", s.Inference)
	case solves && !traits.Tempered && r.Temperature != nil:
		takers := kindsWhere(func(t Traits) bool { return t.Tempered })
		return mdp.Invalidf("temperature: only inference %s takes one, not %s", join(takers, " or "), s.Inference)
	case solves && !traits.TakesPrior && s.ActionPrior != nil:
		takers := kindsWhere(func(t Traits) bool { return t.TakesPrior })
		return mdp.Invalidf("action_prior: only inference %s takes one, not %s", join(takers, " or "), s.Inference)
	}
	return nil
}
