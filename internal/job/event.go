package job

import "syscall"

// EventKind is a step in a rank's life.
type EventKind uint8

// What an agent reports of a rank.
const (
	Started EventKind = iota + 1
	// Joined means that the rank has begun MPI_Init.
	Joined
	Finalized
	Aborted
	Exited
	// Unstarted means that the rank will never run, because its job is being stopped.
	Unstarted
	// Identified names the library of a rank that has been in MPI_Init for a while.
	Identified
	// Finalizing is a rank that has been seen in MPI_Finalize after a peer has died.
	Finalizing
	// Initialized means that the rank's whole job is through MPI_Init. Only a tolerant launch hears of it.
	Initialized
	// Leaving is a rank that will exit with the Code, which is not 0, once its MPI_Finalize has returned.
	Leaving
	// Alone is a rank whose program has been seen to run as a job of its own.
	Alone
	// Inherited is a rank whose process has ended, and has left another to go on with its work.
	Inherited
)

// Event is one step in one rank's life.
type Event struct {
	_    struct{} `cbor:",toarray"`
	Kind EventKind
	Proc Proc
	// PID goes with Started and Inherited.
	PID int
	// Code is the exit status, or the code given to MPI_Abort.
	Code int
	// Signal is what killed the rank, if anything did.
	Signal syscall.Signal
	// Reflex marks an abort or an exit that may be only the reaction to the death of a peer.
	Reflex bool
	Reason Reason
	// Wrapped marks the exit of a shell or a tool, which runs the program as its child.
	Wrapped bool
	// Protocol goes with Joined, and Build with Identified.
	Protocol Protocol
	Build    *MPIBuild
	// Footprint goes with Started and Exited, if a report is wanted.
	Footprint *Footprint
	// Singleton goes with Alone, and with Exited if there is any such evidence.
	Singleton *Singleton
}

// Reason is what the node shows to be behind the signal that killed a rank.
type Reason uint8

// The reasons.
const (
	OutOfMemory Reason = iota + 1
	SharedMemoryFull
	// ProbablyOutOfMemory is a kill by a count that other jobs add to.
	ProbablyOutOfMemory
	OutOfCPUTime
)
