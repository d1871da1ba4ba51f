package control

import (
	"iter"
	"maps"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/deadlines"
)

type stage uint8

const (
	unjoined stage = iota
	joined
	finalizing // known only after a peer has died
	finalized
)

type rank struct {
	pid                       int32
	stage                     stage
	ended, aborted, announced bool
	// status and signal say how it ended, if it exited.
	exited         bool
	status, signal uint8
}

// life is the state of one job.
type life struct {
	id     job.ID
	apps   []job.App // with only their programs and counts
	layout job.Layout
	ranks  []rank
	// footprints is by rank, and nil until one is reported.
	footprints []job.Footprint
	live       int
	joined     int // live ranks between MPI_Init and MPI_Finalize
	// finalizing counts those of them that are in MPI_Finalize, and desertedAt is when to give them up if that is all.
	finalizing int
	desertedAt time.Time
	started    int
	// awaited means that a parent waits for it to join. withdrawn means that its end is no failure.
	awaited, withdrawn bool
	// initialized means that it is through MPI_Init, and so can outlive a death.
	initialized bool
	// replacement means that it was spawned after a death.
	replacement bool
	// blamed means that one of its ranks has failed.
	blamed bool
	// absent is the first rank that ended without joining, and without stopping the job, or -1.
	absent     int
	strandedAt time.Time
	// alone holds the ranks that have not joined, and whose wrappers have run a program that cannot.
	alone map[int]bool
	// builds holds the first rank to show each kind of library.
	builds []job.Event
}

func (j *life) noteFootprint(event job.Event) {
	if j.footprints == nil {
		j.footprints = make([]job.Footprint, len(j.ranks))
	}
	kept := &j.footprints[event.Proc.Rank]
	if event.Kind == job.Started {
		kept.CPUs = event.Footprint.CPUs
	}
	kept.Usage = event.Footprint.Usage
}

func (j *life) move(r *rank, to stage) {
	j.count(r, -1)
	r.stage = to
	j.count(r, +1)
}

func (j *life) count(r *rank, change int) {
	if r.inMPI() {
		j.joined += change
	}
	if r.stage == finalizing {
		j.finalizing += change
	}
}

func (r *rank) inMPI() bool { return r.stage == joined || r.stage == finalizing }

// rankTable is the jobs of a launch.
type rankTable struct {
	jobs map[job.ID]*life
	// active holds the jobs that still have ranks.
	active map[job.ID]*life
	live   int
	// announced counts the failures of which the user has been told.
	announced int
	// orphans holds the ranks that have ended, and whose programs are between MPI_Init and MPI_Finalize.
	orphans map[job.Proc]*life
}

func newRankTable() rankTable {
	return rankTable{jobs: map[job.ID]*life{}, active: map[job.ID]*life{}, orphans: map[job.Proc]*life{}}
}

// find returns nil for a rank that is unknown or forgotten.
func (l *rankTable) find(proc job.Proc) (*life, *rank) {
	j := l.jobs[proc.Job]
	if j == nil || proc.Rank < 0 || proc.Rank >= len(j.ranks) {
		return nil, nil
	}
	return j, &j.ranks[proc.Rank]
}

func (l *rankTable) strandedAt() (next time.Time) {
	for _, j := range l.active {
		next = deadlines.Earliest(next, j.strandedAt, j.desertedAt)
	}
	return next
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
	// Announced means that the user has been told of its failure.
	Announced bool
	Footprint job.Footprint
}

// Ranks yields the state of every rank that is not forgotten, job by job.
func (c *Core) Ranks() iter.Seq[RankState] {
	return func(yield func(RankState) bool) {
		for _, id := range slices.Sorted(maps.Keys(c.rankTable.jobs)) {
			j := c.rankTable.jobs[id]
			for i, node := range j.layout.All() {
				state := j.ranks[i].state(job.Proc{Job: id, Rank: i}, node)
				if j.footprints != nil {
					state.Footprint = j.footprints[i]
				}
				if !yield(state) {
					return
				}
			}
		}
	}
}

func (r rank) state(proc job.Proc, node int) RankState {
	return RankState{
		Proc: proc, Node: node, PID: int(r.pid), Joined: r.stage != unjoined, Finalized: r.stage == finalized,
		Ended: r.ended, Exited: r.exited, Status: int(r.status), Signal: syscall.Signal(r.signal),
		Announced: r.announced,
	}
}

// Running reports whether a rank has yet to end.
func (c *Core) Running(proc job.Proc) bool {
	_, r := c.rankTable.find(proc)
	return r != nil && !r.ended
}

// HasJoined reports whether a rank has begun MPI_Init.
func (c *Core) HasJoined(proc job.Proc) bool {
	_, r := c.rankTable.find(proc)
	return r != nil && r.stage != unjoined
}

// Blames reports whether a rank of a job has failed, so that the verdict may want its last words.
func (c *Core) Blames(id job.ID) bool {
	return c.rankTable.jobs[id] != nil && c.rankTable.jobs[id].blamed
}

// Live returns the number of ranks that have yet to end.
func (c *Core) Live() int { return c.rankTable.live }
