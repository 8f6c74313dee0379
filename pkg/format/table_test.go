package format_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format"
)

func written(t *testing.T, table *infer.Table, form string) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := format.WriteTable(&out, table, form); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// The longest of these tables take several rounds of blocks, which end in the middle of rows.
func TestTablesReadBackWhole(t *testing.T) {
	const states = 1009
	names := []string{"left", " a b", "two\nlines"}
	for _, steps := range []int{0, 1, 31} {
		table := &infer.Table{Data: make([]float64, steps*states*len(names)), Axes: []infer.Axis{
			{Name: "t", Labels: mdp.Labels{Count: steps}},
			{Name: "state", Labels: mdp.Labels{Count: states}},
			{Name: "action", Labels: mdp.Labels{Count: len(names), Names: names}},
		}}
		rng := rand.New(rand.NewPCG(1, 2))
		for i := range table.Data {
			table.Data[i] = rng.NormFloat64()
		}
		var nested struct{ Data [][states][3]float64 }
		if err := json.Unmarshal(written(t, table, "json"), &nested); err != nil || len(nested.Data) != steps {
			t.Fatalf("JSON: %d steps, want %d: %v", len(nested.Data), steps, err)
		}
		lines, err := csv.NewReader(bytes.NewReader(written(t, table, "csv"))).ReadAll()
		if err != nil || len(lines) != 1+len(table.Data) {
			t.Fatalf("CSV: %d lines for %d entries: %v", len(lines), len(table.Data), err)
		}
		for i, x := range table.Data {
			step, s, a := i/3/states, i/3%states, i%3
			value, _ := strconv.ParseFloat(lines[1+i][3], 64)
			if !slices.Equal(lines[1+i][:3], []string{fmt.Sprint(step), fmt.Sprint(s), names[a]}) || value != x || nested.Data[step][s][a] != x {
				t.Fatalf("entry %d is %v, but CSV has %q and JSON %v", i, x, lines[1+i], nested.Data[step][s][a])
			}
		}
		if got, want := format.NPYBytes(table), len(written(t, table, "npy")); got != int64(want) {
			t.Errorf("NPYBytes is %d for %d bytes", got, want)
		}
	}
}
