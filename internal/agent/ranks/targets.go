package ranks

import (
	"tutti/internal/debug/profile"
	"tutti/internal/debug/sampler"
	"tutti/internal/job/topo"
)

// Targets describes the ranks that run to a sampler.
func (s *Set) Targets() (targets []sampler.Target) {
	setup := s.config.Node.Setup
	for _, r := range s.running() {
		target := sampler.Target{
			Seat: profile.Seat{Proc: r.proc, Size: r.job.Layout.Size(), Cores: r.askedCores()}, PID: r.presentPID(),
		}
		switch {
		case r.recipe.Container.IsEngine():
			target.Untraced, target.Elsewhere = "a container engine runs the program", true
		case len(setup.Settings.Debug.ToolsOf(r.proc, setup.Host)) > 0: // The tool may need to be the tracer itself.
			target.Untraced = "it runs under --wrap"
		}
		targets = append(targets, target)
	}
	return targets
}

// askedCores is 0 unless a size was asked for each rank, and not for the sake of GPUs.
func (r *rank) askedCores() int {
	policy, seat, topology := r.job.Spec.Policy, r.job.here.Seats[r.local], r.job.set.config.Node.Topology
	asked := max(policy.Share.Size, policy.Map.PE)
	if policy.Share.Floor || len(seat.GPUs) > 0 || !seat.Bound || topology.Pretend {
		return 0
	}
	return min(asked, topology.Touched(topo.Core, seat.CPUs).Len())
}
