package job

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Debugging is what the user asked for to find a crash or a hang.
type Debugging struct {
	// Backtrace has each rank watched for crashes. Hold stops each at its start.
	Backtrace, Hold bool
	Tools           []Tool
	// IdleTimeout, if not zero, is how long the job may write nothing. Changes to the files in Watch count as output.
	IdleTimeout time.Duration
	Watch       []string
}

// WatchInterval is the time between two looks at the watched files.
func (d Debugging) WatchInterval() time.Duration {
	return min(max(d.IdleTimeout/8, 10*time.Millisecond), time.Minute)
}

// IdleLimit allows for a change that has yet to be seen.
func (d Debugging) IdleLimit() time.Duration {
	if len(d.Watch) > 0 && d.IdleTimeout > 0 {
		return d.IdleTimeout + d.WatchInterval()
	}
	return d.IdleTimeout
}

// Tool is a command under which some ranks of the first job run.
type Tool struct {
	// Ranks is empty for all.
	Ranks []RankRange
	Argv  []string
}

// RankRange includes both its ends.
type RankRange struct{ First, Last int }

// ToolsOf returns the words that go before a rank's program. The tool that was named first is the outermost.
func (d Debugging) ToolsOf(proc Proc, host string) (words []string) {
	has := func(r RankRange) bool { return r.First <= proc.Rank && proc.Rank <= r.Last }
	for _, tool := range d.Tools {
		if proc.Job == First && (len(tool.Ranks) == 0 || slices.ContainsFunc(tool.Ranks, has)) {
			words = append(words, tool.Argv...)
		}
	}
	if len(words) == 0 {
		return nil
	}

	filler := strings.NewReplacer("%%", "%", "%r", strconv.Itoa(proc.Rank), "%h", host)
	for i, word := range words {
		words[i] = filler.Replace(word)
	}
	return words
}

// LastToolRank returns the highest rank that a tool names, or -1.
func (d Debugging) LastToolRank() int {
	last := -1
	for _, tool := range d.Tools {
		for _, ranks := range tool.Ranks {
			last = max(last, ranks.Last)
		}
	}
	return last
}

// Crash is where a rank was when it crashed.
type Crash struct {
	Proc Proc
	// Frames go from the innermost out, as in "update_halo at solver.c:212".
	Frames []string
	// NoLines means that the program has no debug information.
	NoLines bool
	// Problem is why there are no Frames.
	Problem string
	// Signal is what the process died of. It is zero for frames that a rank has printed.
	Signal syscall.Signal
	// Child is nil if the process is the rank's own, or is not known.
	Child *CrashedChild
	// Earlier means that the rank itself was killed by something else.
	Earlier bool
}

// CrashedChild is a process below a rank.
type CrashedChild struct {
	Name string
	PID  int
}

// IsCrash reports whether a signal comes of a program's own fault.
func IsCrash(signal syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{
		syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGABRT, syscall.SIGTRAP, syscall.SIGSYS,
	}, signal)
}
