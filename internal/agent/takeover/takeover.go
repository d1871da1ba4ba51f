// Package takeover does a launcher's last work on one node, after the scheduler has killed the launcher and before it
// kills the ranks: it writes their output, the verdict and the report. The nodes share nothing but those files.
package takeover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/verdict"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/tree/link"
	"tutti/internal/tree/output"
	"tutti/internal/tree/wire"
)

// Config ties a Node to its agent.
type Config struct {
	Node int
	// Launch is the first job's, and has a Takeover.
	Launch *wire.Launch
	// Orphaned is closed when the parent's link has ended, and GivenUp when the ranks are killed for that.
	Orphaned, GivenUp <-chan struct{}
	// Scheduler names the one that has killed the launcher, and Inquire asks it why.
	Scheduler string
	Inquire   func(context.Context) start.Reason
}

// Node is one agent's part. Its methods may be called from any goroutine, and do nothing for nil.
type Node struct {
	config Config
	orders *wire.Takeover
	// warned is closed at the scheduler's SIGTERM, and safeAt is set before that.
	warned chan struct{}
	warn   sync.Once
	safeAt time.Time

	// These are set by Begin, which then closes begun.
	begun      chan struct{}
	hosts      []string
	logs       *output.Logs
	merger     *output.Merger
	announcing sync.WaitGroup

	mu    sync.Mutex
	ranks map[job.Proc]control.RankState
	// open holds the streams whose unfinished lines began here, rather than at the launcher.
	open map[source]bool
}

type source struct {
	proc   job.Proc
	stream job.Stream
}

// New returns a node that has not taken over.
func New(config Config) *Node {
	return &Node{
		config: config, orders: config.Launch.Takeover, warned: make(chan struct{}), begun: make(chan struct{}),
		ranks: map[job.Proc]control.RankState{}, open: map[source]bool{},
	}
}

// Warn notes the scheduler's SIGTERM.
func (n *Node) Warn() {
	if n == nil {
		return
	}
	n.warn.Do(func() {
		n.safeAt = time.Now().Add(signals.KillTime)
		close(n.warned)
	})
}

