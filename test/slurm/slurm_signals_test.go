package slurm

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tutti/internal/signals"
	. "tutti/test/harness"
)

var allEvents = flag.Bool("all-events", false, "compare every event's signals under every tracker")

// slurmEvent is a reason for Slurm to signal a job.
type slurmEvent struct {
	name string
	// options are sbatch's, and command has Slurm act on the job $id.
	options, command string
	// signal is what ranks under srun must get, or the comparison would be empty.
	signal syscall.Signal
	// verdict is tutti's, if the event ends the job.
	verdict string
	// timed means that the controller acts when it next looks at the clock, which it does twice a minute.
	timed bool
	// toScript means that only the script's own process is signalled.
	toScript bool
	// repeated means that Slurm sends SIGTERM twice, though the kernel may merge the two.
	repeated bool
}

// preempt takes n3 and n4 from the jobs in the lower partitions.
const preempt = `[ "$(squeue -h -p high)" ] || sbatch -Q -p high -N2 --exclusive -o /dev/null --wrap true`

var slurmEvents = []slurmEvent{
	{name: "sbatch --signal", options: "-p timed -t 60 --signal=USR1@1200", signal: syscall.SIGUSR1, timed: true,
		command: "scontrol update job=$id TimeLimit=20"},
	{name: "the time limit", options: "-p timed -t 10", signal: syscall.SIGTERM, repeated: true, timed: true,
		command: "scontrol update job=$id EndTime=now+1", verdict: "the Slurm job reached its time limit"},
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
	s    *Shell
	jobs map[string]CountingJob
}

func compareStarts(s *Shell, event slurmEvent) comparison {
	s.T.Helper()
	forms := []string{PlainSrun, InScript, ExecTutti, UnderSrun, InPool}
	if event.toScript {
		forms = append(forms, ExecSrun)
	}

	c := comparison{event, s, map[string]CountingJob{}}
	for _, form := range forms {
		c.jobs[form] = s.Submit(event.options, form+" "+CountingProgram(s.T))
	}
	for _, form := range forms {
		c.jobs[form].AwaitNote("ready")
	}
	for _, form := range forms {
		s.Run("id=%s; %s", c.jobs[form].ID, event.command).Succeeds()
	}
	return c
}

// reference is the way of using srun that matches a way of using tutti.
func (c comparison) reference(form string) string {
	if c.toScript && form == ExecTutti {
		return ExecSrun
	}
	return PlainSrun
}

func (c comparison) awaitSignals() {
	for form, j := range c.jobs {
		if !c.toScript || strings.HasPrefix(form, "exec") {
			j.AwaitNote(strconv.Itoa(int(c.signal)))
		}
	}
}

