package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	lnk "tutti/internal/link"
	"tutti/internal/muster"
	"tutti/internal/proc"
	"tutti/internal/topo"
	"tutti/internal/wire"
)

// task is a task of srun that has joined, and that runs a rank on the agent's behalf.
type task struct {
	wire.Join
	link *wire.Link
	pmi  *os.File
	// news brings its Join, then the rank's start, then its end.
	news chan *wire.Message
}

func (t *task) Signal(signal syscall.Signal) {
	t.link.Send(&wire.Message{Signal: &wire.Signal{Signal: signal}})
}

// Wait takes a task that vanishes for killed, since its program dies with it.
func (t *task) Wait() syscall.WaitStatus {
	if m := <-t.news; m != nil && len(m.Events) == 1 {
		return syscall.WaitStatus(m.Events[0].Code)
	}
	return syscall.WaitStatus(syscall.SIGKILL)
}

// gatherTasks waits for all of this node's tasks, or until the job is stopped.
func (n *node) gatherTasks(stopping <-chan struct{}) error {
	missing, err := topo.ParseList(n.ownEnv.Get("SLURM_GTIDS"))
	if err != nil {
		return fmt.Errorf("cannot read SLURM_GTIDS: %w", err)
	}
	listener, err := muster.ListenForTasks(n.ownEnv)
	if err != nil {
		return fmt.Errorf("cannot wait for the tasks on %s: %w", n.setup.Host, err)
	}
	defer func() { _ = listener.Close() }()
	limit, gathered := n.setup.Remote.Timeout, make(chan struct{})
	defer close(gathered)
	_ = listener.SetDeadline(time.Now().Add(limit))
	go func() {
		select {
		case <-stopping:
			_ = listener.SetDeadline(time.Now().Add(time.Second)) // those on their way still get their goodbye
		case <-gathered:
		}
	}()
	for n.tasks = map[int]*task{}; len(missing) > 0; {
		conn, pmi, err := listener.Accept()
		if err != nil {
			failure := job.Errorf("task %s on %s did not start tutti within %v (--node-timeout)", topo.Ranges(slices.Values(missing)), n.setup.Host, limit)
			failure.Cause, failure.Host = job.CauseNoJoin, n.setup.Host
			return failure
		}
		t := &task{link: wire.New(conn, lnk.Options{Window: 1}), pmi: pmi, news: make(chan *wire.Message, 3)}
		t.link.Start(wire.Handler{Message: func(m *wire.Message) { t.news <- m }, Chunk: func(job.Chunk) {}, Closed: func(error) { close(t.news) }})
		if m := <-t.news; m != nil && m.Join != nil && slices.Contains(missing, m.Join.Task) {
			t.Join, n.tasks[m.Join.Task] = *m.Join, t
			missing = slices.DeleteFunc(missing, func(id int) bool { return id == t.Task })
		} else {
			t.link.Close()
		}
	}
	// The agent began with its first task's binding.
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = proc.SetAffinity(id, n.taskCPUs())
	}
	return nil
}

func (n *node) taskCPUs() (all topo.Set) {
	for _, t := range n.tasks {
		all = all.Union(t.CPUs)
	}
	return all
}

// taskSeats gives the places that Slurm chose. A task that may run on all the tasks' CPUs is not bound.
func (n *node) taskSeats() (seats []job.Seat) {
	all := n.taskCPUs()
	for _, id := range slices.Sorted(maps.Keys(n.tasks)) {
		seats = append(seats, job.Seat{Rank: id, CPUs: n.tasks[id].CPUs, Bound: !slices.Equal(n.tasks[id].CPUs, all)})
	}
	return seats
}

// startTask has a task run its own program, with its own environment.
func (n *node) startTask(r *rank, t *task) error {
	app := t.Spec.Apps[0]
	app.Dir = cmp.Or(app.Dir, t.Spec.Dir)
	recipe, err := n.recipeOf(r.job, t.Spec, app, 0, t.Spec.Env.Without(job.Names("SLURM_PMI*", "SLURM_MPI_TYPE")))
	if err != nil {
		return err
	}
	env, err := n.rankEnv(r, recipe)
	if err != nil {
		return err
	}
	t.link.Send(&wire.Message{Run: &wire.Run{Path: recipe.path, Argv: app.Argv, Env: env, Dir: app.Dir, Scratch: n.dir.Path}})
	switch m := <-t.news; {
	case m != nil && m.Fault != nil:
		return m.Fault.Failure
	case m == nil || len(m.Events) != 1:
		return errors.New("a task was killed before it could start its rank")
	default:
		r.process, r.pid, r.pmi.Ours, r.onTerminal = t, m.Events[0].PID, t.pmi, true
		return nil
	}
}

// dismissTasks has each task kill what its rank left, and waits until they have.
func (n *node) dismissTasks() {
	for _, t := range n.tasks {
		t.link.Send(&wire.Message{Shutdown: &wire.Shutdown{}})
	}
	for _, t := range n.tasks {
		overdue := time.AfterFunc(stuckLimit, t.link.Close)
		t.link.Wait()
		overdue.Stop()
		// A task that was killed has swept nothing. If any of its rank's processes is left, so is the PMI socket.
		if !n.setup.Settings.KeepDaemons && hasPeer(t.pmi) {
			proc.KillHolders(t.PMISocket)
		}
	}
}

func hasPeer(socket *os.File) bool {
	hungUp := true
	raw, err := socket.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) {
			polls := []unix.PollFd{{Fd: int32(fd)}}
			_, _ = unix.Poll(polls, 0)
			hungUp = polls[0].Revents&unix.POLLHUP != 0
		})
	}
	return !hungUp
}
