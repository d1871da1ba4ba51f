//go:build runtimes

package containers

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestAContainersRanksAreOneJob(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		program := BinDir + "/" + l.Build(t, "exchange")
		s := AsUser(t, 2).WithImage()
		s.Write("hidden", "#!/bin/sh\napptainer exec --cleanenv --contain image \"$@\"\n")

		for _, launch := range []string{
			"-n 3 apptainer exec image",
			"-n 3 apptainer exec --cleanenv image",
			"-n 3 singularity exec -C image",
			"-n 3 apptainer exec --contain image",
			"-n 3 apptainer exec --sharens --contain image",
			"-n 3 ./hidden",
			"-n 1 " + program + " : -n 2 apptainer exec image",
			"-host n1:2,n2:1 apptainer exec -e image",
		} {
			s.Run("tutti %s %s", launch, program).Exits(0).Says().PrintsLines(EachRank(3, "rank %d of 3")...)
		}
	})
}

func TestRanksGetAContainerEachUnlessTheyAskToShare(t *testing.T) {
	t.Parallel()
	solver := BinDir + "/" + OpenMPI4.Build(t, "solver")
	s := AsUser(t, 1).WithImage()
	s.Run("tutti -n 4 apptainer exec image sh -c 'readlink /proc/self/ns/user; sleep 2' | sort -u | wc -l").
		Succeeds().Prints("4\n")
	s.Run("tutti -n 2 apptainer exec --sharens image sh -c 'echo ${UCX_TLS-on}; sleep 2'").Succeeds().Prints("on\non\n")
	s.Run("tutti -n 4 apptainer exec image printenv UCX_TLS").Succeeds().Prints(strings.Repeat("^cma\n", 4))
	s.Run("UCX_TLS=tcp tutti -n 2 apptainer exec image printenv UCX_TLS").Succeeds().Prints("tcp\ntcp\n")

	// Whichever rank came first, its end is seen while the others run.
	for rank := range 2 {
		s.Run(`tutti -n 2 apptainer exec image sh -c '[ $TUTTI_RANK = %d ] && exit 7; exec sleep 9999'`, rank).Exits(7)
	}
	s.Run("tutti -n 2 apptainer exec image %s crash", solver).Exits(139).Mentions("update_halo at solver.c:8")
	s.Run("tutti --backtrace -n 2 apptainer exec image %s/%s crash", BinDir, MPICH5.Build(t, "solver")).Exits(139).
		Mentions("update_halo at solver.c:8")
	s.Run("cp -a image other && touch other/mark && tutti -n 1 apptainer exec image test ! -e /mark : -n 1 apptainer exec other test -e /mark").
		Succeeds()
	s.Run("KEPT=1 LOST=1 tutti -x KEPT -n 1 apptainer exec -e image sh -c 'echo $KEPT-$LOST'").Succeeds().Prints("1-\n")
	s.Run("tutti -n 2 apptainer exec absent true").Exits(255).Mentions("absent")
	s.Run("tutti --dry-run -n 2 apptainer exec -e image app").Shows(`^  UCX_TLS=\^cma$`).Shows(`^  APPTAINERENV_\*=`)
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
	s, python := AsUser(t, 2), testenv.Torch(t, "python")
	s.Write("train.py", training)
	const launch = "tutti --framework torch %s %s train.py | grep -v Gloo"
	onTwo := []string{"0 0 0 6", "1 1 0 6", "2 0 1 6"}

	one, other := s.Start(launch, "-host n1:2,n2:1", python), s.Start(launch, "-host n1:2,n2:1", python)
	one.Wait().Exits(0).PrintsLines(onTwo...)
	other.Wait().Exits(0).PrintsLines(onTwo...)
	s.Run(launch, "--max-restarts 1 -n 2", python).Exits(0).PrintsLines("0 0 0 3", "1 1 0 3").Says("restart 1 of 1")
	s.Run("tutti pool -host n1:2,n2:2 "+launch, "-n 3", python).Exits(0).PrintsLines(onTwo...)
}

func TestJAXNeedsNoWrapper(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 2)
	s.Write("train.py", `import jax
jax.distributed.initialize()
print("process", jax.process_index(), "of", jax.process_count())
`)
	launch := fmt.Sprintf("tutti --framework jax %%s %s/bin/python train.py | grep ^process", testenv.Conda(t, "jax"))
	for _, where := range []string{"-n 2", "-host n2:1,n1:1"} {
		s.Run(launch, where).Exits(0).PrintsLines("process 0 of 2", "process 1 of 2")
	}
}
