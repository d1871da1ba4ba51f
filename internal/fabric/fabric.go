// Package fabric judges what the nodes of a launch have said of Slingshot. It does no I/O.
package fabric

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tutti/internal/cxi"
	"tutti/internal/hostlist"
	"tutti/internal/job"
)

const NoServiceFix = "the administrator can set Slurm's SwitchParameters=single_node_vni=all, or run tutti-vnid"

// Fabric is what the nodes have said of Slingshot. Those with no NIC and no credentials say nothing.
type Fabric struct {
	Hosts  []string
	States map[int]cxi.State
}

// ByHost lists what is said of each node, with like nodes folded. Nodes of which "" is said are left out.
func (f Fabric) ByHost(say func(cxi.State) string) []string {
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

// Faults lists the NICs that libfabric will leave out.
func (f Fabric) Faults() []string {
	return f.ByHost(func(s cxi.State) string {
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

// Disagreement returns an error unless all nodes that have credentials, or need them, would be on one VNI.
func (f Fabric) Disagreement(jobVNI bool) error {
	granted := len(f.ByHost(func(s cxi.State) string { return s.Credentials.VNIs + s.Credentials.Devices + s.Credentials.Services })) > 0
	broken := false
	values := f.ByHost(func(s cxi.State) string {
		switch c := s.Credentials; {
		case c.Complete():
			return "VNI " + c.VNI()
		case c != cxi.Credentials{}:
			broken = true
			return "only " + strings.Join(c.Variables(), " ")
		case granted:
			return strings.TrimSuffix("none, "+s.Trouble, ", ")
		case len(s.NICs) > 0 && s.NICs[0].Fallback != 0:
			return fmt.Sprintf("VNI %d", s.NICs[0].Fallback)
		}
		return ""
	})
	if len(values) > 1 || broken {
		return job.Errorf("the nodes' Slingshot credentials do not match (%s)", strings.Join(values, "; ")).
			Advise("tell the administrator; --slingshot unchecked starts the job all the same")
	}
	if lacking := f.ByHost(func(s cxi.State) string {
		return map[bool]string{true: "SLINGSHOT_VNIS=" + s.Credentials.VNIs}[!strings.Contains(s.Credentials.VNIs, ",")]
	}); jobVNI && len(lacking) > 0 {
		return job.Errorf("--job-vni: the job has no VNI of its own (%s)", lacking[0]).Advise("submit it with --network=job_vni, if the site allows that")
	}
	return nil
}

// Unserved lists the nodes on which some NIC has no service for this user.
func (f Fabric) Unserved() []string {
	return f.ByHost(func(s cxi.State) string {
		if s.Credentials.Complete() || !slices.ContainsFunc(s.NICs, func(nic cxi.NIC) bool { return nic.Fallback == 0 }) {
			return ""
		}
		return strings.TrimSuffix("no enabled Slingshot service admits you, "+s.Trouble, ", ")
	})
}
