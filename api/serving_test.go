package api_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferplan/inferplan/api"
	"github.com/inferplan/inferplan/api/apitest"
	"github.com/inferplan/inferplan/internal/storetest"
	"github.com/inferplan/inferplan/pkg/store"
	"github.com/inferplan/inferplan/pkg/wire"
)

func eachStore(t *testing.T, test func(*testing.T, service)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, c store.Config) { test(t, start(t, api.Config{Store: c})) })
}

func (s service) bind(name, job string, headers ...string) answer {
	s.Helper()
	return s.call("PUT /v1/policies/"+name, `{"job_id": "`+job+`"}`, headers...)
}

// wantAnswerFrom checks which job answers for the name "live".
func (s service) wantAnswerFrom(job string) {
	s.Helper()
	s.call("POST /v1/policies/live/act", `{"states": [], "t": 0}`).want(200, `"job_id":"`+job+`"`)
}

func (s service) machines(n int) (jobs []string) {
	for range n {
		jobs = append(jobs, s.solve(onMachine()).ID)
	}
	return jobs
}

func TestANameKeepsItsHistoryAndRollsBack(t *testing.T) {
	t.Parallel()
	storetest.EachDurable(t, func(t *testing.T, c store.Config) {
		s := start(t, api.Config{Store: c})
		jobs := s.machines(3)
		s.call("POST /v1/policies/live/rollback", "").want(404)
		s.call("GET /v1/policies/live/history", "").want(404)
		for i, job := range jobs {
			s.bind("live", job).want(200, fmt.Sprintf(`"version":%d`, i+1))
			s.bind("live", job).want(200, fmt.Sprintf(`"version":%d`, i+1))
		}
		s.stop()

		s = start(t, api.Config{Store: c})
		s.call("POST /v1/policies/live/rollback", "").want(200, `"version":4`)
		s.wantAnswerFrom(jobs[1])
		s.call("POST /v1/policies/live/rollback", "{}").want(200, `"version":5`)
		s.wantAnswerFrom(jobs[0])
		s.call("POST /v1/policies/live/rollback", "").want(409, "no earlier version")
		s.call("POST /v1/policies/live/rollback", `{"version": 9}`).want(404, "no version 9")
		s.call("POST /v1/policies/live/rollback", `{"version": "3"}`).want(400, "version: wrong type")
		s.call("POST /v1/policies/live/rollback", `{"version": 3}`).want(200, `"version":6`, `"previous_version":2`)
		s.wantAnswerFrom(jobs[2])

		if notice := s.call("DELETE /v1/jobs/"+jobs[1], "").want(204).header.Get(wire.NoticeHeader); !strings.Contains(notice, `"live"`) {
			t.Errorf("the notice is %q", notice)
		}
		s.call("POST /v1/policies/live/rollback", "").want(409, "has been deleted")
		s.call("DELETE /v1/policies/live", "").want(204)
		s.bind("live", jobs[0]).want(200, `"version":7`)

		var got []string
		for cursor := ""; ; {
			page := as[wire.Page[wire.PolicyVersion]](s.call("GET /v1/policies/live/history?limit=3"+cursor, "").want(200))
			for _, v := range page.Items {
				got = append(got, fmt.Sprint(v.Version, slices.Index(jobs, v.JobID), v.Restores, v.JobDeleted))
			}
			if cursor = "&cursor=" + page.NextCursor; page.NextCursor == "" {
				break
			}
		}
		if want := []string{"7 0 0 false", "6 2 3 false", "5 0 1 false", "4 1 2 true", "3 2 0 false", "2 1 0 true", "1 0 0 false"}; !slices.Equal(got, want) {
			t.Errorf("the history is %q", got)
		}
	})
}

func TestOneOfManyConditionalBindingsWins(t *testing.T) {
	eachStore(t, func(t *testing.T, s service) {
		jobs := s.machines(8)
		s.bind("live", jobs[0], "If-Match: *").want(412, "not bound")
		for round, header := range []string{"If-None-Match: *", `If-Match: "0", "1"`} {
			var wins atomic.Int32
			var racers sync.WaitGroup
			for _, job := range jobs[4*round:][:4] {
				racers.Go(func() {
					if a := s.bind("live", job, header); a.status == 200 {
						wins.Add(1)
					} else if a.status != 412 {
						t.Errorf("%d: %s", a.status, a.body)
					}
				})
			}
			if racers.Wait(); wins.Load() != 1 {
				t.Errorf("%d bindings won with %s", wins.Load(), header)
			}
		}
		etag := s.call("GET /v1/policies/live", "").want(200).header.Get("ETag")
		s.bind("live", jobs[0], "If-Match: ").want(412)
		s.call("POST /v1/policies/live/rollback", "", `If-Match: "1"`).want(412, "at version 2")
		s.call("DELETE /v1/policies/live", "", `If-Match: "1"`).want(412)
		s.call("DELETE /v1/policies/live", "", "If-Match: "+etag).want(204)

		var racers sync.WaitGroup
		for _, job := range jobs {
			racers.Go(func() { s.bind("live", job).want(200) })
		}
		racers.Wait()
		s.call("GET /v1/policies/live", "").want(200, `"version":10`, `"previous_version":9`)
	})
}

