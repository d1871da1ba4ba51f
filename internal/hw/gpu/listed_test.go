package gpu

import (
	"slices"
	"testing"

	"tutti/internal/job"
)

func TestSlurmsListStandsInForGPUsThatHwlocMisses(t *testing.T) {
	env := job.Env{"SLURM_STEP_GPUS=1,3", "CUDA_VISIBLE_DEVICES=1,3", "ROCR_VISIBLE_DEVICES=1,3", "ZE_AFFINITY_MASK=7"}
	gpus := Granted(nil, env, "", "SLURM_STEP_GPUS")
	if len(gpus) != 2 {
		t.Fatalf("got %+v", gpus)
	}

	got := slices.Sorted(slices.Values(Confine(env, gpus[1:])))
	want := []string{"CUDA_VISIBLE_DEVICES=3", "ROCR_VISIBLE_DEVICES=3", "SLURM_STEP_GPUS=1,3", "ZE_AFFINITY_MASK=7"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAListThatIsNotSlurmsProvesNoGPU(t *testing.T) {
	if gpus := Granted(nil, job.Env{"CUDA_VISIBLE_DEVICES=0,1"}, "", "SLURM_STEP_GPUS"); gpus != nil {
		t.Errorf("got %+v", gpus)
	}
}
