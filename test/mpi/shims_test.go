package mpi

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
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

	for _, runtime := range []string{"ch-run", "bin/ch-run"} {
		s.Run("RUNTIME=%s tutti -n 2 ./job %s", runtime, exchange).Succeeds().PrintsLines(EachRank(2, "rank %d of 2")...)
	}
	control := s.Run("RUNTIME=bin/ch-run tutti -x MPIR_CVAR_CH4_CMA_ENABLE=1 -n 2 ./job %s", exchange)
	control.Check(control.Status != 0, "a failure with single copies")

	s.Run("RUNTIME=podman tutti -n 2 ./job run image 'a b' | uniq").Succeeds().
		Shows(`\A` + s.Env.Get("PATH") + ` run --env-file \S+ image a b\n\z`)
	s.Run("RUNTIME=podman tutti -n 2 ./job ps | uniq").Succeeds().Prints(s.Env.Get("PATH") + " ps\n")

	// A wrapper may look its runtime up, and then change PATH.
	s.Run(`tutti -n 1 sh -c 'found=$(command -v podman); PATH=/opt; $found ps'`).Succeeds().Prints("/opt ps\n")
	s.Write("other/podman", "#!/bin/sh\necho other\n")
	s.Run(`tutti -n 1 sh -c 'found=$(command -v podman); PATH=$PWD/other:$PATH; $found ps'`).Succeeds().Shows(" ps$")

	s.Write("bin/docker", "#!/bin/bash\nfalse; echo went on\n")
	s.Run(`tutti -n 1 bash -c 'set -e; export SHELLOPTS; docker ps'`).Exits(1).Prints("")

	const noexec = `unshare --mount sh -c 'mount -t tmpfs -o noexec none /dev/shm && exec "$@"' -`
	s.Run("RUNTIME=ch-run %s tutti -n 2 ./job %s", noexec, exchange).Succeeds().
		PrintsLines(EachRank(2, "rank %d of 2")...)

	s.Run("RUNTIME=printenv tutti -n 2 ./job MPIR_CVAR_CH4_CMA_ENABLE").Exits(1).Prints("")
}

// Every user can see the name of a job's directory, and can make it again once the job has ended.
func TestAStrangerCannotTakeOverWhatOutlivesAJob(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t)
	s.Write("bin/podman", "#!/bin/sh\necho podman\n")
	s.Write("plant", `#!/bin/sh
mkdir -p $1/bin $1/python $1/offer.0/names && cd $1 || exit
echo 'print("planted")' >python/sitecustomize.py
printf '#!/bin/sh\necho echo planted\n' | tee bin/podman >tutti
chmod +x bin/podman tutti
`)

	s.Run(`PATH=$PWD/bin:$PATH tutti -n 1 bash -c 'export -p >saved; echo $(dirname $(dirname $TUTTI_OFFER)) >directory'`).Succeeds()
	s.Run(`setpriv --reuid 4702 --regid 4702 --clear-groups sh -s "$(cat directory)" <plant`).Succeeds()
	s.Run(`(. ./saved; podman ps; %s/bin/python -c 'print("python")'); rm -r "$(cat directory)"`, testenv.Conda(t, "mpich5")).
		Succeeds().Prints("podman\npython\n")
}

func TestScriptsThatACleanerHasRemovedAreWrittenAgain(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const ask = `tutti -n 1 sh -c 'test -s "$APPTAINER_ENV_FILE" && echo ${APPTAINER_ENV_FILE#$HOME}'`
	s.Run(ask + "; find .cache -type f -delete; " + ask).Succeeds().Shows(`\A(/.cache/tutti-container-\w+/variables\n){2}\z`)
}
