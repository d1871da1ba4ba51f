package slurm

import (
	"context"
	"strings"

	"tutti/internal/job"
	"tutti/internal/start"
)

// isStepLimit reads srun's complaint.
func isStepLimit(complaint string) bool { return strings.Contains(complaint, "Step limit reached") }

func outOfSteps(host, hosts, jobID string) *job.Failure {
	const form = "cannot start tutti on %s: Slurm job %s has had all the steps that MaxStepCount allows"
	failure := start.Failure(host, form, hosts, jobID)
	failure.OutOfSteps = true
	const cure = "run the job's script under `tutti pool`, whose launches share one step, or use --launcher ssh"
	return failure.Advise(cure)
}

// Stepless is the method of a job that can have no further step. It reaches only the launcher's own node.
type Stepless struct {
	// Method serves the Direct route.
	start.Method
	JobID string
}

// Connect refuses each other node by itself, so that a launch which can do without it goes on.
func (s Stepless) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	if !route.Direct {
		return nil, outOfSteps(route.Host, route.Host, s.JobID)
	}
	return s.Method.Connect(ctx, route)
}
