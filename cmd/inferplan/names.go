package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/inferplan/inferplan/pkg/client"
	"github.com/inferplan/inferplan/pkg/wire"
)

// nameFlags go with a change to a name.
type nameFlags struct {
	Force     bool   `help:"Even if the policy would refuse states or steps that the name takes now."`
	IfVersion *int64 `placeholder:"N" help:"Only if the name is at this version; 0 for a name that is not in use."`
}

func (f *nameFlags) expected() int64 {
	if f.IfVersion == nil {
		return client.AnyVersion
	}
	return cmp.Or(*f.IfVersion, client.Unbound)
}

type bindCommand struct {
	Name string `arg:"" help:"The name that services ask for actions by."`
	Job  string `arg:"" help:"The job's id."`
	nameFlags
}

func (c *bindCommand) Run(a *app) error {
	policy, err := a.client.BindWith(a.ctx, c.Name, wire.Binding{JobID: c.Job, Force: c.Force}, c.expected())
	if err != nil || !a.json {
		return err
	}
	return a.printJSON(policy)
}

type rollbackCommand struct {
	Name string `arg:"" help:"The policy's name."`
	To   int64  `placeholder:"N" help:"The version to return to (default: the one that the present binding replaced)."`
	nameFlags
}

func (c *rollbackCommand) Run(a *app) error {
	policy, err := a.client.RollBack(a.ctx, c.Name, wire.Rollback{Version: c.To, Force: c.Force}, c.expected())
	if err != nil {
		return err
	}
	return a.printLine(policy, fmt.Sprintf("%s is bound to job %s, as version %d", policy.Name, policy.JobID, policy.Version))
}

type historyCommand struct {
	Name  string `arg:"" help:"The policy's name."`
	Limit uint   `default:"100" placeholder:"N" help:"The most to list; 0 for all (default ${default})."`
}

func (c *historyCommand) Run(a *app) error {
	return printList(a, a.client.History(a.ctx, c.Name), c.Limit, "VERSION BOUND JOB NOTE", func(v *wire.PolicyVersion) []string {
		var notes []string
		if v.Restores > 0 {
			notes = append(notes, fmt.Sprint("rollback to ", v.Restores))
		}
		if v.Forced {
			notes = append(notes, "forced")
		}
		if v.JobDeleted {
			notes = append(notes, "job deleted")
		}
		return []string{fmt.Sprint(v.Version), localTime(v.BoundAt), v.JobID, cmp.Or(strings.Join(notes, ", "), "-")}
	})
}
