package test

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tutti/internal/signals/echo"
)

// slurmEvent is a reason for Slurm to signal a job.
type slurmEvent struct {
	name string
	// options are sbatch's, and command has Slurm act on the job $id.
	options, command string
	// signal is what ranks under srun must get, or the comparison would be empty.
	signal syscall.Signal
	// verdict is tutti's, if the event ends the job.
	verdict string
	// toScript means that only the script's own process is signalled.
	toScript bool
	// repeated means that Slurm sends SIGTERM twice, though the kernel may merge the two.
	repeated bool
}

// preempt takes n3 and n4 from the jobs in the lower partitions.
const preempt = `[ "$(squeue -h -p high)" ] || sbatch -Q -p high -N2 --exclusive -o /dev/null --wrap true`

// The controller looks at the clock twice a minute, so these run beside the others.
var timedEvents = []slurmEvent{
	{name: "sbatch --signal", options: "-p timed -t 60 --signal=USR1@1200", signal: syscall.SIGUSR1,
		command: "scontrol update job=$id TimeLimit=20"},
	{name: "the time limit", options: "-p timed -t 10", signal: syscall.SIGTERM, repeated: true,
		command: "scontrol update job=$id EndTime=now+1", verdict: "the Slurm job reached its time limit"},
}

var promptEvents = []slurmEvent{
	{name: "scancel", command: "scancel $id", signal: syscall.SIGTERM,
		verdict: "the Slurm job or its step was cancelled"},
	{name: "scancel -s TERM", command: "scancel -s TERM $id", signal: syscall.SIGTERM,
		verdict: "Slurm sent SIGTERM to the job"},
	{name: "scancel -s", command: "for s in URG 40 USR1; do scancel -s $s $id; done", signal: syscall.SIGUSR1},
	{name: "scancel --full", command: "scancel --full -s USR1 $id", signal: syscall.SIGUSR1},
	{name: "scancel --batch", command: "scancel --batch -s USR1 $id", signal: syscall.SIGUSR1, toScript: true},
	{name: "preemption with GraceTime", options: "-p graced", command: preempt, signal: syscall.SIGTERM,
		verdict: "the Slurm job was preempted"},
	{name: "preemption", options: "-p low", command: preempt, signal: syscall.SIGTERM, repeated: true,
		verdict: "the Slurm job was preempted"},
}

const preemptingCluster = `TESTCLUSTER_CONF=PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=1200
PartitionName=safe Nodes=n[1-2] PreemptMode=off Default=YES
PartitionName=timed Nodes=n[5-6] PreemptMode=off
PartitionName=low Nodes=n[3-4] PriorityTier=1
PartitionName=graced Nodes=n[3-4] PriorityTier=1 GraceTime=600
PartitionName=high Nodes=n[3-4] PriorityTier=2`

// comparison is one event, in a job for each way of starting the program.
type comparison struct {
	slurmEvent
	s    *shell
	jobs map[string]tallied
}

func compareStarts(s *shell, event slurmEvent) comparison {
	s.t.Helper()
	forms := []string{plainSrun, inScript, execTutti, underSrun, inPool}
	if event.toScript {
		forms = append(forms, execSrun)
	}

	c := comparison{event, s, map[string]tallied{}}
	for _, form := range forms {
		c.jobs[form] = s.submit(event.options, form+" "+tallyProgram(s.t))
	}
	for _, form := range forms {
		c.jobs[form].awaitNote("ready")
	}
	for _, form := range forms {
		s.run("id=%s; %s", c.jobs[form].id, event.command).succeeds()
	}
	return c
}

// reference is the way of using srun that matches a way of using tutti.
func (c comparison) reference(form string) string {
	if c.toScript && form == execTutti {
		return execSrun
	}
	return plainSrun
}

func (c comparison) awaitSignals() {
	for form, j := range c.jobs {
		if !c.toScript || strings.HasPrefix(form, "exec") {
			j.awaitNote(strconv.Itoa(int(c.signal)))
		}
	}
}

// count returns the signals of each rank in no order. Slurm's own second SIGTERM is left out where it comes straight
// from Slurm, as it does to all ranks under some trackers.
func (c comparison) count(form string, direct bool) (byRank [talliedRanks]string) {
	for rank, notes := range c.jobs[form].notes() {
		signals := strings.Fields(notes)
		slices.Sort(signals)
		byRank[rank] = strings.Join(signals, " ")
		if c.repeated && direct {
			byRank[rank] = strings.Replace(byRank[rank], "SIGTERM SIGTERM", "SIGTERM", 1)
		}
	}
	return byRank
}

func (c comparison) check(tracker string) {
	t := c.s.t
	t.Helper()
	c.awaitSignals()
	time.Sleep(echo.Window) // a second copy would come within this time

	for _, form := range []string{inScript, execTutti, underSrun, inPool} {
		direct := tracker == "linuxproc" || tracker == "pgid" && form == underSrun
		got, want := c.count(form, direct), c.count(c.reference(form), true)
		if got != want {
			t.Errorf("%s, %s: the ranks got %q, and under srun %q", c.name, form, got, want)
		}
	}

	c.s.run("scancel -p high").succeeds()
	for _, j := range c.jobs {
		j.release()
	}
	for form, j := range c.jobs {
		r := j.finish()
		switch {
		case form == plainSrun || form == execSrun:
		case c.verdict == "":
			r.says()
		case form == execTutti:
			r.says("^"+c.verdict+"$", "^every rank then ended with status 0")
		}
	}
}

