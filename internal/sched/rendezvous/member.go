package rendezvous

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/deadlines"
)

// member is a node other than node 0.
type member struct {
	own     *caller
	remote  job.Remote
	agents  *agents
	signals <-chan syscall.Signal

	// line leads to node 0, and orders brings what comes on it. That is closed at its end, after lineErr is set.
	line    *line[report]
	orders  chan order
	lineErr error
	// miss holds why the last call has failed. It is nil while node 0 has admitted this node.
	miss atomic.Pointer[error]
	// status is the job's, once node 0 has dismissed this node.
	status int
}

// Attend lends this node to the job, and returns nil when node 0 has dismissed it, unless it is the peer of one that
// has failed. signals brings those that are to end the job.
func (s Scheduler) Attend(command job.Command, node Node, signals <-chan syscall.Signal) error {
	own, err := s.newCaller(command)
	if err != nil {
		return err
	}
	own.visitor = &node.Config
	m := &member{own: own, remote: command.Remote, agents: &agents{node: node}, signals: signals}
	m.missed(errNoAnswer)

	notice := time.AfterFunc(noticeDelay, func() { m.explainWait(s.sayFor(command)) })
	dismissed, err := m.join()
	notice.Stop()
	if err != nil {
		return err
	}
	if dismissed {
		return m.outcome()
	}

	defer m.agents.close()
	defer m.line.hangUp()
	return m.serve()
}

// outcome follows the dismissal.
func (m *member) outcome() error {
	if m.status == 0 || !m.own.place.Peers {
		return nil
	}

	failure := job.Errorf("the job has failed; node 0 (%s) has its output and the cause", m.own.place.Host)
	failure.Status = m.status
	return failure
}

func (m *member) missed(reason error) { m.miss.Store(&reason) }

// explainWait leaves it to node 0, once that is reached, to say who is missing.
func (m *member) explainWait(say func(string)) {
	if miss := m.miss.Load(); miss != nil {
		say("still waiting for node 0 (" + m.own.address + ": " + (*miss).Error() + ") to start")
	}
}

// errRedial means that the line has ended before the job began. Node 0 may be starting again.
var errRedial = errors.New("it has hung up")

// join returns when the job has begun, and only then leaves the line open. A signal makes only this node leave, so
// that another process can take its place.
func (m *member) join() (dismissed bool, err error) {
	const redialPause = 200 * time.Millisecond
	wanted, interrupt := context.WithCancelCause(context.Background())
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		select {
		case signal := <-m.signals:
			interrupt(job.Interrupted(signal))
		case <-wanted.Done():
		}
	}()
	waiting, cancel := deadlines.WithLimit(wanted, m.remote.JoinTimeout)
	defer cancel()

	dismissed, err = m.joinOnce(waiting)
	for errors.Is(err, errRedial) {
		m.missed(err)
		time.Sleep(redialPause)
		dismissed, err = m.joinOnce(waiting)
	}

	interrupt(nil)
	<-watched
	interrupted, isInterrupted := errors.AsType[*job.Failure](context.Cause(wanted))
	if isInterrupted && err == nil && !dismissed { // The signal has come just as the job began.
		m.line.send(report{Signal: syscall.Signal(interrupted.Status - job.StatusSignal)})
	}
	return dismissed, err
}

func (m *member) joinOnce(waiting context.Context) (dismissed bool, err error) {
	l, err := m.own.call(waiting, m.missed)
	if err != nil && errors.Is(err, context.Cause(waiting)) && deadlines.Overdue(waiting) {
		return false, m.unreached()
	}
	if err != nil {
		return false, err
	}

	m.listenTo(l)
	m.missed(errors.New("it has not admitted this node, whose index may be held by one that does not answer"))
	dismissed, err = m.awaitBeginning(waiting)
	if err != nil || dismissed {
		l.hangUp()
	}
	return dismissed, err
}

// listenTo starts a goroutine that ends with the line.
func (m *member) listenTo(l *line[report]) {
	orders := make(chan order)
	m.line, m.orders = l, orders
	go func() {
		for {
			var o order
			err := l.decoder.Decode(&o)
			if err != nil {
				m.lineErr = err
				close(orders)
				return
			}
			select {
			case orders <- o:
			case <-l.closed:
				return
			}
		}
	}()
}

// awaitBeginning asks node 0, at the time limit, for the failure that names the missing nodes.
func (m *member) awaitBeginning(waiting context.Context) (dismissed bool, err error) {
	const answerLimit = 10 * time.Second
	timeUp := waiting.Done()
	var unanswered <-chan time.Time
	for {
		select {
		case o, open := <-m.orders:
			switch {
			case !open:
				return false, errRedial
			case o.Failure != nil:
				return false, o.Failure
			case o.Begun, o.Dismissed:
				m.status = o.Status
				return o.Dismissed, nil
			case o.Admitted:
				m.miss.Store(nil)
			case o.Probe:
				m.line.send(report{Alive: true})
			}
		case <-timeUp:
			if !deadlines.Overdue(waiting) {
				return false, context.Cause(waiting)
			}
			m.line.send(report{Overdue: m.remote.JoinTimeout.String()})
			timeUp, unanswered = nil, time.After(answerLimit)
		case <-unanswered:
			return false, m.unreached()
		}
	}
}

func (m *member) unreached() error {
	reason := errNoAnswer
	if miss := m.miss.Load(); miss != nil {
		reason = *miss
	}

	return notReached(m.own.address, m.remote.JoinTimeout, reason).
		Advise("see that tutti has started there with --node-rank 0, and that this node can reach that port")
}

func notReached(address string, limit time.Duration, reason error) *job.Failure {
	failure := job.Errorf("node 0 was not reached at %s within %v (--join-timeout): %v", address, limit, reason)
	failure.Cause = job.CauseNodeStart
	return failure
}

// serve obeys node 0 to the end. After a signal it stays too, since node 0 gives the ranks their grace period.
func (m *member) serve() error {
	var unheard <-chan time.Time
	var pending syscall.Signal
	for {
		select {
		case o, open := <-m.orders:
			switch {
			case !open:
				return m.loss()
			case o.Dismissed:
				m.status = o.Status
				return m.outcome()
			case o.Probe:
				m.line.send(report{Alive: true})
			case o.Heard:
				unheard = nil
			case o.Start != nil:
				m.agents.start(*o.Start, m.line)
			case o.Finish:
				m.agents.finish()
			}
		case signal := <-m.signals:
			if unheard == nil {
				m.line.send(report{Signal: signal})
				pending, unheard = signal, time.After(m.remote.Timeout)
			}
		case <-unheard:
			return job.Interrupted(pending).Advise("node 0 does not answer, so only this node's ranks were ended")
		}
	}
}

func (m *member) loss() error {
	reason := "its connection closed"
	if !errors.Is(m.lineErr, io.EOF) && !errors.Is(m.lineErr, io.ErrUnexpectedEOF) {
		reason = causeOf(m.lineErr).Error()
	}

	failure := job.Errorf("lost node 0 (%s): %s", m.own.address, reason)
	failure.Cause = job.CauseNodeLost
	return failure
}
