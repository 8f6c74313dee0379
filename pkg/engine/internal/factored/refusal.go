package factored

import (
	"context"
	"regexp"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/task"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// advising returns the task, with the setting to change added to each refusal for size. The solvers know only the size.
func advising(t task.On[*mdp.Factored]) task.On[*mdp.Factored] {
	check, run := t.Check, t.Run
	t.Check = func(m *mdp.Factored, s *infer.Settings) error { return advise(m, s, check(m, s)) }
	t.Run = func(ctx context.Context, m *mdp.Factored, s *infer.Settings) (infer.Solution, error) {
		sol, err := run(ctx, m, s)
		return sol, advise(m, s, err)
	}
	return t
}

// namesSetting matches a refusal that needs no advice, since it begins with the setting at fault.
var namesSetting = regexp.MustCompile(`^\w+: `)

func advise(m *mdp.Factored, s *infer.Settings, err error) error {
	if !tooLarge(err) || namesSetting.MatchString(err.Error()) {
		return err
	}
	const unfit = "the model is too large to solve exactly"
	asExact := *s
	asExact.Method = infer.Exact
	switch suits, _ := suitsGrid(m, &asExact); {
	case s.Method == infer.Auto && suits:
		return mdp.TooLargef("method: give exact, which may take more memory and time than auto (%v)", err)
	case s.Task == infer.Fit:
		return mdp.TooLargef("task: %s (%v), and no approximate method can fit", unfit, err)
	case s.UsesFeatures():
		return mdp.TooLargef("%s: %s (%v), and no approximate method takes this setting", featureSetting(s), unfit, err)
	case s.Task == infer.Evaluate:
		return mdp.TooLargef("task: the model is too large to evaluate exactly (%v); simulate the policy instead", err)
	case s.Method != infer.Auto && s.Method != infer.Exact:
		return err
	case approximation(m, s) == nil:
		return mdp.TooLargef("lambda: %s (%v), and no approximate method takes a lambda other than 0 with a discount below 1", unfit, err)
	case s.Method == infer.Exact:
		return mdp.TooLargef("method: %s (%v); give auto, which approximates", unfit, err)
	}
	return err
}

// featureSetting names a setting by which a job uses features.
func featureSetting(s *infer.Settings) string {
	switch {
	case len(s.Constraints) > 0:
		return "constraints"
	case s.Tradeoff != "":
		return "tradeoff"
	}
	return "weights"
}
