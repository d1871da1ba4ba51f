package node

import (
	"errors"
	"os"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/tree/wire"
)

// withGPU is a node of an allocation, with a stand-in for the driver's file of the one GPU, GPU-here.
func withGPU(t *testing.T, launcher, own string) Config {
	root := t.TempDir()
	dir := root + "/proc/driver/nvidia/gpus/0"
	err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/information", []byte("GPU UUID: GPU-here\n"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	spec := job.Spec{Env: envOf(launcher), Apps: []job.App{{}}}
	setup := &wire.Setup{Route: start.Route{Grant: &start.Grant{}}, Spec: spec}
	return Config{Setup: setup, OwnEnv: envOf(own), Root: root}
}

func TestInAnAllocationANodeHasItsOwnGPUs(t *testing.T) {
	for _, c := range []struct{ launcher, own, want string }{
		{"CUDA_VISIBLE_DEVICES=0 NCPUS=4", "CUDA_VISIBLE_DEVICES=3 NCPUS=8", "CUDA_VISIBLE_DEVICES=3 NCPUS=8"},
		{"CUDA_VISIBLE_DEVICES=GPU-there ROCR_VISIBLE_DEVICES=1 NCPUS=4", "", "NCPUS=4"},
		{"CUDA_VISIBLE_DEVICES=", "", "CUDA_VISIBLE_DEVICES="},
	} {
		config := withGPU(t, c.launcher, c.own)
		expectEnv(t, localise(config, config.Setup.Spec.Env), c.want)
	}
}

func TestOutsideOneOnlyForeignUUIDsAreDropped(t *testing.T) {
	const leftOut = "CUDA_VISIBLE_DEVICES names GPUs that are not there, which are left out: "
	for _, c := range []struct{ list, want, warning string }{
		{"0,1", "0,1", ""},
		{"GPU-there,GPU-here", "GPU-here", leftOut + "GPU-there"},
	} {
		config := withGPU(t, "CUDA_VISIBLE_DEVICES="+c.list, "CUDA_VISIBLE_DEVICES=3")
		config.Setup.Grant = nil
		expectEnv(t, localise(config, config.Setup.Spec.Env), "CUDA_VISIBLE_DEVICES="+c.want)

		got := strings.Join(foreignGPUWarnings(config), "\n")
		if got != c.warning {
			t.Errorf("%s: got %q", c.list, got)
		}
	}
}

func TestMoreGPUsThanOnTheFirstNodeAreRefused(t *testing.T) {
	for _, c := range []struct {
		launcher, own string
		usable        int
		want          string
	}{
		{"CUDA_VISIBLE_DEVICES=0,1", "", 2, ""},
		{"CUDA_VISIBLE_DEVICES=0,1", "", 4, "would see all 4 GPUs"},
		{"ROCR_VISIBLE_DEVICES=1", "", 2, "ROCR_VISIBLE_DEVICES holds only for the first node"},
		{"CUDA_VISIBLE_DEVICES=MIG-a,MIG-b", "", 1, "would see all 1 GPU"},
		{"CUDA_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES=2,3", 2, ""},
		{"CUDA_VISIBLE_DEVICES=0", "", 0, ""},
		{"", "", 4, ""},
	} {
		config := withGPU(t, c.launcher, c.own)
		spec, got := config.Setup.Spec, ""
		if failure := ungrantedGPUs(config, spec, spec.Apps[0], c.usable); failure != nil {
			got = failure.Message
		}
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: got %q, want %q", c, got, c.want)
		}
	}
}
