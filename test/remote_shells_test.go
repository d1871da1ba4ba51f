package test

import (
	"syscall"
	"testing"
)

func TestARemoteShellNeedsNoStdin(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.write("podexec", "#!/bin/sh\nhost=$1; shift\nprintf '%s\\n' \"$*\" >>/run/commands.$(id -u)\nexec ssh -n \"$host\" \"$*\"\n")
	s = s.with("OMPI_MCA_plm_rsh_agent=" + s.dir + "/podexec")

	s.run("echo typed | tutti -host n1,n2 -n 2 sh -c 'echo $(hostname) $(cat)'").succeeds().printsLines("n1 typed", "n2")
	s.run("grep -cE '[0-9a-f]{100}' /run/commands.0").prints("0\n")

	// This user's login shell is tcsh, and n1 logs in to n2.
	s.write("quiet", "#!/bin/sh\nhost=$1; shift\nexec ssh -n -l tester \"$host\" \"$*\"\n")
	s.run(`LD_LIBRARY_PATH="/a b/'!%s\$" tutti --ssh $PWD/quiet --fan-out 1 -host n1,n2 -n 2 id -un`, "%").
		succeeds().prints("tester\ntester\n")

	job := s.start("exec tutti -host n1,n2 -n 2 sh -c 'echo up; exec sleep 600'")
	job.awaitOutput("up", 2)
	job.signal(syscall.SIGKILL)
	job.wait()
	s.awaitNothingLeft()

	const cure = "^have it pass stdin, as `kubectl exec -i` does"
	s.run("cp %s/tutti /run/; /run/tutti -host n1 true", binDir).exits(125).
		says("^cannot start tutti on n1: .*podexec passes no stdin, and this tutti is not there as /run/tutti$", cure)

	s.on("n1").run("nft 'add table inet f; add chain inet f in { type filter hook input priority 0; }; " +
		"add rule inet f in tcp dport 7000 reject with tcp reset'").succeeds()
	s.run("tutti --port-range 7000-7000 -host n1 true").exits(125).says("passes no stdin, and its port cannot be reached", cure)
}
