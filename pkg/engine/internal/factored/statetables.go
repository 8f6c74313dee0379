package factored

import (
	"context"

	"github.com/inferplan/inferplan/pkg/engine/infer"
	"github.com/inferplan/inferplan/pkg/engine/internal/factored/grid"
)

// mostTabledStates is the joint values of the variables past which an exact solution has no tables by state. Its
// reachable states are then likely to be a sliver of them.
const mostTabledStates = 1 << 20

// stateTables lists the tables of an exact solution that have the variables as their axes.
func (sol *solution) stateTables() []string {
	switch {
	case !sol.result.Exact || sol.settings.Inference.Traits().OpenLoop || jointValues(sol.model) > mostTabledStates:
		return nil
	case sol.exact.Whole():
		return []string{"v", "action", "occupancy"}
	}
	return []string{"v", "action"}
}

func (sol *solution) stateTable(ctx context.Context, name string, part infer.Selection) (*infer.Table, error) {
	steps := sol.settings.Horizon
	if name == "v" && steps != infer.Infinite {
		steps++
	}
	table, from, to, err := grid.Frame(sol.model, steps, part.T)
	if err != nil {
		return nil, err
	}
	if _, err := table.Cells(part.MaxCells); err != nil {
		return nil, err
	}
	if name == "action" {
		first, err := sol.derive(ctx, false)
		if err != nil {
			return nil, err
		}
		table.Of = new(first.axis(sol.model, tableActions).Labels)
	}
	table.Data, err = sol.exact.ByState(ctx, name, from, to)
	return table, err
}
