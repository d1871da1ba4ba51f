package ranks

import (
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/mpilib"
)

func TestARanksOwnVariablesFollowItsCircumstances(t *testing.T) {
	shown := job.Names("PMI_FD", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "PMIX_*", "FI_*",
		"PALS_*", "PMI_LOCAL_*", "CUDA_VISIBLE_DEVICES")
	const usual = "PMI_FD=16 OMPI_COMM_WORLD_RANK=5 "
	for _, c := range []struct {
		common string
		own    particulars
		want   string
	}{
		{"", particulars{}, usual},
		{"", particulars{hydraNames: true}, "PMI_FD=16"},
		{"", particulars{palsNames: true},
			usual + "PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=4"},
		{"SLURM_JOB_ID=7 SLURM_PROCID=0", particulars{}, usual + "SLURM_PROCID=5"},
		{"PMIX_A=user", particulars{pmix: job.Env{"PMIX_A=server", "PMIX_B=1"}}, usual + "PMIX_A=user PMIX_B=1"},
		{"", particulars{nic: "cxi1"}, usual + "FI_CXI_DEVICE_NAME=cxi1"},
		{"", particulars{gpus: []topo.Device{{Vendor: topo.NVIDIA, Name: "2"}}}, usual + "CUDA_VISIBLE_DEVICES=2"},
	} {
		c.own.Identity, c.own.pmi = mpilib.Identity{Rank: 5, Size: 8, LocalRank: 1, LocalSize: 4}, job.Env{"PMI_FD=16"}
		got := environment(strings.Fields(c.common), c.own).Only(shown)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(c.want))) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
