package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/wire"
)

// jobFlags are the fields of a job. The server checks their values.
type jobFlags struct {
	Horizon     *wire.Horizon      `group:"Problem" placeholder:"N" help:"The number of decisions, or \"infinite\" (default: the model's)."`
	Discount    *float64           `group:"Problem" placeholder:"X" help:"From 0 to 1 (default: the model's, or 1)."`
	Criterion   wire.Criterion     `group:"Problem" placeholder:"NAME" help:"{Criterion} (default: total, or that of a policy's job)."`
	Inference   wire.Inference     `group:"Problem" placeholder:"KIND" help:"{Inference} (default: the first)."`
	Lambda      *float64           `group:"Problem" placeholder:"X" help:"The scale of rewards. In planning, below 0 is risk-averse."`
	Temperature *float64           `group:"Problem" placeholder:"X" help:"For maxent (default 1)."`
	ActionPrior jsonFlag           `group:"Problem" placeholder:"JSON|FILE" help:"Weights by action or by pair, for maxent and marginal."`
	Rewards     jsonFlag           `group:"Problem" placeholder:"JSON|FILE" help:"Rewards by state and action, instead of the model's."`
	Weights     map[string]float64 `group:"Problem" placeholder:"FEATURE=X" mapsep:"," help:"Adds X times each feature to the reward, as in spend=-0.5,risk=-2."`
	Max         map[string]float64 `group:"Problem" placeholder:"FEATURE=X" mapsep:"," help:"The greatest expected total of each feature, as in spend=100."`
	Min         map[string]float64 `group:"Problem" placeholder:"FEATURE=X" mapsep:"," help:"The least expected total of each feature."`
	Tradeoff    string             `group:"Problem" placeholder:"FEATURE" help:"Adds the table tradeoff: the most that can be earned at each total of this feature."`

	Method          wire.Method `group:"Solver" placeholder:"NAME" help:"For factored models: {Method} (default: the first)."`
	Tolerance       *float64    `group:"Solver" placeholder:"X" help:"The largest error in V (default: 1e-6, or a millionth of a value below 1 in size)."`
	TimeLimitMs     *float64    `group:"Solver" placeholder:"MS" help:"The budget (default: none, but 5000 for mmap and approximate methods)."`
	StepTimeLimitMs *float64    `group:"Solver" placeholder:"MS" help:"An online planner's budget for each decision."`
	MaxIterations   *int        `group:"Solver" placeholder:"N" help:"The most sweeps of an iterative method."`
	Lookahead       *int        `group:"Solver" placeholder:"N" help:"Steps that an approximate method looks ahead."`
	Epsilon         *float64    `group:"Solver" placeholder:"X" help:"For vbp: where annealing ends (default 0.01)."`
	Damping         *float64    `group:"Solver" placeholder:"X" help:"For vbp: the step towards a new message."`
	ClusterSize     *int        `group:"Solver" placeholder:"N" help:"The most joint values of a cluster of variables."`
	Episodes        *int        `group:"Solver" placeholder:"N" help:"Episodes to simulate."`
	Record          bool        `group:"Solver" help:"Keep a simulation's steps, as the table episodes."`
	Seed            *uint64     `group:"Solver" placeholder:"N" help:"The random seed."`
	Confidence      *float64    `group:"Solver" placeholder:"X" help:"Of the interval that a log gives (default 0.95)."`
	WarmStart       string      `group:"Solver" placeholder:"JOB" help:"On a server: an earlier job whose values to start from."`

	Label map[string]string `group:"Output" placeholder:"KEY=VALUE" mapsep:"none" help:"A label of your own for the job. It may be repeated."`
}

func (f *jobFlags) request() (wire.JobRequest, error) {
	numbers := []*float64{f.Discount, f.Lambda, f.Temperature, f.Tolerance, f.TimeLimitMs, f.StepTimeLimitMs, f.Epsilon, f.Damping, f.Confidence}
	for _, w := range slices.Concat(slices.Collect(maps.Values(f.Weights)), slices.Collect(maps.Values(f.Max)), slices.Collect(maps.Values(f.Min))) {
		numbers = append(numbers, &w)
	}
	for _, x := range numbers {
		if x != nil && (math.IsNaN(*x) || math.IsInf(*x, 0)) {
			return wire.JobRequest{}, usagef("a flag's number must be finite, not %v", *x)
		}
	}
	return wire.JobRequest{
		Horizon: f.Horizon, Discount: f.Discount, Criterion: f.Criterion, Inference: f.Inference, Lambda: f.Lambda,
		Temperature: f.Temperature, ActionPrior: f.ActionPrior.value, Rewards: f.Rewards.value, Weights: f.Weights,
		Constraints: f.constraints(), Tradeoff: f.Tradeoff,
		Method: f.Method, Tolerance: f.Tolerance, TimeLimitMs: f.TimeLimitMs, StepTimeLimitMs: f.StepTimeLimitMs,
		MaxIterations: f.MaxIterations, Lookahead: f.Lookahead, Epsilon: f.Epsilon, Damping: f.Damping,
		ClusterSize: f.ClusterSize, Episodes: f.Episodes, Seed: f.Seed, WarmStart: f.WarmStart, Confidence: f.Confidence,
		Labels: f.Label,
	}, nil
}

func (f *jobFlags) constraints() map[string]wire.Constraint {
	bounds := map[string]wire.Constraint{}
	for name, most := range f.Max {
		bounds[name] = wire.Constraint{Max: &most}
	}
	for name, least := range f.Min {
		bounds[name] = wire.Constraint{Min: &least, Max: bounds[name].Max}
	}
	return bounds
}

// jsonFlag is JSON that is given in place or in a file, or a list of numbers between commas.
type jsonFlag struct {
	value any
	path  string // of its file, if it has one
}

// bareInfinity matches the infinities that Python writes, and strings so as to pass over them.
var bareInfinity = lazy.Regexp(`"(?:[^"\\]|\\.)*"|-?Infinity`)

func (f *jsonFlag) UnmarshalText(text []byte) error {
	if !isInlineJSON(string(text)) {
		list := []byte("[" + string(text) + "]")
		file, err := readText(string(text))
		switch {
		case err == nil:
			f.path, text = string(text), file
		case errors.Is(err, os.ErrNotExist) && json.Valid(list):
			text = list
		default:
			return err
		}
	}
	if bytes.Contains(text, []byte("Infinity")) {
		text = bareInfinity().ReplaceAllFunc(text, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return fmt.Appendf(nil, `"%s"`, match)
		})
	}
	var value json.RawMessage
	if err := json.Unmarshal(text, &value); err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	f.value = value
	return nil
}

func readText(path string) ([]byte, error) {
	file, err := os.ReadFile(path)
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return text, err
}

func isInlineJSON(text string) bool { return strings.IndexAny(strings.TrimSpace(text), "[{") == 0 }
