package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/inferplan/inferplan/api"
	"github.com/inferplan/inferplan/api/web"
)

func TestCharts(t *testing.T) {
	const size = `"width": 400, "height": 200, `
	for _, c := range []struct {
		name, body string
		status     int
		want       string
	}{
		{"lines", size + `"xLabel": "a < b", "series": [{"points": [[0, 1], [1, 2]]}]`, 200, "a &lt; b"},
		{"powers", size + `"powers": true, "series": [{"points": [[0, -6.5], [1, -3]]}]`, 200, ">1e-3<"},
		{"bars", size + `"categories": ["one", "two"], "rule": 3, "series": [{"points": [[-2, 1]]}]`, 200, ">two<"},
		{"no points", size + `"series": [{}]`, 200, "</svg>"},
		{"one point", size + `"series": [{"points": [[0, 0]]}]`, 200, "</svg>"},
		{"a range of one ulp", size + `"series": [{"points": [[0, 1e90], [1e-300, 1.0000000000000002e90]]}]`, 200, "</svg>"},
		{"no categories", size + `"categories": [], "series": [{}]`, 200, "</svg>"},
		{"huge numbers", size + `"series": [{"points": [[0, 1e308]]}]`, 400, "cannot be drawn"},
		{"no size", `"series": [{}]`, 400, "width and height"},
		{"too long", size + `"xLabel": "` + strings.Repeat("x", 1<<16) + `"`, 400, "too large"},
	} {
		reply := httptest.NewRecorder()
		web.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodPost, api.ChartPath, strings.NewReader("{"+c.body+"}")))
		if reply.Code != c.status || !strings.Contains(reply.Body.String(), c.want) {
			t.Errorf("%s: got %d %.300s; want %d with %q", c.name, reply.Code, reply.Body, c.status, c.want)
		}
	}
}
