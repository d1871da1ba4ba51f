package boot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/proc"
)

// StepAgent is the agent that the first of a node's srun tasks starts for them all.
type StepAgent struct {
	Addresses []string
	host      string
	keeper    *carrier
	// fate is set, and heard closed, when the keeper's stdout has ended.
	fate  string
	heard chan struct{}
}

// StartStepAgent starts a keeper and its agent, which waits to be dialled as if srun had started it.
func StartStepAgent(table *proc.Table, env job.Env) (*StepAgent, error) {
	keeper, err := startCarrier(table, proc.Command{Path: Self(), Argv: []string{"tutti", RoleKeeper, LinkListen}, Env: env})
	if err != nil {
		return nil, StartFailure(err)
	}
	r, err := nextReport(keeper.reader)
	if err == nil && r.word != saysAgent {
		keeper.end(exitWait)
		return nil, errors.New(r.text)
	}
	if err != nil {
		keeper.end(exitWait)
		return nil, StartFailure(errors.New(cmp.Or(keeper.fate("-"), "its keeper "+job.Fate(keeper.process.Wait()))))
	}
	a := &StepAgent{Addresses: strings.Fields(r.text), host: r.node, keeper: keeper, heard: make(chan struct{})}
	go func() {
		defer close(a.heard)
		for r, err := nextReport(keeper.reader); err == nil; r, err = nextReport(keeper.reader) {
			a.fate = r.text
		}
	}()
	return a, nil
}

// Gone is closed when keeper and agent have ended.
func (a *StepAgent) Gone() <-chan struct{} { return a.heard }

// Loss is the failure of a node whose agent has gone.
func (a *StepAgent) Loss() *job.Failure {
	return nodeFailure(a.host, "lost %s: %s", a.host, cmp.Or(a.Explain(a.host), "tutti's agent has gone"))
}

// Admit gives the agent the secret by which it will know its parent.
func (a *StepAgent) Admit(secret *Secret) { Report(a.keeper, "-", saysSecret, secret.Text()) }

// Explain says why a host's agent went away, if that is this one and its keeper has said.
func (a *StepAgent) Explain(host string) string {
	if host == a.host {
		select {
		case <-a.heard:
			return cmp.Or(a.keeper.fate("-"), a.fate)
		case <-time.After(time.Second):
		}
	}
	return ""
}

// Finish waits for the agent, which Slurm would kill along with the task before it had cleaned up.
func (a *StepAgent) Finish() {
	a.keeper.closeStdin()
	select {
	case <-a.heard: // the agent holds the same stdout, and may have outlived its keeper
	case <-time.After(2 * exitWait):
	}
	a.keeper.end(time.Second)
	<-a.heard
}

// taskSocketPrefix is in the abstract namespace, which is each node's own and leaves no file. Any user can take any
// name there, so the rest of the name is random.
func taskSocketPrefix(env job.Env) string {
	return fmt.Sprintf("@tutti-%d-%s.%s-", os.Geteuid(), env.Get("SLURM_JOB_ID"), env.Get("SLURM_STEP_ID"))
}

// LocalSockets lists the names of this node's Unix sockets that have a prefix, whoever made them.
func LocalSockets(prefix string) ([]string, error) {
	table, err := os.ReadFile("/proc/net/unix")
	names := slices.DeleteFunc(strings.Fields(string(table)), func(word string) bool { return !strings.HasPrefix(word, prefix) })
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// dialAgent returns nil while this user has no agent for the step.
func dialAgent(env job.Env) *net.UnixConn {
	names, _ := LocalSockets(taskSocketPrefix(env))
	for _, name := range names {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name})
		if err != nil {
			continue
		}
		if _, own := PeerOf(conn); own {
			return conn
		}
		_ = conn.Close()
	}
	return nil
}

// PeerOf returns the process at the other end of a local connection, if it is this user's.
func PeerOf(conn *net.UnixConn) (pid int, own bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid, own = int(peer.Pid), int(peer.Uid) == os.Geteuid()
		}
	})
	return pid, own
}

// stepDaemon returns the slurmstepd above a process, or 0. Each step has its own on each node.
func stepDaemon(pid int) int {
	for info, found := proc.Inspect(pid); found; info, found = proc.Inspect(info.Parent) {
		if info.Name == "slurmstepd" {
			return info.PID
		}
	}
	return 0
}

// AnnounceFirstTask tells the node's other tasks that an agent is on its way, for as long as this process lasts.
func AnnounceFirstTask(env job.Env) (io.Closer, error) {
	return net.ListenUnixgram("unixgram", &net.UnixAddr{Name: announcementPrefix(env) + rand.Text()})
}

func announcementPrefix(env job.Env) string {
	return strings.TrimSuffix(taskSocketPrefix(env), "-") + "+"
}

// awaitAgent allows the node's first task a limit. Its agent listens only once all nodes have met, which takes as long again.
func awaitAgent(ctx context.Context, env job.Env, limit time.Duration) (*net.UnixConn, error) {
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		conn := dialAgent(env)
		if conn != nil {
			return conn, nil
		}

		if waited := time.Since(began); waited > limit {
			announcements, _ := LocalSockets(announcementPrefix(env))
			if len(announcements) == 0 || waited > 3*limit {
				return nil, ErrNoAgent
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// ErrNoAgent means that the node's first task has not started tutti in time.
var ErrNoAgent = errors.New("the node has no agent")

// JoinAgent connects a task to its node's agent, which may not be there yet. It also returns the
// program's end of a PMI socket, whose other end the agent now has.
func JoinAgent(ctx context.Context, env job.Env, limit time.Duration) (*net.UnixConn, uintptr, error) {
	conn, err := awaitAgent(ctx, env, limit)
	if err != nil {
		return nil, 0, err
	}

	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, fmt.Errorf("join the agent: %w", err)
	}
	defer unix.Close(ends[0])
	_, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(ends[0]), nil)
	return conn, uintptr(ends[1]), err
}

// TaskListener is where an agent waits for its node's tasks.
type TaskListener struct{ *net.UnixListener }

// ListenForTasks opens the step's socket on this node.
func ListenForTasks(env job.Env) (TaskListener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: taskSocketPrefix(env) + rand.Text()})
	return TaskListener{listener}, err
}

// Accept returns the next task of this step, with its PMI socket. Any other process is turned away.
func (l TaskListener) Accept() (*net.UnixConn, *os.File, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, nil, err
		}
		if pid, own := PeerOf(conn); own && stepDaemon(pid) == stepDaemon(os.Getpid()) {
			control := make([]byte, unix.CmsgSpace(4))
			_ = conn.SetReadDeadline(time.Now().Add(exitWait))
			_, n, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), control)
			if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
				if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
					return conn, proc.Pollable(fds[0]), conn.SetReadDeadline(time.Time{})
				}
			}
		}
		_ = conn.Close()
	}
}
