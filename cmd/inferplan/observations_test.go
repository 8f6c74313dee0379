package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestFitTakesObservationsInEachForm(t *testing.T) {
	s := newShell(t, "")
	const fit, weight = "fit priced.csv --features x --discount 0.5 ", `x +1.5 +1.09861\d* +0.36514` // log 3, and 1/√(40 × 3/16)
	s.want(fit+`--observations {"state":["a","a"],"action":["go","stay"],"count":[30,10]}`, 0, weight)
	s.want(fit+"--observations choices.csv --observed-columns count:n --stderr bhhh", 0, weight)
	s.want(fit+"--observations sure.csv", exitUnfinished, "in the observations, these columns were not read: times")
	s.want(fit+`--observations {"state":["a"],"action":["go"]}`, exitUnfinished, "perfectly separated")
	s.want("simulate priced.csv --features x --policy random --horizon 2 --episodes 20 --table episodes", 0,
		`^episode,t,state,action,next_state,reward,done,x\n0,0,a,(go|stay),a,0,0,[01]\n0,1,`)
}

func TestAFactoredModelIsRecordedAndFitted(t *testing.T) {
	s := newShell(t, "")
	const fit, weight = "fit switch.json --discount 0 ", `x +0.75 +1.09861\d* +0.36514`
	if err := os.WriteFile("wide.csv", []byte("s,a,count\n0,1,15\n0,0,5\n1,1,15\n1,0,5\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.want(fit+"--observations wide.csv --observed-columns state:s,action:a", 0, weight)
	s.want("simulate switch.json --policy random --horizon 2 --episodes 20 --table episodes -o played.csv", 0)
	played, err := os.ReadFile("played.csv")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("played.csv", regexp.MustCompile(`(?m),[^,]*$`).ReplaceAll(played, nil), 0o600); err != nil { // or its feature would get a notice
		t.Fatal(err)
	}
	s.want(fit+"--observations played.csv --table covariance", 0, `^feature,other,value\nx,x,0.1`)
}

func TestALogIsSolvedUnderABudgetAndSaved(t *testing.T) {
	s := newShell(t, "")
	s.want("solve records.csv --kind log --features x --weights x=1 --discount 0.5 --max x=1 --save offers.policy", 0, `logged return +1.5\n`, `go 0.5, stay 0.5`)
	s.want("act offers.policy --seed 1"+strings.Repeat(" a", 50), 0, "go", "stay")
}

func TestALogMustSayWhatIsSought(t *testing.T) {
	s := newShell(t, "")
	const rows, solve = "\n0,0,0,9,2\n0,1,0,1,1\n0,0,0,9,2\n0,1,0,1,1\n", "solve steps.csv --kind log --discount 0.9 "
	for _, c := range []struct {
		columns, flags string
		exit           int
		want           string
	}{
		{"profit,age", "", exitRefused, "the log has none.*age, profit.*--columns reward:"},
		{"profit,age", "--features profit,age", exitRefused, "every policy earns 0"},
		{"profit,age", "--features profit,age --weights profit=1", 0, `(?m)^0 +0 +90$`},
		{"profit,notes", "--columns reward:profit", 0, `(?m)^0 +0 +90$`},
		{"profit,cost", "", exitRefused, "the log has a cost.*--columns reward:profit and --features cost;.*--columns cost:cost"},
		{"profit,cost", "--columns reward:profit --features cost", 0, `(?m)^0 +0 +90$`},
		{"notes,cost", "", 0, `(?m)^0 +1 +-10$`},
	} {
		if err := os.WriteFile("steps.csv", []byte("state,action,next_state,"+c.columns+strings.Repeat(rows, 200)), 0o600); err != nil {
			t.Fatal(err)
		}
		s.want(solve+c.flags, c.exit, c.want)
	}
}

func TestARefusalsAdviceCanBeTyped(t *testing.T) {
	s := newShell(t, "")
	if err := os.WriteFile("steps.csv", []byte("s,offer,to,won,freq\n"+strings.Repeat("a,go,a,1,3\n", 200)), 0o600); err != nil {
		t.Fatal(err)
	}
	const solve = "solve steps.csv --kind log --discount 0.5 --columns action:offer,reward:won --table count"
	s.want(solve, exitRefused, "give --columns count:freq, and if not, --columns ignore:freq\n")
	s.want(solve+" --columns count:freq", 0, "a,go,600\n")
	s.want(solve+" --columns ignore:freq", 0, "a,go,200\n")
	s.want("fit priced.csv --features x --discount 0.5 --observations steps.csv --observed-columns action:offer", exitRefused, "give --observed-columns count:freq")
	for message, want := range map[string]string{
		`give columns=t:Days Left, and if not, columns=ignore:x+it's`: `give --columns 't:Days Left', and if not, --columns 'ignore:x+it'\''s'`,
		`columns=2.csv: the state "\" give columns=a:b" is unknown`:   `columns=2.csv: the state "\" give columns=a:b" is unknown`,
		`as in columns=ignore:features=2; or give kind=log`:           `as in --columns 'ignore:features=2'; or give --kind log`,
	} {
		if got := inFlags(message, "--columns"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALogsDoubtfulNamesAreSettledByFlags(t *testing.T) {
	s := newShell(t, "")
	const solve = "solve steps.csv --kind log --discount 0.5 "
	steps := "state,action,next_state,reward\n" + strings.Repeat("NA,A1,NA,1\nNA,a1,NA,3\nEU,A1,EU,5\n", 200)
	if err := os.WriteFile("steps.csv", []byte(steps), 0o600); err != nil {
		t.Fatal(err)
	}
	s.want(solve, exitRefused, "list all the states in --all-states")
	s.want(solve+"--all-states EU,NA", exitRefused, "list all the actions in --all-actions")
	s.want(solve+"--all-states EU,NA --all-actions A1,a1 --states NA", 0, `(?m)^NA +a1 +6$`)
	s.want(solve+"--all-states EU,NA --all-actions A1 --table count", 0, `EU,A1,200\nNA,A1,400\n`)
}

func TestASavedJobIsAPolicy(t *testing.T) {
	s := newShell(t, "")
	const model = "priced.csv --features x --discount 0.5 "
	s.want("solve "+model+"--weights x=-1 --save frugal.inferplan", 0)
	s.want("solve "+model+"--weights x=1 --save lavish.inferplan", 0)
	s.want("evaluate "+model+"--policy frugal.inferplan", 0, `(?m)^x +0\b`)
	s.want("simulate "+model+"--policy lavish.inferplan", 0, `mean return +(2|1\.99)`)
	s.want("evaluate "+model+"--policy missing.inferplan", exitRefused, "--policy: open missing.inferplan")
}
