// Package agenda decides which lines of a file of jobs are tried next, and what follows from each attempt's end. It
// knows a line by its job's number, which counts from 1.
//
// It is a pure core.
package agenda

import (
	"iter"
	"slices"
)

// Config is what the user has asked for. MaxFailures is 0 for no limit.
type Config struct{ Jobs, Retries, MaxFailures int }

// State is where a job stands.
type State uint8

// The states. An attempt ends in any from Succeeded on.
const (
	// Due has yet to be handed out, for the first time or again.
	Due State = iota
	// Out waits in the pool or runs.
	Out
	Succeeded
	Failed
	Interrupted
	Cancelled
	// Postponed is left for the next run, through no fault of its own.
	Postponed
	states
)

// Try is an attempt that is to be made.
type Try struct {
	Job, Attempt int
	// Avoid names the hosts of its earlier attempts, the most suspect first.
	Avoid []string
	// Urgent means that its success could prove a node bad, so that it goes before the lines that wait.
	Urgent bool
}

// Ending is how an attempt has ended.
type Ending struct {
	State State
	// Hosts is empty if it never started, and it is then not tried again. Blamed is one of them, or "".
	Hosts  []string
	Blamed string
}

// Consequence is what follows from an Ending.
type Consequence struct {
	// Excused means that the attempt failed on a node that was set aside after it had been handed out.
	Excused bool
	// SetAside names the nodes that are no longer to be used.
	SetAside []string
	// Revived lists the jobs that had failed for good, and get another attempt because of that.
	Revived []int
}

type entry struct {
	State
	// attempts counts all, and charged the failed ones that cost a retry.
	attempts, charged int32
}

// Agenda is the state of one run.
type Agenda struct {
	config  Config
	entries []entry
	counts  [states]int
	// again lists the retries, which go before the jobs from fresh on.
	again []int
	fresh int
	// failures holds those of the jobs that may still succeed, and handedOut the time of each attempt that is out.
	failures  map[int][]failure
	handedOut map[int]moment
	nodes     nodes
	// failedTooOften stays set when a failure is later put down to its node.
	stopped, failedTooOften bool
}

// New returns an agenda on which all jobs are due.
func New(config Config) *Agenda {
	a := &Agenda{
		config: config, entries: make([]entry, config.Jobs+1), fresh: 1,
		failures: map[int][]failure{}, handedOut: map[int]moment{}, nodes: nodes{byName: map[string]*node{}},
	}
	a.counts[Due] = config.Jobs
	return a
}

// Count says how many jobs are in a state.
func (a *Agenda) Count(state State) int { return a.counts[state] }

// StateOf gives a job's state, and false if there is no such job.
func (a *Agenda) StateOf(job int) (State, bool) {
	if job < 1 || job > a.config.Jobs {
		return 0, false
	}
	return a.entries[job].State, true
}

// Stop has no more attempts handed out.
func (a *Agenda) Stop() { a.stopped = true }

// Stopped follows Stop, or as many failures as are allowed.
func (a *Agenda) Stopped() bool { return a.stopped }

// FailedTooOften reports whether as many lines have failed as are allowed.
func (a *Agenda) FailedTooOften() bool { return a.failedTooOften }

// Retries is how many each line has.
func (a *Agenda) Retries() int { return a.config.Retries }

func (a *Agenda) set(job int, state State) {
	a.counts[a.entries[job].State]--
	a.counts[state]++
	a.entries[job].State = state

	if state != Due && state != Out {
		delete(a.failures, job)
	}
}

// Upcoming yields the attempts that Next would hand out, in its order.
func (a *Agenda) Upcoming() iter.Seq[Try] {
	return func(yield func(Try) bool) {
		for _, job := range a.again {
			if a.entries[job].State == Due && !yield(a.try(job)) {
				return
			}
		}
		for job := a.fresh; job <= a.config.Jobs; job++ {
			if a.entries[job].State == Due && !yield(a.try(job)) {
				return
			}
		}
	}
}

func (a *Agenda) try(job int) Try {
	t := Try{Job: job, Attempt: int(a.entries[job].attempts) + 1}
	var suspects, others []string
	for _, f := range slices.Backward(a.failures[job]) {
		suspects, others = append(suspects, f.suspects...), append(others, f.hosts...)
		t.Urgent = t.Urgent || f.opensStreak
	}

	seen := map[string]bool{}
	for _, host := range slices.Concat(suspects, others) {
		if !seen[host] {
			t.Avoid = append(t.Avoid, host)
		}
		seen[host] = true
	}
	return t
}

// Next hands out an attempt, if there is one to make now. End must follow.
func (a *Agenda) Next() (Try, bool) {
	for !a.stopped && (len(a.again) > 0 || a.fresh <= a.config.Jobs) {
		job := a.pop()
		if a.entries[job].State == Due { // Any other has been cancelled meanwhile.
			return a.Take(job), true
		}
	}
	return Try{}, false
}

func (a *Agenda) pop() (job int) {
	if len(a.again) > 0 {
		job, a.again = a.again[0], a.again[1:]
		return job
	}
	a.fresh++
	return a.fresh - 1
}

// Take hands out the attempt of a job that is due, whether or not it is its turn. End must follow.
func (a *Agenda) Take(job int) Try {
	t := a.try(job)
	a.set(job, Out)
	a.entries[job].attempts++
	a.handedOut[job] = a.nodes.now
	return t
}

// End takes the end of an attempt that is out.
func (a *Agenda) End(job int, e Ending) (c Consequence) {
	handedOut := a.handedOut[job]
	delete(a.handedOut, job)

	switch {
	case e.State == Succeeded:
		c.SetAside = a.nodes.succeeded(e.Hosts, a.failures[job])
		a.set(job, Succeeded)
		for _, name := range c.SetAside {
			c.Revived = append(c.Revived, a.refund(a.nodes.setAside(name))...)
		}
	case e.State == Failed && len(e.Hosts) > 0:
		c.Excused = a.failed(job, e, handedOut)
	default:
		a.set(job, e.State)
	}

	if a.config.MaxFailures > 0 && a.counts[Failed] >= a.config.MaxFailures {
		a.failedTooOften = true
		a.Stop()
	}
	return c
}

func (a *Agenda) failed(job int, e Ending, handedOut moment) (excused bool) {
	f := a.nodes.failed(job, e, a.failures[job])
	a.failures[job] = append(a.failures[job], f)

	excused = a.nodes.wasSetAsideSince(f.suspects, handedOut)
	if !excused {
		a.entries[job].charged++
	}

	// Once the run has stopped, a line's failure is the last word on it, unless the node was at fault.
	if excused || a.hasRetry(job) && !a.stopped {
		a.retry(job)
	} else {
		a.set(job, Failed)
	}
	return excused
}

func (a *Agenda) hasRetry(job int) bool { return int(a.entries[job].charged) <= a.config.Retries }

func (a *Agenda) retry(job int) {
	a.set(job, Due)
	a.again = append(a.again, job)
}

// refund takes the job of each attempt that has failed on a bad node.
func (a *Agenda) refund(jobs []int) (revived []int) {
	for _, job := range jobs {
		e := &a.entries[job]
		e.charged = max(e.charged-1, 0)
		if e.State == Failed && a.hasRetry(job) {
			a.retry(job)
			revived = append(revived, job)
		}
	}
	return revived
}

// Troubled lists, by name, the nodes that were set aside, and those on which only failures have run.
func (a *Agenda) Troubled() []Trouble { return a.nodes.troubled() }
