package job

import "time"

// Command is everything that the user asked of one launch.
type Command struct {
	Spec     Spec
	Settings Settings
	// Grace is the time that ranks have to end after the user's signal.
	Grace time.Duration
	// Hosts are those that the user named, for all programs together.
	Hosts  []Host
	Method Method
	Remote Remote
	// Stdin is the rank that reads it, AllRanks or NoRank.
	Stdin int
}

// NoRank as the reader of stdin leaves it unread.
const NoRank = -2

// Method is a way to start agents on other nodes.
type Method uint8

// The methods. Automatic is Slurm inside its allocations, and ssh elsewhere.
const (
	Automatic Method = iota
	SSH
	Slurm
	// LocalOnly ignores any allocation.
	LocalOnly
)

// Remote holds what any parent needs to start and watch its children.
type Remote struct {
	// SSH is the command, and SSHArgs its arguments before the host.
	SSH     []string
	SSHArgs []string
	FanOut  int
	// Timeout is how long a node may be silent before it counts as lost.
	Timeout time.Duration
	// Interface, if set, is the only one through which agents are dialled.
	Interface string
}
