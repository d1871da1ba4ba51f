package agent

import (
	"golang.org/x/sys/unix"

	"tutti/internal/cxi"
	"tutti/internal/job"
	"tutti/internal/start/shell"
)

// ofOneHost tells the variables that describe the machine or the Slurm step in which a process runs.
func ofOneHost(name string) bool { return hostNames(name) || ofOneTask(name) }

var hostNames = job.Names(
	"HOSTNAME", "HOST", "DISPLAY", "XAUTHORITY", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "SSH_AUTH_SOCK", "SSH_AGENT_PID",
	"XDG_RUNTIME_DIR", "XDG_SESSION_*", "DBUS_SESSION_BUS_ADDRESS", "KRB5CCNAME",
	"SLURMD_NODENAME", "SLURM_NODEID", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS", "SLURM_TOPOLOGY_ADDR*",
	"SLURM_STEPID", "SLURM_STEP_*", "SLURM_SRUN_COMM_*", "SLURM_LAUNCH_NODE_IPADDR",
	"PBS_NODENUM", "PBS_TASKNUM", "PBS_VNODENUM", "PBS_MOMPORT",
)

// ofOneTask tells what Slurm says of the agent's own task. None of it is true of a rank.
var ofOneTask = job.Names("SLURM_GTIDS", "SLURM_TASK_PID", "SLURM_CPU_BIND*", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE")

// localise turns the launcher's environment into this node's.
func (n *node) localise(launcher job.Env) job.Env {
	if n.setup.Local {
		return launcher
	}
	local := n.ownEnv.Only(ofOneHost)
	if len(n.setup.Addresses) > 0 {
		// All that srun was not given comes from Slurm, its plug-ins or the site's prolog, and is meant for this
		// node. Of Slurm's own, only the per-node ones count: the rest echo the flags of the agents' step.
		given := shell.StepEnv(n.setup.Spec.Env)
		local = local.With(n.ownEnv.Without(given.Has).Without(job.Names("SLURM_*", "SRUN_*", "PWD", "OLDPWD", "SHLVL", "_", "TMPDIR")).Without(cxi.PerStep))
	}
	env := launcher.Without(ofOneHost).With(local.Without(ofOneTask))
	if dir, set := env.Lookup("TMPDIR"); set && unix.Access(dir, unix.W_OK) != nil {
		return env.Without(job.Names("TMPDIR")).With(n.ownEnv.Only(job.Names("TMPDIR")))
	}
	return env
}
