package slurm

import (
	. "tutti/test/harness"
)

// ownHomes gives n1 a home that n2 does not share, and n2 one that it cannot write.
const ownHomes = `#!/bin/sh
[ $(hostname) = n1 ] && export HOME=$PWD/home || export HOME=/none
exec "$@"
`

func torchrunOnEachNode(s *Shell) {
	s.Run("ln -s $(command -v tutti) torchrun && mkdir home").Succeeds()
	s.Write("own-homes", ownHomes)
	s.Write("picks", "#!/bin/sh\nexec "+picksGPU+"\n")
	const header = "salloc -Q -N2 --ntasks-per-node=1 -c4 --gres=gpu:2 "
	const torchrun, program = "./torchrun -q --nnodes 2 --nproc-per-node 2 ", " --no-python ./picks"
	const c10d = torchrun + "--rdzv-backend c10d --rdzv-endpoint "
	four := []string{"0 0 0", "1 1 1", "2 0 0", "3 1 1"}

	for _, line := range []string{
		"srun --mpi=pmi2 " + c10d + "n1:29500" + program,
		"srun --mpi=none ./own-homes " + c10d + "10.77.0.2:29500" + program,
		"srun ./own-homes bash -c '" + torchrun + "--node-rank $SLURM_PROCID --master-addr n1" + program + "'",
		"bash -c 'for n in n2 n1; do srun -N1 -n1 -w $n ./own-homes " + c10d + "n1" + program + " & done; wait'",
	} {
		s.Run(header + line).Succeeds().PrintsLines(four...)
	}

	// Each node has its own argument.
	const byGPUs = "./torchrun -q --nproc-per-node gpu "
	s.Run(header + "srun bash -c '" + byGPUs + "--nnodes 2 --master-addr n1" + program + " $SLURM_PROCID'").Succeeds().
		PrintsLines(four...)
	s.Run(header+"srun "+byGPUs+"--standalone"+program).Succeeds().PrintsLines("0 0 0", "1 1 1", "0 0 0", "1 1 1")

	const failsOnce = ` --max-restarts 1 --no-python sh -c 'echo $TORCHELASTIC_RESTART_COUNT >$RANK; ` +
		`[ $RANK$TORCHELASTIC_RESTART_COUNT != 30 ]'`
	s.Run(header + "srun " + c10d + "n1" + failsOnce + " && cat 0 1 2 3").Exits(0).Prints("1\n1\n1\n1\n")

	s.Run(header + "srun " + torchrun + program).Exits(125).Mentions("the nodes cannot meet at 127.0.0.1")
}
