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
		"user's exclusion": {bare, job.Env{"OMPI_MCA_osc=^sm"}, nil, ""},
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

func TestAnyDeviceCounts(t *testing.T) {
	for device, want := range map[string]bool{"/dev/null": true, "/sys/class/infiniband": true, "/sys/class/infiniband/mlx5_0": false, "/dev/nvidia0": false, "/dev/xpmem": false} {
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
