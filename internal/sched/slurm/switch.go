package slurm

import (
	"fmt"
	"slices"
	"strings"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/hw/slingshot"
	"tutti/internal/job"
)

// SwitchFindings judges Slurm's SwitchType and SwitchParameters, or the error with which they could not be read.
func SwitchFindings(kind, parameters string, err error) []diagnosis.Finding {
	settings := fmt.Sprintf("Slurm has SwitchType=%s and SwitchParameters=%s", kind, parameters)
	found := diagnosis.Finding{Check: "Slingshot", Level: diagnosis.Warning, Message: settings}

	servesOneNode := job.Names("single_node_vni", "single_node_vni=all", "single_node_vni=user")
	switch {
	case err != nil:
		found.Message = "cannot read Slurm's switch settings: " + err.Error()
		found.Fix = "run `scontrol show config` to see why"
	case !strings.Contains(kind, "slingshot"):
		found.Fix = "the administrator can set SwitchType=switch/hpe_slingshot, which gives steps their VNIs"
	case !slices.ContainsFunc(strings.Split(strings.ToLower(parameters), ","), servesOneNode):
		found.Fix = "steps of one node get no VNI; " + slingshot.OneNodeFix(vniSource())
	default:
		found.Level = diagnosis.OK
	}
	return []diagnosis.Finding{found}
}
