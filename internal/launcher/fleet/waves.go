package fleet

import (
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/wire"
)

// wave is some nodes that start together. It has its routes, or else a failure.
type wave struct {
	nodes   []int
	routes  []start.Route
	failure *job.Failure
}

// Want starts agents on those of some nodes that have none.
func (f *Fleet) Want(now time.Time, nodes []int) {
	nodes = f.States.Want(now, slices.Sorted(slices.Values(nodes)))
	if len(nodes) == 0 || f.stage != serving {
		return
	}
	routes := make([]start.Route, len(nodes))
	for i, node := range nodes {
		routes[i] = f.config.Cluster.Routes[node]
	}

	f.starting++
	f.workers.Go(func() {
		started, err := f.start(routes)
		if err != nil {
			f.post(Input{started: &wave{nodes: nodes, failure: job.AsFailure(err)}})
			return
		}

		f.post(Input{started: &wave{nodes: nodes, routes: started.Routes}})
		select {
		case failure := <-started.Loss:
			f.post(Input{loss: &wave{nodes: nodes, failure: failure}})
		case <-f.growth.Done():
		}
	})
}

// start runs off the loop. A start that fails while the scheduler has suspended the job is made again after that.
func (f *Fleet) start(routes []start.Route) (start.Wave, error) {
	for {
		started, err := f.config.Method.Start(f.growth, routes)
		if err == nil || job.AsFailure(err).OutOfSteps || !f.suspended(f.growth) {
			return started, err
		}

		for f.growth.Err() == nil && f.suspended(f.growth) {
			select {
			case <-time.After(deadlines.Step(f.config.Setup.Remote.Timeout)):
			case <-f.growth.Done():
			}
		}
		if f.growth.Err() != nil {
			return started, err
		}
	}
}

// Add has the cluster and States take further hosts, on which no agent is started yet.
func (f *Fleet) Add(hosts []job.Host) {
	cluster := f.config.Cluster
	cluster.Add(hosts)
	f.States.Extend(cluster.Nodes)
	f.config.Setup.Nodes = len(cluster.Nodes)
}

// WantAll starts an agent on every node, and needs them all.
func (f *Fleet) WantAll(now time.Time) {
	all := f.config.Cluster.Everyone()
	_ = f.States.Need(all) // none can have failed yet
	f.Want(now, all)
}

func (f *Fleet) grow(now time.Time, w *wave) {
	switch {
	case f.stage != serving:
	case w.failure != nil:
		f.failed(now, w.nodes, &wire.Fault{Failure: w.failure})
	default:
		f.Grow(w.routes)
	}
}

// Grow connects some nodes. The launcher's own has no other below it.
func (f *Fleet) Grow(routes []start.Route) {
	var direct, remote []start.Route
	for _, route := range routes {
		if route.Direct {
			direct = append(direct, route)
		} else {
			remote = append(remote, route)
		}
	}
	f.Tree.Grow(f.config.Setup, remote, f.config.Setup.Remote.FanOut)
	f.Tree.Grow(f.config.Setup, direct, len(direct))
}

// fault takes one that has come up the tree.
func (f *Fleet) fault(now time.Time, fault *wire.Fault) {
	switch {
	case fault.Signal != 0, fault.Job != 0:
		f.config.Owner.Fault(now, fault)
	case len(fault.Lost) > 0:
		f.failed(now, fault.Lost, fault)
	default:
		f.failed(now, []int{fault.Node}, fault)
	}
}

// failed troubles the owner only if one of the nodes is needed.
func (f *Fleet) failed(now time.Time, nodes []int, fault *wire.Fault) {
	givenUp := f.States.GiveUp(now, nodes, fault.Failure)
	if !givenUp {
		f.config.Owner.Fault(now, fault)
		return
	}
	f.States.Lose(now, fault.Lost, fault.Failure.Cause)
	f.config.Owner.NodeReady(now)
}