func TestRanksGetSlurmsSignalsAsUnderSrun(t *testing.T) {
	t.Parallel()
	// These mostly wait, so together they take the place of one parallel test.
	var trackers sync.WaitGroup
	for _, tracker := range []string{"cgroup", "linuxproc", "pgid"} {
		trackers.Go(func() { t.Run(tracker, func(t *testing.T) { compareSignals(t, tracker, installedSlurm) }) })
	}
	trackers.Go(func() { t.Run("current", func(t *testing.T) { compareSignals(t, "cgroup", currentSlurm) }) })
	trackers.Wait()
}

func compareSignals(t *testing.T, tracker, release string) {
	settings := []string{release, "TESTCLUSTER_CPUS=64", preemptingCluster}
	if tracker != "cgroup" { // the default, where the kernel allows it
		settings = append(settings, "TESTCLUSTER_TRACKER="+tracker)
	}
	s := newCluster(t, 6, settings...)
	if !strings.Contains(s.run("scontrol show config").stdout, "proctrack/"+tracker) {
		t.Skip("this kernel offers no cgroup that Slurm can use here")
	}

	var timed []comparison
	for _, event := range timedEvents {
		timed = append(timed, compareStarts(s, event))
	}
	for _, event := range promptEvents {
		compareStarts(s, event).check(tracker)
	}
	checkPoolsCommand(s)
	for _, c := range timed {
		c.check(tracker)
	}
}

// checkPoolsCommand uses signals of which the kernel does not merge two.
func checkPoolsCommand(s *shell) {
	j := s.submit("", "echo $$ >pid; exec tutti pool "+tallyProgram(s.t))
	noted := func(note string) func() bool {
		return func() bool { return strings.Contains(j.read("tally"), note) }
	}
	await(s.t, "the pool's command", noted("ready"))
	await(s.t, "the pool's witness", func() bool {
		return s.run("pgrep -x witness -P $(cat %s/pid)", j.dir).status == 0
	})

	s.run("scancel --full -s 40 %s && scancel --batch -s 41 %[1]s", j.id).succeeds()
	await(s.t, "the last signal", noted("41"))
	j.finish()
	got := j.read("tally")
	if got != "0 ready\n0 40\n0 41\n" {
		s.t.Errorf("the pool's command noted %q", got)
	}
}

func TestSlurmDecidesHowLongRanksHaveToEnd(t *testing.T) {
	t.Parallel()
	s, program := newCluster(t, 2, "TESTCLUSTER_CPUS=32", "TESTCLUSTER_CONF=KillWait=100"), tallyProgram(t)
	submit := func(form, arguments string) tallied { return s.submit("", form+" "+arguments) }
	s.write("jobs", "-n 4 "+program+" 25\n")
	patient := []tallied{
		submit(inScript, program+" 25"), submit(execTutti, program+" 25"), submit(underSrun, program+" 25"),
		submit(inPool, program+" 25"), submit("exec tutti pool", "sh -c 'tutti "+program+" 25; true'"),
		submit("exec tutti pool", "--jobs ../jobs --log log"),
	}
	hasty := []tallied{
		submit(inScript, "--grace 1 "+program+" 1000"), submit(execTutti, "--grace 1 "+program+" 1000"),
		submit(inPool, "--grace 1 "+program+" 1000"), submit("tutti pool --grace 1 tutti", program+" 1000"),
	}
	warned, forwarded := submit(inScript, "--report report "+program+" 11"), submit(inScript, "--forward-signals TERM "+program+" 11")
	for _, j := range slices.Concat(patient, hasty, []tallied{warned, forwarded}) {
		j.awaitNote("ready")
	}

	s.run("scancel -s TERM %s %s", warned.id, forwarded.id).succeeds()
	for _, j := range slices.Concat(patient, hasty) {
		s.run("scancel %s", j.id).succeeds()
	}
	for _, j := range slices.Concat(patient, []tallied{warned, forwarded}) {
		j.awaitNote("saved")
	}

	for _, j := range hasty {
		s.run("squeue -h -j %s", j.id).prints("")
	}
	patient[4].finish().shows("^1 s to go$").mentions("was cancelled$")
	patient[5].finish().shows("^1 s to go$").mentions("was cancelled$")
	hasty[1].finish().says("was cancelled$", "^killed 4 ranks")
	patient[0].finish().exits(-1)
	forwarded.finish().exits(0).says()
	warned.finish().exits(143).says("^Slurm sent SIGTERM to the job$", "^every rank then ended with status 0")
	s.run("cat %s/report", warned.dir).shows(`"slurm": ?"signal"`)
}

func TestAFailedNodeAndARequeueAreNamed(t *testing.T) { forReleases(t, aFailedNodeAndARequeueAreNamed) }

func aFailedNodeAndARequeueAreNamed(t *testing.T, release string) {
	s, program := newCluster(t, 3, release), tallyProgram(t)

	requeued := s.submit("--requeue --open-mode=append -w n[1-2]", execTutti+" "+program+" 0")
	requeued.awaitNote("ready")
	s.run("scontrol requeue %s", requeued.id).succeeds()
	await(t, "the verdict", func() bool { return strings.Count(requeued.read("err"), "tutti: ") == 2 })
	s.run("scancel %s", requeued.id).succeeds()
	requeued.finish().says("^the Slurm job was requeued$", "^every rank")

	failed := s.submit("-w n[1-2]", execTutti+" "+program+" 0")
	failed.awaitNote("ready")
	s.run("scontrol update nodename=n2 state=down reason=test").succeeds()
	failed.finish().mentions("^tutti: .*because a node failed$")
}
