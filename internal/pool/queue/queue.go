// Package queue decides which of a pool's jobs get which cores, GPUs and memory, and when.
// It does no I/O and reads no clock: requests, releases and lost nodes go in, and leases come out.
//
// It is a pure core.
package queue

import (
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/job/wording"
)

const (
	// Window is how many of the oldest waiting jobs may fill a gap.
	Window = 64
	// maxPassed is how often a job may be overtaken. Nobody knows how long jobs run, so from then on the cores that
	// it could use are held for it.
	maxPassed = 16
)

// Scheduler is a pool's resources and its queue.
type Scheduler struct {
	// Defaults are for the jobs that do not choose for themselves. They must be set before the first job comes.
	Defaults job.Defaults
	// OnlyLeasedGPUs means that a job which asks for no GPU sees none, rather than those that are free when it starts.
	OnlyLeasedGPUs bool

	// now is what is free, and idle what would be with no job.
	now, idle *inventory
	hasGPUs   bool
	names     place.Finder
	queue     []*waiter
	leases    map[int]leasing.Lease
	// withGPUs names the leases for which GPUs were asked.
	withGPUs map[int]bool
	scripts  scripts
	// aside lists the nodes that are set aside, the latest last.
	aside    []int
	timeLeft time.Duration
}

type waiter struct {
	id     int
	demand leasing.Demand
	request
	passed int
}

// Refusal is a waiting job that can no longer fit.
type Refusal struct {
	ID      int
	Failure *job.Failure
}

// New takes nodes that have their topologies.
func New(nodes []place.Node) *Scheduler {
	shapes := shapesOf(nodes)
	s := &Scheduler{
		now: newInventory(shapes), idle: newInventory(shapes), names: place.NewFinder(nodes), leases: map[int]leasing.Lease{},
		withGPUs: map[int]bool{}, scripts: newScripts(), timeLeft: Endless,
	}
	s.hasGPUs = s.idle.gpus > 0
	return s
}

// Submit queues a job, unless it can never fit. Start follows.
func (s *Scheduler) Submit(id int, demand leasing.Demand) error {
	r, err := s.settle(demand)
	if err == nil {
		s.enqueue(&waiter{id: id, demand: demand, request: r})
	}
	return err
}

// Trial says what a job would get in an idle pool.
func (s *Scheduler) Trial(demand leasing.Demand) (leasing.Lease, error) {
	r, err := s.settle(demand)
	if err != nil {
		return leasing.Lease{}, err
	}
	parts := s.idle.take(r.needs, r.scope())
	s.idle.giveBack(parts)
	return leasing.Lease{Parts: parts, Defaults: s.defaults()}, nil
}

// Take is for a spawn, which never waits: two waiting parents could each hold what the other needs.
func (s *Scheduler) Take(id int, demand leasing.Demand) (leasing.Lease, error) {
	demand.Shrinks = false
	needs, err := s.resolve(demand)
	if err != nil {
		return leasing.Lease{}, err
	}

	r := request{needs: needs}
	if !s.now.fits(r) {
		return leasing.Lease{}, s.noRoomForSpawn(s.withDefaults(demand))
	}

	r = s.refine(s.now, r, demand)
	lease := leasing.Lease{ID: id, Parts: s.now.take(r.needs, r.scope()), Defaults: s.defaults()}
	s.record(lease, demand)
	return lease, nil
}

func (s *Scheduler) record(lease leasing.Lease, demand leasing.Demand) {
	s.leases[lease.ID] = lease
	if s.AsksForGPUs(demand) {
		s.withGPUs[lease.ID] = true
	}
}

func (s *Scheduler) noRoomForSpawn(demand leasing.Demand) *job.Failure {
	ranks, idle := 0, wording.Count(s.now.cores, "idle core")
	for _, n := range demand.Needs {
		ranks += n.Ranks
	}
	if slices.ContainsFunc(demand.Needs, func(n leasing.Need) bool { return n.GPUs > 0 }) {
		idle += " and " + wording.Count(s.now.gpus, "idle GPU")
	}
	advice := "add --oversubscribe to run it on its parent's cores"
	if asksForMemory(demand) {
		idle += ", with " + s.now.describeMemory() + " free"
		advice = "its ranks need their parent's --mem-per-rank"
	}

	failure := job.Errorf("%s in the pool's %s", place.DoNotFit(describe(demand), ranks), idle)
	failure.Cause = job.CauseNoSlots
	return failure.Advise("a spawn does not wait; %s", advice)
}

// Release frees a lease, or takes its job out of the queue. Start follows.
func (s *Scheduler) Release(id int) {
	s.scripts.noteEnd(id)
	if _, runs := s.leases[id]; runs {
		s.giveBack(id)
		return
	}
	s.queue = slices.DeleteFunc(s.queue, func(w *waiter) bool { return w.id == id })
}

func (s *Scheduler) giveBack(id int) {
	s.now.giveBack(s.leases[id].Parts)
	delete(s.leases, id)
	delete(s.withGPUs, id)
}

// Lose takes a node out of use. Start follows.
func (s *Scheduler) Lose(node int) []Refusal {
	s.now.remove(node)
	s.idle.remove(node)
	return s.settleAgain()
}

// settleAgain follows a change of the pool's nodes.
func (s *Scheduler) settleAgain() (refusals []Refusal) {
	s.queue = slices.DeleteFunc(s.queue, func(w *waiter) bool {
		var err error
		w.request, err = s.settle(w.demand)
		if err != nil {
			refusals = append(refusals, Refusal{w.id, job.AsFailure(err)})
		}
		return err != nil
	})
	return refusals
}

// Start returns the leases of the waiting jobs that may now run.
func (s *Scheduler) Start() (started []leasing.Lease) {
	s.repay()
	for s.now.cores > 0 {
		i, parts := s.next()
		if parts == nil {
			break
		}

		lease := leasing.Lease{ID: s.queue[i].id, Parts: parts, Defaults: s.defaults()}
		s.record(lease, s.queue[i].demand)
		s.noteStart(s.queue[i], lease)
		started = append(started, lease)
		for _, overtaken := range s.queue[:i] {
			overtaken.passed++
		}
		copy(s.queue[1:], s.queue[:i]) // this moves at most a window, however long the queue
		s.queue[0], s.queue = nil, s.queue[1:]
	}
	return started
}

// next takes the parts of the oldest job that fits, and keeps off the nodes that are held for an older one.
func (s *Scheduler) next() (position int, parts [][]leasing.Part) {
	var open scope
	for i, w := range s.queue[:min(len(s.queue), Window)] {
		if s.isLate(w) {
			break
		}
		if within := open.without(w.avoided).without(s.scripts.closedTo(w)); !within.isEmpty() {
			parts = s.now.take(w.needs, within)
		}
		if parts != nil {
			return i, parts
		}
		if w.passed < maxPassed {
			continue
		}

		var remains bool
		open, remains = open.holdFor(w.request)
		if !remains {
			break
		}
	}
	return 0, nil
}

// Cores counts those that are idle, and all on the nodes that are left.
func (s *Scheduler) Cores() (idle, all int) { return s.now.cores, s.idle.cores }
