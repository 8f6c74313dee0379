package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/inferplan/inferplan/pkg/wire"
)

// fitCommand is a task that takes observations.
type fitCommand struct {
	taskCommand
	fitFlags
}

type fitFlags struct {
	Observations    string        `group:"Fit" placeholder:"JSON|FILE" help:"The choices, with the columns state and action (default: the model's own log)."`
	ObservedColumns []string      `group:"Fit" placeholder:"OURS:YOURS" sep:"none" help:"That file's own headers, as for --columns."`
	Stderr          wire.StderrBy `group:"Fit" placeholder:"NAME" help:"hessian (the default) or bhhh."`
}

func (c *fitCommand) Run(a *app) error {
	c.fit = &c.fitFlags
	return c.run(a, nil)
}

// addTo gives a job its observations. JSON goes inline, and any other file is stored as a log until forget is called.
func (f *fitFlags) addTo(a *app, r *wire.JobRequest) (forget func(), err error) {
	r.Stderr, forget = f.Stderr, func() {}
	switch {
	case f.Observations == "":
	case isInlineJSON(f.Observations) || strings.EqualFold(filepath.Ext(f.Observations), ".json"):
		var columns jsonFlag
		if err := columns.UnmarshalText([]byte(f.Observations)); err != nil {
			return nil, usagef("--observations: %v", err)
		}
		r.Observations = columns.value
	default:
		log, err := (&modelFlags{Files: []string{f.Observations}, Columns: f.ObservedColumns, Kind: "log"}).store(a, wire.CreateModelParams{})
		if err != nil {
			code, message := explain(err)
			return nil, &exitError{code, errors.New(inFlags(message, "--observed-columns"))}
		}
		for _, notice := range log.Notices { // or they would seem to be about the model, which may have the same columns
			fmt.Fprintln(a.log, "notice: in the observations,", printable(notice))
		}
		r.Observations = wire.Observations{ModelID: log.ID}
		forget = func() { _ = a.client.DeleteModel(a.ctx, log.ID) } // a log left behind does the job no harm
	}
	return forget, nil
}
