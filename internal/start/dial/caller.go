package dial

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/usersock"
)

// ErrUnanswered is the failure of an agent that its parent has not let in. The parent reports that.
var ErrUnanswered = errors.New("the parent did not answer")

// proofOf names the socket by which an agent shows that a key is its user's. The kernel tells who listens there.
func proofOf(ticket string, key mtls.Fingerprint) string {
	return "@tutti-call-" + ticket + "-" + string(key)
}

// CallParent is the agent's side of CallBack. connected is given the socket before the wait to be let in.
func CallParent(
	ctx context.Context, options reexec.Options, connected func(syscall.Conn) error,
) (io.ReadWriteCloser, error) {
	invited, err := parseInvitation(options.Invitation)
	if err != nil {
		return nil, err
	}
	key, err := mtls.NewKey()
	if err != nil {
		return nil, err
	}
	withdraw, err := prove(proofOf(invited.card.Ticket, key.Fingerprint))
	if err != nil {
		return nil, err
	}
	defer withdraw()

	link, err := awaitTurn(ctx, key, invited, options.Interfaces)
	if err != nil {
		return nil, err
	}

	err = connected(link)
	if err == nil {
		err = awaitNod(ctx, link)
	}
	if err != nil {
		_ = link.Close()
		return nil, err
	}
	return link, nil
}

// awaitTurn calls again whenever later callers have pushed this one out of the queue, since anyone can join that. The
// calls fail once the parent has given up.
func awaitTurn(ctx context.Context, key *mtls.Key, invited invitation, interfaces string) (mtls.Socket, error) {
	addresses := inOrder(invited.addresses, invited.parent, interfaces)
	for {
		dialling, cancel := deadlines.WithLimit(ctx, invited.limit)
		link, err := key.Call(dialling, invited.card, addresses)
		cancel()
		if err != nil {
			return nil, ErrUnanswered
		}

		err = awaitNod(ctx, link)
		if err == nil {
			return link, nil
		}
		_ = link.Close()
		if ctx.Err() != nil {
			return nil, err
		}
	}
}

// prove listens at a name until withdraw is called.
func prove(name string) (withdraw func(), err error) {
	listener, err := usersock.Listen(name)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { listener.Serve(ctx, 1, func(*net.UnixConn) {}) })
	return func() {
		cancel()
		serving.Wait()
	}, nil
}

// awaitNod ends when the parent gives up, which closes the link, or when TCP finds that it has gone.
func awaitNod(ctx context.Context, link io.ReadCloser) error {
	defer context.AfterFunc(ctx, func() { _ = link.Close() })()
	_, err := io.ReadFull(link, make([]byte, 1))
	if err != nil {
		return cmp.Or(ctx.Err(), ErrUnanswered)
	}
	return nil
}

// Confirm is the whole of the process that a parent runs on its child's node. It takes a ticket and some fingerprints,
// and its exit status says which of those is the key of this user's agent here.
func Confirm(args []string) (status int) {
	// Any user can fill the backlog of a socket, which the agent then works off.
	const rounds, pause = 200, 5 * time.Millisecond
	for range rounds {
		isCrowded := false
		for i := 1; i < len(args); i++ {
			conn, err := usersock.Dial(proofOf(args[0], mtls.Fingerprint(args[i])))
			if err == nil {
				_ = conn.Close()
				return bootstrap.StatusConfirmed + i - 1
			}
			isCrowded = isCrowded || errors.Is(err, syscall.EAGAIN)
		}

		if !isCrowded {
			break
		}
		time.Sleep(pause)
	}
	return bootstrap.StatusUnconfirmed
}
