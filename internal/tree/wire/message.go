// Package wire holds the messages between the launcher and its agents.
package wire

import (
	"syscall"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/profile"
	"tutti/internal/hw/cxi"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/framework"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pals"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/tree/link"
)

// Message is what travels on a link's control lane. Exactly one field is set.
type Message struct {
	// Towards the agents.
	Setup    *Setup          `cbor:"1,keyasint,omitempty"`
	Launch   *Launch         `cbor:"2,keyasint,omitempty"`
	Signal   *Signal         `cbor:"3,keyasint,omitempty"`
	Shutdown *Shutdown       `cbor:"4,keyasint,omitempty"`
	Answer   *Answer         `cbor:"5,keyasint,omitempty"`
	Written  *Written        `cbor:"6,keyasint,omitempty"`
	Result   *exchange.Fence `cbor:"7,keyasint,omitempty"`
	// Forget names a job that has ended on every node.
	Forget job.ID `cbor:"8,keyasint,omitempty"`

	Survey *Survey `cbor:"9,keyasint,omitempty"`
	Dead   *Dead   `cbor:"13,keyasint,omitempty"`

	Reply *Reply `cbor:"16,keyasint,omitempty"`

	// Between an srun task and its agent. Its Events carry the rank's pid, and then its raw wait status as the Code.
	Join *Join `cbor:"11,keyasint,omitempty"`
	Run  *Run  `cbor:"12,keyasint,omitempty"`

	// Linger has a task wait for what its rank has left. It answers as an agent does, with Lingering and Warning.
	Linger *LingerTerms `cbor:"17,keyasint,omitempty"`

	// From one agent to another.
	Fetch *Fetch `cbor:"10,keyasint,omitempty"`

	// Tunnel goes between a pool and a daemon, and Pool between a pool and a client.
	Tunnel *Tunnel `cbor:"14,keyasint,omitempty"`
	Pool   *Pool   `cbor:"15,keyasint,omitempty"`

	// Supervision goes between a pool and the supervisor of a script.
	Supervision *Supervision `cbor:"50,keyasint,omitempty"`

	// Towards the launcher.
	Ready   *Ready      `cbor:"20,keyasint,omitempty"`
	Events  []job.Event `cbor:"21,keyasint,omitempty"`
	Fault   *Fault      `cbor:"22,keyasint,omitempty"`
	Request *Request    `cbor:"23,keyasint,omitempty"`
	// Continuation carries the rest of an open line, which must overtake the output that waits for it.
	Continuation *link.Chunk `cbor:"24,keyasint,omitempty"`
	// Bye is an agent's last message: its processes and files are gone, and its output is sent.
	Bye  bool            `cbor:"25,keyasint,omitempty"`
	Part *exchange.Fence `cbor:"26,keyasint,omitempty"`
	// Unreachable hands back agents that the sender could not start, for the launcher to try.
	Unreachable []start.Route `cbor:"27,keyasint,omitempty"`
	Findings    *Findings     `cbor:"28,keyasint,omitempty"`

	Crash   *diagnosis.Crash `cbor:"31,keyasint,omitempty"`
	Inquiry *Inquiry         `cbor:"32,keyasint,omitempty"`
	// Warning is for the user, who gets each once.
	Warning string `cbor:"34,keyasint,omitempty"`
	// Changed means that a watched file has.
	Changed bool `cbor:"33,keyasint,omitempty"`

	// StdinTaken is the most of the launcher's stdin that any rank of the sender has read.
	StdinTaken int64      `cbor:"36,keyasint,omitempty"`
	Lingering  *Lingering `cbor:"35,keyasint,omitempty"`

	// Digest has the samples of the sender's subtree, and comes just before Bye.
	Digest *profile.Digest `cbor:"39,keyasint,omitempty"`

	// StepSignal is the scheduler's, to the sender's step. Its ranks get it without the launcher's help.
	StepSignal syscall.Signal `cbor:"30,keyasint,omitempty"`

	// Stuck is for the sender's parent, which gives it up. It names a step that has made no progress.
	Stuck string `cbor:"29,keyasint,omitempty"`

	// unread is the body of a message for the launcher that a relaying link has not decoded. It can only be sent on.
	unread []byte
}

