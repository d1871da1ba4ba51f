package daemon

import (
	"context"
	"fmt"
	"math"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"tutti/internal/sys/usersock"
	"tutti/internal/tree/tunnel"
	"tutti/internal/tree/wire"
)

// calls are the connections from the scripts of this node, which the daemon carries to the pool.
type calls struct {
	// open belongs to the loop.
	open map[uint64]*tunnel.End
	last atomic.Uint64
}

func (all *calls) receive(m *wire.Tunnel) {
	if end := all.open[m.ID]; end != nil {
		end.Receive(m)
	}
}

// launchesAtOnce is how many of one script's are served. Further ones wait in the kernel's backlog. Each script has a
// share of its own, so that every one can reach the pool and lend its core.
func launchesAtOnce() int {
	const descriptorsEach, least, most = 8, 4, 4096
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	share := min(limit.Cur/uint64(descriptorsEach*runtime.NumCPU()), most)
	return max(int(share), least)
}

// listenFor opens the sockets of the script that a guest is to run, if it has an address. They and their connections
// last until stop is called or the pool is lost.
func (d *daemon) listenFor(guest uint64, address string) (stop func(), err error) {
	ctx, cancel := context.WithCancel(d.linked)
	var serving sync.WaitGroup
	stop = func() {
		cancel()
		serving.Wait()
	}
	if address == "" {
		return stop, nil
	}

	// The leases bound the agents.
	room := map[string]int{"": launchesAtOnce(), wire.AgentsSuffix: math.MaxInt32, wire.SupervisorSuffix: 1}
	for suffix, most := range room {
		listener, err := usersock.Listen(address + suffix)
		if err != nil {
			stop()
			return nil, fmt.Errorf("cannot open a socket for the script: %w", err)
		}

		carry := func(conn *net.UnixConn) { d.carryCall(ctx, conn, wire.Call{Guest: guest, Suffix: suffix}) }
		serving.Go(func() { listener.Serve(ctx, most, carry) })
	}
	return stop, nil
}

// carryCall runs off the loop for as long as a connection.
func (d *daemon) carryCall(ctx context.Context, conn *net.UnixConn, call wire.Call) {
	id := wire.FirstCall + d.calls.last.Add(1)
	send := d.sender(id)
	end := tunnel.New(send)
	defer context.AfterFunc(ctx, end.Cut)()

	d.post(func() { d.calls.open[id] = end })
	send(wire.Tunnel{Call: &call})
	end.Carry(conn)
	d.post(func() { delete(d.calls.open, id) })
}
