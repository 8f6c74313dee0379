package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/reply"
	"github.com/inferplan/inferplan/pkg/format/request"
	"github.com/inferplan/inferplan/pkg/wire"
)

// checkOutput finds what it can before a long solve, and settles the table's form.
func (f *outputFlags) checkOutput(a *app, inputs ...string) error {
	if f.Table == "" {
		if f.Format != "" || f.Output != "" {
			return usagef("--format and --output go with --table")
		}
		return nil
	}
	implied := wire.TableFormatCSV
	if extension := wire.TableFormat(strings.ToLower(strings.TrimPrefix(filepath.Ext(f.Output), "."))); isTableForm(extension) {
		implied = extension
	} else if a.json {
		implied = wire.TableFormatJSON
	} else if extension != "" && f.Format == "" {
		return usagef("--output: %q does not end in .csv, .json or .npy; give --format to write it all the same", f.Output)
	}
	switch f.Format = cmp.Or(f.Format, implied); {
	case !isTableForm(f.Format):
		return usagef("--format: %q is not csv, json or npy", f.Format)
	case f.Format == wire.TableFormatNPY && f.Output == "" && isTerminal(a.out):
		return usagef("an .npy table is binary: name a file with --output")
	}
	return checkTarget("--output", f.Output, inputs)
}

func isTableForm(form wire.TableFormat) bool { return reply.TableTypes[string(form)] != "" }

// checkSelection refuses a table or a state that no job of this task on this model could have, so that
// a slip of the finger does not cost a solve.
func (f *outputFlags) checkSelection(task wire.Choice, model *wire.Model) error {
	tables := wire.Names("TabularTable")
	if model.VariableCount > 0 {
		tables = wire.Names("FactoredTable")
	}
	switch {
	case f.Table == "":
	case !task.Tables || task.Name == string(wire.TaskSimulate) && f.Table != "episodes":
		return usagef("--table: %s gives no table %q", task.Name, f.Table)
	case !slices.Contains(tables, f.Table):
		return usagef("--table: %q is not one of %s", f.Table, strings.Join(tables, ", "))
	}
	if model.States == 0 || model.Labels.Truncated { // then only the server can tell
		return nil
	}
	states := statesOf(model)
	for _, list := range f.States {
		if _, err := request.ParseStates(list, &states); err != nil {
			return usagef("--%v", err)
		}
	}
	return nil
}

func statesOf(model *wire.Model) mdp.Labels {
	states := mdp.Labels{Count: model.States}
	for _, label := range model.Labels.States {
		if number, ok := label.(json.Number); ok {
			id, _ := number.Int64() // the server wrote it from one
			states.IDs = append(states.IDs, id)
		} else {
			states.Names = append(states.Names, fmt.Sprint(label))
		}
	}
	return states
}

func (f *outputFlags) writeTable(a *app, job *wire.Job) error {
	part := wire.GetTableParams{T: f.T, States: f.States, Format: f.Format}
	if f.Output == "" {
		return a.client.WriteTable(a.ctx, a.out, job.ID, f.Table, part)
	}
	file := &lateFile{path: f.Output}
	err := a.client.WriteTable(a.ctx, file, job.ID, f.Table, part)
	if file.file == nil {
		return err
	}
	return errors.Join(err, file.file.Close())
}

// lateFile is created by its first write, so that a refusal leaves an earlier file as it was.
type lateFile struct {
	path string
	file *os.File
}

func (f *lateFile) Write(p []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = os.Create(f.path); err != nil {
			return 0, err
		}
	}
	return f.file.Write(p)
}
