package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/hostaddr"
)

// FindPlace waits until this machine turns out to be the host of the rendezvous, or until something listens there.
// The name may resolve late, or at first to a machine that has gone.
func (s Scheduler) FindPlace(ctx context.Context, command job.Command) (job.Rendezvous, error) {
	const firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond
	place, address := command.Rendezvous, addressOf(command.Rendezvous)
	place.SeeksHost = false
	ctx, cancel := deadlines.WithLimit(ctx, command.Remote.JoinTimeout)
	defer cancel()
	notice := time.AfterFunc(noticeDelay, func() { s.sayFor(command)("still waiting for node 0 (" + address + ") to start") })
	defer notice.Stop()

	// A claim on the machine of a step's only task there is another job's, and listening then tells of the port's use.
	isAlone := s.taskOf(command).Step != ""
	miss := errNoAnswer
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		if hostaddr.MeansHere(ctx, place.Host) && (isFirstHere(place.Port) || isAlone) {
			place.Index = 0
			return place, nil
		}
		err := knock(ctx, address)
		if err == nil {
			place.Index = 1
			return place, nil
		}
		if ctx.Err() == nil {
			miss = reasonOf(err)
			time.Sleep(pause)
		}
	}

	if !deadlines.Overdue(ctx) {
		return place, context.Cause(ctx)
	}
	return place, notReached(address, command.Remote.JoinTimeout, miss).
		Advise("see that the job has started there; if that machine does not know that address for its own, " +
			"give it --node-rank 0, or under c10d --rdzv-conf is_host=1")
}

// isFirstHere chooses one of several nodes on one machine. That keeps its claim until it exits.
func isFirstHere(port uint16) bool {
	_, err := hostaddr.ClaimName(fmt.Sprint("endpoint-", port))
	return !errors.Is(err, syscall.EADDRINUSE)
}

func knock(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
