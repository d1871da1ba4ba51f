package containers

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestAnImageWithItsOwnLibcAndMPIRunsBehindAnyWrapper(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI5, MPICH5}, func(t *testing.T, l Library) {
		s := AsUser(t, 2).WithOwnImage(l, "exchange", "solver").With(QuickInit...)
		s.Run("apptainer exec own sh -c 'test ! -e /usr/bin/gcc && /lib/*/libc.so.6'").Succeeds().Shows("GLIBC 2.41")

		s.Write("site.env", "COLOUR=blue\n")
		s.Write("variable", "#!/bin/sh\nrun=app\n${run}tainer exec \\\n  --containall \\\n  own \"$@\"\n")
		s.Write("own-file", "#!/bin/sh\nexec singularity exec --cleanenv --env-file site.env own \"$@\"\n")
		s.Run("mkdir scratch").Succeeds()
		for _, launch := range []string{
			"-n 3 env " + byPath(s) + " exec --env-file site.env own",
			"-n 3 --tmpdir $PWD/scratch env " + byPath(s) + " exec --contain own",
			"-n 3 apptainer exec own",
			"-n 3 ./variable",
			"-n 3 ./own-file",
			"-n 3 env " + byPath(s) + " exec --containall own",
			"-n 3 " + ClosingWrapper + " apptainer exec --compat own",
			"-n 3 apptainer exec --compat own",
			"-n 3 --line-buffer apptainer exec --contain own",
			"-host n1:2,n2:1 ./variable",
		} {
			s.Run("tutti --oversubscribe %s exchange", launch).Exits(0).Says().
				PrintsLines(EachRank(3, "rank %d of 3")...)
		}

		s.Run("tutti --backtrace -n 2 apptainer exec own solver crash").Exits(139).Mentions("update_halo at solver.c:8")
		if l == OpenMPI5 { // It prints raw frames by itself.
			s.Run("tutti -n 2 apptainer exec own solver crash").Exits(139).Mentions("update_halo at solver.c:8")
		}
	})
}

func TestAnEmbeddedPMIxSpawnsAcrossNodesFromAContainer(t *testing.T) {
	t.Parallel()
	s, program := AsUser(t, 2).WithImage().With(QuickInit...), OpenMPI416.Build(t, "dynamic")
	s.Write("hidden", Fill("#!/bin/sh\nexec apptainer -s exec --cleanenv image %s/%s \"$@\"\n", []any{BinDir, program}))
	s.Run("tutti -host n1,n2 -n 1 ./hidden spawn $PWD/hidden 1 quiet").Succeeds().Prints("parent has 1 children\n")
}

func TestWhatAWrapperSetsReachesItsContainer(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 1).WithOwnImage(MPICH5).With("CUDA_VISIBLE_DEVICES=0,1")
	s.Write("data/file", "kept\n")
	s.Write("site.env", "COLOUR=blue\n")
	const show = ` own sh -c 'echo $RANK $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS $UCX_TLS $ONE $TWO $(cat /data/file)'`

	s.Write("job", `#!/bin/sh
export CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK OMP_NUM_THREADS=7 UCX_TLS=tcp
export APPTAINERENV_ONE=new SINGULARITYENV_TWO=old SINGULARITY_BIND=$PWD/data:/data
exec apptainer exec "$@"`+show)
	for _, flags := range []string{"", "--cleanenv", "--containall"} {
		s.Run("tutti --framework torch --tmpdir $PWD -x ONE=1 -x TWO=2 -n 2 ./job %s", flags).Exits(0).
			PrintsLines("0 0 7 tcp new old kept", "1 1 7 tcp new old kept")
	}

	s.Write("job", "#!/bin/sh\nexport CUDA_VISIBLE_DEVICES=$PMI_RANK\nexec apptainer exec --env-file site.env"+show)
	s.Run("tutti -n 2 ./job").Exits(0).PrintsLines("0 ^cma", "1 ^cma")

	// A rank that is a task farm hides the job from its tasks.
	s.Run(`tutti -n 2 env -u PMI_RANK apptainer exec own sh -c 'echo ${PMI_RANK-none}'`).Succeeds().Prints("none\nnone\n")
	s.Run(`tutti -n 1 sh -c 'tutti -n 2 apptainer exec -e own env | grep ^PMI_RANK'`).Succeeds().
		PrintsLines("PMI_RANK=0", "PMI_RANK=1")
}

func TestValuesArriveInAContainerByteForByte(t *testing.T) {
	t.Parallel()
	const value = "pa$$word `id` C:\\dir\\ \\\\\\$x \\\"it's\" $(id) ${HOME} * ü|\n  two\\"
	s := AsUser(t, 1).WithOwnImage(MPICH5).With("VALUE="+value, "MASTER_PORT=29500", "ZE_AFFINITY_MASK=1")
	s.Write("job", "#!/bin/sh\nexec \"$@\"\n")

	for _, runtime := range []string{
		"apptainer exec", "apptainer exec --cleanenv", "apptainer exec --compat", "singularity exec -e --no-eval",
		"./job apptainer exec", "./job apptainer exec --cleanenv", "env apptainer exec -C",
		"./job apptainer exec --compat", "./job singularity exec --no-eval", "env apptainer exec -e --no-eval",
		"./job " + byPath(s) + " exec -e", "env APPTAINER_NO_EVAL=1 ./job " + byPath(s) + " exec --compat",
	} {
		s.Run(`tutti --framework torch -x VALUE -n 1 %s own sh -c 'printf %%s "$VALUE" $MASTER_PORT $ZE_AFFINITY_MASK'`,
			runtime).Succeeds().Prints(value + "295001")
	}
}

func TestAContainersRanksSaveOnASignalAndKeepTheirPrivateFiles(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 1).WithOwnImage(MPICH5)
	const rank = `echo $PMI_RANK >/tmp/work; trap "sleep .2; echo saved \$(cat /tmp/work); exit 0" TERM USR1
		echo up; while :; do sleep .05; done 2>/dev/null`

	for signal, status := range map[syscall.Signal]int{syscall.SIGUSR1: 0, syscall.SIGTERM: 143} {
		job := s.Start("exec tutti -n 2 apptainer exec --contain own sh -c '%s'", rank)
		job.AwaitOutput("up", 2)
		Must(t, syscall.Kill(ChildNamed(t, job.Cmd.Process.Pid, "tutti"), signal))
		job.Wait().Exits(status).Shows("^saved 0$").Shows("^saved 1$")
	}
}

func TestNoScriptIsReadForWhatItMightDo(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const names = "printenv | cut -d= -f1 | sort\n"
	s.Write("plain", "#!/bin/sh\n"+names)
	s.Write("talks", "#!/bin/sh\n: apptainer exec --contain; : podman run x; : ch-run btl_tcp_if_exclude\n"+names)

	want := s.Run("tutti -n 2 --stdin none ./plain | sort").Succeeds().Stdout
	s.Run("tutti -n 2 --stdin none ./talks | sort").Succeeds().Prints(want)
}
