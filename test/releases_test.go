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
	installedSlurm = "TESTCLUSTER_SLURM="
	currentSlurm   = "TESTCLUSTER_SLURM=current"
)

var alwaysCurrentSlurm = flag.Bool("current-slurm", false, "give every test's cluster Slurm 24.11 or later")

// forReleases runs a test that depends on Slurm's release on both. release is a setting of newCluster.
func forReleases(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	for name, release := range map[string]string{"installed": installedSlurm, "current": currentSlurm} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

// chooseRelease turns currentSlurm into the setting that ./cluster takes, which overrides it.
func chooseRelease(t *testing.T, settings []string) []string {
	t.Helper()
	if !slices.Contains(settings, currentSlurm) && !*alwaysCurrentSlurm {
		return settings
	}

	printed, err := exec.Command(testenv.Tool(t, "slurmctld"), "-V").Output()
	must(t, err)
	folder := ""
	if releaseIn(t, string(printed)) < 2411 {
		folder = testenv.Unpacked(t, "slurm")
	}
	return slices.Concat(settings, []string{"TESTCLUSTER_SLURM=" + folder})
}

// slurmRelease gives that of a cluster, such as 2205 for 22.05.
func (s *shell) slurmRelease() int {
	s.t.Helper()
	return releaseIn(s.t, s.run("srun --version").succeeds().stdout)
}

func releaseIn(t *testing.T, version string) int {
	t.Helper()
	parts := strings.Split(strings.Fields(version)[1], ".")
	return number(t, parts[0])*100 + number(t, parts[1])
}

func TestTheCurrentSlurmStaysInsideItsCluster(t *testing.T) {
	t.Parallel()
	const versions = "slurmd -V; getconf GNU_LIBC_VERSION"
	machine := newShell(t)
	before := machine.run(versions).stdout

	s := newCluster(t, 1, currentSlurm)
	for _, line := range []string{"srun --version", "scontrol show node n1 | grep -o 'Version=[0-9.]*' | tr = ' '"} {
		if got := releaseIn(t, s.run(line).succeeds().stdout); got < 2411 {
			t.Errorf("%s: got release %d, want 2411 or later", line, got)
		}
	}
	machine.run(versions).prints(before)
}
