package soak

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
	. "tutti/test/harness"
)

const (
	soakRanks, soakLines = 4, 60
	soakNodeTimeout      = 5 * time.Second
	// A short pause must do no harm. A long one outlasts the node timeout.
	shortPause, longPause = 300 * time.Millisecond, 7 * time.Second
)

// way is a way of starting.
type way string

const (
	locally     way = "on one machine"
	overFlatSSH way = "over ssh"
	overChain   way = "over ssh from node to node"
	underSalloc way = "under salloc"
	underSbatch way = "under sbatch"
	asTasks     way = "as srun's tasks"
	asFluxTasks way = "as the tasks of flux run"
	underFlux   way = "under flux alloc"
	inAPool     way = "in a pool"
	underPBS    way = "under qsub"
	byMeeting   way = "at a rendezvous"
)

// isOfTasks is true where the scheduler starts one tutti for each rank.
func (w way) isOfTasks() bool { return w == asTasks || w == asFluxTasks }

// survival is a way to outlive a fault, and a program that can.
type survival struct{ flags, program, arguments, result string }

// victim is a kind of process, the reader of stdout, or the network.
type victim string

const (
	theLauncher victim = "launcher" // or any task
	thePool     victim = "pool"
	aMember     victim = "member" // the tutti of a rendezvous on a node other than the first
	anAgent     victim = "agent"  // or a pool's daemon
	aKeeper     victim = "keeper"
	anSSH       victim = "ssh"
	theSrun     victim = "srun"
	aTmrsh      victim = "pbs_tmrsh"
	theFluxExec victim = "flux-exec"
	aRank       victim = "rank"
	theReader   victim = "reader"
	// theNetwork loses one node's packets for a pause, and then heals.
	theNetwork victim = "network"
)

var victimsOf = map[way][]victim{
	locally:     {theLauncher, anAgent, aRank, theReader},
	overFlatSSH: {theLauncher, anAgent, aKeeper, anSSH, aRank, theReader, theNetwork},
	overChain:   {theLauncher, anAgent, aKeeper, anSSH, aRank, theReader, theNetwork},
	underSalloc: {theLauncher, anAgent, aKeeper, theSrun, aRank, theReader, theNetwork},
	underSbatch: {theLauncher, anAgent, aKeeper, theSrun, aRank, theReader, theNetwork},
	asTasks:     {theLauncher, anAgent, aKeeper, theSrun, aRank}, // output is Slurm's
	asFluxTasks: {theLauncher, anAgent, aKeeper, aRank},
	underFlux:   {theLauncher, anAgent, aKeeper, theFluxExec, aRank, theReader, theNetwork},
	underPBS:    {theLauncher, anAgent, aKeeper, aTmrsh, aRank, theReader, theNetwork},
	byMeeting:   {theLauncher, aMember, anAgent, aKeeper, aRank, theReader, theNetwork},
	inAPool:     {theLauncher, thePool, anAgent, aKeeper, anSSH, aRank, theReader, theNetwork},
}

// trial is one launch and its fault.
type trial struct {
	way     way
	library Library
	// wrapped puts the program under a shell, beside a process that never ends by itself.
	wrapped bool
	victim  victim
	// which picks among several victims, or is how many bytes the reader takes.
	which  int
	signal syscall.Signal
	// pause is the time from a signal that stops to SIGCONT.
	after, pause time.Duration
	survival     survival
}

func drawTrial(random *rand.Rand) trial {
	t := trial{
		way:     Pick(random, slices.Sorted(maps.Keys(victimsOf))...),
		library: Pick(random, MainLibraries...),
		wrapped: random.IntN(3) == 0,
		which:   random.IntN(60_000),
		after:   time.Duration(random.Float64() * random.Float64() * float64(900*time.Millisecond)),
		signal: Pick(random, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGTERM, syscall.SIGINT,
			syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGSEGV, syscall.SIGUSR1, syscall.SIGPIPE,
			syscall.SIGSTOP, syscall.SIGSTOP, syscall.SIGTSTP),
	}
	t.victim = Pick(random, victimsOf[t.way]...)
	if t.signal == syscall.SIGSTOP || t.signal == syscall.SIGTSTP {
		t.pause = Pick(random, shortPause, shortPause, shortPause, longPause)
	}
	if t.victim == theNetwork {
		t.signal, t.pause = 0, Pick(random, shortPause, longPause)
	}
	t.survival = Pick(random, none, none, none, none, restarting, tolerant)
	if t.survival == tolerant {
		t.library = OpenMPI5
	}
	if t.way.isOfTasks() && t.survival == restarting {
		t.survival = none
	}
	return t
}

