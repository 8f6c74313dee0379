package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/wire"
)

// modelFlags name a model's files, and give what those leave out.
type modelFlags struct {
	Files []string `arg:"" optional:"" name:"file" help:"A JSON, CSV, .npz or RDDL model (- for standard input), or an RDDL domain and instance."`

	Kind       string   `group:"Model" placeholder:"KIND" help:"log, if the rows are observed steps."`
	Initial    string   `group:"Model" placeholder:"STATE" help:"The first state, or a distribution as JSON (default: the model's, or uniform)."`
	Axes       string   `group:"Model" placeholder:"ORDER" help:"The axes of a dense P: {Axes}."`
	Columns    []string `group:"Model" placeholder:"OURS:YOURS" sep:"none" help:"A table's own headers, such as state:segment,action:offer."`
	Features   []string `group:"Model" placeholder:"COLUMNS" sep:"none" help:"Further columns of the table, such as spend,risk."`
	EndStates  []string `group:"Model" placeholder:"STATES" sep:"none" help:"States that end the episode, between commas."`
	AllStates  []string `group:"Model" placeholder:"STATES" sep:"none" help:"The model's field states: every state's name, between commas."`
	AllActions []string `group:"Model" placeholder:"ACTIONS" sep:"none" help:"The model's field actions: every action's name, between commas."`
	Name       string   `group:"Model" placeholder:"NAME" help:"A name for the model."`

	piped []byte // what the file held, if it can be read only once
}

var (
	// advice matches where a refusal names a field. It matches quoted text too, which is the user's and must be passed over.
	advice = lazy.Regexp(`"(?:\\.|[^"\\])*"|\b(give|as in|if not,) columns=(.+?)( and features=|[,;] |$)|all the (?:states in states|actions in actions)|give kind=log`)
	// asFlags has --all-states since --states selects what is printed.
	asFlags   = strings.NewReplacer("in states", "in --all-states", "in actions", "in --all-actions", "features=", "--features ", "kind=", "--kind ")
	shellWord = lazy.Regexp(`^[\pL\pN_:,+.-]+$`)
	nextPair  = lazy.Regexp(`,\s*(\w+:)`)
)

// inFlags rewords a refusal's advice so that it can be typed, with columns as the flag for that field.
func inFlags(message, columns string) string {
	return advice().ReplaceAllStringFunc(message, func(found string) string {
		parts := advice().FindStringSubmatch(found)
		switch value := parts[2]; {
		case found[0] == '"':
			return found
		case value == "":
			return asFlags.Replace(found)
		case !shellWord().MatchString(value):
			parts[2] = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		}
		return parts[1] + " " + columns + " " + parts[2] + asFlags.Replace(parts[3])
	})
}

// columnPairs lets a repeated --columns hold lists, where the server would take each for one pair.
func columnPairs(flags []string) []string {
	if len(flags) < 2 {
		return flags
	}
	return strings.Split(nextPair().ReplaceAllString(strings.Join(flags, "\x00"), "\x00$1"), "\x00")
}

func (f *modelFlags) changesModel() bool {
	return f.Kind+f.Initial+f.Axes+f.Name != "" || len(f.EndStates)+len(f.Columns)+len(f.Features)+len(f.AllStates)+len(f.AllActions) > 0
}

// upload stores the model, with any further fields.
func (f *modelFlags) upload(a *app, fields wire.CreateModelParams) (*wire.Model, error) {
	model, err := f.store(a, fields)
	if err != nil {
		return nil, err
	}
	for _, notice := range model.Notices {
		fmt.Fprintln(a.log, "notice:", printable(notice))
	}
	return model, nil
}

// store is upload with no word of the model's notices.
func (f *modelFlags) store(a *app, fields wire.CreateModelParams) (*wire.Model, error) {
	fields.Initial, fields.Axes, fields.Columns, fields.EndStates, fields.Name = f.Initial, f.Axes, columnPairs(f.Columns), f.EndStates, f.Name
	fields.Features, fields.States, fields.Actions, fields.Kind = f.Features, f.AllStates, f.AllActions, cmp.Or(fields.Kind, f.Kind)
	model, err := f.send(a, fields)
	f.piped = nil // a solve may need the memory
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, &exitError{exitRefused, err}
	}
	if statusOf(err) != 0 {
		return nil, fmt.Errorf("%s: %w", strings.Join(f.Files, ", "), err)
	}
	return model, err
}

func (f *modelFlags) send(a *app, fields wire.CreateModelParams) (*wire.Model, error) {
	switch files := f.Files; {
	case len(files) == 0:
		return nil, usagef("name a model's file (see --help)")
	case len(files) == 1:
		if err := f.readPipe(a); err != nil {
			return nil, err
		}
		if f.piped != nil {
			return a.client.Upload(a.ctx, f.piped, fields)
		}
		return a.client.UploadFile(a.ctx, files[0], fields)
	case len(files) > 2 || !isRDDL(files[0]) && !isRDDL(files[1]):
		return nil, usagef("a model is one file, or a domain and an instance that end in .rddl; these are %d files", len(files))
	}
	domain, domainErr := os.ReadFile(f.Files[0])
	instance, instanceErr := os.ReadFile(f.Files[1])
	if err := cmp.Or(domainErr, instanceErr); err != nil {
		return nil, err
	}
	return a.client.UploadRDDL(a.ctx, domain, instance, fields)
}

// readPipe keeps the model's one file, if that is standard input or a pipe.
func (f *modelFlags) readPipe(a *app) (err error) {
	switch info, statErr := os.Stat(f.Files[0]); {
	case f.piped != nil:
	case f.Files[0] == "-":
		f.piped, err = io.ReadAll(a.in)
	case statErr == nil && !info.Mode().IsRegular():
		f.piped, err = os.ReadFile(f.Files[0])
	}
	return err
}

// importIfSaved imports the model's one file if inferplan saved it, and otherwise returns nil.
func (f *modelFlags) importIfSaved(a *app) (*wire.Job, error) {
	switch err := f.readPipe(a); {
	case err != nil:
		return nil, err
	case f.piped == nil && isSaved(f.Files[0]):
		return a.client.ImportFile(a.ctx, f.Files[0])
	case beginsSaved(bytes.NewReader(f.piped)):
		return a.client.Import(a.ctx, f.piped)
	}
	return nil, nil
}

func isRDDL(path string) bool { return strings.EqualFold(filepath.Ext(path), ".rddl") }
