package containers

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// byPath is Apptainer, called in a way that no shim sees.
func byPath(s *Shell) string { return testenv.Conda(s.T, "apptainer") + "/bin/apptainer" }

func TestWhatOutlivesAWrappedRankCanStartAContainer(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 2).WithOwnImage(MPICH5)
	s.Write("later", `#!/bin/bash
. ./saved
apptainer exec own sh -c 'echo $PMI_RANK ${UCX_TLS-none}'
apptainer exec --cleanenv own sh -c 'echo ${PMI_RANK-none}'
`)
	const save = `-n 2 bash -c '[ $PMI_RANK = 1 ] || export -p >saved'`
	const later = `sed -i 's/PMI_RANK="0"/PMI_RANK=own/' saved; ./later`

	for _, launch := range []string{"tutti", "tutti --tmpdir $PWD", "HOME=/proc tutti"} {
		s.Run("%s %s; sed -i '/ HOME=/d' saved; %s", launch, save, later).Exits(0).Says().Prints("own none\nnone\n")
	}

	// Without a home, tutti's scripts lie in this node's /tmp, and their names must not reach a batch job.
	s.Write("bin/sbatch", "#!/bin/bash\nexport -p >saved; declare -F\n")
	s.Run(`module() { :; }; export -f module
		PATH=$PWD/bin:$PATH XDG_CACHE_HOME=/proc tutti -n 2 bash -c '[ $PMI_RANK = 1 ] || sbatch job'`).
		Succeeds().Prints("declare -fx module\n")
	s.Run("sed -i '/ XDG_CACHE_HOME=/d' saved; ! grep -E 'x (PATH|.*_ENV_FILE)=.*/tutti-container' saved && " + later).
		Exits(0).Says().Prints("own none\nnone\n")
	s.Run(`PATH=$PWD/bin:$PATH tutti --tmpdir $PWD -n 1 bash -c 'sbatch job' && ! grep 'x [A-Z]*_MOUNT=' saved`).
		Succeeds()
	s.Run("PATH=$PWD/bin:$PATH tutti -n 1 sh -c 'test $(command -v sbatch) = $PWD/bin/sbatch'").Succeeds()
}

func TestAWrappersChangesReachItsContainer(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 1).WithOwnImage(MPICH5)
	s.Write("site.env", "FILED=file\n")
	s.Write("data/file", "kept\n")
	s.Write("job", `#!/bin/sh
unset GONE
export CHANGED=new OMP_NUM_THREADS=7
exec "$@" own sh -c 'echo $PMI_SIZE ${GONE-unset} $CHANGED $OMP_NUM_THREADS $UCX_TLS $FILED $(cat /data/file 2>&-)'
`)
	const launch = "tutti -n 2 -x GONE=1 -x CHANGED=old -x OMP_NUM_THREADS=1 -x FILED=old "
	const mount = "SINGULARITY_MOUNT=source=$PWD/data,destination=/data"

	for command, want := range map[string]string{
		"./job apptainer exec":                                      "old",
		"./job " + byPath(s) + " exec":                              "old",
		"./job " + byPath(s) + " exec -e":                           "old",
		"./job apptainer exec --env-file site.env":                  "file",
		"./job singularity exec -e --env-file site.env":             "file",
		"./job env SINGULARITY_ENV_FILE=site.env apptainer exec -e": "file",
		"./job env " + mount + " singularity exec -C":               "old kept",
	} {
		want = "2 unset new 7 ^cma " + want
		s.Run(launch+command).Exits(0).PrintsLines(want, want)
	}
}

func TestAContainerThatMissesTheJobIsToldTheCure(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 1).WithOwnImage(MPICH5, "exchange").With(QuickInit...)
	s.Write("site.env", "COLOUR=blue\n")
	s.Write("blind", "#!/bin/sh\nexec "+byPath(s)+" exec -e --env-file site.env own \"$@\"\n")
	s.Run("tutti --oversubscribe -n 2 ./blind exchange").Exits(125).Mentions(`--env-file "\$APPTAINER_ENV_FILE"`)

	s.Run(`sed -i 's/-e /-e --env-file "$APPTAINER_ENV_FILE" /' blind`).Succeeds()
	s.Run("tutti --oversubscribe -x COLOUR=red -n 2 ./blind sh -c 'exchange && echo $COLOUR'").Exits(0).Says().
		PrintsLines("rank 0 of 2", "rank 1 of 2", "blue", "blue")
}

func TestAToolsContainerGetsTheJobsVariables(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 1).WithOwnImage(MPICH5, "exchange").With(QuickInit...)
	program := BinDir + "/" + MPICH5.Build(t, "exchange")
	s.Write("inside", "#!/bin/sh\nexec "+byPath(s)+" exec -e own exchange\n")

	for _, tool := range []string{"apptainer exec --compat -B " + program + " own", "./inside"} {
		s.Run("tutti --oversubscribe -n 2 --wrap all '%s' %s", tool, program).Exits(0).Says().
			PrintsLines(EachRank(2, "rank %d of 2")...)
	}
}

func TestOnlyAnIsolatedProgramLosesItsSingleCopies(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, MPICH4, MPICH5}, func(t *testing.T, l Library) {
		s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...), l.Build(t, "exchange")
		s.Run("tutti -n 2 unshare --map-current-user %s", program).Succeeds().PrintsLines(EachRank(2, "rank %d of 2")...)

		s.Run("tutti -n 2 %s -qq -e trace=process_vm_readv,process_vm_writev %s", testenv.Tool(t, "strace"), program).
			Exits(0).Mentions(`^process_vm_.* = \d{5,}$`)
	})
}
