package shell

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
	// network is the user's own --network, switchParameters the site's setting, and jobVNI the user's --job-vni.
	network, switchParameters string
	jobVNI                    bool
}

// needsSwitchParameters reports whether the step might have to ask for a VNI. Before 23.02 it cannot.
func (s stepShape) needsSwitchParameters() bool {
	return s.version.AtLeast(23, 2, 0) && (len(s.hosts) == 1 || s.jobVNI)
}

// networkOptions asks for a VNI only where the site says "user". With "all" there is no need, and with "none" it would fail the step.
func (s stepShape) networkOptions() []string {
	options := strings.FieldsFunc(s.network, func(r rune) bool { return r == ',' })
	site := strings.Split(strings.ToLower(s.switchParameters), ",")
	for _, wish := range []struct {
		option string
		needed bool
	}{{"single_node_vni", len(s.hosts) == 1}, {"job_vni", s.jobVNI}} {
		if wish.needed && s.needsSwitchParameters() && slices.Contains(site, wish.option+"=user") &&
			!slices.Contains(options, wish.option) && !slices.Contains(options, "no_vni") {
			options = append(options, wish.option)
		}
	}
	return options
}

// SlurmSetting picks one value from the output of `scontrol show config`.
func SlurmSetting(config, name string) string {
	for line := range strings.Lines(config) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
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
	network := s.networkOptions()
	if len(network) > 0 {
		flags = append(flags, "--network="+strings.Join(network, ","))
	}
	switch {
	// Such a step gets no Slingshot VNI from 23.11.0 to 23.11.6, and in every release loses its --network.
	case s.version.AtLeast(23, 11, 7) && len(network) == 0:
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
