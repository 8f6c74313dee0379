package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

type saveCommand struct {
	ID   string `arg:"" name:"id" help:"The id of a job or a model, or a policy's name."`
	File string `arg:"" help:"The file to write, such as repair.inferplan."`
}

func (c *saveCommand) Run(a *app) error {
	return replaceFile(c.File, func(w io.Writer) error {
		return firstFound(c.ID,
			func(id string) error { return a.client.SaveJob(a.ctx, w, id) },
			func(id string) error { return a.client.SaveModel(a.ctx, w, id) },
			func(name string) error { return a.client.SavePolicy(a.ctx, w, name) })
	})
}

type importCommand struct {
	File string `arg:"" help:"A saved job."`
}

func (c *importCommand) Run(a *app) error {
	job, err := a.client.ImportFile(a.ctx, c.File)
	if err != nil {
		return blameInput(err)
	}
	return a.printLine(job, job.ID)
}

// blameInput gives a fault in a file or a question the exit code that a server's refusal has.
func blameInput(err error) error {
	_, unreadable := errors.AsType[*fs.PathError](err)
	if _, invalid := errors.AsType[*mdp.InputError](err); invalid || unreadable {
		return &exitError{exitRefused, err}
	}
	return err
}

// checkTarget finds before a long solve that its file could not be written, or should not be.
func checkTarget(flag, path string, inputs []string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return usagef("%s: %v", flag, err)
	}
	target, _ := os.Stat(path)
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && info.Mode().IsRegular() && os.SameFile(info, target) {
			return usagef("%s: %s is an input of this job, and would be lost", flag, path)
		}
	}
	return nil
}

// sameTarget reports whether two paths name one file, which need not exist yet.
func sameTarget(a, b string) bool {
	same := func(a, b string) bool {
		first, _ := os.Stat(a)
		second, _ := os.Stat(b)
		return os.SameFile(first, second)
	}
	return same(a, b) || filepath.Base(a) == filepath.Base(b) && same(filepath.Dir(a), filepath.Dir(b))
}

// replaceFile puts the new file in place only once it is whole, since a service may be reading the old one.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usagef("%s is not a regular file", path)
	}
	draft, err := os.OpenFile(fmt.Sprintf("%s.%d.part", path, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return &exitError{exitRefused, err}
	}
	defer os.Remove(draft.Name())
	if err := cmp.Or(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
