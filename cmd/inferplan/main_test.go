package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/api"
	"github.com/inferplan/inferplan/api/apitest"
	"github.com/inferplan/inferplan/pkg/client"
	"github.com/inferplan/inferplan/pkg/wire"
)

const header = "state,action,next_state,prob,reward\n"

var files = map[string]string{
	"machine.json": apitest.Machine,
	"short.csv":    header + "a,go,a,0.6,1\n",
	"ends.csv":     header + "a,go,b,1,1\nb,go,c,1,2\n",
	"forever.csv":  header + "a,go,a,1,1\n",
	"choices.csv":  "state,action,n\na,go,30\na,stay,10\n",
	"priced.csv":   "state,action,next_state,prob,x\na,go,a,1,1\na,stay,a,1,0\n",
	"records.csv":  "state,action,next_state,count,x\na,go,a,30,1\na,stay,a,10,0\n",
	"sure.csv":     "state,action,times\na,go,30\n",
	"escape.csv":   header + "\x1b[2Ja,go,\x1b[2Ja,1,1\n",
	"cube.json":    `{"kind": "dense", "P": [[[1, 0], [0, 1]], [[1, 0], [0, 1]]], "R": [[0, 1], [2, 0]]}`,
	"rewards.json": "\ufeff[[1, -Infinity], [1, 5]]",
	"odd.csv":      header + "=a,007,\"b,c\",1,1\n=a,-x,=a,1,0\n",
	"ids.csv":      header + "10,-1,20,1,0\n10,1,20,1,4\n20,-1,20,1,0\n",
	"twice.csv":    "state,value\nworking,run\nworking,repair\n",
	"own.csv":      "segment,offer,to,p,cost\na,go,a,2/3,3\na,go,b,1/3,3\nb,go,b,1,0\n",
	"matlab.json":  `{"kind": "dense", "P": [[[1, 0], [0, 1]], [[0, 0], [1, 1]]], "R": [0, 1]}`,
	"both.rddl":    apitest.LampDomain + "\n" + apitest.LampInstance,
	"fleet.rddl": `domain fleet { types { m : object; };
		pvariables { up(m) : {state-fluent, bool, default = true}; fix(m) : {action-fluent, bool, default = false}; };
		cpfs { up'(?m) = fix(?m) | up(?m) ^ Bernoulli(0.8); }; reward = sum_{?m : m} up(?m); }
		non-fluents three { domain = fleet; objects { m : {a, b, c}; }; }
		instance i { domain = fleet; non-fluents = three; max-nondef-actions = 1; horizon = 3; discount = 1.0; }`,
	"domain.rddl":   apitest.LampDomain,
	"instance.rddl": apitest.LampInstance,

	"switch.json": `{"kind": "factored", "controls": [{"name": "a", "values": 2}], "features": {"x": {"parents": ["a"], "table": [0, 1]}},
		"variables": [{"name": "s", "values": 2, "parents": ["a"], "next": [0, 1]}], "rewards": [{"parents": ["s"], "table": [0, 3]}]}`,
}

// shell runs command lines in a folder that holds the files.
type shell struct {
	*testing.T
	ctx context.Context
}

func newShell(t *testing.T, server string) shell {
	t.Chdir(t.TempDir())
	t.Setenv("INFERPLAN_SERVER", server)
	t.Setenv("INFERPLAN_TOKEN", "secret")
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return shell{t, t.Context()}
}

func serve(t *testing.T) string {
	url, stop := apitest.Start(api.Config{Access: api.Access{Token: "secret"}})
	t.Cleanup(stop)
	return url
}

// want checks the exit code, and that what is printed matches each pattern. It returns standard output.
func (s shell) want(line string, code int, patterns ...string) string {
	s.Helper()
	var out, log strings.Builder
	got := run(s.ctx, strings.Fields(line), strings.NewReader(apitest.Machine), &out, &log)
	if got != code || code == 0 && log.Len() > 0 && !strings.Contains(strings.Join(patterns, ""), "notice") {
		s.Errorf("%s: exit code %d, want %d: %s", line, got, code, &log)
	}
	for _, pattern := range patterns {
		if printed := out.String() + log.String(); !regexp.MustCompile(pattern).MatchString(printed) {
			s.Errorf("%s: %s is not in:\n%s", line, pattern, printed)
		}
	}
	return out.String()
}

func (s shell) job(line string) (job wire.Job) {
	s.Helper()
	if err := json.Unmarshal([]byte(s.want(line+" --json", 0)), &job); err != nil {
		s.Fatal(err)
	}
	return job
}