// Destination returns the node for which a message is meant, if it is for one only.
func (m *Message) Destination() (node int, single bool) {
	switch {
	case m.Answer != nil:
		return m.Answer.Node, true
	case m.Reply != nil:
		return m.Reply.Node, true
	case m.Written != nil:
		return m.Written.Node, true
	case m.Tunnel != nil && m.Tunnel.Down:
		return m.Tunnel.Node, true
	case m.Fetch != nil && m.Fetch.Reply:
		return m.Fetch.Asker, true
	case m.Fetch != nil:
		return m.Fetch.Owner, true
	}
	return 0, false
}

// Join is an srun task's first message.
type Join struct {
	Task int
	CPUs topo.Set
	Spec job.Spec
	// PMISocket is the inode of the rank's end, by which its processes can be found should the task be killed.
	PMISocket uint64
	// PID is the task's own. The task adopts the processes that its rank leaves.
	PID int
}

// Run tells a task to start its rank.
type Run struct {
	Path, Dir string
	Argv      []string
	Env       job.Env
	// Scratch is the agent's directory, which must outlast the rank.
	Scratch string
}

// Fetch asks for the data that a rank on another node has published, or brings it.
type Fetch struct {
	Asker, Owner int
	Ticket       uint64
	Proc         job.Proc
	Reply        bool
	Found        bool
	Data         []byte
}

// Setup tells an agent who it is and what to prepare for.
type Setup struct {
	start.Route
	// Below is the agents that this one starts, directly or not.
	Below  []start.Route
	Traits start.Traits
	Rules  start.NodeRules
	Remote job.Remote
	// Nodes is the number of agents in the launch.
	Nodes    int
	Settings job.Settings
	State    job.State
	// Strictness holds the rules of a scheduler whose plug-in has started the launch.
	Strictness job.Strictness
	// Spec is the first job. The agent picks its libraries to suit the programs.
	Spec job.Spec
	// Describe asks for Ready.Circumstances, and for all that an MPI program would get, whatever the program.
	Describe bool
	// Record asks for Ready.Software, and for the ranks' footprints.
	Record bool
	// Signals and Grace are the command's. Witness means that a scheduler may signal agents and ranks by itself.
	Signals job.SignalRules
	Grace   time.Duration
	Witness bool
	// TerminalGroup is the process group that a rank must join to read the launcher's stdin, or 0.
	TerminalGroup int
	// Terminal is the size of the launcher's stdout, if that is a terminal, and ErrorTerminal that of its stderr.
	Terminal, ErrorTerminal *WindowSize
	// Restarts counts the earlier attempts.
	Restarts int
	// Origin is the launcher's process.
	Origin diagnosis.Origin
	// Warnings are about the way in which it was started, and come back in Ready.
	Warnings []string
}

// WindowSize is a terminal's size in characters.
type WindowSize struct{ Rows, Columns uint16 }

// Ready is an agent's answer to Setup.
type Ready struct {
	Node int
	// Hostname is what the node calls itself, and so what MPI_Get_processor_name gives.
	Hostname string
	Topology PackedTopology
	// Tasks holds the seats of the tasks that have joined.
	Tasks []job.Seat
	// Slingshot is nil on a node with no such NIC and no credentials.
	Slingshot *cxi.State
	// Interfaces is set in a launch of several nodes.
	Interfaces []hostaddr.Interface
	// Site is set for --framework.
	Site     *framework.Site
	Software *job.Software
	// UsesMPI means that some program was recognised as one of an MPI.
	UsesMPI bool
	// Programs are those that its ranks may run.
	Programs []pals.Program
	// Builds holds the MPI library of each App, if there are several Apps.
	Builds []job.MPIBuild
	// Problems holds, by App, why it could not start here.
	Problems map[int]*job.Failure
	// Circumstances are those of the first App, as far as the node knows them.
	Circumstances *mpilib.Circumstances
	// Warnings do not name the node, so that those of like nodes can be said once.
	Warnings []string
}

