package harness

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// These settings of NewCluster choose its release of Slurm. The current one is 24.11 or later.
const (
	InstalledSlurm = "TESTCLUSTER_SLURM="
	CurrentSlurm   = "TESTCLUSTER_SLURM=current"
)

var alwaysCurrentSlurm = flag.Bool("current-slurm", false, "give every test's cluster Slurm 24.11 or later")

// ForReleases runs a test that depends on Slurm's release on both. release is a setting of NewCluster.
func ForReleases(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	for name, release := range map[string]string{"installed": InstalledSlurm, "current": CurrentSlurm} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

// chooseRelease turns CurrentSlurm into the setting that test/cluster takes, which overrides it.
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

// ReleaseIn turns a text such as "slurm 22.05.8" into 2205.
func ReleaseIn(t *testing.T, version string) int {
	t.Helper()
	parts := strings.Split(strings.Fields(version)[1], ".")
	return Number(t, parts[0])*100 + Number(t, parts[1])
}

// AwaitIdleNodes waits until Slurm has taken back the last job's nodes, which it does some time after srun returns.
// Until then the next srun would say that it is queued.
func (s *Shell) AwaitIdleNodes() {
	s.T.Helper()
	Await(s.T, "Slurm's nodes to be idle", func() bool { return s.Run("squeue -h").Stdout == "" })
}

// Allocate returns a shell inside a new Slurm job, which lasts until release is called.
func (s *Shell) Allocate(options string) (inside *Shell, release func()) {
	s.T.Helper()
	job := s.Start("salloc -Q %s sh -c 'env | grep ^SLURM_; echo granted; cat'", options)
	job.AwaitOutput("granted\n", 1)
	variables := strings.Fields(strings.TrimSuffix(job.Stdout.String(), "granted\n"))
	return s.With(append(variables, "TUTTI_OVERSUBSCRIBE=")...), func() { job.Finish().Exits(0) }
}

// Batch runs a command in a batch job on the first nodes.
func (s *Shell) Batch(nodes int, command string, args ...any) Result {
	s.T.Helper()
	s.Write("job", "#!/bin/sh\n"+Fill(command, args)+"\n")
	return s.Run(strings.Replace(Sbatch.Tutti(nodes, "./job"), "tutti ./job", "./job", 1))
}

// Submit starts a job, whose script survives SIGUSR1 as one does that is meant for --signal.
func (s *Shell) Submit(options, line string) CountingJob {
	s.T.Helper()
	dir, err := os.MkdirTemp(s.Dir, "job")
	Must(s.T, err)
	s.Write(filepath.Base(dir)+"/script", "#!/bin/sh\ntrap : USR1\n"+line+"\necho $? >status\n")

	const request = "-N2 --ntasks-per-node=2 --no-requeue -o out -e err"
	submitted := s.Run("cd %s && sbatch --parsable %s %s script", dir, request, options).Succeeds()
	return CountingJob{S: s, ID: strings.TrimSpace(submitted.Stdout), Dir: dir}
}