func TestTasksGiveTheSameInProcessAndOnAServer(t *testing.T) {
	for name, server := range map[string]string{"in process": "", "on a server": serve(t)} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t, server)
			s.want("solve machine.json", 0, `expected return +24.4\n`, `broken +repair +3\n`)
			s.want("solve - -t 2 --states broken", 0, `at step 2 +value\nbroken +run +0\n\n`)
			s.want("solve machine.json --initial broken", 0, `value +3\n`)
			s.want("solve machine.json --horizon 0", 0, `value +0\n`)
			s.want("solve machine.json --horizon infinite --discount 0", 0, `value +10\n`)
			s.want("solve machine.json --inference mmap", 0, `plan +run, run, run\n`)
			s.want("solve machine.json --lambda -1e-12", 0, `value +24.4\n`)
			s.want("solve machine.json --horizon 1 --rewards rewards.json --initial broken", 0, `value +5\n`)
			s.want("solve machine.json --horizon 1 --inference maxent --action-prior 1,0", 0, `value +10\n`)
			s.want("solve cube.json --axes sas --horizon 1 --initial 1", 0, `value +2\n`)
			s.want("solve ends.csv --end-states c --horizon 5 --initial a", 0, `value +3\n`, `c +\(ended\)`)
			s.want("solve escape.csv --horizon 1", 0, `\\x1b\[2Ja +go`)
			s.want("solve instance.rddl domain.rddl", 0, `value +0.75\n`, `flip\S* +1.0000`)
			s.want("solve both.rddl", 0, `value +0.75\n`)
			s.want("solve own.csv --columns state:segment --columns action:offer --initial a", 0, `value +-9\n`)
			s.want("solve matlab.json --axes ssa --horizon 3 --initial 0", 0, `value +2\n`)

			s.want("compare machine.json", 0, `optimum +24.4 +24.4 +converged`)
			s.want("evaluate machine.json --lambda 0", 0, `expected return +24.4\n`, `planning +24.4\n`)
			s.want(`evaluate machine.json --horizon 2 --policy {"actions":["run","repair"]}`, 0, `expected return +15\n`)
			s.want("simulate machine.json --horizon 1 --policy random --episodes 7", 0, `10 ± 0 over 7 episodes`)

			if value := s.job("solve machine.json").Result.Value; math.Abs(float64(*value)-apitest.MachineValue) > 1e-9 {
				t.Errorf("value %v", *value)
			}
			s.want("solve machine.json --table action -t 0", 0, `^state,value\nworking,run\nbroken,repair\n$`)
			s.want("solve machine.json --table v -t 2 --json", 0, `"data":\[10,0\]`)
			s.want("solve machine.json --table v -o v.npy", 0, `^$`)
			s.want("solve machine.json --table w -o v.npy", exitRefused, "occupancy")
			if saved, _ := os.ReadFile("v.npy"); !strings.HasPrefix(string(saved), "\x93NUMPY") {
				t.Errorf("v.npy holds %q", saved)
			}
			s.want("solve forever.csv", exitUnfinished, "unbounded")
			s.want("simulate machine.json --policy random --episodes 1000000000 --time-limit-ms 1", exitUnfinished, "time_limit")
		})
	}
}

