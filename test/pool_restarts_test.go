package test

import "testing"

func TestARestartedJobConnectsAgainInAPool(t *testing.T) {
	t.Parallel()
	s, program := newShell(t).with(quickInit...), openMPI5.build(t, "dynamic")
	p := s.openPool("exec tutti pool " + fourCores)
	server := p.start("exec tutti -n 1 %s welcome 2", program)
	server.awaitOutput("published", 1)

	p.run(`tutti --max-restarts 1 -n 1 sh -c '%s visit && [ $TUTTI_RESTART_COUNT = 1 ]'`, program).
		exits(0).prints("met 1 of 2\nmet 1 of 2\n").says("restart 1 of 1$")
	server.wait().succeeds()
	p.close().succeeds()
}
