package slurm

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestOneStepCoversTheJob(t *testing.T) { ForReleases(t, oneStepCoversTheJob) }

func oneStepCoversTheJob(t *testing.T, release string) {
	s := NewCluster(t, 3, release)
	const steps = `sh -c 'echo $(hostname) $SLURM_STEP_ID $SLURM_STEP_NODELIST $SLURM_PROCID $SLURM_LOCALID $SLURM_NTASKS'`
	s.Write("steps", "#!/bin/sh\n"+steps+"\n")
	s.Run(Sbatch.Tutti(2, "./steps")).Succeeds().PrintsLines("n1 0 n[1-2] 0 0 4", "n1 0 n[1-2] 1 1 4", "n2 0 n[1-2] 2 0 4", "n2 0 n[1-2] 3 1 4")
	s.Run(Sbatch.Tutti(1, "-n 1 ./steps")).Succeeds().Prints("n1 0 n1 0 0 1\n")
	s.Run(Salloc.Tutti(3, "-host n3,n1:1 ./steps")).Succeeds().PrintsLines("n3 0 n[1,3] 0 0 3", "n3 0 n[1,3] 1 1 3", "n1 0 n[1,3] 2 0 3")
	s.Run(Salloc.Tutti(3, "-n 1 ./steps")).Succeeds().Prints("n1 0 n1 0 0 1\n")
	// Only the first step's agent can tell that its node holds one such rank.
	s.Run(Salloc.Tutti(3, "--topology 'core:2 pu:1' --map-by slot:PE=2 -n 2 ./steps")).Succeeds().
		PrintsLines("n1 1 n[1-2] 0 0 2", "n2 1 n[1-2] 1 0 2")
	s.Run(Salloc.Tutti(2, "-host n3 true")).Exits(125).Says(`^n3 is not in the Slurm allocation \(n\[1-2\]\)`, "--launcher ssh")
	s.Run("unset TUTTI_OVERSUBSCRIBE; "+Salloc.Tutti(2, "-n 5 true")).Exits(125).Says("5 ranks do not fit in 4 slots", "--oversubscribe")
	s.Run("SLURM_JOB_ID=999 SLURM_JOB_NODELIST=n1 SLURM_TASKS_PER_NODE=1 tutti true").Exits(125).Says("srun could not start tutti on n1: .*999")
}

func TestTwoLaunchesSideBySide(t *testing.T) {
	t.Parallel()
	// Each waits for the other, so both must run at once.
	NewCluster(t, 2).Run(`mkfifo pipe; salloc -Q -N 2 -n 2 sh -c 'tutti -n 1 sh -c "echo met >pipe" & tutti -n 1 cat pipe; wait'`).Succeeds().Prints("met\n")
}

func TestInheritedSettingsDoNotSpoilTheStep(t *testing.T) {
	ForReleases(t, inheritedSettingsDoNotSpoilTheStep)
}

func inheritedSettingsDoNotSpoilTheStep(t *testing.T, release string) {
	s := NewCluster(t, 2, release, "TESTCLUSTER_AFFINITY=1")
	const harmful = "SLURM_CPU_BIND=cores SLURM_HINT=nomultithread SLURM_THREADS_PER_CORE=1 SRUN_CPUS_PER_TASK=99 SLURM_EXACT=1 " +
		"SLURM_NTASKS_PER_NODE=2 SLURM_MPI_TYPE=pmix SLURM_MEM_PER_NODE=9999999 SLURM_MEM_PER_CPU=1 SLURM_EXPORT_ENV=NONE " +
		"SLURM_DISTRIBUTION=arbitrary SLURM_GPUS_PER_TASK=1 SLURM_LABELIO=1 SLURM_STDOUTMODE=/dev/null"
	s.Run("salloc -Q -N 2 --ntasks-per-node=2 env %s srun true", harmful).Exits(1) // the control
	s.Run("salloc -Q -N 2 --ntasks-per-node=2 env %s tutti %s", harmful, ShowCPUs).Succeeds().PrintsLines("0 0", "1 1", "2 0", "3 1")
	s.With(QuickInit...).Run("salloc -Q -N 2 --ntasks-per-node=2 env %s tutti %s hello", harmful, MPICH5.Program(t)).Succeeds().PrintsLines(Hellos(4)...)

	// With the first CPU taken by another job, this one has only the second.
	other := s.Start("salloc -Q -w n1 -n 1 sh -c 'echo held; cat'")
	other.AwaitOutput("held", 1)
	s.Run("salloc -Q -w n1 -n 1 tutti --bind-to none " + ShowCPUs).Succeeds().Prints("0 1\n")
	Must(t, other.Stdin.Close())
	other.Wait()
}

func TestRanksKeepTheirNodesVariables(t *testing.T) {
	t.Parallel()
	prolog := NewShell(t)
	prolog.Write("prolog", "#!/bin/sh\necho export CUDA_VISIBLE_DEVICES=gpu-of-$SLURMD_NODENAME\n")
	NewCluster(t, 2, "TESTCLUSTER_CONF=TaskProlog="+prolog.Dir+"/prolog").Run(Sbatch.Tutti(2, "printenv CUDA_VISIBLE_DEVICES")).Succeeds().
		PrintsLines("gpu-of-n1", "gpu-of-n1", "gpu-of-n2", "gpu-of-n2")
}

// This srun holds each agent's address back until strangers have been at its port.
func TestStrayConnectionsDoNotDisturbTheJob(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("bin/srun", `#!/bin/bash
/usr/bin/srun "$@" | while IFS= read -r line; do
	if [[ $line =~ eth0=([0-9.]+):([0-9]+) ]]; then
		port=/dev/tcp/${BASH_REMATCH[1]}/${BASH_REMATCH[2]}
		# The agent may hang up before the noise is all written, so only connecting must succeed.
		exec {idle}<>$port {web}<>$port {noise}<>$port &&
		(echo 'GET / HTTP/1.0' >&$web; head -c 5000 /dev/urandom >&$noise; true) &&
			echo >>`+s.Dir+`/visits
	fi
	printf '%s\n' "$line"
done
`)
	s.Run("PATH=$PWD/bin:$PATH; (%s); wc -l <visits", Salloc.Tutti(2, "hostname")).Succeeds().PrintsLines("n1", "n1", "n2", "n2", "2")
}

func TestTheManualsBatchScript(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/slurm.md")
	Must(t, err)
	s := NewCluster(t, 3).With(QuickInit...)
	s.Write("job.sh", strings.ReplaceAll(regexp.MustCompile(`(?s)#!/bin/sh\n    #SBATCH.*?\./app\n`).FindString(string(manual)), "\n    ", "\n"))
	s.Write("app", "#!/bin/sh\nexec "+OpenMPI4.Program(t)+" hello\n")
	s.Run("%s -Q --wait -o out job.sh && cat out", testenv.Tool(t, "sbatch")).Succeeds().PrintsLines(Hellos(6)...)
}

func TestTheChosenInterfaceIsFoundAmongMany(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	const many = "for i in $(seq 20); do ip addr add 10.78.$i.%d/24 dev eth0; done; " +
		"ip link add last link eth0 up type macvlan mode bridge; ip addr add 10.79.0.%[1]d/24 dev last"
	for i, node := range s.Cluster.Nodes {
		s.On(node).Run(many, i+1).Succeeds()
	}

	s.Run(Salloc.Tutti(2, "-iface last -ppn 1 hostname")).Succeeds().PrintsLines("n1", "n2")
}