func TestARebindingThatWouldRefuseCallersNeedsForce(t *testing.T) {
	t.Parallel()
	s := start(t, api.Config{})
	on := func(model, fields string) string { return fmt.Sprintf(`{"model_id": %q, %s}`, s.model(model), fields) }
	flat := func(states int, name string) string { return on(ring(states, name), `"discount": 0.5`) }
	dials := func(names string, values int) string {
		var variables []string
		row := "[[1" + strings.Repeat(",0", values-1) + "]]"
		for name := range strings.FieldsSeq(names) {
			variables = append(variables, fmt.Sprintf(`{"name": %q, "values": %d, "initial": 0, "transition": %s}`, name, values, row))
		}
		return on(`{"kind": "factored", "actions": 1, "variables": [`+strings.Join(variables, ",")+`]}`, `"horizon": 2`)
	}
	rddl := on(apitest.LampDomain+apitest.LampInstance, `"horizon": 2`)
	table := func(kind, states, rows string) string {
		return on(`{"kind": "`+kind+`", "states": [`+states+`], "transitions": {"action": ["go", "go"], `+rows+`}}`, `"discount": 0.5`)
	}
	const swaps, stops = `"state": ["a", "b"], "next_state": ["b", "a"], "reward": [0, 1]`, `"state": ["a", "a"], "next_state": ["b", "a"], "reward": [0, 1]`
	listed := func(states string) string { return table("tabular", states, swaps+`, "prob": [1, 1]`) }
	weather := func(values string) string {
		return on(`{"kind": "factored", "actions": 1, "variables": [{"name": "sky", "values": [`+values+`], "initial": 0, "transition": [[1, 0]]}]}`, `"horizon": 2`)
	}
	days := func(instanceHorizon, horizon int) string {
		domain := strings.NewReplacer("flip :", "day : { state-fluent, int, default = 0 }; flip :", "cpfs {", "cpfs { day' = day + 1;").Replace(apitest.LampDomain)
		return on(domain+strings.Replace(apitest.LampInstance, "horizon = 2", fmt.Sprint("horizon = ", instanceHorizon), 1), fmt.Sprint(`"horizon": `, horizon))
	}
	for i, c := range []struct{ old, next, refusal string }{
		{listed(`"a", "b"`), listed(`"a", "b", "c"`), ""},
		{listed(`"a", "b"`), listed(`"b", "a"`), `index 0 would no longer mean state \"a\"`},
		{listed(`"a", "b"`), listed(`"a", "b", "7"`), "index 0"},
		{listed(`"a", "b", "7"`), listed(`"7", "b", "a"`), ""},
		{weather(`"sun", "rain"`), weather(`"rain", "sun"`), `sky = \"sun\"`},
		{table("log", `"a", "b"`, swaps), table("log", `"a", "b"`, stops), `no action in state \"b\"`},
		{table("log", `"a", "b"`, stops), table("log", `"a", "b"`, swaps), ""},
		{days(4, 4), days(8, 8), ""},
		{days(4, 2), days(4, 4), "day = 1, which they may send at t = 0"},
		{rddl, on(strings.Replace(apitest.LampDomain, "false", "true", 1)+apitest.LampInstance, `"horizon": 2`), "another default"},
		{flat(3, "s"), flat(4, "s"), ""},
		{flat(3, ""), flat(3, "s"), ""},
		{flat(20000, "s"), flat(19999, "s"), "s19999"},
		{flat(3, "s"), flat(3, "t"), "s0"},
		{flat(3, "s"), flat(3, ""), "s0"},
		{flat(4, ""), flat(3, ""), "3"},
		{onMachine(), onMachine(`"horizon": 4`), ""},
		{onMachine(), onMachine(`"horizon": "infinite", "discount": 0.5`), ""},
		{onMachine(), onMachine(`"horizon": 2`), "t up to 1"},
		{onMachine(`"horizon": "infinite", "discount": 0.5`), onMachine(), "needs t"},
		{dials("a b", 2), dials("b a", 3), ""},
		{dials("a b", 3), dials("a b", 2), "their states"},
		{dials("a b", 2), dials("a", 2), `\"b\"`},
		{dials("a", 2), dials("a b", 2), `\"b\"`},
		{rddl, rddl, ""},
		{rddl, dials("on", 2), "may leave out"},
		{dials("a", 2), flat(2, ""), "their states"},
	} {
		name, old, next := fmt.Sprint("name", i), s.solve(c.old).ID, s.solve(c.next).ID
		s.bind(name, old).want(200)
		if c.refusal == "" {
			s.bind(name, next).want(200)
			continue
		}
		s.bind(name, next).want(409, c.refusal, `"code":"force"`)
		s.call("GET /v1/policies/"+name, "").want(200, old)
		s.call("PUT /v1/policies/"+name, `{"job_id": "`+next+`", "force": true}`).want(200, next)
		s.call("GET /v1/policies/"+name+"/history", "").want(200, `"forced":true`)
	}
}

