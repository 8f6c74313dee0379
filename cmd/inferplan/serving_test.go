package main

import (
	"os"
	"strings"
	"testing"
)

func TestNamesAreRolledBackAndOldJobsPruned(t *testing.T) {
	s := newShell(t, serve(t))
	long, short := s.job("solve machine.json --label team=a,b --label run=1").ID, s.job("solve machine.json --horizon 1").ID
	s.want("list --label team=a,b --label run", 0, `LABELS\n`+long+`.* run=1 team=a,b\n$`)
	s.want("bind care "+long+" --if-version 0", 0)
	s.want("bind care "+short, 2, "force")
	s.want("bind care "+short+" --force --if-version 0", 2, "at version 1")
	s.want("bind care "+short+" --force --if-version 1", 0)
	s.want("act care broken -t 0 --json", 0, `"run"`, short)
	s.want("rollback care", 0, long)
	s.want("act care broken working -t 0", 0, `^repair\nrun\n$`)
	s.want("act "+short+" broken -t 0", 0, `^run\n$`)
	s.want("act "+short+" working -t 0 --worths 1", 0, `^run\n  run +10\n$`)
	s.want("history care", 0, `3 .* rollback to 1\n2 .* forced\n1 `)

	s.job("solve machine.json")
	s.want("storage", 0, `models +3 `, `jobs and results +3 `)
	s.want("prune all", 2, "older-than")
	s.want("prune all --older-than 0s --model-id=", 2, "--model-id is empty")
	s.want("prune all --older-than 0s --status=", 2, "--status is empty")
	s.want("prune all --older-than 0s --label=", 0, "Deleted 0 jobs and 0 models")
	s.want("prune all --older-than 1d", 0, "Deleted 0 jobs and 0 models")
	s.want("prune all --older-than 0s --dry-run", 0, "Would delete 1 job and 1 model", `kept: .* version 2 of the policy named "care"`)
	s.want("prune all --older-than 0s", 0, "Deleted 1 job and 1 model")
	s.want("delete "+short+" absent", 2, "notice: .* rolled back to version 2")
}

func TestASavedJobActsWithNoServerAndOnAnother(t *testing.T) {
	s := newShell(t, "")
	s.want("solve machine.json --save machine.json", 2, "would be lost")
	s.want("solve machine.json --save machine.inferplan", 0)
	s.want("act machine.inferplan broken working 1 -t 0", 0, `^repair\nrun\nrepair\n$`)
	s.want("act machine.inferplan lost -t 0", 2, `"lost"`)
	s.want("act machine.json broken", 2, "machine.json: this is not a file that inferplan saved")
	s.want("act absent.inferplan broken", 2, "no such file")
	s.want("solve machine.inferplan --horizon 1", 0, `value +10\n`, "notice: .* only its model is taken")
	s.want("solve both.rddl --save lamp.inferplan", 0)
	s.want(`act lamp.inferplan {"on":false} -t 0`, 0, `^\["flip"\]\n$`)
	s.want("act machine.inferplan broken -t 0 --worths 5", 0, `^repair\n  repair +[\d.]+\n  run +[\d.]+\n$`)
	s.want("act machine.inferplan broken -t 0 --worths 9999999", 2, "worths: a reply holds at most")
	s.want("solve both.rddl --method vbp --step-time-limit-ms 0.01", 0, `floor +.*no-op`, `gap +.*of the way`, `random +.* episodes`)

	t.Setenv("INFERPLAN_SERVER", serve(t))
	s.want("bind care "+strings.TrimSpace(s.want("import machine.inferplan", 0)), 0)
	s.want("act care broken working 1 -t 0", 0, `^repair\nrun\nrepair\n$`)
	s.want("save care again.inferplan", 0)
	s.want("save "+strings.TrimSpace(s.want("upload machine.json", 0))+" model.inferplan", 0)
	s.want("evaluate model.inferplan", 0, `expected return +24.4\n`)
	s.want("save absent again.inferplan", 2, "no job, model or policy")
	s.want("act again.inferplan broken -t 0", 0, `^repair\n$`)
	if entries, _ := os.ReadDir("."); len(entries) != len(files)+4 {
		t.Errorf("the folder holds %v", entries)
	}
}
