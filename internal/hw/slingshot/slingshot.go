// Package slingshot judges what the nodes of a launch have said of Slingshot. It does no I/O.
//
// It is a pure core.
package slingshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
)

// Fabric is what the nodes have said. Those with no NIC and no credentials say nothing.
type Fabric struct {
	Hosts  []string
	States map[int]cxi.State
	// JobVNI is the user's --job-vni.
	JobVNI bool
	// Sources are the schedulers that advice may point to.
	Sources []Source
}

// Among returns the fabric of some nodes.
func (f Fabric) Among(nodes []int) Fabric {
	part := Fabric{States: map[int]cxi.State{}, JobVNI: f.JobVNI, Sources: f.Sources}
	for i, node := range nodes {
		part.Hosts = append(part.Hosts, f.Hosts[node])
		if state, said := f.States[node]; said {
			part.States[i] = state
		}
	}
	return part
}

// Agree stops a spawn whose ranks could not talk to the others.
func (f Fabric) Agree() error {
	if failure := f.disagreement(); failure != nil {
		return failure
	}
	return nil
}

// byHost lists what is said of each node, with like nodes folded. Nodes of which "" is said are left out.
func (f Fabric) byHost(say func(cxi.State) string) []string {
	hosts := map[string][]string{}
	for node, name := range f.Hosts {
		if text := say(f.States[node]); text != "" {
			hosts[text] = append(hosts[text], name)
		}
	}

	var parts []string
	for _, text := range slices.Sorted(maps.Keys(hosts)) {
		parts = append(parts, fmt.Sprintf("%.100s: %s", hostlist.Fold(hosts[text]), text))
	}
	return parts[:min(len(parts), 8)]
}

// faults lists the NICs that libfabric will leave out.
func (f Fabric) faults() []string {
	return f.byHost(func(s cxi.State) string {
		var faults []string
		for _, nic := range s.NICs {
			if nic.LinkDown {
				faults = append(faults, "the link of "+nic.Name+" is down")
			} else if nic.NoRetryHandler {
				faults = append(faults, fmt.Sprintf("%s has no retry handler (start cxi_rh@%[1]s)", nic.Name))
			}
		}
		return strings.Join(faults, ", ")
	})
}

func (f Fabric) anyNode(is func(cxi.State) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.States)), is)
}

// disagreement is nil if all nodes that have credentials, or need them, would be on one VNI.
func (f Fabric) disagreement() *job.Failure {
	granted := f.anyNode(func(s cxi.State) bool {
		return s.Credentials.VNIs+s.Credentials.Devices+s.Credentials.Services != ""
	})
	broken := f.anyNode(func(s cxi.State) bool {
		return s.Credentials != cxi.Credentials{} && !s.Credentials.Complete()
	})
	values := f.byHost(func(s cxi.State) string { return network(s, granted) })
	if len(values) > 1 || broken {
		return job.Errorf("the nodes' Slingshot credentials do not match (%s)", strings.Join(values, "; ")).
			Advise("tell the administrator; --slingshot unchecked starts the job all the same")
	}

	lacking := f.byHost(func(s cxi.State) string {
		if strings.Contains(s.Credentials.VNIs, ",") { // the step's, and the job's
			return ""
		}
		return "SLINGSHOT_VNIS=" + s.Credentials.VNIs
	})
	if f.JobVNI && len(lacking) > 0 {
		return job.Errorf("--job-vni: the job has no VNI of its own (%s)", lacking[0]).
			Advise("submit it with --network=job_vni, if the site allows that")
	}
	return nil
}

// network says which one a node would be on. granted means that some node has credentials.
func network(s cxi.State, granted bool) string {
	working := s.Working()
	switch c := s.Credentials; {
	case c.Complete():
		return "VNI " + c.VNI()
	case c != cxi.Credentials{}:
		return "only " + strings.Join(c.Variables(), " ")
	case granted:
		return strings.TrimSuffix("none, "+s.Trouble, ", ")
	case len(working) > 0 && working[0].Fallback != 0:
		return fmt.Sprintf("VNI %d", working[0].Fallback)
	}
	return ""
}

// unserved lists the nodes on which some working NIC has no service for this user.
func (f Fabric) unserved() []string {
	return f.byHost(func(s cxi.State) string {
		lacksFallback := slices.ContainsFunc(s.Working(), func(nic cxi.NIC) bool { return nic.Fallback == 0 })
		if s.Credentials.Complete() || !lacksFallback {
			return ""
		}
		return strings.TrimSuffix("no enabled Slingshot service admits you, "+s.Trouble, ", ")
	})
}

// Need is what a job asks of the network.
type Need struct {
	Env     job.Env
	Nodes   int
	UsesMPI bool
}

// Admit stops a job whose ranks could not talk,
// or returns the variables that keep it off a fabric that it does not need.
func (f Fabric) Admit(need Need) (added job.Env, warnings []string, err error) {
	if len(f.States) == 0 && !f.JobVNI {
		return nil, nil, nil
	}
	warnings = f.faults()
	if failure := f.disagreement(); failure != nil {
		return nil, warnings, failure
	}

	unserved := strings.Join(f.unserved(), "; ")
	provider, chosen := need.Env.Lookup("FI_PROVIDER")
	wanted := strings.Contains(provider, "cxi") != strings.HasPrefix(provider, "^")
	switch {
	case unserved == "" || chosen && !wanted:
		return nil, warnings, nil
	case need.Nodes == 1 && !chosen:
		warning := unserved + ", so this one-node job stays off that network (FI_PROVIDER=^cxi); " +
			OneNodeFix(f.Sources...)
		return job.Env{"FI_PROVIDER=^cxi"}, append(warnings, warning), nil
	case need.Nodes > 1 && need.UsesMPI:
		return nil, warnings, job.Errorf("%s", unserved).Advise("%sask for tutti-vnid; "+
			"FI_PROVIDER=tcp uses the slow network, and --slingshot unchecked tries anyway", f.eachSource("run inside"))
	}
	warning := unserved + "; MPI over it will fail unless " + f.eachSource("the job runs inside") +
		"the nodes run tutti-vnid"
	return nil, append(warnings, warning), nil
}
