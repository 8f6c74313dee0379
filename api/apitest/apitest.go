// Package apitest starts real servers for tests and examples.
package apitest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/inferplan/inferplan/api"
	"github.com/inferplan/inferplan/api/web"
)

// Start serves on a free loopback port until stop is called. Like httptest.NewServer, it panics on failure.
func Start(c api.Config) (url string, stop func()) {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Pages = web.Handler()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	server, err := api.Open(context.Background(), c)
	must(err)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener, nil) }()
	return "http://" + listener.Addr().String(), sync.OnceFunc(func() {
		must(errors.Join(server.Shutdown(250*time.Millisecond), <-served))
	})
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Machine is a small model with answers that can be worked by hand. With one decision left, running a
// working machine pays 10 and a broken one is best left alone. With three left, it is worth repairing.
const Machine = `{"kind": "tabular", "name": "machine", "horizon": 3, "initial": "working", "transitions": [
	{"state": "working", "action": "run", "next_state": "working", "prob": 0.8, "reward": 10},
	{"state": "working", "action": "run", "next_state": "broken", "prob": 0.2, "reward": 10},
	{"state": "broken", "action": "run", "next_state": "broken", "prob": 1, "reward": 0},
	{"state": "broken", "action": "repair", "next_state": "working", "prob": 1, "reward": -15}]}`

// MachineValue is Machine's optimum: 10 + 0.8 × (10 + 0.8 × 10).
const MachineValue = 24.4

// LampDomain and LampInstance are an RDDL model in which a flip, at the first of two decisions, earns 0.75.
const (
	LampDomain = `domain lamp {
		pvariables { on : { state-fluent, bool, default = false }; flip : { action-fluent, bool, default = false }; };
		cpfs { on' = if (flip) then Bernoulli(0.75) else KronDelta(on); };
		reward = on; }`
	LampInstance = `non-fluents none { domain = lamp; }
		instance one { domain = lamp; non-fluents = none; max-nondef-actions = 1; horizon = 2; discount = 1.0; }`
)