// line starts the launch.
func (t trial) line(program string) string {
	width := 5000
	if t.way.isOfTasks() {
		width = 900 // Slurm keeps no longer line whole
	}
	command := fmt.Sprint(program, " ", soakLines, " ", width)
	if t.survival != none {
		command = program + t.survival.arguments
	}
	if t.wrapped {
		command = fmt.Sprintf("sh -c 'sleep 1000 >/dev/null 2>&1 & %s'", command)
	}
	launcher := fmt.Sprintf("tutti --node-timeout %v --grace 1 ", soakNodeTimeout.Seconds())
	switch t.way {
	case locally:
		launcher += fmt.Sprint("-n ", soakRanks)
	case overFlatSSH:
		launcher += "-host n1:2,n2:2"
	case overChain:
		launcher += "--fan-out 1 -host n1:2,n2:2"
	case byMeeting:
		launcher += "--nnodes 3 --rendezvous head:29400 --join-timeout 20 -host n1:2,n2:2"
	case inAPool:
		// With no count, a job would rightly run on what is left of a pool that has lost a node.
		const form = "tutti pool --node-timeout %v -host n1:2,n2:2 %s -n %d"
		launcher = fmt.Sprintf(form, soakNodeTimeout.Seconds(), launcher, soakRanks)
	case asTasks:
		launcher = "srun -Q --mpi=pmi2 -N 2 --ntasks-per-node 2 " + launcher
	case asFluxTasks:
		launcher = "flux run -N 2 -n 4 " + launcher
	}
	return launcher + t.survival.flags + " " + command
}

// startMembers runs the line on the other nodes of a rendezvous, each of which leaves its status in a file.
func (t trial) startMembers(s *Shell, line string) (members []*Running) {
	for index := 1; t.way == byMeeting && index <= 2; index++ {
		own := strings.Replace(line, "tutti", fmt.Sprint("tutti --node-rank ", index), 1)
		members = append(members, s.On(fmt.Sprint("n", index)).Start("ulimit -c 0; %s; echo $? >member.%d", own, index))
	}
	return members
}

// script leaves the files out, err and status, and then done.
func (t trial) script(line string) string {
	if t.way == byMeeting {
		line = "TUTTI_NODE_RANK=0 " + line
	}
	reader := "cat"
	if t.victim == theReader {
		reader = fmt.Sprint("head -c ", t.which)
	}
	const form = "#!/bin/bash\nulimit -c 0\n" +
		"{ %s 2>err </dev/null; echo $? >status; } 2>/dev/null | %s >out\n: >done\n"
	return fmt.Sprintf(form, line, reader)
}

// outcome is what was seen of a trial.
type outcome struct {
	hung, struck, sweptLater bool
	// early means that the victim had yet to catch its signal, and childless to start anything to report on.
	early, childless bool
	// alone means that no tutti had been started.
	alone          bool
	status         int
	stdout, stderr string
	// printed is how many lines each rank knows that it has printed.
	printed                  [soakRanks]int
	processesLeft, filesLeft []string
	// failedMembers describes the other nodes of a rendezvous that have not exited with 0.
	failedMembers []string
}

func (o outcome) String() string {
	return fmt.Sprintf("status %d, struck %v, printed %v, %d bytes of stdout, left %q %q\nstderr:\n%.2000s%.2000s",
		o.status, o.struck, o.printed, len(o.stdout), o.processesLeft, o.filesLeft, o.stderr, o.failedMembers)
}

