// Package embedded serves the API, with no port and no files, to the program that started this process. That is how
// the Python package solves with no server. A library could not do it, since a Go runtime does not survive a fork.
//
// That program and each of its forks is a host. A host sends lines on a control channel, at first standard input:
//
//	connect       with a socket, on which it will speak HTTP
//	fork          with a socket, the control channel of a new host that holds all that this one does
//	release PATH  of a model or a job
//
// A host holds what its requests create, until it releases that or closes its channel. What no host holds is
// deleted, and the process ends with its last host.
//
// Beside the API there is one route. GET /lent/ADDRESS answers whether the host's memory can be read there. If so,
// the host may upload a list of its arrays, and the engine makes the only copy of them, on all cores.
package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/inferplan/inferplan/api"
)

// engine is the server, and the listener for the connections that hosts hand to it.
type engine struct {
	routes   http.Handler
	listener *listener
	hosts    sync.WaitGroup
	holdings *holdings
}

type connectionKey struct{}

// Serve returns once every host has gone. It shuts nothing down, as nothing is kept.
func Serve(ctx context.Context) error {
	runtime.MemProfileRate = 0 // nobody can ask for the profile
	first, err := standardControl()
	if err != nil {
		return err
	}
	server, err := open(ctx, os.Stderr)
	if err != nil {
		return err
	}
	go prepareHeap()
	e := &engine{routes: server.Handler(), listener: newListener(), holdings: newHoldings(server.Handler(), server.Store())}
	front := &http.Server{Handler: e, ConnContext: func(ctx context.Context, c net.Conn) context.Context {
		return api.WithLentMemory(context.WithValue(ctx, connectionKey{}, c), c.(*connection).memory)
	}}
	go func() { _ = front.Serve(e.listener) }() // which is never closed
	e.follow(first, e.holdings.join(nil))
	e.hosts.Wait()
	return nil
}

// follow obeys a host until it closes its channel.
func (e *engine) follow(c *control, h *host) {
	defer e.holdings.leave(h)
	defer c.close()
	for c.lines.Scan() {
		verb, argument, _ := strings.Cut(c.lines.Text(), " ")
		if verb == "release" {
			e.holdings.release(h, argument)
			continue
		}
		socket, err := c.socket(argument)
		switch {
		case err != nil:
			slog.Error("inferplan's engine could not take a connection", "error", err)
		case verb == "fork":
			child := e.holdings.join(h)
			e.hosts.Go(func() { e.follow(newControl(socket), child) })
		default:
			e.listener.incoming <- &connection{Conn: socket, holdings: e.holdings, host: h, memory: memoryBehind(socket)}
		}
	}
}

func (e *engine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(connectionKey{}).(*connection)
	c.unclaimed.Store(nil)
	if address, ok := strings.CutPrefix(r.URL.Path, "/lent/"); ok {
		at, err := strconv.ParseInt(address, 10, 64)
		if err == nil && c.memory != nil {
			_, err = c.memory.ReadAt(make([]byte, 1), at)
		}
		fmt.Fprint(w, err == nil && c.memory != nil)
		return
	}
	e.routes.ServeHTTP(&reply{w, c}, r)
}