// count returns the signals of each rank in no order. Slurm's own second SIGTERM is left out where it comes straight
// from Slurm, as it does to all ranks under some trackers.
func (c comparison) count(form string, direct bool) (byRank [CountingRanks]string) {
	for rank, notes := range c.jobs[form].Notes() {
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
	t := c.s.T
	t.Helper()
	c.awaitSignals()
	time.Sleep(signals.Window) // a second copy would come within this time

	for _, form := range []string{InScript, ExecTutti, UnderSrun, InPool} {
		direct := tracker == "linuxproc" || tracker == "pgid" && form == UnderSrun
		got, want := c.count(form, direct), c.count(c.reference(form), true)
		if got != want {
			t.Errorf("%s, %s: the ranks got %q, and under srun %q", c.name, form, got, want)
		}
	}

	c.s.Run("scancel -p high").Succeeds()
	for _, j := range c.jobs {
		j.Release()
	}
	for form, j := range c.jobs {
		r := j.Finish()
		switch {
		case form == PlainSrun || form == ExecSrun:
		case c.verdict == "":
			r.Says()
		case form == ExecTutti:
			r.Says("^"+c.verdict+"$", "^every rank then ended with status 0")
		}
	}
}

func TestRanksGetSlurmsSignalsAsUnderSrun(t *testing.T) {
	t.Parallel()
	// These mostly wait, so together they take the place of one parallel test.
	var clusters sync.WaitGroup
	compare := func(name, tracker, release string, events []slurmEvent) {
		clusters.Go(func() { t.Run(name, func(t *testing.T) { compareSignals(t, tracker, release, events) }) })
	}

	compare("current", "cgroup", CurrentSlurm, slurmEvents)
	trackers := []string{"cgroup", "linuxproc", "pgid"}
	for i, events := range dealEvents(len(trackers)) {
		compare(trackers[i], trackers[i], InstalledSlurm, events)
	}
	clusters.Wait()
}

// dealEvents gives each event to one of some trackers, by the seed, or else to them all.
func dealEvents(trackers int) [][]slurmEvent {
	if *allEvents {
		return slices.Repeat([][]slurmEvent{slurmEvents}, trackers)
	}

	dealt := make([][]slurmEvent, trackers)
	for event, place := range rand.New(rand.NewPCG(*Seed, 0)).Perm(len(slurmEvents)) {
		dealt[place%trackers] = append(dealt[place%trackers], slurmEvents[event])
	}
	return dealt
}

func compareSignals(t *testing.T, tracker, release string, events []slurmEvent) {
	settings := []string{release, "TESTCLUSTER_CPUS=64", preemptingCluster}
	if tracker != "cgroup" { // the default, where the kernel allows it
		settings = append(settings, "TESTCLUSTER_TRACKER="+tracker)
	}
	s := NewCluster(t, 6, settings...)
	if !strings.Contains(s.Run("scontrol show config").Stdout, "proctrack/"+tracker) {
		t.Skip("this kernel offers no cgroup that Slurm can use here")
	}

	// The timed events come first, and are checked last, so that they run beside the others.
	var timed []comparison
	for _, event := range events {
		c := compareStarts(s, event)
		if event.timed {
			timed = append(timed, c)
		} else {
			c.check(tracker)
		}
	}
	checkPoolsCommand(s)
	for _, c := range timed {
		c.check(tracker)
	}
}

// checkPoolsCommand uses signals of which the kernel does not merge two.
func checkPoolsCommand(s *Shell) {
	j := s.Submit("", "echo $$ >pid; exec tutti pool "+CountingProgram(s.T))
	noted := func(note string) func() bool {
		return func() bool { return strings.Contains(j.Read("tally"), note) }
	}
	Await(s.T, "the pool's command", noted("ready"))
	Await(s.T, "the pool's witness", func() bool {
		return s.Run("pgrep -x witness -P $(cat %s/pid)", j.Dir).Status == 0
	})

	s.Run("scancel --full -s 40 %s && scancel --batch -s 41 %[1]s", j.ID).Succeeds()
	Await(s.T, "the last signal", noted("41"))
	j.Finish()
	got := j.Read("tally")
	if got != "0 ready\n0 40\n0 41\n" {
		s.T.Errorf("the pool's command noted %q", got)
	}
}

func TestSlurmDecidesHowLongRanksHaveToEnd(t *testing.T) {
	t.Parallel()
	s, program := NewCluster(t, 2, "TESTCLUSTER_CPUS=32", "TESTCLUSTER_CONF=KillWait=100"), CountingProgram(t)
	submit := func(form, arguments string) CountingJob { return s.Submit("", form+" "+arguments) }
	s.Write("jobs", "-n 4 "+program+" 25\n")
	patient := []CountingJob{
		submit(InScript, program+" 25"), submit(ExecTutti, program+" 25"), submit(UnderSrun, program+" 25"),
		submit(InPool, program+" 25"), submit("exec tutti pool", "sh -c 'tutti "+program+" 25; true'"),
		submit("exec tutti pool", "--jobs ../jobs --log log"),
	}
	hasty := []CountingJob{
		submit(InScript, "--grace 1 "+program+" 1000"), submit(ExecTutti, "--grace 1 "+program+" 1000"),
		submit(InPool, "--grace 1 "+program+" 1000"), submit("tutti pool --grace 1 tutti", program+" 1000"),
	}
	warned, forwarded := submit(InScript, "--report report "+program+" 11"), submit(InScript, "--forward-signals TERM "+program+" 11")
	for _, j := range slices.Concat(patient, hasty, []CountingJob{warned, forwarded}) {
		j.AwaitNote("ready")
	}

	s.Run("scancel -s TERM %s %s", warned.ID, forwarded.ID).Succeeds()
	for _, j := range slices.Concat(patient, hasty) {
		s.Run("scancel %s", j.ID).Succeeds()
	}
	for _, j := range slices.Concat(patient, []CountingJob{warned, forwarded}) {
		j.AwaitNote("saved")
	}

	for _, j := range hasty {
		s.Run("squeue -h -j %s", j.ID).Prints("")
	}
	patient[4].Finish().Shows("^1 s to go$").Mentions("was cancelled$")
	patient[5].Finish().Shows("^1 s to go$").Mentions("was cancelled$")
	hasty[1].Finish().Says("was cancelled$", "^killed 4 ranks")
	patient[0].Finish().Exits(-1)
	forwarded.Finish().Exits(0).Says()
	warned.Finish().Exits(143).Says("^Slurm sent SIGTERM to the job$", "^every rank then ended with status 0")
	s.Run("cat %s/report", warned.Dir).Shows(`"slurm": ?"signal"`)
}

func TestAFailedNodeAndARequeueAreNamed(t *testing.T) { ForReleases(t, aFailedNodeAndARequeueAreNamed) }

func aFailedNodeAndARequeueAreNamed(t *testing.T, release string) {
	s, program := NewCluster(t, 3, release), CountingProgram(t)

	requeued := s.Submit("--requeue --open-mode=append -w n[1-2]", ExecTutti+" "+program+" 0")
	requeued.AwaitNote("ready")
	s.Run("scontrol requeue %s", requeued.ID).Succeeds()
	Await(t, "the verdict", func() bool { return strings.Count(requeued.Read("err"), "tutti: ") == 2 })
	s.Run("scancel %s", requeued.ID).Succeeds()
	requeued.Finish().Says("^the Slurm job was requeued$", "^every rank")

	failed := s.Submit("-w n[1-2]", ExecTutti+" "+program+" 0")
	failed.AwaitNote("ready")
	s.Run("scontrol update nodename=n2 state=down reason=test").Succeeds()
	failed.Finish().Mentions("^tutti: .*because a node failed$")
}
