package tasks

import (
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// Task is a task that has joined, as its agent sees it. Once Run has succeeded it stands for the rank's process.
type Task struct {
	wire.Join
	// PMI is the agent's end of the rank's socket.
	PMI  *os.File
	link *wire.Link
	// news brings its Join, then the rank's start, any heirs, and its end.
	news chan *wire.Message
	used job.Usage
}

func newTask(conn *net.UnixConn, pmi *os.File, signalled func(wire.Signal)) *Task {
	t := &Task{link: wire.New(conn, link.Options{Window: 1}), PMI: pmi, news: make(chan *wire.Message, 3)}
	t.link.Start(wire.Handler{
		Message: func(m *wire.Message) {
			if m.Signal != nil {
				signalled(*m.Signal)
				return
			}
			t.news <- m
		},
		Chunk:  func(link.Chunk) {},
		Closed: func(error) { close(t.news) },
	})
	return t
}

// Run has the task start its rank.
func (t *Task) Run(order wire.Run) (pid int, err error) {
	t.link.Send(&wire.Message{Run: &order})
	m := <-t.news
	switch {
	case m != nil && m.Fault != nil:
		return 0, m.Fault.Failure
	case m == nil || len(m.Events) != 1:
		return 0, errors.New("a task was killed before it could start its rank")
	}
	return m.Events[0].PID, nil
}

// Signal is passed on to the rank.
func (t *Task) Signal(signal syscall.Signal) {
	t.link.Send(&wire.Message{Signal: &wire.Signal{Signal: signal}})
}

// Wait takes a task that vanishes for killed, since its program dies with it. It calls succeeded with the pid
// of each of the rank's heirs.
func (t *Task) Wait(succeeded func(pid int)) syscall.WaitStatus {
	m := <-t.news
	for m != nil && len(m.Events) == 1 && m.Events[0].Kind == job.Inherited {
		succeeded(m.Events[0].PID)
		m = <-t.news
	}

	if m == nil || len(m.Events) != 1 {
		return syscall.WaitStatus(syscall.SIGKILL)
	}
	if footprint := m.Events[0].Footprint; footprint != nil {
		t.used = footprint.Usage
	}
	return syscall.WaitStatus(m.Events[0].Code)
}

// Usage follows Wait.
func (t *Task) Usage() job.Usage { return t.used }

// Tasks holds a node's tasks by rank.
type Tasks map[int]*Task

func (tasks Tasks) cpus() (all topo.Set) {
	for _, t := range tasks {
		all = all.Union(t.CPUs)
	}
	return all
}

// ShareCPUs lets this process, which began with its first task's binding, run wherever any task may.
func (tasks Tasks) ShareCPUs() {
	cpus := tasks.cpus()
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = proc.SetAffinity(id, cpus)
	}
}

// Seats gives the places that the scheduler chose. A task that may run on all the tasks' CPUs is not bound.
func (tasks Tasks) Seats() (seats []job.Seat) {
	all := tasks.cpus()
	for _, id := range slices.Sorted(maps.Keys(tasks)) {
		cpus := tasks[id].CPUs
		seats = append(seats, job.Seat{Rank: id, CPUs: cpus, Bound: !slices.Equal(cpus, all)})
	}
	return seats
}

// Specs gives what the tasks are to run, in the order of their ranks.
func (tasks Tasks) Specs() (specs []job.Spec) {
	for _, id := range slices.Sorted(maps.Keys(tasks)) {
		specs = append(specs, tasks[id].Spec)
	}
	return specs
}

// Dismiss has each task kill what its rank left, and waits until they have. It tells them if the job has failed.
func (tasks Tasks) Dismiss(failed, keepDaemons bool) {
	const limit = 10 * time.Second
	for _, t := range tasks {
		t.link.Send(&wire.Message{Shutdown: &wire.Shutdown{Failed: failed}})
	}

	end := time.Now().Add(limit)
	for _, t := range tasks {
		overdue := time.AfterFunc(time.Until(end), t.link.Close)
		t.link.Wait()
		overdue.Stop()
		// A task that was killed has swept nothing. If any of its rank's processes is left, so is the PMI socket.
		if !keepDaemons && hasPeer(t.PMI) {
			proc.KillHolders(t.PMISocket)
		}
	}
}

func hasPeer(socket *os.File) bool {
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	hungUp := true
	_ = raw.Control(func(fd uintptr) {
		polls := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(polls, 0)
		hungUp = polls[0].Revents&unix.POLLHUP != 0
	})
	return !hungUp
}
