package test

import (
	"path/filepath"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// newGridEngine returns a shell on the head of a cluster with a real Grid Engine, whose nodes have two slots each.
func newGridEngine(t *testing.T, nodes int) *shell {
	t.Helper()
	prefix := testenv.Unpacked(t, "gridengine")
	script, err := filepath.Abs("gridengine")
	must(t, err)

	s := newCluster(t, nodes)
	outside := *s
	outside.prefix = nil
	outside.run("%s %s %d >setup 2>&1 || { cat setup; exit 1; }", script, prefix, nodes).succeeds()
	return s
}

// qsub runs a script as a job, and gives its output and status.
func qsub(s *shell, request, script string) result {
	s.t.Helper()
	s.write("job", "PATH="+binDir+":$PATH\n"+script+"\n")
	return s.run(`. $TESTCLUSTER_DIR/sge/settings; rm -f out err
		qsub -sync y -cwd -o out -e err %s job >/dev/null; status=$?; cat out; cat err >&2; exit $status`, request)
}

func TestGridEngine(t *testing.T) {
	t.Parallel()
	s := newGridEngine(t, 3)
	// Grid Engine knows a job's processes by a group that it adds to theirs.
	s.write("where", `#!/bin/sh
case $(id -G) in *" 65"???) echo inside $(ulimit -s);; *) echo outside $(ulimit -s);; esac
`)

	// In the second launch, one agent starts the other.
	qsub(s, "-pe tight 3", "ulimit -s 30000; tutti ./where && tutti --fan-out 1 ./where").succeeds().
		prints(strings.Repeat("inside 30000\n", 6))

	qsub(s, "-pe loose 3", "ulimit -s 30000; tutti ./where").exits(0).
		printsLines("inside 30000", "outside 30000", "outside 30000").
		says("tutti was started by ssh, outside the job, since qrsh failed: .* didn't accept task")

	hello := openMPI4.program(t) + " hello"
	qsub(s, "-pe tight 6", strings.Join(quickInit, " ")+" tutti "+hello).succeeds().printsLines(hellos(6)...)
}
