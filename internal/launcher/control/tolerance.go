package control

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/ranklist"
)

// deaths is the deaths of a tolerant launch.
type deaths struct {
	first *job.Failure
	// survivors is a job with a rank that has ended well, and that no work lost since can be held against, or 0.
	survivors job.ID
	// deadlockedAt is when to give up the last ranks, if all are in MPI_Finalize.
	deadlockedAt time.Time
}

// finalizeLimit is how long they may take there, counted from the last that has entered or left.
const finalizeLimit = 10 * time.Second

func (c *Core) watchForDeadlock(now time.Time) {
	c.deaths.deadlockedAt = time.Time{}
	if c.deaths.first == nil {
		return
	}
	for _, j := range c.rankTable.active {
		if j.finalizing < j.live {
			return
		}
	}
	c.deaths.deadlockedAt = now.Add(finalizeLimit)
}

// tolerates tells a death that the others can be told of. They would crash or wait for ever in MPI_Init for a rank that
// dies before its end, and one that exits with an error after MPI_Finalize has not died.
func (c *Core) tolerates(j *life, r *rank, exit job.Event) bool {
	killed := exit.Signal != 0 || exit.Wrapped && exit.Code > job.StatusSignal
	return c.config.Tolerant && c.phase == running && j.initialized && (r.inMPI() || r.stage == finalized && killed)
}

// HasLosses reports whether the job has failed, or has survived a death.
func (c *Core) HasLosses() bool { return c.result.Failure != nil || c.deaths.first != nil }

// endedWell takes a rank that has finalized and exited with 0. A job that was spawned before any death is a helper of
// the first job and no replacement, so its success says nothing of the work.
func (t *deaths) endedWell(j *life) {
	if j.id == job.First || j.replacement && t.survivors != job.First {
		t.survivors = j.id
	}
}

func (c *Core) recordDeath(death *job.Failure, dead []job.Proc) {
	c.deaths.first = cmp.Or(c.deaths.first, death)
	for _, proc := range dead {
		// A job's own ranks finalize together, so among them the order of the news means nothing.
		_, r := c.rankTable.find(proc)
		if r.inMPI() && proc.Job != c.deaths.survivors {
			c.deaths.survivors = 0
		}
	}

	c.do(Announce{Failure: death})
	c.do(Bury{Procs: dead})
}

// Outlive is NodesLost for a tolerant launch. It does nothing and is false if the launch cannot go on.
func (c *Core) Outlive(now time.Time, lost []int, failure *job.Failure) bool {
	if c.config.Strictness.OutlivesNodes && c.phase == running && len(c.rankTable.jobs) > 0 {
		c.leaveBehind(now, lost)
		return true
	}

	dead := c.rankTable.liveOn(lost)
	early := slices.ContainsFunc(dead, func(proc job.Proc) bool { return !c.rankTable.jobs[proc.Job].initialized })
	if !c.config.Tolerant || c.phase != running || len(c.rankTable.jobs) == 0 || early {
		return false
	}

	death := *failure
	var groups ranklist.Groups
	for _, proc := range dead {
		groups.Add("gone with it", proc)
	}
	if lines := groups.Lines(); len(lines) > 0 {
		death.Advice = strings.Join(lines, "; ")
	}
	c.recordDeath(&death, dead)

	for _, proc := range dead {
		j, r := c.rankTable.find(proc)
		c.end(j, r)
	}
	c.watchForDeadlock(now)
	c.settle(now)
	return true
}

func (l *rankTable) liveOn(nodes []int) (procs []job.Proc) {
	for _, id := range slices.Sorted(maps.Keys(l.active)) {
		var ranks []int
		for _, node := range nodes {
			ranks = slices.AppendSeq(ranks, l.active[id].layout.RanksOn(node))
		}
		for _, rank := range slices.Sorted(slices.Values(ranks)) {
			if !l.active[id].ranks[rank].ended {
				procs = append(procs, job.Proc{Job: id, Rank: rank})
			}
		}
	}
	return procs
}

func (c *Core) failIfNoneSurvived() {
	if c.deaths.first != nil && c.deaths.survivors == 0 && c.result.Failure == nil {
		c.record(c.deaths.first)
		c.result.Announced = true
	}
}

// countDownFrom takes a rank's exit.
func (c *Core) countDownFrom(now time.Time, proc job.Proc, r *rank) {
	rules, d := c.config.Strictness, &c.countdowns
	if proc.Job != job.First {
		return
	}

	if rules.ExitWait > 0 && d.waitEnds.IsZero() {
		d.first, d.waitEnds = proc, now.Add(rules.ExitWait)
	}
	if rules.LossDelay > 0 && r.inMPI() {
		d.losses = append(d.losses, loss{proc, now.Add(rules.LossDelay)})
	}
}

func (c *Core) killIfCountedDown(now time.Time) {
	d, j := &c.countdowns, c.rankTable.jobs[job.First]
	if reached(now, d.waitEnds) {
		deed := fmt.Sprintf("ended %v before the others, the most that --wait or WaitTime allows", c.config.Strictness.ExitWait)
		c.killStep(now, c.blame(j, d.first, job.CauseTimeLimit, job.StatusTimeLimit, deed))
		return
	}

	for len(d.losses) > 0 && reached(now, d.losses[0].due) {
		lost := d.losses[0].proc
		d.losses = d.losses[1:]
		if len(c.rankTable.liveOn([]int{j.layout.NodeOf(lost.Rank)})) > 0 {
			c.killStep(now, c.blame(j, lost, job.CauseNoFinalize, job.StatusLeftEarly, "exited without calling MPI_Finalize"))
			return
		}
	}
}

// killStep sends SIGKILL with no warning. An earlier failure stays the cause.
func (c *Core) killStep(now time.Time, failure *job.Failure) {
	c.record(failure)
	cause := *c.result.Failure
	cause.KilledStep = true
	c.Restate(cause)
	c.stop(now, stopping, Stop{Signal: syscall.SIGKILL}, killDelay)
}

// spares reports whether the other ranks run on after this one's failure.
func (c *Core) spares(r *rank) bool {
	rules := c.config.Strictness
	switch r.stage {
	case finalized: // Nobody waits for it any more.
		return !rules.AfterFinalize
	case unjoined:
		return rules.SparesOutsiders
	}
	return rules.SparesInsiders
}

// leaveBehind goes on without some nodes, whose tasks answer for their own ranks.
func (c *Core) leaveBehind(now time.Time, lost []int) {
	dead := c.rankTable.liveOn(lost)
	for _, proc := range dead {
		c.end(c.rankTable.find(proc))
	}
	for _, node := range lost {
		c.Lingering(node, false)
	}

	c.do(Bury{Procs: dead})
	c.settle(now)
}
