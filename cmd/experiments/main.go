// Command experiments compares the kinds of inference, and draws the figures in docs. Its budgets are counted
// in sweeps and its draws are seeded, so the results do not depend on the machine's speed.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"

	"github.com/alecthomas/kong"
)

type commands struct {
	Figures string `default:"docs" type:"existingdir" help:"The folder for the figure."`

	Stochasticity stochasticity `cmd:"" help:"Error and regret of each kind of inference, from deterministic to uniform dynamics."`
	Reactivity    reactivity    `cmd:"" help:"What each kind earns where a knob trades control for certainty."`
	Domains       domains       `cmd:"" help:"Scores of the approximate methods on RDDL domains, against their stochasticity."`
}

// output is where an experiment prints its numbers and puts its figure.
type output struct {
	text   io.Writer
	folder string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var flags commands
	command := kong.Parse(&flags, kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run(output{os.Stdout, flags.Figures}))
}
