package control

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"tutti/internal/job"
)

// strandDelay is how long ranks stay joined, after a peer has left without joining, before they count as
// waiting for it. A tool that only opens and closes a connection is gone by then.
const strandDelay = 500 * time.Millisecond

type stage uint8

const (
	unjoined stage = iota
	joined
	finalized
)

type rank struct {
	pid     int32
	stage   stage
	ended   bool
	aborted bool
}

// life is the state of one job.
type life struct {
	apps   []job.App
	layout job.Layout
	ranks  []rank
	live   int
	joined int // live ranks between MPI_Init and MPI_Finalize
	// absent is the first rank that ended well without joining, or -1.
	absent     int
	strandedAt time.Time
}

// Add registers a job that is about to start. Each App's Count must be filled in.
func (c *Core) Add(id job.ID, apps []job.App, layout job.Layout) {
	size := layout.Size()
	c.jobs[id] = &life{apps: apps, layout: layout, ranks: make([]rank, size), live: size, absent: -1}
	c.live += size
}

// Handle takes a step in a rank's life. Steps of ranks that have ended are ignored.
func (c *Core) Handle(now time.Time, event job.Event) {
	j := c.jobs[event.Proc.Job]
	if j == nil || event.Proc.Rank < 0 || event.Proc.Rank >= len(j.ranks) || j.ranks[event.Proc.Rank].ended {
		return
	}
	r := &j.ranks[event.Proc.Rank]
	switch event.Kind {
	case job.Started:
		r.pid = int32(event.PID)
	case job.Joined:
		j.move(r, joined)
	case job.Finalized:
		j.move(r, finalized)
	case job.Aborted:
		c.aborted(now, j, event)
	case job.Exited:
		c.exited(now, j, event)
	case job.Unstarted:
		c.end(j, r)
	}
	switch {
	case j.absent < 0 || j.joined == 0:
		j.strandedAt = time.Time{}
	case j.strandedAt.IsZero():
		j.strandedAt = now.Add(strandDelay)
	}
	c.settle(now)
}

// NodesLost ends the ranks of nodes that can no longer be reached, and fails the launch.
func (c *Core) NodesLost(now time.Time, lost func(node int) bool, failure *job.Failure) {
	for _, j := range c.jobs {
		for i, node := range j.layout.All() {
			if r := &j.ranks[i]; !r.ended && lost(node) {
				c.end(j, r)
			}
		}
	}
	c.Fail(now, failure)
	c.settle(now)
}

func (j *life) move(r *rank, to stage) {
	if r.stage == joined {
		j.joined--
	}
	if r.stage = to; to == joined {
		j.joined++
	}
}

func (c *Core) end(j *life, r *rank) {
	if r.stage == joined {
		j.joined--
	}
	r.ended = true
	j.live--
	c.live--
}

func (c *Core) aborted(now time.Time, j *life, event job.Event) {
	status := event.Code & 0xff
	if status == 0 && event.Code != 0 {
		status = 1
	}
	j.ranks[event.Proc.Rank].aborted = true
	failure := c.blame(j, event.Proc, job.CauseAbort, status, fmt.Sprintf("called MPI_Abort with code %d", event.Code))
	switch {
	case !event.Reflex || c.result.Failure != nil && c.phase == running:
		c.Fail(now, failure)
	case !c.Ending():
		c.record(failure)
		c.phase, c.deadline = inquest, now.Add(inquestDelay)
	}
}

func (c *Core) exited(now time.Time, j *life, event job.Event) {
	r := &j.ranks[event.Proc.Rank]
	c.end(j, r)
	var failure *job.Failure
	switch {
	case r.aborted:
		return
	case event.Signal != 0:
		failure = c.blame(j, event.Proc, job.CauseSignal, job.StatusSignal+int(event.Signal), "was killed by "+job.SignalName(event.Signal))
	case event.Code != 0:
		failure = c.blame(j, event.Proc, job.CauseExit, event.Code, fmt.Sprintf("exited with status %d", event.Code))
	case r.stage == joined:
		failure = c.blame(j, event.Proc, job.CauseNoFinalize, job.StatusLeftEarly, "exited without calling MPI_Finalize")
	default:
		if r.stage == unjoined && j.absent < 0 {
			j.absent = event.Proc.Rank
		}
		return
	}
	if r.stage == finalized {
		c.record(failure) // nobody waits for it any more
	} else {
		c.Fail(now, failure)
	}
}

func (c *Core) failStranded(now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(c.jobs)) {
		if j := c.jobs[id]; !j.strandedAt.IsZero() && !now.Before(j.strandedAt) {
			c.Fail(now, c.blame(j, job.Proc{Job: id, Rank: j.absent}, job.CauseNoInit, job.StatusLeftEarly,
				"exited without calling MPI_Init, where others wait for it"))
			return
		}
	}
}

// blame describes what a rank did, with its host, program and pid.
func (c *Core) blame(j *life, proc job.Proc, cause job.Cause, status int, deed string) *job.Failure {
	host := c.config.Hosts[j.layout.NodeOf(proc.Rank)]
	detail := job.Show(j.program(proc.Rank))
	if pid := j.ranks[proc.Rank].pid; pid != 0 {
		detail += fmt.Sprintf(", pid %d", pid)
	}
	return &job.Failure{
		Cause: cause, Status: status, Proc: &proc, Host: host,
		Message: fmt.Sprintf("%v on %s %s (%s)", proc, host, deed, detail),
	}
}

func (j *life) program(rank int) string {
	for _, app := range j.apps {
		if rank -= app.Count; rank < 0 {
			return app.Argv[0]
		}
	}
	return ""
}
