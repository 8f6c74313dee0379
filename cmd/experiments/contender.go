package main

import (
	"context"
	"time"

	"github.com/inferplan/inferplan/pkg/engine"
	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

// contender is one way to choose actions.
type contender struct {
	name   string
	kind   infer.Kind
	method infer.Method
}

// The contenders on small models.
var (
	planning        = contender{"planning", infer.Planning, infer.Exact}
	marginalMAP     = contender{"mmap", infer.MMAP, infer.Exact}
	mostProbable    = contender{"map", infer.MAP, infer.Exact}
	marginal        = contender{"marginal", infer.Marginal, infer.Exact}
	marginalUniform = contender{"marginal-uniform", infer.MarginalUniform, infer.Exact}
	maxEnt          = contender{"maxent", infer.MaxEnt, infer.Exact}
	vbp             = contender{"vbp", infer.Planning, infer.VBP}
	concave         = contender{"concave", infer.Planning, infer.Concave}
	forward         = contender{"forward", infer.Planning, infer.Forward}
)

// smallSweeps is the most sweeps of a solve on a small model.
const smallSweeps = 100

// unhurried is a time limit that leaves the sweeps to end every solve.
const unhurried = time.Hour

// solve runs the contender on r, with no variables merged, as in the paper.
func (c contender) solve(ctx context.Context, m *mdp.Factored, r infer.Request) (infer.Solution, error) {
	r.Inference, r.Method, r.ClusterSize, r.TimeLimit = c.kind, c.method, 1, unhurried
	r.Episodes, r.StepTimeLimit = 1, time.Nanosecond // the job's own simulation is not used
	if c.method == infer.Exact {
		r.MaxIterations = 0
	}
	solved, err := engine.Solve(ctx, m, r)
	if err != nil {
		return nil, err
	}
	return solved, ctx.Err()
}
