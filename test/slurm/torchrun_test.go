package slurm

import (
	. "tutti/test/harness"
)

// ownHomes gives n1 a home that n2 does not share, and n2 one that it cannot write.
const ownHomes = `#!/bin/sh
[ $(hostname) = n1 ] && export HOME=$PWD/home || export HOME=/none
exec "$@"
`

func writeTorchrunsFiles(s *Shell) {
	s.Run("ln -s $(command -v tutti) torchrun && mkdir home").Succeeds()
	s.Write("own-homes", ownHomes)
	s.Write("picks", "#!/bin/sh\nexec "+picksGPU+"\n")
}

func jobsOfTorchrunOnEachNode() []trainingJob {
	const header = "salloc -Q -N2 --ntasks-per-node=1 -c4 --gres=gpu:2 "
	const srun, program = header + "srun ", " --no-python ./picks"
	const torchrun, byGPUs = "./torchrun -q --nnodes 2 --nproc-per-node 2 ", "./torchrun -q --nproc-per-node gpu "
	const c10d = torchrun + "--rdzv-backend c10d --rdzv-endpoint "
	const failsOnce = ` --max-restarts 1 --no-python sh -c 'echo $TORCHELASTIC_RESTART_COUNT >$RANK; ` +
		`[ $RANK$TORCHELASTIC_RESTART_COUNT != 30 ]'`
	four := []string{"0 0 0", "1 1 1", "2 0 0", "3 1 1"}

	return []trainingJob{
		{line: srun + "--mpi=pmi2 " + c10d + "n1:29500" + program, lines: four},
		{line: srun + "--mpi=none ./own-homes " + c10d + "10.77.0.2:29500" + program, lines: four},
		{line: srun + "./own-homes bash -c '" + torchrun + "--node-rank $SLURM_PROCID --master-addr n1" + program + "'",
			lines: four},
		{line: header + "bash -c 'for n in n2 n1; do srun -N1 -n1 -w $n ./own-homes " + c10d + "n1" + program +
			" & done; wait'", lines: four},

		// Each node has its own argument.
		{line: srun + "bash -c '" + byGPUs + "--nnodes 2 --master-addr n1" + program + " $SLURM_PROCID'", lines: four},
		{line: srun + byGPUs + "--standalone" + program, lines: []string{"0 0 0", "1 1 1", "0 0 0", "1 1 1"}},
		{line: srun + c10d + "n1" + failsOnce + " && cat 0 1 2 3", lines: []string{"1", "1", "1", "1"},
			message: "restart 1 of 1"},
		{line: srun + torchrun + program, status: 125, message: "the nodes cannot meet at 127.0.0.1"},
	}
}
