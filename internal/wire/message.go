package wire

import (
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/topo"
)

// Message is what travels on a link's control lane. Exactly one field is set.
type Message struct {
	// Towards the agents.
	Setup    *Setup    `cbor:"1,keyasint,omitempty"`
	Launch   *Launch   `cbor:"2,keyasint,omitempty"`
	Signal   *Signal   `cbor:"3,keyasint,omitempty"`
	Shutdown *Shutdown `cbor:"4,keyasint,omitempty"`
	Answer   *Answer   `cbor:"5,keyasint,omitempty"`
	Written  *Written  `cbor:"6,keyasint,omitempty"`

	// Towards the launcher.
	Ready   *Ready      `cbor:"20,keyasint,omitempty"`
	Events  []job.Event `cbor:"21,keyasint,omitempty"`
	Fault   *Fault      `cbor:"22,keyasint,omitempty"`
	Request *Request    `cbor:"23,keyasint,omitempty"`
	// Continuation carries the rest of an open line, which must overtake the output that waits for it.
	Continuation *job.Chunk `cbor:"24,keyasint,omitempty"`
	// Bye is an agent's last message: its processes and files are gone, and its output is sent.
	Bye bool `cbor:"25,keyasint,omitempty"`
}

// Setup tells an agent who it is and what to prepare for.
type Setup struct {
	Node     int
	Host     string
	Settings job.Settings
	// Spec is the first job. The agent picks its libraries to suit the programs.
	Spec job.Spec
	// SharesStdin means that the agent's descriptor 0 is the launcher's own.
	SharesStdin bool
	// TerminalGroup is the process group that a rank must join to read that descriptor, or 0.
	TerminalGroup int
	// Terminal is the size of the launcher's stdout, if that is a terminal.
	Terminal *WindowSize
}

// WindowSize is a terminal's size in characters.
type WindowSize struct{ Rows, Columns uint16 }

// Ready is an agent's answer to Setup.
type Ready struct {
	Node     int
	Topology *topo.Topology
}

// Launch starts a job.
type Launch struct {
	Job job.ID
	// Name is the PMIx namespace and the PMI store. Other users must not be able to guess it.
	Name string
	// Spec has each App's Count filled in.
	Spec     job.Spec
	Layout   job.Layout
	Nodes    []job.NodePlan
	Universe int
}

// Signal is sent on to the ranks.
type Signal struct {
	Signal syscall.Signal
	// Stop means that the job is ending, so ranks that have not started never will.
	Stop bool
	// FromTerminal means that the ranks in the terminal's process group already have it.
	FromTerminal bool
}

// Shutdown follows the end of the last rank.
type Shutdown struct {
	// Failed means that no process is given time to finish its output.
	Failed bool
	// Grace is the time left for the children of ranks to act on the signal that stopped the job.
	Grace time.Duration
}

// Fault is a failure that an agent met.
type Fault struct {
	Node int
	// Job is the job that could not start, or 0 when the node as a whole is unusable.
	Job     job.ID
	Failure *job.Failure
}

// Request carries a rank's request to the launcher.
type Request struct {
	Node   int
	Ticket uint64
	job.Request
}

// Answer is the launcher's reply to the Request with the same Node and Ticket.
type Answer struct {
	Node   int
	Ticket uint64
	job.Answer
}

// Written says that a partial line has reached the user, and that its stream may go on.
type Written struct {
	Node   int
	Proc   job.Proc
	Stream job.Stream
}
