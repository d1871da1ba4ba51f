package node

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/wire"
)

// ofOneHost tells the variables that describe the machine or the Slurm step in which a process runs.
func ofOneHost(name string) bool { return hostNames(name) || ofOneTask(name) }

var hostNames = job.Names(
	"HOSTNAME", "HOST", "DISPLAY", "XAUTHORITY",
	"SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "SSH_AUTH_SOCK", "SSH_AGENT_PID",
	"XDG_RUNTIME_DIR", "XDG_SESSION_*", "DBUS_SESSION_BUS_ADDRESS", "KRB5CCNAME",
	"SLURMD_NODENAME", "SLURM_NODEID", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS",
	"SLURM_TOPOLOGY_ADDR*", "SLURM_STEPID", "SLURM_STEP_*", "SLURM_SRUN_COMM_*", "SLURM_LAUNCH_NODE_IPADDR",
	"PBS_NODENUM", "PBS_TASKNUM", "PBS_VNODENUM", "PBS_MOMPORT",
	"SGE_BINDING", "LSB_BIND_CPU_LIST", "FLUX_URI",
)

// ofOneTask tells what Slurm says of the agent's own task. None of it is true of a rank.
var ofOneTask = job.Names(
	"SLURM_GTIDS", "SLURM_TASK_PID", "SLURM_CPU_BIND*", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE",
)

// localise turns the launcher's environment into this node's. It may wait for TMPDIR's file system.
func localise(config Config, launcher job.Env) job.Env {
	return withoutForeignGPUs(config, ofThisNode(config, launcher))
}

func ofThisNode(config Config, launcher job.Env) job.Env {
	setup, own := config.Setup, config.OwnEnv
	if setup.Direct {
		return launcher
	}

	local := own.Only(ofOneHost)
	if setup.Traits.Equipped {
		// All that does not echo the agent's start comes from the scheduler, its plug-ins or the site's prolog, and is
		// meant for this node.
		ofTheShell := []string{"PWD", "OLDPWD", "SHLVL", "_", "TMPDIR"}
		echoes := job.Names(slices.Concat(setup.Traits.Echoes, ofTheShell)...)
		local = local.With(own.Without(echoes).Without(cxi.PerStep))
	}
	env := launcher.Without(ofOneHost).With(local.Without(ofOneTask))
	slurmListedGPUs := setup.Traits.Equipped && (launcher.Has("SLURM_JOB_GPUS") || launcher.Has("SLURM_STEP_GPUS"))
	if setup.Grant != nil || slurmListedGPUs {
		env = withOwnGrant(env, own)
	}

	if dir, set := env.Lookup("TMPDIR"); set && unix.Access(dir, unix.W_OK) != nil {
		return env.Without(job.Names("TMPDIR")).With(own.Only(job.Names("TMPDIR")))
	}
	return env
}

// adoptLibrarySettings gives this process's libraries the user's settings, and hides an outer launcher from them.
func adoptLibrarySettings(user job.Env) {
	for _, entry := range job.Env(os.Environ()).Only(mpilib.IsIdentity) {
		name, _, _ := strings.Cut(entry, "=")
		_ = os.Unsetenv(name)
	}
	for _, entry := range user.Only(job.Names("PMIX_*", "HWLOC_*", "TMPDIR")).Without(mpilib.IsIdentity) {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value)
	}
	_ = os.Setenv("HOME", cmp.Or(os.Getenv("HOME"), mpilib.NoHome))
}

// adoptEncoding matters where ranks may meet those of another agent. The user's own setting wins.
func adoptEncoding(setup *wire.Setup, first mpilib.Program) {
	var encoding job.Env
	switch {
	case setup.Nodes > 1 || setup.Traits.Shared:
		encoding = mpilib.ServerEncoding(setup.Spec.Apps, first)
	case setup.Traits.Open:
		encoding = mpilib.LoneServerEncoding(setup.Spec.Apps, first)
	}

	for _, entry := range encoding {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, cmp.Or(os.Getenv(name), value))
	}
}
