package nodes

import (
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestALaunchLeavesTheInputThatNoRankHasRead(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	// Each launch's rank takes one line, and the loop takes the next.
	s.Write("loop", `each() { while read x; do tutti "$@" -n 1 sh -c 'read y; echo $0$y' $x; done; }
		printf '%s\n' a b c d >list
		each "$@" <list
		cat list | each "$@"`)

	for _, way := range []string{
		"sh loop -host n1", "sh loop --stdin all", "sh loop --max-restarts 1", "salloc -Q -w n1 sh loop",
		"tutti pool -host n2 sh loop",
	} {
		s.Run(way).Succeeds().Prints(strings.Repeat("ab\ncd\n", 2))
	}
}
