package pbs

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestAgentsStartAsTasks(t *testing.T) {
	onOnePBS(t, map[string]func(PBS, *Shell){
		"Cray MPICH":           startsCrayMPICH,
		"each node's share":    ranksHaveTheirNodesShare,
		"accounting":           ranksAreAccounted,
		"MPI":                  mpiJobsRun,
		"pools and restarts":   poolsAndRestartsWork,
		"pbsdsh":               pbsdshServesAlone,
		"a script's node file": aScriptsNodeFileIsObeyed,
		"a stranger":           anUnconfirmedCallerIsRefused,
		"a missing binary":     aMissingBinaryIsNamed,
		"a closed port":        aClosedPortIsNamed,
		"deaths":               deathsAreNamedAndCleanedUp,
	})
}

// showShare also shows whether PBS has started the rank's agent. nproc would go by OMP_NUM_THREADS.
const showShare = `sh -c 'p=$$; while [ $p -gt 1 ] && [ $(cat /proc/$p/comm) != pbs_mom ]; do p=$(ps -o ppid= $p | tr -d " "); done
	[ $p -gt 1 ] && by=task || by=login
	echo $(hostname) $by $(env -u OMP_NUM_THREADS nproc) ${CUDA_VISIBLE_DEVICES-none} $OMP_NUM_THREADS $(umask)'`

var ownShares = []string{"n1 task 2 1 2 0022", "n1 task 2 1 2 0022", "n2 task 1 2 1 0022", "n3 task 1 3 1 0022"}

func ranksHaveTheirNodesShare(p PBS, _ *Shell) {
	job := p.Submit(uneven, "HYDRA_LAUNCHER_EXEC=pbs_tmrsh tutti --launcher pbs --fan-out 1 --bind-to none "+showShare)
	job.Wait().Succeeds().PrintsLines(ownShares...).
		Check(!strings.Contains(job.Read("log"), "tutti"), "nothing in the job's own file, not %q", job.Read("log"))

	const threads = `sh -c 'echo $OMP_NUM_THREADS'`
	p.Submit("1:ncpus=2+1:ncpus=1", "tutti %s; OMP_NUM_THREADS=3 tutti -q %[1]s", threads).Wait().
		Succeeds().PrintsLines("2", "1", "3", "3")

	// The control: without tasks nothing runs, and with ssh the other nodes' ranks are outside the job.
	overSSH := "tutti --launcher ssh --bind-to none " + showShare
	p.Submit(uneven, overSSH).Wait().Exits(125).Mentions("cannot reach n[23]")
	allowLogins(p)
	p.Submit(uneven, overSSH).Wait().Succeeds().Shows(`^n2 login \d+ none 2 `)
}

func expectCPUTime(p PBS, launch string) Result {
	const burn = `sh -c 'while [ $(cut -d" " -f14 /proc/$$/stat) -lt 110 ]; do i=0; while [ $((i += 1)) -lt 20000 ]; do :; done; done
		until [ -e release ]; do sleep 0.1; done'`
	job := p.Submit(even, "%s -host n2 %s", launch, burn)
	Await(p.S.T, "the rank's CPU time in the job's account", func() bool {
		return job.Read("status") != "" || regexp.MustCompile(`cput = [0:]*[1-9]`).MatchString(job.Describe())
	})
	touch(p.S.T, job.Dir+"/release")
	return job.Wait()
}

func ranksAreAccounted(p PBS, _ *Shell) { expectCPUTime(p, "tutti").Succeeds() }

func mpiJobsRun(p PBS, _ *Shell) {
	t := p.S.T
	p.S = p.S.With("OMP_NUM_THREADS=1")
	for _, library := range []Library{OpenMPI5, MPICH5} {
		p.Submit(uneven, "tutti %s hello", library.Program(t)).Wait().Succeeds().PrintsLines(Hellos(4)...)
	}

	// The spawn needs nodes that have no agent yet.
	p.Submit(even, "tutti -n 1 %s spawn %[1]s 2 child", OpenMPI5.Build(t, "dynamic")).Wait().
		Succeeds().Shows("^parent has 2 children$").Shows(" n3 ")
}

func poolsAndRestartsWork(p PBS, _ *Shell) {
	p.Submit(uneven, "tutti pool tutti -host n2,n3 "+showShare).Wait().
		Succeeds().PrintsLines(ownShares[2:]...)

	const failsOnce = `sh -c '[ $TUTTI_RANK != 2 ] || [ -e failed ] || { : >failed; exit 3; }; [ $TUTTI_RANK != 2 ] || hostname'`
	p.Submit(even, "tutti --max-restarts 1 "+failsOnce).Wait().Exits(0).Prints("n3\n").Mentions("rank 2 on n3")
}

// Torque has no pbs_tmrsh, and its commands are on PATH.
const asTorque = "mkdir torque; ln -s $BIN/pbsdsh torque; PATH=$PWD/torque:$PATH; export PBS_EXEC=/absent; "

