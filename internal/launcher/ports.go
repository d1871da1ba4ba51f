package launcher

import (
	"cmp"
	"crypto/rand"
	mathrand "math/rand/v2"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/pals"
	"tutti/internal/tree/wire"
)

// portSearch has the agents claim ports for Cray MPICH, and then launches the first job.
type portSearch struct {
	launcher *launcher
	first    *firstJob
	search   *pals.Search
	offset   int
}

func newPortSearch(l *launcher, first *firstJob) portSearch {
	offset := cmp.Or(l.series.portOffset, mathrand.IntN(1<<16))
	return portSearch{l, first, pals.NewSearch(len(first.Spec.Apps), l.command.Remote.Ports, offset), offset}
}

func (p portSearch) ask(now time.Time) {
	l := p.launcher
	l.fleet.Ask(now, wire.Survey{Ports: p.search.Proposal()}, l.command.Remote.Timeout+wayBack, p.answered)
}

func (p portSearch) answered(answers map[int]*wire.Findings) {
	l, now := p.launcher, time.Now()
	if l.core.Ending() {
		return
	}

	var claims [][]uint16
	for _, node := range p.first.Plan.Used() {
		if answers[node] == nil {
			l.core.Fail(now, noClaims(l.options.Cluster.Nodes[node].Name))
			return
		}
		claims = append(claims, answers[node].Ports)
	}

	ports, failure := p.search.Narrow(claims)
	switch {
	case failure != nil:
		l.core.Fail(now, failure)
	case ports == nil:
		p.ask(now)
	default:
		p.launch(ports)
	}
}

func noClaims(host string) *job.Failure {
	failure := job.Errorf("tutti's agent on %s did not say which ports are free for Cray MPICH (--node-timeout)", host)
	failure.Cause, failure.Host = job.CauseNodeStart, host
	return failure
}

func (p portSearch) launch(ports []uint16) {
	var random [16]byte
	_, _ = rand.Read(random[:]) // It never fails.
	p.first.PALS.Identify(random)
	p.first.PALS.Ports = ports

	p.launcher.series.portOffset = p.offset + p.search.Tried()
	p.launcher.launchFirst(p.first)
}
