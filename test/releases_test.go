package test

import (
	"flag"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// These settings of newCluster choose its release of Slurm. The current one is 24.11 or later.
const (
	InstalledSlurm = "TESTCLUSTER_SLURM="
	CurrentSlurm   = "TESTCLUSTER_SLURM=current"
)

var alwaysCurrentSlurm = flag.Bool("current-slurm", false, "give every test's cluster Slurm 24.11 or later")

// ForReleases runs a test that depends on Slurm's release on both. release is a setting of newCluster.
func ForReleases(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	for name, release := range map[string]string{"installed": InstalledSlurm, "current": CurrentSlurm} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

// chooseRelease turns currentSlurm into the setting that ./cluster takes, which overrides it.
func chooseRelease(t *testing.T, settings []string) []string {
	t.Helper()
	if !slices.Contains(settings, CurrentSlurm) && !*alwaysCurrentSlurm {
		return settings
	}

	printed, err := exec.Command(testenv.Tool(t, "slurmctld"), "-V").Output()
	Must(t, err)
	folder := ""
	if ReleaseIn(t, string(printed)) < 2411 {
		folder = testenv.Unpacked(t, "slurm")
	}
	return slices.Concat(settings, []string{"TESTCLUSTER_SLURM=" + folder})
}

// SlurmRelease gives that of a cluster, such as 2205 for 22.05.
func (s *Shell) SlurmRelease() int {
	s.T.Helper()
	return ReleaseIn(s.T, s.Run("srun --version").Succeeds().Stdout)
}

func ReleaseIn(t *testing.T, version string) int {
	t.Helper()
	parts := strings.Split(strings.Fields(version)[1], ".")
	return Number(t, parts[0])*100 + Number(t, parts[1])
}

func TestTheCurrentSlurmStaysInsideItsCluster(t *testing.T) {
	t.Parallel()
	const versions = "slurmd -V; getconf GNU_LIBC_VERSION"
	machine := NewShell(t)
	before := machine.Run(versions).Stdout

	s := NewCluster(t, 1, CurrentSlurm)
	for _, line := range []string{"srun --version", "scontrol show node n1 | grep -o 'Version=[0-9.]*' | tr = ' '"} {
		if got := ReleaseIn(t, s.Run(line).Succeeds().Stdout); got < 2411 {
			t.Errorf("%s: got release %d, want 2411 or later", line, got)
		}
	}
	machine.Run(versions).Prints(before)
}
