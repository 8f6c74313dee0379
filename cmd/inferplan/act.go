package main

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"strings"

	"github.com/inferplan/inferplan/pkg/policy"
	"github.com/inferplan/inferplan/pkg/wire"
)

type actCommand struct {
	Policy          string   `arg:"" help:"A saved job's file, or on a server a policy's name or a job's id."`
	States          []string `arg:"" name:"state" help:"Names or numbers, or for a factored model JSON objects."`
	T               *int     `name:"t" short:"t" placeholder:"STEP" help:"The step, from 0. A finite horizon needs it."`
	Sample          bool     `help:"Draw from the policy, and do not just take its likeliest action."`
	Seed            *uint64  `placeholder:"N" help:"Makes the draw repeatable."`
	StepTimeLimitMs float64  `placeholder:"MS" help:"An online planner's budget for each state."`
	Worths          int      `placeholder:"N" help:"Also show the best N actions that were weighed, with their worths."`
}

func (c *actCommand) Run(a *app) error {
	question := wire.ActRequest{T: c.T, Sample: c.Sample, Seed: c.Seed, StepTimeLimitMs: c.StepTimeLimitMs, Worths: c.Worths}
	for _, state := range c.States {
		if strings.HasPrefix(strings.TrimSpace(state), "{") && json.Valid([]byte(state)) {
			question.States = append(question.States, json.RawMessage(state))
		} else {
			question.States = append(question.States, state)
		}
	}
	answer, err := c.ask(a, question)
	if err != nil {
		return blameInput(err)
	} else if a.json {
		return a.printJSON(answer)
	}
	page := newSheet(a.out)
	for i, action := range answer.Actions {
		page.row(actionText(action))
		if i < len(answer.Worths) {
			for _, w := range answer.Worths[i] {
				page.row("  "+actionText(w.Action), withError(&w.Worth, w.Stderr))
			}
		}
	}
	return page.Flush()
}

func actionText(action wire.Action) string {
	text, isName := cmp.Or[any](action, "(ended)").(string)
	if !isName {
		encoded, _ := json.Marshal(action) // it was decoded from JSON
		text = string(encoded)
	}
	return text
}

func (c *actCommand) ask(a *app, question wire.ActRequest) (answer *wire.Actions, err error) {
	if info, err := os.Stat(c.Policy); err == nil && !info.IsDir() || isSaved(c.Policy) {
		p, err := policy.Load(c.Policy)
		if err != nil {
			return nil, err
		}
		return p.Ask(a.ctx, question)
	}
	if answer, err = a.client.Ask(a.ctx, c.Policy, question); statusOf(err) != http.StatusNotFound {
		return answer, err
	}
	if answer, err = a.client.AskJob(a.ctx, c.Policy, question); statusOf(err) == http.StatusNotFound {
		err = usagef("there is no file, policy or job %q", c.Policy)
	}
	return answer, err
}