func pbsdshServesAlone(p PBS, _ *Shell) {
	p.Submit(uneven, asTorque+"tutti -v --fan-out 1 --bind-to none "+showShare).Wait().
		Exits(0).PrintsLines(ownShares...).Mentions("running .*pbsdsh -n 2 ")
}

func aScriptsNodeFileIsObeyed(p PBS, _ *Shell) {
	p.Submit(uneven, `printf 'n3\nn2\n' >mine; PBS_NODEFILE=mine tutti sh -c 'echo $TUTTI_RANK $(hostname)'`).Wait().
		Succeeds().PrintsLines("0 n3", "1 n2")
}

// The stranger has all that any user of a node can read, and calls before the agent.
func anUnconfirmedCallerIsRefused(p PBS, root *Shell) {
	p.S.Write("slow/pbs_tmrsh", `#!/bin/sh
echo "$*" >>words
[ -e script.sh ] || { printf %s "$4" >script.part; mv script.part script.sh; until [ -e go ]; do sleep 0.05; done; }
exec $BIN/pbs_tmrsh "$@"
`)
	job := p.Submit(even, "echo $PBS_JOBCOOKIE >cookie; PATH=$PWD/../slow:$PATH tutti -host n2 sh -c 'echo $(id -un) $(hostname)'")
	awaitText(p, job, "script.sh", "--internal-keeper", 1)

	const unanswered = 123
	for _, stranger := range []*Shell{root.On("n2"), root.AsTesterOn("n3")} {
		stranger.Run("sh %s/script.sh", job.Dir).Exits(unanswered)
	}
	touch(p.S.T, job.Dir+"/go")

	result := job.Wait().Succeeds().Prints("tester n2\n")
	words := job.Read("words")
	result.Check(strings.Count(words, "--internal-confirm") == 3, "a question about each caller in %s", words).
		Check(!strings.Contains(words, strings.TrimSpace(job.Read("cookie"))), "no cookie in %s", words)
}

func aMissingBinaryIsNamed(p PBS, _ *Shell) {
	const ownCopy = "cp $(which tutti) $TMPDIR; TUTTI_NODE_TIMEOUT=1000 $TMPDIR/tutti"
	const missing = "this tutti is not there as /run/tmp/pbs.*/tutti"
	for way, setting := range map[string]string{"pbs_tmrsh": "", "pbsdsh": asTorque} {
		p.Submit(even, setting+ownCopy+" -host n2 true").Wait().Exits(125).
			Mentions(fmt.Sprintf("cannot start tutti on n2 through %s: %s", way, missing)).
			Mentions("ssh failed too: .*denied")
	}

	// ssh can send the binary, and pbs_attach then takes the login into the job.
	allowLogins(p)
	expectCPUTime(p, ownCopy).Exits(0).Says("on n2, tutti was started by ssh, since pbs_tmrsh failed: " + missing)
	p.Submit(even, ownCopy+" --fan-out 1 hostname").Wait().Exits(0).PrintsLines("n1", "n2", "n3").
		Says(`on n\[2-3\], tutti was started by ssh`)
}

func aClosedPortIsNamed(p PBS, root *Shell) {
	defer root.Drop("n1", "tcp dport 40000")()
	p.Submit(even, "tutti --port-range 40001-40001 hostname").Wait().Succeeds().PrintsLines("n1", "n2", "n3")

	root.On("n1").Run("nft insert rule inet cut in tcp dport 40000 reject with tcp reset").Succeeds()
	p.Submit(even, "tutti --port-range 40000-40000 -host n2 true").Wait().Exits(125).
		Mentions("cannot start tutti on n2 through pbs_tmrsh: the agent cannot connect to port 40000 of n1")
}

// The job outlives each launch, or PBS would remove what that has left.
func deathsAreNamedAndCleanedUp(p PBS, root *Shell) {
	t := p.S.T
	for _, c := range []struct {
		// above is 1 for the agent, and 2 for its keeper.
		above   int
		signal  syscall.Signal
		flags   string
		verdict string
	}{
		{1, syscall.SIGKILL, "", "lost n2: tutti's agent was killed by SIGKILL"},
		{2, syscall.SIGKILL, "", "lost n2: tutti's keeper "},
		{1, syscall.SIGSTOP, "--node-timeout 4", "lost n2: no answer"},
	} {
		job := p.Submit(even, `tutti %s -host n2 sh -c 'echo $$ up; exec sleep 1000'; echo status $?
			until [ -e release ]; do sleep 0.1; done`, c.flags)
		awaitText(p, job, "out", "up\n", 1)
		rank := Number(t, strings.Fields(job.Read("out"))[0])
		victim := rank
		for range c.above {
			victim = ParentOf(t, victim)
		}
		Must(t, syscall.Kill(victim, c.signal))

		awaitText(p, job, "out", "status", 1)
		Await(t, "n2 to be clean", func() bool {
			return root.On("n2").Run("ls -d /proc/%d /dev/shm/* /run/tmp/pbs.*/*", rank).Stdout == ""
		})
		touch(t, job.Dir+"/release")
		job.Wait().Shows("^status 125$").Mentions(c.verdict)
	}
}