func TestActsAreTracedAndCounted(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	s := start(t, api.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	job := s.solve(onMachine()).ID
	s.bind("live", job).want(200)
	s.call("POST /v1/jobs/"+job+"/act", `{"states": [0], "t": 0}`).want(200, `"job_id":"`+job+`"`)
	s.wantAnswerFrom(job)
	s.wantAnswerFrom(job)
	s.call("POST /v1/policies/live/act", `{"states": ["lost"], "t": 0}`).want(400)
	s.call("POST /v1/policies/unknown/act", `{"states": []}`).want(404)
	page := s.call("GET /metrics", "").want(200, `acts_total{outcome="answered",policy="live"} 2`, `acts_total{outcome="refused",policy="live"} 1`)
	if bytes.Contains(page.body, []byte(`"unknown"`)) {
		t.Error("a name that is not bound has a series")
	}
	if s.stop(); strings.Count(log.String(), "job="+job+" policy=live") != 3 {
		t.Errorf("the log is %s", &log)
	}
}

func TestListsAreFilteredByLabels(t *testing.T) {
	eachStore(t, func(t *testing.T, s service) {
		jobs := []string{
			s.solve(onMachine(`"labels": {"team": "pricing", "run": "a=b, c"}`)).ID,
			s.solve(onMachine(`"labels": {"team": "stock", "né": ""}`)).ID,
			s.solve(onMachine()).ID,
		}
		s.call("GET /v1/jobs/"+jobs[1], "").want(200, `"labels":{"né":"","team":"stock"}`)
		for _, stored := range []bool{false, true} { // binding a job waits until it is written
			for query, want := range map[string][]string{
				"label=team": {jobs[1], jobs[0]}, "label=team=stock": {jobs[1]}, "label=team&label=run%3Da%3Db,+c": {jobs[0]},
				"label=n%C3%A9=": {jobs[1]}, "label=team=": nil, "label=%00%FF": nil, "label=team=stock&label=run": nil, "label=team&status=failed": nil,
			} {
				var got []string
				for _, job := range as[wire.Page[wire.Job]](s.call("GET /v1/jobs?"+query, "").want(200)).Items {
					got = append(got, job.ID)
				}
				if !slices.Equal(got, want) {
					t.Errorf("stored %v, %s: listed %v, want %v", stored, query, got, want)
				}
			}
			for i, job := range jobs {
				s.bind(fmt.Sprint("name", i), job).want(200)
			}
		}
		if names := as[wire.Page[wire.Policy]](s.call("GET /v1/policies?label=team=stock", "")).Items; len(names) != 1 || names[0].Name != "name1" {
			t.Errorf("listed %v", names)
		}
		for _, labels := range []string{`{"a=b": ""}`, `{"": ""}`, `{"a": "\u0000"}`, `{"a": "b", "a": "c"}`, `["a"]`, `{"a": "` + strings.Repeat("x", 513) + `"}`} {
			s.call("POST /v1/jobs", onMachine(`"labels": `+labels)).want(400, "labels")
		}
	})
}

// prune checks that a dry run foretells the real one and changes nothing.
func (s service) prune(fields string, jobs, models, kept int) wire.Pruned {
	s.Helper()
	before := as[wire.Storage](s.call("GET /v1/storage", "").want(200))
	dry := as[wire.Pruned](s.call("POST /v1/storage/prune", `{"dry_run": true, `+fields+`}`).want(200))
	done := as[wire.Pruned](s.call("POST /v1/storage/prune", `{`+fields+`}`).want(200))
	after := as[wire.Storage](s.call("GET /v1/storage", "").want(200))
	for _, p := range []wire.Pruned{dry, done} {
		if p.Jobs != jobs || p.Models != models || p.Kept != kept || len(p.Reasons) != kept || p.Bytes > 0 != (jobs+models > 0) {
			s.Errorf("%s gave %+v", fields, p)
		}
	}
	if before.Jobs.Count-after.Jobs.Count != int64(jobs) || before.Models.Count-after.Models.Count != int64(models) {
		s.Errorf("%s took %+v to %+v", fields, before, after)
	}
	return done
}

func TestPruningSparesWhatNamesNeed(t *testing.T) {
	eachStore(t, func(t *testing.T, s service) {
		on := func(model, labels string) string {
			return s.solve(fmt.Sprintf(`{"model_id": %q, "horizon": 9, "labels": {%s}}`, model, labels)).ID
		}
		named, large := s.model(apitest.Machine), s.model(ring(30000, "s"))
		s.model(ring(2, "unused"))
		for range 12 {
			s.bind("live", on(named, "")).want(200)
		}
		on(large, `"trial": "1"`)
		s.machines(101) // past one batch
		running := s.submit(endless)
		held := as[wire.Storage](s.call("GET /v1/storage", "").want(200))
		if held.Models.Count != 3 || held.Models.Bytes < 30000*30 || held.UnlistedModels.Count != 102 || held.UnlistedModels.Bytes == 0 || held.Jobs.Bytes < 30000*8 {
			t.Errorf("the storage is %+v", held)
		}

		s.call("POST /v1/storage/prune", `{"dry_run": true, "what": "all", "label": [], "older_than": "0s", "dry_run": false}`).want(400)
		s.prune(`"what": "all", "older_than": "0.5d"`, 0, 0, 0)
		s.prune(`"what": "all", "older_than": "0s", "status": "failed"`, 0, 0, 0)
		if freed := s.prune(`"what": "all", "older_than": "0s", "label": ["trial"]`, 1, 1, 0).Bytes; freed < 30000*38 {
			t.Errorf("a large model and its job freed %d bytes", freed)
		}
		if kept := s.prune(`"what": "jobs", "older_than": "0s"`, 103, 0, 10).Reasons; !strings.Contains(kept[9], `version 3 of the policy named "live"`) {
			t.Errorf("the reasons are %q", kept)
		}
		s.prune(`"what": "models", "older_than": "0s"`, 0, 1, 1)
		s.call("POST /v1/policies/live/rollback", `{"version": 3}`).want(200)
		s.prune(`"what": "all", "older_than": "0s", "rollbacks": true`, 9, 0, 2)
		s.call("POST /v1/policies/live/act", `{"states": ["broken"], "t": 0}`).want(200, "repair")

		s.call("DELETE "+running, "").want(204)
		s.call("DELETE /v1/policies/live", "").want(204)
		s.prune(`"what": "all", "older_than": "0s"`, 1, 1, 0)
		if held = as[wire.Storage](s.call("GET /v1/storage", "")); held.Models != (wire.Holding{}) || held.UnlistedModels != held.Models || held.Jobs != held.Models {
			t.Errorf("the storage is %+v", held)
		}
		for _, body := range []string{``, `{"what": "all"}`, `{"older_than": "1d"}`, `{"what": "all", "older_than": "30"}`, `{"what": "all", "older_than": "-1d"}`,
			`{"what": "all", "older_than": "1d", "dryrun": true}`, `{"what": "all", "older_than": "1d", "status": "old"}`,
			`{"what": "all", "older_than": "0s", "model_id": ""}`, `{"what": "all", "older_than": "0s", "status": ""}`} {
			s.call("POST /v1/storage/prune", body).want(400)
		}
	})
}

func TestRetentionSparesARollback(t *testing.T) {
	t.Parallel()
	storetest.EachDurable(t, func(t *testing.T, c store.Config) {
		s := start(t, api.Config{Store: c})
		jobs := s.machines(3)
		s.bind("live", jobs[0]).want(200)
		s.bind("live", jobs[1]).want(200)
		s.stop()
		c.Retention = 20 * time.Millisecond
		s = start(t, api.Config{Store: c})
		storetest.Eventually(t, "the unnamed job is gone", func() bool { return s.call("GET /v1/jobs/"+jobs[2], "").status == 404 })
		s.call("POST /v1/policies/live/rollback", "").want(200, jobs[0])
	})
}
