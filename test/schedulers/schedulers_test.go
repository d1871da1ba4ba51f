package schedulers

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestOtherSchedulersStartOverSSH(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("pbs", "n2\nn2\nn1\n")
	s.Write("sge", "n2 2 all.q@n2 UNDEFINED\nn1 1 all.q@n1 UNDEFINED\n")
	s.Write("hosts", "n2 slots=2\nn[1-1]:1\n")
	for _, source := range []string{"PBS_NODEFILE=pbs", "LSB_MCPU_HOSTS='n2 2 n1 1'", "PE_HOSTFILE=sge", "TUTTI_HOSTFILE=hosts"} {
		s.Run(`%s tutti sh -c 'echo $TUTTI_RANK $(hostname) $TUTTI_LOCAL_SIZE'`, source).Succeeds().PrintsLines("0 n2 2", "1 n2 2", "2 n1 1")
	}
}

// These run outside any real PBS, LSF or Flux. Their files and commands here are stand-ins, written from their sources and manuals.
// The nodes, sshd and the ranks are real.
func TestStandInsForOtherSchedulers(t *testing.T) {
	OnOneCluster(t, 3, map[string]func(*Shell){
		"GPU lists":       eachNodeKeepsItsGPUList,
		"GPU UUIDs":       foreignUUIDsAreDropped,
		"node file order": ranksFollowTheNodeFile,
		"Flux":            fluxIsRecognised,
		"pbs_tmrsh":       aShellWithoutStdinIsSkipped,
		"blaunch":         blaunchIsPreferredIfItWorks,
		"granted cores":   ranksKeepToGrantedCores,
	})
}

const showGPUs = `sh -c 'echo $(hostname) ${CUDA_VISIBLE_DEVICES-unset} $NCPUS'`

func eachNodeKeepsItsGPUList(s *Shell) {
	s.Write("nodes", "head\nn1\nn2\n")
	s.AtLogin(`[ $(hostname) != n1 ] || export CUDA_VISIBLE_DEVICES=3 NCPUS=6`)
	s = s.With("CUDA_VISIBLE_DEVICES=0", "NCPUS=4")

	s.Run("PBS_NODEFILE=nodes tutti "+showGPUs).Succeeds().PrintsLines("head 0 4", "n1 3 6", "n2 unset 4")
	s.Run("PBS_NODEFILE=nodes tutti -x CUDA_VISIBLE_DEVICES "+showGPUs).Succeeds().
		PrintsLines("head 0 4", "n1 0 6", "n2 0 4")
	// Outside an allocation the list is the user's own choice.
	s.Run("tutti -host head,n1,n2 "+showGPUs).Succeeds().PrintsLines("head 0 4", "n1 0 4", "n2 0 4")
}

// No GPU is at hand, so the driver's file is a stand-in too.
func foreignUUIDsAreDropped(s *Shell) {
	const launch = "CUDA_VISIBLE_DEVICES=GPU-of-n1,GPU-of-n2 tutti -host n1,n2 " + showGPUs
	s.Run(launch).Succeeds().PrintsLines("n1 GPU-of-n1,GPU-of-n2", "n2 GPU-of-n1,GPU-of-n2")

	for _, node := range []string{"n1", "n2"} {
		s.On(node).Run(`mount -t tmpfs tmpfs /proc/driver; gpu=/proc/driver/nvidia/gpus/0000:10:00.0
			mkdir -p $gpu; echo "GPU UUID: GPU-of-$(hostname)" >$gpu/information`).Succeeds()
		s.T.Cleanup(func() { s.On(node).Run("umount /proc/driver").Succeeds() })
	}

	s.Run(launch).Exits(0).
		PrintsLines("n1 GPU-of-n1", "n2 GPU-of-n2").
		Says("on n1, .* not there, .*: GPU-of-n2$", "on n2, .* not there, .*: GPU-of-n1$")
}

func ranksFollowTheNodeFile(s *Shell) {
	const show = `sh -c 'echo $TUTTI_RANK $(hostname)'`
	s.Write("nodes", "n1\nn2\nn1\nn2\nn2\n")
	s.Run("PBS_NODEFILE=nodes tutti "+show).Succeeds().PrintsLines("0 n1", "1 n2", "2 n1", "3 n2", "4 n2")
	s.Run("PBS_NODEFILE=nodes tutti -n 2 "+show).Succeeds().PrintsLines("0 n1", "1 n2")
	// As a user's host file it only counts slots.
	s.Run("tutti -hostfile nodes "+show).Succeeds().PrintsLines("0 n1", "1 n1", "2 n2", "3 n2", "4 n2")
}

