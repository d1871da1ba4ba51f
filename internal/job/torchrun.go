package job

import "slices"

// Torchrun is what a launch that stands in for torchrun gives its ranks, beyond the framework's variables.
type Torchrun struct {
	Role, RunID string
	// Handled is the value of --signals-to-handle.
	Handled string
	Logs    RankLogs
	// Port is the one that the user has chosen for the store of a job that needs no other node, or 0.
	Port uint16
}

// SortsOutput reports whether some of the ranks' output is not to reach the console as it is. It is false for nil.
func (t *Torchrun) SortsOutput() bool {
	return t != nil && (!t.Logs.Redirects.IsEmpty() || !t.Logs.Tee.IsEmpty() || len(t.Logs.Shown) > 0)
}

// RankLogs says what becomes of each local rank's streams under torchrun's flags.
type RankLogs struct {
	// Dir is the absolute path below which they are kept, or "" for none. Run names the launch's folder there.
	Dir, Run string
	// Redirects go only to files, and Tee to the console too.
	Redirects, Tee StreamChoice
	// Shown, unless empty, lists the only local ranks whose output reaches the console.
	Shown []int
	// Prefix is the template of the start of a line that Tee shows, or "" for the role and the local rank.
	Prefix string
}

// StreamChoice picks streams, as a sum of Stdout and Stderr.
type StreamChoice struct {
	All     Stream
	ByLocal map[int]Stream
}

// Has reports whether a local rank's stream is among them.
func (c StreamChoice) Has(local int, stream Stream) bool { return (c.All|c.ByLocal[local])&stream != 0 }

// IsEmpty reports whether no rank has a stream among them.
func (c StreamChoice) IsEmpty() bool { return c.All == 0 && len(c.ByLocal) == 0 }

// Keeps reports whether a local rank's stream has a file.
func (l RankLogs) Keeps(local int, stream Stream) bool {
	return l.Dir != "" && (l.Redirects.Has(local, stream) || l.Tee.Has(local, stream))
}

// Shows reports whether a local rank's stream reaches the console.
func (l RankLogs) Shows(local int, stream Stream) bool {
	passes := len(l.Shown) == 0 || slices.Contains(l.Shown, local)
	return passes && (l.Tee.Has(local, stream) || !l.Redirects.Has(local, stream))
}

// Devices are what a node's ranks are counted by.
type Devices uint8

// The kinds. A CPU is a hardware thread, and EachGPUOrCPU counts those only on a node without GPUs.
const (
	EachGPU Devices = iota + 1
	EachCPU
	EachGPUOrCPU
)
