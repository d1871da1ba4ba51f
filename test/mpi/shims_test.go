package mpi

import (
	"testing"

	. "tutti/test/harness"
)

// The stand-ins for the runtimes make a user namespace, as the real ones do. make test-runtimes has those.
func TestARuntimeInAScriptDoesWithoutSingleCopies(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "UCX_MEM_EVENTS=no")
	s = s.With("PATH=" + s.Dir + "/bin:" + s.Env.Get("PATH"))
	s.Write("bin/ch-run", "#!/bin/sh\nexec unshare --map-root-user \"$@\"\n")
	s.Write("bin/podman", "#!/bin/sh\necho \"$PATH\" \"$@\"\n")
	s.Write("job", "#!/bin/sh\n$RUNTIME \"$@\"\n")
	exchange := MPICH5.Build(t, "exchange")

	s.Run("RUNTIME=ch-run tutti -n 2 ./job %s", exchange).Succeeds().PrintsLines(EachRank(2, "rank %d of 2")...)
	control := s.Run("RUNTIME=bin/ch-run tutti -n 2 ./job %s", exchange)
	control.Check(control.Status != 0, "a failure without the settings")

	s.Run("RUNTIME=podman tutti -n 2 ./job run image 'a b' | uniq").Succeeds().
		Shows(`\A` + s.Env.Get("PATH") + ` run --env-file \S+ image a b\n\z`)
	s.Run("RUNTIME=podman tutti -n 2 ./job ps | uniq").Succeeds().Prints(s.Env.Get("PATH") + " ps\n")

	// A wrapper may look its runtime up, and then change PATH.
	s.Run(`tutti -n 1 sh -c 'found=$(command -v podman); PATH=/opt; $found ps'`).Succeeds().Prints("/opt ps\n")

	const noexec = `unshare --mount sh -c 'mount -t tmpfs -o noexec none /dev/shm && exec "$@"' -`
	s.Run("RUNTIME=ch-run %s tutti -n 2 ./job %s", noexec, exchange).Succeeds().
		PrintsLines(EachRank(2, "rank %d of 2")...)

	s.Run("RUNTIME=printenv tutti -n 2 ./job MPIR_CVAR_CH4_CMA_ENABLE").Exits(1).Prints("")
}
