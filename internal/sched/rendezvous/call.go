package rendezvous

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sched/rendezvous/roster"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/hostaddr"
)

// noticeDelay is how long a node waits for others before it says so.
const noticeDelay = 10 * time.Second

// caller is what every node needs to reach node 0, and node 0 to be reached.
type caller struct {
	place    job.Rendezvous
	address  string
	shared   *mtls.Shared
	greeting greeting
	// silence is how long the other end of a line may be out of reach.
	silence time.Duration

	// desk is nil unless there are tickets. A member fetches one with visitor, and ticket is its last.
	desk    *ticketDesk
	visitor *start.Config
	ticket  string
}

func (s Scheduler) newCaller(command job.Command) (*caller, error) {
	place, desk := command.Rendezvous, s.deskOf(command)
	secret, err := readSecret(place)
	if err != nil && desk != nil { // Nobody else has this one, so all go by the ticket.
		secret, err = rand.Text(), nil
	}
	if err != nil {
		return nil, err
	}
	// The tree gives a silent node up first, and so has the verdict.
	silence := 2 * command.Remote.Timeout
	shared, err := mtls.NewShared(secret, silence)
	if err != nil {
		return nil, err
	}

	card := roster.Card{
		Index: place.Index, Nodes: place.Nodes, Host: hostaddr.Hostname(), Release: command.Release, Build: s.Build(),
		Command: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", place.Line))),
		Dealt:   place.Dealt, Part: place.Part, Task: s.taskOf(command),
	}
	if place.SecretAnchor != "" { // The default secret is the same for all jobs of a user.
		card.Jobs = s.Batch.Jobs(command.Spec.Env)
	}
	return &caller{
		place: place, address: addressOf(place), shared: shared, greeting: greeting{card, rand.Text()},
		silence: silence, desk: desk,
	}, nil
}

// taskOf gives zero unless a scheduler has started all nodes of the job in one step, each on a machine of its own.
func (s Scheduler) taskOf(command job.Command) roster.Task {
	starter := s.Batch.TaskStarter(command.Spec.Env)
	if starter == nil {
		return roster.Task{}
	}

	place := starter.Task(command.Spec.Env).Place()
	if place.Tasks != command.Rendezvous.Nodes || place.Nodes != place.Tasks {
		return roster.Task{}
	}
	return roster.Task{Step: place.Step, Number: place.Number}
}

func addressOf(place job.Rendezvous) string {
	return net.JoinHostPort(place.Host, strconv.Itoa(int(place.Port)))
}

// call tries until it has greeted node 0, has met another secret, or ctx ends. Each miss goes to missed.
func (c *caller) call(ctx context.Context, missed func(error)) (*line[report], error) {
	const firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		l, err := c.callOnce(ctx)
		switch {
		case err == nil:
			return l, nil
		case errors.Is(err, mtls.ErrOtherSecret):
			err = c.takeTicket(ctx)
			if err != nil {
				return nil, err
			}
		case ctx.Err() == nil:
			missed(reasonOf(err))
		}

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// callOnce has a limit, because an address that drops packets may be one that the name no longer has.
func (c *caller) callOnce(ctx context.Context) (*line[report], error) {
	const limit = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := c.shared.Dial(ctx, c.address)
	if err != nil {
		return nil, err
	}

	err = json.NewEncoder(conn).Encode(c.greeting)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return newLine[report](conn), nil
}

// reasonOf leaves out the addresses that a message names anyway.
func reasonOf(err error) error {
	_, isLookUp := errors.AsType[*net.DNSError](err)
	switch {
	case isLookUp:
		return errors.New("its name does not resolve")
	case errors.Is(err, context.DeadlineExceeded):
		return errNoAnswer
	}
	return causeOf(err)
}

var errNoAnswer = errors.New("it does not answer")

func (c *caller) otherSecret() *job.Failure {
	failure := job.Errorf("whatever listens at %s does not have this node's secret", c.address)
	file := wording.Show(c.place.SecretFile)
	if c.place.SecretFile == "" {
		return failure.Advise(nameASecret)
	}
	if c.place.SecretAnchor == "" {
		return failure.Advise("put the same secret into %s on all nodes, and give each job a port of its own", file)
	}
	const advice = "if the nodes share no home, copy %s from node 0 to the others, or name a common one with " +
		"--secret-file; if another job has that port, choose a free one"
	return failure.Advise(advice, file)
}
