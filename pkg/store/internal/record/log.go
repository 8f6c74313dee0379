package record

import "github.com/inferplan/inferplan/pkg/engine/mdp"

type log struct {
	Episodes   int
	Starts     float64
	Ends       []int32
	Start      []int32
	Next, Fold []int32 // a next state that is not recorded is -2^31
	Count      []float64
	Moments    []float64
	Quantities int
	Timed      *choices
	Unpaid     bool
	Rivals     []string
	Doubt      string
}

type choices struct {
	State, Action, T []int32
	Count            []float64
}

func fromLog(l *mdp.Log) *log {
	if l == nil {
		return nil
	}
	r := &log{Episodes: l.Episodes, Starts: l.Starts, Ends: l.Ends, Start: l.Start, Next: l.Next, Fold: l.Fold, Count: l.Count, Moments: l.Moments, Quantities: l.Quantities,
		Unpaid: l.Unpaid, Rivals: l.Rivals, Doubt: l.Doubt}
	if c := l.Timed; c != nil {
		r.Timed = &choices{State: c.State, Action: c.Action, T: c.T, Count: c.Count}
	}
	return r
}

func (r *log) log() *mdp.Log {
	if r == nil {
		return nil
	}
	l := &mdp.Log{Episodes: r.Episodes, Starts: r.Starts, Ends: r.Ends, Start: r.Start, Next: r.Next, Fold: r.Fold, Count: r.Count, Moments: r.Moments, Quantities: r.Quantities,
		Unpaid: r.Unpaid, Rivals: r.Rivals, Doubt: r.Doubt}
	if c := r.Timed; c != nil {
		l.Timed = &mdp.Choices{State: c.State, Action: c.Action, T: c.T, Count: c.Count}
	}
	return l
}
