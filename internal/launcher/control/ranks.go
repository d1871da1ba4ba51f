package control

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

const (
	// strandDelay is how long ranks stay joined, after a peer has left without joining, before they count as
	// waiting for it. A tool that only opens and closes a connection is gone by then.
	strandDelay = 500 * time.Millisecond
	// desertionDelay is how long the survivors of a death get for MPI_Finalize, once all are in it.
	desertionDelay = 3 * time.Second
	// maxAnnounced bounds the failures that get a line of their own. The verdict folds the rest.
	maxAnnounced = 10
)

// Add registers a job that is about to start. Each App's Count must be filled in.
func (c *Core) Add(id job.ID, apps []job.App, layout job.Layout, awaited bool) {
	size := layout.Size()
	j := &life{id: id, layout: layout, ranks: make([]rank, size), live: size, awaited: awaited, absent: -1}
	j.replacement = c.deaths.first != nil
	for _, app := range apps {
		j.apps = append(j.apps, job.App{Argv: []string{app.Argv[0]}, Count: app.Count})
	}
	c.rankTable.jobs[id], c.rankTable.active[id] = j, j
	c.rankTable.live += size
}

// Withdraw marks a job whose start has failed. However its ranks end, the launch goes on.
func (c *Core) Withdraw(id job.ID) {
	if j := c.rankTable.active[id]; j != nil {
		j.withdrawn, j.absent = true, -1
	}
}

// Handle takes a step in a rank's life.
func (c *Core) Handle(now time.Time, event job.Event) {
	j, r := c.rankTable.find(event.Proc)
	if r == nil {
		return
	}
	if r.ended {
		c.handleOrphan(now, j, r, event)
		return
	}
	if event.Footprint != nil {
		j.noteFootprint(event)
	}

	switch event.Kind {
	case job.Started:
		r.pid = int32(event.PID)
		j.started++
		if j.started == len(j.ranks) && !j.withdrawn {
			c.do(JobStarted{Job: j.id})
			c.idle.begin(now)
		}
	case job.Inherited:
		r.pid = int32(event.PID)
	case job.Joined:
		j.move(r, joined)
		delete(j.alone, event.Proc.Rank)
	case job.Initialized:
		j.initialized = true
	case job.Finalizing:
		if r.stage == joined {
			j.move(r, finalizing)
		}
	case job.Finalized:
		j.move(r, finalized)
	case job.Aborted:
		c.aborted(now, j, event)
	case job.Exited:
		c.exited(now, j, event)
	case job.Identified:
		c.identified(now, j, event)
	case job.Alone:
		c.ranAlone(now, j, event)
	case job.Unstarted:
		c.end(j, r)
	}

	c.watchForAbsence(now, j)
	c.watchForDesertion(now, j)
	c.watchForDeadlock(now)
	c.forgetIfOver(j)
	c.settle(now)
}

func (c *Core) watchForAbsence(now time.Time, j *life) {
	switch {
	case j.absent >= 0 && j.awaited && !c.Ending():
		c.Fail(now, c.blameAbsent(j))
	case j.absent < 0 || j.joined == 0:
		j.strandedAt = time.Time{}
	case j.strandedAt.IsZero():
		j.strandedAt = now.Add(cmp.Or(c.config.Strictness.AbsenceDelay, strandDelay))
	}
}

// watchForDesertion begins a wait when all that is left of a job is in MPI_Finalize, after one of its ranks has died.
func (c *Core) watchForDesertion(now time.Time, j *life) {
	j.desertedAt = time.Time{}
	if j.finalizing > 0 && j.finalizing == j.live && c.result.Failure != nil {
		j.desertedAt = now.Add(desertionDelay)
	}
}

// forgetIfOver keeps a manager that spawns for days from growing.
func (c *Core) forgetIfOver(j *life) {
	if j.live == 0 && j.id != job.First && !j.blamed && !c.config.Remember && !c.Ending() {
		delete(c.rankTable.jobs, j.id)
		maps.DeleteFunc(c.rankTable.orphans, func(_ job.Proc, of *life) bool { return of == j })
	}
}

// NodesLost ends the ranks of nodes that can no longer be reached, and fails the launch.
func (c *Core) NodesLost(now time.Time, lost []int, failure *job.Failure) {
	for _, node := range lost {
		c.Lingering(node, false)
	}
	for _, j := range c.rankTable.active {
		for _, node := range lost {
			c.endRanksOn(j, node)
		}
	}

	c.Fail(now, failure)
	if failure.Cause == job.CauseNodeSilent && c.result.Failure != nil {
		c.noteSilent(failure.Host)
	}
	c.settle(now)
}

func (c *Core) endRanksOn(j *life, node int) {
	for i := range j.layout.RanksOn(node) {
		if r := &j.ranks[i]; !r.ended {
			c.end(j, r)
		}
	}
}

