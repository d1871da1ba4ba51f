package proc

import (
	"fmt"
	"os"
	"slices"
)

// Adopted lists the orphans that have come to this process, and their descendants.
//
// Nothing is reaped while it looks. An orphan that starts another process and ends meanwhile is thus listed, as a
// zombie, even if that other is missed.
func (t *Table) Adopted() (found []Info) {
	t.mu.Lock()
	defer t.mu.Unlock()
	family := ReadFamily()
	for _, child := range family[os.Getpid()] {
		if t.children[child.PID] != nil || t.strangers[child.PID] {
			continue
		}
		living := slices.DeleteFunc(family.Below(child.PID), func(info Info) bool { return info.Zombie })
		found = append(append(found, child), living...)
	}
	return found
}

// RunsThisProgram reports whether a process has the same executable as this one.
func RunsThisProgram(pid int) bool {
	other, errOther := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
	own, errOwn := os.Stat("/proc/self/exe")
	return errOther == nil && errOwn == nil && os.SameFile(other, own)
}