// Hold blocks while the launcher may be about to be killed.
func (n *Node) Hold() {
	if n == nil || !isClosed(n.warned) {
		return
	}
	select {
	case <-time.After(time.Until(n.safeAt)):
	case <-n.config.Orphaned:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Follow remembers a step in a rank's life, for the report.
func (n *Node) Follow(event job.Event) {
	if n == nil || n.orders.ReportFile == "" {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()

	rank := n.ranks[event.Proc]
	rank.Proc, rank.Node = event.Proc, n.config.Node
	switch {
	case event.Footprint == nil:
	case event.Kind == job.Started:
		rank.PID, rank.Footprint = event.PID, *event.Footprint
	case event.Kind == job.Exited:
		rank.Exited, rank.Status, rank.Signal = true, event.Code, event.Signal
		rank.Footprint.Usage = event.Footprint.Usage
	}
	n.ranks[event.Proc] = rank
}

// Begin takes over, and does not block. It is called at most once. The node of rank 0 gives the verdict, and does so
// now, since the scheduler may kill it before the ranks have ended.
func (n *Node) Begin() {
	if n == nil {
		return
	}
	n.hosts, _ = hostlist.Expand(n.config.Launch.Hosts) // The launcher has folded them itself.
	n.logs = output.NewLogs(n.orders.Torchrun, n.orders.Attempt, n.config.Launch.Layout)
	sink := output.Sink{Write: n.write, Divert: n.divert, Failed: func(job.Stream, error) {}}
	if label := n.orders.Output.Label; label != "" || n.orders.Torchrun.SortsOutput() {
		sink.Label = func(chunk link.Chunk, at time.Time) string {
			return output.Expand(label, chunk, n.hosts[chunk.Node], at) + n.logs.Prefix(chunk)
		}
	}
	n.merger = output.NewMerger(sink)

	if n.config.Launch.Layout.NodeOf(0) == n.config.Node {
		n.announcing.Go(n.announce)
	}
	close(n.begun)
}

func (n *Node) announce() {
	reason := start.Inquire(context.Background(), n.config.Inquire)
	failure := reason.Failure(n.config.Scheduler, syscall.SIGTERM)

	// A launcher that lived long enough has given the verdict itself.
	files := n.orders.Streams[job.Stderr]
	if len(files) == 0 || !hasGained(files[0], n.orders.StderrSize, n.format(failure.Message)) {
		n.say(failure.Message)
	}
	n.report(failure)
}

func (n *Node) format(line string) string {
	return verdict.About(n.orders.Subject, verdict.Format(0, line))
}

func (n *Node) say(line string) {
	_ = n.toStream(job.Stderr, []byte(n.format(line))) // There is nobody else to tell.
}

// Write takes a chunk that the launcher has not got. It blocks until that is written, or the job is given up.
func (n *Node) Write(chunk link.Chunk) {
	if n == nil {
		return
	}
	select {
	case <-n.begun:
	case <-n.config.GivenUp:
	}
	if !isClosed(n.begun) {
		return
	}

	n.mu.Lock()
	from := source{chunk.Proc, chunk.Stream}
	chunk.Continues, n.open[from] = n.open[from], chunk.Open
	n.mu.Unlock()

	written := make(chan struct{})
	n.merger.Put(chunk, func() { close(written) })
	<-written
}

// divert shows what a rank's log cannot take.
func (n *Node) divert(chunk link.Chunk) (shown bool, _ error) {
	path := n.logs.Path(chunk)
	lost := path != "" && appendTo(path, false, chunk.Data) != nil
	return lost || n.logs.Shows(chunk.Proc, chunk.Stream), nil
}

// write puts into the launcher's own stream what a rank's file cannot take.
func (n *Node) write(chunk link.Chunk) error {
	to := n.orders.Output
	if to.Merge {
		chunk.Stream = job.Stdout
	}
	if path := n.fileOf(chunk); path != "" {
		err := appendTo(path, strings.Contains(to.Files[chunk.Stream], "%P"), chunk.Data)
		if err == nil && !to.Copy {
			return nil
		}
	}
	return n.toStream(chunk.Stream, chunk.Data)
}

// fileOf gives "" if a chunk has no file, or if only the launcher knew its folder.
func (n *Node) fileOf(chunk link.Chunk) string {
	to := n.orders.Output
	pattern := to.Files[chunk.Stream]
	expand := func(pattern string) string { return output.Expand(pattern, chunk, n.hosts[chunk.Node], time.Time{}) }

	rest, numbered := strings.CutPrefix(pattern, strings.ReplaceAll(to.Folder, "%", "%%")+"/%j/")
	switch {
	case to.Folder == "" || !numbered:
		return expand(pattern)
	case chunk.Proc.Job == job.First:
		return n.orders.Folder + "/" + expand(rest)
	}
	return ""
}

func (n *Node) toStream(stream job.Stream, data []byte) (err error) {
	for _, path := range n.orders.Streams[stream] {
		err = appendTo(path, false, data)
		if err == nil {
			break
		}
	}
	return err
}

// Finish follows the last Write, and adds this node's ranks to the report. It blocks.
func (n *Node) Finish() {
	if n == nil || !isClosed(n.begun) {
		return
	}
	n.merger.Drain()
	n.merger.Discard()
	n.announcing.Wait()
	n.report(job.Evicted(n.config.Scheduler, syscall.SIGTERM))
}

func (n *Node) report(failure *job.Failure) {
	if n.orders.ReportFile == "" {
		return
	}
	n.mu.Lock()
	ranks := slices.Collect(maps.Values(n.ranks))
	n.mu.Unlock()

	amendment := verdict.Amendment{
		Draft: n.orders.Report, Failure: failure, Hosts: n.hosts, Layout: n.config.Launch.Layout, Ranks: ranks,
		Now: time.Now(),
	}
	err := rewrite(n.orders.ReportFile, amendment.Apply)
	if err != nil {
		const form = "--report: cannot write %s on %s: %v"
		n.say(fmt.Sprintf(form, wording.Show(n.orders.ReportFile), n.hosts[n.config.Node], err))
	}
}
