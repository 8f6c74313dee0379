package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/estimate"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// visit is the observed choices in one state at one step.
type visit struct {
	t, state int
	counts   []float64 // by pair of the state
	total    float64
}

// observed returns the choices that s asks to explain, by m's indices, and what to call the i-th in a message.
func observed(m *mdp.Tabular, s *infer.Settings) (c *mdp.Choices, place func(i int) string, err error) {
	log := m
	if o := s.Observations; o != nil && o.Choices != nil {
		return o.Choices, Place(o), nil
	} else if o != nil {
		log = o.Log
	} else if m.Log == nil {
		return nil, nil, ErrNoObservations
	}
	if c, err = Logged(log, s.Horizon); err != nil {
		return nil, nil, err
	}
	if c.State, err = relabel(c.State, &log.States, &m.States, "state"); err == nil {
		c.Action, err = relabel(c.Action, &log.Actions, &m.Actions, "action")
	}
	return c, Place(&infer.Observations{Log: log}), err
}

// ErrNoObservations refuses a fit that has nothing to explain.
var ErrNoObservations = mdp.Invalidf(`observations: fit needs them, as columns state and action, or as {"model_id": ...} of a log`)

// Place returns what to call the i-th of some choices in a message. If they were taken from a log, that keeps no rows.
func Place(o *infer.Observations) func(i int) string {
	if o.Log != nil {
		return func(int) string { return "in the log" }
	}
	return func(i int) string { return fmt.Sprint("row ", i) }
}

// Logged returns a log's choices, by its own indices.
func Logged(log *mdp.Tabular, horizon int) (c *mdp.Choices, err error) {
	switch {
	case log == nil || log.Log == nil:
		return nil, mdp.Invalidf("observations: that model is not a log; upload it with kind=log")
	case horizon == infer.Infinite:
		c = &mdp.Choices{Action: log.Base.Action}
		for state := range log.States.Count {
			for pair := log.Base.First[state]; pair < log.Base.First[state+1]; pair++ {
				c.State, c.Count = append(c.State, int32(state)), append(c.Count, log.Log.Tried(int(pair)))
			}
		}
	case log.Log.Timed == nil:
		return nil, mdp.Invalidf("observations: with a horizon the log needs the column t, from 0 and below %d", mdp.MaxTimedSteps)
	default:
		c = new(*log.Log.Timed)
	}
	return c, nil
}

func relabel(members []int32, from, to *mdp.Labels, noun string) ([]int32, error) {
	own := make([]int32, len(members))
	for i, member := range members {
		j, ok := to.Index(from.Text(int(member)))
		if !ok {
			j, ok = to.Index(estimate.Unmarked(from, int(member)))
		}
		if own[i] = int32(j); !ok {
			return nil, mdp.Invalidf("observations: the log has the %s %.80s, and the model does not", noun, from.Quote(int(member)))
		}
	}
	return own, nil
}

// gather checks the observations against m, which has the job's rewards, and groups them by step and then by state.
func gather(m *mdp.Tabular, s *infer.Settings, c *mdp.Choices, place func(int) string) ([]visit, error) {
	rows, timed := len(c.State), s.Horizon != infer.Infinite
	switch {
	case len(c.Action) != rows || c.Count != nil && len(c.Count) != rows || c.T != nil && len(c.T) != rows:
		return nil, mdp.Invalidf("observations: the columns differ in length")
	case timed && c.T == nil && s.Horizon > 1:
		return nil, mdp.Invalidf("observations: with a horizon the policy changes with the step, so they need the column t")
	}
	visits := make([]visit, 0, min(rows, m.States.Count))
	atFirst, index := make([]int32, m.States.Count), map[[2]int32]int32{} // positions in visits, from 1
	for i, state := range c.State {
		count, t := 1.0, int32(0)
		if c.Count != nil {
			count = c.Count[i]
		}
		if timed && c.T != nil {
			t = c.T[i]
		}
		if count == 0 {
			continue
		}
		offset, pairs, err := locate(m, s, int(t), int(state), c.Action[i])
		if err == nil && !(count > 0 && count <= 1e15) {
			err = fmt.Errorf("the count must be from 0 to 1e15, not %v", count)
		}
		if err != nil {
			return nil, mdp.Invalidf("observations: %s: %v", place(i), err)
		}
		at := atFirst[state]
		if t > 0 {
			at = index[[2]int32{t, state}]
		}
		if at == 0 {
			visits = append(visits, visit{t: int(t), state: int(state), counts: make([]float64, pairs)})
			if at = int32(len(visits)); t > 0 {
				index[[2]int32{t, state}] = at
			} else {
				atFirst[state] = at
			}
		}
		visits[at-1].counts[offset] += count
		visits[at-1].total += count
	}
	if len(visits) == 0 {
		return nil, mdp.Invalidf("observations: there are none")
	}
	slices.SortFunc(visits, func(a, b visit) int { return cmp.Or(a.t-b.t, a.state-b.state) })
	return visits, nil
}

// locate returns an action's position among the pairs of its state, and their number.
func locate(m *mdp.Tabular, s *infer.Settings, t, state int, action int32) (offset, pairs int, err error) {
	actions := m.Actions.Count
	switch {
	case uint(state) >= uint(m.States.Count) || uint(action) >= uint(actions):
		return 0, 0, fmt.Errorf("state %d, action %d: the model has %d states and %d actions", state, action, m.States.Count, actions)
	case s.Horizon != infer.Infinite && uint(t) >= uint(s.Horizon):
		return 0, 0, fmt.Errorf("t must be from 0 to %d, not %d", s.Horizon-1, t)
	}
	_, lo, hi := m.Pairs(t, state)
	_, pair, allowed := m.Pair(t, state, action)
	cell := state*actions + int(action)
	if !allowed || s.Rewards != nil && math.IsInf(s.Rewards[cell], -1) || s.ActionPrior != nil && s.ActionPrior[cell%len(s.ActionPrior)] == 0 {
		return 0, 0, fmt.Errorf("action %.80s is not allowed in state %.80s", m.Actions.Quote(int(action)), m.States.Quote(state))
	}
	return pair - lo, hi - lo, nil
}
