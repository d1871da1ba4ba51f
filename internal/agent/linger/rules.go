// Package linger waits for the processes that ranks leave behind, since some of them still hold the job's results.
//
// An heir goes on with a rank's own work, and the rank lasts until it has ended. The others are judged once all ranks
// have ended. A filter reads a pipe that nothing else of the job can write to any longer, as gzip does in
// `app > >(gzip >f)`. It is waited for, however long it takes. A daemon has left the session, has no MPI, and is killed
// as soon as it is seen to sleep, or soon after if it holds the ranks' output. Any other process has the grace period.
package linger

import (
	"slices"
	"time"

	"tutti/internal/sys/proc"
)

const (
	// DaemonTime is what a daemon gets to finish the output that it has begun.
	DaemonTime = 500 * time.Millisecond
	// dyingTime ends the wait for a process that SIGKILL does not end.
	dyingTime = time.Second
	// longestGap is the most time that counts between two looks. In a longer gap the node's processes were suspended.
	longestGap = time.Second
)

// process is a descendant, as it was at one moment.
type process struct {
	proc.Info
	daemon bool
	// atWork and holdsOutput are known only of a daemon. Other launchers wait for one that holds the ranks' output.
	atWork, holdsOutput bool
	// inputs are the pipes that it could be a filter of, and outputs those that it can write to.
	inputs, outputs []proc.Pipe
}

// identity tells a process from a later one with the same pid.
type identity struct {
	pid  int
	born uint64
}

func (p process) identity() identity { return identity{p.PID, p.Born} }

// history is what is remembered of a process.
type history struct {
	// original means that it was there when the ranks had ended. No later process becomes a filter by itself, or a
	// loop that keeps starting pipelines would be waited for without end.
	original bool
	// filter stays true, since a filter may close its input long before it is done.
	filter bool
	// rested means that it has not been at work ever since the ranks ended. A daemon that has may do the job's.
	rested bool
	// graceFrom is when its grace period began.
	graceFrom, killedAt time.Time
}

// rules decides what becomes of each process. It does no I/O and reads no clock.
type rules struct {
	grace       time.Duration
	keepDaemons bool

	began time.Time
	// lastLook is when that was, and clock what the time then was, less all suspensions.
	lastLook, clock time.Time

	looks int
	known map[identity]*history
}

// decision is what to do at one moment.
type decision struct {
	kill, filters []process
	// working holds the daemons among those to kill that have been at work throughout, and holding the others of
	// them that hold the ranks' output.
	working, holding []process
	// over means that nothing is left to wait for.
	over bool
}

// family is the processes of one moment, each after its parent.
type family struct {
	members []process
	byPID   map[int]process
	writers map[proc.Pipe][]process
}

func familyOf(members []process) family {
	f := family{members: members, byPID: map[int]process{}, writers: map[proc.Pipe][]process{}}
	for _, p := range members {
		f.byPID[p.PID] = p
		for _, pipe := range p.outputs {
			f.writers[pipe] = append(f.writers[pipe], p)
		}
	}
	return f
}

func (r *rules) decide(at time.Time, processes []process) decision {
	now := r.advance(at)
	f := familyOf(processes)
	r.remember(processes)
	r.findFilters(f)
	r.renewGraceOfParents(now, f)

	d := decision{over: true}
	var due []process
	for _, p := range processes {
		if r.isFilter(p) {
			d.filters = append(d.filters, p)
		}
		if r.isDue(now, f, p) {
			due = append(due, p)
		}
		if (!p.daemon || r.isWorking(p) || p.holdsOutput) && r.willEnd(now, p) {
			d.over = false
		}
	}
	if d.over {
		return d
	}

	d.kill = r.writersFirst(now, f, due)
	for _, p := range d.kill {
		r.known[p.identity()].killedAt = now
		switch {
		case p.daemon && r.isWorking(p):
			d.working = append(d.working, p)
		case p.holdsOutput:
			d.holding = append(d.holding, p)
		}
	}
	return d
}

