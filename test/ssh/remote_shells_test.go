package ssh

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestARemoteShellNeedsNoStdin(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("podexec", "#!/bin/sh\nhost=$1; shift\nprintf '%s\\n' \"$*\" >>/run/commands.$(id -u)\nexec ssh -n \"$host\" \"$*\"\n")
	s = s.With("OMPI_MCA_plm_rsh_agent=" + s.Dir + "/podexec")

	s.Run("echo typed | tutti -host n1,n2 -n 2 sh -c 'echo $(hostname) $(cat)'").Succeeds().PrintsLines("n1 typed", "n2")
	s.Run("grep -cE '[0-9a-f]{100}' /run/commands.0").Prints("0\n")

	// This user's login shell is tcsh, and n1 logs in to n2.
	s.Write("quiet", "#!/bin/sh\nhost=$1; shift\nexec ssh -n -l tester \"$host\" \"$*\"\n")
	s.Run(`LD_LIBRARY_PATH="/a b/'!%s\$" tutti --ssh $PWD/quiet --fan-out 1 -host n1,n2 -n 2 id -un`, "%").
		Succeeds().Prints("tester\ntester\n")

	job := s.Start("exec tutti -host n1,n2 -n 2 sh -c 'echo up; exec sleep 600'")
	job.AwaitOutput("up", 2)
	job.Signal(syscall.SIGKILL)
	job.Wait()
	s.AwaitNothingLeft()

	const cure = "^have it pass stdin, as `kubectl exec -i` does"
	s.Run("cp %s/tutti /run/; /run/tutti -host n1 true", BinDir).Exits(125).
		Says("^cannot start tutti on n1: .*podexec passes no stdin, and this tutti is not there as /run/tutti$", cure)

	s.On("n1").Run("nft 'add table inet f; add chain inet f in { type filter hook input priority 0; }; " +
		"add rule inet f in tcp dport 7000 reject with tcp reset'").Succeeds()
	s.Run("tutti --port-range 7000-7000 -host n1 true").Exits(125).Says("passes no stdin, and its port cannot be reached", cure)
}
