package slingshot

import (
	"fmt"
	"slices"
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/hw/cxi"
	"tutti/internal/job"
)

func fabricOf(states ...cxi.State) Fabric {
	slurm := Source{Name: "Slurm", OneNodeSetting: "SwitchParameters=single_node_vni=all"}
	f := Fabric{States: map[int]cxi.State{}, Sources: []Source{slurm}}
	for node, state := range states {
		f.Hosts = append(f.Hosts, fmt.Sprint("n", node+1))
		f.States[node] = state
	}
	return f
}

// fallingBackTo is a node with no credentials. With 0 it has no service either.
func fallingBackTo(vni int) cxi.State {
	return cxi.State{NICs: []cxi.NIC{{Name: "cxi0", Fallback: vni}}}
}

func granted(vnis string) cxi.State {
	state := fallingBackTo(0)
	state.Credentials = cxi.Credentials{VNIs: vnis, Devices: "cxi0", Services: "2"}
	return state
}

// admission gives all that Admit returns, as lines.
func admission(f Fabric, need Need) []string {
	added, warnings, err := f.Admit(need)
	lines := slices.Concat([]string(added), warnings)
	if err != nil {
		lines = append(lines, "stop: "+err.Error())
	}
	return lines
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

var twoNodes = Need{Nodes: 2, UsesMPI: true}

func TestNodesOnOneVNIAreAdmitted(t *testing.T) {
	expect(t, admission(Fabric{Hosts: []string{"n1", "n2"}}, twoNodes))
	expect(t, admission(fabricOf(granted("7"), granted("7,9")), twoNodes))
	expect(t, admission(fabricOf(fallingBackTo(1), fallingBackTo(1)), twoNodes))
}

func TestNodesOnDifferentVNIsAreNamed(t *testing.T) {
	for want, f := range map[string]Fabric{
		"n[1-2]: VNI 7; n3: VNI 8":  fabricOf(granted("7"), granted("7"), granted("8")),
		"n1: VNI 1; n2: VNI 10":     fabricOf(fallingBackTo(1), fallingBackTo(10)),
		"n1: VNI 7; n2: none":       fabricOf(granted("7"), fallingBackTo(7)),
		"n1: VNI 7; n2: none, busy": fabricOf(granted("7"), cxi.State{Trouble: "busy"}),
		"n1: only SLINGSHOT_VNIS=7 SLINGSHOT_DEVICES= SLINGSHOT_SVC_IDS=": fabricOf(
			cxi.State{Credentials: cxi.Credentials{VNIs: "7"}}),
	} {
		expect(t, admission(f, twoNodes), "stop: the nodes' Slingshot credentials do not match ("+want+")")
	}
}

func TestTheJobsOwnVNIMustBeOnEveryNode(t *testing.T) {
	f := fabricOf(granted("7,9"), granted("7"))
	f.JobVNI = true
	expect(t, admission(f, twoNodes), "stop: --job-vni: the job has no VNI of its own (n2: SLINGSHOT_VNIS=7)")

	f.States[1] = granted("7,9")
	expect(t, admission(f, twoNodes))
}

func TestWithNoServiceOnlyAJobThatNeedsTheNetworkIsStopped(t *testing.T) {
	const unserved = "n1: no enabled Slingshot service admits you"
	const warning = unserved + "; MPI over it will fail unless the job runs inside Slurm or the nodes run tutti-vnid"
	f := fabricOf(fallingBackTo(0))
	over := func(provider string, nodes int) Need {
		return Need{Env: job.Env{"FI_PROVIDER=" + provider}, Nodes: nodes, UsesMPI: true}
	}

	expect(t, admission(f, twoNodes), "stop: "+unserved)
	expect(t, admission(f, over("cxi", 2)), "stop: "+unserved)
	expect(t, admission(f, over("^tcp", 2)), "stop: "+unserved)
	expect(t, admission(f, over("tcp", 2)))
	expect(t, admission(f, over("^cxi", 2)))
	expect(t, admission(f, over("cxi", 1)), warning)
	expect(t, admission(f, Need{Nodes: 2}), warning)
	expect(t, admission(f, Need{Nodes: 1, UsesMPI: true}),
		"FI_PROVIDER=^cxi", unserved+", so this one-node job stays off that network (FI_PROVIDER=^cxi); "+
			"the administrator can set Slurm's SwitchParameters=single_node_vni=all, or run tutti-vnid")
}

func TestFaultyNICsAreOnlyWarnedOf(t *testing.T) {
	state := granted("7")
	state.NICs = []cxi.NIC{{Name: "cxi0", LinkDown: true, NoRetryHandler: true}, {Name: "cxi1", NoRetryHandler: true}}
	expect(t, admission(fabricOf(granted("7"), state), twoNodes),
		"n2: the link of cxi0 is down, cxi1 has no retry handler (start cxi_rh@cxi1)")
}

func linesOf(t *testing.T, findings []diagnosis.Finding) (lines []string) {
	t.Helper()
	for _, finding := range findings {
		lines = append(lines, fmt.Sprintf("%s: %s", finding.Level, finding.Message))
		if (finding.Fix == "") != (finding.Level == diagnosis.OK) {
			t.Errorf("just the warnings and failures should have a fix: %+v", finding)
		}
	}
	return lines
}

func TestTheDoctorComparesNodesOnlyIfAllWereHeard(t *testing.T) {
	expect(t, linesOf(t, fabricOf(cxi.State{}).Findings(true)))

	broken := fallingBackTo(0)
	broken.NICs = append(broken.NICs, cxi.NIC{Name: "cxi1", LinkDown: true})
	f := fabricOf(granted("7"), broken)
	want := []string{
		"ok: n1: 1 NIC, VNI 7",
		"ok: n2: 2 NICs",
		"warning: n2: the link of cxi1 is down",
		"failure: n2: no enabled Slingshot service admits you",
		"failure: the nodes' Slingshot credentials do not match (n1: VNI 7; n2: none)",
	}
	expect(t, linesOf(t, f.Findings(true)), want...)
	expect(t, linesOf(t, f.Findings(false)), want[:4]...)
}
