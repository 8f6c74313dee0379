package mdp

import "math"

// CountActions returns the number of allowed actions of state, by its census.
func CountActions(m *Factored, state State) int {
	root := newCensus(m, state).root
	if root == nil {
		return 0
	}
	return int(math.Round(math.Exp(root.logCount)))
}
