package ranks

import (
	"fmt"
	"sync"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/frames"
	"tutti/internal/debug/stacks"
	"tutti/internal/debug/tracer"
)

const (
	// resolveLimit is how long a backtrace may keep the node from leaving.
	resolveLimit = 2 * time.Second
	// maxBacktraces is how many different ones a node resolves.
	maxBacktraces = 8
)

// backtraceCache resolves the backtraces that ranks have printed, once for all ranks that crash alike.
type backtraceCache struct {
	mu    sync.Mutex
	known map[string]func() diagnosis.Crash
}

func (c *backtraceCache) examine(reader stacks.Reader, key string, trace []frames.Raw) diagnosis.Crash {
	c.mu.Lock()
	if c.known == nil {
		c.known = map[string]func() diagnosis.Crash{}
	}
	if c.known[key] == nil && len(c.known) < maxBacktraces {
		c.known[key] = sync.OnceValue(func() diagnosis.Crash { return reader.OfCrash(resolveLimit, trace) })
	}
	resolve := c.known[key]
	c.mu.Unlock()

	if resolve == nil {
		return diagnosis.Crash{}
	}
	return resolve()
}

// printedTrace is the Listener to a rank's stderr.
type printedTrace struct {
	rank    *rank
	scanner frames.Scanner
}

// Hear gives a program that has not called MPI_Init one chance to be seen, at its first frame.
func (p *printedTrace) Hear(data []byte) {
	hadFrames := len(p.scanner.Trace()) > 0
	p.scanner.Scan(data)

	r := p.rank
	if !hadFrames && len(p.scanner.Trace()) > 0 && r.recipe.Hidden && !r.files.isKnown() {
		r.files.renew(r.presentPID())
	}
}

func (p *printedTrace) End() {
	view := p.rank.files.take()
	defer view.Close()
	trace, set := p.scanner.Trace(), p.rank.job.set
	if len(trace) == 0 {
		return
	}

	// The ranks of one program have like containers, though each may have its own.
	key := fmt.Sprint(p.rank.proc.Job, p.rank.job.here.Seats[p.rank.local].App, view.Path, trace)
	p.rank.locate(trace, view)
	p.rank.report(set.backtraceCache.examine(set.config.Node.StackReader(), key, trace))
}

// crashRecord is where its tracer would write.
func (r *rank) crashRecord() string {
	return fmt.Sprintf("%s/crash.%d.%d", r.job.set.config.Node.Directory(), r.proc.Job, r.proc.Rank)
}

func (r *rank) reportTracedCrash() {
	if !r.job.set.config.Node.Setup.Settings.Debug.Backtrace {
		return
	}
	if crash := tracer.Recorded(r.crashRecord()); crash != nil {
		r.report(*crash)
	}
}

func (r *rank) report(crash diagnosis.Crash) {
	if len(crash.Frames) > 0 || crash.Problem != "" {
		host := r.job.set.config.Host
		crash.Proc = r.proc
		host.Post(func() { host.Crashed(crash) })
	}
}
