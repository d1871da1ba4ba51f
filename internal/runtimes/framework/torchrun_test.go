package framework

import (
	"slices"
	"testing"

	"tutti/internal/job"
)

func TestArgumentsAreFilledInAsByPythonsTemplates(t *testing.T) {
	got := TorchrunArguments([]string{"$$", "${local_rank}a", "$local_rank.", "$$local_rank", "$local_ranks ${x} $"}, 3)
	want := []string{"$$", "3a", "3.", "$local_rank", "$local_ranks ${x} $"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThreadsAreLimitedOnlyForSeveralRanksAndNeverAgainstTheUser(t *testing.T) {
	threads := func(localSize int, user ...string) string {
		return TorchrunVariables(job.Torchrun{}, "", localSize, user).Get("OMP_NUM_THREADS")
	}
	got := []string{threads(1), threads(2), threads(2, "OMP_NUM_THREADS=4")}
	if !slices.Equal(got, []string{"", "1", ""}) {
		t.Errorf("got %q", got)
	}
}
