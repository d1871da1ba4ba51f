package harness

import (
	"path/filepath"
	"testing"

	"tutti/test/testenv"
)

// NewPlugInCluster starts a cluster with the current Slurm. Its shell's directory has the sources that `make spank`
// needs, and its SLURM_PREFIX leads to that Slurm's headers. Slurm reads plugstack.conf anew for each step.
func NewPlugInCluster(t *testing.T, n int, settings ...string) *Shell {
	t.Helper()
	headers := testenv.Unpacked(t, "slurm-headers") + "/usr"
	project, err := filepath.Abs("../..")
	Must(t, err)

	s := NewCluster(t, n, append(settings, CurrentSlurm)...).With("SLURM_PREFIX=" + headers)
	s.Run("mkdir packaging && cp %s/Makefile . && cp %[1]s/packaging/spank.c packaging/", project).Succeeds()
	return s
}

// PlugStack is the path of the cluster's plugstack.conf.
func (c *Cluster) PlugStack() string { return c.Dir + "/slurm/plugstack.conf" }
