package nodes

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestKeepGoingAcrossNodes(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		// The survivor's MPI_Finalize may fail, if UCX still has something to send to the dead.
		s.Run(via.Tutti(2, "--keep-going -ppn 1 -n 2 %s desert", MPICH5.Program(t))).
			Exits(7).Mentions("^tutti: rank 1 on n2 exited with status 7")

		// So the barrier itself is shown with no library.
		s.Write("app", `#!/bin/bash
ask() { echo "cmd=$*" >&$PMI_FD; read -r answer <&$PMI_FD; }
ask init pmi_version=1 pmi_subversion=1
[ $PMI_RANK = 0 ] || exit 7
ask barrier_in; echo "$answer"; ask finalize
`)
		s.Run(via.Tutti(2, "--keep-going --pmi-fd -ppn 1 -n 2 ./app")).Exits(7).Shows("^cmd=barrier_out")
	})
}

func TestAStoppedRemoteAgentIsNamed(t *testing.T) {
	ForTransports(t, 2, func(_ *testing.T, s *Shell, via Transport) {
		s.Write("app", "#!/bin/sh\n[ $TUTTI_RANK = 0 ] || kill -STOP $PPID\nexec $1\n")
		s.Run(via.Tutti(2, "--node-timeout 5 -ppn 1 -n 2 ./app true")).
			Exits(125).Mentions(`^tutti: lost n2: no answer for 5s \(--node-timeout\)$`)
		s.AwaitNothingLeft()
	})
}

func TestSIGTERMEndsARemoteStartThatIsStuck(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Run("cp /bin/true app").Succeeds()
	s.Freeze("app")

	job := s.Start(OverSSH.Tutti(2, "./app"))
	s.AwaitOpener("app")
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143).Mentions("^tutti: interrupted by SIGTERM$")
}
