//go:build runtimes

package test

import (
	"fmt"
	"strings"
	"testing"

	"tutti/test/testenv"
)

func TestAContainersRanksAreOneJob(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		program := binDir + "/" + l.build(t, "exchange")
		s := asUser(t, 2).withImage()
		s.write("hidden", "#!/bin/sh\napptainer exec --cleanenv --contain image \"$@\"\n")
		for _, launch := range []string{
			"-n 3 apptainer exec image",
			"-n 3 apptainer exec --cleanenv image",
			"-n 3 singularity exec -C image",
			"-n 3 apptainer exec --contain image",
			"-n 3 apptainer exec --sharens --contain image",
			"-n 3 ./hidden",
			"-n 1 " + program + " : -n 2 apptainer exec image",
		} {
			s.run("tutti %s %s", launch, program).exits(0).says().printsLines(eachRank(3, "rank %d of 3")...)
		}

		spread := s.start("exec tutti -host n1:2,n2:1 apptainer exec -e image %s", program)
		if l == mpich4 { // over TCP it then hangs in MPI_Finalize, also on the host and under its own launcher
			spread.awaitOutput(`rank \d of 3`, 3)
			spread.interrupt()
			return
		}
		spread.wait().exits(0).says().printsLines(eachRank(3, "rank %d of 3")...)
	})
}

func TestRanksGetAContainerEachUnlessTheyAskToShare(t *testing.T) {
	t.Parallel()
	solver := binDir + "/" + openMPI4.build(t, "solver")
	s := asUser(t, 1).withImage()
	s.run("tutti -n 4 apptainer exec image sh -c 'readlink /proc/self/ns/user; sleep 2' | sort -u | wc -l").
		succeeds().prints("4\n")
	s.run("tutti -n 2 apptainer exec --sharens image sh -c 'echo ${UCX_TLS-on}; sleep 2'").succeeds().prints("on\non\n")
	s.run("tutti -n 4 apptainer exec image printenv UCX_TLS").succeeds().prints(strings.Repeat("^cma\n", 4))
	s.run("UCX_TLS=tcp tutti -n 2 apptainer exec image printenv UCX_TLS").succeeds().prints("tcp\ntcp\n")

	// Whichever rank came first, its end is seen while the others run.
	for rank := range 2 {
		s.run(`tutti -n 2 apptainer exec image sh -c '[ $TUTTI_RANK = %d ] && exit 7; exec sleep 9999'`, rank).exits(7)
	}
	s.run("tutti -n 2 apptainer exec image %s crash", solver).exits(139).mentions("update_halo at solver.c:8")
	s.run("tutti --backtrace -n 2 apptainer exec image %s/%s crash", binDir, mpich5.build(t, "solver")).exits(139).
		mentions("update_halo at solver.c:8")
	s.run("cp -a image other && touch other/mark && tutti -n 1 apptainer exec image test ! -e /mark : -n 1 apptainer exec other test -e /mark").
		succeeds()
	s.run("KEPT=1 LOST=1 tutti -x KEPT -n 1 apptainer exec -e image sh -c 'echo $KEPT-$LOST'").succeeds().prints("1-\n")
	s.run("tutti -n 2 apptainer exec absent true").exits(255).mentions("absent")
	s.run("tutti --dry-run -n 2 apptainer exec -e image app").shows(`^  UCX_TLS=\^cma$`).shows(`^  APPTAINERENV_\*=`)
}

const training = `import os, socket, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
dist.barrier()
if os.environ["TORCHELASTIC_RESTART_COUNT"] < os.environ["TORCHELASTIC_MAX_RESTARTS"]:
    os._exit(1)
print(dist.get_rank(), os.environ["LOCAL_RANK"], os.environ["GROUP_RANK"], int(total))
dist.destroy_process_group()
`

func TestPyTorchNeedsNoWrapper(t *testing.T) {
	t.Parallel()
	s, python := asUser(t, 2), testenv.Conda(t, "torch")+"/bin/python"
	s.write("train.py", training)
	const launch = "tutti --framework torch %s %s train.py | grep -v Gloo"
	onTwo := []string{"0 0 0 6", "1 1 0 6", "2 0 1 6"}

	one, other := s.start(launch, "-host n1:2,n2:1", python), s.start(launch, "-host n1:2,n2:1", python)
	one.wait().exits(0).printsLines(onTwo...)
	other.wait().exits(0).printsLines(onTwo...)
	s.run(launch, "--max-restarts 1 -n 2", python).exits(0).printsLines("0 0 0 3", "1 1 0 3").says("restart 1 of 1")
	s.run("tutti pool -host n1:2,n2:2 "+launch, "-n 3", python).exits(0).printsLines(onTwo...)
}

func TestJAXNeedsNoWrapper(t *testing.T) {
	t.Parallel()
	s := asUser(t, 2)
	s.write("train.py", `import jax
jax.distributed.initialize()
print("process", jax.process_index(), "of", jax.process_count())
`)
	launch := fmt.Sprintf("tutti --framework jax %%s %s/bin/python train.py | grep ^process", testenv.Conda(t, "torch"))
	for _, where := range []string{"-n 2", "-host n2:1,n1:1"} {
		s.run(launch, where).exits(0).printsLines("process 0 of 2", "process 1 of 2")
	}
}