func (t trial) run(s *Shell, pbs func() PBS) (o outcome) {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(s.Dir, name))
		return string(text)
	}
	done := func() bool {
		_, err := os.Stat(s.Dir + "/done")
		return err == nil
	}
	old, _ := filepath.Glob(s.Dir + "/*")
	for _, path := range old {
		Must(s.T, os.RemoveAll(path))
	}
	line := t.line(t.library.Build(s.T, cmp.Or(t.survival.program, "soak")))
	s.Write("job", t.script(line))
	members := t.startMembers(s, line)

	await := t.submit(s, pbs)
	switch t.victim {
	case theReader:
	case theNetwork:
		t.partition(s, done, &o)
	default:
		t.strike(s.Cluster, done, &o)
	}
	o.hung = !Within(HangLimit, done)
	for i, member := range members {
		file := fmt.Sprint("member.", i+1)
		o.hung = o.hung || !Within(HangLimit, func() bool { return read(file) != "" })
		if !o.hung && read(file) != "0\n" {
			o.failedMembers = append(o.failedMembers, member.Wait().String())
		}
	}

	o.status, _ = strconv.Atoi(strings.TrimSpace(read("status")))
	o.stdout, o.stderr = read("out"), read("err")
	o.struck = o.struck || t.victim == theReader && len(o.stdout) == t.which
	for rank := range o.printed {
		o.printed[rank] = len(read(fmt.Sprint("printed.", rank)))
	}
	if o.hung {
		o.processesLeft = s.Leftovers()
		return o
	}
	await()
	t.inspectRemains(s, &o)
	return o
}

// submit starts the script, and returns what waits for it.
func (t trial) submit(s *Shell, pbs func() PBS) (await func() Result) {
	if t.way == underPBS {
		return pbs().Submit("2:ncpus=2:mpiprocs=2", "cd ..; ./job").Wait
	}
	return s.Start(map[way]string{
		underFlux:   "flux alloc -N 2 -n 4 ",
		underSalloc: "salloc -Q -N 2 --ntasks-per-node 2 ",
		underSbatch: "sbatch -Q -o /dev/null -N 2 --ntasks-per-node 2 ",
	}[t.way] + "./job").Wait
}

// strike waits for its time, counted from the first victim's start, and then signals a victim if one is left.
func (t trial) strike(c *Cluster, done func() bool, o *outcome) {
	Within(HangLimit, func() bool { return len(t.victim.find(c)) > 0 || done() })
	Within(t.after, done)
	victims := t.victim.find(c)
	if len(victims) == 0 {
		return
	}

	target := victims[t.which%len(victims)]
	o.childless = !slices.ContainsFunc(c.Processes(), func(info proc.Info) bool { return info.Parent == target.PID })
	o.alone = len(theLauncher.find(c)) == 0
	target, found := proc.Inspect(target.PID) // it was last read before its command line, and so perhaps before its exec
	if !found || syscall.Kill(target.PID, t.signal) != nil {
		return
	}
	if t.pause > 0 {
		time.Sleep(t.pause)
		if target.Alive() {
			_ = syscall.Kill(target.PID, syscall.SIGCONT)
		}
	}
	o.struck, o.early = true, target.Caught&(1<<(t.signal-1)) == 0
}

// partition cuts a node off at its time, counted from the first rank's start.
func (t trial) partition(s *Shell, done func() bool, o *outcome) {
	Within(HangLimit, func() bool { return len(aRank.find(s.Cluster)) > 0 || done() })
	Within(t.after, done)
	if done() {
		return
	}

	heal := s.Drop(fmt.Sprint("n", 1+t.which%2), "")
	time.Sleep(t.pause)
	heal()
	o.struck = true
}

// find lists the cluster's processes of a kind.
func (v victim) find(c *Cluster) []proc.Info {
	return slices.DeleteFunc(c.Processes(), func(info proc.Info) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.PID))
		role := append(strings.Split(string(line), "\x00"), "")[1]
		switch v {
		case theLauncher:
			return info.Name != "tutti" || role != "--node-timeout"
		case aMember:
			parents, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.Parent))
			return info.Name != "tutti" || role != "--node-rank" || bytes.Equal(line, parents)
		case thePool:
			parents, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.Parent))
			return role != "pool" || bytes.Equal(line, parents)
		case anAgent, aKeeper:
			// A child has its parent's command line until its exec.
			parents, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.Parent))
			return role != "--internal-"+string(v) || bytes.Equal(line, parents)
		case aRank:
			return !job.Names("soak.*", "heat.*", "ulfm.*")(info.Name)
		}
		return info.Name != string(v)
	})
}

