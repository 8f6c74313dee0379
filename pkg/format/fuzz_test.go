package format_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"math"
	"net/url"
	"strconv"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format"
)

var fuzzLimits = format.ReadOptions{MaxBytes: 1 << 20, MemoryLimit: 4 << 20}

func requireInputError(t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[*mdp.InputError](err); err != nil && !ok {
		t.Fatalf("%v is not an InputError", err)
	}
}

// readsOrRefuses requires a clear refusal, or a model whose rows are distributions.
func readsOrRefuses(t *testing.T, body []byte) {
	model, err := format.ReadModel(bytes.NewReader(body), fuzzLimits)
	requireInputError(t, err)
	m, ok := model.(*mdp.Tabular)
	if !ok {
		return
	}
	for pair, mean := range m.Base.Mean {
		var sum float64
		for o, end := m.Base.Outcomes(pair); o < end; o++ {
			if sum += m.Base.Prob[o]; uint(m.Base.Next[o]) > uint(m.States.Count) {
				t.Fatalf("pair %d leads to %d", pair, m.Base.Next[o])
			}
		}
		if math.Abs(sum-1) > 1e-12 || math.IsNaN(mean) {
			t.Fatalf("pair %d sums to %v and pays %v", pair, sum, mean)
		}
	}
}

func FuzzJSONModel(f *testing.F) {
	s := newSample(2, 1, 1)
	for _, seed := range []string{string(s.dense()), lamp, keyedLamp, string(s.rows(strconv.Itoa)), string(s.columns()), string(s.gymnasium()),
		`{"kind":"dense","states":[2,1],"P":{"x":[[0,1],[]]},"R":[1,2],"axes":"ass"}`,
		`{"kind":"tabular","transitions":[{"x":0,"a":0,"to":0,"p":1,"cost":1}],"columns":{"state":"x"}}`,
		`{"kind":"dense","P":{"a":{"x":{"b":1}}},"R":{"a":1},"end_states":["b"],"initial":"a","layout":{"rows":1,"columns":2}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(readsOrRefuses)
}

func FuzzCSV(f *testing.F) {
	f.Add([]byte("title\n,state,action,next_state,prob,reward,done,t\n0,a,1,\"b\",1,-2.5,true,\n1,b,1,a,1,0,0,2\n"))
	f.Add([]byte("state;action;next_state;prob;reward\r\n1;1;1;0,5;1.000,5\r\n1;1;1;50%;(2)\r\n"))
	f.Fuzz(readsOrRefuses)
}

func FuzzLog(f *testing.F) {
	f.Add([]byte("episode,t,state,action,reward,done,count\na,2026-01-05T08:00:00-05:00,0,0,1,0,2\na,2026/01/04,1,x,,1,0\n"), "")
	f.Add([]byte("episode;t;x;y;u;spend\n1;2;0,5;on;1;3\n1;1;1;off;;\n"), "columns=state:x%2By,action:u&features=spend")
	f.Add([]byte("episode,day,state,action,left,x\n1,02.01.2026,a,0,no,3\n1,1/1/26,A,NA,yes,2\n"), "columns=ignore:x&states=a")
	f.Add([]byte(`{"transitions":[{"episode":1,"state":0,"action":0,"x":"2026-01"},{"episode":1,"state":0,"action":0,"y":[true]}]}`), "")
	f.Add([]byte(`{"episode":[1,1],"t":["2026-01",3],"state":[0,"a"],"action":[0,null],"next_state":[1,null]}`), "end_states=1")
	f.Fuzz(func(t *testing.T, body []byte, query string) {
		options := fuzzLimits
		options.Query, _ = url.ParseQuery(query + "&kind=log")
		_, err := format.ReadModel(bytes.NewReader(body), options)
		requireInputError(t, err)
	})
}

func FuzzArchive(f *testing.F) {
	f.Add(zipped(zip.Deflate, arrays{"P": array([]float64{1}, 1, 1, 1)}))
	f.Add(zipped(zip.Store, arrays{"P": array([]float64{1}, 1, 1, 1)}))
	f.Fuzz(readsOrRefuses)
}

// FuzzArray replaces one array of a sound archive, so that its changes get past the checksum.
func FuzzArray(f *testing.F) {
	s := newSample(2, 1, 1)
	forms := []func() arrays{s.sparse, s.denseArrays, s.columnArrays}
	for k, form := range forms {
		for name, data := range form() {
			f.Add(uint8(k), name, data)
		}
		for _, name := range []string{"states", "initial", "shape", "done", "t", "end_states", "horizon", "row", "col", "columns"} {
			f.Add(uint8(k), name, array([]int32{1, 0}))
		}
	}
	f.Fuzz(func(t *testing.T, form uint8, name string, data []byte) {
		members := forms[int(form)%len(forms)]()
		members[name[:min(len(name), 100)]] = data
		readsOrRefuses(t, zipped(zip.Store, members))
	})
}
