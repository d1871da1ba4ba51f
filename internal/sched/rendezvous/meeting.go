package rendezvous

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
	"tutti/internal/sched/rendezvous/roster"
	"tutti/internal/sys/deadlines"
)

// meeting is node 0's side of the lines. It carries out what its roster decides.
type meeting struct {
	own *caller
	// limit is the value of --join-timeout.
	limit time.Duration
	say   func(string)
	// life ends when a member has had an ending signal.
	life    context.Context
	endLife context.CancelCauseFunc
	port    *port

	mu     sync.Mutex
	roster *roster.Roster
	lines  map[roster.Caller]*line[order]
	// lastCaller and lastTicket are the last numbers that were given out.
	lastCaller roster.Caller
	lastTicket uint64
	// agents holds, by index, what is known of the agent that was last asked of the member that is or was there.
	agents map[int]agentState
	// names and parts are set once all have joined, and failure if they never will.
	// over means that all have been let go.
	names   []string
	parts   []job.NodePart
	failure *job.Failure
	over    bool
	// changed is closed, and replaced, at each change of those.
	changed chan struct{}
}

// convene opens the port. dismiss must follow.
func (s Scheduler) convene(command job.Command) (*meeting, error) {
	own, err := s.newCaller(command)
	if err != nil {
		return nil, err
	}

	m := &meeting{
		own: own, limit: command.Remote.JoinTimeout, say: s.sayFor(command), roster: roster.New(own.greeting.Card),
		lines: map[roster.Caller]*line[order]{}, agents: map[int]agentState{}, changed: make(chan struct{}),
	}
	m.life, m.endLife = context.WithCancelCause(context.Background())
	m.update(m.beginIfComplete)

	m.port, err = openPort(command, own, m.serve)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// update makes a change, which must not block, and wakes all who wait.
func (m *meeting) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
}

