// Package tasks joins the tasks of a scheduler's step to their node's agent, for which they then run the ranks.
package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/proc"
	"tutti/internal/sys/usersock"
)

// Names are in the abstract namespace, which is each node's own and leaves no file. Any user can take any name there,
// so what follows these prefixes is random.
func agentPrefix(step Step) string     { return stepPrefix(step) + "-" }
func firstTaskPrefix(step Step) string { return stepPrefix(step) + "+" }

func stepPrefix(step Step) string {
	return fmt.Sprintf("@tutti-%d-%s", os.Geteuid(), step.ID)
}

// AnnounceFirstTask tells the node's other tasks that an agent is on its way.
func AnnounceFirstTask(step Step) (io.Closer, error) {
	return net.ListenUnixgram("unixgram", &net.UnixAddr{Name: firstTaskPrefix(step) + rand.Text()})
}

// ErrNoAgent means that the node's first task has not started tutti in time.
var ErrNoAgent = errors.New("the node has no agent")

// Join connects a task to its node's agent, which may not be there yet. It also returns the
// program's end of a PMI socket, whose other end the agent now has.
func Join(ctx context.Context, step Step, limit time.Duration) (conn *net.UnixConn, pmi *os.File, err error) {
	conn, err = awaitAgent(ctx, step, limit)
	if err != nil {
		return nil, nil, err
	}

	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("join the agent: %w", err)
	}
	defer unix.Close(ends[0])
	_, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(ends[0]), nil)
	return conn, os.NewFile(uintptr(ends[1]), "PMI"), err
}

// awaitAgent allows the node's first task a limit. Its agent listens only once all nodes have met, which takes longer.
func awaitAgent(ctx context.Context, step Step, limit time.Duration) (*net.UnixConn, error) {
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		conn := dialAgent(step)
		if conn != nil {
			return conn, nil
		}

		if waited := time.Since(began); waited > limit {
			announcements, _ := usersock.Names(firstTaskPrefix(step))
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

// dialAgent returns nil while this user has no agent for the step.
func dialAgent(step Step) *net.UnixConn {
	names, _ := usersock.Names(agentPrefix(step))
	for _, name := range names {
		conn, err := usersock.Dial(name)
		if err == nil {
			return conn
		}
	}
	return nil
}

func listen(step Step) (*usersock.Listener, error) {
	return usersock.Listen(agentPrefix(step) + rand.Text())
}

// accept returns the connection of the next task of this step. Any other process is turned away.
func accept(step Step, listener *usersock.Listener) (*net.UnixConn, error) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return nil, err
		}
		if step.daemonOf(usersock.Peer(conn)) == step.daemonOf(os.Getpid()) {
			return conn, nil
		}
		_ = conn.Close()
	}
}

func receiveFile(ctx context.Context, conn *net.UnixConn) *os.File {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), control)

	messages, _ := unix.ParseSocketControlMessage(control[:n])
	if len(messages) != 1 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	if len(fds) != 1 {
		return nil
	}
	return proc.Pollable(fds[0])
}
