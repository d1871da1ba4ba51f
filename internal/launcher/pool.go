package launcher

import (
	"context"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/launcher/spawn"
	"tutti/internal/tree/wire"
)

// Pool is the one in which a launch runs. Only the methods with a context may block.
type Pool interface {
	// Extend gets more cores for the rest of the launch, now or never.
	Extend(ctx context.Context, demand leasing.Demand) (leasing.Lease, error)
	// ExtendForSpawn does so for the rest of the attempt at most.
	ExtendForSpawn(ctx context.Context, demand leasing.Demand) (leasing.Lease, error)
	Tell(wire.Pool)
	Inbox() <-chan *wire.Pool
}

// leases is what a launch has of a pool for its spawns. Its methods do nothing outside one.
type leases struct {
	pool Pool
	// pending is that of the spawn that has just been placed, or 0.
	pending int
	held    map[job.ID]int
}

// plan runs off the loop. Under --oversubscribe, a spawn that finds no idle core shares the launch's.
func (s *leases) plan(ctx context.Context, order spawn.Place) (plan *job.Plan, lease int, err error) {
	if s.pool == nil {
		plan, err = order.Plan()
		return plan, 0, err
	}

	granted, err := s.pool.ExtendForSpawn(ctx, place.DemandOf(order.Spec, nil))
	namesHosts := slices.ContainsFunc(order.Spec.Apps, func(app job.App) bool { return len(app.Hosts) > 0 })
	switch {
	case err == nil:
		order.Spec, order.Nodes = place.Confine(order.Spec, order.Nodes, granted)
	case order.Spec.Policy.Oversubscribe && !namesHosts:
		for i := range order.Nodes {
			order.Nodes[i].Spare = order.Nodes[i].Part == nil
		}
	default:
		return nil, 0, err
	}
	plan, err = order.Plan()
	return plan, granted.ID, err
}

// launched gives the pending lease to a job.
func (s *leases) launched(id job.ID) {
	if s.pending != 0 {
		s.held[id], s.pending = s.pending, 0
	}
}

// settle gives back the lease of a spawn that was not launched.
func (s *leases) settle() {
	if s.pending != 0 {
		s.pool.Tell(wire.Pool{Release: s.pending})
		s.pending = 0
	}
}

func (s *leases) ended(id job.ID) {
	if s.pool == nil {
		return
	}
	s.pool.Tell(wire.Pool{Forget: id})
	if lease := s.held[id]; lease != 0 {
		s.pool.Tell(wire.Pool{Release: lease})
		delete(s.held, id)
	}
}