// await reports whether a condition has come true before ctx has ended. It is tested with mu held.
func (m *meeting) await(ctx context.Context, reached func() bool) bool {
	for {
		m.mu.Lock()
		done, changed := reached(), m.changed
		m.mu.Unlock()
		if done {
			return true
		}

		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// serve lasts as long as one caller's line.
func (m *meeting) serve(conn io.ReadWriteCloser) {
	l := newLine[order](conn)
	defer l.hangUp()
	var greeted greeting
	err := l.decoder.Decode(&greeted)
	if err != nil || greeted.Instance == m.own.greeting.Instance {
		return
	}

	var id roster.Caller
	m.update(func() { id = m.arrive(l, greeted.Card) })
	defer m.update(func() {
		delete(m.lines, id)
		m.carryOut(m.roster.Leave(id))
	})
	for id != 0 {
		var r report
		err = l.decoder.Decode(&r)
		if err != nil {
			return
		}
		m.update(func() { m.take(id, r) })
	}
}

// arrive gives zero for a caller that comes too late. That calls again, and may be meant for the next job on this port.
func (m *meeting) arrive(l *line[order], card roster.Card) roster.Caller {
	if m.over {
		return 0
	}
	m.lastCaller++
	m.lines[m.lastCaller] = l
	m.carryOut(m.roster.Arrive(m.lastCaller, card))
	return m.lastCaller
}

func (m *meeting) carryOut(actions []roster.Action) {
	for _, action := range actions {
		l := m.lines[action.To]
		switch action.Kind {
		case roster.Refuse:
			l.send(order{Failure: action.Failure})
		case roster.Probe:
			l.send(order{Probe: true})
		case roster.Admit:
			index, _ := m.roster.IndexOf(action.To)
			m.agents[index] = agentState{Ended: true}
			l.send(order{Admitted: true})
			if m.names != nil {
				l.send(order{Begun: true})
			}
			m.beginIfComplete()
		}
	}

	if !m.isDecided() {
		m.failure = m.roster.Hopeless()
	}
}

func (m *meeting) beginIfComplete() {
	if m.names == nil && m.failure == nil && !m.over && m.roster.IsComplete() {
		m.roster.Arrange()
		m.names, m.parts = m.roster.Names(), m.roster.Parts()
		m.tellMembers(order{Begun: true})
	}
}

func (m *meeting) tellMembers(o order) {
	for id, l := range m.lines {
		if _, holds := m.roster.IndexOf(id); holds {
			l.send(o)
		}
	}
}

func (m *meeting) take(id roster.Caller, r report) {
	index, holds := m.roster.IndexOf(id)
	switch {
	case !holds:
	case r.Alive:
		m.carryOut(m.roster.Answered(id))
	case r.Overdue != "":
		m.giveUp(r.Overdue)
	case r.Signal != 0 && m.names != nil:
		failure := job.Errorf("tutti on %s (node %d) got %s", m.names[index], index, job.SignalName(r.Signal))
		failure.Cause, failure.Status = job.CauseCancelled, job.StatusSignal+int(r.Signal)
		failure.Host = m.names[index]
		m.endLife(failure)
		m.lines[id].send(order{Heard: true})
	case r.Agent != nil && r.Agent.Ticket == m.agents[index].Ticket:
		m.agents[index] = *r.Agent
	}
}

// giveUp follows the first time limit of any node. Were that node to leave alone, the others would call it missing.
func (m *meeting) giveUp(limit string) {
	if m.names != nil || m.failure != nil {
		return
	}
	const form = "%s of %d did not join within %s (--join-timeout)"
	m.failure = job.Errorf(form, nodeList(m.roster.Missing()), m.own.place.Nodes, limit).
		Advise("see that tutti has started there, that it has not been refused, and that it can reach %s", m.own.address)
	m.failure.Cause = job.CauseNodeStart
}

// nodeList names rising indexes, as in "nodes 1-3,8".
func nodeList(indexes []int) string {
	const maxLength = 200
	if len(indexes) == 1 {
		return fmt.Sprint("node ", indexes[0])
	}
	return "nodes " + wording.Cut(topo.Ranges(slices.Values(indexes)), maxLength)
}

func (m *meeting) isDecided() bool { return m.names != nil || m.failure != nil }

// awaitAll returns the nodes' names, by index.
func (m *meeting) awaitAll(ctx context.Context) ([]string, error) {
	waiting, cancel := deadlines.WithLimit(ctx, m.limit)
	var checking sync.WaitGroup
	defer checking.Wait()
	defer cancel()
	checking.Go(func() { m.checkAddress(waiting) })

	m.awaitAloud(waiting, noticeDelay, m.isDecided, func() string {
		return "still waiting for " + nodeList(m.roster.Missing()) + " to start"
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.giveUp(m.limit.String())
	if m.failure != nil {
		return nil, m.failure
	}
	return m.names, nil
}

// awaitAloud is await, with a notice after some delay. The notice is worded with mu held.
func (m *meeting) awaitAloud(ctx context.Context, delay time.Duration, reached func() bool, notice func() string) {
	silently, cancel := context.WithTimeout(ctx, delay)
	defer cancel()
	m.await(silently, reached)

	var text string
	m.mu.Lock()
	if !reached() && ctx.Err() == nil {
		text = notice()
	}
	m.mu.Unlock()
	if text != "" {
		m.say(text)
		m.await(ctx, reached)
	}
}

// checkAddress calls the rendezvous as the others do. It is refused if that leads to a node 0 on another machine.
func (m *meeting) checkAddress(ctx context.Context) {
	l, err := m.own.call(ctx, func(error) {})
	if err != nil {
		return
	}
	defer l.hangUp()
	defer context.AfterFunc(ctx, l.hangUp)()

	var answer order
	_ = l.decoder.Decode(&answer) // This process answers itself by hanging up.
	m.update(func() {
		if m.names == nil && m.failure == nil {
			m.failure = answer.Failure
		}
	})
}

// memberState is what is known of one index.
type memberState struct {
	present bool
	agent   agentState
}

func (m *meeting) stateOf(index int) memberState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return memberState{present: m.roster.Holder(index) != 0, agent: m.agents[index]}
}

// startAgents returns the state of each index once its member has answered or gone, or ctx has ended.
func (m *meeting) startAgents(ctx context.Context, indexes []int, wanted agentOrder) map[int]memberState {
	asked := map[int]roster.Caller{}
	m.update(func() {
		m.lastTicket++
		wanted.Ticket = m.lastTicket
		for _, index := range indexes {
			asked[index], m.agents[index] = m.roster.Holder(index), agentState{Ticket: wanted.Ticket}
			if asked[index] != 0 {
				own := wanted
				own.Host = m.names[index]
				m.lines[asked[index]].send(order{Start: &own})
			}
		}
	})

	states := map[int]memberState{}
	for _, index := range indexes {
		m.await(ctx, func() bool {
			present, agent := asked[index] != 0 && m.roster.Holder(index) == asked[index], m.agents[index]
			states[index] = memberState{present: present, agent: agent}
			return !present || agent.Ended || agent.Addresses != nil
		})
	}
	return states
}

// finishAgents has all members end theirs, and waits for those of some indexes.
func (m *meeting) finishAgents(ctx context.Context, awaited []int) {
	m.update(func() {
		for index, agent := range m.agents {
			if member := m.roster.Holder(index); member != 0 && !agent.Ended {
				m.lines[member].send(order{Finish: true})
			}
		}
	})

	isBusy := func(index int) bool { return m.roster.Holder(index) != 0 && !m.agents[index].Ended }
	m.await(ctx, func() bool { return !slices.ContainsFunc(awaited, isBusy) })
}

// awaitIdle returns those of some indexes whose members have no agent, once they are as many as wanted, or at the
// time limit. Node 0 itself is always among them.
func (m *meeting) awaitIdle(ctx context.Context, indexes []int, wanted int) (idle []int) {
	ctx, cancel := deadlines.WithLimit(ctx, m.limit)
	defer cancel()

	defer m.port.reclaim()()

	var away []int
	areEnough := func() bool {
		idle, away = nil, nil
		for _, index := range indexes {
			if index == 0 || m.roster.Holder(index) != 0 && m.agents[index].Ended {
				idle = append(idle, index)
			} else {
				away = append(away, index)
			}
		}
		return len(idle) >= wanted
	}
	m.awaitAloud(ctx, time.Second, areEnough, func() string {
		const form = "the restart waits up to %v for %s to come back (--join-timeout)"
		return fmt.Sprintf(form, m.limit, nodeList(away))
	})
	return idle
}

// dismiss frees the port first, since a member may go straight on to another job there. It then waits for the members
// to hang up, because the end of this process could destroy what it has sent.
func (m *meeting) dismiss(status int) {
	const limit = 3 * time.Second
	m.port.close()
	m.update(func() {
		m.over = true
		m.tellMembers(order{Failure: m.failure, Dismissed: m.failure == nil, Status: status})
		for id, l := range m.lines {
			if _, holds := m.roster.IndexOf(id); !holds {
				l.hangUp()
			}
		}
	})

	ctx, cancel := deadlines.WithLimit(context.Background(), limit)
	defer cancel()
	m.await(ctx, func() bool { return len(m.lines) == 0 })
	m.update(func() {
		for _, l := range m.lines {
			l.hangUp()
		}
	})
}
