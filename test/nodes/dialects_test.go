package nodes

import (
	"testing"

	. "tutti/test/harness"
)

func TestHydrasRanksMayFillATasksCPUs(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1).With("TUTTI_OVERSUBSCRIBE=0", "TUTTI_QUIET=1")
	s.Run(`ln -s $(command -v tutti) mpiexec.hydra; printf -- '-n 1 -env GPU %s printenv GPU\n' 0 1 2 3 >four`)
	const job = "salloc -Q -N1 -n1 -c4 "
	s.Run(job+"./mpiexec.hydra -configfile four").Succeeds().PrintsLines("0", "1", "2", "3")
	s.Run(job+"./mpiexec.hydra -n 5 true").Exits(125).Says("^5 ranks do not fit in 4 slots$", "--oversubscribe")
	s.Run(job + "tutti --mca ras ^slurm --mca plm isolated -n 2 uname -n").Succeeds().Prints("head\nhead\n")
	s.Run(job+"tutti --dialect openmpi --app four").Exits(125).Says("^4 ranks do not fit in 1 slot$", "--ntasks")
}
