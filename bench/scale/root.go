package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/launcher/control"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/tree"
	"tutti/internal/tree/wire"
)

// meter counts the bytes that cross the root's links.
type meter struct {
	io.ReadWriteCloser
	bytes *atomic.Int64
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.ReadWriteCloser.Read(p)
	m.bytes.Add(int64(n))
	return n, err
}

func (m meter) Write(p []byte) (int, error) {
	m.bytes.Add(int64(len(p)))
	return m.ReadWriteCloser.Write(p)
}

func (meter) End(context.Context) string { return "" }

// root is the launcher's part.
type root struct {
	posts            chan func()
	core             *control.Core
	links            chan *os.File
	bytes            atomic.Int64
	messages, events int
}

// startAgents starts the other process, with a socket pair for each of the root's children.
func (r *root) startAgents(nodes, fenceData int) (wait func() error) {
	agents := self("agents", nodes, fenceData)
	for range fanOut {
		link, err := proc.SocketPair()
		must(err)
		far := os.NewFile(link.Theirs, "link")
		defer far.Close()
		agents.ExtraFiles = append(agents.ExtraFiles, far)
		r.links <- link.Ours
	}
	must(agents.Start())
	return agents.Wait
}

func (r *root) connect(context.Context, start.Route) (start.Conn, error) {
	return meter{<-r.links, &r.bytes}, nil
}

func (r *root) up(m *wire.Message) {
	if r.messages++; m.Fault != nil {
		log.Fatal(m.Fault.Failure)
	}
	now := time.Now()
	for _, event := range m.Events {
		r.core.Handle(now, event)
		r.events++
	}
}

func (r *root) until(done func() bool) {
	for !done() {
		(<-r.posts)()
	}
}

func usage() (cpu time.Duration, peakMiB int64) {
	var u syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), u.Maxrss >> 10
}

// phase prints a step's time, and the root's processor time, messages and megabytes.
func (r *root) phase(step func()) {
	began := time.Now()
	before, _ := usage()
	r.messages, r.events = 0, 0
	r.bytes.Store(0)
	step()
	after, _ := usage()
	fmt.Printf(" %d / %d ms, %d, %.1f MB |", time.Since(began).Milliseconds(), (after - before).Milliseconds(), r.messages, float64(r.bytes.Load())/1e6)
}

func simulate(count, fenceData int) {
	size, kind := count*ranksPerNode, machine()
	nodes, peers, hosts := make([]place.Node, count), make([]start.Route, count), make([]string, count)
	for i := range nodes {
		hosts[i] = fmt.Sprint("n", i)
		nodes[i] = place.Node{Host: job.Host{Name: hosts[i]}, Topology: kind}
		peers[i] = start.Route{Node: i, Host: hosts[i]}
	}
	spec := job.Spec{Apps: []job.App{{Argv: []string{"app"}, Count: size}}}
	r := &root{posts: make(chan func(), 1024), core: control.New(time.Now(), control.Config{Hosts: hosts}),
		links: make(chan *os.File, fanOut)}
	waitForAgents := r.startAgents(count, fenceData)
	var t *tree.Tree
	post := func(event tree.Event) { r.posts <- func() { t.Handle(event) } }
	t = tree.New(tree.Config{Self: tree.Root, Post: post, Connect: r.connect, Up: r.up})
	allRanks := func() bool { return r.events == size }

	fmt.Printf("| %d | %d B |", count, fenceData)
	r.phase(func() {
		t.Grow(wire.Setup{Nodes: count, Spec: spec, Remote: job.Remote{Timeout: time.Hour}}, peers, fanOut)
		r.until(func() bool { return r.messages == count })
		plan, err := place.Plan(spec, nodes)
		must(err)
		r.core.Add(job.First, spec.Apps, plan.Layout, false)
		t.Launch(&wire.Launch{Job: job.First, Spec: spec, Layout: plan.Layout, Shares: wire.Shares(plan.Nodes)})
		r.until(allRanks)
	})
	r.phase(func() {
		t.Broadcast(&wire.Message{Signal: &wire.Signal{}})
		r.until(allRanks)
	})
	r.phase(func() {
		t.Broadcast(&wire.Message{Signal: &wire.Signal{Stop: true}})
		r.until(allRanks)
		t.Broadcast(&wire.Message{Shutdown: &wire.Shutdown{}})
		r.until(t.Gone)
	})
	must(waitForAgents())
	_, peak := usage()
	fmt.Printf(" %d MiB |\n", peak)
	if r.core.Live() != 0 {
		log.Fatalf("%d ranks did not end", r.core.Live())
	}
}
