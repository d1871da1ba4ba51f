package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
)

// An agent that calls its parent gives its keeper a copy of the socket, by way of its stdin. The keeper then holds the
// link as it otherwise holds stdio, and sees when the parent lets go.

// callLimit is far above the time for which an agent tries to connect.
const callLimit = time.Minute

// ShareSocket is the agent's side.
func ShareSocket(link syscall.Conn) error {
	toKeeper, err := proc.Claim(syscall.Stdin)
	if err != nil {
		return err
	}
	defer unix.Close(toKeeper)
	raw, err := link.SyscallConn()
	if err != nil {
		return err
	}

	var unsent error
	err = raw.Control(func(fd uintptr) {
		unsent = unix.Sendmsg(toKeeper, []byte{0}, unix.UnixRights(int(fd)), nil, unix.MSG_NOSIGNAL)
	})
	err = errors.Join(err, unsent)
	if err != nil {
		return fmt.Errorf("give the keeper its socket: %w", err)
	}
	return nil
}

// receiveSocket reports false if the agent has ended, or has not connected in time.
func receiveSocket(fromAgent *os.File) (socket int, received bool) {
	ctx, cancel := deadlines.WithLimit(context.Background(), callLimit)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = fromAgent.Close() })
	raw, err := fromAgent.SyscallConn()
	if err != nil {
		return 0, false
	}

	const descriptorSize = 4
	control, length := make([]byte, unix.CmsgSpace(descriptorSize)), 0
	_ = raw.Read(func(fd uintptr) bool { // Any failure leaves no message.
		_, length, _, _, err = unix.Recvmsg(int(fd), make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	messages, err := unix.ParseSocketControlMessage(control[:length])
	if err != nil || len(messages) == 0 {
		return 0, false
	}
	sockets, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(sockets) == 0 {
		return 0, false
	}
	return sockets[0], true
}
