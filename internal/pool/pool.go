// Package pool is the process of `tutti pool`: a daemon on each node, a scheduler, and the socket to which launches
// submit. Each client stays the launcher of its job, and the pool only starts its agents and carries their links.
//
// One goroutine, the loop, owns the pool's state and never blocks. Everything else hands it functions to run.
package pool

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/launcher/fleet"
	"tutti/internal/launcher/neighbours"
	"tutti/internal/pool/queue"
	"tutti/internal/sched"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// Options are a pool's ties to the world.
type Options struct {
	// Command has the host flags.
	Command job.Command
	Cluster *sched.Cluster
	Method  start.Method
	// Build is the ID of the binary.
	Build string
	// LocalClients means that the launchers live in this process, which so has both ends of each connection.
	LocalClients bool
	// Ledger, if set, shows the GPUs of the user's other launches.
	Ledger *neighbours.Ledger
	// AskForEnd is the End of the Cluster's scheduler. It is needed only for jobs that demand a Time in an allocation.
	AskForEnd func(context.Context) (time.Time, error)
	// Warn tells the user. It must not block.
	Warn func(lines ...string)
}

// Pool is a running pool. Close must follow Open.
type Pool struct {
	options Options
	socket  *socket
	posts   chan func()
	// life ends when the loop does.
	life    context.Context
	endLife context.CancelFunc
	workers sync.WaitGroup
	// ready brings nil, or why the pool could not start.
	ready chan error
	// exhaustion is set when the last node is lost, before any job hears of that.
	exhaustion atomic.Pointer[job.Failure]

	// The loop's own. scheduler is nil until all daemons are ready.
	fleet       *fleet.Fleet
	scheduler   *queue.Scheduler
	outsiders   outsiders
	welcome     wire.Welcome
	jobs        jobs
	tunnels     tunnels
	sharedNames sharedNames
	scripts     scripts
	shutdown    shutdown
	end         allocationEnd
	// spoilt means that a daemon failed before all were ready.
	spoilt  bool
	signals signals.Pool
}

// Open starts the daemons, and waits until all are ready or ctx ends.
func Open(ctx context.Context, options Options) (*Pool, error) {
	p := &Pool{
		options: options, posts: make(chan func(), 1024), ready: make(chan error, 1),
		jobs: newJobs(), tunnels: newTunnels(), sharedNames: newSharedNames(), end: newAllocationEnd(options),
	}
	p.scripts = newScripts(p)
	var err error
	p.socket, err = listen()
	if err != nil {
		return nil, err
	}
	p.life, p.endLife = context.WithCancel(context.Background())
	p.fleet = fleet.New(fleet.Config{
		Method: options.Method, Cluster: options.Cluster, Setup: daemonSetup(options), Owner: owner{p},
		Chunk: func(_ link.Chunk, release func()) { release() },
	})
	p.fleet.WantAll(time.Now())
	p.workers.Go(p.loop)

	select {
	case err = <-p.ready:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.Close(ctx)
		return nil, err
	}

	p.socket.room = roomOnEachSocket(options.LocalClients)
	p.socket.short = sync.OnceFunc(func() {
		options.Warn(fmt.Sprintf("warning: the pool has used up its %d file descriptors, so jobs may fail to start",
			descriptorLimit()), "raise the hard limit of ulimit -n")
	})
	p.post(func() { p.jobs.room.size = p.socket.room })
	p.workers.Go(func() { p.socket.serve(p.life, p.admit, p.attach) })
	return p, nil
}

// daemonSetup has each daemon prepare its node alone. The tree is flat, so that a lost node takes no other with it.
func daemonSetup(options Options) wire.Setup {
	command := options.Command
	command.Remote.FanOut = len(options.Cluster.Routes)
	command.Settings.PMI.LibPMIx, command.Settings.Topology.Sharing = job.NoLibrary, job.ShareOff
	return wire.Setup{
		Remote: command.Remote, Settings: command.Settings, State: command.State, Spec: command.Spec.Unplaced(),
		Signals: command.Signals, Grace: command.Grace,
	}
}

// Address is the value of job.PoolVariable.
func (p *Pool) Address() string { return p.socket.name }

