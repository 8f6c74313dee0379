package jobs

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/store"
	"github.com/inferplan/inferplan/pkg/store/storetest"
)

var newFixture = flag.String("new-fixture", "", "write a data directory to this new file, such as testdata/format-2.zip")

const (
	fixtureTabular = `"model":{"kind":"tabular","name":"every part","terminal_rewards":{"30":2},"end_states":[30],"transitions":[
		{"state":10,"action":"wait","next_state":10,"prob":0.333,"reward":1},
		{"state":10,"action":"wait","next_state":20,"prob":0.666,"reward":-2},
		{"state":10,"action":"go","next_state":30,"prob":0.5,"reward":0.5,"done":true},
		{"state":10,"action":"go","next_state":30,"prob":0.5},
		{"state":20,"action":"wait","next_state":10,"prob":1,"reward":3}%s]}`
	fixtureStep     = `,{"state":20,"action":"wait","next_state":20,"prob":1,"reward":7,"t":1}`
	fixtureFactored = `"model":{"kind":"factored","horizon":4,"actions":["rest","work"],
		"variables":[{"name":"tired","values":["no","yes"],"initial":"no","parents":["tired"],
			"transition":[[[1,0],[0.4,0.6]],[[0.8,0.2],[0,1]]]}],
		"rewards":[{"parents":["tired"],"table":[[0,2],[0,0.5]]}]}`
	fixtureRDDL = `"model":{"kind":"rddl","domain":"domain lamp { pvariables {
		lit : {state-fluent, bool, default = false}; press : {action-fluent, bool, default = false}; };
		cpfs { lit' = if (press) then Bernoulli(0.9) else Bernoulli(0.5 * lit); }; reward = lit - 0.3 * press; }",
		"instance":"non-fluents none { domain = lamp; } instance one { domain = lamp; non-fluents = none;
		max-nondef-actions = 1; horizon = 5; discount = 1.0; }"}`
)

// fixtureJobs has a job for each kind of model and of snapshot.
func fixtureJobs() []string {
	stationary, stepped := fmt.Sprintf(fixtureTabular, ""), fmt.Sprintf(fixtureTabular, fixtureStep)
	rddl := strings.NewReplacer("\n", " ", "\t", "").Replace(fixtureRDDL)
	return []string{
		`"horizon":100,"model":` + storetest.Ring(100), // its result has a file of its own
		`"criterion":"average","model":` + storetest.Ring(3),
		stationary + `,"discount":0.9`,
		stationary + `,"discount":0.9,"task":"evaluate","policy":"random"`,
		stepped + `,"horizon":4,"inference":"maxent"`,
		stepped + `,"horizon":4,"inference":"mmap"`,
		stepped + `,"horizon":4,"task":"compare"`,
		stepped + `,"horizon":4,"task":"evaluate","policy":"random"`,
		stepped + `,"horizon":4,"task":"simulate","policy":"random"`,
		fixtureFactored + `,"method":"exact"`,
		fixtureFactored + `,"method":"vbp","time_limit_ms":200`,
		rddl + `,"method":"exact"`,
		rddl + `,"method":"search","time_limit_ms":200`,
	}
}

// TestDataFromEarlierVersionsOpens reads data directories that are never to be written again.
func TestDataFromEarlierVersionsOpens(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		writeFixture(t, *newFixture)
	}
	fixtures, err := filepath.Glob("testdata/format-*.zip")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			archive, err := zip.OpenReader(fixture)
			storetest.Is(t, err, nil, "")
			defer archive.Close()
			c := store.Config{Dir: t.TempDir()}
			storetest.Is(t, os.CopyFS(c.Dir, archive), nil, "")
			n := startNode(t, c, Config{})
			n.unblock()

			jobs, _, err := n.store.Jobs(t.Context(), store.JobFilter{}, store.Page{})
			if err != nil || len(jobs) < 14 {
				t.Fatalf("%d jobs, %v", len(jobs), err)
			}
			for _, job := range jobs {
				checkStoredJob(t, n, n.await(job.ID, store.Succeeded))
			}
			named, err := n.store.Policy(t.Context(), "live")
			storetest.Is(t, err, nil, "")
			n.checkRing(named.JobID, 100, 100)
		})
	}
}

// checkStoredJob derives a job's tables and acts. An exact job must also agree with a new solve.
func checkStoredJob(t *testing.T, n *node, job *store.Job) {
	ctx := t.Context()
	stored, err := n.store.Output(ctx, job.ID)
	storetest.Is(t, err, nil, "")
	fresh, err := n.Service.solve(ctx, job, nil, func(infer.Progress) {})
	storetest.Is(t, err, nil, "")
	for _, name := range job.Tables {
		got, err := stored.Table(ctx, name, infer.Selection{})
		storetest.Is(t, err, nil, "")
		if job.Result.Exact {
			if want, err := fresh.Solution.Table(ctx, name, infer.Selection{}); err != nil || !floats.EqualApprox(got.Data, want.Data, 1e-5) {
				t.Errorf("%s: the table %s is %v, and after a new solve %v, %v", job.Request, name, got, want, err)
			}
		}
	}
	if job.Task == infer.Solve {
		query := infer.Query{States: []mdp.State{{0}}, T: new(0)}
		got, err := stored.Act(ctx, query)
		storetest.Is(t, err, nil, "")
		if want, err := fresh.Solution.Act(ctx, query); err != nil || !slices.Equal(got[0], want[0]) {
			t.Errorf("%s: the action is %v, and after a new solve %v, %v", job.Request, got, want, err)
		}
	}
}

func writeFixture(t *testing.T, path string) {
	c := store.Config{Dir: t.TempDir()}
	n := startNode(t, c, Config{})
	for i, fields := range fixtureJobs() {
		if job := n.solve(fields); i == 0 {
			_, _, err := n.store.BindPolicy(t.Context(), "live", job.ID)
			storetest.Is(t, err, nil, "")
		}
	}
	n.submit(n.ring(3), endless) // left unfinished
	n.stop()
	storetest.Is(t, os.Remove(filepath.Join(c.Dir, "spare")), nil, "")

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	storetest.Is(t, err, nil, "")
	archive := zip.NewWriter(file)
	storetest.Is(t, errors.Join(archive.AddFS(os.DirFS(c.Dir)), archive.Close(), file.Close()), nil, "")
}
