package pool

import (
	"fmt"
	"os"
	"slices"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sys/proc"
)

// maxNamed bounds the failed jobs in a summary.
const maxNamed = 10

// Left counts the jobs that have outlived the pool's command, which therefore cannot have seen how they end.
type Left struct {
	// All counts them, and Unfinished those that still wait or run.
	All, Unfinished, Failed int
	// Status is that of the first that failed.
	Status int

	// since is when the command ended, or zero.
	since time.Time
	named []string
}

// consider counts a job if its launcher has lived since the command ended. One that the command waited for has not,
// however late the pool hears of its end. An added job's status is for whoever has added it.
func (l *Left) consider(c *client) {
	if l.since.IsZero() || c.gone || c.Added {
		return
	}
	info, found := proc.Inspect(c.peer)
	alive := found && !info.Zombie && !info.Dying
	if alive || c.Sent > l.since.UnixNano() {
		c.left = true
		l.All++
		l.Unfinished++
	}
}

// ended takes the status of any job's launcher, which is nil if that has not told it.
func (l *Left) ended(c *client, status *int) {
	if !c.left {
		return
	}
	c.left = false
	l.Unfinished--

	code, fate := job.StatusTutti, "its launcher was killed"
	if status != nil {
		code, fate = *status, fmt.Sprintf("status %d", *status)
	}
	if code == 0 {
		return
	}
	if l.Failed == 0 {
		l.Status = code
	}
	l.Failed++
	if len(l.named) < maxNamed {
		l.named = append(l.named, fmt.Sprintf("%s: %s: %s", c.name(), c.shortTitle(), fate))
	}
}

func (c *client) shortTitle() string {
	const longest = 60
	return wording.Cut(wording.Show(c.Title), longest)
}

// name goes by the pid for a launch that was refused before it had a number.
func (c *client) name() string {
	if c.Number == 0 {
		return fmt.Sprintf("pid %d", c.PID)
	}
	return "job " + diagnosis.JobID(os.Getpid(), c.Number)
}

// Summary names the failed jobs, if there are any.
func (l Left) Summary() []string {
	if l.Failed == 0 {
		return nil
	}
	counts := fmt.Sprintf("the pool's command left %s, of which %d failed", wording.Count(l.All, "job"), l.Failed)
	lines := slices.Concat([]string{counts}, l.named)
	if l.Failed > len(l.named) {
		lines = append(lines, fmt.Sprintf("and %d more", l.Failed-len(l.named)))
	}
	return lines
}
