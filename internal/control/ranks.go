package control

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"syscall"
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
	// status and signal say how it ended, if it exited.
	exited         bool
	status, signal uint8
}

// life is the state of one job.
type life struct {
	id      job.ID
	apps    []job.App // with only their programs and counts
	layout  job.Layout
	ranks   []rank
	live    int
	joined  int // live ranks between MPI_Init and MPI_Finalize
	started int
	// awaited means that a parent waits for it to join. withdrawn means that its end is no failure.
	awaited, withdrawn bool
	// absent is the first rank that ended well without joining, or -1.
	absent     int
	strandedAt time.Time
	// builds holds the first rank to show each kind of library.
	builds []job.Event
}

// Add registers a job that is about to start. Each App's Count must be filled in.
func (c *Core) Add(id job.ID, apps []job.App, layout job.Layout, awaited bool) {
	size := layout.Size()
	j := &life{id: id, layout: layout, ranks: make([]rank, size), live: size, awaited: awaited, absent: -1}
	for _, app := range apps {
		j.apps = append(j.apps, job.App{Argv: []string{app.Argv[0]}, Count: app.Count})
	}
	c.jobs[id], c.active[id] = j, j
	c.live += size
}

// Withdraw marks a job whose start has failed. However its ranks end, the launch goes on.
func (c *Core) Withdraw(id job.ID) { c.jobs[id].withdrawn, c.jobs[id].absent = true, -1 }

// Running reports whether a rank has yet to end.
func (c *Core) Running(proc job.Proc) bool { return !c.jobs[proc.Job].ranks[proc.Rank].ended }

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
		if j.started++; j.started == len(j.ranks) && !j.withdrawn {
			c.actions = append(c.actions, Action{Started: j.id})
		}
	case job.Joined:
		j.move(r, joined)
	case job.Finalized:
		j.move(r, finalized)
	case job.Aborted:
		c.aborted(now, j, event)
	case job.Exited:
		c.exited(now, j, event)
	case job.Identified:
		c.identified(now, j, event)
	case job.Unstarted:
		c.end(j, r)
	}
	switch {
	case j.absent >= 0 && j.awaited && !c.Ending():
		c.Fail(now, c.blameAbsent(j))
	case j.absent < 0 || j.joined == 0:
		j.strandedAt = time.Time{}
	case j.strandedAt.IsZero():
		j.strandedAt = now.Add(strandDelay)
	}
	c.settle(now)
}

