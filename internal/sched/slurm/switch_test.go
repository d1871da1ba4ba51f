package slurm

import (
	"errors"
	"fmt"
	"reflect"
	"testing"

	"tutti/internal/debug/diagnosis"
)

func expectFinding(t *testing.T, got []diagnosis.Finding, level diagnosis.Level, message, fix string) {
	t.Helper()
	want := []diagnosis.Finding{{Check: "Slingshot", Level: level, Message: message, Fix: fix}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSlurmsSwitchMustServeStepsOfOneNode(t *testing.T) {
	const (
		slingshot = "switch/hpe_slingshot"
		setType   = "the administrator can set SwitchType=switch/hpe_slingshot, which gives steps their VNIs"
		setVNI    = "steps of one node get no VNI; " +
			"the administrator can set Slurm's SwitchParameters=single_node_vni=all, or run tutti-vnid"
	)
	for _, c := range []struct {
		kind, parameters string
		level            diagnosis.Level
		fix              string
	}{
		{slingshot, "vnis=1-9,Single_Node_VNI=all", diagnosis.OK, ""},
		{slingshot, "single_node_vni", diagnosis.OK, ""},
		{slingshot, "single_node_vni=none", diagnosis.Warning, setVNI},
		{"switch/none", "single_node_vni", diagnosis.Warning, setType},
	} {
		message := fmt.Sprintf("Slurm has SwitchType=%s and SwitchParameters=%s", c.kind, c.parameters)
		expectFinding(t, SwitchFindings(c.kind, c.parameters, nil), c.level, message, c.fix)
	}

	expectFinding(t, SwitchFindings("", "", errors.New("down")), diagnosis.Warning,
		"cannot read Slurm's switch settings: down", "run `scontrol show config` to see why")
}
