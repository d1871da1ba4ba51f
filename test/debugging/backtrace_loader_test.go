package debugging

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestBacktraceKnowsASanitizedProgramThatTheLoaderRuns(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	program := BinDir + "/" + Compile(t, testenv.Tool(t, "gcc"), "observed", "observed.asan", "-fsanitize=address")
	s.Run("cp %s app", program).Succeeds()

	const loader = `$(ldd app | grep -o '/\S*/ld-\S*')`
	s.Run("setarch -R tutti --backtrace -n 1 %s %s nothing", loader, program).Succeeds()
	s.Run("setarch -R tutti --backtrace -n 1 %s --library-path . ./app nothing", loader).Succeeds()
}
