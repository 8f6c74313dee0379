package api

import (
	"cmp"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/oapi-codegen/runtime"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// bind reads an operation's parameters, which pkg/wire describes as Params, and passes them to serve, whose error
// becomes the reply.
func bind[Params any](h *handlers, serve func(http.ResponseWriter, *http.Request, Params) error) http.HandlerFunc {
	var known []string
	for field := range reflect.TypeFor[Params]().Fields() {
		if name := tagName(field, "form"); name != "" {
			known = append(known, name)
		}
	}
	return func(w http.ResponseWriter, r *http.Request) {
		var params Params
		query, err := parseQuery(r, known)
		if path := chi.RouteContext(r.Context()).URLParams; slices.Contains(path.Values, "") {
			err = mdp.Invalidf("%s: malformed or empty", path.Keys[slices.Index(path.Values, "")])
		}
		for field, value := range reflect.ValueOf(&params).Elem().Fields() {
			err = cmp.Or(err, bindField(r, query, field, value))
		}
		if err == nil {
			err = serve(w, r, params)
		}
		if err != nil {
			h.fail(w, r, err)
		}
	}
}

func tagName(field reflect.StructField, key string) string {
	name, _, _ := strings.Cut(field.Tag.Get(key), ",")
	return name
}

// parseQuery refuses a query of which a part would be ignored. Probes may send any.
func parseQuery(r *http.Request, known []string) (url.Values, error) {
	if r.URL.RawQuery == "" || !strings.HasPrefix(r.URL.Path, "/v1/") {
		return nil, nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, mdp.Invalidf("query: %v", err)
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, mdp.Invalidf("unknown query parameter %.80q; this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return query, nil
}

// bindField reads one parameter, which is a header unless it has a name in the query.
func bindField(r *http.Request, from url.Values, field reflect.StructField, into reflect.Value) error {
	name, isHeader := tagName(field, "json"), field.Tag.Get("form") == ""
	if isHeader {
		from = url.Values{name: r.Header.Values(name)}
	}
	switch values := from[name]; {
	case isHeader && slices.Contains(values, ""):
		return mdp.Invalidf("%s: malformed or empty", name)
	case len(values) == 0,
		runtime.BindQueryParameterWithOptions("form", true, false, name, from, into.Addr().Interface(), runtime.BindQueryParameterOptions{}) == nil:
		return nil
	case len(values) == 1: // any text will do for the other types
		return mdp.Invalidf("%s: %.80q is not a whole number", name, values[0])
	default:
		return mdp.Invalidf("%s: given %d times, but it takes one value", name, len(values))
	}
}

func pathValue(r *http.Request, name string) string {
	value := chi.URLParam(r, name)
	if r.URL.RawPath != "" { // the router went by that, which is escaped, and which net/url has checked
		value, _ = url.PathUnescape(value)
	}
	return value
}
