package slurm

import (
	"tutti/internal/hw/slingshot"
	"tutti/internal/start"
)

// NodeRules returns what agents must know of Slurm.
func NodeRules() start.NodeRules {
	return start.NodeRules{
		PerNode: []string{
			"SLURMD_NODENAME", "SLURM_NODEID", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS",
			"SLURM_TOPOLOGY_ADDR*", "SLURM_STEPID", "SLURM_STEP_*", "SLURM_SRUN_COMM_*", "SLURM_LAUNCH_NODE_IPADDR",
		},
		PerTask: []string{
			"SLURM_GTIDS", "SLURM_TASK_PID", "SLURM_CPU_BIND*", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE",
		},
		PerStep:    []string{"SLURM_STEPID", "SLURM_STEP_*", "SLURM_SRUN_COMM_*", "SLURM_LAUNCH_NODE_IPADDR"},
		GPUGrant:   []string{"SLURM_JOB_GPUS", "SLURM_STEP_GPUS"},
		Submitters: []string{"sbatch"},
		Services:   []string{"slurmd"},
		VNISources: []slingshot.Source{vniSource()},
		// Charliecloud joins all ranks that have one value in one container. SLURM_STEPID still tells the step.
		LaunchIDs: []string{"SLURM_STEP_ID"},
	}
}

func vniSource() slingshot.Source {
	return slingshot.Source{Name: "Slurm", OneNodeSetting: "SwitchParameters=single_node_vni=all"}
}
