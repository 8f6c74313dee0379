package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/inferplan/inferplan/pkg/wire"
)

// outputFlags say what to print of a job.
type outputFlags struct {
	Table  string           `group:"Output" placeholder:"NAME" help:"Print a table: {TabularTable}; of a factored model, {FactoredTable}."`
	T      *int             `group:"Output" name:"t" short:"t" placeholder:"STEP" help:"Only this step, from 0."`
	States []string         `group:"Output" placeholder:"STATES" sep:"none" help:"Only these states, between commas."`
	Format wire.TableFormat `group:"Output" placeholder:"FORM" help:"The table's form: csv (default), json or npy."`
	Output string           `group:"Output" short:"o" placeholder:"FILE" help:"Write the table to a file, whose extension gives its form."`
}

func (f *outputFlags) print(a *app, job *wire.Job, model *wire.Model) error {
	switch {
	case f.Table != "":
		return f.writeTable(a, job)
	case a.json:
		return a.printJSON(job)
	}
	page := newSheet(a.out)
	if model != nil {
		describeModel(page, model)
	}
	if a.remote {
		page.row("job", job.ID)
	}
	if job.ImportedFrom != "" {
		page.row("imported from", job.ImportedFrom)
	}
	if len(job.Labels) > 0 {
		page.row("labels", labelsOf(job))
	}
	describeJob(page, job)
	err := f.describePolicy(a, page, job, model)
	return errors.Join(page.Flush(), err)
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printLine prints a line about a reply, or with --json the reply itself.
func (a *app) printLine(reply any, line string) error {
	if a.json {
		return a.printJSON(reply)
	}
	_, err := fmt.Fprintln(a.out, printable(line))
	return err
}

// sheet lines up rows of text. An empty row starts a block with columns of its own.
type sheet struct{ *tabwriter.Writer }

func newSheet(w io.Writer) sheet { return sheet{tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)} }

func (s sheet) row(cells ...string) {
	for i := range cells {
		cells[i] = printable(cells[i])
	}
	fmt.Fprintln(s, strings.Join(cells, "\t"))
}

// printable escapes what a terminal would act on, since names come from files and from other users.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// number returns x for reading, and a dash if it is not known.
func number(x *wire.Number) string {
	if x == nil {
		return "-"
	}
	return decimal(float64(*x))
}

func decimal(x float64) string { return strconv.FormatFloat(x+0, 'g', 8, 64) }
