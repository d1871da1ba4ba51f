package tracer

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/unwind"
	"tutti/internal/sys/usersock"
)

// question asks for a thread's stack, which nobody else can stop while it has a tracer.
type question struct {
	process *unwind.Process
	thread  int
	answer  chan<- []frames.Raw
	// taken, if set, gets a snapshot in the place of that answer. Both channels have room.
	taken chan<- Taken
}

func (q question) refuse(err error) {
	if q.taken != nil {
		q.taken <- Taken{Thread: q.thread, Err: err}
		return
	}
	q.answer <- nil
}

// give does not wait for a walk, which may be slow.
func (q question) give(taken Taken) {
	switch {
	case q.taken != nil:
		q.taken <- taken
	case taken.Err != nil:
		q.answer <- nil
	default:
		go func() { // It ends with this process if the walk never does.
			stack, _ := q.process.Walk(q.thread, taken.Snapshot)
			q.answer <- stack
		}()
	}
}

// request is what Ask sends. The tracer answers it as Look would.
type request struct {
	PID         int
	OthersLimit time.Duration
	// Snapshot asks only for that of the main thread.
	Snapshot bool
}

func address(tracer int) string { return fmt.Sprintf("@tutti-tracer-%d-%d", unix.Geteuid(), tracer) }

// listen serves one asker at a time, for as long as this process lives. The rank runs as well if it cannot.
func listen() <-chan question {
	tracer := unix.Gettid()
	listener, err := usersock.Listen(address(tracer))
	if err != nil {
		return nil
	}

	questions := make(chan question)
	go listener.Serve(context.Background(), 1, func(conn *net.UnixConn) { reply(conn, tracer, questions) })
	return questions
}

func reply(conn *net.UnixConn, tracer int, questions chan<- question) {
	_ = conn.SetDeadline(time.Now().Add(2 * pauseLimit))
	var asked request
	err := json.NewDecoder(conn).Decode(&asked)
	if err != nil || Of(asked.PID) != tracer {
		return
	}

	if asked.Snapshot {
		replySnapshot(conn, asked.PID, questions)
		return
	}

	reader := threadReader{pid: asked.PID}
	reader.stop = func(process *unwind.Process, thread int) <-chan []frames.Raw {
		answer := make(chan []frames.Raw, 1)
		questions <- question{process: process, thread: thread, answer: answer}
		return answer
	}
	_ = conn.SetDeadline(time.Now().Add(stopLimit + asked.OthersLimit))
	_ = reader.write(conn, asked.OthersLimit)
}

func replySnapshot(conn *net.UnixConn, pid int, questions chan<- question) {
	snapshot, sleeps := unwind.SnapshotAsleep(pid)
	if sleeps {
		_ = json.NewEncoder(conn).Encode(snapshot)
		return
	}

	answer := make(chan Taken, 1)
	questions <- question{thread: pid, taken: answer}
	select {
	case taken := <-answer:
		if taken.Err == nil {
			_ = json.NewEncoder(conn).Encode(taken.Snapshot)
		}
	case <-time.After(pauseLimit):
	}
}

// Ask returns the threads of a process that some other thread traces, or nil if that is no tracer of tutti's.
func Ask(ctx context.Context, tracer, pid int, othersLimit time.Duration) []Thread {
	conn, err := usersock.Dial(address(tracer))
	if err != nil {
		return nil
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	_ = json.NewEncoder(conn).Encode(request{PID: pid, OthersLimit: othersLimit})
	return ReadThreads(conn)
}
