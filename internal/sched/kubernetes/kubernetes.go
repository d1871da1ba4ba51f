// Package kubernetes is what tutti does differently in a pod: it waits for other pods, leaves their variables alone,
// and writes its verdict to the termination log.
//
// A pod has no allocation. Its peers come from a host file, as under mpi-operator, or dial in.
package kubernetes

import (
	"context"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// Scheduler is Kubernetes, as a process in a pod sees it. It never calls the API, and so needs no rights.
type Scheduler struct{ sched.Basic }

// Profile has no Marker, since an operator's default host file must not give way to an allocation.
func (Scheduler) Profile() sched.Profile {
	return sched.Profile{
		Name:         "Kubernetes",
		Variables:    []string{"KUBERNETES_*"},
		ArrayIndexes: []string{"JOB_COMPLETION_INDEX"},
	}
}

// Detect looks for a variable that the kubelet gives to every container.
func (Scheduler) Detect(env job.Env) bool { return env.Get("KUBERNETES_SERVICE_HOST") != "" }

// Find has no allocation to give.
func (Scheduler) Find(context.Context, job.Command, proc.Starter) (*sched.Allocation, error) {
	return nil, nil
}

// Method makes logins wait for their pods.
func (Scheduler) Method(cluster *sched.Cluster, usual start.Method, config start.Config) start.Method {
	logsIn := cluster.Method == job.SSH || cluster.Open
	if !logsIn || config.Remote.JoinTimeout == 0 {
		return usual
	}
	return &patient{Method: usual, limit: config.Remote.JoinTimeout, notify: config.Notify}
}

// ContainerVariables are those with which controllers and device plug-ins tell a pod what it is and what it has.
func (Scheduler) ContainerVariables() []string {
	return []string{
		// mpi-operator sets these, and leaves NVIDIA's empty in a launcher that is to have no GPU.
		"K_MPI_JOB_ROLE", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
		// These are the pod's index in an Indexed Job, under Kubeflow Trainer and under Volcano.
		"JOB_COMPLETION_INDEX", "PET_NODE_RANK", "VC_TASK_INDEX", "VK_TASK_INDEX",
		// These name other vendors' accelerators, and SR-IOV's network functions.
		"AMD_VISIBLE_DEVICES", "HABANA_VISIBLE_DEVICES", "PCIDEVICE_*",
	}
}

// Record writes to the termination log at its default path.
func (Scheduler) Record(verdict string) {
	_ = record("/dev/termination-log", verdict) // The verdict is on stderr in any case.
}
