package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/inferplan/inferplan/pkg/store/file"
	"github.com/inferplan/inferplan/pkg/wire"
)

// policyFlags choose the policy to evaluate or simulate.
type policyFlags struct {
	Policy    string `group:"Policy" placeholder:"POLICY" help:"random, noop, a saved job, a job's id, JSON or a file with \"actions\" or \"probabilities\" by state, or one step of the table action or policy as CSV or JSON (default: that of the file, if it is a saved job; else solve first)."`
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
	return beginsSaved(f)
}

func beginsSaved(r io.Reader) bool {
	head := bufio.NewReader(r)
	if file.Begins(head) {
		return true
	}
	unzipped, err := gzip.NewReader(head)
	return err == nil && file.Begins(bufio.NewReader(unzipped))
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
		if err := policy.UnmarshalText([]byte(given)); err != nil {
			return nil, fmt.Errorf("%w; give a saved job, JSON, or a .csv or .json of one step (-t) of --table action or policy", err)
		}
		return policyOfJSON(policy.value.(json.RawMessage))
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

// policyOfJSON reads a table by its labels, as its CSV would be read. It leaves any other JSON to the server.
func policyOfJSON(text json.RawMessage) (wire.PolicySource, error) {
	var table struct {
		wire.Table
		Data []any `json:"data"` // an action table may hold names
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if ok := decoder.Decode(&table) == nil; !ok || table.Axes == nil {
		return text, nil
	}
	var rows [][]string
	switch strings.Join(table.Axes, ",") {
	case "state":
		for s, entry := range table.Data {
			action := fmt.Sprint(cmp.Or[any](entry, ""))
			if a, err := strconv.Atoi(action); err == nil && table.Of != nil && -1 <= a && a < len(table.Of) {
				if action = ""; a >= 0 {
					action = label(table.Of, a)
				}
			}
			rows = append(rows, []string{label(table.Labels["state"], s), action})
		}
		return actionsOf(rows)
	case "state,action":
		for s, entry := range table.Data {
			chances, _ := entry.([]any)
			for a, p := range chances {
				rows = append(rows, []string{label(table.Labels["state"], s), label(table.Labels["action"], a), fmt.Sprint(p)})
			}
		}
		return probabilitiesOf(rows)
	}
	return nil, fmt.Errorf("this table has the axes %q; give one step (-t) of a tabular model's action or policy, or a saved job", table.Axes)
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
