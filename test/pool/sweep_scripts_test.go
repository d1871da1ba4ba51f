package pool

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

const twoCores = "--topology 'core:2 pu:1'"

func TestScriptsWhoseLaunchesNeedTheWholePoolAllFinish(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=")
	const line = "export X=x && mpirun -n 2 sh -c 'echo $TUTTI_JOB_LINE $TUTTI_RANK $X $TUTTI_POOL' | sort\n"
	s.Write("jobs", strings.Repeat(line, 8))

	var want []string
	for number := 1; number <= 8; number++ {
		want = append(want, fmt.Sprint(number, " 0 x"), fmt.Sprint(number, " 1 x"))
	}
	s.Run("tutti pool -q %s --jobs jobs", twoCores).Succeeds().PrintsLines(want...)
}

func TestAScriptIsNoRank(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", `env | grep -E '^(TUTTI_RANK|PMI|OMPI_COMM)'; true
test -p /dev/stdout && ls -l /proc/$$/fd | grep -c socket; true
true; tutti echo one; mpiexec.hydra -n 0 echo all
`)
	s.Run("tutti pool -q %s --jobs jobs", twoCores).Succeeds().PrintsLines("0", "one", "all", "all")
}

func TestAScriptRunsMPIProgramsWithAndWithoutALauncher(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		var lines string
		var want []string
		for _, library := range []Library{OpenMPI4, MPICH5} {
			lines += fmt.Sprintf("%[1]s hello && %[1]s hello && mpirun -n 4 %[1]s hello\n", library.Program(t))
			want = slices.Concat(want, Hellos(1), Hellos(1), Hellos(4))
		}
		s.Write("jobs", lines)
		s.With("TUTTI_OVERSUBSCRIBE=").Run(via.Pool(2) + " -q --jobs jobs --log log").Succeeds().PrintsLines(want...)
		s.Run(`grep -c '"ranks":4,"cores":4,' log`).Prints("2\n")
	})
}

func TestAScriptFailsWithTheCauseOfItsLaunch(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=")
	s.Write("jobs", `true && tutti -n 2 sh -c 'test $TUTTI_RANK = 0 || kill -SEGV $$' 2>err
true; tutti false 2>err; tutti true; exit 1
true; kill -ABRT $$
true; tutti -n 3 true 2>err
true; tutti sh -c 'sleep 0.2; exit 5' 2>err &
`)
	s.Run("tutti pool %s --jobs jobs --log log", twoCores).Exits(1).
		Mentions(`jobs:2: the script on \S+ exited with status 1`)
	s.Run("cat log").
		Shows(`"line":1,.*"status":139,.*"kind":"signal","message":"rank 1 on \S+ was killed by SIGSEGV`).
		Shows(`"line":2,.*"status":1,.*"kind":"exit","message":"the script on \S+ exited with status 1"`).
		Shows(`"line":3,.*"status":134,.*"kind":"signal","message":"the script on \S+ was killed by SIGABRT"`).
		Shows(`"line":4,.*"status":125,.*"kind":"no-slots"`).
		Shows(`"line":5,.*"status":5,.*"kind":"exit","message":"rank 0 on \S+ exited with status 5`)
}

