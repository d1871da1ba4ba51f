package proc

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Offspring lists the living descendants that Sweep would reach, each after its parent.
func (t *Table) Offspring() []Info {
	if !hasChildren() {
		return nil
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	// With mu held no child is reaped, so the kernel's list of them is complete.
	found := slices.DeleteFunc(childrenOf(os.Getpid()), t.spares)
	for i := 0; i < len(found); i++ {
		found = append(found, slices.DeleteFunc(childrenOf(found[i].PID), servesOtherLogins)...)
	}
	return found
}

// Kill ends the process, but not a later one that has its pid.
func (i Info) Kill() {
	process, err := os.FindProcess(i.PID)
	if err != nil {
		return
	}
	defer func() { _ = process.Release() }()

	// The handle was taken first, so it refers to the process that is checked here.
	now, _ := Inspect(i.PID)
	if now.Born == i.Born {
		_ = process.Kill()
	}
}

// Pipe identifies a pipe, with a name or without.
type Pipe struct{ Device, Inode uint64 }

// PipeOf returns the pipe that a file is an end of.
func PipeOf(file fs.FileInfo) (pipe Pipe, is bool) {
	if file == nil || file.Mode().Type() != fs.ModeNamedPipe {
		return Pipe{}, false
	}
	stat := file.Sys().(*syscall.Stat_t)
	return Pipe{Device: stat.Dev, Inode: stat.Ino}, true
}

// PipeEnd is a descriptor of a pipe.
type PipeEnd struct {
	Pipe
	Descriptor int
	// Named means that the pipe has a path, and Writes that the descriptor is open for writing.
	Named, Writes bool
}

// PipeEnds lists those that a process has open, as far as it may be seen.
func PipeEnds(pid int) (ends []PipeEnd) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := dir + entry.Name()
		descriptor, _ := strconv.Atoi(entry.Name())
		target := StatDescriptor(pid, descriptor)
		if target.Mode&unix.S_IFMT != unix.S_IFIFO {
			continue
		}
		link, err := os.Lstat(path)
		if err != nil {
			continue
		}

		name, _ := os.Readlink(path)
		ends = append(ends, PipeEnd{
			Pipe:       Pipe{Device: unix.Mkdev(target.Dev_major, target.Dev_minor), Inode: target.Ino},
			Descriptor: descriptor, Named: len(name) > 0 && name[0] == '/', Writes: link.Mode()&unix.S_IWUSR != 0,
		})
	}
	return ends
}
