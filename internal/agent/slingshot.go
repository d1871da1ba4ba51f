package agent

import (
	"context"
	"errors"
	"os"
	"strings"

	"tutti/internal/cxi"
	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/start/shell"
	"tutti/internal/topo"
	"tutti/internal/vnid"
)

// surveySlingshot finds this node's credentials: its scheduler's, or else tutti-vnid's.
func (n *node) surveySlingshot(table *proc.Table) {
	state, settings := &n.slingshot, n.setup.Settings
	if state.NICs = cxi.NICs(); settings.Slingshot == job.SlingshotByHand {
		return
	}
	// What the launcher inherited is right for its own node, under Flux or in a step, and for no other.
	inherited := cxi.ReadCredentials(n.ownEnv.Get)
	if len(n.setup.Addresses) > 0 || n.setup.Local && n.setup.Nodes == 1 && inherited.Complete() {
		state.Credentials, n.stepVariables = inherited, n.ownEnv.Only(cxi.PerStep)
	}
	if step, jobs, listed := strings.Cut(state.Credentials.VNIs, ","); listed && settings.JobVNI {
		state.Credentials.VNIs = jobs + "," + step
	}
	if state.Credentials == (cxi.Credentials{}) && len(state.NICs) > 0 {
		var err error
		// The lease ends with this process, however that ends.
		if state.Credentials, err = vnid.Lease(context.Background(), vnid.Socket); err != nil {
			n.findFallbacks(table)
		}
		if err != nil && !errors.Is(err, vnid.ErrAbsent) {
			state.Trouble = err.Error()
		}
	}
	if state.Credentials.Complete() {
		n.stepVariables = n.stepVariables.With(state.Credentials.Variables())
	}
}

// findFallbacks reads the live state of the services. Without cxi_service, the module's parameter has to do.
func (n *node) findFallbacks(table *proc.Table) {
	env := job.Env{"PATH=" + n.firstEnv.Get("PATH") + ":/usr/bin:/usr/sbin"}
	for i := range n.slingshot.NICs {
		nic := &n.slingshot.NICs[i]
		if listing, err := shell.Query(context.Background(), table, env, "cxi_service", "list", "-v", "-d", nic.Name); err == nil {
			nic.Fallback = cxi.Fallback(cxi.ParseServices(listing), os.Geteuid(), os.Getegid())
		} else if cxi.DefaultEnabledAtLoad() {
			nic.Fallback = cxi.DefaultService // its VNI is 1 too
		}
	}
}

// withCredentials puts this node's values in place of any that came from elsewhere.
func (n *node) withCredentials(env job.Env) job.Env {
	if n.setup.Settings.Slingshot == job.SlingshotByHand {
		return env
	}
	return env.Without(cxi.PerStep).With(n.stepVariables)
}

// nearestNIC names a working NIC that is near some CPUs, or "". Ranks take equally near ones in turn.
func (n *node) nearestNIC(cpus topo.Set, local int) string {
	var near, working []string
	for _, nic := range n.slingshot.NICs {
		if nic.LinkDown || nic.NoRetryHandler {
			continue
		}
		working = append(working, nic.Name)
		if list, _ := topo.ParseSet(nic.CPUs); list.Overlaps(cpus) {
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
