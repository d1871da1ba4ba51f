package slingshot

import (
	"fmt"
	"slices"
	"strings"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
)

func findings(level job.Level, fix string, messages ...string) (found []job.Finding) {
	for _, message := range messages {
		found = append(found, job.Finding{Check: "Slingshot", Level: level, Message: message, Fix: fix})
	}
	return found
}

// Findings are tutti doctor's, or none if no node has a NIC. whole means that every node was heard.
func (f Fabric) Findings(whole bool) []job.Finding {
	if !f.anyNode(func(s cxi.State) bool { return len(s.NICs) > 0 }) {
		return nil
	}
	nics := f.byHost(func(s cxi.State) string {
		return strings.TrimSuffix(job.Count(len(s.NICs), "NIC")+", VNI "+s.Credentials.VNI(), ", VNI ")
	})
	const unservedFix = "on one node use FI_PROVIDER=^cxi, or submit with --network=single_node_vni; " + noServiceFix
	found := slices.Concat(
		findings(job.OK, "", nics...),
		findings(job.Warning, "tell the administrator; libfabric leaves such a NIC out", f.faults()...),
		findings(job.Faulty, unservedFix, f.unserved()...),
	)

	if failure := f.disagreement(); failure != nil && whole {
		found = append(found, findings(job.Faulty, failure.Advice, failure.Message)...)
	}
	return found
}

// SwitchFindings judges Slurm's SwitchType and SwitchParameters, or the error with which they could not be read.
func SwitchFindings(kind, parameters string, err error) []job.Finding {
	settings := fmt.Sprintf("Slurm has SwitchType=%s and SwitchParameters=%s", kind, parameters)
	servesOneNode := job.Names("single_node_vni", "single_node_vni=all", "single_node_vni=user")
	switch {
	case err != nil:
		const fix = "run `scontrol show config` to see why"
		return findings(job.Warning, fix, "cannot read Slurm's switch settings: "+err.Error())
	case !strings.Contains(kind, "slingshot"):
		const fix = "the administrator can set SwitchType=switch/hpe_slingshot, which gives steps their VNIs"
		return findings(job.Warning, fix, settings)
	case !slices.ContainsFunc(strings.Split(strings.ToLower(parameters), ","), servesOneNode):
		return findings(job.Warning, "steps of one node get no VNI; "+noServiceFix, settings)
	}
	return findings(job.OK, "", settings)
}
