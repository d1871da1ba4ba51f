package job

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Debugging is what the user asked for to find a crash, a hang or the cause of slowness.
type Debugging struct {
	// Backtrace has each rank watched for crashes. Hold stops each at its start.
	Backtrace, Hold bool
	// Summary has the ranks sampled, to say at the end why they were slow.
	Summary bool
	Tools   []Tool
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
