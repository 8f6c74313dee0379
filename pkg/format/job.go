package format

import (
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// Job is the body of a job. The fields that name states or actions wait for [Job.Request].
type Job struct {
	ModelID   string
	Model     mdp.Model // if it was given inline
	WarmStart string    // the id of the job to start from
	PolicyJob string    // the id of the job whose policy to follow

	request   infer.Request
	fields    map[string][]byte
	order     []string
	maxMemory int64
}

// ReadJob reads a job, which must have either a model_id or a model. The options' Query is not used.
func ReadJob(body io.Reader, o ReadOptions) (*Job, error) {
	l := newLimits(o)
	r, err := l.open(body, o)
	if err != nil {
		return nil, l.explain(err)
	}
	job, err := readJob(openJSON(r), l)
	if err != nil {
		return nil, l.explain(err)
	}
	if (job.Model == nil) == (job.ModelID == "") {
		return nil, mdp.Invalidf("a job needs either model_id or model")
	}
	return job, nil
}

// ParseJob reads a job that need not name its model, such as what [Job.JSON] returned.
func ParseJob(data []byte) (*Job, error) { return readJob(text.JSONOf(data), newLimits(ReadOptions{})) }

func readJob(j *text.JSON, l *limits) (*Job, error) {
	job := &Job{fields: map[string][]byte{}, maxMemory: l.maxMemory}
	var model *document
	settings := job.settings()
	fields := []field{{"model", func(j *text.JSON) {
		model = newDocument(l)
		model.readObject(j)
	}}}
	for _, f := range slices.Concat(settings, []field{{name: "action_prior"}, {name: "rewards"}}) {
		fields = append(fields, field{f.name, func(j *text.JSON) {
			job.fields[f.name], job.order = copyValue(j, l), append(job.order, f.name)
		}})
	}
	readObject(j, 0, fields...)
	err := j.End("")
	if err == nil {
		err = parseFields(job.fields, settings...)
	}
	if err == nil && model != nil {
		job.Model, err = model.build()
	}
	if err != nil {
		return nil, err
	}
	return job, nil
}

// settings returns the readers of the fields that need no model. The engine checks how they combine;
// these refuse what it could not tell from a default.
func (job *Job) settings() []field {
	r := &job.request
	return []field{
		{"model_id", func(j *text.JSON) { job.ModelID = readID(j) }},
		{"task", func(j *text.JSON) { r.Task = readChoice(j, infer.Tasks) }},
		{"inference", func(j *text.JSON) { r.Inference = readChoice(j, infer.Kinds) }},
		{"criterion", func(j *text.JSON) { r.Criterion = readChoice(j, infer.Criteria) }},
		{"method", func(j *text.JSON) { r.Method = readChoice(j, infer.Methods) }},
		{"horizon", func(j *text.JSON) { r.Horizon = new(readHorizon(j)) }},
		{"discount", func(j *text.JSON) { r.Discount = new(readDiscount(j)) }},
		{"lambda", func(j *text.JSON) { r.Lambda = new(j.Float()) }},
		{"temperature", func(j *text.JSON) { r.Temperature = new(j.Float()) }},
		{"tolerance", func(j *text.JSON) { r.Tolerance = readPositive(j) }},
		{"max_iterations", func(j *text.JSON) { r.MaxIterations = readLimit(j) }},
		{"time_limit_ms", func(j *text.JSON) { r.TimeLimit = readMilliseconds(j) }},
		{"seed", func(j *text.JSON) { r.Seed = readSeed(j) }},
		{"lookahead", func(j *text.JSON) { r.Lookahead = readCount(j, 1) }},
		{"epsilon", func(j *text.JSON) { r.Epsilon = readPositive(j) }},
		{"damping", func(j *text.JSON) { r.Damping = readPositive(j) }},
		{"cluster_size", func(j *text.JSON) { r.ClusterSize = readCount(j, 1) }},
		{"episodes", func(j *text.JSON) { r.Episodes = readCount(j, 1) }},
		{"step_time_limit_ms", func(j *text.JSON) { r.StepTimeLimit = readMilliseconds(j) }},
		{"warm_start", job.readWarmStart},
		{"policy", job.readPolicy},
	}
}

// JSON returns the job as it was given, without an inline model, as standard JSON.
func (job *Job) JSON() []byte {
	return appendObject(nil, len(job.order), func(dst []byte, i int) (string, []byte) {
		return job.order[i], append(dst, job.fields[job.order[i]]...)
	})
}

// readWarmStart takes a job's id, bare or as a policy names it.
func (job *Job) readWarmStart(j *text.JSON) {
	read := func(j *text.JSON) { job.WarmStart = readID(j) }
	if j.Peek() == '{' {
		readObject(j, 1, field{"job_id", read})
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
	table := func(name string) field {
		return field{name, func(j *text.JSON) { sources, job.fields["policy."+name] = sources+1, j.Copy(nil, math.MaxInt) }}
	}
	readObject(j, 0,
		field{"job_id", func(j *text.JSON) { sources, job.PolicyJob = sources+1, readID(j) }},
		field{"posterior", func(j *text.JSON) { policy.Posterior = j.Bool() }},
		table("actions"), table("probabilities"),
	)
	if sources != 1 {
		j.Failf("give exactly one of job_id, actions and probabilities")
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
	l := &limits{maxMemory: job.maxMemory}
	states, actions := setsOf(m)
	byState := func(read func(*text.JSON)) func(*text.JSON) {
		if states.Labels == nil {
			return func(j *text.JSON) { j.Failf("a table by state needs a tabular model") }
		}
		return read
	}
	err := parseFields(job.fields,
		field{"action_prior", func(j *text.JSON) {
			switch {
			case len(nesting(j)) > 1:
				byState(func(j *text.JSON) { r.ActionPrior = readNumbers(j, l, 1, states, actions) })(j)
			case actions.Labels != nil:
				r.ActionPrior = readNumbers(j, l, 1, actions)
			default:
				r.ActionPrior = readList(j, (*text.JSON).Float)
			}
		}},
		field{"rewards", byState(func(j *text.JSON) { r.Rewards = readNumbers(j, l, 0, states, actions) })},
		field{"policy.probabilities", byState(func(j *text.JSON) { r.Policy.Probabilities = readNumbers(j, l, 0, states, actions) })},
		field{"policy.actions", byState(func(j *text.JSON) { r.Policy.Actions = readPolicyActions(j, states, actions) })},
	)
	return r, err
}

// setsOf returns a model's states and actions, each with nil Labels unless the model lists them.
func setsOf(m mdp.Model) (states, actions set) {
	states.noun, actions.noun = "state", "action"
	switch m := m.(type) {
	case *mdp.Tabular:
		states.Labels, actions.Labels = &m.States, &m.Actions
	case *mdp.Factored:
		if !m.Fluents {
			actions.Labels = &m.Controls[0].Values
		}
	}
	return states, actions
}

// readPolicyActions reads an action for each state. For a state that has ended it takes what act and
// any form of the action table give there.
func readPolicyActions(j *text.JSON, states, actions set) []int32 {
	chosen := slices.Repeat([]int32{-1}, states.Count)
	states.each(j, func(s int) {
		if j.Peek() == 'n' && j.Word("null") {
			return
		}
		l := readLabel(j)
		if a, err := actions.find(l); err == nil {
			chosen[s] = int32(a)
		} else if l != (label{id: -1}) && l != (label{id: noID}) && l != (label{named: true}) {
			check(j, err)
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

func readID(j *text.JSON) string {
	id := j.Text()
	if id == "" {
		j.Failf("the id is empty")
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

// readLimit reads a cap, which users may set as high as they like.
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