// inspectRemains gives the nodes time to clean up, which they do by themselves when the launcher is dead.
func (t trial) inspectRemains(s *Shell, o *outcome) {
	const cleanUpLimit = 20 * time.Second
	c := s.Cluster
	Within(cleanUpLimit, func() bool { return len(c.Processes()) == 0 })
	for _, info := range c.Processes() {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.PID))
		wait, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", info.PID))
		o.processesLeft = append(o.processesLeft, fmt.Sprintf("%d %s in %s: %.60s", info.PID, info.Name, wait, line))
	}
	if t.way == asTasks && t.victim == theSrun && o.alone {
		s.Run("scancel -u root") // an srun that dies before it has started a task keeps its allocation
	}
	idle := Within(HangLimit, func() bool { return s.Run("squeue -h").Stdout == "" })
	if !idle {
		const account = "squeue -h; squeue -hs; tail -n 8 $TESTCLUSTER_DIR/log/slurm*"
		o.processesLeft = append(o.processesLeft, "a job of Slurm's: "+s.Run(account).Stdout)
	}

	// A dump's file is meant to stay.
	for _, node := range c.Nodes {
		dumps, _ := filepath.Glob(c.File(node, "/run/tmp/tutti-crash-*"))
		for _, dump := range dumps {
			if t.signal == syscall.SIGABRT || t.signal == syscall.SIGSEGV || t.signal == syscall.SIGQUIT {
				Must(s.T, os.Remove(dump))
			}
		}
	}
	o.filesLeft = c.Files()
	if len(o.filesLeft) > 0 && t.letsTheSchedulerKillTutti() {
		owner := s
		if t.way == underPBS {
			owner = s.AsTesterOn("head")
		}
		owner.Run("tutti -host n1,n2 true").Succeeds()
		Within(cleanUpLimit, func() bool { return len(c.Processes()) == 0 })
		o.filesLeft, o.sweptLater = c.Files(), true
	}
}

// letsTheSchedulerKillTutti is true of the faults after which the scheduler kills all of tutti on a node,
// with no launcher to return.
func (t trial) letsTheSchedulerKillTutti() bool {
	switch t.way {
	case underSalloc, underSbatch, underPBS:
		return t.victim == theLauncher || t.victim == theNetwork && t.pause == longPause
	case asTasks:
		return t.victim == theLauncher || t.victim == theSrun
	}
	return false
}

// defect is something that no fault excuses.
type defect string

const (
	hang          defect = "defects: hangs"
	falseSuccess  defect = "defects: false successes"
	falseFailure  defect = "defects: false failures"
	lostBytes     defect = "defects: lost bytes"
	noCause       defect = "defects: failures with no stated cause"
	stackDump     defect = "defects: dumps"
	processesLeft defect = "defects: processes left"
	filesLeft     defect = "defects: files left"
)

var allDefects = []defect{hang, falseSuccess, falseFailure, lostBytes, noCause, stackDump, processesLeft, filesLeft}

func (t trial) judge(o outcome) (found []defect) {
	if o.hung {
		return []defect{hang}
	}
	arrived, inOrder := linesByRank(o.stdout)
	complete := !slices.ContainsFunc(arrived[:], func(lines int) bool { return lines < soakLines })
	behind := !slices.EqualFunc(arrived[:], o.printed[:], func(arrived, printed int) bool { return arrived >= printed })
	if t.survival != none {
		complete, inOrder = regexp.MustCompile(t.survival.result).MatchString(o.stdout), true
	}
	readerQuit := t.victim == theReader && o.struck

	for defect, present := range map[defect]bool{
		falseSuccess:  o.status == 0 && !complete && !readerQuit,
		falseFailure:  o.status != 0 && (!o.struck || t.isHarmless(o) || t.mustSurvive(o)) || t.failsAMember(o),
		lostBytes:     (!inOrder || behind) && t.sparesOutput(o),
		noCause:       o.status != 0 && !t.isExplained(o),
		stackDump:     strings.Contains(o.stderr, "goroutine ") && !t.madeTheCommandDump(o),
		processesLeft: len(o.processesLeft) > 0,
		filesLeft:     len(o.filesLeft) > 0,
	} {
		if present {
			found = append(found, defect)
		}
	}
	return found
}