const fluxStandIn = `#!/bin/sh
case "$*" in
"getattr security.owner") echo "${OWNER:-$(id -u)}" ;;
"resource R -s up") echo '{"version": 1, "execution": {"nodelist": ["n[1-2]"],
	"R_lite": [{"rank": "0-1", "children": {"core": "0-1"}}]}}' ;;
*) exit 1 ;;
esac
`

func fluxIsRecognised(s *Shell) {
	s.Write("flux/flux", fluxStandIn)
	const launch = "PATH=$PWD/flux:$PATH tutti --launcher ssh --bind-to none -n 4 hostname"
	onHeadAlone := strings.Repeat("head\n", 4)
	s.Run(launch).Succeeds().Prints(onHeadAlone)

	s = s.With("FLUX_URI=local:///run/flux/local")
	s.Run(launch).Succeeds().PrintsLines("n1", "n1", "n2", "n2")
	s.Run("OWNER=500 " + launch).Succeeds().Prints(onHeadAlone)
	s.Run("tutti hostname").Exits(125).Says("cannot read the Flux allocation: cannot run flux", "--launcher local")
}

func aShellWithoutStdinIsSkipped(s *Shell) {
	const standIn = "#!/bin/sh\nexec ssh \"$@\" </dev/null >/dev/null\n"
	s.Write("pbs_tmrsh", standIn)
	s.Write("renamed", standIn)
	s.Write("nodes", "n1\nn2\n")
	s = s.With("PBS_NODEFILE=nodes")

	s.Run("HYDRA_LAUNCHER_EXEC=$PWD/renamed tutti -host n1 hostname").Exits(125).Mentions("cannot reach n1")
	for _, name := range []string{"I_MPI_HYDRA_BOOTSTRAP_EXEC", "HYDRA_LAUNCHER_EXEC", "OMPI_MCA_plm_rsh_agent"} {
		s.Run("%s=$PWD/pbs_tmrsh tutti hostname", name).Exits(0).PrintsLines("n1", "n2").
			Says(`on n\[1-2\], pbs_tmrsh was not used`)
	}
	s.Run("HYDRA_LAUNCHER_EXTRA_ARGS=-n tutti hostname").Exits(0).PrintsLines("n1", "n2").
		Says("ssh was run without the -n")
}

func blaunchIsPreferredIfItWorks(s *Shell) {
	const standIn = `#!/bin/bash
exec ssh "$1" "LSB_BIND_CPU_LIST=within CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-own} $2" %s
`
	s.Write("lsf/blaunch", fmt.Sprintf(standIn, ""))
	s.Write("textual/blaunch", fmt.Sprintf(standIn, `> >(stdbuf -o0 tr -d '\0')`))
	s = s.With("LSB_JOBID=1", "LSB_MCPU_HOSTS=n1 1 n2 1", "CUDA_VISIBLE_DEVICES=0")
	const show = `sh -c 'echo $(hostname) $LSB_BIND_CPU_LIST $CUDA_VISIBLE_DEVICES'`

	s.Run("LSF_BINDIR=$PWD/lsf tutti "+show).Succeeds().PrintsLines("n1 within own", "n2 within own")
	s.Run("LSF_BINDIR=$PWD/lsf tutti --launcher ssh "+show).Succeeds().PrintsLines("n1", "n2")
	s.Run("LSF_BINDIR=$PWD/textual tutti "+show).Exits(0).PrintsLines("n1", "n2").
		Says(`on n\[1-2\], tutti was started by ssh, outside the job, since blaunch failed: .* binary data`)
}

func ranksKeepToGrantedCores(s *Shell) {
	first, second := TwoCores(s.T)
	const show = `sh -c 'echo $(hostname) $(grep Cpus_allowed_list /proc/self/status | cut -f2)'`
	s = s.With("LSB_MCPU_HOSTS=n1 1 n2 1")
	s.Write("affinity", fmt.Sprintf("n1 %d\nn2 %d 0 1\n", second, first))

	for _, binding := range []string{"core", "none"} {
		s.Run("LSB_AFFINITY_HOSTFILE=affinity tutti --bind-to %s %s", binding, show).Succeeds().
			PrintsLines(fmt.Sprint("n1 ", second), fmt.Sprint("n2 ", first))
	}
	s.Run("tutti --bind-to core true").Exits(0).Says(`slots cover only part of n\[1-2\], and LSF has not said which`)
	s.Run("tutti --bind-to none true").Succeeds()
}
