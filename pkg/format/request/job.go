// Package request reads the bodies of jobs and of queries. Every fault in one is an [mdp.InputError].
package request

import (
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format"
	"github.com/inferplan/inferplan/pkg/format/internal/input"
	"github.com/inferplan/inferplan/pkg/format/internal/model"
	"github.com/inferplan/inferplan/pkg/format/internal/parse"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// Job is the body of a job. The fields that name states or actions wait for [Job.Request].
type Job struct {
	ModelID     string
	Model       mdp.Model // if it was given inline
	WarmStart   string    // the id of the job to start from
	PolicyJob   string    // the id of the job whose policy to follow
	ObservedLog string    // the id of the log whose choices to fit
	Labels      map[string]string

	request   infer.Request
	fields    map[string][]byte
	order     []string
	maxMemory int64
}

// ReadJob reads a job, which must have either a model_id or a model. The options' Query is not used.
func ReadJob(body io.Reader, o format.ReadOptions) (*Job, error) {
	l := input.NewLimits(o)
	r, err := l.Open(body, o)
	if err != nil {
		return nil, l.Explain(err)
	}
	job, err := readJob(input.OpenJSON(r), l)
	if err != nil {
		return nil, l.Explain(err)
	}
	if (job.Model == nil) == (job.ModelID == "") {
		return nil, mdp.Invalidf("a job needs either model_id or model")
	}
	return job, nil
}

// ParseJob reads a job that need not name its model, such as what [Job.JSON] returned.
func ParseJob(data []byte) (*Job, error) {
	return readJob(text.JSONOf(data), input.NewLimits(format.ReadOptions{}))
}

func readJob(j *text.JSON, l *input.Limits) (*Job, error) {
	job := &Job{fields: map[string][]byte{}, maxMemory: l.MaxMemory}
	var inline *model.Document
	settings := job.settings()
	fields := []parse.FieldReader{parse.Field("model", func(j *text.JSON) {
		inline = model.NewDocument(l)
		inline.ReadObject(j)
	})}
	for _, f := range slices.Concat(settings, []parse.FieldReader{{Name: "action_prior"}, {Name: "rewards"}}) {
		fields = append(fields, parse.Field(f.Name, func(j *text.JSON) {
			job.fields[f.Name], job.order = parse.Copy(j, l), append(job.order, f.Name)
		}))
	}
	parse.Object(j, 0, fields...)
	err := j.End("")
	if err == nil {
		err = parse.Fields(job.fields, settings...)
	}
	if err == nil && inline != nil {
		job.Model, err = inline.Build()
	}
	if err != nil {
		return nil, err
	}
	return job, nil
}

// settings returns the readers of the fields that need no model. The engine checks how they combine;
// these refuse what it could not tell from a default.
func (job *Job) settings() []parse.FieldReader {
	r := &job.request
	return []parse.FieldReader{
		parse.Field("model_id", func(j *text.JSON) { job.ModelID = readID(j) }),
		parse.Field("task", func(j *text.JSON) { r.Task = readChoice(j, infer.Tasks) }),
		parse.Field("inference", func(j *text.JSON) { r.Inference = readChoice(j, infer.Kinds) }),
		parse.Field("criterion", func(j *text.JSON) { r.Criterion = readChoice(j, infer.Criteria) }),
		parse.Field("method", func(j *text.JSON) { r.Method = readChoice(j, infer.Methods) }),
		parse.Field("horizon", func(j *text.JSON) { r.Horizon = new(parse.Horizon(j)) }),
		parse.Field("discount", func(j *text.JSON) { r.Discount = new(parse.Discount(j)) }),
		parse.Field("lambda", func(j *text.JSON) { r.Lambda = new(j.Float()) }),
		parse.Field("temperature", func(j *text.JSON) { r.Temperature = new(j.Float()) }),
		parse.Field("tolerance", func(j *text.JSON) { r.Tolerance = readPositive(j) }),
		parse.Field("max_iterations", func(j *text.JSON) { r.MaxIterations = readLimit(j) }),
		parse.Field("time_limit_ms", func(j *text.JSON) { r.TimeLimit = readMilliseconds(j) }),
		parse.Field("seed", func(j *text.JSON) { r.Seed = readSeed(j) }),
		parse.Field("lookahead", func(j *text.JSON) { r.Lookahead = parse.Count(j, 1) }),
		parse.Field("epsilon", func(j *text.JSON) { r.Epsilon = readPositive(j) }),
		parse.Field("damping", func(j *text.JSON) { r.Damping = readPositive(j) }),
		parse.Field("cluster_size", func(j *text.JSON) { r.ClusterSize = parse.Count(j, 1) }),
		parse.Field("episodes", func(j *text.JSON) { r.Episodes = readLimit(j) }),
		parse.Field("step_time_limit_ms", func(j *text.JSON) { r.StepTimeLimit = readMilliseconds(j) }),
		parse.Field("weights", func(j *text.JSON) { r.Weights = byFeature(j, (*text.JSON).Float) }),
		parse.Field("constraints", func(j *text.JSON) { r.Constraints = byFeature(j, readConstraint) }),
		parse.Field("tradeoff", func(j *text.JSON) { r.Tradeoff = readID(j) }),
		parse.Field("confidence", func(j *text.JSON) { r.Confidence = readPositive(j) }),
		parse.Field("stderr", func(j *text.JSON) { r.Stderr = readChoice(j, infer.Stderrs) }),
		parse.Field("record", func(j *text.JSON) { r.Record = j.Bool() }),
		parse.Field("observations", job.readObservations),
		parse.Field("warm_start", job.readWarmStart),
		parse.Field("policy", job.readPolicy),
		parse.Field("labels", job.readLabels),
	}
}

// JSON returns the job as it was given, without an inline model, as standard JSON.
func (job *Job) JSON() []byte {
	return text.AppendObject(nil, len(job.order), func(dst []byte, i int) (string, []byte) {
		return job.order[i], append(dst, job.fields[job.order[i]]...)
	})
}

// readWarmStart takes a job's id, bare or as a policy names it.
func (job *Job) readWarmStart(j *text.JSON) {
	read := func(j *text.JSON) { job.WarmStart = readID(j) }
	if j.Peek() == '{' {
		parse.Object(j, 1, parse.Field("job_id", read))
	} else {
		read(j)
	}
}

// readPolicy reads all of a policy but its tables.
func (job *Job) readPolicy(j *text.JSON) {
	policy := &infer.Policy{}
	job.request.Policy = policy
	if j.Peek() != '{' {
		choice := readChoice(j, []string{"random", "noop"})
		policy.Random, policy.Noop = choice == "random", choice == "noop"
		return
	}
	sources := 0
	table := func(name string) parse.FieldReader {
		return parse.Field(name, func(j *text.JSON) { sources, job.fields["policy."+name] = sources+1, j.Copy(nil, math.MaxInt) })
	}
	parse.Object(j, 0,
		parse.Field("job_id", func(j *text.JSON) { sources, job.PolicyJob = sources+1, readID(j) }),
		parse.Field("posterior", func(j *text.JSON) { policy.Posterior = j.Bool() }),
		table("actions"), table("probabilities"), table("rule"),
	)
	if sources != 1 {
		j.Failf("give exactly one of job_id, actions, probabilities and rule")
	} else if policy.Posterior && job.PolicyJob == "" {
		j.Failf("posterior goes only with job_id")
	}
}

// Request returns what the job asks of a model. The caller fills in the Solutions that WarmStart and
// PolicyJob name.
func (job *Job) Request(m mdp.Model) (infer.Request, error) {
	r := job.request
	if r.Policy != nil {
		r.Policy = new(*r.Policy)
	}
	l := input.NewLimits(format.ReadOptions{MemoryLimit: job.maxMemory})
	states, actions := parse.SetsOf(m)
	byState := func(read func(*text.JSON)) func(*text.JSON) {
		if states.Labels == nil {
			return func(j *text.JSON) { j.Failf("a table by state needs a tabular model") }
		}
		return read
	}
	err := parse.Fields(job.fields,
		parse.Field("action_prior", func(j *text.JSON) {
			switch {
			case len(parse.Nesting(j)) > 1:
				byState(func(j *text.JSON) { r.ActionPrior = parse.Numbers(j, l, 1, states, actions) })(j)
			case actions.Labels != nil:
				r.ActionPrior = parse.Numbers(j, l, 1, actions)
			default:
				r.ActionPrior = parse.List(j, (*text.JSON).Float)
			}
		}),
		parse.Field("rewards", byState(func(j *text.JSON) { r.Rewards = readRewards(j, l, m.(*mdp.Tabular)) })),
		parse.Field("policy.probabilities", byState(func(j *text.JSON) { r.Policy.Probabilities = readPairs(j, l, 0, states, actions) })),
		parse.Field("policy.rule", func(j *text.JSON) { r.Policy.Rule = readRule(j, l, m) }),
		parse.Field("policy.actions", byState(func(j *text.JSON) { r.Policy.Actions = readPolicyActions(j, states, actions) })),
	)
	if err == nil {
		r.Observations, err = job.observations(m)
	}
	return r, err
}

// readRewards reads a job's rewards. A pair that an object leaves out pays 0, or stays barred.
func readRewards(j *text.JSON, l *input.Limits, m *mdp.Tabular) []float64 {
	states, actions := parse.SetsOf(m)
	rewards := readPairs(j, l, math.NaN(), states, actions)
	for _, cell := range m.Barred {
		// With steps it may be allowed at some, so the user must say what they mean.
		if !j.Failed() && len(m.Steps) == 0 && math.IsNaN(rewards[cell]) {
			rewards[cell] = math.Inf(-1)
		}
	}
	for cell, reward := range rewards {
		if math.IsNaN(reward) {
			rewards[cell] = 0
		}
	}
	return rewards
}

// readPolicyActions reads an action for each state. For a state that has ended it takes what act and
// any form of the action table give there.
func readPolicyActions(j *text.JSON, states, actions parse.Set) []int32 {
	chosen := slices.Repeat([]int32{-1}, states.Count)
	states.Each(j, func(s int) {
		if j.Peek() == 'n' && j.Word("null") {
			return
		}
		l := parse.ReadLabel(j)
		if a, err := actions.Find(l); err == nil {
			chosen[s] = int32(a)
		} else if l != (parse.Label{ID: -1}) && l != (parse.Label{ID: parse.NoID}) && l != (parse.Label{Named: true}) {
			j.Check(err)
		}
	})
	return chosen
}

func readChoice[S ~string](j *text.JSON, choices []S) S {
	choice := S(j.Text())
	if !slices.Contains(choices, choice) {
		j.Failf("%.80q is not one of %q", choice, choices)
	}
	return choice
}

// readID reads the id of a stored thing, or the name of a feature.
func readID(j *text.JSON) string {
	id := j.Text()
	if id == "" {
		j.Failf("it is empty")
	}
	return id
}

func readPositive(j *text.JSON) float64 {
	x := j.Float()
	if x <= 0 || math.IsInf(x, 1) {
		j.Failf("%v must be above 0 and finite", x)
	}
	return x
}

// readLimit reads a count from 1. If it has a ceiling, the engine states that.
func readLimit(j *text.JSON) int {
	n := j.Int()
	if n < 1 {
		j.Failf("%d must be at least 1", n)
	}
	return int(n)
}

func readMilliseconds(j *text.JSON) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return max(1, time.Duration(min(readPositive(j)*float64(time.Millisecond), float64(century))))
}

// readSeed reads any unsigned 64-bit integer.
func readSeed(j *text.JSON) uint64 {
	digits := j.Copy(nil, text.MaxToken)
	if seed, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
		return seed
	}
	seed, ok := text.Whole(digits, '.')
	if !ok || seed < 0 {
		j.Failf("expected a whole number from 0 to 2^64-1, found %s", text.Shorten(digits))
	}
	return uint64(seed)
}
