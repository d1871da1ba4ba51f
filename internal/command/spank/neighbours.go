package spank

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"time"

	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/usersock"
)

// socketName is that of a node's first task. No other user can know it before it is taken.
func socketName(t ticket, host string) string {
	return fmt.Sprintf("@tutti-vote-%.16x", sha256.Sum256([]byte(t.Passphrase+host)))
}

// neighbours are a node's other tasks, as its first one sees them. A byte tells each to use tutti, and the end of its
// connection tells it not to.
type neighbours []*net.UnixConn

// gatherNeighbours returns those that came even with an error.
func gatherNeighbours(name string, count int, limit time.Duration) (neighbours, error) {
	listener, err := usersock.Listen(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	ctx, cancel := deadlines.WithLimit(context.Background(), limit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()

	var gathered neighbours
	for len(gathered) < count {
		conn, err := listener.Accept()
		if err != nil {
			return gathered, fmt.Errorf("not all tasks started within %v", limit)
		}
		gathered = append(gathered, conn)
	}
	return gathered, nil
}

func (n neighbours) tell(agreed bool) {
	for _, conn := range n {
		if agreed {
			_, _ = conn.Write([]byte{1}) // The agent reports a task that has died.
		}
		_ = conn.Close()
	}
}

// follow reports whether the node's first task says to use tutti. That one objects if this one has given up on it.
func follow(name string, limit time.Duration) bool {
	ctx, cancel := deadlines.WithLimit(context.Background(), limit)
	defer cancel()

	for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 50*time.Millisecond) {
		conn, err := usersock.Dial(name)
		if err != nil {
			time.Sleep(pause)
			continue
		}

		n, _ := conn.Read(make([]byte, 1))
		_ = conn.Close()
		return n == 1
	}
	return false
}