// Launch starts a job.
type Launch struct {
	Job job.ID
	// Name is the PMIx namespace and the PMI store. Other users must not be able to guess it.
	Name string
	// Spec has each App's Count filled in.
	Spec   job.Spec
	Layout job.Layout
	// Shares holds the plans of the receiver's subtree.
	Shares []Share
	// Hosts is the folded list of all nodes' names.
	Hosts    string
	Universe int
	// Stdin is the rank that reads it, job.AllRanks or job.NoRank.
	Stdin int
	// StdinInherited means that this one rank has the launcher's own descriptor, so that nothing is forwarded.
	StdinInherited bool
	// Takeover is set for the first job of a launcher that Slurm may kill before the ranks.
	Takeover *Takeover
	// Added is what the launcher sets for all ranks, over what they inherit.
	Added job.Env
	// Parent is the name of the job that spawned this one, and Preset what it wants in the PMI store.
	Parent string
	Preset []exchange.Name
	// ParentRank is the rank of the Parent that asked for the spawn.
	ParentRank int
	// Offset counts the ranks of the launch's earlier jobs.
	Offset int
	// Networks is what the nodes' interfaces have in common.
	Networks mpilib.Networks
	// PALS is set for a job that gets Cray MPICH's launch file.
	PALS *pals.Job
}

// Signal is sent on to the ranks.
type Signal struct {
	Signal syscall.Signal
	// Job, if set, is the only one to get it, and starts no more ranks.
	Job job.ID
	// Stop means that the job is ending, so ranks that have not started never will.
	Stop   bool
	Source signals.Source
	// ToGroup means that the ranks in the terminal's process group, or in that of a step's tasks, already have it.
	ToGroup bool
}

// ArrivedAt gives the signal as the receiver's core takes it. No time travels, since the nodes' clocks may differ.
func (s Signal) ArrivedAt(now time.Time) signals.Signal {
	return signals.Signal{Number: s.Signal, Source: s.Source, ToGroup: s.ToGroup, At: now}
}

// Dead names ranks and nodes for which nobody should wait any longer.
type Dead struct {
	Procs []job.Proc
	Nodes []int
}

// Shutdown follows the end of the last rank.
type Shutdown struct {
	// Failed means that the ranks were stopped, so that of their children only filters are waited for.
	Failed bool
	// Hurried means that a signal or the time limit allows even those no more than Grace.
	Hurried bool
	// Grace is the time left for the children of ranks to act on the signal that stopped the job.
	Grace time.Duration
}

// Lingering says that a node has begun to wait for processes that its ranks have left, or that this is over.
type Lingering struct {
	Node int
	Over bool
}

// Fault is a failure that an agent met.
type Fault struct {
	Node int
	// Job is the job that could not start, or 0 when the node as a whole is unusable.
	Job     job.ID
	Failure *job.Failure
	// Lost lists the nodes from which nothing more will be heard.
	Lost []int
	// RanksGone means that those of the lost Node itself are known to have been killed, or that its agent is about
	// to kill them, because its keeper has died.
	RanksGone bool
	// Signal, if set, is one that the agent got. Its ranks get time to act on it.
	Signal syscall.Signal
}

// Request carries a rank's request to the launcher.
type Request struct {
	Node   int
	Ticket uint64
	exchange.Request
}

// Answer is the launcher's reply to the Request with the same Node and Ticket.
type Answer struct {
	Node   int
	Ticket uint64
	exchange.Answer
}

// Written says that a partial line has reached the user, and that its stream may go on.
type Written struct {
	Node   int
	Proc   job.Proc
	Stream job.Stream
}
