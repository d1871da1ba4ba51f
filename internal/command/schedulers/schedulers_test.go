package schedulers

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sched/schedtest"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/sys/proc"
)

func TestTheFirstSchedulerThatFitsIsTheOneAround(t *testing.T) {
	for env, want := range map[string]string{
		"":                                      "none",
		"JOB_ID=1":                              "none",
		"SLURM_JOB_ID=7":                        "Slurm",
		"SLURM_JOBID=7 SLURM_NODELIST=n1":       "Slurm",
		"SLURM_JOB_ID=7 PBS_NODEFILE=/nodes":    "Slurm",
		"SLURM_JOB_ID=7 FLUX_URI=local:///run":  "Slurm",
		"FLUX_URI=local:///run LSB_JOBID=1":     "Flux",
		"PBS_NODEFILE=/nodes":                   "PBS",
		"LSB_HOSTS=a":                           "LSF",
		"KUBERNETES_SERVICE_HOST=k":             "Kubernetes",
		"KUBERNETES_SERVICE_HOST=k LSB_JOBID=1": "LSF",
		"PE_HOSTFILE=/hosts":                    "Grid Engine",
	} {
		got := "none"
		if scheduler := All().Around(strings.Fields(env)); scheduler != nil {
			got = scheduler.Profile().Name
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", env, got, want)
		}
	}
}

// A file of jobs would otherwise never resume in a second batch job, or would skip the work of another array index.
func TestAJobsIDDiffersBetweenJobsAndItsArrayIndexDoesNot(t *testing.T) {
	differs := All().JobVariables()
	for _, scheduler := range All() {
		profile := scheduler.Profile()
		for _, name := range []string{profile.JobVariable, profile.Marker} {
			if name != "" && !differs(name) {
				t.Errorf("%s: got %q as the same in every job, want it to differ", profile.Name, name)
			}
		}
		for _, name := range profile.ArrayIndexes {
			if differs(name) {
				t.Errorf("%s: got %q as the scheduler's choice, want it to be the user's", profile.Name, name)
			}
		}
	}
}

func TestOnlyTheIDsOfJobsTellAllocationsApart(t *testing.T) {
	got := All().Jobs(job.Env{"PBS_JOBID=1.head", "PBS_NODENUM=2", "JOB_ID=3", "HOME=/home"})
	if want := "PBS_JOBID=1.head JOB_ID=3"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestSlurmCanSuspendALaunchWhoseAllocationIsAnothers(t *testing.T) {
	squeue := schedtest.FileOf(t, "squeue", "#!/bin/sh\necho SUSPENDED\n")
	outside := job.Env{"LSB_HOSTS=a", "PATH=" + filepath.Dir(squeue)}
	for want, env := range map[bool]job.Env{false: outside, true: outside.With(job.Env{"SLURM_JOB_ID=7"})} {
		cluster := schedtest.Expect(t, All(), schedtest.CommandOf(env, job.Automatic), "ssh, a:1")
		method := All().Method(cluster, starttest.Method{}, start.Config{Processes: proc.Alone{}, Env: env})

		if got := method.Suspended(t.Context()); got != want {
			t.Errorf("%q: got suspended %v, want %v", env, got, want)
		}
	}
}

// An operator's host file is a default, which an allocation would replace. Outside pods, users of enroot export
// NVIDIA_VISIBLE_DEVICES for all nodes.
func TestAPodIsNoAllocationAndOnlyThereAreItsVariablesItsOwn(t *testing.T) {
	for inPod, env := range map[bool]job.Env{false: {}, true: {"KUBERNETES_SERVICE_HOST=k"}} {
		cluster, err := All().FindCluster(t.Context(), schedtest.CommandOf(env, job.Automatic), proc.Alone{})
		if err != nil || cluster.Allocation != nil || All().IsAllocated(env) {
			t.Fatalf("%q: got an allocation or the error %v, want neither", env, err)
		}
		if got := slices.Contains(cluster.NodeRules.PerNode, "NVIDIA_VISIBLE_DEVICES"); got != inPod {
			t.Errorf("%q: got %v for whether each node has its own list of GPUs, want %v", env, got, inPod)
		}
	}
}