func TestWhatAScriptLeavesIsFinishedOrFailsIt(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", `(sleep 0.2; tutti sh -c 'sleep 1.5; touch late') &
true; setsid tutti touch detached &
true; sleep 1000 &
true; tutti sh -c 'touch up; exec sleep 1000' & until test -e up; do sleep 0.05; done; exit 7
`)
	s.Run("tutti pool %s --grace 1 --jobs jobs --log log", fourCores).Exits(1)
	s.Run("ls late detached; cat log").Succeeds().
		Shows(`"line":1,.*"status":0,`).Shows(`"line":2,.*"status":0,`).
		Shows(`"line":3,.*"status":125,.*killed sleep on`).Shows(`"line":4,.*"status":7,`)
}

// timeout(1) takes the second launcher out of the script's process group.
const countingScript = "trap : USR1; tutti -n 2 %[1]s & timeout 1000 tutti -n 2 %[1]s; wait; wait\n"

func TestTheRanksOfAScriptGetThePoolsSignalsOnce(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", fmt.Sprintf(countingScript, CountingProgram(t)))
	sweep := s.Start("exec tutti pool %s --grace 1000 --jobs jobs", fourCores)
	j := CountingJob{S: s, Dir: s.Dir}
	j.AwaitNote("ready")

	sweep.Signal(syscall.SIGUSR1)
	j.AwaitNote("10")
	sweep.Signal(syscall.SIGTERM)
	j.AwaitNote("15")
	j.Release()
	sweep.Wait().Exits(143)
	s.Run("cut -d' ' -f2 tally | sort | uniq -c | tr -s ' '").PrintsLines(" 4 10", " 4 15", " 4 ready")
}

// The kernel merges no two of the signals 40 and 41. The launcher takes the first from any sender, and not the second.
func TestTheRanksOfAScriptGetEachOfSlurmsSignalsOnce(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("jobs", fmt.Sprintf("true; trap : USR1 USR2 40 41; tutti -n 4 %s\n", CountingProgram(t)))
	j := s.Submit("", "exec tutti pool --forward-signals 40 --jobs ../jobs")
	j.AwaitNote("ready")

	s.Run("scancel -s 40 %[1]s; scancel -s USR1 %[1]s", j.ID).Succeeds()
	j.AwaitNote("40")
	s.Run("scancel --batch -s USR2 %[1]s; scancel --batch -s 41 %[1]s", j.ID).Succeeds()
	j.AwaitNote("41")
	j.AwaitNote("12")
	j.Finish()
	s.Run("cut -d' ' -f2 %s/tally | sort | uniq -c | tr -s ' '", j.Dir).
		PrintsLines(" 4 10", " 4 12", " 4 40", " 4 41", " 4 ready")
}

func TestTheRanksOfAScriptKeepTheirTimeAndOutputWhenSlurmEndsThePool(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("jobs", fmt.Sprintf("true; tutti -n 4 %s 1 | cat\n", CountingProgram(t)))
	for _, start := range []string{"exec tutti", "tutti"} {
		s.AwaitIdleNodes()
		j := s.Submit("", start+" pool --jobs ../jobs")
		j.AwaitNote("ready")

		s.Run("scancel %s", j.ID).Succeeds()
		j.AwaitNote("saved")
		j.Finish().Mentions("jobs:1: the Slurm job or its step was cancelled").
			PrintsLines(slices.Repeat([]string{"1 s to go"}, 4)...)
		s.Run("grep -c ' 15$' %s/tally", j.Dir).Prints("4\n")
	}
}

func TestCtrlZStopsTheLaunchesOfAScript(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("app", "#!/bin/sh\necho pid $$.\nread word <go\n")
	s.Write("jobs", "true; tutti ./app; echo next\n")
	screen := s.Terminal()
	screen.Press("mkfifo go; tutti pool --jobs jobs\n")
	ranks := screen.AwaitOutput(`pid (\d+)\.`, 1)

	screen.Press("\x1a")
	screen.AwaitOutput(`Stopped +tutti`, 1)
	s.AwaitStopped(ranks)
	screen.Press("fg; echo status $?\n")
	s.Run("echo >go").Succeeds()
	screen.AwaitOutput(`(?s)next.*status 0`, 1)
}

func TestAScriptsTimeLimitEndsItsLaunchesBeforeItsRetry(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("app", `#!/bin/sh
trap 'sleep 0.3; echo end $TUTTI_JOB_ATTEMPT >>order; exit' TERM
echo start $TUTTI_JOB_ATTEMPT >>order
test $TUTTI_JOB_ATTEMPT = 2 || { sleep 1000 & wait; }
`)
	s.Write("jobs", "true; trap : TERM; tutti --timeout 1000 ./app; tutti touch next$TUTTI_JOB_ATTEMPT\n")
	s.Run("tutti pool %s --timeout 3 --retries 1 --jobs jobs --log log", twoCores).Exits(0).
		Mentions("time limit of 3s").Mentions(`at the time limit:\n +rank 0: started`)
	s.Run("cat order; ls next*").Prints("start 1\nend 1\nstart 2\nnext2\n")
}

func TestTheLaunchesOfAScriptEndWithItsNodeAndWithItsPool(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("app", "#!/bin/sh\necho rank $$.\nexec sleep 1000\n")
	s.Write("jobs", `true; echo supervisor $PPID.; tutti -host n2 ./app; true`+"\n")
	sweep := s.Start("exec tutti pool -host n1:1,n2:1 --jobs jobs --retries 1")
	supervisor := Number(t, sweep.AwaitOutput(`supervisor (\d+)\.`, 1)[0][1])
	first := sweep.AwaitOutput(`rank (\d+)\.`, 1)[0][1]

	daemon := ParentOf(t, ParentOf(t, ParentOf(t, supervisor)))
	Must(t, syscall.Kill(daemon, syscall.SIGKILL))
	sweep.AwaitOutput(`rank (\d+)\.`, 2)
	s.Run("test ! -e /proc/%s", first).Succeeds()

	sweep.Signal(syscall.SIGKILL)
	sweep.Wait()
	s.AwaitNothingLeft()
}

func TestAScriptIsNotRetriedWhileItsLaunchMayRunOnANodeThatIsCutOff(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("app", `#!/bin/sh
exec 9>lock$TUTTI_RANK; flock -n 9 || exit 9
test $TUTTI_JOB_ATTEMPT = 2 || { echo up; exec sleep 1000; }
`)
	// The first attempt's launcher is killed, and so cannot wait for the node itself.
	s.Write("jobs", `-host n1 --script test $TUTTI_JOB_ATTEMPT = 2 && exec ./second; `+
		`tutti -n 1 -host n2 ./app & read word <cut; kill -KILL $!; exit 1`+"\n")
	s.Write("second", "#!/bin/sh\nTUTTI_RANK=0 exec ./app\n")
	s.Run("mkfifo cut")
	sweep := s.Start("exec tutti pool -host n1:1,n2:1 --node-timeout 2 --jobs jobs --retries 1")
	sweep.AwaitOutput("up", 1)

	restore := s.Drop("n2", "")
	s.Run("echo >cut")
	sweep.Wait().Exits(0).Mentions("before any retry, until the ranks on n2")
	restore()
}

func TestAScriptAndItsLaunchesSeeTheirOwnGPUs(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const show = `sh -c 'echo $0 $CUDA_VISIBLE_DEVICES'`
	s.Write("jobs", fmt.Sprintf("true; %[1]s before; tutti -n 2 %[1]s rank; %[1]s after\n", show))
	s.Run("tutti pool -q %s --gpus-per-rank 1 --jobs jobs", s.WithGPUs()).Succeeds().
		PrintsLines("before 0", "rank 0", "rank 1", "after 0")
}

func TestAScriptMovesToTheCoreThatItGetsBack(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=")
	first, second := s.OnTwoCores()
	s.Write("jobs", `true; read word <go
cpus() { grep Cpus_allowed_list /proc/$$/status | cut -f2; }; own=$(cpus); echo $own; echo >go; `+
		`while test $(cpus) = $own; do tutti true; done; cpus
`)
	s.Run("mkfifo go; tutti pool -q --jobs jobs").Succeeds().Prints(fmt.Sprintf("%d\n%d\n", second, first))
}

func TestAScriptCanUseSlurmAndSSH(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3)
	s.Write("batch", "#!/bin/sh\ntutti -n 1 hostname >out 2>&1; echo $? >status\n")
	s.Write("jobs", "test -z $SLURM_STEPID && srun -N2 -n2 hostname && ssh n3 hostname && "+
		"sbatch -Q -w n3 -N1 -n1 -o /dev/null batch\n")
	s.Run("mkfifo status")
	s.Run(Salloc.Pool(2)+" -q --jobs jobs").Succeeds().PrintsLines("n1", "n2", "n3")
	s.Run("cat status out").Prints("0\nn3\n")
}

func TestThePoolShowsWhyAScriptsLaunchFailedWhenItsOutputGoesToAFolder(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", "true && tutti sh -c 'test $TUTTI_JOB_ATTEMPT = 2 || kill -SEGV $$'\n")
	s.Run("tutti pool --jobs jobs --results out --retries 1").Exits(0).
		Mentions(`jobs:1: rank 0 on \S+ was killed by SIGSEGV`)
}
