package agent

import (
	"tutti/internal/debug/debugger"
	"tutti/internal/tree/wire"
)

// breakIn gives Ctrl-C to the ranks' debuggers, off the loop.
func breakIn(signal wire.Signal, pids []int, found []wire.RankFindings) {
	for i, pid := range pids {
		found[i].Debugged = debugger.BreakIn(pid, signal.ToGroup)
	}
}
