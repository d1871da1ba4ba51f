package ranks

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// pmiPort is one rank's, on the loopback interface. Its programs connect in turn.
type pmiPort struct {
	listener *net.TCPListener

	mu     sync.Mutex
	latest *pmiSocket
}

func openPMIPort() (*pmiPort, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}

	anyone := netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
	_, known := proc.SocketOwner(addressOf(listener.Addr()), anyone)
	if !known {
		_ = listener.Close()
		return nil, errors.New("the kernel does not say whose a connection is")
	}
	return &pmiPort{listener: listener}, nil
}

func addressOf(address net.Addr) netip.AddrPort { return address.(*net.TCPAddr).AddrPort() }

func (p *pmiPort) variables(rank int) job.Env {
	return job.Env{"PMI_PORT=" + p.listener.Addr().String(), "PMI_ID=" + strconv.Itoa(rank)}
}

// servePort runs off the loop until the job is forgotten, since a rank may leave its program running.
func (j *Job) servePort(r *rank) {
	for {
		conn, err := r.port.listener.AcceptTCP()
		if err != nil {
			return
		}

		socket := r.port.admit(conn, r.presentPID())
		if socket != nil {
			go j.servePMI(r, socket)
		}
	}
}

// admit drops a connection unread if it is a stranger's, or if another program still is the rank. That one may be
// waiting for the caller, which must therefore fail and not wait.
func (p *pmiPort) admit(conn *net.TCPConn, rankPID int) *pmiSocket {
	defer func() { _ = conn.Close() }()
	if !isRanks(conn, rankPID) {
		return nil
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest != nil {
		if !p.latest.isOver() {
			return nil
		}
		p.latest.drain()
	}

	file, err := conn.File()
	if err != nil {
		return nil
	}
	p.latest = newPMISocket(file)
	return p.latest
}

// isRanks allows for wrappers that change the user, as sudo does for a user and setpriv for root.
func isRanks(conn *net.TCPConn, rankPID int) bool {
	here, there := addressOf(conn.LocalAddr()), addressOf(conn.RemoteAddr())
	owner, known := proc.SocketOwner(there, here)
	switch {
	case !known:
		return false
	case owner == 0, int(owner) == os.Geteuid():
		return true
	}
	return os.Geteuid() == 0 && proc.SocketIsBelow(rankPID, there, here)
}

// drain returns when all that the last program has sent has been passed to the loop. It does nothing for nil.
func (p *pmiPort) drain() {
	if p == nil {
		return
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest.drain()
}

// close does nothing for nil.
func (p *pmiPort) close() {
	if p != nil {
		_ = p.listener.Close()
	}
}
