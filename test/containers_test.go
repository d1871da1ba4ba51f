package test

import (
	"syscall"
	"testing"
)

func TestAnImageWithItsOwnLibcAndMPIRunsBehindAnyWrapper(t *testing.T) {
	forLibraries(t, []library{openMPI5, mpich5}, func(t *testing.T, l library) {
		s := asUser(t, 2).withOwnImage(l, "exchange", "solver").with(quickInit...)
		s.run("apptainer exec own sh -c 'test ! -e /usr/bin/gcc && /lib/*/libc.so.6'").succeeds().shows("GLIBC 2.41")

		s.write("site.env", "COLOUR=blue\n")
		s.write("variable", "#!/bin/sh\nrun=app\n${run}tainer exec \\\n  --containall \\\n  own \"$@\"\n")
		s.write("own-file", "#!/bin/sh\nexec singularity exec --cleanenv --env-file site.env own \"$@\"\n")
		for _, launch := range []string{
			"-n 3 apptainer exec own",
			"-n 3 ./variable",
			"-n 3 ./own-file",
			"-n 3 env " + byPath(s) + " exec --containall own",
			"-n 3 " + closingWrapper + " apptainer exec --compat own",
			"-n 3 apptainer exec --compat own",
			"-n 3 --line-buffer apptainer exec --contain own",
			"-host n1:2,n2:1 ./variable",
		} {
			s.run("tutti --oversubscribe %s exchange", launch).exits(0).says().
				printsLines(eachRank(3, "rank %d of 3")...)
		}

		s.run("tutti --backtrace -n 2 apptainer exec own solver crash").exits(139).mentions("update_halo at solver.c:8")
		if l == openMPI5 { // It prints raw frames by itself.
			s.run("tutti -n 2 apptainer exec own solver crash").exits(139).mentions("update_halo at solver.c:8")
		}
	})
}

func TestWhatAWrapperSetsReachesItsContainer(t *testing.T) {
	t.Parallel()
	s := asUser(t, 1).withOwnImage(mpich5).with("CUDA_VISIBLE_DEVICES=0,1")
	s.write("data/file", "kept\n")
	s.write("site.env", "COLOUR=blue\n")
	const show = ` own sh -c 'echo $RANK $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS $UCX_TLS $ONE $TWO $(cat /data/file)'`

	s.write("job", `#!/bin/sh
export CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK OMP_NUM_THREADS=7 UCX_TLS=tcp
export APPTAINERENV_ONE=new SINGULARITYENV_TWO=old SINGULARITY_BIND=$PWD/data:/data
exec apptainer exec "$@"`+show)
	for _, flags := range []string{"", "--cleanenv", "--containall"} {
		s.run("tutti --framework torch --tmpdir $PWD -x ONE=1 -x TWO=2 -n 2 ./job %s", flags).exits(0).
			printsLines("0 0 7 tcp new old kept", "1 1 7 tcp new old kept")
	}

	s.write("job", "#!/bin/sh\nexport CUDA_VISIBLE_DEVICES=$PMI_RANK\nexec apptainer exec --env-file site.env"+show)
	s.run("tutti -n 2 ./job").exits(0).printsLines("0 ^cma", "1 ^cma")

	// A rank that is a task farm hides the job from its tasks.
	s.run(`tutti -n 2 env -u PMI_RANK apptainer exec own sh -c 'echo ${PMI_RANK-none}'`).succeeds().prints("none\nnone\n")
	s.run(`tutti -n 1 sh -c 'tutti -n 2 apptainer exec -e own env | grep ^PMI_RANK'`).succeeds().
		printsLines("PMI_RANK=0", "PMI_RANK=1")
}

func TestValuesArriveInAContainerByteForByte(t *testing.T) {
	t.Parallel()
	const value = "pa$$word `id` C:\\dir\\ \\\\\\$x \\\"it's\" $(id) ${HOME} * ü|\n  two\\"
	s := asUser(t, 1).withOwnImage(mpich5).with("VALUE="+value, "MASTER_PORT=29500", "ZE_AFFINITY_MASK=1")
	s.write("job", "#!/bin/sh\nexec \"$@\"\n")

	for _, runtime := range []string{
		"apptainer exec", "apptainer exec --cleanenv", "apptainer exec --compat", "singularity exec -e --no-eval",
		"./job apptainer exec", "./job apptainer exec --cleanenv", "env apptainer exec -C",
		"./job apptainer exec --compat", "./job singularity exec --no-eval", "env apptainer exec -e --no-eval",
		"./job " + byPath(s) + " exec -e", "env APPTAINER_NO_EVAL=1 ./job " + byPath(s) + " exec --compat",
	} {
		s.run(`tutti --framework torch -x VALUE -n 1 %s own sh -c 'printf %%s "$VALUE" $MASTER_PORT $ZE_AFFINITY_MASK'`,
			runtime).succeeds().prints(value + "295001")
	}
}

func TestAContainersRanksSaveOnASignalAndKeepTheirPrivateFiles(t *testing.T) {
	t.Parallel()
	s := asUser(t, 1).withOwnImage(mpich5)
	const rank = `echo $PMI_RANK >/tmp/work; trap "sleep .2; echo saved \$(cat /tmp/work); exit 0" TERM USR1
		echo up; while :; do sleep .05; done 2>/dev/null`

	for signal, status := range map[syscall.Signal]int{syscall.SIGUSR1: 0, syscall.SIGTERM: 143} {
		job := s.start("exec tutti -n 2 apptainer exec --contain own sh -c '%s'", rank)
		job.awaitOutput("up", 2)
		must(t, syscall.Kill(childNamed(t, job.cmd.Process.Pid, "tutti"), signal))
		job.wait().exits(status).shows("^saved 0$").shows("^saved 1$")
	}
}

func TestNoScriptIsReadForWhatItMightDo(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const names = "printenv | cut -d= -f1 | sort\n"
	s.write("plain", "#!/bin/sh\n"+names)
	s.write("talks", "#!/bin/sh\n: apptainer exec --contain; : podman run x; : ch-run btl_tcp_if_exclude\n"+names)

	want := s.run("tutti -n 2 --stdin none ./plain | sort").succeeds().stdout
	s.run("tutti -n 2 --stdin none ./talks | sort").succeeds().prints(want)
}
