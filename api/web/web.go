// Package web serves what browsers show: the API's reference, and the dashboard with its example models and charts.
package web

import (
	"embed"
	"io"
	"net/http"

	"github.com/swaggest/swgui/v5/static"
	"github.com/vearutop/statigz"

	"github.com/inferplan/inferplan/api"
	"github.com/inferplan/inferplan/examples"
)

//go:embed index.html assets
var pages embed.FS

// contentPolicy allows only the server's own files and, through Trusted Types, forbids turning any
// string into markup, so that a name in a model cannot become code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// referencePage is Swagger UI. That library's own handler would read all its files whenever any command starts.
const referencePage = `<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>inferplan</title><link rel="icon" href="/assets/icon.svg">
<link rel="stylesheet" href="/docs/swagger-ui.css"><div id="api"></div><script src="/docs/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "/openapi.yaml", dom_id: "#api", deepLinking: true, validatorUrl: null})</script></html>`

// Handler returns the pages for api.Config.
func Handler() http.Handler {
	routes := http.NewServeMux()
	reference := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, referencePage) }
	routes.HandleFunc("GET /docs", reference)
	routes.HandleFunc("GET /docs/{$}", reference)
	routes.Handle("GET /docs/", http.StripPrefix("/docs/", statigz.FileServer(static.FS)))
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
