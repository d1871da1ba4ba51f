package test

import "testing"

// The stand-ins for the runtimes make a user namespace, as the real ones do. make test-runtimes has those.
func TestARuntimeInAScriptDoesWithoutSingleCopies(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1", "UCX_MEM_EVENTS=no")
	s = s.with("PATH=" + s.dir + "/bin:" + s.env.Get("PATH"))
	s.write("bin/ch-run", "#!/bin/sh\nexec unshare --map-root-user \"$@\"\n")
	s.write("bin/podman", "#!/bin/sh\necho \"$PATH\" \"$@\"\n")
	s.write("job", "#!/bin/sh\n$RUNTIME \"$@\"\n")
	exchange := mpich5.build(t, "exchange")

	s.run("RUNTIME=ch-run tutti -n 2 ./job %s", exchange).succeeds().printsLines(eachRank(2, "rank %d of 2")...)
	control := s.run("RUNTIME=bin/ch-run tutti -n 2 ./job %s", exchange)
	control.check(control.status != 0, "a failure without the settings")

	s.run("RUNTIME=podman tutti -n 2 ./job run image 'a b' | uniq").succeeds().
		shows(`\A` + s.env.Get("PATH") + ` run --env-file \S+ image a b\n\z`)
	s.run("RUNTIME=podman tutti -n 2 ./job ps | uniq").succeeds().prints(s.env.Get("PATH") + " ps\n")

	// A wrapper may look its runtime up, and then change PATH.
	s.run(`tutti -n 1 sh -c 'found=$(command -v podman); PATH=/opt; $found ps'`).succeeds().prints("/opt ps\n")

	const noexec = `unshare --mount sh -c 'mount -t tmpfs -o noexec none /dev/shm && exec "$@"' -`
	s.run("RUNTIME=ch-run %s tutti -n 2 ./job %s", noexec, exchange).succeeds().
		printsLines(eachRank(2, "rank %d of 2")...)

	s.run("RUNTIME=printenv tutti -n 2 ./job MPIR_CVAR_CH4_CMA_ENABLE").exits(1).prints("")
}
