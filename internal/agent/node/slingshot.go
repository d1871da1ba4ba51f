package node

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tutti/internal/hw/cxi"
	"tutti/internal/hw/vnid"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// slingshot is a node's NICs and credentials.
type slingshot struct {
	state cxi.State
	// variables give the ranks the credentials.
	variables job.Env
}

// surveySlingshot finds this node's credentials: its scheduler's, or else tutti-vnid's.
func surveySlingshot(config Config, env job.Env) slingshot {
	setup, s := config.Setup, slingshot{state: cxi.State{NICs: cxi.NICs()}}
	if setup.Settings.Slingshot.Mode == job.SlingshotByHand {
		return s
	}

	// What the launcher inherited is right for its own node, under Flux or in a step, and for no other.
	inherited := cxi.ReadCredentials(config.OwnEnv.Get)
	if setup.Traits.Equipped || setup.Direct && setup.Nodes == 1 && inherited.Complete() {
		s.state.Credentials, s.variables = inherited, config.OwnEnv.Only(cxi.PerStep)
	}
	if step, jobs, listed := strings.Cut(s.state.Credentials.VNIs, ","); listed && setup.Settings.Slingshot.JobVNI {
		s.state.Credentials.VNIs = jobs + "," + step
	}

	if s.state.Credentials == (cxi.Credentials{}) && len(s.state.NICs) > 0 {
		s.lease(config.Processes, env)
	}
	if s.state.Credentials.Complete() {
		s.variables = s.variables.With(s.state.Credentials.Variables())
	}
	return s
}

// lease lasts until this process ends, however that is.
func (s *slingshot) lease(starter proc.Starter, env job.Env) {
	var err error
	s.state.Credentials, err = vnid.Lease(context.Background(), vnid.Socket)
	if err == nil {
		return
	}
	if !errors.Is(err, vnid.ErrAbsent) {
		s.state.Trouble = err.Error()
	}
	s.findFallbacks(starter, job.Env{"PATH=" + env.Get("PATH") + ":/usr/bin:/usr/sbin"})
}

// findFallbacks reads the live state of the services. Without cxi_service, the module's parameter has to do.
func (s *slingshot) findFallbacks(starter proc.Starter, env job.Env) {
	for i := range s.state.NICs {
		nic := &s.state.NICs[i]
		listing, err := subprocess.Query(context.Background(), starter, env, "cxi_service", "list", "-v", "-d", nic.Name)
		if err == nil {
			nic.Fallback = cxi.Fallback(cxi.ParseServices(listing), cxi.Self())
		} else if cxi.DefaultEnabledAtLoad() {
			nic.Fallback = cxi.DefaultService // its VNI is 1 too
		}
	}
}

// withCredentials puts this node's values in place of any that came from elsewhere.
func (s *slingshot) withCredentials(env job.Env) job.Env {
	return env.Without(cxi.PerStep).With(s.variables)
}

// nearest names a working NIC that is near a local rank's CPUs, or "". Ranks with the same choice take turns.
func (s *slingshot) nearest(seats []job.Seat, local int) string {
	working := s.state.Working()
	if len(working) == 0 {
		return ""
	}
	locality := make([]topo.Set, len(working))
	for i, nic := range working {
		locality[i], _ = topo.ParseSet(nic.CPUs)
	}

	choices, turn := nearOrAll(locality, seats[local].CPUs), 0
	for _, earlier := range seats[:local] {
		if slices.Equal(nearOrAll(locality, earlier.CPUs), choices) {
			turn++
		}
	}
	return working[choices[turn%len(choices)]].Name
}

// nearOrAll returns the positions of the sets that overlap some CPUs, or of all if none does.
func nearOrAll(locality []topo.Set, cpus topo.Set) []int {
	var near, all []int
	for i, set := range locality {
		all = append(all, i)
		if set.Overlaps(cpus) {
			near = append(near, i)
		}
	}
	if len(near) == 0 {
		return all
	}
	return near
}
