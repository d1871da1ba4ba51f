package vnid

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"tutti/internal/hw/cxi"
)

// Socket is where agents look for the daemon.
const Socket = "/run/tutti-vnid.sock"

const (
	maxConnections = 4096
	maxReply       = 4096
	redialDelay    = 200 * time.Millisecond
)

func peerUID(conn net.Conn) (uid int, err error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *syscall.Ucred
	if controlErr := raw.Control(func(fd uintptr) {
		peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	}); controlErr != nil || err != nil {
		return 0, errors.Join(controlErr, err)
	}
	return int(peer.Uid), nil
}

// Serve answers connections until the listener is closed. Leases that are open then stay as they are,
// so that a restart takes nothing from a running job.
func (b *Broker) Serve(listener net.Listener) error {
	var mu sync.Mutex
	open := map[int]int{} // by uid, and the total under -1
	count := func(uid, change int) bool {
		mu.Lock()
		defer mu.Unlock()
		open[uid], open[-1] = open[uid]+change, open[-1]+change
		return open[uid] <= maxLeasesPerUser && open[-1] <= maxConnections
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		uid, err := peerUID(conn)
		admitted := count(uid, 1) && err == nil
		go func() {
			defer count(uid, -1)
			defer conn.Close()
			if admitted {
				b.lend(conn, uid)
			} else {
				_, _ = fmt.Fprintln(conn, "error too many connections")
			}
		}()
	}
}

func (b *Broker) lend(conn net.Conn, uid int) {
	credentials, release, err := b.Acquire(uid)
	if err != nil {
		_, _ = fmt.Fprintf(conn, "error %.1000s\n", err)
		return
	}
	defer release()
	_, _ = fmt.Fprintln(conn, "ok", credentials.VNIs, credentials.Devices, credentials.Services)
	// There is nothing to ask, so any byte ends the lease, as does the end of the connection.
	_, _ = conn.Read(make([]byte, 1))
}

// ErrAbsent means that no daemon runs on this node.
var ErrAbsent = errors.New("tutti-vnid is not running")

// Lease borrows services until ctx ends or the process does. When the daemon restarts, it asks again.
func Lease(ctx context.Context, socket string) (cxi.Credentials, error) {
	conn, credentials, err := ask(socket)
	if err != nil {
		return credentials, err
	}
	go func() {
		for ctx.Err() == nil {
			if conn != nil {
				stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
				_, _ = io.Copy(io.Discard, conn)
				stop()
				_ = conn.Close()
			}
			if time.Sleep(redialDelay); ctx.Err() == nil {
				conn, _, _ = ask(socket)
			}
		}
	}()
	return credentials, nil
}

func ask(socket string) (net.Conn, cxi.Credentials, error) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil, cxi.Credentials{}, ErrAbsent
	}
	_ = conn.SetDeadline(time.Now().Add(2 * toolLimit))
	line, err := bufio.NewReader(io.LimitReader(conn, maxReply)).ReadString('\n')
	if words := strings.Fields(line); len(words) == 4 && words[0] == "ok" {
		_ = conn.SetDeadline(time.Time{})
		return conn, cxi.Credentials{VNIs: words[1], Devices: words[2], Services: words[3]}, nil
	}
	_ = conn.Close()
	if err == nil {
		err = errors.New(strings.TrimSpace(strings.TrimPrefix(line, "error")))
	}
	return nil, cxi.Credentials{}, fmt.Errorf("tutti-vnid: %w", err)
}
