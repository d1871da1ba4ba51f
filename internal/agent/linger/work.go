package linger

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// isAtWork reports whether a process or one below it computes or waits for a file system, as no idle daemon does.
//
// It looks twice, since work passes from process to process during a look, as from a command to its shell.
func isAtWork(pid int) bool {
	before, slept := sleepers(pid)
	if !slept {
		return true
	}
	after, sleeps := sleepers(pid)
	return !sleeps || !maps.Equal(before, after)
}

// sleepers gives the threads of a process and of those below it. It fails if one of them works, or has just ended.
func sleepers(root int) (threads map[int]proc.Switches, allSleep bool) {
	threads = map[int]proc.Switches{}
	for _, process := range familyBelow(root) {
		ids := proc.Threads(process.PID)
		if len(ids) == 0 || slices.ContainsFunc(ids, isAwake) {
			return nil, false
		}

		// The counts are read last, so that they include the sleep that was just seen.
		for _, id := range ids {
			threads[id] = proc.SwitchesOf(id)
		}
	}
	return threads, true
}

func isAwake(id int) bool {
	thread, present := proc.Inspect(id)
	return !present || thread.Busy || waitsForFile(thread)
}

// familyBelow lists a process and its descendants, but for other launchers and their ranks.
func familyBelow(root int) (family []proc.Info) {
	const most = 256
	queue := []int{root}
	for i := 0; i < min(len(queue), most); i++ {
		info, present := proc.Inspect(queue[i])
		if present && !mpilib.IsLauncher(info.Name) {
			family = append(family, info)
			queue = append(queue, info.Children()...)
		}
	}
	return family
}

// pageFault is what /proc gives in the place of a system call for a thread that sleeps outside any.
const pageFault = -1

var (
	// fileCalls sleep only for a file system, but for the opening of a named pipe.
	fileCalls = append([]int{
		pageFault, unix.SYS_OPENAT, unix.SYS_CLOSE, unix.SYS_EXECVE, unix.SYS_MMAP, unix.SYS_FSYNC,
		unix.SYS_GETDENTS64, unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX,
		unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT,
	}, olderFileCalls...)
	// transferCalls sleep for whatever their first argument is a descriptor of.
	transferCalls = []int{
		unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_READV, unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_WRITEV,
	}
)

// waitsForFile is for file systems such as FUSE and Lustre, whose users sleep in the same state as an idle process.
func waitsForFile(thread proc.Info) bool {
	if thread.Zombie || thread.Stopped {
		return false
	}

	var call int
	var argument uint64
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", thread.PID))
	_, err := fmt.Sscanf(string(text), "%d 0x%x", &call, &argument)
	switch {
	case err != nil:
		return string(text) == "running\n"
	case slices.Contains(transferCalls, call):
		return proc.StatDescriptor(thread.PID, int(argument)).Mode&unix.S_IFMT == unix.S_IFREG
	}
	return slices.Contains(fileCalls, call) && !opensPipe(thread.PID)
}

func opensPipe(thread int) bool {
	function, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", thread))
	return slices.Contains([]string{"wait_for_partner", "fifo_open", "pipe_wait"}, string(function))
}
