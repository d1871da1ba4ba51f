package containers

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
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
	s := WithOwnShm(t) // No other test's launch may do the sweeping.
	s.Write("bin/docker", standInDocker)
	s.Write("daemon/c-other", "tutti.launch=another\n")
	launch := func(flags string) (*Running, int) {
		job := s.Start("TOKEN=made-up DOCKER_CONFIG=$PWD/daemon exec tutti %s -n 2 bin/docker run image", flags)
		return job, Number(t, job.AwaitOutput(`agent (\d+)`, 2)[0][1])
	}

	job, agent := launch("")
	s.Run("! grep -r made-up $TMPDIR").Succeeds()
	Must(t, syscall.Kill(agent, syscall.SIGKILL))
	job.Wait().Exits(125)
	s.Run("ls daemon").Prints("c-other\n")

	job, agent = launch("")
	s.Run("tutti -n 1 true; ls daemon").Prints("c-other\nc0\nc1\n")
	KillTogether(t, job.Cmd.Process.Pid, agent)
	job.Wait()
	Await(t, "the ranks to die", func() bool { return len(s.Processes()) == 0 })
	s.Run("cd /; tutti -n 1 true; ls $HOME/daemon").Prints("c-other\n")

	job, agent = launch("--keep-daemons")
	Must(t, syscall.Kill(agent, syscall.SIGKILL))
	job.Wait().Exits(125)
	s.Run("ls daemon").Prints("c-other\nc0\nc1\n")
}
