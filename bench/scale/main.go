// Command scale simulates large launches in one process: the real placement, control, tree and wire code, over pipes in memory.
package main

import (
	"fmt"
	"log"
	"runtime"
	"sync/atomic"
	"time"

	"tutti/internal/control"
	"tutti/internal/job"
	"tutti/internal/place"
	"tutti/internal/topo"
	"tutti/internal/tree"
	"tutti/internal/wire"
)

const ranksPerNode, fanOut = 100, 32

func machine() *topo.Topology {
	var cpus topo.Set
	for cpu := range ranksPerNode {
		cpus.Add(cpu)
	}
	return topo.Flat(cpus)
}

// root is the launcher's part.
type root struct {
	posts            chan func()
	core             *control.Core
	bytes            atomic.Int64
	messages, events int
}

func (r *root) up(m *wire.Message) {
	if r.messages++; m.Fault != nil {
		log.Fatal(m.Fault.Failure)
	}
	for _, event := range m.Events {
		r.core.Handle(time.Now(), event)
		r.events++
	}
}

func (r *root) until(done func() bool) {
	for !done() {
		(<-r.posts)()
	}
}

// phase prints the time of a step, and the messages and megabytes at the root.
func (r *root) phase(step func()) {
	began := time.Now()
	r.messages, r.events = 0, 0
	r.bytes.Store(0)
	step()
	fmt.Printf(" %.2f s, %d, %.1f MB |", time.Since(began).Seconds(), r.messages, float64(r.bytes.Load())/1e6)
}

// allocated counts garbage too, so a difference is an upper bound.
func allocated() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.TotalAlloc) / 1e6
}

func simulate(count, fenceData int) {
	size, kind := count*ranksPerNode, machine()
	nodes, peers, hosts := make([]place.Node, count), make([]wire.Peer, count), make([]string, count)
	for i := range nodes {
		hosts[i] = fmt.Sprint("n", i)
		nodes[i], peers[i] = place.Node{Host: job.Host{Name: hosts[i]}, Topology: kind}, wire.Peer{Node: i, Host: hosts[i]}
	}
	before := allocated()
	spec := job.Spec{Apps: []job.App{{Argv: []string{"app"}, Count: size}}}
	plan, err := place.Plan(spec, nodes)
	if err != nil {
		log.Fatal(err)
	}
	r := &root{posts: make(chan func(), 1024), core: control.New(control.Config{Hosts: hosts})}
	r.core.Add(job.First, spec.Apps, plan.Layout, false)
	fmt.Printf("| %d | %d B | %.0f MB |", count, fenceData, allocated()-before)

	t := tree.New(tree.Config{Self: tree.Root, Post: func(task func()) { r.posts <- task }, Connect: connector(fenceData, &r.bytes), Up: r.up})
	allRanks := func() bool { return r.events == size }
	r.phase(func() {
		t.Grow(wire.Setup{Nodes: count, Spec: spec, Remote: job.Remote{Timeout: time.Hour}}, peers, fanOut)
		r.until(func() bool { return r.messages == count })
		t.Launch(&wire.Launch{Job: job.First, Spec: spec, Layout: plan.Layout, Nodes: plan.Nodes})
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
		gone := false
		go func() {
			t.Wait()
			r.posts <- func() { gone = true }
		}()
		r.until(func() bool { return gone })
	})
	if fmt.Println(); r.core.Live() != 0 || r.core.Result().Failure != nil {
		log.Fatalf("the job did not end well: %+v", r.core.Result())
	}
}

func main() {
	fmt.Println("| nodes | fence data for each rank | root's state | launch | fence | teardown |")
	simulate(100, 100)
	simulate(100, 0)
	simulate(1000, 0)
	simulate(10000, 0)
}
