package slurm

import (
	"slices"
	"strings"
	"testing"
)

func TestSrunFlagsByVersion(t *testing.T) {
	const overlap, external = "--overlap --whole --mem=0", "--external-launcher"
	for printed, want := range map[string]string{
		"slurm 20.02.7": "--mem=0", "slurm 20.11.9": overlap, "slurm-wlm 22.05.8": overlap, "slurm 23.02.8": overlap,
		"slurm 23.11.0": overlap, "slurm 23.11.6": overlap, "slurm 23.11.7": external, "slurm 24.05.0-0rc1": external,
		"slurm 26.05.1": external,
	} {
		release, err := parseVersion(printed + "\n")
		flags := strings.Join(shape{version: release, job: stepJob{ID: "7"}, hosts: []string{"n1", "n2"}}.flags(), " ")
		if err != nil || !strings.HasSuffix(flags, "--wait=0 "+want) ||
			!strings.Contains(flags, "--nodelist=n[1-2] --nodes=2 --ntasks=2 ") {
			t.Errorf("%s: got %s, %v", printed, flags, err)
		}
	}
}

func TestAskingForAVNI(t *testing.T) {
	one, two, modern := []string{"n1"}, []string{"n1", "n2"}, version{24, 5, 0}
	const overlap, external = " --overlap --whole --mem=0", "--external-launcher"
	for want, shapes := range map[string][]shape{
		"--network=single_node_vni" + overlap: {
			{version: modern, hosts: one, switchParameters: "vnis=1024-2000,single_node_vni=user"},
			{
				version: version{23, 2, 1}, hosts: one, switchParameters: "single_node_vni=user",
				network: "single_node_vni",
			},
		},
		"--network=depth=4,job_vni" + overlap: {
			{
				version: modern, hosts: two, switchParameters: "job_vni=user,single_node_vni=user",
				network: "depth=4", jobVNI: true,
			},
		},
		"--network=no_vni" + overlap: {
			{version: modern, hosts: one, switchParameters: "single_node_vni=user", network: "no_vni"},
		},
		overlap[1:]: {
			{version: version{22, 5, 8}, hosts: one, switchParameters: "single_node_vni=user"},
		},
		external: {
			{version: modern, hosts: one, switchParameters: "single_node_vni=none", jobVNI: true},
			{version: modern, hosts: one, switchParameters: "single_node_vni"},
			{version: modern, hosts: one, switchParameters: "(null)"},
			{version: modern, hosts: two, switchParameters: "single_node_vni=user,job_vni=user"},
		},
	} {
		for _, s := range shapes {
			if flags := strings.Join(s.flags(), " "); !strings.HasSuffix(flags, "--wait=0 "+want) {
				t.Errorf("%+v: got %s", s, flags)
			}
		}
	}
	got := setting("SwitchType  = switch/none\nSwitchParameters        = job_vni=user\n", "SwitchParameters")
	if got != "job_vni=user" {
		t.Errorf("got %q", got)
	}
}

func TestAStepThatOutlivesNodesIsNeverExternal(t *testing.T) {
	for _, release := range []version{{22, 5, 8}, {23, 11, 7}, {24, 11, 5}, {26, 5, 1}} {
		flags := shape{version: release, outlivesNodes: true}.flags()
		if !slices.Contains(flags, "--no-kill") || slices.Contains(flags, "--external-launcher") {
			t.Errorf("%v: got %s, want --no-kill without --external-launcher", release, flags)
		}
	}
}

func TestOnlyAReleaseThatKnowsOOMKillStepIsToldNotTo(t *testing.T) {
	for release, want := range map[version]bool{{24, 5, 8}: false, {24, 11, 0}: true, {26, 5, 1}: true} {
		if got := slices.Contains(shape{version: release}.flags(), "--oom-kill-step=0"); got != want {
			t.Errorf("%v: got %v for --oom-kill-step=0, want %v", release, got, want)
		}
	}
}

func TestTheStepFitsTheJob(t *testing.T) {
	old, modern, suffixed := version{22, 5, 8}, version{24, 11, 5}, []string{"c1-ib", "c2-ib"}
	gpus := stepJob{GPUs: true, OtherResources: []string{"nic:1"}}
	for want, s := range map[string]shape{
		"--nodelist=c1-ib,c2-ib ":                  {version: old, hosts: suffixed},
		"--nodelist=c[1-2]-ib ":                    {version: modern, hosts: suffixed},
		"--het-group=0":                            {version: old, job: stepJob{Heterogeneous: true}},
		"--mem=0 --gpus-per-socket=1 --gres=nic:1": {version: old, job: gpus},
		"--wait=0 --external-launcher":             {version: modern, job: gpus},
		"--wait=0 --overlap":                       {version: modern, job: gpus, setsGPUFrequency: true},
	} {
		if flags := strings.Join(s.flags(), " "); !strings.Contains(flags, want) {
			t.Errorf("got %s, want %s", flags, want)
		}
	}
}
