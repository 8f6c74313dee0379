package main

import (
	"math"
	"os"
	"strings"
	"testing"
)

func TestABudgetFromAFileToASavedPolicy(t *testing.T) {
	s := newShell(t, "")
	if err := os.WriteFile("mail.csv", []byte("state,action,next_state,prob,reward,postage\nlead,wait,lead,1,1,0\nlead,mail,lead,1,4,2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const model = " mail.csv --features postage --discount 0.9 "
	s.want("solve"+model+"--max postage=5 --save saved", 0, `value +17.5\n`, `postage +5 +1.5\n`, `wait 0.75, mail 0.25`)
	if mails := strings.Count(s.want("act saved --seed 1"+strings.Repeat(" lead", 1000), 0), "mail"); mails < 200 || mails > 300 {
		t.Errorf("the saved policy mails %d of 1000", mails)
	}
	s.want("evaluate saved", 0, `discount 0.9\n`, `expected return +17.5\n`, `postage +5\n`)
	s.want("evaluate"+model+"--policy saved", 0, `expected return +17.5\n`)
	if mean := s.job("simulate saved --episodes 4000").Result.Mean; math.Abs(float64(*mean)-17.5) > 0.3 {
		t.Errorf("the saved policy earns %v", *mean)
	}
	s.want("evaluate saved --initial lead", exitRefused, "a saved model cannot be changed")
	s.want("solve"+model+"--max postage=2 --max postage=3", exitRefused, `--max: "postage" is given twice`)
	s.want("solve"+model+"--weights postage=2,postage=3", exitRefused, `--weights: "postage" is given twice`)
	s.want("solve"+model+"--label a=1 --label a=2", exitRefused, `--label: "a" is given twice`)
	s.want("solve"+model+"--discount 0.5", exitRefused, `--discount is given twice`)
	s.want("evaluate"+model+"--max postage=5 --weights postage=-1", 0, `expected return +12.5\n`, `postage +5 +-1\n`)
	s.want("solve"+model+"--min postage=25", exitUnfinished, "nearest has postage 20")
	s.want("solve"+model+"--tradeoff postage --table tradeoff", 0, `total,value,price\n0,[^,]*,1.5`)
	s.want("solve"+model+"--max postge=5", exitRefused, `no feature "postge"; it has postage`)
}

func TestABudgetOnAFactoredModel(t *testing.T) {
	s := newShell(t, "")
	// Each unit of x earns 3 a step later.
	s.want("solve switch.json --discount 0.5 --max x=0.25", 0, `value +1.875\n`, `s +action +value\n0 .*\n1 `, `a=0 0.\d+, a=1 0.\d+`)
	s.want("solve switch.json --horizon 2", 0, `s +action at step 0 +value\n0 +1 +3\n1 +1 +6\n\n`)

	solved := s.job("solve fleet.rddl --features fix --max fix=0.5 --save fleet.inferplan").Result
	for _, line := range []string{"evaluate fleet.inferplan", "evaluate fleet.rddl --policy fleet.inferplan", "evaluate fleet.rddl --name other --policy fleet.inferplan"} {
		if r := s.job(line).Result; !r.Exact || math.Abs(float64(*r.ExpectedReturn-*solved.Value)) > 1e-9 || math.Abs(float64(r.Totals["fix"])-0.5) > 1e-9 {
			t.Errorf("%s: %+v", line, r)
		}
	}
	s.want("evaluate fleet.rddl --features up --policy fleet.inferplan", 0, "without some of these features", "±")
	s.want("solve fleet.rddl --save plain.inferplan", 0)
	if r := s.job("evaluate fleet.rddl --features fix --policy plain.inferplan").Result; !r.Exact || r.Totals["fix"] <= 0.5 {
		t.Errorf("with a feature that the solve lacked: %+v", r)
	}
	if err := os.WriteFile("frail.rddl", []byte(strings.Replace(files["fleet.rddl"], "0.8", "0.5", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	s.want("evaluate frail.rddl --policy fleet.inferplan", 0, "solved on another model", "±")
}
