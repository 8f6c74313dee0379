package rddl

import (
	"fmt"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// Who reads a node, apart from the position of one variable.
const (
	nobody = -1
	many   = -2 // several variables, or the reward, whose spread matters to a risk-sensitive solve
)

// readers returns, by draw, the one variable whose next value depends on it, or nobody, or many.
func (g *grounder) readers(m *mdp.Factored) []int {
	nodes := g.b.Graph().Nodes
	byNode, byDraw := slices.Repeat([]int{nobody}, len(nodes)), slices.Repeat([]int{nobody}, len(g.noises))
	mark := func(ids []expr.ID, reader int) {
		for _, id := range ids {
			if byNode[id] == nobody {
				byNode[id] = reader
			} else if byNode[id] != reader {
				byNode[id] = many
			}
		}
	}
	mark(m.Rewards, many)
	for j := range m.Variables {
		mark(m.Variables[j].Next, j)
	}
	for id := len(nodes) - 1; id >= 0; id-- {
		if node, reader := &nodes[id], byNode[id]; reader != nobody {
			mark(node.Args, reader)
			if node.Op == expr.Read && node.Var.Role == expr.Noise {
				byDraw[node.Var.Index] = reader
				mark(g.noises[node.Var.Index].law, reader)
			}
		}
	}
	return byDraw
}

// sumOutDraws turns the indicator of each next value into its probability, by summing out the draws
// that only one variable reads. Those that would take too long stay, which is just as exact.
func (g *grounder) sumOutDraws(m *mdp.Factored) {
	const budget = 1 << 21
	readers := g.readers(m)
	averager := expr.NewAverager(g.b, func(v expr.Var) []expr.ID {
		if v.Role == expr.Noise && readers[v.Index] != many {
			return g.noises[v.Index].law
		}
		return nil
	}, budget)
	for j := range m.Variables {
		v := &m.Variables[j]
		law := slices.Clone(v.Next)
		for x := len(law) - 1; x >= 0; x-- {
			if x == 0 && len(law) == 2 {
				law[0] = g.b.Complement(law[1])
				break
			}
			mean, ok := averager.Mean(law[x])
			if !ok {
				return
			}
			law[x] = clamp(g.b, mean, 0, 1) // a sum may round past 1
		}
		v.Next = law
	}
}

// keepNoise gives the model the draws that are still read, renumbered without gaps.
func (g *grounder) keepNoise(m *mdp.Factored) {
	number := make([]int32, len(g.noises))
	for k, reader := range g.readers(m) {
		if draw := g.noises[k]; reader != nobody {
			number[k] = int32(len(m.Noises))
			m.Noises = append(m.Noises, mdp.Noise{Name: fmt.Sprintf("draw %d, in %s", number[k], draw.subject.name()), Prob: draw.law})
		}
	}
	if len(m.Noises) == 0 || len(m.Noises) == len(g.noises) {
		return
	}
	r := expr.NewRewriter(g.b.Graph(), g.b)
	r.Replace(func(v expr.Var) (expr.ID, bool) {
		if v.Role != expr.Noise {
			return 0, false
		}
		return g.b.Read(expr.Var{Role: expr.Noise, Index: number[v.Index]}, len(g.noises[v.Index].law)), true
	})
	m.Rewrite(r)
}