func (c *Core) end(j *life, r *rank) {
	j.count(r, -1)
	r.ended = true
	j.live--
	c.rankTable.live--
	if j.live == 0 {
		delete(c.rankTable.active, j.id)
		c.do(JobEnded{Job: j.id})
	}
}

// identified fails a job whose ranks have libraries that cannot meet.
func (c *Core) identified(now time.Time, j *life, event job.Event) {
	if c.config.Tolerant && event.Build.Intolerant {
		c.Fail(now, job.Intolerance(event.Proc.String(), *event.Build))
		return
	}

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

// ranAlone fails a job at once, unless it may be only one rank's wrapper that runs a serial tool before it joins.
func (c *Core) ranAlone(now time.Time, j *life, event job.Event) {
	if j.ranks[event.Proc.Rank].stage != unjoined || j.withdrawn {
		return
	}
	if j.alone == nil {
		j.alone = map[int]bool{}
	}

	j.alone[event.Proc.Rank] = true
	if event.Singleton.Own || event.Singleton.Urgent || len(j.alone) > 1 {
		c.Fail(now, c.blameSingleton(j, event))
	}
}

func (c *Core) blameSingleton(j *life, event job.Event) *job.Failure {
	deed := "ran as an MPI job of its own"
	if event.Singleton.Urgent {
		deed = "cannot join its job"
	}

	failure := c.blame(j, event.Proc, job.CauseSingletons, job.StatusTutti, deed)
	failure.Message += ": " + event.Singleton.Reason
	failure.Advice = event.Singleton.Advice
	return failure
}

func (c *Core) aborted(now time.Time, j *life, event job.Event) {
	status := event.Code & 0xff
	if status == 0 && event.Code != 0 {
		status = 1
	}
	j.ranks[event.Proc.Rank].aborted = true
	failure := c.blame(j, event.Proc, job.CauseAbort, status, fmt.Sprintf("called MPI_Abort with code %d", event.Code))
	failure.Code = event.Code

	switch {
	case c.config.Strictness.KillsOnAbort && c.result.Failure != nil && c.phase == running:
		c.killStep(now, failure)
	case !event.Reflex || c.result.Failure != nil && c.phase == running:
		c.Fail(now, failure)
	case c.phase == running:
		c.record(failure)
		c.enter(now, inquest, inquestDelay)
	}
}

func (c *Core) exited(now time.Time, j *life, event job.Event) {
	r := &j.ranks[event.Proc.Rank]
	c.end(j, r)
	r.exited, r.status, r.signal = true, uint8(event.Code), uint8(event.Signal)
	if r.aborted || j.withdrawn {
		return
	}

	c.countDownFrom(now, event.Proc, r)
	switch failure := c.judge(j, r, event); {
	case failure == nil && r.stage == finalized:
		c.deaths.endedWell(j)
	case failure == nil:
	case c.tolerates(j, r, event):
		r.announced = true
		c.recordDeath(failure, []job.Proc{event.Proc})
	case c.config.KeepGoing && c.phase == running:
		c.carryOn(r, failure)
	case c.spares(r):
		c.record(failure)
	case event.Reflex && c.phase == inquest:
		return
	case event.Reflex && c.phase == running && c.result.Failure == nil:
		c.record(failure)
		c.enter(now, inquest, exitInquestDelay)
		return
	default:
		c.Fail(now, failure)
		return
	}
	if r.stage == unjoined && j.absent < 0 {
		j.absent = event.Proc.Rank
	}
}

// FailLeaver takes a rank's notice for its exit, once the others wait for it and it waits for them in MPI_Finalize.
func (c *Core) FailLeaver(now time.Time, notice job.Event) {
	j, r := c.rankTable.find(notice.Proc)
	if r == nil {
		return
	}
	failure := c.judge(j, r, notice)
	failure.Note = "it waited in MPI_Finalize, while other ranks waited for it in other MPI calls"
	c.Fail(now, failure)
}

// judge returns what was wrong with a rank's exit, or nil.
func (c *Core) judge(j *life, r *rank, event job.Event) *job.Failure {
	var failure *job.Failure
	switch {
	case event.Signal != 0:
		cause, how, advice := killing(event)
		failure = c.blame(j, event.Proc, cause, job.StatusSignal+int(event.Signal), "was killed"+how)
		failure.Advice = advice
	case event.Code != 0:
		failure = c.blame(j, event.Proc, job.CauseExit, event.Code, fmt.Sprintf("exited with status %d", event.Code))
	case r.inMPI() && !c.config.Strictness.SparesUnfinalized:
		failure = c.blame(j, event.Proc, job.CauseNoFinalize, job.StatusLeftEarly,
			"exited without calling MPI_Finalize")
	case r.stage == unjoined && event.Singleton != nil:
		return c.blameSingleton(j, event)
	default:
		return nil
	}

	if event.Wrapped {
		failure.Note = underWrapper(failure, c.config.Debug.ToolsOf(event.Proc, ""))
	}
	return failure
}

// carryOn handles a failure under --keep-going.
func (c *Core) carryOn(r *rank, failure *job.Failure) {
	c.record(failure)
	// The last rank's failure is left to the verdict, which follows its output.
	if c.rankTable.announced < maxAnnounced && c.rankTable.live > 0 {
		c.rankTable.announced++
		r.announced = true
		c.result.Announced = c.result.Announced || c.result.Failure == failure
		c.do(Announce{Failure: failure})
	}
	if r.inMPI() {
		c.do(Bury{Procs: []job.Proc{*failure.Proc}})
	}
}

func (c *Core) failStranded(now time.Time) {
	if reached(now, c.deaths.deadlockedAt) {
		c.record(c.deaths.first)
		c.result.Announced, c.result.Deserted = c.result.Failure == c.deaths.first, true
		c.stopAfterFailure(now)
		return
	}
	for _, id := range slices.Sorted(maps.Keys(c.rankTable.active)) {
		switch j := c.rankTable.active[id]; {
		case reached(now, j.strandedAt):
			c.Fail(now, c.blameAbsent(j))
			return
		case reached(now, j.desertedAt):
			c.result.Deserted = true
			c.stopAfterFailure(now)
			return
		}
	}
}

func (c *Core) blameAbsent(j *life) *job.Failure {
	const deed = "exited without calling MPI_Init, where others wait for it"
	return c.blame(j, job.Proc{Job: j.id, Rank: j.absent}, job.CauseNoInit, job.StatusLeftEarly, deed)
}

// Reblame puts a rank's failure down to another rank, of which only its output shows what it did. The status stays.
func (c *Core) Reblame(proc job.Proc, deed string) {
	j, _ := c.rankTable.find(proc)
	c.result.Failure = c.blame(j, proc, c.result.Failure.Cause, c.result.Failure.Status, deed)
}

// blame describes what a rank did, with its host, program and pid.
func (c *Core) blame(j *life, proc job.Proc, cause job.Cause, status int, deed string) *job.Failure {
	j.blamed = true
	host := c.config.Hosts[j.layout.NodeOf(proc.Rank)]
	detail := wording.Show(j.apps[job.AppOf(j.apps, proc.Rank)].Argv[0])
	if pid := j.ranks[proc.Rank].pid; pid != 0 {
		detail += fmt.Sprintf(", pid %d", pid)
	}
	return &job.Failure{
		Cause: cause, Status: status, Proc: &proc, Host: host, Deed: deed,
		Message: fmt.Sprintf("%v on %s %s (%s)", proc, host, deed, detail),
	}
}

// handleOrphan takes a step of a program that a rank has left running, as `./app &` does. The rank's status said
// nothing of that program, so its failures are the job's.
func (c *Core) handleOrphan(now time.Time, j *life, r *rank, event job.Event) {
	endedWell := r.exited && r.status == 0 && r.signal == 0 && !r.aborted && !r.announced
	if !endedWell || j.withdrawn {
		return
	}

	switch event.Kind {
	case job.Joined:
		r.stage = joined
		c.rankTable.orphans[event.Proc] = j
	case job.Finalized:
		r.stage = finalized
		delete(c.rankTable.orphans, event.Proc)
	case job.Aborted:
		event.Reflex = false // No orphan's death is ever heard of, so an inquest would find none.
		c.aborted(now, j, event)
	case job.Alone:
		if r.stage == unjoined {
			c.Fail(now, c.blameSingleton(j, event))
		}
	}

	// The agents have been told that the job ended well, and would give such programs their grace period.
	endsJob := event.Kind == job.Aborted || event.Kind == job.Alone && r.stage == unjoined
	if endsJob && c.phase == closing {
		c.do(Stop{Signal: syscall.SIGKILL})
	}
}

// failUnfinishedOrphans follows the last event of the launch.
func (c *Core) failUnfinishedOrphans() {
	if len(c.rankTable.orphans) == 0 {
		return
	}

	byRank := func(a, b job.Proc) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank)) }
	first := slices.MinFunc(slices.Collect(maps.Keys(c.rankTable.orphans)), byRank)

	const deed = "left an MPI program running, which ended without calling MPI_Finalize"
	failure := c.blame(c.rankTable.orphans[first], first, job.CauseNoFinalize, job.StatusLeftEarly, deed)
	failure.Advice = "have the wrapper `wait` for it"
	c.record(failure)
}
