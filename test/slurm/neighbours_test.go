package slurm

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
)

const (
	// holdSeat prints a rank's place, and keeps it until all the test's launches have theirs.
	holdSeat = `#!/bin/sh
echo $(hostname) $(sed -n 's/Cpus_allowed_list://p' /proc/self/status)
mktemp seat.XXXXXX >/dev/null
until [ $(ls seat.* | wc -l) -ge $1 ]; do sleep .02; done
`
	sideBySide = "for i in $(seq %d); do tutti %s & done; wait; rm seat.*"
)

func TestLaunchesSideBySideTakeDifferentNodes(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3).With("TUTTI_OVERSUBSCRIBE=")
	s.Write("hold", holdSeat)
	s.Write("three", "#!/bin/sh\n"+fmt.Sprintf(sideBySide, 3, `"$@" -n 2 ./hold 6`))

	for _, three := range []string{"salloc -Q -N 3 --ntasks-per-node=2 ./three", "./three -host 'n[1-3]:2'"} {
		s.Run("%s | cut -d ' ' -f 1", three).Succeeds().PrintsLines("n1", "n1", "n2", "n2", "n3", "n3")
	}
}

func TestLaunchesSideBySideTakeDifferentCores(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.OnTwoCores()
	s.Write("hold", holdSeat)
	distinct := func(launches int, flags string) Result {
		return s.Run("{ "+sideBySide+"; } | sort -u | wc -l", launches, fmt.Sprint(flags, " -n 1 ./hold ", launches))
	}

	distinct(2, "--cpus-per-rank 1").Succeeds().Prints("2\n")
	distinct(2, "--bind-to core").Succeeds().Prints("2\n")
	distinct(2, "--cpu-set 0").Exits(0).Prints("1\n")
	distinct(3, "--cpus-per-rank 1").Exits(0).Says("^warning: with your other launches, 3 ranks share 2 cores .*`tutti pool`")
	distinct(3, "--oversubscribe").Succeeds()
}