// NodesLost ends the ranks of nodes that can no longer be reached, and fails the launch.
func (c *Core) NodesLost(now time.Time, lost func(node int) bool, failure *job.Failure) {
	for _, j := range c.active {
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
	if j.live == 0 {
		delete(c.active, j.id)
		c.actions = append(c.actions, Action{Ended: j.id})
	}
}

// identified fails a job whose ranks have libraries that cannot meet.
func (c *Core) identified(now time.Time, j *life, event job.Event) {
	known := false
	for _, earlier := range j.builds {
		if earlier.Build.Clashes(*event.Build) {
			pair := []job.Event{earlier, event}
			slices.SortFunc(pair, func(a, b job.Event) int { return a.Proc.Rank - b.Proc.Rank })
			c.Fail(now, job.Clash(pair[0].Proc.String(), *pair[0].Build, pair[1].Proc.String(), *pair[1].Build))
			return
		}
		known = known || earlier.Build.Kind == event.Build.Kind
	}
	if !known {
		j.builds = append(j.builds, event)
	}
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
	r.exited, r.status, r.signal = true, uint8(event.Code), uint8(event.Signal)
	var failure *job.Failure
	switch {
	case r.aborted || j.withdrawn:
		return
	case event.Reason == job.OutOfMemory:
		failure = c.blame(j, event.Proc, job.CauseOutOfMemory, job.StatusSignal+int(event.Signal), "was killed for running out of memory").
			Advise("run fewer ranks on each node, or ask for more memory")
	case event.Reason == job.ProbablyOutOfMemory:
		failure = c.blame(j, event.Proc, job.CauseOutOfMemory, job.StatusSignal+int(event.Signal), "was killed, probably for running out of memory").
			Advise("run fewer ranks on each node, or ask for more memory")
	case event.Signal != 0:
		failure = c.blame(j, event.Proc, job.CauseSignal, job.StatusSignal+int(event.Signal), "was killed by "+job.SignalName(event.Signal))
		if event.Reason == job.SharedMemoryFull {
			failure.Advice = "/dev/shm is full there; remove old files from it, or enlarge it (Docker: --shm-size=1g)"
		}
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
	switch {
	case r.stage == finalized: // nobody waits for it any more
		c.record(failure)
	case c.config.KeepGoing && c.phase == running:
		if c.record(failure); r.stage == unjoined && j.absent < 0 {
			j.absent = event.Proc.Rank
		}
	default:
		c.Fail(now, failure)
	}
}

func (c *Core) failStranded(now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(c.active)) {
		if j := c.jobs[id]; !j.strandedAt.IsZero() && !now.Before(j.strandedAt) {
			c.Fail(now, c.blameAbsent(j))
			return
		}
	}
}

func (c *Core) blameAbsent(j *life) *job.Failure {
	return c.blame(j, job.Proc{Job: j.id, Rank: j.absent}, job.CauseNoInit, job.StatusLeftEarly, "exited without calling MPI_Init, where others wait for it")
}

// blame describes what a rank did, with its host, program and pid.
func (c *Core) blame(j *life, proc job.Proc, cause job.Cause, status int, deed string) *job.Failure {
	host := c.config.Hosts[j.layout.NodeOf(proc.Rank)]
	detail := job.Show(j.apps[job.AppOf(j.apps, proc.Rank)].Argv[0])
	if pid := j.ranks[proc.Rank].pid; pid != 0 {
		detail += fmt.Sprintf(", pid %d", pid)
	}
	return &job.Failure{
		Cause: cause, Status: status, Proc: &proc, Host: host,
		Message: fmt.Sprintf("%v on %s %s (%s)", proc, host, deed, detail),
	}
}

// RankState is what is known of one rank.
type RankState struct {
	Proc job.Proc
	Node int
	PID  int
	// Joined and Finalized say whether it has begun MPI_Init and called MPI_Finalize.
	Joined, Finalized bool
	Ended             bool
	// Exited means that its end was seen. Status and Signal then say how it went.
	Exited bool
	Status int
	Signal syscall.Signal
}

// End says in words how the rank ended.
func (s RankState) End() string {
	switch {
	case s.Signal != 0:
		return "killed by " + job.SignalName(s.Signal)
	case s.Exited:
		return fmt.Sprintf("exited with status %d", s.Status)
	case s.PID == 0:
		return "not started"
	}
	return "lost"
}

// Ranks yields the state of every rank, job by job.
func (c *Core) Ranks() iter.Seq[RankState] {
	return func(yield func(RankState) bool) {
		for _, id := range slices.Sorted(maps.Keys(c.jobs)) {
			for i, node := range c.jobs[id].layout.All() {
				r := c.jobs[id].ranks[i]
				if !yield(RankState{
					Proc: job.Proc{Job: id, Rank: i}, Node: node, PID: int(r.pid), Joined: r.stage != unjoined, Finalized: r.stage == finalized,
					Ended: r.ended, Exited: r.exited, Status: int(r.status), Signal: syscall.Signal(r.signal),
				}) {
					return
				}
			}
		}
	}
}

// HasJoined reports whether a rank has begun MPI_Init.
func (c *Core) HasJoined(proc job.Proc) bool {
	j := c.jobs[proc.Job]
	return j != nil && proc.Rank >= 0 && proc.Rank < len(j.ranks) && j.ranks[proc.Rank].stage != unjoined
}
