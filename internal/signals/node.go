package signals

import (
	"syscall"
	"time"

	"tutti/internal/job"
)

// Audience is the ranks of a node that lack a signal.
type Audience uint8

// The group is the one to which a Signal with ToGroup went.
const (
	Nobody Audience = iota
	OutsideGroup
	Everyone
)

// Proof is an observation which shows that a signal has reached all ranks of a node by itself.
type Proof uint8

const (
	// NoProof means that there can be none, so the signal is sent at once.
	NoProof Proof = iota
	// WitnessSaw is the node's witness getting the same signal.
	WitnessSaw
	// AgentReached is the scheduler signalling the agent, now or ever before, since it then signals the ranks too.
	AgentReached
)

// Delivery says that some ranks are to be sent a signal by some time, unless a proof has come by then.
type Delivery struct {
	Signal
	To     Audience
	Unless Proof
	By     time.Time
}

// Includes reports whether a rank is to be sent the signal.
func (d Delivery) Includes(inGroup bool) bool {
	return d.To == Everyone || d.To == OutsideGroup && !inGroup
}

// Node decides on the signals for the ranks of one node. Its zero value has seen none.
type Node struct {
	// signalledAt holds when each signal last came from the step.
	signalledAt times
	// releasedAt holds when the launcher passed on a scheduler's signal that the step has not matched since.
	releasedAt times
	// orderedTermAt is when the launcher last passed on SIGTERM, from whatever source.
	orderedTermAt time.Time
}

type times map[syscall.Signal]time.Time

func (t *times) note(signal Signal) {
	if *t == nil {
		*t = times{}
	}
	(*t)[signal.Number] = signal.At
}

// Ordered decides on a signal that the launcher has passed on.
func (n *Node) Ordered(signal Signal) Delivery {
	if signal.Source == FromStep { // This only tells the node that the job ends. It gets its own copy.
		return Delivery{Signal: signal}
	}
	if signal.Number == syscall.SIGTERM {
		n.orderedTermAt = signal.At
	}
	n.forgetWakeUpsAt(signal)

	// The launcher has had a scheduler's signal for Hold already, which shifts the window in both directions.
	released, signalledAt := signal.Source == FromScheduler, n.signalledAt[signal.Number]
	switch {
	case released && within(Window+Hold, signalledAt, signal.At):
		return Delivery{Signal: signal}
	case signal.Number == syscall.SIGTERM && within(Window, signalledAt, signal.At):
		return Delivery{Signal: signal}
	case released:
		n.releasedAt.note(signal)
	}
	return deliver(signal, WitnessSaw, WitnessSkew)
}

// Signalled decides on the copy that this node has got as a part of the step.
func (n *Node) Signalled(signal Signal) Delivery {
	n.forgetWakeUpsAt(signal)

	echo := within(Window-Hold, n.releasedAt[signal.Number], signal.At)
	if signal.Number == syscall.SIGTERM {
		repeated := within(Window, n.signalledAt[signal.Number], signal.At)
		echo = repeated || within(Window, n.orderedTermAt, signal.At)
	}

	// One released signal stands for one of the step's, so that a second is not lost.
	delete(n.releasedAt, signal.Number)
	n.signalledAt.note(signal)
	if echo {
		return Delivery{Signal: signal}
	}
	return deliver(signal, AgentReached, StepSkew)
}

// forgetWakeUpsAt sees to it that the SIGCONT after a stop is not taken for a copy of one before it.
func (n *Node) forgetWakeUpsAt(signal Signal) {
	if signal.stops() {
		delete(n.signalledAt, syscall.SIGCONT)
		delete(n.releasedAt, syscall.SIGCONT)
	}
}

func deliver(signal Signal, unless Proof, skew time.Duration) Delivery {
	to := Everyone
	if signal.ToGroup {
		to = OutsideGroup
	}

	if signal.Number == syscall.SIGKILL { // Nothing can see it and live, and a second one does no harm.
		return Delivery{Signal: signal, To: to, By: signal.At}
	}
	return Delivery{Signal: signal, To: to, Unless: unless, By: signal.At.Add(skew)}
}

// Orphan decides how long the ranks of a node in a step outlast their launcher. A scheduler kills a cancelled job's
// script, and with it the launcher, long before it kills the ranks.
type Orphan struct {
	// warnedAt is when the scheduler first sent SIGTERM, and lostAt when the link to the launcher ended.
	warnedAt, lostAt time.Time
}

// Warn takes the scheduler's SIGTERM, and reports whether it is the first.
func (o *Orphan) Warn(now time.Time) bool {
	if o.Warned() {
		return false
	}
	o.warnedAt = now
	return true
}

// Warned reports whether the scheduler has sent SIGTERM.
func (o *Orphan) Warned() bool { return !o.warnedAt.IsZero() }

// Lose takes the loss of the launcher, and reports whether the ranks outlast it for now. A launcher that the scheduler
// has killed closes its links, so one that has only fallen silent is no reason to wait for a warning.
func (o *Orphan) Lose(now time.Time, silent bool) bool {
	if silent && !o.Warned() {
		return false
	}
	o.lostAt = now
	return true
}

// Outlasts reports whether Lose has let the ranks run on.
func (o *Orphan) Outlasts() bool { return !o.lostAt.IsZero() }

// KillAt returns when ranks that outlast their launcher are to be killed, or zero if the scheduler decides that.
func (o *Orphan) KillAt(rules job.SignalRules, grace time.Duration) time.Time {
	switch {
	case !o.Warned():
		return o.lostAt.Add(Window)
	case !rules.GraceStated:
		return time.Time{}
	}
	return o.warnedAt.Add(max(grace, o.lostAt.Add(Window).Sub(o.warnedAt)))
}
