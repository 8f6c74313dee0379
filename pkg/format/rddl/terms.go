package rddl

import (
	"fmt"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/expr"
)

// terms splits x into terms that sum to it, each reading as few variables as it can.
func (g *grounder) terms(x expr.ID) []expr.ID {
	s := splitter{b: g.b, room: 1 << 18}
	var terms [][]expr.ID
	bySupport := make(map[string]int) // terms that read the same variables gain nothing by being apart
	for _, term := range s.split(x) {
		reach := g.b.Graph().Reach(term)
		g.spend(g.reward.position, len(reach))
		key := fmt.Sprint(slices.DeleteFunc(reach, func(id expr.ID) bool { return g.b.Node(id).Op != expr.Read }))
		if _, ok := bySupport[key]; !ok {
			bySupport[key], terms = len(terms), append(terms, nil)
		}
		terms[bySupport[key]] = append(terms[bySupport[key]], term)
	}
	var sums []expr.ID
	for _, alike := range terms {
		if sum := g.b.Add(alike...); sum != expr.Zero {
			sums = append(sums, sum)
		}
	}
	return sums
}

// splitter distributes products, quotients and conditions over sums, while it has room.
type splitter struct {
	b    *expr.Builder
	room int
}

func (s *splitter) split(x expr.ID) []expr.ID {
	b := s.b
	op, args := b.Node(x).Op, b.Node(x).Args
	s.room -= len(args)
	if s.room < 0 {
		return []expr.ID{x}
	}
	var terms []expr.ID
	switch op {
	case expr.Add:
		for _, arg := range args {
			terms = append(terms, s.split(arg)...)
		}
	case expr.Mul:
		terms = s.product(args)
	case expr.Div:
		if parts := s.split(args[0]); s.several(parts) && b.Range(args[1]).True() {
			terms = s.each(parts, func(t expr.ID) expr.ID { return b.Apply(expr.Div, t, args[1]) })
		}
	case expr.If:
		if yes, no := s.split(args[1]), s.split(args[2]); s.several(yes) || s.several(no) {
			terms = append(s.each(yes, func(t expr.ID) expr.ID { return b.If(args[0], t, expr.Zero) }),
				s.each(no, func(t expr.ID) expr.ID { return b.If(args[0], expr.Zero, t) })...)
		}
	}
	if terms == nil || s.room < 0 && op != expr.Add {
		return []expr.ID{x}
	}
	return terms
}

// product distributes over a factor that is a sum, if it is the only one.
func (s *splitter) product(factors []expr.ID) []expr.ID {
	var parts, others []expr.ID
	for _, factor := range factors {
		switch split := s.split(factor); {
		case !s.several(split):
			others = append(others, factor)
		case parts != nil:
			return nil
		default:
			parts = split
		}
	}
	scale := s.b.Mul(others...)
	return s.each(parts, func(t expr.ID) expr.ID { return s.b.Mul(scale, t) })
}

// several reports whether more than one of the terms is not a constant.
func (s *splitter) several(terms []expr.ID) bool {
	varying := 0
	for _, term := range terms {
		if s.b.Node(term).Op != expr.Const {
			varying++
		}
	}
	return varying > 1
}

func (s *splitter) each(terms []expr.ID, f func(expr.ID) expr.ID) []expr.ID {
	for i := 0; i < len(terms) && s.room >= 0; i++ {
		terms[i] = f(terms[i])
		s.room--
	}
	return terms
}
