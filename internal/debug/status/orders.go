package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/usersock"
)

// Action is what an Order asks for.
type Action string

// The actions. A launch knows only Cancel, without a number.
const (
	Cancel Action = "cancel"
	Drain  Action = "drain"
	// Join asks how to add a job, and Watch whether one has ended.
	Join  Action = "join"
	Watch Action = "watch"
)

// Order is for one job of a pool or, with the number 0, for the whole process.
type Order struct {
	Action Action
	Number int
}

// Receipt answers an Order.
type Receipt struct {
	Refusal *job.Failure
	// Ended answers Watch.
	Ended bool
	// Variables answer Join, with those that the pool gives its own launches. JSON keeps only bytes as they are.
	Variables [][]byte
}

// NoSuchJob is the refusal of a number that a pool has not given, or whose job has ended.
func NoSuchJob(poolPID, number int) *job.Failure {
	return job.Errorf("job %s has ended, or does not exist", diagnosis.JobID(poolPID, number)).
		Advise("`tutti status` lists the jobs that wait or run")
}

// Process is a launcher or a pool of this user's on this machine.
type Process struct {
	Kind diagnosis.Kind
	diagnosis.Origin

	socket string
	// seen is what /proc said of the socket's owner when it was found.
	seen proc.Info
}

// Find lists the processes whose pid or batch job a target names. A batch job does not name the launches in its pool.
func Find(target diagnosis.Target) ([]Process, error) {
	names, err := usersock.Names(launcherPrefix())
	if err != nil {
		return nil, fmt.Errorf("cannot list the running jobs: %w", err)
	}

	var found []Process
	for _, name := range names {
		kind, origin := readLabel(name)
		named := target.IsPIDOf(origin) || target.IsBatchJobOf(origin) && origin.PoolPID == 0
		if !named || origin.PID == 0 {
			continue
		}
		conn, err := usersock.Dial(name)
		if err != nil {
			continue // It has just ended, or is another user's.
		}

		seen, _ := proc.Inspect(usersock.Peer(conn))
		_ = conn.Close()
		found = append(found, Process{Kind: kind, Origin: origin, socket: name, seen: seen})
	}
	return found, nil
}

// ErrEnded means that a process has stopped listening, before an order or while it carried that out.
var ErrEnded = errors.New("has ended")

// Tell gives an order, and returns any refusal as its error.
func (p Process) Tell(order Order) (Receipt, error) {
	conn, err := usersock.Dial(p.socket)
	if err != nil {
		return Receipt{}, fmt.Errorf("%v %w", p, ErrEnded)
	}
	defer func() { _ = conn.Close() }()

	info, _ := proc.Inspect(usersock.Peer(conn))
	if info.Stopped {
		return Receipt{}, job.Errorf("%v is suspended", p).Advise("continue it first, with fg or kill -CONT %d", p.PID)
	}

	var receipt Receipt
	_ = conn.SetDeadline(time.Now().Add(Patience))
	_ = json.NewEncoder(conn).Encode(request{Order: &order})
	err = json.NewDecoder(io.LimitReader(conn, maxAnswer)).Decode(&receipt)
	switch {
	case os.IsTimeout(err):
		return Receipt{}, job.Errorf("%v does not answer", p).Advise("see what it does with tutti status %d", p.PID)
	case err != nil:
		return Receipt{}, fmt.Errorf("%v %w", p, ErrEnded)
	case receipt.Refusal != nil:
		return Receipt{}, receipt.Refusal
	}
	return receipt, nil
}

// HasExited tells the process from a later one with its pid. One in another pid namespace is known only by its socket.
func (p Process) HasExited() bool {
	if p.seen.PID == 0 {
		names, _ := usersock.Names(p.socket)
		return len(names) == 0
	}
	info, found := proc.Inspect(p.seen.PID)
	return !found || info.Zombie || info.Born != p.seen.Born
}

// String names it for a message.
func (p Process) String() string { return fmt.Sprintf("%s %d", p.Kind, p.PID) }
