// Package api serves the routes of openapi.yaml over a store and a job service. It holds what is
// particular to HTTP: problems, access, limits on requests, and metrics.
package api

//go:generate go tool -modfile=../tools/go.mod oapi-codegen -config codegen.yaml ../openapi.yaml

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/inferplan/inferplan"
	"github.com/inferplan/inferplan/pkg/jobs"
	"github.com/inferplan/inferplan/pkg/store"
)

// Config describes a Server. Its zero value keeps data in memory and answers local clients.
type Config struct {
	Store  store.Config
	Jobs   jobs.Config
	Access Access
	// Pages serves /, /assets/, /docs and ChartPath, as web.Handler does; nil for none.
	Pages http.Handler

	// Patience is how long a client may stall while it sends a request or takes a reply; 0 for 30 s.
	Patience time.Duration
	Logger   *slog.Logger // nil for slog.Default
}

// ChartPath is where the dashboard posts data to be drawn. Unlike the other pages it needs a token.
const ChartPath = "/chart"

// handlers has a method for each operation of the spec. One that returns an error has written no reply.
type handlers struct {
	store    *store.Store
	jobs     *jobs.Service
	metrics  *metrics
	log      *slog.Logger
	patience time.Duration

	stopping context.Context // done once requests should wait for jobs no longer
	deriving chan struct{}   // held while a large table is derived
}

func (h *handlers) router(access Access, pages http.Handler) http.Handler {
	router := chi.NewRouter()
	router.Use(h.observe, access.guard(h), h.readHeaders, middleware.GetHead)
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		h.fail(w, r, problemf(http.StatusNotFound, "there is no route %.200q; /docs lists them", r.URL.Path))
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		allowed := allowedMethods(router, cmp.Or(r.URL.RawPath, r.URL.Path))
		w.Header().Set("Allow", allowed)
		h.fail(w, r, problemf(http.StatusMethodNotAllowed, "this route takes %s, not %.20s", allowed, r.Method))
	})

	if pages != nil {
		for _, pattern := range []string{"/", "/assets/*", "/docs", "/docs/*"} {
			router.Method(http.MethodGet, pattern, pages)
		}
		router.Method(http.MethodPost, ChartPath, pages)
	}
	h.addRoutes(router)
	return router
}

func allowedMethods(routes chi.Routes, path string) string {
	var allowed []string
	for _, method := range routedMethods {
		if routes.Match(chi.NewRouteContext(), method, path) {
			allowed = append(allowed, method)
		}
	}
	return strings.Join(allowed, ", ")
}

var routedMethods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}

func (h *handlers) Health(w http.ResponseWriter, _ *http.Request) error { return writeOK(w) }

func (h *handlers) Ready(w http.ResponseWriter, r *http.Request) error {
	if err := h.jobs.Ready(r.Context()); err != nil {
		// Anyone may ask, so the cause, which can name the database, goes only to the log.
		h.log.Warn("not ready", "error", err)
		return problemf(http.StatusServiceUnavailable, "the server takes no work now; its log says why")
	}
	return writeOK(w)
}

func (h *handlers) Metrics(w http.ResponseWriter, r *http.Request) error {
	h.metrics.page.ServeHTTP(w, r)
	return nil
}

func (h *handlers) Spec(w http.ResponseWriter, _ *http.Request) error {
	return writeBody(w, http.StatusOK, []string{"application/yaml"}, inferplan.OpenAPI)
}

func writeOK(w http.ResponseWriter) error {
	return writeBody(w, http.StatusOK, []string{"text/plain; charset=utf-8"}, []byte("ok\n"))
}
