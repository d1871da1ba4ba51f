// Package start says what it takes to start agents. Its subpackages are the methods, and nothing outside them knows
// which is in use.
package start

import (
	"context"
	"io"
	"regexp"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// Method starts the agents of one launch. Every call returns soon after its context ends.
type Method interface {
	Traits() Traits
	// Start does what some nodes need before Connect. Only the launcher calls it, once for each node at most.
	Start(ctx context.Context, routes []Route) (Wave, error)
	// Connect gives any parent a connection to one agent. Its context does not bound the connection's life.
	Connect(ctx context.Context, route Route) (Conn, error)
	// Explain says why a host's agent went away, if something other than its link has told. It does not block.
	Explain(host string) string
	// Killed gives the reason for which the scheduler has killed all agents, if it has said so. It does not block.
	Killed() Reason
	// Inquire asks the scheduler why it has sent SIGTERM.
	Inquire(ctx context.Context) Reason
	// Suspended asks whether the scheduler has suspended the agents, whose silence is then no fault.
	Suspended(ctx context.Context) bool
	// Close follows the End of the last connection. The method can then begin again.
	Close(ctx context.Context, aftermath Aftermath)
}

// Wave is some nodes that were started together.
type Wave struct {
	// Routes are complete.
	Routes []Route
	// Loss brings a failure of them all that no link shows, such as the death of srun. It may be nil.
	Loss <-chan *job.Failure
}

// Route leads to one agent. It is plain data, and travels down the tree.
type Route struct {
	Node int    `cbor:"1,keyasint"`
	Host string `cbor:"2,keyasint"`
	User string `cbor:"3,keyasint,omitempty"`
	// Direct marks the launcher's own child, which has its machine, its environment and its stdin.
	Direct bool `cbor:"4,keyasint,omitempty"`
	// Addresses is where the agent listens, if it does.
	Addresses []string `cbor:"5,keyasint,omitempty"`
	// Grant is nil outside an allocation, and for the tasks of a Slurm step.
	Grant *Grant `cbor:"6,keyasint,omitempty"`
	// Port is that of the host's ssh server, or 0.
	Port uint16 `cbor:"7,keyasint,omitempty"`
	// CallBack, if set, starts an agent that dials its parent.
	CallBack *CallBack `cbor:"8,keyasint,omitempty"`
	// Signaller, if set, names a scheduler's process that may signal the agent, but then signals the launcher too.
	Signaller string `cbor:"9,keyasint,omitempty"`
	// Alias is the name by which an agent that listens knows itself, if that is not Host.
	Alias string `cbor:"20,keyasint,omitempty"`
}

// CallBack is the way to a node on which commands can be started, but get no stdin or stdout.
type CallBack struct {
	// Name is what messages call the command.
	Name string
	// Command runs the words that are added to it on the node, and waits for them. Other users can read them.
	// It begins with an absolute path, and Env is added to its variables.
	Command []string
	Env     job.Env
	// StatusLine is set if the command's exit status is not that of the words. It is a regular expression for the line
	// of stderr that gives theirs, as its first group.
	StatusLine string
}

// CallsBack reports whether the route's agent was started by its CallBack. remote is that of the agent's Setup.
func (r Route) CallsBack(remote job.Remote) bool { return r.CallBack != nil && !remote.NoCallBack }

// IsDialled reports whether the route's link is a TCP connection between the parent and the agent themselves.
func (r Route) IsDialled(remote job.Remote) bool { return len(r.Addresses) > 0 || r.CallsBack(remote) }

// Conn is a started agent, as its parent sees it. Close interrupts Read and Write.
type Conn interface {
	io.ReadWriteCloser
	// End waits for whatever carried the closed connection, and kills that when it is overdue or ctx ends.
	// It says how the agent ended, if it knows.
	End(ctx context.Context) (fate string)
}

// Fallback is a Conn that could not be made in the way that was asked for.
type Fallback interface {
	// Instead says what was done, and gives the settings with which its agent is to reach others.
	Instead() (warnings []string, remote job.Remote)
}

// Traits are the facts that others must know of a method. They reach every agent. Each stands by itself, so that a
// new scheduler can have any mix of them.
type Traits struct {
	// Scheduler names the one that starts the agents, or is "".
	Scheduler string
	// Way completes "started ..." for a route that is not Direct.
	Way string
	// Whole means that the nodes of a wave start together or not at all, and that a job's ranks should share one.
	Whole bool
	// NetworkPerWave means that each wave gets network credentials of its own, so that ranks of two waves cannot talk.
	NetworkPerWave bool
	// Signalled means that the scheduler sends the job's signals to each node, and not only to the launcher.
	Signalled bool
	// Lenient means that the scheduler may never kill what outlives its SIGTERM, so the grace period holds after that.
	Lenient bool
	// Equipped means that the scheduler has put into each agent's environment what it means for that node: its GPUs,
	// its network credentials, and the variables of the site's plug-ins.
	Equipped bool
	// Echoes are the variables of such an agent that only repeat how it was started, as patterns for job.Names.
	Echoes []string
	// Home, if set, means that the user has started tutti on each node, whose ranks start from that one's environment
	// and directory. It is the first node's.
	Home *Home
	// Relayed means that links pass through another process on the launcher's machine. That one watches the nodes, and
	// may be suspended together with the launcher.
	Relayed bool
	// RelayTimeout is the node timeout of that process. A node that it cannot reach gives its jobs up after that time.
	RelayTimeout time.Duration
	// Shared means that other launches have CPUs of the same nodes, and that their ranks can connect to this one's.
	Shared bool
	// Open means that a spawn may add hosts to the launch.
	Open bool
	// Patience is how long Connect may wait for a node to come up, before any node timeout begins.
	Patience time.Duration
	// Tasks means that the first job's ranks are run by tasks of the scheduler, which will join their agents.
	Tasks bool
	// TaskCommand is the command with which the user has started those tasks.
	TaskCommand string
}

// NeedsOneWave reports whether a launch whose network takes credentials must start all its nodes at once, though it
// wants fewer. A spawn's later wave would get other credentials, and a wave of one node may get none.
func (t Traits) NeedsOneWave(wanted, all int, maySpawn bool) bool {
	return t.NetworkPerWave && wanted < all && (maySpawn || wanted == 1)
}

// AgentsAreSignalled reports whether the scheduler's signals reach the agents' keepers with no relay in between.
func (t Traits) AgentsAreSignalled() bool { return t.Signalled && !t.Relayed }

// Aftermath is what a launch has left for Close to tidy.
type Aftermath struct {
	// Lost lists the hosts whose agents did not say goodbye.
	Lost []string
	// Silent means that one of them may be cut off, so that nothing there is worth waiting for.
	Silent bool
}

// Config is what the methods are made from.
type Config struct {
	Processes proc.Starter
	Binary    *reexec.Binary
	Remote    job.Remote
	Settings  job.Settings
	State     job.State
	// Env and Dir are the user's. OwnEnv is that of this process, which its helpers get.
	Env, OwnEnv job.Env
	Dir         string
	// Notify tells the user why a start is slow.
	Notify func(line string)
	// Inner marks an agent, whose failure to reach a child is not final.
	Inner bool
	// Daemons means that the method starts a pool's daemons in the place of agents.
	Daemons bool
}

// KeeperOptions returns the arguments that every method must give a keeper, whichever way it starts that.
func (c Config) KeeperOptions(link reexec.Link) reexec.Options {
	return reexec.Options{Link: link, KeepDaemons: c.Settings.KeepDaemons, Daemon: c.Daemons}
}

// OutlivesNodes reports whether the others may go on when a node is lost.
func (c Config) OutlivesNodes() bool { return c.Daemons || c.Settings.OutlivesNodes() }

// ReachLimit is how long a host may take to give its first sign of life. An agent soon leaves it to the launcher,
// since many clusters let only the login node reach the others.
func (c Config) ReachLimit() time.Duration {
	const detourLimit = 10 * time.Second
	if c.Inner {
		return min(c.Remote.Timeout, detourLimit)
	}
	return c.Remote.Timeout
}

// Simple is the part of a Method that does all its work in Connect.
type Simple struct{}

// Start has nothing to add.
func (Simple) Start(_ context.Context, routes []Route) (Wave, error) {
	return Wave{Routes: routes}, nil
}

// Explain knows no more than the link.
func (Simple) Explain(string) string { return "" }

// Killed has heard of no scheduler.
func (Simple) Killed() Reason { return Reason{} }

// Inquire has nobody to ask.
func (Simple) Inquire(context.Context) Reason { return OnlySignal() }

// Suspended is false, since only a scheduler suspends agents.
func (Simple) Suspended(context.Context) bool { return false }

// Close has nothing to do.
func (Simple) Close(context.Context, Aftermath) {}

// Failure says that a host's agent could not be started.
func Failure(host, format string, args ...any) *job.Failure {
	failure := job.Errorf(format, args...)
	failure.Cause, failure.Host = job.CauseNodeStart, host
	return failure
}

// NoAnswer is the reason for a failure that took a whole limit.
func NoAnswer(limit time.Duration) string {
	return "no answer for " + limit.String() + " (--node-timeout)"
}

// WithoutHost makes the reasons of like nodes equal, so that they are said once.
func WithoutHost(reason, host string) string {
	return regexp.MustCompile(`\b`+regexp.QuoteMeta(host)+`\b`).ReplaceAllLiteralString(reason, "HOST")
}
