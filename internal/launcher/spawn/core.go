// Package spawn keeps the jobs of a launch, and answers what their ranks ask for: spawns, connections and names.
// It does no I/O and reads no clock: events go in, with the time, and actions come out.
//
// It is a pure core.
package spawn

import (
	"cmp"
	"maps"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pals"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/wire"
)

// Action is something that the launcher must do.
type Action interface{ isAction() }

type action struct{}

func (action) isAction() {}

// The actions.
type (
	// Answer goes to the agent of the rank that asked.
	Answer struct {
		action
		wire.Answer
	}
	// Say gives the user a reason, unless it has been given before.
	Say struct {
		action
		Lines []string
	}
	// Warn passes on the warnings of a plan.
	Warn struct {
		action
		Warnings []string
	}
	// Place asks for its Plan to be called off the loop. Placed follows, and no other Place comes before.
	Place struct {
		action
		Spec  job.Spec
		Nodes []place.Node
	}
	// Share passes a request to the name service of the pool. Answered follows.
	Share struct {
		action
		Request wire.Request
		// Outlines are those of the running jobs, if the request may connect them to another launch.
		Outlines []wire.Outline
	}
	// Grow starts agents on some nodes. Grown follows once none is awaited, and no Place comes before.
	Grow struct {
		action
		Nodes []int
	}
	// Add makes those of some hosts known that are not. Grown follows, and no Place comes before.
	Add struct {
		action
		Hosts []job.Host
	}
	// Fail ends the launch.
	Fail struct {
		action
		Failure *job.Failure
	}
	// Launch starts a job. Awaited means that a parent waits for it to join.
	Launch struct {
		action
		Order   *wire.Launch
		Awaited bool
	}
	// Withdraw kills a job that could not start whole.
	Withdraw struct {
		action
		Job job.ID
	}
)

// Ranks is what package control knows.
type Ranks interface {
	Running(job.Proc) bool
	Live() int
	Ending() bool
}

// Nodes is what package nodestate knows.
type Nodes interface {
	All() []place.Node
	GivenUp() map[int]*job.Failure
	Need([]int) *job.Failure
	Networks() mpilib.Networks
}

// Config describes the launch.
type Config struct {
	Ranks    Ranks
	Nodes    Nodes
	Namer    mpilib.Namer
	Disabled job.Capability
	// Universe, if not zero, is MPI_UNIVERSE_SIZE.
	Universe int
	// SharesNames means that the launch is in a pool, which has the published names.
	SharesNames bool
	// Open means that a spawn may add hosts.
	Open bool
}

// Core is the jobs of one launch, and their requests.
type Core struct {
	config  Config
	actions []Action

	// hosts is the folded list of the first hostCount nodes.
	hosts     string
	hostCount int
	// added is what the launcher sets for all ranks.
	added job.Env

	// hasLaunchFile means that the first job has Cray MPICH's.
	hasLaunchFile bool

	// launched counts the ranks of all jobs so far.
	launched int

	last    job.ID
	running map[job.ID]*runningJob
	spawns  spawns
	names   exchange.Names[ticket]
	// ports holds Open MPI's ports through which spawned jobs meet their parents.
	ports map[string]job.ID
	// doomed holds the ports at which Open MPI is to be given mpilib.NoPeers.
	doomed map[string]refusedPort
}

type runningJob struct {
	spec   job.Spec
	nodes  []job.NodePlan
	layout job.Layout
	// dead lists the ranks that the others have outlived.
	dead []int
	// spawn is set until its parent has the answer.
	spawn *spawning
}

// New returns a core with no job.
func New(config Config) *Core {
	return &Core{
		config: config, running: map[job.ID]*runningJob{}, ports: map[string]job.ID{}, doomed: map[string]refusedPort{},
	}
}

// Next returns the oldest action that is due, or nil.
func (c *Core) Next() Action {
	if len(c.actions) == 0 {
		return nil
	}
	next := c.actions[0]
	c.actions[0] = nil
	c.actions = c.actions[1:]
	return next
}

func (c *Core) do(action Action) { c.actions = append(c.actions, action) }

// First is the job of the command line, and what it settles for all later ones.
type First struct {
	Spec  job.Spec
	Plan  *job.Plan
	Stdin int
	Added job.Env
	PALS  *pals.Job
}

// Begin launches the first job.
func (c *Core) Begin(first First) {
	c.added, c.hasLaunchFile = first.Added, first.PALS != nil
	c.launch(first.Spec, first.Plan, wire.Launch{Stdin: first.Stdin, PALS: first.PALS}, false)
}

// launch starts a job, first or spawned. It fills in the rest of order.
func (c *Core) launch(spec job.Spec, plan *job.Plan, order wire.Launch, awaited bool) job.ID {
	spec = spec.Unplaced()
	for i, count := range plan.Counts {
		spec.Apps[i].Count = count
	}
	c.last++
	c.running[c.last] = &runningJob{spec: spec, nodes: plan.Nodes, layout: plan.Layout}

	order.Job, order.Name, order.Spec = c.last, c.config.Namer.Name(c.last), spec
	order.Layout, order.Shares = plan.Layout, wire.Shares(plan.Nodes)
	order.Hosts, order.Added = c.foldedHosts(), c.added
	order.Offset, order.Networks = c.launched, c.config.Nodes.Networks()
	c.launched += plan.Layout.Size()
	// The universe holds at least the ranks that exist.
	existing := c.config.Ranks.Live() + plan.Layout.Size()
	order.Universe = cmp.Or(c.config.Universe, max(existing, place.Slots(spec.Policy, c.config.Nodes.All())))
	c.do(Launch{Order: &order, Awaited: awaited})
	return c.last
}

// JobStarted tells a parent that its children run.
func (c *Core) JobStarted(id job.ID) {
	if j := c.running[id]; j != nil && j.spawn != nil {
		c.answer(j.spawn.to, exchange.Answer{Job: id, JobName: c.config.Namer.Name(id)})
		j.spawn = nil
	}
}

// JobEnded forgets all that is kept of a job, and gives its slots to the spawns that wait.
func (c *Core) JobEnded(id job.ID) {
	if s := c.running[id].spawn; s != nil && s.failure != nil {
		c.refuse(s.to, s.request, exchange.Failed, s.failure)
	}
	delete(c.running, id)
	maps.DeleteFunc(c.ports, func(_ string, child job.ID) bool { return child == id })
	maps.DeleteFunc(c.doomed, func(_ string, d refusedPort) bool { return d.asker == id })
	c.names.Forget(id)

	c.spawns.slotsFreed()
	c.placeNext()
}

// IsRunning reports whether a job still has ranks.
func (c *Core) IsRunning(id job.ID) bool { return c.running[id] != nil }

// Over counts the spawned jobs that have ended.
func (c *Core) Over() int {
	over := int(c.last) - len(c.running)
	if c.last >= job.First && !c.IsRunning(job.First) {
		over--
	}
	return over
}

// HasLaunchFile reports whether the first job has Cray MPICH's.
func (c *Core) HasLaunchFile() bool { return c.hasLaunchFile }

// HasRefusedASpawn is true once the user has been told of one. Libraries then report it in their own words too.
func (c *Core) HasRefusedASpawn() bool { return c.spawns.refused }

// Deadline returns when Tick is next due, or zero.
func (c *Core) Deadline() time.Time {
	return deadlines.Earliest(c.names.Deadline(), c.spawns.deadline())
}

// Tick tells the core the time.
func (c *Core) Tick(now time.Time) {
	c.reply(c.names.Expire(now))
	c.spawns.expire(now)
	c.placeNext()
}
