package test

import (
	"syscall"
	"testing"
)

// standInDocker keeps a file for each container, which outlives its client as a daemon's container does.
const standInDocker = `#!/bin/sh
cd "$DOCKER_CONFIG" || exit
case $1 in
run) echo "$3" >c$TUTTI_RANK; echo agent $PPID; exec sleep 9999 ;;
ps) grep -lx "${3#--filter=label=}" c* ;;
stop) shift 3; rm "$@" ;;
esac
`

func TestContainersEndAfterTheirAgentIsKilled(t *testing.T) {
	t.Parallel()
	s := withOwnShm(t) // No other test's launch may do the sweeping.
	s.write("bin/docker", standInDocker)
	s.write("daemon/c-other", "tutti.launch=another\n")
	launch := func(flags string) (*running, int) {
		job := s.start("TOKEN=made-up DOCKER_CONFIG=$PWD/daemon exec tutti %s -n 2 bin/docker run image", flags)
		return job, number(t, job.awaitOutput(`agent (\d+)`, 2)[0][1])
	}

	job, agent := launch("")
	s.run("! grep -r made-up $TMPDIR").succeeds()
	must(t, syscall.Kill(agent, syscall.SIGKILL))
	job.wait().exits(125)
	s.run("ls daemon").prints("c-other\n")

	job, agent = launch("")
	s.run("tutti -n 1 true; ls daemon").prints("c-other\nc0\nc1\n")
	killTogether(t, job.cmd.Process.Pid, agent)
	job.wait()
	await(t, "the ranks to die", func() bool { return len(s.processes()) == 0 })
	s.run("cd /; tutti -n 1 true; ls $HOME/daemon").prints("c-other\n")

	job, agent = launch("--keep-daemons")
	must(t, syscall.Kill(agent, syscall.SIGKILL))
	job.wait().exits(125)
	s.run("ls daemon").prints("c-other\nc0\nc1\n")
}
