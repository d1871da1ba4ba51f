package verdict

import (
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/tree/wire"
)

func TestOtherThreadsAreFoldedOverRanks(t *testing.T) {
	joining := []string{"pthread_join", "main"}
	workers := diagnosis.Threads{Count: 3, Stack: []string{"pause", "work"}}
	s := snapshotOf(joined(0, 0), joined(1, 0))
	s.Answers = map[int]*wire.Findings{0: {Ranks: []wire.RankFindings{
		{Proc: rankOf(0), Met: true, Stack: joining, Threads: []diagnosis.Threads{workers}},
		{Proc: rankOf(1), Met: true, Stack: joining, Threads: []diagnosis.Threads{workers, {Count: 1}}},
	}}}

	expect(t, s.AtTimeLimit(),
		"at the time limit:",
		"  ranks 0-1: running",
		"stacks:",
		"  ranks 0-1: pthread_join ← main",
		"other threads:",
		"  ranks 0-1: 3 threads in pause ← work",
		"  rank 1: 1 thread not shown")
}
