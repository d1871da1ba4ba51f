package local

import (
	"os"
	"testing"

	. "tutti/test/harness"
)

func TestScripts(t *testing.T) { RunScripts(t) }

// This test's own binary runs the wrong scripts, since their failures would otherwise be this run's.
func TestAWrongScriptFails(t *testing.T) {
	t.Parallel()
	tests, err := os.Executable()
	Must(t, err)
	area, err := os.Getwd()
	Must(t, err)
	s := NewShell(t, "TEST_BIN="+BinDir)

	for _, c := range []struct{ script, flags, want string }{
		{script: "exits 3 tutti -n 1 false", want: "txtar:1: got status 1, want 3"},
		{script: "succeeds tutti -n 1 false", want: "got status 1, want 0"},
		{script: "succeeds sh -c 'echo >&2'", want: "got stderr .*, want none"},
		{script: "succeeds seq 2\nprints 2 1", want: "txtar:2: got stdout"},
		{script: "succeeds echo\nprints", want: "txtar:2: got stdout"},
		{script: "succeeds seq 2\nprints-lines 2 1 1", want: "txtar:2: got stdout"},
		{script: "exits 125 tutti\nsays 'no program'", want: "txtar:2: .*want tutti to say"},
		{script: "succeeds true\nstdout word", want: "txtar:2: no match"},
		{script: "! succeeds true", want: "takes no !"},
		{script: "succeeds touch $TMPDIR/file", want: "left behind: .*/file"},
		{script: "succeeds sh -c 'mkfifo f; (echo >f; exec sleep 99) >&- 2>&- & cat f'", want: "left behind: .*process"},
		{script: "succeeds sleep 1000", flags: "-hang-limit 2s", want: "hung"},
	} {
		s.Write("wrong/case.txtar", c.script+"\n")
		s.Run("cd %q && %q -test.run '^TestScripts$' -scripts %s/wrong %s", area, tests, s.Dir, c.flags).
			Exits(1).Shows(c.want)
	}
}
