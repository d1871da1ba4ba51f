package mpilib

import (
	"os"
	"slices"
	"testing"

	"tutti/internal/job"
)

func TestTrimYieldsToEveryOtherChoice(t *testing.T) {
	bare := Circumstances{OneNode: true, MayTrim: true}
	for name, c := range map[string]struct {
		Circumstances
		env, site job.Env
		want      string
	}{
		"bare":             {bare, nil, nil, "^ucx"},
		"site exclusion":   {bare, nil, job.Env{"OMPI_MCA_osc=^pt2pt"}, "^pt2pt,ucx"},
		"site choice":      {bare, nil, job.Env{"OMPI_MCA_pml=ucx"}, ""},
		"user's exclusion": {bare, job.Env{"OMPI_MCA_osc=^pt2pt"}, nil, ""},
		"user's provider":  {bare, job.Env{"FI_PROVIDER=tcp"}, nil, ""},
		"two nodes":        {Circumstances{MayTrim: true}, nil, nil, ""},
		"a device":         {Circumstances{OneNode: true}, nil, nil, ""},
	} {
		got := ""
		c.Site = c.site
		for _, setting := range Settings(c.Circumstances, c.env) {
			if setting.Name == "OMPI_MCA_osc" {
				got = setting.Value
			}
		}
		if got != c.want {
			t.Errorf("%s: OMPI_MCA_osc is %q, want %q", name, got, c.want)
		}
	}
}

func TestAnyPlanForAFabricStopsTrimming(t *testing.T) {
	for entry, trims := range map[string]bool{
		"OMPI_MCA_opal_common_ucx_tls=any":      false,
		"OMPI_MCA_mtl_ofi_provider_include=tcp": false,
		"OMPI_MCA_mtl_psm2_priority=1":          false,
		"OMPI_MCA_coll_ucc_enable=1":            false,
		"OMPI_MCA_pml=^ob1":                     false,
		"OMPI_MCA_btl=^tcp":                     false,
		"OMPI_MCA_btl=^openib,vader":            false,
		"MPIR_CVAR_CH4_NETMOD=ucx":              false,
		"I_MPI_FABRICS=shm:ofi":                 false,
		"UCC_TLS=all":                           false,

		"OMPI_MCA_coll_ucc_enable=0": true,
		"OMPI_MCA_btl=^uct,openib":   true,
		"OMPI_MCA_profile_level=1":   true,
		"MY_UCX_NOTES=ucx":           true,
	} {
		fromUser, fromSite := trim(job.Env{entry}, nil), trim(nil, job.Env{entry})
		if len(fromUser) > 0 != trims || len(fromSite) > 0 != trims {
			t.Errorf("%s gives %v, and in a file %v", entry, fromUser, fromSite)
		}
	}
}

func TestAnyDeviceCounts(t *testing.T) {
	for device, want := range map[string]bool{
		"/dev/null": true, "/sys/class/infiniband": true, "/proc/driver/nvidia/gpus": true,
		"/sys/class/infiniband/mlx5_0": false, "/dev/nvidia0": false, "/dev/xpmem": false,
		"/proc/driver/nvidia/gpus/0000:41:00.0": false,
	} {
		root := t.TempDir()
		if err := os.MkdirAll(root+device, 0o755); err != nil || HasNoDevices(root) != want {
			t.Errorf("with %s, HasNoDevices is not %v (%v)", device, want, err)
		}
	}
}

func TestTrimKeepsTheGuardAgainstSingleJobs(t *testing.T) {
	var values []string
	for _, setting := range Settings(Circumstances{Size: 2, OneNode: true, MayTrim: true}, nil) {
		if setting.Name == "OMPI_MCA_pml" {
			values = append(values, setting.Value)
		}
	}
	if !slices.Equal(values, []string{MissingPMIx}) {
		t.Errorf("without libpmix, OMPI_MCA_pml is %q", values)
	}
}
