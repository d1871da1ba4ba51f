package pool

import (
	"testing"

	. "tutti/test/harness"
)

func TestARestartedJobConnectsAgainInAPool(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t).With(QuickInit...), OpenMPI5.Build(t, "dynamic")
	p := s.OpenPool("exec tutti pool " + fourCores)
	server := p.Start("exec tutti -n 1 %s welcome 2", program)
	server.AwaitOutput("published", 1)

	p.Run(`tutti --max-restarts 1 -n 1 sh -c '%s visit && [ $TUTTI_RESTART_COUNT = 1 ]'`, program).
		Exits(0).Prints("met 1 of 2\nmet 1 of 2\n").Says("restart 1 of 1$")
	server.Wait().Succeeds()
	p.Close().Succeeds()
}