// Steering returns that of the pool.
func (p *Pool) Steering() Steering { return Steering{p} }

// MaxJobs is how many launchers of this process may wait or run at once. Each needs descriptors for its output files.
func (p *Pool) MaxJobs() int {
	const descriptorsEach = 16
	return max(min(p.socket.room, descriptorLimit()/descriptorsEach), 1)
}

// ExpectGPUJobs hides all GPUs from the later jobs that ask for none, since any may be leased while they run.
func (p *Pool) ExpectGPUJobs() {
	p.call(func() { p.scheduler.OnlyLeasedGPUs = true })
}

// SetAside has all jobs keep off a host from now on, also those that wait, unless they can never fit without it.
func (p *Pool) SetAside(host string) {
	p.call(func() {
		for _, refusal := range p.scheduler.SetAside(host) {
			p.jobs.refuse(refusal.ID, refusal.Failure)
		}
		p.jobs.stale = true
	})
}

// Cores counts all that the pool has on the nodes that are left, also on those that are set aside.
func (p *Pool) Cores() (all int) {
	p.call(func() { _, all = p.scheduler.Cores() })
	return all
}

// Exhausted gives nil for as long as the pool has a node.
func (p *Pool) Exhausted() *job.Failure { return p.exhaustion.Load() }

// post runs a task on the loop, and reports false if that has ended.
func (p *Pool) post(task func()) bool {
	select {
	case p.posts <- task:
		return true
	case <-p.life.Done():
		return false
	}
}

// call is post, but waits for the task.
func (p *Pool) call(task func()) bool {
	done := make(chan struct{})
	p.post(func() {
		task()
		close(done)
	})
	select {
	case <-done:
		return true
	case <-p.life.Done():
		return false
	}
}

func (p *Pool) loop() {
	defer p.endLife()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for !p.shutdown.over {
		timer.Stop()
		due := deadlines.Earliest(p.fleet.Deadline(), p.sharedNames.names.Deadline(), p.shutdown.due, p.outsiders.recheckAt)
		if !due.IsZero() {
			timer.Reset(time.Until(due))
		}

		select {
		case input := <-p.fleet.Inbox():
			p.fleet.Handle(time.Now(), input)
		case task := <-p.posts:
			task()
		case now := <-timer.C:
			p.fleet.Tick(now)
			p.sharedNames.expire(now)
			p.jobs.stale = p.outsiders.isDue(now) || p.jobs.stale
		}
		p.startJobs()
		p.scripts.follow(time.Now())
		p.advance(time.Now())
	}
}

// Pause tells the daemons that this process may be silent until resume is called.
func (p *Pool) Pause() (resume func()) {
	var clients []int
	if p.call(func() { clients = p.jobs.pids() }) {
		awaitStopped(clients)
		p.scripts.awaitStopped()
	}

	flush := func() {}
	if p.call(func() { flush = p.fleet.Tree.Pause() }) {
		var flushing sync.WaitGroup
		flushing.Go(flush) // at the latest it ends with the links
		deadlines.WaitFor(&flushing, time.Second)
	}
	return func() { p.post(p.fleet.Tree.Resume) }
}

func (p *Pool) begin() {
	nodes := p.fleet.States.Nodes
	p.scheduler = queue.New(nodes)
	p.scheduler.Defaults = p.options.Cluster.Defaults()
	p.outsiders = newOutsiders(p.options, p.scheduler, nodes)

	traits := p.options.Method.Traits()
	p.welcome = wire.Welcome{
		Hosts: hostlist.Fold(p.options.Cluster.Names()), Machine: p.options.Command.Settings.Topology.Machine,
		Traits: start.Traits{
			Way: "by the pool", Relayed: true, RelayTimeout: p.options.Command.Remote.Timeout, Shared: true,
			// The daemons pass on to the jobs' agents what the scheduler gives them.
			Scheduler: traits.Scheduler, Signalled: traits.Signalled, Equipped: traits.Equipped, Echoes: traits.Echoes,
			Lenient: traits.Lenient, Home: traits.Home,
		},
	}
	p.announce(nil)
}

// announce ends the wait of Open. Only its first call counts.
func (p *Pool) announce(err error) {
	select {
	case p.ready <- err:
	default:
	}
}
