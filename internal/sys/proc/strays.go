package proc

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// AwaitTheDying returns when the processes that are now on their way out have gone, or after a limit.
// It polls, because they are not this process's children.
func AwaitTheDying(limit time.Duration) {
	dying := slices.DeleteFunc(snapshot(), func(info Info) bool { return !info.Dying })
	for end := time.Now().Add(limit); len(dying) > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
		dying = slices.DeleteFunc(dying, func(before Info) bool {
			now, found := Inspect(before.PID)
			return !found || now.Born != before.Born || !now.Dying
		})
	}
}

// KillHolders kills the processes that have inherited a socket, which is how to find those whose subreaper is dead.
func KillHolders(socketInode uint64) {
	name := fmt.Sprintf("socket:[%d]", socketInode)
	killed := map[int]bool{}
	for fresh := true; fresh; { // a holder may have forked meanwhile
		fresh = false
		for _, info := range snapshot() {
			if !killed[info.PID] && holds(info.PID, name) {
				_ = unix.Kill(info.PID, unix.SIGKILL)
				killed[info.PID], fresh = true, true
			}
		}
	}
}

func holds(pid int, file string) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	descriptors, _ := os.ReadDir(dir)
	return slices.ContainsFunc(descriptors, func(descriptor os.DirEntry) bool {
		target, _ := os.Readlink(dir + descriptor.Name())
		return target == file
	})
}

// Children lists those that any thread of a process has started, without reading all of /proc.
func Children(pid int) (children []int) {
	for _, thread := range Threads(pid) {
		children = appendChildren(children, pid, thread)
	}
	return children
}

// Children is quicker than the function of that name for a process that had one thread.
func (i Info) Children() []int {
	if i.Threads == 1 {
		return appendChildren(nil, i.PID, i.PID)
	}
	return Children(i.PID)
}

func appendChildren(children []int, pid, thread int) []int {
	text, _ := readSmall(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread))
	for word := range strings.FieldsSeq(string(text)) {
		child, _ := strconv.Atoi(word)
		children = append(children, child)
	}
	return children
}

// readSmall is os.ReadFile without its stat and its offer to the poller, which cost more than a read of /proc does.
func readSmall(path string) (text []byte, err error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)

	for {
		text = slices.Grow(text, 512)
		n, err := unix.Read(fd, text[len(text):cap(text)])
		if n <= 0 {
			return text, err
		}
		text = text[:len(text)+n]
	}
}
