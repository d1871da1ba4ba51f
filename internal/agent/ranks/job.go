package ranks

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/agent/linger"
	"tutti/internal/agent/node"
	"tutti/internal/agent/rankcmd"
	"tutti/internal/agent/tasks"
	"tutti/internal/job"
	"tutti/internal/runtimes/framework"
	"tutti/internal/runtimes/pmi"
	"tutti/internal/signals"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/input"
	"tutti/internal/tree/wire"
)

// Job is one job's part on this node.
type Job struct {
	*wire.Launch
	set        *Set
	here       job.NodePlan
	group      func() framework.Group
	singletons *singletonWatch
	// halted tells the starters to start no more ranks.
	halted atomic.Bool
	// registered is closed once libpmix knows the job and its ranks.
	registered chan struct{}
	// announcing counts the deaths among its ranks of which libpmix has yet to be told.
	announcing sync.WaitGroup

	// The loop's own. ranks is by local rank, and nil for those not running.
	pmi       *pmi.Server
	ranks     []*rank
	withdrawn bool
	// met means that its ranks have been through a fence, and initialized through the last of MPI_Init.
	met, initialized bool
	lastBarrier      barrierWatch
	// hasJoined holds the ranks that have ever begun MPI_Init, and joinedByPMI counts those that did not use PMIx.
	hasJoined   map[int]bool
	joinedByPMI int
	// sockets and ports outlive their ranks: the program under a wrapper may still be using one.
	sockets []*os.File
	ports   []*pmiPort
	// ties kill the children of its wrappers if the agent and its keeper are killed together.
	ties []*proc.GroupTie
	// readers are the pipes to the ranks that read forwarded stdin.
	readers []input.Reader
}

// rank is a running process of a job.
type rank struct {
	job   *Job
	local int
	proc  job.Proc
	plumbing
	// recipe is shared with the other ranks of its program, and command is its own.
	recipe  *node.Recipe
	command rankcmd.Command
	// port is nil unless it gets PMI on one.
	port    *pmiPort
	process process
	// startedAt is a moment before its first process existed.
	startedAt time.Time
	// pid is that of its first process, and heir that of the latest to go on with its work, or 0.
	pid  int
	heir atomic.Int64
	// onTerminal means that it gets the launcher's signals by itself: from the terminal, or from the scheduler.
	onTerminal bool
	// files is how its program sees them, if that is behind a wrapper.
	files heldView
	// suspect is nil unless it is watched for running alone.
	suspect *suspect
	// heldAbort is an abort whose code only the exit status will tell.
	heldAbort *job.Event
}

// presentPID returns that of the process that stands for the rank. It may be called off the loop.
func (r *rank) presentPID() int { return cmp.Or(int(r.heir.Load()), r.pid) }

// sharesLaunchersSignals is false for a rank that has left the launcher's process group with setsid.
func (r *rank) sharesLaunchersSignals() bool {
	if !r.onTerminal {
		return false
	}
	session, _ := unix.Getsid(r.presentPID())
	return session != r.presentPID()
}

// adopter returns the pid of the process that inherits the children that the rank leaves.
func (r *rank) adopter() int {
	task, isTask := r.process.(*tasks.Task)
	if isTask {
		return task.PID
	}
	return os.Getpid()
}

func newJob(set *Set, launch *wire.Launch, here job.NodePlan) *Job {
	apps := launch.Spec.Apps
	for i := range apps {
		apps[i].Dir = cmp.Or(apps[i].Dir, launch.Spec.Dir)
	}
	server := pmi.NewServer(pmi.Config{
		Job: launch.Job, Name: launch.Name, Layout: launch.Layout, Seats: here.Seats, Universe: launch.Universe,
		Parent: launch.Parent, Preset: launch.Preset,
		TopologyFile: set.config.Node.TopologyFile(slices.Concat(launch.Spec.Env, apps[0].Env)),
	})
	group := func() framework.Group { return framework.GroupOf(launch.Layout, here, set.config.Node.Setup.Restarts) }
	return &Job{
		group: sync.OnceValue(group), singletons: newSingletonWatch(set.config.Host, launch.Layout.Size()),
		Launch: launch, set: set, here: here, registered: make(chan struct{}), pmi: server, hasJoined: map[int]bool{},
		ranks: make([]*rank, len(here.Seats)), sockets: make([]*os.File, len(here.Seats)),
	}
}

// Registered is closed once libpmix knows the job and its ranks.
func (j *Job) Registered() <-chan struct{} { return j.registered }

// HasMet reports whether its ranks are past the waiting in MPI_Init. On one node, MPICH 5 needs no fence for that.
func (j *Job) HasMet() bool { return j.met || j.Layout.Size() == 1 || j.joinedByPMI == j.Layout.Size() }

// DirOf returns a rank's working directory.
func (j *Job) DirOf(rank int) string { return j.Spec.Apps[job.AppOf(j.Spec.Apps, rank)].Dir }

