package client

import (
	"context"
	"io"
	"net/http"

	"github.com/inferplan/inferplan/pkg/wire"
)

// SaveJob writes one file that holds a job's model and its solution. Package policy acts by it, and ImportFile takes it.
func (c *Client) SaveJob(ctx context.Context, w io.Writer, id string) error {
	return c.copy(ctx, w, request{method: http.MethodGet, path: route("jobs", id, "file")})
}

// SavePolicy is SaveJob on the job that name is bound to.
func (c *Client) SavePolicy(ctx context.Context, w io.Writer, name string) error {
	return c.copy(ctx, w, request{method: http.MethodGet, path: route("policies", name, "file")})
}

// SaveModel writes a model as a file that UploadFile takes.
func (c *Client) SaveModel(ctx context.Context, w io.Writer, id string) error {
	return c.copy(ctx, w, request{method: http.MethodGet, path: route("models", id, "file")})
}

// Import adds a saved job to the server, under a new id.
func (c *Client) Import(ctx context.Context, saved []byte) (*wire.Job, error) {
	return c.importJob(ctx, section(saved))
}

// ImportFile is Import, streaming from a file.
func (c *Client) ImportFile(ctx context.Context, path string) (*wire.Job, error) {
	return withFile(path, func(body *io.SectionReader) (*wire.Job, error) { return c.importJob(ctx, body) })
}

func (c *Client) importJob(ctx context.Context, body *io.SectionReader) (*wire.Job, error) {
	header := http.Header{"Content-Type": {anyForm}}
	return call[wire.Job](ctx, c, request{method: http.MethodPost, path: "/v1/jobs/import", header: header, body: body}, nil)
}
