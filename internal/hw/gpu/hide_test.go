package gpu

import (
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

func TestHidingLeavesNoGPUOfAnyVendor(t *testing.T) {
	const listed = "SLURM_JOB_GPUS=0 CUDA_VISIBLE_DEVICES=0 ZE_AFFINITY_MASK=0"
	for _, c := range []struct {
		vendor    topo.Vendor
		env, want string
	}{
		{topo.NVIDIA, "", "CUDA_VISIBLE_DEVICES="},
		{topo.AMD, "HIP_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES="},
		{topo.Intel, "", "ZE_AFFINITY_MASK=65535"},
		{0, listed, "CUDA_VISIBLE_DEVICES= SLURM_JOB_GPUS=0 ZE_AFFINITY_MASK=65535"},
	} {
		cards := []topo.Device{{Vendor: c.vendor, Address: "0000:10:00.0"}}
		env := job.Env(strings.Fields(c.env))
		if len(Granted(cards, env, "", "SLURM_JOB_GPUS")) != 1 {
			t.Fatalf("%+v: got no GPU to hide, want one", c)
		}

		hidden := Hide(env, cards)
		if got := strings.Join(slices.Sorted(slices.Values(hidden)), " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		if left := Granted(cards, hidden, "", "SLURM_JOB_GPUS"); len(left) > 0 {
			t.Errorf("%q: got %+v, want no GPU", hidden, left)
		}
	}
}
