package embedded

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/inferplan/inferplan/api"
)

// open starts a server that keeps nothing on disk, and has the process to itself.
func open(ctx context.Context, log io.Writer) (*api.Server, error) {
	server, err := api.Open(ctx, api.Config{
		Patience: 365 * 24 * time.Hour, // its client may be stopped in a debugger, or wait for a pager
		Logger:   slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err == nil {
		server.Store().LimitHeap()
	}
	return server, err
}

// InProcess starts a server for this process alone, and returns the HTTP client that reaches it at any address.
func InProcess(ctx context.Context, log io.Writer) (_ *http.Client, stop func(), err error) {
	server, err := open(ctx, log)
	if err != nil {
		return nil, nil, err
	}
	l := newListener()
	go func() { _ = server.Serve(l, nil) }() // it ends only with the listener
	dial := func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		return near, l.offer(far)
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial}}, func() { _ = server.Shutdown(0) }, nil // nothing is kept
}

// listener accepts the connections that it is offered.
type listener struct {
	incoming chan net.Conn
	closed   chan struct{}
}

func newListener() *listener { return &listener{make(chan net.Conn), make(chan struct{})} }

func (l *listener) offer(conn net.Conn) error {
	select {
	case l.incoming <- conn:
		return nil
	case <-l.closed:
		return net.ErrClosed
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error   { close(l.closed); return nil }
func (l *listener) Addr() net.Addr { return &net.UnixAddr{Net: "unix"} }
