// Command inferplan solves a model's file in process, or works with a server. Run it with --help.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/inferplan/inferplan/pkg/client"
	"github.com/inferplan/inferplan/pkg/wire"
)

const description = `Plans in Markov decision processes.

Examples:

    inferplan solve machine.csv --discount 0.95
    inferplan solve lake.json --horizon 100 --table policy > policy.csv
    inferplan compare lake.json --horizon 100
    inferplan simulate domain.rddl instance.rddl --episodes 10
    inferplan list --server http://127.0.0.1:8080

Exit codes: 0 done; 1 failed; 2 wrong usage or refused input; 3 the result is unfinished or unbounded; 130 interrupted.`

const (
	exitFailed      = 1
	exitRefused     = 2
	exitUnfinished  = 3
	exitInterrupted = 130
)

const defaultServer = "http://127.0.0.1:8080"

// commands returns those that a command line could mean: the one that it starts with, or else all.
// Building the flags of every task takes longer than a small solve.
func commands(first string) (options []kong.Option) {
	const anywhere, onServer = "In process, or on a server", "On a server"
	byName := map[string]kong.Option{}
	add := func(name, group, help string, flags any) {
		byName[name] = kong.DynamicCommand(name, help, group, flags)
		options = append(options, byName[name])
	}
	for _, task := range wire.Choices()["Task"] {
		add(task.Name, anywhere, task.Note, newTaskCommand(task))
	}
	add("act", anywhere, "Ask a saved or a named policy for actions.", &actCommand{})
	add("upload", onServer, "Store a model.", &uploadCommand{})
	add("list", onServer, "List jobs, models or policies.", &listCommand{})
	add("show", onServer, "Show a job or one of its tables, a model, or a named policy.", &showCommand{})
	add("cancel", onServer, "Stop a job and keep its best result so far.", &cancelCommand{})
	add("delete", onServer, "Delete jobs, models or named policies.", &deleteCommand{})
	add("bind", onServer, "Give a job's policy a stable name.", &bindCommand{})
	add("history", onServer, "List what a name has been bound to.", &historyCommand{})
	add("rollback", onServer, "Bind a name to an earlier version's job.", &rollbackCommand{})
	add("save", onServer, "Write a job with its model, or a model alone, to a file.", &saveCommand{})
	add("import", onServer, "Add a saved job.", &importCommand{})
	add("storage", onServer, "Show what is stored.", &storageCommand{})
	add("prune", onServer, "Delete old jobs and models in bulk.", &pruneCommand{})
	add("health", onServer, "Exit with 0 if the server takes work.", &healthCommand{})
	add("serve", onServer, "Start a server and its dashboard.", &struct{}{})
	if option, ok := byName[first]; ok {
		return []kong.Option{option}
	}
	return options
}

// commonFlags go with every command.
type commonFlags struct {
	Server string `placeholder:"URL" env:"INFERPLAN_SERVER" help:"The server. Without it, tasks run in process and other commands use {Server}."`
	Token  string `placeholder:"TOKEN" env:"INFERPLAN_TOKEN" help:"The server's token."`
	JSON   bool   `name:"json" help:"Print the API's JSON."`
}

// app is what every command works with.
type app struct {
	ctx      context.Context
	client   *client.Client
	remote   bool // the user named a server
	json     bool
	in       io.Reader
	out, log io.Writer
}

func main() {
	if runsServer(os.Args[1:]) {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(ctx context.Context, args []string, in io.Reader, out, log io.Writer) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	var c commonFlags
	helped := false
	parser := kong.Must(&c, append(commands(args[0]), kong.Name("inferplan"), kong.Description(description), kong.Writers(out, log),
		kong.ValueFormatter(helpOf), kong.KindMapper(reflect.Map, kong.MapperFunc(decodePairs)), kong.WithHyphenPrefixedParameters(true),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.Exit(func(int) { helped = true }))...)
	command, err := parser.Parse(args)
	if err == nil {
		err = checkRepeats(command)
	}
	switch {
	case helped:
		return 0
	case err != nil:
		err = usagef("%v (see --help)", err)
	default:
		address := cmp.Or(c.Server, defaultServer)
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		server := &client.Client{URL: address, Token: strings.TrimSpace(c.Token)}
		server.OnNotice = func(notice string) { fmt.Fprintln(log, "notice:", printable(notice)) }
		err = command.Run(&app{ctx: ctx, client: server, remote: c.Server != "", json: c.JSON, in: in, out: out, log: log})
	}
	if err == nil {
		return 0
	}
	code, message := explain(err)
	fmt.Fprintln(log, "inferplan:", printable(inFlags(message, "--columns")))
	return code
}

// helpOf fills in the names in braces. Kong's own variables would be expanded for every flag at every start.
func helpOf(value *kong.Value) string {
	help := strings.ReplaceAll(kong.DefaultHelpValueFormatter(value), "{Server}", defaultServer)
	for schema := range wire.Choices() {
		help = strings.ReplaceAll(help, "{"+schema+"}", english.WordSeries(wire.Names(schema), "or"))
	}
	return help
}

// exitError is an error with an exit code of its own.
type exitError struct {
	code int
	error
}

func usagef(format string, args ...any) error {
	return &exitError{exitRefused, fmt.Errorf(format, args...)}
}

func explain(err error) (code int, message string) {
	if errors.Is(err, context.Canceled) {
		return exitInterrupted, "interrupted"
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code, err.Error()
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return exitFailed, fmt.Sprintf("no answer from the server, which --server names: %v", err)
	}
	switch statusOf(err) {
	case http.StatusUnauthorized:
		return exitFailed, "the server needs its token, in --token or INFERPLAN_TOKEN"
	case http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge:
		return exitRefused, err.Error()
	}
	return exitFailed, err.Error()
}

// statusOf returns the HTTP status of a refusal, and 0 for any other error.
func statusOf(err error) int {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem.Status
	}
	return 0
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
