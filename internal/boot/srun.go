package boot

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/proc"
)

// SlurmVersion is a release of Slurm, such as {23, 11, 7}.
type SlurmVersion [3]int

// AtLeast compares with a release.
func (v SlurmVersion) AtLeast(year, month, patch int) bool {
	return slices.Compare(v[:], []int{year, month, patch}) >= 0
}

func (v SlurmVersion) String() string { return fmt.Sprintf("%d.%02d.%d", v[0], v[1], v[2]) }

func parseSlurmVersion(text string) (v SlurmVersion, err error) {
	for word := range strings.FieldsSeq(text) {
		if _, err := fmt.Sscanf(word, "%d.%d.%d", &v[0], &v[1], &v[2]); err == nil {
			return v, nil
		}
	}
	return v, fmt.Errorf("srun --version printed %q", strings.TrimSpace(text))
}

// stepShape is what decides srun's flags.
type stepShape struct {
	version SlurmVersion
	job     string
	hosts   []string
}

// flags asks for one task on each node that sees all of the job's resources there, and blocks no other step.
func (s stepShape) flags() []string {
	flags := []string{
		"--jobid=" + s.job, "--job-name=tutti", "--nodelist=" + hostlist.Fold(s.hosts),
		fmt.Sprintf("--nodes=%d", len(s.hosts)), fmt.Sprintf("--ntasks=%d", len(s.hosts)), "--ntasks-per-node=1",
		"--cpu-bind=none", "--mpi=none", "--export=ALL", "--chdir=/", "--input=all",
		// The other agents must outlive a failed one, to clean up.
		"--kill-on-bad-exit=0", "--wait=0",
	}
	switch {
	case s.version.AtLeast(23, 11, 7): // from 23.11.0 the flag exists, but its step gets no Slingshot VNI
		return append(flags, "--external-launcher")
	case s.version.AtLeast(20, 11, 0):
		return append(flags, "--overlap", "--whole", "--mem=0")
	}
	return append(flags, "--mem=0") // steps shared their CPUs by default
}

// StepEnv is all that srun gets of the user's environment. Flags alone cannot undo what SLURM_* and SRUN_*
// variables ask of a step. Ranks get the user's environment by another way.
func StepEnv(user job.Env) job.Env {
	return user.Only(job.Names("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "XDG_CACHE_HOME", "KRB5CCNAME",
		"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_SACK_SOCKET", "SLURM_WORKING_CLUSTER"))
}

// Query runs a command that should answer at once, and returns what it printed.
func Query(ctx context.Context, table *proc.Table, env job.Env, argv ...string) (string, error) {
	const limit, maxAnswer = 30 * time.Second, 4 << 20
	path, err := proc.Find(argv[0], env.Get("PATH"))
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w", argv[0], err)
	}
	c, err := startCarrier(table, proc.Command{Path: path, Argv: argv, Env: env, DieWithParent: true})
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w", argv[0], err)
	}
	ctx, done := withPatience(ctx, limit)
	defer done()
	defer context.AfterFunc(ctx, func() {
		c.process.Signal(syscall.SIGKILL)
		_ = c.Close()
	})()
	answer, _ := io.ReadAll(io.LimitReader(c, maxAnswer))
	if c.end(exitWait); c.process.Wait() != 0 {
		return string(answer), fmt.Errorf("%s failed: %s", argv[0], c.lastWords())
	}
	return string(answer), nil
}
