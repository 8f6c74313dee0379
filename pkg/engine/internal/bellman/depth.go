package bellman

import "github.com/inferplan/inferplan/pkg/engine/infer"

// DeepEnough is the look-ahead from which an unfinished exact solve is preferred to an approximate one. It is as
// far as method search looks.
const DeepEnough = 200

// SweepsWanted returns how many sweeps a solve should have time for.
func SweepsWanted(horizon int) int {
	const withNoHorizon = 50
	if horizon == infer.Infinite {
		return withNoHorizon
	}
	return min(horizon, DeepEnough)
}

// FarEnough reports whether the policy of so many sweeps is worth more than another method's would be.
func FarEnough(horizon, sweeps int) bool { return 2*sweeps >= SweepsWanted(horizon) }

// CheckSwept refuses a step for which the sweeps that gave r computed nothing. Under method auto, those that look far
// enough ahead stand for an approximation, and the earliest serves the steps before it.
func CheckSwept(s *infer.Settings, r *infer.Result, t int) error {
	if s.Task == infer.Solve && s.Method != infer.Exact && FarEnough(s.Horizon, r.Iterations) {
		return r.CheckPolicy(t, infer.Infinite)
	}
	return r.CheckPolicy(t, s.Horizon)
}
