package slingshot

import (
	"slices"
	"strings"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/hw/cxi"
	"tutti/internal/job/wording"
)

func findings(level diagnosis.Level, fix string, messages ...string) (found []diagnosis.Finding) {
	for _, message := range messages {
		found = append(found, diagnosis.Finding{Check: "Slingshot", Level: level, Message: message, Fix: fix})
	}
	return found
}

// Findings are tutti doctor's, or none if no node has a NIC. whole means that every node was heard.
func (f Fabric) Findings(whole bool) []diagnosis.Finding {
	if !f.anyNode(func(s cxi.State) bool { return len(s.NICs) > 0 }) {
		return nil
	}
	nics := f.byHost(func(s cxi.State) string {
		return strings.TrimSuffix(wording.Count(len(s.NICs), "NIC")+", VNI "+s.Credentials.VNI(), ", VNI ")
	})
	unservedFix := "on one node use FI_PROVIDER=^cxi, or submit with --network=single_node_vni; " +
		OneNodeFix(f.Sources...)
	found := slices.Concat(
		findings(diagnosis.OK, "", nics...),
		findings(diagnosis.Warning, "tell the administrator; libfabric leaves such a NIC out", f.faults()...),
		findings(diagnosis.Faulty, unservedFix, f.unserved()...),
	)

	if failure := f.disagreement(); failure != nil && whole {
		found = append(found, findings(diagnosis.Faulty, failure.Advice, failure.Message)...)
	}
	return found
}
