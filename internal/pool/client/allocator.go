package client

import (
	"context"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/launcher"
	"tutti/internal/launcher/spawn"
	"tutti/internal/tree/wire"
)

// Allocator leases a launch further cores from its pool. It never waits in the queue, where it could wait for itself.
type Allocator struct{ Client *Client }

// PlanSpawn lets a spawn that finds no idle core share the launch's, if --oversubscribe was given.
func (a Allocator) PlanSpawn(ctx context.Context, order spawn.Place) (*job.Plan, launcher.Reservation, error) {
	namesHosts := slices.ContainsFunc(order.Spec.Apps, func(app job.App) bool { return len(app.Hosts) > 0 })
	if order.Spec.Policy.Exclusive && !namesHosts {
		plan, err := onOwnNodes(order).Plan()
		if err == nil {
			return plan, launcher.NoReservation, nil
		}
	}

	lease, err := a.Client.extend(ctx, wire.Extension{Demand: place.DemandOf(order.Spec, nil), ForSpawn: true})
	switch {
	case err == nil:
		order.Spec, order.Nodes = place.Confine(order.Spec, order.Nodes, lease)
	case order.Spec.Policy.Oversubscribe && !namesHosts:
		for i := range order.Nodes {
			order.Nodes[i].Spare = order.Nodes[i].Part == nil
		}
	default:
		return nil, launcher.NoReservation, err
	}

	plan, err := order.Plan()
	return plan, launcher.Reservation(lease.ID), err
}

// onOwnNodes confines a spawn to the slots that its launch has left free on the whole nodes that it holds.
func onOwnNodes(order spawn.Place) spawn.Place {
	order.Spec.Policy.Oversubscribe = false
	order.Nodes = slices.Clone(order.Nodes)
	for i := range order.Nodes {
		node := &order.Nodes[i]
		node.Spare, node.Slots = node.Spare || node.Part == nil, 0
	}
	return order
}

// Release ends the lease of a spawn.
func (a Allocator) Release(reservation launcher.Reservation) {
	if reservation != launcher.NoReservation {
		a.Client.Tell(wire.Pool{Release: int(reservation)})
	}
}

// Spare leases one node's part.
func (a Allocator) Spare(ctx context.Context, spec job.Spec, lost job.NodePlan, on []job.Host) (leasing.Part, error) {
	lease, err := a.Client.extend(ctx, wire.Extension{Demand: place.DemandToMove(spec, lost, on)})
	if err != nil {
		return leasing.Part{}, err
	}
	return lease.Parts[0][0], nil
}
