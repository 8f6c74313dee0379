// Package web serves what browsers show: the API's reference, and the dashboard with its example models
// and charts. It is apart from package api so that the command line need not link it.
package web

import (
	"embed"
	"net/http"

	"github.com/swaggest/swgui/v5emb"

	"github.com/inferplan/inferplan/api"
	"github.com/inferplan/inferplan/examples"
)

//go:embed index.html assets
var pages embed.FS

// contentPolicy allows only the server's own files and, through Trusted Types, forbids turning any
// string into markup, so that a name in a model cannot become code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler returns the pages for api.Config.
func Handler() http.Handler {
	routes := http.NewServeMux()
	reference := v5emb.New("inferplan", "/openapi.yaml", "/docs/")
	routes.Handle("GET /docs", reference)
	routes.Handle("GET /docs/", reference)
	routes.Handle("GET /", restricted(http.FileServerFS(pages)))
	routes.Handle("GET /assets/examples/", restricted(http.StripPrefix("/assets/examples/", http.FileServerFS(examples.Files))))
	routes.Handle("POST "+api.ChartPath, restricted(http.HandlerFunc(serveChart)))
	return routes
}

func restricted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cache-Control", "no-cache")
		next.ServeHTTP(w, r)
	})
}
