package wire

import (
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
	"tutti/internal/sched"
	"tutti/internal/signals"
)

// ScriptTerms make a submission a script, whose own launches queue in the pool.
type ScriptTerms struct {
	// Address names the sockets that the daemon of its node opens for it.
	Address string
	Grace   time.Duration
	Signals job.SignalRules
	// KeepDaemons and Retried are those of its command.
	KeepDaemons, Retried bool
}

// Heritage is what one of a script's launches takes from it.
type Heritage struct {
	Subject string
	Retried bool
	// StreamFiles, if set, take the script's output once the scheduler has killed the pool.
	StreamFiles *sched.StreamFiles
}

// SupervisorSuffix turns a script's address into that for its supervisor.
const SupervisorSuffix = "-supervisor"

// FirstCall is the lowest ID of a tunnel that a daemon has opened. Each daemon counts its own.
const FirstCall uint64 = 1 << 63

// Call opens a tunnel from a daemon to its pool, for a process that has connected to one of a script's sockets.
type Call struct {
	// Guest is the tunnel of the script's own agent, and Suffix that of the socket's name.
	Guest  uint64
	Suffix string
}

// Script is a message between a pool and the launcher of a script, or of one of a script's launches. One field is set.
type Script struct {
	// Stalled tells a script's launcher whether the script now only waits for other jobs.
	Stalled *bool `cbor:"1,keyasint,omitempty"`
	// Scheduled tells the pool of a scheduler's signal that a script is about to get.
	Scheduled syscall.Signal `cbor:"2,keyasint,omitempty"`
	// StreamFiles gives the pool those for the Heritage, before the script starts.
	StreamFiles *sched.StreamFiles `cbor:"10,keyasint,omitempty"`
	// AskAccount follows a script's end. Account answers it once the processes of its launches are gone.
	AskAccount bool     `cbor:"3,keyasint,omitempty"`
	Account    *Account `cbor:"4,keyasint,omitempty"`
	// AskWhereabouts asks where the ranks of a script's launches are, and Whereabouts answers.
	AskWhereabouts bool   `cbor:"8,keyasint,omitempty"`
	Whereabouts    string `cbor:"9,keyasint,omitempty"`

	// AskSource asks who is behind a signal that a launch has got, and Source answers.
	AskSource syscall.Signal `cbor:"5,keyasint,omitempty"`
	Source    signals.Source `cbor:"6,keyasint,omitempty"`
	// Outcome is a launch's last. The pool closes the link when the script may go on.
	Outcome *Outcome `cbor:"7,keyasint,omitempty"`
}

// Outcome is how one of a script's launches has ended.
type Outcome struct {
	Failure *job.Failure
	job.Usage
}

// Account is what a pool knows of a script that has ended.
type Account struct {
	// Usage lacks the CPU time and the memory of the script's own processes.
	Usage leasing.Usage
	// Failures holds those that the script's status may stand for, by their statuses.
	Failures map[int]*job.Failure
	// Lost says when each node was lost on which one of its launches had an agent.
	Lost map[int]time.Time
}

// Supervision is a message between a pool and the supervisor of a script. One field is set.
type Supervision struct {
	// From the pool. Terms is its first.
	Terms *ScriptTerms `cbor:"1,keyasint,omitempty"`
	Move  *Move        `cbor:"2,keyasint,omitempty"`
	// AwaitStop follows a Ctrl-Z. Stopped answers it once the launchers have stopped.
	AwaitStop bool `cbor:"3,keyasint,omitempty"`

	// From the supervisor.
	Stopped bool `cbor:"4,keyasint,omitempty"`
	// Ending means that the script has been told to end, or has failed, and may start no more launches.
	Ending bool `cbor:"5,keyasint,omitempty"`
	// ShellEnded follows a shell that has ended well.
	ShellEnded *Survivors `cbor:"6,keyasint,omitempty"`

	// Conclusion goes to the pool with any failure that the supervisor has found. It comes back once the launches that
	// the shell left have ended, with the failure of the first of those in its place.
	Conclusion *Conclusion `cbor:"7,keyasint,omitempty"`
}

// Survivors tells the launches that have outlived a script's shell from those that it may have waited for.
type Survivors struct {
	// At is a time like Submission.Sent, and Launchers lists the pids of those that ran just after it.
	At        int64
	Launchers []int
}

// Move has the processes of a script that are bound to some CPUs bound to others.
type Move struct{ From, To topo.Set }

// Conclusion says whether a script whose shell has ended well has failed all the same.
type Conclusion struct{ Failure *job.Failure }
