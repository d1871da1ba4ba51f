package proc

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Tick is the unit of Info.Born.
	Tick = 10 * time.Millisecond
	// maxEndedOrphans is how many a Table remembers.
	maxEndedOrphans = 4096
)

// now reads the clock of Info.Born.
func now() uint64 {
	var since unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &since) // Every Linux has that clock.
	return uint64(time.Duration(since.Nano()) / Tick)
}

// AdoptedBy lists the children of a subreaper's main thread, to which the kernel gives all orphans. It takes one read.
func AdoptedBy(pid int) []int { return appendChildren(nil, pid, pid) }

// Orphans lists the pids of the adopted children that have been neither claimed nor reaped.
func (t *Table) Orphans() []int {
	t.mu.Lock()
	defer t.mu.Unlock()
	isKnown := func(pid int) bool { return t.children[pid] != nil || t.strangers[pid] }
	return slices.DeleteFunc(AdoptedBy(os.Getpid()), isKnown)
}

// EndedOrphans lists the latest that have been reaped and not claimed, as they were as zombies.
func (t *Table) EndedOrphans() (zombies []Info) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, exit := range t.endedOrphans {
		zombies = append(zombies, exit.last)
	}
	return zombies
}

// rememberOrphan is called with mu held.
func (t *Table) rememberOrphan(exit exitRecord) {
	if len(t.endedOrphans) == maxEndedOrphans {
		t.endedOrphans = t.endedOrphans[1:]
	}
	t.endedOrphans = append(t.endedOrphans, exit)
}

// Claim lets an orphan, living or ended, be signalled and waited for like a child that the table has started. It
// gives nil for one that has been claimed before.
func (t *Table) Claim(orphan Info) *Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &Process{PID: orphan.PID, leader: orphan.Group == orphan.PID, done: make(chan struct{}), reaping: &t.mu}
	isIt := func(info Info) bool { return info.PID == orphan.PID && info.Born == orphan.Born }

	ended := slices.IndexFunc(t.endedOrphans, func(exit exitRecord) bool { return isIt(exit.last) })
	if ended >= 0 {
		p.end(t.endedOrphans[ended])
		t.endedOrphans = slices.Delete(t.endedOrphans, ended, ended+1)
		return p
	}

	present, _ := Inspect(orphan.PID)
	if !isIt(present) || t.children[orphan.PID] != nil {
		return nil
	}
	t.children[orphan.PID] = p
	return p
}
