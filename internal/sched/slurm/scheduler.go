package slurm

import (
	"context"
	"os"
	"strings"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/sched/slurm/stepd"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// Scheduler starts agents as the tasks of a step. Its zero value knows of no job.
type Scheduler struct {
	// found is set in the Scheduler of an allocation.
	found *allocation
}

// Launcher is the value of --launcher that asks for steps.
const Launcher job.Method = "slurm"

// Profile describes Slurm.
func (Scheduler) Profile() sched.Profile {
	unavailable := job.Errorf("--launcher slurm needs srun and a Slurm allocation")
	return sched.Profile{
		Name: "Slurm", JobVariable: "SLURM_JOB_ID", Marker: "SLURM_JOB_ID", Signaller: stepd.Name,
		Method: Launcher, Unavailable: unavailable.Advise("run tutti under sbatch or salloc"),
		Variables:    []string{"SLURM*"},
		ArrayIndexes: []string{"SLURM_ARRAY_TASK_ID"},
		NodeRules:    NodeRules(),
	}
}

// Detect wants both a job and its nodes.
func (Scheduler) Detect(env job.Env) bool {
	return slurmJob(env) != "" && slurmNodes(firstComponent(env)) != ""
}

// Find reads the job's variables, and then asks the controller for what they do not tell.
func (s Scheduler) Find(ctx context.Context, command job.Command, processes proc.Starter) (*sched.Allocation, error) {
	a, err := readAllocation(command.Spec.Env)
	if err != nil {
		return nil, sched.Unreadable(s, err)
	}
	if !sched.IsDescribed(command) {
		err = a.askSlurm(ctx, command, processes)
	}
	if err != nil {
		return nil, err
	}
	err = a.checkBindings(command.Spec.Policy)
	if err != nil {
		return nil, err
	}

	a.conclude(command)
	return &a.Allocation, nil
}

// Method uses steps where it can. Any method is told of a suspension, which stops its agents however they started.
func (s Scheduler) Method(cluster *sched.Cluster, usual start.Method, config start.Config) start.Method {
	method := usual
	switch {
	case s.found == nil: // The cluster is not this job's.
	case cluster.ByScheduler():
		step := s.found.stepJob()
		// A login node may lack the Slingshot of the job's nodes.
		step.NoSlingshot = s.found.Here != "" && !cluster.Slingshot
		method = New(config, step)
	case cluster.Method == job.LocalOnly && len(cluster.Routes) > 1: // This is the result of WithoutSteps.
		method = Stepless{Method: usual, JobID: s.found.id}
	}

	id := config.Env.Get("SLURM_JOB_ID")
	if id == "" {
		return method
	}
	return MindSuspension(method, config, id)
}

// Withdrawn compares the allocation with the controller's record.
func (s Scheduler) Withdrawn(ctx context.Context, config start.Config) []string {
	r, err := s.found.askForRecord(ctx, config.Processes, config.Env)
	if err != nil {
		return nil
	}

	now := *s.found
	now.lost = nil
	now.keepOnly(r.nodes)
	return now.lost
}

// StreamFiles gives nil unless this process is a command of a batch script, which Slurm kills once the script has died.
func (Scheduler) StreamFiles(stdout, stderr *os.File) *sched.StreamFiles {
	return stepd.StreamFiles(stdout, stderr)
}

// Version is that of srun.
func (Scheduler) Version(ctx context.Context, config start.Config) string {
	printed, err := subprocess.Query(ctx, config.Processes, queryEnv(config.Env), "srun", "--version")
	words := strings.Fields(printed)
	if err != nil || len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// SlingshotFindings judges the settings of the switch plug-in.
func (Scheduler) SlingshotFindings(ctx context.Context, config start.Config) []diagnosis.Finding {
	return SwitchFindings(SwitchSettings(ctx, config.Processes, config.Env))
}
