package fleet

import (
	"math"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/graph"
)

// Policy is the index policy of some prices. It is never changed once it has been returned.
type Policy struct {
	Upper  float64   // the bound that the prices prove; +Inf for a total with neither a horizon nor a discount
	Prices []float64 // by step, then by season, then by limit
	Tail   []float64 // by state: the relative values after the steps that have prices of their own, or nil

	graph    *graph.Graph
	settings *infer.Settings
	head     int

	// These hold the parts' values after a step, by state.
	ahead  [][]float64 // by step of the head
	tail   []float64
	ending [][]float64 // by step, from the horizon's last backwards
}

// Steps counts the steps that have prices of their own. The last stands for all that follow it.
func (p *Policy) Steps() int {
	if p.tail != nil {
		return p.head + 1
	}
	return p.head
}

// Bytes is the memory that the policy holds beyond its graph.
func (p *Policy) Bytes() int64 {
	return 8 * int64(len(p.Prices)+(p.Steps()+len(p.ending))*p.graph.Variables[0].Size*p.graph.Values)
}

// after returns the parts' values after step t in season z.
func (p *Policy) after(t, z int) []float64 {
	values := p.tail
	if left := p.settings.Horizon - 1 - t; t < p.head {
		values = p.ahead[t]
	} else if left >= 0 && left < len(p.ending) {
		values = p.ending[left]
	}
	return values[z*p.graph.Values:][:p.graph.Values]
}

// ActionValues fills dst, by class, with each part's worths in state x at step t.
func (p *Policy) ActionValues(t int, x graph.State, dst []float64) {
	p.graph.ActionValues(dst, x, p.after(t, int(x[0])), graph.Reduction{Weight: 1}, p.settings.Discount)
}

// PricesAt returns the price of each limit at step t in season z.
func (p *Policy) PricesAt(t, z int) []float64 {
	limits := len(p.graph.Limits)
	return p.Prices[(min(t, p.head)*p.graph.Variables[0].Size+z)*limits:][:limits]
}

// Entry is an option of a part, in a value of that part and a season.
type Entry struct{ Part, Season, Value, Option int }

// Entries lists the options that change something, wherever they are allowed.
func (p *Policy) Entries() (entries []Entry) {
	g := p.graph
	for j := 1; j < len(g.Variables); j++ {
		f, size := &g.Step.Factors[j], g.Variables[j].Size
		for config := range f.Configs {
			for o := 1; o < g.Blocks[j].Size && len(f.Ports) > 0; o++ {
				if !math.IsInf(f.Reward[int(f.ClassAt(o))*f.Configs+config], -1) {
					entries = append(entries, Entry{j, config / size, config % size, g.Blocks[j].At + o})
				}
			}
		}
	}
	return entries
}

// Index returns how much more an entry is worth at step t than no change to its part. It is +Inf where the part must change.
func (p *Policy) Index(t int, e Entry) float64 {
	g := p.graph
	f, v := &g.Step.Factors[e.Part], &g.Variables[e.Part]
	config, next := e.Season*v.Size+e.Value, v.Of(p.after(t, e.Season))
	worth := func(class int32) float64 {
		leaf := int(class)*f.Configs + config
		return f.Mean[leaf] + p.settings.Discount*(graph.Reduction{}).Leaf(f, leaf, next)
	}
	return worth(f.ClassAt(e.Option-g.Blocks[e.Part].At)) - worth(0)
}
