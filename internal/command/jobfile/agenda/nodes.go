package agenda

import (
	"maps"
	"math/bits"
	"slices"
)

// fewestProofs is how many lines must fail on a new node, and then succeed elsewhere, for it to be set aside.
const fewestProofs = 3

// moment counts the attempts that have ended, and so says which of two events came first.
type moment int

// failure is one failed attempt. Its suspects are those of its hosts that may have caused it.
type failure struct {
	hosts, suspects []string
	at              moment
	// opensStreak means that it is among the first of a suspect's, which would be enough to prove that node bad.
	opensStreak bool
}

// node is how jobs have fared on one host.
type node struct {
	// failedLines counts each line once, however often it has failed here.
	successes, failedLines int
	lastSuccess            moment
	// firstSuccesses counts those of lines that had not failed before.
	firstSuccesses int
	// streak holds the job of each attempt that has failed here since lastSuccess, and proofs counts those of these
	// lines that have succeeded elsewhere. A node that does some work well is thus never set aside.
	streak []int
	proofs int
	// asideSince is 0 for a node that is in use.
	asideSince moment
}

// proofsNeeded grows with the node's record, since a long run has long streaks of failures by chance.
func (n *node) proofsNeeded() int { return fewestProofs + bits.Len(uint(n.successes)) }

// nodes finds the hosts that are to blame for their jobs' failures.
type nodes struct {
	byName map[string]*node
	now    moment
}

func (all *nodes) get(name string) *node {
	if all.byName[name] == nil {
		all.byName[name] = &node{}
	}
	return all.byName[name]
}

func (all *nodes) failed(job int, e Ending, earlier []failure) failure {
	all.now++
	f := failure{hosts: e.Hosts, suspects: e.Hosts, at: all.now}
	if slices.Contains(e.Hosts, e.Blamed) {
		f.suspects = []string{e.Blamed}
	}

	counted := latestOnEach(earlier)
	for _, name := range f.suspects {
		n := all.get(name)
		if n.asideSince == 0 {
			n.streak = append(n.streak, job)
			f.opensStreak = f.opensStreak || len(n.streak) <= n.proofsNeeded()
		}
		if counted[name] == 0 {
			n.failedLines++
		}
	}
	return f
}

// latestOnEach says when a job has last failed on each of its suspects.
func latestOnEach(failures []failure) map[string]moment {
	latest := map[string]moment{}
	for _, f := range failures {
		for _, name := range f.suspects {
			latest[name] = f.at
		}
	}
	return latest
}

// succeeded takes a job's last hosts and its earlier failures, and names the nodes that are thereby proven bad.
func (all *nodes) succeeded(hosts []string, earlier []failure) (bad []string) {
	all.now++
	// Lines that fail by chance do so everywhere, so only a success on nodes that mostly succeed settles anything.
	// Retries earn no such trust, since a line may need its second attempt wherever it runs.
	trusted := true
	for _, name := range hosts {
		n := all.get(name)
		n.successes++
		n.lastSuccess, n.streak, n.proofs = all.now, nil, 0
		if len(earlier) == 0 {
			n.firstSuccesses++
		}
		trusted = trusted && n.firstSuccesses > n.failedLines && n.asideSince == 0
	}

	for name, at := range latestOnEach(earlier) {
		n := all.get(name)
		if at < n.lastSuccess || n.asideSince != 0 {
			continue
		}
		n.proofs++
		if trusted && n.proofs >= n.proofsNeeded() {
			bad = append(bad, name)
		}
	}
	slices.Sort(bad)
	return bad
}

// setAside returns the job of each attempt whose failure is put down to the node.
func (all *nodes) setAside(name string) []int {
	n := all.get(name)
	jobs := n.streak
	n.asideSince, n.streak = all.now, nil
	return jobs
}

// wasSetAsideSince is false for a job that has come to such a node later, which it does only if it can run nowhere else.
func (all *nodes) wasSetAsideSince(names []string, then moment) bool {
	return slices.ContainsFunc(names, func(name string) bool { return all.get(name).asideSince > then })
}

// Trouble is a node that is bad, or may be.
type Trouble struct {
	Host        string
	FailedLines int
	// SetAside is false if nothing is proven, and all that is known is that every job there has failed.
	SetAside bool
}

func (all *nodes) troubled() (troubles []Trouble) {
	othersWork := false
	for _, n := range all.byName {
		othersWork = othersWork || n.successes > n.failedLines
	}

	for _, name := range slices.Sorted(maps.Keys(all.byName)) {
		n := all.byName[name]
		if n.asideSince != 0 || othersWork && n.successes == 0 && n.failedLines >= fewestProofs {
			troubles = append(troubles, Trouble{Host: name, FailedLines: n.failedLines, SetAside: n.asideSince != 0})
		}
	}
	return troubles
}