// adopt takes over a rank from its starter.
func (j *Job) adopt(r *rank) {
	set, host := j.set, j.set.config.Host
	j.ranks[r.local], j.sockets[r.local] = r, r.pmi.Ours
	footprint := j.recorded(job.Footprint{CPUs: j.here.Seats[r.local].CPUs})
	set.Report(job.Event{Kind: job.Started, Proc: r.proc, PID: r.pid, Footprint: footprint})
	if r.stdout.Ours != nil {
		host.Pump(r.proc, r.pid, job.Stdout, r.stdout.Ours, nil)
		host.Pump(r.proc, r.pid, job.Stderr, r.stderr.Ours, &printedTrace{rank: r})
	}
	if r.stdin.Ours != nil {
		j.readers = append(j.readers, input.Reader{Rank: r.proc, Pipe: r.stdin.Ours})
	}

	if !set.config.Node.Setup.Settings.AllowSingletons {
		j.singletons.add(r)
	}
	j.tie(r, r.pid)

	var socket *pmiSocket
	if r.pmi.Ours != nil {
		socket = newPMISocket(r.pmi.Ours)
		go j.servePMI(r, socket)
	}
	go j.await(r, socket)
	if r.port != nil {
		j.ports = append(j.ports, r.port)
		go j.servePort(r)
	}

	set.catchUp(r)
}

// tie keeps a wrapper's program from running beside the job's next attempt. Without descriptors to spare, the keeper
// is the only guard.
func (j *Job) tie(r *rank, group int) {
	_, forked := r.process.(*linger.Rank)
	if !forked || !r.recipe.Hidden || r.onTerminal || !j.set.config.Node.Setup.State.MayRunAgain() {
		return
	}

	// Ties take at most a quarter of the limit, and none that the ranks need.
	const perRankWithTie, own = 8, 64
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	if uint64(own+perRankWithTie*len(j.here.Seats)) > limit.Cur {
		return
	}

	tie, err := proc.TieGroup(group)
	if err == nil {
		j.ties = append(j.ties, tie)
	}
}

// recorded gives nil unless a report is wanted.
func (j *Job) recorded(footprint job.Footprint) *job.Footprint {
	if !j.set.config.Node.Setup.Record {
		return nil
	}
	return &footprint
}

// await runs off the loop for as long as a rank does.
func (j *Job) await(r *rank, socket *pmiSocket) {
	config := j.set.config
	status := r.process.Wait(func(heir int) {
		r.heir.Store(int64(heir))
		config.Host.Post(func() { j.inherited(r, heir) })
	})
	// An abort or finalize that it sent just before must be seen before its exit.
	socket.drain()
	r.port.drain()

	isScheduled := config.Node.Setup.Traits.Signalled || config.Node.Setup.Witness
	if isScheduled && (status.Signal() == syscall.SIGTERM || status.Signal() == syscall.SIGKILL) {
		select {
		case <-time.After(signals.CancelSkew):
		case <-config.Stopping:
		}
	}

	r.reportTracedCrash()
	event := job.Event{Kind: job.Exited, Proc: r.proc, Wrapped: r.command.Wrapped}
	event.Singleton = j.singletons.exited(r, status)
	event.Footprint = j.recorded(job.Footprint{Usage: r.process.Usage()})
	if status.Signaled() {
		event.Signal, event.Reason = status.Signal(), j.reasonFor(r, status.Signal())
	} else {
		event.Code = status.ExitStatus()
	}
	config.Host.Post(func() { j.exited(r, event) })
}

func (j *Job) inherited(r *rank, heir int) {
	j.set.Report(job.Event{Kind: job.Inherited, Proc: r.proc, PID: heir})
	group, err := unix.Getpgid(heir)
	if err == nil && group != r.pid {
		j.tie(r, group)
	}
}

func (j *Job) reasonFor(r *rank, signal syscall.Signal) job.Reason {
	if signal == syscall.SIGKILL && j.halted.Load() { // it is tutti's own
		return 0
	}
	child, forked := r.process.(*linger.Rank)
	if forked && ranOutOfCPUTime(signal, max(child.Last().Ticked(), child.Last().Usage().CPUTime)) {
		return job.OutOfCPUTime
	}
	return j.set.config.Node.ReasonFor(signal)
}

// ranOutOfCPUTime goes by the agent's limit, which its ranks inherit. It leaves room for a wrapper that passes its
// child's signal on, since of that child's time only the count in Usage is known.
func ranOutOfCPUTime(signal syscall.Signal, used time.Duration) bool {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_CPU, &limit)
	seconds, sent := map[syscall.Signal]uint64{syscall.SIGXCPU: limit.Cur, syscall.SIGKILL: limit.Max}[signal]
	return sent && used.Seconds() >= 0.8*float64(seconds)
}

func (j *Job) exited(r *rank, event job.Event) {
	j.ranks[r.local] = nil
	if r.heldAbort != nil && event.Code != 0 {
		r.heldAbort.Code = event.Code
	}
	j.releaseAbort(r)
	j.set.Report(event)
}
