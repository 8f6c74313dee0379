package rddl_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/pkg/format/rddl"
)

// Random play all but never takes the same action thirty times running.
func TestProbabilitiesThatOnlyAPlanWouldBreak(t *testing.T) {
	for name, c := range map[string]struct {
		draw, rule      string
		horizon         int
		refusal, notice string
	}{
		"a probability":      {"Bernoulli(n / 29)", "true", 31, "line 3, column 9: in x, a probability is outside 0 to 1 at step 30", ""},
		"a rate":             {"Poisson(29 - n) > 0", "true", 31, "a rate is negative or not finite at step 30", ""},
		"after another draw": {"Bernoulli(n / 29 * Bernoulli(0.001))", "true", 31, "at step 30", ""},
		"past the horizon":   {"Bernoulli(n / 29)", "true", 30, "", "could not rule out"},
		"never both at once": {"Bernoulli((n + k) / 30)", "true", 99, "", ""},
		"by a barred action": {"Bernoulli(n / 30 + go / 100)", "go => n < 30", 99, "", ""},
		"by an allowed one":  {"Bernoulli(n / 30 + go / 100)", "true", 99, "at step 30", ""},
	} {
		m, err := rddl.Compile(fmt.Appendf(nil, `domain d { pvariables { n : {state-fluent, int, default = 0}; k : {state-fluent, int, default = 0};
			x : {state-fluent, bool, default = false}; go : {action-fluent, bool, default = false}; }; cpfs {
			x' = %s; n' = go * min[n + 1, 30]; k' = ~go * min[k + 1, 30]; }; reward = x; action-preconditions { %s; }; }`, c.draw, c.rule),
			fmt.Appendf(nil, "instance i { horizon = %d; discount = 1; }", c.horizon))
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v; want %q", name, err, c.refusal)
		} else if err == nil && ((m.Notices != nil) != (c.notice != "") || !strings.Contains(fmt.Sprint(m.Notices), c.notice)) {
			t.Errorf("%s: notices %q; want %q", name, m.Notices, c.notice)
		}
	}
}
