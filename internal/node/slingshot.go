package node

import (
	"context"
	"errors"
	"os"
	"strings"

	"tutti/internal/cxi"
	"tutti/internal/helper"
	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/topo"
	"tutti/internal/vnid"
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
	if setup.Settings.Slingshot == job.SlingshotByHand {
		return s
	}

	// What the launcher inherited is right for its own node, under Flux or in a step, and for no other.
	inherited := cxi.ReadCredentials(config.OwnEnv.Get)
	if setup.Traits.InStep || setup.Direct && setup.Nodes == 1 && inherited.Complete() {
		s.state.Credentials, s.variables = inherited, config.OwnEnv.Only(cxi.PerStep)
	}
	if step, jobs, listed := strings.Cut(s.state.Credentials.VNIs, ","); listed && setup.Settings.JobVNI {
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
		listing, err := helper.Query(context.Background(), starter, env, "cxi_service", "list", "-v", "-d", nic.Name)
		if err == nil {
			nic.Fallback = cxi.Fallback(cxi.ParseServices(listing), os.Geteuid(), os.Getegid())
		} else if cxi.DefaultEnabledAtLoad() {
			nic.Fallback = cxi.DefaultService // its VNI is 1 too
		}
	}
}

// withCredentials puts this node's values in place of any that came from elsewhere.
func (s *slingshot) withCredentials(env job.Env) job.Env {
	return env.Without(cxi.PerStep).With(s.variables)
}

// nearest names a working NIC that is near some CPUs, or "". Ranks take equally near ones in turn.
func (s *slingshot) nearest(cpus topo.Set, local int) string {
	var near, working []string
	for _, nic := range s.state.NICs {
		if nic.LinkDown || nic.NoRetryHandler {
			continue
		}
		working = append(working, nic.Name)
		list, _ := topo.ParseSet(nic.CPUs)
		if list.Overlaps(cpus) {
			near = append(near, nic.Name)
		}
	}

	for _, choices := range [][]string{near, working} {
		if len(choices) > 0 {
			return choices[local%len(choices)]
		}
	}
	return ""
}