func TestEverySolverFlagGoesWithEvaluateAndSimulate(t *testing.T) {
	s := newShell(t, "")
	const lamp = "both.rddl --horizon 1 --time-limit-ms 600000 " // it pays nothing, whatever is done
	for flags, earned := range map[string]string{
		lamp + "--method exact": "0",
		lamp + "--method vbp --epsilon 0.1 --damping 0.9 --cluster-size 2 --lookahead 1": "0",
		lamp + "--method vbp --inference maxent --temperature 2":                         "0",
		lamp + "--method concave --lambda 0.5":                                           "0",
		lamp + "--method forward --inference mmap":                                       "0",
		"machine.json --horizon 1 --method exact --tolerance 1e-3 --max-iterations 5":    "10",
		"machine.json --horizon 1 --lambda -1":                                           "10",
		"machine.json --horizon 1 --inference map --lambda 2":                            "10",
		"machine.json --horizon 1 --inference mmap":                                      "10",
		"machine.json --horizon 1 --inference marginal --action-prior 1,0":               "10",
		"machine.json --horizon 1 --inference maxent --temperature 3":                    "10",
		"machine.json --horizon 1 --rewards rewards.json --initial broken":               "5",
	} {
		for _, task := range []string{"evaluate ", "simulate "} {
			s.want(task+flags+" --episodes 40", 0, `(expected|mean) return +`+earned+`\s`)
		}
	}
	// A search takes all the time that it is given, so the limit grows until it is enough for this machine.
	for _, task := range []string{"evaluate", "simulate"} {
		var printed strings.Builder
		for limit := 25; !regexp.MustCompile(`(expected|mean) return +0\s`).MatchString(printed.String()); limit *= 2 {
			line := fmt.Sprint(task, " both.rddl --horizon 1 --episodes 40 --method search --step-time-limit-ms 1 --seed 3 --time-limit-ms ", limit)
			if limit > 30_000 {
				t.Fatalf("%s printed %s", line, &printed)
			}
			if printed.Reset(); run(s.ctx, strings.Fields(line), nil, &printed, &printed) != 0 {
				t.Log(printed.String())
				printed.Reset()
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	s := newShell(t, "")
	s.want("", 0, "Usage")
	for line, cause := range map[string]string{
		"solve":                                  "file",
		"solve lost.csv":                         "lost.csv",
		"solve short.csv":                        "short.csv: .*sum to 0.6",
		"solve cube.json":                        "axes",
		"solve domain.rddl":                      "instance",
		"solve machine.json short.csv":           "one file",
		"solve machine.json --discout 1":         "--discount",
		"solve machine.json --horizon soon":      "infinite",
		"simulate - --episodes 3000000000":       "from 1 to 1000000000",
		"solve machine.json --horizon -1":        "horizon",
		"solve machine.json --tolerance 0":       "tolerance",
		"solve machine.json --lambda NaN":        "finite",
		"solve machine.json --rewards lost.json": "lost.json",
		"solve machine.json -o v.csv":            "--table",
		"solve machine.json --table v -o lost/v": "lost",
		"solve machine.json --table v -o v.xlsx": "--format",
		"evaluate ends.csv --policy short.csv":   "state,value",
		"evaluate ends.csv --policy twice.csv":   "twice",
		"solve --model-id 1":                     "--server",
		"evaluate machine.json --policy best":    "random, noop",
	} {
		if out := s.want(line, exitRefused, cause); out != "" {
			t.Errorf("%s printed %s", line, out)
		}
	}
}

func TestATableOverwritesNoInput(t *testing.T) {
	s := newShell(t, "")
	s.want("solve machine.json --table v -o ./machine.json", exitRefused, "would be lost")
	s.want("solve machine.json --table v -o ./z.csv --save z.csv", exitRefused, "would replace the saved job")
	s.want("solve machine.json --rewards rewards.json --table v -o rewards.json", exitRefused, "would be lost")
	s.want("solve machine.json --horizon 1 --rewards rewards.json --initial broken", 0, `value +5\n`)
}

func TestASavedPolicyCanBeEvaluated(t *testing.T) {
	s := newShell(t, "")
	for model, earned := range map[string]string{
		"machine.json":                                "10",
		"cube.json --axes sas --initial 0":            "1",
		"odd.csv --end-states [\"b,c\"] --initial =a": "1",
		"ids.csv --initial 10":                        "4",
	} {
		for _, table := range []string{"action", "policy"} {
			for _, saved := range []string{"saved.csv", "saved.json"} {
				s.want("solve "+model+" --horizon 1 -t 0 -o "+saved+" --table "+table, 0)
				s.want("evaluate "+model+" --horizon 1 --policy "+saved, 0, `expected return +`+earned+`\n`)
			}
		}
	}
	for saved, cause := range map[string]string{"steps.json": `axes \["t" "state"\]; give one step`, "saved.npy": `a \.csv or \.json of one step`} {
		s.want("solve machine.json --table action -o "+saved, 0)
		s.want("evaluate machine.json --policy "+saved, exitRefused, cause)
	}
}

func TestASavedJobIsJudgedFromStandardInputToo(t *testing.T) {
	s := newShell(t, "")
	s.want("solve machine.json --inference maxent --temperature 50 --save soft.inferplan", 0)
	earned := regexp.MustCompile(`expected return.*`)
	want := earned.FindString(s.want("evaluate soft.inferplan", 0, earned.String()))
	saved, _ := os.ReadFile("soft.inferplan")
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write(saved); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for _, in := range [][]byte{saved, zipped.Bytes()} {
		var out strings.Builder
		if run(s.ctx, []string{"evaluate", "-"}, bytes.NewReader(in), &out, &out); earned.FindString(out.String()) != want {
			t.Errorf("want %s in:\n%s", want, &out)
		}
	}
	s.want("evaluate -", 0, `expected return +24.4\n`)
}

func TestAMistypedSelectionCostsNoSolve(t *testing.T) {
	s := newShell(t, serve(t))
	s.want("solve machine.json --table polcy", exitRefused, `"polcy" is not one of v, q, policy`)
	s.want("solve domain.rddl instance.rddl --table posterior", exitRefused, "marginals")
	s.want("simulate machine.json --table v", exitRefused, "no table")
	s.want("solve machine.json --states working,brokn", exitRefused, `--states.*"brokn"`)
	s.want("list --json", 0, `^\[\]\n$`)
}

func TestEveryTableCanBeAskedFor(t *testing.T) {
	s := newShell(t, "")
	tablesOf := func(lines ...string) (names []string) {
		for _, line := range lines {
			names = append(names, s.job(line).Tables...)
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	for _, c := range []struct{ got, want []string }{
		{tablesOf("solve machine.json", "solve forever.csv --criterion average", "simulate machine.json --record",
			"solve records.csv --kind log --features x --weights x=1 --discount 0.5", "fit records.csv --kind log --features x --discount 0.5",
			"solve priced.csv --features x --discount 0.5 --tradeoff x"), wire.Names("TabularTable")},
		{tablesOf("solve domain.rddl instance.rddl", "solve domain.rddl instance.rddl --method vbp --episodes 2",
			"simulate switch.json --discount 0.5 --record", `fit switch.json --discount 0.5 --observations {"state":["0","0"],"action":[0,1]}`,
			"solve switch.json --criterion average --tradeoff x", "solve fleet.rddl --method concave --episodes 2"), wire.Names("FactoredTable")},
		{tablesOf("compare machine.json", "simulate machine.json", "simulate domain.rddl instance.rddl"), nil},
	} {
		if !slices.Equal(c.got, slices.Sorted(slices.Values(c.want))) {
			t.Errorf("jobs have the tables %v, but --table takes %v", c.got, c.want)
		}
	}
}

func TestManagingAServer(t *testing.T) {
	server := serve(t)
	s := newShell(t, strings.TrimPrefix(server, "http://"))
	s.want("health", 0)
	s.want("list --token wrong", exitFailed, "INFERPLAN_TOKEN")

	model := strings.TrimSpace(s.want("upload machine.json --name pump", 0))
	job := s.job("solve --model-id " + model).ID
	s.want("evaluate --model-id "+model+" --policy "+job, 0, `expected return +24.4\n`)
	s.want("bind care "+job, 0)
	s.want("list --status succeeded", 0, job+`.* 24.4 `)
	s.want("list models", 0, model+".*pump")
	s.want("list policies --json", 0, `"name": "care"`)
	s.want("show "+model, 0, `horizon +3`)
	s.want("show care --table action -t 0", 0, "broken,repair")
	s.want("show "+job+" --table w", exitRefused, "no table")

	long, err := (&client.Client{URL: server, Token: "secret"}).Submit(t.Context(),
		wire.JobRequest{ModelID: model, Task: wire.TaskSimulate, Policy: "random", Episodes: new(1_000_000_000)}, 0)
	if err != nil {
		t.Fatal(err)
	}
	s.want("show "+long.ID, 0, "queued|running")
	s.want("cancel "+long.ID, 0, "cancelled")

	s.want("delete "+job, exitRefused, "care")
	s.want("delete care "+model, 0)
	s.want("show "+job, 0, `value +24.4\n`)
	s.want("delete "+job, 0)
	s.want("show "+job, exitRefused, "no job, model or policy")
}

func TestAnInterruptCancelsTheJob(t *testing.T) {
	server := serve(t)
	s := newShell(t, server)
	interruptible, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for c := (&client.Client{URL: server, Token: "secret"}); ; {
			for _, err := range c.Jobs(t.Context(), wire.StatusRunning, "") {
				if err != nil {
					t.Error(err)
				}
				return
			}
		}
	}()
	shell{t, interruptible}.want("simulate machine.json --policy random --episodes 1000000000", exitInterrupted, "cancelled")
	s.want("list", 0, "cancelled")
}

func TestAServerThatHangsUp(t *testing.T) {
	mute := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer mute.Close()
	newShell(t, mute.URL).want("solve machine.json", exitFailed, "no answer from the server")
}

func TestProgressShowsTheBounds(t *testing.T) {
	var screen strings.Builder
	bar := progressBar{out: &screen}
	bar.show(&wire.Job{Status: wire.StatusQueued})
	bar.show(&wire.Job{Progress: wire.Progress{Phase: "sweep", Fraction: new(0.5), Upper: new(wire.Number(7))}})
	bar.clear()
	if text := screen.String(); !regexp.MustCompile(`queued.*sweep \[-, 7\] +50%.*\r$`).MatchString(text) {
		t.Errorf("drew %q", text)
	}
}
