package launcher

import (
	"context"
	"errors"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/launcher/spawn"
)

// Allocator finds the cores that a launch needs after it has begun. Only the methods with a context may block.
type Allocator interface {
	// PlanSpawn places a spawned job. Even with an error it may give a reservation, which must be released.
	PlanSpawn(ctx context.Context, order spawn.Place) (*job.Plan, Reservation, error)
	// Release gives back the cores of a spawn. It does nothing for NoReservation.
	Release(Reservation)
	// Spare finds room, on one of some hosts and for the rest of the launch, for the ranks that a lost node had.
	Spare(ctx context.Context, spec job.Spec, lost job.NodePlan, hosts []job.Host) (leasing.Part, error)
}

// Reservation names the cores that an Allocator has set aside for one spawn. It ends with the attempt at the latest.
type Reservation int

// NoReservation is for a spawn that uses only what the launch has had from its start.
const NoReservation Reservation = 0

// ownNodes is the Allocator of a launch that has all its nodes to itself, and can get no others.
type ownNodes struct{}

func (ownNodes) PlanSpawn(_ context.Context, order spawn.Place) (*job.Plan, Reservation, error) {
	plan, err := order.Plan()
	return plan, NoReservation, err
}

func (ownNodes) Release(Reservation) {}

// Spare has nothing to add, since a restart's plan may use the launch's idle nodes without asking.
func (ownNodes) Spare(context.Context, job.Spec, job.NodePlan, []job.Host) (leasing.Part, error) {
	return leasing.Part{}, errors.ErrUnsupported
}

// reservations releases each once: when its job has ended, or as soon as its spawn has not been launched.
type reservations struct {
	allocator Allocator
	// pending is that of the spawn that has just been placed, which has no job yet.
	pending Reservation
	held    map[job.ID]Reservation
}

func (r *reservations) launched(id job.ID) { r.held[id], r.pending = r.pending, NoReservation }

func (r *reservations) releasePending() {
	r.allocator.Release(r.pending)
	r.pending = NoReservation
}

func (r *reservations) ended(id job.ID) {
	r.allocator.Release(r.held[id])
	delete(r.held, id)
}
