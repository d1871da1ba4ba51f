package agent

import (
	"fmt"
	"io"
	"net"
	"os"

	"tutti/internal/sys/proc"
)

// maxRefusals ends the tries for a name that is bound, and on which nobody listens.
const maxRefusals = 100

// succeed makes this the only agent of a series of attempts on its node. An earlier one may have been cut off with its
// parent, and not know it yet. That is told to end, and waited for. evicted is called when a later one comes.
//
// The name is held until release or the process's end. It blocks, and gives up on a name that another user holds.
func succeed(series string, node int, evicted func()) (release func()) {
	address := &net.UnixAddr{Name: fmt.Sprintf("@tutti-series-%d-%s-%d", os.Geteuid(), series, node)}
	for refusals := 0; refusals < maxRefusals; {
		listener, err := net.ListenUnix("unix", address)
		if err == nil {
			go awaitSuccessor(listener, evicted)
			return func() { _ = listener.Close() }
		}

		own, err := evict(address)
		switch {
		case err != nil: // The holder may have left just now.
			refusals++
		case !own:
			return func() {}
		}
	}
	return func() {}
}

// evict returns once the holder of a name has ended, or has turned out to be another user's.
func evict(address *net.UnixAddr) (own bool, err error) {
	conn, err := net.DialUnix("unix", nil, address)
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close() }()

	_, own = proc.PeerOf(conn)
	if own {
		_, _ = io.Copy(io.Discard, conn)
	}
	return own, nil
}

// awaitSuccessor keeps the successor's connection open for as long as the listener is.
func awaitSuccessor(listener *net.UnixListener, evicted func()) {
	var successor *net.UnixConn
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			break
		}
		_, own := proc.PeerOf(conn)
		if !own || successor != nil {
			_ = conn.Close()
			continue
		}
		successor = conn
		evicted()
	}
	if successor != nil {
		_ = successor.Close()
	}
}
