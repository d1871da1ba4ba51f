package test

import (
	"testing"

	"tutti/internal/testenv"
)

// A key agent is not dumpable, so such a /proc hides it even from its owner.
func TestTheCleanUpFindsProcessesThatProcHides(t *testing.T) {
	t.Parallel()
	needRoot(t)
	testenv.Tool(t, "ssh-agent")
	s := newShell(t)
	s.write("inside", `mount -o remount,hidepid=2 /proc
		setpriv --reuid 4242 --regid 4242 --clear-groups tutti -n 1 ssh-agent -a agent.socket >/dev/null
		ps -e -o comm=`)

	listed := s.run("unshare --pid --fork --mount-proc sh ./inside").succeeds()
	listed.printsLines("sh", "ps")
}
