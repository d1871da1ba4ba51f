package wire

import (
	"syscall"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/signals"
	"tutti/internal/start"
)

// Tunnel carries the link between a pool's client and one of its agents, through the daemon of that agent's node.
// One that a daemon has opened carries a connection from a script to the pool. Exactly one of the fields after Script
// is set.
type Tunnel struct {
	Node int    `cbor:"1,keyasint,omitempty"`
	ID   uint64 `cbor:"2,keyasint,omitempty"`
	Down bool   `cbor:"3,keyasint,omitempty"`
	// Script goes with Open, and is the address of the script that the agent is to run, if any.
	Script string `cbor:"9,keyasint,omitempty"`

	// Call is a daemon's first word in a tunnel of its own.
	Call *Call `cbor:"10,keyasint,omitempty"`
	// Open has the daemon start an agent.
	Open *Guest `cbor:"4,keyasint,omitempty"`
	Data []byte `cbor:"5,keyasint,omitempty"`
	// Credit allows one more message with Data.
	Credit bool `cbor:"6,keyasint,omitempty"`
	// Close follows the sender's last Data.
	Close bool `cbor:"7,keyasint,omitempty"`
	// Ended is the daemon's last word: the agent and all its processes are gone.
	Ended *Fate `cbor:"8,keyasint,omitempty"`
}

// Guest is what a daemon must know to start a job's agent.
type Guest struct {
	KeepDaemons bool
	// EndsAtSilence means that the job must not outlast a pool that has fallen silent.
	EndsAtSilence bool
}

// Fate says how a node's agent ended. Text is empty if that was in good order.
type Fate struct {
	Node int
	Text string
}

// Attach opens a client's connection for one agent, in fixed size and little-endian. The agent's link follows.
type Attach struct {
	Client, Node int64
	// Ticket is that of the Fate which will tell of this agent's end.
	Ticket uint64
	Guest
}

// AgentsSuffix turns the name of a pool's socket into that for Attach.
const AgentsSuffix = "-agents"

// Pool is a message between a pool and a client. Exactly one of the fields after Attempt is set.
type Pool struct {
	// Ticket numbers a client's request, and comes back with the reply. It is 0 for Submit.
	Ticket uint64 `cbor:"20,keyasint,omitempty"`
	// Attempt counts the times that the pool had heard EndAttempt from this client when it sent the message.
	Attempt int `cbor:"21,keyasint,omitempty"`

	// From the client. Submit is its first.
	Submit *Submission `cbor:"1,keyasint,omitempty"`
	// Extend asks for more, now or never, and Release gives such a lease back.
	Extend  *Extension `cbor:"2,keyasint,omitempty"`
	Release int        `cbor:"3,keyasint,omitempty"`
	// Name is a request to the pool's name service.
	Name *Request `cbor:"4,keyasint,omitempty"`
	// EndAttempt says that the launch's agents have gone. Any later ones know nothing of what those were told.
	EndAttempt bool `cbor:"9,keyasint,omitempty"`
	// Exit is the client's last, and gives its status.
	Exit *int `cbor:"19,keyasint,omitempty"`
	// AskSuspended asks whether the scheduler has suspended the pool's nodes.
	AskSuspended bool `cbor:"17,keyasint,omitempty"`
	// AskEviction asks why the scheduler has sent SIGTERM to the client itself.
	AskEviction bool `cbor:"60,keyasint,omitempty"`

	// Reply answers an Inquiry.
	Reply *Reply `cbor:"41,keyasint,omitempty"`

	// Either way. Forget names a job that has ended. The others are for Open MPI's connections between launches:
	// Outlines describe the sender's jobs, or the guests that the client is to know of.
	Forget   job.ID          `cbor:"5,keyasint,omitempty"`
	Outlines []Outline       `cbor:"6,keyasint,omitempty"`
	Fence    *exchange.Fence `cbor:"7,keyasint,omitempty"`
	Fetch    *Fetch          `cbor:"8,keyasint,omitempty"`
	// Script concerns a script or one of its launches.
	Script *Script `cbor:"50,keyasint,omitempty"`

	// From the pool. Welcome or Refusal answers Submit. Granted or Refusal follows, and answers each Extend.
	Welcome *Welcome     `cbor:"10,keyasint,omitempty"`
	Granted *Granted     `cbor:"11,keyasint,omitempty"`
	Refusal *job.Failure `cbor:"12,keyasint,omitempty"`
	Answer  *Answer      `cbor:"13,keyasint,omitempty"`
	Fate    *Fate        `cbor:"14,keyasint,omitempty"`
	Signal  *Notice      `cbor:"15,keyasint,omitempty"`
	// Eviction is the reason for the scheduler's SIGTERM to the pool's daemons, or answers AskEviction.
	Eviction *start.Reason `cbor:"16,keyasint,omitempty"`
	// Suspended answers AskSuspended.
	Suspended bool `cbor:"18,keyasint,omitempty"`
	// Inquiry is a question of tutti status, and Cancel the order of tutti cancel. Both are for a job that runs.
	Inquiry *Inquiry `cbor:"40,keyasint,omitempty"`
	Cancel  bool     `cbor:"42,keyasint,omitempty"`
}

// Extension is a request for a further lease.
type Extension struct {
	Demand leasing.Demand
	// ForSpawn means that the lease ends with the attempt at the latest.
	ForSpawn bool
}

// FirstGuest is the lowest ID under which a launch knows another launch's job.
const FirstGuest job.ID = 1 << 31

// Outline is what the ranks of other launches must know of a job.
type Outline struct {
	Job  job.ID
	Name string
	// Apps have only their programs and counts.
	Apps   []job.App
	Layout job.Layout
}

// Notice is a signal for a client's job.
type Notice struct {
	Signal syscall.Signal
	Source signals.Source
}

// Submission is a job that wants to run.
type Submission struct {
	// Build is the ID of the client's binary. Its agents will run the pool's.
	Build string
	PID   int
	leasing.Identity
	// Title and Dir are the first program's words and its working directory.
	Title, Dir string
	// Added means that it is no part of the pool's own work.
	Added  bool
	Demand leasing.Demand
	// Trial is for a dry run, which waits for nothing and takes nothing.
	Trial bool
	// Script is set for one.
	Script *ScriptTerms
	// Refusal, if set, is that of a launch which was refused before it came here, and only reports that.
	Refusal *job.Failure
	// Sent is the time in nanoseconds since 1970. The pool may read a submission long after it.
	Sent int64
}

// Welcome says that a job is in the queue, and describes the pool.
type Welcome struct {
	Client int
	// PoolPID and Number are the two parts of the job's id.
	PoolPID, Number int
	// Hosts is the folded list of all nodes' names.
	Hosts   string
	Traits  start.Traits
	Machine job.Machine
	// Heritage is set for one of a script's launches.
	Heritage *Heritage
}

// Granted is a lease, with the pool's own routes to its nodes.
type Granted struct {
	leasing.Lease
	Routes []start.Route
}
