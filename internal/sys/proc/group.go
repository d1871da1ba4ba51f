package proc

import (
	"maps"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Lineage lists the process and its descendants, each after its parent. It does not read all of /proc.
func (p *Process) Lineage() []Info {
	info, alive := Inspect(p.PID)
	if !alive {
		return nil
	}
	return withDescendants([]Info{info})
}

func withDescendants(found []Info) []Info {
	for i := 0; i < len(found); i++ {
		found = append(found, childrenOf(found[i].PID)...)
	}
	return found
}

// IsEnding reports whether the process is on its way out, or waits to be reaped. It may then show no children and no
// files.
func (p *Process) IsEnding() bool {
	goesOn := func(id int) bool {
		thread, present := Inspect(id)
		return present && !thread.Dying && !thread.Zombie
	}
	_, isVisible := Inspect(p.PID)
	return isVisible && !slices.ContainsFunc(Threads(p.PID), goesOn)
}

// SignalSparing is Signal for all but some pids and their descendants. The kernel cannot do that for a group, so a
// process that is started meanwhile can be missed.
func (p *Process) SignalSparing(signal syscall.Signal, spared map[int]bool) {
	group, _ := unix.Getpgid(p.PID)
	isMember := func(pid int) bool {
		its, err := unix.Getpgid(pid)
		return err == nil && its == group
	}

	roots := []Info{{PID: p.PID}}
	if p.leader { // The group's orphans have come to this process.
		for _, pid := range slices.DeleteFunc(Children(os.Getpid()), func(pid int) bool { return pid == p.PID }) {
			if isMember(pid) {
				roots = append(roots, Info{PID: pid})
			}
		}
	}
	members := withDescendants(roots)
	spared = maps.Clone(spared)
	for _, member := range members {
		spared[member.PID] = spared[member.PID] || spared[member.Parent]
	}

	p.reaping.Lock()
	defer p.reaping.Unlock()
	for _, member := range members {
		if !p.reaped && !spared[member.PID] && isMember(member.PID) {
			_ = unix.Kill(member.PID, signal)
		}
	}
}
