// Package muster joins the tasks of an srun step to their node's agent, for which they then run the ranks.
package muster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/proc"
)

const exitWait = 6 * time.Second

// taskSocketPrefix is in the abstract namespace, which is each node's own and leaves no file. Any user can take any
// name there, so the rest of the name is random.
func taskSocketPrefix(env job.Env) string {
	return fmt.Sprintf("@tutti-%d-%s.%s-", os.Geteuid(), env.Get("SLURM_JOB_ID"), env.Get("SLURM_STEP_ID"))
}

// dialAgent returns nil while this user has no agent for the step.
func dialAgent(env job.Env) *net.UnixConn {
	names, _ := proc.LocalSockets(taskSocketPrefix(env))
	for _, name := range names {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name})
		if err != nil {
			continue
		}
		if _, own := proc.PeerOf(conn); own {
			return conn
		}
		_ = conn.Close()
	}
	return nil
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
			announcements, _ := proc.LocalSockets(announcementPrefix(env))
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
		if pid, own := proc.PeerOf(conn); own && stepDaemon(pid) == stepDaemon(os.Getpid()) {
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