// advance returns the time of a look on a clock that stands still during a suspension.
func (r *rules) advance(at time.Time) time.Time {
	if r.looks == 0 {
		r.began, r.lastLook, r.clock = at, at, at
	}
	r.clock = r.clock.Add(min(at.Sub(r.lastLook), longestGap))
	r.lastLook = at
	return r.clock
}

func (r *rules) remember(processes []process) {
	// A process whose parent exits during a look can be missed in it, but not in the next.
	r.looks++
	first := r.looks <= 2

	present := map[identity]*history{}
	for _, p := range processes {
		h := r.known[p.identity()]
		if h == nil {
			h = &history{original: first, graceFrom: r.began}
		}
		h.rested = h.rested || !p.atWork || !h.original
		present[p.identity()] = h
	}
	r.known = present
}

func (r *rules) isFilter(p process) bool { return r.known[p.identity()].filter }

func (r *rules) isWorking(p process) bool { return !r.known[p.identity()].rested }

// findFilters goes on until it finds no more, since each stage of a pipeline is a filter once the one before it is.
func (r *rules) findFilters(f family) {
	hasEnded := func(pipe proc.Pipe) bool {
		return !slices.ContainsFunc(f.writers[pipe], func(writer process) bool { return !r.isFilter(writer) })
	}

	for found := true; found; {
		found = false
		for _, p := range f.members {
			h := r.known[p.identity()]
			h.filter = h.filter && !p.daemon
			if h.filter || p.daemon || !h.killedAt.IsZero() {
				continue
			}

			parent, known := f.byPID[p.Parent]
			h.filter = known && r.isFilter(parent) || h.original && slices.ContainsFunc(p.inputs, hasEnded)
			found = found || h.filter
		}
	}
}

// renewGraceOfParents is for a script that waits for a filter, and then has more to do. Its next commands share its
// grace period.
func (r *rules) renewGraceOfParents(now time.Time, f family) {
	for _, p := range slices.Backward(f.members) {
		parent, known := f.byPID[p.Parent]
		if known && (r.isFilter(p) || r.known[p.identity()].graceFrom.Equal(now)) {
			r.known[parent.identity()].graceFrom = now
		}
	}

	for _, p := range f.members {
		h := r.known[p.identity()]
		if parent, known := f.byPID[p.Parent]; known && !h.original {
			h.graceFrom = r.known[parent.identity()].graceFrom
		}
	}
}

func (r *rules) isDue(now time.Time, f family, p process) bool {
	h := r.known[p.identity()]
	switch {
	case h.filter || !h.killedAt.IsZero():
		return false
	case p.daemon:
		return !r.keepDaemons && !r.servesParent(f, p) && now.Sub(r.began) > min(DaemonTime, r.grace)
	}
	return now.Sub(h.graceFrom) > r.grace
}

// servesParent is true of a daemon whose parent is still in its grace period, and may need it, as Open MPI does.
func (r *rules) servesParent(f family, daemon process) bool {
	parent, known := f.byPID[daemon.Parent]
	return known && !parent.daemon && !r.isFilter(parent) && r.known[parent.identity()].killedAt.IsZero()
}

// willEnd is false for a daemon that is kept, and for a process that has survived SIGKILL.
func (r *rules) willEnd(now time.Time, p process) bool {
	killedAt := r.known[p.identity()].killedAt
	if !killedAt.IsZero() {
		return now.Sub(killedAt) < dyingTime
	}
	return !p.daemon || !r.keepDaemons
}

// writersFirst spares the readers of pipes whose writers are about to end, since they may then be filters. Processes
// that only wait for each other are all killed.
func (r *rules) writersFirst(now time.Time, f family, due []process) []process {
	mayEnd := func(pipe proc.Pipe) bool {
		return slices.ContainsFunc(f.writers[pipe], func(writer process) bool { return r.willEnd(now, writer) })
	}
	writers := slices.DeleteFunc(slices.Clone(due), func(p process) bool {
		return !p.daemon && slices.ContainsFunc(p.inputs, mayEnd)
	})

	othersWillEnd := slices.ContainsFunc(f.members, func(p process) bool {
		return r.willEnd(now, p) && !r.isDue(now, f, p)
	})
	if len(writers) == 0 && !othersWillEnd {
		return due
	}
	return writers
}
