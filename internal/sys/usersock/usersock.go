// Package usersock connects the processes of one user on one machine.
//
// Its sockets have abstract names, which begin with @ and which no crash leaves behind. Any user can take or dial any
// such name, so both ends ask the kernel who the other is.
package usersock

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrStranger means that another user's process listens at a name.
var ErrStranger = errors.New("another user has the socket")

// Dial connects to a process of this user's. It does not wait: the error is EAGAIN if the backlog is full.
func Dial(name string) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name})
	if err != nil {
		return nil, err
	}
	if !isOwn(conn) {
		_ = conn.Close()
		return nil, ErrStranger
	}
	return conn, nil
}

// Listener accepts only this user's connections.
type Listener struct {
	// Short, if set, is called whenever a connection has to wait for a free descriptor.
	Short func()

	socket *net.UnixListener
	close  func() error
}

// Listen takes a name until Close, or until the process ends.
func Listen(name string) (*Listener, error) {
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
	if err != nil {
		return nil, err
	}
	return &Listener{socket: socket, close: sync.OnceValue(socket.Close)}, nil
}

// Close frees the name and ends Accept. It may be repeated, and each call returns only once the name is free.
func (l *Listener) Close() error { return l.close() }

// Accept returns the next connection of this user's. It fails only once the listener is closed, since any other error
// is a shortage that may pass.
func (l *Listener) Accept() (*net.UnixConn, error) {
	const pause = 100 * time.Millisecond
	for {
		conn, err := l.socket.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil, err
		case err != nil:
			if errors.Is(err, syscall.EMFILE) && l.Short != nil {
				l.Short()
			}
			time.Sleep(pause)
		case isOwn(conn):
			return conn, nil
		default:
			_ = conn.Close()
		}
	}
}

// Serve gives each connection a goroutine, and closes the connection when that returns. Those beyond most wait in the
// kernel's backlog. When ctx ends, it closes the listener and all connections, and waits for the goroutines.
func (l *Listener) Serve(ctx context.Context, most int, handle func(*net.UnixConn)) {
	var handling sync.WaitGroup
	defer handling.Wait()
	defer func() { _ = l.Close() }()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()

	places := make(chan struct{}, most)
	for {
		select {
		case places <- struct{}{}:
		case <-ctx.Done():
			return
		}
		conn, err := l.Accept()
		if err != nil {
			return
		}

		handling.Go(func() {
			defer func() { <-places }()
			defer func() { _ = conn.Close() }()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			handle(conn)
		})
	}
}

// Peer returns the process at the other end. It is 0 for one in a pid namespace that this process cannot see.
func Peer(conn *net.UnixConn) int {
	peer, err := credentials(conn)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}

func isOwn(conn *net.UnixConn) bool {
	peer, err := credentials(conn)
	return err == nil && int(peer.Uid) == os.Geteuid()
}

func credentials(conn *net.UnixConn) (*unix.Ucred, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}

	var peer *unix.Ucred
	var refused error
	err = raw.Control(func(fd uintptr) {
		peer, refused = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return peer, errors.Join(err, refused)
}

// Names lists those of this machine's Unix sockets that have a prefix, whoever made them.
func Names(prefix string) ([]string, error) {
	table, err := os.ReadFile("/proc/net/unix")
	names := slices.DeleteFunc(strings.Fields(string(table)),
		func(word string) bool { return !strings.HasPrefix(word, prefix) })
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}
