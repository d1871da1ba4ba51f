package proc

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// sweepLimit ends the wait for a process that SIGKILL cannot end, such as one stuck on a dead file server.
const sweepLimit = 5 * time.Second

// Info is what /proc says of a process.
type Info struct {
	PID, Parent, Group, Session int
	Name                        string
	// Stopped is by a signal, and Trapped by a tracer.
	Zombie, Stopped, Trapped bool
	// Born tells the process from a later one with the same pid.
	Born uint64
	// Caught is the mask of the signals for which it has handlers, and Ignored that of those which it ignores.
	Caught, Ignored uint64
	// Size is that of its address space, which changes when it maps a library.
	Size    uint64
	Threads int
	// Dying means that it has been killed or is exiting, and may still have its memory and files.
	Dying bool
	// Busy means that its main thread runs, or waits for a CPU or a disk.
	Busy bool
	// Forked means that it still runs its parent's program, and HasWaited that it has waited for a child.
	Forked, HasWaited bool
	// CPU is the time that it has had, with the children for which it has waited. System is the kernel's part.
	CPU, System time.Duration
	// environ is where its variables lie. That is nowhere while it has no memory, or is in the midst of an exec.
	environ struct{ start, end uint64 }
}

// Inspect reads a process's state. It fails if the process is gone.
func Inspect(pid int) (Info, bool) {
	stat, err := readSmall(fmt.Sprintf("/proc/%d/stat", pid))
	// The name is in parentheses, and may itself hold any character.
	open, closed := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if err != nil || open < 0 || closed < open {
		return Info{}, false
	}
	fields := strings.Fields(string(stat[closed+1:]))
	// field counts as proc(5) does.
	field := func(n int) uint64 {
		if n-3 >= len(fields) {
			return 0
		}
		value, _ := strconv.ParseUint(fields[n-3], 10, 64)
		return value
	}
	const exitingFlag, forkedFlag, killMask = 0x4, 0x40, 1 << (syscall.SIGKILL - 1)
	zombie := len(fields) > 0 && fields[0] == "Z"
	allThreadsGone := zombie && field(20) <= 1
	info := Info{
		PID: pid, Name: string(stat[open+1 : closed]), Zombie: zombie, Stopped: len(fields) > 0 && fields[0] == "T",
		Trapped: len(fields) > 0 && fields[0] == "t",
		Parent:  int(field(4)), Group: int(field(5)), Session: int(field(6)), Born: field(22), Caught: field(34),
		Ignored: field(33), Size: field(23), Threads: int(field(20)),
		Dying:  !allThreadsGone && (field(9)&exitingFlag != 0 || field(31)&killMask != 0),
		Busy:   len(fields) > 0 && (fields[0] == "R" || fields[0] == "D"),
		Forked: field(9)&forkedFlag != 0, HasWaited: field(11) > 0,
		CPU:    time.Duration(field(14)+field(15)+field(16)+field(17)) * Tick,
		System: time.Duration(field(15)+field(17)) * Tick,
	}
	if field(26) != 0 { // an exec sets the start of the code when it has laid the variables out
		info.environ.start, info.environ.end = field(50), field(51)
	}
	return info, true
}

// Alive reports whether the process still runs.
func (i Info) Alive() bool {
	now, found := Inspect(i.PID)
	return found && now.Born == i.Born && !now.Zombie
}

func snapshot() []Info {
	entries, _ := os.ReadDir("/proc")
	var all []Info
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if info, found := Inspect(pid); found {
				all = append(all, info)
			}
		}
	}
	return all
}

// Family holds the children of each process, as they were at one time.
type Family map[int][]Info

// ReadFamily reads all of /proc.
func ReadFamily() Family {
	family := Family{}
	for _, info := range snapshot() {
		family[info.Parent] = append(family[info.Parent], info)
	}
	return family
}

// Below returns a process's descendants, the nearest first.
func (f Family) Below(root int) []Info {
	found := slices.Clone(f[root])
	seen := map[int]bool{root: true} // a reused pid can make a loop
	for i := 0; i < len(found); i++ {
		if pid := found[i].PID; !seen[pid] {
			seen[pid] = true
			found = append(found, f[pid]...)
		}
	}
	return found
}

func descendants(root int) []Info { return ReadFamily().Below(root) }

// Catchers returns the members of the given process groups, below this process, that have a handler for a signal.
func Catchers(signal syscall.Signal, groups map[int]bool) []Info {
	return slices.DeleteFunc(descendants(os.Getpid()), func(info Info) bool {
		return !groups[info.Group] || info.Caught&(1<<(signal-1)) == 0
	})
}

// KillOffspring kills every descendant but the helpers and, on request, those that have left the session.
// It returns the ones that would not die.
//
// Only direct children are signalled, because only their pids are safe from reuse. Their own children
// are adopted as they die, and fall in the next round.
func (t *Table) KillOffspring(keepDaemons bool) []Info {
	session, _ := unix.Getsid(0)
	limit := time.After(sweepLimit)
	for hasChildren() {
		t.mu.Lock()
		targets := slices.DeleteFunc(ownChildren(), func(info Info) bool {
			kept := keepDaemons && info.Session != session && t.children[info.PID] == nil
			return kept || t.spares(info)
		})
		for _, info := range targets {
			_ = unix.Kill(info.PID, unix.SIGKILL)
		}
		t.mu.Unlock()
		if len(targets) == 0 {
			break
		}
		select {
		case <-t.reaped:
		case <-limit:
			return targets
		}
	}
	return nil
}

// spares reports whether a child is none of the job's. It is called with mu held.
func (t *Table) spares(child Info) bool {
	if p := t.children[child.PID]; p != nil {
		return p.helper
	}
	return t.strangers[child.PID] || servesOtherLogins(child)
}

// ownChildren asks in two ways. Under hidepid, /proc does not list a process that is not dumpable, such as a key
// agent, while the kernel's lists of children are optional, and may skip one while another exits.
func ownChildren() []Info {
	children := ReadFamily()[os.Getpid()]
	listed := map[int]bool{}
	for _, child := range children {
		listed[child.PID] = true
	}

	for _, child := range childrenOf(os.Getpid()) {
		if !listed[child.PID] {
			children = append(children, child)
		}
	}
	return children
}

// childrenOf gives just the ids of a child that /proc hides.
func childrenOf(parent int) (children []Info) {
	for _, pid := range Children(parent) {
		info, visible := Inspect(pid)
		if visible {
			children = append(children, info)
			continue
		}

		session, err := unix.Getsid(pid)
		if err == nil {
			children = append(children, Info{PID: pid, Parent: parent, Session: session})
		}
	}
	return children
}

// servesOtherLogins recognises what a command leaves behind for all of the user's later ones: the connection of ssh's
// ControlPersist, and the process that holds Podman's namespaces, without which Podman may refuse to run.
func servesOtherLogins(info Info) bool {
	title := func() string {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.PID))
		return string(text)
	}

	switch info.Name {
	case "ssh":
		return strings.HasPrefix(title(), "ssh: ") && strings.Contains(title(), " [mux]")
	case "catatonit":
		return strings.HasSuffix(title(), "\x00-P\x00")
	}
	return info.Name == "podman pause"
}
