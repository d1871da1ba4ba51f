package control

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
)

// toll is the deaths of a tolerant launch.
type toll struct {
	first *job.Failure
	// survivors is a job with a rank that has ended well, and that no work lost since can be held against, or 0.
	survivors job.ID
	// deadlockedAt is when to give up the last ranks, if all are in MPI_Finalize.
	deadlockedAt time.Time
}

// finalizeLimit is how long they may take there, counted from the last that has entered or left.
const finalizeLimit = 10 * time.Second

func (c *Core) watchForDeadlock(now time.Time) {
	c.toll.deadlockedAt = time.Time{}
	if c.toll.first == nil {
		return
	}
	for _, j := range c.ledger.active {
		if j.finalizing < j.live {
			return
		}
	}
	c.toll.deadlockedAt = now.Add(finalizeLimit)
}

// tolerates tells a death that the others can be told of. They would crash or wait for ever in MPI_Init for a rank that
// dies before its end, and one that exits with an error after MPI_Finalize has not died.
func (c *Core) tolerates(j *life, r *rank, exit job.Event) bool {
	killed := exit.Signal != 0 || exit.Wrapped && exit.Code > job.StatusSignal
	return c.config.Tolerant && c.phase == running && j.initialized && (r.inMPI() || r.stage == finalized && killed)
}

// HasLosses reports whether the job has failed, or has survived a death.
func (c *Core) HasLosses() bool { return c.result.Failure != nil || c.toll.first != nil }

// endedWell takes a rank that has finalized and exited with 0. A job that was spawned before any death is a helper of
// the first job and no replacement, so its success says nothing of the work.
func (t *toll) endedWell(j *life) {
	if j.id == job.First || j.replacement && t.survivors != job.First {
		t.survivors = j.id
	}
}

func (c *Core) mourn(death *job.Failure, dead []job.Proc) {
	c.toll.first = cmp.Or(c.toll.first, death)
	for _, proc := range dead {
		// A job's own ranks finalize together, so among them the order of the news means nothing.
		_, r := c.ledger.find(proc)
		if r.inMPI() && proc.Job != c.toll.survivors {
			c.toll.survivors = 0
		}
	}

	c.do(Announce{Failure: death})
	c.do(Bury{Procs: dead})
}

// Outlive is NodesLost for a tolerant launch. It does nothing and is false if the launch cannot go on.
func (c *Core) Outlive(now time.Time, lost []int, failure *job.Failure) bool {
	dead := c.ledger.liveOn(lost)
	early := slices.ContainsFunc(dead, func(proc job.Proc) bool { return !c.ledger.jobs[proc.Job].initialized })
	if !c.config.Tolerant || c.phase != running || len(c.ledger.jobs) == 0 || early {
		return false
	}

	death := *failure
	var groups job.Groups
	for _, proc := range dead {
		groups.Add("gone with it", proc)
	}
	if lines := groups.Lines(); len(lines) > 0 {
		death.Advice = strings.Join(lines, "; ")
	}
	c.mourn(&death, dead)

	for _, proc := range dead {
		j, r := c.ledger.find(proc)
		c.end(j, r)
	}
	c.watchForDeadlock(now)
	c.settle(now)
	return true
}

func (l *ledger) liveOn(nodes []int) (procs []job.Proc) {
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
	if c.toll.first != nil && c.toll.survivors == 0 && c.result.Failure == nil {
		c.record(c.toll.first)
		c.result.Announced = true
	}
}
