package tracer

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
	"tutti/internal/sys/proc"
)

// question asks for a thread's stack, which no other debugger can read while it has a tracer.
type question struct {
	thread int
	answer chan<- []frames.Raw
}

func address(tracer int) *net.UnixAddr {
	return &net.UnixAddr{Name: fmt.Sprintf("@tutti-tracer-%d-%d", unix.Geteuid(), tracer)}
}

// listen serves the user's own processes, for as long as this one lives. The rank runs as well if it cannot.
func listen() <-chan question {
	listener, err := net.ListenUnix("unix", address(unix.Gettid()))
	if err != nil {
		return nil
	}

	questions := make(chan question)
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			reply(conn, questions)
		}
	}()
	return questions
}

func reply(conn *net.UnixConn, questions chan<- question) {
	defer func() { _ = conn.Close() }()
	_, own := proc.PeerOf(conn)
	if !own {
		return
	}

	_ = conn.SetDeadline(time.Now().Add(2 * pauseLimit))
	var thread int
	err := json.NewDecoder(conn).Decode(&thread)
	if err != nil {
		return
	}

	answer := make(chan []frames.Raw, 1)
	questions <- question{thread, answer}
	select {
	case stack := <-answer:
		_ = json.NewEncoder(conn).Encode(stack)
	case <-time.After(2 * pauseLimit): // the thread is stuck in the kernel
	}
}

// Ask returns the stack of a thread that some other thread traces, or nil if that is no tracer of tutti's.
func Ask(ctx context.Context, tracer, thread int) (stack []frames.Raw) {
	conn, err := net.DialUnix("unix", nil, address(tracer))
	if err != nil {
		return nil
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, own := proc.PeerOf(conn)
	if !own {
		return nil
	}

	_, _ = fmt.Fprintln(conn, thread)
	_ = json.NewDecoder(conn).Decode(&stack)
	return stack
}
