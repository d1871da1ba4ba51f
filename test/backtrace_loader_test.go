package test

import (
	"testing"

	"tutti/test/testenv"
)

func TestBacktraceKnowsASanitizedProgramThatTheLoaderRuns(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	program := binDir + "/" + compile(t, testenv.Tool(t, "gcc"), "observed", "observed.asan", "-fsanitize=address")
	s.run("cp %s app", program).succeeds()

	const loader = `$(ldd app | grep -o '/\S*/ld-\S*')`
	s.run("setarch -R tutti --backtrace -n 1 %s %s nothing", loader, program).succeeds()
	s.run("setarch -R tutti --backtrace -n 1 %s --library-path . ./app nothing", loader).succeeds()
}
