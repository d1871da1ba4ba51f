package schedulers

import (
	"path/filepath"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// newGridEngine returns a shell on the head of a cluster with a real Grid Engine, whose nodes have two slots each.
func newGridEngine(t *testing.T, nodes int) *Shell {
	t.Helper()
	prefix := testenv.Unpacked(t, "gridengine")
	script, err := filepath.Abs("../gridengine")
	Must(t, err)

	s := NewCluster(t, nodes)
	outside := *s
	outside.Prefix = nil
	outside.Run("%s %s %d >setup 2>&1 || { cat setup; exit 1; }", script, prefix, nodes).Succeeds()
	return s
}

// qsub runs a script as a job, and gives its output and status.
func qsub(s *Shell, request, script string) Result {
	s.T.Helper()
	s.Write("job", "PATH="+BinDir+":$PATH\n"+script+"\n")
	return s.Run(`. $TESTCLUSTER_DIR/sge/settings; rm -f out err
		qsub -sync y -cwd -o out -e err %s job >/dev/null; status=$?; cat out; cat err >&2; exit $status`, request)
}

func TestGridEngine(t *testing.T) {
	t.Parallel()
	s := newGridEngine(t, 3)
	// Grid Engine knows a job's processes by a group that it adds to theirs.
	s.Write("where", `#!/bin/sh
case $(id -G) in *" 65"???) echo inside $(ulimit -s);; *) echo outside $(ulimit -s);; esac
`)

	// In the second launch, one agent starts the other.
	qsub(s, "-pe tight 3", "ulimit -s 30000; tutti ./where && tutti --fan-out 1 ./where").Succeeds().
		Prints(strings.Repeat("inside 30000\n", 6))

	qsub(s, "-pe loose 3", "ulimit -s 30000; tutti ./where").Exits(0).
		PrintsLines("inside 30000", "outside 30000", "outside 30000").
		Says("tutti was started by ssh, outside the job, since qrsh failed: .* didn't accept task")

	hello := OpenMPI4.Program(t) + " hello"
	qsub(s, "-pe tight 6", strings.Join(QuickInit, " ")+" tutti "+hello).Succeeds().PrintsLines(Hellos(6)...)
}
