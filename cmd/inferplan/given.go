package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/inferplan/inferplan/pkg/store/file"
	"github.com/inferplan/inferplan/pkg/wire"
)

// policyFlags choose the policy to evaluate or simulate.
type policyFlags struct {
	Policy    string `group:"Policy" placeholder:"POLICY" help:"random, noop, a saved job, a job's id, JSON or a file with \"actions\" or \"probabilities\" by state, or the CSV of a table action or policy (default: that of the file, if it is a saved job; else solve first)."`
	Posterior bool   `group:"Policy" help:"Evaluate at a solution's posterior instead of its policy."`
}

// source returns nil where the policy is to be found by solving, or loaded.
func (f *policyFlags) source(remote bool) (wire.PolicySource, error) {
	_, statErr := os.Stat(f.Policy)
	named, table := f.Policy == "random" || f.Policy == "noop", isInlineJSON(f.Policy) || statErr == nil
	switch {
	case f.Policy == "" || f.saved():
		return nil, nil
	case (named || table) && f.Posterior:
		return nil, usagef("--posterior goes with a solution, not with --policy %.40s", f.Policy)
	case named:
		return f.Policy, nil
	case table:
		policy, err := readPolicy(f.Policy)
		if err != nil {
			return nil, usagef("--policy: %v", err)
		}
		return policy, nil
	case !remote:
		return nil, usagef("--policy: %q is not random, noop, JSON or a file, and a job's id needs --server", f.Policy)
	}
	return wire.GivenPolicy{JobID: f.Policy, Posterior: f.Posterior}, nil
}

func (f *policyFlags) saved() bool { return isSaved(f.Policy) }

// isSaved reports whether a path names a file that inferplan saved. It reads nothing from a pipe.
func isSaved(path string) bool {
	if strings.HasSuffix(strings.TrimSuffix(path, ".gz"), file.Extension) {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return file.Begins(bufio.NewReader(f))
}

// load imports the saved job, since only a server's own jobs can be a policy.
func (f *policyFlags) load(a *app) (wire.PolicySource, error) {
	job, err := a.client.ImportFile(a.ctx, f.Policy)
	if err != nil {
		return nil, blameInput(fmt.Errorf("--policy: %w", err))
	}
	return wire.GivenPolicy{JobID: job.ID, Posterior: f.Posterior}, nil
}

func readPolicy(given string) (wire.PolicySource, error) {
	if !strings.EqualFold(filepath.Ext(given), ".csv") {
		var policy jsonFlag
		err := policy.UnmarshalText([]byte(given))
		return policy.value, err
	}
	text, err := readText(given)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(rows) > 0 {
		switch strings.Join(rows[0], ",") {
		case "state,value", "state,action":
			return actionsOf(rows[1:])
		case "state,action,value":
			return probabilitiesOf(rows[1:])
		}
	}
	return nil, errors.New(`a CSV must begin with "state,value" or "state,action,value", as one step (-t) of --table action or policy does`)
}

func actionsOf(rows [][]string) (wire.PolicySource, error) {
	actions := map[string]*string{}
	for _, row := range rows {
		if _, twice := actions[row[0]]; twice {
			return nil, fmt.Errorf("state %q is given twice", row[0])
		}
		if actions[row[0]] = &row[1]; row[1] == "" { // the episode has ended
			actions[row[0]] = nil
		}
	}
	return wire.GivenPolicy{Actions: actions}, nil
}

func probabilitiesOf(rows [][]string) (wire.PolicySource, error) {
	chances := map[string]map[string]wire.Number{}
	for _, row := range rows {
		state, action := row[0], row[1]
		p, err := strconv.ParseFloat(row[2], 64)
		if err != nil || !(0 <= p && p <= 1) {
			return nil, fmt.Errorf("state %q, action %q: %q is not a probability", state, action, row[2])
		}
		if _, twice := chances[state][action]; twice {
			return nil, fmt.Errorf("state %q, action %q is given twice", state, action)
		}
		if chances[state] == nil {
			chances[state] = map[string]wire.Number{}
		}
		chances[state][action] = wire.Number(p)
	}
	return wire.GivenPolicy{Probabilities: chances}, nil
}