// linesByRank counts each rank's whole lines, up to the first that is missing or damaged.
func linesByRank(stdout string) (arrived [soakRanks]int, inOrder bool) {
	form := regexp.MustCompile(`^([0-3]) (\d+) 0+\n$`)
	for line := range strings.Lines(stdout) {
		match := form.FindStringSubmatch(line)
		if match == nil {
			return arrived, false
		}
		rank, _ := strconv.Atoi(match[1])
		if match[2] != strconv.Itoa(arrived[rank]) {
			return arrived, false
		}
		arrived[rank]++
	}
	return arrived, true
}

// mustSurvive is true of a rank's death, except in a tolerant job whose ranks had yet to meet, or for which Open MPI
// has failed MPI_Finalize.
func (t trial) mustSurvive(o outcome) bool {
	recoverable := strings.Contains(o.stdout, "one of 4") && !strings.Contains(o.stdout, "could not finalize")
	return t.victim == aRank && (t.survival == restarting || t.survival == tolerant && recoverable)
}

// failsAMember is true if one has failed though it was not struck, and cannot have lost node 0.
func (t trial) failsAMember(o outcome) bool {
	excused := 0
	switch {
	case !o.struck || t.isHarmless(o):
	case t.victim == theLauncher:
		excused = 2
	case t.victim == aMember && o.printed == [soakRanks]int{}: // The other may have waited for it in vain.
		excused = 2
	case t.victim == aMember, t.victim == theNetwork:
		excused = 1
	}
	return len(o.failedMembers) > excused
}

func (t trial) isHarmless(o outcome) bool {
	ours := t.victim == anAgent || t.victim == aKeeper || t.victim == aMember
	switch {
	case t.victim == theReader:
		return false
	case t.pause > 0:
		return t.pause == shortPause || t.victim == aRank
	}
	return ours && !o.early && (t.signal == syscall.SIGUSR1 || t.signal == syscall.SIGPIPE)
}

// sparesOutput is true when all that carries the output lives to the end.
func (t trial) sparesOutput(o outcome) bool {
	fatal := []syscall.Signal{syscall.SIGKILL, syscall.SIGABRT, syscall.SIGSEGV}
	switch {
	case !o.struck || t.isHarmless(o) || t.victim == aRank:
		return true
	case t.victim == theLauncher || t.victim == aMember || t.victim == anAgent || t.victim == aKeeper:
		return t.pause == 0 && !slices.Contains(fatal, t.signal)
	}
	return false
}

// madeTheCommandDump is true if Go's runtime has answered this trial's own signal, in a process whose stderr is the
// user's. It does so for SIGQUIT only while tutti is not listening for that.
func (t trial) madeTheCommandDump(o outcome) bool {
	heading, dumps := map[syscall.Signal]string{
		syscall.SIGABRT: "SIGABRT: abort", syscall.SIGSEGV: "SIGSEGV: segmentation violation",
		syscall.SIGQUIT: "SIGQUIT: quit",
	}[t.signal]
	isCommand := t.victim == theLauncher || t.victim == thePool
	return o.struck && isCommand && dumps && strings.Contains(o.stderr, heading)
}

func (t trial) isExplained(o outcome) bool {
	diedOfIt := o.status == 128+int(t.signal) && (o.early || o.childless || t.signal == syscall.SIGKILL)
	switch {
	case strings.Contains(o.stderr, "tutti: "), t.madeTheCommandDump(o):
		return true
	case t.victim == theReader:
		return o.status == 128+int(syscall.SIGPIPE)
	case t.way == asTasks && o.alone && o.printed == [soakRanks]int{}:
		return true // srun gives up its request for nodes without a word
	case t.way == asTasks && (t.victim == theLauncher || t.victim == theSrun):
		return strings.Contains(o.stderr, "srun: ") || o.status == 128+int(t.signal) // srun speaks for its tasks
	}
	return (t.victim == theLauncher || t.victim == thePool) && diedOfIt
}
