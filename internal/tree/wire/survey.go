package wire

import (
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/profile"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// Survey is a question for all agents. Each answers with its Findings.
type Survey struct {
	Ticket uint64
	// Limit is the time in which to answer.
	Limit time.Duration
	// Stacks asks for the ranks' stacks, and Checkup for tutti doctor's checks.
	Stacks, Checkup bool
	// States asks what the ranks' processes show, which Stacks does too.
	States bool
	// Live asks what the ranks have done of late. Without --summary, it has them sampled for some seconds more.
	Live bool
	// Usage asks for the part of that which /proc shows, and so stops no rank.
	Usage bool
	// Waits, if not zero, asks which ranks spend all of that time in one MPI call.
	Waits time.Duration
	// BreakIn, if set, is a Ctrl-C for the debuggers at which the user types.
	BreakIn *Signal
	// NoProgram means that the checks are for the MPI on PATH.
	NoProgram bool
	// Dial lists the beacons of all nodes. Each tries that of the next.
	Dial []Beacon
	// Ports are to be claimed for Cray MPICH, in the place of any earlier ones.
	Ports []uint16
}

// Findings is one agent's answer to a Survey.
type Findings struct {
	Node   int
	Ticket uint64
	Ranks  []RankFindings
	// Members lists who takes part in the fences that ranks here have entered.
	Members []job.Proc
	Checks  []diagnosis.Finding
	// MPI is the path of the library that was checked, and Program that of the executable that led to it.
	MPI, Program string
	Library      mpilib.Library
	Beacon       Beacon
	// Ports are those that it has claimed.
	Ports []uint16
}

// RankFindings is what an agent knows of a running rank.
type RankFindings struct {
	Proc job.Proc
	// Met means that it has been through a fence, as MPI_Init takes every rank.
	Met, InFence bool
	// Stopped is by a signal or a debugger. Finalizing means that it has called MPI_Finalize.
	Stopped, Finalizing bool
	// Waiting answers a Survey's Waits.
	Waiting bool
	// Debugged answers a Survey's BreakIn.
	Debugged bool
	// HoldsStdin means that it does not read its stdin, which keeps the other ranks from theirs.
	HoldsStdin bool
	// Stack is the folded stack of its main thread, or why there is none. Threads are its others.
	Stack   []string
	Threads []diagnosis.Threads
	// LacksPySpy means that Stack has an interpreter's frames where py-spy would give those of a Python script.
	LacksPySpy bool
	// Live answers a Survey's Live or Usage. It is nil for a rank that could not be measured in time.
	Live *profile.Live
}

// Inquiry is a question of tutti status that was put to an agent. The launcher's Reply has the same Node and Ticket.
type Inquiry struct {
	Node   int
	Ticket uint64
	diagnosis.Question
}

// Reply answers an Inquiry.
type Reply struct {
	Node     int
	Ticket   uint64
	Overview *diagnosis.Overview
}

// Beacon is a TCP port that greets whoever connects with a token, to show that it was the node that answered.
type Beacon struct {
	Host, Token string
	Port        uint16
	Interfaces  []Interface
}

// Interface is one address of a network interface.
type Interface struct{ Name, Address string }
