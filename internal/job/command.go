package job

import "time"

// Command is everything that the user asked of one launch.
type Command struct {
	// Argv is the command line, and Given lists the settings that are not defaults.
	Argv  []string
	Given []Setting
	// ForRanks lists the flags on the command line that place ranks or direct their streams.
	ForRanks []string
	// Release is tutti's version.
	Release string
	// Subject, if set, starts the first line of each message about the job, where several jobs share one stderr.
	Subject string
	// Added means that the launch has named its pool by its id, and so is no part of that pool's own work.
	Added bool

	Spec     Spec
	Settings Settings
	State    State
	// Grace is the time that ranks have to end after the user's signal.
	Grace   time.Duration
	Signals SignalRules
	// Hosts are those that the user named, for all programs together.
	Hosts  []Host
	Method Method
	// MethodInherited means that a file or another launcher's variable chose it, and so says nothing of this launch.
	MethodInherited bool
	// IgnoresAllocation means that the launch finds and reaches its hosts as it would outside any.
	IgnoresAllocation bool
	Remote            Remote
	// Rendezvous is set if the Method is ByRendezvous.
	Rendezvous Rendezvous
	// Stdin is the rank that reads it, AllRanks or NoRank.
	Stdin  int
	Output Output
	// Timeout, if not zero, is the launch's time limit.
	Timeout time.Duration
	// Report, if set, is the file for the outcome.
	Report string
	// KeepGoing lets the other ranks run on after one has failed.
	KeepGoing  bool
	Strictness Strictness
	// Universe, if not zero, is MPI_UNIVERSE_SIZE.
	Universe int

	DryRun, JSON, ShowBindings, ShowExits, Quiet, Verbose bool
	// Dialect says which launcher's habits apply, and why.
	Dialect  string
	Warnings []string
}

// Setting is a flag with its value, and where that was found.
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

// Output says what becomes of the ranks' output. In a pattern, %r is the rank, %j the job, %h the host,
// %P the pid, %s the stream, %t the time and %% a percent sign. %3%r is the rank with zeros up to 3 digits.
type Output struct {
	// Label is the pattern with which each line starts.
	Label string
	// Files holds the pattern of each stream's file, or "".
	Files [Streams]string
	// Folder, if set, is the directory in which each job takes a numbered folder that did not exist. In Files, %j is
	// then that number.
	Folder string
	// Copy sends a stream that has a file to the console as well.
	Copy bool
	// Merge sends the ranks' stderr wherever their stdout goes.
	Merge bool
	// KeepRepeats shows each rank's copy of Open MPI's banners.
	KeepRepeats bool
}

// NoRank as the reader of stdin leaves it unread.
const NoRank = -2

// Method is a way to start agents on other nodes. Besides those below, a scheduler may have one of its own.
type Method string

// The methods that need no scheduler.
const (
	// Automatic is the scheduler's own where there is one, and ssh elsewhere.
	Automatic Method = ""
	SSH       Method = "ssh"
	// LocalOnly ignores any allocation.
	LocalOnly Method = "local"
	// Pooled is through the daemons of a pool.
	Pooled Method = "pool"
)

// Remote holds what any parent needs to start and watch its children.
type Remote struct {
	// SSH is the command, and SSHArgs its arguments before the host.
	SSH     []string
	SSHArgs []string
	// Named means that they were asked for, and so are used also where the scheduler has a remote shell.
	Named bool
	// NoCallBack means that an agent logs in to its children, whatever their routes say.
	NoCallBack bool
	FanOut     int
	// Timeout is how long a node may be silent before it counts as lost.
	Timeout time.Duration
	// TimeoutStated means that the user chose Timeout, which then holds for a silent launcher too.
	TimeoutStated bool
	// Unwatched leaves it to the scheduler to give up on a node that falls silent once it has started.
	Unwatched bool
	// JoinTimeout is how long a launch waits for nodes that something else is still starting.
	JoinTimeout time.Duration
	// Interface, if set, lists the interfaces or networks through which agents may be dialled.
	Interface string
	Ports     Ports
}
